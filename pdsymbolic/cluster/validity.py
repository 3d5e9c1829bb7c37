"""How good a partition is, from each row's summed dissimilarities to each cluster."""

from __future__ import annotations

import threading
from collections.abc import Sequence

import numpy as np

from pdsymbolic.cluster.space import Space
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import LANES, fma, load, padded, splat, store, total_of
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.table import Table
from pdsymbolic.table.coordinates import Coordinates

INDEXES = ("silhouette", "calinski_harabasz", "explained_inertia", "dunn", "davies_bouldin")

#: Beyond this many rows, indexes come from a sample of `SAMPLE` rows.
MOST_EXACT, SAMPLE = 20_000, 10_000


class ClusterSums:
    """For one partition, `Σ w d` and `Σ w d²` from each row to each cluster."""

    def __init__(
        self, labels: np.ndarray, members: np.ndarray, plain: np.ndarray, squared: np.ndarray
    ) -> None:
        self._labels, self._plain = labels, plain
        self._weights, self.masses = members.sum(axis=1), members.sum(axis=0)
        self._between = members.T @ squared
        self.inertias = self._between.diagonal() / (2 * self.masses)
        self.total = self._between.sum() / (2 * self.masses.sum())

    def mean_distances(self) -> np.ndarray:
        """Rows by clusters."""
        return self._plain / self.masses

    def silhouettes(self) -> np.ndarray:
        """Each row's silhouette; 0 for a row alone in its cluster, or with one cluster."""
        rows, labels = np.arange(len(self._labels)), self._labels
        counted = self._weights > 0
        alone = (np.bincount(labels, counted)[labels] == counted) | (len(self.masses) == 1)
        inside = self._plain[rows, labels] / np.where(alone, 1, self.masses[labels] - self._weights)
        means = self.mean_distances()
        means[rows, labels] = np.inf
        other = np.where(alone, inside, means.min(axis=1))
        return _ratio(other - inside, np.maximum(inside, other))

    def indexes(self, rows: int) -> list[float]:
        """The values of `INDEXES`, for a table of `rows` rows of which these may be a sample.

        Those that compare clusters are NaN if there is only one.
        """
        masses, inertias, k = self.masses, self.inertias, len(self.masses)
        if k == 1:
            return [np.nan, np.nan, 0.0, np.nan, np.nan]
        within = inertias.sum()
        total = self.total
        squares, pooled = self._between.diagonal(), inertias[:, None] + inertias
        gains = (squares[:, None] + squares + 2 * self._between) / (
            2 * (masses[:, None] + masses)
        ) - pooled
        np.fill_diagonal(gains, np.inf)
        np.fill_diagonal(pooled, 0)
        return [
            float(np.average(self.silhouettes(), weights=self._weights)),
            float(_ratio((total - within) * (rows - k), within * (k - 1))),
            float(_ratio(total - within, total)),
            float(_ratio(gains.min(), inertias.max())),
            float(_ratio(pooled.max(axis=0), gains.min(axis=0)).mean()),
        ]


def _ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(top == 0, 0.0, np.divide(top, bottom))


