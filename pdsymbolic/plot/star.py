"""The zoom star (Noirhomme-Fraiture and Rouard): a few rows, with a spoke for each column."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.plot import canvas, shapes
from pdsymbolic.plot.canvas import NORMAL, SMALL, mpl, rgba, typed
from pdsymbolic.plot.labels import index_title
from pdsymbolic.plot.style import MUTED, OTHER, colors_of, number, words
from pdsymbolic.runtime.errors import listed

_MOST_ROWS, _MOST_SPOKES, _MOST_CATEGORIES = 6, 16, 7
#: Where each scale starts; the spokes end at 1.
_HUB = 0.25
_LANE = 0.03
_LEVELS = (0.1, 0.9)
_NOTES = {
    "histogram": "histograms: bar from 10% to 90%, dot at the median",
    "modal": "categories: a dot's area is its share",
}


class _Spoke(NamedTuple):
    """Places from 0 to 1: of the ticks, and of each row's start, centre and end."""

    ticks: np.ndarray
    names: list[str]
    ranges: np.ndarray
    shares: np.ndarray | None = None


def _number_spoke(cells: Any, rows: np.ndarray) -> _Spoke:
    """The scale spans the whole column, so that stars of different rows can be compared."""
    ranges, element = shapes.ranges_of(cells, _LEVELS), cells.dtype.element
    if cells.isna().all():
        return _Spoke(np.empty(0), [], ranges[:, rows])
    low, high = shapes.widened(np.nanmin(ranges), np.nanmax(ranges))
    if element == "float64" and low > 0 and canvas.has_long_tail(ranges[np.isfinite(ranges)]):
        ranges, low, high = np.log10(ranges), np.floor(np.log10(low)), np.ceil(np.log10(high))
        ticks = np.arange(low, high + 1, np.ceil((high - low) / 6))
        names = [f"{10**tick:,.10g}" for tick in ticks]
    elif element == "float64":
        ticks = mpl.ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
        low, high = ticks[0], ticks[-1]
        names = [f"{tick:,.10g}" for tick in ticks]
    else:
        ticks = np.linspace(low, high, 3)
        times = from_numbers(ticks, element)
        names = list(map(number, times.round("D" if high - low > 1e6 else "s")))
    return _Spoke((ticks - low) / (high - low), names, (ranges[:, rows] - low) / (high - low))


def _category_spoke(cells: Any, rows: np.ndarray) -> _Spoke:
    shape = shapes.shares(cells[rows], _MOST_CATEGORIES)
    ticks = (np.arange(len(shape.names)) + 0.5) / max(1, len(shape.names))
    leading = np.column_stack([np.zeros(len(rows)), shape.table]).argmax(axis=1)
    centres = np.append(np.nan, ticks)[leading]
    table = shape.table * (0.4 if cells.kind == "set" else 1)
    return _Spoke(ticks, [words(name, 14) for name in shape.names], np.tile(centres, (3, 1)), table)


def _positions(index: pd.Index, rows: Any) -> np.ndarray:
    places = pd.Series(np.arange(len(index)), index)
    if rows is not None:
        wanted = [rows] if pd.api.types.is_hashable(rows) and not isinstance(rows, range) else rows
        if absent := [label for label in wanted if label not in index]:
            raise KeyError(f"no row is labelled {listed(absent)}; the labels are {listed(index)}")
        places = places.loc[list(wanted)]
    if not 0 < len(places) <= _MOST_ROWS:
        raise ValueError(
            f"a star shows 1 to {_MOST_ROWS} rows, not {len(places):,}; "
            "name some with rows=, or draw them all with sym.plot()"
        )
    return places.to_numpy()


def draw_star(frame: pd.DataFrame, rows: Any, ax: Any) -> Any:
    """See `DataFrame.sym.plot.star`."""
    if not 3 <= frame.shape[1] <= _MOST_SPOKES:
        raise ValueError(
            f"a star takes 3 to {_MOST_SPOKES} columns, and there are {frame.shape[1]:,}; "
            "choose some with columns=, or use sym.plot()"
        )
    rows = _positions(frame.index, rows)
    columns = [shapes.cells_of(column) for _, column in frame.items()]
    ax, colors = canvas.one_axes(ax, (7.4, 6.4), equal=True), colors_of(range(len(rows)))
    lanes = _LANE * (np.arange(len(rows)) - (len(rows) - 1) / 2)
    # Points are complex numbers: `along` turns (distance out, distance aside) onto a spoke.
    alongs = 1j * np.exp(-2j * np.pi * np.arange(len(columns)) / len(columns))
    centres, notes = [], {}
    for along, name, cells in zip(alongs, frame.columns, columns, strict=True):
        spoke = (_number_spoke if cells.is_numeric else _category_spoke)(cells, rows)
        start, centre, end = along * (_out(spoke.ranges) + 1j * lanes)
        centres.append(centre)
        _scale(ax, along, spoke, name, lanes[-1] + 0.04)
        if spoke.shares is None:
            bars = {"colors": colors, "linewidths": 4, "alpha": 0.8, "capstyle": "butt"}
            canvas.add_lines(ax, [start.real, end.real], [start.imag, end.imag], "ranges", **bars)
            ax.scatter(centre.real, centre.imag, 26, colors, ec="white", lw=0.7, zorder=3)
        else:
            own, codes = np.nonzero(spoke.shares)
            dots = along * (_out(spoke.ticks[codes]) + 1j * lanes[own])
            areas = 130 * spoke.shares[own, codes]
            ax.scatter(dots.real, dots.imag, areas, rgba(colors, 0.8)[own], lw=0, gid="shares")
        notes[cells.kind] = _NOTES.get(cells.kind)
        if (gaps := cells.isna()[rows]).any():
            who = ", ".join(map(words, frame.index[rows[gaps]]))
            notes[name, "missing"] = f"{words(name)} is missing for {who}"
    known = [corners[np.isfinite(corners)] for corners in np.transpose(centres)]
    outlines = [np.column_stack([corners.real, corners.imag]) for corners in known]
    paint = {"facecolors": rgba(colors, 0.07), "edgecolors": colors, "linewidths": 1, "zorder": 0.9}
    canvas.add_polygons(ax, outlines, "outlines", **paint)
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    canvas.add_legend(ax, list(map(words, frame.index[rows])), colors, index_title(frame.index))
    canvas.add_notes(ax, filter(None, notes.values()))
    return ax


def _out(places: np.ndarray) -> np.ndarray:
    return _HUB + (1 - _HUB) * places


def _scale(ax: Any, along: complex, spoke: _Spoke, name: Any, aside: float) -> None:
    """The spoke, its name, and its ticks, written across it so that they cannot meet."""
    ax.plot([0, along.real], [0, along.imag], color=OTHER, linewidth=0.8, zorder=0.5)
    turn = (np.degrees(np.angle(along)) + 180 + 1e-6) % 180 - 90
    side = np.exp(1j * np.radians(turn))
    look = {"rotation": turn, "rotation_mode": "anchor", "va": "center", "size": SMALL - 1}
    for spot, text in zip(along * _out(spoke.ticks) + aside * side, spoke.names, strict=True):
        ax.text(spot.real, spot.imag, typed(text), color=MUTED, zorder=4, **look)
    across = "center" if abs(along.real) < 0.2 else "left" if along.real > 0 else "right"
    tip, look = 1.1 * along, {"ha": across, "va": "center", "size": NORMAL, "weight": "bold"}
    ax.text(tip.real, tip.imag, typed(words(name, 24)), **look)
