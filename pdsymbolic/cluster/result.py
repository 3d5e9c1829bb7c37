"""What `cluster` returns."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster import explain
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.validity import INDEXES, sampled_sums
from pdsymbolic.dissimilarity import Dissimilarity
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.table.columns import chosen_columns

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

    def __init__(self, space: Space, method: str, labels: np.ndarray) -> None:
        """`labels` are already in order of first appearance."""
        self._space, self._labels = space, labels
        self.method, self.k = method, int(labels.max()) + 1
        self.choice: pd.DataFrame | None = None

    @property
    def _clusters(self) -> pd.Index:
        return pd.RangeIndex(self.k, name="cluster")

    @property
    def labels(self) -> pd.Series:
        """Each row's cluster, from 0 in order of first appearance."""
        return pd.Series(self._labels.astype(np.int64), self._space.index, name="cluster")

    @property
    def sizes(self) -> pd.Series:
        """The number of rows in each cluster."""
        return pd.Series(np.bincount(self._labels), self._clusters, name="size")

    @cached_property
    def prototypes(self) -> pd.DataFrame:
        """A typical row for each cluster: its barycentre, or for k-medoids its medoid."""
        return pd.DataFrame(self._prototypes(self._space.model("prototypes")), self._clusters)

    def _prototypes(self, model: Dissimilarity) -> dict[Any, Any]:
        space = self._space
        return explain.barycenters(model, space.frame, self._labels, self.k, space.weights)

    @cached_property
    def criterion(self) -> float:
        """What the method minimises; for a cut tree, the inertia within clusters."""
        return float(self._criterion())

    def _criterion(self) -> float:
        raise NotImplementedError

    def _assign(self, new: Dissimilarity) -> np.ndarray:
        raise NotImplementedError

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
        rows = self._space.model("predict").on(new)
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
        size = None if sample_size is None else check_count("sample_size", sample_size)
        rows, (sums,) = sampled_sums(self._space, [self._labels], size)
        return pd.Series(sums.silhouettes(), self._space.index[rows], name="silhouette")

    def validity(self) -> pd.Series:
        """The indexes of `DataFrame.sym.choose_k` for this partition."""
        return pd.Series(sampled_sums(self._space, [self._labels])[1][0].indexes(), INDEXES)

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

    def plot(self, columns: Any = None, *, ax: Any = None) -> np.ndarray:
        """Draw each cluster's average cells against those of all rows.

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
        from pdsymbolic.plot.table import draw_profiles

        self._space.model("a plot of profiles")
        frame = self._space.frame[chosen_columns(self._space.frame, columns)]
        return draw_profiles(frame, self._labels, self._space.weights, ax)

    def plot_silhouette(self, sample_size: int | None = None, *, ax: Any = None) -> Any:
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

        size = None if sample_size is None else check_count("sample_size", sample_size)
        rows, (sums,) = sampled_sums(self._space, [self._labels], size)
        return draw_silhouettes(sums.silhouettes(), rows, self._space.index, self._labels, ax)

    @cached_property
    def _overview(self) -> pd.DataFrame:
        """Each cluster's size and first rows."""
        sizes, order = (
            self.sizes,
            np.argsort(self._labels.astype(np.min_scalar_type(self.k)), kind="stable"),
        )
        members = np.split(order, np.cumsum(sizes.to_numpy())[:-1])
        examples = [_some_of(self._space.index[rows[:_NAMED]], len(rows)) for rows in members]
        return sizes.to_frame().assign(rows=examples)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = f"{self.k} clusters of {len(self._labels):,} rows by {self.method}"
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
