"""Choose shared bins that serve each group of a column on its own scale.

The choice looks only at the pooled values, so that any grouping of them gets the same edges.
Dynamic programming picks, from candidate edges, the bins of least total `BinCosts`.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdsymbolic.aggregate.bin_costs import SPAN, BinCosts
from pdsymbolic.aggregate.survey import MOST_POINTS, Buckets
from pdsymbolic.maths.round_numbers import roundest

MOST_BINS = 64

_MOST_SPIKES = 12
_SPIKE = 0.03  # of the weight beside the commonest value's
#: Strays are a few buckets at an end, farther off than so many times the range of the others.
_MOST_STRAYS, _STRAY_DISTANCE = 3, 1e3
#: How many candidate edges are spread by each measure, and how many gaps of each sort get two.
_BY_MASS, _BY_CLUSTER, _BY_WIDTH, _BY_MAGNITUDE, _GAPS = 64, 64, 72, 128, 16
_STEP_SHARE = 3e-4


def automatic_edges(buckets: Buckets) -> np.ndarray:
    """At most `MOST_BINS` bins; or, for up to `MOST_POINTS` values, a point mass on each."""
    if len(buckets.low) <= MOST_POINTS:
        return np.repeat(buckets.low, 2)
    below = _strays(-buckets.high[::-1], -buckets.low[::-1], buckets.weight[::-1])[::-1]
    above = _strays(buckets.low, buckets.high, buckets.weight)
    rest = buckets.select(~(below | above))
    around = [_around(buckets.select(side), rest) for side in (below, above)]
    edges = _edges(rest, MOST_BINS - sum(map(len, around)))
    return np.concatenate([around[0], edges, around[1]])


def _strays(low: np.ndarray, high: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The few highest buckets, if they are light and so far off that they would set the scale."""
    strays = np.zeros(len(low), bool)
    for first in range(len(low) - _MOST_STRAYS, len(low)):
        reach = high[first - 1] / 2 - low[_MOST_STRAYS] / 2
        far = (low[first] / 2 - high[first - 1] / 2) / _STRAY_DISTANCE > reach
        strays[first:] |= far and weight[first:].sum() < 0.02 * weight.sum()
    return strays


def _around(strays: Buckets, rest: Buckets) -> np.ndarray:
    """Round edges close to each stray on both sides."""
    room = np.abs(strays.low / 200 - rest.low[0] / 200)
    with np.errstate(over="ignore"):
        lower = roundest(strays.low - room, strays.low).clip(-np.finfo(float).max)
        upper = roundest(strays.high + room / 2, strays.high + room).clip(max=np.finfo(float).max)
    return np.unique([lower, upper])


def _edges(buckets: Buckets, most: int) -> np.ndarray:
    spiked = _spikes(buckets)
    spikes, body = buckets.low[spiked], buckets.select(~spiked)
    required = np.unique([buckets.low[0], *spikes, buckets.high[-1]])
    with np.errstate(all="ignore"):  # empty bins divide by zero, and extreme values overflow
        candidates = _candidates(body)
        inside = (candidates > required[0]) & (candidates < required[-1])
        candidates = np.unique(np.append(candidates[inside], required)) + 0.0
        costs = BinCosts(body, buckets.shares()[~spiked], candidates).total()
        stops, starts = np.searchsorted(candidates, required), np.arange(len(costs))
        reach = stops[np.searchsorted(stops, starts, side="right")] - starts
        costs[np.arange(SPAN) >= reach[:, None]] = np.inf  # no bin crosses a required edge
        edges = candidates[_cheapest_path(costs, most - len(spikes))]
        if not spiked[0]:
            edges[0] = roundest(edges[0] - (edges[1] / 10 - edges[0] / 10), edges[0])[0]
        if not spiked[-1]:
            edges = np.append(edges[:-1], _top(edges, len(edges) + len(spikes) <= most))
    return np.sort(np.append(edges, spikes))


def _top(edges: np.ndarray, has_room: bool) -> np.ndarray:
    """A round last edge, or a point mass: further bins would take over a value on the edge."""
    highest, room = edges[-1], edges[-1] / 10 - edges[-2] / 10
    top = roundest(highest, highest + room)
    if top > highest:
        return top
    return np.repeat(top, 2) if has_room else roundest(highest + room / 10, highest + room)


