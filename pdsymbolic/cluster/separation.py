"""k-means that learns its own metric: it minimises the determinant of the scatter within clusters.

Plain k-means cuts across whatever varies most, such as the weather that all airlines share. The
determinant (Friedman and Rubin, 1967) rewards directions in which clusters are tight instead. A
ridge keeps it from rewarding directions in which hardly anything varies.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.cluster.seeding import spread_out
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

#: Added to the scatter in every direction, as a share of the total variance.
RIDGE = 0.05
#: The likelihood keeps this part of the ridge, so that it sees classes that lie close together.
_FINE_RIDGE = 0.2
#: Successive halving: so many times, the starts run for some rounds and the worse half drops out.
_HALVINGS = 3
_ROUNDS_PER_HALVING = 5
_ROUNDS_PER_MERGE = 3
_FINAL_ROUNDS = 40
#: A run has converged when no more than this share of the rows change cluster.
_SETTLED_SHARE = 0.0005
_ROWS_PER_TASK = 1 << 13


class Partition(NamedTuple):
    """`separation` is the log of how many times smaller the clusters make the determinant."""

    centres: np.ndarray
    metric: np.ndarray
    labels: np.ndarray
    separation: float
    rounds: int


class Cloud:
    """Weighted points, in whose directions the scatter plus the ridge is `total`."""

    def __init__(self, points: np.ndarray, weights: np.ndarray, ridge: float | None = None) -> None:
        self.points = np.ascontiguousarray(points)
        self.weights = weights / weights.sum()
        parts = (slice(*span) for span in spans(len(points), _ROWS_PER_TASK))
        self._moments = sum((points[rows].T * self.weights[rows]) @ points[rows] for rows in parts)
        mean = self.weights @ points
        scatter = self._moments - np.outer(mean, mean)
        self.ridge = (RIDGE * scatter.trace() or 1.0) if ridge is None else ridge
        self._moments += self.ridge * np.eye(len(mean))
        self.total = self._moments - np.outer(mean, mean)

    def search(self, k: int, starts: int, rng: np.random.Generator, given: Partition) -> Partition:
        """The best of a `given` start and random ones."""
        centres = [self._seeds(k, rng) for _ in range(starts)]
        metrics = [np.eye(len(self.total))] * starts
        runs = _Runs(self, np.array([*centres, given.centres]), np.array([*metrics, given.metric]))
        for _ in range(_HALVINGS):
            runs.advance(_ROUNDS_PER_HALVING)
            best_first = np.argsort(-runs.separations().round(12), kind="stable")
            runs.keep(best_first[: (len(best_first) + 1) // 2])
        runs.advance(_FINAL_ROUNDS)
        return runs.best()

    def merge_down(self, most: int, fewest: int, rng: np.random.Generator) -> list[Partition]:
        """Partitions into ever fewer clusters, each from the last by merging the closest two.

        Among many classes, random starts nearly always leave one with two centres and two with one.
        """
        metric = np.eye(len(self.total))
        centres = self._seeds(min(most, len(self.points)), rng)
        partitions = []
        while len(centres) >= fewest:
            runs = _Runs(self, centres[None], metric[None])
            runs.advance(_ROUNDS_PER_MERGE)
            partitions.append(found := runs.best())
            centres = _merged(found, np.bincount(found.labels, self.weights, len(centres)))
            metric = found.metric
        return partitions

    def refine(self, start: Partition) -> Partition:
        """Carry a partition, which may be that of a sample, on to convergence on these points."""
        runs = _Runs(self, start.centres[None], start.metric[None])
        runs.advance(_FINAL_ROUNDS)
        return runs.best()._replace(rounds=start.rounds + runs.rounds)

    def likelihood(self, found: Partition) -> float:
        """The log classification likelihood of a row, over that in one cluster.

        Clusters are taken to be normal, with one covariance and their own shares (Symons, 1981).
        """
        masses = np.bincount(found.labels, self.weights, len(found.centres))
        within = self.within(found.centres[None], masses[None])[0]
        surplus = (1 - _FINE_RIDGE) * self.ridge * np.eye(len(within))
        before, after = np.linalg.slogdet(np.array([self.total, within]) - surplus)[1]
        masses = masses[masses > 0]
        return float((before - after) / 2 + masses @ np.log(masses))

    def _seeds(self, k: int, rng: np.random.Generator) -> np.ndarray:
        by_axis = np.ascontiguousarray(self.points.T)
        squares = np.einsum("ij,ij->j", by_axis, by_axis)

        def costs_from(rows: np.ndarray) -> np.ndarray:
            return np.maximum(squares[rows, None] + squares - 2 * self.points[rows] @ by_axis, 0)

        return self.points[spread_out(costs_from, self.weights, k, rng)]

    def within(self, centres: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """For each start, the scatter about its clusters' means, plus the ridge."""
        return self._moments - (centres.transpose(0, 2, 1) * masses[:, None]) @ centres


