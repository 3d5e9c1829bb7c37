"""Values and shares as standard scores, against the usual spread between rows and their noise."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.maths.samples import at_most

_SAMPLE = 5_000
_MEDIAN_SQUARE = 0.455  # of a standard normal value
#: The spread on each side is read where this share of rows lies beyond, or at least so many rows.
_BEYOND, _FEWEST_BEYOND = 0.1, 2.0
#: The variance that stands for the noise of a cell with no count, so that rounding is no outlier.
LEAST_NOISE = 1e-4
_MINORITY, _FEWEST_IN_MINORITY, _MOST_WIDENING = 0.01, 8, 8
_FEWEST_ALIKE, _MOST_STRATA = 40, 12


def sample_of(rows: int) -> Any:
    """The rows to learn from."""
    return slice(None) if rows <= _SAMPLE else at_most(_SAMPLE, np.arange(rows))


def size_strata(
    counts: np.ndarray | None, rows: int, fewest: int = _FEWEST_ALIKE
) -> list[np.ndarray]:
    """The positions of rows of similar counts, about `fewest` or more together."""
    strata = min(rows // fewest, _MOST_STRATA)
    if counts is None or strata < 2:
        return [np.arange(rows)]
    counts = np.nan_to_num(counts)
    order = np.argsort(counts, kind="stable")
    cuts = np.unique(np.searchsorted(counts[order], counts[order[:: -(-rows // strata)]]))
    cuts = cuts[np.diff(cuts, prepend=0) >= fewest / 2]
    return np.split(order, cuts)


def normal_scores(values: np.ndarray, masses: np.ndarray, rows: int) -> np.ndarray:
    """Rising distinct values, with their shares of `rows` rows, on the scale of a normal law.

    Ranks would put a far value just one step above the next. So each tail is scored by a
    generalised Pareto law, which is fitted to quantiles that a few far rows cannot move.
    """
    from scipy.special import ndtri

    upto = np.cumsum(masses)
    scores = ndtri((upto - masses / 2).clip(1e-15, 1 - 1e-15))
    middle = int(np.searchsorted(upto, 0.5))
    _score_tail(values[middle:], masses[middle:], rows, scores[middle:], 1)
    _score_tail(-values[middle::-1], masses[middle::-1], rows, scores[middle::-1], -1)
    return scores


def _score_tail(
    values: np.ndarray, masses: np.ndarray, rows: int, scores: np.ndarray, sign: int
) -> None:
    """Replace the outer `scores` of values that rise from the median."""
    from scipy.special import ndtri_exp

    above = np.append(np.cumsum(masses[:0:-1])[::-1], 0)
    if len(values) < 2 or above[0] <= 0:
        return
    outer = max(above[0] / 10, min(_FEWEST_BEYOND / rows, above[0] / 2.5))
    inner = 0.9 * above[0]
    ratio = np.sqrt(inner / outer)
    places = np.searchsorted(-above, -np.array([inner, outer * ratio, outer]))
    first, second, start = values[places]
    shape = 0.0
    if first < second < start:
        shape = float(np.clip(np.log((start - second) / (second - first)) / np.log(ratio), 0, 1.5))
        shape *= rows / (rows + 20)  # few rows say little about it
    shape = max(shape, 1e-6)
    reach = start - (first if first < second < start else values[0])
    scale = reach * shape / -np.expm1(-2 * shape * np.log(ratio))
    far = slice(places[2] + 1, None)
    excess = np.log1p(shape * (values[far] - start) / scale) / shape
    modelled = -ndtri_exp(np.log(outer) - excess)
    scores[far] = sign * np.maximum(modelled, sign * scores[places[2]])


def number_scores(values: np.ndarray) -> np.ndarray:
    """The `normal_scores` of one number for each row."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = normal_scores(distinct, counts / len(values), len(values))
    # Among few rows or few distinct values, an extreme is its own tail, and is judged by its gap.
    for end, inner, rest in (-1, -2, distinct[:-1]), (0, 1, distinct[1:]):
        if len(rest) and counts[end] <= min(_FEWEST_BEYOND, len(values) / 5):
            gap = distinct[end] - distinct[inner]
            ratio = abs(gap) / np.ptp(rest) if len(rest) > 1 else len(values) / 4
            lone = np.sqrt(np.log1p(ratio) * min(len(values) - 2, 5))
            scores[end] = np.copysign(max(abs(scores[end]), lone), gap)
    return scores[places]


