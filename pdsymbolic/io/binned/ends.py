"""Close the open outer brackets of a table: at given edges, or so that each row meets its mean."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.io.binned.options import TableOptions, name_rows, reject
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_rows

#: A mean that would stretch or shrink the brackets more than this belongs to other records.
_LARGEST_STRETCH = 3


def close_rows(
    first: np.ndarray,
    second: np.ndarray,
    last_but_one: np.ndarray,
    last: np.ndarray,
    present: np.ndarray,
    ends: TableOptions,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bottom and top edge, from its two edges at either end.

    A top that the mean is to settle is left at the start of its bracket.
    """
    bottom = np.where(np.isfinite(first), first, ends.bottom)
    top = np.where(np.isfinite(last), last, ends.top)
    if ends.mean is not None:
        if np.isfinite(last)[present].all() and present.any():
            raise ValueError("mean= closes an open top bin, and there is none; leave mean= out")
        top = np.where(np.isfinite(last) | np.isnan(ends.mean), top, last_but_one)
    for option, edge, other in [("bottom", bottom, ""), ("top", top, " or so that it meets mean=")]:
        reject(
            present & ~np.isfinite(edge),
            ends.index,
            f"the {option} bin is open",
            f"close it at a plausible finite value with {option}={other}, "
            'or pass kind="modal" to keep the bins as categories',
        )
    for sides in [(bottom, second), (last_but_one, top)]:
        if (falling := present & (sides[0] > sides[1])).any():
            low, high = (np.broadcast_to(side, falling.shape)[falling][0] for side in sides)
            raise ValueError(
                f"a bin runs from {low:g} down to {high:g} in {name_rows(falling, ends.index)}; "
                "correct it, top= or bottom="
            )
    return bottom, top


def meet_means(
    wanted: np.ndarray,
    least: np.ndarray,
    share: np.ndarray,
    bottom: np.ndarray,
    top: np.ndarray,
    index: pd.Index,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's top edge, and the factor by which its edges move away from the bottom one.

    `least` is the mean with the top bracket's `share` all at its start, `top`. The bracket widens
    to supply the rest. If there is no rest, or nobody to supply it, every bracket is scaled
    instead (after von Hippel, Hunter and Drown 2017). NaN in `wanted` leaves a row alone.
    """
    widened = (wanted > least) & (share > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        top = np.where(widened, top + 2 * (wanted - least) / share, top)
        alone = widened | np.isnan(wanted) | (wanted == least)
        stretch = np.where(alone, 1.0, (wanted - bottom) / (least - bottom))
    reject(
        (stretch < 1 / _LARGEST_STRETCH) | (stretch > _LARGEST_STRETCH) | np.isinf(wanted),
        index,
        "a mean far from any that the bins allow",
        "give it in the unit of the bins, or make it missing and give top=",
    )
    return top, stretch


def close_grid(grid: np.ndarray, masses: np.ndarray, ends: TableOptions) -> HistogramArray:
    """Rows of masses on a grid whose outer edges may be infinite. `masses` is taken over."""
    outer = grid[[0, 1, -2, -1], None]
    count, bins = masses.shape
    if count and ends.mean is None and ends.bottom.ndim == ends.top.ndim == 0:
        everywhere = np.ones(count, bool)
        bottom, top = close_rows(outer[0], outer[1], outer[2], outer[3], everywhere, ends)
        return HistogramArray.on_grid(np.concatenate([bottom, grid[1:-1], top]), masses)
    offsets = ragged.even_offsets(count, bins)
    present = ragged.scale_to_one(offsets, masses.ravel())
    outer = np.broadcast_to(outer, (4, count))
    bottom, top = close_rows(outer[0], outer[1], outer[2], outer[3], present, ends)
    bottom = np.where(present, bottom, 0.0)
    top = np.where(present, top, 0.0)
    inner = np.concatenate([[0.0], grid[1:-1], [0.0]])
    edges = np.empty((count, bins + 1))
    stretch = np.ones(count)
    if ends.mean is not None:
        # One pass gives the inner edges' part of the mean, and the shares of the two end bins.
        places = np.arange(bins)
        parts = np.array([inner[:-1] + inner[1:], places == 0, places == bins - 1]) @ masses.T
        least = (parts[0] + parts[1] * bottom + parts[2] * top) / 2
        wanted = np.where(present, ends.mean, np.nan)
        top, stretch = meet_means(wanted, least, parts[2], bottom, top, ends.index)
    run_rows(_fill_edges, count, inner, bottom, top, stretch, edges)
    if not present.all():
        offsets = ragged.offsets_of(present * bins)
        masses = masses[present]
        edges = edges[present]
    return HistogramArray.from_rows(offsets, edges.ravel(), masses.ravel())


@kernel
def _fill_edges(
    start: int,
    stop: int,
    inner: np.ndarray,
    bottom: np.ndarray,
    top: np.ndarray,
    stretch: np.ndarray,
    edges: np.ndarray,
) -> None:
    for row in range(start, stop):
        cell = edges[row]
        for k in range(len(cell)):
            cell[k] = inner[k]
        cell[0] = bottom[row]
        cell[-1] = top[row]
        if stretch[row] != 1:
            for k in range(len(cell)):
                cell[k] = bottom[row] + (cell[k] - bottom[row]) * stretch[row]


def close_bins(
    rows: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    masses: np.ndarray,
    ends: TableOptions,
) -> tuple[np.ndarray, np.ndarray]:
    """The same for bins that each have their own bounds, which are open if missing or infinite."""
    open_below = ~np.isfinite(lower)
    open_above = ~np.isfinite(upper)
    if ends.mean is None and not open_below.any() and not open_above.any():
        return lower, upper
    count = len(ends.index)
    first, second, last_but_one, last = np.zeros((4, count))
    first[rows[open_below]] = -np.inf
    second[rows[open_below]] = upper[open_below]
    last[rows[open_above]] = np.inf
    last_but_one[rows[open_above]] = lower[open_above]
    totals = np.bincount(rows, masses, count)
    present = totals > 0
    bottom, top = close_rows(first, second, last_but_one, last, present, ends)
    lower = np.where(open_below, bottom[rows], lower)
    upper = np.where(open_above, top[rows], upper)
    if ends.mean is None:
        return lower, upper
    shares = masses / np.where(present, totals, 1.0)[rows]
    least = np.bincount(rows, shares * (lower + upper) / 2, count)
    bottom = np.full(count, np.inf)
    np.minimum.at(bottom, rows, lower)
    wanted = np.where(present, ends.mean, np.nan)
    top_share = np.bincount(rows, shares * open_above, count)
    top, stretch = meet_means(wanted, least, top_share, bottom, top, ends.index)
    bounds = np.array([lower, np.where(open_above, top[rows], upper)])
    moved = np.flatnonzero(stretch[rows] != 1)
    origin = bottom[rows[moved]]
    bounds[:, moved] = origin + (bounds[:, moved] - origin) * stretch[rows[moved]]
    return bounds[0], bounds[1]
