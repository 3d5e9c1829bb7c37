"""`df.sym`: rows in time order."""

from __future__ import annotations

from pdsymbolic.accessor.base import FrameMethods


class TimeMethods(FrameMethods):
    """Windows, change points and forecasts."""
