"""Times that a plot over time points out, with their texts."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.elements import as_numbers
from pdsymbolic.plot import canvas
from pdsymbolic.plot.canvas import SMALL
from pdsymbolic.plot.style import POINT, words
from pdsymbolic.table.timeline import Timeline, as_times

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EXPLAINED = 10
#: As a share of the axis.
_NUMBER_WIDTH = 0.02


def _seconds(given: pd.Series, like: pd.Index) -> np.ndarray:
    """Times or their texts, on the clock of `like`."""
    times = pd.Index(given)
    with contextlib.suppress(TypeError, ValueError):
        texts = times.empty or times.inferred_type == "string"
        times = times.astype(object).astype(like.dtype) if texts else as_times(times)
        zone = getattr(like, "tz", None)
        naive = getattr(times, "tz", None) is None
        if times.dtype.kind == like.dtype.kind and (zone or naive) and not times.hasnans:
            return as_numbers(times.tz_localize(zone) if zone and naive else times)
    raise TypeError(f"marks= must hold times like those of the index, which are {like.dtype}")


def read_marks(marks: Any, timeline: Timeline) -> pd.DataFrame:
    """A frame with `at`, `seconds` and `summary`, and any `column` and keys that were given."""
    if isinstance(marks, pd.DataFrame):
        marks = marks.reset_index(
            [n for n in marks.index.names if n is not None and n not in marks]
        )
        if "at" not in marks:
            raise ValueError("a frame of marks= needs their times in a column named 'at'")
    elif isinstance(marks, Mapping):
        marks = pd.DataFrame(list(marks.items()), columns=["at", "summary"])
    else:
        marks = pd.DataFrame({"at": marks if pd.api.types.is_list_like(marks) else [marks]})
    seconds = _seconds(marks["at"], timeline.times)
    return marks.assign(seconds=seconds, summary=marks.get("summary", "")).sort_values("seconds")


def draw_marks(ax: Axes, marks: pd.DataFrame, place: Any) -> list[str]:
    """Numbered lines. Their texts go below the panel, where long ones cannot collide."""
    xs, notes, along = place(marks["seconds"].to_numpy()), [], ax.get_xaxis_transform()
    canvas.add_lines(ax, [xs] * 2, [0, 1], "marks", colors=POINT, lw=1, transform=along, zorder=4)
    explained = marks.assign(x=xs)[marks["summary"].fillna("") != ""]
    look: dict[str, Any] = {"ha": "center", "va": "bottom", "size": SMALL, "color": POINT}
    room = _NUMBER_WIDTH * np.ptp(ax.get_xlim())
    free_from = -np.inf
    for count, mark in enumerate(explained.head(_MOST_EXPLAINED).itertuples(), 1):
        if mark.x >= free_from:  # a run of close marks shows the number of its first
            ax.text(mark.x, 1, str(count), transform=along, **look)
            free_from = mark.x + room
        notes.append(f"({count}) {words(mark.at)}: {words(mark.summary, 160)}")
    rest = len(explained) - _MOST_EXPLAINED
    return notes + [f"and {rest:,} later marks"] * (rest > 0)


def own_marks(marks: pd.DataFrame, timeline: Timeline, series: int, column: Any) -> pd.DataFrame:
    wanted = {} if column is None else {"column": column}
    if (keys := timeline.keys) is not None:
        wanted |= zip(keys.names, keys[series] if keys.nlevels > 1 else [keys[series]], strict=True)
    for name in marks.columns.intersection(list(wanted)):
        marks = marks[marks[name].isin([wanted[name]]) | marks[name].isna()]
    return marks
