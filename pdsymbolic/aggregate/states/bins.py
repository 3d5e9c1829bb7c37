"""Weights by group and shared bin."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import CHUNK, Records, numbers
from pdsymbolic.aggregate.states.base import TableState
from pdsymbolic.aggregate.states.counting import count_slots
from pdsymbolic.aggregate.states.slots import Guide, find_slots
from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import read_only


class BinCounts(TableState):
    counts_values = True

    def __init__(self, edges: np.ndarray, outside: str) -> None:
        bins = len(edges) - 1
        super().__init__(bins)
        self._edges, self._refused = edges, 0
        # A value's slot is the number of thresholds at or below it. The last bin and point masses
        # are closed, so the threshold after each of them lies just past its edge.
        closed = np.append(False, edges[1:] == edges[:-1])
        closed[-1] = True
        with np.errstate(over="ignore"):
            self._guide = Guide.to(np.where(closed, np.nextafter(edges, np.inf), edges))
        below, above = {"raise": (-2, -2), "drop": (-1, -1), "clip": (0, bins - 1)}[outside]
        self._columns = np.concatenate([[-1, below], np.arange(bins), [above]]).astype(np.int32)

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        table = self.rows(records.group_count)
        buffer = np.empty(min(len(column), CHUNK), np.int32)
        for rows, groups, weights in records.chunks():
            slots = buffer[: len(groups)]
            find_slots(numbers(column, rows), self._guide, slots)
            self._refused += count_slots(
                read_only(slots), -1, self._columns, groups, weights, table, gaps
            )

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        super().merge(other, groups, count)
        self._refused += other._refused

    def value_counts(self, count: int) -> np.ndarray:
        return np.einsum("ij->i", self.rows(count))

    def finish(self, tally: Tally) -> HistogramArray:
        if self._refused:
            raise ValueError(
                f"{self._refused:,} {'value lies' if self._refused == 1 else 'values lie'} outside "
                f"the edges [{self._edges[0]:g}, {self._edges[-1]:g}]; widen them, or pass "
                'outside="extend", "clip" or "drop" to as_histogram'
            )
        return HistogramArray.on_grid(self._edges, self.rows(len(tally.count)))
