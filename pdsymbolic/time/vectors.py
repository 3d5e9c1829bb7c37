"""Cells as vectors of one length whose averages are barycentres, and the way back to cells."""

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


def vectors_of(column: Column) -> Vectors:
    if Shares.suit(column):
        return Shares(column)
    if column.kind == "interval":
        return Ends(column)
    levels = quantile_basis.exact_levels([column.cells.bins], _MOST_EXACT_PIECES)
    return Percentiles(column) if levels is None else Pieces(column, levels)


class Vectors:
    """`metric` weighs the squared differences of two vectors to give a Wasserstein distance."""

    metric: np.ndarray

    def __init__(self, column: Column) -> None:
        self.cells, self.plain, self.origin = column.cells, column.plain, column.origin

    def encode(self, rows: slice) -> np.ndarray:
        """A new matrix, with zeros for missing cells."""
        raise NotImplementedError

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        """The cells of some averages."""
        raise NotImplementedError

    def repaired(self, vectors: np.ndarray, history: np.ndarray) -> np.ndarray:
        """Extrapolated vectors made valid: rising, and of one sign if all the history is."""
        low = -self.origin if history.min() + self.origin >= 0 else -np.inf
        high = -self.origin if history.max() + self.origin <= 0 else np.inf
        return np.sort(vectors, axis=1).clip(low, high)

    def finished(self, cells: Any) -> Any:
        """Decoded cells as the column that users get."""
        return cells


class Shares(Vectors):
    """The share of each category."""

    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self.cells = (column.labels() if column.plain else column.cells).compact()
        self.metric = np.ones(len(self.cells.categories))

    @staticmethod
    def suit(column: Column) -> bool:
        """Whether the column holds categories. Ranks count as labels, having no mean."""
        return not column.is_numeric or column.levels is not None

    def encode(self, rows: slice) -> np.ndarray:
        return self.cells[rows].dense()

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        vectors[~present] = 0
        return self._like(ModalArray.from_matrix(vectors, self.cells.categories))

    def _like(self, cells: Any) -> Any:
        return cells.with_element(self.cells.dtype.element).with_order(self.cells.ordered)

    def repaired(self, vectors: np.ndarray, history: np.ndarray) -> np.ndarray:
        return vectors.clip(0, None)


class Members(Shares):
    """Whether a set has each category. A mean has those of at least half of the sets."""

    def encode(self, rows: slice) -> np.ndarray:
        cells = self.cells[rows]
        return cells.dense(cells.masses())

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        return self._like(SetArray.from_matrix(vectors >= 0.5, self.cells.categories, ~present))


class Ends(Vectors):
    """The lower bound, the midpoint and the upper bound. Simpson's rule is exact on them."""

    metric = np.array([1, 4, 1]) / 6

    def encode(self, rows: slice) -> np.ndarray:
        lower, upper = (bounds - self.origin for bounds in self.cells[rows].numbers())
        return np.nan_to_num(np.column_stack([lower, lower + (upper - lower) / 2, upper]))

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        lower, _, upper = np.where(present, vectors.T + self.origin, np.nan)
        return IntervalArray.from_numbers(lower, np.maximum(lower, upper), self.cells.dtype.element)

    def finished(self, cells: Any) -> Any:
        return cells.cell_bounds()[0].array if self.plain else cells


def piece_means(cells: HistogramArray, levels: np.ndarray) -> np.ndarray:
    """The mean of each cell's values between each level and the next."""
    return quantile_basis.coordinates(cells.bins, levels)[:, ::2] / np.sqrt(np.diff(levels))


def _with_gaps(offsets: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The offsets of all rows, from those of the present ones."""
    return offsets[ragged.offsets_of(present)]


class Pieces(Vectors):
    """Exact: the start, middle and end of each piece on which all quantile functions are linear."""

    def __init__(self, column: Column, levels: np.ndarray) -> None:
        super().__init__(column)
        self._levels, self._widths = levels, np.diff(levels)
        self.metric = np.outer(self._widths, Ends.metric).ravel()

    def encode(self, rows: slice) -> np.ndarray:
        found = quantile_basis.coordinates(
            self.cells[rows].rescaled(self.origin, 1).bins, self._levels
        )
        middles = found[:, ::2] / np.sqrt(self._widths)
        halves = found[:, 1::2] * np.sqrt(3 / self._widths)
        ends = np.stack([middles - halves, middles, middles + halves], axis=2)
        ends[abs(ends) < 1e-12 * abs(ends).max(axis=(1, 2), keepdims=True)] = 0  # rounding
        return ends.reshape(len(found), len(self.metric))

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        ends = np.ascontiguousarray(np.delete(vectors[present], np.s_[1::3], axis=1))
        offsets, edges, masses = nearest_rising(ends, self._widths)
        ragged.scale_to_one(offsets, masses)
        return HistogramArray.from_rows(_with_gaps(offsets, present), edges + self.origin, masses)


class Percentiles(Vectors):
    """The quantiles at `LEVELS`, and between each two the mean of the values."""

    metric = np.insert(np.zeros(len(LEVELS)), np.arange(1, len(LEVELS)), np.diff(LEVELS))

    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self.origin = 0.0  # so that point masses stay on their very values

    def encode(self, rows: slice) -> np.ndarray:
        cells = self.cells[rows]
        vectors = np.empty((len(cells), len(self.metric)))
        vectors[:, ::2], vectors[:, 1::2] = cells.quantiles_at(LEVELS), piece_means(cells, LEVELS)
        vectors[cells.isna()] = 0
        return vectors

    def decode(self, vectors: np.ndarray, present: np.ndarray) -> Any:
        offsets = np.zeros(len(vectors) + 1, np.int64)
        edges, masses = np.empty(vectors.size), np.empty(vectors.size)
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
    filled, shift = 0, 0  # each present row has one more edge than masses
    for row in range(len(vectors)):
        if present[row]:
            own, was_point = vectors[row], False
            edges[filled + shift] = high = own[0]
            shift += 1
            for piece in range(len(widths)):
                low, high, mass = high, max(high, own[2 * piece + 2]), widths[piece]
                if was_point and low == high:
                    masses[filled - 1] += mass
                    continue
                was_point, mean = low == high, min(max(own[2 * piece + 1], low), high)
                place = 0.5 if was_point else (mean - low) / (high - low)
                if abs(place - 0.5) > _ROUNDING:
                    edges[filled + shift], masses[filled] = mean, mass * (1 - place)
                    filled, mass = filled + 1, mass * place
                edges[filled + shift], masses[filled] = high, mass
                filled += 1
        offsets[row + 1] = filled
