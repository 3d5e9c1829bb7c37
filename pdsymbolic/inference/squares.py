"""Sums of squares between groups of rows, from coordinates or from all pairs."""

from __future__ import annotations

import numpy as np

from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import LANES, aligned, load, load_one, splat, store, where
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.bases import centre
from pdsymbolic.table.moments import ratio

_VALUES_PER_CALL = 1 << 22
_VALUES_IN_CACHE = 1 << 14


class PointSquares:
    """Rows as points, in which column `j` has the coordinates `offsets[j]:offsets[j + 1]`.

    Each column counts the rows that have it. `points` is taken over, and Results are for all
    columns together, and then for each.
    """

    def __init__(
        self, points: np.ndarray, offsets: np.ndarray, present: np.ndarray, weights: np.ndarray
    ) -> None:
        self._points, self._offsets = np.ascontiguousarray(points), offsets
        self._masses = np.ascontiguousarray(present * weights[:, None])
        self._parts = list(map(slice, offsets[:-1], offsets[1:]))
        totals = np.zeros(len(self._parts))
        for j, part in enumerate(self._parts):
            block, masses = self._points[:, part], self._masses[:, j]
            if masses.any():
                block[0] = block[0] if masses[0] else block[masses.argmax()]  # the first origin
                centre(block, masses)
                totals[j] = np.einsum("ij,ij", block, block)
            block *= np.sqrt(masses)[:, None]
        self.totals = np.append(totals.sum(), totals)

    def _sums(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For each line of `labels` and each group: the weighted coordinates, and the masses."""
        found = []
        for values in self._points, self._masses:
            found.append(np.zeros((len(labels), k, values.shape[1])))
            for span in spans(len(values), 1 + _VALUES_PER_CALL // max(1, values.shape[1])):
                _add_by_group(*span, values, labels, found[-1])
        return found[0], found[1]

    def between(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Lines of `labels` by columns."""
        out = np.empty((len(labels), len(self._parts)))
        for span in spans(len(labels), 1 + _VALUES_PER_CALL // max(1, k * self._points.shape[1])):
            sums, masses = self._sums(labels[lines := slice(*span)], k)
            for j, part in enumerate(self._parts):
                squares = np.einsum("lgc,lgc->lg", sums[:, :, part], sums[:, :, part])
                out[lines, j] = ratio(squares, masses[:, :, j]).sum(axis=1)
        return np.column_stack([out.sum(axis=1), out])

    def to_centres(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Each row's distance to its group's centre, scaled up for the columns that it lacks."""
        (sums,), (masses,) = self._sums(labels[None], k)
        owners, squares = ragged.row_of(self._offsets), np.empty(len(labels))
        centres = ratio(sums, masses[:, owners])
        for span in spans(len(labels), 1 + 8 * _VALUES_IN_CACHE // max(1, len(owners))):
            own = self._masses[rows := slice(*span)][:, owners]
            gaps = ratio(self._points[rows], own) - centres[labels[rows]] * (own > 0)
            squares[rows] = np.einsum("ij,ij->i", gaps, gaps)
        usual = ratio(self.totals[1:], self._masses.sum(axis=0))
        return np.sqrt(squares * ratio(usual.sum(), (self._masses > 0) @ usual))


@kernel
def _add_by_group(
    start: int, stop: int, values: np.ndarray, labels: np.ndarray, sums: np.ndarray
) -> None:
    width = values.shape[1]
    whole, run = width // LANES * LANES, 1 + _VALUES_IN_CACHE // (width + 1)
    for first in range(start, stop, run):
        for line in range(len(labels)):
            for row in range(first, min(first + run, stop)):
                group = labels[line, row]
                target = (line * sums.shape[1] + group) * width
                for j in range(0, whole, LANES):
                    store(sums, target + j, load(sums, target + j) + load(values, row * width + j))
                for j in range(whole, width):
                    sums[line, group, np.uint64(j)] += load_one(values, row * width + j)


class PairSquares:
    """Rows known by their condensed dissimilarities, as one column; only those `present`."""

    def __init__(self, values: np.ndarray, present: np.ndarray, weights: np.ndarray) -> None:
        self._values, self._present, self._weights = values, present, weights[present]
        self.totals = self._within(np.zeros((1, len(self._weights)), np.int64), 1)

    def _bands(self) -> list[tuple[int, int]]:
        return spans(len(self._weights), 1 + _VALUES_PER_CALL // max(1, len(self._weights)))

    def _within(self, labels: np.ndarray, k: int) -> np.ndarray:
        weights = self._weights
        lanes, sums = aligned((2, len(weights), LANES))
        lanes[:, : len(labels)] = labels.T
        for band in self._bands():
            _add_later_mates(*band, self._values, weights, lanes, sums)
        masses = np.array([np.bincount(own, weights, k)[own] for own in labels])
        return np.einsum("il,li->l", sums[:, : len(labels)], weights / masses)

    def between(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Lines of `labels`, at most `LANES`, by the one column."""
        return self.totals - self._within(labels[:, self._present], k)[:, None]

    def to_centres(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Each row's distance to its group's centre; 0 where a measure makes that imaginary."""
        sums, masses = np.zeros(len(labels)), np.bincount(labels, self._weights, k)[labels]
        for band in self._bands():
            _add_mates(*band, self._values, self._weights, labels, sums)
        means = sums / masses
        halves = np.bincount(labels, self._weights * means, k)[labels] / (2 * masses)
        return np.sqrt(np.maximum(means - halves, 0))


@kernel
def _add_later_mates(
    start: int,
    stop: int,
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each row's `Σ w d²` to the later rows of its group, for a labelling in each lane."""
    size, run = len(weights), _VALUES_IN_CACHE // (4 * LANES)
    for first in range(start, size, run):
        for row in range(start, min(stop, first + run)):
            own, total, base = load(labels, row * LANES), splat(0.0), row_start(row, size)
            for other in range(max(first, row + 1), min(first + run, size)):
                distance = load_one(values, base + other)
                square = load_one(weights, other) * distance * distance
                total = total + where(load(labels, other * LANES) == own, square, 0.0)
            store(sums, row * LANES, load(sums, row * LANES) + total)


@kernel
def _add_mates(
    start: int,
    stop: int,
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(start, stop):
        for other in range(row + 1, len(weights)):
            if labels[row] == labels[other]:
                distance = values[row_start(row, len(weights)) + other]
                sums[row] += weights[other] * distance * distance
                sums[other] += weights[row] * distance * distance
