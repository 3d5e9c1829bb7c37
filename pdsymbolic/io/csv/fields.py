"""A column of any type as the fields of a text file, and back.

Where the fields alone would read back as another type, the heading says which: `zip <str>`.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, pandas_dtype

from pdsymbolic.arrays import SymbolicArray, SymbolicDtype
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, KINDS
from pdsymbolic.arrays.elements import as_index
from pdsymbolic.arrays.notation import format_column, guess_kind, parse_column
from pdsymbolic.arrays.notation.bad_rows import build_or_name_row
from pdsymbolic.arrays.notation.formatting import format_categories
from pdsymbolic.arrays.notation.scalars import (
    NUMBER,
    as_texts,
    cleaned,
    joined,
    mask_of,
    matches,
    read_bounds,
    read_categories,
    write_bounds,
)
from pdsymbolic.arrays.notation.spans import Spans
from pdsymbolic.io.binned.brackets import closed_bounds
from pdsymbolic.io.csv.columns import DIGITS, FLAG, TEXT, ColumnReader, Reading
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import Spelling, escaped, unescaped
from pdsymbolic.runtime.errors import choose, require_columns

_NOTE = re.compile(r"(?s)(?:(.*) )?<(?:((?i:index))(?:, |(?=>)))?([^<]*)>")
_LEVELS = re.compile(r"(?s)(category|ordered) (\{.*\})")
_EVIDENT = ("str", "int64", "float64", "bool", "boolean")
_OF_LABELS = ("symbolic[modal]", "symbolic[set]")
_CELL = r"^\s*[{(]"  # how such a cell starts, unlike a bare label
_INTEGER = r"[-+]?[0-9]+"
_GROUPED = r"[-+]?[0-9]+(?:[\pZ,.'][0-9]{3})+(?:[.,][0-9]+)?"  # 1 234,5


class Heading(NamedTuple):
    """A column's name, whether it holds row labels, and its type if that is not evident."""

    name: str | None
    labels: bool = False
    type: str | None = None

    @classmethod
    def read(cls, text: str) -> Heading:
        note = _NOTE.fullmatch(text.strip())
        if note and (_is_type(note[3]) or (note[2] and not note[3])):
            return cls(read_names([note[1] or ""])[0], bool(note[2]), note[3] or None)
        return cls(read_names([text])[0])

    def brief(self) -> Heading:
        """Without the type, unless the end of the name would then be taken for one."""
        return self if _NOTE.fullmatch(self.name or "") else self._replace(type=None)

    def __str__(self) -> str:
        name = "" if self.name is None else escaped(as_texts([self.name]))[0].as_py()
        note = ", ".join(filter(None, ["index" * self.labels, self.type]))
        return f"{name} <{note}>".lstrip() if note else name


def _is_type(text: str) -> bool:
    if text in ("str", "mixed") or _LEVELS.fullmatch(text):
        return True
    # Full names only, as `Length <m>` gives a unit and not numpy's code for timedelta.
    if re.fullmatch(r"(?i:u?int|float)[0-9]+|bool|boolean|object|string|\w+\[.+\]", text):
        with contextlib.suppress(TypeError, ValueError, NotImplementedError):
            return bool(pandas_dtype(text).name)
    return False


def has_notes(header: Sequence[str | None]) -> bool:
    """Whether a header has notes, as only our writers make them."""
    return any(
        heading.labels or heading.type for heading in map(Heading.read, filter(None, header))
    )


def read_names(fields: Sequence[str]) -> list[Any]:
    """Names from a header, where NA is a name like any other, and only a blank is None."""
    names = unescaped(as_texts(fields)).to_pylist()
    return [name if field.strip() else None for name, field in zip(names, fields, strict=True)]


def chosen_types(kinds: Mapping[Any, Any] | None, names: Sequence[Hashable]) -> dict[Any, str]:
    """The type that a user's `kinds=` asks of each column that it names."""
    require_columns(kinds or (), names, "kinds")
    chosen = {}
    for name, kind in (kinds or {}).items():
        if not str(kind).startswith("symbolic["):
            kind = choose("kind", kind, (*KINDS, "text"))
            kind = "str" if kind == "text" else SymbolicDtype(kind)
        chosen[name] = str(kind)
    return chosen


