"""`df.sym`: Text and other tools' formats."""

from __future__ import annotations

from pdsymbolic.accessor.base import FrameMethods


class FormatMethods(FrameMethods):
    """Text and other tools' formats."""
