"""`Series.sym`: questions for each cell, and conversions between kinds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.accessor.base import SeriesMethods
from pdsymbolic.arrays import HistogramArray, ModalArray, NumericArray, SharesArray, SymbolicArray
from pdsymbolic.arrays.convert import infer_cells, to_categories, to_histogram, to_interval
from pdsymbolic.arrays.elements import Point
from pdsymbolic.runtime.errors import about_column


class Statistics(SeriesMethods):
    def mean(self) -> pd.Series:
        """The mean of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.mean().tolist()
        [1.125]
        """
        return self._ask("mean()", NumericArray, lambda cells: cells.cell_mean())

    def std(self) -> pd.Series:
        """The standard deviation of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.std().tolist()
        [1.732...]
        """
        return self._ask("std()", NumericArray, lambda cells: cells.cell_std())

    def var(self) -> pd.Series:
        """The variance of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.var().tolist()
        [1.567...]
        """
        return self._ask("var()", NumericArray, lambda cells: cells.cell_var())

    def median(self) -> pd.Series:
        """The median of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.median().tolist()
        [5.0]
        """
        return self._ask("median()", NumericArray, lambda cells: cells.cell_quantile(0.5))

    def skew(self) -> pd.Series:
        """The skewness of each interval or histogram; 0 for a single point.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.skew().tolist()
        [0.0]
        """
        return self._ask("skew()", NumericArray, lambda c: c.cell_shapes()[2])

    def kurt(self) -> pd.Series:
        """The excess kurtosis of each interval or histogram; 0 for a single point.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.kurt().round(9).tolist()
        [-1.2]
        """
        return self._ask("kurt()", NumericArray, lambda c: c.cell_shapes()[3])

    @overload
    def quantile(self, p: float | pd.Series = 0.5) -> pd.Series: ...
    @overload
    def quantile(self, p: Sequence[float] | np.ndarray) -> pd.DataFrame: ...
    def quantile(self, p: object = 0.5) -> pd.Series | pd.DataFrame:
        """The lowest value of each cell with a share `p` of the mass at or below it.

        Parameters
        ----------
        p : float, list of float or Series, default 0.5
            Between 0 and 1, which give the two ends of the cell's mass. A Series gives each row
            its own, by label.

        Returns
        -------
        Series, or for a list a DataFrame with a column for each level

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.quantile([0.375, 0.875])
           0.375  0.875
        0    0.5    3.0
        """
        return self._ask_at("quantile", p)

    @overload
    def cdf(self, x: Point | pd.Series) -> pd.Series: ...
    @overload
    def cdf(self, x: Sequence[Point] | np.ndarray) -> pd.DataFrame: ...
    def cdf(self, x: object) -> pd.Series | pd.DataFrame:
        """The share of each cell's mass at or below `x`.

        Parameters
        ----------
        x : scalar, list or Series
            Numbers, or times for intervals of times. A Series gives each row its own, by label.

        Returns
        -------
        Series, or for a list a DataFrame with a column for each point

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.cdf(3).tolist()
        [0.875]
        """
        return self._ask_at("cdf", x)

    @property
    def lower(self) -> pd.Series:
        """Each interval's lower bound, or where each histogram's mass starts.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.lower.tolist()
        [2.0]
        """
        return self._ask("lower", NumericArray, lambda cells: cells.cell_bounds()[0])

    @property
    def upper(self) -> pd.Series:
        """Each interval's upper bound, or where each histogram's mass ends.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.upper.tolist()
        [8.0]
        """
        return self._ask("upper", NumericArray, lambda cells: cells.cell_bounds()[1])

    @property
    def mid(self) -> pd.Series:
        """The point halfway between `lower` and `upper`.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.mid.tolist()
        [5.0]
        """
        return self._ask("mid", NumericArray, lambda cells: cells.cell_mid())

    @property
    def width(self) -> pd.Series:
        """The distance from `lower` to `upper`.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.width.tolist()
        [6.0]
        """
        return self._ask("width", NumericArray, lambda cells: cells.cell_width())

    @property
    def edges(self) -> np.ndarray:
        """The column's common grid: every edge of every cell, twice where there is a point mass.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([[0, 2], [1, 3]], [[1], [1]]))
        >>> s.sym.edges
        array([0., 1., 2., 3.])
        """
        with self._cells("edges", NumericArray) as cells:
            return cells.to_kind("histogram").common_grid()

    def mode(self) -> pd.Series:
        """Each modal cell's likeliest category, or the centre of each histogram's densest bin.

        A point mass is denser than any bin. Of several that tie, the lowest is given.

        Examples
        --------
        >>> s = pd.Series(pds.modal_array([{"owner": 3, "renter": 1}]))
        >>> s.sym.mode().tolist()
        ['owner']
        """
        return self._ask("mode()", (ModalArray, HistogramArray), lambda cells: cells.cell_mode())

    def entropy(self, base: float | None = None) -> pd.Series:
        """The Shannon entropy of each cell's shares of its own categories, members or bins.

        Parameters
        ----------
        base : float, optional
            The base of the logarithm; e by default.

        Returns
        -------
        Series

        Examples
        --------
        >>> s = pd.Series(pds.set_array([["gas", "oil"], []]))
        >>> s.sym.entropy(base=2).tolist()
        [1.0, 0.0]
        """
        return self._ask("entropy()", SharesArray, lambda cells: cells.cell_entropy(base))

    def proportions(self) -> pd.DataFrame:
        """Each cell's shares, with a column for each category or each bin of `edges`.

        The members of a set have equal shares.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.proportions()
           [0, 1)  [1, 5]
        0    0.75    0.25
        """
        with self._cells("proportions()", SharesArray) as cells:
            table, labels = cells.proportions()
        return pd.DataFrame(table, index=self._series.index, columns=labels, copy=False)

    def contains(self, x: Hashable) -> pd.Series:
        """Whether each cell has the category `x`, or covers the value `x`.

        Parameters
        ----------
        x : scalar
            A histogram covers it if it lies in a bin that has mass.

        Returns
        -------
        Series of bool
            False for a missing cell, so that it can select rows.

        Examples
        --------
        >>> s = pd.Series(pds.set_array([["gas", "oil"], []]))
        >>> s.sym.contains("gas").tolist()
        [True, False]
        """
        if is_list_like(x) and not isinstance(x, tuple):
            raise TypeError("contains() takes one value; combine several calls with | or &")
        return self._ask("contains()", SymbolicArray, lambda cells: cells.cell_contains(x))

    def size(self) -> pd.Series:
        """How many categories or bins each cell has.

        Examples
        --------
        >>> s = pd.Series(pds.set_array([["gas", "oil"], []]))
        >>> s.sym.size().tolist()
        [2, 0]
        """
        return self._ask("size()", SharesArray, lambda cells: cells.cell_size())


class Inequality(SeriesMethods):
    def gini(self) -> pd.Series:
        """The Gini coefficient of each cell: E|X - Y| / 2E[X], for two independent values.

        Negative values count as they are, and can take it above 1. It is NaN where the mean is
        not positive.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.gini().round(4).tolist()
        [0.537]
        """
        return self._ask("gini()", NumericArray, lambda cells: cells.cell_gini())

    def theil(self) -> pd.Series:
        """Theil's T index of each cell: E[(X / M) ln(X / M)], where M is the mean.

        It is NaN for a cell with any mass below 0, or with a mean of 0.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.theil().round(2).tolist()
        [0.5]
        """
        return self._ask("theil()", NumericArray, lambda cells: cells.cell_theil())

    @overload
    def lorenz(self, p: float | pd.Series) -> pd.Series: ...
    @overload
    def lorenz(self, p: Sequence[float] | np.ndarray) -> pd.DataFrame: ...
    def lorenz(self, p: object) -> pd.Series | pd.DataFrame:
        """The share of each cell's total that its lowest share `p` holds.

        Negative values count as they are, and take the curve below 0.

        Parameters
        ----------
        p : float, list of float or Series
            Between 0 and 1. A Series gives each row its own, by label.

        Returns
        -------
        Series, or for a list a DataFrame with a column for each level
            NaN where the mean is not positive.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.lorenz(0.75).round(4).tolist()
        [0.3333]
        """
        return self._ask_at("lorenz", p)

    @overload
    def top_share(self, share: float | pd.Series = 0.1) -> pd.Series: ...
    @overload
    def top_share(self, share: Sequence[float] | np.ndarray) -> pd.DataFrame: ...
    def top_share(self, share: object = 0.1) -> pd.Series | pd.DataFrame:
        """The share of each cell's total that its highest `share` holds: `1 - lorenz(1 - share)`.

        Parameters
        ----------
        share : float, list of float or Series, default 0.1
            Between 0 and 1. A Series gives each row its own, by label.

        Returns
        -------
        Series, or for a list a DataFrame with a column for each level
            NaN where the mean is not positive.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.top_share(0.25).round(4).tolist()
        [0.6667]
        """
        return self._ask_at("top_share", share)


class Conversions(SeriesMethods):
    def _convert(self, convert: Callable[..., Any], *options: Any) -> pd.Series:
        with about_column(self._series.name):
            return self._wrap(convert(infer_cells(self._series), *options))

    def to_histogram(
        self, bins: int | Sequence[float] | np.ndarray | None = None, *, outside: str = "raise"
    ) -> pd.Series:
        """Histograms from histograms, intervals or plain numbers, which are point masses.

        Parameters
        ----------
        bins : int or list of float, optional
            That many equal bins over the column's span, or the edges. An infinite outer edge
            gives way to growing bins on round numbers. By default each cell keeps its own bins.
        outside : {"raise", "extend", "clip", "drop"}, default "raise"
            Mass beyond the edges is an error, gets such further bins, goes to the outer bins, or
            is left out.

        Returns
        -------
        Series

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.to_histogram(bins=[0, 5, 10])[0]
        HistogramValue([0.0, 5.0, 10.0], [0.5, 0.5])
        """
        return self._convert(to_histogram, bins, outside)

    def to_interval(self, quantiles: tuple[float, float] | None = None) -> pd.Series:
        """Intervals from histograms, pandas' own intervals, or plain numbers or times.

        Parameters
        ----------
        quantiles : pair of float, optional
            The levels of the two bounds. By default an interval covers all of a cell's mass.

        Returns
        -------
        Series

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.to_interval(quantiles=(0.375, 0.875))[0]
        IntervalValue(0.5, 3.0)
        """
        return self._convert(to_interval, quantiles)

    def to_modal(self) -> pd.Series:
        """Modal cells from sets, histograms, dicts or plain labels.

        The members of a set get equal shares, and an empty set becomes missing. A histogram's
        categories are the bins of `edges`.

        Examples
        --------
        >>> s = pd.Series(pds.set_array([["gas", "oil"], []]))
        >>> s.sym.to_modal().tolist()
        [ModalValue({'gas': 0.5, 'oil': 0.5}), nan]
        """
        return self._convert(to_categories, "modal")

    def to_set(self) -> pd.Series:
        """Sets from modal cells, histograms, collections or plain labels.

        Examples
        --------
        >>> s = pd.Series(pds.modal_array([{"owner": 3, "renter": 1}]))
        >>> s.sym.to_set()[0]
        SetValue(['owner', 'renter'])
        """
        return self._convert(to_categories, "set")

    def transform(self, function: Callable[[np.ndarray], np.ndarray]) -> pd.Series:
        """Each interval or histogram as the distribution of a monotone function of its values.

        An interval keeps only its two bounds. A bin is split until each quantile is within about
        0.4% of the bin's new width. Counts stay, and shared edges stay shared.

        Parameters
        ----------
        function : callable
            Rising or falling, and finite, over the mass of each cell.

        Returns
        -------
        Series

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([1, 199], [[1]]))
        >>> s.sym.transform(np.log10).sym.median().tolist()
        [2.0]
        """
        return self._ask("transform()", NumericArray, lambda cells: cells.transformed(function))

    def infer_cells(self) -> pd.Series:
        """Give an object column of cells of one kind its dtype back; leave any other as it is.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.astype(object).sym.infer_cells().dtype
        symbolic[interval]
        """
        return self._convert(lambda values: values.copy())
