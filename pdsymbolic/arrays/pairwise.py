"""Pool two columns row by row, in one pass: what `pool` gives for groups of one or two cells."""

from __future__ import annotations

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.categories import CategoryArray
from pdsymbolic.arrays.histogram import HistogramArray
from pdsymbolic.arrays.interval import Bounds, IntervalArray
from pdsymbolic.arrays.tally import Tally, combined
from pdsymbolic.maths import ragged
from pdsymbolic.maths.bins import Bins
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_rows


class Side(NamedTuple):
    """For each row of the result, the row of one column and its weight; -1 and 0 for no cell."""

    rows: np.ndarray
    weights: np.ndarray


def places_of(rows: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` rows lies in `rows`, which names it once."""
    places = np.empty(count + 1, np.int64)
    places[rows] = np.arange(len(rows))
    return places[:-1]


def pool_pairs(a: Any, b: Any, a_rows: np.ndarray, b_rows: np.ndarray) -> SymbolicArray:
    """Row `i` pools `a[a_rows[i]]` and `b[b_rows[i]]`, where -1 is no cell. No cell repeats."""
    if a.dtype != b.dtype:
        both = a._concat_same_type([a, b]) if a.kind == b.kind else None
        if both is None or both.dtype.element == "object" not in (a.dtype.element, b.dtype.element):
            raise TypeError(f"cannot pool {a.dtype} with {b.dtype} cells; convert one with astype")
        a, b = both[: len(a)], both[len(a) :]
    known = [c.tally is not None and not np.isnan(c.tally.weight.sum()) for c in (a, b)]
    if len(a) and len(b) and (all(known) or a.tally is b.tally is None):
        (left, a_tally), (right, b_tally) = _side(a, a_rows), _side(b, b_rows)
        if (pooled := _mix_pairs(a, b, left, right)) is not None:
            return pooled.with_tally(a_tally and b_tally and combined(np.add, a_tally, b_tally))
    groups = np.append(places_of(a_rows, len(a)), places_of(b_rows, len(b)))
    return a._concat_same_type([a, b]).pool(groups, len(a_rows))


def _side(cells: SymbolicArray, rows: np.ndarray) -> tuple[Side, Tally | None]:
    absent, tally = cells.isna(), cells.tally
    if tally and absent.any():
        tally = tally._emptied(absent)
    if tally and (len(rows) != len(cells) or (rows[1:] < rows[:-1]).any()):
        tally = combined(lambda vector: np.append(vector, 0.0)[rows], tally)
    if absent.any():
        rows = np.where(absent[rows], -1, rows)
    return Side(rows, tally.weight if tally else (rows >= 0).astype(np.float64)), tally


@singledispatch
def _mix_pairs(a: Any, b: Any, left: Side, right: Side) -> SymbolicArray | None:
    """The pooled cells, or None if there is no short way to them."""
    raise NotImplementedError


@_mix_pairs.register
def _hulls(a: IntervalArray, b: Any, left: Side, right: Side) -> SymbolicArray | None:
    (low, high), (b_low, b_high) = a._rows(left.rows).storage, b._rows(right.rows).storage
    lower = low.where((low <= b_low) | (right.rows < 0), b_low)
    return type(a)(Bounds(lower, high.where((high >= b_high) | (right.rows < 0), b_high)))


@_mix_pairs.register
def _mixtures(a: HistogramArray, b: Any, left: Side, right: Side) -> SymbolicArray | None:
    grids = [cells.grids() for cells in (a, b)]
    if max(len(offsets) for offsets, _ in grids) != 2:
        return None
    samples = [cells[[cells.isna().argmin()]] for cells in (a, b)]
    grid = a._concat_same_type(samples).common_grid()
    present, width = (left.rows >= 0) | (right.rows >= 0), len(grid) - 1
    what = f"a table of {len(present):,} cells by {width:,} bins"
    require_memory(8 * len(present) * width, what, "make the batch with like=")
    offsets = ragged.offsets_of(present * width)
    probs = np.zeros(offsets[-1])
    sides = (*_within(a, grids[0][1], grid), left, *_within(b, grids[1][1], grid), right)
    run_rows(_mix_bins, len(present), *sides, offsets, probs)
    codes = present.astype(np.int32) - np.int32(1)
    pooled = type(a)(Bins(offsets, probs, codes, np.array([0, len(grid)]), grid))
    if not (a.has_ranges or b.has_ranges):
        return pooled
    a_least, a_greatest = _ranges_at(a, left.rows)
    b_least, b_greatest = _ranges_at(b, right.rows)
    return pooled.with_ranges(np.minimum(a_least, b_least), np.maximum(a_greatest, b_greatest))


def _ranges_at(cells: HistogramArray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row -1 gets the empty range, which leaves a hull as it is."""
    least, greatest = cells.ranges()
    return np.append(least, np.inf)[rows], np.append(greatest, -np.inf)[rows]


def _within(cells: HistogramArray, own: np.ndarray, grid: np.ndarray) -> tuple[Bins, int]:
    """The cells on a run of the grid's bins, and the first bin of that run."""
    for first in np.flatnonzero(grid == own[0]) if len(own) else [0]:
        if np.array_equal(grid[first : first + len(own)], own):
            return cells.bins, int(first)
    return cells.on_grid(grid, cells.masses_on(grid).copy()).bins, 0


@kernel
def _mix_bins(
    start: int,
    stop: int,
    a: Bins,
    a_first: int,
    left: Side,
    b: Bins,
    b_first: int,
    right: Side,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        total = left.weights[row] + right.weights[row]
        own = left.rows[row]
        if own >= 0:
            probs, share = a.probs[a.offsets[own] : a.offsets[own + 1]], left.weights[row] / total
            cell = out[offsets[row] + a_first :]
            for k in range(len(probs)):
                cell[k] = share * probs[k]
        own = right.rows[row]
        if own >= 0:
            probs, share = b.probs[b.offsets[own] : b.offsets[own + 1]], right.weights[row] / total
            cell = out[offsets[row] + b_first :]
            for k in range(len(probs)):
                cell[k] += share * probs[k]


@_mix_pairs.register
def _unions(a: CategoryArray, b: Any, left: Side, right: Side) -> SymbolicArray | None:
    categories, ordered = _joint_categories(a, b)
    empty = type(a)(a[:0].storage._replace(categories=categories))
    a, b = (c if c.categories.equals(categories) else c._join([empty, c]) for c in (a, b))
    room = min(len(a.codes) + len(b.codes), len(left.rows) * len(categories))
    offsets = np.zeros(len(left.rows) + 1, np.int64)
    codes, probs = np.empty(room, np.int32), np.empty(room)
    sides = (a.offsets, a.codes, a.masses(), left, b.offsets, b.codes, b.masses(), right)
    _merge_entries(*sides, offsets, codes, probs)
    for buffer in codes, probs:
        buffer.resize(offsets[-1], refcheck=False)
    entries = empty.storage._replace(
        offsets=offsets,
        codes=codes,
        probs=None if a.storage.probs is None else probs,
        missing=(left.rows < 0) & (right.rows < 0),
        ordered=ordered,
    )
    return type(a)(entries)


def _joint_categories(a: CategoryArray, b: CategoryArray) -> tuple[pd.Index, bool]:
    """Both columns' categories, in their order where they agree, and whether it has a meaning."""
    for whole, part in (a, b), (b, a):
        if part.categories.isin(whole.categories).all():
            return whole.categories, whole.ordered
    rising = a.categories.is_monotonic_increasing and b.categories.is_monotonic_increasing
    return a.categories.union(b.categories, sort=None if rising else False), False


@kernel
def _merge_entries(
    a_offsets: np.ndarray,
    a_codes: np.ndarray,
    a_probs: np.ndarray,
    left: Side,
    b_offsets: np.ndarray,
    b_codes: np.ndarray,
    b_probs: np.ndarray,
    right: Side,
    offsets: np.ndarray,
    codes: np.ndarray,
    probs: np.ndarray,
) -> None:
    entry, past = 0, np.iinfo(np.int32).max
    for row in range(len(left.rows)):
        i = i_stop = j = j_stop = 0
        own = left.rows[row]
        if own >= 0:
            i, i_stop = a_offsets[own], a_offsets[own + 1]
        own = right.rows[row]
        if own >= 0:
            j, j_stop = b_offsets[own], b_offsets[own + 1]
        total = left.weights[row] + right.weights[row]
        a_share, b_share = left.weights[row] / total, right.weights[row] / total
        while i < i_stop or j < j_stop:
            a_code = a_codes[np.uint64(i)] if i < i_stop else past
            b_code = b_codes[np.uint64(j)] if j < j_stop else past
            mass = 0.0
            if a_code <= b_code:
                mass, i = a_share * a_probs[np.uint64(i)], i + 1
            if b_code <= a_code:
                mass, j = mass + b_share * b_probs[np.uint64(j)], j + 1
            codes[np.uint64(entry)], probs[np.uint64(entry)] = min(a_code, b_code), mass
            entry += 1
        offsets[row + 1] = entry
