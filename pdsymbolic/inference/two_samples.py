"""Kernels that compare each cell with its partner, whose effective counts are `n` and `m`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pdsymbolic.maths.bins import Bins, edge, edges_of, width_of
from pdsymbolic.runtime.kernels import inlined, kernel

_TINY = 1e-12
#: Pearson's statistic overstates rare events, so above this it gives way to the likelihood ratio.
_PEARSON_LIMIT = 4.0
#: The records that a class of values, or a category, must expect in each cell in Pearson's test.
_EXPECTED_IN_A_CLASS = 5.0
_EXPECTED_IN_A_CATEGORY = 1.0
#: A cut counts half if the doubt in its shares is this part of their standard error. So the cuts
#: that both cells have take nearly all the weight, if there are any.
_DOUBT = 0.02
#: What an empty class holds in the stability index, which takes logarithms.
EMPTY_SHARE = 1e-4


class Gaps(NamedTuple):
    """What the kernels find, with an entry for each pair.

    With no true difference, `statistic` is a weighted sum of chi-squares with the cumulants `mean`,
    `2 * second` and `8 * third`. The clearest of `tried` gaps is at `place`, a cut or a category's
    code, between the shares `here` and `there`. For a cut these are the shares below it.
    """

    distance: np.ndarray
    psi: np.ndarray
    statistic: np.ndarray
    mean: np.ndarray
    second: np.ndarray
    third: np.ndarray
    mood: np.ndarray  # a chi-square of one degree of freedom
    pearson: np.ndarray
    classes: np.ndarray
    kolmogorov: np.ndarray
    tried: np.ndarray
    place: np.ndarray
    here: np.ndarray
    there: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Gaps:
        return Gaps(*(vector[rows] for vector in self))


class ShareBounds(NamedTuple):
    """The least and the most that each cell's share below each cut can be."""

    least: np.ndarray
    most: np.ndarray


@kernel
def wasserstein(first: Bins, second: Bins, out: np.ndarray) -> None:
    """The area between the quantile functions of each two cells."""
    for row in range(len(out)):
        p = first.probs[first.offsets[row] : first.offsets[row + 1]]
        q = second.probs[second.offsets[row] : second.offsets[row + 1]]
        if not len(p) or not len(q):
            continue
        a = edges_of(first, row)
        b = edges_of(second, row)
        i = j = 0
        used_p = used_q = 0.0
        while i < len(p) and j < len(q):
            step = min(p[i] - used_p, q[j] - used_q)
            if step > _TINY:
                start = edge(a, i) - edge(b, j)
                start += width_of(a, i) * (used_p / p[i]) - width_of(b, j) * (used_q / q[j])
                end = start + width_of(a, i) * (step / p[i]) - width_of(b, j) * (step / q[j])
                height = abs(start) + abs(end)
                if (start < 0) != (end < 0):
                    height = start * (start / height) + end * (end / height)
                out[row] += step * height / 2
            used_p += step
            used_q += step
            if p[i] - used_p <= _TINY:
                i += 1
                used_p = 0.0
            if q[j] - used_q <= _TINY:
                j += 1
                used_q = 0.0


@inlined
def _nearest(low: float, high: float, other_low: float, other_high: float) -> tuple[float, float]:
    """Two shares within these bounds that differ least, so that their gap is proven."""
    middle = (max(low, other_low) + min(high, other_high)) / 2
    return min(max(middle, low), high), min(max(middle, other_low), other_high)


@inlined
def _divergence(share: float, pooled: float) -> float:
    total = share * math.log(share / pooled) if share > _TINY else 0.0
    rest = 1 - share
    return total + (rest * math.log(rest / (1 - pooled)) if rest > _TINY else 0.0)


@inlined
def _chi_square(here: float, there: float, n: float, m: float) -> float:
    """Of the 2 by 2 table with these shares, with Pearson's (1947) `N - 1` for `N`."""
    pooled = (n * here + m * there) / (n + m)
    if not _TINY < pooled < 1 - _TINY:
        return 0.0
    square = (here - there) ** 2 * n * m * (n + m - 1) / ((n + m) ** 2 * pooled * (1 - pooled))
    if square <= _PEARSON_LIMIT:
        return square
    ratio = 2 * (n * _divergence(here, pooled) + m * _divergence(there, pooled))
    return max(_PEARSON_LIMIT, min(square, ratio))


