"""A fine summary of a numeric column that does not depend on how its records were batched.

A value's bucket is the leading bits of its floating-point form, so no range has to be known first.
A bucket that may hide something, such as a spike, is split in a further pass over the records.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records, infinite_values, numbers
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.threads import run_tasks

#: A column of at most this many distinct values is kept exactly.
MOST_POINTS = 32

_PAGES, _PAGE_SIZE = 1 << 12, 1 << 8  # sign and exponent; leading bits of the fraction
_PARTS = 1 << 11
_MAGNITUDE = (1 << 63) - 1
_WEIGHT, _LOW, _HIGH = range(3)


class Buckets(NamedTuple):
    """Rising, disjoint ranges of values, each with its weight and its extreme values."""

    weight: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def select(self, rows: np.ndarray) -> Buckets:
        return Buckets(*(part[rows] for part in self))

    def shares(self) -> np.ndarray:
        """Weights over their total, rounded so that the order of adding them leaves no trace."""
        return (self.weight / self.weight.sum()).astype(np.float32).astype(np.float64)

    def prominence(self) -> np.ndarray:
        """Each bucket's weight over the greatest among the two on each side."""
        around = np.pad(self.shares(), 2, constant_values=1e-30)
        nearby = np.max([around[:-4], around[1:-3], around[3:-1], around[4:]], axis=0)
        return around[2:-2] / np.maximum(nearby, 1e-30)

    def crowded(self) -> np.ndarray:
        """Which buckets need splitting."""
        several = self.low < self.high
        if len(several) <= MOST_POINTS:
            return several
        shares = self.shares()
        prominent = (shares >= 0.005) & (self.prominence() >= 3)
        return several & ((shares >= 0.04) | prominent | ((shares >= 3e-4) & self._isolated()))

    def _isolated(self) -> np.ndarray:
        """Which whole buckets have so few near them that they may be all of a narrow group."""
        width, around = self.high - self.low, np.pad(self.low, 5, constant_values=(-np.inf, np.inf))
        distance = np.minimum(self.low - around[:-10], around[10:] - self.low)
        return (width > np.abs(self.low) / 1000) & (distance / 30 > width)

    def with_parts(self, split: np.ndarray, parts: Buckets) -> Buckets:
        """These buckets, with `parts` in place of those that were `split`."""
        joined = Buckets(*map(np.append, self.select(~split), parts))
        return joined.select(np.argsort(joined.low))


def _ordered_bits(values: np.ndarray) -> np.ndarray:
    """Integers in the order of the floats."""
    bits = values.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


class ColumnSurvey:
    """The buckets of a whole column, or with `within` the parts of some of its buckets."""

    def __init__(self, within: Buckets | None = None) -> None:
        low, high = (np.empty(0), np.empty(0)) if within is None else within[1:]
        self._starts, self._stops = _ordered_bits(low), _ordered_bits(high)
        self._shifts = np.frexp((self._stops - self._starts) // _PARTS)[1].astype(np.int64)
        self._names, self._table = np.empty(0, np.int64), np.empty((0, 3))

    def add(self, column: pd.Series, records: Records) -> None:
        pages = np.full(_PAGES + 1, -1, np.int32)
        table = np.empty((min(_PAGES, len(column)) * _PAGE_SIZE, 3))  # touched a page at a time
        for rows, groups, weights in records.chunks():
            values = numbers(column, rows)
            within = self._starts, self._stops, self._shifts
            _fill(values, values.view(np.int64), groups, weights, *within, pages, table)
        used = np.flatnonzero(pages[:-1] >= 0)
        names, places = (
            (p[:, None] * _PAGE_SIZE + np.arange(_PAGE_SIZE)).ravel() for p in (used, pages[used])
        )
        filled = table[places, _WEIGHT] > 0
        self._absorb(names[filled], table[places[filled]])

    def merge(self, other: Self) -> None:
        self._absorb(other._names, other._table)

    def _absorb(self, names: np.ndarray, table: np.ndarray) -> None:
        names, table = np.append(self._names, names), np.concatenate([self._table, table])
        order = np.argsort(names, kind="stable")
        self._names, starts = np.unique(names[order], return_index=True)
        reducers = zip((np.add, np.minimum, np.maximum), table[order].T, strict=True)
        self._table = np.column_stack([ufunc.reduceat(part, starts) for ufunc, part in reducers])

    def finish(self) -> Buckets:
        if not np.isfinite(self._table).all():
            raise infinite_values()
        return Buckets(*(self._table.T + 0.0))


@inlined
def _part(key: int, starts: np.ndarray, stops: np.ndarray, shifts: np.ndarray) -> int:
    """The part of the given ranges that holds `key`, or -1."""
    first, size = 0, len(starts)
    while size > 1:
        half = size >> 1
        first += half * (starts[first + half] <= key)
        size -= half
    if starts[first] <= key <= stops[first]:
        return first * _PARTS + ((key - starts[first]) >> shifts[first])
    return -1


@kernel
def _fill(
    values: np.ndarray,
    bits: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    shifts: np.ndarray,
    pages: np.ndarray,
    table: np.ndarray,
) -> None:
    """`pages` places each page of buckets in `table`; its last entry is the last place given."""
    for row in range(len(values)):
        value, sign = values[row], bits[row] >> 63
        if groups[row] < 0 or value != value:
            continue
        key = ((bits[row] & _MAGNITUDE) ^ sign) - sign
        name = _part(key, starts, stops, shifts) if len(starts) else (key >> 44) + (1 << 19)
        if name < 0:
            continue
        page = np.uint64(name >> 8)
        if pages[page] < 0:
            pages[_PAGES] += 1
            pages[page] = pages[_PAGES]
            for fresh in range(pages[page] * _PAGE_SIZE, (pages[page] + 1) * _PAGE_SIZE):
                table[fresh, _WEIGHT] = 0.0
                table[fresh, _LOW] = np.inf
                table[fresh, _HIGH] = -np.inf
        place = np.uint64(pages[page] * _PAGE_SIZE + (name & (_PAGE_SIZE - 1)))
        table[place, _WEIGHT] += weights[row] if len(weights) else 1.0
        if value < table[place, _LOW]:
            table[place, _LOW] = value
        if value > table[place, _HIGH]:
            table[place, _HIGH] = value


class Survey:
    """One pass over several columns."""

    grouped = False

    def __init__(self, within: Mapping[Hashable, Buckets | None]) -> None:
        self._columns = {name: ColumnSurvey(buckets) for name, buckets in within.items()}
        self.sources = list(within)

    def add(self, frame: pd.DataFrame, records: Records) -> None:
        def add_column(item: tuple[Hashable, pd.Series]) -> None:
            with about_column(item[0]):
                self._columns[item[0]].add(item[1], records)

        run_tasks(add_column, [(name, frame[name]) for name in self.sources], records.n_jobs)

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        for name, column in self._columns.items():
            column.merge(other._columns[name])

    def finish(self) -> dict[Hashable, Buckets]:
        found = {}
        for name, column in self._columns.items():
            with about_column(name):
                found[name] = column.finish()
        return found
