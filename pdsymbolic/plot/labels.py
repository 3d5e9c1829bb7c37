"""Labels that are chosen when the figure is drawn, so that they never overlap at any size."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.plot.canvas import MOST_LABELLED, SMALL, mpl, typed
from pdsymbolic.plot.style import INK, MUTED, name_of, words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_MOST_OUTLIERS = 12
_MOST_SAMPLED = 25


class _Rows(mpl.ticker.Locator):  # type: ignore[name-defined]
    """A tick at every row, or at evenly spaced rows, which the axis label then says."""

    def __init__(self, count: int, size: float, title: str | None) -> None:
        self._count, self._size, self._title = count, size, title

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())
        box = self.axis.axes.bbox
        room = (box.width if self.axis.axis_name == "x" else box.height) * 72 / self.axis.figure.dpi
        step = max(1, math.ceil(1.12 * self._size * (high - low) / max(room, 1)))
        if step > 3:
            step = max(step, math.ceil((high - low) / _MOST_SAMPLED))
        if self._title is not None:
            remark = [f"1 row in {step:,} is labelled"] * (step > 1)
            self.axis.label.set_text("; ".join(filter(None, [self._title, *remark])))
        return np.arange(max(0, math.ceil(low)), min(self._count, math.floor(high) + 1), step)


class _Names(mpl.ticker.Formatter):  # type: ignore[name-defined]
    def __init__(self, index: pd.Index, limit: int) -> None:
        self._index, self._limit = index, limit

    def __call__(self, place: float, _: Any = None) -> str:
        inside = 0 <= round(place) < len(self._index)
        return typed(words(self._index[round(place)], self._limit)) if inside else ""


def label_places(axis: Axis, index: pd.Index, title: str | None = None, limit: int = 32) -> None:
    """Name the places 0, 1, 2 and so on. The axis gets no label if `title` is None."""
    size = SMALL if len(index) <= 40 else SMALL - 1
    axis.set_major_locator(_Rows(len(index), size, title and typed(title)))
    axis.set_major_formatter(_Names(index, limit))
    axis.set_tick_params(labelsize=size, length=0 if len(index) <= MOST_LABELLED else 2)
    if title is not None:
        axis.set_label_text(typed(title), size=SMALL, color=MUTED)


def stack_rows(ax: Axes, count: int, headroom: float = 0.0) -> None:
    """Row `i` lies at height `i`, and the first is at the top."""
    ax.set_ylim(max(count, 1) - 0.5, -0.5 - headroom)


def index_title(index: pd.Index) -> str:
    return ", ".join(name_of(name) for name in index.names if name is not None)


class _Arranger(mpl.artist.Artist):  # type: ignore[name-defined]
    """Moves each name to a free side of its point, or hides it if there is none."""

    def __init__(self, names: list[Any]) -> None:
        super().__init__()
        self._names = names
        self.set(zorder=0, in_layout=False)

    def draw(self, renderer: Any) -> None:
        unit, frame = renderer.points_to_pixels(1.0), self.axes.bbox
        points = self.axes.transData.transform([name.xy for name in self._names])
        taken = np.hstack([points - 1.5 * unit, points + 1.5 * unit])
        for name, point in zip(self._names, points, strict=True):
            name.set_visible(True)
            size = name.get_window_extent(renderer).size
            sides = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
            shifts = sides * (size / 2 + 3.5 * unit)
            boxes = np.hstack([point + shifts - size / 2, point + shifts + size / 2])
            meets = (boxes[:, None, :2] < taken[:, 2:]) & (boxes[:, None, 2:] > taken[:, :2])
            free = (meets.sum(axis=2) == 2).sum(axis=1) == 0
            free &= (boxes[:, :2] >= frame.min).all(axis=1) & (boxes[:, 2:] <= frame.max).all(
                axis=1
            )
            name.set_visible(free.any())
            name.xyann = tuple(shifts[free.argmax()] / unit)
            if free.any():
                taken = np.vstack([taken, boxes[free.argmax()] + unit * np.array([-1, 0, 1, 0])])


def name_points(ax: Axes, points: np.ndarray, index: pd.Index) -> None:
    """Name the points that have room, outermost first; of a crowd, only a few outliers."""
    if not len(points):
        return
    spots = (ax.transScale + ax.transLimits).transform(points)
    # Each next name goes to the point farthest from the centre and from those already named.
    gaps, chosen = np.hypot(*(spots - np.median(spots, axis=0)).T), []
    for _ in range(len(points) if len(points) <= MOST_LABELLED else _MOST_OUTLIERS):
        chosen.append(row := int(gaps.argmax()))
        gaps = np.minimum(gaps, np.hypot(*(spots - spots[row]).T))
        gaps[row] = -1
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": SMALL - (len(points) > 40)}
    look |= {"xytext": (0, 0), "textcoords": "offset points", "in_layout": False, "gid": "name"}
    look["bbox"] = {"fc": "white", "alpha": 0.65, "lw": 0, "boxstyle": "square,pad=0.05"}
    names = [ax.annotate(typed(words(index[i])), points[i], color=INK, **look) for i in chosen]
    if len(chosen) < len(points):  # in a crowd, a ring shows which point a name belongs to
        xs, ys = points[chosen].T
        ax.scatter(xs, ys, 18, "none", edgecolors=INK, linewidths=0.6, zorder=3.5)
    ax.add_artist(_Arranger(names))
