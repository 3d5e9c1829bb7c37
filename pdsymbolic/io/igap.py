"""iGAP tables, whose cells are the text `lower,upper`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pdsymbolic.arrays.notation.blame import blaming
from pdsymbolic.arrays.notation.parsing import parse_cells
from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, cleaned, joined, matches, mostly
from pdsymbolic.io.delimited import Source, read_sheet
from pdsymbolic.io.text import IndexColumns, headings_of, read_table
from pdsymbolic.runtime.errors import about_column, require_columns

_BOUND = NUMBER.replace(",", "")
_PAIR = rf"{_BOUND}\s*,\s*{_BOUND}"


def from_igap(
    data: pd.DataFrame | Source,
    columns: Sequence[Hashable] | None = None,
    *,
    index_col: IndexColumns = None,
    sep: str | None = None,
    encoding: str = "utf-8",
    skiprows: int = 0,
) -> pd.DataFrame:
    """Turn cells such as `155.0,157.5` into intervals.

    Parameters
    ----------
    data : DataFrame, path or file
        A frame with text columns, or a delimited file.
    columns : list, optional
        The columns to convert. By default, those in which most cells are two numbers.
    index_col, sep, encoding, skiprows
        For a file, as in `read_csv`.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> pds.from_igap(pd.DataFrame({"length": ["0.13,0.99", "-1, 3"], "sex": ["F", "M"]}))
             length sex
    0  [0.13, 0.99]   F
    1       [-1, 3]   M
    """
    if not isinstance(data, pd.DataFrame):
        sheet = read_sheet(data, sep, None, encoding, skiprows)
        pairs = zip(headings_of(sheet, index_col), sheet.columns, strict=True)
        data = read_table(sheet, [h._replace(type="str") if has_pairs(c) else h for h, c in pairs])
    columns = [columns] if isinstance(columns, str) else columns
    require_columns(() if columns is None else columns, data.columns, "columns")
    result, found = data.copy(), False
    for place, (name, values) in enumerate(data.items()):
        is_text = infer_dtype(np.asarray(values[:100].dropna())) in ("string", "empty")
        if is_text and has_pairs(values.astype("string")) if columns is None else name in columns:
            with about_column(name):
                result.isetitem(place, read_pairs(values.astype("string"), data.index))
            found = True
    if not found and columns is None:
        raise ValueError("no column has cells such as '155.0,157.5'; for '[1, 2]', use read_csv")
    return result


def has_pairs(texts: Any) -> bool:
    """Whether most of the texts are numbers round a comma."""
    return mostly(cleaned(as_texts(texts)).drop_null(), rf"{NUMBER}\s*,\s*{NUMBER}")


def read_pairs(texts: Any, rows: pd.Index) -> Any:
    cells = cleaned(as_texts(texts))

    def build(part: slice) -> Any:
        if not matches(cells[part].drop_null(), _PAIR).all():
            raise ValueError("it is not two numbers round one comma; write as in 155.0,157.5")
        return parse_cells(joined("[", cells[part], "]"), "interval", ".")

    return blaming(build, len(cells), lambda row: cells[row].as_py() or "", rows)
