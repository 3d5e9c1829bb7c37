"""Numbers and dates as a file spells them: read where one reading fits, and else refused."""

from __future__ import annotations

import contextlib
import datetime
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import (
    DATE,
    as_texts,
    cleaned,
    joined,
    mask_of,
    matches,
)
from pdsymbolic.io.csv.options import CsvOptions

_GAP = r"\pZ'’"
#: A number under each decimal mark. Thousands may be set off, also in India's way.
_NUMBER = {
    mark: rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{other}{_GAP}][0-9]{{3}})+"
    rf"|(?:{other}[0-9]{{2}})+{other}[0-9]{{3}}))(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(?:[eE][-+]?[0-9]+)?"
    for mark, other in [(".", ","), (",", r"\.")]
}
_INFINITY = "(?i:[-+]?inf(?:inity)?)"
_UNIT = r"\pZ*(?P<unit>[\p{Sc}%])\pZ*"
_YEAR = "(?:[0-9]{2}){1,2}"
_DAY, _MONTH = "[0-9]{1,2}", r"[^\x00-@]{3,9}"  # letters, but far quicker to compile
#: What looks like a date, with or without a time.
DATE_LIKE = (
    rf"(?:[0-9]{{4}}[-./]{_DAY}[-./]{_DAY}|{_DAY}(?:[-./]{_DAY}[-./]|[- ]{_MONTH}[- ]){_YEAR}"
    rf"|{_MONTH} {_DAY}, [0-9]{{4}})(?:[ T][0-9]{{1,2}}:[-+0-9:. APMZapm]*)?"
)
#: What tables have in place of a number. Only the caller knows whether it means missing or zero.
PLACEHOLDER = r"[[:punct:] …–—−·•]+|(?i:n\.?[ad]\.?|none|nil|missing|unknown|\(?x\)?)|#.+|\\N"
_DAYS = [
    *(gap.join(order) for gap in "/.-" for order in ("dmY", "mdY", "dmy", "mdy", "Ymd")),
    *("d b Y", "d B Y", "d-b-Y", "d-b-y", "b d, Y", "B d, Y"),
]
_DATE_FORMATS = [
    "".join(f"%{letter}" if letter.isalpha() else letter for letter in day + time)
    for day in _DAYS
    for time in ("", " H:M", " H:M:S", " I:M p", " I:M:S p")
]


class NumberStyle(NamedTuple):
    """A column's decimal mark, and the currency or percent sign on its numbers."""

    decimal: str
    unit: str = ""


