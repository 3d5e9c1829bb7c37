"""The one rule that gives a plain column of a CSV file its type, whole or a block at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, cleaned, matches, mostly
from pdsymbolic.io.csv.spelling import (
    DATE_LIKE,
    NUMBER_LIKE,
    TIME_TYPES,
    Spelling,
    read_dates,
    read_styled_numbers,
    unescaped,
    unit_of,
)
from pdsymbolic.io.notices import warn_caller

#: Missing among labels, in these letter cases only: Na, Nat and Null are names.
MISSING_LABELS = ("", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null")
#: From the narrowest to the widest.
LABEL_TYPES = (pa.bool_(), pa.int64(), pa.float64(), pa.date32(), *TIME_TYPES, pa.string())
FLAG = "(?i:true|false)"
#: What tables have in place of a number. Only the caller knows whether it means missing or zero.
_PLACEHOLDER = r"[[:punct:] …–—−·•]+|(?i:n\.?[ad]\.?|none|nil|missing|unknown|\(?x\)?)|#.+|\\N"
#: Digits that a number would not keep.
DIGITS = r"0[0-9]+|[-+]?[0-9]{19,}"
_CODE = r"[0-9]+\+|[0-9]+[A-Z]+|[A-Z][^ a-z]*[0-9].*"  # 5+, 12B, A12
_IP_ADDRESS = r"\.".join(["(?:1?[1-9]?[0-9]|1[0-9]{2}|2[0-5][0-9])"] * 4)
#: What most of a column is, is judged on about this many distinct values.
_SAMPLE = 1000


class Reading(NamedTuple):
    """What a column has shown so far. Later blocks may widen its type."""

    #: "labels", "numbers", "dates", or "open" while it has only blanks and placeholders.
    kind: str = "open"
    type: pa.DataType = pa.null()
    #: The currency or percent sign on its numbers.
    unit: str = ""


TEXT = Reading("labels", pa.string())


@dataclass
class ColumnReader:
    """Reads one column of files that are spelled alike."""

    name: object
    spelling: Spelling
    #: "values" (numbers or times), "labels", "text", or None for whatever it holds.
    use: str | None = None
    is_key: bool = False
    #: The column's fields, block by block, to settle what one block leaves open.
    blocks: Callable[[], Iterable[pa.Array]] = list
    #: The decimal mark or the format of dates, once a block has shown it.
    notation: str | None = None

    def classify(self, fields: pa.Array, before: Reading) -> Reading:
        """The reading of a column that also has these fields."""
        known = cleaned(fields).drop_null()
        reading = self._first_reading(known, before) if before.kind == "open" else before
        if reading.kind != "numbers":
            return reading
        may_be_codes = self.use is None and reading.type != pa.float64()
        if may_be_codes and _are_codes(known):
            return TEXT
        return reading._replace(unit=reading.unit or unit_of(known))

    def _first_reading(self, known: pa.Array, before: Reading) -> Reading:
        if self.use == "text":
            return TEXT
        distinct = pc.unique(known)
        sample = distinct[:: len(distinct) // _SAMPLE + 1]
        if self.use != "labels" and mostly(sample, NUMBER):  # the usual case, and a quick one
            return Reading("numbers", pa.int64())
        sample = sample.filter(~matches(sample, _PLACEHOLDER))
        if not len(sample):
            return Reading("numbers") if len(known) and self.use == "values" else before
        takes_dates = self.use != "labels" or self.spelling.options.dayfirst is not None
        if takes_dates and mostly(sample, DATE_LIKE):
            return Reading("dates", TIME_TYPES[0])
        if self.use == "labels" or matches(sample, FLAG).all():
            return Reading("labels", LABEL_TYPES[0])
        is_address = matches(sample, _IP_ADDRESS).all() and not self.spelling.options.thousands
        if self.use == "values" or (mostly(sample, NUMBER_LIKE) and not is_address):
            return Reading("numbers", pa.int64())
        return TEXT

    def convert(self, fields: pa.Array, reading: Reading) -> pa.Array:
        """The values, in the reading's type or the next wider one that holds them."""
        try:
            if reading.kind == "numbers":
                return self._numbers(cleaned(fields), reading)
            if reading.kind == "dates":
                texts = cleaned(fields)
                format = self._settled(self.spelling.date_format, texts)
                return read_dates(texts, format, TIME_TYPES[TIME_TYPES.index(reading.type) :])
        except ValueError as error:
            if self.use is None:
                error.args = (f"{error}. For labels, give the spec 'modal' or the kind 'text'",)
            raise
        if reading.kind == "labels" and reading != TEXT:
            texts = pc.utf8_trim_whitespace(_without(fields, "NA"))
            types = LABEL_TYPES[LABEL_TYPES.index(reading.type) :]
            typed = typed_labels(texts, types, self.spelling)
            if typed.type != pa.string():
                return typed
        if self.use == "values" and reading.kind == "open":
            return pa.nulls(len(fields))
        return self._text(fields, reading)

    def _settled(self, find: Callable[[pa.Array], str | None], texts: pa.Array) -> str | None:
        """The notation that the texts show, with a later block if they leave it open."""
        try:
            found = self.notation or find(texts)
        except ValueError:
            for fields in self.blocks():
                with contextlib.suppress(ValueError):
                    found = find(pa.concat_arrays([texts, cleaned(fields)]))
                    break
            else:
                raise
        self.notation = self.notation or found  # another thread may have been quicker
        return self.notation

    def _numbers(self, texts: pa.Array, reading: Reading) -> pa.Array:
        decimal = self._settled(self.spelling.decimal_of, texts) or "."
        numbers = pa.array(read_styled_numbers(texts, decimal, reading.unit), from_pandas=True)
        if reading.type != pa.float64() and matches(texts.drop_null(), f"[^{decimal}%A-z]*").all():
            for whole in pc.utf8_ltrim(texts, "+"), numbers:  # a float loses the 17th digit
                with contextlib.suppress(ValueError):
                    return whole.cast(pa.int64())
        return numbers

    def _text(self, fields: pa.Array, reading: Reading) -> pa.Array:
        """`NA` may be Namibia. In a key it stays, as a record without a key would be dropped."""
        labels = _without(fields)
        others = _without(fields, "NA")
        is_blank = others.null_count == len(others) and reading.type != pa.string()
        if self.spelling.noted:  # our writers put an apostrophe before the label
            labels = others
        elif not self.is_key and not self.spelling.options.keeps_na:
            if others.null_count > labels.null_count and (self.use or not is_blank):
                place = "the row labels" if self.name is None else f"column {self.name!r}"
                warn_caller(
                    f"the text 'NA' in {place} is taken as missing; give "
                    "na_values=[] if it is a label, or na_values='NA' if it is missing"
                )
            labels = others
        if is_blank and labels.null_count == len(labels):
            return pa.nulls(len(labels))
        return unescaped(labels).cast(pa.string())

    def is_text(self) -> bool:
        """Whether the column is text after all, when more than its first block is considered."""
        distinct = as_texts([])
        for fields in self.blocks():
            distinct = pc.unique(pa.concat_arrays([distinct, fields]))
            if len(distinct) > 100 * _SAMPLE:
                break
        return self.classify(distinct, Reading()) == TEXT


