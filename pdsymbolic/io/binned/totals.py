"""Check each row's counts against its total, and give its cell a weight.

A row weighs the sum of its counts. If that sum is 1 or 100, the row holds shares, and weighs its
total where one is given. Other rows can show that a row is faulty, but never change its numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.io.binned.options import TableOptions, name_rows, reject
from pdsymbolic.io.binned.phrases import plain_text
from pdsymbolic.io.binned.vocabulary import LIKE_TOTAL, TOTAL
from pdsymbolic.io.notices import warn_caller

_Cells = TypeVar("_Cells", bound=SymbolicArray)
#: Offices round or perturb each count by up to 5.
_PERTURBATION = 5.0
#: They may estimate a total apart from its parts, which then miss it by this share.
_TOTAL_TOLERANCE = 0.02
#: A label such as "All" is trusted less: it may miss the sum by this share for each part.
_DOUBTFUL_TOLERANCE = 0.002
#: Each doubtful label costs a pass over the data, so among more categories none is tried.
_MOST_CATEGORIES = 500
#: Fewer rows with blanks may all come to 100 by chance.
_FEWEST_ALIKE = 3


class RowSums(NamedTuple):
    """What the `parts` bins or categories of each row add up to."""

    valued: np.ndarray
    unvalued: np.ndarray | float  # such as "Not stated"
    has_blank: np.ndarray
    has_withheld: np.ndarray
    parts: int
    last_digit: float  # what the counts are rounded to, as 0.1 for 12.5


def agree(sums: np.ndarray, totals: np.ndarray, parts: int) -> np.ndarray:
    """Whether sums are their totals, but for an independent rounding error in each part."""
    # A table of shares or of tiny counts cannot have been perturbed by 5.
    error = min(_PERTURBATION, np.nanmax(totals, initial=0.0) / 20)
    return ~(np.abs(sums - totals) > _TOTAL_TOLERANCE * totals + error * np.sqrt(parts))


def is_total_of(candidate: np.ndarray, sums: np.ndarray, parts: int) -> bool:
    """Whether the counts of a doubtful label are the sum of the others in most rows."""
    matches = np.abs(sums - candidate) <= _DOUBTFUL_TOLERANCE * parts * candidate
    counted = candidate > 0
    return parts > 1 and matches[counted].sum() > counted.sum() / 2


def total_category(
    labels: Sequence[Hashable], counts_of: Callable[[int], np.ndarray], sums: np.ndarray
) -> int | None:
    """Which of the categories, whose counts add up to `sums`, is the total of the others."""
    for place, label in enumerate(labels):
        if not isinstance(label, str) or not LIKE_TOTAL.search(text := plain_text(label)):
            continue
        is_plain = TOTAL.fullmatch(text.strip(" :_"))
        if not is_plain and len(labels) > _MOST_CATEGORIES:
            continue
        counts = np.nan_to_num(counts_of(place))
        if is_total_of(counts, sums - counts, len(labels) - 1):
            return place
        # Shares that need it to come to 1, as of damage in {Partial, Total}, have no total.
        if is_plain and len(labels) > 1 and not np.allclose(sums[sums > 0], 1):
            return place
    return None


def _comes_to(whole: float, sums: np.ndarray, parts: int) -> np.ndarray:
    """Whether sums are the whole, if each share was rounded to a percent."""
    slack = min(1 + np.sqrt(parts), 10) / 100
    return np.abs(sums - whole) <= slack * whole


def _whole_of_shares(sums: RowSums, total: np.ndarray) -> float | None:
    """1 for a table of shares, 100 for one of percentages, and None for one of counts."""
    seen = sums.valued + sums.unvalued
    complete = ~sums.has_blank & (seen > 0)
    if not complete.any() and (np.isnan(total).all() or np.count_nonzero(seen) >= _FEWEST_ALIKE):
        complete = seen > 0
    if not complete.any():
        return None
    extremes = np.array([seen[complete].min(), seen.max()])
    if _comes_to(1, extremes, sums.parts).all():
        return 1.0
    if not _comes_to(100, extremes, sums.parts).all():
        return None
    # Whole numbers that come to 100 may be counts, unless a total says otherwise.
    has_other_total = (np.abs(total - seen)[complete] > _TOTAL_TOLERANCE * 100).any()
    return 100.0 if sums.last_digit < 1 or has_other_total else None


def _lacking(sums: RowSums, total: np.ndarray, whole: float | None, index: pd.Index) -> np.ndarray:
    """The rows whose blanks hide records. Any other row must add up to what is expected of it."""
    seen = sums.valued + sums.unvalued
    expected = total if whole is None else np.full(len(seen), whole)
    if np.isnan(expected).all():
        return sums.has_withheld
    is_rounded = sums.last_digit < 1 or whole == 100
    rounding = sums.last_digit * np.sqrt(sums.parts) if is_rounded else 0.0
    falls_short = seen < expected * (1 - 1e-6) - rounding  # float32 has seven digits
    lacking = np.where(np.isnan(expected), sums.has_withheld, sums.has_blank & falls_short)
    reject(
        ~lacking & (seen > 0) & ~agree(seen, expected, sums.parts),
        index,
        "the counts do not add up to their total",
        "add the bins that are lacking and leave out subtotals, or leave the total out",
    )
    return lacking


def weigh(cells: _Cells, sums: RowSums, printed: np.ndarray | None, asked: TableOptions) -> _Cells:
    """The cells with their tally. One that lacks part of its total becomes missing.

    `printed` is the total among the labels. It is checked even where `total=` takes its place.
    """
    if printed is None and asked.total is None and not sums.has_blank.any():
        return _with_tally(cells, sums.valued, np.full(len(cells), sums.unvalued), asked)
    seen = sums.valued + sums.unvalued
    if printed is not None and asked.total is not None:
        _lacking(sums, printed, _whole_of_shares(sums, printed), asked.index)
    total = printed if asked.total is None else asked.total
    total = np.full(len(seen), np.nan) if total is None else total
    whole = _whole_of_shares(sums, total)
    lacking = _lacking(sums, total, whole, asked.index) | ((seen == 0) & (total > 0))
    if (lost := lacking & ((seen > 0) | (total > 0))).any():
        warn_caller(
            f"column {asked.name!r}: the cells in {name_rows(lost, asked.index)} ({lost.sum():,} "
            "in all) are left missing: some of their counts are blank or withheld, and are not "
            "known to be 0; to keep them, fill in the counts"
        )
        cells = cells.take(np.where(lost, -1, np.arange(len(cells))), allow_fill=True)

    scale = np.ones(len(seen))
    if not np.isnan(total).all():
        holds_shares = _comes_to(1, seen, sums.parts) | _comes_to(100, seen, sums.parts)
        # In a table of shares, a row with no total has no known weight.
        np.divide(total, seen, out=scale, where=holds_shares & (bool(whole) | (total > 0)))
    weight = np.where(lacking, 0.0, sums.valued * scale)
    missing = sums.unvalued * scale
    missing[lacking] = np.where(np.isnan(total), seen, total)[lacking]
    return _with_tally(cells, weight, missing, asked)


def _with_tally(
    cells: _Cells, weight: np.ndarray, missing: np.ndarray, asked: TableOptions
) -> _Cells:
    count = None if asked.sample_size is None else np.where(weight == 0, 0.0, asked.sample_size)
    return cells.with_tally(Tally.given(count, weight)._replace(missing=missing))
