"""What `cluster` returns."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.cluster import explain, profiles
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.validity import INDEXES, cluster_sums, sampled_sums
from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.matrix import by_measure, left_out_note
from pdsymbolic.runtime.errors import check_count, listed
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.table import Columns
from pdsymbolic.table.columns import chosen_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pdsymbolic.cluster.tree import Tree
    from pdsymbolic.plot.style import Panels

_NAMED, _LINE = 8, 60


class Clustering(Panel):
    """A partition of the rows of a frame, with the means to judge, explain and extend it.

    Attributes
    ----------
    k : int
        The number of clusters.
    method : str
        The method that made it.
    choice : DataFrame or None
        If k was chosen, the table that it was chosen from.
    left_out : dict
        The columns of names or ids that were not clustered, each with the reason.
    tree, rules
        Of a cut tree only: see `TreeClustering`.
    medoids
        Of "kmedoids" only: see `MedoidClustering`.
    n_iter, column_weights, memberships, predict_memberships
        Of "kmeans" and "fuzzy" only: see `DynamicClustering` and `FuzzyClustering`.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1, 20, 21], [2, 3, 22, 23])})
    >>> fit = table.sym.cluster(2)
    >>> fit.labels.tolist()
    [0, 0, 1, 1]
    >>> fit.prototypes
                        x
    cluster
    0          [0.5, 2.5]
    1        [20.5, 22.5]
    >>> fit.predict(pd.DataFrame({"x": pds.interval_array([20], [23])})).tolist()
    [1]
    """

    tree: Tree
    rules: Callable[[], pd.Series]
    medoids: pd.Index
    n_iter: int
    column_weights: pd.DataFrame
    memberships: pd.DataFrame
    predict_memberships: Callable[[pd.DataFrame], pd.DataFrame]

    def __init__(self, space: Space, method: str, labels: np.ndarray) -> None:
        """`labels` are those of the counted rows, in order of first appearance."""
        self._space, self._whole, self._labels = space, space.whole or space, labels
        self.method, self.k = method, int(labels.max()) + 1
        self.choice: pd.DataFrame | None = None
        self.left_out: dict[Hashable, str] = {} if space.frame is None else space.source.left_out
        self._chosen_by = "silhouette"
        self._names: pd.Index | None = None

    @property
    def _clusters(self) -> pd.Index:
        return pd.RangeIndex(self.k, name="cluster") if self._names is None else self._names

    def _named(self, labels: np.ndarray, index: pd.Index) -> pd.Series:
        labels = labels.astype(np.int64)
        named = (
            labels
            if self._names is None
            else pd.Categorical.from_codes(labels, self._names.rename(None))
        )
        return pd.Series(named, index, name="cluster")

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
        """Each row's cluster, from 0 in order of first appearance, or its name."""
        return self._named(self._all_labels, self._whole.index)

    @property
    def sizes(self) -> pd.Series:
        """The number of rows in each cluster."""
        return pd.Series(np.bincount(self._all_labels), self._clusters, name="size")

    @cached_property
    @threaded
    def prototypes(self) -> pd.DataFrame:
        """A typical row for each cluster: its barycentre, or for k-medoids its medoid."""
        return pd.DataFrame(self._prototypes(self._space.model("prototypes")), self._clusters)

    def _prototypes(self, model: Model) -> dict[Any, Any]:
        return explain.barycenters(model, self._labels, self.k, self._space.weights)

    @cached_property
    @threaded
    def criterion(self) -> float:
        """What the method minimises; for a cut tree, the inertia within clusters."""
        return float(self._criterion()) * self._space.weight_unit

    def _criterion(self) -> float:
        raise NotImplementedError

    def _assign(self, new: Any) -> np.ndarray:
        """The cluster of each row of a Model, or of some positions in a whole matrix."""
        return self._distances(new).argmin(axis=1)

    def _distances(self, new: Any) -> np.ndarray:
        """Rows, as for `_assign`, by clusters."""
        raise NotImplementedError

    def _own_distances(self) -> np.ndarray:
        """From each counted row to its cluster; without cells, on average to its members."""
        space, own = self._space, (np.arange(len(self._labels)), self._labels)
        if space.frame is not None:
            return self._distances(space.source)[own]
        return cluster_sums(space, [self._labels])[0].mean_distances()[own]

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
        rows = self._whole.model("distances").place(new)
        found = self._distances(rows) if len(rows) else np.empty((0, self.k))
        return pd.DataFrame(found, rows.index, self._clusters)

    @threaded
    def typical(self, n: int = 3) -> pd.DataFrame:
        """List the rows that lie nearest the middle of each cluster.

        Parameters
        ----------
        n : int
            The most rows to list for a cluster.

        Returns
        -------
        DataFrame
            Under each row's label: its `cluster`, its `rank` there, and its `distance`.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 1, 2, 20, 21, 22]}, index=list("abcdef"))
        >>> table.sym.cluster(2).typical(1).index.tolist()
        ['b', 'e']
        """
        n, distances = check_count("n", n), self._own_distances()
        order = np.lexsort((distances, self._labels))
        ranks = np.arange(len(order)) - np.searchsorted(labels := self._labels[order], labels)
        rows = order[ranks < n]
        found = self._named(self._labels[rows], self._space.index[rows]).to_frame()
        return found.assign(rank=ranks[ranks < n] + 1, distance=distances[rows])

    @threaded
    def profile(self, other: pd.DataFrame | pd.Series | None = None) -> pd.DataFrame:
        """Pool each cluster's rows, to show the population that it stands for.

        Cells weigh what their records weigh, unless the clustering was given `weights=`.

        Parameters
        ----------
        other : DataFrame or Series, optional
            Columns to pool in place of the clustered ones, matched by row label. Plain numbers
            become histograms, and labels shares.

        Returns
        -------
        DataFrame
            A row of cells for each cluster.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 1, 8, 9], "side": ["a", "b", "b", "b"]})
        >>> table.sym.cluster(2, columns="x").profile(table["side"])
                             side
        cluster
        0        {a: 50%, b: 50%} n=2
        1               {b: 100%} n=2
        """
        whole = self._whole
        if other is None:
            whole.model("a profile without other=")
        frame = whole.frame if other is None else profiles.matched(other, whole.index)
        return profiles.pooled(frame, self._all_labels, whole.given_weights).set_axis(
            self._clusters
        )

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
        rows = self._space.model("predict").place(new)
        labels = self._assign(rows) if len(rows) else np.empty(0)
        return self._named(labels, rows.index)

    def silhouette(self, sample_size: int | None = None) -> pd.Series:
        """Each row's silhouette, from -1 (nearer another cluster) to 1 (well inside its own).

        Parameters
        ----------
        sample_size : int, optional
            Judge a fixed sample of about this many rows. By default all rows are judged, or 10,000
            if there are more than 20,000.

        Returns
        -------
        Series
            Its mean is the usual silhouette score.
        """
        values, rows = self._silhouettes(sample_size)
        return pd.Series(values, self._whole.index[rows], name="silhouette")

    @threaded
    def _silhouettes(self, sample_size: int | None) -> tuple[np.ndarray, np.ndarray]:
        size = None if sample_size is None else check_count("sample_size", sample_size)
        rows, (sums,) = sampled_sums(self._whole, [self._all_labels], size)
        return sums.silhouettes(), rows

    @threaded
    def _score(self, new: pd.DataFrame) -> float:
        """The mean silhouette of new rows among themselves, in their predicted clusters."""
        rows = self._space.model("a score").place(new)
        labels = pd.factorize(self._assign(rows))[0]
        _, (sums,) = sampled_sums(Space(rows, new, np.ones(len(rows))), [labels])
        return float(sums.silhouettes().mean())

    @threaded
    def validity(self) -> pd.Series:
        """The indexes of `DataFrame.sym.choose_k` for this partition."""
        _, (sums,) = sampled_sums(self._space, [self._labels])
        return pd.Series(sums.indexes(len(self._space)), INDEXES)

    @threaded
    def describe(self, top: int | None = 5) -> pd.DataFrame:
        """Rank what sets each cluster apart.

        Parameters
        ----------
        top : int or None
            How many traits to keep for each cluster, at most two from a column. None keeps all.

        Returns
        -------
        DataFrame
            By cluster and rank: the `column`; the `trait` (the median, the first or ninth decile,
            or a share); its `value` in the cluster's pooled population and `overall`; the `effect`
            (Cohen's h between two shares, for a quantile those on either side of it); and a
            `summary` in words. What hardly differs is left out.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 1, 2, 20, 21, 22, 23]})
        >>> table.sym.cluster(2).describe(1)["summary"].tolist()
        ['median of x: 1 against 20', 'first decile of x: 20 against 0']
        """
        top = None if top is None else check_count("top", top)
        model = self._space.model("describe")
        found = explain.contrasts(model.table, self._labels, self._space.given_weights)
        return explain.leading(found, top, self._clusters)

    @threaded
    def plot(self, columns: Columns = None, *, ax: Panels = None) -> np.ndarray:
        """Draw each cluster's pooled cells against those of all rows.

        Parameters
        ----------
        columns : list of labels, optional
            Some of the clustered columns; by default, all.
        ax : matplotlib Axes or sequence of them, optional
            One for each column, or a single one to divide.

        Returns
        -------
        array of Axes

        Examples
        --------
        >>> (ax,) = pd.DataFrame({"x": [0, 1, 9]}).sym.cluster(2).plot()
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['cluster 0 (2 rows)', 'cluster 1 (1 row)', 'all (3 rows)']
        """
        from pdsymbolic.plot.profiles import draw_profiles

        weights = self._space.model("a plot of profiles").table.weights
        names = None if self._names is None else list(map(str, self._names))
        frame = self._space.frame[chosen_columns(self._space.frame, columns)]
        return draw_profiles(frame, self._labels, weights, ax, names)

    def plot_silhouette(self, sample_size: int | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw each row's silhouette, by cluster.

        Parameters
        ----------
        sample_size : int, optional
            As for `silhouette`.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2, "average").plot_silhouette()
        >>> ax.texts[0].get_text()
        'mean 0.87'
        """
        from pdsymbolic.plot.validity import draw_silhouettes

        values, rows = self._silhouettes(sample_size)
        return draw_silhouettes(values, rows, self._whole.index, self._all_labels, ax)

    @cached_property
    def _overview(self) -> pd.DataFrame:
        """Each cluster's size and first rows."""
        sizes, labels = self.sizes, self._all_labels.astype(np.min_scalar_type(self.k))
        order = np.argsort(labels, kind="stable")
        members = np.split(order, np.cumsum(sizes.to_numpy())[:-1])
        examples = [_some_of(self._whole.index[rows[:_NAMED]], len(rows)) for rows in members]
        return sizes.to_frame().assign(rows=examples)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = f"{self.k} clusters of {len(self._whole):,} rows by {self.method}"
        if self.choice is not None:
            tried = self.choice.index
            heading += f"; k chosen by {self._chosen_by} from {tried.min()} to {tried.max()}"
        heading = "\n".join([heading, *by_measure(self._space.source.measures)])
        return heading, self._overview, left_out_note(self.left_out)


def _some_of(labels: pd.Index, total: int) -> str:
    """As many labels as fit a line."""
    texts = [
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    ]
    shown = max(1, int(np.sum(np.cumsum([len(text) + 2 for text in texts]) <= _LINE)))
    return ", ".join(texts[:shown]) + ", …" * (shown < total)
