"""Sums of squares between groups of rows, from coordinates or from all pairs."""

from __future__ import annotations

import numpy as np

from pdsymbolic.dissimilarity.condensed import gather
from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.dissimilarity.properties import gram
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import LANES, aligned, load, load_one, splat, store, where
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.bases import centre
from pdsymbolic.table.moments import ratio

_VALUES_PER_CALL = 1 << 22
_VALUES_IN_CACHE = 1 << 14
#: So many rows of a group tell in how many directions it varies.
_ROWS_FOR_DIMENSION = 100


class Squares:
    """Rows whose groups can be compared. Results have a last axis of columns."""

    totals: np.ndarray

    def _by_group(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        """The squares between groups, and then the three results of `_null_parts`."""
        raise NotImplementedError

    def _products(self, rows: np.ndarray) -> np.ndarray:
        """By column, the inner products of some rows about their own centre."""
        raise NotImplementedError

    def between(self, labels: np.ndarray, k: int) -> np.ndarray:
        """By line of `labels`: the squares between groups, and what one centre would make them.

        Their ratio is F2 (Anderson et al., 2017), which lets each group have its own spread.
        """
        between, parts, _, _ = self._by_group(labels, k)
        return np.stack([between, parts.sum(axis=1)], axis=1)

    def welch_p_values(self, labels: np.ndarray, order: np.ndarray) -> np.ndarray:
        """F2 against the F law with the degrees of freedom of Satterthwaite and Box."""
        from scipy.special import fdtrc

        sizes = np.bincount(labels)
        between, parts, shares, freedom = (x[0] for x in self._by_group(labels[None], len(sizes)))
        members = np.split(order[np.argsort(labels[order], kind="stable")], sizes.cumsum()[:-1])
        samples = (rows[:: 1 + len(rows) // _ROWS_FOR_DIMENSION] for rows in members)
        scatters = parts / np.sqrt([_dimensions(self._products(rows)) for rows in samples])
        spreads = ratio(scatters, 1 - shares)
        null = parts.sum(axis=0)
        above = (spreads**2 * (1 - 2 * shares)).sum(axis=0) + (spreads * shares).sum(axis=0) ** 2
        below = ratio(scatters**2, freedom).sum(axis=0)
        found = fdtrc(ratio(null**2, above), ratio(null**2, below), ratio(between.clip(0), null))
        return np.where(null > 1e-12 * self.totals, np.nan_to_num(found), 0.0)


def _null_parts(within: np.ndarray, masses: np.ndarray, squares: np.ndarray) -> list[np.ndarray]:
    """What each group adds to the squares between groups by chance; its share; and its freedom.

    Axis 1 runs over the groups' sums of squares, of weights, and of squared weights. A lone row
    gets the pooled spread.
    """
    row_weight = ratio(squares, masses)
    several = row_weight < (1 - 1e-9) * masses
    spare = (masses - row_weight) * several
    pooled = ratio(within.sum(axis=1, keepdims=True), spare.sum(axis=1, keepdims=True))
    variances = np.where(several, ratio(within, spare), pooled).clip(0)
    shares = ratio(masses, masses.sum(axis=1, keepdims=True))
    freedom = ratio(spare, row_weight)
    freedom = np.where(several, freedom, freedom.sum(axis=1, keepdims=True))
    return [variances * row_weight * (1 - shares), shares, freedom]


def _dimensions(products: np.ndarray) -> np.ndarray:
    """`tr(Σ)² / tr(Σ²)`, with the unbiased estimates of both (Bai and Saranadasa, 1996)."""
    if (rows := products.shape[1]) < 3:
        return np.ones(len(products))
    squared_trace = np.einsum("cii->c", products) ** 2
    trace_of_square = np.einsum("cil,cil->c", products, products)
    above = rows * (rows - 1) * squared_trace - 2 * (rows - 1) * trace_of_square
    below = (rows - 1) ** 2 * trace_of_square - (rows - 1) * squared_trace
    return np.maximum(ratio(above, np.maximum(below, 1e-6 * above)), 1)


class PointSquares(Squares):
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
        """By line of `labels` and group: coordinates, squares, masses and squared masses."""
        found = []
        for values in self._points, self._tallies:
            found.append(np.zeros((len(labels), k, values.shape[1])))
            for span in spans(len(values), 1 + _VALUES_PER_CALL // max(1, values.shape[1])):
                _add_by_group(*span, values, labels, found[-1])
        return [found[0], *np.split(found[1], 3, axis=2)]

    def _by_group(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        found = []
        for span in spans(len(labels), 1 + _VALUES_PER_CALL // max(1, k * self._points.shape[1])):
            sums, norms, masses, squares = self._sums(labels[slice(*span)], k)
            blocks = (sums[:, :, part] for part in self._parts)
            between = ratio(np.dstack([np.einsum("lgc,lgc->lg", b, b) for b in blocks]), masses)
            found.append([between, *_null_parts(norms - between, masses, squares)])
        between, parts, shares, freedom = np.concatenate(found, axis=1)
        return (
            np.dstack([between.sum(axis=2), between]).sum(axis=1),
            np.dstack([parts.sum(axis=2), parts]),
            np.dstack([ratio(shares.sum(axis=2), shares.sum(axis=(1, 2))[:, None]), shares]),
            np.dstack([freedom.max(axis=2), freedom]),
        )

    def _products(self, rows: np.ndarray) -> np.ndarray:
        points = ratio(self._points[rows], self._masses[rows][:, ragged.row_of(self._offsets)])
        points -= points.mean(axis=0)
        return np.array([points[:, p] @ points[:, p].T for p in [slice(None), *self._parts]])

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


class PairSquares(Squares):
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

    def _by_group(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        within, masses, squares = (x[..., None] for x in self._within(labels[:, self._present], k))
        return self.totals - within.sum(axis=1), *_null_parts(within, masses, squares)

    def _products(self, rows: np.ndarray) -> np.ndarray:
        places = np.cumsum(self._present)[rows[self._present[rows]]] - 1
        if not len(places):
            return np.zeros((1, 0, 0))
        return gram(gather(self._values, len(self._weights), places, places).astype(float))[None]

    def to_centres(self, labels: np.ndarray, k: int) -> np.ndarray:
        """Each row's distance to its group's centre; 0 where a measure makes that imaginary."""
        sums = np.zeros(len(labels))
        masses = np.bincount(labels, self._weights, k)[labels]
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
    size = len(weights)
    run = _VALUES_IN_CACHE // (4 * LANES)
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
