"""iGAP tables, whose cells are the text `lower,upper`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pdsymbolic.arrays.notation.bad_rows import build_without_misprints
from pdsymbolic.arrays.notation.parsing import parse_cells
from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, cleaned, joined, matches, mostly
from pdsymbolic.io.csv.delimited import DelimitedFile, Sheet, Source, read_sheet
from pdsymbolic.io.csv.fields import Heading
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import NUMBER_LIKE
from pdsymbolic.io.csv.text import IndexColumns, headings_of, read_table, without_sums
from pdsymbolic.runtime.errors import about_column, listed, require_columns

_BOUND = NUMBER.replace(",", "")
_PAIR = rf"{_BOUND}\s*,\s*{_BOUND}"


def from_igap(
    data: pd.DataFrame | Source,
    columns: Sequence[Hashable] | None = None,
    *,
    index_col: IndexColumns = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    skiprows: int = 0,
    na_values: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Turn cells such as `155.0,157.5` into intervals.

    Parameters
    ----------
    data : DataFrame, path or file
        A frame with text columns, or a delimited file.
    columns : list, optional
        The columns to convert. By default, those in which most cells are two numbers.
    index_col, sep, decimal, thousands, encoding, skiprows, na_values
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
    columns = [columns] if isinstance(columns, str) else columns
    if not isinstance(data, pd.DataFrame):
        options = CsvOptions(sep, decimal, thousands, encoding, skiprows, na_values)
        sheet = without_sums(read_sheet(DelimitedFile(data, options)))
        headings = _pairs_as_text(sheet, headings_of(sheet, index_col), columns)
        data = read_table(sheet, headings, has_cells=True)
    require_columns(() if columns is None else columns, data.columns, "columns")
    result = data.copy()
    found = False
    for place, (name, values) in enumerate(data.items()):
        is_text = infer_dtype(np.asarray(values[:100].dropna())) in ("string", "empty")
        if is_text and has_pairs(values.astype("string")) if columns is None else name in columns:
            with about_column(name):
                result.isetitem(place, read_pairs(values.astype("string"), data.index))
            found = True
    if not found and columns is None:
        raise ValueError("no column has cells such as '155.0,157.5'; for '[1, 2]', use read_csv")
    return result


def _pairs_as_text(
    sheet: Sheet, headings: list[Heading], wanted: Sequence[Hashable] | None
) -> list[Heading]:
    """The headings, with the columns of pairs kept from being read as decimal numbers."""
    fields = {h.name: cleaned(c).drop_null() for h, c in zip(headings, sheet.columns, strict=True)}
    if wanted is None:
        wanted = [name for name, texts in fields.items() if has_pairs(texts)]
        unsure = [name for name in wanted if matches(fields[name], NUMBER_LIKE).all()]
        if sheet.spelling.sep != "," and 0 < len(unsure) < len(wanted):
            raise ValueError(
                f"the commas in {listed(unsure)} may mark decimals; "
                "name the columns of pairs with columns="
            )
    return [h._replace(type="str") if h.name in wanted else h for h in headings]


def has_pairs(texts: Any) -> bool:
    """Whether most of the texts are numbers round a comma."""
    return mostly(cleaned(as_texts(texts)).drop_null(), rf"{NUMBER}\s*,\s*{NUMBER}")


def read_pairs(texts: Any, rows: pd.Index, misprints: list[str] | None = None) -> Any:
    cells = cleaned(as_texts(texts))

    def build(kept: np.ndarray) -> Any:
        pairs = cells.take(kept)
        if not matches(pairs.drop_null(), _PAIR).all():
            raise ValueError("it is not two numbers round one comma; write as in 155.0,157.5")
        return parse_cells(joined("[", pairs, "]"), "interval", ".")

    return build_without_misprints(
        build, len(cells), lambda row: cells[row].as_py() or "", rows, misprints
    )
