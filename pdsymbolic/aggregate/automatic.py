"""Choose shared bins that serve each group of a column on its own scale.

The choice looks only at the pooled values, so that any grouping of them gets the same edges.
Dynamic programming picks, from candidate edges, the bins of least total cost.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdsymbolic.aggregate.bin_costs import SPAN, BinPrices
from pdsymbolic.aggregate.survey import MOST_POINTS, Buckets
from pdsymbolic.maths.round_numbers import roundest

MOST_BINS = 64

_MOST_SPIKES = 12
#: A spike has this share of the weight beside the commonest value's.
_SPIKE = 0.03
#: Or it has this share, less at an extreme, where values are coded, and towers over its neighbours.
_LONE_SPIKE = 0.02
_EXTREME_SPIKE = 0.005
_PROMINENCE = 4
#: Strays are a few buckets at an end, farther off than so many times the range of the others.
_MOST_STRAYS = 3
_STRAY_DISTANCE = 1e3
_STRAY_SHARE = 0.02
#: Rounding leaves values below this part of the others' size, and none for some way above them.
_RESIDUE = 1e-12
_RESIDUE_VOID = 1e3
#: How many candidate edges each scale places.
_CANDIDATES = 110
#: A gap is wide from this many times the step beside it; edges lie within this part of its ends.
_WIDE_GAP = 3
_GAP_MARGIN = 0.05
#: A value with this share is a step of the data, such as a whole minute, and no chance repeat.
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
        strays[first:] |= far and weight[first:].sum() < _STRAY_SHARE * weight.sum()
    return strays


def _around(strays: Buckets, rest: Buckets) -> np.ndarray:
    """Round edges close to each stray on both sides."""
    room = np.abs(strays.low / 200 - rest.low[0] / 200)
    with np.errstate(over="ignore"):
        lower = roundest(strays.low - room, strays.low).clip(-np.finfo(float).max)
        upper = roundest(strays.high + room / 2, strays.high + room).clip(max=np.finfo(float).max)
    return np.unique([lower, upper])


def _edges(buckets: Buckets, most: int) -> np.ndarray:
    residue = _residue(buckets)
    spiked = _spikes(buckets) & ~(residue & (buckets.low != 0))
    spikes = buckets.low[spiked]
    body = _merged(buckets.select(~spiked), residue[~spiked])
    required = np.unique([body.low[0], *spikes, body.high[-1]])
    with np.errstate(all="ignore"):  # empty bins divide by zero, and extreme values overflow
        prices = BinPrices(body)
        candidates = _candidates(body, prices)
        inside = (candidates > required[0]) & (candidates < required[-1])
        candidates = np.unique(np.append(candidates[inside], required)) + 0.0
        costs = prices.costs(candidates)
        stops = np.searchsorted(candidates, required)
        starts = np.arange(len(costs))
        reach = stops[np.searchsorted(stops, starts, side="right")] - starts
        costs[np.arange(SPAN) >= reach[:, None]] = np.inf  # no bin crosses a required edge
        edges = candidates[_cheapest_path(costs, most - len(spikes))]
        if not spiked[0]:
            edges[0] = roundest(edges[0] - (edges[1] / 10 - edges[0] / 10), edges[0])[0]
        if not spiked[-1]:
            edges = np.append(edges[:-1], _top(edges, len(edges) + len(spikes) <= most))
    return np.sort(np.append(edges, spikes))


def _residue(buckets: Buckets) -> np.ndarray:
    """The buckets that only rounding keeps from zero, as 1e-15 beside whole cents; and zero's."""
    sizes = np.maximum(-buckets.low, buckets.high)
    residue = sizes < _RESIDUE * np.quantile(sizes, 0.9, method="lower")
    largest = sizes[residue].max(initial=0)
    return residue & (0 < largest < sizes[~residue].min() / _RESIDUE_VOID)


def _merged(body: Buckets, residue: np.ndarray) -> Buckets:
    """The residue as one bucket, which reaches so far that no edge falls among its values."""
    if not residue.any() or residue.all():
        return body
    dust = body.select(residue)
    reach = np.abs(body.low[~residue]).min() / _RESIDUE_VOID
    ends = -reach if dust.low[0] < 0 else 0.0, reach if dust.high[-1] > 0 else 0.0
    return body.with_parts(residue, Buckets(*np.array([[dust.weight.sum(), *ends]]).T))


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
    least = np.full(len(shares), _LONE_SPIKE)
    least[[0, -1]] = _EXTREME_SPIKE
    spiked = (shares >= _SPIKE * (1 - shares.max())) | (
        (shares >= least) & (buckets.prominence() >= _PROMINENCE)
    )
    ranked = np.argsort(-shares * spiked, kind="stable")
    spiked[ranked[_MOST_SPIKES:]] = False
    return spiked


def _candidates(body: Buckets, prices: BinPrices) -> np.ndarray:
    """Round numbers in the gaps between buckets, spaced as each scale would space its edges."""
    if len(body.low) < 2:
        return np.empty(0)
    picks = []
    for steps in prices.steps():
        reached = np.cumsum(steps)
        picks.append(np.searchsorted(reached, np.linspace(0, reached[-1], _CANDIDATES)))
    gaps = np.unique(picks)
    middles = body.high[gaps] / 2 + body.low[gaps + 1] / 2
    halfway = np.diff(middles / 2, prepend=body.low[0] / 2, append=body.high[-1] / 2)
    room = np.minimum(halfway[:-1], halfway[1:])
    edges = _between_steps(body, roundest(middles - room, middles + room))
    return np.append(edges, _inside_wide_gaps(body, gaps))


def _between_steps(body: Buckets, edges: np.ndarray) -> np.ndarray:
    """An edge on a whole number would shift all such values by half a step, so it moves back."""
    at = np.searchsorted(body.low, edges).clip(1, len(body.low) - 1)
    on_step = (body.high[at] == edges) & (body.low[at - 1] == body.high[at - 1])
    on_step &= body.shares()[at] > _STEP_SHARE
    step = body.low[at] - body.high[at - 1]
    return np.where(on_step, roundest(edges - 0.6 * step, edges - 0.4 * step), edges)


def _inside_wide_gaps(body: Buckets, gaps: np.ndarray) -> np.ndarray:
    """Edges near both ends of the wide ones among these gaps, which can then be empty bins."""
    steps = np.pad(np.diff(body.low / 2 + body.high / 2), 1, constant_values=np.inf)
    widths = body.low[1:] - body.high[:-1]
    gaps = gaps[widths[gaps] > _WIDE_GAP * np.minimum(steps[gaps], steps[gaps + 2])]
    start = body.high[gaps]
    margin = np.minimum(steps[gaps], _GAP_MARGIN * widths[gaps])
    lower = roundest(start + margin / 4, start + margin)
    stop = body.low[gaps + 1]
    margin = np.minimum(steps[gaps + 2], _GAP_MARGIN * widths[gaps])
    return np.append(lower, roundest(stop - margin, stop - margin / 4))


def _cheapest_path(costs: np.ndarray, most: int) -> list[int]:
    """The candidates that bound the `most` or fewer bins of least total cost."""
    count, span = costs.shape
    remaining = np.full(count + span, np.inf)
    remaining[count] = 0
    onward = sliding_window_view(remaining[1:], span)
    rows = np.arange(count)
    choices = []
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
