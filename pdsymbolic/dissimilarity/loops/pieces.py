"""Formulas that integrate over the overlapping pieces of two cells whose bins differ."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.dissimilarity.loops.tiles import (
    Comparison,
    Params,
    compiled,
    lane_loop,
    pair_loop,
    presence,
)
from pdsymbolic.maths import knots, ragged
from pdsymbolic.maths.knots import AT, JUMP, RATE, Knots
from pdsymbolic.runtime.kernels import Kernel, inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    aligned,
    load,
    load_one,
    maximum,
    minimum,
    padded,
    splat,
)
from pdsymbolic.runtime.threads import run_rows

#: With more pieces in a cell, lanes visit so many that do not overlap that a plain merge wins.
_MOST_IN_LANES = 256


class Piece(NamedTuple):
    """On the axis of values, `value` is a point mass at `start` and `rate` a density. On the axis
    of levels, they are the quantile at `start` and its slope."""

    start: Real
    end: Real
    value: Real
    rate: Real


class Moments(NamedTuple):
    mean: Real
    std: Real


class PieceRows(NamedTuple):
    """Row `i` has the rising pieces `table[offsets[i]:offsets[i + 1]]`.

    If they are `aligned`, a row's k-th piece overlaps only the k-th pieces of other rows.
    """

    offsets: np.ndarray
    table: np.ndarray
    aligned: bool = False


def level_pieces(functions: Knots) -> PieceRows:
    """The pieces of quantile functions."""
    return _cut(functions, np.maximum(functions.stops - functions.starts - 1, 0), True)


def value_pieces(cells: HistogramArray, cover: bool = False) -> PieceRows:
    """The pieces of distributions; with `cover`, empty ones extend each to the column's span."""
    if cells.has_ranges and not cover and cells.only_grid() is not None:
        lower, upper = cells.bin_bounds()
        points = np.where(upper > lower, 0.0, cells.shares())
        densities = cells.shares() / np.where(upper > lower, upper - lower, np.inf)
        return PieceRows(cells.offsets, np.column_stack([lower, upper, points, densities]), True)
    functions = knots.distribution_knots(cells.bins)
    sizes = functions.stops - functions.starts
    return _cut(functions, sizes + (sizes > 0) * cover, False, *(cells.span() if cover else ()))


def _cut(
    functions: Knots, sizes: np.ndarray, add_jumps: bool, low: float = np.nan, high: float = np.nan
) -> PieceRows:
    offsets = ragged.offsets_of(sizes)
    pieces = PieceRows(offsets, np.zeros((offsets[-1], 4)))
    run_rows(_fill_pieces, len(sizes), functions, add_jumps, float(low), float(high), pieces)
    return pieces


@kernel
def _fill_pieces(
    start: int,
    stop: int,
    functions: Knots,
    add_jumps: bool,
    low: float,
    high: float,
    pieces: PieceRows,
) -> None:
    source, table, cover = functions.table, pieces.table, low == low
    for row in range(start, stop):
        knot, piece, height = functions.starts[row], pieces.offsets[row], 0.0
        if cover and piece < pieces.offsets[row + 1]:
            table[piece, 0], table[piece, 1] = low, source[knot, AT]
            piece += 1
        while piece < pieces.offsets[row + 1]:
            at, rate = source[knot, AT], source[knot, RATE]
            end = source[knot + 1, AT] if knot + 1 < functions.stops[row] else high if cover else at
            value = source[knot, JUMP] + (height if add_jumps else 0.0)
            table[piece, 0], table[piece, 1] = at, end
            table[piece, 2], table[piece, 3] = value, rate
            knot, piece, height = knot + 1, piece + 1, value + rate * (end - at)


@kernel
def _stack(
    start: int,
    stop: int,
    pieces: PieceRows,
    offsets: np.ndarray,
    stacked: np.ndarray,
    reach: np.ndarray,
) -> None:
    """Put the k-th pieces of LANES rows side by side.

    `reach` gets the lowest start from each stack on, and the highest end up to it.
    """
    for block in range(start, stop):
        for row in range(block * LANES, min((block + 1) * LANES, len(pieces.offsets) - 1)):
            for k in range(pieces.offsets[row + 1] - pieces.offsets[row]):
                piece, stack = pieces.table[pieces.offsets[row] + k], offsets[block] + k
                for field in range(4):
                    stacked[stack, field, row - block * LANES] = piece[field]
                reach[stack, 0] = minimum(reach[stack, 0], piece[0])
                reach[stack, 1] = maximum(reach[stack, 1], piece[1])
        for stack in range(offsets[block] + 1, offsets[block + 1]):
            reach[stack, 1] = maximum(reach[stack, 1], reach[stack - 1, 1])
            back = offsets[block + 1] - 1 - (stack - offsets[block])
            reach[back, 0] = minimum(reach[back, 0], reach[back + 1, 0])


