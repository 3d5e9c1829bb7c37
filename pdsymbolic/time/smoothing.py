"""Exponential smoothing of series of vectors, with a trend and a share of the last error.

These are Holt's (1957) method, Gardner and McKenzie's (1985) damping, and Chatfield's (1978)
correction for autocorrelated errors. The gains start as those of least squares, so no first state
has to be estimated. One set of parameters serves all coordinates of a series.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel

_MOST_CARRIED = 0.98
#: The share of an error to carry starts at 0, as if so many steps had shown no autocorrelation.
_PRIOR_STEPS = 2


class Smoother(NamedTuple):
    """A `rate` of 0 gives the mean of all earlier steps, or their line; 1 gives the last step."""

    rate: float
    carries: float = 0.0  # 1 to add a share of the last error, learnt by least squares
    damping: float = 0.0  # what a step keeps of the slope; 0 for no trend
    slope_rate: float = 0.0  # 0 for the mean slope of the whole past


class VectorSeries(NamedTuple):
    """Series `i` is the rows `offsets[i]:offsets[i + 1]`, at their `slots`."""

    offsets: np.ndarray
    slots: np.ndarray
    values: np.ndarray


class Trials(NamedTuple):
    """For each row, as the last one known: some later vectors, and how many slots `ahead` they are.

    A row whose `ahead` is 0 is not tried.
    """

    ahead: np.ndarray
    truths: np.ndarray


def trial_errors(
    series: VectorSeries, smoother: Smoother, trials: Trials
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean error on its trials, and the share of an error that each series carries."""
    errors = np.zeros(len(series.slots))
    carried = np.zeros(len(series.offsets) - 1)
    state = np.empty((3, series.values.shape[1]))
    _try(series, np.array(smoother, float), trials, state, errors, carried)
    return errors, carried


def extrapolated(
    series: VectorSeries, smoothers: np.ndarray, carried: np.ndarray, ahead: np.ndarray
) -> np.ndarray:
    """Series by steps by coordinates. Each series has its row of `smoothers` and of `ahead`."""
    width = series.values.shape[1]
    out = np.zeros((*ahead.shape, width))
    _extrapolate(series, smoothers, carried, ahead, np.empty((3, width)), out)
    return out


@inlined
def _slopes_in(steps: int, damping: float) -> float:
    """How many of today's slope the level gains in so many steps."""
    return steps if damping == 1 else damping * (1 - damping**steps) / (1 - damping)


@inlined
def _errors_in(steps: int, rate: float, carried: float) -> float:
    """How many of the last error a forecast gains: each expected error also moves the level."""
    return carried**steps + rate * (carried - carried**steps) / (1 - carried)


@inlined
def _observe(
    series: VectorSeries, first: int, row: int, smoother: np.ndarray, state: np.ndarray
) -> tuple[float, float]:
    """Update the level, slope and error. Give the error's square, and its product with the last."""
    seen = row - first
    if seen == 0:
        for k in range(state.shape[1]):
            state[0, k] = series.values[row, k]
            state[1, k] = 0.0
            state[2, k] = 0.0
        return 0.0, 0.0
    rate, damping = smoother[0], smoother[2]
    wait = max(series.slots[row] - series.slots[row - 1], 1)
    gain = max(rate, 1 / (seen + 1))
    slope_gain = 0.0
    if damping > 0:
        pairs = (seen + 1) * (seen + 2)
        gain = max(rate, (4 * seen + 2) / pairs)
        slope_gain = max(smoother[3], rate / seen, 6 / pairs) / wait
    slopes = _slopes_in(wait, damping)
    kept = damping**wait
    square = 0.0
    product = 0.0
    for k in range(state.shape[1]):
        expected = state[0, k] + slopes * state[1, k]
        error = series.values[row, k] - expected
        square += error * error
        product += error * state[2, k]
        state[0, k] = expected + gain * error
        state[1, k] = kept * state[1, k] + slope_gain * error
        state[2, k] = error
    return square, product


@kernel
def _try(
    series: VectorSeries,
    smoother: np.ndarray,
    trials: Trials,
    state: np.ndarray,
    errors: np.ndarray,
    carried: np.ndarray,
) -> None:
    leads = trials.ahead.shape[1]
    for i in range(len(carried)):
        first = series.offsets[i]
        products = lagged_squares = squares = last_square = 0.0
        for row in range(first, series.offsets[i + 1]):
            square, product = _observe(series, first, row, smoother, state)
            if row > first and series.slots[row] - series.slots[row - 1] <= 1:
                products += product
                lagged_squares += last_square
            squares += square
            last_square = square
            if smoother[1] > 0 and squares > 0:
                share = products / (lagged_squares + _PRIOR_STEPS * squares / (row - first + 1))
                carried[i] = min(max(share, -_MOST_CARRIED), _MOST_CARRIED)
            for lead in range(leads if trials.ahead[row, 0] else 0):
                slopes = _slopes_in(trials.ahead[row, lead], smoother[2])
                carries = _errors_in(trials.ahead[row, lead], smoother[0], carried[i])
                total = 0.0
                for k in range(state.shape[1]):
                    guess = state[0, k] + slopes * state[1, k] + carries * state[2, k]
                    total += (trials.truths[row, lead, k] - guess) ** 2
                errors[row] += math.sqrt(total) / leads


@kernel
def _extrapolate(
    series: VectorSeries,
    smoothers: np.ndarray,
    carried: np.ndarray,
    ahead: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(carried)):
        for row in range(series.offsets[i], series.offsets[i + 1]):
            _observe(series, series.offsets[i], row, smoothers[i], state)
        for step in range(ahead.shape[1]):
            slopes = _slopes_in(ahead[i, step], smoothers[i, 2])
            carries = _errors_in(ahead[i, step], smoothers[i, 0], carried[i])
            for k in range(state.shape[1]):
                out[i, step, k] = state[0, k] + slopes * state[1, k] + carries * state[2, k]