def frame_of(names: Sequence[Hashable], columns: Sequence[Any], index: pd.Index) -> pd.DataFrame:
    """A frame from columns by position, as files may repeat a name."""
    series = (pd.Series(column, dtype=column.dtype, copy=False) for column in columns)
    frame = pd.DataFrame(dict(enumerate(series)), index=pd.RangeIndex(len(index)), copy=False)
    frame.columns = pd.Index(names, tupleize_cols=False)
    frame.index = index
    return frame


def has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index says more than each row's position."""
    index = frame.index
    counts = index.dtype == np.int64 and index.equals(pd.RangeIndex(len(index)))
    return not counts or index.name is not None or not frame.shape[1]


def read_fields(fields: pa.Array, type: str | None, reader: ColumnReader, rows: Any = None) -> Any:
    """An array of the given type, or else the one that the fields show.

    Errors call rows by their names in `rows`.
    """
    spelling = reader.spelling
    if type and type.startswith("symbolic["):
        dtype = pandas_dtype(type)
        is_bare = type in _OF_LABELS and not pc.any(pc.match_substring_regex(fields, _CELL)).as_py()
        if is_bare and (labels := reader.convert(fields, TEXT)).null_count < len(fields):
            return ARRAY_TYPES[dtype.cell_kind].from_labels(_as_pandas(labels))
        decimal = "," if spelling.decimal == "," else spelling.options.decimal
        return parse_column(fields, dtype, decimal=decimal, rows=rows, read_labels=closed_bounds)
    is_float = (type or "").lower().startswith(("float", "double"))
    if is_float:
        reading = reader.classify(fields, Reading("numbers", pa.float64()))
    else:
        reading = TEXT if type else reader.classify(fields, Reading())

    def build(part: slice) -> Any:
        if type and type != "str" and not is_float:
            is_missing = cleaned(fields[part]).is_null()
            return _read_plain(pc.if_else(is_missing, None, unescaped(fields[part])), type)
        values = _as_pandas(reader.convert(fields[part], reading))
        return pd.Series(values).astype(type).array if is_float else values

    return build_or_name_row(build, len(fields), lambda row: fields[row].as_py() or "", rows)


def is_stored_text(fields: pa.Array) -> bool:
    """Whether format versions 1 and 2 wrote such text without a note. This must not change."""
    known = cleaned(fields).drop_null()
    plain = matches(known, rf"{NUMBER}|(?i:[-+]?inf)")
    if plain.all():
        return bool(matches(known, DIGITS).any())
    is_grouped = plain.any() and matches(known.filter(~plain), _GROUPED).all()
    return not (is_grouped or matches(known, FLAG).all())


def _as_pandas(values: pa.Array) -> Any:
    """Gaps make floats of integers, as in pandas, unless that could lose a digit."""
    type = values.type
    if type == pa.null():
        return np.full(len(values), np.nan)
    if values.null_count and type == pa.bool_():
        return pd.BooleanDtype().__from_arrow__(values)
    if values.null_count and type == pa.int64() and matches(as_texts(values), "-?[0-9]{16,}").any():
        return pd.Int64Dtype().__from_arrow__(values)
    series = values.to_pandas(date_as_object=False)
    # Before pandas 3, text comes as objects, with None for missing.
    return series.to_numpy(na_value=np.nan) if series.dtype == "object" else series.array.copy()


def _read_plain(texts: pa.Array, type: str) -> Any:
    if levels := _LEVELS.fullmatch(type):
        categories = _read_levels(levels[2])
        codes = pc.index_in(texts, _level_fields(categories))
        if codes.null_count > texts.null_count:
            raise ValueError("it is not among the categories in the heading; add it there")
        return pd.Categorical.from_codes(codes.fill_null(-1), categories, levels[1] == "ordered")
    if type == "mixed":
        encoded = texts.dictionary_encode()
        values = np.append(read_categories(encoded.dictionary.to_pylist()), np.nan)
        return values[encoded.indices.fill_null(-1).to_numpy()]
    dtype = pandas_dtype(type)
    try:
        if dtype.kind in "iub":
            target = pa.from_numpy_dtype(getattr(dtype, "numpy_dtype", dtype))
            values = pc.utf8_ltrim(texts, "+").cast(target)
            if isinstance(dtype, np.dtype) and not values.null_count:
                return np.array(values)
            return pd.Series(pd.arrays.ArrowExtensionArray(values)).astype(dtype).array
        if dtype.kind in "mM" and texts.null_count < len(texts):
            return read_bounds(texts).astype(dtype).array
        objects = np.where(mask_of(texts.is_null()), np.nan, texts.to_numpy(zero_copy_only=False))
        return objects if dtype == "object" else pd.array(objects, dtype=dtype)
    except (pa.ArrowInvalid, TypeError, OverflowError, NotImplementedError):
        raise ValueError(f"it is not {type}, as the heading says; correct one of them") from None


