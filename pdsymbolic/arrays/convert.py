"""Turn whatever pandas hands over into a symbolic array."""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from pdsymbolic.arrays.arrow import SymbolicType, from_arrow
from pdsymbolic.arrays.base import SymbolicArray, is_missing
from pdsymbolic.arrays.cell_methods import Cell, MissingCell
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype
from pdsymbolic.arrays.interval import interval_array
from pdsymbolic.arrays.notation import parse_column
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import offsets_of
from pdsymbolic.runtime.errors import choose

_WORTH_REGATHERING = 100
_PLAIN = pd.arrays.NumpyExtensionArray


def to_array(values: Any, dtype: SymbolicDtype) -> SymbolicArray:
    """Cells, their text or plain forms, or another column, as `dtype`.

    A dtype that names no element type takes that of the values.
    """
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    array = _read(values, dtype).to_kind(dtype.cell_kind)
    return array.with_element(dtype.element) if dtype.names_element else array


def to_histogram(values: Any, bins: Any = None, outside: str = "raise") -> SymbolicArray:
    outside = choose("outside", outside, ("raise", "extend", "clip", "drop"))
    cells: Any = to_array(values, SymbolicDtype("histogram"))
    return cells if bins is None else cells.rebinned(bins, outside)


def to_interval(values: Any, quantiles: Any = None) -> SymbolicArray:
    if quantiles is None:
        return to_array(values, SymbolicDtype("interval"))
    if np.shape(quantiles) != (2,) or quantiles[0] > quantiles[1]:
        raise ValueError(f"quantiles must be a rising pair such as (0.25, 0.75); got {quantiles!r}")
    cells = values if getattr(values, "is_numeric", False) else to_interval(values)
    return interval_array(*cells.cell_quantiles(quantiles)).with_records_of(cells)


def to_categories(values: Any, kind: str) -> SymbolicArray:
    """A modal or set column. A plain value is a label, and so is a histogram's bin."""
    if isinstance(values, SymbolicArray):
        return values.to_categories(kind)
    known = values[~pd.isna(values)]
    if len(known) and is_list_like(known[0]):
        given = SymbolicDtype("modal" if isinstance(known[0], Mapping) else "set")
        return to_array(np.fromiter(values, object), given).to_kind(kind)
    return SymbolicDtype(kind).construct_array_type().from_labels(values)


def _read(values: Any, dtype: SymbolicDtype) -> SymbolicArray:
    if isinstance(values, SymbolicArray):
        return values
    array_type: Any = ARRAY_TYPES[dtype.cell_kind]
    if isinstance(values, pd.Categorical) and values.categories.dtype == "interval":
        if dtype.cell_kind in ("modal", "set"):
            return array_type.from_labels(values)
        values = values.categories.array.take(values.codes, allow_fill=True)
    if isinstance(values, pd.arrays.IntervalArray):
        return interval_array(values.left, values.right)
    if getattr(values, "dtype", np.dtype(object)).kind in "iufbmM":
        if dtype.cell_kind in ("modal", "set"):
            return array_type.from_labels(values)
        return interval_array(values, values)
    if not hasattr(values, "dtype"):
        values = np.fromiter(values, object)
    if values.dtype == object and (gathered := _regathered(np.asarray(values))) is not None:
        return _with_missing_counts(gathered, np.asarray(values))
    content = infer_dtype(np.asarray(values), skipna=True)
    if dtype.cell_kind == "histogram" and content in ("integer", "floating", "mixed-integer-float"):
        return interval_array(values, values)
    if content == "string":
        return parse_column(values, dtype)
    cells = [None if is_missing(value) else value for value in values]
    kind = next((cell.kind for cell in cells if isinstance(cell, Cell)), dtype.cell_kind)
    return _with_missing_counts(ARRAY_TYPES[kind].from_cells(cells), np.asarray(values))


def _with_missing_counts(cells: SymbolicArray, values: np.ndarray) -> SymbolicArray:
    """The cells that were gathered from `values`, with the counts of the missing ones too."""
    rows = [row for row in np.flatnonzero(cells.isna()) if isinstance(values[row], MissingCell)]
    if not rows:
        return cells
    table = np.array(cells.known_tally())
    table[:, rows] = np.transpose([values[row].counts for row in rows])
    return cells.with_tally(Tally(*table))


def _regathered(values: np.ndarray) -> SymbolicArray | None:
    """Many cells that came from few columns, taken from those without reading any."""
    if len(values) < _WORTH_REGATHERING or values.ndim != 1:
        return None
    present = ~pd.isna(values)
    cells = values[present]
    types = set(map(type, cells))
    if len(types) != 1 or not issubclass(types.pop(), Cell):
        return None
    owners, batches = pd.factorize(
        np.fromiter(map(attrgetter("_batch"), cells), object, len(cells))
    )
    columns = [batch.column for batch in batches]
    if len(columns) * _WORTH_REGATHERING > len(values) or any(c is None for c in columns):
        return None
    starts, rows = offsets_of([len(column) for column in columns]), np.full(len(values), -1)
    rows[present] = starts[owners] + np.fromiter(map(attrgetter("_row"), cells), int, len(cells))
    return columns[0]._concat_same_type(columns).take(rows, allow_fill=True)


def infer_array(values: Any, fallback: SymbolicDtype | None = None) -> Any:
    """A symbolic array if the values are cells of one kind, else what pandas would infer.

    Values that are all missing get the `fallback` dtype, if there is one.
    """
    values = np.fromiter(values, object, len(values))
    kinds = {v.kind if isinstance(v, Cell) else None for v in values if not is_missing(v)}
    if not kinds and fallback is not None:
        return to_array(values, fallback)
    if len(kinds) == 1 and (kind := kinds.pop()):
        return to_array(values, SymbolicDtype(kind))
    inferred = pd.Series(values, dtype=object).infer_objects()
    return inferred.to_numpy(copy=True) if type(inferred.array) is _PLAIN else inferred.array


def infer_cells(column: pd.Series) -> Any:
    """The column's array; a symbolic one for objects that are cells of one kind, or our Arrow."""
    if isinstance(stored := getattr(column.dtype, "pyarrow_dtype", None), SymbolicType):
        return from_arrow(column.array.__arrow_array__(), stored.dtype())
    if column.dtype == object:
        first = next((value for value in column.to_numpy() if not is_missing(value)), None)
        if isinstance(first, Cell) and isinstance(cells := infer_array(column), SymbolicArray):
            return cells
    return column.array


def infer_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with `infer_cells` applied to each column. Other columns are not copied."""
    frame = frame.copy(deep=False)
    for place, (_, column) in enumerate(list(frame.items())):
        if isinstance(cells := infer_cells(column), SymbolicArray) and cells is not column.array:
            frame.isetitem(place, cells)
    return frame
