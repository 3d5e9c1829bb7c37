"""Weights by group and shared bin."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import Coded
from pdsymbolic.aggregate.records import Records, numbers
from pdsymbolic.aggregate.states.base import GroupTable, TableState
from pdsymbolic.aggregate.states.slots import Guide, find_slots
from pdsymbolic.aggregate.states.tallies import count_record
from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.edges import cuts_between_bins
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import prefetch

_LOOKAHEAD = 48
#: A table of more numbers than this outgrows the cache, so its rows are fetched ahead.
_CACHED_CELLS = 1 << 17


class _GroupRanges(GroupTable):
    """Each group's least value, and its greatest negated."""

    combine = np.minimum


class BinCounts(TableState):
    counts_values = True
    tabulates = True
    has_ordered_classes = True

    def __init__(self, edges: np.ndarray, outside: str, keeps_range: bool = False) -> None:
        bins = len(edges) - 1
        super().__init__(bins)
        self._edges = edges
        self._refused = 0
        self._keeps_range = keeps_range
        self._ranges = _GroupRanges(2 if keeps_range else 0, np.inf)
        # A value's slot is the number of cuts at or below it.
        self._guide = Guide.to(cuts_between_bins(np.array([0, len(edges)]), edges))
        below, above = {"raise": (-2, -2), "drop": (-1, -1), "clip": (0, bins - 1)}[outside]
        self._columns = np.concatenate([[-1, below], np.arange(bins), [above]]).astype(np.int32)

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        for rows, groups, weights in records.chunks():
            chunk = records._replace(groups=groups, weights=weights)
            self._count(numbers(column, rows), chunk, gaps)

    def _count(self, values: np.ndarray, records: Records, gaps: np.ndarray) -> np.ndarray:
        """Count the values, and return their slots."""
        slots = np.empty(len(values), np.int32)
        find_slots(values, self._guide, slots)
        slots = read_only(slots)
        tables = self.rows(records.group_count), self._ranges.rows(records.group_count), gaps
        self._refused += _count_values(
            values, slots, self._columns, records.groups, records.weights, *tables
        )
        return slots

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        super().merge(other, groups, count)
        self._ranges.merge(other._ranges, groups, count)
        self._refused += other._refused

    def value_counts(self, count: int) -> np.ndarray:
        return np.einsum("ij->i", self.rows(count))

    def add_and_classify(self, column: pd.Series, records: Records, gaps: np.ndarray) -> np.ndarray:
        slots = self._count(numbers(column), records, gaps)
        return Coded(slots, -1, len(self._columns)).translate(self._columns)

    def class_weights(self, count: int) -> np.ndarray:
        return self.rows(count)

    def finish(self, tally: Tally) -> HistogramArray:
        if self._refused:
            raise ValueError(
                f"{self._refused:,} {'value lies' if self._refused == 1 else 'values lie'} outside "
                f"the edges [{self._edges[0]:g}, {self._edges[-1]:g}]; widen them, or pass "
                'outside="extend", "clip" or "drop" to as_histogram'
            )
        cells = HistogramArray.on_grid(self._edges, self.rows(len(tally.count)))
        if not self._keeps_range:
            return cells
        least, negated = self._ranges.rows(len(cells)).T
        ends = self._edges[0], self._edges[-1]  # where outside="clip" counts what lies beyond
        return cells.with_ranges(least.clip(*ends), (-negated).clip(*ends))


@kernel
def _count_values(
    values: np.ndarray,
    slots: np.ndarray,
    columns: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    ranges: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Counts and ranges in one loop, so that their waits for memory overlap.

    A negative column makes the record a gap. Returns how many records had column -2.
    """
    refused = 0
    keeps_range = ranges.shape[1] > 0
    ahead = len(slots) - _LOOKAHEAD if table.size > _CACHED_CELLS else 0
    for row in range(len(slots)):
        if row < ahead:
            later = np.uint64(row + _LOOKAHEAD)
            prefetch(table, groups[later] * table.shape[1] + columns[np.uint64(slots[later] + 1)])
            prefetch(ranges, groups[later] * ranges.shape[1])
        column = columns[np.uint64(slots[row] + 1)]
        if (groups[row] | column) >= 0:
            group = np.uint64(groups[row])
            table[group, np.uint64(column)] += weights[row] if len(weights) else 1.0
            if keeps_range:
                value = values[row]
                ranges[group, 0] = value if value < ranges[group, 0] else ranges[group, 0]
                ranges[group, 1] = -value if -value < ranges[group, 1] else ranges[group, 1]
        else:
            count_record(gaps, groups[row], weights, row)
            refused += (groups[row] >= 0) & (column == -2)
    return refused
