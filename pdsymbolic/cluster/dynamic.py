"""What k-means and fuzzy clustering share: starts, adaptive column weights, and the result."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.cluster.points import LanePoints, coordinates_for, relevance
from pdsymbolic.cluster.profiles import barycenters
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.seeding import spread_out
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.validity import column_inertias
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.errors import check_count, choose
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.coordinates import Coordinates

#: With more rows, the starts compete on a sample of this size, and the winner runs on all.
_SAMPLE = 50_000
#: With so many rows, and coordinates in a column, they compete on its principal axes.
_MANY_ROWS, _MANY_COORDINATES = 2_000, 128
#: No column's spread counts as less than this share of the largest, or its weight is infinite.
_LEAST_SPREAD = 1e-6


class Run(NamedTuple):
    """Where one start ended. `adapted` holds the adaptive weights, clusters by columns."""

    loss: float
    centres: np.ndarray
    adapted: np.ndarray | None
    labels: np.ndarray
    iterations: int


class DynamicClusterer:
    """Alternates between assigning rows and placing prototypes, from several starts."""

    def __init__(
        self,
        space: Space,
        method: str,
        random_state: Any = 0,
        n_init: int | None = None,
        init: pd.DataFrame | None = None,
        max_iter: int = 300,
        tol: float = 1e-6,
        adaptive: bool | str = False,
    ) -> None:
        model = space.model(method)
        self._space, self._seed, self._tol = space, random_state, tol
        self._starts = check_count(
            "n_init", (50 if len(space) <= 200 else 10) if n_init is None else n_init
        )
        self._most_iterations = check_count("max_iter", max_iter)
        adaptive = "overall" if adaptive is True else adaptive
        self._adaptive = adaptive and choose("adaptive", adaptive, ("overall", "cluster"))
        self._layout = coordinates_for(model, method)
        self._points = LanePoints.of(model, *self._layout, space.weights)
        self._init = None if init is None else LanePoints.of(model.place(init), *self._layout)
        self._narrowed: tuple[Any, Any] = None, None
        self._varying = np.array([term.inverse_scale > 0 for term in model.terms])

    def _iterate(self, points: LanePoints, centres: np.ndarray, adapted: np.ndarray | None) -> Run:
        raise NotImplementedError

    def _best_run(self, k: int) -> Run:
        """The best run, with clusters numbered by first appearance."""
        k, points = self._space.check_k(k), self._points
        if self._init is None:
            run = self._compete(k, np.random.default_rng(self._seed))
        elif len(self._init) != k:
            raise ValueError(f"init has {len(self._init)} rows but k is {k}; give one a cluster")
        else:
            run = self._iterate(points, points.start_from(self._init, np.arange(k)), None)
        labels, order = pd.factorize(run.labels)
        adapted = None if run.adapted is None else run.adapted[order]
        return run._replace(centres=run.centres[order], adapted=adapted, labels=labels)

    def _compete(self, k: int, rng: np.random.Generator) -> Run:
        points = sample = self._points
        if len(points) > (size := max(_SAMPLE, 100 * k)):
            # Seeds drawn from all rows join the sample, so that a rare, remote group is in it.
            rows = np.union1d(rng.choice(len(points), size, replace=False), _seeds(points, k, rng))
            sample = points.take(rows)
        if self._starts > 1 and not points.city_block and _is_wide(sample):
            return self._compete_on_axes(sample, k, rng)
        best = self._best_start(sample, k, rng)
        return best if sample is points else self._iterate(points, best.centres, best.adapted)

    def _best_start(self, points: LanePoints, k: int, rng: np.random.Generator) -> Run:
        starts = [points.start_from(points, _seeds(points, k, rng)) for _ in range(self._starts)]
        runs = run_tasks(
            lambda centres: self._iterate(points, centres, None), starts, _threads(points)
        )
        return min(runs, key=lambda run: run.loss)

    def _compete_on_axes(self, sample: LanePoints, k: int, rng: np.random.Generator) -> Run:
        """Find the best start on far fewer coordinates, and carry it on with all of them."""
        if self._narrowed[0] is not sample:
            self._narrowed = sample, sample.narrowed()
        best = self._best_start(narrow := self._narrowed[1], k, rng)
        centres = sample.centres(sample.weighted_sums(self._degrees(narrow, best)))
        return self._iterate(self._points, centres, best.adapted)

    def _degrees(self, points: LanePoints, run: Run) -> np.ndarray:
        """Clusters by rows: how much each row counts towards each centre."""
        return run.labels == np.arange(len(run.centres))[:, None]

    def _adapted(
        self, points: LanePoints, centres: np.ndarray, memberships: np.ndarray
    ) -> np.ndarray | None:
        """Weights of product one that favour the columns in which clusters are tight."""
        if not self._adaptive or not self._varying.any():
            return None
        k, columns = len(centres), len(self._varying)
        spreads = np.column_stack(
            [
                (points.costs(centres, np.tile(only, (k, 1))) * memberships) @ points.weights
                for only in np.eye(columns)[self._varying]
            ]
        )
        if self._adaptive == "overall":
            spreads = np.tile(spreads.sum(axis=0), (k, 1))
        largest = spreads.max(axis=1, keepdims=True)
        logs = np.log(np.maximum(spreads / np.where(largest > 0, largest, 1), _LEAST_SPREAD))
        adapted = np.ones((k, columns))
        adapted[:, self._varying] = np.exp(logs.mean(axis=1, keepdims=True) - logs)
        return adapted


def _is_wide(points: LanePoints) -> bool:
    return len(points) >= _MANY_ROWS and np.diff(points.offsets).max() > _MANY_COORDINATES


def _threads(points: LanePoints) -> int | None:
    """Starts run side by side, unless one is too short for a thread or fills all of them."""
    return None if 1 << 16 < points.blocks.size < 1 << 21 else 1


def _seeds(points: LanePoints, k: int, rng: np.random.Generator) -> np.ndarray:
    return spread_out(
        lambda rows: points.costs(points.start_from(points, rows)), points.weights, k, rng
    )


def fill_empty(labels: np.ndarray, costs: np.ndarray, k: int) -> bool:
    """Give each empty cluster the worst-served row that another can spare; tell if any was."""
    sizes = np.bincount(labels, minlength=k)
    empty = np.flatnonzero(sizes == 0)
    for cluster in empty:
        row = np.where(sizes[labels] > 1, costs, -1).argmax()
        sizes[labels[row]] -= 1
        labels[row], costs[row], sizes[cluster] = cluster, 0, 1
    return len(empty) > 0


class DynamicClustering(Clustering):
    """Clusters around prototypes.

    Attributes
    ----------
    n_iter : int
        The iterations of the best start.
    """

    def __init__(
        self, space: Space, method: str, layout: tuple[Coordinates, bool], run: Run
    ) -> None:
        super().__init__(space, method, run.labels)
        self._layout, self._run, self.n_iter = layout, run, run.iterations

    @cached_property
    def column_weights(self) -> pd.DataFrame:
        """The adaptive weight of each column in each cluster; all 1 unless `adaptive` was set."""
        weights = 1.0 if self._run.adapted is None else self._run.adapted.copy()
        return pd.DataFrame(weights, self._clusters, self._space.source.table.names)

    def _members(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows behind a prototype, and how much each counts."""
        rows = np.flatnonzero(self._labels == cluster)
        return rows, self._space.weights[rows]

    def _criterion(self) -> float:
        """Exact, even where the iterations ran on an approximate basis."""
        model, adapted, total = self._space.source, self._run.adapted, 0.0
        for cluster in range(self.k):
            rows, weights = self._members(cluster)
            members = model.take(rows)
            masses = relevance(members) * weights[:, None]
            inertias = column_inertias(self._layout[0], members.table, masses)
            total += np.sum(inertias * (1 if adapted is None else adapted[cluster]))
        return total

    def _prototypes(self, model: Model) -> dict[Any, Any]:
        members = [self._members(cluster) for cluster in range(self.k)]
        rows, weights = map(np.concatenate, zip(*members, strict=True))
        groups = np.repeat(np.arange(self.k), [len(part) for part, _ in members])
        weights = weights * relevance(model).max(axis=1)[rows]
        return barycenters(model.take(rows), groups, self.k, weights)

    def _assign(self, new: Model) -> np.ndarray:
        return LanePoints.of(new, *self._layout).assign(self._run.centres, self._run.adapted)[0]

    def _distances(self, new: Model) -> np.ndarray:
        costs = LanePoints.of(new, *self._layout).costs(self._run.centres, self._run.adapted).T
        city_block = self._layout[1]
        return costs if city_block else np.sqrt(costs)
