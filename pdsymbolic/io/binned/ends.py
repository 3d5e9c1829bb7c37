"""Close the open outer brackets of a table: at given edges, or so that each row meets its mean."""

from __future__ import annotations

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.binned import rows_or_missing
from pdsymbolic.io.binned.options import TableOptions, name_rows, reject
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_rows

#: A mean that would stretch or shrink the brackets more than this belongs to other records.
_LARGEST_STRETCH = 3


def close_grid(grid: np.ndarray, masses: np.ndarray, asked: TableOptions) -> HistogramArray:
    """Rows of masses on a grid whose outer edges may be infinite. `masses` is taken over."""
    rows, bins = masses.shape
    if rows and asked.mean is None and asked.bottom.ndim == asked.top.ndim == 0:
        shared = grid.copy()
        _set_ends(shared, np.array([0]), np.array([bins]), asked)
        return HistogramArray.on_grid(shared, masses)
    return close_rows(ragged.even_offsets(rows, bins), np.tile(grid, rows), masses.ravel(), asked)


def close_rows(
    offsets: np.ndarray, edges: np.ndarray, masses: np.ndarray, asked: TableOptions
) -> HistogramArray:
    """The same for rows that each have their own edges, which are taken over too."""
    edge_offsets = offsets + ragged.offsets_of(offsets[1:] > offsets[:-1])
    present = ragged.scale_to_one(offsets, masses)
    if not present.all():
        offsets, masses = ragged.take(offsets, rows_or_missing(present), masses)
        edge_offsets, edges = ragged.take(edge_offsets, rows_or_missing(present), edges)
        asked = asked.ends_of(present)
    first = edge_offsets[:-1][present]
    last = edge_offsets[1:][present] - 1
    is_open = np.isinf(edges[last])
    if asked.mean is None or not present.any():
        _set_ends(edges, first, last, asked)
    elif is_open.any():
        # A top that the mean is to settle begins with no width.
        top = np.where(np.isnan(asked.mean), asked.top, edges[last - 1])
        _set_ends(edges, first, last, asked._replace(top=top))
        stretch = np.ones(len(first))
        run_rows(_meet_means, len(first), first, last, edges, masses, is_open, asked.mean, stretch)
        reject(
            (stretch < 1 / _LARGEST_STRETCH) | (stretch > _LARGEST_STRETCH) | np.isinf(asked.mean),
            asked.index,
            "a mean far from any that the bins allow",
            "give it in the unit of the bins, or make it missing and give top=",
        )
    else:
        raise ValueError("mean= closes an open top bin, and there is none; leave mean= out")
    return HistogramArray.from_rows(offsets, edges, masses)


def _set_ends(edges: np.ndarray, first: np.ndarray, last: np.ndarray, asked: TableOptions) -> None:
    """Put `bottom` and `top` in place of each row's first and last edge, where that is infinite."""
    for option, places, end in [("bottom", first, asked.bottom), ("top", last, asked.top)]:
        outer = edges[places]
        outer = np.where(np.isinf(outer), end, outer)
        by_mean = " or so that it meets mean=" if option == "top" else ""
        reject(
            np.broadcast_to(~np.isfinite(outer), len(asked.index)),  # rows may share their edges
            asked.index,
            f"the {option} bin is open",
            f"close it at a plausible finite value with {option}={by_mean}, "
            'or pass kind="modal" to keep the bins as categories',
        )
        edges[places] = outer
    for lower, upper in [(edges[first], edges[first + 1]), (edges[last - 1], edges[last])]:
        if (falling := lower > upper).any():
            raise ValueError(
                f"a bin runs from {lower[falling][0]:g} down to {upper[falling][0]:g} in "
                f"{name_rows(falling, asked.index)}; correct it, top= or bottom="
            )


@kernel
def _meet_means(
    start: int,
    stop: int,
    first: np.ndarray,
    last: np.ndarray,
    edges: np.ndarray,
    masses: np.ndarray,
    is_open: np.ndarray,
    means: np.ndarray,
    stretch: np.ndarray,
) -> None:
    """Move each row's edges so that it has its mean, after von Hippel, Hunter and Drown (2017).

    The top bracket widens to supply what the mean lacks. If it lacks nothing, or the bracket is
    empty, the edges are scaled about the bottom one instead, by a factor that goes in `stretch`.
    """
    for row in range(start, stop):
        bounds = edges[first[row] : last[row] + 1]
        shares = masses[first[row] - row : last[row] - row]  # each row has one edge more
        least = 0.0
        for k in range(len(shares)):
            least += shares[k] * (bounds[k] + bounds[k + 1]) / 2
        if means[row] > least and is_open[row] and shares[-1] > 0:
            bounds[-1] += 2 * (means[row] - least) / shares[-1]
        elif means[row] != least and not np.isnan(means[row]):
            stretch[row] = np.divide(means[row] - bounds[0], least - bounds[0])
            for k in range(1, len(bounds)):
                bounds[k] = bounds[0] + (bounds[k] - bounds[0]) * stretch[row]
