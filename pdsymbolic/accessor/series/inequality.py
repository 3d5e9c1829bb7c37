"""How unequally the total inside each cell is held."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

import numpy as np
import pandas as pd

from pdsymbolic.accessor.series.base import SeriesMethods
from pdsymbolic.arrays import NumericArray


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
