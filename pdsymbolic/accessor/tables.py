"""`df.sym`: Parquet, wide and long tables."""

from __future__ import annotations

import os
from typing import Any

import pandas as pd

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.io import long, parquet, wide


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
            `cell_weight`, `cell_squares` and `cell_missing` follow.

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
