"""Each cluster's pooled population against that of all rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray, IntervalArray
from pdsymbolic.plot import canvas, glyphs, panels, shapes, ticks
from pdsymbolic.plot.style import MUTED, Panels, colors_of, counted
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.stats.contrasts import means_and_overall, pools_and_overall

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: One line explains the marks of all panels. Each key is in a note that a glyph gives for its mark.
_KEY = {
    "black line": "black line: all rows",
    "black tick": "tick: median",
    "point masses": "pin: one common value",
    "grey end bar": "grey bar: the tail beyond",
    "middle half": "line and bar: range and middle half",
    "share of rows": "dot: share of rows",
    "missing": "×: missing",
}


def draw_profiles(
    frame: pd.DataFrame,
    labels: np.ndarray,
    weights: np.ndarray | None,
    ax: Panels,
    names: Sequence[str] | None = None,
) -> np.ndarray:
    """See `Clustering.plot_profiles`. Without `weights`, cells weigh what their records weigh."""
    columns = panels.columns_of(frame)
    rows = canvas.cluster_names(labels, names)
    if names is None:
        rows = [f"cluster {row}" for row in rows]
    index = pd.Index([*rows, f"all ({counted(len(labels))})"])
    colors = [*colors_of(range(len(rows))), MUTED]
    look = glyphs.Look(colors=colors, compact=True, against_last=True)
    drawn = list(map(shapes.cells_of, columns))
    height = 1.0 + max(canvas.height_for(len(index)), min(0.55 * len(rows) + 1, 6))
    axes = panels.row_panels(ax, list(map(panels.panel_width, drawn)), height, index, "", 48)
    notes = []
    for panel, column, cells in zip(axes, columns, drawn, strict=True):
        with about_column(column.name):
            notes += _PAINTERS.get(cells.kind, _mixtures)(panel, cells, labels, weights, look)
        panels.finish_panel(panel, column.name, [])
    key = "; ".join(meaning for sign, meaning in _KEY.items() if any(sign in n for n in notes))
    if ax is None:
        axes[0].figure.supxlabel(key, size=canvas.SMALL, color=MUTED, wrap=True, gid="key")
    else:
        canvas.add_notes(axes[0], [key])
    return axes


def _mixtures(
    ax: Axes, cells: Any, labels: np.ndarray, weights: Any, look: glyphs.Look
) -> list[str]:
    return glyphs.draw_cells(ax, pools_and_overall(cells, labels, weights), look)


def _boxes(
    ax: Axes, cells: IntervalArray, labels: np.ndarray, weights: Any, look: glyphs.Look
) -> list[str]:
    """A hull alone would show only each cluster's two most extreme rows."""
    pooled = pools_and_overall(cells.as_histograms().with_tally(cells.tally), labels, weights)
    hulls = pooled.cell_bounds()
    place = ticks.value_axis(ax, "x", hulls, cells.dtype.element, "", shapes.scale_of(cells))
    rows = [np.arange(len(pooled))] * 2
    canvas.add_lines(ax, list(place(hulls)), rows, "hulls", colors=look.colors, linewidths=1)
    glyphs.draw_ranges(ax, place(shapes.ranges_of(pooled, (0.25, 0.75))), look)
    return ["line: whole range", "bar: middle half", *glyphs.mark_missing(ax, pooled)]


def _rates(
    ax: Axes, cells: CategoryArray, labels: np.ndarray, weights: Any, look: glyphs.Look
) -> list[str]:
    """A union alone would show a member that one row has like one that all have."""
    shape = shapes.shares(cells, glyphs.MOST_MEMBERS)
    rates = np.nan_to_num(means_and_overall(shape.table, ~cells.isna(), labels, weights))
    return [*glyphs.draw_members(ax, shape._replace(table=rates), look), "area: share of rows"]


_PAINTERS: dict[str, Any] = {"interval": _boxes, "set": _rates}
