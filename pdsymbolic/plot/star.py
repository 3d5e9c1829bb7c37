"""The zoom star (Noirhomme-Fraiture and Rouard): a few rows, with a spoke for each column."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays.display.scales import fit_scale
from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.plot import canvas, shapes, ticks
from pdsymbolic.plot.canvas import NORMAL, SMALL, mpl, rgba, typed
from pdsymbolic.plot.labels import index_title
from pdsymbolic.plot.style import MUTED, OTHER, colors_of, number, words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS, _MOST_SPOKES, _MOST_CATEGORIES = 6, 16, 7
#: Where each scale starts; the spokes end at 1.
_HUB = 0.25
_LANE = 0.03
_LEVELS = (0.1, 0.9)
#: Longer names of categories would cross the next spoke, so they go into a key.
_LETTERS = 6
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
    log: bool = False


def _number_spoke(cells: Any, rows: np.ndarray) -> _Spoke:
    """The scale spans the whole column, so that stars of different rows can be compared."""
    ranges, element = shapes.ranges_of(cells, _LEVELS), cells.dtype.element
    if cells.isna().all():
        return _Spoke(np.empty(0), [], ranges[:, rows])
    low, high = shapes.widened(np.nanmin(ranges), np.nanmax(ranges))
    scale = fit_scale(ranges.ravel(), None if element == "float64" else False)
    if scale.log:
        if not scale.knee:
            low, high = 10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high))
        marks = next(each for each in ticks.log_ticks(scale, low, high) if len(each) <= 6)
        names = list(map(ticks.short_tick, marks))
    elif element == "float64":
        marks = mpl.ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
        low, high, names = marks[0], marks[-1], list(map(ticks.short_tick, marks))
    else:
        marks = np.linspace(low, high, 3)
        times = from_numbers(marks, element)
        names = list(map(number, times.round("D" if high - low > 1e6 else "s")))
    start, stop = scale.forward([low, high])
    places = [(scale.forward(part) - start) / (stop - start) for part in (marks, ranges[:, rows])]
    return _Spoke(places[0], names, places[1], log=scale.log)


def _category_spoke(cells: Any, rows: np.ndarray) -> _Spoke:
    shape = shapes.shares(cells[rows], _MOST_CATEGORIES)
    places = (np.arange(len(shape.names)) + 0.5) / max(1, len(shape.names))
    named = shape.table[:, : len(places) - bool(shape.others)]
    leading = np.column_stack([np.zeros(len(rows)), named]).argmax(axis=1)
    centres = np.append(np.nan, places)[leading]
    table = shape.table * (0.4 if cells.kind == "set" else 1)
    names = shape.names[: named.shape[1]] + ["others"] * bool(shape.others)
    return _Spoke(places, names, np.tile(centres, (3, 1)), table)


def _positions(index: pd.Index, rows: Any) -> np.ndarray:
    places = shapes.rows_labelled(index, rows)
    if not 0 < len(places) <= _MOST_ROWS:
        raise ValueError(
            f"a star shows 1 to {_MOST_ROWS} rows, not {len(places):,}; "
            "name some with rows=, or draw them all with sym.plot()"
        )
    return places


def draw_star(frame: pd.DataFrame, rows: Any, ax: Axes | None) -> Axes:
    """See `DataFrame.sym.plot.star`."""
    if not 3 <= frame.shape[1] <= _MOST_SPOKES:
        raise ValueError(
            f"a star takes 3 to {_MOST_SPOKES} columns, and there are {frame.shape[1]:,}; "
            "choose some with columns=, or use sym.plot()"
        )
    rows = _positions(frame.index, rows)
    columns = [shapes.cells_of(column) for _, column in frame.items()]
    spokes = [(_number_spoke if c.is_numeric else _category_spoke)(c, rows) for c in columns]
    key = _move_names_to_key(frame.columns, spokes)
    ax, colors = (
        canvas.one_axes(ax, (10.5 if key else 7, 7.4), equal=True),
        colors_of(range(len(rows))),
    )
    lanes = _LANE * (np.arange(len(rows)) - (len(rows) - 1) / 2)
    # Points are complex numbers: `along` turns (distance out, distance aside) onto a spoke.
    alongs = 1j * np.exp(-2j * np.pi * np.arange(len(columns)) / len(columns))
    centres, notes = [], {}
    for along, name, cells, spoke in zip(alongs, frame.columns, columns, spokes, strict=True):
        start, centre, end = along * (_out(spoke.ranges) + 1j * lanes)
        centres.append(centre)
        _scale(ax, along, spoke, name, lanes[-1] + 0.04)
        if spoke.shares is None:
            bars = {"colors": colors, "linewidths": 4, "alpha": 0.8, "capstyle": "butt"}
            canvas.add_lines(ax, [start.real, end.real], [start.imag, end.imag], "ranges", **bars)
            ax.scatter(centre.real, centre.imag, 26, colors, ec="white", lw=0.7, zorder=3)
        else:
            holders, codes = np.nonzero(spoke.shares)
            dots = along * (_out(spoke.ticks[codes]) + 1j * lanes[holders])
            areas = 130 * spoke.shares[holders, codes]
            ax.scatter(dots.real, dots.imag, areas, rgba(colors, 0.8)[holders], lw=0, gid="shares")
        notes[cells.kind] = _NOTES.get(cells.kind)
        if (gaps := cells.isna()[rows]).any():
            who = ", ".join(map(words, frame.index[rows[gaps]]))
            notes[name, "missing"] = f"{words(name)} is missing for {who}"
    known = [corners[np.isfinite(corners)] for corners in np.transpose(centres)]
    outlines = [np.column_stack([corners.real, corners.imag]) for corners in known]
    paint = {"facecolors": rgba(colors, 0.07), "edgecolors": colors, "linewidths": 1, "zorder": 0.9}
    canvas.add_polygons(ax, outlines, "outlines", **paint)
    ax.set(xlim=(-1.5, 1.5), ylim=(-1.25, 1.25), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    names = [words(label, 60) for label in frame.index[rows]]
    place = {**canvas.above(ax, 0, centred=True), "ncols": 1 + (max(map(len, names)) < 30)}
    canvas.add_legend(ax, names, colors, index_title(frame.index), **place)
    if key:
        look: dict[str, Any] = {"size": SMALL - 0.5, "va": "center", "linespacing": 1.3}
        ax.text(1.04, 0.5, typed(key), transform=ax.transAxes, gid="key", **look)
    canvas.add_notes(ax, filter(None, notes.values()))
    return ax


def _move_names_to_key(columns: pd.Index, spokes: list[_Spoke]) -> str:
    """Letter the categories of spokes whose names are long, and say what the letters mean."""
    paragraphs = []
    for column, spoke in zip(columns, spokes, strict=True):
        if spoke.shares is not None and max(map(len, spoke.names), default=0) > _LETTERS:
            letters = list("abcdefg"[: len(spoke.names)])
            entries = [
                f"({a}) {b}".replace(" ", "\xa0") for a, b in zip(letters, spoke.names, strict=True)
            ]
            paragraphs.append(
                f"{words(column)}:\n{textwrap.fill('  '.join(entries), 68, break_on_hyphens=False)}"
            )
            spoke.names[:] = letters
    return "\n\n".join(paragraphs).replace("\xa0", " ")


def _out(places: np.ndarray) -> np.ndarray:
    return _HUB + (1 - _HUB) * places


def _scale(ax: Axes, along: complex, spoke: _Spoke, name: Hashable, aside: float) -> None:
    """The spoke, its name, and its ticks, written across it so that they cannot meet."""
    ax.plot([0, along.real], [0, along.imag], color=OTHER, linewidth=0.8, zorder=0.5)
    turn = (np.degrees(np.angle(along)) + 180 + 1e-6) % 180 - 90
    side = np.exp(1j * np.radians(turn))
    look: dict[str, Any] = {"rotation": turn, "rotation_mode": "anchor", "va": "center"}
    if max(map(len, spoke.names), default=0) == 1:
        look, aside = {"ha": "center", "va": "center"}, aside + 0.015
    for spot, text in zip(along * _out(spoke.ticks) + aside * side, spoke.names, strict=True):
        ax.text(spot.real, spot.imag, typed(text), color=MUTED, size=SMALL - 1, zorder=4, **look)
    across = "center" if abs(along.real) < 0.2 else "left" if along.real > 0 else "right"
    title = textwrap.fill(words(name, 42), 15) + "\n(log scale)" * spoke.log
    tip, look = 1.1 * along, {"ha": across, "va": "center", "size": NORMAL, "weight": "bold"}
    ax.text(tip.real, tip.imag, typed(title), **look)
