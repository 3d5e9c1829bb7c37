"""The counts in a published table, held against its totals, and the tally that they give."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.io.binned.brackets import decimal_mark, read_numeral
from pdsymbolic.io.binned.phrases import plain_text
from pdsymbolic.io.binned.vocabulary import LIKE_TOTAL, TOTAL
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.runtime.errors import listed, reject_rows

_Cells = TypeVar("_Cells", bound=SymbolicArray)
#: Among more categories than this, only a plain label is taken for a total.
_MOST_CHECKED = 500
#: A count as text, perhaps with a percent sign or one of Eurostat's flags.
_COUNT = re.compile(r"(-?(?:\d[\d.,' ’]*?|\.\d+)(?:e[-+]?\d+)?) ?%?(?: [bdepsu]{1,3})?")
_NIL = re.compile(r"-*|nan")
#: What statistical offices print for a count that they suppress or do not have.
_WITHHELD = re.compile(r"[(\[]?(?:[.:/*#]+(?: [a-z]+)?|[cdfnsuxz]|n[./]?a\.?|[<≤] ?\d+)[)\]]?")


def read_counts(column: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Floats with NaN for a blank, and which of the blanks were marks for a withheld count."""
    if is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column)
    texts = [plain_text(value) for value in distinct]
    found = [_COUNT.fullmatch(text) for text in texts]
    numerals = [
        m[1] for m, value in zip(found, distinct, strict=True) if m and isinstance(value, str)
    ]
    mark = decimal or decimal_mark(numerals)
    if mark is None and (pointed := [numeral for numeral in numerals if "." in numeral]):
        raise ValueError(
            f"the point in the count {pointed[0]!r} may mark decimals or thousands; "
            "give decimal='.' or ','"
        )
    values, withheld = np.full(len(texts) + 1, np.nan), np.zeros(len(texts) + 1, bool)
    for k, (value, text, match) in enumerate(zip(distinct, texts, found, strict=True)):
        if isinstance(value, int | float | np.number | np.bool_):
            values[k] = value
        elif match:
            values[k] = read_numeral(match[1], mark or ".")
        elif _WITHHELD.fullmatch(text):
            withheld[k] = True
        elif not _NIL.fullmatch(text):
            raise TypeError(f"some counts are not numbers, as {value!r}; use pd.to_numeric first")
    return values[codes], withheld[codes]


