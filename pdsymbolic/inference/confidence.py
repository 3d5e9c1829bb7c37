"""Confidence intervals for a figure of each cell, from its effective count `n`."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import IntervalArray
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import choose
from pdsymbolic.stats.noise import required_counts

STATISTICS = ("mean", "median", "quantile", "cdf", "share", "gini")
_NEEDS = {"quantile": "a level between 0 and 1", "cdf": "a number", "share": "a category"}


def confidence_interval(cells: Any, statistic: str, at: Any, level: float) -> IntervalArray:
    """See `Series.sym.confidence_interval`."""
    choose("statistic", statistic, STATISTICS)
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does; got {level!r}")
    if statistic == "share":
        suits = at is not None and pd.api.types.is_hashable(at)
    else:
        suits = isinstance(at, Real) and (0 < at < 1 if statistic == "quantile" else at == at)
    if statistic in _NEEDS and not suits:
        raise ValueError(f"{statistic!r} needs {_NEEDS[statistic]} as at=; got {at!r}")
    if statistic not in _NEEDS and at is not None:
        raise ValueError(f"{statistic!r} takes no at=; leave it out, and name level=")
    counts = np.where(cells.isna(), np.nan, required_counts(cells, "a confidence interval"))
    tail = (1 - level) / 2
    if statistic == "share":
        lower, upper = _wilson(cells.cell_mass(at), counts, tail)
    elif statistic == "cdf":
        lower, upper = _of_cdf(cells, float(at), counts, tail)
    elif statistic == "mean":
        lower, upper = _hall(cells.cell_shapes(), counts, tail)
    elif statistic == "gini":
        lower, upper = _of_gini(cells, counts, tail)
    else:
        lower, upper = _woodruff(cells, 0.5 if at is None else at, counts, tail)
    return IntervalArray.from_numbers(lower, upper, "float64")


def _wilson(shares: np.ndarray, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's (1927) score interval."""
    from scipy.special import ndtri

    shares = shares.clip(0, 1)
    pull = ndtri(tail) ** 2 / n
    centre = (shares + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - reach, 0, shares), np.clip(centre + reach, shares, 1)


def _of_cdf(cells: Any, at: float, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Inside a bin, the share that the bin leaves open is a further error."""
    shares = cells.cell_cdf(at)
    lower, upper = _wilson(shares, n, tail)
    least, most = (bound[:, 0] for bound in cells.cdf_bounds(np.nextafter([at], np.inf)))
    lower = shares - np.hypot(shares - lower, shares - least)
    upper = shares + np.hypot(upper - shares, most - shares)
    return lower.clip(0), upper.clip(max=1)


def _woodruff(cells: Any, at: float, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Woodruff's (1952): the interval of the share below the quantile, read as values.

    There is none if all the records may well lie on one side of the quantile.
    """
    from scipy.special import ndtri

    reach = -ndtri(tail) * np.sqrt(at * (1 - at) / n)
    least, most = cells.cdf_bounds(cells.cell_quantile(at)[:, None])
    reach = np.hypot(reach, np.minimum(at - least, most - at).clip(0)[:, 0])
    reach[max(at, 1 - at) ** n > tail] = np.nan
    return cells.cell_quantile((at - reach).clip(0)), cells.cell_quantile((at + reach).clip(max=1))


def _hall(shapes: Any, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Student's interval for a mean, with Hall's (1992) correction for skewness.

    Heavy tails make the deviation less sure, and lower the degrees of freedom.
    """
    from scipy.special import stdtrit

    means, deviations, skews, excess_kurtosis = shapes
    freedom = np.where(n >= 2, n - 1, np.nan)
    errors = deviations / np.sqrt(freedom)
    freedom = np.maximum(freedom / (1 + np.fmax(excess_kurtosis, 0) / 2), 1)
    bend = np.nan_to_num(skews) / (3 * np.sqrt(n))

    def limit(t: np.ndarray) -> np.ndarray:
        shifted = t - bend / 2
        root = np.cbrt(1 + 3 * bend * shifted)
        return means - errors * 3 * shifted / (1 + root + root**2)

    t = stdtrit(freedom, tail)
    return limit(-t), limit(t)


def _of_gini(cells: Any, n: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """As for the mean of the jackknife's pseudo-values, which also remove the bias."""
    rows = ragged.row_of(cells.offsets)
    shares = cells.shares()
    ginis = cells.cell_gini()
    means = np.where(np.isnan(ginis), np.inf, cells.cell_mean())[rows]
    lower, upper = (bounds / means for bounds in cells.bin_bounds())
    centres = (lower + upper) / 2
    n = np.where(n >= 3, n, np.nan)

    def below(masses: np.ndarray) -> np.ndarray:
        """Of the bins before each, and half of its own."""
        running = np.cumsum(masses) - masses
        return running - running[cells.offsets[rows]] + masses / 2

    def mean_of(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, shares * values, len(cells))

    distances = centres * (2 * below(shares) - 1) + 1 - 2 * below(shares * centres)
    distances += shares * (upper - lower) / 3
    influences = distances - ginis[rows] * (centres + 1)
    # Without a record, the mean is this part of what it was; the heaviest leaves one part in n.
    influences /= np.maximum((n[rows] - centres) / (n[rows] - 1), 1 / n[rows])
    bias = mean_of(influences)
    influences -= bias[rows]
    deviations = np.sqrt(mean_of(influences**2))
    skews, kurtosis = (mean_of(influences**k) / (deviations**k + 1e-300) for k in (3, 4))
    unbiased = ginis * n / (n - 1) + bias
    lower, upper = _hall((unbiased, deviations, skews, kurtosis - 3), n, tail)
    # One large record skews the pseudo-values more than it does the estimate, so Hall's
    # correction may widen the interval but not narrow it.
    unskewed = _hall((unbiased, deviations, 0.0, kurtosis - 3), n, tail)
    lower = np.minimum(lower, unskewed[0])
    upper = np.maximum(upper, unskewed[1])
    most = np.where(cells.cell_bounds()[0] >= 0, 1.0, np.inf)
    return lower.clip(0, most), upper.clip(0, most)