@dataclass(frozen=True)
class Spelling:
    """What is known of a file, to settle what a column leaves open.

    Methods take trimmed texts, with null for missing. `sep` is None where the format says which
    fields are numbers. `sample` gives the start of each column.
    """

    options: CsvOptions
    sep: str | None = None
    sample: Callable[[], Sequence[pa.Array]] = list

    @functools.cached_property
    def decimal(self) -> str | None:
        """The mark that the caller gave, or else the only one that any column of numbers shows."""
        if given := self.options.decimal_mark:
            return given
        columns = (_split_unit(cleaned(self.blanked(t)).drop_null())[0] for t in self.sample())
        numbers = [texts for texts in columns if matches(texts, "|".join(_NUMBER.values())).all()]
        shown = {*_marks_shown(pa.concat_arrays([as_texts([]), *numbers]))}
        return shown.pop() if len(shown) == 1 and shown != {self.sep} else None

    def blanked(self, texts: pa.Array) -> pa.Array:
        """Any texts, with a blank for each of the caller's `na_values`."""
        if not (missing := self.options.missing):
            return texts
        listed = as_texts([*missing, *(f"{text}{mark}0" for text in missing for mark in ".,")])
        return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(texts), listed), "", texts)

    def number_style(self, texts: pa.Array) -> NumberStyle | None:
        """How a column's numbers are written; None if they have no marks to show it."""
        texts, unit = _split_unit(texts.drop_null())
        marked = texts.filter(pc.or_(*(pc.match_substring(texts, mark) for mark in ".,")))
        shown = _marks_shown(marked[:200]) or _marks_shown(marked)
        given = self.options.decimal_mark
        if "." in shown and not (given == "," and "," in shown):
            return NumberStyle(".", unit)
        if shown and self.sep == "," and not given:
            raise ValueError(
                f"the comma in {shown[',']!r} may mark decimals or two bounds; give decimal=',', "
                "read the column as labels or text, or use from_igap"
            )
        if shown:
            return NumberStyle(given or ",", unit)
        unclear = marked.filter(matches(marked, _NUMBER["."]))  # such as 1,250 or 1.250
        if not len(unclear):
            return NumberStyle(given or ".", unit) if unit else None
        example = unclear[mask_of(pc.match_substring(unclear, ",")).argmax()].as_py()
        mark = "," if "," in example else "."
        # Programs write 1.25 beside 950, or 1.250 beside 950.000, but not 1.250 beside 950.
        oddities = (len(marked) < len(texts)) + pc.any(pc.ends_with(unclear, "0")).as_py()
        if given or (self.decimal and (self.decimal == "," or mark == "," or oddities < 2)):
            return NumberStyle(given or self.decimal or ".", unit)
        # Where fields are not separated by commas, one oddity is doubt enough.
        if mark == "." and oddities < (2 if self.sep in (",", None) else 1):
            return NumberStyle(".", unit)
        raise ValueError(
            f"the {mark!r} in {example!r} may mark decimals or thousands; "
            f"give decimal={mark!r} or thousands={mark!r}"
        )

    def date_format(self, texts: pa.Array) -> str | None:
        """The format of a column's dates; None for ISO 8601."""
        dates = pc.unique(texts).drop_null()
        dates = dates.filter(matches(dates, DATE_LIKE))
        if not len(dates) or matches(dates[:1], f"{DATE}(?:.[0-9]{{2}}:[^MmpP]*)?").all():
            return None
        example, dayfirst = dates[0].as_py(), self.options.dayfirst
        barred = {None: (), True: ("%m",), False: ("%d/", "%d.", "%d-%m")}[dayfirst]
        formats = [f for f in _DATE_FORMATS if not f.startswith(barred) and _fits(example, f)]
        readings = {format: _parse_dates(dates, format) for format in formats}
        fewest = min((times.null_count for times in readings.values()), default=0)
        formats = [format for format in formats if readings[format].null_count == fewest]
        if dayfirst is None and formats and "%y" in formats[0]:
            raise ValueError(
                f"the date {example!r} has no century; write it as 2020-12-31, or give "
                "dayfirst=True or dayfirst=False to read years from 1969 to 2068"
            )
        if any(readings[format] != readings[formats[0]] for format in formats):
            raise ValueError(
                f"the date {example!r} may start with its day or its month; "
                "give dayfirst=True or dayfirst=False"
            )
        return formats[0] if formats else None


def _marks_shown(texts: pa.Array) -> dict[str, str]:
    """Each decimal mark that some text needs in order to be a number, with such a text."""
    point, comma = (matches(texts, pattern) for pattern in _NUMBER.values())
    needing = {".": point & ~comma, ",": comma & ~point}
    return {mark: texts[rows.argmax()].as_py() for mark, rows in needing.items() if rows.any()}


