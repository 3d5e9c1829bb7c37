import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pdsymbolic as pds
from tests.inference.samples import summarised

LAW = stats.lognorm(0.7, scale=100)
TRUTHS = {
    ("mean", None): LAW.mean(),
    ("median", None): 100,
    ("quantile", 0.9): LAW.ppf(0.9),
    ("cdf", 77): LAW.cdf(77),
    ("gini", None): 2 * stats.norm.cdf(0.7 / np.sqrt(2)) - 1,
}


@pytest.mark.simulation
@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_cover_the_truth_at_their_level(weighted):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(2000), 80)
    records = pd.DataFrame(
        {"x": LAW.rvs(len(groups), rng), "w": rng.lognormal(0, 0.5, len(groups))}
    )
    cells = pds.to_symbolic(records.groupby(groups), weights="w" if weighted else None)["x"]
    for (statistic, at), truth in TRUTHS.items():
        covered = cells.sym.confidence_interval(statistic, at=at).sym.contains(truth)
        assert 0.92 <= covered.mean() <= 0.98, statistic


@pytest.mark.simulation
def test_intervals_cover_the_truth_for_fifty_heaped_records():
    values = (LAW.rvs((2000, 50), np.random.default_rng(0)) / 25).round() * 25
    points, counts = np.unique(values, return_counts=True)
    shares = counts / values.size
    gini = shares @ abs(points - points[:, None]) @ shares / (2 * values.mean())
    truths = [("mean", None, values.mean()), ("cdf", 100, (values <= 100).mean())]
    cells = summarised(values)
    for statistic, at, truth in [*truths, ("gini", None, gini)]:
        covered = cells.sym.confidence_interval(statistic, at=at).sym.contains(truth)
        assert 0.92 <= covered.mean() <= 0.98, statistic


def test_shares_have_wilsons_interval():
    cells = pd.Series(pds.modal_array([{"a": 3, "b": 17}, {"b": 9}])).sym.with_counts([20, 9])
    found = cells.sym.confidence_interval("share", at="a", level=0.9)
    expected = [stats.binomtest(k, n).proportion_ci(0.9, "wilson") for k, n in [(3, 20), (0, 9)]]
    np.testing.assert_allclose(np.c_[found.sym.lower, found.sym.upper], expected, atol=1e-12)


def test_symmetric_values_have_students_interval():
    values = np.array([[1.0, 2, 3, 4, 5, 6]])
    found = summarised(values).sym.confidence_interval()[0]
    expected = stats.ttest_1samp(values[0], 0).confidence_interval()
    assert (found.lower, found.upper) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("statistic", ["mean", "median", "gini"])
def test_too_few_records_give_no_interval_and_equal_ones_a_point(statistic):
    records = pd.DataFrame({"g": ["one", "none", *["equal"] * 9], "x": [1, np.nan, *[7] * 9]})
    found = pds.to_symbolic(records, by="g")["x"].sym.confidence_interval(statistic)
    assert found.isna().to_dict() == {"equal": False, "none": True, "one": True}
    assert found.sym.width["equal"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"statistic": "mode"}, ValueError, "'median'"),
        ({"statistic": "quantile"}, ValueError, "needs a level between 0 and 1 as at="),
        ({"statistic": "median", "at": 0.9}, ValueError, "takes no at="),
        ({"statistic": "share", "at": 1}, TypeError, "is for modal columns"),
        ({"level": 95}, ValueError, "level must lie between 0 and 1"),
        ({}, ValueError, "column 'x': .*with_counts"),
    ],
)
def test_bad_input_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        pd.Series(pds.histogram_array([0, 1], [[1]]), name="x").sym.confidence_interval(**options)
