"""Axes of numbers and times: their scale, limits, ticks and label."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.display.scales import Scale, fit_scale
from pdsymbolic.plot.canvas import NORMAL, SMALL, mpl, typed
from pdsymbolic.plot.style import scale_remark

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_DURATIONS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
#: matplotlib draws years 1 to 9999, in any time zone. Records often end on 9999-12-31.
_DRAWABLE_DATES = np.array(["0001-01-02", "9999-12-30"], "datetime64[D]")


def plain_ticks(axis: Axis) -> None:
    """Round numbers with thousands separators, no more of them than fit."""
    axis.set_major_locator(_EvenTicks(steps=[1, 2, 5, 10]))
    axis.set_major_formatter(mpl.ticker.FuncFormatter(_tick))


def _tick(value: float, _: object = None) -> str:
    return f"{value + 0.0:,.14g}".replace("-", "−")


def short_tick(value: float, _: object = None) -> str:
    for size, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if size <= abs(value) < 1e3 * size:
            return _tick(value / size) + letter
    return f"{value + 0.0:.10g}".replace("-", "−")


def _have_room(axis: Any, ticks: np.ndarray, label: Callable[[float], str]) -> bool:
    across, box = axis.axis_name == "x", axis.axes.bbox
    room = (box.width if across else box.height) * 72 / axis.figure.dpi
    letters = np.array([len(label(tick)) for tick in ticks])
    needed = SMALL * (0.31 * (letters[1:] + letters[:-1]) + 1.2 if across else 2)
    places, ends = map(axis.get_transform().transform, (ticks, axis.get_view_interval()))
    return bool((room * np.diff(places) >= needed * np.ptp(ends)).all())


class _EvenTicks(mpl.ticker.MaxNLocator):  # type: ignore[name-defined]
    def tick_values(self, low: float, high: float) -> np.ndarray:
        for count in range(8, 0, -1):
            self.set_params(nbins=count)
            ticks = super().tick_values(low, high)
            if abs(ticks).max() < 1e12 and ticks[1] - ticks[0] > 1e-12:
                ticks = ticks.round(5 - int(np.floor(np.log10(ticks[1] - ticks[0]))))
            if _have_room(self.axis, ticks, _tick):
                break
        return ticks


def log_ticks(scale: Scale, low: float, high: float) -> Iterator[np.ndarray]:
    """Ever sparser choices of round values between two ends of a logarithmic axis."""
    least, most = scale.knee or low, max(high, -low, scale.knee)
    powers = np.arange(np.floor(np.log10(least)), np.floor(np.log10(most)) + 1)
    dense = [np.outer(10**powers, steps).ravel() for steps in ((1, 2, 5), (1, 3))]
    strides = [(1, 0), (2, 0), (2, 1), (3, 0), (6, 0), (12, 0), (60, 0)]
    for sizes in dense + [10 ** powers[powers % stride == rest] for stride, rest in strides]:
        sizes = sizes[sizes >= scale.knee]
        ticks = np.r_[-sizes[::-1], 0, sizes] if scale.knee else sizes
        yield (ticks := ticks[(ticks >= low) & (ticks <= high)])
        if scale.knee and len(sizes) > 2:  # those next to zero are the closest
            yield ticks[abs(ticks) != sizes[0]]


class _LogTicks(_EvenTicks):
    def __init__(self, scale: Scale) -> None:
        super().__init__(steps=[1, 2, 5, 10])
        self._scale = scale

    def tick_values(self, low: float, high: float) -> np.ndarray:
        choices = [t for t in log_ticks(self._scale, *sorted((low, high))) if len(t) > 1]
        if not choices:  # zoomed in between two round values
            return np.linspace(low, high, 3).round(2 - int(np.log10(abs(high - low))))
        roomy = (t for t in choices if len(t) <= 12 and _have_room(self.axis, t, short_tick))
        return next(roomy, choices[-1])


def number_axis(ax: Axes, which: str, scale: Scale, places: Any, name: str) -> None:
    """Give an axis its scale, ticks and label. `places` are its two ends, on that scale."""
    axis = getattr(ax, f"{which}axis")
    ax.set(**{f"{which}lim": scale.inverse(places)})
    if scale.log:
        options = {"linear_width": scale.knee} if scale.knee else {}
        getattr(ax, f"set_{which}scale")("asinh" if scale.knee else "log", **options)
        axis.set_major_locator(_LogTicks(scale))
        axis.set_major_formatter(mpl.ticker.FuncFormatter(short_tick))
        axis.set_minor_locator(mpl.ticker.NullLocator())
    else:
        plain_ticks(axis)
    _label(axis, name, scale_remark(scale))


def _label(axis: Axis, name: str, remark: str) -> None:
    label = f"{name} ({remark})" if name and remark else name or remark
    axis.set_label_text(typed(label), size=NORMAL if name else SMALL)


def value_axis(
    ax: Axes,
    which: str,
    values: np.ndarray,
    element: str,
    name: str,
    log: bool | Scale | None = None,
    margin: float = 0.04,
) -> Callable[[Any], Any]:
    """Fit an axis to numbers or times, and return the map from `numbers()` to its coordinates."""
    axis, known = getattr(ax, f"{which}axis"), values[np.isfinite(values)]
    scale, unit, origin, remark = Scale(), 1.0, 0.0, ""
    if element.startswith("datetime"):
        unit, origin = _DURATIONS["days"], mpl.dates.date2num(np.datetime64(0, "s"))
    elif element.startswith("timedelta"):
        longest = abs(known).max(initial=0)
        remark = next((n for n, size in _DURATIONS.items() if longest >= 3 * size), "seconds")
        unit = _DURATIONS[remark]
    else:
        scale = log if isinstance(log, Scale) else fit_scale(known, log)
    ends = np.array([known.min(), known.max()] if len(known) else [0, unit]) / unit + origin
    low, high = scale.forward(ends)
    room = margin * (high - low) if high - low > 1e-12 * abs(low) else max(1, 1e-5 * abs(low))
    limits = np.array([low - room, high + room])
    if element.startswith("datetime"):
        limits = limits.clip(*mpl.dates.date2num(_DRAWABLE_DATES))
    number_axis(ax, which, scale, limits, name)
    if remark:
        _label(axis, name, remark)
    if element.startswith("datetime"):
        zone = getattr(pd.api.types.pandas_dtype(element), "tz", None)
        narrow = ax.bbox.width < 3 * ax.figure.dpi
        locator = mpl.dates.AutoDateLocator(zone, minticks=2, maxticks=5 if narrow else 9)
        axis.axis_date(zone)
        axis.set_major_locator(locator)
        axis.set_major_formatter(mpl.dates.ConciseDateFormatter(locator, zone))
        axis.get_offset_text().set_size(SMALL)
    return lambda numbers: numbers / unit + origin