@kernel
def compare_cuts(
    cuts: np.ndarray,
    a: ShareBounds,
    b: ShareBounds,
    counts: np.ndarray,
    other_counts: np.ndarray,
    scratch: np.ndarray,
    out: Gaps,
) -> None:
    """Tests of the gaps that the records prove between the shares below the cuts.

    `cuts` has a row for each pair or one for all. `scratch` has five rows as long.
    """
    levels, trusts, squares, gaps, doubts = scratch
    for row in range(len(counts)):
        n = counts[row]
        m = other_counts[row]
        kept = 0
        level = clearest = 0.0
        for k in range(cuts.shape[1]):
            middle = (a.least[row, k] + a.most[row, k]) / 2
            other_middle = (b.least[row, k] + b.most[row, k]) / 2
            pooled = (n * middle + m * other_middle) / (n + m)
            if not level + _TINY < pooled < 1 - 1e3 * _TINY:
                continue
            here, there = _nearest(a.least[row, k], a.most[row, k], b.least[row, k], b.most[row, k])
            doubt = a.most[row, k] - middle + b.most[row, k] - other_middle
            variance = pooled * (1 - pooled) * (1 / n + 1 / m)
            levels[kept] = level = pooled
            trusts[kept] = 1 / (1 + doubt**2 / (_DOUBT**2 * variance))
            squares[kept] = _chi_square(here, there, n, m)
            gaps[kept] = middle - other_middle
            doubts[kept] = doubt
            out.kolmogorov[row] = max(out.kolmogorov[row], abs(here - there))
            if squares[kept] > clearest:
                clearest = squares[kept]
                out.place[row] = cuts[row if len(cuts) > 1 else 0, k]
                out.here[row] = here
                out.there[row] = there
            kept += 1
        out.tried[row] = kept
        if kept:
            _cramer_von_mises(levels[:kept], trusts, squares, row, out)
            out.mood[row] = _mood(levels[:kept], trusts, gaps, doubts) * (n + m - 1) * n * m
            out.mood[row] /= (n + m) ** 2
        _pearson(a, b, n, m, row, out)


@inlined
def _neighbours(levels: np.ndarray, k: int) -> tuple[float, float]:
    return levels[k - 1] if k else 0.0, levels[k + 1] if k + 1 < len(levels) else 1.0


@inlined
def _cramer_von_mises(
    levels: np.ndarray, trusts: np.ndarray, squares: np.ndarray, row: int, out: Gaps
) -> None:
    """The mean of the squared gaps, each weighed by the mass around it, and its cumulants."""
    statistic = mean = second = third = odds_sum = chain_sum = 0.0
    for k in range(len(levels)):
        before, after = _neighbours(levels, k)
        weight = trusts[k] * (after - before) * levels[k] * (1 - levels[k])
        # Two cuts have the ratio of their odds as their squared correlation.
        odds = levels[k] / (1 - levels[k])
        linked = odds_sum / odds
        statistic += weight * squares[k]
        mean += weight
        second += weight * (weight + 2 * linked)
        third += weight * (weight * (weight + 3 * linked) + 3 * chain_sum / odds)
        chain_sum += weight * (weight * odds + 2 * odds_sum)
        odds_sum += weight * odds
    out.statistic[row] = statistic / mean
    out.mean[row] = 1.0
    out.second[row] = second / mean**2
    out.third[row] = third / mean**3


@inlined
def _mood(levels: np.ndarray, trusts: np.ndarray, gaps: np.ndarray, doubts: np.ndarray) -> float:
    """The squared gap between the means of `(midrank - 1/2)²`, over a record's variance of it."""
    contrast = doubt = variance = earlier = 0.0
    for k in range(len(levels)):
        before, after = _neighbours(levels, k)
        level = levels[k]
        step = trusts[k] * (after - before) * (before + 2 * level + after - 2)
        contrast += step * gaps[k]
        doubt += abs(step) * doubts[k]
        variance += step * (1 - level) * (step * level + 2 * earlier)
        earlier += step * level
    return max(abs(contrast) - doubt, 0.0) ** 2 / (variance + _TINY**2)


