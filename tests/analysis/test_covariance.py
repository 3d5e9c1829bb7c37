import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.analysis import covariance
from tests import tables
from tests.analysis import plain

METHODS = ["wasserstein", "billard"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [40, 150_000])
@pytest.mark.parametrize("make", [plain.points, pd.DataFrame])
def test_points_give_numpys_covariance(method, rows, make):
    values = plain.numbers(rows)
    frame, weights = make(values), np.arange(rows) + 1.0
    assert_allclose(frame.sym.cov(method), np.cov(values.T, ddof=0), rtol=1e-10)
    assert_allclose(frame.sym.corr(method), np.corrcoef(values.T), rtol=1e-10)
    expected = np.cov(values.T, ddof=0, aweights=weights)
    assert_allclose(frame.sym.cov(method, weights=weights), expected, rtol=1e-10)


@pytest.mark.parametrize("frame", [plain.boxes(), plain.shapes()])
def test_the_integrals(frame):
    values, weights = plain.quantile_functions(frame)
    barycentres = values.mean(axis=1, keepdims=True)
    for method, centres in (
        ("wasserstein", barycentres),
        ("billard", (barycentres @ weights)[:, None]),
    ):
        gaps = values - centres
        expected = np.einsum("jiu,kiu,u->jk", gaps, gaps, weights) / len(frame)
        assert_allclose(frame.sym.cov(method), expected, atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_each_pair_uses_the_rows_that_it_shares(method):
    frame = plain.shapes(30)
    frame = frame.where(np.random.default_rng(0).random(frame.shape) > [0.2, 0.3, 0, 0.2])
    cov, corr = frame.sym.cov(method), frame.sym.corr(method)
    for a in frame:
        for b in frame:
            pair = frame[list({a, b})].dropna()
            assert cov.loc[a, b] == pytest.approx(pair.sym.cov(method).loc[a, b])
            assert corr.loc[a, b] == pytest.approx(pair.sym.corr(method).loc[a, b])


@pytest.mark.parametrize("method", METHODS)
def test_many_copies_of_the_rows_change_nothing(method):
    frame = plain.shapes()
    many = frame.take(np.arange(len(frame)).repeat(1200))
    assert_allclose(many.sym.cov(method), frame.sym.cov(method), atol=1e-9)


def test_missing_numbers_give_pandas_correlation():
    frame = pd.DataFrame(plain.numbers()).mask(np.random.default_rng(0).random((40, 4)) < 0.2)
    pd.testing.assert_frame_equal(frame.sym.corr(), frame.corr())


def deciles(rng, rows):
    return pds.histogram_array(rng.random((rows, 11)).cumsum(axis=1), np.ones((rows, 10)))


def faint_tails(rng, rows):
    return pds.histogram_array(np.arange(7), rng.random((rows, 6)) * [0, 1e-13, 1, 0, 1, 1e-9])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "make",
    [tables.intervals, deciles, faint_tails, lambda rng, rows: tables.histograms(rng, rows, "own")],
)
def test_scattered_gaps_need_no_pass_for_each_pair(method, make, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({j: make(rng, 40) for j in range(4)}).assign(n=rng.random(40), same=0.1)
    frame, weights = frame.where(rng.random(frame.shape) > 0.15), rng.random(40)
    calls = frame.sym.cov, frame.sym.corr
    monkeypatch.setattr(covariance, "_FEW_PATTERNS", 99)
    expected = [call(method, weights=weights) for call in calls]
    monkeypatch.undo()
    monkeypatch.delattr(covariance, "_complete")
    assert_allclose([call(method, weights=weights) for call in calls], expected, atol=1e-8)


@pytest.mark.parametrize("row", [0, 5])
def test_an_outlier_that_a_pair_does_not_share_costs_it_no_digits(row):
    values = plain.numbers()
    values[row, 0], values[row, 1], values[7, 2], values[8, 3] = 1e15, np.nan, np.nan, np.nan
    expected = np.corrcoef(np.delete(values[:, :2], row, axis=0).T)[0, 1]
    assert pd.DataFrame(values).sym.corr().iloc[0, 1] == pytest.approx(expected, rel=1e-10)


def test_correlation_is_of_rows_and_not_of_records():
    groups = np.arange(10).repeat(201)
    x = (groups + 1) * np.tile(np.linspace(-1, 1, 201), 10)
    records = pd.DataFrame({"g": groups, "x": x, "y": -x})
    table = pds.to_symbolic(records, {"x": "interval", "y": "interval"}, by="g")
    assert table.sym.corr().loc["x", "y"] == pytest.approx(1)


def test_columns_that_never_meet_are_named():
    with pytest.raises(ValueError, match="'a' and 'b' are present together in no row"):
        pd.DataFrame({"a": [1, None], "b": [None, 2]}).sym.cov()
    with pytest.raises(ValueError, match="'a' and 'b' are present together in no row"):
        pd.DataFrame({"a": [1, None], "b": [None, 2], "c": [1, 2]}).sym.cov()


def test_categories_are_left_out_unless_asked_for():
    frame = tables.mixed()
    assert list(frame.sym.cov()) == ["i", "h"]
    with pytest.raises(ValueError, match="not defined for modal column 'm'"):
        frame.sym.cov(columns=["i", "m"])
    with pytest.raises(ValueError, match="no numeric"):
        frame[["m", "s"]].sym.corr()


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_has_no_correlation(method):
    frame = plain.shapes().assign(number=0.1)
    assert frame.sym.corr(method)["number"].tolist() == [0, 0, 0, 1]


def test_describe_points_as_pandas_does():
    values = plain.numbers()
    table = plain.points(values).sym.describe()
    assert_allclose(table["mean"], values.mean(axis=0))
    assert_allclose(table["std"], values.std(axis=0))
    assert_allclose(table["between"], values.var(axis=0))
    assert not table["within"].any()


def test_describe_splits_the_pooled_variance():
    frame = plain.shapes()
    values, weights = plain.quantile_functions(frame)
    means, table = values @ weights, frame.sym.describe()
    assert_allclose(table["mean"], means.mean(axis=1))
    assert_allclose(table["between"], means.var(axis=1))
    within = ((values - means[..., None]) ** 2 @ weights).mean(axis=1)
    assert_allclose(table["within"], within, atol=1e-12)
    assert_allclose(table["std"] ** 2, np.diag(frame.sym.cov("billard")))
    assert table.loc["few", "std"] == pytest.approx(frame["few"].sym.pool().std())


def test_describe_categories():
    frame = pd.DataFrame(
        {
            "m": pds.modal_array([{"a": 1, "b": 1}, {"b": 1}, None]),
            "s": pds.set_array([["x", "y"], ["y"], []]),
            "c": pd.Categorical(["low", "high", "high"], ["low", "high"], ordered=True),
            "n": pd.Categorical([1, 2, 2]),
        }
    )
    table = frame.sym.describe()
    tops = ["b: 75%, a: 25%", "y: 67%, x: 33%", "high: 67%, low: 33%", "2: 67%, 1: 33%"]
    assert table["top"].tolist() == tops
    assert table.loc["m", ["count", "missing", "within", "between"]].tolist() == [2, 1, 0.25, 0.125]
    assert frame.sym.describe(top=1).loc["m", "top"] == "b: 75%"


def test_describe_times():
    days = pd.to_datetime(["2020-01-01", "2020-01-03"])
    line = pd.DataFrame({"t": days, "x": [1, 2]}).sym.describe().loc["t"]
    assert (line["mean"], line["std"]) == (pd.Timestamp("2020-01-02"), pd.Timedelta(days=1))


def test_describe_skips_missing_cells_with_their_weights():
    frame = tables.mixed(missing=0.3).assign(w=np.arange(30) + 1.0)
    table, fields = frame.sym.describe(weights="w"), ["count", "std", "within", "between"]
    for name in "ihms":
        own = frame[[name, "w"]].dropna().sym.describe(weights="w")
        assert_allclose(table.loc[[name], fields], own[fields])


def test_describe_counts_where_there_is_nothing_else_to_say():
    frame = tables.mixed(3)
    assert frame[:0].sym.describe()["count"].tolist() == [0] * 4
    assert frame.reindex([7, 8]).sym.describe()["missing"].tolist() == [2] * 4
