"""`Series.sym`: cells in time order."""

from __future__ import annotations


class OverTime:
    """Windows, change points and forecasts of one column."""
