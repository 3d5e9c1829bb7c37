"""Columns of sets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.arrays.base import is_missing
from pdsymbolic.arrays.categories import CategoryArray
from pdsymbolic.arrays.cells import SetValue, ordered_items


def set_array(rows: Any) -> SetArray:
    """Make a column of sets.

    Parameters
    ----------
    rows : iterable of collections, or DataFrame
        The members of each row, or a frame with a column of flags for each category. An empty
        collection is an empty set; None, or a row of blanks, is a missing cell.

    Returns
    -------
    SetArray

    Examples
    --------
    >>> pd.Series(pds.set_array([{"gas", "electricity"}, [], None]))
    0    {electricity, gas}
    1                    {}
    2                   NaN
    dtype: symbolic[set]
    """
    if isinstance(rows, pd.DataFrame):
        missing = rows.isna().all(axis=1).to_numpy(copy=True) & (rows.shape[1] > 0)
        return SetArray.from_matrix(rows.to_numpy(np.float64, na_value=0.0), rows.columns, missing)
    return SetArray.from_cells([None if is_missing(row) else row for row in rows])


def _items_of(cell: Any) -> Any:
    if cell is None:
        return None
    if isinstance(cell, SetValue):
        return cell.categories
    if isinstance(cell, Iterable) and not isinstance(cell, Mapping):
        return ordered_items(cell)
    raise TypeError(f"{cell!r} is not a set; give a SetValue or a collection of categories")


class SetArray(CategoryArray):
    """A column of sets. See `set_array`.

    Examples
    --------
    >>> pds.set_array([["gas", "oil"]])[0]
    SetValue(['gas', 'oil'])
    """

    kind = "set"
    cell_type = SetValue

    @classmethod
    def _gather(cls, cells: Sequence[Any]) -> Self:
        return cls._from_lists([_items_of(cell) for cell in cells], None)
