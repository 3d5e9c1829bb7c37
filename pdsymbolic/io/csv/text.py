"""CSV files with cells in the textbook notation."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays import SymbolicDtype
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.arrays.notation import guess_kind
from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, cleaned, matches
from pdsymbolic.io.binned.vocabulary import TOTAL
from pdsymbolic.io.csv.columns import ColumnReader, Reading
from pdsymbolic.io.csv.counts import count_columns, find_counts, with_counts
from pdsymbolic.io.csv.delimited import DelimitedFile, Sheet, Source, read_sheet, write_sheet
from pdsymbolic.io.csv.fields import (
    Heading,
    chosen_types,
    frame_of,
    has_labels,
    has_notes,
    is_stored_text,
    read_fields,
    write_fields,
)
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.runtime.errors import about_column, require_columns

IndexColumns = int | str | Sequence[int | str] | None
_TEXT_DTYPES = ("str", "object")


def read_csv(
    source: Source,
    *,
    kinds: Mapping[str, Any] | None = None,
    index_col: IndexColumns = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    skiprows: int = 0,
    na_values: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """Read a delimited file whose cells are in the textbook notation.

    Titles above the header and blank rows are passed over. Plain columns are read as by
    `to_symbolic`.

    Parameters
    ----------
    source : path or file
        A name that ends in `.gz`, `.bz2` or `.zst` is decompressed.
    kinds : dict, optional
        "interval", "histogram", "modal", "set", "text" or a symbolic dtype for some columns. By
        default each column's cells decide.
    index_col : int, str, list or False, optional
        The columns of row labels. By default, a first column with no name, or the columns that
        `df.sym.to_csv` marked.
    sep : str, optional
        By default, whichever of comma, semicolon, tab and bar fits.
    decimal : {".", ","}, optional
        Needed only where the numbers leave it open, as `1,250` does.
    thousands : {",", ".", " ", "'"}, optional
        Likewise. With it, `$1,250.00` is a number also in a table of cells.
    encoding : str, default "utf-8"
    skiprows : int, default 0
        Lines to pass over, for a title that looks like a header.
    na_values : str or list of str, optional
        Further texts that stand for a missing value, such as `".."`. With `[]`, or a list
        that has `""`, the text `NA` is a label.
    dayfirst : bool, optional
        Whether `01/02/2024` is in February. With it, dates are times also in a table of cells.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import io
    >>> pds.read_csv(io.StringIO(";income;fuel\\nnorth;[23.7, 44.8];{gas, oil}"))
                 income        fuel
    north  [23.7, 44.8]  {gas, oil}
    """
    options = CsvOptions(sep, decimal, thousands, encoding, skiprows, na_values, dayfirst)
    sheet = without_sums(read_sheet(DelimitedFile(source, options)))
    headings = headings_of(sheet, index_col)
    chosen = chosen_types(kinds, [heading.name for heading in headings])
    headings = [h._replace(type=chosen.get(h.name, h.type)) for h in headings]
    keys = [heading.name for heading in headings if heading.labels and index_col is not None]
    return read_table(sheet, headings, keys)


def without_sums(sheet: Sheet) -> Sheet:
    """A spreadsheet's closing row of sums is blank under cells, where `to_csv` would write NA."""
    last = [column[-1].as_py().strip() for column in sheet.columns if len(column)]
    label = next(filter(None, last), "")
    if not TOTAL.fullmatch(label.lower().rstrip(":")):
        return sheet
    under_cells = [text for text, c in zip(last, sheet.columns, strict=True) if guess_kind(c)]
    if under_cells and not any(under_cells):
        return sheet._replace(columns=[column[:-1] for column in sheet.columns])
    if not under_cells and not has_notes(sheet.header):
        warn_caller(f"the last row, {label!r}, may add up the others; if so, drop it with [:-1]")
    return sheet


def headings_of(sheet: Sheet, index_col: IndexColumns) -> list[Heading]:
    """A heading for every column, with those of the row labels marked."""
    header = [""] * (len(sheet.columns) - len(sheet.header)) + sheet.header
    lone = (len(sheet.header), len(header), sheet.spelling.sep, index_col) == (1, 2, ",", None)
    if lone and all(matches(column, "-?[0-9]+").all() for column in sheet.columns):
        raise ValueError(
            "the commas may mark decimals or set off row labels; give sep=';' or index_col=0"
        )
    for text, column in zip(header, sheet.columns, strict=True):
        if text.strip()[-1:] in tuple("]}") and guess_kind(as_texts([text])) and guess_kind(column):
            raise ValueError(f"the header has the cell {text!r}; add a row of column names")
    headings = [Heading.read(text) for text in header]
    names = [heading.name for heading in headings]
    if index_col is None:
        labels = [k for k, h in enumerate(headings) if h.labels or (k, h.name) == (0, None)]
    elif index_col is False:
        labels = []
    else:
        keys = [index_col] if isinstance(index_col, int | str) else index_col
        require_columns(keys, [*names, *range(len(names))], "index_col")
        labels = [key if isinstance(key, int) else names.index(key) for key in keys]
    return [
        h._replace(labels=True)
        if k in labels
        else Heading(f"Unnamed: {k}" if h.name is None else h.name, False, h.type)
        for k, h in enumerate(headings)
    ]