def _read_levels(listing: str) -> pd.Index:
    tokens = Spans.of(as_texts([listing])).inside().split(b",")[1].texts()
    return pd.Index(read_categories(tokens.to_pylist()).tolist())


def _level_fields(categories: pd.Index) -> pa.Array:
    fields = [str(category) for category in categories.tolist()]
    distinct = len(set(fields)) == len(fields)
    return as_texts(fields) if distinct else format_categories(categories.tolist())


def write_fields(
    values: pd.Series | pd.Index, labels: bool = False, assumed: str | None = None, sep: str = ","
) -> tuple[Heading, pa.Array]:
    """A column's heading and fields, with null for missing.

    `assumed` is the type that the reader gives it by default, if not the evident one.
    """
    name = None if values.name is None else str(values.name)
    type, fields = _write(pd.Series(values, copy=False, dtype=values.dtype))
    heading = Heading(name, labels, type)
    evident = type == assumed if assumed else _reads_back(fields, heading, sep)
    return heading.brief() if evident else heading, fields


def _reads_back(fields: pa.Array, heading: Heading, sep: str) -> bool:
    """Whether the fields get the heading's type without a note, whatever the other columns are."""
    type = heading.type or ""
    if kind := guess_kind(fields):
        usual = SymbolicDtype(kind)
        is_alike = type.startswith(usual.name[:-1])
        return type == usual.name or (is_alike and parse_column(fields, usual).dtype.name == type)
    if type.lower() not in _EVIDENT or (type != "str" and is_stored_text(fields)):
        return False
    spelling = Spelling(CsvOptions(), sep, noted=True)
    reader = ColumnReader(heading.name, spelling, "labels" if heading.labels else None)
    try:
        values = reader.convert(fields, reader.classify(fields, Reading()))
    except ValueError:
        return False
    return type == ("str" if values.type == pa.string() else _as_pandas(values).dtype.name)


def _write(values: pd.Series) -> tuple[str, pa.Array]:
    dtype = values.dtype
    if isinstance(values.array, SymbolicArray):
        return dtype.name, format_column(values.array)
    if isinstance(dtype, pd.CategoricalDtype):
        return _write_categorical(values.array)
    if dtype.kind in "iub":
        return dtype.name, pc.utf8_capitalize(as_texts(values))
    if dtype.kind == "f":
        numbers = write_bounds(values.to_numpy(np.float64, na_value=np.nan))
        return dtype.name, pc.if_else(matches(numbers, _INTEGER), joined(numbers, ".0"), numbers)
    if dtype.kind in "mM":
        return str(dtype), escaped(write_bounds(as_index(values)))
    if dtype == "object" and infer_dtype(values) not in ("string", "empty"):
        known = values.notna().to_numpy()
        fields = format_categories(values[known].tolist())
        return "mixed", escaped(fields.take(pa.array(np.cumsum(known) - 1, mask=~known)))
    if not _is_type(dtype.name) or isinstance(dtype, pd.IntervalDtype):
        raise TypeError(f"{dtype} values have no notation; convert them with astype")
    usual = dtype == pd.Series(["text"]).dtype
    return "str" if usual else dtype.name, escaped(as_texts(values.astype("string")))


def _write_categorical(values: pd.Categorical) -> tuple[str, pa.Array]:
    categories = values.categories
    if isinstance(categories, pd.IntervalIndex | pd.PeriodIndex):
        categories = categories.astype(str)
    tokens = (  # the last < in a heading must be the one that opens its note
        json.dumps(category).replace("<", r"\u003c") if "<" in token else token
        for category, token in zip(
            categories, format_categories(categories.tolist()).to_pylist(), strict=True
        )
    )
    type = f"{'ordered' if values.ordered else 'category'} {{{', '.join(tokens)}}}"
    codes = pa.array(values.codes, mask=values.codes < 0)
    return type, escaped(_level_fields(categories)).take(codes)