def _spikes(buckets: Buckets) -> np.ndarray:
    """Single values that are very common, or common and far more so than their neighbours."""
    shares = np.where(buckets.low == buckets.high, buckets.shares(), 0)
    least = np.full(len(shares), 0.02)
    least[[0, -1]] = 0.005  # top and bottom codes
    spiked = (shares >= _SPIKE * (1 - shares.max())) | (
        (shares >= least) & (buckets.prominence() >= 4)
    )
    ranked = np.argsort(-shares * spiked, kind="stable")
    spiked[ranked[_MOST_SPIKES:]] = False
    return spiked


def _candidates(body: Buckets) -> np.ndarray:
    """Round numbers spread over the values in several ways, and on both sides of wide gaps."""
    low, high, shares = body.low, body.high, body.shares()
    between = high[:-1] / 2 + low[1:] / 2
    widths = np.diff(between / 2, prepend=low[0] / 2, append=high[-1] / 2)
    relative = np.minimum(widths / np.abs(low), 0.1)
    gaps, beside_gaps = _wide_gaps(body)
    clusters = np.searchsorted(gaps, np.arange(len(low)))
    boosts = np.minimum(np.bincount(clusters) / 30, 1) / np.bincount(clusters, shares) ** 0.85
    picks = []
    for measure, count in [
        (shares, _BY_MASS),
        (shares * boosts[clusters], _BY_CLUSTER),
        (np.cbrt(shares) * np.cbrt(widths) ** 2, _BY_WIDTH),
        (shares**0.15 * np.nan_to_num(relative) ** 0.5, _BY_MAGNITUDE),
    ]:
        total = np.cumsum(measure)[:-1]
        picks.append(np.searchsorted(total, np.linspace(0, total[-1], count)))
    picked = np.unique(np.concatenate(picks).clip(max=len(between) - 1))
    spread = between[picked]
    apart = np.diff(spread / 2, prepend=low[0] / 2, append=high[-1] / 2)
    room = np.minimum(apart[:-1], apart[1:])
    rounded = roundest(spread - room, spread + room)
    # An edge on a whole number would shift all such values by half a step, so it goes between two.
    at = np.searchsorted(low, rounded).clip(1, len(low) - 1)
    stepped = (high[at] == rounded) & (low[at - 1] == high[at - 1])
    stepped &= (shares[at] > _STEP_SHARE) & (shares[at - 1] > shares[at] / 3)
    at, steps = at[stepped], (low[at] - high[at - 1])[stepped]
    rounded[stepped] = roundest(low[at] - 0.6 * steps, low[at] - 0.4 * steps)
    return np.concatenate([rounded, beside_gaps])


def _wide_gaps(body: Buckets) -> tuple[np.ndarray, np.ndarray]:
    """The gaps that are widest outright or for the values around them, and edges inside them."""
    low, high = body.low, body.high
    gaps, nearby = low[1:] - high[:-1], np.pad(high, (3, 4), "edge")
    left, right = high[:-1] - nearby[:-8], nearby[8:] - low[1:]
    spacing = np.fmin(*(np.where(side > 0, side, np.nan) for side in (left, right))) / 3
    around = np.convolve(body.shares(), np.ones(8))[4:-4]
    scores = gaps, np.nan_to_num(np.log(gaps / spacing) * around**0.1, posinf=0, neginf=0)
    widest = np.unique([np.argsort(-score, kind="stable")[:_GAPS] for score in scores])
    # Between evenly spaced values, such as ages, no gap is wide.
    beside = np.pad(gaps, 1, "edge")
    widest = widest[np.ptp([beside[widest + k] for k in range(3)], axis=0) > gaps[widest] * 1e-6]
    edges = []
    for start, side, sign in (high[:-1], left, 1), (low[1:], right, -1):
        margin = np.minimum(gaps / 2, np.where(side > 0, side / 6, gaps / 50))[widest]
        ends = np.sort([start[widest] + sign * margin / 4, start[widest] + sign * margin], axis=0)
        edges.append(roundest(*ends))
    return widest, np.concatenate(edges)


def _cheapest_path(costs: np.ndarray, most: int) -> list[int]:
    """The candidates that bound the `most` or fewer bins of least total cost."""
    count, span = costs.shape
    remaining = np.full(count + span, np.inf)
    remaining[count] = 0
    onward, rows, choices = sliding_window_view(remaining[1:], span), np.arange(count), []
    for _ in range(most):
        options = costs + onward
        choices.append(options.argmin(axis=1))
        best = options[rows, choices[-1]]
        if (best == remaining[:count]).all():
            break
        remaining[:count] = best
    path = [0]
    for choice in reversed(choices):
        if path[-1] < count:
            path.append(path[-1] + choice[path[-1]] + 1)
    return path
