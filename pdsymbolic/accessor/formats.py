"""`df.sym`: Text and other tools' formats."""

from __future__ import annotations

import os

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.io.rsda import write_rsda
from pdsymbolic.io.text import write_csv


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
