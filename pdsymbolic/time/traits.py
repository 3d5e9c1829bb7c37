"""The few numbers about each cell in which changes are sought, and the words for a change."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.arrays.wording import short_number
from pdsymbolic.stats.noise import effective_counts
from pdsymbolic.table import Column
from pdsymbolic.time.vectors import category_cells, holds_categories

_CUTS = np.concatenate([[0.002, 0.01, 0.025], np.arange(1, 20) / 20, [0.975, 0.99, 0.998]])
_QUANTILES = np.arange(1, 40, 2) / 40
_TAIL, _CENTRE = 1.9, 0.5  # normal scores
_MEDIAN, _SPREAD, _MEAN = "level: median", "spread: standard deviation", "level: mean"
_HISTOGRAM_TRAITS = [
    *(_MEDIAN, _SPREAD, _MEAN, "shape: standard deviation", "shape: skewness", "shape: kurtosis"),
    *("lower tail: 1st percentile", "upper tail: 99th percentile"),
]
_NAMED_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_LEVEL_NAMES = [
    *("low values: 10th percentile", "low values: 25th percentile", _MEDIAN),
    *("high values: 75th percentile", "high values: 90th percentile"),
]
_MOST_BETWEEN = 0.3  # of the variance of all records
_MOST_CATEGORIES, _MOST_JOINT, _AXES = 8, 128, 2
#: A trait is named if it moved by this many standard errors, and this share of the largest move.
_CLEAR, _COMPARABLE = 3.5, 0.35


def traits_of(column: Column) -> Traits:
    """The traits of one series, with no missing cell."""
    if holds_categories(column):
        return _OfCategories(column)
    return _OfHistograms(column) if column.kind == "histogram" else _OfIntervals(column)


class Traits:
    """`values` is traits by steps. `counts` has the records behind each step, if they are known."""

    values: np.ndarray

    def __init__(self, column: Column) -> None:
        counts = effective_counts(column)
        self.counts = counts if counts is not None and (counts > 0).all() else None
        self._element = column.cells.dtype.element

    def describe(self, before: slice, after: slice, moved: np.ndarray) -> str:
        """A change in words, given the `moves` of the traits without their seasons."""
        raise NotImplementedError

    def _moved(self, name: str, values: np.ndarray, before: slice, after: slice) -> str:
        old, new = values[before].mean(), values[after].mean()
        element = self._element
        if name == "width" and element != "float64":
            element = "timedelta64[us]"
        for digits in range(3 + (max(abs(old), abs(new)) >= 1000), 16):
            shown = [short_number(x, digits) for x in from_numbers(np.array([old, new]), element)]
            if shown[0] != shown[1]:
                break
        return f"{name} {'rose' if new > old else 'fell'} from {shown[0]} to {shown[1]}"


def moves(values: np.ndarray, before: slice, after: slice) -> np.ndarray:
    """By how many standard errors the mean of each row moved."""
    old, new = values[:, before], values[:, after]
    noise = old.var(axis=1) / new.shape[1] + new.var(axis=1) / old.shape[1]
    rounding = 1e-9 * abs(new).max(axis=1) + 1e-30
    return abs(new.mean(axis=1) - old.mean(axis=1)) / (np.sqrt(noise) + rounding)


def _clearest(moved: np.ndarray) -> np.ndarray:
    """The traits that clearly moved, the clearest first; that one even if it is not clear."""
    order = np.argsort(-moved, kind="stable")
    return order[: max(1, np.count_nonzero(moved > max(_CLEAR, _COMPARABLE * moved.max())))]


def _logs(spreads: np.ndarray) -> np.ndarray:
    """Logarithms that allow for a spread of zero."""
    return np.log(spreads + (0.05 * spreads.mean() or 1.0))


def _steadied(values: np.ndarray) -> np.ndarray:
    """The values, or logarithms of them if that makes their moves more alike in size."""
    low, high = np.quantile(values, [0.25, 0.75])
    if low == high:
        return values
    scaled = (values - low) / (high - low)
    forms = [scaled, *(np.log(side - side.min() + 0.1) for side in (scaled, -scaled))]
    sizes = abs(np.diff(forms))
    unevenness = (sizes * np.sqrt(sizes)).mean(axis=1) / sizes.mean(axis=1) ** 1.5
    unevenness[0] *= 0.97  # in doubt, the values stay as they are
    return forms[unevenness.argmin()]


class _OfIntervals(Traits):
    def __init__(self, column: Column) -> None:
        super().__init__(column)
        lower, upper = column.cells.numbers()
        self._middles, self._widths = lower + (upper - lower) / 2, upper - lower
        self._name = "mean" if column.plain else "midpoint"
        self.values = np.array([_steadied(self._middles), _logs(self._widths)])

    def describe(self, before: slice, after: slice, moved: np.ndarray) -> str:
        phrases = [
            "level: " + self._moved(self._name, self._middles, before, after),
            "spread: " + self._moved("width", self._widths, before, after),
        ]
        return "; ".join(phrases[k] for k in _clearest(moved))


class _OfHistograms(Traits):
    """Level and spread as they are; and moments and tails of the values' normal scores in the pool.

    Scores make skewed values as telling as normal ones. Their moments and tails are means over
    records, so they do not move when only the number of records does.
    """

    def __init__(self, column: Column) -> None:
        from scipy.special import ndtri

        super().__init__(column)
        cells = self._cells = column.cells.with_tally(None)
        pool = cells.pool(np.zeros(len(cells), np.int64), 1)
        cuts = np.unique(pool.quantiles_at(_CUTS))
        below = cells.cdf_at(cuts)
        if (on_cuts := pool.cdf_at(cuts)[0] > pool.cdf_at(cuts, False)[0]).any():  # point masses
            below = np.sort(np.hstack([below, cells.cdf_at(cuts[on_cuts], False)]), axis=1)
        levels = np.concatenate([[0], below.mean(axis=0), [1]])
        middles = ((levels[1:] + levels[:-1]) / 2).clip(1e-4, 1 - 1e-4)
        scores = ndtri(middles)
        tails = (np.maximum(side - _TAIL, 0) for side in (-scores, scores))
        terms = np.array([scores, scores**2, scores**3 - 3 * scores, abs(scores) < _CENTRE, *tails])
        mean, square, *shape = terms[:, -1:] - np.diff(terms) @ below.T
        unbiased = 1 if self.counts is None else 1 + 1 / np.maximum(self.counts - 1, 1)
        quantiles = cells.quantiles_at(_QUANTILES)
        medians = quantiles[:, 8:12].mean(axis=1)
        # Gini's mean difference: nearly as precise as the standard deviation, and more robust.
        differences = (quantiles - quantiles[:, :1]) @ (_QUANTILES - 0.5) * unbiased
        deviations = np.cbrt(np.maximum(square - mean**2, 0).round(12) * unbiased)
        own = _steadied(medians), _logs(differences.clip(0))
        # Where steps lie far apart, the higher moments of the scores only echo the level.
        overlapping = mean.var() < _MOST_BETWEEN * (square.mean() - mean.mean() ** 2)
        self.values = np.array([*own, mean, *([deviations, *shape] if overlapping else [])])

    def describe(self, before: slice, after: slice, moved: np.ndarray) -> str:
        cells, split = self._cells[before.start : after.stop], after.start - before.start
        sides = slice(0, split), slice(split, None)
        clear = [_HISTOGRAM_TRAITS[k] for k in _clearest(moved)]
        # A change of level or spread moves the other traits too, which then go without saying.
        named = [name for name in clear if name in (_MEDIAN, _SPREAD, _MEAN)] or clear[:1]
        low, median, high = cells.quantiles_at(np.array([0.01, 0.5, 0.99])).T
        mean, deviation, skewness, kurtosis = cells.cell_shapes()
        shown = median, deviation, mean, deviation, skewness, kurtosis, low, high
        values = dict(zip(_HISTOGRAM_TRAITS, shown, strict=True))
        by_median, by_mean = (abs(v[split:].mean() - v[:split].mean()) for v in (median, mean))
        level = _MEDIAN if by_median > by_mean / 4 else _MEAN  # a median may sit on a point mass
        named = list(dict.fromkeys(level if name in (_MEDIAN, _MEAN) else name for name in named))
        if named[0].startswith("shape"):
            # The scores' shape also moves when all values shift, which a quantile shows better.
            tried = np.vstack([values[named[0]], cells.quantiles_at(_NAMED_LEVELS).T])
            if clearest := moves(tried, *sides).argmax():
                named = [_LEVEL_NAMES[clearest - 1]]
                values[named[0]] = tried[clearest]
        return "; ".join(self._moved(name, values[name], *sides) for name in named)


class _OfCategories(Traits):
    """The shares that vary most, and principal axes for changes that are spread over many."""

    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self._sets = column.content == "set"
        cells = category_cells(column)
        shares = cells.sparse(cells.masses())
        means = shares.sum(axis=0) / len(cells)
        variation = shares.power(2).sum(axis=0) / len(cells) / means - means
        chosen = np.argsort(-variation * np.sqrt(means), kind="stable")[:_MOST_JOINT]
        self._names, self._shares = cells.categories[chosen], shares[:, chosen].toarray().T
        self.values = self._shares[: 1 if len(chosen) == 2 and not self._sets else _MOST_CATEGORIES]
        if len(chosen) > 3:
            usual = np.average(self._shares, axis=1, weights=self.counts)[:, None]
            scaled = (self._shares - usual) / np.sqrt(usual)
            weighted = scaled if self.counts is None else scaled * self.counts
            axes = np.linalg.eigh(weighted @ scaled.T)[1][:, -_AXES:]
            self.values = np.vstack([self.values, axes.T @ scaled])

    def describe(self, before: slice, after: slice, moved: np.ndarray) -> str:
        old, new = (self._shares[:, side].mean(axis=1) for side in (before, after))
        clear = sorted(
            _clearest(moves(self._shares, before, after)),
            key=lambda k: (-abs(new - old)[k].round(9), -old[k]),
        )
        phrases = [_share_moved(self._names[k], old[k], new[k]) for k in clear[:3]]
        return ("members: " if self._sets else "shares: ") + ", ".join(phrases)


def _share_moved(name: Any, old: float, new: float) -> str:
    digits = int(np.clip(np.ceil(-np.log10(abs(new - old) + 1e-9) - 1.5), 0, 4))
    verb = "rose" if new > old else "fell"
    return f"{name} {verb} from {old:.{digits}%} to {new:.{digits}%}"
