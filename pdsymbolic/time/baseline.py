"""What the history of a signal leads one to expect, and how far off an ordinary step may be.

A series is a line, a season for each period, a recent level and noise. As in STL (Cleveland et al.
1990), a robust start finds the wild steps, and means of the others give the parts. Arrays are steps
by series, with NaN for no value.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.stats.scores import TrueSpread, nan_quantiles

#: Past steps this many deviations out were incidents, and teach nothing.
_WILD = 3.5
#: The first guess of a deviation is read where this share of the steps lies further out.
_BEYOND = 0.2
_SCORE_THERE = 1.2816
#: A slope, or the effect of one phase, is believed at this many standard errors.
_CLEAR = 3.0
#: The level is the mean of the last three short cycles, and of at least so many steps.
_FEWEST_RECENT = 14
#: Other series weigh at most as so many steps of a series' own.
_MOST_BORROWED = 30
#: Tails are measured at this level, on the past steps within so many deviations.
_TAIL_LEVEL = 0.99
_TAIL_REACH = 4.5
#: In a signal's own unit, smaller variances are rounding.
_ROUNDING = 1e-18


class Asked(NamedTuple):
    """New values of some `series` at later `steps`, with one over their counts."""

    series: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    inverses: np.ndarray


def recent_steps(periods: list[int]) -> int:
    return max(3 * min(periods, default=0), _FEWEST_RECENT)


class Baseline:
    """`inverses` has one over each step's count. New steps lie about `lead` after the last."""

    def __init__(
        self, values: np.ndarray, inverses: np.ndarray, periods: list[int], lead: int
    ) -> None:
        length = len(values)
        there = ~np.isnan(values)
        self._last = length - 1 - there[::-1].argmax(axis=0)
        spans = (self._last + 1 - there.argmax(axis=0)) * there.any(axis=0)
        periods = [period for period in periods if spans.max() >= 2 * period]
        recent = recent_steps(periods)
        self._inverses = np.where(there, inverses, np.nan)
        # Until the sampling noise is measured, it is taken to be half of the usual variance.
        self._roughly = np.sqrt(0.5 + 0.5 * inverses / _means(self._inverses).clip(1e-300))
        # Where most steps repeat the last, none is wild: the others are all the spread there is.
        self._is_heaped = _means(abs(np.sign(np.diff(values, axis=0)))) < 0.5

        self._slopes = _slopes(values, periods)
        values = values - self._slopes * np.arange(length)[:, None]
        starts = []
        rest = values
        for period in periods:
            starts.append(_median_season(rest, period, spans >= 2 * period))
            rest = rest - _unfolded(starts[-1], length)
        medians = nan_quantiles(_folded(rest, recent).swapaxes(0, 1), 0.5)[0]
        levels = medians.repeat(recent, axis=0)[-length:]
        limits = np.where(self._is_heaped, np.inf, self._limits(rest - levels))
        wild = abs(rest - levels) > limits * self._roughly
        rest = np.where(wild, np.nan, values - levels)

        # The steps before a lasting shift are moved to the new level.
        jumps = np.diff(levels, axis=0, append=levels[-1:])
        values += np.where(abs(jumps) > limits, jumps, 0)[::-1].cumsum(axis=0)[::-1]

        self._seasons = []
        for period, start in zip(periods, starts, strict=True):
            self._seasons.append(_mean_season(rest, start, spans >= 2 * period))
            effects = _unfolded(self._seasons[-1].effects, length)
            rest -= effects
            values -= effects

        # Each past step is forecast as the new ones are: from the level of `lead` steps before.
        self._levels, self._sizes = _trailing_means(np.where(wild, np.nan, values), recent)
        lead = max(min(lead, len(values) // 4), 1)
        errors = np.full(values.shape, np.nan)
        errors[lead:] = (values[lead:] - self._levels[:-lead]) / np.sqrt(
            1 + 1 / self._sizes[:-lead]
        )
        # Glaring errors are incidents or shifts, even if there are many.
        self._errors = np.where(abs(errors) > 2 * limits * self._roughly, np.nan, errors)

    def _limits(self, gaps: np.ndarray) -> np.ndarray:
        """Beyond these, a step of the usual count is wild."""
        deviations = nan_quantiles(abs(gaps) / self._roughly, 1 - _BEYOND)[0] / _SCORE_THERE
        return np.where(deviations**2 > _ROUNDING, _WILD * deviations, np.inf)

    def expected(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """A trend is followed for no longer than the history lasts."""
        last = self._last[series]
        found = self._levels[last, series]
        found += self._slopes[series] * np.minimum(steps, last + len(self._levels))
        for season in self._seasons:
            found += season.effects[(steps - len(self._levels)) % len(season.effects), series]
        return found

    def scores(self, asked: Asked, noise: np.ndarray, of_counts: bool = False) -> np.ndarray:
        """Signed normal scores; NaN for too short a history. One record's variance is `noise`.

        With `of_counts`, the values are logs of counts, whose noise is that at the geometric mean
        of a count and its expectation.
        """
        series = asked.series
        gaps = asked.values - self.expected(series, asked.steps)
        inverses = self._inverses * np.exp(self._errors / 2) if of_counts else self._inverses
        new_inverses = asked.inverses * np.exp(gaps / 2) if of_counts else asked.inverses

        heaped = self._is_heaped & (noise == 0)
        wild = abs(self._errors) > self._limits(self._errors) * self._roughly
        squares = np.where(wild & ~heaped, np.nan, self._errors**2)
        rows = _independent_steps(np.where(np.isnan(squares), np.nan, self._errors))
        # Errors are too small by the part of each step that its own season was fitted to.
        free = (1 - sum(season.leverage for season in self._seasons) + 0 * noise).clip(0.25)
        true, per_record, freedom = _variances(squares / free, inverses, noise, rows * free)
        # If most steps are equal, a jump that the history has seen is no surprise.
        true = np.maximum(true, heaped * np.fmax.reduce(squares, initial=0) / _CLEAR**2) + _ROUNDING

        sampling = per_record[series] * new_inverses
        variances = (true[series] + sampling) * (1 + 1 / self._sizes[self._last[series], series])
        for season in self._seasons:
            phases = (asked.steps - len(self._levels)) % len(season.effects)
            variances += season.doubts[phases, series]
        known = noise[series] * new_inverses
        spread = TrueSpread(np.maximum(variances - known, variances / 2), freedom[series] + 1)
        scores = spread.allowed_for(gaps / np.sqrt(variances), variances - spread.variance)
        past = self._errors / np.sqrt((true + per_record * inverses) * free)
        return np.where(freedom[series] >= 2, _with_tails(scores, past), np.nan)


class _Season(NamedTuple):
    """Phases by series: the effects, and their variances. `leverage` is each series' mean."""

    effects: np.ndarray
    doubts: np.ndarray
    leverage: np.ndarray


def _means(values: np.ndarray, like: np.ndarray | None = None, axis: int = 0) -> np.ndarray:
    """Over the steps that have a value, or that `like` has; 0 if there is none."""
    there = ~np.isnan(values if like is None else like)
    return values.sum(axis=axis, where=there) / np.count_nonzero(there, axis=axis).clip(1)


def _independent_steps(gaps: np.ndarray) -> np.ndarray:
    """How many independent steps a series is worth, as a first-order autoregression."""
    persistence = (_means(gaps[1:] * gaps[:-1]) / (_means(gaps**2) + _ROUNDING)).clip(0, 0.9)
    return np.count_nonzero(~np.isnan(gaps), axis=0) * (1 - persistence) / (1 + persistence)


def _folded(values: np.ndarray, period: int) -> np.ndarray:
    """Cycles by phases by series. The last cycle is whole."""
    padded = np.pad(values, [(-len(values) % period, 0), (0, 0)], constant_values=np.nan)
    return padded.reshape(-1, period, values.shape[1])


def _unfolded(effects: np.ndarray, steps: int) -> np.ndarray:
    return effects[np.arange(-steps, 0) % len(effects)]


def _slopes(values: np.ndarray, periods: list[int]) -> np.ndarray:
    """The median rise over a fifth of the history, in whole cycles, which a step hardly moves."""
    cycle = max(periods, default=1)
    lag = cycle * max(round(len(values) / 5 / cycle), 1)
    rises = values[lag:] - values[:-lag]
    if not len(rises):
        return np.zeros(values.shape[1])
    medians = nan_quantiles(rises, 0.5)[0]
    counts = _independent_steps(rises - medians)
    errors = np.pi / 2 * _means(abs(rises - medians)) / np.sqrt(counts.clip(1))
    return np.where((abs(medians) > _CLEAR * errors) & (counts > _CLEAR), medians / lag, 0.0)


def _median_season(values: np.ndarray, period: int, long_enough: np.ndarray) -> np.ndarray:
    """A series of less than two cycles borrows the others' season, unless it is clearly off."""
    cycles = _folded(values, period)
    whole = cycles[len(cycles) - len(values) // period :]
    effects = np.nan_to_num(nan_quantiles(whole - _means(whole, axis=1)[:, None], 0.5)[0])
    common = np.median(effects[:, long_enough], axis=1, keepdims=True)
    short = values[:, ~long_enough]
    without, within = (
        _means((rest - _means(rest)) ** 2)
        for rest in (short, short - _unfolded(common, len(short)))
    )
    effects[:, ~long_enough] = common * (within <= 2 * without)
    return effects


def _mean_season(values: np.ndarray, start: np.ndarray, long_enough: np.ndarray) -> _Season:
    """Means by phase, shrunk by empirical Bayes; one that stands out alone is kept (a garrote)."""
    cycles = _folded(values, len(start))
    counts = np.count_nonzero(~np.isnan(cycles), axis=0)
    means = _means(cycles)
    total = counts.sum(axis=0)
    within = np.nansum((cycles - means) ** 2, axis=(0, 1))
    within /= (total - np.count_nonzero(counts, axis=0)).clip(1)
    errors = np.where(counts > 0, within / counts.clip(1), np.nan)
    between = _means(means**2 - errors).clip(0) + _ROUNDING
    alone = (counts > 1) * (1 - _CLEAR**2 * errors / (means**2 + _ROUNDING))
    kept = np.nan_to_num(np.maximum(between / (between + errors), alone)) * long_enough
    doubts = np.where(counts > 0, kept * errors, between) * long_enough
    return _Season(np.where(long_enough, kept * means, start), doubts, kept.sum(0) / total.clip(1))


def _trailing_means(values: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and number of the values in the last `steps`, or if there is none, in all so far."""
    there = ~np.isnan(values)
    origins = _means(values)
    so_far = np.stack([np.where(there, values - origins, 0), there]).cumsum(axis=1)
    recent = so_far.copy()
    recent[:, steps:] -= so_far[:, :-steps]
    sums, sizes = np.where(recent[1] > 0, recent, so_far)
    sizes[sizes == 0] = np.nan
    return origins + sums / sizes, sizes


def _variances(
    squares: np.ndarray, inverses: np.ndarray, noise: np.ndarray, freedom: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each series' true variance, that of one record, and the degrees of freedom.

    Records that come in baskets vary more than `noise`, which a regression on the counts shows.
    Variances are drawn towards those of the other series, as far as those agree (Smyth 2004).
    """
    usual = _means(inverses, squares) + _means(inverses) * (freedom == 0) + 1e-300
    total = np.maximum(_means(squares), noise * usual) + _ROUNDING
    if (learnt := freedom > _CLEAR).sum() > 1:
        prior = np.median((total - noise * usual)[learnt]) + noise * usual + _ROUNDING
        ratios = np.log(total / prior)
        scatter = np.mean(ratios[learnt] ** 2 - 2 / freedom[learnt])
        borrowed = min(2 / max(scatter, 2 / _MOST_BORROWED), 2 * learnt.sum())
        total = prior * np.exp(ratios * freedom / (freedom + borrowed))
        freedom = freedom + borrowed
    gaps = inverses - usual
    slopes = _means(gaps * squares) / (_means(gaps**2, squares) + 1e-9 * usual**2 + 1e-300)
    per_record = np.maximum(np.minimum(slopes, total / usual), noise)
    return np.maximum(total - per_record * usual, 0), per_record, freedom


def _with_tails(scores: np.ndarray, past: np.ndarray) -> np.ndarray:
    """Scores drawn in on each side where the past ones have a longer tail than the normal law.

    The tail is Tukey's `z exp(h (z² - 1) / 2)`, and is taken one standard error short.
    """
    from scipy.special import ndtri

    past = past[abs(past) < _TAIL_REACH]
    if not len(past):
        return scores
    normal = ndtri(_TAIL_LEVEL)
    error = np.sqrt(2 * np.pi * _TAIL_LEVEL * (1 - _TAIL_LEVEL) / len(past)) * np.exp(normal**2 / 2)
    ends = abs(np.quantile(past, [1 - _TAIL_LEVEL, _TAIL_LEVEL])) - error
    grid = np.linspace(1, 40, 400)
    sides = []
    for h in 2 * np.log(np.maximum(ends / normal, 1)) / (normal**2 - 1):
        logs = np.log(grid) + h * (grid**2 - 1) / 2
        sides.append(np.minimum(abs(scores), np.interp(np.log(abs(scores).clip(1)), logs, grid)))
    return np.where(scores < 0, -sides[0], sides[1])
