"""`Series.sym`: differences beyond sampling noise, and small groups."""

from __future__ import annotations

import pandas as pd

from pdsymbolic.accessor.series.base import SeriesMethods
from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.arrays.cell_methods import Cell
from pdsymbolic.inference.compare import compare_series
from pdsymbolic.inference.shrink import shrink
from pdsymbolic.runtime.threads import using_threads


class Shrinking(SeriesMethods):
    """Allow for the sampling noise in cells."""

    def compare(
        self, other: pd.Series | Cell, *, alpha: float = 0.05, n_jobs: int | None = None
    ) -> pd.DataFrame:
        """Test each cell against that of the same row label in `other`, or against one cell.

        Parameters
        ----------
        other : Series or cell
        alpha : float
            The summary describes a tested difference if its adjusted p-value is below this.
        n_jobs : int, optional
            The number of threads; by default all cores.

        Returns
        -------
        DataFrame
            By row, with the columns of `DataFrame.sym.compare`.

        Examples
        --------
        >>> waits = pd.Series(pds.histogram_array([0, 10, 20], [[50, 50], [20, 80]]))
        >>> waits = waits.sym.with_counts(100)
        >>> waits.sym.compare(waits[0])["summary"][1]
        'higher centre: median 13.8 against 10, mean 13 against 10'
        """
        with using_threads(n_jobs):
            return compare_series(self._series, other, alpha)

    def shrink(self, strength: float | None = None) -> pd.Series:
        """Draw the histogram or modal cells of small groups towards the pool, by empirical Bayes.

        A cell of effective count `n` becomes `(n * cell + strength * pool) / (n + strength)`.

        Parameters
        ----------
        strength : float, optional
            How many records the pool counts as. By default it is learnt from how much the groups
            truly differ.

        Returns
        -------
        Series
            Cells with the counts that they had. `attrs["strength"]` is the strength used.

        Examples
        --------
        >>> votes = pd.Series(pds.modal_array([{"yes": 2}, {"yes": 60, "no": 140}]))
        >>> votes.sym.with_counts([2, 200]).sym.shrink(strength=10).sym.proportions().round(2)
           yes   no
        0  0.5  0.5
        1  0.3  0.7
        """
        with self._cells("shrink()", (HistogramArray, ModalArray)) as cells:
            shrunk, strength = shrink(cells, strength)
        result = self._wrap(shrunk)
        result.attrs["strength"] = strength
        return result
