"""Dynamic clustering (k-means): means of coordinates, or medians under Hausdorff."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import IntervalArray
from pdsymbolic.cluster.dynamic import DynamicClusterer, DynamicClustering, Run, fill_empty
from pdsymbolic.cluster.points import LanePoints
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import threaded
from pdsymbolic.dissimilarity import Model


class KMeans(DynamicClusterer):
    @threaded
    def cluster(self, k: int) -> Clustering:
        result = MedianClustering if self._points.city_block else DynamicClustering
        return result(self._space, "kmeans", self._layout, self._best_run(k))

    def _iterate(self, points: LanePoints, centres: np.ndarray, adapted: np.ndarray | None) -> Run:
        k = len(centres)
        medians = _Medians(points) if points.city_block else None
        before = np.full(len(points), -1, np.int32)
        previous = np.inf
        totals = np.zeros(1)
        for iteration in range(self._most_iterations + 1):
            labels, costs, change = points.assign(centres, adapted, before)
            totals = totals + change
            masses = totals[:, len(points.owners) :].max(axis=1)
            # Running sums keep rounding noise, so a light cluster is only perhaps an empty one.
            if refilled := masses.min() < 1e-6 * masses.max() and fill_empty(labels, costs, k):
                totals = points.weighted_sums(labels == np.arange(k)[:, None])
            loss = float(np.einsum("i,i", costs, points.weights))
            stalled = not refilled and previous - loss <= self._tol * loss
            if stalled or iteration == self._most_iterations or np.array_equal(labels, before):
                break
            centres = medians(labels, k) if medians else points.centres(totals)
            if self._adaptive:
                adapted = self._adapted(points, centres, labels == np.arange(k)[:, None])
            before, previous = labels, loss
        return Run(loss, centres, adapted, labels, iteration)


class _Medians:
    """Each cluster's weighted medians. Each coordinate is sorted once."""

    def __init__(self, points: LanePoints) -> None:
        values, relevance = (part.T for part in points.rows(np.arange(len(points))))
        self._overall = points.overall
        self._orders = np.argsort(values, axis=1)
        self._values = np.take_along_axis(values, self._orders, 1)
        weights = relevance[points.owners] * points.weights
        self._weights = np.take_along_axis(weights, self._orders, 1)

    def __call__(self, labels: np.ndarray, k: int) -> np.ndarray:
        clusters = labels[self._orders]
        return np.array([self._of(self._weights * (clusters == cluster)) for cluster in range(k)])

    def _of(self, weights: np.ndarray) -> np.ndarray:
        totals = weights.cumsum(axis=1)
        half = totals[:, -1:] / 2
        # With exactly half the weight below, the median lies midway to the next value.
        places = np.column_stack([(totals >= half).argmax(axis=1), (totals > half).argmax(axis=1)])
        medians = np.take_along_axis(self._values, places, 1).mean(axis=1)
        return np.where(half[:, 0] > 0, medians, self._overall)


class MedianClustering(DynamicClustering):
    """Clusters around intervals of median centre and median half-width."""

    def _criterion(self) -> float:
        return self._run.loss

    def _prototypes(self, model: Model) -> dict[Any, Any]:
        columns = super()._prototypes(model)  # right for constant and ordered columns
        by_column = np.split(self._run.centres, len(model.terms), axis=1)
        for term, medians in zip(model.terms, by_column, strict=True):
            column = term.column
            if term.inverse_scale and column.levels is None:
                centre, half = medians.T / (term.weight * term.inverse_scale)
                bounds = column.origin + centre - half, column.origin + centre + half
                cells = IntervalArray.from_numbers(*bounds, column.cells.dtype.element)
                columns[column.name] = cells.cell_bounds()[0].array if column.plain else cells
        return columns
