"""A column, plain or symbolic, as another kind, on other bins or in other units."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.accessor.series.base import SeriesMethods
from pdsymbolic.arrays import NumericArray
from pdsymbolic.arrays.convert import infer_cells, to_categories, to_histogram, to_interval
from pdsymbolic.runtime.errors import about_column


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
