"""Fuzzy c-means under the Wasserstein distance: each row belongs to every cluster in part."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.dynamic import DynamicClusterer, DynamicClustering, Run, fill_empty
from pdsymbolic.cluster.points import Geometry, Points
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import Space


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

    def cluster(self, k: int) -> Clustering:
        run = self._best_run(k)
        shares = _memberships(self._points.costs(run.centres, run.emphasis), self._fuzziness)
        return FuzzyClustering(self._space, self._geometry, run, shares, self._fuzziness)

    def _iterate(self, points: Points, centres: np.ndarray, emphasis: np.ndarray | None) -> Run:
        previous = np.inf
        for iteration in range(self._most_iterations + 1):
            costs = points.costs(centres, emphasis)
            shares = _memberships(costs, self._fuzziness) ** self._fuzziness
            loss = float(np.einsum("ki,ki,i", shares, costs, points.weights))
            if previous - loss <= self._tol * loss or iteration == self._most_iterations:
                break
            centres = points.centres(points.weighted_sums(shares))
            emphasis, previous = self._emphasis(points, centres, shares), loss
        labels = costs.argmin(axis=0)
        fill_empty(labels, costs.min(axis=0), len(centres))
        return Run(loss, centres, emphasis, labels, iteration)


class FuzzyClustering(DynamicClustering):
    """Clusters that share rows. A row's label is the cluster of its largest membership."""

    def __init__(
        self, space: Space, geometry: Geometry, run: Run, shares: np.ndarray, fuzziness: float
    ) -> None:
        super().__init__(space, "fuzzy", geometry, run)
        self._shares, self._fuzziness = shares, fuzziness

    @property
    def memberships(self) -> pd.DataFrame:
        """How much each row belongs to each cluster; a row sums to one."""
        return pd.DataFrame(self._shares.T.copy(), self._space.index, self._clusters)

    def predict_memberships(self, new: pd.DataFrame) -> pd.DataFrame:
        """The memberships of new rows, on the scales of the training rows."""
        rows = self._space.source.on(new)
        costs = self._geometry.points(rows).costs(self._run.centres, self._run.emphasis)
        return pd.DataFrame(_memberships(costs, self._fuzziness).T, rows.index, self._clusters)

    def _members(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self._space)), self._space.weights * self._shares[
            cluster
        ] ** self._fuzziness
