"""Squared Wasserstein distances between many histograms, in one sweep along the levels.

With `F1` and `F2` the first and second integrals of a quantile function `Q'`, integration by parts
gives `∫ Q Q' = Σ drop · F1 + bend · F2` over the knots of `Q`, where it drops in value and bends in
slope. So the knots of a whole band of rows are sorted once, and each costs four multiplications for
LANES other rows, where merging two cells' pieces costs dozens. Pairs so close that the rounding of
this sum would show are merged after all.
"""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.dissimilarity.loops.pieces import PieceRows
from pdsymbolic.dissimilarity.loops.tiles import Comparison, add_to_tile, presence
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import Kernel, inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    aligned,
    fma,
    load,
    load_one,
    padded,
    smallest,
    splat,
    store,
    where,
)

#: A squared distance stands if it is this share of the terms that it came from, which leaves its
#: relative error near 1e-11.
_TRUSTED = 2e-6
_COST = 0.35  # nanoseconds a piece


class _Cells(NamedTuple):
    """The pieces' starts, sorted within each block of LANES rows, and each row's moments."""

    offsets: np.ndarray
    starts: np.ndarray  # level, lane, centred value, slope
    means: np.ndarray
    stds: np.ndarray
    sizes: np.ndarray  # of each row's drops and bends together
    lanes: np.ndarray


def swept(pieces: PieceRows, sweep: Kernel) -> Comparison:
    """Compare the pieces of quantile functions by a `sweep_loop`."""
    start, end, value, slope = pieces.table.T
    owners, rows, mass = ragged.row_of(pieces.offsets), len(pieces.offsets) - 1, end - start
    rise = slope * mass
    means = np.bincount(owners, mass * (value + rise / 2), rows)
    value = value - means[owners]
    variances = np.bincount(owners, mass * ((value + rise / 2) ** 2 + rise**2 / 12), rows)
    goes_on = np.append(owners[1:] == owners[:-1], False)
    drops = value + rise - np.roll(value, -1) * goes_on
    bends = np.roll(slope, -1) * goes_on - slope
    order = np.lexsort((start, owners // LANES))
    cells = _Cells(
        pieces.offsets[np.minimum(np.arange(0, padded(rows) + 1, LANES), rows)],
        np.column_stack([start, owners % LANES, value, slope])[order],
        presence(means),
        presence(np.sqrt(variances)),
        np.bincount(owners, abs(drops) + abs(bends) * end, rows),
        np.arange(float(LANES)),
    )
    latest = threading.local()  # a thread takes all the tiles of a band in turn

    def add(present: Any, factor: float, power: int, band: np.ndarray, *tile: Any) -> None:
        if not np.array_equal(getattr(latest, "band", ()), band):
            offsets, *knots = ragged.take(pieces.offsets, band, *columns)
            table = np.column_stack([*knots, ragged.row_of(offsets)])
            latest.band, latest.knots = band, table[np.argsort(knots[0])]
            latest.sums = aligned((len(band), LANES))
        sweep(pieces, cells, latest.knots, latest.sums, present, factor, power, band, *tile)

    columns = np.ascontiguousarray(end), drops, bends
    return Comparison(add, _COST * len(start) / rows, squared=True)


def sweep_loop(merge: Kernel) -> Kernel:
    """The sweep, with the `merge` of a PieceFormula for close pairs."""

    @kernel
    def sweep(
        pieces: PieceRows,
        cells: _Cells,
        knots: np.ndarray,
        sums: np.ndarray,
        present: np.ndarray,
        factor: float,
        power: int,
        rows: np.ndarray,
        start: int,
        stop: int,
        tile: np.ndarray,
    ) -> None:
        for first in range(start, stop, LANES):
            _sum_products(cells, first // LANES, knots, sums)
            means, stds = load(cells.means, first), load(cells.stds, first)
            there = load(present, first) > 0
            for k in range(len(rows)):
                row, place = rows[k], k * LANES
                gaps, variances = means - cells.means[row], fma(stds, stds, cells.stds[row] ** 2)
                squares = fma(gaps, gaps, variances - 2 * load(sums, place))
                terms = fma(stds, cells.sizes[row], variances) + abs(gaps * means)
                margins = where(there, squares - _TRUSTED * terms, 1.0)
                if present[row] > 0 and smallest(margins) <= 0:
                    store(sums, place, where(margins > 0, squares, -1.0))
                    for lane in range(LANES):
                        if sums[k, lane] < 0:
                            sums[k, lane] = merge(pieces, row, first + lane, 0.0, (0.0, 0.0))[0]
                    squares = load(sums, place)
                if present[row] > 0:
                    add_to_tile(tile, k, first - start, where(there, squares, 0.0) * factor, power)
                store(sums, place, splat(0.0))

    return sweep


@inlined
def _sum_products(cells: _Cells, block: int, knots: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` the integral of each row's centred function times each of the block's."""
    value = slope = once = twice = splat(0.0)
    level, knot, last = 0.0, 0, cells.offsets[block + 1]
    for piece in range(cells.offsets[block], last + 1):
        until = load_one(cells.starts, 4 * piece) if piece < last else 2.0
        while knot < len(knots) and load_one(knots, 4 * knot) <= until:
            run, place = (
                load_one(knots, 4 * knot) - level,
                LANES * int(load_one(knots, 4 * knot + 3)),
            )
            drop, bend = load_one(knots, 4 * knot + 1), load_one(knots, 4 * knot + 2)
            total = fma(once, fma(bend, run, drop), fma(twice, bend, load(sums, place)))
            total = fma(value, run * fma(bend, run * 0.5, drop), total)
            store(sums, place, fma(slope, run * run * fma(bend, run * (1 / 6), drop * 0.5), total))
            knot += 1
        if piece < last:
            run, in_lane = (
                until - level,
                load(cells.lanes, 0) == load_one(cells.starts, 4 * piece + 1),
            )
            twice = fma(fma(fma(slope, run * (1 / 3), value), run * 0.5, once), run, twice)
            once = fma(fma(slope, run * 0.5, value), run, once)
            value = where(in_lane, load_one(cells.starts, 4 * piece + 2), fma(slope, run, value))
            slope, level = where(in_lane, load_one(cells.starts, 4 * piece + 3), slope), until
