"""The default clustering: k-means with a learnt metric, on the principal axes of the rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.dynamic import fill_empty
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.separation import Cloud, Partition
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.validity import ClusterSums, cluster_inertias, membership
from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.axes import AXES, SAMPLE, Axes, learn_axes, systematic_sample
from pdsymbolic.runtime.errors import check_count, listed

#: The usual axes serve up to `_USUAL_K` clusters. More clusters get two axes each, up to a limit.
_USUAL_K = 10
_MOST_AXES = 128
_STARTS, _SCANNING_STARTS = 32, 8
_SILHOUETTE_SAMPLE = 800
#: More clusters than at the bend of the separation are taken if their silhouette is this good.
_CLEAR_SILHOUETTE, _CLEARER_BY = 0.5, 0.1


class Automatic:
    def __init__(
        self, space: Space, method: str, random_state: Any = 0, n_init: int | None = None
    ) -> None:
        self._space, self._model, self._seed = space, space.model(method), random_state
        self._starts = check_count("n_init", _STARTS if n_init is None else n_init)
        self._axis_count = 0

    def _lay_out(self, k: int) -> None:
        """Put the rows, and a sample of them, on enough axes for `k` clusters."""
        count = AXES if k <= _USUAL_K else min(2 * k, _MOST_AXES)
        if count == self._axis_count:
            return
        self._axis_count = count
        size = max(SAMPLE, 20 * k)
        self._axes, rows, weights = learn_axes(self._model, self._space.weights, count, size)
        self._points = self._axes.points(self._model.table)
        self._sample = Cloud(self._points[rows], weights)

    def cluster(self, k: int) -> Clustering:
        self._lay_out(k := self._space.check_k(k))
        if k > 1 and not self._points.any():
            raise ValueError(
                f"the columns {listed(self._model.measures)} do not tell which rows are alike; "
                "add columns whose values rows share"
            )
        starts = min(self._starts, max(2, _USUAL_K * self._starts // k))
        found = self._sample.search(k, starts, np.random.default_rng(self._seed))
        if len(self._sample.points) < len(self._points):
            found = Cloud(self._points, self._space.weights, self._sample.ridge).refine(found)
        return AutomaticClustering(self._space, self._axes, *_settled(self._points, found))

    def choose(self, ks: list[int]) -> Clustering:
        """The clustering at which further clusters stop paying."""
        self._lay_out(ks[-1])
        rng = np.random.default_rng(self._seed)
        found = [self._sample.search(k, min(self._starts, _SCANNING_STARTS), rng) for k in ks]
        separations = np.maximum.accumulate([own.separation for own in found])
        silhouettes = _silhouettes(self._sample, found)
        clearest = int(np.argmax(silhouettes))
        lead = separations / (separations[-1] or 1) - (np.array(ks) - 1) / (ks[-1] - 1)
        place, rule = int(lead.argmax()), "the bend in separation"
        clear = max(_CLEAR_SILHOUETTE, silhouettes[place] + _CLEARER_BY)
        clearer = clearest > place and silhouettes[clearest] >= clear
        # Cells that are points lie on a curve in each column, along which every cut separates.
        if clearer or len(self._space) <= 2 * ks[-1] or _are_points(self._space.source):
            place, rule = clearest, "silhouette"
        fit = self.cluster(ks[place])
        fit._chosen_by = rule
        fit.choice = pd.DataFrame(
            {"silhouette": silhouettes, "separation": separations}, pd.Index(ks, name="k")
        )
        fit.choice.attrs["k"] = fit.k
        return fit


def _settled(points: np.ndarray, found: Partition) -> tuple[Partition, np.ndarray]:
    """With each row at its nearest centre and clusters in order, and each row's distance."""
    distances = _distances(points, found)
    labels, least = distances.argmin(axis=1), distances.min(axis=1)
    fill_empty(labels, least, len(found.centres))
    labels, order = pd.factorize(labels)
    return found._replace(centres=found.centres[order], labels=labels), least


def _distances(points: np.ndarray, found: Partition) -> np.ndarray:
    """In the learnt metric, scaled to the measure's own in the directions that it favours most."""
    roots, vectors = np.linalg.eigh(found.metric)
    stretch = vectors * np.sqrt(roots / roots.max())
    points, centres = points @ stretch, found.centres @ stretch
    squares = points @ (-2 * centres.T)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _silhouettes(cloud: Cloud, partitions: list[Partition]) -> list[float]:
    rows, weights = systematic_sample(cloud.weights, _SILHOUETTE_SAMPLE)
    points = cloud.points[rows]
    norms = np.einsum("ij,ij->i", points, points)
    squares = np.maximum(norms[:, None] + norms - 2 * points @ points.T, 0)
    np.fill_diagonal(squares, 0)
    distances, found = np.sqrt(squares), []
    for own in partitions:
        labels = pd.factorize(own.labels[rows])[0]
        members = membership(labels, weights)
        sums = ClusterSums(labels, members, distances @ members, squares @ members)
        found.append(float(np.average(sums.silhouettes(), weights=weights)))
    return found


def _are_points(model: Model) -> bool:
    """Whether most columns hold one value a row."""

    def single(column: Any) -> bool:
        cells = column.cells[column.present.nonzero()[0][:_SILHOUETTE_SAMPLE]]
        if column.plain or not len(cells):
            return True
        if cells.tally is not None and np.median(cells.tally.count) <= 1:
            return True
        return bool(column.is_numeric and np.median(cells.as_histograms().cell_std()) == 0)

    return 2 * sum(map(single, model.columns)) > len(model.columns)


class AutomaticClustering(Clustering):
    """Clusters around centres, in a metric that was learnt with them.

    Attributes
    ----------
    n_iter : int
        The iterations of the best start.
    """

    def __init__(self, space: Space, axes: Axes, found: Partition, least: np.ndarray) -> None:
        super().__init__(space, "auto", found.labels)
        self._axes, self._found, self._least, self.n_iter = axes, found, least, found.rounds

    def _criterion(self) -> float:
        return cluster_inertias(self._space, self._labels).sum()

    def _placeable(self, rows: Model) -> tuple[Model, pd.Series | None]:
        kept = rows.table.present.any(axis=1)
        return (rows, None) if kept.all() else (rows.take(kept), pd.Series(kept, rows.index))

    def _distances(self, new: Model) -> np.ndarray:
        return _distances(self._axes.points(new.table), self._found)

    def _own_distances(self) -> np.ndarray:
        return self._least
