"""`Series.sym` and `DataFrame.sym`: thin, documented delegation to the layers below."""

from pdsymbolic.accessor.frame import FrameAccessor
from pdsymbolic.accessor.series import SeriesAccessor

__all__ = ["FrameAccessor", "SeriesAccessor"]
