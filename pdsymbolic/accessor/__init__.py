"""`Series.sym` and `DataFrame.sym`: thin, documented delegation to the layers below."""

from pdsymbolic.accessor.frame import FrameAccessor

__all__ = ["FrameAccessor"]
