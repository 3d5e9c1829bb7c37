"""How the numbers, times and categories inside cells are spelled."""

from __future__ import annotations

import contextlib
import datetime
import json
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

#: What stands for a missing value, in any letter case.
MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null")
NUMBER = r"[-+−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
DATETIME = DATE + r"[ T][0-9]{2}:[0-9]{2}[0-9:.]*(?:Z|[-+][0-9:]+)?"
DURATION = r"-?[0-9]+ days(?: \+?[0-9:.]+)?"
#: With a mark filled in, numbers in which it may as well set off thousands as decimals.
THOUSANDS = r"[-+]?[1-9][0-9]?[0-9]?[{}][0-9][0-9][0-9]"
_NUMERAL = re.compile(rf"{NUMBER}|-?inf")
_TYPED = [
    (re.compile("True|False"), lambda text: text == "True"),
    (re.compile("-?[0-9]+"), int),
    (_NUMERAL, float),
    (re.compile(DATE), datetime.date.fromisoformat),
    (re.compile(DATETIME), pd.Timestamp),
    (re.compile(DURATION), pd.Timedelta),
]
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|[,;(){}\[\]"\x00-\x1f]')


def as_texts(values: Any) -> pa.LargeStringArray:
    texts = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    texts = texts.cast(pa.large_string())
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def mask_of(flags: pa.BooleanArray) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts match a pattern in full."""
    return mask_of(pc.match_substring_regex(texts, f"(?s)^(?:{pattern})$"))


def mostly(texts: pa.Array, pattern: str) -> bool:
    """Whether at least half of the texts, and at least one, match."""
    return 2 * int(matches(texts, pattern).sum()) >= max(len(texts), 1)


def cleaned(texts: pa.Array) -> pa.Array:
    """Texts without the spaces round them, and null where they spell a missing value."""
    texts = pc.utf8_trim_whitespace(texts)
    short = mask_of(pc.less_equal(pc.binary_length(texts), max(map(len, MISSING)))).copy()
    short[short] = mask_of(pc.is_in(pc.ascii_lower(texts.filter(short)), as_texts(MISSING)))
    return pc.if_else(short, None, texts) if short.any() else texts


def joined(*parts: Any) -> pa.Array:
    """Columns of text and constants, put end to end in each row."""
    typed = (pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, ""))
    return pc.binary_join_element_wise(*typed)


def read_numbers(texts: pa.Array, decimal: str | None = None) -> np.ndarray:
    """Floats, with NaN for null. Without `decimal`, the texts must make their mark plain."""
    if decimal != ",":
        with contextlib.suppress(pa.ArrowInvalid):
            return np.array(texts.cast(pa.float64()))
    texts = pc.replace_substring(texts, "−", "-")
    wrong = texts.filter(~matches(texts, rf"{NUMBER}|(?i:[-+]?inf|nan)")).drop_null()
    if len(wrong):
        raise ValueError(f"{wrong[0].as_py()!r} is not a number; write it as in -1234.5, or as NA")
    commas = texts.filter(pc.match_substring(texts, ","))
    if len(commas) and decimal != ",":
        example = repr(commas[0].as_py())
        if decimal == "." or pc.any(pc.match_substring(texts, ".")).as_py():
            raise ValueError(f"{example} has a comma among numbers with a decimal point; remove it")
        if matches(commas, THOUSANDS.format(",")).all():
            raise ValueError(
                f"the comma in {example} may mark decimals or thousands; "
                "remove it, or give the file's reader decimal=','"
            )
    points = texts.filter(pc.match_substring(texts, "."))
    if decimal == "," and len(points) and matches(points, THOUSANDS.format(".")).all():
        raise ValueError(f"the point in {points[0].as_py()!r} may mark thousands; remove it")
    return np.array(pc.replace_substring(texts, ",", ".").cast(pa.float64()))


def read_bounds(texts: pa.Array, decimal: str | None = None) -> Any:
    """Numbers, ISO datetimes or durations, whichever the first text is."""
    known = texts.drop_null()
    dated = matches(known[:1], f"{DATE}.*").any()
    if not dated and not matches(known[:1], DURATION).any():
        return read_numbers(texts, decimal)
    if matches(known, f"{DATE}|{DATETIME}" if dated else DURATION).all():
        values = texts.to_numpy(zero_copy_only=False)
        zones = pc.unique(pc.replace_substring_regex(known, r"^.{10}[ T]?[0-9:.]*", "")).to_pylist()
        with contextlib.suppress(ValueError, OverflowError):
            if not dated:
                return pd.to_timedelta(values)
            if len(zones) == 1 or "" not in zones:
                return pd.to_datetime(values, format="ISO8601", utc=len(zones) > 1)
    raise ValueError(
        "the times are invalid or not all alike; write 2024-01-31 08:00, with a zone on all or "
        "none, or 2 days 08:00:00"
    )


def write_bound(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    offset = value.utcoffset() if isinstance(value, datetime.datetime) else None
    if offset and offset.seconds % 60:  # local mean time, which ISO 8601 cannot express
        value = value.astimezone(datetime.UTC)
    return str(value)


def write_bounds(values: Any) -> pa.Array:
    """`write_bound` for a column, with null for missing."""
    if values.dtype.kind not in "mM":
        return as_texts(np.asarray(values))
    times = pd.Index(values)
    times = times.tz_convert("UTC") if getattr(times, "tz", None) else times
    return pc.if_else(times.isna(), None, as_texts(times.astype(str)))


def write_category(category: Any) -> str:
    """Text goes in JSON's quotes if, bare, it would be cut up or read as something else."""
    if isinstance(category, datetime.datetime | datetime.timedelta):
        return write_bound(pd.Index([category])[0])
    text = str(category)
    if isinstance(category, int | float | datetime.date | np.number | np.bool_):
        return text
    if _NEEDS_QUOTES.search(text) or any(pattern.fullmatch(text) for pattern, _ in _TYPED):
        return json.dumps(text, ensure_ascii=False)
    return text


def read_categories(tokens: list[str]) -> np.ndarray:
    """The inverse of `write_category`, for the distinct categories of a column."""
    values = [_read_category(token) for token in tokens]
    pairs = list(zip(tokens, values, strict=True))
    # Beside a code such as 007 or 1.10, which a number would not preserve, 12 is a code too.
    if any(token == value and _NUMERAL.fullmatch(token) for token, value in pairs):
        values = [value if isinstance(value, str) else token for token, value in pairs]
    return np.fromiter(values, object, len(values))


def _read_category(token: str) -> Any:
    if not token:
        raise ValueError("a category is blank; name it, or remove the spare separator")
    if token.startswith('"'):
        try:
            text = json.loads(token, strict=False)
            text.encode()
        except ValueError:
            raise ValueError(
                r"a category is badly quoted; inside quotes, write \" and \\"
            ) from None
        return text
    for pattern, convert in _TYPED:
        if pattern.fullmatch(token):
            with contextlib.suppress(ValueError, OverflowError):
                value = convert(token)
                return value if write_category(value) == token else token
    return token
