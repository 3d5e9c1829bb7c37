"""One column, a whole frame, or the profiles of clusters, as rows of glyphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.maths import ragged
from pdsymbolic.plot import canvas, shapes
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, typed
from pdsymbolic.plot.glyphs import MOST_MEMBERS, Look, draw_cells, draw_members, ridge_height
from pdsymbolic.plot.labels import index_title, label_places, stack_rows
from pdsymbolic.plot.style import MUTED, PALETTE, colors_of, counted, name_of, words
from pdsymbolic.table.plain import meaning_of

_MOST_ROWS = 5_000
_MOST_COLUMNS = 30
_PANEL = 1.75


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


def _headroom(columns: Sequence[Any]) -> float:
    count = len(columns[0])
    ridges = count <= MOST_LABELLED and any(cells.kind == "histogram" for cells in columns)
    return max(0.1, ridge_height(count) - 0.8) if ridges else 0.0


def _repeat_ticks(ax: Any, rows: int) -> None:
    """A tall figure has its scale at the top as well."""
    ax.tick_params(axis="x", labeltop=40 < rows <= MOST_LABELLED)


def draw_column(column: pd.Series, sort: bool | None, ax: Any) -> Any:
    """See `Series.sym.plot`."""
    cells = shapes.cells_of(column)
    sort = len(cells) > MOST_LABELLED if sort is None else sort
    rows, title, notes = _arrange(column.index, cells if sort else None, "")
    cells = cells[rows]
    ax = canvas.one_axes(ax, (7, canvas.height_for(len(rows))))
    notes += draw_cells(ax, cells, Look(name_of(column.name)))
    stack_rows(ax, len(rows), _headroom([cells]))
    label_places(ax.yaxis, column.index[rows], title)
    _repeat_ticks(ax, len(rows))
    canvas.add_notes(ax, notes)
    return ax


def _columns(frame: pd.DataFrame) -> list[pd.Series]:
    if not 0 < frame.shape[1] <= _MOST_COLUMNS:
        raise ValueError(
            f"a plot takes 1 to {_MOST_COLUMNS} columns, and there are {frame.shape[1]:,}; "
            "choose some with columns="
        )
    return [column for _, column in frame.items()]


def _is_symbolic(column: pd.Series) -> bool:
    return meaning_of(column) in KINDS


def _panels(ax: Any, columns: Sequence[Any], height: float) -> np.ndarray:
    widths = [_PANEL] * len(columns)
    for place, cells in enumerate(columns):
        if cells.kind == "set":
            members = min(MOST_MEMBERS, len(cells.compact().categories))
            widths[place] = max(1.1, 0.16 * members)
        elif cells.kind == "histogram":
            widths[place] *= 1.25
    return canvas.several_axes(ax, np.multiply(widths, max(1, 5 / sum(widths))).tolist(), height, 1)


def _finish(ax: Any, name: Any, notes: list[str]) -> None:
    ax.set_title(typed("" if name is None else words(name, 24)), size=NORMAL, weight="bold")
    if (legend := ax.get_legend()) is not None:  # it hangs where the notes would
        legend.set_title(typed("\n".join(notes)), {"size": canvas.SMALL - 0.5})
        legend.get_title().set_color(MUTED)
    else:
        canvas.add_notes(ax, notes)


def draw_table(frame: pd.DataFrame, sort: Any, ax: Any) -> np.ndarray:
    """See `DataFrame.sym.plot`."""
    columns = _columns(frame)
    key = None
    if sort is True or (sort is None and len(frame) > MOST_LABELLED):
        key = next(filter(_is_symbolic, columns), columns[0])
    elif sort is not None and sort is not False:
        key = shapes.column_of(frame, sort, "sort=")
    by = (None, "") if key is None else (shapes.cells_of(key), name_of(key.name))
    rows, title, thinned = _arrange(frame.index, *by)
    drawn = [shapes.cells_of(column)[rows] for column in columns]
    axes = _panels(ax, drawn, canvas.height_for(len(rows)) + 0.4)
    for panel, column, cells in zip(axes, columns, drawn, strict=True):
        many = cells.kind == "modal" and len(cells.compact().categories) > len(PALETTE)
        panel.set_yticks([])
        if many and not _is_symbolic(column):
            notes = _write(panel, pd.Index(column.iloc[rows]))
        else:
            notes = draw_cells(panel, cells, Look(compact=True))
            _repeat_ticks(panel, len(rows))
        stack_rows(panel, len(rows), _headroom(drawn))
        _finish(panel, column.name, notes)
    label_places(axes[0].yaxis, frame.index[rows], "; ".join([title, *thinned]))
    return axes


def _write(ax: Any, labels: pd.Index) -> list[str]:
    """Names and codes are written out, because colours could not tell them apart."""
    side = ax.secondary_yaxis(0)
    label_places(side.yaxis, labels, limit=22)
    side.tick_params(labelleft=False, labelright=True, length=0, pad=4)
    side.spines[:].set_visible(False)
    side.set_in_layout(False)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    return []


def draw_profiles(
    frame: pd.DataFrame, labels: np.ndarray, weights: np.ndarray, ax: Any
) -> np.ndarray:
    """See `Clustering.plot`."""
    columns, count = _columns(frame), int(labels.max()) + 1
    names = [f"cluster {name}" for name in canvas.cluster_names(labels)]
    index = pd.Index([*names, f"all ({counted(len(labels))})"])
    look = Look(colors=[*colors_of(range(count)), MUTED], compact=True, against_last=True)
    drawn, partitions = list(map(shapes.cells_of, columns)), [(labels, count), (0 * labels, 1)]
    axes = _panels(ax, drawn, 1.0 + max(canvas.height_for(count + 1), min(0.55 * count + 1, 6)))
    for panel, column, cells in zip(axes, columns, drawn, strict=True):
        panel.set_yticks([])
        if cells.kind == "set":
            shape, counts = shapes.shares(cells, MOST_MEMBERS), weights * ~cells.isna()
            members = [ragged.group_matrix(*part, counts) for part in partitions]
            totals = np.concatenate([each.sum(axis=1) for each in members])[:, None]
            having = np.vstack([each @ shape.table for each in members])
            rates = shape._replace(table=having / np.where(totals > 0, totals, 1))
            notes = [*draw_members(panel, rates, look), "area: share of rows"]
        else:
            averages = [cells.barycenter(*part, weights) for part in partitions]
            notes = draw_cells(panel, cells._concat_same_type(averages), look)
            notes += ["black line: all rows"] * (cells.kind == "histogram")
        stack_rows(panel, count + 1, 0.1)
        _finish(panel, column.name, notes)
    label_places(axes[0].yaxis, index, "", limit=40)
    return axes
