"""What the history of a signal leads one to expect, and how far off an ordinary step may be.

A series is a line, a season for each period, a level for each block of steps, and noise. As in STL
(Cleveland et al. 1990), medians find the wild steps, and means of the others give the seasons.
Arrays are steps by series, with NaN for no value.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.stats.scores import TrueSpread, nan_quantiles

#: Past steps this many deviations out were incidents, and teach nothing.
_WILD = 4.5
#: The deviation is first read at this quantile of the sizes, which for a normal law is this score.
_SIZE_LEVEL = 0.8
_SIZE_SCORE = 1.2816
#: A slope, or the effect of one phase, is believed at this many standard errors.
_CLEAR = 3.0
#: A block is three short cycles, and at least so many steps.
_SHORTEST_BLOCK = 14
#: Other series weigh at most as so many steps of a series' own.
_MOST_BORROWED = 30
#: Tails are measured by the share of the past steps beyond this many deviations.
_TAIL_SCORE = 2.5
#: In a signal's own unit, smaller variances are rounding.
_ROUNDING = 1e-18


class NewValues(NamedTuple):
    """Values of some `series` at later `steps`, with one over their counts."""

    series: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    inverses: np.ndarray


def block_length(periods: list[int]) -> int:
    return max(3 * min(periods, default=0), _SHORTEST_BLOCK)


class Baseline:
    """The fit of each series' `values`. `inverses` has one over each step's count."""

    def __init__(self, values: np.ndarray, inverses: np.ndarray, periods: list[int]) -> None:
        self._length = length = len(values)
        there = ~np.isnan(values)
        spans = (length - there[::-1].argmax(axis=0) - there.argmax(axis=0)) * there.any(axis=0)
        periods = [period for period in periods if spans.max() >= 2 * period]
        self._inverses = np.fmax(inverses, 0)
        # Where most steps repeat the last, none is wild: the others are all the spread there is.
        self._is_heaped = 2 * (values[1:] == values[:-1]).sum(0) > (there[1:] & there[:-1]).sum(0)

        self._slopes = _slopes(values, periods)
        values = values - self._slopes * np.arange(length)[:, None]
        starts = []
        adjusted = values
        for period in periods:
            starts.append(_median_season(adjusted, period, spans >= 2 * period))
            adjusted = adjusted - _unfolded(starts[-1], length)
        block = block_length(periods)
        levels = nan_quantiles(_folded(adjusted, block).swapaxes(0, 1), 0.5)[0]
        by_step = levels.repeat(block, axis=0)[-length:]

        # Until the sampling noise is measured, it is taken to be half of the usual variance.
        usual = _means(self._inverses, there).clip(_ROUNDING)
        sizes = abs(adjusted - by_step) / np.sqrt(0.5 + self._inverses * (0.5 / usual))
        deviations = nan_quantiles(sizes, _SIZE_LEVEL)[0] / _SIZE_SCORE
        limits = np.where(self._is_heaped | (deviations**2 < _ROUNDING), np.inf, _WILD * deviations)
        self._is_tame = sizes <= limits
        self._residuals = np.where(self._is_tame, values - by_step, 0)

        self._seasons = []
        for start, period in zip(starts, periods, strict=True):
            season = _mean_season(self._residuals, self._is_tame, start, spans >= 2 * period)
            self._residuals -= _unfolded(season.effects, length) * self._is_tame
            self._seasons.append(season)

        # The latest level serves. Its moves are ordinary variation too, unless they were shifts:
        # wild ones, and the largest if it is half wild.
        counts = _folded(there, block, False).sum(axis=1)
        latest = len(levels) - 1 - (counts[::-1] > 0).argmax(axis=0), np.arange(len(spans))
        self._levels = levels[latest]
        self._level_doubts = 1 / counts[latest].clip(1) - 1 / block  # beyond a whole block's
        moves = abs(np.nan_to_num(np.diff(levels, axis=0)))
        is_largest = moves == moves.max(axis=0, initial=0)
        is_shift = moves > np.where(is_largest, limits / 2, limits)
        weights = np.minimum(counts[1:], counts[:-1]) * ~is_shift
        self._level_variances = _means(moves**2, weights)

    def expected(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """A trend is followed for no longer than the history lasts."""
        found = self._levels[series] + self._slopes[series] * np.minimum(steps, 2 * self._length)
        for season in self._seasons:
            found += season.effects[(steps - self._length) % len(season.effects), series]
        return found

    def scores(self, new: NewValues, noise: np.ndarray, of_counts: bool = False) -> np.ndarray:
        """Signed normal scores; NaN for too short a history. One record's variance is `noise`.

        With `of_counts`, the values are logs of counts, whose noise is that at the geometric mean
        of a count and its expectation.
        """
        series = new.series
        gaps = new.values - self.expected(series, new.steps)
        inverses = self._inverses * np.exp(self._residuals / 2) if of_counts else self._inverses
        new_inverses = new.inverses * np.exp(gaps / 2) if of_counts else new.inverses

        # Residuals are too small by the part of each step that its own season was fitted to.
        free = np.maximum(1 - sum(season.leverage for season in self._seasons), 0.25)
        freedom = _independent_steps(self._residuals, self._is_tame) * free - 1
        squares = self._residuals**2 / free
        true, per_record, freedom = _variances(
            squares + self._level_variances, inverses, self._is_tame, noise, freedom.clip(0)
        )
        # If most steps are equal, a jump that the history has seen is no surprise.
        heaped = self._is_heaped & (noise == 0)
        true = np.maximum(true, heaped * squares.max(axis=0) / _CLEAR**2) + _ROUNDING

        variances = true[series] + per_record[series] * new_inverses
        variances *= 1 + self._level_doubts[series]
        for season in self._seasons:
            variances += season.doubts[(new.steps - self._length) % len(season.doubts), series]
        learnt = np.maximum(variances - noise[series] * new_inverses, variances / 2)
        spread = TrueSpread(learnt, freedom[series] + 1)
        scores = spread.allowed_for(gaps / np.sqrt(variances), variances - learnt)

        is_far = squares > _TAIL_SCORE**2 * (true + per_record * inverses)
        signs = np.sign(self._residuals[is_far])
        for side in -1, 1:
            shortened = _without_tail(abs(scores), np.sum(signs == side), self._is_tame.sum())
            scores = np.where(side * scores > 0, side * shortened, scores)
        return np.where(freedom[series] >= 2, scores, np.nan)


class _SeasonFit(NamedTuple):
    """Phases by series: the effects, and their variances. `leverage` is each series' mean."""

    effects: np.ndarray
    doubts: np.ndarray
    leverage: np.ndarray


