"""States of one or two numbers a group: sums and extremes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records, infinite_values, numbers
from pdsymbolic.aggregate.states.base import TableState
from pdsymbolic.aggregate.states.tallies import count_record
from pdsymbolic.arrays import IntervalArray
from pdsymbolic.arrays.elements import as_bounds, from_numbers, from_ticks, is_temporal
from pdsymbolic.arrays.interval import Bounds
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import kernel

_NOT_A_TIME = np.iinfo(np.int64).min


class Totals(TableState):
    """The weight and the weighted sum of each group's values, for a mean or a sum."""

    counts_values = True

    def __init__(self, statistic: str, element: str) -> None:
        super().__init__(2)
        self._statistic = statistic
        self._element = element

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        table = self.rows(records.group_count)
        for rows, groups, weights in records.chunks():
            _add_totals(numbers(column, rows), groups, weights, table, gaps)

    def value_counts(self, count: int) -> np.ndarray:
        return self.rows(count)[:, 0]

    def finish(self, tally: Tally) -> Any:
        result = mean_or_sum(self._statistic, *self.rows(len(tally.count)).T)
        return from_numbers(result, self._element).array if is_temporal(self._element) else result


def mean_or_sum(statistic: str, weight: np.ndarray, total: np.ndarray) -> np.ndarray:
    if not np.isfinite(total).all():
        raise infinite_values()
    return total / np.where(weight > 0, weight if statistic == "mean" else 1, np.nan)


@kernel
def _add_totals(
    values: np.ndarray, groups: np.ndarray, weights: np.ndarray, table: np.ndarray, gaps: np.ndarray
) -> None:
    for row in range(len(values)):
        if groups[row] >= 0 and values[row] == values[row]:
            group, weight = np.uint64(groups[row]), weights[row] if len(weights) else 1.0
            table[group, 0] += weight
            table[group, 1] += weight * values[row]
        else:
            count_record(gaps, groups[row], weights, row)


class Extremes(TableState):
    """Each group's minimum and negated maximum. Times stay integers, and so stay exact."""

    combine = np.minimum

    def __init__(self, statistic: str, element: str) -> None:
        super().__init__(2, np.iinfo(np.int64).max if is_temporal(element) else np.inf)
        self._statistic = statistic
        self._element = element

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        table = self.rows(records.group_count)
        for rows, groups, weights in records.chunks():
            if is_temporal(self._element):
                times = as_bounds(column.array[rows])
                known = times.notna().any()  # times that are all missing may have no type
                ticks = (
                    times.astype(self._element).asi8 if known else np.full(len(times), _NOT_A_TIME)
                )
                _add_extremes(read_only(ticks), _NOT_A_TIME, groups, weights, table, gaps)
            else:
                _add_extremes(numbers(column, rows), np.nan, groups, weights, table, gaps)

    def _ends(self, count: int) -> list[pd.Index]:
        table = self.rows(count)
        bounds = table[:, 0], -table[:, 1]
        empty = bounds[0] > bounds[1]
        if is_temporal(self._element):
            return [from_ticks(np.where(empty, _NOT_A_TIME, end), self._element) for end in bounds]
        if (table == -np.inf).any():
            raise infinite_values()
        return [pd.Index(np.where(empty, np.nan, end) + 0.0) for end in bounds]

    def finish(self, tally: Tally) -> Any:
        least, most = self._ends(len(tally.count))
        if self._statistic == "interval":
            return IntervalArray(Bounds(least, most))
        end = least if self._statistic == "min" else most
        return end.array if is_temporal(self._element) else end.to_numpy(copy=True)

    def days_until(self, cutoffs: pd.DatetimeIndex | None, count: int) -> np.ndarray:
        """Each group's "recency" or "tenure" at its cut-off, or at the latest time of all."""
        first, last = self._ends(count)
        until = last.max() if cutoffs is None else cutoffs
        elapsed = until - (last if self._statistic == "recency" else first)
        return elapsed.to_numpy() / np.timedelta64(1, "D")


@kernel
def _add_extremes(
    values: np.ndarray,
    missing: Any,
    groups: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    gaps: np.ndarray,
) -> None:
    for row in range(len(values)):
        value = values[row]
        if groups[row] >= 0 and value == value and value != missing:
            group = np.uint64(groups[row])
            table[group, 0] = value if value < table[group, 0] else table[group, 0]
            table[group, 1] = -value if -value < table[group, 1] else table[group, 1]
        else:
            count_record(gaps, groups[row], weights, row)
