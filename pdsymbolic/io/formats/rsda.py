"""The tables of the R package RSDA: blocks of fields that start with $C, $I, $H, $M or $S."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import pandas_dtype

from pdsymbolic.arrays import (
    HistogramArray,
    IntervalArray,
    ModalArray,
    SetArray,
    SymbolicArray,
    SymbolicDtype,
    interval_array,
)
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.arrays.notation.bad_rows import build_or_name_row
from pdsymbolic.arrays.notation.formatting import format_categories
from pdsymbolic.arrays.notation.parsing import histograms_from_bins
from pdsymbolic.arrays.notation.scalars import (
    NUMBER,
    as_texts,
    cleaned,
    mask_of,
    matches,
    read_categories,
    read_numbers,
    write_bound,
    write_bounds,
)
from pdsymbolic.io.csv.columns import ColumnReader
from pdsymbolic.io.csv.delimited import DelimitedFile, Source, read_sheet, write_sheet
from pdsymbolic.io.csv.fields import (
    Heading,
    frame_of,
    has_labels,
    has_notes,
    read_fields,
    read_names,
    write_fields,
)
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import Spelling, escaped, read_styled_numbers, unit_of
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column

_MARKERS = {"interval": "$I", "histogram": "$H", "modal": "$M", "set": "$S"}
_MARKER = r"\s*\$[CIHMScihms](?:\.[0-9]+)?\s*"  # R numbers repeated names: $I.1
_BIN = re.compile(rf"[\[(]\s*({NUMBER})\s*:\s*({NUMBER})\s*[\])]")


def read_rsda(
    source: Source,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    skiprows: int = 0,
    na_values: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a table in the format of the R package RSDA.

    Row labels and categories are text. A `$H` block whose labels give no edges is read as modal.

    Parameters
    ----------
    source : path or file
    sep, decimal, thousands, encoding, skiprows, na_values
        As in `read_csv`.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import io
    >>> pds.read_rsda(io.StringIO("$I;delay;delay;$S;hub;JFK;LGA\\nAA;$I;-24;14,5;$S;2;1;0"))
              delay    hub
    AA  [-24, 14.5]  {JFK}
    """
    options = CsvOptions(sep, decimal, thousands, encoding, skiprows, na_values)
    header, columns, spelling = read_sheet(DelimitedFile(source, options))
    spelling = replace(spelling, sep=None, stored=True, noted=has_notes(header))
    marked = [place for place, text in enumerate(header) if re.fullmatch(_MARKER, text)]
    if not marked or marked[0] > 1:
        raise ValueError(
            f"the header starts with {header[:2]}, not a marker such as $I; "
            "give sep= or skiprows=, or use read_csv for cells such as [1, 2]"
        )
    if not header[-1].strip() and not marked[0]:  # a spreadsheet has padded the short header
        header = header[:-1]
    index = pd.RangeIndex(len(columns[0]))
    if marked[0] or len(header) < len(columns):
        heading = Heading.read(header[0]) if marked[0] else Heading(None)
        reader = ColumnReader(heading.name, spelling)
        labels = read_fields(columns[0], heading.type or "str", reader)
        index = pd.Index(labels, dtype=labels.dtype, name=heading.name)
        header = header[marked[0] :]
        columns = columns[1:]
    if len(header) != len(columns):
        raise ValueError("the rows have more fields than the header; give each block its names")
    names = []
    arrays = []
    start = 0
    while start < len(header):
        heading = Heading.read(header[start + 1] if start + 1 < len(header) else "")
        with about_column(heading.name):
            marker, stop = _block_at(header, columns, start, index)
            fields = columns[start + (1 if marker in ("$C", "$I") else 2) : stop]
            arrays.append(
                _read_block(marker, heading, header[start + 2 : stop], fields, spelling, index)
            )
        names.append(heading.name)
        start = stop
    return frame_of(names, arrays, index)


def _require(texts: pa.Array, pattern: str, cause: str, rows: pd.Index) -> None:
    def check(part: slice) -> None:
        if not matches(pc.unique(texts[part]), pattern).all():
            raise ValueError(cause)

    build_or_name_row(check, len(texts), lambda row: texts[row].as_py(), rows)


