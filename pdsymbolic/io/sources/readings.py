"""The types that a CSV column of records can have, from the narrowest to the widest."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import DATE, as_texts, cleaned, mask_of, matches
from pdsymbolic.io.csv.fields import CODE, unescaped
from pdsymbolic.io.csv.spelling import (
    DATE_LIKE,
    PLACEHOLDER,
    NumberStyle,
    Spelling,
    exact_floats,
    exact_integers,
    looks_like_number,
    read_dates,
    read_styled_numbers,
)

#: Missing labels, in these letter cases only: Na and Nat are names.
MISSING_LABELS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null")
_FLAG = "(?i:true|false)"
_MOST = 0.8


class Style:
    """How one file spells one column. The first block that shows it settles it."""

    def __init__(self, spelling: Spelling, blocks: Callable[[], Iterator[pa.Array]]) -> None:
        self.spelling, self._blocks = spelling, blocks
        self.numbers: NumberStyle | None = None
        self.dates: str | None = None

    def settle(self, find: Callable[[pa.Array], Any], texts: pa.Array) -> Any:
        """What `find` makes of the texts, with the rest of the column if they leave it open."""
        try:
            return find(texts)
        except ValueError:
            for more in self._blocks():
                with contextlib.suppress(ValueError):
                    return find(pa.concat_arrays([as_texts(texts), cleaned(more)]))
            raise


class Reading(NamedTuple):
    """A type, and the conversion of trimmed texts to it, with a ValueError if one does not fit."""

    type: pa.DataType
    convert: Callable[[pa.Array, Style], pa.Array]


def _all_match(pattern: str, type: pa.DataType) -> Reading:
    def convert(texts: pa.Array, _: Style) -> pa.Array:
        if not matches(texts.drop_null(), pattern).all():
            raise ValueError(f"not every text is {type}")
        return pa.nulls(len(texts)) if pa.types.is_null(type) else texts.cast(type)

    return Reading(type, convert)


def _numbers(texts: pa.Array, style: Style) -> pa.Array:
    texts = cleaned(texts)
    style.numbers = style.numbers or style.settle(style.spelling.number_style, texts)
    return pa.array(read_styled_numbers(texts, style.numbers), from_pandas=True)


def _whole_numbers(texts: pa.Array, style: Style) -> pa.Array:
    numbers = _numbers(texts, style)
    if style.numbers and pc.any(pc.match_substring(texts, style.numbers.decimal)).as_py():
        raise ValueError("the numbers have decimals")
    return numbers.cast(pa.int64())


def _times(type: pa.DataType, texts: pa.Array, style: Style) -> pa.Array:
    texts = cleaned(texts)
    style.dates = style.dates or style.settle(style.spelling.date_format, texts)
    times = read_dates(texts, style.dates)
    if times.type.tz != type.tz and times.null_count < len(times):
        raise ValueError("only some of the times have a zone; give all of them one, or none")
    return times.cast(type)


def _float_labels(ending: str, texts: pa.Array, style: Style) -> pa.Array:
    pc.replace_substring(texts[:20], ",", ".").cast(pa.float64())  # most text fails here, cheaply
    return exact_floats(texts, style.spelling.decimal, ending)


NOTHING = _all_match("", pa.null())
TEXT = Reading(pa.string(), lambda texts, _: texts.cast(pa.string()))
INTEGER_LABELS = Reading(pa.int64(), lambda texts, _: exact_integers(texts))
INTEGERS, FLOATS = Reading(pa.int64(), _whole_numbers), Reading(pa.float64(), _numbers)
_FLAGS = _all_match(_FLAG, pa.bool_())
_TIME_TYPES = [pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns")]
TIMES = tuple(Reading(type, functools.partial(_times, type)) for type in _TIME_TYPES)
_LABELS = (
    _FLAGS,
    INTEGER_LABELS,
    *(Reading(pa.float64(), functools.partial(_float_labels, ending)) for ending in ("", ".0")),
    _all_match(DATE, pa.date32()),
    *(_all_match(f"{DATE}(?:[ T].*)?", type) for type in _TIME_TYPES),
    TEXT,
)
_UNDECIDED = _all_match(PLACEHOLDER, pa.string())


def first_readings(use: str | None) -> tuple[Reading, ...]:
    """The readings to try before any value has been seen."""
    by_use = {"labels": (NOTHING, *_LABELS), "text": (TEXT,), "values": (NOTHING,)}
    return by_use[use] if use else (NOTHING, _UNDECIDED)


def _readings_for(texts: pa.Array, use: str | None) -> tuple[Reading, ...]:
    """The readings of a column that is not known to hold labels, by what most of it is."""
    known = cleaned(texts).drop_null()
    known = known.filter(~matches(known, PLACEHOLDER))
    if len(known) and matches(known, _FLAG).all():
        return _FLAGS, TEXT
    if matches(known, DATE_LIKE).sum() > _MOST * len(known):
        return TIMES
    # Whole numbers may well be labels, as in 1, 2, 3+; numbers with decimals seldom are.
    share = 0.5 if matches(known, "-?[0-9]+[.,][0-9]+").any() else _MOST
    mostly_numbers = any(
        looks_like_number(some).sum() > share * len(some) for some in (known, pc.unique(known))
    )
    if use == "values" or (mostly_numbers and not matches(known, CODE).any()):
        return INTEGERS, FLOATS
    return (TEXT,)


def read_column(
    fields: pa.Array, readings: tuple[Reading, ...], use: str | None, style: Style
) -> tuple[pa.Array, tuple[Reading, ...]]:
    """The fields under the first reading that fits, and the readings from that one on."""
    with contextlib.suppress(ValueError):
        if (values := _as_written(fields, readings[0], style)) is not None:
            return values, readings
    coded = fields.dictionary_encode()
    texts = _labels(style.spelling.blanked(as_texts(coded.dictionary)))
    while True:
        try:
            values = readings[0].convert(texts, style)
            break
        except ValueError as error:
            if len(readings) == 1 and readings[0] not in (NOTHING, _UNDECIDED):
                if use is None:
                    error.args = (f"{error}. If it holds labels, give it the spec 'modal'",)
                raise
            readings = readings[1:] or _readings_for(texts.take(coded.indices), use)
    if values.type != pa.string():
        return values.take(coded.indices), readings
    recoded = values.dictionary_encode()
    codes = coded.indices if recoded.dictionary == values else recoded.indices.take(coded.indices)
    return pa.DictionaryArray.from_arrays(codes, recoded.dictionary, safe=False), readings


def _as_written(fields: pa.Array, reading: Reading, style: Style) -> pa.Array | None:
    """The usual columns, which need no cleaning."""
    if pa.types.is_dictionary(fields.type):
        texts = fields.dictionary
        clean = reading is TEXT and pc.utf8_ltrim(pc.utf8_trim_whitespace(texts), "'") == texts
        return fields if clean else None
    if reading is INTEGER_LABELS:
        return exact_integers(fields)
    return fields.cast(reading.type) if reading in TIMES and style.dates is None else None


def _labels(fields: pa.Array) -> pa.Array:
    """Trimmed, without the apostrophe that `to_csv` adds, and null for missing."""
    trimmed = pc.utf8_trim_whitespace(fields)
    missing = mask_of(pc.is_in(trimmed, as_texts(MISSING_LABELS)))
    return pc.if_else(missing, None, pc.coalesce(unescaped(fields), trimmed))
