"""Robust standard scores of numbers and shares, against true variation and sampling noise.

Rows that are compared run along the first axis of an array, and NaN stands for no row. Any further
axes, such as groups and traits, are fitted apart and at once. An ordinary row's score is about
standard normal, however few the rows are.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

#: Fewer rows cannot show what is usual, and score 0.
FEWEST_ROWS = 5
#: The median of the square of a standard normal value.
MEDIAN_SQUARE = 0.455
#: Rows with a higher score have no say in the usual value and spread.
_CUTOFF = 3.0
#: The variance of a standard normal law inside that cutoff.
_VARIANCE_INSIDE = 0.9733
#: What a row is worth to the spread, in degrees of freedom, given that far rows are trimmed.
_EFFICIENCY = 0.85
#: Rows this many deviations out, as the quartiles measure them, do not even count as skew.
_GLARING = 8.0
#: Skew of fewer standard errors than this is put down to chance.
_SKEW_BY_CHANCE = 2.5
#: One tail is taken to be at most this many times as long as the other.
_MOST_SKEW = 30.0
#: So much of a share's variance counts as noise, lest none or all of many records be impossible.
_LEAST_NOISE = 0.2
_ROUNDS = 3
_TINY = 1e-30


def nan_quantiles(values: np.ndarray, *levels: Any) -> list[np.ndarray]:
    """Along the first axis, without the NaNs. A level may differ along the other axes."""
    rising = np.sort(values, axis=0)
    last = np.maximum(_rows_in(values) - 1, 0)
    found = []
    for level in levels:
        place = (level * last)[None]
        below = np.take_along_axis(rising, np.floor(place).astype(np.intp), 0)
        above = np.take_along_axis(rising, np.ceil(place).astype(np.intp), 0)
        found.append((below + place % 1 * (above - below))[0])
    return found


def _rows_in(values: np.ndarray) -> np.ndarray:
    return np.asarray((~np.isnan(values)).sum(axis=0))


def _weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.nansum(weights * values, axis=0) / np.maximum(weights.sum(axis=0), _TINY)


class Unskewing(NamedTuple):
    """The shifted logarithm that makes two tails equally long: Tukey's g (Hoaglin, 1985).

    Beyond the quantile of the short tail it goes on straight, so that it takes any value
    (Raymaekers and Rousseeuw, 2021). Results are in units of the tails' length.
    """

    median: np.ndarray
    unit: np.ndarray
    log_ratio: np.ndarray  # of the upper tail's length to the lower one's

    @classmethod
    def learn(cls, values: np.ndarray, tail: Any, skewed: bool) -> Unskewing:
        """From the quantiles at `tail` and `1 - tail`. Skew that chance explains is ignored."""
        from scipy.special import ndtri

        least, low, median, high = nan_quantiles(values, 0.0, tail, 0.5, 1 - tail)
        longer = np.maximum(median - low, high - median)
        longer = np.where(longer > 0, longer, 1.0)
        lower = np.maximum((median - low) / longer, 1 / _MOST_SKEW)
        upper = np.maximum((high - median) / longer, 1 / _MOST_SKEW)
        log_ratio = np.log(upper / lower)
        # Its variance among normal rows, from the covariances of the three quantiles.
        score = -ndtri(tail)
        density = np.exp(-(score**2) / 2)  # as a part of that at the median
        variance = 2 * np.pi * (1 + 2 * tail / density**2 - 4 * tail / density) / score**2
        variance /= np.maximum(_rows_in(values) - FEWEST_ROWS, 1)
        believed = 1 - _SKEW_BY_CHANCE**2 * variance / np.maximum(log_ratio**2, _TINY)
        # Amounts that spread so widely that a mirror image would fall below zero must be skewed.
        amounts = (least >= 0) & (2 * (high - median) > score * median) & (log_ratio > 0)
        log_ratio *= skewed * np.where(amounts, 1.0, np.maximum(believed, 0))
        return cls(median, longer * np.sqrt(lower * upper), log_ratio)

    def __call__(self, values: np.ndarray, errors: Any) -> tuple[np.ndarray, np.ndarray]:
        """The values on the new scale, and their sampling variances there."""
        bend = 2 * np.sinh(self.log_ratio / 2) + _TINY
        bent = bend * ((values - self.median) / self.unit)
        curved = np.maximum(bent, np.expm1(-abs(self.log_ratio)))
        slopes = 1 / (1 + curved)
        unskewed = (np.log1p(curved) + (bent - curved) * slopes) / bend
        return unskewed, (errors / self.unit * slopes) ** 2 + _TINY


class TrueSpread(NamedTuple):
    """The variance between rows that is not sampling noise, and how many rows show it."""

    variance: np.ndarray
    rows: np.ndarray

    @classmethod
    def at_quantile(cls, gaps: np.ndarray, noise: np.ndarray, beyond: Any) -> TrueSpread:
        """The one that leaves the share `beyond` of the rows as far out as a normal law does."""
        from scipy.special import ndtri

        (variance,) = nan_quantiles((gaps / ndtri(beyond / 2)) ** 2 - noise, 1 - beyond)
        return cls(np.maximum(variance, 0), _rows_in(gaps))

    def weights(self, noise: np.ndarray, kept: np.ndarray) -> np.ndarray:
        return np.where(kept, 1 / (self.variance + noise), 0.0)

    def refined(self, squares: np.ndarray, noise: np.ndarray, kept: np.ndarray) -> TrueSpread:
        """By the method of moments on the `kept` rows, which weigh by their precision.

        It is at least its standard error, since noisy rows cannot show that precise ones agree.
        """
        rows = kept.sum(axis=0)
        weights = self.weights(noise, kept) ** 2
        unbiased = squares * (rows / np.maximum(rows - 1, 1) / _VARIANCE_INSIDE)
        error = np.sqrt(2 / np.maximum(weights.sum(axis=0), _TINY))
        return TrueSpread(np.maximum(_weighted_mean(unbiased - noise, weights), error), rows)

    def allowed_for(self, ratios: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Student's ratios as normal scores, by Satterthwaite (1946) and Wallace (1959)."""
        learnt_part = np.maximum(self.variance / (self.variance + noise), 1e-3)
        freedom = _EFFICIENCY * np.maximum(self.rows - 1, 1) / learnt_part**2
        sizes = np.sqrt(freedom * np.log1p(ratios**2 / freedom))
        return np.copysign(sizes * (8 * freedom + 1) / (8 * freedom + 3), ratios)


