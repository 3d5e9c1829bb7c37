"""Kernels on the bins of each histogram: moments, quantiles, cumulative mass and rebinning."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths.bins import Bins, CellEdges, edge, edges_of, width_of
from pdsymbolic.maths.knots import LEVEL_TOLERANCE
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import load_one


@kernel
def means(start: int, stop: int, bins: Bins, out: np.ndarray) -> None:
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        edges = edges_of(bins, row)
        total = 0.0
        for k in range(len(probs)):
            total += probs[k] * (edge(edges, k) + edge(edges, k + 1))
        out[row] = total / 2 if len(probs) else np.nan


@kernel
def shapes(start: int, stop: int, bins: Bins, out: np.ndarray) -> None:
    """Mean, standard deviation, skewness and excess kurtosis, in the rows of `out`."""
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        first, last = 0, len(probs)
        while probs[first] == 0:
            first += 1
        while probs[last - 1] == 0:
            last -= 1
        # Measured from the cell's start in units of its width, powers neither cancel nor overflow.
        low, width = edge(edges, first), edge(edges, last) - edge(edges, first)
        scale = 0.5 / width if width > 1e-300 else 0.0
        mean = second = third = fourth = 0.0
        for k in range(first, last):
            mean += probs[k] * ((edge(edges, k) - low) + (edge(edges, k + 1) - low)) * scale
        for k in range(first, last):
            centre = ((edge(edges, k) - low) + (edge(edges, k + 1) - low)) * scale - mean
            c2, r2 = centre * centre, (width_of(edges, k) * scale) ** 2
            second += probs[k] * (c2 + r2 * (1 / 3))
            third += probs[k] * centre * (c2 + r2)
            fourth += probs[k] * (c2 * (c2 + 2 * r2) + r2 * r2 * 0.2)
        spread = np.sqrt(second)
        out[0, row], out[1, row] = low + mean * width, spread * width
        out[2, row] = third / second / spread if second > 0 else 0.0
        out[3, row] = fourth / second / second - 3 if second > 0 else 0.0


@kernel
def quantiles(start: int, stop: int, bins: Bins, levels: np.ndarray, out: np.ndarray) -> None:
    """The lowest value with each of the rising `levels` of mass at or below it.

    Here and in `cumulative`, there is one row of levels or points for all cells, or one for each.
    """
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        last = len(probs) - 1
        while probs[last] == 0:
            last -= 1
        k = 0
        below = 0.0
        mass = probs[0]
        target = out[row]
        for column in range(levels.shape[1]):
            level = levels[row if len(levels) > 1 else 0, column]
            reach = level - LEVEL_TOLERANCE if level < 1 else 2.0
            while (k < last) & ((mass == 0) | (below + mass < reach)):
                k, below, mass = k + 1, below + mass, load_one(probs, k + 1)
            low, high = edge(edges, k), edge(edges, k + 1)
            at_end = (level > 0) & (reach + 2 * LEVEL_TOLERANCE >= below + mass)
            target[column] = high if at_end else low + (level - below) / mass * (high - low)


@kernel
def cumulative(
    start: int, stop: int, bins: Bins, points: np.ndarray, inclusive: bool, out: np.ndarray
) -> None:
    """The mass below each of the rising `points`, and if `inclusive` the mass on it."""
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        cell_points = points[row if len(points) > 1 else 0]
        shares = out[row]
        k = 0
        below = 0.0
        low, high = edge(edges, 0), edge(edges, 1)
        for column in range(len(cell_points)):
            x = cell_points[column]
            while (high <= x) & (inclusive | (low < x)) & (k < len(probs)):
                below += load_one(probs, k)
                k += 1
                low, high = high, edge(edges, min(k + 1, len(probs)))
            share = 1.0 if k == len(probs) else below
            if (low < x) & (k < len(probs)):
                share += load_one(probs, k) * (x - low) / (high - low)
            shares[column] = share if share < 1 else 1.0


@inlined
def _cut_after(edges: CellEdges, k: int, closed: bool) -> float:
    """The lowest number above all the values that bin `k` can hold."""
    upper = edges.grid[k + 1]
    if closed or upper == edges.grid[k] or upper > edges.greatest:
        return np.nextafter(min(upper, edges.greatest), np.inf)
    return upper


@kernel
def cumulative_bounds(
    start: int,
    stop: int,
    bins: Bins,
    cuts: np.ndarray,
    closed: bool,
    least: np.ndarray,
    most: np.ndarray,
) -> None:
    """The mass of the bins that lie wholly below each of the rising `cuts`, and of those that may.

    If the bins are `closed`, a value on an edge may have been counted on either side of it.
    """
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        k = 0
        below = 0.0
        bin_start = edge(edges, 0)
        bin_stop = _cut_after(edges, 0, closed or len(probs) == 1)
        for column in range(cuts.shape[1]):
            cut = cuts[row if len(cuts) > 1 else 0, column]
            while k < len(probs) and bin_stop <= cut:
                below += probs[k]
                k += 1
                if k < len(probs):
                    bin_start = edge(edges, k) if closed else max(bin_stop, edges.least)
                    bin_stop = _cut_after(edges, k, closed or k + 1 == len(probs))
            if k == len(probs):
                least[row, column] = most[row, column] = 1.0
            else:
                unsure = probs[k] if bin_start < cut else 0.0
                least[row, column] = min(below, 1.0)
                most[row, column] = min(below + unsure, 1.0)


@kernel
def rebin(start: int, stop: int, bins: Bins, grid: np.ndarray, out: np.ndarray) -> None:
    """Add each cell's mass to the bins of `grid`, which covers it."""
    seen = -1
    shift = -1
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        if bins.grid[row] != seen:
            seen = bins.grid[row]
            shift = _place_in(grid, edges.grid[: len(probs) + 1])
        _add_masses(probs, edges, 1.0, grid, shift, out[row])


