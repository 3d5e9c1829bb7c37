"""A panel for each column of a frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.plot import canvas
from pdsymbolic.plot.canvas import typed
from pdsymbolic.plot.glyphs import MOST_MEMBERS
from pdsymbolic.plot.labels import label_places, stack_rows
from pdsymbolic.plot.style import MUTED, Panels, words
from pdsymbolic.runtime.errors import listed, require_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 30
_PANEL = 1.75


def columns_of(frame: pd.DataFrame) -> list[pd.Series]:
    if not 0 < frame.shape[1] <= _MOST_COLUMNS:
        raise ValueError(
            f"a plot takes 1 to {_MOST_COLUMNS} columns, and there are {frame.shape[1]:,}; "
            "choose some with columns="
        )
    return [column for _, column in frame.items()]


def panel_width(cells: Any) -> float:
    if cells.kind == "set":
        return max(1.1, 0.16 * min(MOST_MEMBERS, len(cells.compact().categories)))
    return _PANEL * (1.25 if cells.kind == "histogram" else 1)


def row_panels(
    ax: Panels, widths: Sequence[float], height: float, index: pd.Index, title: str, limit: int = 32
) -> np.ndarray:
    """Panels whose rows are named at the left. Those of a wide table wrap onto further lines."""
    across = canvas.panels_in_a_row(widths)
    if across < len(widths):
        height = min(height, 2.9 + 0.15 * len(index))
    margin = 0.5 + 0.065 * max((len(words(label, limit)) for label in index[:200]), default=0)
    widths = [width * max(1, 5 / sum(widths)) for width in widths]
    axes = canvas.several_axes(ax, widths, height, margin, across)
    for place, panel in enumerate(axes):
        panel.set_yticks([])
        stack_rows(panel, len(index), 0.1)
        if place % across == 0:
            label_places(panel.yaxis, index, title, limit)
    return axes


def finish_panel(ax: Axes, name: Hashable, notes: list[str]) -> None:
    canvas.add_title(ax, "" if name is None else words(name, 24))
    if (legend := ax.get_legend()) is not None:  # it hangs where the notes would
        legend.set_title(typed("\n".join(notes)))
        legend.get_title().set(color=MUTED, size=canvas.SMALL - 0.5)
    else:
        canvas.add_notes(ax, notes)


def sharing(
    names: pd.Index, columns: list[SymbolicArray], share: Any
) -> list[SymbolicArray | None]:
    """For each column that `share=` groups with others, the cells of its whole group."""
    if share is True:
        groups = [
            [k for k, cells in enumerate(columns) if cells.dtype == dtype]
            for dtype in {cells.dtype for cells in columns}
        ]
    elif share is False or pd.api.types.is_list_like(share):
        lists = list(share or ())
        lists = lists if all(isinstance(each, list) for each in lists) else [lists]
        require_columns([name for each in lists for name in each], names, "share=")
        groups = [[k for k, name in enumerate(names) if name in each] for each in lists]
    else:
        raise TypeError(f"share= takes True, a list of columns, or several lists; got {share!r}")
    among: list[SymbolicArray | None] = [None] * len(columns)
    for group in filter(None, groups):
        if len({columns[k].dtype for k in group}) > 1:
            raise TypeError(
                f"columns {listed(names[group])} differ in type, so they cannot share an axis; "
                "convert them to one kind, as with sym.to_histogram()"
            )
        joined = columns[group[0]]._concat_same_type([columns[k] for k in group])
        for k in group:
            among[k] = joined
    return among
