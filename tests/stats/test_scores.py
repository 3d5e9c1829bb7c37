import numpy as np
import pytest
from scipy import stats

import pdsymbolic as pds
from pdsymbolic.stats.ranks import PooledRanks
from pdsymbolic.stats.scores import UsualShares, UsualValues, share_deviances

LEVEL = 0.002


def beyond_the_level(scores):
    """The share of scores beyond the level, as a multiple of it."""
    return (abs(scores) > stats.norm.isf(LEVEL / 2)).mean() / LEVEL


@pytest.mark.parametrize("rows", [40, 1000])
@pytest.mark.parametrize("spread", [0, 0.3, 3])
def test_noisy_normal_values_score_as_a_normal_law_does(rows, spread):
    rng = np.random.default_rng(0)
    errors = np.exp(rng.uniform(-3, 0, (rows, 40_000 // rows)))
    values = rng.normal(0, np.hypot(errors, spread))
    assert 0.5 < beyond_the_level(UsualValues.learn(values, errors).scores(values, errors)) < 1.5


@pytest.mark.parametrize("skew", [0, 0.5, 2, -1])
def test_skew_is_not_taken_for_outliers(skew):
    normal = np.random.default_rng(0).normal(size=(500, 60))
    values = np.expm1(skew * normal) / skew if skew else normal
    assert 0.5 < beyond_the_level(UsualValues.learn(values).scores(values)) < 1.5


@pytest.mark.parametrize(("mean", "strength"), [(0.3, 1e6), (0.3, 30), (0.05, 300)])
def test_beta_binomial_shares_score_as_a_normal_law_does(mean, strength):
    rng = np.random.default_rng(0)
    counts = rng.geometric(0.01, (500, 60))
    truths = rng.beta(mean * strength, (1 - mean) * strength, counts.shape)
    shares = rng.binomial(counts, truths) / counts
    assert 0.4 < beyond_the_level(UsualShares.learn(shares, counts).scores(shares, counts)) < 1.5


def test_the_deviance_of_a_share_is_that_of_the_g_test():
    table = [[3, 17], [40, 60]]
    expected = stats.chi2_contingency(table, correction=False, lambda_=0).statistic
    assert share_deviances(0.15, 20, 0.4, 100) == pytest.approx(-np.sqrt(expected))


@pytest.mark.parametrize("rows", [10, 31, 300])
def test_far_rows_do_not_mask_each_other(rows):
    values = np.random.default_rng(0).normal(5, 1, (rows, 100))
    values[: rows // 7] *= 100
    assert np.quantile(UsualValues.learn(values).scores(values)[: rows // 7], 0.05) > 4


def test_ranks_are_taken_in_each_groups_own_pool():
    cells = pds.histogram_array(np.arange(5), [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 3, 1]])
    ranks = PooledRanks(cells, np.array([0, 0, 1]))
    scores, upper_halves = ranks.means(ranks.scores, ranks.levels > 0.5)
    np.testing.assert_allclose(scores[:2], stats.norm.ppf([0.25, 0.75]))
    assert upper_halves.tolist() == [0, 1, 0.25]