def read_table(
    sheet: Sheet,
    headings: list[Heading],
    keys: Collection[object] = (),
    uses: Mapping[Any, str | None] | None = None,
    has_cells: bool = False,
) -> pd.DataFrame:
    """A frame from the columns of a sheet, whose columns of counts go into the cells."""
    types = []
    for heading, fields in zip(headings, sheet.columns, strict=True):
        kind = None if heading.type else guess_kind(fields)
        types.append(SymbolicDtype(kind).name if kind else heading.type or "")
    noted = has_notes(sheet.header)
    stored = noted or has_cells or any(type.startswith("symbolic[") for type in types)
    spelling = replace(sheet.spelling, stored=stored, noted=noted)
    counts = find_counts(headings, types)
    is_asked = spelling.options.thousands or spelling.options.dayfirst is not None
    # Only version 1, which had no counts, noted some types but not text that looks like numbers.
    is_version_1 = not counts and any(Heading.read(text).type for text in sheet.header)

    def read(k: int, rows: pd.Index | None) -> Any:
        name = headings[k].name
        use = "labels" if headings[k].labels else (uses or {}).get(name)
        reader = ColumnReader(name, spelling, use, name in keys)
        fields = sheet.columns[k]
        stays_text = stored and not (types[k] or is_asked) and is_stored_text(fields)
        if stays_text and not is_version_1:
            _warn_of_numbers(fields, reader)
        with about_column(name):
            values = read_fields(fields, "str" if stays_text else types[k] or None, reader, rows)
            if k not in counts:
                return values
            return with_counts(values, {part: read(at, rows) for part, at in counts[k].items()})

    levels = []
    for k, heading in enumerate(headings):
        if heading.labels:
            values = read(k, None)
            levels.append(pd.Index(values, dtype=values.dtype, name=heading.name))
    if len(levels) > 1:
        index = pd.MultiIndex.from_arrays(levels)
    else:
        index = levels[0] if levels else pd.RangeIndex(len(sheet.columns[0]))
    taken = {place for parts in counts.values() for place in parts.values()}
    places = [k for k, heading in enumerate(headings) if not heading.labels and k not in taken]
    names: list[Hashable] = [headings[k].name for k in places]
    return frame_of(names, [read(k, index) for k in places], index)


def _warn_of_numbers(fields: pa.Array, reader: ColumnReader) -> None:
    """For a column that stays text, as it must in case `to_csv` wrote it so without a note."""
    known = cleaned(fields).drop_null()
    odd = known.filter(~matches(known, NUMBER))
    if len(odd) and reader.classify(fields, Reading()).kind == "numbers":
        warn_caller(
            f"column {reader.name!r} is left as text because of {odd[0].as_py()!r}; to read "
            "numbers, give thousands= or na_values=, or to keep the text, give "
            f"kinds={{{reader.name!r}: 'text'}}"
        )


def write_csv(
    frame: pd.DataFrame, path: str | os.PathLike[str], sep: str, index: bool | None, counts: bool
) -> None:
    CsvOptions(sep=sep)  # checks it
    if frame.columns.nlevels > 1:
        raise ValueError("the columns have several levels; give each column one name first")
    frame = infer_frame(frame)
    labelled = has_labels(frame) if index is None else index or not frame.shape[1]
    levels = [frame.index.get_level_values(k) for k in range(frame.index.nlevels * labelled)]
    header = []
    columns = []
    for k, values in enumerate([*levels, *(column for _, column in frame.items())]):
        with about_column(values.name):
            heading, fields = write_fields(values, labels=k < len(levels), sep=sep)
        if fields.null_count and heading.type is None and str(values.dtype) in _TEXT_DTYPES:
            # Without a note, NA might be a label. A blank cannot, but a blank row is passed over.
            if all(str(dtype) in _TEXT_DTYPES for dtype in frame.dtypes):
                heading = heading._replace(type="str")
            else:
                fields = fields.fill_null("")
        evident = heading == Heading(None, True) and len(levels) == 1 and not frame.empty
        header.append("" if evident else str(heading))
        columns.append(fields)
        if counts and k >= len(levels):
            for counted, numbers in count_columns(heading, values.array):
                header.append(str(counted))
                columns.append(numbers)
    write_sheet(path, header, columns, sep)
