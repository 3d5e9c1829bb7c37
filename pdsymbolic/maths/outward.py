"""Continue bins beyond their ends, on round numbers whose steps grow with the distance."""

from __future__ import annotations

import math
import sys

import numpy as np

#: A longer run of bins that no value falls in becomes one bin. About a power of ten.
_LONGEST_EMPTY_RUN = 16


def extended(edges: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Finite edges that include the given finite ones and cover some rising ranges of values.

    An infinite end always gives way to further bins, and a finite one if values lie beyond it.
    The values decide how far those go but not where they lie, so no edge gives a value away.
    """
    grid = edges[np.isfinite(edges)]
    grid = grid if len(grid) else np.zeros(1)
    above = below = np.empty(0)
    if edges[-1] == np.inf or highs.max(initial=-np.inf) > grid[-1]:
        above = edges_above(grid, lows, highs)
    if edges[0] == -np.inf or lows.min(initial=np.inf) < grid[0]:
        below = edges_below(grid, lows, highs)
    return np.concatenate([below, grid, above]) + 0.0


def edges_below(grid: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The mirror of `edges_above`, whose lowest edge may be the lowest value."""
    lows, highs = np.nextafter(-highs[::-1], -np.inf), np.nextafter(-lows[::-1], -np.inf)
    return -edges_above(-grid[::-1], lows, highs)[::-1]


def edges_above(grid: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """One or more edges past the grid's end, the last of them above every value."""
    edge, origin = float(grid[-1]), float(grid[0])
    beyond = highs >= edge
    lows, highs = lows[beyond], highs[beyond]
    widths = np.diff(np.unique(grid))
    width = float(widths[-1]) if len(widths) else _unit(highs - edge)
    reach, ladder = highs.max(initial=edge), [edge]
    while edge <= reach and edge < sys.float_info.max:
        # Steps follow the size of the values, or their range if they lie far from zero.
        scale = max(min(abs(edge), edge - origin), width, abs(edge) * 1e-13)
        ladder.append(edge := _next_round(edge, scale))
    rungs = np.array(ladder)
    filled = np.searchsorted(lows, rungs[1:]) > np.searchsorted(highs, rungs[:-1])
    filled[-1:] = True
    runs = np.cumsum(filled)
    long = ~filled & (np.bincount(runs, ~filled)[runs] > _LONGEST_EMPTY_RUN)
    return rungs[1:][~(long & np.append(long[1:], False))]


def _unit(distances: np.ndarray) -> float:
    """A scale for a grid that has none: a power of ten below the usual distance from it."""
    distances = distances[distances > 0]
    return 10.0 ** math.floor(math.log10(np.median(distances)) - 0.5) if len(distances) else 1.0


def _next_round(edge: float, scale: float) -> float:
    """The next multiple of a step that is 1, 2 or 5 times a power of ten, up to `scale / 4`."""
    leading, power = f"{max(scale, 1e-300):e}".split("e")
    digit, place = (2 if float(leading) < 2 else 5 if float(leading) < 5 else 10), int(power) - 1
    steps = math.floor(edge / float(f"{digit}e{place}") + 1.3)  # leaves no sliver of a bin
    return min(float(f"{steps * digit}e{place}"), sys.float_info.max)
