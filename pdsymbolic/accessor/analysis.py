"""`df.sym`: summaries, covariances, principal components and regression."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Literal, get_args, overload

import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.analysis import PCA, Regression, covariance, features, pca, regression, summaries
from pdsymbolic.analysis.prediction import Classifier, KernelRegression
from pdsymbolic.runtime.errors import choose
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Columns, Table, Weights

_REGRESSIONS = (*get_args(regression.Method), "kernel")


class AnalysisMethods(FrameMethods):
    """Summarise, map and model the columns."""

    def describe(
        self,
        *,
        columns: Columns = None,
        weights: Weights = None,
        top: int = 3,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Summarise each column, skipping its missing cells.

        Parameters
        ----------
        columns : list, optional
            The columns to use; by default, all.
        weights : label or array-like, optional
            Row weights. A row of weight 0 has no influence; a column of weights is not analysed.
        top : int
            How many leading categories to name.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame
            A row for each column: its `kind`; the `count` of present cells and of `missing` ones;
            the `mean` and `std` of all cells pooled; the variance `within` and `between` cells,
            which add up to `std` squared; and the `top` categories. Categories have no mean, and a
            column with no cells has no statistics.

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 2], [6, 8]), "y": ["a", "a"]})
        >>> table.sym.describe()
               kind  count  missing  mean  std  within  between      top
        x  interval      2        0   4.0  2.0     3.0      1.0
        y     label      2        0   NaN  0.0     0.0      0.0  a: 100%
        """
        with using_threads(n_jobs):
            return summaries.describe(Table.read(self._frame, columns, weights), top)

    def summary(
        self,
        *,
        columns: Columns = None,
        top: int | None = features.TOP_CATEGORIES,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Turn each row's cells into plain numbers, for a spreadsheet or a tree model.

        Parameters
        ----------
        columns : list, optional
            By default, all but ids, free text and the times of the records.
        top : int or None
            How many of a column's commonest categories to list. None lists all.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame
            The same rows. Cells made from records give `x_count` and the share `x_missing`. A
            histogram gives `x_mean`, `x_std`, `x_min`, `x_q10`, `x_q25`, `x_median`, `x_q75`,
            `x_q90` and `x_max`; an interval `x_min`, `x_max`, `x_midpoint` and `x_width`; and
            categories a share each, as in `shop=fuel`, with the rest in `shop=(other)`. Plain
            numbers and flags keep their names. Durations count days, and dates stay dates.

        Examples
        --------
        >>> sales = pd.DataFrame({"who": list("aab"), "shop": ["food", "fuel", "fuel"]})
        >>> pds.to_symbolic(sales, by="who").sym.summary()
             shop_count  shop_missing  shop=food  shop=fuel
        who
        a           2.0           0.0        0.5        0.5
        b           1.0           0.0        0.0        1.0
        """
        with using_threads(n_jobs):
            return features.summary(self._frame, columns, top)

    def cov(
        self,
        method: covariance.Method = "wasserstein",
        *,
        columns: Columns = None,
        weights: Weights = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Compute the covariances, with divisor n, of the columns that hold numbers.

        Each pair uses the rows that have both. It compares rows, not records: see `corr`.

        Parameters
        ----------
        method : {"wasserstein", "billard"}
            "wasserstein" measures how cells differ from their barycentre, in place and in shape.
            "billard" also counts the spread inside each cell: its diagonal is the pooled variance.
        columns : list, optional
            By default, all interval, histogram and plain numeric columns.
        weights, n_jobs
            As for `describe`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 2], [6, 8]), "y": [4, 0]})
        >>> table.sym.cov("billard")
             x    y
        x  4.0 -2.0
        y -2.0  4.0
        """
        with using_threads(n_jobs):
            return covariance.cov(covariance.numeric_table(self._frame, columns, weights), method)

    def corr(
        self,
        method: covariance.Method = "wasserstein",
        *,
        columns: Columns = None,
        weights: Weights = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Compute the correlations that go with `cov`. A constant column has 0 with all others.

        They compare rows, not records: two columns correlate if the rows where one lies high or
        spreads wide are those where the other does. Cells do not keep which values came together,
        so even if `y = -x` in every record, rows that differ only in spread give nearly +1. For
        the correlation of records, use `DataFrame.corr` on the records.

        Parameters
        ----------
        method, columns, weights, n_jobs
            As for `cov`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> pd.DataFrame({"x": pds.interval_array([0, 2], [6, 8]), "y": [4, 0]}).sym.corr()
             x    y
        x  1.0 -1.0
        y -1.0  1.0
        """
        with using_threads(n_jobs):
            return covariance.corr(covariance.numeric_table(self._frame, columns, weights), method)

    def pca(
        self,
        n_components: int = 2,
        method: pca.Method | None = None,
        *,
        columns: Columns = None,
        weights: Weights = None,
        normalize: bool = True,
        quantiles: int | None = None,
        pieces: int | None = None,
        n_jobs: int | None = None,
    ) -> PCA:
        """Find the principal components. A missing cell counts as its column's average cell.

        Parameters
        ----------
        n_components : int
            The number of axes.
        method : {"wasserstein", "centers", "vertices", "quantiles"}, optional
            "wasserstein" takes any mix of columns, and keeps Wasserstein distances as well as it
            can. "centers" and "vertices" analyse the midpoints or corners of intervals, and give
            interval scores. "quantiles" is a multiple factor analysis of the cells' quantiles.
            The default is "wasserstein" on the columns that shape the default clusters, with rows
            of few records weighing less.
        columns, weights, n_jobs
            As for `describe`.
        normalize : bool
            Whether to give the columns equal say, whatever their units.
        quantiles : int, optional
            For "quantiles", the number of equal steps from level 0 to level 1; by default 10.
        pieces : int, optional
            For "wasserstein", the most linear pieces that stand for a histogram. More pieces lower
            `lost_inertia`; the default falls as the rows grow.

        Returns
        -------
        PCA

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 2], [2, 4])}, index=["a", "b"])
        >>> table.sym.pca(1, "centers").scores
               PC1
        a  [-2, 0]
        b   [0, 2]
        """
        return PCA(
            self._frame,
            n_components,
            method,
            columns=columns,
            weights=weights,
            normalize=normalize,
            quantiles=quantiles,
            pieces=pieces,
            n_jobs=n_jobs,
        )

    def classify(
        self,
        target: Hashable | ArrayLike,
        columns: Columns = None,
        *,
        weights: Weights = None,
        n_jobs: int | None = None,
    ) -> Classifier:
        """Learn to predict each row's class from the shapes, locations and sizes of its cells.

        There is nothing to tune. Rows with missing cells are used, and rows with no class skipped.

        Parameters
        ----------
        target : label or array-like
            A column of classes, a Series of them matched by row label, or one for each row.
        columns : list, optional
            By default, all the others but ids, free text and the times of the records.
        weights, n_jobs
            As for `describe`.

        Returns
        -------
        Classifier

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> who = np.arange(40).repeat(50)
        >>> sales = pd.DataFrame({"who": who, "amount": rng.normal(50, 1 + who % 2 * 9)})
        >>> table = pds.to_symbolic(sales, by="who").assign(kind=["steady", "erratic"] * 20)
        >>> table[4:].sym.classify("kind").predict(table[:4]).tolist()
        ['steady', 'erratic', 'steady', 'erratic']
        """
        return Classifier(self._frame, target, columns, weights, n_jobs)

    @overload
    def regress(
        self,
        target: Hashable,
        predictors: Columns = None,
        method: regression.Method | None = None,
        *,
        weights: Weights = None,
        penalty: float | None = None,
        denoise: bool = True,
        n_jobs: int | None = None,
    ) -> Regression: ...

    @overload
    def regress(
        self,
        target: Hashable | ArrayLike,
        predictors: Columns = None,
        *,
        method: Literal["kernel"],
        weights: Weights = None,
        n_jobs: int | None = None,
    ) -> KernelRegression: ...

    def regress(
        self,
        target: Any,
        predictors: Columns = None,
        method: Any = None,
        *,
        weights: Weights = None,
        penalty: float | None = None,
        denoise: bool = True,
        n_jobs: int | None = None,
    ) -> Regression | KernelRegression:
        """Fit a model of one column on others. Linear ones use the rows with no missing cell.

        Parameters
        ----------
        target : label
            An interval, histogram or plain numeric column.
        predictors : list, optional
            Columns of numbers, cells or categories; by default, all the others.
        method : {"functional", "frechet", "two_component", "center_range", "center", "kernel"}
            "functional" predicts a number from whole distributions, and is the default for a number
            on histograms or categories. "frechet" predicts every quantile from numbers and
            categories, and is the default for a histogram on those. "two_component" fits means and
            shapes, and is the default for other problems with a histogram. "center_range", the
            default for the rest, fits midpoints and half-widths, and "center" midpoints only.
            "kernel" is not linear: it predicts a number as `classify` does a class.
        weights, n_jobs
            As for `describe`.
        penalty : float, optional
            For "functional", how strongly to smooth; by default, chosen by cross-validation.
        denoise : bool
            Whether the coefficients of "functional" and "frechet" describe the populations that the
            records were drawn from. False describes the cells as they are, as predictions do.

        Returns
        -------
        Regression, or KernelRegression for "kernel"

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 1, 2], "y": pds.interval_array([0, 1, 2], [2, 5, 8])})
        >>> table.sym.regress("y").coefficients["center"].round(6).tolist()
        [2.0]
        """
        if method is not None and choose("method", method, _REGRESSIONS) == "kernel":
            if penalty is not None:
                raise TypeError("penalty= does not apply to kernel; it goes with 'functional'")
            return KernelRegression(self._frame, target, predictors, weights, n_jobs)
        options: Any = {"weights": weights, "penalty": penalty, "denoise": denoise}
        return Regression(self._frame, target, predictors, method, n_jobs=n_jobs, **options)