def membership(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows by clusters: each row's weight under its own cluster."""
    members = np.zeros((len(labels), labels.max() + 1))
    members[np.arange(len(labels)), labels] = weights
    return members


def cluster_sums(space: Space, partitions: Sequence[np.ndarray]) -> list[ClusterSums]:
    """The sums of several partitions, in one pass over the pairs."""
    counts = [labels.max() + 1 for labels in partitions]
    require_memory(120 * len(space) * sum(counts), "judging so many clusters", "ask for fewer")
    members = np.hstack([membership(labels, space.weights) for labels in partitions])
    size, firsts = len(space), np.cumsum([0, *counts[:-1]])
    by_cluster = np.zeros((members.shape[1], padded(size)))
    by_cluster[:, :size] = members.T
    clusters = np.ascontiguousarray(np.column_stack(partitions) + firsts)
    to_later, to_earlier = np.zeros((2, *members.shape)), _OrderedSum((2, *by_cluster.shape))

    def consume(rows: slice, start: int, stop: int, tile: np.ndarray) -> None:
        band = to_earlier.part(rows)
        _add_sums(tile, rows.start, start, stop, by_cluster, clusters, to_later, band)
        if stop == size:
            to_earlier.finish(rows)

    space.each_tile(consume)
    plain, squared = to_later + to_earlier.total[:, :, :size].transpose(0, 2, 1)
    parts = (np.split(whole, firsts[1:], axis=1) for whole in (members, plain, squared))
    return [ClusterSums(*part) for part in zip(partitions, *parts, strict=True)]


class _OrderedSum:
    """Adds up the parts of consecutive bands of rows in their order, whichever thread is first."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.total, self._next, self._lock = np.zeros(shape), 0, threading.Lock()
        self._parts: dict[int, np.ndarray] = {}
        self._finished: dict[int, int] = {}

    def part(self, rows: slice) -> np.ndarray:
        if rows.start not in self._parts:
            self._parts[rows.start] = np.zeros_like(self.total)
        return self._parts[rows.start]

    def finish(self, rows: slice) -> None:
        with self._lock:
            self._finished[rows.start] = rows.stop
            while self._next in self._finished:
                self.total += self._parts.pop(self._next)
                self._next = self._finished.pop(self._next)


@kernel
def _add_sums(
    tile: np.ndarray,
    first_row: int,
    start: int,
    stop: int,
    by_cluster: np.ndarray,
    clusters: np.ndarray,
    to_later: np.ndarray,
    to_earlier: np.ndarray,
) -> None:
    """Count each pair right of the diagonal for both its rows. The tile is spent."""
    width, squares = by_cluster.shape[1], by_cluster.size
    for k in range(len(tile)):
        row, base = first_row + k, k * tile.shape[1] - start
        tile[k, : max(0, row + 1 - start)] = 0
        for cluster in range(len(by_cluster)):
            firsts = seconds = splat(0.0)
            for other in range(start, stop, LANES):
                distance = load(tile, base + other)
                weighted = distance * load(by_cluster, cluster * width + other)
                firsts, seconds = firsts + weighted, fma(weighted, distance, seconds)
            to_later[0, row, cluster] += total_of(firsts)
            to_later[1, row, cluster] += total_of(seconds)
        for cluster in clusters[row]:
            for other in range(start, stop, LANES):
                distance, at = load(tile, base + other), cluster * width + other
                weighted = distance * by_cluster[cluster, row]
                store(to_earlier, at, load(to_earlier, at) + weighted)
                store(
                    to_earlier,
                    squares + at,
                    fma(weighted, distance, load(to_earlier, squares + at)),
                )


def judged_rows(space: Space, partitions: Sequence[np.ndarray], size: int | None) -> np.ndarray:
    """All rows, or a fixed sample of about `size` that meets every cluster."""
    size = size or (len(space) if len(space) <= MOST_EXACT else SAMPLE)
    if size >= len(space):
        return np.arange(len(space))
    order = space.canonical_order()
    counted = order[space.weights[order] > 0]
    firsts = [counted[np.unique(labels[counted], return_index=True)[1]] for labels in partitions]
    sample = order[np.arange(size) * len(space) // size]
    return np.unique(np.concatenate([sample, *firsts]))


def sampled_sums(
    space: Space, partitions: Sequence[np.ndarray], size: int | None = None
) -> tuple[np.ndarray, list[ClusterSums]]:
    """The rows that `judged_rows` picks, and their sums."""
    rows = judged_rows(space, partitions, size)
    part = space if len(rows) == len(space) else space.take(rows)
    return rows, cluster_sums(part, [labels[rows] for labels in partitions])


def column_inertias(coordinates: Coordinates, table: Table, weights: np.ndarray) -> np.ndarray:
    """Each column's `Σ w d²` to the mean of some rows, where `weights` is rows by columns."""
    parts = zip(coordinates.bases, coordinates.units, table.columns, weights.T, strict=True)
    return np.array(
        [
            unit and (masses @ column.present) * basis.variance(column, masses, unit)
            for basis, unit, column, masses in parts
        ]
    )


def cluster_inertias(space: Space, labels: np.ndarray) -> np.ndarray:
    """Each cluster's inertia, without visiting pairs where coordinates give the same."""
    model = space.source
    complete = space.frame is not None and model.table.present.all()
    if not complete or (coordinates := model.coordinates()) is None:
        return cluster_sums(space, [labels])[0].inertias
    weights = np.broadcast_to(space.weights[:, None], (len(space), len(model.terms)))
    members = (np.flatnonzero(labels == cluster) for cluster in range(labels.max() + 1))
    parts = (
        column_inertias(coordinates, model.table.take(rows), weights[rows]) for rows in members
    )
    return np.array([part.sum() for part in parts])
