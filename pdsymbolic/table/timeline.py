"""An index read as time: one series, or one for each value of the other levels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pdsymbolic.arrays.elements import as_bounds, as_numbers
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import listed

_TIMES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "period")
#: A wait of more than this many usual steps is a gap. Months and summer time stay within it.
_GAP = 1.5


def _distinct(index: pd.Index) -> pd.Index:
    return index.categories if isinstance(index, pd.CategoricalIndex) else index


def time_levels(index: pd.Index) -> list[int]:
    """The positions of the levels that hold datetimes, dates, periods or timedeltas."""
    levels = map(_distinct, index.levels if isinstance(index, pd.MultiIndex) else [index])
    return [
        position
        for position, level in enumerate(levels)
        if level.dtype.kind in "mM" or infer_dtype(level, skipna=True) in _TIMES
    ]


def is_timeline(index: pd.Index) -> bool:
    """Whether `Timeline.read` accepts the index, and finds a series of more than one row."""
    try:
        return len(Timeline.read(index)) < len(index)
    except ValueError:
        return False


def as_times(labels: pd.Index) -> pd.Index:
    """Labels of time as a DatetimeIndex or TimedeltaIndex. A period is its start."""
    if isinstance(labels, pd.CategoricalIndex):
        return as_times(labels.categories).take(labels.codes, fill_value=pd.NaT)
    return labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else as_bounds(labels)


def series_of(index: pd.Index, level: int) -> tuple[np.ndarray, pd.Index | None]:
    """Each row's series, numbered as they first appear, and their labels on the other levels."""
    if not isinstance(index, pd.MultiIndex) or index.nlevels == 1:
        return np.zeros(len(index), np.int64), None
    # A series' rows mostly stand together, so only the first of each run is looked up.
    starts_run = np.arange(len(index)) == 0
    for codes in np.delete(index.codes, level, axis=0):
        starts_run[1:] |= codes[1:] != codes[:-1]
    firsts = np.flatnonzero(starts_run)
    others = index[firsts].droplevel(level)
    series, keys = others.factorize(use_na_sentinel=False)
    return series.repeat(np.diff(firsts, append=len(index))), keys.set_names(others.names)


def _rising(series: np.ndarray, times: pd.Index) -> np.ndarray:
    """Whether each row but the first comes after the one before, by series and then by time."""
    ticks = times.asi8
    return (series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (ticks[1:] > ticks[:-1]))


@dataclass(frozen=True)
class Timeline:
    """Rows put in order: by series, as they first appear, and within each by time.

    Series `i` is the rows `order[offsets[i]:offsets[i + 1]]`, and `keys[i]` has its other levels.
    `times` follows `order`. `level` is the position of the time level in the index.
    """

    order: np.ndarray
    offsets: np.ndarray
    times: pd.Index
    keys: pd.Index | None
    level: int

    @classmethod
    def read(cls, index: pd.Index) -> Timeline:
        """Raise ValueError unless each row has one time, which its series does not repeat."""
        if len(levels := time_levels(index)) != 1:
            raise ValueError(
                f"the index has {len(levels)} levels of times; turn all but one into text"
                if levels
                else "the index holds no times; aggregate by a column of dates, or use "
                "set_index or pd.to_datetime"
            )
        (level,) = levels
        times = as_times(index.get_level_values(level))
        if times.hasnans:
            raise ValueError(f"{times.isna().sum():,} of the rows have no time; drop them")
        series, keys = series_of(index, level)
        order = np.arange(len(index))
        if not _rising(series, times).all():
            order = np.lexsort([times.asi8, series])
            times = times[order]
            if (repeated := ~_rising(series[order], times)).any():
                raise ValueError(
                    f"the time {listed(map(str, times[1:][repeated].unique()), 3)} has several "
                    "rows of one series; pool them first, or add a level that tells series apart"
                )
        return cls(order, ragged.offsets_of(np.bincount(series)), times, keys, level)

    def __len__(self) -> int:
        """The number of series."""
        return len(self.offsets) - 1

    @property
    def slices(self) -> list[slice]:
        """Each series' part of `order`, `times` and the other vectors."""
        return [slice(start, stop) for start, stop in pairwise(self.offsets.tolist())]

    def batches(self, rows: int) -> list[slice]:
        """Runs of whole series, with about so many rows each."""
        firsts = np.searchsorted(self.offsets, range(0, len(self.order), rows))
        return [slice(*run) for run in pairwise(np.union1d(firsts, [len(self)]).tolist())]

    def rows_of(self, batch: slice) -> slice:
        return slice(int(self.offsets[batch.start]), int(self.offsets[batch.stop]))

    @cached_property
    def seconds(self) -> np.ndarray:
        """`times` as floats."""
        return as_numbers(self.times)

    @cached_property
    def waits(self) -> np.ndarray:
        """The seconds since the row before; NaN for the first row of a series."""
        waits = np.diff(self.seconds, prepend=np.nan)
        waits[self.offsets[:-1]] = np.nan
        return waits

    @cached_property
    def step(self) -> float:
        """The usual wait in seconds; NaN if no series has two rows."""
        waits = self.waits[~np.isnan(self.waits)]
        return float(np.quantile(waits, 0.5, method="lower")) if len(waits) else np.nan

    @property
    def follows(self) -> np.ndarray:
        """Whether a row comes straight after the one before, with no gap."""
        return self.waits <= _GAP * self.step
