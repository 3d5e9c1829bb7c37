"""Text to columns."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype
from pdsymbolic.arrays.histogram import HistogramArray
from pdsymbolic.arrays.interval import interval_array
from pdsymbolic.arrays.notation.bad_rows import build_or_name_row, build_without_misprints
from pdsymbolic.arrays.notation.scalars import (
    DATE,
    DURATION,
    NUMBER,
    as_texts,
    cleaned,
    joined,
    mask_of,
    matches,
    mostly,
    read_bounds,
    read_categories,
    read_numbers,
)
from pdsymbolic.arrays.notation.spans import Spans
from pdsymbolic.maths import ragged

#: Gives the bounds of bins that are labelled as in a published table: `{0-4, .3; 5-9, .7}`.
LabelReader = Callable[[list[str], str | None], tuple[np.ndarray, np.ndarray]]

_EXAMPLES = {
    "interval": "[23.7, 44.8]",
    "histogram": "{[0, 4), 0.25; [4, 9], 0.75}",
    "modal": "{owner, 0.6; renter, 0.4}",
    "set": "{gas, oil}",
}
_RANGE = rf"[\[(]\s*{NUMBER}\s*[,;]\s*{NUMBER}\s*[\])]"
_TIME_RANGE = rf"\[\s*(?:{DATE}|{DURATION})[^,;]*[,;][^,;]*\]"
_WITHIN = " within "
_WHOLE = r"1(?:[.,](?:0[0-9]*)?)?|0?[.,]9[5-9][0-9]*|100(?:[.,]0*)?\s*%"  # within rounding
_PERCENT = rf"\(\s*({NUMBER})\s*%\s*\)"


def parse_column(
    texts: Any,
    dtype: SymbolicDtype,
    *,
    decimal: str | None = None,
    rows: Any = None,
    misprints: list[str] | None = None,
    read_labels: LabelReader | None = None,
) -> SymbolicArray:
    """Read cells as `dtype`. One with the default element type takes that of the text.

    Errors call rows by their names in `rows`, or else by position. Given a list of `misprints`,
    a few bad cells are described there and left missing.
    """
    given, kind = as_texts(texts), dtype.cell_kind
    cells = cleaned(given)
    if kind != "interval" and not _any_starts(cells, "{"):
        cells = _braced(cells, kind)

    def build(part: slice | np.ndarray) -> Any:
        some = cells[part] if isinstance(part, slice) else cells.take(part)
        return parse_cells(some, kind, decimal, read_labels)

    def text(row: int) -> str:
        return given[row].as_py() or ""

    if misprints is None:
        array = build_or_name_row(build, len(cells), text, rows)
    else:
        array = build_without_misprints(build, len(cells), text, rows, misprints)
    return array if dtype.has_default_element else array.with_element(dtype.element)


def guess_kind(texts: Any) -> str | None:
    """The kind of cell in a column of text, or None if it holds none.

    Most cells decide, so that a malformed one is reported instead of making the column text.
    """
    cells = cleaned(as_texts(texts)).drop_null()
    sample = _split_ranges(cells[:: max(len(cells) // 500, 1)])[0]
    most = functools.partial(mostly, sample)

    if most(r"[\[(].*") and matches(sample, f"{_RANGE}|{_TIME_RANGE}").any():
        return "interval"
    if most(rf"\[\s*{NUMBER}\s*[,;].*"):
        return "interval"
    if most(rf"{_PERCENT}.+"):
        return "modal"
    if not most(r"\{.*") or most(r'\{\s*"[^"]*"\s*:.*'):  # the second is JSON
        return None
    # Without a semicolon in the sample, one anywhere else may still turn sets into modal cells.
    spans = Spans.of(sample if matches(sample, r'[^"]*;.*').any() else _split_ranges(cells)[0])
    bodies = Spans(spans.data, *(side[spans.enclosed(b"{", b"}")] for side in spans[1:])).inside()
    try:
        return _kind_in_braces(bodies)
    except ValueError:  # parsing will name the row
        if most(rf"\{{\s*{_RANGE}\s*,\s*{NUMBER}\s*[;}}].*"):
            return "histogram"
        return "modal" if most(".*;.*") else "set"


def _kind_in_braces(bodies: Spans) -> str:
    offsets, items = bodies.split(b";")
    labels, masses = (half.texts() for half in items.halves())
    sizes, weighed = np.diff(offsets), mask_of(pc.not_equal(masses, ""))
    if not weighed.any():
        return "set"
    binned = np.count_nonzero(matches(distinct := pc.unique(labels), _RANGE))
    if (sizes <= 1).all():
        # {red, 1} or {1, 3}? One category alone has all the mass, and two numbers are a set.
        whole = matches(pc.unique(masses), _WHOLE).all()
        single = (sizes == 1).all() and (np.diff(bodies.split(b",")[0]) == 2).all()
        numeric = matches(distinct, NUMBER).all() and not matches(masses, r"1\.0+").all()
        if binned == len(distinct) and matches(masses, NUMBER).all():
            return "histogram"
        if not whole or not single or numeric:
            return "set"
    # Beside bins, any label in brackets is a bin, if a faulty one, unless it is open-ended.
    bracketed = matches(distinct, rf"[\[(].*|{NUMBER},\s*{NUMBER}[\])]")
    closed = bracketed & ~matches(distinct, r"(?i).*(?:inf|∞).*|.*\+.?")
    return "histogram" if binned and closed.all() else "modal"


def _any_starts(cells: pa.Array, prefix: str) -> bool:
    return bool(pc.any(pc.starts_with(cells, prefix)).as_py())


def _braced(cells: pa.Array, kind: str) -> pa.Array:
    """The usual notation for a column of intervals, plain labels or `(50%)Public, (50%)Private`."""
    if kind == "histogram":
        return joined("{", cells, ", 1}")
    if kind == "modal" and matches(cells, rf"{_PERCENT}.+").any():
        items = pc.replace_substring_regex(cells, rf",\s*({_PERCENT})", r";\1")
        return joined("{", pc.replace_substring_regex(items, _PERCENT + "([^;]*)", r"\2, \1"), "}")
    escaped = pc.replace_substring_regex(cells, r'["\\]', r"\\\0")
    return joined('{"', escaped, '"}' if kind == "set" else '", 1}')


def _malformed(kind: str) -> ValueError:
    return ValueError(f"it is not in the notation of {kind} cells; write as in {_EXAMPLES[kind]}")


def parse_cells(
    cells: pa.Array, kind: str, decimal: str | None, read_labels: LabelReader | None = None
) -> Any:
    """Read trimmed texts, null for missing. Errors do not say which row is at fault."""
    present = mask_of(cells.is_valid())
    array = _parse_present(cells.drop_null(), kind, decimal, read_labels)
    if present.all():
        return array
    return array.take(np.where(present, np.cumsum(present) - 1, -1), allow_fill=True)


def _parse_present(
    cells: pa.Array, kind: str, decimal: str | None, read_labels: LabelReader | None
) -> Any:
    if not len(cells):
        return ARRAY_TYPES[kind].from_cells([])
    ranges = None
    if kind == "histogram":
        cells, ranges = _split_ranges(cells)
    spans = Spans.of(cells)
    if kind == "interval":
        points = ~spans.enclosed(b"[(", b"])")
        if points.any():
            if not matches(cells.filter(points), rf"{NUMBER}|{DATE}[^,;\]]*|{DURATION}").all():
                raise _malformed(kind)
            spans = Spans.of(pc.if_else(points, joined("[", cells, ";", cells, "]"), cells))
        return interval_array(*_bounds(spans, kind, decimal))
    if not spans.enclosed(b"{", b"}").all():
        raise _malformed(kind)
    if kind == "set":
        return _sets(spans.inside())
    offsets, items = spans.inside().split(b";")
    labels, shares = items.halves()
    if (shares.starts == shares.stops).any():
        raise _malformed(kind)
    masses = _masses(shares, offsets, decimal)
    if kind == "histogram":
        lower, upper = _bin_bounds(labels, decimal, read_labels)
        array = histograms_from_bins(offsets, lower, upper, masses)
        if ranges is None or ranges.null_count == len(ranges):
            return array
        ends = np.full((2, len(array)), np.nan)
        ends[:, mask_of(ranges.is_valid())] = _bounds(Spans.of(ranges.drop_null()), kind, decimal)
        return array.with_checked_ranges(*ends)
    return _categories(kind, offsets, labels, masses)


def _split_ranges(cells: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """The two sides of `{...} within [2, 18]`. The second is null for a cell with no range."""
    ranged = pc.and_(pc.starts_with(cells, "{"), pc.ends_with(cells, "]"))
    if not pc.any(ranged).as_py():
        return cells, None
    ranged = pc.and_(ranged, pc.match_substring(cells, _WITHIN))
    padded = pc.if_else(ranged, cells, joined(cells, _WITHIN))
    sides = pc.split_pattern(padded, _WITHIN, max_splits=1, reverse=True)
    return pc.list_element(sides, 0), pc.if_else(ranged, pc.list_element(sides, 1), None)


def _bounds(ranges: Spans, kind: str, decimal: str | None) -> tuple[Any, Any]:
    if not ranges.enclosed(b"[(", b"])").all():
        raise _malformed(kind)
    lower, upper = ranges.inside().halves()
    if (upper.starts == upper.stops).any():
        raise _malformed(kind)
    texts = pa.concat_arrays([lower.texts(), upper.texts()])
    if kind == "histogram":
        values = read_numbers(texts, decimal)
    else:
        values = read_bounds(cleaned(texts), decimal)
    return values[: len(texts) // 2], values[len(texts) // 2 :]


def _bin_bounds(labels: Spans, decimal: str | None, read_labels: LabelReader | None) -> Any:
    if read_labels is None or labels.enclosed(b"[(", b"])").all():
        return _bounds(labels, "histogram", decimal)
    encoded = labels.texts().dictionary_encode()
    # A bracket without its partner is a misprint, which the label's words would hide.
    if matches(encoded.dictionary, r"[\[(].*|[^(]*[\])]").any():
        raise _malformed("histogram")
    lower, upper = read_labels(encoded.dictionary.to_pylist(), decimal)
    codes = encoded.indices.to_numpy()
    return lower[codes], upper[codes]


def _masses(shares: Spans, offsets: np.ndarray, decimal: str | None) -> np.ndarray:
    texts = shares.texts()
    percent = shares.data[shares.stops - 1] == ord("%")
    if percent.any():
        if (ragged.any_in_row(offsets, percent) & ragged.any_in_row(offsets, ~percent)).any():
            raise ValueError("only some masses are percentages; give all a % sign, or none")
        texts = pc.utf8_rtrim(texts, "% \xa0")
    return read_numbers(texts, decimal)


def histograms_from_bins(
    offsets: np.ndarray, lower: np.ndarray, upper: np.ndarray, masses: np.ndarray
) -> HistogramArray:
    """Rows of bins that each have their own two edges."""
    last = np.zeros(len(lower), bool)
    last[offsets[1:][np.diff(offsets) > 0] - 1] = True
    following = np.where(last, upper, np.roll(lower, -1))
    if (following < upper).any() or (upper < lower).any():
        raise ValueError("bins overlap or fall; correct them, or read the column as modal")
    gap = following != upper  # gets a bin with no mass
    edges = np.insert(lower, np.flatnonzero(gap | last) + 1, upper[gap | last])
    masses = np.insert(masses, np.flatnonzero(gap) + 1, np.where(np.isnan(masses[gap]), np.nan, 0))
    edge_offsets = offsets + ragged.offsets_of(gap | last)[offsets]
    offsets = offsets + ragged.offsets_of(gap)[offsets]
    return HistogramArray.from_checked_rows(edge_offsets, edges, offsets, masses)


def _sets(bodies: Spans) -> Any:
    by_comma, by_semicolon = bodies.split(b","), bodies.split(b";")
    commas, semicolons = (np.diff(split[0]) > 1 for split in (by_comma, by_semicolon))
    if (commas & semicolons).any():
        raise _malformed("set")
    if commas.any() and semicolons.any():
        raise ValueError("some sets are split by commas and some by semicolons; use commas")
    return _categories("set", *(by_semicolon if semicolons.any() else by_comma), None)


def _categories(kind: str, offsets: np.ndarray, labels: Spans, masses: np.ndarray | None) -> Any:
    encoded = labels.texts().dictionary_encode()
    # In {a,0,25} or {a, 0.2, b, 0.8}, the last comma is not where the category ends.
    if matches(
        encoded.dictionary, rf'(?:[^"(\[{{]*|[(\[{{].*[)\]}}]\s*),\s*{NUMBER}\s*(?:,.*)?'
    ).any():
        raise ValueError(
            "a category runs into a number; put ', ' before each mass and ';' after it, "
            'or the category in "quotes"'
        )
    categories = read_categories(encoded.dictionary.to_pylist())
    array_type: Any = ARRAY_TYPES[kind]
    codes = encoded.indices.to_numpy()
    with contextlib.suppress(TypeError, OverflowError):
        return array_type.from_entries(offsets, codes, categories, masses, ordered=False)
    raise ValueError(
        "the categories do not fit one column; put them in quotes to read them as text"
    )
