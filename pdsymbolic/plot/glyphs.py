"""A glyph for each row of a column, on Axes where row `i` lies at height `i`.

Each function returns its notes: what a reader must know to trust the picture.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray, HistogramArray, NumericArray, SymbolicArray
from pdsymbolic.plot import canvas, shapes, ticks
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, SMALL, mpl, rgba, typed
from pdsymbolic.plot.labels import label_places
from pdsymbolic.plot.style import FAINT, INK, MAIN, MUTED, POINT, TAIL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MEMBERS = 30
_PIXELS = 200
#: In rows. Less than one, so that no ridge covers the row above.
_RIDGE = 0.85


class Look(NamedTuple):
    """`colors` is one for all rows or one for each. `against_last` compares with the last row.

    `among` has the cells of all the columns that share this one's axis or colours.
    """

    name: str = ""
    colors: Any = MAIN
    compact: bool = False
    against_last: bool = False
    log: bool | None = None
    among: Any = None


def draw_cells(ax: Axes, cells: SymbolicArray, look: Look) -> list[str]:
    return _PAINTERS[cells.kind](ax, cells, look) + mark_missing(ax, cells)


def mark_missing(ax: Axes, cells: SymbolicArray) -> list[str]:
    if not len(missing := np.flatnonzero(cells.isna())):
        return []
    place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "gid": "missing"}
    ax.plot(np.full(len(missing), 0.02), missing, "x", c=MUTED, ms=4, scalex=False, **place)
    return [f"× missing ({len(missing):,})"]


def _ranges(ax: Axes, cells: NumericArray, look: Look) -> list[str]:
    values = shapes.ranges_of(cells, (0, 1))
    extent = values if look.among is None else shapes.ranges_of(look.among, (0, 1))
    place = ticks.value_axis(ax, "x", extent[::2], cells.dtype.element, look.name, look.log)
    draw_ranges(ax, place(values), look)
    return []


def draw_ranges(ax: Axes, values: np.ndarray, look: Look) -> None:
    """A bar and a dot for each row, from the three rows of `shapes.ranges_of`."""
    count = values.shape[1]
    (lower, middle, upper), rows = values, np.arange(count)
    canvas.guides(ax)
    width = float(np.clip(350 / max(count, 1), 0.4, 8))
    wide, colors = upper > lower, np.broadcast_to(rgba(look.colors), (count, 4))
    if wide.any():
        line = {"colors": colors[wide], "linewidths": width, "capstyle": "butt"}
        line["alpha"] = 0.75 if count <= MOST_LABELLED else 0.3
        canvas.add_lines(ax, [lower[wide], upper[wide]], [rows[wide]] * 2, "ranges", **line)
    # The mark at the middle keeps the narrowest interval visible.
    dot = INK if wide.any() else look.colors
    size = max(1.2, 0.5 * width if wide.any() else min(width, 6)) ** 2
    ax.scatter(middle, rows, size, dot, linewidths=0, zorder=3, gid="middles")
    if look.against_last and np.isfinite(middle[-1]):
        ax.axvspan(lower[-1], upper[-1], color=FAINT, alpha=0.6, linewidth=0, zorder=0)
        ax.axvline(middle[-1], color=MUTED, linewidth=0.7, zorder=1)


def density_axis(ax: Axes, shape: shapes.Densities, name: str) -> None:
    room = 0.015 * (shape.high - shape.low)
    ticks.number_axis(ax, "x", shape.scale, np.add(shape.limits, [-room, room]), name)


def _histograms(ax: Axes, cells: HistogramArray, look: Look) -> list[str]:
    view = shapes.window(cells if look.among is None else look.among, look.log)
    many = len(cells) > MOST_LABELLED
    shape = shapes.densities(cells, _PIXELS if many else None, view)
    density_axis(ax, shape, look.name)
    return shape.notes + (_strips if many else _ridges)(ax, cells, shape, look)


def _ridges(ax: Axes, cells: HistogramArray, shape: shapes.Densities, look: Look) -> list[str]:
    canvas.guides(ax)
    count, peaks, notes = len(cells), shape.peaks, []
    # Rows share a scale, so that areas are equal, unless one peak would flatten all the others.
    usual = peaks[(peaks > 0) & ~shape.only_pins]
    top = min(usual.max(), 2 * np.median(usual)) if len(usual) else peaks.max(initial=0) or 1.0
    top = max(top, peaks[-1]) if look.against_last else top
    if taller := np.count_nonzero(usual > top):
        notes.append(f"{taller} of the peaks scaled down to fit")
    tops, floors = np.maximum(peaks, top), np.arange(count) + 0.4
    colors, present = np.broadcast_to(rgba(look.colors), (count, 4)), ~cells.isna()
    fills = colors * [0.45, 0.45, 0.45, 0] + [0.55, 0.55, 0.55, 0.92]
    outlines = density_outlines(shape, floors, -_RIDGE, tops)
    paint = {"facecolors": fills[present], "edgecolors": colors[present]}
    canvas.add_polygons(ax, outlines[present], "ridges", lw=0.8 if count <= 30 else 0.5, **paint)
    if look.against_last and not shape.only_pins[-1]:
        notes.append("black line: all rows")
        last = {name: getattr(shape, name)[[-1] * count] for name in ("edges", "heights")}
        whole = density_outlines(shape._replace(**last), floors, -_RIDGE, tops)[:-1].T
        canvas.add_lines(ax, list(whole[0]), list(whole[1]), "whole", colors=INK, linewidths=0.6)
    medians, heights = [cells.cell_quantile(0.5)] * 2, [floors + 0.06, floors - 0.25]
    canvas.add_lines(ax, medians, heights, "medians", colors=INK, linewidths=1.2)
    notes += draw_pins_and_tails(ax, shape, floors, -_RIDGE, tops)
    return notes + ["black tick: median"] * bool(present.any())


def density_outlines(
    shape: shapes.Densities, floors: np.ndarray, tall: float, tops: np.ndarray
) -> np.ndarray:
    """A polygon for each row, which stands on its floor and is `tall` at the density `tops`."""
    xs = np.repeat(shape.scale.inverse(shape.edges), 2, axis=1)
    steps = np.pad(np.repeat(shape.heights, 2, axis=1), [(0, 0), (1, 1)])
    return np.stack([xs, floors[:, None] + tall * np.minimum(steps / tops[:, None], 1)], axis=-1)


def draw_pins_and_tails(
    ax: Axes,
    shape: shapes.Densities,
    floors: np.ndarray,
    tall: float,
    tops: np.ndarray,
    colors: np.ndarray | None = None,
) -> list[str]:
    """What `density_outlines` leaves out. With `colors`, each row's are in its own."""
    rows, sides = np.nonzero(shape.tails)
    left = np.where(sides, shape.high, shape.low - shape.gutter)
    heads = floors[rows] + tall * shape.tails[rows, sides] / shape.gutter / tops[rows]
    left, right = shape.scale.inverse([left, left + shape.gutter])
    bars = canvas.corners(left, right, floors[rows], heads)
    paint = {"color": TAIL} if colors is None else {"fc": rgba(TAIL, 0.3), "ec": colors[rows]}
    canvas.add_polygons(ax, bars, "tails", linewidths=0.4 if colors is None else 1.2, **paint)
    if not len(rows := shape.point_rows):
        return []
    places = shape.scale.inverse(shape.point_places)
    color = POINT if colors is None else colors[rows]
    heads = floors[rows] + tall * shape.point_masses / shape.pin_top
    canvas.add_lines(ax, [places] * 2, [floors[rows], heads], "stems", colors=color, lw=1.2)
    ax.scatter(places, heads, 14 if len(floors) <= 30 else 5, color, lw=0, zorder=3, gid="points")
    return ["red " * (colors is None) + f"pins: point masses (full height is {shape.pin_top:.0%})"]


