"""A clustering's methods that tell what its clusters are like."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster import profiles
from pdsymbolic.cluster.assignment import Assignment
from pdsymbolic.cluster.space import threaded
from pdsymbolic.cluster.validity import cluster_sums
from pdsymbolic.dissimilarity import Model
from pdsymbolic.io.atomic import replacing
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.stats.contrasts import Contrasts
from pdsymbolic.table import Columns, Table
from pdsymbolic.table.columns import chosen_columns

if TYPE_CHECKING:
    from pdsymbolic.plot.style import Panels


class DescribingMethods(Assignment):
    """Describe the clusters."""

    @cached_property
    @threaded
    def prototypes(self) -> pd.DataFrame:
        """A typical row for each cluster: its barycentre, or for k-medoids its medoid."""
        return pd.DataFrame(self._prototypes(self._space.model("prototypes")), self._clusters)

    def _prototypes(self, model: Model) -> dict[Any, Any]:
        return profiles.barycenters(model, self._labels, self.k, self._space.weights)

    def _own_distances(self) -> np.ndarray:
        """From each counted row to its cluster; without cells, on average to its members."""
        space = self._space
        memberships = np.arange(len(self._labels)), self._labels
        if space.frame is not None:
            return self._distances(space.source)[memberships]
        return cluster_sums(space, [self._labels])[0].mean_distances()[memberships]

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
        n = check_count("n", n)
        distances = self._own_distances()
        order = np.lexsort((distances, self._labels))
        labels = self._labels[order]
        ranks = np.arange(len(order)) - np.searchsorted(labels, labels)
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
        if other is None:
            return self._profile.set_axis(self._clusters)
        kept = self._space.kept
        if kept is None:
            return self._pooled(profiles.matched(other, self._whole.index))
        return self._pooled(profiles.matched(other, kept.index)[kept.to_numpy()])

    def _pooled(self, frame: pd.DataFrame) -> pd.DataFrame:
        pools = profiles.pooled(frame, self._all_labels, self._whole.given_weights)
        return pools.set_axis(self._clusters)

    @cached_property
    @threaded
    def _profile(self) -> pd.DataFrame:
        self._whole.model("a profile without other=")
        return self._pooled(self._whole.frame)

    @cached_property
    @threaded
    def _contrasts(self) -> Contrasts:
        space = self._space
        model = space.model("describe")
        columns = model.table.columns
        if model.describing:
            columns += Table.read(space.frame, model.describing).columns
        table = Table(space.index, columns)
        return Contrasts.of(table, self._labels, space.given_weights, model.describing)

    def describe(self, top: int | None = 5) -> pd.DataFrame:
        """Rank what sets each cluster apart.

        Parameters
        ----------
        top : int or None
            How many traits to keep for each cluster, at most two from a column, and one from the
            columns that only describe. None keeps all.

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
        return self._contrasts.describe(top, self._clusters)

    def plot(self, columns: Columns = None, *, ax: Panels = None) -> np.ndarray:
        """Draw what sets each cluster apart: its leading traits, beside those of all rows.

        Parameters
        ----------
        columns : list of labels, optional
            Take the traits from these columns only.
        ax : matplotlib Axes, optional

        Returns
        -------
        array of one Axes

        Examples
        --------
        >>> (ax,) = pd.DataFrame({"side": list("aaabbb")}).sym.cluster(2).plot()
        >>> [text.get_text() for text in [*ax.get_yticklabels(), *ax.texts[:3]]]
        ['side is a', '100%', '0%', '50%']
        """
        from pdsymbolic.plot.contrasts import draw_contrasts

        traits = self._contrasts.traits
        if columns is not None:
            chosen = chosen_columns(self._profile, columns)
            traits = [contrast for contrast in traits if contrast.trait.column in chosen]
        return draw_contrasts(Contrasts(traits), self.sizes.to_numpy(), self._texts, ax)

    @threaded
    def plot_profiles(self, columns: Columns = None, *, ax: Panels = None) -> np.ndarray:
        """Draw each cluster's pooled cells against those of all rows.

        Parameters
        ----------
        columns : list of labels, optional
            Some of the clustered and describing columns; by default, all.
        ax : matplotlib Axes or sequence of them, optional
            One for each column, or a single one to divide.

        Returns
        -------
        array of Axes

        Examples
        --------
        >>> (ax,) = pd.DataFrame({"x": [0, 1, 9]}).sym.cluster(2).plot_profiles()
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['cluster 0 (2 rows)', 'cluster 1 (1 row)', 'all (3 rows)']
        """
        from pdsymbolic.plot.profiles import draw_profiles

        weights = self._space.model("a plot of profiles").table.weights
        frame = self._space.frame[chosen_columns(self._space.frame, columns)]
        return draw_profiles(profiles.poolable(frame), self._labels, weights, ax, self._texts)

    @threaded
    def to_html(self, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one page that explains the clusters, and needs no other file or script.

        It has their names and sizes, what sets each apart, typical rows, the map, which columns
        mattered, how far to trust the clusters, and their profiles. It needs matplotlib.

        Parameters
        ----------
        path : str or path
            The file appears whole or not at all.
        title : str, optional

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 2, 20, 21, 22]}).sym.cluster(2)
        >>> fit.rename(["low", "high"]).to_html("segments.html", title="Two segments")
        """
        from pdsymbolic.cluster.report import report

        markup = report(self, title)
        with replacing(path) as scratch:
            scratch.write_text(markup, "utf-8")
