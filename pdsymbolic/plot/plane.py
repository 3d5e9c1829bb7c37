"""Rows in the plane of two columns: points, segments or rectangles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import ModalArray, SymbolicArray
from pdsymbolic.arrays.numeric import check_levels
from pdsymbolic.arrays.wording import percent
from pdsymbolic.plot import canvas, shapes, ticks
from pdsymbolic.plot.canvas import mpl, rgba
from pdsymbolic.plot.labels import name_points
from pdsymbolic.plot.style import LABEL_COLORS, MAIN, OTHER, Log, counted, name_of
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.table.align import one_per_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 20_000
#: More rows than this hide one another.
_CROWD = 300


def _numeric(column: pd.Series) -> Any:
    cells = shapes.cells_of(column)
    if not cells.is_numeric:
        raise TypeError(
            f"column {column.name!r} holds categories, which have no place on an axis; "
            "choose a number, interval or histogram column, or pass this one as color="
        )
    return cells


def _color_values(frame: pd.DataFrame, color: Any) -> pd.Series:
    if pd.api.types.is_hashable(color):
        return shapes.column_of(frame, color, "color=")
    return one_per_row(color, frame.index, "color=")


def _colors(ax: Axes, values: pd.Series) -> np.ndarray:
    """Each row's colour, and their key: a scale for measurements, a legend for labels."""
    name = name_of(values.name)
    if isinstance(values.array, SymbolicArray):
        raise TypeError(
            f"column {values.name!r} holds cells, and color= takes one value a row; "
            "pass a summary, such as sym.mean() or sym.mode()"
        )
    if values.dtype.kind in "iuf" and values.nunique() > len(LABEL_COLORS):
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        scale = mpl.cm.ScalarMappable(cmap=mpl.colormaps["viridis"].with_extremes(bad=OTHER))
        colors = scale.to_rgba(np.ma.masked_invalid(numbers))
        canvas.add_colorbar(ax, scale, name)
        return colors
    shape = shapes.shares(ModalArray.from_labels(values), len(LABEL_COLORS))
    missing = values.isna().to_numpy()
    names = [*shape.names, "missing"]
    paints = [*shape.colors, "#555555"]
    shown = len(shape.names) + missing.any()
    canvas.add_legend(ax, names[:shown], paints[:shown], name)
    return rgba(paints)[np.column_stack([shape.table, missing]).argmax(axis=1)]


def draw_plane(
    frame: pd.DataFrame,
    x: Any,
    y: Any,
    *,
    color: Any = None,
    labels: bool = True,
    quantiles: tuple[float, float] = (0.25, 0.75),
    log: Log = None,
    ax: Axes | None = None,
    titles: tuple[str, str] | None = None,
) -> Axes:
    """See `DataFrame.sym.plot.scatter`. With `titles` it is a map, whose axes share one scale."""
    levels = check_levels(quantiles)
    if len(levels) != 2 or not levels[0] <= 0.5 <= levels[1]:
        raise ValueError(f"quantiles must lie either side of 0.5, as (0.25, 0.75); got {quantiles}")
    sides = [_numeric(shapes.column_of(frame, *named)) for named in ((x, "x"), (y, "y"))]
    values = None if color is None else _color_values(frame, color)
    rows = np.flatnonzero(~sides[0].isna() & ~sides[1].isna())
    absent = len(frame) - len(rows)
    kept, notes = canvas.thinning(len(rows), _MOST_ROWS)
    notes += [f"{counted(absent)} with a missing value not drawn"] * bool(absent)
    rows = rows[kept]
    ax = canvas.one_axes(ax, (7, 5.2), equal=titles is not None)
    ranges, logs = [], shapes.log_choices(pd.Index([x, y]), False if titles else log)
    for place, (cells, name) in enumerate(zip(sides, (x, y), strict=True)):
        title = name_of(name) if titles is None else titles[place]
        if cells.kind == "histogram":
            title += f": median, and {percent(levels[0])} to {percent(levels[1])}"
        spans = shapes.ranges_of(cells[rows], (levels[0], levels[1]))
        scale = ticks.value_axis(ax, "xy"[place], spans, cells.dtype.element, title, logs[place])
        ranges.append(scale(spans))
    (left, across, right), (bottom, up, top) = ranges
    colors = np.tile(rgba(MAIN), (len(rows), 1)) if values is None else _colors(ax, values)[rows]
    crowd = max(len(rows), 1)
    if (wide := (right > left) | (top > bottom)).any():
        opacity = float(np.clip(5 / np.sqrt(crowd), 0.15, 0.9))
        pale = 0.6 * (crowd > _CROWD)  # so that the dots stand out from a mass of outlines
        edges = (colors[wide] * (1 - pale) + pale) * [1, 1, 1, opacity]
        paint = {"edgecolors": edges, "lw": 0.9 if crowd <= 40 else 0.6}
        paint["facecolors"] = (
            colors[wide] * [1, 1, 1, min(0.12, 2 / crowd)] if crowd <= 40 else "none"
        )
        canvas.add_polygons(ax, canvas.corners(left, right, bottom, top)[wide], "boxes", **paint)
    size = float(np.clip(200 / np.sqrt(crowd), 4, 16 if wide.any() else 30))
    dots = colors * [1, 1, 1, 1 if crowd <= _CROWD else 0.7]
    ax.scatter(
        across, up, size, dots[:1] if values is None else dots, lw=0, zorder=3, gid="centres"
    )
    if titles is not None:
        _same_scale(ax)
    if labels:
        name_points(ax, np.column_stack([across, up]), frame.index[rows])
    canvas.add_notes(ax, notes)
    return ax


def draw_map(scores: pd.DataFrame, explained: pd.Series, x: int, y: int, **options: Any) -> Axes:
    """Rows on two of the axes that `scores` has, counted from 1."""
    if scores.shape[1] < 2:
        raise ValueError("a map needs two axes, and the fit has one; fit with n_components=2")
    names = [
        scores.columns[check_count(option, axis, scores.shape[1], "the number of axes") - 1]
        for option, axis in (("x", x), ("y", y))
    ]
    across, up = (f"{name} ({percent(explained[name])})" for name in names)
    return draw_plane(scores, names[0], names[1], titles=(across, up), **options)


def _same_scale(ax: Axes) -> None:
    """Equal units on both axes; the shorter one is lengthened, so that the map is no sliver."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    spans = np.diff(limits)
    limits += (np.maximum(spans, 0.55 * spans.max()) - spans) * [-0.5, 0.5]
    ax.set(xlim=limits[0], ylim=limits[1], aspect="equal")
    for line in ax.axhline, ax.axvline:
        line(0, color=OTHER, linewidth=0.6, zorder=0)
