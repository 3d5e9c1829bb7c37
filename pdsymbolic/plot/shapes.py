"""What there is to draw of a column, as plain numbers."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray, HistogramArray
from pdsymbolic.arrays.display.scales import LEVELS, Scale, fit_scale
from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.arrays.wording import percent
from pdsymbolic.maths import ragged
from pdsymbolic.plot.style import PALETTE, Log, colors_of, number, ordered_colors, words
from pdsymbolic.runtime.errors import about_column, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table import plain

#: The share of all mass that may lie beyond each end of a linear and of a logarithmic axis.
_TAIL, _LOG_TAIL = 0.025, 0.005
#: The width of the bar that holds a cut tail, as a share of the axis.
_GUTTER = 0.04
#: Narrower bins than this share of the axis cannot be told from points.
_HAIR = 1 / 400
_MOST_BINS, _MERGED_BINS = 80, 48
#: Bins are merged once one is narrower than this share of the axis.
_SLIVER = 1 / 64
#: The least mass of a point that is drawn as one beside bins.
_LEAST_POINT = 0.05
#: Three points with less than this share of the axis between them are rounded values, not spikes.
_CLOSE = 1 / 20
_MOST_RANKS = 16


def cells_of(column: pd.Series) -> Any:
    """A column as cells: a number is a zero-width interval, and a label a certain category."""
    with about_column(column.name):
        cells, was_plain = plain.cells_of(column)
    if cells.is_numeric:
        return cells
    if was_plain:
        return cells.to_kind("modal")
    # A few numbers, such as ratings, are ranks. Many are more often codes.
    used = cells.compact().categories
    ranks = used.dtype.kind in "iufmM" and len(used) <= _MOST_RANKS and used.is_monotonic_increasing
    return cells.with_order(True) if ranks else cells


def is_symbolic(column: pd.Series) -> bool:
    return plain.meaning_of(column) in KINDS


def column_of(frame: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    require_columns([name], frame.columns, role)
    return one_column(frame, name)


def rows_labelled(index: pd.Index, rows: Any) -> np.ndarray:
    """The positions of one label or several; for None, all."""
    places = pd.Series(np.arange(len(index)), index)
    if rows is None:
        return places.to_numpy()
    wanted = [rows] if pd.api.types.is_hashable(rows) and not isinstance(rows, range) else rows
    if absent := [label for label in wanted if label not in index]:
        raise KeyError(f"no row is labelled {listed(absent)}; the labels are {listed(index)}")
    return places.loc[list(wanted)].to_numpy()


def log_choices(names: pd.Index, log: Log) -> list[bool | None]:
    """What `log=` asks for each column: one choice for all, or a dict of some columns' own."""
    if isinstance(log, Mapping):
        require_columns(log, names, "log=")
    choices = [log.get(name) if isinstance(log, Mapping) else log for name in names]
    if not all(choice is None or isinstance(choice, bool) for choice in choices):
        raise TypeError(f"log= takes True, False, None, or a dict of those by column; got {log!r}")
    return choices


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


class Window(NamedTuple):
    """The part of an axis to draw, between two values."""

    low: float
    high: float
    scale: Scale = Scale()


def scale_of(cells: Any, log: bool | None = None) -> Scale:
    """The scale for intervals or histograms. That of times is linear."""
    if cells.dtype.element != "float64" or cells.isna().all():
        return Scale()
    ends = ranges_of(cells, (0, 1))[::2]
    if cells.kind == "interval":
        return fit_scale(ends.ravel(), log)
    return fit_scale(_sampled_quantiles(cells), log, np.nanmin(ends))


