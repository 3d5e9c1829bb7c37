"""Dynamic clustering (k-means): means of coordinates, or medians under Hausdorff."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import IntervalArray
from pdsymbolic.cluster.dynamic import DynamicClusterer, DynamicClustering, Run, fill_empty
from pdsymbolic.cluster.points import Points
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import threaded
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.kernels import kernel


class KMeans(DynamicClusterer):
    @threaded
    def cluster(self, k: int) -> Clustering:
        result = MedianClustering if self._points.city_block else DynamicClustering
        return result(self._space, "kmeans", self._layout, self._best_run(k))

    def _iterate(self, points: Points, centres: np.ndarray, adapted: np.ndarray | None) -> Run:
        k, medians = len(centres), _Medians(points) if points.city_block else None
        before, previous, totals = np.full(len(points), -1, np.int32), np.inf, np.zeros(1)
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
    """Each coordinate is sorted once; a median is then one walk along it."""

    def __init__(self, points: Points) -> None:
        values, relevance = (part.T for part in points.rows(np.arange(len(points))))
        self._points, self._orders = points, np.ascontiguousarray(np.argsort(values, axis=1))
        self._values = np.take_along_axis(values, self._orders, axis=1)
        self._weights = np.take_along_axis(
            relevance[points.owners] * points.weights, self._orders, axis=1
        )

    def __call__(self, labels: np.ndarray, k: int) -> np.ndarray:
        medians = np.full((len(self._values), k), np.nan)
        for order, values, weights, out in zip(
            self._orders, self._values, self._weights, medians, strict=True
        ):
            groups = labels[order]
            _weighted_medians(values, weights, groups, np.bincount(groups, weights, k) / 2, out)
        return np.where(np.isnan(medians.T), self._points.overall, medians.T)


@kernel
def _weighted_medians(
    values: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    remaining: np.ndarray,
    out: np.ndarray,
) -> None:
    """`values` rise, and `remaining` starts as half of each group's weight."""
    for k in range(len(values)):
        group = groups[k]
        if weights[k] > 0 and remaining[group] >= 0:
            # Exactly half the weight below: the median lies midway to the next value.
            out[group] = values[k] if remaining[group] > 0 else (out[group] + values[k]) / 2
            remaining[group] -= weights[k]


class MedianClustering(DynamicClustering):
    """Clusters around intervals of median centre and median half-width."""

    def _criterion(self) -> float:
        return self._run.loss

    def _prototypes(self, model: Model) -> dict[Any, Any]:
        columns = super()._prototypes(model)  # right for constant and ordered columns
        for term, own in zip(
            model.terms, np.split(self._run.centres, len(model.terms), axis=1), strict=True
        ):
            column = term.column
            if term.inverse_scale and column.levels is None:
                centre, half = own.T / (term.weight * term.inverse_scale)
                bounds = column.origin + centre - half, column.origin + centre + half
                cells = IntervalArray.from_numbers(*bounds, column.cells.dtype.element)
                columns[column.name] = cells.cell_bounds()[0].array if column.plain else cells
        return columns