@kernel
def refine(start: int, stop: int, bins: Bins, finer: Bins) -> None:
    """Add each cell's mass to the same row of `finer`, whose grid covers it."""
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        masses = finer.probs[finer.offsets[row] : finer.offsets[row + 1]]
        grid = edges_of(finer, row).grid[: len(masses) + 1]
        _spread(probs, edges_of(bins, row), 1.0, grid, masses)


@kernel
def mix(
    first: int,
    stop: int,
    bins: Bins,
    groups: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
    totals: np.ndarray,
    out: np.ndarray,
) -> None:
    """The weighted mean of the masses on `grid` in each of the groups `first:stop`."""
    for row in range(len(groups)):
        if first <= groups[row] < stop and weights[row] > 0 and bins.grid[row] >= 0:
            totals[groups[row]] += weights[row]
    seen, shift = -1, -1
    for row in range(len(groups)):
        if not (first <= groups[row] < stop and weights[row] > 0 and bins.grid[row] >= 0):
            continue
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        edges = edges_of(bins, row)
        if bins.grid[row] != seen:
            seen = bins.grid[row]
            shift = _place_in(grid, edges.grid[: len(probs) + 1])
        share = weights[row] / totals[groups[row]]
        _add_masses(probs, edges, share, grid, shift, out[groups[row]])


@inlined
def _add_masses(
    probs: np.ndarray,
    edges: CellEdges,
    weight: float,
    grid: np.ndarray,
    shift: int,
    out: np.ndarray,
) -> None:
    """`shift` is where the cell's grid lies in `grid`, or -1 if its bins must be split."""
    if shift < 0:
        _spread(probs, edges, weight, grid, out)
        return
    masses = out[shift:]
    for k in range(len(probs)):
        masses[k] += weight * probs[k]


@inlined
def _place_in(grid: np.ndarray, edges: np.ndarray) -> int:
    """Where `edges` are a stretch of `grid`, or -1."""
    for shift in range(len(grid) - len(edges) + 1):
        k = 0
        while k < len(edges) and grid[shift + k] == edges[k]:
            k += 1
        if k == len(edges):
            return shift
    return -1


@inlined
def _spread(
    probs: np.ndarray, edges: CellEdges, weight: float, grid: np.ndarray, out: np.ndarray
) -> None:
    target, last = 0, len(grid) - 2
    for k in range(len(probs)):
        mass = weight * probs[k]
        if mass == 0:
            continue
        low = edge(edges, k)
        high = edge(edges, k + 1)
        while target < last and grid[target + 1] <= low and (low < high or grid[target] < low):
            target += 1
        if low == high:
            out[target] += mass
            continue
        while True:
            left = low if low > grid[target] else grid[target]
            right = high if high < grid[target + 1] else grid[target + 1]
            out[target] += mass * ((right - left) / (high - low))
            if right == high or target == last:
                break
            target += 1


@kernel
def check_ranges(start: int, stop: int, bins: Bins, possible: np.ndarray) -> None:
    """Flag the rows that have no range, or a finite one that meets each of their bins with mass."""
    for row in range(start, stop):
        least = bins.ranges[row, 0]
        greatest = bins.ranges[row, 1]
        if not -np.inf < least <= greatest < np.inf:
            possible[row] = least != least and greatest != greatest
            continue
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        grid = edges_of(bins, row).grid
        outside = False
        for k in range(len(probs)):
            outside |= (probs[k] > 0) & ((grid[k + 1] < least) | (grid[k] > greatest))
        possible[row] = not outside


@kernel
def mark_new_grids(offsets: np.ndarray, edges: np.ndarray, new: np.ndarray) -> None:
    """Flag each non-empty row whose edges differ from those of the non-empty row before it."""
    previous = edges[:0]
    for row in range(len(new)):
        grid = edges[offsets[row] : offsets[row + 1]]
        if len(grid):
            differs = len(grid) != len(previous)
            for k in range(0 if differs else len(grid)):
                differs |= grid[k] != previous[k]
            new[row], previous = differs, grid
