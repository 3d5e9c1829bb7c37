"""A clustering's methods that tell how surely, and how well, a row belongs."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pdsymbolic.cluster.assignment import Assignment
from pdsymbolic.cluster.calibration import Calibration
from pdsymbolic.cluster.space import threaded
from pdsymbolic.dissimilarity import Model


class PredictingMethods(Assignment):
    """Judge rows by the clusters."""

    @cached_property
    def _calibration(self) -> Calibration:
        if self.method == "single":
            raise ValueError("a cluster by single linkage has no middle; use method='average'")
        return Calibration.of(self._space, self._labels, self._distances, self._remoteness)

    def _remoteness(self, new: Model) -> np.ndarray:
        """From each row to its nearest cluster: as a whole, or in each column."""
        return self._distances(new).min(axis=1, keepdims=True)

    @threaded
    def predict_proba(self, new: pd.DataFrame | None = None) -> pd.DataFrame:
        """Tell how likely each row would be in each cluster, if it had many records.

        A row of few records gets probabilities near the clusters' shares, so its most likely
        cluster need not be the nearest one, which `predict` gives.

        Parameters
        ----------
        new : DataFrame, optional
            Rows with the clustered columns; by default, the training rows.

        Returns
        -------
        DataFrame
            With a column for each cluster. Each row sums to 1.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2)
        >>> fit.predict_proba(pd.DataFrame({"x": [1]})).round(1)
        cluster    0    1
        0        1.0  0.0
        """
        rows, kept = self._placed(new, "predict_proba")
        found = np.empty((0, self.k))
        if len(rows):
            found = self._calibration.probabilities(self._distances(rows), rows)
        return self._on_all_rows(pd.DataFrame(found, rows.index, self._clusters), kept)

    @threaded
    def misfits(self, new: pd.DataFrame | None = None) -> pd.Series:
        """Flag rows that lie farther from every cluster than a member of their size would.

        Parameters
        ----------
        new : DataFrame, optional
            Rows with the clustered columns; by default, the training rows.

        Returns
        -------
        Series of bool
            True for about one member in a hundred. False for a row without any cell.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [*range(20), *range(50, 70)]}).sym.cluster(2, "kmeans")
        >>> fit.misfits(pd.DataFrame({"x": [12, 500]})).tolist()
        [False, True]
        """
        rows, kept = self._placed(new, "misfits")
        flags = self._beyond(rows).any(axis=1) if len(rows) else np.zeros(0, bool)
        found = self._on_all_rows(pd.Series(flags, rows.index, name="misfit"), kept)
        return found.fillna(False).astype(bool)

    def _beyond(self, rows: Model) -> np.ndarray:
        return self._calibration.beyond(self._remoteness(rows), rows)

    def compact(self) -> Self:
        """Drop the training rows, to store or ship a fit of the default method.

        Returns
        -------
        Clustering
            It predicts for new rows, and describes its clusters. What needs the training rows, such
            as `labels`, `map` and `silhouette`, raises ValueError.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2).compact()
        >>> fit.predict(pd.DataFrame({"x": [7]})).tolist()
        [1]
        """
        raise ValueError(f"a fit by {self.method} needs its rows; use the default method")