def _count(texts: pa.Array, rows: pd.Index) -> int:
    """The number of categories or bins, which every row repeats."""

    def read(part: slice) -> int:
        first, *others = np.unique(read_numbers(cleaned(pc.unique(texts[part]))))
        if others or not (first >= 0 and first.is_integer()):
            raise ValueError("every row needs the same count of categories or bins; correct it")
        return int(first)

    return build_or_name_row(read, len(texts), lambda row: texts[row].as_py(), rows)


def _block_at(
    header: list[str], columns: list[pa.Array], start: int, rows: pd.Index
) -> tuple[str, int]:
    """The marker of the block that starts at a field, and where the block stops."""
    if not re.fullmatch(_MARKER, header[start]) or start + 1 == len(header):
        raise ValueError(
            f"the header has {header[start]!r} where a marker such as $I and a name belong; "
            "check the count of the block before it"
        )
    marker = header[start].strip()[:2].upper()
    cause = f"the header has {marker} here; correct the row"
    _require(columns[start], rf"\s*(?i:\{marker})(?:\.[0-9]+)?\s*", cause, rows)
    if marker in ("$C", "$I"):
        count = int(marker == "$I")
    elif len(rows):
        count = _count(columns[start + 1], rows)
    else:
        later = [bool(re.fullmatch(_MARKER, text)) for text in header[start + 2 :]]
        count = [*later, True].index(True)
    if start + 2 + count > len(header):
        raise ValueError(f"the {marker} block runs past the end of the row; complete it")
    return marker, start + 2 + count


def _read_block(
    marker: str,
    heading: Heading,
    labels: list[str],
    fields: list[pa.Array],
    spelling: Spelling,
    rows: pd.Index,
) -> Any:
    if marker == "$C":
        reader = ColumnReader(heading.name, spelling, "values")
        return read_fields(fields[0], heading.type or "float64", reader, rows)
    names = [name or "" for name in read_names(labels)]
    dtype = pandas_dtype(heading.type or "object")
    typed = isinstance(dtype, SymbolicDtype) and not dtype.has_default_element
    if typed:
        names = list(read_categories(names))
    width = len(fields)
    flat = cleaned(pa.concat_arrays([as_texts([]), *fields]))
    texts = flat.take(np.arange(len(flat)).reshape(width, len(rows)).T.ravel())
    numbered = all(re.fullmatch(r"(?i)E[0-9]+(\.[0-9]+)?", label.strip()) for label in labels)
    if marker == "$S" and numbered and not matches(texts.drop_null(), "[01](?:[.,]0*)?").all():
        return _listed_sets(texts, len(rows), width)
    decimal = spelling.decimal_of(texts) or "."
    unit = unit_of(texts)

    def build(part: slice) -> Any:
        numbers = read_styled_numbers(texts[part.start * width : part.stop * width], decimal, unit)
        return _cells(marker, names, numbers.reshape(part.stop - part.start, width))

    array = build_or_name_row(
        build, len(rows), lambda row: " ".join(f[row].as_py() for f in fields), rows
    )
    return array.with_element(dtype.element) if typed else array


def _listed_sets(members: pa.Array, count: int, width: int) -> Any:
    """The older $S, which has the members themselves in place of flags."""
    encoded = members.drop_null().dictionary_encode()
    offsets = ragged.offsets_of(mask_of(members.is_valid()).reshape(count, width).sum(axis=1))
    codes = encoded.indices.to_numpy()
    categories = encoded.dictionary.to_pylist()
    return SetArray.from_entries(offsets, codes, categories, missing=np.diff(offsets) == 0)


def _cells(marker: str, names: list[Any], numbers: np.ndarray) -> Any:
    if marker == "$I":
        return interval_array(*numbers.T)
    categories = pd.Index(names, dtype=object)
    if marker == "$S":
        missing = np.isnan(numbers).all(axis=1) & bool(names)
        if not np.isin(numbers[~missing], (0, 1)).all():
            raise ValueError("a set's flags are 0 or 1; correct them, or mark the block $M")
        return SetArray.from_matrix(np.nan_to_num(numbers), categories, missing)
    if marker == "$H":
        bins = [match.groups() for name in names if (match := _BIN.fullmatch(name))]
        if len(bins) == len(names):
            edges = read_numbers(as_texts([edge for pair in bins for edge in pair]))
            lower, upper = (np.tile(edges[side::2], len(numbers)) for side in (0, 1))
            offsets = ragged.even_offsets(*numbers.shape)
            return histograms_from_bins(offsets, lower, upper, numbers.ravel())
        if bins:
            raise ValueError(f"only some of the bins {names} have edges; write each as [0 : 15]")
        if not categories.is_unique:
            categories = pd.Index([f"bin {k + 1}" for k in range(len(names))])
    return ModalArray.from_matrix(numbers, categories)


