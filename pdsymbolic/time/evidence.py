"""The evidence for a lasting step in a series of numbers.

This is intervention analysis in a structural model (Box and Tiao 1975; Harvey and Durbin 1986). A
series is a level, perhaps a trend, white noise and a first-order autoregression. Its likelihoods
with and without a step are averaged over all that is unknown, and their ratio is a Bayes factor.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel

# The priors, as {value: probability}. Variances are relative to that of the noise.
_WHITE = 0.7
_PERSISTENCES = {0.4: 0.3, 0.7: 0.3, 0.88: 0.25, 0.96: 0.1, 0.995: 0.05}
_AUTOREGRESSION_VARIANCES = {0.15: 0.25, 0.7: 0.3, 4.0: 0.25, 50.0: 0.2}
_RISE_VARIANCES = {1e-9: 0.96, 100.0: 0.02, 1e5: 0.02}
_STEP_VARIANCES = {1.0: 0.2, 8.0: 0.7, 500.0: 0.1}

#: Three rows: the persistence, the variance and the probability of each kind of noise.
_NOISES = np.column_stack(
    [(0.0, 0.0, _WHITE)]
    + [
        (persistence, variance, (1 - _WHITE) * p * q)
        for persistence, p in _PERSISTENCES.items()
        for variance, q in _AUTOREGRESSION_VARIANCES.items()
    ]
)
#: Values have a variance near 1, so that squares below this are rounding.
_ROUNDING = 1e-12
#: The variance of a step is raised for unequal noise only beyond this factor, which chance gives.
_ALIKE = 1.6
#: What a trend costs in a scan, in twice the log likelihood; about what the prior makes it cost.
_TREND_COST = 12.0


class Tracks(NamedTuple):
    """Signals by rows: their values, and the precision of their white noise, 0 for no value.

    `biases` has, for each row, how far a statistic of so few records may be off.
    """

    values: np.ndarray
    precisions: np.ndarray
    slots: np.ndarray
    biases: np.ndarray


class Steps(NamedTuple):
    """Each step is in one of the `signals`, at the row `at` of the stretch `starts:stops`."""

    signals: np.ndarray
    starts: np.ndarray
    at: np.ndarray
    stops: np.ndarray

    def take(self, kept: np.ndarray) -> Steps:
        return Steps(*(field[kept] for field in self))


def likeliest_steps(
    tracks: Tracks, starts: np.ndarray, stops: np.ndarray, shortest: int
) -> tuple[Steps, np.ndarray]:
    """The step of each stretch that has the highest F ratio in white noise, and that ratio."""
    steps = Steps(np.zeros_like(starts), starts, starts.copy(), stops)
    ratios = np.zeros(len(starts))
    _scan(tracks, shortest, steps, ratios)
    return steps, ratios


@kernel
def _scan(tracks: Tracks, shortest: int, steps: Steps, ratios: np.ndarray) -> None:
    for k in range(len(ratios)):
        rows = slice(steps.starts[k], steps.stops[k])
        for signal in range(len(tracks.values)):
            y = tracks.values[signal, rows]
            w = tracks.precisions[signal, rows]
            place, ratio = _least_squares_step(y, w, tracks.slots[rows], shortest)
            if ratio > ratios[k]:
                ratios[k] = ratio
                steps.signals[k] = signal
                steps.at[k] = steps.starts[k] + place


@inlined
def _least_squares_step(
    y: np.ndarray, w: np.ndarray, times: np.ndarray, shortest: int
) -> tuple[int, float]:
    """The place and F ratio of the best step: beside a level alone, or beside a line."""
    count = total = mean = centre = 0.0
    for t in range(len(y)):
        count += w[t] > 0
        total += w[t]
        mean += w[t] * y[t]
        centre += w[t] * times[t]
    if count < 4:
        return 0, 0.0
    mean /= total
    centre /= total
    yy = ty = tt = 0.0
    for t in range(len(y)):
        yy += w[t] * (y[t] - mean) ** 2
        ty += w[t] * (y[t] - mean) * (times[t] - centre)
        tt += w[t] * (times[t] - centre) ** 2
    seen = weight = y_sum = t_sum = flat_gain = sloped_gain = 0.0
    flat_place = sloped_place = 0
    for t in range(len(y)):  # the sums are of the rows before t
        if w[t] > 0 and shortest <= seen <= count - shortest:
            step_squares = weight * (total - weight) / total
            flat = y_sum**2 / step_squares
            sloped = (y_sum - t_sum * ty / tt) ** 2 / (step_squares - t_sum**2 / tt)
            flat_place = t if flat > flat_gain else flat_place
            sloped_place = t if sloped > sloped_gain else sloped_place
            flat_gain = max(flat_gain, flat)
            sloped_gain = max(sloped_gain, sloped)
        seen += w[t] > 0
        weight += w[t]
        y_sum += w[t] * (y[t] - mean)
        t_sum += w[t] * (times[t] - centre)
    flat_noise = max((yy - flat_gain) / count, _ROUNDING)
    sloped_noise = max((yy - ty**2 / tt - sloped_gain) / count, _ROUNDING)
    if count * math.log(flat_noise / sloped_noise) > _TREND_COST:
        return sloped_place, sloped_gain / sloped_noise
    return flat_place, flat_gain / flat_noise


def log_factors(tracks: Tracks, steps: Steps) -> np.ndarray:
    """The log Bayes factor of each step."""
    from scipy.special import logsumexp

    if not (count := len(steps.at)):
        return np.empty(0)
    kinds = _NOISES.shape[1]
    products = np.zeros((count, 5, 5, kinds))
    log_volumes = np.zeros((count, kinds))
    counts = np.zeros((count, 1))
    excess = np.empty(count)
    _whiten(tracks, steps, _NOISES, np.ones((14, kinds)), products, log_volumes, counts, excess)
    noise = 1 + _NOISES[1]
    level = _integrated(products, log_volumes + np.log(_NOISES[2]), None)
    biased = _integrated(*level, 1.0)

    def log_likelihoods(products: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """With the noise's scale integrated out too, under Jeffreys' prior."""
        squares = np.maximum(products[:, -1, -1], 0) + _ROUNDING * counts / noise
        return log_weights - (counts - 1) / 2 * np.log(squares)

    trends = [(_integrated(*biased, size * noise), p) for size, p in _RISE_VARIANCES.items()]
    without = [log_likelihoods(*trend) + math.log(p) for trend, p in trends]
    within = [
        log_likelihoods(*_integrated(*trend, size * noise)) + math.log(p * q)
        for trend, p in trends
        for size, q in _STEP_VARIANCES.items()
    ]
    factors = logsumexp(np.hstack(within), axis=1) - logsumexp(np.hstack(without), axis=1)
    # A burst of noise, or one spike among constant values, must not pass for a step.
    return np.minimum(factors, factors / np.maximum(excess / _ALIKE, 1))


def _integrated(
    products: np.ndarray, log_weights: np.ndarray, variance: np.ndarray | float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Sweep out the first regressor, under a normal prior or, with None, a flat one."""
    pivot = products[:, 0, 0] + (0 if variance is None else 1 / variance)
    along = products[:, 0, 1:]
    rest = products[:, 1:, 1:] - along[:, :, None] * (along / pivot[:, None])[:, None]
    return rest, log_weights - np.log(pivot * (1 if variance is None else variance)) / 2


