"""Exact isotonic regression: the rising function nearest to one made of linear pieces.

It pools adjacent violators. The answer equals the given function except on flat stretches, each at
the mean of what it replaces, and a stretch may begin or end inside a piece.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel

#: A step this small, beside the function's largest value, is rounding.
_ROUNDING = 1e-10


def nearest_rising(ends: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The offsets, edges and masses of the histograms with those quantile functions.

    A row of `ends` has the values at the start and at the stop of each piece, in turn.
    """
    rows, most = len(ends), 4 * len(widths)
    offsets, stack = np.zeros(rows + 1, np.int64), np.empty((most, 3))
    edges, masses = np.empty(rows * (most + 1)), np.empty(rows * most)
    _fit_rows(ends, widths, abs(ends).max(axis=1) * _ROUNDING, stack, offsets, edges, masses)
    return offsets, edges[: offsets[-1] + rows].copy(), masses[: offsets[-1]].copy()


@inlined
def _area_above(width: float, low: float, high: float, level: float) -> float:
    """Between a rising piece and a level that is not below its start."""
    return 0.5 * width * (high - level) ** 2 / (high - low) if level < high else 0.0


@inlined
def _surplus(level: float, pool: Any, left: Any, right: Any) -> float:
    """The area lost less the area gained, if the pool and its two neighbours meet at `level`."""
    (mass, area), (width, low, high) = pool, right
    gained = width * (level - 0.5 * (low + high))
    if level < high:
        gained = _area_above(width, -high, -low, -level)
    return area - mass * level + _area_above(left[0], left[1], left[2], level) - gained


@inlined
def _push(stack: np.ndarray, size: int, width: float, low: float, high: float) -> int:
    stack[size, 0], stack[size, 1], stack[size, 2] = width, low, high
    return size + (width > 0)


@inlined
def _pool(stack: np.ndarray, size: int, width: float, low: float, high: float) -> int:
    """Add a rising piece that starts below the top of a rising stack, and return its new size."""
    mass = area = 0.0
    left = (0.0, low, low)
    while size:
        top = (stack[size - 1, 0], stack[size - 1, 1], stack[size - 1, 2])
        if top[2] <= low or _surplus(top[2], (mass, area), top, (width, low, high)) >= 0:
            break
        size -= 1
        if top[1] < low or _surplus(top[1], (mass, area), top, (width, low, high)) > 0:
            left = top  # the level lies inside it
            break
        mass, area = mass + top[0], area + top[0] * 0.5 * (top[1] + top[2])
    if left[1] >= high or _surplus(high, (mass, area), left, (width, low, high)) >= 0:
        mass, area, width = mass + width, area + width * 0.5 * (low + high), 0.0
    # The surplus is now a quadratic in the level's height over `low`; these are its curvatures.
    a = left[0] / (left[2] - left[1]) if left[0] else 0.0
    b = width / (high - low) if width else 0.0
    reach, excess = left[2] - low, area - mass * low
    square = mass**2 + 2 * a * (mass * reach - excess) + b * (2 * excess + a * reach**2)
    rise = (2 * excess + a * reach**2) / (mass + a * reach + np.sqrt(max(square, 0.0)))
    level = low + rise
    taken_left, taken_right = min(max(a * (reach - rise), 0.0), left[0]), min(b * rise, width)
    size = _push(stack, size, left[0] - taken_left, left[1], level)
    size = _push(stack, size, mass + taken_left + taken_right, level, level)
    return _push(stack, size, width - taken_right, level, high)


@kernel
def _fit_rows(
    ends: np.ndarray,
    widths: np.ndarray,
    tolerances: np.ndarray,
    stack: np.ndarray,
    offsets: np.ndarray,
    edges: np.ndarray,
    masses: np.ndarray,
) -> None:
    for row in range(len(ends)):
        size, tolerance = np.int64(0), tolerances[row]
        for piece in range(len(widths)):
            low, high = ends[row, 2 * piece], ends[row, 2 * piece + 1]
            if high - low <= tolerance:
                low = high = 0.5 * (low + high)
            if size and low < stack[size - 1, 2] - tolerance:
                size = _pool(stack, size, widths[piece], low, high)
            else:
                size = _push(stack, size, widths[piece], low, high)
        count, is_point = offsets[row], False
        edge = edges[count + row] = stack[0, 1]
        for k in range(size):
            if stack[k, 1] > edge + tolerance:  # a jump is an empty bin
                count, edge, is_point = count + 1, stack[k, 1], False
                masses[count - 1], edges[count + row] = 0.0, edge
            was_point, is_point = is_point, stack[k, 2] <= edge + tolerance
            if was_point and is_point:
                masses[count - 1] += stack[k, 0]
            else:
                count, edge = count + 1, edge if is_point else stack[k, 2]
                masses[count - 1], edges[count + row] = stack[k, 0], edge
        offsets[row + 1] = count
