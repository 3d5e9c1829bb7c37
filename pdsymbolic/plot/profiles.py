"""Each cluster's pooled population against that of all rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray, IntervalArray
from pdsymbolic.maths import ragged
from pdsymbolic.plot import canvas, glyphs, panels, shapes, ticks
from pdsymbolic.plot.style import MUTED, Panels, colors_of, counted
from pdsymbolic.runtime.errors import about_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_profiles(
    frame: pd.DataFrame,
    labels: np.ndarray,
    weights: np.ndarray | None,
    ax: Panels,
    names: Sequence[str] | None = None,
) -> np.ndarray:
    """See `Clustering.plot`. Without `weights`, cells weigh what their records weigh."""
    columns = panels.columns_of(frame)
    rows = [f"cluster {name}" for name in canvas.cluster_names(labels)]
    rows = rows if names is None else canvas.cluster_names(labels, names)
    index, count = pd.Index([*rows, f"all ({counted(len(labels))})"]), len(rows)
    look = glyphs.Look(colors=[*colors_of(range(count)), MUTED], compact=True, against_last=True)
    drawn, clusters = list(map(shapes.cells_of, columns)), _Clusters(labels, count, weights)
    height = 1.0 + max(canvas.height_for(count + 1), min(0.55 * count + 1, 6))
    axes = panels.row_panels(ax, list(map(panels.panel_width, drawn)), height, index, "", 48)
    for panel, column, cells in zip(axes, columns, drawn, strict=True):
        with about_column(column.name):
            notes = _PAINTERS.get(cells.kind, _mixtures)(panel, cells, clusters, look)
        panels.finish_panel(panel, column.name, notes)
    return axes


class _Clusters:
    """Summarises each cluster, and then all rows as one more."""

    def __init__(self, labels: np.ndarray, count: int, weights: np.ndarray | None) -> None:
        self._partitions = [(labels, count), (np.zeros_like(labels), 1)]
        self._weights = weights

    def pool(self, cells: Any) -> Any:
        pools = [cells.pool(*part, self._weights) for part in self._partitions]
        return cells._concat_same_type(pools)

    def average(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        weights = present * (1.0 if self._weights is None else self._weights)
        members = [ragged.group_matrix(*part, weights) for part in self._partitions]
        totals = np.concatenate([each.sum(axis=1) for each in members])[:, None]
        return np.vstack([each @ values for each in members]) / np.where(totals > 0, totals, 1)


def _mixtures(ax: Axes, cells: Any, clusters: _Clusters, look: glyphs.Look) -> list[str]:
    return glyphs.draw_cells(ax, clusters.pool(cells), look)


def _boxes(ax: Axes, cells: IntervalArray, clusters: _Clusters, look: glyphs.Look) -> list[str]:
    """A hull alone would show only each cluster's two most extreme rows."""
    pooled = clusters.pool(cells.as_histograms().with_tally(cells.tally))
    hulls = pooled.cell_bounds()
    place = ticks.value_axis(ax, "x", hulls, cells.dtype.element, "", shapes.scale_of(cells))
    rows = [np.arange(len(pooled))] * 2
    canvas.add_lines(ax, list(place(hulls)), rows, "hulls", colors=look.colors, linewidths=1)
    glyphs.draw_ranges(ax, place(shapes.ranges_of(pooled, (0.25, 0.75))), look)
    return ["line: whole range", "bar: middle half", *glyphs.mark_missing(ax, pooled)]


def _rates(ax: Axes, cells: CategoryArray, clusters: _Clusters, look: glyphs.Look) -> list[str]:
    """A union alone would show a member that one row has like one that all have."""
    shape = shapes.shares(cells, glyphs.MOST_MEMBERS)
    rates = shape._replace(table=clusters.average(shape.table, ~cells.isna()))
    return [*glyphs.draw_members(ax, rates, look), "area: share of rows"]


_PAINTERS: dict[str, Any] = {"interval": _boxes, "set": _rates}
