"""What `cluster` returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster import explain
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.validity import INDEXES, sampled_sums
from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.runtime.errors import check_count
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
        If k was chosen by silhouette, the table that it was chosen from.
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

    @property
    def _clusters(self) -> pd.Index:
        return pd.RangeIndex(self.k, name="cluster")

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
        """Each row's cluster, from 0 in order of first appearance."""
        return pd.Series(self._all_labels.astype(np.int64), self._whole.index, name="cluster")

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
        raise NotImplementedError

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
        return pd.Series(labels.astype(np.int64), rows.index, name="cluster")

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
            By cluster and rank: the `column`, the `trait` (a mean, a spread or a category's share),
            its weighted mean in the cluster (`value`) and over all rows (`overall`), the `effect`
            (their gap, in standard deviations across rows), and a `summary` in words.
        """
        top = None if top is None else check_count("top", top)
        model = self._space.model("describe")
        return explain.leading(explain.contrasts(model, self._labels, self._space.weights), top)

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
        frame = self._space.frame[chosen_columns(self._space.frame, columns)]
        return draw_profiles(frame, self._labels, weights, ax)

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
        >>> ax = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2).plot_silhouette()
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
            heading += f"; k chosen by silhouette from {tried.min()} to {tried.max()}"
        return "\n".join([heading, *by_measure(self._space.source.measures)]), self._overview, ""


def _some_of(labels: pd.Index, total: int) -> str:
    """As many labels as fit a line."""
    texts = [
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    ]
    shown = max(1, int(np.sum(np.cumsum([len(text) + 2 for text in texts]) <= _LINE)))
    return ", ".join(texts[:shown]) + ", …" * (shown < total)