@inlined
def _piece(table: np.ndarray, k: int) -> Piece:
    start, end = load_one(table, 4 * k), load_one(table, 4 * k + 1)
    return Piece(start, end, load_one(table, 4 * k + 2), load_one(table, 4 * k + 3))


@inlined
def common_part(a: Piece, b: Piece) -> tuple[Real, Real]:
    """The start and width of two pieces' overlap; the width is 0 if there is none."""
    start = maximum(a.start, b.start)
    return start, maximum(minimum(a.end, b.end) - start, 0.0)


class PieceFormula:
    """Runs `totals = step(totals, a, b, mean_a, params)` over pairs of pieces, from three zeros,
    and then `finish(totals, moments_a, moments_b, params)`. PieceRows may be disjoint.
    """

    def __init__(self, step: Kernel, finish: Kernel, cost: float = 2.0) -> None:
        @inlined
        def stacked(data: Any, params: Params, row: int, first: int) -> Real:
            pieces, means, stds, offsets, stacks, reach = data
            begin, end = offsets[first // LANES], offsets[first // LANES + 1]
            totals, mean = (splat(0.0), splat(0.0), splat(0.0)), means[row]
            for k in range(pieces.offsets[row], pieces.offsets[row + 1]):
                a = _piece(pieces.table, k)
                if pieces.aligned:
                    stack = begin + k - pieces.offsets[row]
                    last = min(stack + (a.value + a.rate > 0), end)  # an empty piece shares nothing
                else:
                    while begin < end and load_one(reach, 2 * begin + 1) < a.start:
                        begin += 1
                    stack = begin
                    last = end
                while stack < last and load_one(reach, 2 * stack) <= a.end:
                    at = stack * 4 * LANES
                    start, stop = load(stacks, at), load(stacks, at + LANES)
                    value, rate = load(stacks, at + 2 * LANES), load(stacks, at + 3 * LANES)
                    b = Piece(start, stop, value, rate)
                    totals = step(totals, a, b, mean, params)
                    stack += 1
            right = Moments(load(means, first), load(stds, first))
            return finish(totals, Moments(mean, stds[row]), right, params)

        @inlined
        def merge(pieces: PieceRows, row: int, other: int, mean: float, params: Params) -> Any:
            begin, end = pieces.offsets[other], pieces.offsets[other + 1]
            totals = 0.0, 0.0, 0.0
            for k in range(pieces.offsets[row], pieces.offsets[row + 1]):
                a = _piece(pieces.table, k)
                while begin < end and load_one(pieces.table, 4 * begin + 1) < a.start:
                    begin += 1
                piece = begin
                while piece < end and load_one(pieces.table, 4 * piece) <= a.end:
                    totals = step(totals, a, _piece(pieces.table, piece), mean, params)
                    piece += 1
            return totals

        @inlined
        def merged(data: Any, params: Params, row: int, other: int) -> float:
            pieces, means, stds = data
            left, right = Moments(means[row], stds[row]), Moments(means[other], stds[other])
            return finish(merge(pieces, row, other, means[row], params), left, right, params)

        #: The totals of one pair of rows.
        self.merge = merge
        self._stacked, self._merged, self._cost = lane_loop(stacked), pair_loop(merged), cost

    def __call__(self, pieces: PieceRows, *params: float, moments: Any = None) -> Comparison:
        """Compare cells; `moments` are their means and standard deviations, if a formula asks."""
        sizes = np.diff(pieces.offsets)
        means, stds = map(presence, np.zeros((2, len(sizes))) if moments is None else moments)
        cost = self._cost * sizes.mean() if len(sizes) else 1.0
        if sizes.max(initial=0) > _MOST_IN_LANES:
            return compiled(self._merged, (pieces, means, stds), params, 5 * cost)
        blocks = padded(len(sizes)) // LANES
        offsets = ragged.offsets_of(presence(sizes).reshape(blocks, LANES).max(axis=1).astype(int))
        stacks = aligned((offsets[-1], 4, LANES))
        reach = np.tile([np.inf, -np.inf], (offsets[-1], 1))
        run_rows(_stack, blocks, pieces, offsets, stacks, reach)
        return compiled(self._stacked, (pieces, means, stds, offsets, stacks, reach), params, cost)
