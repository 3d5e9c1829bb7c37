"""Sums of squares between groups of rows, from coordinates or from all pairs."""

from __future__ import annotations

from typing import Any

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


def _judged(between: np.ndarray, within: np.ndarray, masses: Any, squares: Any) -> np.ndarray:
    """`between`, beside what it would be if groups had one centre and each its own spread.

    That is the denominator of F2 (Anderson et al., 2017). Axis 1 of the others runs over groups:
    their sums of squares, of weights, and of squared weights. A lone row gets the pooled spread.
    """
    heft = ratio(squares, masses)  # 1 for unweighted rows
    freedom = (masses - heft) * (heft < (1 - 1e-9) * masses)
    pooled = ratio(within.sum(axis=1, keepdims=True), freedom.sum(axis=1, keepdims=True))
    variances = np.where(freedom > 0, ratio(within, freedom), pooled).clip(0)
    shares = ratio(masses, masses.sum(axis=1, keepdims=True))
    return np.stack([between, (variances * heft * (1 - shares)).sum(axis=1)], axis=1)


class PointSquares:
    """Rows as points, in which column `j` has the coordinates `offsets[j]:offsets[j + 1]`.

    Each column counts the rows that have it. `points` is taken over. Results are for all
    columns together, and then for each.
    """

    def __init__(
        self, points: np.ndarray, offsets: np.ndarray, present: np.ndarray, weights: np.ndarray
    ) -> None:
        self._points = np.ascontiguousarray(points)
        self._offsets = offsets
        self._masses = present * weights[:, None]
        self._parts = list(map(slice, offsets[:-1], offsets[1:]))
        norms = np.zeros(present.shape)
        for j, part in enumerate(self._parts):
            block = self._points[:, part]
            masses = self._masses[:, j]
            if masses.any():
                block[0] = block[0] if masses[0] else block[masses.argmax()]  # the first origin
                centre(block, masses)
                norms[:, j] = np.einsum("ij,ij->i", block, block)
            block *= np.sqrt(masses)[:, None]
        self._tallies = np.ascontiguousarray(np.hstack([norms, self._masses, self._masses**2]))
        self.totals = np.append(norms.sum(), norms.sum(axis=0))

    def _sums(self, labels: np.ndarray, k: int) -> list[np.ndarray]:
        """By line of `labels` and group: weighted coordinates, squares, masses and their squares."""
        found = []
        for values in self._points, self._tallies:
            found.append(np.zeros((len(labels), k, values.shape[1])))
            for span in spans(len(values), 1 + _VALUES_PER_CALL // max(1, values.shape[1])):
                _add_by_group(*span, values, labels, found[-1])
        return [found[0], *np.split(found[1], 3, axis=2)]

    def between(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Lines of `labels`, by the two figures of `_judged`, by columns."""
        out = np.empty((len(labels), 2, len(self._parts)))
        for span in spans(len(labels), 1 + _VALUES_PER_CALL // max(1, k * self._points.shape[1])):
            sums, norms, masses, squares = self._sums(labels[lines := slice(*span)], k)
            parts = (sums[:, :, part] for part in self._parts)
            between = ratio(np.dstack([np.einsum("lgc,lgc->lg", p, p) for p in parts]), masses)
            out[lines] = _judged(between.sum(axis=1), norms - between, masses, squares)
        return np.dstack([out.sum(axis=2), out])

    def to_centres(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Each row's distance to its group's centre, scaled up for the columns that it lacks."""
        (sums,), _, (masses,), _ = self._sums(labels[None], k)
        owners = ragged.row_of(self._offsets)
        centres = ratio(sums, masses[:, owners])
        squares = np.empty(len(labels))
        for span in spans(len(labels), 1 + 8 * _VALUES_IN_CACHE // max(1, len(owners))):
            weights = self._masses[rows := slice(*span)][:, owners]
            gaps = ratio(self._points[rows], weights) - centres[labels[rows]] * (weights > 0)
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
        self._values = values
        self._present = present
        self._weights = weights[present]
        self.totals = self._within(np.zeros((1, len(self._weights)), np.int64), 1)[0].ravel()

    def _bands(self) -> list[tuple[int, int]]:
        return spans(len(self._weights), 1 + _VALUES_PER_CALL // max(1, len(self._weights)))

    def _within(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By line of `labels` and group: the sums of squares, of weights and of squared weights."""
        weights = self._weights
        lanes, sums = aligned((2, len(weights), LANES))
        lanes[:, : len(labels)] = labels.T
        for band in self._bands():
            _add_later_mates(*band, self._values, weights, lanes, sums)
        pairs, masses, squares = np.zeros((3, len(labels), k))
        for line, groups in enumerate(labels):
            pairs[line] = np.bincount(groups, weights * sums[:, line], k)
            masses[line] = np.bincount(groups, weights, k)
            squares[line] = np.bincount(groups, weights**2, k)
        return ratio(pairs, masses), masses, squares

    def between(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Lines of `labels`, at most `LANES`, by the two figures of `_judged`, by the one column."""
        within, masses, squares = self._within(labels[:, self._present], k)
        return _judged(self.totals - within.sum(axis=1), within, masses, squares)[:, :, None]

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
            groups = load(labels, row * LANES)
            total = splat(0.0)
            base = row_start(row, size)
            for other in range(max(first, row + 1), min(first + run, size)):
                distance = load_one(values, base + other)
                square = load_one(weights, other) * distance * distance
                total = total + where(load(labels, other * LANES) == groups, square, 0.0)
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