def _means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Down each column of finite values; 0 if it has no weight."""
    return np.einsum("ij,ij->j", values, weights) / weights.sum(axis=0).clip(1)


def _independent_steps(residuals: np.ndarray, there: np.ndarray) -> np.ndarray:
    """How many independent steps a series is worth, as a first-order autoregression."""
    lagged = np.einsum("ij,ij->j", residuals[1:], residuals[:-1])
    persistence = (lagged / (np.einsum("ij,ij->j", residuals, residuals) + _ROUNDING)).clip(0, 0.9)
    return there.sum(axis=0) * (1 - persistence) / (1 + persistence)


def _folded(values: np.ndarray, period: int, empty: float = np.nan) -> np.ndarray:
    """Cycles by phases by series. The last cycle is whole."""
    padding = np.full((-len(values) % period, values.shape[1]), empty)
    return np.concatenate([padding, values]).reshape(-1, period, values.shape[1])


def _unfolded(effects: np.ndarray, steps: int) -> np.ndarray:
    return effects[np.arange(-steps, 0) % len(effects)]


def _slopes(values: np.ndarray, periods: list[int]) -> np.ndarray:
    """The median rise over a fifth of the history, in whole cycles, which a step hardly moves."""
    cycle = max(periods, default=1)
    lag = cycle * max(round(len(values) / 5 / cycle), 1)
    rises = values[lag:] - values[:-lag]
    if not len(rises):
        return np.zeros(values.shape[1])
    low, medians, high = nan_quantiles(rises, 0.25, 0.5, 0.75)
    there = ~np.isnan(rises)
    counts = _independent_steps(np.where(there, rises - medians, 0), there)
    errors = (high - low) / np.sqrt(counts.clip(1))  # about the standard error of a median
    return np.where((abs(medians) > _CLEAR * errors) & (counts > _CLEAR), medians / lag, 0.0)


def _median_season(values: np.ndarray, period: int, long_enough: np.ndarray) -> np.ndarray:
    """A series of less than two cycles borrows the others' season, unless it is clearly off."""
    cycles = values[len(values) % period :].reshape(-1, period, values.shape[1])
    effects = np.nan_to_num(nan_quantiles(_centred(cycles), 0.5)[0])
    common = np.median(effects[:, long_enough], axis=1, keepdims=True)
    short = values[:, ~long_enough]
    without = np.nansum(_centred(short) ** 2, axis=0)
    within = np.nansum(_centred(short - _unfolded(common, len(short))) ** 2, axis=0)
    effects[:, ~long_enough] = common * (within <= 2 * without)
    return effects


