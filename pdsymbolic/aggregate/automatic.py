"""Choose shared bins that keep a column's distribution.

Dynamic programming picks, from candidate edges, those that put values closest to the centres of
their bins. A second run around the first answer trades a little of that for round numbers.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.aggregate.survey import MAX_BINS, Buckets

_MOST_SPIKES = 6
_CANDIDATES = 96
#: A bin whose mean is off its centre shifts every group's mean, so that error counts extra.
_BIAS_PENALTY = 4.0
_THIN, _THIN_BOOST = 0.01, 10
#: One digit fewer in an edge is worth this share of an average bin's error.
_DIGIT_PENALTY = 0.08


MOST_POINTS = 32


def automatic_edges(buckets: Buckets, most_points: int = MOST_POINTS) -> np.ndarray:
    """At most `MAX_BINS` bins; or, for that few distinct values, a point mass on each."""
    if len(buckets.low) <= MAX_BINS:
        return np.repeat(buckets.low, 2)
    spiked = _spikes(buckets)
    spikes = buckets.low[spiked]
    required = np.unique([buckets.low[0], *spikes, buckets.high[-1]])
    body = buckets.select(~spiked)
    chooser = _Chooser(body, required, MAX_BINS - len(spikes))
    rough, error = chooser.best(_spread_candidates(body), np.zeros_like)
    price = _DIGIT_PENALTY * error / MAX_BINS
    edges, _ = chooser.best(_nearby_candidates(rough), lambda e: price * _digits(e, rough))
    return np.sort(np.append(edges, spikes))


def _spikes(buckets: Buckets) -> np.ndarray:
    """Single values that are very common, or common and far more so than their neighbours."""
    shares = np.where(buckets.low == buckets.high, buckets.shares(), 0)
    least = np.full(len(shares), 0.02)
    least[[0, -1]] = 0.005  # top and bottom codes
    spiked = (shares >= 0.1) | ((shares >= least) & (buckets.prominence() >= 4))
    ranked = np.argsort(-shares * spiked, kind="stable")
    spiked[ranked[_MOST_SPIKES:]] = False
    return spiked


def _spread_candidates(body: Buckets) -> np.ndarray:
    """Edges spread by mass, by the ideal density of a quantiser, and around the widest gaps."""
    low, high, shares = body.low, body.high, body.shares()
    between = high[:-1] / 2 + low[1:] / 2
    widths = np.diff(between, prepend=low[0], append=high[-1])
    picks = []
    for measure in shares, np.cbrt(shares) * np.cbrt(widths) ** 2:
        total = np.cumsum(measure)[:-1]
        levels = np.linspace(0, total[-1], _CANDIDATES)
        picks.append(between[np.searchsorted(total, levels).clip(max=len(between) - 1)])
    gaps = np.argsort(high[:-1] - low[1:], kind="stable")[: _CANDIDATES // 3]
    margin = np.minimum(low[gaps + 1] - high[gaps], np.median(widths)) / 2
    above = np.maximum(high[gaps] + margin, np.nextafter(high[gaps], np.inf))
    return np.concatenate([*picks, above, low[gaps + 1] - margin])


def _nearby_candidates(edges: np.ndarray) -> np.ndarray:
    """The edges, and round numbers of several sizes on both sides of each."""
    widths = np.diff(edges)
    room = np.minimum(widths[:-1], widths[1:])[:, None]
    scale = 10.0 ** np.floor(np.log10(room))
    steps = scale * np.array([10, 5, 1, 0.5, 0.1])
    inner = edges[1:-1, None]
    rounded = [np.floor(inner / steps) * steps, np.ceil(inner / steps) * steps]
    tidy = [float(f"{edge:.15g}") for edge in np.concatenate(rounded, axis=None)]
    return np.concatenate([edges, tidy])


def _last_digit(edge: float) -> float:
    """The place of an edge's last significant digit; a final 5 counts as half a digit."""
    digits, _, power = f"{abs(edge):.14e}".partition("e")
    digits = digits.replace(".", "").rstrip("0")
    return int(power) - len(digits) + 1 + 0.6 * digits.endswith("5") if digits else np.inf


def _digits(edges: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """How many digits each edge has beyond those that the width of nearby bins calls for."""
    widths = np.diff(rough)[np.searchsorted(rough[1:-1], edges)]
    return (np.log10(widths) + 0.5 - [_last_digit(edge) for edge in edges]).clip(0, 4)


class _Chooser:
    def __init__(self, body: Buckets, required: np.ndarray, bins: int) -> None:
        self._required, self._bins = required, bins
        self._values, shares = body.low / 2 + body.high / 2, body.shares()
        middle = int(np.searchsorted(np.cumsum(shares), 0.5))
        self._origin, self._unit = self._values[middle], required[-1] / 2 - required[0] / 2
        x = (self._values - self._origin) / self._unit
        # Summed outwards from the median, so that a far outlier does not drown the body.
        terms = np.array([shares, shares * x, shares * x * x])
        left = -np.cumsum(terms[:, :middle][:, ::-1], axis=1)[:, ::-1]
        self._sums = np.hstack([left, np.zeros((3, 1)), np.cumsum(terms[:, middle:], axis=1)])

    def _errors(self, edges: np.ndarray) -> np.ndarray:
        """The error of a bin that ends at edge `i` and starts at edge `j`."""
        below = np.searchsorted(self._values, edges)
        below[-1] = len(self._values)
        mass, first, second = (sums[:, None] - sums for sums in self._sums[:, below])
        x = (edges - self._origin) / self._unit
        centre = (x[:, None] + x) / 2
        mean = first / np.where(mass > 0, mass, 1)
        spread = second - mean * first
        spread[spread < 1e-14 * second] = 0
        # A thin bin may be all that a small group has, so its bias counts as if it held more.
        counted = np.clip(_THIN, mass, _THIN_BOOST * mass)
        errors = spread + (mass + _BIAS_PENALTY * counted) * (mean - centre) ** 2
        previous_required = self._required[np.searchsorted(self._required, edges) - 1]
        errors[(edges >= edges[:, None]) | (edges < previous_required[:, None])] = np.inf
        return errors

    def best(
        self, candidates: np.ndarray, penalty: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, float]:
        inside = (candidates > self._required[0]) & (candidates < self._required[-1])
        edges = np.unique(np.append(candidates[inside], self._required)) + 0.0
        errors = self._errors(edges) + penalty(edges)[:, None]
        errors[-1, -1] = 0  # arriving early uses fewer bins
        totals, choices = errors[:, 0], []
        for _ in range(self._bins - 1):
            options = errors + totals
            choices.append(options.argmin(axis=1))
            totals = options[np.arange(len(edges)), choices[-1]]
        path = [len(edges) - 1]
        for choice in reversed(choices):
            path.append(choice[path[-1]])
        return np.unique(edges[[0, *path]]), totals[-1]