def _merged(found: Partition, masses: np.ndarray) -> np.ndarray:
    """The centres after the merge that Ward's method would make, in the learnt metric."""
    masses = np.maximum(masses, 1e-300)  # an empty cluster goes first
    gaps = found.centres[:, None] - found.centres
    costs = np.sum(gaps @ found.metric * gaps, axis=2) / (1 / masses[:, None] + 1 / masses)
    np.fill_diagonal(costs, np.inf)
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    centres = found.centres.copy()
    centres[pair[0]] = np.average(centres[pair], axis=0, weights=masses[pair])
    return np.delete(centres, pair[1], axis=0)


class _Runs:
    """Several starts that advance side by side, so that one matrix product serves them all."""

    def __init__(self, cloud: Cloud, centres: np.ndarray, metrics: np.ndarray) -> None:
        starts, k, width = centres.shape
        self._cloud = cloud
        self.centres = centres.copy()
        self._metrics = metrics
        self.rounds = 0
        self._labels = np.full((starts, len(cloud.points)), -1, np.int32)
        self._sums = np.zeros((starts, k, width + 1))  # the last entry is the mass

    def keep(self, starts: np.ndarray) -> None:
        self.centres, self._metrics = self.centres[starts], self._metrics[starts]
        self._labels, self._sums = self._labels[starts], self._sums[starts]

    def _within(self) -> np.ndarray:
        return self._cloud.within(self.centres, self._sums[:, :, -1])

    def separations(self) -> np.ndarray:
        return np.linalg.slogdet(self._cloud.total)[1] - np.linalg.slogdet(self._within())[1]

    def advance(self, rounds: int) -> None:
        for done in range(rounds):
            moved = self._assign()
            masses = self._sums[:, :, -1:]
            np.divide(self._sums[:, :, :-1], masses, out=self.centres, where=masses > 1e-14)
            self._metrics = np.linalg.inv(self._within())
            self.rounds += 1
            if done and moved <= _SETTLED_SHARE * self._labels.size:
                break

    def _assign(self) -> int:
        points, weights = self._cloud.points, self._cloud.weights
        pulls = self.centres @ self._metrics
        halves = np.einsum("skd,skd->sk", pulls, self.centres) / 2
        pulls = np.ascontiguousarray(pulls.reshape(-1, pulls.shape[2]).T)

        def assign(span: tuple[int, int]) -> tuple[int, np.ndarray]:
            change = np.zeros_like(self._sums)
            products = points[slice(*span)] @ pulls
            moved = _reassign(span[0], products, halves, points, weights, self._labels, change)
            return moved, change

        size = max(256, min(_ROWS_PER_TASK, (1 << 17) // halves.size))
        tasks = spans(len(points), size)
        moved, changes = zip(*run_tasks(assign, tasks, None if len(tasks) > 2 else 1), strict=True)
        self._sums += sum(changes)
        return sum(moved)

    def best(self) -> Partition:
        separations = self.separations()
        start = int(separations.round(12).argmax())
        found = self.centres[start], self._metrics[start], self._labels[start]
        return Partition(*found, float(separations[start]), self.rounds)


@kernel
def _reassign(
    first: int,
    products: np.ndarray,
    halves: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    change: np.ndarray,
) -> int:
    """Give each row its nearest centre in each start, and note how that changes their sums."""
    starts, k = halves.shape
    width = points.shape[1]
    moved = 0
    for place in range(len(products)):
        row = first + place
        scores = products[place]
        point, weight = points[row], weights[row]
        for start in range(starts):
            best, label = -np.inf, 0
            for centre in range(k):
                score = scores[np.uint64(start * k + centre)] - halves[start, centre]
                best, label = (score, centre) if score > best else (best, label)
            before = labels[start, row]
            if label == before:
                continue
            labels[start, row] = label
            moved += 1
            for cluster, signed in (label, weight), (np.int64(before), -weight):
                if cluster >= 0:
                    sums = change[start, cluster]
                    for j in range(width):
                        sums[j] += signed * point[j]
                    sums[width] += signed
    return moved
