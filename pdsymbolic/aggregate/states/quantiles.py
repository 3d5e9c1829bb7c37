"""Exact quantiles of each group, from a batch that holds the whole group.

Without weights they are pandas' own: linear between the sorted values.
Only the ratios of weights count: a group's least weight is one record, and the others
are that many repeats.

Under the automatic levels, a quantile that falls on a repeated value is a point mass with that
value's true share.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records, infinite_values, numbers
from pdsymbolic.aggregate.states.base import TableState
from pdsymbolic.aggregate.states.tallies import count_record
from pdsymbolic.arrays import HistogramArray, IntervalArray
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

_SORTED_AT_ONCE = 1 << 16
#: Deciles, and ever finer steps into the tails, where one wide bin would shift the mean.
_TAIL = (0, 0.0001, 0.0003, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
AUTOMATIC_LEVELS = (*_TAIL, *(np.arange(1, 10) / 10), *(1 - level for level in _TAIL[::-1]))


class Quantiles(TableState):
    combine = np.fmin  # a group lies in one state only, and is NaN in the others
    has_ordered_classes = True

    def __init__(self, kind: str, levels: np.ndarray, element: str) -> None:
        self._levels, self._kind, self._element = levels, kind, element
        self._finds_ties = np.array_equal(levels, AUTOMATIC_LEVELS)
        # The quantiles; then, for those that are tied, the share below each and the share up to it.
        super().__init__(len(levels) * (3 if self._finds_ties else 1), np.nan)

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        values, table = numbers(column), self.rows(records.group_count)
        sizes = np.zeros(records.group_count, np.int64)
        if _count_values(values, records.groups, records.weights, sizes, gaps):
            raise infinite_values()
        # Groups of like size are padded into the rows of a matrix, which numpy sorts with SIMD.
        step = 1 << np.maximum(np.frexp(sizes)[1] - 4, 0).astype(np.int64)
        widths = -(-sizes // step) * step
        order = np.argsort(widths, kind="stable")
        order, widths = order[sizes[order] > 0], widths[order][sizes[order] > 0]
        starts = ragged.offsets_of(widths)
        cursors = np.zeros(len(sizes), np.int64)
        cursors[order] = starts[:-1]
        laid = np.full(starts[-1], np.inf)
        laid_weights = np.zeros(starts[-1] if len(records.weights) else 0)
        for rows, groups, weights in records.chunks():
            _lay_out(values[rows], groups, weights, cursors, laid, laid_weights)

        def measure(span: tuple[int, int]) -> None:
            members, rows = order[slice(*span)], slice(starts[span[0]], starts[span[1]])
            matrix = laid[rows].reshape(len(members), -1)
            weights = laid_weights[rows].reshape(len(members), -1)
            if weights.size:
                weights = np.take_along_axis(weights, matrix.argsort(), axis=1)
            matrix.sort()
            _read_quantiles(matrix, weights, members, sizes, self._levels, table)
            if self._finds_ties:
                _read_ties(matrix, weights, members, sizes, table)

        classes = np.flatnonzero(np.diff(widths, prepend=0, append=0)).tolist()
        tasks = [
            (first + start, first + stop)
            for first, end in pairwise(classes)
            for start, stop in spans(end - first, max(1, _SORTED_AT_ONCE // widths[first]))
        ]
        run_tasks(measure, tasks, records.n_jobs)

    def classes(self, column: pd.Series, records: Records) -> np.ndarray:
        classes = np.full(len(column), -1, np.int32)
        quantiles = np.ascontiguousarray(self.table[:, : len(self._levels)])
        _find_classes(numbers(column), records.groups, quantiles, classes)
        return classes

    def finish(self, tally: Tally) -> Any:
        table = self.rows(len(tally.count))
        if self._finds_ties:
            quantiles, below, upto = np.hsplit(table, 3)
            return _with_point_masses(quantiles, below, upto, self._levels)
        return from_quantiles(table, self._levels, self._kind, self._element)


def quantiles_of_cells(cells: HistogramArray, levels: np.ndarray, kind: str) -> Any:
    """What `Quantiles` makes of records, from their histograms."""
    quantiles = cells.quantiles_at(levels)
    if not np.array_equal(levels, AUTOMATIC_LEVELS):
        return from_quantiles(quantiles, levels, kind, "float64")
    below = cells.cdf_at(quantiles, inclusive=False)
    upto = cells.cdf_at(quantiles)
    untied = ~(upto > below)
    below[untied] = upto[untied] = np.nan
    return _with_point_masses(quantiles, below, upto, levels)


def _with_point_masses(
    quantiles: np.ndarray, below: np.ndarray, upto: np.ndarray, levels: np.ndarray
) -> HistogramArray:
    """Histograms through the quantiles. `below` and `upto` are NaN where those are not tied."""
    tied = ~np.isnan(below)
    if not tied.any():
        return from_quantiles(quantiles, levels, "histogram", "float64")
    # An untied quantile keeps its level, as far as the point masses on either side leave room.
    floor = np.fmax.accumulate(upto, axis=1)
    ceiling = np.fmin.accumulate(below[:, ::-1], axis=1)[:, ::-1]
    reached = np.where(tied, below, np.fmin(np.fmax(levels, floor), ceiling))
    first = ~np.isnan(quantiles)
    first[:, 1:] &= ~(tied[:, 1:] & (quantiles[:, 1:] == quantiles[:, :-1]))
    kept = np.stack([first, first & tied], axis=2)
    edges = np.stack([quantiles, quantiles], axis=2)[kept]
    cumulative = np.stack([reached, upto], axis=2)[kept]
    edge_counts = kept.sum(axis=(1, 2))
    row_ends = np.cumsum(edge_counts)[edge_counts > 0][:-1] - 1
    masses = np.delete(np.diff(cumulative), row_ends).clip(0)
    offsets = ragged.offsets_of(np.maximum(edge_counts - 1, 0))
    ragged.scale_to_one(offsets, masses)
    return HistogramArray.from_rows(offsets, edges, masses)


def from_quantiles(table: np.ndarray, levels: np.ndarray, kind: str, element: str) -> Any:
    """Intervals or histograms whose edges are the rows of `table`; a row of NaN is missing."""
    if kind == "interval":
        return IntervalArray.from_numbers(table[:, 0], table[:, 1], element)
    present = ~np.isnan(table[:, 0])
    masses = np.tile(np.round(np.diff(levels), 15), np.count_nonzero(present))
    offsets = ragged.offsets_of(present * (len(levels) - 1))
    ragged.scale_to_one(offsets, masses)
    return HistogramArray.from_rows(offsets, table[present].ravel(), masses)


@kernel
def _count_values(
    values: np.ndarray, groups: np.ndarray, weights: np.ndarray, sizes: np.ndarray, gaps: np.ndarray
) -> bool:
    """Count each group's values, and tell whether any is infinite."""
    infinite = False
    for row in range(len(values)):
        if groups[row] >= 0 and values[row] == values[row]:
            sizes[np.uint64(groups[row])] += 1
            infinite |= abs(values[row]) == np.inf
        else:
            count_record(gaps, groups[row], weights, row)
    return infinite


