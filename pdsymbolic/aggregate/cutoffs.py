"""Cut-offs, and the records that lie in the window before each."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.event_times import times_of
from pdsymbolic.aggregate.ordering import order_by
from pdsymbolic.aggregate.records import Content
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.errors import about_column, listed
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import prefetch
from pdsymbolic.runtime.threads import run_rows

_LOOKAHEAD = 16
_LATEST = np.iinfo(np.int64).max
_EARLIEST = -_LATEST  # just after NaT


@dataclass(frozen=True)
class Cutoffs:
    """The options `on`, `at` and `window` of `to_symbolic`."""

    on: Hashable
    at: pd.DataFrame | pd.Timestamp
    window: pd.Timedelta | pd.DateOffset | None

    @classmethod
    def read(cls, on: Hashable, at: Any, window: Any) -> Cutoffs | None:
        if on is None and at is None and window is None:
            return None
        if on is None or at is None or not pd.api.types.is_hashable(on):
            raise TypeError("cut-offs need both on=, the name of the records' times, and at=")
        if isinstance(at, str | datetime.date | np.datetime64):
            at = pd.Timestamp(at)
        elif hasattr(at, "to_pandas"):
            at = at.to_pandas()
        if not isinstance(at, pd.Timestamp | pd.DataFrame):
            raise TypeError(
                "at= takes one time, or a frame with the by= and on= columns; "
                f"got {type(at).__name__}"
            )
        return cls(on, at, _length(window))

    def ends(self, rows: int) -> pd.DatetimeIndex:
        """The cut-off of each of the result's rows."""
        if isinstance(self.at, pd.Timestamp):
            return pd.DatetimeIndex(pd.Series(self.at, range(rows)))
        ends = read_times(self.at, self.on, "at=")
        if ends.hasnans:
            raise ValueError(
                f"column {self.on!r} of at= has no time in rows "
                f"{listed(self.at.index[ends.isna()])}; drop those rows"
            )
        return ends

    def bounds(self, ends: pd.DatetimeIndex, times: pd.DatetimeIndex) -> np.ndarray:
        """The starts of the windows and then their ends, in the ticks of the records' `times`."""
        if (ends.tz is None) != (times.tz is None):
            zoned = "the records have" if ends.tz is None else "at= has"
            raise TypeError(
                f"column {self.on!r}: only {zoned} a time zone; give the other one with tz_localize"
            )
        first = np.full(len(ends), _EARLIEST)
        if self.window is not None:
            starts = _earlier_by(ends, self.window)
            if (starts >= ends).any():
                raise ValueError(f"window= must be a positive length of time; got {self.window}")
            first = _ticks_from(starts, times.unit)
        return np.append(first, _ticks_from(ends, times.unit))


def _earlier_by(ends: pd.DatetimeIndex, window: Any) -> pd.DatetimeIndex:
    if ends.tz is None or isinstance(window, pd.Timedelta | pd.offsets.Tick):
        return ends - window
    # A calendar step may reach a local time that a change of the clocks skips or repeats.
    starts = ends.tz_localize(None) - window
    return starts.tz_localize(ends.tz, ambiguous=True, nonexistent="shift_forward")


def _length(window: Any) -> pd.Timedelta | pd.DateOffset | None:
    if window is None or isinstance(window, pd.DateOffset):
        return window
    # pandas would take a bare number for nanoseconds, and month starts for milliseconds.
    has_unit = isinstance(window, str) and not window.strip().isdigit() and "MS" not in window
    if has_unit or isinstance(window, datetime.timedelta | np.timedelta64):
        with contextlib.suppress(ValueError):
            if pd.notna(length := pd.Timedelta(window)):
                return length
    raise ValueError(
        f"window= takes a length such as '90D' or pd.DateOffset(months=3); got {window!r}"
    )


def read_times(frame: pd.DataFrame, name: Hashable, owner: str) -> pd.DatetimeIndex:
    column = one_column(frame, name)
    with about_column(name):
        content = Content.of(column)
        if content.meaning != "time" or not content.element.startswith("datetime"):
            raise TypeError(
                f"{owner} must have dates or times here, not {column.dtype} values; "
                "convert them with pd.to_datetime"
            )
        return times_of(column)


def _ticks_from(times: pd.DatetimeIndex, unit: Any) -> np.ndarray:
    """The first tick of `unit` that is not before each time."""
    given = np.timedelta64(1, times.unit)
    wanted = np.timedelta64(1, unit)
    if given <= wanted:
        return -(-times.asi8 // (wanted // given))
    most = _LATEST // (given // wanted)
    return times.asi8.clip(-most, most) * (given // wanted)


class Windows(NamedTuple):
    """The records of window `i` are `order[starts[i]:stops[i]]`."""

    order: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def find(
        cls, groups: np.ndarray, ticks: np.ndarray, owners: np.ndarray, bounds: np.ndarray
    ) -> Windows:
        """`groups` and `ticks` are the records'; `owners` and `bounds` are the windows'.

        Only the bounds are sorted by time. They cut each group's time into stretches, and the
        records are put in order of their stretches. Group -1 has no record.
        """
        count = max(groups.max(initial=0), owners.max(initial=0)) + 2
        owners = np.tile(np.where(owners < 0, count - 1, owners), 2)
        by_time, offsets = order_by(owners, count, np.argsort(bounds))
        following = np.empty(len(bounds), np.int64)
        following[by_time] = np.arange(1, len(bounds) + 1)
        opening, closing = following.reshape(2, -1)
        changes = np.zeros(len(bounds) + 1, np.int64)
        changes[opening] = 1
        changes[closing] = -1
        is_used = changes.cumsum() > 0

        stretches = np.empty(len(groups), np.int32)
        found = offsets, bounds[by_time], is_used, stretches
        run_rows(_find_stretches, len(groups), groups, read_only(ticks), *found)
        order, firsts = order_by(stretches, len(changes))
        return cls(order, firsts[opening], firsts[closing])


@kernel
def _find_stretches(
    start: int,
    stop: int,
    groups: np.ndarray,
    ticks: np.ndarray,
    offsets: np.ndarray,
    bounds: np.ndarray,
    is_used: np.ndarray,
    stretches: np.ndarray,
) -> None:
    """Place each record after its group's bounds that are not later; -1 if it is in no window."""
    for row in range(start, stop):
        if row + 2 * _LOOKAHEAD < stop:
            prefetch(offsets, groups[row + 2 * _LOOKAHEAD])
            first = offsets[np.uint64(max(groups[row + _LOOKAHEAD], 0))]
            prefetch(bounds, first)
            prefetch(bounds, first + 7)  # the next cache line
            prefetch(is_used, first)
        stretches[row] = -1
        if groups[row] < 0:
            continue
        place = offsets[np.uint64(groups[row])]
        size = offsets[np.uint64(groups[row] + 1)] - place
        while size > 1:
            half = size >> 1
            place += half * (bounds[np.uint64(place + half)] <= ticks[row])
            size -= half
        if size:
            place += bounds[np.uint64(place)] <= ticks[row]
            stretches[row] = place if is_used[np.uint64(place)] else -1
