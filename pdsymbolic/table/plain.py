"""The one rule for what a column's values mean."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from pdsymbolic.arrays import SetArray, SymbolicArray, interval_array
from pdsymbolic.arrays.convert import infer_cells

_BY_DTYPE = {**dict.fromkeys("iuf", "number"), "m": "time", "M": "time", "b": "flag"}
_BY_VALUES = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), "number"),
    **dict.fromkeys(("datetime", "datetime64", "date", "timedelta", "timedelta64"), "time"),
    "boolean": "flag",
}


def meaning_of(values: pd.Series) -> str:
    """The kind of a column of cells; else "number", "time", "flag", "rank" or "label".

    Ranks are ordered categoricals. Objects mean what they would in a column of their own type.
    """
    dtype, arrow = values.dtype, getattr(values.dtype, "pyarrow_dtype", None)
    if isinstance(dtype, pd.IntervalDtype):
        return "interval"
    if isinstance(dtype, pd.CategoricalDtype) or isinstance(arrow, pa.DictionaryType):
        return "rank" if (arrow or dtype).ordered else "label"
    if isinstance(cells := infer_cells(values), SymbolicArray):
        return cells.kind
    return _BY_DTYPE.get(dtype.kind) or _BY_VALUES.get(infer_dtype(values, skipna=True), "label")


def levels_of(values: pd.Series) -> pd.Index:
    """The labels of a column of ranks, from the lowest up."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = values.array.__arrow_array__().to_pandas()
    return values.cat.categories


def cells_of(values: pd.Series, as_labels: bool = False) -> tuple[Any, bool]:
    """A column as cells, and whether it was plain.

    A number or time is an interval of no width, unless `as_labels`. Others are sets of one.
    """
    if isinstance(values.dtype, pd.IntervalDtype):
        return values.astype("symbolic[interval]").array, False
    if isinstance(cells := infer_cells(values), SymbolicArray):
        return cells.copy(), False
    # Complex numbers go this way to be refused.
    if not as_labels and (meaning_of(values) in ("number", "time") or values.dtype.kind == "c"):
        return interval_array(values, values), True
    try:
        return SetArray.from_labels(values), True
    except TypeError as error:
        raise TypeError(
            f"{error}; make collections a column with set_array or modal_array"
        ) from None
