"""A column of any type as the fields of a text file, and back.

Where the fields alone would read back as another type, the heading says which: `zip <str>`.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, pandas_dtype

from pdsymbolic.arrays import SymbolicArray, SymbolicDtype
from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.arrays.elements import as_index
from pdsymbolic.arrays.notation import format_column, guess_kind, parse_column
from pdsymbolic.arrays.notation.bad_rows import build_or_name_row
from pdsymbolic.arrays.notation.formatting import format_categories
from pdsymbolic.arrays.notation.scalars import (
    MISSING,
    NUMBER,
    as_texts,
    cleaned,
    joined,
    mask_of,
    matches,
    mostly,
    read_bounds,
    read_categories,
    write_bounds,
)
from pdsymbolic.arrays.notation.spans import Spans
from pdsymbolic.io.binned.brackets import closed_bounds
from pdsymbolic.io.csv.spelling import (
    DATE_LIKE,
    PLACEHOLDER,
    Spelling,
    exact_floats,
    looks_like_number,
    read_dates,
    read_styled_numbers,
)
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.runtime.errors import choose, require_columns

# Text that a spreadsheet would run, or a reader trim or take for missing, follows an apostrophe.
_SPACE = r"\pZ\x09-\x0d\x1c-\x1f\x85"
_FRAGILE = rf"'*(?:[=+\-@{_SPACE}].*|.*[{_SPACE}]|(?i:{'|'.join(MISSING)}))"
_NOTE = re.compile(r"(?s)(?:(.*) )?<(?:((?i:index))(?:, |(?=>)))?([^<]*)>")
_LEVELS = re.compile(r"(?s)(category|ordered) (\{.*\})")
_DRESSED = (
    r"[-+]?[0-9]+(?:[\pZ,.'][0-9]{3})+(?:[.,][0-9]+)?"  # 1 234,5
    rf"|\({NUMBER}\)|{NUMBER}-|[-.．０-９]*[０-９]|#[A-Z/0]+[!?]"  # (5), 5-, wide digits, #DIV/0!
)
_INTEGER = r"[-+]?[0-9]+"
#: Digits that a number would not keep.
CODE = r"0[0-9]+|[-+]?[0-9]{19,}"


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


def escaped(texts: pa.Array) -> pa.Array:
    return pc.if_else(matches(texts, _FRAGILE), joined("'", texts), texts)


def unescaped(texts: pa.Array) -> pa.Array:
    """The inverse of `escaped`. Other texts are trimmed, and null if they spell missing."""
    plain = cleaned(texts)
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return plain
    return pc.if_else(matches(texts, "'" + _FRAGILE), pc.utf8_slice_codeunits(texts, 1), plain)


def read_names(fields: Sequence[str]) -> list[Any]:
    """Names from a header, where NA is a name like any other, and only a blank is None."""
    names = unescaped(as_texts(fields)).to_pylist()
    pairs = zip(names, fields, strict=True)
    return [field.strip() or None if name is None else name for name, field in pairs]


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
    frame.columns, frame.index = pd.Index(names, tupleize_cols=False), index
    return frame


def has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index says more than each row's position."""
    index = frame.index
    counts = index.dtype == np.int64 and index.equals(pd.RangeIndex(len(index)))
    return not counts or index.name is not None or not frame.shape[1]


def read_fields(fields: pa.Array, type: str, spelling: Spelling, rows: Any = None) -> Any:
    """An array of the given type. Errors call rows by their names in `rows`."""
    if type.startswith("symbolic["):
        decimal = "," if spelling.decimal == "," else spelling.options.decimal
        return parse_column(
            fields, pandas_dtype(type), decimal=decimal, rows=rows, read_labels=closed_bounds
        )
    texts = unescaped(fields)
    read: Callable[[pa.Array], Any] = functools.partial(_read_plain, type=type)
    if type == "date":
        format = spelling.date_format(texts)
        read = lambda part: read_dates(part, format).to_pandas().array  # noqa: E731
    elif type.lower().startswith(("float", "double")):
        style = spelling.number_style(texts)
        read = lambda part: pd.Series(read_styled_numbers(part, style)).astype(type).array  # noqa: E731
    return build_or_name_row(
        lambda part: read(texts[part]), len(texts), lambda row: fields[row].as_py() or "", rows
    )


