"""Cells as vectors of one length whose averages are barycentres, and the way back to cells.

The coordinates of `table.bases` serve distances, and have no way back.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray, IntervalArray, ModalArray, SetArray
from pdsymbolic.maths import quantile_basis, ragged
from pdsymbolic.maths.isotonic import nearest_rising
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.table import Column

_TAIL = np.array([1, 10, 25, 50, 250]) / 10_000
#: Averages of histograms have the exact quantiles at these levels, and exact means between them.
LEVELS = np.unique(np.concatenate([np.arange(101) / 100, _TAIL, (1 - _TAIL).round(4)]))
_MOST_EXACT_PIECES = 128
_ROUNDING = 1e-9


def holds_categories(column: Column) -> bool:
    """Ranks count as labels, having no mean."""
    return not column.is_numeric or column.levels is not None


def category_cells(column: Column) -> Any:
    """Modal or set cells with no unused category, also for plain labels and ranks."""
    return (column.labels() if column.plain else column.cells).compact()


def vectors_of(column: Column) -> Vectors:
    if holds_categories(column):
        return ShareVectors(column)
    if column.kind == "interval":
        return BoundVectors(column)
    levels = quantile_basis.exact_levels([column.cells.bins], _MOST_EXACT_PIECES)
    return PercentileVectors(column) if levels is None else PieceVectors(column, levels)


class Vectors:
    """Vectors of some `width`. Those of numbers rise, and are measured from `origin`."""

    width: int

    def __init__(self, column: Column) -> None:
        self.cells = column.cells
        self.plain = column.plain
        self.origin = column.origin

    def encode(self, rows: Any) -> np.ndarray:
        """A new matrix, with zeros for missing cells."""
        raise NotImplementedError

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        """The cells of some averages."""
        raise NotImplementedError

    def finished(self, cells: Any) -> Any:
        """Decoded cells as the column that users get."""
        return cells


class ShareVectors(Vectors):
    """The share of each category."""

    def __init__(self, column: Column) -> None:
        self.cells = category_cells(column)
        self.width = len(self.cells.categories)

    def encode(self, rows: Any) -> np.ndarray:
        return self.cells[rows].dense()

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        vectors[~present] = 0
        return self._like(ModalArray.from_matrix(vectors, self.cells.categories))

    def _like(self, cells: Any) -> Any:
        return cells.with_element(self.cells.dtype.element).with_order(self.cells.ordered)


class MemberVectors(ShareVectors):
    """Whether a set has each category. A mean has those of at least half of the sets."""

    def encode(self, rows: Any) -> np.ndarray:
        cells = self.cells[rows]
        return cells.dense(cells.masses())

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        return self._like(SetArray.from_matrix(vectors >= 0.5, self.cells.categories, ~present))


class BoundVectors(Vectors):
    """The lower and the upper bound."""

    width = 2

    def encode(self, rows: Any) -> np.ndarray:
        return np.nan_to_num(np.column_stack(self.cells[rows].numbers()) - self.origin)

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        lower, upper = np.where(present, vectors.T + self.origin, np.nan)
        return IntervalArray.from_numbers(lower, np.maximum(lower, upper), self.cells.dtype.element)

    def finished(self, cells: Any) -> Any:
        return cells.cell_bounds()[0].array if self.plain else cells


class PieceVectors(Vectors):
    """The two ends of each piece on which all quantile functions are linear."""

    def __init__(self, column: Column, levels: np.ndarray) -> None:
        super().__init__(column)
        self._levels = levels
        self._widths = np.diff(levels)
        self.width = 2 * len(self._widths)

    def encode(self, rows: Any) -> np.ndarray:
        cells = self.cells[rows].rescaled(self.origin, 1)
        found = quantile_basis.coordinates(cells.bins, self._levels)
        middles = found[:, ::2] / np.sqrt(self._widths)
        halves = found[:, 1::2] * np.sqrt(3 / self._widths)
        ends = np.stack([middles - halves, middles + halves], axis=2)
        ends[abs(ends) < 1e-12 * abs(ends).max(axis=(1, 2), keepdims=True)] = 0  # rounding
        return ends.reshape(len(found), self.width)

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        offsets, edges, masses = nearest_rising(vectors[present], self._widths)
        ragged.scale_to_one(offsets, masses)
        offsets = offsets[ragged.offsets_of(present)]
        return HistogramArray.from_rows(offsets, edges + self.origin, masses)


class PercentileVectors(Vectors):
    """The quantiles at `LEVELS`, and between each two the mean of the values."""

    width = 2 * len(LEVELS) - 1

    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self.origin = 0.0  # so that point masses stay on their very values

    def encode(self, rows: Any) -> np.ndarray:
        cells = self.cells[rows]
        found = quantile_basis.coordinates(cells.bins, LEVELS)
        vectors = np.empty((len(cells), self.width))
        vectors[:, ::2] = cells.quantiles_at(LEVELS)
        vectors[:, 1::2] = found[:, ::2] / np.sqrt(np.diff(LEVELS))
        vectors[cells.isna()] = 0
        return vectors

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        offsets = np.zeros(len(vectors) + 1, np.int64)
        edges = np.empty(vectors.size)
        masses = np.empty(vectors.size)
        _fill_bins(vectors, present, np.diff(LEVELS), offsets, edges, masses)
        edges.resize(offsets[-1] + np.count_nonzero(present), refcheck=False)
        masses.resize(offsets[-1], refcheck=False)
        return HistogramArray.from_rows(offsets, edges, masses)


@kernel
def _fill_bins(
    vectors: np.ndarray,
    present: np.ndarray,
    widths: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    masses: np.ndarray,
) -> None:
    """A piece is one bin, or two that meet at its mean, with the masses that keep that mean."""
    filled = 0
    rows_done = 0  # each has one more edge than masses
    for row in range(len(vectors)):
        if present[row]:
            vector = vectors[row]
            high = vector[0]
            edges[filled + rows_done] = high
            rows_done += 1
            was_point = False
            for piece in range(len(widths)):
                low = high
                high = max(high, vector[2 * piece + 2])
                mass = widths[piece]
                if was_point and low == high:
                    masses[filled - 1] += mass
                    continue
                was_point = low == high
                mean = min(max(vector[2 * piece + 1], low), high)
                place = 0.5 if was_point else (mean - low) / (high - low)
                if abs(place - 0.5) > _ROUNDING:
                    edges[filled + rows_done] = mean
                    masses[filled] = mass * (1 - place)
                    filled += 1
                    mass *= place
                edges[filled + rows_done] = high
                masses[filled] = mass
                filled += 1
        offsets[row + 1] = filled
