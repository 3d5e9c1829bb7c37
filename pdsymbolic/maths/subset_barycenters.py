"""The barycentres of two columns over the rows that have both, without sorting for each pair."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.maths.bins import Bins
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import load_one, minimum

#: A bin with less mass counts as a jump, because its slope would swamp a running sum.
_LEAST_MASS = 1e-8


class Bends(NamedTuple):
    """By rising level, where the quantile function of a row jumps or changes its slope."""

    levels: np.ndarray
    rows: np.ndarray
    jumps: np.ndarray
    turns: np.ndarray


def bends_of(bins: Bins, widths: np.ndarray) -> Bends:
    """The bends of a column, given the width of each bin. The last one is a stop, at level 1."""
    rows, below = ragged.row_of(bins.offsets), np.append(0, np.cumsum(bins.probs))
    first, whole = below[bins.offsets[:-1]][rows], np.diff(below[bins.offsets])[rows]
    starts = (below[:-1] - first) / whole
    masses = (below[1:] - first) / whole - starts
    steep = masses < _LEAST_MASS
    slopes = np.where(steep, 0, widths / np.maximum(masses, _LEAST_MASS))
    turns = slopes - np.where(np.diff(rows, prepend=-1), 0, np.roll(slopes, 1))
    jumps = widths * (steep & (starts > 0))
    kept = np.flatnonzero((starts < 1) & ((jumps != 0) | (turns != 0)))
    order = kept[np.argsort(starts[kept])]
    parts = zip((starts, rows, jumps, turns), (1.0, 0, 0.0, 0.0), strict=True)
    return Bends(*(np.append(values[order], stop) for values, stop in parts))


@kernel
def shape_moments(left: Bends, right: Bends, shares: np.ndarray) -> tuple[float, float, float]:
    """`∫ S²`, `∫ S T` and `∫ T²`, for the centred quantile functions of the two barycentres."""
    i = j = 0
    level = x = y = x_slope = y_slope = x_sum = y_sum = xx = xy = yy = 0.0
    while level < 1:
        i_level, j_level = load_one(left.levels, i), load_one(right.levels, j)
        reach = minimum(i_level, j_level)
        mass, level = reach - level, reach
        x_half, y_half = 0.5 * mass * x_slope, 0.5 * mass * y_slope
        x, y = x + x_half, y + y_half
        x_sum, y_sum = x_sum + mass * x, y_sum + mass * y
        xx += mass * (x * x + x_half * x_half * (1 / 3))
        xy += mass * (x * y + x_half * y_half * (1 / 3))
        yy += mass * (y * y + y_half * y_half * (1 / 3))
        i_bends, j_bends = i_level <= j_level, j_level <= i_level
        i_share = load_one(shares, load_one(left.rows, i)) * i_bends
        j_share = load_one(shares, load_one(right.rows, j)) * j_bends
        x += x_half + i_share * load_one(left.jumps, i)
        y += y_half + j_share * load_one(right.jumps, j)
        x_slope += i_share * load_one(left.turns, i)
        y_slope += j_share * load_one(right.turns, j)
        i, j = i + i_bends, j + j_bends
    return xx - x_sum * x_sum, xy - x_sum * y_sum, yy - y_sum * y_sum
