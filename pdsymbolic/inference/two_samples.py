"""Kernels that compare each cell with its partner, and the p-values of their statistics.

A statistic is a weighted sum of squared gaps between shares. Under no difference it is a sum of
chi-squares, whose first three cumulants the kernels work out from the pair's pooled shares.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel

if TYPE_CHECKING:
    from pdsymbolic.maths.bins import Bins

_TINY = 1e-12
#: Pearson's statistic overstates rare events, so above a limit it gives way to the likelihood
#: ratio. The limit is the lower one where fewer than `_RARE` records are expected.
_PEARSON_LIMIT, _RARE_LIMIT, _RARE = 9.0, 3.0, 1.0
#: An interpolated share is taken to be off by this part of the mass that it is unsure of.
_INTERPOLATION_ERROR = 0.4
#: Bonferroni's factor for the clearest of some 30 gaps, if it gets a twentieth of the level.
_PEAK_PENALTY = 600.0
_ENOUGH = 8.0  # records in a bin, for its density to be believed
#: The part of the first-order bias under lognormal weights that simulations bear out.
_WEIGHT_BIAS = 0.4
#: What a cut far out in a tail weighs beside one at the median: 1 is Anderson and Darling's
#: statistic, and 0 Cramér and von Mises'. Both are weak against spread, which gets its own term.
_TAIL_WEIGHT, _SPREAD_WEIGHT = 0.2, 0.15


class Gaps(NamedTuple):
    """What the kernels find, with an entry for each pair.

    The statistic has the cumulants `mean`, `2 * second` and `8 * third`. The clearest gap is at
    `place`, a value or a category's code, between the shares `own` and `other`. For values these
    are the shares below it, which include the value itself where `closed` is 1. `peak` is
    the chi-square of that gap alone.
    """

    distance: np.ndarray
    statistic: np.ndarray
    mean: np.ndarray
    second: np.ndarray
    third: np.ndarray
    place: np.ndarray
    peak: np.ndarray
    closed: np.ndarray
    own: np.ndarray
    other: np.ndarray

    @classmethod
    def zeros(cls, rows: int) -> Gaps:
        return cls(*np.zeros((len(cls._fields), rows)))

    def take(self, rows: np.ndarray) -> Gaps:
        return Gaps(*(vector[rows] for vector in self))

    def joined(self, squares: np.ndarray, weights: np.ndarray) -> Gaps:
        """With an independent chi-square of one degree added to each statistic."""
        return self._replace(
            statistic=self.statistic + weights * squares,
            peak=np.maximum(self.peak, squares),
            mean=self.mean + weights,
            second=self.second + weights**2,
            third=self.third + weights**3,
        )

    def p_values(self) -> np.ndarray:
        """From the shifted gamma law with the same three cumulants, or from one glaring gap.

        The sum barely notices a few records far out in a tail, or in a new category.
        """
        from scipy.special import erfc, gammaincc

        p, varies = np.ones(len(self.mean)), self.second > _TINY
        gaps = self.take(varies)
        scale = gaps.third / gaps.second
        freedom = gaps.second / scale**2
        squares = np.maximum((gaps.statistic - gaps.mean) / scale + freedom, 0)
        p[varies] = gammaincc(freedom / 2, squares / 2)
        return np.minimum(p, _PEAK_PENALTY * erfc(np.sqrt(self.peak / 2)))


@inlined
def _divergence(share: float, pooled: float) -> float:
    total = share * math.log(share / pooled) if share > _TINY else 0.0
    rest = 1 - share
    return total + (rest * math.log(rest / (1 - pooled)) if rest > _TINY else 0.0)


@inlined
def _discount(total: float) -> float:
    """What a statistic keeps, given that a handful of records moves it in coarse steps."""
    return max(1 - min(1.7, 14 / total) / total, 0.0)


@inlined
def _chi_square(own: float, other: float, n: float, m: float) -> float:
    """Of the 2 by 2 table with these shares of `n` and `m` records."""
    pooled = (n * own + m * other) / (n + m)
    if not _TINY < pooled < 1 - _TINY:
        return 0.0
    square = _discount(n + m) * (own - other) ** 2 * n * m / ((n + m) * pooled * (1 - pooled))
    limit = _RARE_LIMIT if min(n, m) * min(pooled, 1 - pooled) < _RARE else _PEARSON_LIMIT
    if square <= limit:
        return square
    ratio = 2 * (n * _divergence(own, pooled) + m * _divergence(other, pooled))
    return max(limit, min(square, ratio))


@kernel
def compare_shares(
    own: np.ndarray, other: np.ndarray, n: np.ndarray, m: np.ndarray, out: np.ndarray
) -> None:
    """The chi-square between each two shares."""
    for row in range(len(out)):
        out[row] = _chi_square(own[row], other[row], n[row], m[row])


@inlined
def _within(
    edges: np.ndarray, probs: np.ndarray, k: int, upto: float, x: float, spike: float, count: float
) -> tuple[float, float]:
    """The share below `x`, which lies before edge `k` with its share `upto`, and the doubt in it.

    The other cell has a point mass `spike` at `x`, as this one may have inside its bin.
    """
    if k == 0 or k > len(probs):
        return upto, 0.0
    mass, low, high = probs[k - 1], edges[k - 1], edges[k]
    if mass == 0 or high == low:
        return upto - mass, 0.0
    part = (x - low) / (high - low)
    below, above, crowding = mass * part, mass * (1 - part), 0.0
    # Beside a denser bin, as in a wide bin of a tail, the mass crowds towards that one.
    if k > 1 and probs[k - 2] * count > _ENOUGH and edges[k - 2] < low:
        reach = probs[k - 2] * (x - low) / (low - edges[k - 2])
        crowding = max(crowding, (min(reach, mass) - below) * (1 - part))
    if k < len(probs) and probs[k] * count > _ENOUGH and edges[k + 1] > high:
        reach = probs[k] * (high - x) / (edges[k + 1] - high)
        crowding = max(crowding, (min(reach, mass) - above) * part)
    doubt = max(min(below, above), min(spike, mass)) + crowding / _INTERPOLATION_ERROR
    return upto - above, doubt


@inlined
def _point_mass(edges: np.ndarray, probs: np.ndarray, k: int, closed: bool) -> float:
    if closed:
        return probs[k - 1]
    return probs[k] if k < len(probs) and edges[k + 1] == edges[k] else 0.0


@kernel
def compare_bins(
    start: int,
    stop: int,
    first: Bins,
    second: Bins,
    partners: np.ndarray,
    counts: np.ndarray,
    other_counts: np.ndarray,
    scratch: np.ndarray,
    out: Gaps,
) -> None:
    """Wasserstein's distance and a statistic of the gaps between shares below the cells' edges.

    An edge of one cell only needs interpolation in the other. It counts less as the doubt in that
    grows beside the sampling noise, so that large groups are compared where their edges agree.
    `scratch` has three rows, with room for the edges of both cells.
    """
    levels, trusts, scores = scratch[0], scratch[1], scratch[2]
    for row in range(start, stop):
        partner = partners[row]
        p = first.probs[first.offsets[row] : first.offsets[row + 1]]
        q = second.probs[second.offsets[partner] : second.offsets[partner + 1]]
        if not len(p) or not len(q):
            continue
        a = first.edges[first.grid_offsets[first.grid[row]] :]
        b = second.edges[second.grid_offsets[second.grid[partner]] :]
        n, m = counts[row], other_counts[row]
        part, variance = n / (n + m), 1 / n + 1 / m
        i = j = cuts = 0
        upto_a = upto_b = distance = last_gap = 0.0
        last_x = min(a[0], b[0])
        level = clearest = 0.0
        while i <= len(p) or j <= len(q):
            xa, xb = a[i] if i <= len(p) else np.inf, b[j] if j <= len(q) else np.inf
            closed_a, closed_b = i > 0 and a[i - 1] == xa, j > 0 and b[j - 1] == xb
            at_a = xa < xb or (xa == xb and closed_a <= closed_b)
            at_b = xb < xa or (xa == xb and closed_b <= closed_a)
            x, closed = (xa, closed_a) if at_a else (xb, closed_b)
            own, other, doubt = upto_a, upto_b, 0.0
            if not at_b:
                other, doubt = _within(b, q, j, upto_b, x, _point_mass(a, p, i, closed), m)
            elif not at_a:
                own, doubt = _within(a, p, i, upto_a, x, _point_mass(b, q, j, closed), n)
            if at_a:
                upto_a += p[i] if i < len(p) else 0.0
                i += 1
            if at_b:
                upto_b += q[j] if j < len(q) else 0.0
                j += 1

            gap = own - other
            height = abs(gap) + abs(last_gap)
            if gap * last_gap < 0:
                height = (gap * gap + last_gap * last_gap) / height
            distance += height * (x - last_x) / 2
            last_x, last_gap = x, gap

            pooled = other + part * gap
            if not (level + _TINY < pooled < 1 - 1e3 * _TINY):
                continue
            square, trust = _chi_square(own, other, n, m), 1.0
            if doubt > 0:
                unsure = doubt * doubt / (variance * pooled * (1 - pooled))
                square /= 1 + _INTERPOLATION_ERROR**2 * unsure
                trust = 1 / (1 + unsure) ** 2
            levels[cuts], trusts[cuts] = pooled, trust
            scores[cuts] = math.copysign(math.sqrt(square), gap)
            level, cuts = pooled, cuts + 1
            if square * trust > clearest:
                clearest = square * trust
                out.place[row], out.closed[row] = x, closed
                out.own[row], out.other[row] = own, other
        out.distance[row], out.peak[row] = distance, clearest
        if cuts:
            _weigh_cuts(levels[:cuts], trusts, scores, row, out)


@inlined
def _weigh_cuts(
    levels: np.ndarray, masses: np.ndarray, scores: np.ndarray, row: int, out: Gaps
) -> None:
    """The statistic of the standard `scores` of the gaps at rising pooled `levels`.

    It is the weighted mean of their squares, plus a part of the square of Mood's contrast of
    spreads, `Σ mass (1 - 2 level) gap`. `masses` holds each cut's trust, and is overwritten.
    """
    cuts = len(levels)
    statistic = mean = second = third = odds_sum = chain_sum = contrast = later = 0.0
    for k in range(cuts):
        level = levels[k]
        masses[k] *= (levels[k + 1] if k + 1 < cuts else 1.0) - (levels[k - 1] if k else 0.0)
        weight, odds = masses[k] * _centrality(level), level / (1 - level)
        # Two cuts have the ratio of their odds as their squared correlation.
        linked, chained = odds_sum / odds, chain_sum / odds
        statistic += weight * scores[k] ** 2
        mean += weight
        second += weight * (weight + 2 * linked)
        third += weight * (weight * (weight + 3 * linked) + 3 * chained)
        chain_sum += weight * (weight * odds + 2 * odds_sum)
        odds_sum += weight * odds
        slope = masses[k] * (1 - 2 * level)
        contrast += slope * scores[k] * math.sqrt(level * (1 - level))
        later += slope * (1 - level)
    # The contrast's variance, and how much of it the squares already hold, once and twice over.
    earlier = variance = once = twice = held = 0.0
    for k in range(cuts):
        level = levels[k]
        slope = masses[k] * (1 - 2 * level)
        earlier, later = earlier + slope * level, later - slope * (1 - level)
        covariance = (1 - level) * earlier + level * later
        load = masses[k] * _centrality(level) * covariance / (level * (1 - level))
        variance += slope * covariance
        once += load * covariance
        twice += load * (1 - level) * (load * level + 2 * held)
        held += load * level
    extra = _SPREAD_WEIGHT * mean if variance > _TINY * mean * mean else 0.0
    if extra:
        statistic += extra * contrast * contrast / variance
        second += extra * (extra + 2 * once / variance)
        third += extra * (extra * extra + 3 * (extra * once + twice) / variance)
    mean += extra
    out.statistic[row], out.mean[row] = statistic / mean, 1.0
    out.second[row], out.third[row] = second / mean**2, third / mean**3


@inlined
def _centrality(level: float) -> float:
    return _TAIL_WEIGHT + (1 - _TAIL_WEIGHT) * 4 * level * (1 - level)


@kernel
def compare_categories(
    start: int,
    stop: int,
    offsets: np.ndarray,
    codes: np.ndarray,
    shares: np.ndarray,
    partners: np.ndarray,
    counts: np.ndarray,
    other_counts: np.ndarray,
    unevenness: np.ndarray,
    out: Gaps,
) -> None:
    """The total variation and a chi-square, with rows and their partners in one column.

    One record is added to each expected count, so that rare categories cannot dominate. The mean
    and variance are those over all ways to deal the records to the two cells. A heavy record raises
    its category's expected count along with its gap, which lowers the mean in step with the
    `unevenness` of the weights, their squared coefficient of variation.
    """
    for row in range(start, stop):
        i, i_stop = offsets[row], offsets[row + 1]
        j, j_stop = offsets[partners[row]], offsets[partners[row] + 1]
        n, m = counts[row], other_counts[row]
        total, variance = n + m, 1 / n + 1 / m
        distance = 0.5 if (i == i_stop) != (j == j_stop) else 0.0  # from an empty set
        statistic = clearest = 0.0
        # Sums of powers of each category's weight w = h / (h + variance), and of them times h.
        w1 = w2 = w3 = hw1 = hw2 = hw3 = lone = sparse = 0.0
        while i < i_stop or j < j_stop:
            at_a = j == j_stop or (i < i_stop and codes[i] <= codes[j])
            at_b = i == i_stop or (j < j_stop and codes[j] <= codes[i])
            code = codes[i] if at_a else codes[j]
            own, other = shares[i] if at_a else 0.0, shares[j] if at_b else 0.0
            i, j = i + at_a, j + at_b
            distance += abs(own - other) / 2
            h = (n * own + m * other) / total
            inverse = 1 / (h + variance)
            square, w = (own - other) ** 2 * inverse / variance, h * inverse
            statistic += square
            w1, w2, w3 = w1 + w, w2 + w * w, w3 + w * w * w
            hw1, hw2, hw3 = hw1 + h * w, hw2 + h * w * w, hw3 + h * w * w * w
            sparse += w * inverse * (1 - h) * (1 - 2 * h) ** 2
            lone += w * inverse * (1 - 2 * h) ** 2
            if square > clearest:
                clearest, out.place[row], out.own[row], out.other[row] = square, code, own, other
        out.distance[row] = distance
        if clearest > _RARE_LIMIT:
            out.peak[row] = _chi_square(out.own[row], out.other[row], n, m)
        mean, second = w1 - hw1, w2 - 2 * hw2 + hw1 * hw1
        if total <= 3.5 or second <= _TINY:
            continue
        third = w3 - 3 * hw3 + 3 * hw1 * hw2 - hw1**3
        diagonal = lone + 2 * hw1 * (w1 - 2 * hw1) + hw1 * hw1
        dealt = _dealt_variance(mean, second, diagonal, n, m) / 2
        if dealt > 1e-6 * second:
            scale = max(third / second * math.sqrt(dealt / second), dealt / mean)
            out.statistic[row] = statistic * min(1, _discount(total) * total / (total - 1))
            out.mean[row] = (mean * total - _WEIGHT_BIAS * unevenness[row] * sparse) / (total - 1)
            out.second[row], out.third[row] = dealt, dealt * scale


@inlined
def _dealt_variance(mean: float, second: float, diagonal: float, n: float, m: float) -> float:
    """The permutation variance of a quadratic form, from the moments of its centred kernel."""
    t = n + m
    between = 2 * t * t * ((t - 1) * second - mean * mean) / ((t - 1) ** 2 * (t + 1))
    of_kernel = t * t * ((t + 1) * diagonal - (t - 1) * (mean * mean + 2 * second))
    of_sizes = (t + 1) * (t * t / (n * m) - 3) - 3 * (t - 1)
    return between + of_kernel * of_sizes / ((t + 1) * t * (t - 1) * (t - 2) * (t - 3))
