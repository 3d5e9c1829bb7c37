"""Quantile functions as vectors: the Euclidean form of the Wasserstein distance.

Rising `levels` cut [0, 1] into pieces. On each piece a function has two coordinates, for its mean
and its slope. Distances are exact if the levels include every cell's cumulative masses, and
otherwise those of the best piecewise-linear approximation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pdsymbolic.maths.bins import Bins, edge, edges_of
from pdsymbolic.maths.knots import LEVEL_TOLERANCE
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import load_one, maximum
from pdsymbolic.runtime.threads import run_rows


def common_masses(bins: Bins) -> np.ndarray | None:
    """The masses that all cells have, as when each has its own deciles."""
    sizes = np.diff(bins.offsets)
    probs = bins.probs[: bins.offsets[-1]]
    rows = np.count_nonzero(sizes)
    width = sizes.max(initial=0)
    if not rows or len(probs) != rows * width:
        return None
    matrix = probs.reshape(rows, width)
    same = (matrix[:100] == matrix[0]).all() and np.array_equal(probs[width:], probs[:-width])
    return matrix[0] if same else None


def _distinct_levels(levels: np.ndarray) -> np.ndarray:
    inner = np.unique(levels)
    inner = inner[(np.diff(inner, prepend=0) > LEVEL_TOLERANCE) & (inner < 1 - LEVEL_TOLERANCE)]
    return np.concatenate([[0.0], inner, [1.0]])


def _levels_of(bins: Bins, rows: int | None) -> np.ndarray:
    """The cumulative masses of the first `rows` cells, or of all."""
    bins = bins._replace(offsets=bins.offsets[:rows])
    if (masses := common_masses(bins)) is not None:
        return np.cumsum(masses)[:-1]
    levels = np.zeros(bins.offsets[-1])
    run_rows(_inner_levels, len(bins.offsets) - 1, bins, levels)
    return levels


def exact_levels(columns: Sequence[Bins], most_pieces: int) -> np.ndarray | None:
    """The levels that make these columns exact, unless they cut too many pieces."""
    for rows in most_pieces + 100, None:  # a few rows usually show that they do
        levels = _distinct_levels(np.concatenate([_levels_of(bins, rows) for bins in columns]))
        if len(levels) > most_pieces + 1:
            return None
    return levels


@kernel
def _inner_levels(start: int, stop: int, bins: Bins, levels: np.ndarray) -> None:
    for row in range(start, stop):
        total = 0.0
        for entry in range(bins.offsets[row], bins.offsets[row + 1] - 1):
            total += bins.probs[entry]
            levels[entry] = total


def fitted_levels(sample: Bins, pieces: int) -> np.ndarray:
    """Levels made by halving, again and again, the pieces that hide the most variation."""

    def variation(levels: np.ndarray, per_piece: int) -> np.ndarray:
        return coordinates(sample, levels).var(axis=0).reshape(-1, 2 * per_piece).sum(axis=1)

    levels = np.linspace(0, 1, 5)
    while len(levels) <= pieces:
        finer = np.interp(np.arange(8 * len(levels) - 7) / 8, np.arange(len(levels)), levels)
        hidden = (variation(finer, 8) - variation(levels, 1)) * (np.diff(levels) > 1e-9)
        worst = np.argsort(-hidden)[: min(max(1, len(levels) // 4), pieces + 1 - len(levels))]
        levels = np.sort(np.append(levels, (levels[worst] + levels[worst + 1]) / 2))
    return levels


def coordinates(bins: Bins, levels: np.ndarray) -> np.ndarray:
    """Two coordinates a piece for each cell; zeros for a missing one."""
    out = np.zeros((len(bins.grid), 2 * len(levels) - 2))
    run_rows(project, len(out), bins, levels, 0.0, norms(levels), out, 0, 0)
    return out


def norms(levels: np.ndarray) -> np.ndarray:
    """What turns the two integrals over each piece into coordinates."""
    widths = np.diff(levels)
    return np.column_stack([widths**-0.5, (widths**3 / 12) ** -0.5]).ravel()


@kernel
def project(
    start: int,
    stop: int,
    bins: Bins,
    levels: np.ndarray,
    origin: float,
    factors: np.ndarray,
    out: np.ndarray,
    first_row: int,
    first_column: int,
) -> None:
    """Write `factors` times the integrals of `Q - origin` at `[row - first_row, first_column:]`."""
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        target = out[row - first_row]
        k, last, below, above, low, rate = -1, len(probs) - 1, 0.0, 0.0, 0.0, 0.0
        for piece in range(len(levels) - 1):
            at, end = levels[piece], levels[piece + 1]
            middle, mean, slope = (at + end) * 0.5, 0.0, 0.0
            while at < end:
                while k < last and above <= at + LEVEL_TOLERANCE:
                    k, below = k + 1, above
                    mass, low = load_one(probs, k), edge(edges, k)
                    rate = (edge(edges, k + 1) - low) / maximum(mass, LEVEL_TOLERANCE)
                    above = below + mass if k < last else 2.0
                reach = above if above < end - LEVEL_TOLERANCE else end
                width, centre = reach - at, (reach + at) * 0.5
                value = low - origin + (centre - below) * rate
                mean += width * value
                slope += width * (value * (centre - middle) + rate * width * width * (1 / 12))
                at = reach
            target[np.uint64(first_column + 2 * piece)] = mean * factors[2 * piece]
            target[np.uint64(first_column + 2 * piece + 1)] = slope * factors[2 * piece + 1]
