"""Weights by group and shared bin."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import Coded
from pdsymbolic.aggregate.records import Records, numbers
from pdsymbolic.aggregate.states.base import GroupTable, TableState
from pdsymbolic.aggregate.states.crosstab import MISSING, REFUSED, Places, count_places
from pdsymbolic.aggregate.states.slots import Guide, find_slots
from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.edges import cuts_between_bins
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import read_only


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
        beyond = {"raise": (REFUSED, REFUSED), "drop": (MISSING, MISSING), "clip": (0, bins - 1)}
        below, above = beyond[outside]
        self._columns = np.array([MISSING, below, *range(bins), above], np.int32)

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        for rows, groups, weights in records.chunks():
            chunk = records._replace(groups=groups, weights=weights)
            self._count(numbers(column, rows), chunk, gaps)

    def _count(self, values: np.ndarray, records: Records, gaps: np.ndarray) -> np.ndarray:
        """Count the values, and return their slots."""
        slots = np.empty(len(values), np.int32)
        find_slots(values, self._guide, slots)
        slots = read_only(slots)
        count = records.group_count
        places = Places(records.groups, slots, -1, self._columns)
        extremes = (values, self._ranges.rows(count)) if self._keeps_range else (None, None)
        self._refused += count_places(places, records.weights, self.rows(count), gaps, *extremes)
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
