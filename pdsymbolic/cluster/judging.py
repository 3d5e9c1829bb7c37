"""A clustering's methods that tell how good it is."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdsymbolic.cluster.mapping import MappingMethods
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.stability import bootstrap_jaccard
from pdsymbolic.cluster.validity import INDEXES, sampled_sums
from pdsymbolic.runtime.errors import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class JudgingMethods(MappingMethods):
    """Judge the clusters."""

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