def _image(ax: Axes, pixels: np.ndarray, ends: Any, rows: int, **options: Any) -> Any:
    """Pixels that are equally wide on the page, whatever the scale, over all the rows."""
    left, right = ax.xaxis.get_transform().transform(np.array(ends, float))
    options = {"interpolation": "antialiased", "origin": "upper", **options}
    options["transform"] = ax.transLimits + ax.transAxes
    return ax.imshow(pixels, extent=(left, right, rows - 0.5, -0.5), aspect="auto", **options)


def _banded(table: np.ndarray, cells: SymbolicArray) -> tuple[np.ndarray, list[str]]:
    """Means of neighbouring rows. Blending their colours instead would invent other colours."""
    present = ~cells.isna()
    if len(table) <= 2 * _PIXELS:
        return table, []
    starts = np.arange(_PIXELS) * len(table) // _PIXELS
    counts = np.maximum(np.add.reduceat(present + 0.0, starts), 1)[:, None]
    note = f"each line averages {len(table) / _PIXELS:.0f} rows"
    return np.add.reduceat(table, starts) / counts, [note]


def _strips(ax: Axes, cells: HistogramArray, shape: shapes.Densities, look: Look) -> list[str]:
    (heights, notes), count, values = _banded(shape.heights, cells), len(cells), shape.scale.inverse
    peaks = heights.max(axis=1)
    top = np.quantile(peaks[peaks > 0], 0.7) if peaks.any() else 1 / shape.gutter
    ends = values([shape.low, shape.high])
    image = _image(ax, heights, ends, count, cmap="Blues", vmin=0, vmax=top)
    greys = mpl.colors.LinearSegmentedColormap.from_list("tail", ["white", TAIL])
    tails = _banded(shape.tails, cells)[0] / shape.gutter
    for tail, left in zip(tails.T, (shape.low - shape.gutter, shape.high), strict=True):
        if tail.any():
            ends = values([left, left + shape.gutter])
            _image(ax, tail[:, None], ends, count, gid="tails", cmap=greys, vmin=0, vmax=top)
    if len(shape.point_rows):
        colors = np.tile(rgba(POINT), (len(shape.point_rows), 1))
        colors[:, 3] = np.minimum(shape.point_masses, 1) * min(1, 2 * _PIXELS / count)
        colors[:, 3] = np.maximum(colors[:, 3], 0.03)
        ax.scatter(values(shape.point_places), shape.point_rows, 4, colors, lw=0, gid="points")
        notes.append("red: point masses")
    if look.compact:
        notes.append("darker is denser")
    else:
        bar = canvas.add_colorbar(ax, image, "density", extend="max")
        bar.set_ticks([0, top], labels=["0", "high" if shape.scale.log else f"{top:.2g}"])
    return notes


