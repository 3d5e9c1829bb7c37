"""The pool of each window of rows: a mixture, hull or union, with the tallies added up."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray, IntervalArray, interval_array
from pdsymbolic.arrays.tally import Tally, combined
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.time.sums import WindowBounds

_MOST_BINS = 256
#: Shares are added as a matrix if that is at most this many times their number.
_MOST_PADDING = 16


def pool_windows(cells: Any, bounds: WindowBounds, least: int, weights: np.ndarray | None) -> Any:
    """Windows with fewer than `least` cells give a missing one."""
    present = ~cells.isna()
    tally = None
    if cells.tally is not None:
        weights, by_row = cells.tally.pool(~present, np.arange(len(cells)), len(cells), weights)
        tally = _added(by_row, present, bounds, least)
    weights = np.where(present, 1.0 if weights is None else weights, 0.0)
    kept = (bounds.flagged(present) >= least) & (bounds.flagged(weights > 0) > 0)
    pools = mix_windows(cells, bounds, weights, kept).with_tally(tally).with_recipe(cells.recipe)
    on_one_grid = cells.kind == "histogram" and pools.only_grid() is not None
    return pools.noting_splits(cells, present) if on_one_grid else pools


def _added(tally: Tally, present: np.ndarray, bounds: WindowBounds, least: int) -> Tally:
    if (unknown := present & np.isnan(tally.weight)).any():
        mixed = (bounds.flagged(unknown) > 0) & (bounds.flagged(present & (tally.weight > 0)) > 0)
        if mixed.any():
            raise ValueError(
                "a window holds cells with counts and cells that have none; give those their "
                "counts with sym.with_counts(), or pass weights="
            )
    short = bounds.stops - bounds.starts < least
    return combined(lambda vector: np.where(short, np.nan, bounds.sums(vector)), tally)


def mix_windows(cells: Any, bounds: WindowBounds, weights: np.ndarray, kept: np.ndarray) -> Any:
    """The pool of each `kept` window under these very weights, which are 0 for missing cells."""
    cells = cells.with_tally(None)
    if not kept.any():
        return cells.take(np.full(len(kept), -1), allow_fill=True)
    mix = {"interval": _hulls, "histogram": _histograms}.get(cells.kind, _categories)
    return mix(cells, bounds, weights, kept)


def _hulls(
    cells: Any, bounds: WindowBounds, weights: np.ndarray, kept: np.ndarray
) -> IntervalArray:
    sides = []
    for sign, side in zip((-1, 1), cells.cell_bounds(), strict=True):
        # Floats cannot hold every time, so times are compared by rank.
        values, times = (side, None) if side.dtype.kind == "f" else side.factorize(sort=True)
        found = sign * bounds.maxima(np.where(weights > 0, sign * np.asarray(values), -np.inf))
        if times is None:
            sides.append(np.where(kept, found, np.nan))
        else:
            sides.append(times.array.take(np.where(kept, found, -1).astype(int), allow_fill=True))
    return interval_array(*sides)


def _histograms(cells: Any, bounds: WindowBounds, weights: np.ndarray, kept: np.ndarray) -> Any:
    if (grid := cells.nested_grid()) is None:
        grid = cells.small_common_grid(_MOST_BINS)
    if grid is None:
        return _mixed_in_blocks(cells, bounds, weights, kept)
    masses = WindowBounds(*(side[kept] for side in bounds)).sums(cells.masses_on(grid), weights)
    bins = HistogramArray.on_grid(grid, masses).bins
    grids = np.full(len(kept), -1, np.int32)
    grids[kept] = bins.grid  # `take` would make room for the missing cells by copying every mass
    pools = HistogramArray(bins._replace(offsets=bins.offsets[ragged.offsets_of(kept)], grid=grids))
    if not cells.has_ranges:
        return pools
    # A window has a range only if all its cells have one.
    reaches = np.nan_to_num(cells.ranges().T * [-1, 1], nan=np.inf)
    reaches = bounds.maxima(np.where(weights[:, None] > 0, reaches, -np.inf))
    return pools.with_ranges(*np.where(np.isfinite(reaches), reaches * [-1, 1], np.nan).T)


def _mixed_in_blocks(
    blocks: Any, bounds: WindowBounds, weights: np.ndarray, kept: np.ndarray
) -> Any:
    """For cells with bins of their own. A window takes at most two blocks of 1, 2, 4, … rows."""
    count = len(kept)
    starts, stops = (np.where(kept, side, 0) for side in bounds)
    require_memory(200 * count * _MOST_BINS, f"pooling {count:,} windows", "give cells shared bins")
    pools = blocks.take(np.full(count, -1), allow_fill=True)
    totals: np.ndarray = np.zeros(count)
    while (unfinished := starts < stops).any():
        left, right = (np.flatnonzero(unfinished & (side % 2 == 1)) for side in (starts, stops))
        taken = np.append(starts[left], stops[right] - 1)
        groups = np.r_[:count, left, right]
        shares = np.append(totals, weights[taken])
        pools = pools._concat_same_type([pools, blocks[taken]]).pool(groups, count, shares)
        pools = pools.bounded(_MOST_BINS, _MOST_BINS // 2)
        totals = np.bincount(groups, shares)
        pairs = np.arange(len(blocks)) // 2
        blocks = blocks.pool(pairs, pairs[-1] + 1, weights).bounded(_MOST_BINS, _MOST_BINS // 2)
        weights = np.bincount(pairs, weights)
        starts, stops = (starts + 1) // 2, stops // 2
    return pools


def _categories(cells: Any, bounds: WindowBounds, weights: np.ndarray, kept: np.ndarray) -> Any:
    if len(cells) * len(cells.categories) <= _MOST_PADDING * len(cells.codes):
        masses = bounds.sums(cells.dense(), weights)
        masses[~kept] = 0
    else:
        masses = _sparse_sums(cells, bounds, weights, kept)
    pools = cells.from_matrix(masses, cells.categories, ~kept)
    return pools.with_element(cells.dtype.element).with_order(cells.ordered)


def _sparse_sums(cells: Any, bounds: WindowBounds, weights: np.ndarray, kept: np.ndarray) -> Any:
    """Each category is a series of its own entries, summed in only the windows that hold one."""
    from scipy.sparse import csr_array

    entries = cells.sparse().tocsc()
    rows, codes = entries.indices, ragged.row_of(entries.indptr)
    first, last = (np.searchsorted(side, rows, "right") for side in bounds[::-1])
    first[1:] = np.where(np.diff(codes) == 0, np.maximum(first[1:], last[:-1]), first[1:])
    offsets = ragged.offsets_of(last - first)
    what = f"{offsets[-1]:,} shares of categories in windows"
    require_memory(64 * offsets[-1], what, "shorten the window, or merge rare categories")
    owners = ragged.row_of(offsets)
    windows, keys = np.arange(offsets[-1]) + (first - offsets[:-1])[owners], codes * len(cells)
    spans = WindowBounds(
        *(np.searchsorted(keys + rows, keys[owners] + side[windows]) for side in bounds)
    )
    sums = spans.sums(entries.data, weights[rows]) * kept[windows]
    return csr_array((sums, (windows, codes[owners])), (len(kept), len(cells.categories)))
