"""A glyph for each row of a column, on Axes where row `i` lies at height `i`.

Each function returns its notes: what a reader must know to trust the picture.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, shapes
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, SMALL, mpl, rgba, typed
from pdsymbolic.plot.labels import label_places
from pdsymbolic.plot.style import FAINT, INK, MAIN, MUTED, POINT, TAIL

MOST_MEMBERS = 30
_PIXELS = 200


class Look(NamedTuple):
    """`colors` is one for all rows or one for each. `against_last` compares with the last row."""

    name: str = ""
    colors: Any = MAIN
    compact: bool = False
    against_last: bool = False


def ridge_height(rows: int) -> float:
    """In rows. Ridges overlap once rows are too thin to show a shape."""
    return 0.85 if rows <= 30 else 1.7


def draw_cells(ax: Any, cells: Any, look: Look) -> list[str]:
    notes = _PAINTERS[cells.kind](ax, cells, look)
    if len(missing := np.flatnonzero(cells.isna())):
        place = {"transform": ax.get_yaxis_transform(), "scalex": False, "scaley": False}
        ax.plot(np.full(len(missing), 0.02), missing, "x", c=MUTED, ms=4, gid="missing", **place)
        notes.append(f"× missing ({len(missing):,})")
    return notes


def _ranges(ax: Any, cells: Any, look: Look) -> list[str]:
    values, count = shapes.ranges_of(cells, (0, 1)), len(cells)
    place = canvas.value_axis(ax, "x", values[::2], cells.dtype.element, look.name)
    (lower, middle, upper), rows = place(values), np.arange(count)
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
    return []


def _number_axis(ax: Any, shape: shapes.Densities, name: str) -> None:
    canvas.plain_ticks(ax.xaxis)
    ax.set_xlabel(typed(name), size=NORMAL)
    room = 0.015 * (shape.high - shape.low)
    ax.set_xlim(shape.limits[0] - room, shape.limits[1] + room)


def _ridges(ax: Any, cells: Any, look: Look) -> list[str]:
    if len(cells) > MOST_LABELLED:
        return _strips(ax, cells, look)
    shape, count = shapes.densities(cells), len(cells)
    _number_axis(ax, shape, look.name)
    canvas.guides(ax)
    peaks, tall, notes = shape.peaks, ridge_height(count), list(shape.notes)
    # Rows share a scale, so that areas are equal, unless one peak would flatten all the others.
    top = min(peaks.max(), 2 * np.median(peaks[peaks > 0])) if peaks.any() else 1.0
    top = max(top, peaks[-1]) if look.against_last else top
    if taller := np.count_nonzero(peaks > top):
        notes.append(f"{taller} of the peaks scaled down to fit")
    tops, floors = np.maximum(peaks, top)[:, None], np.arange(count)[:, None] + 0.4
    xs, present = np.repeat(shape.edges, 2, axis=1), ~cells.isna()
    steps = np.pad(np.repeat(shape.heights, 2, axis=1), [(0, 0), (1, 1)])
    outlines = np.stack([xs, floors - tall * np.minimum(steps / tops, 1)], axis=-1)
    colors = np.broadcast_to(rgba(look.colors), (count, 4))[present]
    fills = colors * [0.45, 0.45, 0.45, 0] + [0.55, 0.55, 0.55, 0.92]
    paint = {"facecolors": fills, "edgecolors": colors, "linewidths": 0.8 if count <= 30 else 0.5}
    canvas.add_polygons(ax, outlines[present], "ridges", **paint)
    if look.against_last:
        whole = (floors - tall * np.minimum(steps[-1] / tops, 1))[:-1].T
        canvas.add_lines(ax, list(xs[-1]), list(whole), "whole", colors=INK, linewidths=0.6)
    rows, sides = np.nonzero(shape.tails)
    left, floor = np.where(sides, shape.high, shape.low - shape.gutter), floors[rows, 0]
    heights = tall * shape.tails[rows, sides] / shape.gutter / tops[rows, 0]
    bars = canvas.corners(left, left + shape.gutter, floor, floor - heights)
    canvas.add_polygons(ax, bars, "tails", color=TAIL, linewidths=0.4)
    if len(shape.point_rows):
        floor, places = floors[shape.point_rows, 0], shape.point_places
        heads = floor - tall * shape.point_masses
        canvas.add_lines(ax, [places] * 2, [floor, heads], "stems", colors=POINT, linewidths=1.2)
        ax.scatter(places, heads, 14 if count <= 30 else 5, POINT, lw=0, zorder=3, gid="points")
        notes.append("red pins: point masses (full height is 100%)")
    return notes


def _image(ax: Any, pixels: np.ndarray, left: float, right: float, **options: Any) -> Any:
    """Rows too thin to see are averaged, not skipped."""
    extent = (left, right, len(pixels) - 0.5, -0.5)
    options = {"interpolation": "antialiased", "origin": "upper", **options}
    return ax.imshow(pixels, extent=extent, aspect="auto", **options)


def _strips(ax: Any, cells: Any, look: Look) -> list[str]:
    shape, notes = shapes.densities(cells, _PIXELS), []
    peaks = shape.heights.max(axis=1)
    top = np.quantile(peaks[peaks > 0], 0.9) if peaks.any() else 1 / shape.gutter
    image = _image(ax, shape.heights, shape.low, shape.high, cmap="Blues", vmin=0, vmax=top)
    greys = mpl.colors.LinearSegmentedColormap.from_list("tail", ["white", TAIL])
    for tail, left in zip(shape.tails.T, (shape.low - shape.gutter, shape.high), strict=True):
        if tail.any():
            scale = {"cmap": greys, "vmin": 0, "vmax": np.quantile(tail[tail > 0], 0.98)}
            _image(ax, tail[:, None], left, left + shape.gutter, gid="tails", **scale)
    if len(shape.point_rows):
        colors = np.tile(rgba(POINT), (len(shape.point_rows), 1))
        colors[:, 3] = 0.1 + 0.9 * np.minimum(shape.point_masses, 1)
        ax.scatter(shape.point_places, shape.point_rows, 4, colors, lw=0, gid="points")
        notes.append("red: point masses")
    _number_axis(ax, shape, look.name)
    if look.compact:
        notes.append("darker is denser")
    else:
        bar = canvas.add_colorbar(ax, image, "density", extend="max")
        bar.set_ticks([0, top], labels=["0", f"{top:.2g}"])
    return [*shape.notes, *notes]


def _stacks(ax: Any, cells: Any, look: Look) -> list[str]:
    shape = shapes.shares(cells)
    ends, colors = np.cumsum(shape.table, axis=1), shape.colors
    if len(ends) > MOST_LABELLED and len(colors):
        passed = np.zeros((len(ends), _PIXELS), np.uint8)
        for end in ends.T:
            passed += end[:, None] < (np.arange(_PIXELS) + 0.5) / _PIXELS
        paints = (255 * rgba([*colors, "white"])).round().astype(np.uint8)
        _image(ax, paints[passed], 0, 1, gid="shares")
    else:
        rows, codes = np.nonzero(shape.table)
        right = ends[rows, codes]
        bars = canvas.corners(right - shape.table[rows, codes], right, rows - 0.4, rows + 0.4)
        canvas.add_polygons(ax, bars, "shares", facecolors=colors[codes], ec="white", lw=0.3)
    ax.set_xlim(0, 1)
    ax.set_xticks(np.linspace(0, 1, 3 if look.compact else 5))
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
    return []


def draw_members(ax: Any, shape: shapes.Shares, look: Look) -> list[str]:
    """A dot where a row has a category. For shares of rows, its area is the share."""
    count, width = shape.table.shape
    if count > MOST_LABELLED and width:
        # Several pixels a category keep the edges sharp while rows are averaged.
        pixels = np.pad(np.repeat(shape.table[..., None], 8, axis=2), [(0, 0), (0, 0), (1, 1)])
        scale = {"cmap": mpl.colors.LinearSegmentedColormap.from_list("has", ["white", MAIN])}
        _image(ax, pixels.reshape(count, -1), -0.5, width - 0.5, vmin=0, vmax=1, **scale)
    else:
        rows, codes = np.nonzero(shape.table)
        room = 72 * ax.bbox.size / ax.figure.dpi / np.maximum([width, count], 1)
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


def _members(ax: Any, cells: Any, look: Look) -> list[str]:
    return draw_members(ax, shapes.shares(cells, MOST_MEMBERS), look)


_PAINTERS = {"interval": _ranges, "histogram": _ridges, "modal": _stacks, "set": _members}