def _stacks(ax: Axes, cells: CategoryArray, look: Look) -> list[str]:
    shape = shapes.shares(cells, among=look.among, against_last=look.against_last)
    reach = 1.0
    if look.against_last and shape.others:  # a bar of all the others would squash those that differ
        shape = shapes.Shares(shape.table[:, :-1], shape.names[:-1], shape.colors[:-1])
        reach = np.ceil(10 * shape.table.sum(axis=1).max() - 1e-9) / 10
    table, notes = _banded(shape.table, cells)
    ends, colors = np.cumsum(table, axis=1), shape.colors
    if len(ends) > MOST_LABELLED and len(colors):
        passed = np.zeros((len(ends), _PIXELS), np.uint8)
        for end in ends.T:
            passed += end[:, None] < (np.arange(_PIXELS) + 0.5) / _PIXELS
        paints = (255 * rgba([*colors, "white"])).round().astype(np.uint8)
        _image(ax, paints[passed], (0, 1), len(cells), gid="shares", interpolation="nearest")
    else:
        rows, codes = np.nonzero(shape.table)
        right = ends[rows, codes]
        bars = canvas.corners(right - shape.table[rows, codes], right, rows - 0.4, rows + 0.4)
        canvas.add_polygons(ax, bars, "shares", facecolors=colors[codes], ec="white", lw=0.3)
    ax.set_xlim(0, reach)
    ax.set_xticks(np.linspace(0, reach, 3 if look.compact else 5))
    ax.xaxis.set_major_formatter(mpl.ticker.PercentFormatter(1, decimals=0))
    if look.compact:
        longest = max(map(len, shape.names), default=0)
        columns = 1 if longest > 9 else 2 if longest > 3 else 3
        below = mpl.transforms.offset_copy(ax.transAxes, ax.figure, y=-14, units="points")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        canvas.add_legend(ax, shape.names, colors, ncols=columns, borderpad=0, **place)
    else:
        ax.set_xlabel(typed(f"share of {look.name}" if look.name else "share"), size=NORMAL)
        canvas.add_legend(ax, shape.names, colors)
    return notes


def draw_members(ax: Axes, shape: shapes.Shares, look: Look) -> list[str]:
    """A dot where a row has a category. For shares of rows, its area is the share."""
    count, width = shape.table.shape
    if count > MOST_LABELLED and width:
        # Several pixels a category keep the edges sharp while rows are averaged.
        pixels = np.pad(np.repeat(shape.table[..., None], 8, axis=2), [(0, 0), (0, 0), (1, 1)])
        scale = {"cmap": mpl.colors.LinearSegmentedColormap.from_list("has", ["white", MAIN])}
        _image(ax, pixels.reshape(count, -1), (-0.5, width - 0.5), count, vmin=0, vmax=1, **scale)
    else:
        rows, codes = np.nonzero(shape.table)
        room = 72 * np.array(ax.bbox.size) / ax.figure.dpi / np.maximum([width, count], 1)
        areas = float(np.clip(0.85 * room.min(), 3, 11)) ** 2 * shape.table[rows, codes]
        colors = np.broadcast_to(rgba(look.colors), (count, 4))[rows]
        ax.scatter(codes, rows, areas, colors, linewidths=0, gid="members")
        canvas.guides(ax, "both")
    ax.set_xlim(-0.7, max(width, 1) - 0.3)
    label_places(ax.xaxis, pd.Index(shape.names))
    letters = width * (1.5 + max(map(len, shape.names), default=0))
    upright = letters * 0.62 * SMALL > 72 * ax.bbox.width / ax.figure.dpi
    ax.tick_params(axis="x", labelrotation=90 * upright)
    ax.set_xlabel(typed(look.name), size=NORMAL)
    return []


def _members(ax: Axes, cells: CategoryArray, look: Look) -> list[str]:
    return draw_members(ax, shapes.shares(cells, MOST_MEMBERS, look.among), look)


_PAINTERS: dict[str, Callable[[Axes, Any, Look], list[str]]] = {
    "interval": _ranges,
    "histogram": _histograms,
    "modal": _stacks,
    "set": _members,
}
