"""The evidence for a lasting step in a series of numbers, against noise that may be autocorrelated.

The noise is white, plus a first-order autoregression. Its persistence and size are unknown, so the
likelihoods with and without the step are both averaged over a grid of them. Their ratio is a Bayes
factor. Its mean is 1 if nothing changed, so its inverse bounds the p-value.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel

#: The prior chance that the noise is white.
_WHITE = 0.7


def _noises() -> np.ndarray:
    """Rows of persistence, of variance over that of the white part, and of prior weight."""
    persistences = {0.4: 0.3, 0.7: 0.3, 0.88: 0.25, 0.96: 0.1, 0.995: 0.05}
    sizes = {0.15: 0.25, 0.7: 0.3, 4.0: 0.25, 50.0: 0.2}
    grid = [(a, b, (1 - _WHITE) * u * v) for a, u in persistences.items() for b, v in sizes.items()]
    return np.array([(0.0, 0.0, _WHITE), *grid]).T.copy()


_NOISES = _noises()
#: The prior variances of a step, over that of the noise. They are equally likely.
_STEP_SIZES = np.array([0.5, 8.0, 500.0])
#: Values have a variance near 1, so that squares below this are rounding.
_ROUNDING = 1e-12
#: Two sides are equally noisy unless their variances differ by more than this factor.
_ALIKE = 1.3


class Signals(NamedTuple):
    """Traits by steps: their values, and their white noise's precision. And each step's wait."""

    values: np.ndarray
    precisions: np.ndarray
    waits: np.ndarray

    def log_factor(self, trait: int, start: int, at: int, stop: int) -> float:
        """The log Bayes factor for a step at `at`, from the steps `start:stop`."""
        rows, state = slice(start, stop), np.zeros((13, _NOISES.shape[1]))
        series = self.values[trait, rows], self.precisions[trait, rows], self.waits[rows]
        return _log_factor(*series, at - start, _NOISES, _STEP_SIZES, state)

    def in_blocks(
        self, trait: int, start: int, at: int, stop: int, size: float
    ) -> tuple[Signals, int]:
        """One trait's means over runs of `size` waits, and which of them starts at `at`."""
        times = self.waits[start:stop].cumsum()
        used, blocks = np.unique((times - times[at - start]) // size, return_inverse=True)
        weights = self.precisions[trait, start:stop]
        means = np.bincount(blocks, weights * self.values[trait, start:stop]) / np.bincount(
            blocks, weights
        )
        waits = np.diff(used, prepend=used[0] - 1)
        return Signals(means[None], np.ones((1, len(used))), waits), int(blocks[at - start])

    def scan(self, stretches: np.ndarray, shortest: int) -> tuple[np.ndarray, np.ndarray]:
        """For each stretch and trait: the best place for a step, and its F against white noise."""
        shape = len(stretches), len(self.values)
        places, scores = np.zeros(shape, np.int64), np.zeros(shape)
        _scan(self.values, self.precisions, stretches, shortest, places, scores)
        return places, scores

    def profiles(self, start: int, stop: int, shortest: int) -> np.ndarray:
        """Traits by places from `start + shortest`: twice the log likelihood of a step there."""
        values, weights = self.values[:, start:stop], self.precisions[:, start:stop]
        before, places = weights.cumsum(axis=1), slice(shortest - 1, stop - start - shortest)
        total = before[:, -1:]
        values = values - (weights * values).sum(axis=1, keepdims=True) / total
        sums, before = (weights * values).cumsum(axis=1)[:, places], before[:, places]
        gains = sums**2 * total / (before * (total - before))
        squares = (weights * values**2).sum(axis=1, keepdims=True)
        noise = (squares - gains.max(axis=1, keepdims=True)) / (stop - start)
        return gains / np.maximum(noise, _ROUNDING)


@kernel
def _scan(
    values: np.ndarray,
    precisions: np.ndarray,
    stretches: np.ndarray,
    shortest: int,
    places: np.ndarray,
    scores: np.ndarray,
) -> None:
    for k in range(len(stretches)):
        start, stop = stretches[k, 0], stretches[k, 1]
        for trait in range(len(values)):
            y, w = values[trait, start:stop], precisions[trait, start:stop]
            total = mean = squares = 0.0
            for t in range(len(y)):
                total, mean = total + w[t], mean + w[t] * y[t]
                squares += w[t] * y[t] * y[t]
            mean /= total
            before, deviation, best, place = 0.0, 0.0, 0.0, shortest
            for t in range(len(y) - shortest):
                before, deviation = before + w[t], deviation + w[t] * (y[t] - mean)
                if t + 1 >= shortest and deviation**2 > best * before * (total - before):
                    best, place = deviation**2 / (before * (total - before)), t + 1
            noise = (squares - total * (mean * mean + best)) / len(y)
            places[k, trait], scores[k, trait] = start + place, best * total / max(noise, _ROUNDING)


@inlined
def _trust_in_shorter(values: np.ndarray, precisions: np.ndarray, at: int) -> float:
    """What the shorter side weighs: less than 1 if it is noisier, lest a burst pass for a step."""
    before = after = _ROUNDING
    for t in range(1, len(values)):
        move = (values[t] - values[t - 1]) ** 2 / (1 / precisions[t] + 1 / precisions[t - 1])
        before += move / (at - 1) if t < at else 0.0
        after += move / (len(values) - at - 1) if t > at else 0.0
    return min(1.0, _ALIKE * (after / before if 2 * at < len(values) else before / after))


@kernel
def _log_factor(
    values: np.ndarray,
    precisions: np.ndarray,
    waits: np.ndarray,
    at: int,
    noises: np.ndarray,
    step_sizes: np.ndarray,
    state: np.ndarray,
) -> float:
    """A Kalman filter for each noise whitens a constant `c`, the step `s` and the values `y`.

    The level and the noise's scale have flat priors, and are integrated out in closed form.
    """
    variance, c_seen, s_seen, y_seen = state[0], state[1], state[2], state[3]
    cc, cs, cy, ss, sy, yy = state[4], state[5], state[6], state[7], state[8], state[9]
    product, log_product, kept, count = state[10], state[11], state[12], noises.shape[1]
    for m in range(count):
        variance[m], product[m] = noises[1, m], 1.0
    short_first, trust = 2 * at < len(values), _trust_in_shorter(values, precisions, at)
    for t in range(len(values)):
        white, step, value = 1 / precisions[t], 1.0 if t >= at else 0.0, values[t] - values[0]
        scale = trust if t == at or (t < at) == short_first else 1.0
        if t == 0 or waits[t] != waits[t - 1]:
            for m in range(count):
                kept[m] = noises[0, m] ** waits[t]
        for m in range(count):
            keep = kept[m]
            prior = noises[1, m] + keep * keep * (variance[m] - noises[1, m])
            c, s, y = 1 - keep * c_seen[m], step - keep * s_seen[m], value - keep * y_seen[m]
            weight = 1 / (prior + white)
            left = white * weight
            c_seen[m], s_seen[m], y_seen[m] = 1 - left * c, step - left * s, value - left * y
            variance[m] = prior * left
            product[m], weight = product[m] * weight, weight * scale
            cc[m] += weight * c * c
            cs[m] += weight * c * s
            cy[m] += weight * c * y
            ss[m] += weight * s * s
            sy[m] += weight * s * y
            yy[m] += weight * y * y
        if t % 32 == 31 or t == len(values) - 1:
            for m in range(count):
                log_product[m], product[m] = log_product[m] + math.log(product[m]), 1.0
    without = within = -np.inf
    power, floor = (len(values) - 1) / 2, _ROUNDING * len(values)
    for m in range(count):
        common = math.log(noises[2, m]) + (log_product[m] - math.log(cc[m])) / 2
        squares = max(yy[m] - cy[m] ** 2 / cc[m], 0.0) + floor / (1 + noises[1, m])
        along, length = sy[m] - cs[m] * cy[m] / cc[m], ss[m] - cs[m] ** 2 / cc[m]
        without = np.logaddexp(without, common - power * math.log(squares))
        for size in step_sizes:
            spread = size * (1 + noises[1, m]) / trust
            rest = squares - along**2 / (length + 1 / spread)
            own = common - math.log1p(spread * length) / 2 - power * math.log(rest)
            within = np.logaddexp(within, own - math.log(len(step_sizes)))
    return within - without
