"""Lorenz curves: how much of a total the lowest values hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, shapes
from pdsymbolic.plot.canvas import NORMAL, mpl, typed
from pdsymbolic.plot.style import FAINT, MUTED, OTHER, PALETTE, counted, name_of, words
from pdsymbolic.runtime.errors import about_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVELS = np.linspace(0, 1, 101)
_MOST_ROWS = 20_000


def draw_lorenz(column: pd.Series, rows: Any, ax: Axes | None) -> Axes:
    """See `Series.sym.plot.lorenz`."""
    cells = shapes.cells_of(column)
    with about_column(column.name):
        if not (shapes.is_symbolic(column) and cells.is_numeric):
            raise TypeError("a Lorenz curve is for histograms or intervals; choose such a column")
        ginis = cells.cell_gini()
    defined = np.flatnonzero(~np.isnan(ginis))
    named, notes = shapes.rows_labelled(column.index, rows), []
    if rows is None and len(named) > len(PALETTE):
        ranked = defined[np.argsort(ginis[defined], kind="stable")]
        named = pd.unique(ranked[[0, len(ranked) // 2, -1]]) if len(ranked) else ranked
        notes.append("named: the most equal, the median and the most unequal row")
    if len(named) > len(PALETTE):
        raise ValueError(f"rows= names {len(named):,} rows; choose at most {len(PALETTE)}")
    ax = canvas.one_axes(ax, (6, 6), equal=True)
    if len(defined) > max(len(named), len(PALETTE)):
        kept, thinned = canvas.thinning(len(defined), _MOST_ROWS)
        bounds = np.quantile(cells[defined[kept]].lorenz_at(_LEVELS), [0, 1, 0.05, 0.95], axis=0)
        for (lower, upper), color in zip(bounds.reshape(2, 2, -1), (FAINT, OTHER), strict=True):
            ax.fill_between(_LEVELS, lower, upper, fc=color, alpha=0.7, lw=0, gid="band")
        notes += [f"grey: all {counted(len(defined))}; darker: the middle 90%", *thinned]
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
    curves, names = cells[named].lorenz_at(_LEVELS), []
    for curve, row, color in zip(curves, named, PALETTE, strict=False):
        ax.plot(_LEVELS, curve, color=color, linewidth=1.6, gid="curve")
        remark = "no curve" if np.isnan(ginis[row]) else f"Gini {ginis[row]:.2f}"
        names.append(f"{words(column.index[row], 40)} ({remark})")
    canvas.add_legend(ax, names, PALETTE[: len(names)], loc="upper left")
    ax.set(xlim=(0, 1), ylim=(np.nanmin(curves, initial=0), 1), aspect="equal")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(mpl.ticker.PercentFormatter(1, decimals=0))
    ax.set_xlabel("share of records, lowest first", size=NORMAL)
    ax.set_ylabel(typed(f"their share of all {name_of(column.name) or 'values'}"), size=NORMAL)
    canvas.guides(ax, "both")
    canvas.add_notes(ax, [*notes, "dashed: equal shares"])
    return ax
