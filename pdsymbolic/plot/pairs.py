"""Two cells, or two rows, on top of each other, and the gap between them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray, HistogramArray, NumericArray
from pdsymbolic.arrays.cells import Cell
from pdsymbolic.arrays.display.scales import Scale
from pdsymbolic.plot import canvas, glyphs, panels, shapes, ticks
from pdsymbolic.plot.canvas import NORMAL, mpl, rgba, typed
from pdsymbolic.plot.labels import label_places, stack_rows
from pdsymbolic.plot.style import INK, MUTED, PALETTE, Log, Panels, name_of, words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLORS = PALETTE[:2]
#: The outer percent at each end is left out: a few records or an invented edge decide it.
_LEVELS = np.linspace(0.01, 0.99, 197)


def pair_frame(first: Any, second: Any, names: Sequence[Hashable] | None) -> pd.DataFrame:
    """Two cells, or two rows as Series, as a frame of two rows."""
    if isinstance(first, Cell) and isinstance(second, Cell):
        first, second = pd.Series([first], [""], object), pd.Series([second], [""], object)
    if not (isinstance(first, pd.Series) and isinstance(second, pd.Series)):
        raise TypeError(
            f"expected two cells, or two rows such as df.loc[label]; got {type(first).__name__} "
            f"and {type(second).__name__}"
        )
    if names is None:
        names = [first.name, second.name]
        names = ["first", "second"] if None in names or names[0] == names[1] else names
    if isinstance(names, str) or len(names) != 2:
        raise ValueError(f"names= takes one name for each of the two; got {names!r}")
    common = first.index.intersection(second.index, sort=False)
    rows = [row.loc[common].to_numpy(object) for row in (first, second)]
    return symbolic_columns(pd.DataFrame(rows, pd.Index(names, tupleize_cols=False), common))


def symbolic_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A plain value has no shape to overlay."""
    symbolic = [shapes.is_symbolic(column) for _, column in frame.items()]
    if not any(symbolic):
        raise ValueError(
            "the two have no column of cells of one kind in common; give their columns the same "
            "names and kinds"
        )
    return frame.loc[:, symbolic]


def draw_pair(frame: pd.DataFrame, log: Log, ax: Panels) -> np.ndarray:
    """For each column of a frame of two rows, their overlay and then their gap."""
    columns, names = panels.columns_of(frame), [words(label, 40) for label in frame.index]
    drawn, logs = list(map(shapes.cells_of, columns)), shapes.log_choices(frame.columns, log)
    across = 2 if len(columns) <= 5 else 4
    axes = canvas.several_axes(ax, [4.6 - 0.3 * across] * 2 * len(drawn), 2.9, 1, across)
    for position, (column, cells) in enumerate(zip(columns, drawn, strict=True)):
        overlay, gap = axes[2 * position : 2 * position + 2]
        if not cells.is_numeric:
            notes = _shares(overlay, gap, cells)
        else:
            paint = _densities if cells.kind == "histogram" else _intervals
            notes, ratios = paint(overlay, cells, logs[position])
            _quantile_gap(gap, cells, ratios)
        notes += [f"missing for {name}" for name in np.array(names)[cells.isna()]]
        canvas.add_title(overlay, name_of(column.name))
        canvas.add_notes(overlay, notes)
    canvas.add_legend(axes[0], names, _COLORS, **canvas.above(axes[0], 14))
    axes[1].set_title(typed(f"{names[1]}\nagainst {names[0]}"), size=NORMAL)
    return axes


def _densities(ax: Axes, cells: HistogramArray, log: bool | None) -> tuple[list[str], bool]:
    """The notes, and whether the values are best compared as ratios."""
    shape = shapes.densities(cells, view=shapes.window(cells, log))
    glyphs.density_axis(ax, shape, "")
    floors, tops, colors = np.zeros(2), np.full(2, shape.peaks.max() or 1.0), rgba(_COLORS)
    outlines = glyphs.density_outlines(shape, floors, 1, tops)
    canvas.add_polygons(ax, outlines, "densities", fc=rgba(_COLORS, 0.25), ec=colors, lw=1.2)
    notes = glyphs.draw_pins_and_tails(ax, shape, floors, 1, tops, colors)
    ax.set(ylim=(0, 1.05), yticks=[])
    ax.set_ylabel("density" if shape.heights.any() else "share", size=NORMAL)
    return shape.notes + notes, shape.scale == Scale(log=True)


def _intervals(ax: Axes, cells: NumericArray, log: bool | None) -> tuple[list[str], bool]:
    glyphs.draw_cells(ax, cells, glyphs.Look(colors=_COLORS, log=log))
    ax.set(ylim=(2, -1), yticks=[])
    return [], False


def _quantile_gap(ax: Axes, cells: NumericArray, ratios: bool) -> None:
    first, second = cells.as_histograms().quantiles_at(_LEVELS)
    gaps, level = (second / first, 1.0) if ratios else (second - first, 0.0)
    element = "float64" if cells.dtype.element == "float64" else "timedelta64"
    name = "ratio of quantiles" if ratios else "difference of quantiles"
    scale = Scale(log=bool(ratios and np.ptp(np.log10([*gaps, 1])) > 1))
    gaps = ticks.value_axis(ax, "y", np.append(gaps, level), element, name, scale, 0.08)(gaps)
    for side, color in zip((np.minimum, np.maximum), _COLORS, strict=True):
        ax.fill_between(_LEVELS, level, side(gaps, level), fc=color, alpha=0.25, lw=0)
    ax.axhline(level, color=MUTED, linewidth=0.7)
    ax.plot(_LEVELS, gaps, color=INK, linewidth=1.2, gid="gap")
    ax.set(xlim=(0, 1), xticks=np.linspace(0, 1, 5))
    ax.xaxis.set_major_formatter(mpl.ticker.PercentFormatter(1, decimals=0))
    ax.set_xlabel("quantile", size=NORMAL)
    canvas.guides(ax, "both")


def _shares(overlay: Axes, gap: Axes, cells: CategoryArray) -> list[str]:
    shape = shapes.shares(cells, 14)
    places, (first, second) = np.arange(len(shape.names)), shape.table
    gaps = np.where(cells.isna().any(), 0, second - first)
    for shares, top, color in zip(shape.table, (places - 0.38, places), _COLORS, strict=True):
        canvas.add_polygons(overlay, canvas.corners(0, shares, top, top + 0.38), "bars", fc=color)
    bars = canvas.corners(0, gaps, places - 0.3, places + 0.3)
    canvas.add_polygons(gap, bars, "gap", fc=np.where(gaps > 0, *_COLORS[::-1]))
    gap.axvline(0, color=MUTED, linewidth=0.7)
    reach = 1.1 * abs(gaps).max(initial=0) or 1
    limits = (0, 1.05 * shape.table.max(initial=0) or 1), (-reach, reach)
    titles = "share", "difference in percentage points"
    overlay.xaxis.set_major_formatter(lambda share, _: ticks.short_tick(100 * share) + "%")
    gap.xaxis.set_major_formatter(lambda share, _: ticks.short_tick(100 * share))
    for ax, ends, title in zip((overlay, gap), limits, titles, strict=True):
        ax.set(xlim=ends, yticks=[])
        ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        ax.set_xlabel(title, size=NORMAL)
        stack_rows(ax, len(places))
        canvas.guides(ax)
    label_places(overlay.yaxis, pd.Index(shape.names))
    return ["a member of a set counts as 100%"] * (cells.kind == "set")