def _split_unit(texts: pa.Array) -> tuple[pa.Array, str]:
    """The texts without currency and percent signs, and the first such sign."""
    units = pc.extract_regex(texts[:: max(len(texts) // 1000, 1)], _UNIT).drop_null()
    if not len(units):
        return texts, ""
    return pc.replace_substring_regex(texts, _UNIT, ""), units[0]["unit"].as_py()


def looks_like_number(texts: pa.Array) -> np.ndarray:
    """Which texts are numbers in any display format, read by `read_styled_numbers` or not."""
    bare = pc.utf8_trim(_split_unit(texts)[0], "()")
    wide = r"－?\p{Nd}+(?:[.．]\p{Nd}+)?"
    return matches(bare, rf"(?:{'|'.join(_NUMBER.values())})-?|{_INFINITY}|{wide}")


def read_styled_numbers(texts: pa.Array, style: NumberStyle | None) -> np.ndarray:
    """Floats, with NaN for null. A currency sign is dropped, and 20% is 0.2."""
    decimal, unit = style or NumberStyle(".")
    if not unit and (decimal == "." or not pc.any(pc.match_substring(texts, ".")).as_py()):
        with contextlib.suppress(pa.ArrowInvalid):
            plain = texts if decimal == "." else pc.replace_substring(texts, ",", ".")
            return np.array(plain.cast(pa.float64()))
    bare = texts
    if unit:
        bare = pc.replace_substring_regex(texts, rf"^([-+−]?)[{unit}]\pZ*|\pZ*[{unit}]$", r"\1")
    fits = matches(bare, rf"{_NUMBER[decimal]}|{_INFINITY}")
    if unit == "%":
        fits = fits & matches(texts, "[^a-zA-Z]*%")
    if len(wrong := texts.filter(~fits).drop_null()):
        like = f"-1234{decimal}5{unit * (unit == '%')}"
        raise ValueError(
            f"{wrong[0].as_py()!r} is not a number; write it as in {like}, or if it stands for a "
            "missing value, list it in na_values="
        )
    bare = pc.replace_substring_regex(bare, f"[{_GAP}{',' if decimal == '.' else '.'}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, "−", "-"), ",", ".")
    return np.array((joined(bare, "e-2") if unit == "%" else bare).cast(pa.float64()))


def _fits(text: str, format: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(datetime.datetime.strptime(text, format))
    return False


def _parse_dates(texts: pa.Array, format: str) -> pa.Array:
    """Null for a text that does not fit. Arrow's own `strptime` lets 31 February pass."""
    times = pd.to_datetime(texts.to_numpy(zero_copy_only=False), format=format, errors="coerce")
    return pa.array(times.as_unit("s"))


def read_dates(texts: pa.Array, format: str | None) -> pa.Array:
    """Times in the coarsest unit that holds them; in UTC if they have a zone."""
    if format is not None:
        times = _parse_dates(texts, format)
        wrong = texts.filter(mask_of(times.is_null())).drop_null()
        if not len(wrong):
            return times
    else:
        for zone in None, "UTC":
            for unit in "s", "us", "ns":
                with contextlib.suppress(pa.ArrowInvalid):
                    texts.drop_null()[:20].cast(pa.timestamp(unit, zone))  # failing is slow
                    return texts.cast(pa.timestamp(unit, zone))
        wrong = texts.filter(~matches(texts, f"{DATE}(?:[ T][-+0-9:.Z]+)?")).drop_null()
    shown = f"{wrong[0].as_py()!r} is not a date like the others" if len(wrong) else None
    raise ValueError(
        f"{shown or 'the dates are invalid, or only some have a zone'}; write each as in "
        "2020-12-31 08:00, or if it stands for a missing value, list it in na_values="
    )


def exact_integers(texts: pa.Array) -> pa.Array:
    """Integers, or a ValueError if one would be written otherwise, as `007` and `0x1A` would."""
    numbers = texts.cast(pa.int64())
    if texts.null_count == len(texts):
        return numbers
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, "i4" if texts.type == pa.string() else "i8")
    first = np.frombuffer(data, np.uint8).take(starts[texts.offset :][: len(texts)], mode="clip")
    unusual = np.flatnonzero(first < ord("1"))  # they start with a zero or a sign
    if numbers.take(unusual).cast(texts.type) != texts.take(unusual):
        raise ValueError("as numbers, the labels would lose characters")
    return numbers


def exact_floats(texts: pa.Array, decimal: str | None, whole_ending: str) -> pa.Array:
    """Floats, likewise. Whole ones must all end as given, so that `2` and `2.0` stay apart."""
    numbers = pc.replace_substring(texts, decimal or ".", ".").cast(pa.float64())
    written = pc.replace_substring_regex(as_texts(numbers), r"^-?[0-9]+$", rf"\0{whole_ending}")
    if pc.replace_substring(written, ".", decimal or ".") != as_texts(texts):
        raise ValueError("as numbers, the labels would lose characters")
    return numbers