def write_rsda(frame: pd.DataFrame, path: str | os.PathLike[str], sep: str, decimal: str) -> None:
    CsvOptions(sep, decimal)  # checks them
    if sep == decimal:
        raise ValueError(f"sep and decimal are both {sep!r}; use sep=';'")
    if frame.index.nlevels > 1 or frame.columns.nlevels > 1 or not frame.shape[1]:
        raise ValueError("RSDA needs columns, and one level of labels; join the levels as text")
    header = []
    columns = []
    if has_labels(frame):
        heading, labels = write_fields(frame.index, labels=True, assumed="str")
        if labels.null_count:  # without a note, NA might be a label
            heading = heading._replace(type=heading.type or "str")
        if heading.type or (heading.name or "").startswith("$"):
            header.append(str(heading))
        elif heading.name is not None or not len(frame):
            header.append(str(heading._replace(labels=heading.name is None)))
        columns.append(labels)
    for name, values in infer_frame(frame).items():
        with about_column(name):
            names, constants, numbers = _write_block(values)
        header += names
        columns += [pa.repeat(as_texts([text])[0], len(frame)) for text in constants]
        columns += [pc.replace_substring(fields, ".", decimal) for fields in numbers]
    write_sheet(path, header, columns, sep, decimal)


def _write_block(values: pd.Series) -> tuple[list[str], list[str], list[pa.Array]]:
    """A block's header, the fields that start every row of it, and its columns of numbers."""
    array: Any = values.array
    if not isinstance(array, SymbolicArray):
        if values.dtype.kind not in "iuf":
            raise TypeError(
                f"RSDA has no block for {values.dtype} values; move them to the index, or "
                "convert them, as with astype('symbolic[set]')"
            )
        heading, fields = write_fields(values, assumed="float64")
        return ["$C", str(heading)], ["$C"], [fields]
    heading = Heading(str(values.name), type=array.dtype.name)
    return _write_cells(array, heading.brief() if array.dtype.has_default_element else heading)


def _write_cells(array: Any, heading: Heading) -> tuple[list[str], list[str], list[pa.Array]]:
    marker = _MARKERS[array.kind]
    usual = array.dtype.has_default_element
    if isinstance(array, IntervalArray):
        if not usual:
            raise TypeError("RSDA's intervals hold numbers, not times; convert them, or use to_csv")
        return [marker, str(heading), str(heading)], [marker], [*map(write_bounds, array.numbers())]
    if isinstance(array, HistogramArray):
        labels, matrix = _bins(array)
    else:
        categories = array.categories.tolist()
        labels = escaped(as_texts(categories) if usual else format_categories(categories))
        labels = labels.to_pylist()
        matrix = array.dense(array.masses())
        if not labels:  # without a field, a missing set would look empty
            labels = ["none"]
            matrix = np.zeros((len(array), 1))
    matrix[array.isna()] = np.nan
    numbers = [write_bounds(column) for column in matrix.T]
    return [marker, str(heading), *labels], [marker, str(len(labels))], numbers


def _bins(array: Any) -> tuple[list[str], np.ndarray]:
    offsets, edges = array.grids()
    grid = edges[: offsets[1]] if len(edges) else np.array([0.0, 1.0])
    if (np.diff(offsets) != len(grid)).any() or (edges.reshape(-1, len(grid)) != grid).any():
        raise ValueError(
            "its rows have different bins, and RSDA has one set of bins a column; keep every "
            "distribution with s.sym.to_histogram(bins=s.sym.edges), or use to_csv"
        )
    matrix = np.empty((len(array), len(grid) - 1))
    matrix[~array.isna()] = array.shares().reshape(-1, len(grid) - 1)
    return [f"[{low} : {high}]" for low, high in pairwise(map(write_bound, grid.tolist()))], matrix
