"""Symbolic cells pooled by group, as counties are into states."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.arrays import SymbolicDtype
from pdsymbolic.arrays.convert import to_array


class Pooled(State):
    """One pooled cell a group, and the weight behind it."""

    def __init__(
        self, kind: str, element: str, convert: Callable[[Any], Any] | None = None
    ) -> None:
        self._dtype, self._convert = SymbolicDtype(kind, element), convert
        self._cells = to_array([], self._dtype)
        self._weights: np.ndarray = np.zeros(0)

    def _pool(self, cells: Any, groups: np.ndarray, count: int, weights: np.ndarray) -> None:
        if len(self._cells):
            cells = cells._concat_same_type([self._cells, cells])
            groups = np.append(np.arange(len(self._cells)), groups)
            weights = np.append(self._weights, weights)
        self._cells = cells.pool(groups, count, weights)
        self._weights = np.bincount(groups + 1, weights * ~cells.isna(), count + 1)[1:]

    def add(self, column: pd.Series, records: Records) -> None:
        cells = to_array(column, self._dtype)
        self._pool(cells, records.groups, records.group_count, records.all_weights())

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        self._pool(other._cells, groups, count, other._weights)

    def finish(self, count: int) -> Any:
        return self._convert(self._cells) if self._convert else self._cells
