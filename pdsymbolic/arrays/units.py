"""The bins of histograms in other units: under arithmetic, and under any monotone function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.operators import Operation
from pdsymbolic.maths import distributions, mapping, ragged
from pdsymbolic.maths.bins import Bins
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_rows

#: Rows share grids only if a sample of their numbers shows that looking for repeats pays.
_SAMPLE = 4096
_MOSTLY_DISTINCT = 0.9


def reject_infinite(bad: np.ndarray) -> None:
    reject_rows(bad, "an infinite result", "check for a division by 0 or an infinite number")


def reject_unmapped(bad: np.ndarray) -> None:
    reject_rows(
        bad,
        "the function is not finite and monotone over the cell",
        "for logarithms, use np.log1p if values reach 0, and np.arcsinh if they are negative",
    )


def on_vectors(function: Callable[[Any], Any]) -> mapping.Function:
    """The user's function, quiet about values that the caller checks, and applied to vectors."""

    def apply_to_one(point: float) -> float:
        try:
            return function(point)
        except (ValueError, ArithmeticError):  # outside its domain
            return np.nan

    def apply(points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            try:
                values = np.array(function(points), np.float64)
            except (TypeError, ValueError):  # written for one number, as math.log is
                values = np.fromiter(map(apply_to_one, points.tolist()), np.float64, len(points))
        if values.shape != points.shape:
            raise ValueError("the function must give one number for each number that it takes")
        return values + 0.0

    if not callable(function):
        raise TypeError(f"transform takes a function, such as np.log1p; got {function!r}")
    return apply


def calculated(bins: Bins, operation: Operation, numbers: np.ndarray) -> Bins:
    """Each row's edges under an affine `operation` with one number, or with the row's own."""
    ranges = bins.ranges
    with np.errstate(all="ignore"):
        if len(ranges):
            ranges = operation(ranges, numbers[:, None]) + 0.0
        codes, grids, numbers = _distinct_pairs(bins, numbers)
        if len(bins.grid_offsets) == 2:
            offsets = ragged.even_offsets(len(grids), len(bins.edges))
            edges = operation(bins.edges, numbers[:, None]).ravel()
        else:
            offsets, edges = ragged.take(bins.grid_offsets, grids, bins.edges)
            edges = operation(edges, np.repeat(numbers, np.diff(offsets)))
        ends = bins.edges[bins.grid_offsets[:-1]], bins.edges[bins.grid_offsets[1:] - 1]
        first, last = (operation(end if len(end) == 1 else end[grids], numbers) for end in ends)
        infinite = ~np.isfinite(last - first)
    if infinite.any():
        reject_infinite(np.append(infinite, False)[codes])
        edges[~np.isfinite(edges)] = 0.0  # on grids that no row has
    if (numbers <= 0).any():
        edges += 0.0  # turns -0.0 into 0.0
    return _rising(Bins(bins.offsets, bins.probs, codes, offsets, edges, ranges), first > last)


def _distinct_pairs(bins: Bins, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's code among the pairs of a grid and a number, and the two sides of those pairs."""
    grid_count = len(bins.grid_offsets) - 1
    if len(numbers) == 1:
        return bins.grid, np.arange(grid_count), np.repeat(numbers, grid_count)
    present = bins.grid >= 0
    sample = numbers[:: len(numbers) // _SAMPLE + 1]
    if grid_count == 1 and len(pd.unique(sample)) <= _MOSTLY_DISTINCT * len(sample):
        codes, distinct = pd.factorize(np.where(present, numbers, np.nan))
        return codes.astype(np.int32), np.zeros(len(distinct), np.int64), distinct
    codes = np.where(present, np.cumsum(present) - 1, -1).astype(np.int32)
    return codes, bins.grid[present].astype(np.int64), numbers[present]


def _rising(bins: Bins, falling: np.ndarray) -> Bins:
    """Turn round the grids that are `falling`, and the shares and ranges of their rows."""
    if not falling.any():
        return bins
    return bins._replace(
        probs=ragged.reverse_rows(bins.offsets, bins.probs, falling[bins.grid]),
        edges=ragged.reverse_rows(bins.grid_offsets, bins.edges, falling),
        ranges=np.sort(bins.ranges, axis=1),
    )


def transformed(bins: Bins, function: mapping.Function) -> tuple[Bins, np.ndarray]:
    """The bins under a monotone function, and which rows it failed on.

    Splits depend only on a grid, so rows that share one still do.
    """
    bin_offsets = bins.grid_offsets - np.arange(len(bins.grid_offsets))
    lower = np.delete(bins.edges, bins.grid_offsets[1:] - 1)
    pieces = mapping.split_bins(function, lower, np.delete(bins.edges, bins.grid_offsets[:-1]))
    piece_offsets = np.searchsorted(pieces.bin, bin_offsets)
    falling, unusable = mapping.grid_directions(piece_offsets, pieces)
    offsets = ragged.offsets_of(np.append(np.diff(piece_offsets), 0)[bins.grid])
    require_memory(16 * offsets[-1], f"a column of {offsets[-1]:,} bins", "take fewer rows")
    grid_offsets = piece_offsets + np.arange(len(piece_offsets))
    probs = np.zeros(offsets[-1])
    splits = np.insert(pieces.lower, piece_offsets[1:], bins.edges[bins.grid_offsets[1:] - 1])
    finer = Bins(offsets, probs, bins.grid, grid_offsets, splits)
    run_rows(distributions.refine, len(bins.grid), bins, finer)
    edges = np.insert(pieces.start, piece_offsets[1:], pieces.end[piece_offsets[1:] - 1])
    ranges = bins.ranges.copy()
    if (known := ~np.isnan(ranges)).any():
        ranges[known] = function(ranges[known])
    ranges.sort(axis=1)
    result = _rising(Bins(offsets, probs, bins.grid, grid_offsets, edges, ranges), falling)
    ragged.level_dips(grid_offsets, result.edges)
    return result, np.append(unusable, False)[bins.grid]