@inlined
def _excess_variance(values: np.ndarray, precisions: np.ndarray, at: int) -> float:
    """Welch's variance of a step over the pooled one. Each side's moves show its noise."""
    before = after = _ROUNDING
    for t in range(1, len(values)):
        move = (values[t] - values[t - 1]) ** 2 / (1 / precisions[t] + 1 / precisions[t - 1])
        before += move if t < at else 0.0
        after += move if t > at else 0.0
    odds = at / (len(values) - at)
    return (before / odds + after * odds) / (before + after)


@inlined
def _add_logs(volumes: np.ndarray, log_volumes: np.ndarray) -> None:
    for m in range(len(volumes)):
        log_volumes[m] += math.log(volumes[m]) / 2
        volumes[m] = 1.0


@kernel
def _whiten(
    tracks: Tracks,
    steps: Steps,
    noises: np.ndarray,
    state: np.ndarray,
    products: np.ndarray,
    log_volumes: np.ndarray,
    counts: np.ndarray,
    excess: np.ndarray,
) -> None:
    """For each kind of noise, a Kalman filter gives the generalised least squares products of a
    constant, the bias, a trend, the step and the values. Only the upper triangle is filled.
    """
    kinds = noises.shape[1]
    filtered = state[:5]
    innovations = state[5:10]
    variance, kept, weights, volumes = state[10], state[11], state[12], state[13]
    for k in range(len(counts)):
        start, at, stop = steps.starts[k], steps.at[k], steps.stops[k]
        y = tracks.values[steps.signals[k]]
        precisions = tracks.precisions[steps.signals[k]]
        excess[k] = _excess_variance(y[start:stop], precisions[start:stop], at - start)
        span = max(tracks.slots[stop - 1] - tracks.slots[start], 1)
        previous = start
        filtered[:] = 0.0
        for m in range(kinds):
            variance[m] = noises[1, m]
        for t in range(start, stop):
            if precisions[t] == 0:
                continue
            counts[k, 0] += 1
            wait = max(tracks.slots[t] - tracks.slots[previous], 1)
            for m in range(kinds):
                kept[m] = noises[0, m] if wait == 1 else noises[0, m] ** wait
            previous = t
            white = 1 / precisions[t]
            for m in range(kinds):
                prior = noises[1, m] + kept[m] ** 2 * (variance[m] - noises[1, m])
                weights[m] = 1 / (prior + white)
                variance[m] = prior * white * weights[m]
                volumes[m] *= weights[m]
            if counts[k, 0] % 16 == 0:  # before the product underflows
                _add_logs(volumes, log_volumes[k])
            time = (tracks.slots[t] - tracks.slots[start]) / span
            row = 1.0, tracks.biases[t], time, 1.0 * (t >= at), y[t] - y[at]
            for i in range(5):
                for m in range(kinds):
                    innovations[i, m] = row[i] - kept[m] * filtered[i, m]
                    filtered[i, m] = row[i] - white * weights[m] * innovations[i, m]
                for j in range(i + 1):
                    for m in range(kinds):
                        products[k, j, i, m] += weights[m] * innovations[i, m] * innovations[j, m]
        _add_logs(volumes, log_volumes[k])
