"""Figures, axes, legends and notes. Importing this module loads matplotlib."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.plot.style import FAINT, MUTED, OTHER, counted
from pdsymbolic.runtime.errors import import_extra

mpl = import_extra("matplotlib", "plot")
plt = import_extra("matplotlib.pyplot", "plot")

#: Up to this many rows, a figure grows so that each has a glyph and a label.
MOST_LABELLED = 120
SMALL, NORMAL = 8, 9
_DURATIONS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


def typed(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def height_for(rows: int) -> float:
    """The height in inches of a figure with a line for each row."""
    if rows > MOST_LABELLED:
        return 6.0
    return 1.4 + max(min(0.36 * max(rows, 1), 6.0), 0.125 * rows)


def one_axes(ax: Any, size: tuple[float, float], equal: bool = False) -> Any:
    """The given Axes, or those of a new figure, with a light frame."""
    layout = "compressed" if equal else "constrained"  # only equal scales need the extra pass
    return _light(plt.subplots(figsize=size, layout=layout)[1] if ax is None else ax)


def several_axes(ax: Any, widths: Sequence[float], height: float, margin: float) -> np.ndarray:
    """Axes side by side: those given, or inside the one given, or on a new figure."""
    if ax is None:
        figure = plt.figure(figsize=(sum(widths) + margin, height), layout="constrained")
        axes = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    elif isinstance(ax, plt.Axes) and len(widths) > 1:
        ax.set_axis_off()
        parts = np.divide(widths, sum(widths))
        spots = zip(np.cumsum(parts) - parts, parts, strict=True)
        axes = np.array([ax.inset_axes([left, 0, 0.88 * part, 1]) for left, part in spots])
    elif len(axes := np.ravel(ax)) != len(widths):
        raise ValueError(
            f"this plot has {len(widths)} panels but ax= has {len(axes)}; "
            "give one Axes for each, or a single one to divide"
        )
    return np.array([_light(each) for each in axes])


def _light(ax: Any) -> Any:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(OTHER)
    ax.tick_params(labelsize=SMALL, color=OTHER, length=3)
    ax.set_axisbelow(True)
    return ax


def guides(ax: Any, axis: str = "x") -> None:
    ax.grid(axis=axis, color=FAINT, linewidth=0.6)


def add_notes(ax: Any, notes: Iterable[str]) -> None:
    """Small print under the axis, for whatever the plot cut, merged or thinned."""
    letters = max(16, int(ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi * 17))
    if text := "\n".join(textwrap.fill(note, letters) for note in notes):
        place = {"xycoords": ax.xaxis.label, "xytext": (0, -3), "textcoords": "offset points"}
        look = {"ha": "center", "va": "top", "size": SMALL - 0.5, "color": MUTED}
        ax.annotate(typed(text), (0.5, 0), gid="notes", **place, **look)


def add_legend(
    ax: Any, names: Sequence[str], colors: Iterable[Any], title: str = "", **place: Any
) -> None:
    """A key of colours, by default to the right of the Axes."""
    if not len(names):
        return
    legend = ax.legend(
        [mpl.patches.Patch(color=color, linewidth=0) for color in colors],
        ["-"] * len(names),  # a name that starts with "_" would be left out
        title=typed(title),
        **{"frameon": False, "fontsize": SMALL, "title_fontsize": SMALL, "alignment": "left"},
        **{"handlelength": 0.9, "handletextpad": 0.4, "columnspacing": 0.8, "labelspacing": 0.3},
        **(place or {"loc": "upper left", "bbox_to_anchor": (1, 1)}),
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(typed(name))


def add_colorbar(ax: Any, image: Any, label: str, **options: Any) -> Any:
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.04, pad=0.02, shrink=0.6, **options)
    bar.set_label(typed(label), size=SMALL)
    bar.ax.tick_params(labelsize=SMALL, color=OTHER)
    bar.outline.set_visible(False)
    return bar


def cluster_names(labels: np.ndarray) -> list[str]:
    return [f"{cluster} ({counted(size)})" for cluster, size in enumerate(np.bincount(labels))]


def corners(left: Any, right: Any, bottom: Any, top: Any) -> np.ndarray:
    """The vertices of rectangles, for a PolyCollection."""
    sides = np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top)
    return np.stack(sides, axis=-1).reshape(-1, 4, 2)


def add_polygons(ax: Any, vertices: Any, gid: str, **look: Any) -> None:
    ax.add_collection(mpl.collections.PolyCollection(vertices, gid=gid, **look), autolim=False)


def add_lines(ax: Any, xs: Sequence[Any], ys: Sequence[Any], gid: str, **look: Any) -> None:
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


def plain_ticks(axis: Any) -> None:
    """Round numbers with thousands separators, no more of them than fit."""
    axis.set_major_locator(_Roomy(steps=[1, 2, 5, 10]))
    axis.set_major_formatter(mpl.ticker.FuncFormatter(_tick))


def _tick(value: float, _: Any = None) -> str:
    return f"{value + 0.0:,.14g}".replace("-", "−")


class _Roomy(mpl.ticker.MaxNLocator):  # type: ignore[name-defined]
    def tick_values(self, low: float, high: float) -> Any:
        box = self.axis.axes.bbox
        across = self.axis.axis_name == "x"
        room = (box.width if across else box.height) * 72 / self.axis.figure.dpi
        for count in range(8, 0, -1):
            self.set_params(nbins=count)
            ticks = super().tick_values(low, high)
            if abs(ticks).max() < 1e12 and ticks[1] - ticks[0] > 1e-12:
                ticks = ticks.round(5 - int(np.floor(np.log10(ticks[1] - ticks[0]))))
            needed = SMALL * (0.62 * max(len(_tick(tick)) for tick in ticks) + 1.2 if across else 3)
            if room * (ticks[1] - ticks[0]) >= needed * abs(high - low):
                break
        return ticks


def value_axis(
    ax: Any, which: str, values: np.ndarray, element: str, name: str, linear: bool = False
) -> Callable[[Any], Any]:
    """Fit an axis to numbers or times, and return the map from `numbers()` to its coordinates.

    Unless `linear`, numbers with a long tail get a logarithmic scale, which the label names.
    """
    axis, known = getattr(ax, f"{which}axis"), values[np.isfinite(values)]
    unit, origin, remark = 1.0, 0.0, ""
    if element.startswith("datetime"):
        unit, origin = _DURATIONS["days"], mpl.dates.date2num(np.datetime64(0, "s"))
        zone = getattr(pd.api.types.pandas_dtype(element), "tz", None)
        narrow = ax.get_position().width * ax.figure.bbox.width < 3 * ax.figure.dpi
        locator = mpl.dates.AutoDateLocator(zone, minticks=2, maxticks=5 if narrow else 9)
        axis.axis_date(zone)
        axis.set_major_locator(locator)
        axis.set_major_formatter(mpl.dates.ConciseDateFormatter(locator, zone))
        axis.get_offset_text().set_size(SMALL)
    elif element.startswith("timedelta"):
        longest = abs(known).max(initial=0)
        remark = next((n for n, size in _DURATIONS.items() if longest >= 3 * size), "seconds")
        unit = _DURATIONS[remark]
        plain_ticks(axis)
    elif not linear and has_long_tail(known):
        remark = "log scale"
        if known.min() > 0:
            ax.set(**{f"{which}scale": "log"})
        else:
            usual = 10 ** np.ceil(np.log10(np.median(abs(known[known != 0]))))
            getattr(ax, f"set_{which}scale")("symlog", linthresh=usual)
            remark += f" beyond ±{_tick(usual)}"
        axis.get_major_locator().set_params(numticks=2 if ax.bbox.width < 3 * ax.figure.dpi else 8)
        axis.set_major_formatter(mpl.ticker.FuncFormatter(_tick))
        axis.set_minor_locator(mpl.ticker.NullLocator())
    else:
        plain_ticks(axis)
    if len(known):
        ends = np.array([known.min(), known.max()]) / unit + origin
        low, high = axis.get_transform().transform(ends)
        room = 0.04 * (high - low) if high - low > 1e-12 * abs(low) else max(1, 1e-5 * abs(low))
        limits = axis.get_transform().inverted().transform(np.array([low - room, high + room]))
        ax.set(**{f"{which}lim": limits})
    label = f"{name} ({remark})" if name and remark else name or remark
    axis.set_label_text(typed(label), size=NORMAL)
    return lambda numbers: numbers / unit + origin


def has_long_tail(values: np.ndarray) -> bool:
    """Whether nine values in ten would be squashed into a tenth of the axis."""
    if len(values) < 10:
        return False
    least, low, high, most = np.quantile(values, [0, 0.05, 0.95, 1], method="nearest")
    return bool(0 < 10 * (high - low) < most - least and max(-least, most) > 10 * abs(low))
