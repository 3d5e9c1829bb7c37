"""Columns over time: fans of quantiles, stacked shares, and the members of sets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, panels, shapes, ticks
from pdsymbolic.plot.canvas import NORMAL, SMALL, mpl, rgba, typed
from pdsymbolic.plot.glyphs import MOST_MEMBERS
from pdsymbolic.plot.labels import label_places, stack_rows
from pdsymbolic.plot.marks import draw_marks, own_marks, read_marks
from pdsymbolic.plot.style import INK, MAIN, MUTED, Log, Panels, name_of, words
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.table.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SERIES, _MOST_PANELS, _MOST_STEPS = 12, 36, 1_000
_INCHES_PER_NOTE = 0.13
_LEVELS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
_BANDS = {"5% to 95%": "#d2e6f2", "10% to 90%": "#a3cce4", "25% to 75%": "#5ea6cf"}


class _Steps(NamedTuple):
    """The cells of one series, each with the stretch of time that it covers, in seconds."""

    cells: Any
    starts: np.ndarray
    stops: np.ndarray

    def traced(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times and rows of values of stepped lines, which break at each gap."""
        gaps = 2 * np.flatnonzero(self.starts[1:] > self.stops[:-1]) + 2
        times = np.column_stack([self.starts, self.stops]).ravel()
        values = np.repeat(np.where(self.cells.isna(), np.nan, values), 2, axis=-1)
        return np.insert(times, gaps, times[gaps]), np.insert(values, gaps, np.nan, axis=-1)


