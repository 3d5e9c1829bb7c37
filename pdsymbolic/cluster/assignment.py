"""Which cluster each row is in, for training rows and new ones, and what clusters are called."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.cluster.calibration import RedrawnMembers
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.errors import listed


class Assignment:
    """The state of a `Clustering`. A method supplies `_distances`, and perhaps `_assign`."""

    def __init__(self, space: Space, method: str, labels: np.ndarray) -> None:
        """`labels` are those of the counted rows, in order of first appearance."""
        self._space = space
        self._whole = space.whole or space
        self._labels = labels
        self.method = method
        self.k = int(labels.max()) + 1
        self.choice: pd.DataFrame | None = None
        self.left_out = space.left_out
        self._chosen_by = "silhouette"
        self._names: pd.Index | None = None

    @property
    def _clusters(self) -> pd.Index:
        return pd.RangeIndex(self.k, name="cluster") if self._names is None else self._names

    @property
    def _texts(self) -> list[str] | None:
        """The clusters' names, for a legend."""
        return None if self._names is None else list(map(str, self._names))

    def _named(self, labels: np.ndarray, index: pd.Index) -> pd.Series:
        named: Any = labels.astype(np.int64)
        if self._names is not None:
            named = pd.Categorical.from_codes(named, self._names.rename(None))
        return pd.Series(named, index, name="cluster")

    def _on_all_rows(self, found: Any, kept: pd.Series | None) -> Any:
        """A result for the rows that were `kept`, with missing values for the others."""
        if kept is None:
            return found
        if found.ndim == 1 and found.dtype.kind in "ib":
            found = found.convert_dtypes()
        return found.set_axis(np.flatnonzero(kept)).reindex(range(len(kept))).set_axis(kept.index)

    def _placeable(self, rows: Any) -> tuple[Any, pd.Series | None]:
        """The rows of a Model that this method can place; and, unless that is all, their mask."""
        return rows, None

    def _placed(self, new: pd.DataFrame | None, purpose: str) -> tuple[Any, pd.Series | None]:
        """`_placeable` of new rows, or by default of the training rows."""
        model = self._whole.model(purpose)
        return (model, self._space.kept) if new is None else self._placeable(model.place(new))

    def rename(self, names: Mapping[Any, Hashable] | Sequence[Hashable]) -> Self:
        """Name the clusters.

        Parameters
        ----------
        names : list or dict
            A name for each cluster in order, or `{present name: new name}` for some. Beside
            names that are text, numbers become text too.

        Returns
        -------
        Clustering
            A copy whose labels, tables, plots and predictions use the names.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2)
        >>> fit.rename(["low", "high"]).labels.tolist()
        ['low', 'low', 'high', 'high']
        """
        if isinstance(names, Mapping | pd.Series):
            names = {
                name if name in self._clusters else str(name): names[name] for name in dict(names)
            }
            if unknown := [name for name in names if name not in self._clusters]:
                raise KeyError(
                    f"no cluster is {listed(unknown)}; they are {listed(self._clusters)}"
                )
            names = [names.get(name, name) for name in self._clusters]
        names = [names] if isinstance(names, str) else list(names)
        if any(isinstance(name, str) for name in names):  # no file format mixes text and numbers
            names = [str(name) if isinstance(name, Integral) else name for name in names]
        index = pd.Index(names, name="cluster", tupleize_cols=False)
        if len(index) != self.k or not index.is_unique or index.hasnans:
            raise ValueError(f"give {self.k} different names, one a cluster; got {listed(index)}")
        renamed = copy.copy(self)
        renamed._names = index
        if "prototypes" in vars(self):
            vars(renamed)["prototypes"] = vars(self)["prototypes"].set_axis(index)
        for table in "column_weights", "memberships":
            vars(renamed).pop(table, None)
        return renamed

    @cached_property
    @threaded
    def _all_labels(self) -> np.ndarray:
        """With those of the rows of weight 0, which are placed as new rows are."""
        whole = self._whole
        if whole is self._space:
            return self._labels
        labels, rows = np.empty(len(whole), np.int64), np.flatnonzero(whole.weights == 0)
        labels[whole.weights > 0] = self._labels
        labels[rows] = self._assign(rows if whole.frame is None else whole.source.take(rows))
        return labels

    @property
    def labels(self) -> pd.Series:
        """Each row's cluster, from 0 in order of first appearance, or its name.

        The default method gives a missing label to a row whose every clustered cell is missing.
        """
        return self._on_all_rows(self._named(self._all_labels, self._whole.index), self._space.kept)

    @property
    def sizes(self) -> pd.Series:
        """The number of rows in each cluster."""
        return pd.Series(self._sizes, self._clusters, name="size", copy=True)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self._all_labels)

    def _assign(self, new: Any) -> np.ndarray:
        """The cluster of each row of a Model, or of some positions in a whole matrix."""
        return self._distances(new).argmin(axis=1)

    def _distances(self, new: Any) -> np.ndarray:
        """Rows, as for `_assign`, by clusters."""
        raise NotImplementedError

    @threaded
    def distances(self, new: pd.DataFrame | None = None) -> pd.DataFrame:
        """Measure how far rows lie from each cluster.

        That is from its centre or medoid, or for a cut tree as its linkage would measure.

        Parameters
        ----------
        new : DataFrame, optional
            Rows with the clustered columns; by default, the training rows.

        Returns
        -------
        DataFrame
            With a column for each cluster.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2, "kmedoids")
        >>> fit.distances(pd.DataFrame({"x": [7]})).idxmin(axis=1).tolist()
        [1]
        """
        rows, kept = self._placed(new, "distances")
        found = self._distances(rows) if len(rows) else np.empty((0, self.k))
        return self._on_all_rows(pd.DataFrame(found, rows.index, self._clusters), kept)

    @threaded
    def predict(self, new: pd.DataFrame) -> pd.Series:
        """Put new rows in the clusters, on the scales of the training rows.

        The default method warns if many of them are `misfits`, as when a unit has changed.

        Parameters
        ----------
        new : DataFrame
            Rows with the clustered columns.

        Returns
        -------
        Series
        """
        rows, kept = self._placed(new, "predict")
        self._check_fit(rows)
        labels = self._assign(rows) if len(rows) else np.empty(0)
        return self._on_all_rows(self._named(labels, rows.index), kept)

    def _check_fit(self, rows: Any) -> None:
        """A method may warn here that new rows are unlike those that it was fitted on."""

    @cached_property
    def _calibration(self) -> RedrawnMembers:
        if self.method == "single":
            raise ValueError("a cluster by single linkage has no middle; use method='average'")
        return RedrawnMembers.of(self._space, self._labels, self._distances, self._remoteness)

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
        flags: Any = np.zeros(0, bool)
        if len(rows):
            flags = self._calibration.beyond(self._remoteness(rows), rows).any(axis=1)
        found = self._on_all_rows(pd.Series(flags, rows.index, name="misfit"), kept)
        return found.fillna(False).astype(bool)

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