@kernel
def _find_classes(
    values: np.ndarray, groups: np.ndarray, table: np.ndarray, classes: np.ndarray
) -> None:
    """Count the quantiles of its own group that lie below each value."""
    for row in range(len(values)):
        if groups[row] >= 0 and values[row] == values[row]:
            classes[row] = 0
            for level in range(table.shape[1]):
                classes[row] += table[groups[row], level] < values[row]


@kernel
def _lay_out(
    values: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    cursors: np.ndarray,
    laid: np.ndarray,
    laid_weights: np.ndarray,
) -> None:
    for row in range(len(values)):
        if groups[row] >= 0 and values[row] == values[row]:
            group = np.uint64(groups[row])
            place = np.uint64(cursors[group])
            cursors[group] += 1
            laid[place] = values[row]
            if len(weights):
                laid_weights[place] = weights[row]


@kernel
def _read_quantiles(
    matrix: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
    levels: np.ndarray,
    table: np.ndarray,
) -> None:
    """Average the sorted values over a window one record wide that starts at each level."""
    weighted = weights.shape[1] > 0
    for row in range(len(members)):
        values, last = matrix[row], sizes[members[row]] - 1
        total, record = (0.0, np.inf) if weighted else (last + 1.0, 1.0)
        for k in range(last + 1 if weighted else 0):
            total += weights[row, k]
            record = weights[row, k] if weights[row, k] < record else record
        k, end = 0, weights[row, 0] if weighted else 1.0
        for column in range(len(levels)):
            start = levels[column] * (total - record)
            if not weighted:
                k, end = int(start), int(start) + 1.0
            while k < last and (end <= start or levels[column] == 1):
                k += 1
                end += weights[row, k]
            value, beyond = values[k], 1 - (end - start) / record
            if k < last and beyond > 0:
                value += (values[k + 1] - value) * beyond
                value = value if value < values[k + 1] else values[k + 1]
            table[members[row], column] = value


@kernel
def _read_ties(
    matrix: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
) -> None:
    """For each quantile in `table` that several records equal, the shares below it and up to it."""
    count = table.shape[1] // 3
    weighted = weights.shape[1] > 0
    for row in range(len(members)):
        values = matrix[row, : sizes[members[row]]]
        found = table[members[row]]
        total = 0.0 if weighted else float(len(values))
        for k in range(len(values) if weighted else 0):
            total += weights[row, k]
        first = stop = 0  # of the records that equal the quantile
        below = upto = 0.0
        for column in range(count):
            while first < len(values) and values[first] < found[column]:
                below += weights[row, first] if weighted else 1.0
                first += 1
            while stop < len(values) and values[stop] <= found[column]:
                upto += weights[row, stop] if weighted else 1.0
                stop += 1
            if stop - first > 1:
                found[count + column] = below / total
                found[2 * count + column] = upto / total
