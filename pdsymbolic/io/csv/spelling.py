"""Numbers, dates and text as a file spells them: read where one reading fits, else refused."""

from __future__ import annotations

import contextlib
import datetime
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import (
    DATE,
    MISSING,
    NUMBER,
    cleaned,
    joined,
    mask_of,
    matches,
)
from pdsymbolic.io.csv.layout import NO_SEPARATOR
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
_ANY_NUMBER = "|".join(_NUMBER.values())
_UNIT = r"\pZ*(?P<unit>[\p{Sc}%])\pZ*"
#: What looks like a number in some display format, such as `($1,250.00)`, readable or not.
NUMBER_LIKE = rf"[-+−(\p{{Sc}}\pZ]*(?:{_ANY_NUMBER}|{_INFINITY}|[．０-９]+)[-)%\p{{Sc}}\pZ]*"
_YEAR = "(?:[0-9]{2}){1,2}"
_DAY = "[0-9]{1,2}"
_MONTH = r"[^\x00-@]{3,9}"  # letters, but far quicker to compile
#: What looks like a date, with or without a time.
DATE_LIKE = (
    rf"(?:[0-9]{{4}}[-./]{_DAY}[-./]{_DAY}|{_DAY}(?:[-./]{_DAY}[-./]|[- ]{_MONTH}[- ]){_YEAR}"
    rf"|{_MONTH} {_DAY}, [0-9]{{4}})(?:[ T][0-9]{{1,2}}:[-+0-9:. APMZapm]*)?"
)
_DAYS = [
    *(gap.join(order) for gap in "/.-" for order in ("dmY", "mdY", "dmy", "mdy", "Ymd")),
    *("d b Y", "d B Y", "d-b-Y", "d-b-y", "b d, Y", "B d, Y"),
]
_DATE_FORMATS = [
    "".join(f"%{letter}" if letter.isalpha() else letter for letter in day + time)
    for day in _DAYS
    for time in ("", " H:M", " H:M:S", " I:M p", " I:M:S p")
]
#: From the narrowest to the widest.
TIME_TYPES = tuple(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns"))
# Text that a spreadsheet would run, or a reader trim or take for missing, follows an apostrophe.
_SPACE = r"\pZ\x09-\x0d\x1c-\x1f\x85"
_FRAGILE = rf"'*(?:[=+\-@{_SPACE}].*|.*[{_SPACE}]|(?i:{'|'.join(MISSING)}))"


@dataclass(frozen=True)
class Spelling:
    """What is known of a file, to settle what a column leaves open.

    Methods take trimmed texts, with null for missing.
    """

    options: CsvOptions
    #: None where the format says which fields are numbers.
    sep: str | None = None
    #: The start of each column that has no note.
    sample: Callable[[], Iterable[pa.Array]] = list
    #: Whether `to_csv` or `to_rsda` may have written it, and whether its notes show that they did.
    stored: bool = False
    noted: bool = False

    @functools.cached_property
    def decimal(self) -> str | None:
        """The mark that the caller gave, or else the only one that the columns of numbers show."""
        if given := self.options.decimal_mark:
            return given
        shown: dict[str, str] = {}
        for fields in self.sample():
            texts = cleaned(pc.unique(fields)).drop_null()
            plain = matches(texts, NUMBER)
            if plain.any() and matches(texts, _ANY_NUMBER).all():
                shown |= _marks_shown(texts)
        return next(iter(shown)) if len(shown) == 1 and self.sep not in shown else None

    def decimal_of(self, texts: pa.Array) -> str | None:
        """A column's decimal mark; None if it has no marks."""
        marked = texts.filter(pc.or_(*(pc.match_substring(texts, mark) for mark in ".,")))
        if unit_of(marked):
            marked = pc.replace_substring_regex(marked, _UNIT, "")
        shown = _marks_shown(marked[:200]) or _marks_shown(marked)
        given = self.options.decimal_mark
        if "." in shown and not (given == "," and "," in shown):
            return "."
        if shown and self.sep == "," and not given:
            raise ValueError(
                f"the comma in {shown[',']!r} may mark decimals or two bounds; give decimal=',', "
                "or use from_igap"
            )
        if shown:
            return given or ","
        doubtful = marked.filter(matches(marked, _NUMBER["."]))  # such as 1,250 or 1.250
        if not len(doubtful):
            return None
        if self.decimal:
            return self.decimal
        example = doubtful[mask_of(pc.match_substring(doubtful, ",")).argmax()].as_py()
        mark = "," if "," in example else "."
        # Programs write 1.250 beside 950.000, and our writers end no decimals with a zero.
        all_marked = len(marked) + texts.null_count == len(texts)
        is_padded = all_marked and self.sep in (",", NO_SEPARATOR, None)
        is_ours = self.stored and not pc.any(pc.ends_with(doubtful, "0")).as_py()
        if mark == "." and (is_padded or is_ours):
            return "."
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
        example = dates[0].as_py()
        dayfirst = self.options.dayfirst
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


def unit_of(texts: pa.Array) -> str:
    """The first currency or percent sign in a sample of the texts."""
    units = pc.extract_regex(texts[:: len(texts) // 1000 + 1], _UNIT).drop_null()
    return units[0]["unit"].as_py() if len(units) else ""


def read_styled_numbers(texts: pa.Array, decimal: str, unit: str) -> np.ndarray:
    """Floats, with NaN for null. A currency sign is dropped, and 20% is 0.2."""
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


def read_dates(texts: pa.Array, format: str | None, types: Sequence[pa.DataType]) -> pa.Array:
    """Times in the first of the types that holds them."""
    if format is not None and types[0].tz is None:
        times = _parse_dates(texts, format)
        wrong = texts.filter(mask_of(times.is_null())).drop_null()
        if not len(wrong):
            return times.cast(types[0])
    else:
        for type in types:
            with contextlib.suppress(pa.ArrowInvalid):
                texts.drop_null()[:20].cast(type)  # a cast is slow to fail
                return texts.cast(type)
        wrong = texts.filter(~matches(texts, f"{DATE}(?:[ T][-+0-9:.Z]+)?")).drop_null()
    shown = f"{wrong[0].as_py()!r} is not a date like the others" if len(wrong) else None
    raise ValueError(
        f"{shown or 'the dates are invalid, or only some have a zone'}; write each as in "
        "2020-12-31 08:00, or if it stands for a missing value, list it in na_values="
    )


def escaped(texts: pa.Array) -> pa.Array:
    return pc.if_else(matches(texts, _FRAGILE), joined("'", texts), texts)


def unescaped(texts: pa.Array) -> pa.Array:
    """The inverse of `escaped`. Other texts are trimmed."""
    trimmed = pc.utf8_trim_whitespace(texts)
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return trimmed
    return pc.if_else(matches(texts, "'" + _FRAGILE), pc.utf8_slice_codeunits(texts, 1), trimmed)