@inlined
def _pearson(a: ShareBounds, b: ShareBounds, n: float, m: float, row: int, out: Gaps) -> None:
    """A class ends once it and the rest each expect enough, and hold four times the doubt there."""
    part = n / (n + m)
    least_share = _EXPECTED_IN_A_CLASS / min(n, m)
    level = low = high = other_low = other_high = 0.0
    last = a.least.shape[1] - 1
    for k in range(last + 1):
        pooled = part * a.least[row, k] + (1 - part) * b.least[row, k]
        doubt = a.most[row, k] - a.least[row, k] + b.most[row, k] - b.least[row, k]
        if k < last and min(pooled - level, 1 - pooled) < max(least_share, 4 * doubt):
            continue
        here, there = _nearest(
            a.least[row, k] - high,
            a.most[row, k] - low,
            b.least[row, k] - other_high,
            b.most[row, k] - other_low,
        )
        variance = (part * here + (1 - part) * there + _TINY) * (1 / n + 1 / m)
        out.pearson[row] += (here - there) ** 2 / variance
        out.classes[row] += 1
        level = pooled
        low = a.least[row, k]
        high = a.most[row, k]
        other_low = b.least[row, k]
        other_high = b.most[row, k]


@kernel
def compare_categories(
    offsets: np.ndarray,
    codes: np.ndarray,
    shares: np.ndarray,
    first: int,
    partners: np.ndarray,
    counts: np.ndarray,
    other_counts: np.ndarray,
    out: Gaps,
) -> None:
    """The rows from `first` on against their partners, which lie in the same column.

    The statistic is Pearson's with one record added to each expected count, so that rare categories
    cannot dominate. Its mean and variance are those over all ways to deal out the records.
    """
    for row in range(len(partners)):
        i, i_stop = offsets[first + row : first + row + 2]
        j, j_stop = offsets[partners[row] : partners[row] + 2]
        n = counts[row]
        m = other_counts[row]
        noise = 1 / n + 1 / m
        out.distance[row] = 0.5 if (i == i_stop) != (j == j_stop) else 0.0  # from an empty set
        clearest = rare_gap = rare_share = 0.0
        # Sums of powers of each category's weight w = h / (h + noise), and of them times h.
        w1 = w2 = w3 = hw1 = hw2 = hw3 = lone = 0.0
        while i < i_stop or j < j_stop:
            in_first = j == j_stop or (i < i_stop and codes[i] <= codes[j])
            in_second = i == i_stop or (j < j_stop and codes[j] <= codes[i])
            code = codes[i] if in_first else codes[j]
            here = shares[i] if in_first else 0.0
            there = shares[j] if in_second else 0.0
            i += in_first
            j += in_second
            gap = here - there
            h = (n * here + m * there) / (n + m)
            out.distance[row] += abs(gap) / 2
            out.psi[row] += gap * math.log(max(here, EMPTY_SHARE) / max(there, EMPTY_SHARE))
            if h * min(n, m) < _EXPECTED_IN_A_CATEGORY:
                rare_gap += gap
                rare_share += h
            else:
                out.pearson[row] += gap**2 / h / noise
                out.classes[row] += 1
            square = gap**2 / (h + noise) / noise
            out.statistic[row] += square
            out.tried[row] += 1
            if square > clearest:
                clearest = square
                out.place[row] = code
                out.here[row] = here
                out.there[row] = there
            w = h / (h + noise)
            w1 += w
            w2 += w**2
            w3 += w**3
            hw1 += h * w
            hw2 += h * w**2
            hw3 += h * w**3
            lone += w * (1 - 2 * h) ** 2 / (h + noise)
        if rare_share * min(n, m) >= _EXPECTED_IN_A_CATEGORY:
            out.pearson[row] += rare_gap**2 / rare_share / noise
            out.classes[row] += 1
        mean = w1 - hw1
        second = w2 - 2 * hw2 + hw1**2
        if n + m <= 3.5 or second <= _TINY:
            continue
        third = w3 - 3 * hw3 + 3 * hw1 * hw2 - hw1**3
        diagonal = lone + 2 * hw1 * (w1 - 2 * hw1) + hw1**2
        dealt = _dealt_variance(mean, second, diagonal, n, m) / 2
        if dealt > 1e-6 * second:
            out.mean[row] = mean * (n + m) / (n + m - 1)
            out.second[row] = dealt
            out.third[row] = dealt * max(third / second * math.sqrt(dealt / second), dealt / mean)


@inlined
def _dealt_variance(mean: float, second: float, diagonal: float, n: float, m: float) -> float:
    """The permutation variance of a quadratic form, from the moments of its centred kernel."""
    t = n + m
    between = 2 * t * t * ((t - 1) * second - mean * mean) / ((t - 1) ** 2 * (t + 1))
    of_kernel = t * t * ((t + 1) * diagonal - (t - 1) * (mean * mean + 2 * second))
    of_sizes = (t + 1) * (t * t / (n * m) - 3) - 3 * (t - 1)
    return between + of_kernel * of_sizes / ((t + 1) * t * (t - 1) * (t - 2) * (t - 3))
