"""The records behind each cell, and all cells together."""

from __future__ import annotations

import numpy as np

from pdsymbolic.accessor.series.base import SeriesMethods
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.cells import AnyCell
from pdsymbolic.table.weights import Weights, read_weights


class Pooling(SeriesMethods):
    def _summarise(self, method: str, weights: Weights) -> AnyCell:
        with self._cells(f"{method}()", SymbolicArray) as cells:
            given = read_weights(weights, self._series.index, skipped=cells.isna())
            return getattr(cells, method)(np.zeros(len(cells), np.int64), 1, given)[0]

    def pool(self, weights: Weights = None) -> AnyCell:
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

    def barycenter(self, weights: Weights = None) -> AnyCell:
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
