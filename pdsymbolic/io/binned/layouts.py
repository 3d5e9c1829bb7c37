"""Which of a table's brackets or buckets each row uses, so that no cell depends on another row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from pdsymbolic.io.binned.brackets import Bracket, overlap, rising
from pdsymbolic.io.binned.options import reject
from pdsymbolic.io.binned.totals import agree

#: Running totals of rates differ by this share through rounding alone.
_DUST = 1e-9


def rows_alike(used: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray]]:
    """The rows that use the same columns, and those columns. Rows that use none are left out."""
    if used.all():
        yield slice(None), np.arange(used.shape[1])
        return
    packed = np.ascontiguousarray(np.packbits(used, axis=1))
    codes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        if used[rows[0]].any():
            yield rows, np.flatnonzero(used[rows[0]])


def difference(running: np.ndarray, index: pd.Index) -> np.ndarray:
    """The count of each bin, from the counts up to each bound."""
    masses = np.diff(running, axis=1, prepend=0.0)
    dust = np.minimum(_DUST * running[:, -1:], 0.5)  # a whole record is never dust
    masses[np.abs(masses) <= dust] = 0.0
    remedy = "correct them, or leave out cumulative=True"
    reject(masses.min(axis=1) < 0, index, "cumulative counts fall", remedy)
    return masses


def layouts(
    brackets: Sequence[Bracket], counts: np.ndarray, withheld: np.ndarray, index: pd.Index
) -> Iterator[tuple[np.ndarray | slice, list[int], list[Bracket]]]:
    """Groups of rows, each with the positions of its bins from the lowest up, and their brackets.

    A row's bins are the finest brackets that it has counts for, and the blank ones that fit
    between them. Its wider brackets are subtotals, which are checked.
    """
    order = rising(brackets)
    brackets = [brackets[k] for k in order]
    if not brackets[-1].is_rest and not any(overlap(a, b) for a, b in pairwise(brackets)):
        yield slice(None), order, brackets
        return
    counts = counts[:, order].astype(np.float64, copy=False)
    filled = ~np.isnan(counts)
    inside, clashing = _relations(brackets)
    used = filled.copy()
    for wide in np.flatnonzero(inside.any(axis=1)):
        used[:, wide] &= ~filled[:, inside[wide]].any(axis=1)
    subtotals = filled & ~used
    for place in range(len(brackets)):
        used[:, place] |= ~filled[:, place] & ~used[:, clashing[place]].any(axis=1)
    for wide in np.flatnonzero(subtotals.any(axis=0)):
        parts = used & inside[wide]
        is_sum = agree(np.nansum(counts, axis=1, where=parts), counts[:, wide], inside[wide].sum())
        reject(
            subtotals[:, wide] & ~(_spans(brackets[wide], brackets, parts) & (is_sum | withheld)),
            index,
            f"the bin {brackets[wide].label!r} overlaps others, and is not their sum,",
            "leave out either it or them, or pass cumulative=True",
        )
    if brackets[-1].is_rest:  # it takes the place of the blanks just below it
        is_above_all = ~np.logical_or.accumulate(filled[:, -2::-1], axis=1)[:, ::-1]
        used[:, :-1] &= ~(is_above_all & filled[:, -1:] & ~is_above_all[:, :1])
    used &= filled.any(axis=1, keepdims=True)
    for rows, places in rows_alike(used):
        bins = [brackets[k] for k in places]
        if bins[-1].is_rest and len(bins) > 1:
            below = bins[-2]
            bins[-1] = bins[-1]._replace(low=below.high + below.step * below.is_single)
        yield rows, [order[k] for k in places], bins


def _relations(brackets: Sequence[Bracket]) -> tuple[np.ndarray, np.ndarray]:
    """For each bracket, which others are its parts, and which cannot be bins beside it."""
    low, high = np.array([(b.low, b.high) for b in brackets], float).T
    holds_high = np.array([b.holds_high for b in brackets])
    starts_before_end = np.where(holds_high[:, None], low <= high[:, None], low < high[:, None])
    # "Under 1" is a part of "0 to 15".
    starts_within = (low >= low[:, None]) | ((low[:, None] == 0) & np.isinf(low) & (high > 0))
    inside = starts_within & (high <= high[:, None]) & starts_before_end
    np.fill_diagonal(inside, False)
    inside[inside.sum(axis=1) < 2] = False  # a lone 0 may stand beside 0-10
    overlapping = (low < high[:, None]) & (high > low[:, None])
    same = (low == low[:, None]) & (high == high[:, None])
    return inside, inside | inside.T | overlapping | same


def _spans(wide: Bracket, brackets: Sequence[Bracket], parts: np.ndarray) -> np.ndarray:
    """The rows whose parts reach both ends of a wide bracket."""
    starts = [b.low <= wide.low or (b.low == 0 and wide.low.is_infinite()) for b in brackets]
    ends = [b.high + wide.step >= wide.high for b in brackets]
    return np.asarray(parts[:, starts].any(axis=1) & parts[:, ends].any(axis=1))
