"""New rows judged against the past of their own series, and rows that should have come."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import about_column, require_columns
from pdsymbolic.runtime.frames import require_frame
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.stats.traits import Trait
from pdsymbolic.table import Column, Columns
from pdsymbolic.table.roles import assign_roles, with_left_out
from pdsymbolic.time.baseline import Baseline, NewValues
from pdsymbolic.time.clock import Clock, Season
from pdsymbolic.time.schedule import Schedule, SeriesBatch
from pdsymbolic.time.seams import proven_log_p
from pdsymbolic.time.signals import (
    Signals,
    clearest,
    missing_signal,
    readings_of,
    record_counts,
    series_means,
    signals_of,
)

_EXPECTED = " against an expected "
#: A set or label that changes at more than this share of its steps is no steadier than one record.
_STEADY = 0.02
#: Across a seam, a row is compared with so many past ones at its point of the season.
_ROWS_AT_SEAM = 8
#: The chance of a gap in a series that has had none and keeps no counts; a score of 10.
_NEVER = 1.5e-23


def alerts(
    new: pd.DataFrame,
    history: pd.DataFrame,
    season: Season,
    false_alarms: float,
    min_shift: float,
    columns: Columns,
    on: Hashable | None,
) -> pd.DataFrame:
    """See `DataFrame.sym.alerts`."""
    if not isinstance(false_alarms, Real) or not 0 < false_alarms < 1:
        raise ValueError(f"false_alarms must lie between 0 and 1; got {false_alarms!r}")
    if not isinstance(min_shift, Real) or not min_shift >= 0:
        raise ValueError(f"min_shift must be a number of 0 or more; got {min_shift!r}")
    history = require_frame(history)
    schedule = Schedule(
        Clock.read(history, on), Clock.read(new, on), "auto" if season is None else season
    )
    left_out = {}
    if columns is None:
        lone = history.columns.symmetric_difference(new.columns, sort=False)
        left_out = dict.fromkeys(lone, "only one table has it")
        history = history.loc[:, ~history.columns.isin(lone)]
    past = schedule.clock.table(history, columns)
    require_columns(past.names, new.columns, "columns=")
    past, _, unused = assign_roles(past, "use", () if columns is None else list(past.names))
    later = past.place(new)

    scores = np.full(len(new), np.nan)
    places = np.full(len(new), -1)
    is_alert = np.zeros(len(new), bool)
    summaries = np.full(len(new), "new series: it has no history", object)

    def judge(batch: SeriesBatch) -> pd.DataFrame:
        both = [
            before.take(batch.past_rows).followed_by(after.take(batch.new_rows))
            for before, after in zip(past.columns, later.columns, strict=True)
        ]
        watch = _Watch(batch, both, false_alarms, min_shift)
        rows = batch.new_rows
        is_alert[rows], scores[rows], places[rows], summaries[rows] = watch.verdicts()
        return watch.absences()

    absent = pd.concat(run_tasks(judge, schedule.batches()), ignore_index=True)
    absent = absent.sort_values(["series", "time"])
    names = pd.Index([*past.names, None], object, tupleize_cols=False).to_numpy()
    fields = {
        "is_alert": np.append(is_alert, absent["is_alert"]),
        "score": np.append(scores, absent["score"]),
        "column": pd.Series(np.append(names[places], [None] * len(absent)), dtype=object),
        "summary": np.append(summaries, absent["summary"]),
    }
    index = schedule.index_with(absent["series"].to_numpy(), absent["time"].to_numpy())
    result = pd.DataFrame(fields).set_axis(index)
    if len(absent) and index[: len(new)].is_monotonic_increasing:
        result = result.sort_index()
    return with_left_out(result, left_out | unused)


class _Judged(NamedTuple):
    """The absolute scores, by new rows, of some signals of the column at `place`."""

    place: int
    signals: Signals | None  # None for the number of records
    scores: np.ndarray


@dataclass
class _Watch:
    """The columns of a batch, each with its past rows and then its new ones."""

    batch: SeriesBatch
    columns: list[Column]
    false_alarms: float
    min_shift: float

    def __post_init__(self) -> None:
        self._records = np.fmax.reduce([record_counts(column) for column in self.columns])
        self._volume: Any = None
        if (self._records[: self.batch.known] > 0).any():
            self._volume = self._fit(np.log1p(self._records), 1 / (1 + self._records))

    def _fit(
        self, values: np.ndarray, inverses: np.ndarray, batch: SeriesBatch | None = None
    ) -> tuple[Baseline, NewValues]:
        batch = batch or self.batch
        new = slice(batch.known, None)
        baseline = Baseline(batch.laid_out(values), batch.laid_out(inverses), batch.periods)
        return baseline, NewValues(batch.series[new], batch.steps[new], values[new], inverses[new])

    def _scores(
        self, fit: tuple[Baseline, NewValues], noise: np.ndarray, of_counts: bool
    ) -> np.ndarray:
        baseline, later = fit
        shifts = abs(later.values - baseline.expected(later.series, later.steps))
        return abs(baseline.scores(later, noise, of_counts)) * (shifts >= self.min_shift)

    def _inverses(self, signals: Signals) -> np.ndarray:
        """A plain value, such as a mean, may be as noisy as its row has few records."""
        if signals.counts is None and signals.labels is not None:
            return np.ones(len(self._records))
        return 1 / np.fmax(self._records if signals.counts is None else signals.counts, 1)

    def _judged(self) -> Iterator[_Judged]:
        batch = self.batch
        if self._volume is not None:
            scores = self._scores(self._volume, np.ones(len(batch.members)), True)
            yield _Judged(-1, None, scores[None])
        for place, column in enumerate(self.columns):
            with about_column(column.name):
                signals = signals_of(column, batch.series, batch.known)
                scores = self._of_signals(signals)
                if column.kind == "histogram" and column.cells.only_grid() is None:
                    self._veto_at_seams(column, scores)
                yield _Judged(place, signals, scores)
                if (missing := missing_signal(column, batch.series)) is not None:
                    yield _Judged(place, missing, self._of_signals(missing))

    def _of_signals(self, signals: Signals) -> np.ndarray:
        batch = self.batch
        noise = signals.noise
        if signals.labels is not None and signals.counts is None:
            flips = (abs(np.diff(signals.values, prepend=np.nan)) == 1).any(axis=0)
            flips &= np.diff(batch.series, prepend=-1) == 0
            noise = noise + (series_means(1.0 * flips, batch.series, batch.known) > _STEADY)
        inverses = self._inverses(signals)
        scores = []
        for values, is_share, of_record in zip(
            signals.values, signals.is_share, noise, strict=True
        ):
            steadied = _angles(values, inverses, batch) if is_share else values
            scores.append(self._scores(self._fit(steadied, inverses), of_record, False))
        return np.array(scores)

    def _veto_at_seams(self, column: Column, scores: np.ndarray) -> None:
        batch = self.batch
        period = min(batch.periods, default=1)
        limit = _score_of(self.false_alarms)
        for new in np.flatnonzero((scores > limit).any(axis=0)):
            row = batch.known + new
            rows = np.arange(
                *np.searchsorted(batch.series[: batch.known], batch.series[row] + np.arange(2))
            )
            in_phase = rows[(batch.steps[row] - batch.steps[rows]) % period == 0]
            before = (in_phase if len(in_phase) else rows)[-_ROWS_AT_SEAM:]
            p_value = np.exp(proven_log_p(column, before, np.array([row])))
            if p_value > self.false_alarms:
                scores[:, new] = np.minimum(scores[:, new], _score_of(p_value))

    def verdicts(self) -> tuple[np.ndarray, ...]:
        """For each new row: whether it is an alert, its score, its column's place, and words."""
        judged = list(self._judged())
        every = np.vstack([each.scores for each in judged])
        scores = np.fmax.reduce(every)
        tests = np.count_nonzero(~np.isnan(every), axis=0)
        is_alert = scores > _score_of(self.false_alarms / tests.clip(1))
        best = np.argmax([np.fmax.reduce(each.scores, initial=-1) for each in judged], axis=0)
        places = np.full(len(scores), -1)
        summaries = np.where(
            tests > 0, "nothing unusual", "too little history, or no value"
        ).astype(object)
        for k, each in enumerate(judged):
            if len(rows := np.flatnonzero(is_alert & (best == k))):
                places[rows] = each.place
                summaries[rows] = self._in_words(each, rows)
        return is_alert, scores, places, summaries

    def _in_words(self, judged: _Judged, new: np.ndarray) -> np.ndarray:
        """Traits are forecast as signals are, in the series that have an alert."""
        batch = self.batch
        if judged.signals is None:
            baseline, later = self._volume
            later = NewValues(*(field[new] for field in later))
            return _counts_in_words(baseline, later)
        column = self.columns[judged.place]
        part, rows = batch.only(new)
        readings = readings_of(column, judged.signals, rows)
        inverses = self._inverses(judged.signals)[rows]
        named = np.nan_to_num(judged.scores[:, new]).argmax(axis=0)
        are_shares = judged.signals.labels is not None
        unit = 1.0 if are_shares else column.unit
        expected, moves = np.zeros((2, len(readings.traits), len(new)))
        for k in np.unique(named) if are_shares else range(len(readings.traits)):
            baseline, later = self._fit(readings.values[k] / unit, inverses, part)
            expected[k] = unit * baseline.expected(later.series, later.steps)
            moves[k] = baseline.scores(later, np.zeros(len(part.members)))
        if not are_shares:
            named = clearest(moves, named)
        words = readings.names[named, batch.series[batch.known + new]]
        if are_shares and words[0] != Trait.of(column, "missing").name:
            words = "share of " + words
        for k in np.unique(named):
            usual = expected[k, named == k].clip(*((0, 1) if are_shares else (-np.inf, np.inf)))
            seen = readings.values[k, part.known :][named == k]
            words[named == k] += " " + readings.traits[k].against(seen, usual, _EXPECTED)
        return words

    def absences(self) -> pd.DataFrame:
        """The rows that were due. Each is as odd as a count of 0, unless its series has had gaps.

        If most series lack one step, their chances are taken together.
        """
        from scipy.special import bdtrc, ndtr

        series, times, chances, due = self.batch.absent()
        summaries = np.full(len(series), "no row", object)
        if self._volume is not None and len(series):
            baseline = self._volume[0]
            none = NewValues(series, self.batch.new_steps[times], 0.0 * series, 1.0 + 0 * series)
            scores = baseline.scores(none, np.ones(len(self.batch.members)), of_counts=True)
            chances = np.maximum(chances, 2 * ndtr(np.fmin(scores, 0)))
            summaries += ": " + _counts_in_words(baseline, none)
        missed = np.bincount(times)[times]
        together = bdtrc(missed - 1, due[times], np.bincount(times, chances)[times] / missed)
        chances = np.where(2 * missed > due[times], np.minimum(chances, together), chances)
        fields = {
            "series": self.batch.members[series],
            "time": times,
            "is_alert": chances < self.false_alarms,
            "score": _score_of(chances.clip(_NEVER)),
            "summary": summaries,
        }
        return pd.DataFrame(fields)


def _angles(shares: np.ndarray, inverses: np.ndarray, batch: SeriesBatch) -> np.ndarray:
    """The arcsine transform, under which a share's noise depends on its count alone.

    A share of none counts as a quarter of a record (Bartlett 1936), unless the usual one is less.
    """
    usual = series_means(shares, batch.series, batch.known)[batch.series]
    shares = shares.clip(np.minimum(inverses / 4, usual), np.maximum(1 - inverses / 4, usual))
    return 2 * np.arcsin(np.sqrt(shares.clip(0, 1)))


def _counts_in_words(baseline: Baseline, later: NewValues) -> np.ndarray:
    logs = later.values, np.fmax(baseline.expected(later.series, later.steps), 0)
    counts, expected = np.expm1(logs).round()
    return "number of records " + Trait(None, "count").against(counts, expected, _EXPECTED)


def _score_of(chance: float | np.ndarray) -> np.ndarray:
    """The normal score that is passed, on either side, with this chance."""
    from scipy.special import ndtri

    return abs(ndtri(chance / 2))