def _sampled_quantiles(cells: HistogramArray) -> np.ndarray:
    present = np.flatnonzero(~cells.isna())
    return cells[present[:: -(-len(present) // 500)]].quantiles_at(LEVELS)


def window(cells: HistogramArray, log: bool | None = None) -> Window:
    """All of the axis, unless a long tail would squash the body."""
    if cells.isna().all():
        return Window(0.0, 1.0)
    lowest, medians, highest = ranges_of(cells, (0, 1))[:, ~cells.isna()]
    low, high, mixture = lowest.min(), highest.max(), _sampled_quantiles(cells)
    scale = fit_scale(mixture, log, low)
    tail = _LOG_TAIL if scale.log else _TAIL
    first, last = np.quantile(mixture, [tail, 1 - tail])
    # Among hundreds of rows, a few with one or two far records must not set the axis.
    medians, odd = np.sort(medians), len(medians) // 120
    first, last = min(first, medians[odd]), max(last, medians[-1 - odd])
    if (body := np.ptp(scale.forward([first, last]))) > 0:
        sizes = [abs(first) or last, abs(last) or -first] if scale.log else [body / 3] * 2
        steps, slack = 10.0 ** np.floor(np.log10(sizes)), 0.25 * (not scale.log)
        first = np.floor(first / steps[0] - slack) * steps[0]
        last = np.ceil(last / steps[1] + slack) * steps[1]
        below, _, above = np.diff(scale.forward([low, first, last, high])) > body / (3 + scale.log)
        low, high = first if below else low, last if above else high
    if np.ptp(ends := scale.forward([low, high])) <= 1e-12 * abs(ends[0]):
        low, high = scale.inverse(widened(*ends))
    return Window(float(low), float(high), scale)


class Densities(NamedTuple):
    """Histograms between `low` and `high`, padded with empty bins to one length.

    Places and densities are on `scale`, so that an area is a mass on a logarithmic axis too.
    `tails` has each row's mass below `low` and above `high`. Point masses are not in `heights`.
    """

    scale: Scale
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
    def only_pins(self) -> np.ndarray:
        """Which rows have next to nothing but point masses and tails."""
        pinned = np.bincount(self.point_rows, self.point_masses, len(self.tails))
        return (pinned > 0.5) & (pinned + self.tails.sum(axis=1) > 0.95)

    @property
    def pin_top(self) -> float:
        """The mass of a pin of full height: 1, unless there is nothing else to show."""
        if not len(self.point_rows) or self.heights[~self.only_pins].any():
            return 1.0
        return float(np.ceil(10 * max(self.point_masses.max(), self.tails.max()) - 1e-9) / 10)

    @property
    def peaks(self) -> np.ndarray:
        """Each row's greatest density, over bins that are wide enough to see."""
        wide = np.diff(self.edges) >= _HAIR * (self.high - self.low)
        peaks = np.hstack([self.heights * wide, self.tails / self.gutter]).max(axis=1)
        # Where all else is pins, a tail's bar is as tall as a pin of its mass.
        return np.where(self.only_pins, np.maximum(peaks, self.pin_top / self.gutter), peaks)


def densities(
    cells: HistogramArray, equal_bins: int | None = None, view: Window | None = None
) -> Densities:
    """The cells on their own bins; merged where too narrow to read, and equal if asked."""
    view = view or window(cells)
    notes, (low, high) = _tail_notes(cells, view), view.scale.forward(view[:2])
    if view.scale.log and not cells.isna().all():
        edges = cells.row_edges()[1].clip(np.nanmin(cells.cell_bounds()))  # empty bins may reach 0
        cells = cells.from_rows(cells.offsets, view.scale.forward(edges), cells.shares())
    offsets, probs = cells.offsets, cells.shares()
    (lower, upper), rows, sizes = cells.bin_bounds(), ragged.row_of(offsets), np.diff(offsets)
    tails = _tails(cells, low, high)
    widths, inside = (upper - lower) / (high - low), (lower >= low) & (upper <= high)
    is_point = _stand_out(rows, (lower - low) / (high - low), widths, probs * inside)
    points = np.flatnonzero(is_point)
    places = lower[points] + (upper - lower)[points] / 2
    slivers = inside & (widths < _SLIVER) & ((probs > 0) | (widths > 0))
    merged = sizes.max(initial=0) > _MOST_BINS or (slivers & ~is_point).any()
    notes += ["narrow bins merged"] * bool(merged)
    if equal_bins is None and not merged:
        shape = len(cells), sizes.max(initial=1)
        slots = rows, np.arange(len(rows)) - offsets[rows]
        edges, heights = np.full((shape[0], shape[1] + 1), -np.inf), np.zeros(shape)
        edges[slots], edges[rows, slots[1] + 1] = lower, upper
        edges = np.maximum.accumulate(edges, axis=1).clip(low, high)
        heights[slots] = probs * ~is_point / np.where(upper > lower, upper - lower, np.inf)
        heights[np.diff(edges) == 0] = 0
    else:
        # Each point's mass moves to a bin of its own past the window, which keeps totals at one.
        spread = probs * ~is_point
        rest = _without_points(cells, spread, high + (high - low)) if len(points) else cells
        equal = np.linspace(low, high, (equal_bins or 1) + 1)
        grid = _wide_bins(cells.common_grid(), low, high) if merged else equal
        below = np.hstack([rest.cdf_at(grid[:-1], inclusive=False), rest.cdf_at(grid[-1:])])
        if merged and equal_bins:
            steps = np.interp(equal, grid, np.arange(len(grid)))
            bins = np.minimum(steps.astype(np.int64), len(grid) - 2)
            grid, below = equal, below[:, bins] + (steps - bins) * np.diff(below)[:, bins]
        masses = np.diff(np.nan_to_num(below)).clip(0)
        edges, heights = np.broadcast_to(grid, (len(cells), len(grid))), masses / np.diff(grid)
    pins = rows[points], places, probs[points]
    return Densities(view.scale, low, high, edges, heights, tails, *pins, notes)


def _stand_out(
    rows: np.ndarray, starts: np.ndarray, widths: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    """Which bins to draw as points. Their starts and widths are shares of the axis.

    Whole minutes are point masses too, but a row of short pins would hide where most mass lies.
    """
    exact = (widths == 0) & (masses > 0)
    places = np.unique(starts[exact])
    close = np.diff(places) < _CLOSE
    middles = np.flatnonzero(close[:-1] & close[1:]) + 1
    rounded = exact & np.isin(starts, places[np.r_[middles - 1, middles, middles + 1]])
    rounded &= starts < 1  # the highest value has no bin above it to spread over
    only_points = np.bincount(rows, masses * exact)[rows] > 0.9
    return ~rounded & (exact & only_points | (widths < _HAIR) & (masses >= _LEAST_POINT))


def _wide_bins(edges: np.ndarray, low: float, high: float) -> np.ndarray:
    """Edges from `low` to `high`, mostly of the given ones, whose bins are wide enough to read."""
    least, kept = (high - low) / _MERGED_BINS, [low]
    edges = np.r_[edges[edges < high], high]
    while kept[-1] < high:
        first, last = np.searchsorted(edges, [kept[-1], kept[-1] + least])
        cut = edges[min(last, len(edges) - 1)]
        if last - first > 1 and cut - kept[-1] > 3 * least:
            cut = kept[-1] + least  # narrow bins must not be smeared over a wide neighbour
        if high - cut < least:
            cut = high - least if cut < high and high - kept[-1] > 3 * least else high
        kept.append(cut)
    return np.array(kept)


def _without_points(cells: HistogramArray, spread: np.ndarray, far: float) -> HistogramArray:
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


def _tails(cells: HistogramArray, low: float, high: float) -> np.ndarray:
    before = cells.cdf_at(np.array([low]), inclusive=False)
    tails = np.nan_to_num(np.hstack([before, 1 - cells.cdf_at(np.array([high]))]))
    return tails * (tails >= 1e-12)


def _tail_notes(cells: HistogramArray, view: Window) -> list[str]:
    low, high, _ = view
    if not (tails := _tails(cells, low, high)).any():
        return []
    lowest, highest = cells.cell_bounds()
    spans = (np.nanmin(lowest), low), (high, np.nanmax(highest))
    return [
        f"grey end bar: all from {number(start)} to {number(stop)} "
        f"(up to {percent(max(most, 0.01))} of a row)"
        for (start, stop), most in zip(spans, tails.max(axis=0), strict=True)
        if most
    ]


class Shares(NamedTuple):
    """Rows by categories: shares, or for sets 1 where present. The last may sum the others."""

    table: np.ndarray
    names: list[str]
    colors: np.ndarray
    others: int = 0


def shares(
    cells: CategoryArray,
    most: int = len(PALETTE),
    among: CategoryArray | None = None,
    against_last: bool = False,
) -> Shares:
    """The leading categories of these cells, or of those they are `among`, in their own order.

    Beyond `most`, the rarest become one. Ranks join their neighbours, and get ordered colours.
    With `against_last`, those lead in which the rows differ most from the last one.
    """
    source = (cells if among is None else among).compact()
    categories, count = source.categories, len(source.categories)
    if source.ordered:
        size = max(1, -(-count // (_MOST_RANKS if most == len(PALETTE) else most)))
        places, runs = np.arange(count) // size, range(0, count, size)
        names = [_run_name(categories[start : start + size]) for start in runs]
        colors, others = ordered_colors(len(names)), 0
    else:
        totals = np.bincount(source.codes, source.masses(), count)
        if against_last:
            roots = np.sqrt(source.dense()[~source.isna()])
            totals = ((roots - roots[-1:]) ** 2).sum(axis=0)
        kept = np.sort(np.argsort(-totals, kind="stable")[: most - (count > most)])
        places, others = np.full(count, len(kept)), count - len(kept)
        places[kept] = np.arange(len(kept))
        names = [words(name, 28) for name in categories[kept]] + [f"{others:,} others"][:others]
        colors = colors_of([*range(len(kept)), *[-1][:others]])
    if among is None:
        cells = source
    else:
        cells = cells.compact()
        places = places[categories.get_indexer(cells.categories)]
    slots = ragged.row_of(cells.offsets) * len(names) + places[cells.codes]
    table = np.bincount(slots, cells.masses(), len(cells) * len(names))
    return Shares(np.minimum(table.reshape(len(cells), len(names)), 1.0), names, colors, others)


def _run_name(ranks: pd.Index) -> str:
    return words(ranks[0], 28) if len(ranks) == 1 else " to ".join(map(words, ranks[[0, -1]]))


def ranking(cells: Any) -> tuple[np.ndarray, str]:
    """An order that puts like rows together and missing ones last, and what it goes by."""
    if cells.is_numeric:
        order = np.argsort(ranges_of(cells, (0, 1))[1], kind="stable")
        return order, "median" if cells.kind == "histogram" else "midpoint"
    table = shares(cells).table
    if not table.size:
        return np.argsort(cells.isna(), kind="stable"), "members"
    if cells.ordered:
        ranks = table @ np.arange(table.shape[1]) / np.maximum(table.sum(axis=1), 1)
        return np.lexsort([ranks, cells.isna()]), "mean rank"
    if cells.kind == "set":
        commonest_last = table.T[np.argsort(table.sum(axis=0), kind="stable")]
        return np.lexsort([*-commonest_last, cells.isna()]), "members"
    return np.lexsort([-table.max(axis=1), table.argmax(axis=1), cells.isna()]), "leading share"
