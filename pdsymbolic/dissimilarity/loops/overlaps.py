"""Formulas on the intersection and union of two histograms, with the standard deviation as size.

The intersection takes the smaller mass in each merged bin. Its `totals` are its mass and its first
two moments about the left cell's mean, which keeps them free of cancellation.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.dissimilarity.loops.pieces import (
    Moments,
    Piece,
    PieceFormula,
    common_part,
    value_pieces,
)
from pdsymbolic.dissimilarity.loops.tiles import (
    Comparison,
    Params,
    compiled,
    lane_loop,
    places,
    presence,
)
from pdsymbolic.dissimilarity.loops.vectors import MOST_DENSE_VALUES
from pdsymbolic.runtime.elementary import TINY
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    fma,
    load,
    load_one,
    maximum,
    minimum,
    splat,
    sqrt,
    to_blocks,
    where,
)
from pdsymbolic.table.columns import Column

#: Cells that share all but this much of their mass are equal, to rounding.
ROUNDING = 1e-13


def dense_grid(cells: HistogramArray, most_growth: int = 12) -> np.ndarray | None:
    """The common grid, if laying every cell on it costs less than merging pairs of cells."""
    bins = len(cells.shares()) / max(1, int((~cells.isna()).sum()))
    affordable = min(most_growth * bins, MOST_DENSE_VALUES / max(1, len(cells)))
    return cells.with_own_edges().small_common_grid(int(max(2 * bins, affordable)))


@inlined
def _add_mass(totals: Any, mass: Real, centre: Real, spread: Real) -> Any:
    second = fma(centre, centre, spread)
    return totals[0] + mass, fma(mass, centre, totals[1]), fma(mass, second, totals[2])


@inlined
def _intersect(totals: Any, a: Piece, b: Piece, mean: float, params: Params) -> Any:
    if a.value > 0:
        point = where(a.start == b.start, minimum(a.value, b.value), 0.0)
        totals = _add_mass(totals, point, a.start - mean, 0.0)
    start, width = common_part(a, b)
    mass = minimum(a.rate, b.rate) * width
    return _add_mass(totals, mass, fma(width, 0.5, start - mean), width * width * (1 / 12))


class OverlapFormula:
    """Runs `formula(totals, moments_a, moments_b, params)` for cells that differ."""

    def __init__(self, formula: Kernel) -> None:
        @inlined
        def finish(totals: Any, a: Moments, b: Moments, params: Params) -> Real:
            return where(totals[0] > 1 - ROUNDING, 0.0, formula(totals, a, b, params))

        @inlined
        def shared(data: Any, params: Params, row: int, first: int) -> Real:
            blocks, centres, spreads, means, stds = data
            a, b = places(blocks, row, first)
            mean, mass, moment, second = load_one(means, row), splat(0.0), splat(0.0), splat(0.0)
            # Two loops, because three totals and what feeds them do not fit sixteen registers.
            for k in range(blocks.shape[1]):
                part = minimum(load(blocks, b + k * LANES), load_one(blocks, a + k * LANES))
                mass, moment = mass + part, fma(part, load_one(centres, k) - mean, moment)
            for k in range(blocks.shape[1]):
                part = minimum(load(blocks, b + k * LANES), load_one(blocks, a + k * LANES))
                centre = load_one(centres, k) - mean
                second = fma(part, fma(centre, centre, load_one(spreads, k)), second)
            totals = mass, moment, second
            right = Moments(load(means, first), load(stds, first))
            return finish(totals, Moments(mean, load_one(stds, row)), right, params)

        self._shared, self._pieces = lane_loop(shared), PieceFormula(_intersect, finish)

    def __call__(self, column: Column, *params: float) -> Comparison:
        cells = column.histograms()
        moments = cells.cell_shapes()[:2]
        if (grid := dense_grid(cells)) is None:
            return self._pieces(value_pieces(cells), *params, moments=moments)
        centres, spreads = (grid[1:] + grid[:-1]) / 2, np.diff(grid) ** 2 / 12
        data = to_blocks(cells.masses_on(grid)), centres, spreads, *map(presence, moments)
        return compiled(self._shared, data, params, 1 + 0.1 * len(grid))


@inlined
def _size(first: Real, second: Real, inverse_mass: Real) -> Real:
    """The standard deviation whose mean is renormalised, but whose variance is not."""
    variance = second - first * first * inverse_mass
    # A lone point mass leaves rounding noise, which the root would magnify.
    return sqrt(where(variance > 4e-15 * second, variance, 0.0))


@inlined
def meet_size(totals: Any) -> Real:
    mass, first, second = totals
    return _size(first, second, 1.0 / maximum(mass, TINY))


@inlined
def meet_and_join(totals: Any, a: Moments, b: Moments) -> tuple[Real, Real]:
    """In each bin, the union is both cells less their intersection. One division serves both."""
    mass, first, second = maximum(totals[0], TINY), totals[1], totals[2]
    shift, inverse = b.mean - a.mean, 1.0 / (mass * (2.0 - mass))
    union_second = a.std * a.std + fma(b.std, b.std, shift * shift) - second
    meet = _size(first, second, inverse * (2.0 - mass))
    return meet, _size(shift - first, union_second, inverse * mass)