def _centred(values: np.ndarray) -> np.ndarray:
    """Less the mean over the steps, which are the last axis but one."""
    there = ~np.isnan(values)
    totals = np.where(there, values, 0).sum(axis=-2, keepdims=True)
    return values - totals / there.sum(axis=-2, keepdims=True).clip(1)


def _mean_season(
    residuals: np.ndarray, there: np.ndarray, start: np.ndarray, long_enough: np.ndarray
) -> _SeasonFit:
    """Means by phase, shrunk by empirical Bayes; one that stands out alone is kept (a garrote)."""
    counts = _folded(there, len(start), False).sum(axis=0)
    means = _folded(residuals, len(start), 0.0).sum(axis=0) / counts.clip(1)
    total = counts.sum(axis=0)
    within = np.einsum("ij,ij->j", residuals, residuals) - (counts * means**2).sum(axis=0)
    errors = within.clip(0) / (total - (counts > 0).sum(axis=0)).clip(1) / counts.clip(1)
    between = _means(means**2 - errors, counts > 0).clip(0) + _ROUNDING
    alone = (counts > 1) * (1 - _CLEAR**2 * errors / (means**2 + _ROUNDING))
    kept = np.maximum(between / (between + errors), alone) * (counts > 0) * long_enough
    doubts = np.where(counts > 0, kept * errors, between) * long_enough
    effects = np.where(long_enough, kept * means, start)
    return _SeasonFit(effects, doubts, kept.sum(axis=0) / total.clip(1))


def _variances(
    squares: np.ndarray,
    inverses: np.ndarray,
    there: np.ndarray,
    noise: np.ndarray,
    freedom: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each series' true variance, that of one record, and the degrees of freedom.

    Records that come in baskets vary more than `noise`, which a regression on the counts shows.
    Variances are drawn towards those of the other series, as far as those agree (Smyth 2004).
    """
    usual = _means(inverses, there).clip(_ROUNDING)
    total = np.maximum(_means(squares, there), noise * usual) + _ROUNDING
    if (learnt := freedom > _CLEAR).sum() > 1:
        prior = np.median((total - noise * usual)[learnt]) + noise * usual + _ROUNDING
        ratios = np.log(total / prior)
        scatter = np.mean(ratios[learnt] ** 2 - 2 / freedom[learnt])
        borrowed = min(2 / max(scatter, 2 / _MOST_BORROWED), 2 * learnt.sum())
        total = prior * np.exp(ratios * freedom / (freedom + borrowed))
        freedom = freedom + borrowed
    gaps = inverses - usual
    slopes = _means(gaps * squares, there) / (_means(gaps**2, there) + 1e-9 * usual**2)
    per_record = np.maximum(np.minimum(slopes, total / usual), noise)
    return np.maximum(total - per_record * usual, 0), per_record, freedom


def _without_tail(sizes: np.ndarray, far: int, steps: int) -> np.ndarray:
    """Scores drawn in, if more of the past `steps` lay `far` out on their side than normal ones do.

    The tail is Tukey's `z exp(h (z² - 1) / 2)`, and is taken one standard error short.
    """
    from scipy.special import ndtri

    normal = np.clip(-ndtri((far - np.sqrt(far)) / max(steps, 1)), 1.5, _TAIL_SCORE)
    h = 2 * np.log(_TAIL_SCORE / normal) / (normal**2 - 1)
    grid = np.linspace(1, 40, 400)
    logs = np.log(grid) + h * (grid**2 - 1) / 2
    return np.minimum(sizes, np.interp(np.log(sizes.clip(1)), logs, grid))