def unnoted_type(fields: pa.Array, spelling: Spelling, labels: bool) -> str:
    """The type of a column whose heading gives none. Labels are numbers only if that is exact."""
    type, options = evident_type(fields), spelling.options
    if labels and type in ("int64", "Int64", "float64"):
        for ending in "", ".0":
            with contextlib.suppress(ValueError):
                exact_floats(cleaned(fields), spelling.decimal, ending)
                return type
        integers = matches(cleaned(fields).drop_null(), "0|-?[1-9][0-9]*").all()
        return type if integers else "str"
    if type == "str" and (options.thousands or options.dayfirst is not None):
        known = cleaned(fields).drop_null()
        if options.dayfirst is not None and mostly(known, DATE_LIKE):
            return "date"
        numbers = looks_like_number(known).all() and not matches(known, CODE).any()
        if options.thousands and numbers and not labels:
            return "float64"
    return type


def _odd_number(fields: pa.Array) -> str | None:
    """Among texts that are all numbers but for signs and placeholders, one that is not plain."""
    for known in (cleaned(some).drop_null() for some in (fields[:50], fields)):
        numbers = looks_like_number(known)
        if not (numbers | matches(known, PLACEHOLDER)).all() or matches(known, CODE).any():
            return None
    odd = known.filter(~matches(known, NUMBER))
    return odd[0].as_py() if numbers.any() and len(odd) else None


def warn_of_numbers(name: str | None, fields: pa.Array) -> None:
    """For a column that stays text, as it must in case `to_csv` wrote it so without a note."""
    if odd := _odd_number(fields):
        remedy = (
            "give thousands=" if looks_like_number(as_texts([odd]))[0] else "list it in na_values="
        )
        warn_caller(
            f"column {name!r} is left as text because of {odd!r}; to read numbers, {remedy}, "
            f"or to keep the text, give kinds={{{name!r}: 'text'}}"
        )


def evident_type(fields: pa.Array) -> str:
    """The type that needs no note. Stored files rely on these rules, so they must not change."""
    if kind := guess_kind(fields):
        return SymbolicDtype(kind).name
    texts = cleaned(fields)
    known = texts.drop_null()

    def every(pattern: str) -> bool:
        return bool(matches(known[:20], pattern).all() and matches(known, pattern).all())

    if not len(known):
        return "float64"
    if every("(?i:true|false)"):
        return "boolean" if texts.null_count else "bool"
    if not every(rf"{NUMBER}|(?i:[-+]?inf)"):
        # As text, numbers in a spreadsheet's display format would pass for labels unnoticed.
        dressed = every(rf"{NUMBER}|{_DRESSED}") and matches(known, NUMBER).any()
        return "float64" if dressed else "str"
    if matches(known, "0[0-9]+").any():
        return "str"  # codes such as 01001 keep their zeros
    if not every(_INTEGER):
        return "float64"
    if matches(known, r"[-+]?[0-9]{19,}").any():
        return "str"
    if not texts.null_count:
        return "int64"
    return "Int64" if matches(known, r"[-+]?[0-9]{16,}").any() else "float64"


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
    if type == "str" and pandas_dtype(type).kind == "O":  # pandas 3
        return pd.array(texts, dtype=type)
    dtype = pandas_dtype("object" if type == "str" else type)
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
    values: pd.Series | pd.Index, labels: bool = False, assumed: str | None = None
) -> tuple[Heading, pa.Array]:
    """A column's heading and fields, with null for missing.

    `assumed` is the type that the reader gives it by default, if not the evident one.
    """
    name = None if values.name is None else str(values.name)
    type, fields = _write(pd.Series(values, copy=False, dtype=values.dtype))
    heading = Heading(name, labels, type)
    evident = type == assumed if assumed else _reads_back(fields, type)
    return heading.brief() if evident else heading, fields


def _reads_back(fields: pa.Array, type: str) -> bool:
    """Whether the fields get this type with no note in their heading."""
    evident = evident_type(fields)
    if evident != type and evident.startswith("symbolic[") and type.startswith(evident[:-1]):
        return parse_column(fields, pandas_dtype(evident)).dtype.name == type
    return evident == type and not (type == "str" and _odd_number(fields))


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
