"""`Series.sym`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.accessor.plotting import SeriesPlotting
from pdsymbolic.arrays import SymbolicArray, SymbolicDtype, interval_array
from pdsymbolic.arrays.convert import infer_cells, to_array, to_categories
from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.runtime.errors import about_column, check_weights, choose

_NUMERIC = ("interval", "histogram")
_COUNTED = ("histogram", "modal", "set")


@pd.api.extensions.register_series_accessor("sym")
class SeriesAccessor(SeriesPlotting):
    """Answers for each cell, like `.str`; `pool` and `barycenter` answer for the column.

    An interval counts as a uniform distribution, and a histogram as uniform inside each bin.
    A missing cell gives a missing answer.
    """

    def __init__(self, series: pd.Series) -> None:
        self._series = series

    @contextlib.contextmanager
    def _cells(self, method: str, kinds: tuple[str, ...]) -> Iterator[Any]:
        """The column's array, if it is one of `kinds`. Errors in the block name the column."""
        with about_column(self._series.name):
            cells = infer_cells(self._series)
            found = cells.kind if isinstance(cells, SymbolicArray) else str(self._series.dtype)
            if not isinstance(cells, SymbolicArray) or found not in kinds:
                raise TypeError(
                    f"sym.{method} is for {' and '.join(kinds)} columns, and this one holds "
                    f"{found} values; select such a column, or make one, as with "
                    f"sym.to_{kinds[0]}()"
                )
            yield cells

    def _wrap(self, values: Any) -> pd.Series:
        shared = isinstance(values, pd.Index)  # it may be the column's own bounds
        return pd.Series(values, index=self._series.index, name=self._series.name, copy=shared)

    def _ask(self, method: str, kinds: tuple[str, ...], answer: Callable[[Any], Any]) -> pd.Series:
        with self._cells(method, kinds) as cells:
            return self._wrap(answer(cells))

    def _ask_at(self, method: str, at: Any, answer: Callable[[Any, Any], list[Any]]) -> Any:
        with self._cells(method, _NUMERIC) as cells:
            if not is_list_like(at):
                return self._wrap(answer(cells, [at])[0])
            labels = list(at)
            table = pd.DataFrame(dict(enumerate(answer(cells, labels))), index=range(len(cells)))
            return table.set_axis(self._series.index).set_axis(labels, axis=1)

    def _convert(self, convert: Callable[..., Any], *options: Any) -> pd.Series:
        with about_column(self._series.name):
            return self._wrap(convert(infer_cells(self._series), *options))

    def _summarise(self, method: str, weights: Any) -> Any:
        index = self._series.index
        with self._cells(f"{method}()", KINDS) as cells:
            if isinstance(weights, pd.Series) and not weights.index.equals(index):
                weights = weights.reindex(index)
            if weights is not None and not (is_list_like(weights) and len(weights) == len(cells)):
                raise ValueError(f"weights must hold a number for each of the {len(cells)} rows")
            if weights is None and method == "pool":
                return cells.pool(np.zeros(len(cells), np.int64), 1)[0]
            weights = pd.Series(np.ones(len(cells)) if weights is None else weights)
            weights = np.where(cells.isna(), 0.0, weights.to_numpy(np.float64, na_value=np.nan))
            check_weights(weights)
            return getattr(cells, method)(np.zeros(len(cells), np.int64), 1, weights)[0]

    def mean(self) -> pd.Series:
        """The mean of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.mean().tolist()
        [1.125]
        """
        return self._ask("mean()", _NUMERIC, lambda cells: cells.cell_mean())

    def std(self) -> pd.Series:
        """The standard deviation of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.std().tolist()
        [1.732...]
        """
        return self._ask("std()", _NUMERIC, lambda cells: cells.cell_std())

    def var(self) -> pd.Series:
        """The variance of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.var().tolist()
        [1.567...]
        """
        return self._ask("var()", _NUMERIC, lambda cells: cells.cell_var())

    def median(self) -> pd.Series:
        """The median of each interval or histogram.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.median().tolist()
        [5.0]
        """
        return self._ask("median()", _NUMERIC, lambda cells: cells.cell_quantile(0.5))

    def skew(self) -> pd.Series:
        """The skewness of each interval or histogram; 0 for a single point.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.skew().tolist()
        [0.0]
        """
        return self._ask("skew()", _NUMERIC, lambda c: c.cell_shapes()[2])

    def kurt(self) -> pd.Series:
        """The excess kurtosis of each interval or histogram; 0 for a single point.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.kurt().round(9).tolist()
        [-1.2]
        """
        return self._ask("kurt()", _NUMERIC, lambda c: c.cell_shapes()[3])

    def quantile(self, p: Any = 0.5) -> Any:
        """The lowest value of each cell with a share `p` of the mass at or below it.

        Parameters
        ----------
        p : float or list of float, default 0.5
            Between 0 and 1, which give the two ends of the cell's mass.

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
        return self._ask_at("quantile()", p, lambda cells, at: cells.cell_quantiles(at))

    def cdf(self, x: Any) -> Any:
        """The share of each cell's mass at or below `x`.

        Parameters
        ----------
        x : scalar or list
            Numbers, or times for intervals of times.

        Returns
        -------
        Series, or for a list a DataFrame with a column for each point

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([0, 1, 5], [[3, 1]]))
        >>> s.sym.cdf(3).tolist()
        [0.875]
        """
        return self._ask_at("cdf()", x, lambda cells, at: cells.cell_cdfs(at))

    @property
    def lower(self) -> pd.Series:
        """Each interval's lower bound, or where each histogram's mass starts.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.lower.tolist()
        [2.0]
        """
        return self._ask("lower", _NUMERIC, lambda cells: cells.cell_bounds()[0])

    @property
    def upper(self) -> pd.Series:
        """Each interval's upper bound, or where each histogram's mass ends.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.upper.tolist()
        [8.0]
        """
        return self._ask("upper", _NUMERIC, lambda cells: cells.cell_bounds()[1])

    @property
    def mid(self) -> pd.Series:
        """The point halfway between `lower` and `upper`.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.mid.tolist()
        [5.0]
        """
        return self._ask("mid", _NUMERIC, lambda cells: cells.cell_mid())

    @property
    def width(self) -> pd.Series:
        """The distance from `lower` to `upper`.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.width.tolist()
        [6.0]
        """
        return self._ask("width", _NUMERIC, lambda cells: cells.cell_width())

    @property
    def edges(self) -> np.ndarray:
        """The column's common grid: every edge of every cell, twice where there is a point mass.

        Examples
        --------
        >>> s = pd.Series(pds.histogram_array([[0, 2], [1, 3]], [[1], [1]]))
        >>> s.sym.edges
        array([0., 1., 2., 3.])
        """
        with self._cells("edges", _NUMERIC) as cells:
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
        return self._ask("mode()", ("modal", "histogram"), lambda cells: cells.cell_mode())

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
        return self._ask("entropy()", _COUNTED, lambda cells: cells.cell_entropy(base))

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
        with self._cells("proportions()", _COUNTED) as cells:
            table, labels = cells.proportions()
        return pd.DataFrame(table, index=self._series.index, columns=labels, copy=False)

    def contains(self, x: Any) -> pd.Series:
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
        return self._ask("contains()", KINDS, lambda cells: cells.cell_contains(x))

    def size(self) -> pd.Series:
        """How many categories or bins each cell has.

        Examples
        --------
        >>> s = pd.Series(pds.set_array([["gas", "oil"], []]))
        >>> s.sym.size().tolist()
        [2, 0]
        """
        return self._ask("size()", _COUNTED, lambda cells: cells.cell_size())

    def to_histogram(self, bins: Any = None, *, outside: str = "raise") -> pd.Series:
        """Histograms from histograms, intervals or plain numbers, which are point masses.

        Parameters
        ----------
        bins : int or list of float, optional
            That many equal bins over the column's span, or the edges. An infinite outer edge is
            closed at the column's extreme. By default each cell keeps its own bins.
        outside : {"raise", "clip", "drop"}, default "raise"
            Mass beyond the edges is an error, goes to the outer bins, or is left out.

        Returns
        -------
        Series

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.sym.to_histogram(bins=[0, 5, 10])[0]
        HistogramValue([0.0, 5.0, 10.0], [0.5, 0.5])
        """
        outside = choose("outside", outside, ("raise", "clip", "drop"))
        with about_column(self._series.name):
            cells: Any = to_array(infer_cells(self._series), SymbolicDtype("histogram"))
            return self._wrap(cells if bins is None else cells.rebinned(bins, outside))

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
        if quantiles is None:
            return self._convert(to_array, SymbolicDtype("interval"))
        if np.shape(quantiles) != (2,) or quantiles[0] > quantiles[1]:
            raise ValueError(
                f"quantiles must be a rising pair like (0.25, 0.75); got {quantiles!r}"
            )
        with about_column(self._series.name):
            cells = infer_cells(self._series)
            if not getattr(cells, "is_numeric", False):
                cells = to_array(cells, SymbolicDtype("interval"))
            bounds = cells.cell_quantiles(quantiles)
            return self._wrap(interval_array(*bounds).with_tally(cells.tally))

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

    def infer_cells(self) -> pd.Series:
        """Give an object column of cells of one kind its dtype back; leave any other as it is.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([2], [8]))
        >>> s.astype(object).sym.infer_cells().dtype
        symbolic[interval]
        """
        return self._convert(lambda values: values.copy())

    def pool(self, weights: Any = None) -> Any:
        """All cells together: their mixture, or the hull of intervals, or the union of sets.

        Parameters
        ----------
        weights : array-like or Series, optional
            A weight for each row. A Series is aligned on the index.

        Returns
        -------
        cell
            NaN if no cell has any weight. Missing cells are skipped.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([0, 4], [2, 10]))
        >>> s.sym.pool()
        IntervalValue(0.0, 10.0)
        """
        return self._summarise("pool", weights)

    def barycenter(self, weights: Any = None) -> Any:
        """The average shape: of bounds, quantile functions or shares. Sets give a modal cell.

        Parameters
        ----------
        weights : array-like or Series, optional
            A weight for each row. A Series is aligned on the index.

        Returns
        -------
        cell
            NaN if no cell has any weight. Missing cells are skipped.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([0, 4], [2, 10]))
        >>> s.sym.barycenter(weights=[3, 1])
        IntervalValue(1.0, 4.0)
        """
        return self._summarise("barycenter", weights)
