"""The records behind each cell, and all cells together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.accessor.series.base import SeriesMethods
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.cells import AnyCell
from pdsymbolic.arrays.elements import as_bounds
from pdsymbolic.table.weights import Weights, read_weights

PerRow: TypeAlias = "float | Sequence[float] | np.ndarray | pd.Series"


class Pooling(SeriesMethods):
    def _summarise(self, method: str, weights: Weights) -> AnyCell:
        with self._cells(f"{method}()", SymbolicArray) as cells:
            try:  # the weight of a missing cell adds to the missing share
                given = read_weights(weights, self._series.index)
            except ValueError:  # but such a cell need not have one
                given = read_weights(weights, self._series.index, skipped=cells.isna())
            return getattr(cells, method)(np.zeros(len(cells), np.int64), 1, given)[0]

    def count(self) -> pd.Series:
        """The number of records with a value behind each cell; NaN where that is unknown.

        Examples
        --------
        >>> records = pd.DataFrame({"town": "Ayr", "rent": [450, 900, None], "w": [1, 3, 4]})
        >>> s = pds.to_symbolic(records, by="town", weights="w")["rent"]
        >>> s.sym.count().tolist()
        [2.0]
        """
        return self._ask("count()", SymbolicArray, lambda c: c.known_tally().count.copy())

    def weight(self) -> pd.Series:
        """The total weight of the records with a value; NaN where that is unknown.

        Examples
        --------
        >>> records = pd.DataFrame({"town": "Ayr", "rent": [450, 900, None], "w": [1, 3, 4]})
        >>> s = pds.to_symbolic(records, by="town", weights="w")["rent"]
        >>> s.sym.weight().tolist()
        [4.0]
        """
        return self._ask("weight()", SymbolicArray, lambda c: c.known_tally().weight.copy())

    def effective_count(self) -> pd.Series:
        """Kish's effective sample size of each cell, (Σw)² / Σw²; NaN where that is unknown.

        Examples
        --------
        >>> records = pd.DataFrame({"town": "Ayr", "rent": [450, 900, None], "w": [1, 3, 4]})
        >>> s = pds.to_symbolic(records, by="town", weights="w")["rent"]
        >>> s.sym.effective_count().tolist()
        [1.6]
        """
        return self._ask(
            "effective_count()", SymbolicArray, lambda c: c.known_tally().effective_count()
        )

    def missing_share(self) -> pd.Series:
        """The share of each group's weight that had no value; NaN where that is unknown.

        Examples
        --------
        >>> records = pd.DataFrame({"town": "Ayr", "rent": [450, 900, None], "w": [1, 3, 4]})
        >>> s = pds.to_symbolic(records, by="town", weights="w")["rent"]
        >>> s.sym.missing_share().tolist()
        [0.5]
        """
        return self._ask(
            "missing_share()", SymbolicArray, lambda c: c.known_tally().missing_share()
        )

    def with_counts(self, count: PerRow | None = None, weight: PerRow | None = None) -> pd.Series:
        """Give counts to cells that were made elsewhere. With neither option, drop their counts.

        Parameters
        ----------
        count : float, array-like or Series, optional
            The number of records behind each cell, NaN where unknown. A Series is matched by
            row label. By default the cells keep theirs.
        weight : float, array-like or Series, optional
            Their total weight, such as a population. By default records weigh 1 each, unless the
            cells already have a weight other than their count.

        Returns
        -------
        Series

        Examples
        --------
        >>> s = pd.Series(pds.modal_array([{"owner": 1}, {"renter": 1}]))
        >>> s.sym.with_counts([30, 10]).sym.pool()
        ModalValue({'owner': 0.75, 'renter': 0.25})
        """
        with self._cells("with_counts()", SymbolicArray) as cells:
            return self._wrap(cells.with_counts(self._per_row(count), self._per_row(weight)))

    def _per_row(self, numbers: PerRow | None) -> np.ndarray | None:
        if numbers is None:
            return None
        rows = len(self._series)
        if isinstance(numbers, pd.Series):
            values = self._by_row(numbers)
        elif isinstance(numbers, str):
            raise TypeError(f"a column has no {numbers!r} to look up; give frame[{numbers!r}]")
        else:
            values = as_bounds(numbers if is_list_like(numbers) else np.full(rows, numbers))
        if len(values) != rows or values.dtype.kind != "f":
            raise ValueError(f"give one number, or one for each of the {rows:,} rows")
        return values.to_numpy(copy=True)

    def pool(self, weights: Weights = None) -> AnyCell:
        """All cells together: their mixture, or the hull of intervals, or the union of sets.

        Parameters
        ----------
        weights : array-like or Series, optional
            The weight of each row's whole group, of which a cell gets the share that is not
            missing. A Series is aligned on the index. By default a cell weighs what its records
            weigh, or 1 if no cell has counts.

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

        Rows weigh alike by default. A histogram of more than 1,024 bins is cut to some 256, with
        the same mean and nearly the same spread.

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
