"""The evidence for a lasting step in a series of numbers.

This is intervention analysis in a structural model (Box and Tiao 1975; Harvey and Durbin 1986). A
series is a level, perhaps a trend, white noise and a first-order autoregression. Its likelihoods
with and without a step are averaged over all that is unknown, and their ratio is a Bayes factor.
"""

from __future__ import annotations

import math
from itertools import product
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
#: Two sides are equally noisy unless their variances differ by more than this factor.
_ALIKE = 1.6
#: A side with no noise at all must not make the other vanish in rounding.
_LEAST_TRUST = 1e-4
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


class Scan(NamedTuple):
    """Stretches by signals: the likeliest place of a step in white noise, and its F ratio.

    `widths` adds up the likelihoods of all places, relative to that one.
    """

    places: np.ndarray
    scores: np.ndarray
    widths: np.ndarray


def scan(tracks: Tracks, starts: np.ndarray, stops: np.ndarray, shortest: int) -> Scan:
    shape = len(starts), len(tracks.values)
    found = Scan(np.zeros(shape, np.int64), np.zeros(shape), np.ones(shape))
    _scan(tracks, starts, stops, shortest, np.empty((2, (stops - starts).max(initial=0))), found)
    return found


@kernel
def _scan(
    tracks: Tracks,
    starts: np.ndarray,
    stops: np.ndarray,
    shortest: int,
    gains: np.ndarray,
    found: Scan,
) -> None:
    """Weighted least squares of a step at each place, beside a level alone and beside a line."""
    for k in range(len(starts)):
        for signal in range(len(tracks.values)):
            y = tracks.values[signal, starts[k] : stops[k]]
            w = tracks.precisions[signal, starts[k] : stops[k]]
            times = tracks.slots[starts[k] : stops[k]]
            count = total = mean = centre = 0.0
            for t in range(len(y)):
                count += w[t] > 0
                total += w[t]
                mean += w[t] * y[t]
                centre += w[t] * times[t]
            if count < 4:
                continue
            mean /= total
            centre /= total
            yy = ty = tt = 0.0
            for t in range(len(y)):
                yy += w[t] * (y[t] - mean) ** 2
                ty += w[t] * (y[t] - mean) * (times[t] - centre)
                tt += w[t] * (times[t] - centre) ** 2
            seen = weight = y_sum = t_sum = best_flat = best_sloped = 0.0
            for t in range(len(y)):  # the sums are of the rows before t
                gains[0, t] = gains[1, t] = 0.0
                if w[t] > 0 and shortest <= seen <= count - shortest:
                    length = weight * (total - weight) / total
                    gains[0, t] = y_sum**2 / length
                    gains[1, t] = (y_sum - t_sum * ty / tt) ** 2 / (length - t_sum**2 / tt)
                    best_flat = max(best_flat, gains[0, t])
                    best_sloped = max(best_sloped, gains[1, t])
                seen += w[t] > 0
                weight += w[t]
                y_sum += w[t] * (y[t] - mean)
                t_sum += w[t] * (times[t] - centre)
            flat = max((yy - best_flat) / count, _ROUNDING)
            sloped = max((yy - ty**2 / tt - best_sloped) / count, _ROUNDING)
            has_trend = count * math.log(flat / sloped) > _TREND_COST
            best = best_sloped if has_trend else best_flat
            noise = sloped if has_trend else flat
            found.scores[k, signal] = best / noise
            width = 0.0
            for t in range(len(y) if best > noise else 0):
                loss = (best - gains[int(has_trend), t]) / noise / 2
                if loss == 0:
                    found.places[k, signal] = starts[k] + t
                if loss < 5:
                    width += math.exp(-loss)
            found.widths[k, signal] = max(width, 1.0)


