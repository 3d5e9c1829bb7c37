"""Counts, pooling, and a table in other layouts and files."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.accessor.base import FrameMethods, SeriesMethods
from pdsymbolic.aggregate.plain_columns import Rule
from pdsymbolic.aggregate.tables import pool_rows, pool_tables
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.cells import AnyCell
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.arrays.elements import as_bounds
from pdsymbolic.io.binned import long, wide
from pdsymbolic.io.csv.text import write_csv
from pdsymbolic.io.formats import parquet
from pdsymbolic.io.formats.rsda import write_rsda
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table.align import aligned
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
        """How many independent records would be as precise as each cell; NaN if unknown.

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
            values = as_bounds(aligned(numbers, self._series.index, "a Series of counts"))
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


class PoolingMethods(FrameMethods):
    def pool(
        self,
        by: Hashable | Sequence[Any] | np.ndarray | pd.Series | None = None,
        weights: Weights = None,
        *,
        plain: Mapping[Any, Rule] | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Pool the rows, as if their records had been summarised together.

        Histograms and modal cells mix, intervals give their hull and sets their union. The sizes,
        counts, sums and means that `to_symbolic` made are pooled too. Other numbers are refused,
        and other labels left out, unless `plain` names them.

        Parameters
        ----------
        by : label, list, Series or Grouper, optional
            The groups, as in `groupby`: columns, index levels, or a label for each row. By default
            the result is one row, labelled "all".
        weights : label, array-like or Series, optional
            What each row's records weigh in all, those with a missing value included. By default
            a cell weighs what its records weigh, or 1 if it has no counts.
        plain : dict, optional
            For plain columns, "sum", "mean", "min", "max", "first" or "last".
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> people = pd.DataFrame({"state": "x", "town": list("aaab"), "owns": [1, 1, 1, 0]})
        >>> towns = pds.to_symbolic(people, "modal", by=["state", "town"], size="n")
        >>> towns.sym.pool("state").loc["x"].tolist()
        [ModalValue({0: 0.25, 1: 0.75}), np.int64(4)]
        """
        with using_threads(n_jobs):
            return pool_rows(self._frame, by, weights, plain)

    def pool_with(
        self,
        batch: pd.DataFrame,
        *,
        plain: Mapping[Any, Rule] | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Add a batch's records to those of this table, matching rows by label.

        Rows and columns of either table are kept. Make the batch with `to_symbolic(..., like=)`,
        so that both have the same bins.

        Parameters
        ----------
        batch : DataFrame
            A symbolic table with the same keys.
        plain : dict, optional
            For plain columns, "sum", "mean", "min", "max", "first" or "last". It is not needed for
            those that `to_symbolic` made, or for labels on which both tables agree.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame
            A new table; neither of the two is changed.

        Examples
        --------
        >>> monday = pd.DataFrame({"service": "api", "ms": [10, 20, 30]})
        >>> tuesday = pd.DataFrame({"service": ["api", "db"], "ms": [30_000, 5]})
        >>> stored = pds.to_symbolic(monday, by="service")
        >>> batch = pds.to_symbolic(tuesday, by="service", like=stored)
        >>> stored.sym.pool_with(batch)["ms"].sym.mean().to_dict()
        {'api': 7515.0, 'db': 5.0}
        """
        with using_threads(n_jobs):
            return pool_tables(self._frame, batch, plain)


class TableMethods(FrameMethods):
    """Parquet, wide and long tables."""

    def to_parquet(
        self, path: str | os.PathLike[str], *, index: bool | None = None, **options: Any
    ) -> None:
        """Write a Parquet file, whole or not at all, that also opens without this library.

        Parameters
        ----------
        path : str or path
            A local file. If writing fails, a file already there stays as it was.
        index : bool, optional
            Whether to store the index, as in `DataFrame.to_parquet`.
        **options
            Passed to `pyarrow.parquet.write_table`, such as `compression="zstd"`.

        Examples
        --------
        >>> df = pd.DataFrame({"pulse": pds.interval_array([44], [68])})
        >>> df.sym.to_parquet("pulse.parquet")
        >>> pd.read_parquet("pulse.parquet").equals(df)
        True
        """
        parquet.to_parquet(self._frame, path, index, **options)

    def to_wide(self) -> pd.DataFrame:
        """Spread each symbolic column over plain ones.

        An interval `x` gives `x_min` and `x_max`. The other kinds give a column `x(label)` for
        each category or each bin of the common grid: shares, or booleans for a set.
        `from_wide` and `from_bounds` gather them again, without the cells' counts.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> df = pd.DataFrame({"age": pds.histogram_array([0, 18, 65], [[1, 3]])})
        >>> df.sym.to_wide()
           age([0, 18))  age([18, 65])
        0          0.25           0.75
        """
        return wide.to_wide(self._frame)

    def to_long(self) -> pd.DataFrame:
        """List every interval, bin and category on a line of its own.

        A missing cell has one line with a blank share, and an empty set one with a share of 0.
        `from_long` gathers the lines again.

        Returns
        -------
        DataFrame
            The index (as `row` if it has no name) and the plain columns, then `variable`, `kind`,
            `lower`, `upper`, `category` and `share`. If any cells have counts, `cell_count`,
            `cell_weight`, `cell_squares` and `cell_missing` follow. Histograms that keep their
            range have it in `cell_min` and `cell_max`, and list their bins unclipped.

        Examples
        --------
        >>> df = pd.DataFrame({"age": pds.histogram_array([0, 18, 65], [[1, 3]])})
        >>> df.sym.to_long()
           row variable       kind  lower  upper  category  share
        0    0      age  histogram    0.0   18.0       NaN   0.25
        1    0      age  histogram   18.0   65.0       NaN   0.75
        """
        return long.to_long(self._frame)

    def infer_cells(self) -> pd.DataFrame:
        """Give each object column that holds cells of one kind its symbolic dtype back.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> df = pd.DataFrame({"pulse": pds.interval_array([44], [68]), "n": [3]})
        >>> df.T.T.sym.infer_cells()["pulse"].dtype
        symbolic[interval]
        """
        return infer_frame(self._frame).copy()


class FormatMethods(FrameMethods):
    """Text and other tools' formats."""

    def to_csv(
        self,
        path: str | os.PathLike[str],
        *,
        sep: str = ",",
        index: bool | None = None,
        counts: bool = True,
    ) -> None:
        """Write a CSV file, in the textbook notation, that `read_csv` reads back unchanged.

        A heading gets a note, as in `zip <str>`, where the cells alone would not give their type.
        Text that a spreadsheet would run as a formula gets an apostrophe in front.

        Parameters
        ----------
        path : path
            It is written whole or not at all, in UTF-8, and compressed if it ends in `.gz`,
            `.bz2` or `.zst`.
        sep : str, default ","
        index : bool, optional
            Whether to write the row labels. By default they are, unless they just count from 0.
        counts : bool, default True
            Whether cells that remember their records are followed by columns of those counts,
            such as `income <count>`.

        Examples
        --------
        >>> df = pd.DataFrame({"fuel": pds.set_array([["gas", "oil"]])}, index=["north"])
        >>> df.sym.to_csv("areas.csv")
        >>> pds.read_csv("areas.csv")
                     fuel
        north  {gas, oil}
        """
        write_csv(self._frame, path, sep, index, counts)

    def to_rsda(self, path: str | os.PathLike[str], *, sep: str = ";", decimal: str = ".") -> None:
        """Write a table for the R package RSDA, which `read_rsda` reads back unchanged.

        What the format cannot hold is an error: columns of text or times, and histograms whose
        rows have different bins.

        Parameters
        ----------
        path : path
            It is written whole or not at all, in UTF-8.
        sep : str, default ";"
        decimal : {".", ","}, default "."

        Examples
        --------
        >>> df = pd.DataFrame({"delay": pds.interval_array([-24], [14.5])}, index=["AA"])
        >>> df.sym.to_rsda("delays.csv")
        >>> pds.read_rsda("delays.csv")
                  delay
        AA  [-24, 14.5]
        """
        write_rsda(self._frame, path, sep, decimal)
