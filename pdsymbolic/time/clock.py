"""The rows of a frame as series of steps, with their seasons and the times that follow them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.arrays.elements import as_numbers
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import check_count, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.table import Columns, Table, Weights
from pdsymbolic.table.timeline import Timeline, as_times, series_of, time_levels

Season: TypeAlias = int | Literal["auto"] | None

_DAY = 86_400.0
_MONTH = 30.436875 * _DAY
_INDEX_BYTES = 1_000
#: A wait is common if it makes up this share of the waits, and this many.
_COMMON_SHARE = 0.15
_COMMON_COUNT = 3
_MUCH_SHORTER = 1.8  # waits that only jitter are nearer the median


def _usual(waits: np.ndarray) -> Any:
    """The median wait, or a common one that is much shorter, as where many days have no row."""
    if not len(waits):
        return np.nan
    distinct, counts = np.unique(waits, return_counts=True)
    median = distinct[np.searchsorted(counts.cumsum(), len(waits) / 2)]
    common = distinct[counts >= max(_COMMON_SHARE * len(waits), _COMMON_COUNT)]
    return common[0] if len(common) and median / common[0] > _MUCH_SHORTER else median


def _widened(numbers: pd.Index) -> pd.Index:
    """Small whole numbers with room to count on."""
    return numbers.astype(np.int64) if numbers.dtype.kind in "iu" else numbers


@dataclass(frozen=True)
class Clock:
    """A `Timeline` of the `level` of `index`, which may also hold numbers, such as years."""

    index: pd.Index
    level: int
    timeline: Timeline
    #: The columns that hold the time, and so are no data.
    used_columns: tuple[Hashable, ...] = ()

    @classmethod
    def read(cls, frame: pd.DataFrame, on: Hashable | None = None) -> Clock:
        index = frame.index
        if on is None:
            if index.nlevels == 1:
                return cls.of_level(index, 0)
            if len(levels := time_levels(index)) != 1:
                raise ValueError(
                    f"the index has {len(levels)} levels of times; name the one to follow with "
                    "on=, which may hold numbers, or convert one with pd.to_datetime"
                )
            return cls(index, levels[0], Timeline.read(index))
        require_columns([on], [*filter(None, index.names), *frame.columns], "on=")
        if on in index.names:
            return cls.of_level(index, index.names.index(on))
        return cls.of_level(pd.Index(one_column(frame, on)), 0, (on,))

    @classmethod
    def of_level(cls, index: pd.Index, level: int, used: tuple[Hashable, ...] = ()) -> Clock:
        times = index.get_level_values(level)
        if times.dtype.kind in "iuf" or times.empty:
            if (repeated := index.duplicated()).any():
                raise ValueError(
                    f"the time {listed(times[repeated].unique(), 3)} has several rows of one "
                    "series; pool them first, or add a level that tells the series apart"
                )
            ranks = pd.Index(times.factorize(sort=True)[0])
            times = pd.to_timedelta(ranks.where(ranks >= 0), unit="s")
        elif index.nlevels > 1 and not time_levels(times):
            raise ValueError(f"the level {times.name!r} holds no times; use pd.to_datetime")
        if index.nlevels > 1:
            times = pd.MultiIndex.from_arrays([series_of(index, level)[0], times])
        return cls(index, level, Timeline.read(times), used)

    def table(self, frame: pd.DataFrame, columns: Columns, weights: Weights = None) -> Table:
        """The frame with its rows by series, and within each by time."""
        table = Table.read(frame, columns, weights, exclude=self.used_columns)
        return table if self.is_sorted else table.take(self.timeline.order)

    @cached_property
    def is_sorted(self) -> bool:
        return bool((np.diff(self.timeline.order) == 1).all())

    @cached_property
    def series(self) -> np.ndarray:
        """The series of each row. Like all vectors here, it follows the order of `table`."""
        return ragged.row_of(self.timeline.offsets)

    @cached_property
    def labels(self) -> pd.Index:
        """The times as the frame has them."""
        labels = self.index.get_level_values(self.level)
        labels = labels if self.is_sorted else labels[self.timeline.order]
        categorical = isinstance(labels, pd.CategoricalIndex)
        return labels.astype(labels.categories.dtype) if categorical else labels

    @cached_property
    def is_numbered(self) -> bool:
        return self.index.get_level_values(self.level).dtype.kind in "iuf"

    def require_times(self, option: str) -> pd.Index:
        if len(self.index) and self.is_numbered:
            raise ValueError(f"{option} is a duration, but the index holds numbers; give a number")
        return self.timeline.times

    def keys(self, series: np.ndarray) -> pd.DataFrame:
        """The other levels of some series."""
        if self.index.nlevels == 1:
            return pd.DataFrame(index=range(len(series)))
        rows = self.timeline.order[self.timeline.offsets[series]]
        return self.index[rows].droplevel(self.level).to_frame(index=False)

    @cached_property
    def step(self) -> Any:
        """The usual wait: in seconds, or in the index's own numbers. NaN without two rows."""
        if self.is_numbered:
            return _usual(np.diff(_widened(self.labels).to_numpy())[np.diff(self.series) == 0])
        if isinstance(self._calendar, pd.offsets.SemiMonthBegin | pd.offsets.SemiMonthEnd):
            return self._calendar.n * _MONTH / 2
        if self._months is not None:
            return self._months_apart * _MONTH
        step = self._wait
        zoned = getattr(self.timeline.times, "tz", None)
        return round(step / _DAY) * _DAY if zoned and step >= _DAY - 3_600 else step  # summer time

    @cached_property
    def _wait(self) -> float:
        return float(_usual(self.timeline.waits[~np.isnan(self.timeline.waits)]))

    @property
    def _months_apart(self) -> int:
        months = (self.timeline.waits / _MONTH).round()
        return int(_usual(months[months > 0]))

    @cached_property
    def _dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.timeline.times.unique()).tz_localize(None)

    @cached_property
    def _calendar(self) -> Any:
        """The index's own `freq`, if its steps differ in length, as business hours do."""
        index = self.index
        times = index.levels[self.level] if isinstance(index, pd.MultiIndex) else index
        if not isinstance(times, pd.DatetimeIndex) or times.freq is None:
            return None
        if isinstance(times.freq, pd.offsets.Tick | pd.offsets.Day):
            return None
        if len(self._dates) < len(times):  # a level keeps its times when rows are dropped
            return None
        return times.freq if times.freq.n > 0 else -times.freq

    @cached_property
    def _months(self) -> Any:
        """The offset from one time to the next, if they follow the months of the calendar."""
        if self.timeline.times.dtype.kind != "M" or not self._wait >= 27 * _DAY:
            return None
        months = self._months_apart
        for offset in pd.offsets.MonthEnd, pd.offsets.BMonthEnd, pd.offsets.BMonthBegin:
            if all(map(offset().is_on_offset, self._dates)) and (self._dates.day != 1).any():
                return offset(months)
        return pd.DateOffset(months=months) if self._dates.day.nunique() == 1 else None

    def slots(self, labels: pd.Index) -> np.ndarray:
        """How many usual steps after the first time some times come, by the local clock."""
        if not self.step > 0:
            return np.zeros(len(labels), np.int64)
        places = self._numbers(labels) - self._numbers(self.labels[:1])
        return np.floor(places / self.step + 0.5).astype(np.int64)

    def _numbers(self, labels: pd.Index) -> np.ndarray:
        if self.is_numbered:
            return labels.to_numpy(np.float64)
        times = as_times(labels)
        return as_numbers(times.tz_localize(None) if getattr(times, "tz", None) else times)

    @property
    def steps_a_day(self) -> float:
        """NaN if the times are numbers."""
        return np.nan if self.is_numbered else _DAY / self.step

    def periods(self, season: Season) -> list[int]:
        """The lengths in steps of the seasons to try: a day, a week and a year, where they fit."""
        if season != "auto":
            return [] if season is None or check_count("season", season) == 1 else [season]
        if self.is_numbered or not self.step > 0:
            return []
        year = {_DAY: 365 * _DAY, 7 * _DAY: 364 * _DAY}.get(self.step, 12 * _MONTH)
        lengths = np.array([_DAY, 7 * _DAY, year]) / self.step
        whole = (abs(lengths - lengths.round()) < 1e-6) & (lengths > 1.5)
        return lengths[whole].round().astype(int).tolist()[:2]

    def following(self, steps: int) -> pd.Index:
        """The index of the `steps` rows after the last of each series, series by series."""
        size = steps * (_INDEX_BYTES + 32 * len(self.timeline))
        require_memory(size, f"a forecast of {steps:,} steps", "ask for fewer")
        ends, last = self.labels[self.timeline.offsets[1:] - 1].factorize()
        places = ends[:, None] + len(last) * np.arange(steps)
        series = np.arange(len(self.timeline)).repeat(steps)
        return self.index_of(series, self.after(last, steps)[places.ravel()])

    def index_of(self, series: np.ndarray, times: pd.Index) -> pd.Index:
        """An index like the frame's, for some series and times."""
        times = times.rename(self.labels.name)
        if self.index.nlevels == 1:
            return times
        levels = [values for _, values in self.keys(series).items()]
        levels.insert(self.level, times)
        return pd.MultiIndex.from_arrays(levels, names=self.index.names)

    def after(self, last: pd.Index, steps: int) -> pd.Index:
        """The times one step after each of `last`, then those two steps after, and so on."""
        later = self._later(last, steps)
        return later[0].append(later[1:])

    def _later(self, last: pd.Index, steps: int) -> list[pd.Index]:
        ahead = range(1, steps + 1)
        if self._calendar is not None:
            moved = ([time + k * self._calendar for time in last] for k in ahead)
            return [pd.Index(times, last.dtype) for times in moved]
        if not self.step > 0:
            raise ValueError("no series has two rows, so the next time is unknown; give more rows")
        if self.is_numbered:
            return [_widened(last) + k * self.step for k in ahead]
        if isinstance(last, pd.PeriodIndex):
            waits = np.diff(self.labels.asi8)[np.diff(self.series) == 0] // last.freq.n
            return [last + k * int(_usual(waits)) for k in ahead]
        times = as_times(last)
        offset = self._offset()
        zone = getattr(times, "tz", None) if self.step >= _DAY else None
        later = [(times.tz_localize(None) if zone else times) + k * offset for k in ahead]
        if zone:
            summer = np.ones(len(times), bool)
            later = [each.tz_localize(zone, summer, "shift_forward") for each in later]
        if last.inferred_type == "date":
            return [pd.Index(each.date).astype(last.dtype) for each in later]
        return [each.astype(last.dtype) for each in later]

    def _offset(self) -> Any:
        times = self.timeline.times
        if self.step < _DAY or times.dtype.kind != "M":
            waits = (times[1:] - times[:-1])[np.diff(self.series) == 0]
            return pd.Timedelta(_usual(waits.to_numpy()))  # in whole ticks, unlike `step`
        if self.step == _DAY and len(self._dates) > 5 and self._dates.day_of_week.max() < 5:
            return pd.offsets.BusinessDay()
        return pd.Timedelta(seconds=self.step) if self._months is None else self._months
