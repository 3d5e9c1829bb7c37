"""Is it real? Comparisons, outliers, shrinkage and tests of groups."""

from __future__ import annotations

from typing import Any

import pandas as pd
from numpy.typing import DTypeLike

from pdsymbolic.accessor.base import FrameMethods, SeriesMethods, options_of
from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.arrays.cell_methods import Cell
from pdsymbolic.cluster.api import Seed
from pdsymbolic.dissimilarity.measures.base import Measures
from pdsymbolic.dissimilarity.terms import ColumnWeights
from pdsymbolic.inference.compare import compare, compare_series
from pdsymbolic.inference.confidence import confidence_interval
from pdsymbolic.inference.grouping import Groups
from pdsymbolic.inference.outliers import outliers
from pdsymbolic.inference.permanova import GroupTest, permanova
from pdsymbolic.inference.shrink import shrink
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Columns, Domain, Weights


class Shrinking(SeriesMethods):
    """Allow for the sampling noise in cells."""

    def compare(
        self,
        other: pd.Series | Cell,
        *,
        test: str = "auto",
        alpha: float = 0.05,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Test each cell against that of the same row label in `other`, or against one cell.

        Parameters
        ----------
        other : Series or cell
        test, alpha, n_jobs
            As for `DataFrame.sym.compare`.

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
            return compare_series(self._series, other, test, alpha)

    def confidence_interval(
        self, statistic: str = "mean", *, at: Any = None, level: float = 0.95
    ) -> pd.Series:
        """An interval for a figure of each cell's population, from its effective count.

        Parameters
        ----------
        statistic : {"mean", "median", "quantile", "cdf", "gini", "share"}
            "share" is for modal cells, and the others for histograms.
        at : optional
            The level of the quantile, the value for "cdf", or the category for "share".
        level : float

        Returns
        -------
        Series
            Intervals, which are missing where the records are too few to set both limits.

        Examples
        --------
        >>> votes = pd.Series(pds.modal_array([{"yes": 60, "no": 140}])).sym.with_counts(200)
        >>> share = votes.sym.confidence_interval("share", at="yes")
        >>> share.sym.lower.round(3).tolist(), share.sym.upper.round(3).tolist()
        ([0.241], [0.367])
        """
        kind = ModalArray if statistic == "share" else HistogramArray
        with self._cells(f"confidence_interval({statistic!r})", kind) as cells:
            return self._wrap(confidence_interval(cells, statistic, at, level))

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


class InferenceMethods(FrameMethods):
    """Tell real differences from sampling noise."""

    def compare(
        self,
        other: pd.DataFrame | pd.Series,
        *,
        columns: Columns = None,
        test: str = "auto",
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
            By default those of both tables, but for names, ids and the times of the records.
            `attrs["left_out"]` of the result says why others were left out.
        test : {"auto", "chi2", "ks"}
            The default looks at level, spread, tails and the missing share. "chi2" is Pearson's
            test. "ks" is Kolmogorov and Smirnov's for histograms, and Pearson's for categories.
        alpha : float
            The summary describes a tested difference if its adjusted p-value is below this.
        n_jobs : int, optional
            The number of threads; by default all cores.

        Returns
        -------
        DataFrame
            By row of either table and column. `distance` is how far values must move on average,
            or the share that must change category; `shift` is this mean less the other. Times
            count seconds. `psi` is the population stability index. `p_adjusted` is `p_value` after
            Benjamini and Hochberg's adjustment over the whole result. `summary` says what moved.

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
            return compare(self._frame, other, columns, test, alpha)

    def outliers(
        self,
        *,
        columns: Columns = None,
        by: Groups | None = None,
        alpha: float = 0.002,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Score how far each row lies beyond its sampling noise and the usual spread between rows.

        Parameters
        ----------
        columns : label or list of labels, optional
            By default all but names and ids, which the result's `attrs["left_out"]` lists.
        by : label, list of labels, array-like or Series, optional
            Judge each row among its peers: the rows with the same value of these plain columns or
            levels of the index, or with the same label. A row with fewer than four has no score.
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
            return outliers(self._frame, columns, by, alpha)


class GroupMethods(FrameMethods):
    """Test whether groups of rows differ."""

    def test(
        self,
        by: Groups,
        measure: Measures | None = None,
        *,
        strata: Groups | None = None,
        weights: Weights = None,
        permutations: int = 999,
        match_sizes: bool = True,
        random_state: Seed = 0,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        **params: Any,
    ) -> GroupTest:
        """Test whether groups of rows differ, by permuting their labels (PERMANOVA).

        The groups must be known beforehand: clusters found in the same columns always differ.

        Parameters
        ----------
        by : label, list of labels, array-like or Series
            Plain columns or levels of the index, or a group for each row. A Series is matched by
            row label. Rows of no group are left out.
        measure : optional
            As for `dissimilarity`; by default, the space of the default clusters. One with
            coordinates needs no matrix.
        strata : optional
            Like `by`: exchange labels only between rows of one stratum, such as a month.
        weights : label, array-like or Series, optional
            How much each row counts in the sums of squares. Rows of weight 0 are left out.
        permutations : int
            The least possible p-value is `1 / (permutations + 1)`.
        match_sizes : bool
            Cells of few records are noisy, which alone sets groups of small rows apart. If the
            groups differ in their counts, allow for that in the p-values.
        random_state : int, Generator or None
        columns, column_weights, q, normalize, domain, missing, dtype, n_jobs, **params
            As for `dissimilarity`. The columns of `by`, `strata` and `weights` are not compared.

        Returns
        -------
        GroupTest
            With `statistic`, `r2`, `p_value`, the table `by_column`, and a test of equal spread.

        Examples
        --------
        >>> table = pd.DataFrame({"x": range(20), "y": [0, 1] * 10})
        >>> table.sym.test(table["x"] < 10).by_column["p_value"].lt(0.01).to_dict()
        {'x': True, 'y': False}
        """
        with using_threads(n_jobs):
            return permanova(self._frame, **options_of(locals(), "n_jobs"))
