"""Cells, dtypes, the four arrays, their Arrow types, and the mathematics of a cell."""

from pdsymbolic.arrays import arrow, convert, display, hooks, notation
from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.categories import CategoryArray
from pdsymbolic.arrays.cells import HistogramValue, IntervalValue, ModalValue, SetValue
from pdsymbolic.arrays.dtypes import SymbolicDtype
from pdsymbolic.arrays.histogram import HistogramArray, histogram_array
from pdsymbolic.arrays.interval import IntervalArray, interval_array
from pdsymbolic.arrays.modal import ModalArray, modal_array
from pdsymbolic.arrays.numeric import NumericArray
from pdsymbolic.arrays.sets import SetArray, set_array
from pdsymbolic.arrays.shares import SharesArray

hooks.to_array = convert.to_array
hooks.infer_array = convert.infer_array
hooks.infer_cells = convert.infer_cells
hooks.to_histogram = convert.to_histogram
hooks.to_interval = convert.to_interval
hooks.to_arrow = arrow.to_arrow
hooks.from_arrow = arrow.from_arrow
hooks.format_cell = notation.format_cell
hooks.column_formatter = display.column_formatter

__all__ = [
    "CategoryArray",
    "HistogramArray",
    "HistogramValue",
    "IntervalArray",
    "IntervalValue",
    "ModalArray",
    "ModalValue",
    "NumericArray",
    "SetArray",
    "SetValue",
    "SharesArray",
    "SymbolicArray",
    "SymbolicDtype",
    "histogram_array",
    "interval_array",
    "modal_array",
    "set_array",
]
