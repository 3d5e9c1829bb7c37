"""How many records each group has, and how many of them lack a value.

A column's tally is its group's totals, which all columns share, less its own gaps. So a record
that has a value costs nothing to count.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.states.base import GroupTable, TableState
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.runtime.kernels import inlined, kernel

_COUNT, _WEIGHT, _SQUARES = range(3)
_EPSILON = np.finfo(float).eps


class RecordCounts(GroupTable):
    """The number of some records in each group; if weighted, also their weights and squares."""

    def __init__(self, weighted: bool) -> None:
        super().__init__(3 if weighted else 1)

    def add(self, records: Records) -> None:
        count_records(records, self.rows(records.group_count))

    def vectors(self, count: int) -> list[np.ndarray]:
        return list(self.rows(count).T.copy())


def count_records(records: Records, table: np.ndarray) -> None:
    for _, groups, weights in records.chunks():
        _count_records(groups, weights, table)


@kernel
def _count_records(groups: np.ndarray, weights: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(groups)):
        count_record(table, groups[row], weights, row)


@inlined
def count_record(table: np.ndarray, group: int, weights: np.ndarray, row: int) -> None:
    """Add one record to a table of `RecordCounts`, unless it has no group."""
    if group >= 0:
        table[np.uint64(group), _COUNT] += 1.0
        if len(weights):
            table[np.uint64(group), _WEIGHT] += weights[row]
            table[np.uint64(group), _SQUARES] += weights[row] * weights[row]


def tally_of(totals: list[np.ndarray], gaps: list[np.ndarray]) -> Tally:
    """A column's tally, from the `vectors` of all records and of those with no value."""
    weighted = len(totals) > 1
    known = totals
    if gaps[_COUNT].any():
        known = [total - gap for total, gap in zip(totals, gaps, strict=True)]
        if weighted:  # the differences are rounded, so hold them to what is possible
            count = known[_COUNT]
            weight = np.maximum(known[_WEIGHT], _EPSILON * totals[_WEIGHT]) * (count > 0)
            most = weight * weight
            known = [count, weight, known[_SQUARES].clip(most / np.maximum(count, 1), most)]
    return Tally._make([*known, gaps[_WEIGHT]] if weighted else [*known * 3, gaps[_COUNT]])


class Presence(TableState):
    """A plain column of each group's "count" or "missing_share"."""

    def __init__(self, statistic: str) -> None:
        super().__init__(0)
        self._statistic = statistic

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        count_records(records.select(column.isna().to_numpy()), gaps)

    def finish(self, tally: Tally) -> np.ndarray:
        return read_tally(tally, self._statistic)


def read_tally(tally: Tally, statistic: str) -> np.ndarray:
    """Counts are integers, unless some are unknown or not whole."""
    if statistic == "missing_share":
        return tally.missing_share()
    return tally.count.astype(np.float64 if (tally.count % 1 != 0).any() else np.int64)
