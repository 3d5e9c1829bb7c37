"""`df.sym`: comparisons and outliers, beyond sampling noise."""

from __future__ import annotations

import pandas as pd

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.inference.compare import compare
from pdsymbolic.inference.outliers import outliers
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Columns


class InferenceMethods(FrameMethods):
    """Tell real differences from sampling noise."""

    def compare(
        self,
        other: pd.DataFrame | pd.Series,
        *,
        columns: Columns = None,
        alpha: float = 0.05,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Test each cell against that of the same row and column in another table.

        Histogram and modal cells are tested, with their missing shares, if both have counts.
        Others get a distance and a summary.

        Parameters
        ----------
        other : DataFrame or Series
            A table that is matched by row label, or one row for all. Its bins may differ.
        columns : label or list of labels, optional
            By default those of both tables, but for names, ids and sizes. `attrs["left_out"]` of
            the result says why others were left out.
        alpha : float
            The summary describes a tested difference if its adjusted p-value is below this.
        n_jobs : int, optional
            The number of threads; by default all cores.

        Returns
        -------
        DataFrame
            By row of either table and column. `distance` is how far values must move on average,
            or the share that must change category; `shift` is this mean less the other. Times
            count seconds. `p_adjusted` is `p_value` after Benjamini and Hochberg's adjustment over
            the whole result, and `summary` says what moved.

        Examples
        --------
        >>> def year(*rows):
        ...     fuel = pd.Series(pds.modal_array(rows), ["east", "west"])
        ...     return fuel.sym.with_counts(200).to_frame("fuel")
        >>> now = year({"gas": 80, "oil": 20}, {"gas": 52, "oil": 48})
        >>> before = year({"gas": 60, "oil": 40}, {"gas": 50, "oil": 50})
        >>> now.sym.compare(before)["summary"].tolist()
        ['share of oil: 20% against 40%', 'no difference beyond sampling noise']
        """
        with using_threads(n_jobs):
            return compare(self._frame, other, columns, alpha)

    def outliers(
        self, *, columns: Columns = None, alpha: float = 0.002, n_jobs: int | None = None
    ) -> pd.DataFrame:
        """Score how far each row lies beyond its sampling noise and the usual spread between rows.

        Parameters
        ----------
        columns : label or list of labels, optional
            By default all but names, ids and sizes, which the result's `attrs["left_out"]` lists.
        alpha : float
            About the share of ordinary rows that are flagged, if rows vary as a normal law does.
        n_jobs : int, optional
            The number of threads; by default all cores.

        Returns
        -------
        DataFrame
            By row, in the frame's order: `score`, in standard deviations; `is_outlier`; the
            `column` in which the row is most unusual; and a `summary` of how.

        Examples
        --------
        >>> table = pd.DataFrame({"price": [*range(20, 40), 900.0]})
        >>> table.sym.outliers().query("is_outlier")[["column", "summary"]]
           column                 summary
        20  price  900 against a usual 30
        """
        with using_threads(n_jobs):
            return outliers(self._frame, columns, alpha)
