"""A clustering's methods that tell how good it is."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdsymbolic.cluster.assignment import Assignment
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.validity import INDEXES, sampled_sums
from pdsymbolic.runtime.errors import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class JudgingMethods(Assignment):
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
        rows = self._space.model("a score").place(new)
        labels = pd.factorize(self._assign(rows))[0]
        _, (sums,) = sampled_sums(Space(rows, new, np.ones(len(rows))), [labels])
        return float(sums.silhouettes().mean())

    @threaded
    def validity(self) -> pd.Series:
        """The indexes of `DataFrame.sym.choose_k` for this partition."""
        _, (sums,) = sampled_sums(self._space, [self._labels])
        return pd.Series(sums.indexes(len(self._space)), INDEXES)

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
