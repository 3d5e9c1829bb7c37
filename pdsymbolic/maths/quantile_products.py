"""Integrals of products of quantile functions, for covariances.

Only `shape_products` takes missing cells, which add nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdsymbolic.maths import distributions
from pdsymbolic.maths.bins import Bins, edge, edges_of, width_of
from pdsymbolic.maths.knots import LEVEL_TOLERANCE
from pdsymbolic.maths.quantile_basis import common_masses
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import load_one, maximum, minimum
from pdsymbolic.runtime.threads import run_rows, run_tasks, spans

_STEPS = 1 << 15


def _symmetric(size: int, entries: Sequence[float]) -> np.ndarray:
    matrix, (rows, columns) = np.empty((size, size)), np.triu_indices(size)
    matrix[rows, columns] = matrix[columns, rows] = entries
    return matrix


def shape_products(cells: Sequence[Bins], shares: np.ndarray) -> np.ndarray:
    """The weighted sum over rows of `∫ (Q_j - M_j)(Q_k - M_k)`, for each pair of columns."""
    if (products := edge_products(cells, [1.0] * len(cells), shares, own_centres=True)) is not None:
        return products
    moments = np.zeros((len(cells), 4, len(shares)))
    for bins, out in zip(cells, moments, strict=True):
        run_rows(distributions.shapes, len(shares), bins, out)

    def product(j: Any, k: Any) -> float:
        if j == k:
            return shares @ moments[j][1] ** 2
        sides = cells[j], moments[j][0], cells[k], moments[k][0]
        return sum(run_rows(_merged_products, len(shares), *sides, shares))

    return _symmetric(len(cells), list(map(product, *np.triu_indices(len(cells)))))


@kernel
def _merged_products(
    start: int,
    stop: int,
    left: Bins,
    left_means: np.ndarray,
    right: Bins,
    right_means: np.ndarray,
    shares: np.ndarray,
) -> float:
    total = 0.0
    for row in range(start, stop):
        i, j = left.offsets[row], right.offsets[row]
        i_edges = edges_of(left, row)
        j_edges = edges_of(right, row)
        i_first = i
        j_first = j
        i_below = j_below = integral = 0.0
        while i < left.offsets[row + 1] and j < right.offsets[row + 1]:
            i_mass, j_mass = load_one(left.probs, i), load_one(right.probs, j)
            i_low = edge(i_edges, i - i_first)
            j_low = edge(j_edges, j - j_first)
            i_rate = (edge(i_edges, i - i_first + 1) - i_low) / maximum(i_mass, LEVEL_TOLERANCE)
            j_rate = (edge(j_edges, j - j_first + 1) - j_low) / maximum(j_mass, LEVEL_TOLERANCE)
            i_above, j_above = i_below + i_mass, j_below + j_mass
            first, last = maximum(i_below, j_below), minimum(i_above, j_above)
            mass, middle = last - first, (first + last) * 0.5
            x = i_low - left_means[row] + i_rate * (middle - i_below)
            y = j_low - right_means[row] + j_rate * (middle - j_below)
            integral += mass * (x * y + i_rate * mass * j_rate * mass * (1 / 12))
            i_ends, j_ends = i_above <= j_above, j_above <= i_above
            i, i_below = i + i_ends, i_above if i_ends else i_below
            j, j_below = j + j_ends, j_above if j_ends else j_below
        total += shares[row] * integral
    return total


def edge_products(
    cells: Sequence[Bins], units: Sequence[float], shares: np.ndarray, own_centres: bool
) -> np.ndarray | None:
    """The products of columns whose cells all have the same masses, such as deciles; else None.

    Each function is taken about its own mean, or else about its column's barycentre.
    """
    masses = common_masses(cells[0])
    others: Any = map(common_masses, cells[1:])
    if any(len(bins.ranges) for bins in cells):
        return None
    if masses is None or not all(np.array_equal(other, masses) for other in others):
        return None
    if any(len(bins.probs) < len(masses) * len(shares) for bins in cells):  # some are missing
        return None
    means = [np.zeros(len(masses) + 1) if own_centres else _mean_edges(p, shares) for p in cells]

    def product(j: Any, k: Any) -> float:
        sides = cells[j], means[j], 1 / units[j], cells[k], means[k], 1 / units[k]
        return sum(run_rows(_aligned_products, len(shares), *sides, masses, shares, own_centres))

    return _symmetric(len(cells), list(map(product, *np.triu_indices(len(cells)))))


def _mean_edges(cells: Bins, shares: np.ndarray) -> np.ndarray:
    """As offsets from the first row's edges, which are exact however far those lie from zero."""
    total = np.zeros(cells.offsets[1] + 1)
    _add_edges(cells, shares, total)
    return total


