"""Traits made ready for tests: without their seasons and wild steps, and each step weighed."""

from __future__ import annotations

import numpy as np

from pdsymbolic.time.evidence import Signals

_FEWEST_CYCLES = 3
#: A season is removed if chance would give one so strong less often than this.
_SEASON_CHANCE = 0.01
#: Steps further than this many deviations from their neighbours' median are drawn in.
_WILD = 4.0
_MOST_WILD = 0.04  # of the moves from step to step


def signals_of(
    values: np.ndarray, counts: np.ndarray | None, slots: np.ndarray, periods: list[int], size: int
) -> Signals:
    """Every trait must vary. Runs of `size` steps are never taken for wild."""
    values = values - values.mean(axis=1, keepdims=True)
    values /= abs(values).max(axis=1, keepdims=True)
    for period in periods:
        if period > 1 and slots[-1] - slots[0] + 1 >= _FEWEST_CYCLES * period:
            _remove_season(values, slots, period)
    variances = _variances(values, counts)
    if reach := min(size - 1, 3):
        usual = _running_medians(values, reach)
        deviations = np.sqrt(variances)
        moves = abs(np.diff(values)) / np.sqrt(variances[:, 1:] + variances[:, :-1])
        # The share of a rare category jumps often and far, and those jumps are its whole mean.
        common = np.quantile(moves, 1 - _MOST_WILD, axis=1, method="lower")
        limits = np.maximum(_WILD * 1.25 * moves.mean(axis=1), 2 * common)[:, None] * deviations
        values = values.clip(usual - limits, usual + limits)
    return Signals(values, 1 / variances, np.maximum(np.diff(slots, prepend=slots[0]), 1.0))


def _running_medians(values: np.ndarray, reach: int) -> np.ndarray:
    """By a sorting network on whole vectors, which is far quicker than a median for each step."""
    padded = np.pad(values, [(0, 0), (reach, reach)], "reflect")
    lanes = [padded[:, k : k + values.shape[1]] for k in range(2 * reach + 1)]
    for last in range(2 * reach, reach - 1, -1):
        for k in range(last):
            lanes[k : k + 2] = np.minimum(*lanes[k : k + 2]), np.maximum(*lanes[k : k + 2])
    return lanes[reach]


def _remove_season(values: np.ndarray, slots: np.ndarray, period: int) -> None:
    """A season is the mean at each phase of the values less the mean of the cycle around them."""
    from scipy.special import fdtrc

    firsts = (slots - period // 2).clip(slots[0], slots[-1] - period + 1)
    starts, stops = (np.searchsorted(slots, firsts + side) for side in (0, period))
    _, phases, sizes = np.unique(slots % period, return_inverse=True, return_counts=True)
    between, within = len(sizes) - 1, len(slots) - len(sizes) - len(slots) // period
    if min(between, within) < 1:
        return
    for own in values:
        sums = np.append(0, own.cumsum())
        rest = own - (sums[stops] - sums[starts]) / (stops - starts)
        season = (np.bincount(phases, rest) / sizes)[phases]
        ratio = season.var() / between / max((rest - season).var() / within, 1e-300)
        if fdtrc(between, within, ratio) < _SEASON_CHANCE:
            own -= season


def _variances(values: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
    """Each step's white noise, with a mean of 1: partly constant, and partly as `1 / count`."""
    if counts is None or np.ptp(counts) == 0:
        return np.ones(values.shape)
    sampling = 1 / counts / (1 / counts).mean()
    forms = np.array([1 - share + share * sampling for share in (1, 0.99, 0.9, 0.6, 0.2, 0)])
    pairs = forms[:, 1:] + forms[:, :-1]
    # By the likelihood of the moves, which a change disturbs only once. Laplace's withstands wild
    # steps, and Gauss's sees the noise of rare shares; the one that finds more sampling decides.
    moves, volumes = abs(np.diff(values)), np.log(pairs).mean(axis=1) / 2
    costs = [np.log(moves**p @ pairs.T ** (-p / 2) + 1e-300) / p + volumes for p in (1, 2)]
    return forms[np.argmin(costs, axis=2).min(axis=0)]