def _spreads(gaps: np.ndarray, noise: np.ndarray, share: float = _BEYOND) -> np.ndarray:
    """For each trait, the true variance below and above the centre.

    It is the one at which the outer `share` of rows starts where a normal law's does. Precise rows
    show a small variance best, so they are also asked on their own.
    """
    from scipy.special import ndtri

    def of_rows(rows: Any) -> np.ndarray:
        own = gaps[rows]
        beyond = min(max(share, _FEWEST_BEYOND / len(own)), 0.3)
        squares = own * abs(own) / ndtri(beyond) ** 2
        return np.quantile(np.stack([-squares, squares]) - noise[rows, None], 1 - beyond, axis=1)

    spreads, precise = of_rows(slice(None)), noise <= np.quantile(noise, 0.25)
    if precise.sum() >= _FEWEST_ALIKE:
        spreads = np.maximum(spreads, of_rows(precise))
    # A side is not taken to be much tighter than the other, least of all on the word of few rows.
    return np.maximum(spreads, spreads.max(axis=0) * max(0.25, 30 / (len(gaps) + 20))).clip(0)


def _standardised(gaps: np.ndarray, noise: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    return gaps / np.sqrt(np.where(gaps > 0, spreads[1], spreads[0]) + noise[:, None])


def _centres(
    values: np.ndarray, noise: np.ndarray, gaps_from: Any, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """The usual value and the spreads of each trait. Precise rows count more, and far ones not."""
    centres = np.median(values, axis=0)
    for _ in range(3):
        gaps = gaps_from(values, centres)
        spreads = np.maximum(_spreads(gaps, noise), least)
        near = np.minimum(1, 2.5 / np.maximum(abs(_standardised(gaps, noise, spreads)), 1)) ** 4
        weights = near / (
            spreads.mean(axis=0) + np.maximum(noise, np.quantile(noise, 0.1))[:, None]
        )
        centres = (weights * values).sum(axis=0) / weights.sum(axis=0)
    return centres, np.maximum(_spreads(gaps_from(values, centres), noise), least)


def true_variance(values: np.ndarray, noise: np.ndarray) -> float:
    """The variance between rows that is not noise; far rows have no say in it."""
    sample = sample_of(len(values))
    squares = (values[sample] - np.median(values[sample])) ** 2
    return max(float(np.median(squares / _MEDIAN_SQUARE - noise[sample])), 0.0)


def trait_scores(values: np.ndarray, noise: np.ndarray, least_spread: float = 0.0) -> np.ndarray:
    """The standard score of a number that each row has with this sampling variance."""
    sample, values = sample_of(len(values)), values[:, None]
    centres, spreads = _centres(values[sample], noise[sample], np.subtract, least_spread)
    return _standardised(values - centres, noise, spreads)[:, 0]


def far_scores(values: np.ndarray, nearest: np.ndarray, least_spread: float) -> np.ndarray:
    """How far out numbers are on their own scale, if each may truly be as near as `nearest`."""
    values, nearest = values / least_spread, nearest / least_spread
    usual, exact = np.median(values), np.zeros(len(values))
    sample = sample_of(len(values))
    spreads = _spreads(values[sample, None] - usual, exact[sample])
    spreads = np.maximum(spreads, 1)
    return _standardised(nearest[:, None] - usual, exact, spreads)[:, 0]


class ShareScorer:
    """Standard scores of shares, learnt on some rows. `noise` is one over a row's count.

    A gap is the signed root of the binomial deviance, which is fair to rare events and few records.
    """

    def __init__(self, shares: np.ndarray, noise: np.ndarray, least_spread: float = 0.0) -> None:
        self._rarest = min(0.5 / (1 / (noise + least_spread)).sum(), 0.25)
        self.usual, self._spreads = _centres(shares, noise, self._gaps, least_spread)
        if least_spread:
            # Where rows differ anyway, a share that a whole minority of them has is no oddity.
            minority = max(_MINORITY, _FEWEST_IN_MINORITY / len(shares))
            wider = _spreads(self._gaps(shares, self.usual), noise, minority)
            self._spreads = np.maximum(
                self._spreads, np.minimum(wider, _MOST_WIDENING * least_spread)
            )

    def _gaps(self, shares: np.ndarray, usual: np.ndarray) -> np.ndarray:
        # A share that no usual row has is still no surprise in one record out of all of them.
        centre = usual.clip(self._rarest, 1 - self._rarest)
        own = shares.clip(1e-12, 1 - 1e-12)
        rest = 1 - own
        deviance = own * np.log(own / centre) + rest * np.log(rest / (1 - centre))
        return np.copysign(np.sqrt(2 * abs(deviance)), own - centre)

    def __call__(self, shares: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return _standardised(self._gaps(shares, self.usual), noise, self._spreads)
