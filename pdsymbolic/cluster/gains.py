"""The drop in inertia from each way of cutting a leaf's rows, taken in some order, in two.

A scorer maps a leaf's rows to a function of an order, whose entry `i` is the drop from cutting
after the `i`-th row.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.cluster.points import TOO_WIDE
from pdsymbolic.cluster.space import Space
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    fma,
    load,
    padded,
    prefetch,
    splat,
    store,
    total_of,
    where,
)
from pdsymbolic.table.coordinates import Coordinates

Gains = Callable[[np.ndarray], np.ndarray]

_LOOKAHEAD = 4


class CoordinateScorer:
    """Linear in the rows, on coordinates. Each column counts the rows that have it."""

    def __init__(self, space: Space, coordinates: Coordinates) -> None:
        self._points = np.ascontiguousarray(coordinates.matrix(TOO_WIDE))
        # Columns that no row lacks form one stretch of coordinates, and each other column its own.
        owners, gaps = coordinates.owners, coordinates.gaps
        self._stretches = [(~np.isin(owners, list(gaps)), space.weights)]
        self._stretches += [(owners == j, space.weights * ~missing) for j, missing in gaps.items()]

    def __call__(self, rows: np.ndarray) -> Gains:
        leaf, parts = self._points[rows], []
        for chosen, weights in self._stretches:
            masses, width = weights[rows], int(chosen.sum())
            if masses.any() and width:
                points = np.zeros((len(rows), padded(width)))
                points[:, :width] = leaf if chosen.all() else leaf[:, chosen]
                points -= masses @ points / masses.sum()
                points *= masses[:, None]
                parts.append((points, masses))

        def gains(order: np.ndarray) -> np.ndarray:
            out = np.zeros(len(order) - 1)
            for points, masses in parts:
                _scan(points, masses, order, np.zeros(points.shape[1]), out)
            return out

        return gains


@kernel
def _scan(
    points: np.ndarray, weights: np.ndarray, order: np.ndarray, running: np.ndarray, out: np.ndarray
) -> None:
    """`points` are centred and weighted, so the sum on one side is minus that on the other."""
    width, total, below = points.shape[1], 0.0, 0.0
    for row in order:
        total += weights[row]
    for i in range(len(out)):
        squares, ahead = splat(0.0), order[min(i + _LOOKAHEAD, len(out))] * width
        for k in range(0, width, LANES):
            for line in range(k, k + LANES, 8):
                prefetch(points, ahead + line)
            summed = load(running, k) + load(points, order[i] * width + k)
            store(running, k, summed)
            squares = fma(summed, summed, squares)
        below += weights[order[i]]
        if 0 < below < total:
            out[i] += total_of(squares) * total / (below * (total - below))


class MatrixScorer:
    """Quadratic in the rows, for any measure."""

    def __init__(self, space: Space) -> None:
        self._matrix, self._weights = space.matrix(), space.weights

    def __call__(self, rows: np.ndarray) -> Gains:
        weights = self._weights[rows]
        links = self._matrix.block(rows, np.resize(rows, padded(len(rows)))).astype(
            float, copy=False
        )
        links *= links
        links *= np.pad(weights, (0, links.shape[1] - len(rows)))
        links *= weights[:, None]
        totals = links.sum(axis=1)

        def gains(order: np.ndarray) -> np.ndarray:
            ranks, earlier = np.zeros(links.shape[1]), np.empty(len(rows))
            ranks[order] = np.arange(len(order))
            _sum_earlier(links, ranks, earlier)
            first = np.cumsum(earlier[order]) / np.cumsum(weights[order])
            second = np.cumsum((totals - earlier)[order[::-1]]) / np.cumsum(weights[order[::-1]])
            return first[-1] - first[:-1] - second[-2::-1]

        return gains


@kernel
def _sum_earlier(links: np.ndarray, ranks: np.ndarray, out: np.ndarray) -> None:
    width = links.shape[1]
    for row in range(len(out)):
        total = splat(0.0)
        for k in range(0, width, LANES):
            total += where(load(ranks, k) < ranks[row], load(links, row * width + k), 0.0)
        out[row] = total_of(total)
