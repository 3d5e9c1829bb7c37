"""What there is to draw of a column, as plain numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray
from pdsymbolic.maths import ragged
from pdsymbolic.plot.style import PALETTE, colors_of, number, percent, words
from pdsymbolic.runtime.errors import about_column, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table import plain

#: The share of all mass that may lie beyond each end of the axis.
_TAIL = 0.025
#: The width of the bar that holds a cut tail, as a share of the axis.
_GUTTER = 0.04
#: Narrower bins than this share of the axis cannot be told from points.
_HAIR = 1 / 400
_MOST_BINS, _MERGED_BINS = 80, 48
#: A narrow bin is drawn as a point if it has this mass, and this many times the mean density.
_LEAST_POINT, _SPIKE = 0.01, 50


def cells_of(column: pd.Series) -> Any:
    """A column as cells: a number is a zero-width interval, and a label a certain category."""
    with about_column(column.name):
        cells, was_plain = plain.cells_of(column)
    return cells.to_kind("modal") if was_plain and not cells.is_numeric else cells


def column_of(frame: pd.DataFrame, name: Any, role: str) -> pd.Series:
    require_columns([name], frame.columns, role)
    return one_column(frame, name)


def ranges_of(cells: Any, levels: tuple[float, float]) -> np.ndarray:
    """Three rows: each interval's ends and middle, or each histogram's `levels` and median."""
    if cells.kind == "histogram":
        return cells.quantiles_at(np.array([levels[0], 0.5, levels[1]])).T
    lower, upper = cells.numbers()
    return np.array([lower, lower + (upper - lower) / 2, upper])


def widened(low: float, high: float) -> tuple[float, float]:
    """Limits with some room between them."""
    room = 0.0 if high - low > 1e-12 * abs(low) else max(0.5, 0.01 * abs(low))
    return float(low - room), float(high + room)


def window(cells: Any) -> tuple[float, float]:
    """The part of the axis to draw: all of it, unless a long tail would squash the body."""
    cells = cells[~cells.isna()]
    if not len(cells):
        return 0.0, 1.0
    lowest, median, highest = ranges_of(cells, (0, 1))
    low, high = lowest.min(), highest.max()
    mixture = cells[:: -(-len(cells) // 500)].quantiles_at((np.arange(200) + 0.5) / 200)
    first, last = np.quantile(mixture, [_TAIL, 1 - _TAIL])
    first, last = min(first, median.min()), max(last, median.max())
    if (body := last - first) <= 0:
        return widened(low, high)
    step = 10.0 ** np.floor(np.log10(body / 3))
    first, last = np.floor(first / step - 0.25) * step, np.ceil(last / step + 0.25) * step
    return widened(
        first if first - low > body / 3 else low, last if high - last > body / 3 else high
    )


class Densities(NamedTuple):
    """Histograms between `low` and `high`, padded with empty bins to one length.

    `tails` has each row's mass below `low` and above `high`. Point masses are not in `heights`.
    """

    low: float
    high: float
    edges: np.ndarray
    heights: np.ndarray
    tails: np.ndarray
    point_rows: np.ndarray
    point_places: np.ndarray
    point_masses: np.ndarray
    notes: list[str]

    @property
    def gutter(self) -> float:
        return _GUTTER * (self.high - self.low)

    @property
    def limits(self) -> tuple[float, float]:
        """The window, with room for the bars of cut tails."""
        below, above = self.tails.sum(axis=0) > 0
        return self.low - self.gutter * below, self.high + self.gutter * above

    @property
    def peaks(self) -> np.ndarray:
        """Each row's greatest density, over bins that are wide enough to see."""
        wide = np.diff(self.edges) >= _HAIR * (self.high - self.low)
        return np.hstack([self.heights * wide, self.tails / self.gutter]).max(axis=1)