def sum_rows(masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum, and whether it had a blank. Blanks are set to 0."""
    sums = np.einsum("ij->i", masses)
    blank = np.isnan(sums)
    if blank.any():
        np.copyto(masses, 0.0, where=np.isnan(masses))
        sums = np.einsum("ij->i", masses)
    return sums, blank


def _last_digit(counts: np.ndarray) -> float:
    """What the counts are rounded to, from 1 down to 0.0001, or else 0."""
    sample = counts[:: max(len(counts) // 5000, 1)].astype(np.float64)
    scaled = ((digits, sample * 10**digits) for digits in range(5))
    return next((0.1**d for d, x in scaled if not (np.abs(x - x.round()) > 1e-3).any()), 0.0)


class Sums(NamedTuple):
    """What the `parts` bins or categories of each row add up to."""

    valued: np.ndarray
    unvalued: np.ndarray | float  # such as "Not stated"
    blank: np.ndarray  # whether a part is blank
    withheld: np.ndarray  # whether a part is marked as withheld
    parts: int
    counts: np.ndarray  # as they were given, in any shape


def agree(sums: np.ndarray, totals: np.ndarray, parts: int) -> np.ndarray:
    """Whether sums are their totals, but for the rounding or perturbation of each part."""
    noise = np.minimum(5.0, 0.05 * np.nanmax(totals, initial=0.0)) * np.sqrt(parts)
    return ~(np.abs(sums - totals) > 0.02 * totals + noise)


def is_total_of(candidate: np.ndarray, sums: np.ndarray, parts: int) -> bool:
    """Whether the numbers bear out that a doubtful label is the total of the others."""
    known = candidate > 0
    matching = np.abs(sums - candidate)[known] <= 0.002 * parts * candidate[known]
    return parts > 1 and 2 * int(matching.sum()) > len(matching)


def total_category(
    labels: Sequence[Hashable], counts_of: Callable[[int], np.ndarray], sums: np.ndarray
) -> int | None:
    """Which of the categories, whose counts add up to `sums`, is the total of the others."""
    for k, label in enumerate(labels):
        if not isinstance(label, str) or not LIKE_TOTAL.search(text := plain_text(label)):
            continue
        is_plain = TOTAL.fullmatch(text.strip(" :_"))
        if not is_plain and len(labels) > _MOST_CHECKED:
            continue
        counts = np.nan_to_num(counts_of(k))
        if is_total_of(counts, sums - counts, len(labels) - 1):
            return k
        # Shares that need it to make up their whole, as in {Partial, Total}, have no total.
        needed = np.allclose(sums[sums > 0], 1)
        if is_plain and len(labels) > 1 and not needed:
            return k
    return None


def _whole_of_shares(seen: np.ndarray, complete: np.ndarray, parts: int) -> float | None:
    """1 or 100, if that is what every complete row adds up to, but for rounding."""
    if not complete.any():
        return None
    lowest, highest = seen.min(initial=np.inf, where=complete), seen.max()
    slack = min(0.01 * (1 + np.sqrt(parts)), 0.1)
    return next(
        (w for w in (1.0, 100.0) if w - w * slack <= lowest <= highest <= w + w * slack), None
    )


def weigh(cells: _Cells, sums: Sums, total: np.ndarray | None, count: np.ndarray | None) -> _Cells:
    """The cells with their totals as weights. One that lacks part of its total is missing."""
    seen = sums.valued + sums.unvalued
    complete, digit = ~sums.blank & (seen > 0), _last_digit(sums.counts)
    # Several rows with blanks that all add up to 100 are percentages too.
    if not complete.any() and (total is None or np.count_nonzero(seen) > 2):
        complete = seen > 0
    whole = _whole_of_shares(seen, complete, sums.parts)
    scaled = False  # whether the parts are shares of a total that is given
    if total is not None:
        reject_rows((total < 0) | np.isinf(total), "a negative or infinite total", "correct it")
        if whole:
            apart = np.minimum(np.abs(total - seen), np.abs(total - whole)) > 0.02 * whole
            scaled = bool((apart & complete).any())
    shares = bool(whole and (scaled or whole == 1 or digit < 1))
    expected = np.full(len(seen), whole) if shares else total
    lacking = sums.withheld
    if expected is not None:
        is_rounded = digit < 1 or (shares and whole == 100)
        rounding = is_rounded * digit * np.sqrt(sums.parts) + 1e-6 * expected
        lacking = sums.blank & np.where(np.isnan(expected), lacking, seen < expected - rounding)
        reject_rows(
            ~lacking & (seen > 0) & ~agree(seen, expected, sums.parts),
            "the counts do not add up to their total",
            "add the bins that are lacking and leave out subtotals, or leave the total out",
        )
    lost = lacking & (seen > 0)
    if lost.any():
        warn_caller(
            f"the cells in rows {listed(np.flatnonzero(lost))} ({np.count_nonzero(lost):,} in all) "
            "are left missing: some of their counts are blank or withheld, and are not known to "
            "be 0; to keep them, fill in the counts"
        )
        cells = cells.take(np.where(lost, -1, np.arange(len(cells))), allow_fill=True)
    if shares and not scaled:  # percentages say nothing of a row's size
        if count is None:
            return cells
        total, scaled = count * seen / np.where(sums.valued > 0, sums.valued, 1.0), True
    scale = total / np.where(seen > 0, seen, 1.0) if scaled and total is not None else 1.0
    weight, missing = sums.valued * scale, np.broadcast_to(sums.unvalued, len(seen)) * scale
    if lacking.any():
        missing[lacking] = (seen if total is None else np.fmax(total, seen * scale))[lacking]
        weight[lacking] = 0.0
    if count is not None:
        reject_rows((count < 0) | np.isinf(count), "a negative or infinite count=", "correct it")
        count = np.where(weight == 0, 0.0, count)
    return cells.with_tally(Tally.given(count, weight)._replace(missing=missing))
