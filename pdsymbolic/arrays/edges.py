"""Vectors of edges: checked, laid over a span, and labelled."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer

from pdsymbolic.maths import ragged
from pdsymbolic.maths.outward import extended


def check_edges(edges: Any, *, open_ends: bool = False) -> np.ndarray:
    """One vector of edges as floats. With `open_ends`, the outer two may be infinite."""
    grid = ragged.owned(edges) + 0.0
    if grid.ndim != 1 or len(grid) < 2:
        raise ValueError(f"bins need a vector of at least two edges; got {edges!r}")
    if np.isnan(grid).any() or not np.isfinite(grid[1:-1] if open_ends else grid).all():
        raise ValueError(
            "an edge is missing or infinite; give a finite top edge and a finite bottom edge, "
            "such as the largest and smallest plausible values"
        )
    if (grid[1:] < grid[:-1]).any():
        raise ValueError(f"edges must not fall; sort {grid.tolist()}")
    return grid


def edges_covering(
    edges: np.ndarray, lows: np.ndarray, highs: np.ndarray, outside: str
) -> np.ndarray:
    """Given edges, continued outward over rising ranges of values at each end that may grow."""
    grows = np.isinf(edges[[0, -1]]) | (outside == "extend")
    least, most = np.where(grows, [-np.inf, np.inf], edges[[0, -1]])
    return extended(edges, lows.clip(least, most), highs.clip(least, most))


def edges_over(bins: Any, lowest: float, highest: float) -> np.ndarray:
    """A number of equal bins over a span."""
    if not is_integer(bins) or bins < 1:
        raise ValueError(f"bins must be a positive whole number or a list of edges; got {bins!r}")
    return np.linspace(lowest, highest, bins + 1 if lowest < highest else 2)


def cuts_between_bins(offsets: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For grids end to end, cuts such that a bin holds the values from one to just below the next.

    Point masses and a grid's last bin are closed, so the cut after them lies just past the edge.
    """
    filled = offsets[1:] > offsets[:-1]
    closed = edges == np.roll(edges, 1)
    closed[offsets[:-1][filled]] = False
    closed[offsets[1:][filled] - 1] = True
    with np.errstate(over="ignore"):
        return np.where(closed, np.nextafter(edges, np.inf), edges)


def bin_labels(grid: np.ndarray) -> pd.Index:
    """`[a, b)` for each bin, and `[a, b]` for the last and for point masses. No digit is lost."""
    edges = [repr(edge).removesuffix(".0") for edge in grid.tolist()]
    ends = ["]" if closed else ")" for closed in [*(grid[1:-1] == grid[:-2]), True]]
    return pd.Index(list(map("[{}, {}{}".format, edges, edges[1:], ends)), dtype=str)
