"""A clustering's methods that tell where its clusters lie, what parts them, and how well."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdsymbolic.cluster.assignment import Assignment
from pdsymbolic.cluster.chance import follows_sizes
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.stability import bootstrap_jaccard
from pdsymbolic.cluster.validity import INDEXES, cluster_sums, judged_rows, sampled_sums
from pdsymbolic.cluster.valleys import Valleys
from pdsymbolic.dissimilarity.axes import AXES, SAMPLE
from pdsymbolic.maths import eigen
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.bases import centre

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: So many rows tell each column's share to about a point.
_IMPORTANCE_SAMPLE = 1_500
_LANDMARKS = 300
_ROWS_PER_BATCH = 8_192


class JudgingMethods(Assignment):
    """Locate and judge the clusters."""

    @property
    def importance(self) -> pd.Series:
        """Each clustered column's share of the inertia between the clusters, largest first."""
        return self._importance.sort_values(ascending=False, kind="stable")

    @cached_property
    @threaded
    def _importance(self) -> pd.Series:
        model = self._space.model("importance")
        sample = judged_rows(self._space, [self._labels], _IMPORTANCE_SAMPLE)
        between = np.zeros(len(model.terms))
        for place, term in enumerate(model.terms):
            rows = sample[term.column.present[sample]]
            if len(rows):
                part = self._space.take(rows)
                alone = replace(part.source, terms=[part.source.terms[place]], progress=False)
                labels = pd.factorize(self._labels[rows])[0]
                (sums,) = cluster_sums(replace(part, source=alone), [labels])
                between[place] = max(sums.total - sums.inertias.sum(), 0) * (labels.max() > 0)
        shares = between / between.sum() if between.any() else np.nan
        names = pd.Index([term.column.name for term in model.terms], tupleize_cols=False)
        return pd.Series(shares, names.rename("column"), name="importance")

    @property
    def separated(self) -> pd.Series:
        """For each cluster, whether a valley of few rows parts it from the nearest other one.

        If not, it is a slice of a continuum, or has too few rows to tell (fewer than six).
        """
        return pd.Series(self._separated, self._clusters, name="separated")

    @cached_property
    @threaded
    def _separated(self) -> np.ndarray:
        if self.k == 1 or self._follows_sizes:
            return np.zeros(self.k, bool)
        space = self._space
        rows = judged_rows(space, [self._labels], 2 * SAMPLE)
        table = None if space.frame is None else space.source.table.take(rows)
        points = self._points(np.flatnonzero(self._whole.weights)[rows])
        return Valleys(table, space.weights[rows]).separated(points, self._labels[rows], self.k)

    @cached_property
    def _follows_sizes(self) -> bool:
        """Whether columns that only grow with their records make most of the partition."""
        terms = [] if self._space.frame is None else self._space.source.terms
        growing = [follows_sizes(term.columns[0], self._labels) for term in terms]
        return any(growing) and bool(self._importance.to_numpy()[growing].sum() > 0.5)

    def _points(self, rows: np.ndarray) -> np.ndarray:
        """Some of all the rows as points, at about the distances by which they were clustered.

        This is landmark scaling (de Silva and Tenenbaum, 2004), which serves any measure.
        """
        whole = self._whole
        landmarks = judged_rows(self._space, [self._labels], _LANDMARKS)
        landmarks = np.flatnonzero(whole.weights)[landmarks]
        among = whole.block(landmarks, landmarks)
        unit = among.max() or 1.0
        squares = (among / unit) ** 2
        means = squares.mean(axis=0)
        products = (means[:, None] + means - means.mean() - squares) / 2
        values, vectors = eigen.leading(products, min(AXES, len(landmarks)))
        directions = vectors / np.sqrt(np.where(values > 1e-10 * values[0], values, np.inf)) / 2
        batches = (rows[slice(*span)] for span in spans(len(rows), _ROWS_PER_BATCH))
        offsets = (means - (whole.block(batch, landmarks) / unit) ** 2 for batch in batches)
        return unit * np.vstack([offset @ directions for offset in offsets])

    @threaded
    def map(self) -> pd.DataFrame:
        """Place the rows on the two leading axes of the space in which they were clustered.

        Returns
        -------
        DataFrame
            Each row's `axis1` and `axis2`. `attrs["explained"]` has their shares of the inertia.

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 9]}).sym.cluster(2, "average").map()["axis1"].round(2)
        0   -0.37
        1   -0.26
        2    0.63
        Name: axis1, dtype: float64
        """
        labels = self._all_labels
        points = self._points(np.arange(len(labels)))
        points = np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))
        unit = abs(points).max() or 1.0
        weighted = points / unit
        mean = unit * centre(weighted, self._whole.weights)
        scatter = weighted.T @ weighted
        values, vectors = eigen.leading(scatter, 2)
        places = eigen.oriented((points - mean) @ vectors)
        scores = pd.DataFrame(places, self._whole.index, ["axis1", "axis2"])
        scores = self._on_all_rows(scores, self._space.kept)
        shares = values / (scatter.trace() or 1.0)
        scores.attrs["explained"] = dict(zip(scores, shares.tolist(), strict=True))
        return scores

    def plot_map(self, *, labels: bool = True, ax: Axes | None = None) -> Axes:
        """Draw the `map` of the rows, coloured by cluster.

        Parameters
        ----------
        labels : bool
            Whether to name the rows, as far as there is room.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 9]}).sym.cluster(2, "average").plot_map().get_xlabel()
        'axis1 (100%)'
        """
        from pdsymbolic.plot.plane import draw_map

        scores = self.map()
        clusters = pd.Categorical(self.labels, self._clusters.rename(None))
        color = pd.Series(clusters, scores.index, name="cluster")
        explained = pd.Series(scores.attrs["explained"])
        return draw_map(scores, explained, 1, 2, color=color, labels=labels, ax=ax)

    @cached_property
    @threaded
    def criterion(self) -> float:
        """What the method minimises; for a cut tree, the inertia within clusters."""
        return float(self._criterion()) * self._space.weight_unit

    def _criterion(self) -> float:
        raise NotImplementedError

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
        rows, _ = self._placeable(self._space.model("a score").place(new))
        labels = pd.factorize(self._assign(rows))[0]
        _, (sums,) = sampled_sums(Space(rows, new, np.ones(len(rows))), [labels])
        return float(sums.silhouettes().mean())

    @threaded
    def validity(self) -> pd.Series:
        """The indexes of `DataFrame.sym.choose_k` for this partition."""
        _, (sums,) = sampled_sums(self._space, [self._labels])
        return pd.Series(sums.indexes(len(self._space)), INDEXES)

    @threaded
    def stability(
        self,
        n_resamples: int = 100,
        *,
        sample_size: int = 5_000,
        random_state: int | np.random.Generator | None = 0,
    ) -> pd.DataFrame:
        """Tell whether each cluster would come out again, by clustering resamples of the rows.

        In each resample, a cluster scores its highest Jaccard index with a new cluster. The method,
        its options, k and the scales stay as they are.

        Parameters
        ----------
        n_resamples : int
            How often to draw rows with replacement, drop the repeats, and cluster again.
        sample_size : int
            Of more rows, resample a fixed sample of about this many.
        random_state : int, Generator or None

        Returns
        -------
        DataFrame
            By cluster: the mean `jaccard`, which is untrustworthy under 0.6 and stable from 0.75;
            and the shares of resamples in which it `dissolved` (0.5 or less) and was `recovered`
            (above 0.75). Slices of a continuum are stable too, so `separated` stands beside them.
            `plot_stability` draws it.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [*range(10), *range(50, 60)]})
        >>> table.sym.cluster(2, "average").stability()
                 jaccard  dissolved  recovered  separated
        cluster
        0            1.0        0.0        1.0       True
        1            1.0        0.0        1.0       True
        """
        counts = check_count("n_resamples", n_resamples), check_count("sample_size", sample_size)
        rng = np.random.default_rng(random_state)
        found = bootstrap_jaccard(self._space, self._labels, *counts, rng)
        return found.assign(separated=self._separated).set_axis(self._clusters)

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
        return draw_silhouettes(values, rows, self._whole.index, self._all_labels, ax, self._texts)
