"""`df.sym`: comparisons and outliers, beyond sampling noise."""

from __future__ import annotations

from pdsymbolic.accessor.base import FrameMethods


class InferenceMethods(FrameMethods):
    """Tell real differences from sampling noise."""
