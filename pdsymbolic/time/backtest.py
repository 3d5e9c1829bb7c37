"""The ways to forecast, and their errors from each origin of many series at once (Tashman 2000).

At each origin, a method's parameters are those that had done best on trials that were over by then.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.time.smoothing import Smoother, Trials, VectorSeries, extrapolated, trial_errors
from pdsymbolic.time.sums import Decay, WindowBounds

METHODS = (
    *("last", "barycenter", "smoothing", "autoregression"),
    *("seasonal", "seasonal_naive", "trend"),
)

#: The first of each list serves until a trial is over.
_LEVELS = [Smoother(rate) for rate in (0.5, 1, 0.7, 0.35, 0.2, 0.1, 0.03, 0)]
_CARRYING = [Smoother(rate, carries=1) for rate in (0.1, 0, 0.03, 0.35, 1)]
_TRENDS = [
    *(Smoother(rate, damping=1) for rate in (0.5, 1, 0.2, 0)),
    *(Smoother(rate, damping=0.9, slope_rate=rate / 5) for rate in (0.4, 1)),
]
#: The share of a history that is only learnt from.
_WARM_UP = 0.2
#: From each origin, so many of the steps up to the horizon are tried.
_LEADS = 3
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class SeasonRule(NamedTuple):
    """A season is the mean, at a phase, of how far steps lay from the cycle that they ended.

    Each older cycle weighs `memory` times less. A phase seen k times counts `k / (k + doubt)`.
    """

    period: int
    memory: float
    doubt: float


class Candidate(NamedTuple):
    """Without a smoother, it repeats the last cycle."""

    method: str
    smoother: Smoother | None
    season: SeasonRule | None = None


def candidates_for(periods: list[int]) -> list[Candidate]:
    found = [Candidate("last", Smoother(1)), Candidate("barycenter", Smoother(0))]
    found += [Candidate("smoothing", smoother) for smoother in _LEVELS]
    found += [Candidate("autoregression", smoother) for smoother in _CARRYING]
    found += [Candidate("trend", smoother) for smoother in _TRENDS]
    for period in periods:
        strong = SeasonRule(period, memory=0.8, doubt=0)
        weak = SeasonRule(period, memory=0.98, doubt=8)
        found += [Candidate("seasonal", each, strong) for each in _LEVELS + _CARRYING + _TRENDS]
        found += [Candidate("seasonal", each, weak) for each in _CARRYING]
        found += [Candidate("seasonal_naive", None, strong)]
    return found


class _Phases:
    """The rows of some series, sorted by series, by phase and by time."""

    def __init__(self, series: VectorSeries, rule: SeasonRule) -> None:
        self._series = series
        self._rule = rule
        self._owners = ragged.row_of(series.offsets)
        self._rows = np.arange(len(series.slots))
        groups = self._groups(self._rows, series.slots)
        self._order = np.argsort(groups, kind="stable")
        self._keys = (groups * len(groups) + self._rows)[self._order]

        # The steps of the first cycle are compared with that whole cycle.
        elapsed = series.slots - series.slots[series.offsets[self._owners]]
        self._in_first_cycle = elapsed < rule.period
        origins = self._owners * (elapsed.max(initial=0) + 2 * rule.period)
        times = np.maximum.accumulate(origins + elapsed)  # a clock goes back in autumn
        ends = np.maximum(times, origins + rule.period - 1)
        cycles = WindowBounds(
            *(np.searchsorted(times, ends - k, "right") for k in (rule.period, 0))
        )
        rests = series.values - cycles.sums(series.values) / (cycles.stops - cycles.starts)[:, None]
        offsets = ragged.offsets_of(np.unique(groups, return_counts=True)[1])
        decay = Decay(np.full(len(groups), rule.memory))
        self._means = decay.means(offsets, rests[self._order], np.ones(len(groups)))

    def _groups(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return self._owners[rows] * self._rule.period + slots % self._rule.period

    def _latest(self, origins: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The place of the last row up to each origin at the phase of a slot, and their number."""
        groups = self._groups(origins, slots) * len(self._rows)
        stops = np.searchsorted(self._keys, groups + origins, "right")
        return stops - 1, stops - np.searchsorted(self._keys, groups)

    def season(self, origins: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The season at some slots, as it was known at their origins."""
        places, seen = self._latest(origins, slots)
        return self._means[places] * (seen / np.maximum(seen + self._rule.doubt, 1))[..., None]

    def repeated(self, origins: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The last vector at the phase of each slot; the origin's own if there is none."""
        places, seen = self._latest(origins, slots)
        return self._series.values[np.where(seen > 0, self._order[places], origins)]

    def adjusted(self) -> VectorSeries:
        """The series less the season that was known before each step."""
        origins = np.where(self._in_first_cycle, self._rows, self._rows - 1)
        series = self._series
        return series._replace(values=series.values - self.season(origins, series.slots))


class Backtest:
    """Series by `METHODS`: the mean `errors`, and the `best` candidate, or -1 if none can serve.

    Every series has a row. `tested` is each one's number of origins.
    """

    def __init__(self, series: VectorSeries, candidates: list[Candidate], steps: int) -> None:
        self._candidates = candidates
        starts = series.offsets[:-1]
        lengths = np.diff(series.offsets)
        owners = ragged.row_of(series.offsets)
        elapsed = series.slots - series.slots[starts][owners]
        periods = np.array([each.season.period if each.season else 0 for each in candidates])
        long_enough = elapsed[series.offsets[1:] - 1, None] >= 2 * periods
        usable = (periods == 0) | (long_enough & (lengths > 4)[:, None])

        # A season's first cycle is known only at its end, so no trial starts before that.
        longest = (periods * usable).max(axis=1)
        known = np.add.reduceat(elapsed < longest[owners], starts, dtype=np.int64).clip(1)
        learnt = np.maximum(known, (_WARM_UP * lengths).astype(np.int64))
        horizons = ((lengths - learnt) // 2).clip(1, steps)
        self.tested = (lengths - horizons - learnt + 1).clip(0)

        places = np.arange(len(owners)) - starts[owners]
        tried = (places >= known[owners] - 1) & (places < (lengths - horizons)[owners])
        leads = _leads(places, horizons[owners], min(steps, _LEADS))
        errors, self._carried = self._errors(series, leads * tried[:, None], usable.any(axis=0))

        methods = np.array([METHODS.index(each.method) for each in candidates])
        self.best = np.full((len(lengths), len(METHODS)), -1)
        totals = np.zeros(self.best.shape)
        origins = WindowBounds(starts + learnt - 1, starts + learnt - 1 + self.tested)
        sums = np.empty(len(candidates))
        _in_turn(errors, starts, origins, horizons, methods, usable, sums, totals, self.best)
        counts = np.where(self.tested > 0, self.tested, np.nan)[:, None]
        self.errors = np.where(self.best >= 0, totals / counts, np.nan)

    def _errors(
        self, series: VectorSeries, leads: np.ndarray, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each candidate: its error from each origin, and what each series carries."""
        origins = np.arange(len(leads))[:, None]
        later = series.slots[origins + leads]
        truths = series.values[origins + leads]
        ahead = np.maximum(later - series.slots[origins], 1) * (leads > 0)
        errors = np.zeros((len(wanted), len(leads)))
        carried = np.zeros((len(wanted), len(series.offsets) - 1))
        for rule, places in self._by_season(np.flatnonzero(wanted)).items():
            adjusted = series
            trials = Trials(ahead, truths)
            if rule is not None:
                phases = _Phases(series, rule)
                adjusted = phases.adjusted()
                trials = Trials(ahead, truths - phases.season(origins, later))
            for place in places:
                if (smoother := self._candidates[place].smoother) is not None:
                    errors[place], carried[place] = trial_errors(adjusted, smoother, trials)
                else:
                    gaps = np.linalg.norm(truths - phases.repeated(origins, later), axis=2)
                    errors[place] = gaps.mean(axis=1) * (leads[:, 0] > 0)
        return errors, carried

    def _by_season(self, places: np.ndarray) -> dict[SeasonRule | None, list[int]]:
        found: dict[SeasonRule | None, list[int]] = {}
        for place in places:
            found.setdefault(self._candidates[place].season, []).append(place)
        return found

    @property
    def chosen(self) -> np.ndarray:
        """Each series' method of least error; of those that tie, the first."""
        return np.nan_to_num(self.errors, nan=np.inf).argmin(axis=1)

    def forecast(self, series: VectorSeries, methods: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Series by slots by coordinates. `series` may hold other vectors of the same cells."""
        best = self.best[np.arange(len(methods)), methods]
        smoothers = np.array([each.smoother or Smoother(1) for each in self._candidates], float)
        out = np.empty((*later.shape, series.values.shape[1]))
        for rule, places in self._by_season(np.unique(best)).items():
            taken = np.flatnonzero(np.isin(best, places))
            offsets, rows = ragged.take(series.offsets, taken, np.arange(len(series.slots)))
            part = VectorSeries(offsets, series.slots[rows], series.values[rows])
            origins = offsets[1:, None] - 1
            ahead = np.maximum(later[taken] - part.slots[origins], 1)
            settings = smoothers[best[taken]], self._carried[best[taken], taken], ahead
            if rule is None:
                out[taken] = extrapolated(part, *settings)
                continue
            phases = _Phases(part, rule)
            smoothed = extrapolated(phases.adjusted(), *settings)
            smoothed += phases.season(origins, later[taken])
            naive = methods[taken, None, None] == METHODS.index("seasonal_naive")
            out[taken] = np.where(naive, phases.repeated(origins, later[taken]), smoothed)
        return out


def _leads(places: np.ndarray, horizons: np.ndarray, count: int) -> np.ndarray:
    """For each origin, evenly spaced steps up to the horizon. They shift from one to the next."""
    shifts = (places * _GOLDEN_RATIO % 1)[:, None]
    return 1 + ((np.arange(count) + shifts) / count * horizons[:, None]).astype(np.int64)


@kernel
def _in_turn(
    errors: np.ndarray,
    starts: np.ndarray,
    origins: WindowBounds,
    horizons: np.ndarray,
    methods: np.ndarray,
    usable: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    best: np.ndarray,
) -> None:
    """For each method, add up the errors of whichever candidate led at each origin."""
    for i in range(len(starts)):
        for c in range(len(sums)):
            sums[c] = 0.0
        for row in range(starts[i], origins.stops[i] + horizons[i]):
            finished = row - horizons[i]
            for method in range(best.shape[1]):
                best[i, method] = -1
            for c in range(len(sums)):
                if finished >= starts[i]:
                    sums[c] += errors[c, finished]
                leader = best[i, methods[c]]
                if usable[i, c] and (leader < 0 or sums[c] < sums[leader]):
                    best[i, methods[c]] = c
            if origins.starts[i] <= row < origins.stops[i]:
                for method in range(best.shape[1]):
                    totals[i, method] += errors[max(best[i, method], 0), row]
