"""`df.sym`: Parquet, wide and long tables."""

from __future__ import annotations

from pdsymbolic.accessor.base import FrameMethods


class TableMethods(FrameMethods):
    """Parquet, wide and long tables."""
