"""Figures, axes, legends and notes. Importing this module loads matplotlib."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pdsymbolic.plot.style import FAINT, MUTED, OTHER, Panels, counted, words
from pdsymbolic.runtime.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

mpl = import_extra("matplotlib", "plot")
plt = import_extra("matplotlib.pyplot", "plot")

#: Up to this many rows, a figure grows so that each has a glyph and a label.
MOST_LABELLED = 120
SMALL, NORMAL = 8, 9
#: In inches. Panels that are wider together wrap into rows.
_PAGE = 12


def typed(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def height_for(rows: int) -> float:
    """The height in inches of a figure with a line for each row."""
    if rows > MOST_LABELLED:
        return 6.0
    return 1.4 + max(min(0.36 * max(rows, 1), 6.0), 0.15 * rows)


def one_axes(ax: Axes | None, size: tuple[float, float], equal: bool = False) -> Axes:
    """The given Axes, or those of a new figure, with a light frame."""
    layout = "compressed" if equal else "constrained"  # only equal scales need the extra pass
    return _light(plt.subplots(figsize=size, layout=layout)[1] if ax is None else ax)


def panels_in_a_row(widths: Sequence[float]) -> int:
    """How many panels go side by side, so that rows are even and none is wider than a page."""
    return -(-len(widths) // int(np.ceil(sum(widths) / _PAGE)))


def several_axes(
    ax: Panels, widths: Sequence[float], height: float, margin: float, across: int | None = None
) -> np.ndarray:
    """Axes in rows of `across`: those given, or inside the one given, or on a new figure.

    `height` is that of one row, and `margin` the room for labels beside it.
    """
    count, across = len(widths), across or len(widths)
    rows = -(-count // across)
    grid = np.pad(np.array(widths, float), (0, rows * across - count)).reshape(rows, across)
    ratios = grid.max(axis=0)
    if ax is None:
        figure = plt.figure(figsize=(ratios.sum() + margin, rows * height), layout="constrained")
        places = figure.add_gridspec(rows, across, width_ratios=ratios)
        axes = [figure.add_subplot(places[place]) for place in range(count)]
    elif isinstance(ax, plt.Axes) and count > 1:
        ax.set_axis_off()
        parts, tall = ratios / ratios.sum(), 1 if rows == 1 else 0.75 / rows
        lefts, spots = np.cumsum(parts) - parts, (divmod(place, across) for place in range(count))
        boxes = [(lefts[k], 1 - row / rows - tall, 0.88 * parts[k], tall) for row, k in spots]
        axes = list(map(ax.inset_axes, boxes))
    elif len(axes := list(np.array(ax, object).ravel())) != count:
        raise ValueError(
            f"this plot has {count} panels but ax= has {len(axes)}; "
            "give one Axes for each, or a single one to divide"
        )
    return np.array([_light(each) for each in axes])


def add_title(ax: Axes, text: str, **place: Any) -> None:
    ax.set_title(typed(text), size=NORMAL, weight="bold", **place)


def _light(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(OTHER)
    ax.tick_params(labelsize=SMALL, color=OTHER, length=3)
    ax.set_axisbelow(True)
    return ax


def guides(ax: Axes, axis: Literal["x", "y", "both"] = "x") -> None:
    ax.grid(axis=axis, color=FAINT, linewidth=0.6)


def add_notes(ax: Axes, notes: Iterable[str]) -> None:
    """Small print under the axis, for whatever the plot cut, merged or thinned."""
    letters = max(16, int(ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi * 17))
    if text := "\n".join(textwrap.fill(note, letters) for note in notes):
        place: dict[str, Any] = {
            "xycoords": ax.xaxis.label,
            "xytext": (0, -3),
            "textcoords": "offset points",
        }
        look: dict[str, Any] = {"ha": "center", "va": "top", "size": SMALL - 0.5, "color": MUTED}
        ax.annotate(typed(text), (0.5, 0), gid="notes", **place, **look)


def add_legend(
    ax: Axes, names: Sequence[str], colors: Iterable[Any], title: str = "", **place: Any
) -> None:
    """A key of colours, by default to the right of the Axes."""
    if not len(names):
        return
    look: dict[str, Any] = {"frameon": False, "fontsize": SMALL, "title_fontsize": SMALL}
    look |= {"handlelength": 0.9, "handletextpad": 0.4, "columnspacing": 0.8, "labelspacing": 0.3}
    legend = ax.legend(
        [mpl.patches.Patch(color=color, linewidth=0) for color in colors],
        ["-"] * len(names),  # a name that starts with "_" would be left out
        title=typed(title),
        alignment="left",
        **look,
        **(place or {"loc": "upper left", "bbox_to_anchor": (1, 1)}),
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(typed(name))


def above(ax: Axes, points: float, centred: bool = False) -> dict[str, Any]:
    """The place for a legend some way above the Axes, which leaves room for their title."""
    raised = mpl.transforms.offset_copy(ax.transAxes, ax.figure, y=points, units="points")
    corner, x = ("lower center", 0.5) if centred else ("lower left", 0)
    return {"loc": corner, "bbox_to_anchor": (x, 1), "bbox_transform": raised}


def add_colorbar(ax: Axes, image: Any, label: str, **options: Any) -> Any:
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.04, pad=0.02, shrink=0.6, **options)
    bar.set_label(typed(label), size=SMALL)
    bar.ax.tick_params(labelsize=SMALL, color=OTHER)
    bar.outline.set_visible(False)
    return bar


def cluster_names(labels: np.ndarray, names: Sequence[str] | None = None) -> list[str]:
    """Each cluster's name, by default its number, with its size."""
    sizes = np.bincount(labels, minlength=len(names or ()))
    pairs = zip(names or range(len(sizes)), sizes, strict=True)
    return [f"{words(name)} ({counted(size)})" for name, size in pairs]


def corners(left: Any, right: Any, bottom: Any, top: Any) -> np.ndarray:
    """The vertices of rectangles, for a PolyCollection."""
    sides = np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top)
    return np.stack(sides, axis=-1).reshape(-1, 4, 2)


def add_polygons(ax: Axes, vertices: Any, gid: str, **look: Any) -> None:
    ax.add_collection(mpl.collections.PolyCollection(vertices, gid=gid, **look), autolim=False)


def add_lines(ax: Axes, xs: Sequence[Any], ys: Sequence[Any], gid: str, **look: Any) -> None:
    """One line for each entry of the vectors in `xs` and `ys`, which hold its successive points."""
    parts = np.broadcast_arrays(*xs, *ys)
    points = np.stack([np.stack(parts[: len(xs)], -1), np.stack(parts[len(xs) :], -1)], -1)
    lines = mpl.collections.LineCollection(points.reshape(-1, len(xs), 2), gid=gid, **look)
    ax.add_collection(lines, autolim=False)


def rgba(colors: Any, alpha: float = 1.0) -> np.ndarray:
    """Colours as numbers, each distinct one converted once."""
    codes, distinct = pd.factorize(np.atleast_1d(colors))
    return mpl.colors.to_rgba_array(list(distinct), alpha)[codes]


def thinning(rows: int, most: int) -> tuple[slice, list[str]]:
    """Evenly spaced rows, at most `most`, and the note that owns up to it."""
    step = max(1, -(-rows // most))
    return slice(None, None, step), [f"1 in {step:,} of {rows:,} rows is drawn"] * (step > 1)
