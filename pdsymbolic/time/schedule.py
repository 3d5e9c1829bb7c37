"""New rows and their history on one axis of steps, in batches of series."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.time.baseline import block_length
from pdsymbolic.time.clock import Clock, Season
from pdsymbolic.time.tracks import rows_between

#: Of a long history, only so many of the longest cycles count, and at least so many steps.
_MOST_CYCLES = 6
_MOST_STEPS = 120
_STEPS_PER_BATCH = 1 << 17


@dataclass(frozen=True)
class SeriesBatch:
    """The `past_rows` of some series in time order, and then their `new_rows`.

    `series` gives each row's place in `members`. Past `steps` run from 0 to `length - 1`.
    `new_steps` are those at which a row may be due.
    """

    members: np.ndarray
    past_rows: np.ndarray
    new_rows: np.ndarray
    series: np.ndarray
    steps: np.ndarray
    length: int
    new_steps: np.ndarray
    periods: list[int]

    @property
    def known(self) -> int:
        return len(self.past_rows)

    def laid_out(self, values: np.ndarray) -> np.ndarray:
        """The past values as steps by series."""
        table = np.full((self.length, len(self.members)), np.nan)
        table[self.steps[: self.known], self.series[: self.known]] = values[: self.known]
        return table

    def only(self, new: np.ndarray) -> tuple[SeriesBatch, np.ndarray]:
        """Some new rows with the past of their series, and where all those rows were."""
        kept = np.unique(self.series[self.known + new])
        past = np.flatnonzero(np.isin(self.series[: self.known], kept))
        rows = np.append(past, self.known + new)
        part = replace(
            self,
            members=self.members[kept],
            past_rows=self.past_rows[past],
            new_rows=self.new_rows[new],
            series=np.searchsorted(kept, self.series[rows]),
            steps=self.steps[rows],
        )
        return part, rows

    def absent(self) -> tuple[np.ndarray, ...]:
        """The series and the place in `new_steps` of each row that was due, and how often such
        rows were absent before; and how many rows were due at each step.

        One past gap, however long, counts as an incident. A row is due if its series is still
        alive, and mostly had one at that point of each season.
        """
        there = ~np.isnan(self.laid_out(self.steps))
        steps = np.arange(self.length)[:, None]
        last = self.length - 1 - there[::-1].argmax(axis=0)
        alive = (steps >= there.argmax(axis=0)) & (steps <= last)
        due = (self.new_steps[:, None] > last) & (self.length - last <= block_length(self.periods))
        was_due = alive
        for period in self.periods:
            members = ragged.group_matrix(steps[:, 0] % period, period, np.ones(self.length))
            is_open = members @ (alive * (there - 0.5)) >= 0
            due &= is_open[self.new_steps % period]
            if self.length >= 2 * period:  # in one cycle, every gap looks like a closed day
                was_due = was_due & is_open[steps[:, 0] % period]
        missed = (was_due & ~there).cumsum(axis=0)
        at_last_row = np.maximum.accumulate(missed * there)
        gaps = np.count_nonzero(np.diff(at_last_row, axis=0), axis=0)
        chances = (gaps > 1) * missed[-1] / was_due.sum(axis=0).clip(1)
        due &= (chances < 0.5) & (there.sum(axis=0) > 1)

        totals = due.sum(axis=1)
        came = np.isin(self.steps[self.known :], self.new_steps)
        times = np.searchsorted(self.new_steps, self.steps[self.known :][came])
        due[times, self.series[self.known :][came]] = False
        times, series = np.nonzero(due)
        return series, times, chances[series], totals


class Schedule:
    """A series' past ends before its first new row, so the history may hold the new rows too."""

    def __init__(self, clock: Clock, new_clock: Clock, season: Season) -> None:
        self.clock = clock
        self._new_index = new_clock.index
        labels, self._new_series = _placed(new_clock, clock)
        if not len(clock.index) or not clock.step > 0:
            raise ValueError("no series of the history has two rows; give a longer history")
        self._periods = clock.periods(season)
        slots = clock.slots(clock.labels)
        new_slots = clock.slots(labels)
        end = new_slots.max() if len(labels) else slots.max() + 1
        firsts = np.full(len(clock.timeline) + 1, end)  # the last one takes the new series
        np.minimum.at(firsts, self._new_series, new_slots)
        self._is_past = slots < firsts[clock.series]
        if not self._is_past.any():
            raise ValueError("the history has no row before the new ones; give its earlier rows")

        latest = int(np.where(self._is_past, slots, slots.min()).argmax())
        stop = slots[latest] + 1
        cycle = max((each for each in self._periods if 2 * each <= stop - slots.min()), default=0)
        start = max(slots.min(), stop - max(_MOST_CYCLES * cycle, _MOST_STEPS))
        self._is_past &= slots >= start
        self._length = int(stop - start)
        self._steps = slots - start
        self._new_steps = new_slots - start
        self._times = _due_times(clock, clock.labels[[latest]], labels)
        self._due_steps = clock.slots(self._times) - start

    def batches(self) -> list[SeriesBatch]:
        """Series borrow from others of their batch, so they are dealt out by their keys' hashes."""
        clock = self.clock
        everyone = np.arange(len(clock.timeline))
        has_past = np.logical_or.reduceat(self._is_past, clock.timeline.offsets[:-1])
        count = -(-has_past.sum() * self._length // _STEPS_PER_BATCH)
        homes = everyone * 0
        if count > 1:
            hashes = pd.util.hash_pandas_object(clock.keys(everyone), index=False)
            homes = (hashes.to_numpy() % count.astype(np.uint64)).astype(np.int64)
        homes = np.append(np.where(has_past, homes, -1), -1)
        return [self._batch(homes == home) for home in np.unique(homes[homes >= 0])]

    def _batch(self, is_member: np.ndarray) -> SeriesBatch:
        offsets = self.clock.timeline.offsets
        members = np.flatnonzero(is_member)
        past = rows_between(offsets[members], offsets[members + 1])[0]
        past = past[self._is_past[past]]
        new = np.flatnonzero(is_member[self._new_series])
        series = (is_member.cumsum() - 1)[np.append(self.clock.series[past], self._new_series[new])]
        steps = np.append(self._steps[past], self._new_steps[new])
        axis = self._length, self._due_steps, self._periods
        return SeriesBatch(members, past, new, series, steps, *axis)

    def index_with(self, series: np.ndarray, times: np.ndarray) -> pd.Index:
        """The index of the new rows, and then of some that were due."""
        if not len(series):
            return self._new_index
        absent = self.clock.index_of(series, self._times[times])
        if absent.nlevels > 1 and list(absent.names) != list(self._new_index.names):
            absent = absent.reorder_levels(self._new_index.names)
        return self._new_index.append(absent) if len(self._new_index) else absent


def _due_times(clock: Clock, last: pd.Index, new: pd.Index) -> pd.Index:
    """The times from the `last` past one up to the latest new one; without new ones, the next.

    After a gap longer than the new rows span, as from an old reference, they start with those.
    """
    if not len(new):
        return clock.after(last, 1)
    ahead = clock.slots(new) - clock.slots(last)
    follows_on = ahead.min() <= np.ptp(ahead) + 2
    first = last if follows_on else new[[ahead.argmin()]]
    count = max(int(ahead.max() if follows_on else np.ptp(ahead)), 1)
    require_memory(count * (1_000 + 16 * len(clock.timeline)), f"{count:,} steps", "judge fewer")
    times = first.append(clock.after(first, count))
    steps, places = np.unique(clock.slots(times) - clock.slots(last), return_index=True)
    return times[places[(steps > 0) & (steps <= ahead.max())]]


def _placed(new: Clock, history: Clock) -> tuple[pd.Index, np.ndarray]:
    """Each new row's time on the history's clock, and its series there, or -1."""
    names = [list(clock.index.names) for clock in (new, history)]
    if len(names[0]) != len(names[1]) or (len(names[0]) > 1 and set(names[0]) != set(names[1])):
        raise ValueError(
            f"the new rows have the index levels {names[0]}, and the history {names[1]}; "
            "aggregate both by the same columns"
        )
    if not len(new.index):
        return history.labels[:0], np.zeros(0, np.int64)
    if new.is_numbered != history.is_numbered and len(history.index):
        raise TypeError("one table counts time in numbers and the other in times; convert one")
    back = np.argsort(new.timeline.order)
    labels = new.labels[back]
    if getattr(labels, "tz", None) and getattr(history.labels, "tz", None):
        labels = labels.tz_convert(history.labels.tz)
    if new.index.nlevels == 1 or not len(history.index):
        return labels, np.zeros(len(labels), np.int64)
    known, asked = (clock.keys(np.arange(len(clock.timeline))) for clock in (history, new))
    asked = asked if names[0] == names[1] else asked[known.columns]
    places = pd.MultiIndex.from_frame(known).get_indexer(pd.MultiIndex.from_frame(asked))
    return labels, places[new.series[back]]