def densities(cells: Any, equal_bins: int | None = None) -> Densities:
    """The cells on their own bins; on equal ones if asked, or if theirs are too many to see."""
    low, high = window(cells)
    offsets, probs = cells.offsets, cells.shares()
    (lower, upper), rows, sizes = cells.bin_bounds(), ragged.row_of(offsets), np.diff(offsets)
    before = np.nan_to_num(cells.cdf_at(np.array([low]), inclusive=False))[:, 0]
    after = np.nan_to_num(1 - cells.cdf_at(np.array([high])))[:, 0]
    tails = np.column_stack([before, after])
    tails[tails < 1e-12] = 0
    notes = _tail_notes(cells, tails, low, high)
    if equal_bins is None and sizes.max(initial=0) > _MOST_BINS:
        equal_bins = _MERGED_BINS
        notes.append(f"fine bins merged into {equal_bins}")
    widths = (upper - lower) / (high - low)
    is_point = (widths < _HAIR) & (probs >= np.maximum(_LEAST_POINT, _SPIKE * widths))
    if equal_bins is None:
        is_point |= (upper == lower) & (probs > 0)
    points = np.flatnonzero(is_point & (lower >= low) & (upper <= high))
    places = lower[points] + (upper - lower)[points] / 2
    if equal_bins is None:
        shape = len(cells), sizes.max(initial=1)
        slots = rows, np.arange(len(rows)) - offsets[rows]
        edges, heights = np.full((shape[0], shape[1] + 1), -np.inf), np.zeros(shape)
        edges[slots], edges[rows, slots[1] + 1] = lower, upper
        edges = np.maximum.accumulate(edges, axis=1).clip(low, high)
        heights[slots] = probs * ~is_point / np.where(upper > lower, upper - lower, np.inf)
        heights[np.diff(edges) == 0] = 0
    else:
        grid = np.linspace(low, high, equal_bins + 1)
        spread = np.array(probs)
        spread[points] = 0
        # Each point's mass moves to a bin of its own past the window, which keeps totals at one.
        rest = _without_points(cells, spread, high + (high - low)) if len(points) else cells
        masses = np.diff(np.nan_to_num(rest.cdf_at(grid[1:])), prepend=before[:, None]).clip(0)
        edges, heights = np.broadcast_to(grid, (len(cells), len(grid))), masses / np.diff(grid)
    return Densities(low, high, edges, heights, tails, rows[points], places, probs[points], notes)


def _without_points(cells: Any, spread: np.ndarray, far: float) -> Any:
    offsets, present = cells.offsets, ~cells.isna()
    edge_offsets, edges = cells.row_edges()
    lost = ragged.reduce_rows(np.add, offsets, cells.shares() - spread, 0.0)[present]
    far = max(far, edges.max())
    ends, edge_ends = offsets[1:][present], edge_offsets[1:][present]
    shares = np.column_stack([np.zeros(len(lost)), lost]).ravel()
    return cells.from_rows(
        offsets + 2 * ragged.offsets_of(present),
        np.insert(edges, np.repeat(edge_ends, 2), far),
        np.insert(spread, np.repeat(ends, 2), shares),
    )


def _tail_notes(cells: Any, tails: np.ndarray, low: float, high: float) -> list[str]:
    if not tails.any():
        return []
    lowest, highest = cells.cell_bounds()
    spans = (np.nanmin(lowest), low), (high, np.nanmax(highest))
    return [
        f"grey end bar: all from {number(start)} to {number(stop)} (up to {percent(most)} of a row)"
        for (start, stop), most in zip(spans, tails.max(axis=0), strict=True)
        if most
    ]


class Shares(NamedTuple):
    """Rows by categories: shares, or for sets 1 where present. The last sums any `others`."""

    table: np.ndarray
    names: list[str]
    others: int

    @property
    def colors(self) -> np.ndarray:
        codes = np.arange(len(self.names))
        codes[len(codes) - bool(self.others) :] = -1
        return colors_of(codes)


def shares(cells: CategoryArray, most: int = len(PALETTE)) -> Shares:
    """The leading categories, in their own order. Beyond `most`, the rarest become one."""
    cells = cells.compact()
    count = len(cells.categories)
    totals = np.bincount(cells.codes, values := cells.masses(), count)
    kept = np.sort(np.argsort(-totals, kind="stable")[: most - (count > most)])
    others = count - len(kept)
    names = [words(name, 24) for name in cells.categories[kept]]
    names += [f"{others:,} others"] * bool(others)
    places = np.full(count, len(kept))
    places[kept] = np.arange(len(kept))
    slots = ragged.row_of(cells.offsets) * len(names) + places[cells.codes]
    table = np.bincount(slots, values, len(cells) * len(names)).reshape(len(cells), len(names))
    return Shares(np.minimum(table, 1.0), names, others)


def ranking(cells: Any) -> tuple[np.ndarray, str]:
    """An order that puts like rows together and missing ones last, and what it goes by."""
    if cells.is_numeric:
        order = np.argsort(ranges_of(cells, (0, 1))[1], kind="stable")
        return order, "median" if cells.kind == "histogram" else "midpoint"
    table = shares(cells).table
    if not table.size:
        return np.argsort(cells.isna(), kind="stable"), "members"
    if cells.kind == "set":
        commonest_last = table.T[np.argsort(table.sum(axis=0), kind="stable")]
        return np.lexsort([*-commonest_last, cells.isna()]), "members"
    return np.lexsort([-table.max(axis=1), table.argmax(axis=1), cells.isna()]), "leading share"