class UsualValues(NamedTuple):
    """What is usual for a number that each row has, perhaps with a standard error.

    A robust start is refined by the mean and variance of the rows that lie near it.
    """

    unskewing: Unskewing
    centre: np.ndarray
    spread: TrueSpread
    #: Which of the rows had a say in the centre and the spread.
    kept: Any = False

    @classmethod
    def learn(cls, values: np.ndarray, errors: Any = 0.0, skewed: bool = True) -> UsualValues:
        """Unless they may be `skewed`, the values are taken on their own scale."""
        rough = cls._start(values, errors, 0.25, skewed)
        values = np.where(abs(rough._ratios(values, errors)[0]) < _GLARING, values, np.nan)
        # A tenth of the rows may be odd, or in a small table as many as FEWEST_ROWS.
        tail = np.clip(FEWEST_ROWS / np.maximum(_rows_in(values), 1), 0.1, 0.25)
        usual = cls._start(values, errors, tail, skewed)
        unskewed, noise = usual.unskewing(values, errors)
        for _ in range(_ROUNDS):
            kept = abs(usual.scores(values, errors)) < _CUTOFF
            centre = _weighted_mean(unskewed, usual.spread.weights(noise, kept))
            spread = usual.spread.refined((unskewed - centre) ** 2, noise, kept)
            usual = cls(usual.unskewing, centre, spread, kept)
        return usual

    @classmethod
    def _start(cls, values: np.ndarray, errors: Any, tail: Any, skewed: bool) -> UsualValues:
        unskewing = Unskewing.learn(values, tail, skewed)
        spread = TrueSpread.at_quantile(*unskewing(values, errors), tail)
        return cls(unskewing, np.zeros(values.shape[1:]), spread)

    def _ratios(self, values: np.ndarray, errors: Any) -> tuple[np.ndarray, np.ndarray]:
        unskewed, noise = self.unskewing(values, errors)
        of_a_new_row = 1 + 1 / np.maximum(self.spread.rows, 1)
        deviations = np.sqrt(self.spread.variance * of_a_new_row + noise)
        return (unskewed - self.centre) / deviations, noise

    def scores(self, values: np.ndarray, errors: Any = 0.0, learnt: bool = False) -> np.ndarray:
        """The signed scores of new rows, or of the `learnt` ones, each as if it were left out."""
        ratios, noise = self._ratios(values, errors)
        if learnt:  # externally studentised
            rows = np.maximum(self.spread.rows, FEWEST_ROWS)
            part = self.spread.variance / (self.spread.variance + noise)
            influence = (part * np.where(self.kept, ratios, 0)) ** 2 * (rows + 1) / (rows - 1) ** 2
            ratios = ratios / np.sqrt(np.maximum(1 - influence, 1 - _VARIANCE_INSIDE))
        return self.spread.allowed_for(ratios, noise)


