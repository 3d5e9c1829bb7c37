"""Which cluster each row is in, for training rows and new ones, and what clusters are called."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.runtime.errors import listed


class Assignment:
    """The state of a `Clustering`. A method supplies `_distances`, and perhaps `_assign`."""

    def __init__(self, space: Space, method: str, labels: np.ndarray) -> None:
        """`labels` are those of the counted rows, in order of first appearance."""
        self._space, self._whole, self._labels = space, space.whole or space, labels
        self.method, self.k = method, int(labels.max()) + 1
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
        labels = labels.astype(np.int64)
        named = (
            labels
            if self._names is None
            else pd.Categorical.from_codes(labels, self._names.rename(None))
        )
        return pd.Series(named, index, name="cluster")

    def _on_all_rows(self, found: Any, kept: pd.Series | None) -> Any:
        """A result for the rows that were `kept`, with missing values for the others."""
        if kept is None:
            return found
        if found.ndim == 1 and self._names is None:
            found = found.astype("Int64")
        return found.set_axis(np.flatnonzero(kept)).reindex(range(len(kept))).set_axis(kept.index)

    def _placeable(self, rows: Any) -> tuple[Any, pd.Series | None]:
        """The rows of a Model that this method can place; and, unless that is all, their mask."""
        return rows, None

    def rename(self, names: Mapping[Any, Hashable] | Sequence[Hashable]) -> Self:
        """Name the clusters.

        Parameters
        ----------
        names : list or dict
            A name for each cluster in order, or `{present name: new name}` for some.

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
            if unknown := [name for name in dict(names) if name not in self._clusters]:
                raise KeyError(
                    f"no cluster is {listed(unknown)}; they are {listed(self._clusters)}"
                )
            names = [names.get(name, name) for name in self._clusters]
        index = pd.Index(
            [names] if isinstance(names, str) else list(names), name="cluster", tupleize_cols=False
        )
        if len(index) != self.k or not index.is_unique or index.hasnans:
            raise ValueError(f"give {self.k} different names, one a cluster; got {listed(index)}")
        renamed = copy.copy(self)
        renamed._names = index
        for table in "prototypes", "column_weights", "memberships", "_overview":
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
        return pd.Series(np.bincount(self._all_labels), self._clusters, name="size")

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
        rows, kept = self._placeable(self._whole.model("distances").place(new))
        found = self._distances(rows) if len(rows) else np.empty((0, self.k))
        table = pd.DataFrame(found, rows.index, self._clusters)
        return self._on_all_rows(table, self._space.kept if new is None else kept)

    @threaded
    def predict(self, new: pd.DataFrame) -> pd.Series:
        """Put new rows in the clusters, on the scales of the training rows.

        Parameters
        ----------
        new : DataFrame
            Rows with the clustered columns.

        Returns
        -------
        Series
        """
        rows, kept = self._placeable(self._space.model("predict").place(new))
        labels = self._assign(rows) if len(rows) else np.empty(0)
        return self._on_all_rows(self._named(labels, rows.index), kept)
