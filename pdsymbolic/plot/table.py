"""One column or a whole frame, as rows of glyphs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, shapes
from pdsymbolic.plot.canvas import MOST_LABELLED
from pdsymbolic.plot.glyphs import Look, draw_cells
from pdsymbolic.plot.labels import index_title, label_places, stack_rows
from pdsymbolic.plot.panels import columns_of, finish_panel, panel_width, row_panels, sharing
from pdsymbolic.plot.style import PALETTE, Log, Panels, counted, name_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 5_000


def _arrange(index: pd.Index, key: Any, name: str) -> tuple[np.ndarray, str, list[str]]:
    """The rows to draw, sorted by the cells `key` if given; a title for their axis; and notes."""
    order, title = np.arange(len(index)), index_title(index)
    if len(index) > MOST_LABELLED:
        title = counted(len(index))
    if key is not None:
        order, basis = shapes.ranking(key)
        title = f"{title or 'rows'}, sorted by {name or basis}"
    kept, notes = canvas.thinning(len(order), _MOST_ROWS)
    return order[kept], title, notes


def _repeat_ticks(ax: Axes, rows: int) -> None:
    """A tall figure has its scale at the top as well."""
    ax.tick_params(axis="x", labeltop=40 < rows <= MOST_LABELLED)


def draw_column(column: pd.Series, sort: bool | None, log: bool | None, ax: Panels) -> Axes:
    """See `Series.sym.plot`."""
    cells = shapes.cells_of(column)
    sort = len(cells) > MOST_LABELLED if sort is None else sort
    rows, title, notes = _arrange(column.index, cells if sort else None, "")
    cells = cells[rows]
    (panel,) = canvas.several_axes(ax, [7], canvas.height_for(len(rows)), 0)
    notes += draw_cells(panel, cells, Look(name_of(column.name), log=log))
    stack_rows(panel, len(rows), 0.1)
    label_places(panel.yaxis, column.index[rows], title)
    _repeat_ticks(panel, len(rows))
    canvas.add_notes(panel, notes)
    return panel


def draw_table(frame: pd.DataFrame, sort: Any, log: Log, share: Any, ax: Panels) -> np.ndarray:
    """See `DataFrame.sym.plot`."""
    columns, key = columns_of(frame), None
    if sort is True or (sort is None and len(frame) > MOST_LABELLED):
        key = next(filter(shapes.is_symbolic, columns), columns[0])
    elif sort is not None and sort is not False:
        key = shapes.column_of(frame, sort, "sort=")
    by = (None, "") if key is None else (shapes.cells_of(key), name_of(key.name))
    rows, title, thinned = _arrange(frame.index, *by)
    drawn = [shapes.cells_of(column)[rows] for column in columns]
    groups, logs = sharing(frame.columns, drawn, share), shapes.log_choices(frame.columns, log)
    height, title = canvas.height_for(len(rows)) + 0.4, "; ".join([title, *thinned])
    axes = row_panels(ax, list(map(panel_width, drawn)), height, frame.index[rows], title)
    for panel, column, cells, among, column_log in zip(
        axes, columns, drawn, groups, logs, strict=True
    ):
        many = cells.kind == "modal" and len(cells.compact().categories) > len(PALETTE)
        if many and not shapes.is_symbolic(column) and not cells.ordered:
            notes = _write(panel, pd.Index(column.iloc[rows]))
        else:
            notes = draw_cells(panel, cells, Look(compact=True, log=column_log, among=among))
            _repeat_ticks(panel, len(rows))
        finish_panel(panel, column.name, notes)
    return axes


def _write(ax: Axes, labels: pd.Index) -> list[str]:
    """Names and codes are written out, because colours could not tell them apart."""
    side = ax.secondary_yaxis(0)
    label_places(side.yaxis, labels, limit=22)
    side.tick_params(labelleft=False, labelright=True, length=0, pad=4)
    side.spines[:].set_visible(False)
    side.set_in_layout(False)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    return []
