"""The p-values of the statistics between two cells, whose effective counts are `n` and `m`."""

from __future__ import annotations

import numpy as np

from pdsymbolic.inference.two_samples import Gaps
from pdsymbolic.stats.scores import share_deviances

#: The parts of the level that the default gives to a change of spread and to one glaring gap.
_SPREAD_PART = 0.1
_GAP_PART = 0.02


def by_default(gaps: Gaps, n: np.ndarray, m: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Bonferroni's combination of the main statistic, Mood's, and the clearest gap.

    A sum barely notices a few records far out in a tail, or in a new category.
    """
    from scipy.special import erfc, gammaincc

    # The shifted gamma law with the statistic's first three cumulants.
    varies = gaps.second > 1e-12
    second = np.where(varies, gaps.second, 1.0)
    scale = np.where(varies, gaps.third, 1.0) / second
    freedom = second / scale**2
    squares = np.maximum((gaps.statistic - gaps.mean) / scale + freedom, 0)
    main = np.where(varies, gammaincc(freedom / 2, squares / 2), 1.0)
    # The largest gap loses least where bins differ. Elsewhere it seldom rejects on its own.
    main = np.minimum(main, kolmogorov_smirnov(gaps, n, m))
    # With two classes of values, a change of spread is one of level.
    spread_part = np.where((gaps.tried > 1) & ~np.isnan(gaps.mood), _SPREAD_PART, 0.0)
    of_spread = np.where(spread_part > 0, erfc(np.sqrt(gaps.mood / 2)) / _SPREAD_PART, 1.0)
    of_gap = of_shares(gaps.here, gaps.there, n, m, slack) * np.maximum(gaps.tried, 1) / _GAP_PART
    return np.minimum.reduce([main / (1 - spread_part - _GAP_PART), of_spread, of_gap]).clip(max=1)


def of_shares(
    here: np.ndarray, there: np.ndarray, n: np.ndarray, m: np.ndarray, slack: np.ndarray
) -> np.ndarray:
    """The likelihood ratio test of two shares, after each gives up `slack` records to the other."""
    from scipy.special import erfc

    pooled = (n * here + m * there) / (n + m)
    here = np.clip(pooled, here - slack / n, here + slack / n).clip(0, 1)
    there = np.clip(pooled, there - slack / m, there + slack / m).clip(0, 1)
    return erfc(abs(share_deviances(here, n, there, m)) / np.sqrt(2))


def pearson(gaps: Gaps) -> np.ndarray:
    from scipy.special import chdtrc

    return np.where(gaps.classes > 1, chdtrc(np.maximum(gaps.classes - 1, 1), gaps.pearson), 1.0)


def kolmogorov_smirnov(gaps: Gaps, n: np.ndarray, m: np.ndarray) -> np.ndarray:
    from scipy.special import kolmogorov

    return kolmogorov(np.sqrt(n * m / (n + m)) * gaps.kolmogorov)
