"""Columns that the time specs derive from a batch of records: calendar parts, and gaps."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.ordering import order_by
from pdsymbolic.aggregate.records import Records
from pdsymbolic.arrays.elements import as_bounds

#: The labels of each part of a time, in order. They do not depend on the locale.
CALENDAR: dict[str, Any] = {
    "hour": range(24),
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}


@dataclass(frozen=True)
class Derived:
    """The label of a column that is made from the times in `source`."""

    source: Hashable
    kind: str

    def __repr__(self) -> str:
        return repr(self.source)  # as errors name it

    def values(self, column: pd.Series, records: Records) -> pd.Series:
        times = times_of(column)
        values = _gaps(times, records) if self.kind == "gaps" else _calendar(times, self.kind)
        return pd.Series(values, column.index, copy=False)


def source_of(label: Hashable) -> Hashable:
    return label.source if isinstance(label, Derived) else label


def has_gaps(labels: Iterable[Hashable]) -> bool:
    return any(isinstance(label, Derived) and label.kind == "gaps" for label in labels)


def with_derived(frame: pd.DataFrame, labels: list[Hashable], records: Records) -> pd.DataFrame:
    """A frame with the columns `labels`. Gaps need a batch that holds whole groups."""
    if not any(isinstance(label, Derived) for label in labels):
        return frame
    columns = {}
    for label in dict.fromkeys(labels):
        column = frame[source_of(label)]
        columns[label] = label.values(column, records) if isinstance(label, Derived) else column
    return pd.DataFrame(columns, copy=False)


def times_of(column: pd.Series) -> pd.DatetimeIndex:
    if isinstance(column.array, pd.arrays.DatetimeArray):
        return pd.DatetimeIndex(column.array, copy=False)
    times = as_bounds(column.array)
    if times.dtype.kind == "M":
        return times
    return pd.DatetimeIndex([pd.NaT] * len(times))  # times that are all missing may have no type


def _calendar(times: pd.DatetimeIndex, part: str) -> pd.Categorical:
    codes = times.day_of_week if part == "weekday" else getattr(times, part) - (part == "month")
    return pd.Categorical.from_codes(codes.fillna(-1).astype(np.int8), CALENDAR[part], ordered=True)


def _gaps(times: pd.DatetimeIndex, records: Records) -> np.ndarray:
    """The days since its group's previous time, for one record at each time; otherwise NaN."""
    ticks = times.asi8
    groups = np.where(times.isna(), -1, records.groups)
    # Of the records at one time, the heaviest carries the gap.
    by_time = np.lexsort((-records.weights, ticks)) if len(records.weights) else np.argsort(ticks)
    order = order_by(groups, records.group_count, by_time)[0]
    steps = np.diff(ticks[order])
    follows = (np.diff(groups[order]) == 0) & (steps > 0)
    days = np.full(len(ticks), np.nan)
    per_day = np.timedelta64(1, "D") / np.timedelta64(1, times.unit)
    days[order[1:][follows]] = steps[follows] / per_day
    return days
