"""Fuzzy c-means: each row belongs to every cluster in part."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.dynamic import DynamicClusterer, DynamicClustering, Run, fill_empty
from pdsymbolic.cluster.points import LanePoints
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.dissimilarity import Model
from pdsymbolic.table.coordinates import Coordinates


def _memberships(costs: np.ndarray, fuzziness: float) -> np.ndarray:
    least = costs.min(axis=0)
    odds = np.divide(least, costs, out=np.ones(costs.shape), where=costs > least)
    odds **= 1 / (fuzziness - 1)
    return odds / odds.sum(axis=0)


class Fuzzy(DynamicClusterer):
    def __init__(self, space: Space, method: str, fuzziness: float = 1.5, **options: Any) -> None:
        if not 1 < fuzziness < np.inf:
            raise ValueError(f"fuzziness must be above 1; got {fuzziness!r}")
        super().__init__(space, method, **options)
        self._fuzziness = float(fuzziness)

    @threaded
    def cluster(self, k: int) -> Clustering:
        run = self._best_run(k)
        degrees = _memberships(self._points.costs(run.centres, run.adapted), self._fuzziness)
        return FuzzyClustering(self._space, self._layout, run, degrees, self._fuzziness)

    def _degrees(self, points: LanePoints, run: Run) -> np.ndarray:
        costs = points.costs(run.centres, run.adapted)
        return _memberships(costs, self._fuzziness) ** self._fuzziness

    def _iterate(self, points: LanePoints, centres: np.ndarray, adapted: np.ndarray | None) -> Run:
        previous = np.inf
        for iteration in range(self._most_iterations + 1):
            costs = points.costs(centres, adapted)
            degrees = _memberships(costs, self._fuzziness) ** self._fuzziness
            loss = float(np.einsum("ki,ki,i", degrees, costs, points.weights))
            if previous - loss <= self._tol * loss or iteration == self._most_iterations:
                break
            centres = points.centres(points.weighted_sums(degrees))
            adapted, previous = self._adapted(points, centres, degrees), loss
        labels = costs.argmin(axis=0)
        fill_empty(labels, costs.min(axis=0), len(centres))
        return Run(loss, centres, adapted, labels, iteration)


class FuzzyClustering(DynamicClustering):
    """Clusters that share rows. A row's label is the cluster of its largest membership."""

    def __init__(
        self,
        space: Space,
        layout: tuple[Coordinates, bool],
        run: Run,
        degrees: np.ndarray,
        fuzziness: float,
    ) -> None:
        super().__init__(space, "fuzzy", layout, run)
        self._degrees, self._fuzziness = degrees, fuzziness

    @cached_property
    @threaded
    def memberships(self) -> pd.DataFrame:
        """How much each row belongs to each cluster; a row sums to one."""
        if self._space.whole is not None:
            return self._memberships_of(self._space.whole.source)
        return pd.DataFrame(self._degrees.T.copy(), self._space.index, self._clusters)

    @threaded
    def predict_memberships(self, new: pd.DataFrame) -> pd.DataFrame:
        """The memberships of new rows, on the scales of the training rows."""
        return self._memberships_of(self._space.source.place(new))

    def _memberships_of(self, rows: Model) -> pd.DataFrame:
        costs = LanePoints.of(rows, *self._layout).costs(self._run.centres, self._run.adapted)
        return pd.DataFrame(_memberships(costs, self._fuzziness).T, rows.index, self._clusters)

    def _members(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        pulls = self._degrees[cluster] ** self._fuzziness
        return np.arange(len(pulls)), self._space.weights * pulls