def cohens_h(shares: Any, others: Any) -> np.ndarray:
    """The gap on the arcsine scale, where a share of `n` records has the variance `1 / n`."""
    return 2 * (np.arcsin(np.sqrt(shares.clip(0, 1))) - np.arcsin(np.sqrt(others.clip(0, 1))))


def share_deviances(shares: Any, counts: Any, usual: Any, strength: Any) -> np.ndarray:
    """The signed root of the likelihood ratio of a share against one of `strength` records.

    It is about standard normal if the share is beta-binomial, also if it is rare.
    """
    from scipy.special import rel_entr

    pooled = np.clip((counts * shares + strength * usual) / (counts + strength), 1e-15, 1 - 1e-15)

    def divergence(share: Any) -> np.ndarray:
        return rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled)

    deviances = 2 * (counts * divergence(shares) + strength * divergence(usual))
    return np.copysign(np.sqrt(abs(deviances)), shares - usual)


def continuity_correction(design_effect: Any, counts: np.ndarray) -> np.ndarray:
    """The effective records by which to move a share towards what is expected, before a test.

    It is half of Yates's for records that weigh alike. Under lognormal weights, a heavy record is
    as many effective ones as the design effect, but never more than the root of their count.
    """
    return (np.minimum(design_effect, np.sqrt(counts)) - 0.5).clip(0) / 2


class UsualShares(NamedTuple):
    """What is usual for a share of each row's records: the mean and spread of a beta law."""

    centre: np.ndarray
    spread: TrueSpread  # as a part of centre * (1 - centre)
    records: np.ndarray  # as many independent ones would give the centre as precisely

    @classmethod
    def learn(cls, shares: np.ndarray, counts: np.ndarray, least_spread: Any = 0.0) -> UsualShares:
        """Shares lie in [0, 1]. The spread is at least `least_spread`, as a part of the most."""
        # A start on the arcsine scale, where a share's variance does not depend on its size.
        noise = 1 / counts
        angles = 2 * np.arcsin(np.sqrt(shares))
        errors = np.sqrt(noise + least_spread)
        kept = abs(UsualValues.learn(angles, errors).scores(angles, errors)) < _CUTOFF
        spread = TrueSpread(
            nan_quantiles(np.broadcast_to(noise, shares.shape), 0.5)[0], kept.sum(0)
        )
        for _ in range(_ROUNDS):
            weights = spread.weights(noise, kept)
            centre = _weighted_mean(shares, weights).clip(0, 1)
            squares = (shares - centre) ** 2 / (centre * (1 - centre) + _TINY)
            spread = spread.refined(squares, noise, kept)
            spread = spread._replace(variance=np.maximum(spread.variance, least_spread))
            usual = cls(centre, spread, weights.sum(axis=0) + _TINY)
            kept = abs(usual.scores(shares, counts)) < _CUTOFF
        return usual

    def scores(self, shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The signed scores of these rows or of new ones."""
        total = self.spread.variance + 1 / self.records + 1 / counts
        noise = np.maximum(1 / counts, _LEAST_NOISE * total)
        ratios = share_deviances(shares, 1 / noise, self.centre, 1 / (total - noise + _TINY))
        return self.spread.allowed_for(ratios, 1 / counts)


def without_heaps(values: np.ndarray, part: Any) -> np.ndarray | None:
    """Heaped values, each kept in this `part` of the rows or five at most; None if none are heaped.

    Where a quartile equals the median, ties hide the spread, and every other value would look far.
    """
    low, median, high = nan_quantiles(values, 0.25, 0.5, 0.75)
    heaped = (low == median) | (median == high)
    if not heaped.any():
        return None
    order = np.argsort(values, axis=0, kind="stable")
    rising = np.take_along_axis(values, order, 0)
    places = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    firsts = np.maximum.accumulate(places * (rising != np.roll(rising, 1, axis=0)), axis=0)
    rising[heaped & (places - firsts >= np.maximum(part * _rows_in(values), FEWEST_ROWS))] = np.nan
    thinned = np.empty_like(values)
    np.put_along_axis(thinned, order, rising, 0)
    return thinned


def classical_scores(learnt_from: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Gaps from the median over their root mean square, which ties cannot make 0."""
    (median,) = nan_quantiles(learnt_from, 0.5)
    gaps = abs(learnt_from - median)
    unit = np.maximum(np.fmax.reduce(gaps, axis=0), 1e-300)
    spread = TrueSpread(_weighted_mean((gaps / unit) ** 2, ~np.isnan(gaps)), _rows_in(gaps))
    ratios = (values - median) / unit / np.sqrt(spread.variance + _TINY)
    return spread.allowed_for(ratios, np.array(_TINY))