def log_factors(tracks: Tracks, steps: np.ndarray) -> np.ndarray:
    """The log Bayes factor of each step: a line of a signal, a start, the step's row and a stop."""
    from scipy.special import logsumexp

    if not len(steps):
        return np.empty(0)
    kinds = _NOISES.shape[1]
    products = np.zeros((len(steps), 5, 5, kinds))
    log_volumes = np.zeros((len(steps), kinds))
    counts, trusts = np.zeros((2, len(steps), 1))
    _whiten(tracks, steps, _NOISES, np.ones((14, kinds)), products, log_volumes, counts, trusts)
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
        log_likelihoods(*_integrated(*trend, size * noise / trusts)) + math.log(p * q)
        for (trend, p), (size, q) in product(trends, _STEP_VARIANCES.items())
    ]
    return logsumexp(np.hstack(within), axis=1) - logsumexp(np.hstack(without), axis=1)


def _integrated(
    products: np.ndarray, log_weights: np.ndarray, variance: np.ndarray | float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Sweep out the first regressor, under a normal prior or, with None, a flat one."""
    pivot = products[:, 0, 0] + (0 if variance is None else 1 / variance)
    along = products[:, 0, 1:]
    rest = products[:, 1:, 1:] - along[:, :, None] * (along / pivot[:, None])[:, None]
    return rest, log_weights - np.log(pivot * (1 if variance is None else variance)) / 2


@inlined
def _trust_in_shorter(values: np.ndarray, precisions: np.ndarray, at: int) -> float:
    """What the shorter side weighs: less than 1 if it is noisier, lest a burst pass for a step."""
    before = after = _ROUNDING
    for t in range(1, len(values)):
        move = (values[t] - values[t - 1]) ** 2 / (1 / precisions[t] + 1 / precisions[t - 1])
        before += move / (at - 1) if t < at else 0.0
        after += move / (len(values) - at - 1) if t > at else 0.0
    ratio = after / before if 2 * at < len(values) else before / after
    return min(max(_ALIKE * ratio, _LEAST_TRUST), 1.0)


@inlined
def _add_logs(volumes: np.ndarray, log_volumes: np.ndarray) -> None:
    for m in range(len(volumes)):
        log_volumes[m] += math.log(volumes[m]) / 2
        volumes[m] = 1.0


@kernel
def _whiten(
    tracks: Tracks,
    steps: np.ndarray,
    noises: np.ndarray,
    state: np.ndarray,
    products: np.ndarray,
    log_volumes: np.ndarray,
    counts: np.ndarray,
    trusts: np.ndarray,
) -> None:
    """For each kind of noise, a Kalman filter gives the generalised least squares products of a
    constant, the bias, a trend, the step and the values. Only the upper triangle is filled.
    """
    kinds = noises.shape[1]
    filtered = state[:5]
    innovations = state[5:10]
    variance, kept, weights, volumes = state[10], state[11], state[12], state[13]
    for k in range(len(steps)):
        signal, start, at, stop = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3]
        y = tracks.values[signal]
        precisions = tracks.precisions[signal]
        trust = _trust_in_shorter(y[start:stop], precisions[start:stop], at - start)
        trusts[k, 0] = trust
        span = max(tracks.slots[stop - 1] - tracks.slots[start], 1)
        previous = -1
        for t in range(start, stop):
            if precisions[t] == 0:
                continue
            counts[k, 0] += 1
            wait = max(tracks.slots[t] - tracks.slots[previous], 1)
            for m in range(kinds):
                kept[m] = noises[0, m] if wait == 1 else noises[0, m] ** wait
            if previous < 0:
                for m in range(kinds):
                    kept[m] = 0.0
                    variance[m] = 0.0
                    for i in range(5):
                        filtered[i, m] = 0.0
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
            scale = trust if t == at or (t < at) == (2 * at < start + stop) else 1.0
            for i in range(5):
                for m in range(kinds):
                    innovations[i, m] = row[i] - kept[m] * filtered[i, m]
                    filtered[i, m] = row[i] - white * weights[m] * innovations[i, m]
                for j in range(i + 1):
                    for m in range(kinds):
                        products[k, j, i, m] += (
                            scale * weights[m] * innovations[i, m] * innovations[j, m]
                        )
        _add_logs(volumes, log_volumes[k])
