"""Symbolic cells pooled by group, as counties are into states."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.states.base import State, TableState
from pdsymbolic.aggregate.states.simple import mean_or_sum
from pdsymbolic.aggregate.states.tallies import read_tally
from pdsymbolic.arrays import SymbolicDtype
from pdsymbolic.arrays.convert import to_array
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.table.plain import cells_of


def _weigh(cells: Any, records: Records) -> tuple[np.ndarray, Tally]:
    """What each cell weighs in its group's pool, and the tally of each group."""
    absent, given = cells.isna(), records.weights if len(records.weights) else None
    weights, tally = cells.known_tally().pool(absent, records.groups, records.group_count, given)
    return np.where(absent, 0.0, weights), tally


def _by_group(records: Records, values: np.ndarray) -> np.ndarray:
    return np.bincount(records.groups + 1, values, records.group_count + 1)[1:]


class Pooled(State):
    """One pooled cell a group, and the weight behind it, which cells without counts forget."""

    def __init__(
        self, kind: str, element: str, convert: Callable[[Any], Any] | None = None
    ) -> None:
        self._dtype, self._convert = SymbolicDtype(kind, element), convert
        self._cells = to_array([], self._dtype)
        self._weights: np.ndarray = np.zeros(0)

    def _pool(self, cells: Any, records: Records, weights: np.ndarray, tally: Tally) -> None:
        pooled = cells.with_tally(None).pool(records.groups, records.group_count, weights)
        self._cells = pooled.with_tally(tally if cells.tally or len(records.weights) else None)
        self._weights = _by_group(records, weights)

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        cells, earlier = to_array(column, self._dtype), (self._cells, self._weights)
        self._pool(cells, records, *_weigh(cells, records))
        self._absorb(*earlier, np.arange(len(earlier[0])), records.group_count)

    def _absorb(self, cells: Any, weights: np.ndarray, groups: np.ndarray, count: int) -> None:
        if len(cells):
            both = cells._concat_same_type([cells, self._cells])
            records = Records.unweighted(np.append(groups, np.arange(len(self._cells))), count)
            self._pool(both, records, np.append(weights, self._weights), _weigh(both, records)[1])

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        self._absorb(other._cells, other._weights, groups, count)

    def own_tally(self, count: int) -> Tally | None:
        return self._cells.tally

    def finish(self, tally: Tally) -> Any:
        return self._convert(self._cells) if self._convert else self._cells


class PooledTotals(TableState):
    """A plain column from cells: the mean, sum, count or missing share of all their records."""

    def __init__(self, statistic: str) -> None:
        super().__init__(len(Tally._fields) + 2)
        self._statistic = statistic

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        cells = cells_of(column)[0]
        if cells.tally is None:  # each cell stands for one record
            present = 1.0 - cells.isna()
            cells = cells.with_tally(Tally(present, present, present, 1 - present))
        weights, tally = _weigh(cells, records)
        means = np.asarray(cells.cell_mean()) if self._statistic in ("mean", "sum") else 0.0
        totals = (_by_group(records, v) for v in (weights, weights * np.nan_to_num(means)))
        self.rows(records.group_count)[:] += np.column_stack([*tally, *totals])

    def own_tally(self, count: int) -> Tally:
        return Tally(*self.rows(count).T[:-2])

    def finish(self, tally: Tally) -> np.ndarray:
        if self._statistic in ("mean", "sum"):
            return mean_or_sum(self._statistic, *self.rows(len(tally.count)).T[-2:])
        return read_tally(tally, self._statistic)