@kernel
def _add_edges(bins: Bins, shares: np.ndarray, total: np.ndarray) -> None:
    first = bins.grid_offsets[bins.grid[0]]
    for row in range(len(shares)):
        start = bins.grid_offsets[bins.grid[row]]
        for k in range(len(total)):
            offset = load_one(bins.edges, start + k) - load_one(bins.edges, first + k)
            total[k] += shares[row] * offset


@kernel
def _aligned_products(
    start: int,
    stop: int,
    left: Bins,
    left_mean: np.ndarray,
    left_scale: float,
    right: Bins,
    right_mean: np.ndarray,
    right_scale: float,
    masses: np.ndarray,
    shares: np.ndarray,
    own_centres: bool,
) -> float:
    total, stride = 0.0, 0 if own_centres else 1
    for row in range(start, stop):
        a, b = left.grid_offsets[left.grid[row]], right.grid_offsets[right.grid[row]]
        anchor = row if own_centres else 0
        a_from = left.grid_offsets[left.grid[anchor]]
        b_from = right.grid_offsets[right.grid[anchor]]
        x = y = x_mean = y_mean = integral = 0.0
        for k in range(len(masses) + 1):
            u = load_one(left.edges, a + k) - load_one(left.edges, a_from + k * stride)
            v = load_one(right.edges, b + k) - load_one(right.edges, b_from + k * stride)
            u, v = (u - left_mean[k]) * left_scale, (v - right_mean[k]) * right_scale
            mass = load_one(masses, k - 1) if k else 0.0
            integral += mass * ((x + u) * (y + v) + x * y + u * v)
            x, y, x_mean, y_mean = u, v, x_mean + mass * (x + u), y_mean + mass * (y + v)
        total += shares[row] * (integral / 6 - own_centres * x_mean * y_mean / 4)
    return total


def mean_shape(cells: Bins, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """The barycentre's centred quantile function on a fine even grid, in one pass.

    Returns coordinates whose dot products are integrals, and a bound on the error of its square.
    """

    def add_up(span: tuple[int, int]) -> np.ndarray:
        steps = np.zeros((_STEPS + 1, 3))
        _add_rises(*span, cells, shares, steps)
        return steps[:_STEPS]

    rises, areas, changes = np.sum(run_tasks(add_up, spans(len(shares), 1 << 17)), axis=0).T
    steady = np.cumsum(changes)
    rises += steady
    means = np.cumsum(rises) - rises + areas + steady / 2
    coordinates = np.append(means - means.mean(), rises / np.sqrt(12)) / np.sqrt(_STEPS)
    # Within a step, a rising function's variance is between 0 and a quarter of its rise squared.
    return coordinates, rises @ rises / (6 * _STEPS)


@kernel
def _add_rises(start: int, stop: int, bins: Bins, shares: np.ndarray, steps: np.ndarray) -> None:
    """For each step: the rise of bins that start or end in it, the mean height that this adds, and
    the change in the rise of bins that span it."""
    for row in range(start, stop):
        edges = edges_of(bins, row)
        level = 0.0
        begin, finish = bins.offsets[row], bins.offsets[row + 1]
        while bins.probs[begin] == 0:  # empty bins at either end are no part of the function
            begin += 1
        while bins.probs[finish - 1] == 0:
            finish -= 1
        for k in range(begin, finish):
            rise = shares[row] * width_of(edges, k - bins.offsets[row])
            end = minimum(level + load_one(bins.probs, k) * _STEPS, _STEPS)
            first, last = np.uint64(level), np.uint64(end)
            if first == last:
                steps[first, 0] += rise
                steps[first, 1] += rise * (first + 1 - (level + end) / 2)
            else:
                rate, head, tail = rise / (end - level), first + 1 - level, end - last
                steps[first, 0] += rate * head
                steps[first, 1] += rate * head * head / 2
                steps[last, 0] += rate * tail
                steps[last, 1] += rate * tail * (1 - tail / 2)
                if last - first > 1:
                    steps[first + np.uint64(1), 2] += rate
                    steps[last, 2] -= rate
            level = end