def _steps(cells: Any, timeline: Timeline, series: slice) -> tuple[_Steps, list[str]]:
    """A step reaches halfway to its neighbours. Steps too narrow to see are pooled."""
    cells, times = cells[timeline.order[series]], timeline.seconds[series]
    step = timeline.step if timeline.step > 0 else 86_400.0
    starts, stops = times - step / 2, times + step / 2
    joined = np.flatnonzero(timeline.follows[series])
    starts[joined] = stops[joined - 1] = (times[joined - 1] + times[joined]) / 2
    if len(times) <= 2 * _MOST_STEPS:
        return _Steps(cells, starts, stops), []
    size = np.ceil((stops[-1] - starts[0]) / step / _MOST_STEPS)
    used, groups = np.unique((times - starts[0]) // (size * step), return_inverse=True)
    uncounted = cells.tally is not None and np.isnan(cells.tally.weight).any()  # as forecasts are
    weights = np.ones(len(cells)) if uncounted else None
    starts, stops = (starts[0] + (used + side) * size * step for side in (0, 1))
    pooled = cells.pool(groups, len(used), weights)
    return _Steps(pooled, starts, stops), [f"every {size:,.0f} steps are pooled"]


def _fan(ax: Axes, steps: _Steps, place: Any, among: Any, log: bool | None) -> dict[str, str]:
    """Returns the key: a colour for each name."""
    cells, spread = steps.cells, steps.cells.kind == "histogram"
    values, extent = (
        each.quantiles_at(_LEVELS).T if spread else shapes.ranges_of(each, (0, 1))
        for each in (cells, among)
    )
    scale = shapes.scale_of(among, log)
    height = ticks.value_axis(ax, "y", np.append(extent, values), cells.dtype.element, "", scale)
    times, lines = steps.traced(height(values))
    wide = (values[0] < values[-1]).any()
    bands = _BANDS if spread else {"range": _BANDS["10% to 90%"]} if wide else {}
    for band, color in enumerate(bands.values()):
        ax.fill_between(place(times), lines[band], lines[-1 - band], fc=color, lw=0, gid="band")
    ax.plot(place(times), lines[len(lines) // 2], c=INK, lw=0.8, gid="middle")
    canvas.guides(ax, "y")
    return {**bands, "median" if spread else "midpoint": INK} if bands else {}


def _stack(ax: Axes, steps: _Steps, place: Any, among: Any, _: bool | None) -> dict[str, str]:
    shape = shapes.shares(steps.cells, among=among)
    times, ends = steps.traced(np.pad(np.cumsum(shape.table.T, axis=0), [(1, 0), (0, 0)]))
    for below, above, color in zip(ends[:-1], ends[1:], shape.colors, strict=True):
        ax.fill_between(place(times), below, above, fc=color, lw=0, gid="share")
    ax.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    ax.yaxis.set_major_formatter(mpl.ticker.PercentFormatter(1, decimals=0))
    return dict(zip(shape.names[::-1], shape.colors[::-1], strict=True))


def _lanes(ax: Axes, steps: _Steps, place: Any, among: Any, _: bool | None) -> dict[str, str]:
    shape = shapes.shares(steps.cells, MOST_MEMBERS, among)
    rows, lanes = np.nonzero(shape.table)
    sides = place(steps.starts[rows]), place(steps.stops[rows]), lanes - 0.35, lanes + 0.35
    canvas.add_polygons(ax, canvas.corners(*sides), "members", color=MAIN, lw=0.2)
    stack_rows(ax, len(shape.names))
    label_places(ax.yaxis, pd.Index(shape.names))
    return {}


_PAINTERS = {"interval": _fan, "histogram": _fan, "modal": _stack, "set": _lanes}


def _with_forecast(
    frame: pd.DataFrame, forecast: pd.DataFrame | None
) -> tuple[pd.Index, list[Any]]:
    """The labels and columns of the frame's rows and then the forecast's."""
    columns = list(map(shapes.cells_of, panels.columns_of(frame)))
    if forecast is None:
        return frame.index, columns
    if forecast.index.nlevels != frame.index.nlevels or not frame.columns.isin(forecast).any():
        raise ValueError("forecast= must have the index levels and some columns of the history")
    for position, (name, cells) in enumerate(zip(frame.columns, columns, strict=True)):
        with about_column(name):
            later = cells.take(np.full(len(forecast), -1), allow_fill=True)
            if name in forecast:
                later = shapes.cells_of(forecast[name])
            columns[position] = later._concat_same_type([cells.to_kind(later.kind), later])
    return frame.index.append(forecast.index), columns


def _alerts_as_marks(marks: Any) -> Any:
    """Of a result of `alerts`, the rows that are alerts, with their times in `at`."""
    if not isinstance(marks, pd.DataFrame) or "is_alert" not in marks or "at" in marks:
        return marks
    alerts = marks[marks["is_alert"]]
    return alerts.assign(at=alerts.index.get_level_values(Timeline.read(marks.index).level))


def _shade_forecast(ax: Axes, start: float) -> None:
    end = ax.get_xlim()[1]
    ax.axvspan(start, end, fc=rgba("white", 0.3)[0], lw=0, zorder=3, gid="forecast")
    ax.axvline(start, color=INK, lw=0.8, ls="--", zorder=4)
    ax.text(1, 1, "forecast", transform=ax.transAxes, ha="right", va="bottom", size=SMALL, c=MUTED)


def _add_key(ax: Axes, key: dict[str, str], above: bool) -> None:
    place = {**canvas.above(ax, 20, centred=True), "ncols": 2} if above else {}
    canvas.add_legend(ax, list(key), key.values(), **place)


def _name_panel(ax: Axes, series: str, column: str, alone: bool) -> None:
    """A lone panel names its column on the axis, as a plot of rows does."""
    if alone:
        remark = ax.get_ylabel()
        ax.set_ylabel(
            f"{typed(column)} ({remark})" if column and remark else typed(column) or remark,
            size=NORMAL,
        )
    canvas.add_title(ax, ": ".join(filter(None, [series, "" if alone else column])), pad=12)


def draw_over_time(
    frame: pd.DataFrame,
    *,
    log: Log = None,
    share: Any = False,
    marks: Any = None,
    forecast: pd.DataFrame | None = None,
    ax: Panels = None,
) -> np.ndarray:
    """A panel for each series and column, series by series. See `DataFrame.sym.plot`."""
    index, columns = _with_forecast(frame, forecast)
    timeline, names = Timeline.read(index), frame.columns
    if not len(timeline):
        raise ValueError("there are no rows to draw over time")
    count = min(len(timeline), _MOST_SERIES, max(1, _MOST_PANELS // len(columns)))
    total, shown = count * len(columns), timeline.order[: timeline.offsets[count]]
    by_column = count > 1 and 1 < len(columns) <= 4
    across = len(columns) if by_column else 1 if total <= 6 else 2
    width, height = max(3.2, 8 / across**0.6), 3.6 if total == 1 else 2.2
    drawn = [cells[shown] for cells in columns]
    groups, logs = panels.sharing(names, drawn, share), shapes.log_choices(names, log)
    reach = np.nan_to_num(timeline.step, nan=86_400) / 2
    extent = np.add.outer([-reach, reach], timeline.seconds[: len(shown)])
    if marks is not None:
        marks = read_marks(_alerts_as_marks(marks), timeline)
        marks = marks[marks["seconds"].between(extent.min(), extent.max())]
        height += _INCHES_PER_NOTE * min(len(marks) / count, 10)
    axes = canvas.several_axes(ax, [width] * total, height, 1.2, across)
    for position, panel in enumerate(axes):
        series, k = divmod(position, len(columns))
        rows = timeline.slices[series]
        steps, notes = _steps(columns[k], timeline, rows)
        place = ticks.value_axis(panel, "x", extent, str(timeline.times.dtype), "", margin=0.005)
        among = drawn[k] if groups[k] is None else groups[k]
        key = _PAINTERS[steps.cells.kind](panel, steps, place, among, logs[k])
        if (series == 0) if by_column else (len(columns) > 1 or position == across - 1):
            _add_key(panel, key, above=by_column)
        label = "" if timeline.keys is None else words(timeline.keys[series], 40)
        _name_panel(panel, label, name_of(names[k]), alone=total == 1)
        if marks is not None:
            here = own_marks(marks, timeline, series, names[k])
            texts = draw_marks(panel, here, place)
            # Marks that the last panel has too are explained once, below it.
            last = own_marks(marks, timeline, count - 1, names[-1])
            notes += texts if position == total - 1 or not here.equals(last) else []
        if len(later := timeline.seconds[rows][timeline.order[rows] >= len(frame)]):
            _shade_forecast(panel, place(later[0] - reach))
        if position == total - 1 and count < len(timeline):
            notes.append(f"the first {count} of {len(timeline):,} series; choose others with .loc")
        canvas.add_notes(panel, notes)
    return axes
