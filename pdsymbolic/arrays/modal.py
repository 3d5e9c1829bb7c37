"""Columns of distributions over categories."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.arrays.base import is_missing
from pdsymbolic.arrays.categories import CategoryArray
from pdsymbolic.arrays.cells import ModalValue
from pdsymbolic.maths import ragged


def modal_array(rows: Any) -> ModalArray:
    """Make a column of distributions over categories.

    Parameters
    ----------
    rows : iterable of dict, or DataFrame
        A `{category: count}` for each row, or a frame with a column of counts for each category,
        in which a blank counts as 0. A row of zero total, or None, is a missing cell.

    Returns
    -------
    ModalArray

    Examples
    --------
    >>> pd.Series(pds.modal_array([{"owner": 3, "renter": 1}, None]))
    0    {owner: 75%, renter: 25%}
    1                          NaN
    dtype: symbolic[modal]
    """
    if isinstance(rows, pd.DataFrame):
        return ModalArray.from_matrix(rows.to_numpy(np.float64, na_value=0.0), rows.columns)
    if isinstance(rows, Mapping):
        raise TypeError("modal_array takes one dict a row; for a single row, write [{...}]")
    return ModalArray.from_cells([None if is_missing(row) else row for row in rows])


def _parts_of(cell: Any) -> tuple[Any, Any]:
    if cell is None:
        return None, ()
    if isinstance(cell, ModalValue):
        return cell.categories, cell.probs
    if isinstance(cell, Mapping):
        return tuple(cell), list(cell.values())
    raise TypeError(f"{cell!r} is not a modal cell; give a ModalValue or a dict of counts")


class ModalArray(CategoryArray):
    """A column of distributions over categories. See `modal_array`.

    Examples
    --------
    >>> pds.modal_array([{"gas": 3, "oil": 1}])[0]
    ModalValue({'gas': 0.75, 'oil': 0.25})
    """

    kind = "modal"
    cell_type = ModalValue

    @classmethod
    def _gather(cls, cells: Sequence[Any]) -> Self:
        parts = [_parts_of(cell) for cell in cells]
        masses = np.concatenate([np.empty(0), *(np.asarray(part[1], float) for part in parts)])
        return cls._from_lists([part[0] for part in parts], masses)

    def cell_mode(self) -> Any:
        """The likeliest category; the lowest of those that tie."""
        names = self.categories
        order = (names.map(repr) if self.dtype.element == "object" else names).argsort()
        ranks = np.argsort(order)[self.codes]
        ranks[~self._at_row_maximum(self.shares())] = len(names)
        best = ragged.reduce_rows(np.minimum, self.offsets, ranks, len(names))
        chosen = np.append(order, -1)[best]
        if (chosen < 0).any() and names.dtype.kind in "ib":  # keeps large integers exact
            return pd.array(names.to_numpy()).take(chosen, allow_fill=True)
        return pd.Series(names).reindex(chosen).array