def _are_codes(known: pa.Array) -> bool:
    """Whether the numbers stand beside digits such as 007, or are whole and stand beside codes."""
    codes = known.filter(matches(known, f"{DIGITS}|{_CODE}"))
    return len(codes) > 0 and bool(
        matches(codes, DIGITS).any() or not matches(known, "-?[0-9]+[.,][0-9]+").any()
    )


def _without(fields: pa.Array, *missing: str) -> pa.Array:
    """Null for the usual spellings of a missing label, and for these."""
    spellings = as_texts([*MISSING_LABELS, *missing])
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(fields), spellings), None, fields)


def typed_labels(texts: pa.Array, types: Sequence[pa.DataType], spelling: Spelling) -> pa.Array:
    """The labels in the first of the types that loses no character of them, or else as text."""
    for type in types:
        with contextlib.suppress(ValueError):
            _exactly(texts.drop_null()[:20], type, spelling)  # a cast is slow to fail
            return _exactly(texts, type, spelling)
    return texts.cast(pa.string())


def _exactly(texts: pa.Array, type: pa.DataType, spelling: Spelling) -> pa.Array:
    """A cast that refuses `007`, `0x1A` and `2.50`. `2` and `2.0` are one number."""
    if type == pa.int64():
        return exact_integers(texts)
    if type == pa.float64() and matches(texts.drop_null(), f"{NUMBER}|-?inf").all():
        texts = pc.replace_substring(texts, spelling.decimal or ".", ".")
    values = texts.cast(type)
    if type == pa.float64():
        rewritten = texts.filter(pc.not_equal(as_texts(values), texts))
        if not matches(rewritten, r"-?(?:0|[1-9][0-9]{0,14})(?:\.0)?").all():
            raise ValueError("as numbers, the labels would lose characters")
    if type == pa.bool_() and not matches(texts.drop_null(), FLAG).all():
        raise ValueError("0 and 1 are no flags")
    return values


def exact_integers(texts: pa.Array) -> pa.Array:
    """Integers, with null for a blank, or a ValueError if one would be written otherwise."""
    unusual = pc.unique(texts.filter(pc.less(texts, "1")))  # blank, or led by a zero or a sign
    if not matches(unusual, "0?|-[1-9][0-9]*").all():
        raise ValueError("as numbers, the labels would lose characters")
    if matches(unusual, "").any():
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return texts.cast(pa.int64())
