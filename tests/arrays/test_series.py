"""`Series.sym` against published values, scipy and slow formulas."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pdsymbolic as pds
from tests import tables
from tests.arrays.columns import MAKERS, cells_of, column
from tests.external import county_incomes, needs_shared, reference

every_grid = pytest.mark.parametrize("grids", ["shared", "few", "different"])


def one(edges, counts):
    return pd.Series(pds.histogram_array(edges, [counts]), name="x")


def random(grids, n=25):
    return pd.Series(tables.histograms(np.random.default_rng(3), n, grids))


def bins_of(cell):
    return zip(cell.edges, cell.edges[1:], cell.probs, strict=False)


def slow_cdf(cell, x):
    return sum(p * (x >= b or (x > a and (x - a) / (b - a))) for a, b, p in bins_of(cell))


def slow_moment(cell, centre, k):
    nodes, weights = np.polynomial.legendre.leggauss(3)  # exact up to the fifth power
    return sum(
        p * weights @ ((a + b) / 2 + nodes * (b - a) / 2 - centre) ** k / 2
        for a, b, p in bins_of(cell)
    )


@needs_shared
@pytest.mark.parametrize(
    "name", ["blood", *(f"flights_carrier_{end}" for end in ("atoms", "emptybins", "hist"))]
)
def test_reference_values(name):
    frame, cases = reference(name)
    for key in {"moments", "quantiles", "cdf", "barycenter", "barycenter_weighted"} & set(cases):
        given, expected = cases[key]["source"].get("arguments"), cases[key]["expected"]
        for label, s in frame.items():
            if key == "moments":
                got = {"mean": s.sym.mean(), "std": s.sym.std()}
                got |= {"skewness": s.sym.skew(), "kurtosis": s.sym.kurt() + 3}
            elif key == "quantiles":
                got = {"quantile": s.sym.quantile(given["p"])}
            elif key == "cdf":
                got = {"cdf": s.sym.cdf(given["q"][label])}
            else:
                centre = s.sym.barycenter(given.get("w"))
                got = {"mean": centre.mean(), "std": centre.std()}
                got["quantile"] = [centre.quantile(p) for p in given["evaluated_at_p"]]
            truth = expected.get(label) or {what: expected[what][label] for what in expected}
            for what, values in truth.items():
                assert_allclose(got[what], values, **cases[key]["tolerance"], err_msg=key)


@needs_shared
def test_county_medians():
    counties = county_incomes()
    errors = (counties["income"].sym.median() / counties["median_published"] - 1).abs()
    assert errors.count() == 3221
    assert errors.median() < 0.005


def test_small_cases():
    assert one([0, 1, 5], [3, 1]).sym.mean()[0] == 1.125
    assert one([7, 7], [10]).sym.std()[0] == 0
    assert one([0, 1, 9, 10], [0.5, 0, 0.5]).sym.cdf(9.5)[0] == 0.75
    assert one([0, 0, 10], [0.5, 0.5]).sym.quantile(0.75)[0] == 5
    assert one([0, 0, 10], [0.5, 0.5]).sym.cdf(0)[0] == 0.5


@every_grid
def test_moments_cdf_and_quantiles(grids):
    s = random(grids)
    means = np.array([slow_moment(cell, 0, 1) for cell in s])
    second, third, fourth = (
        np.array([slow_moment(*pair, k) for pair in zip(s, means, strict=True)]) for k in (2, 3, 4)
    )
    assert_allclose(s.sym.mean(), means, atol=1e-12)
    assert_allclose(s.sym.var(), second, atol=1e-12)
    spread = second > 1e-12
    assert_allclose(s.sym.skew()[spread], third[spread] / second[spread] ** 1.5, atol=1e-9)
    assert_allclose(s.sym.kurt()[spread], fourth[spread] / second[spread] ** 2 - 3, atol=1e-9)
    points = [3, -9, 0, 0.3, 3, np.inf, 6]
    assert_allclose(s.sym.cdf(points), [[slow_cdf(c, x) for x in points] for c in s], atol=1e-12)
    for p, values in s.sym.quantile([0.9, 0.25, 0.5]).items():
        for cell, x in zip(s, values, strict=True):
            assert slow_cdf(cell, x - 1e-9) < p <= slow_cdf(cell, x) + 1e-12
    assert_allclose(s.sym.entropy(2), [stats.entropy(cell.probs, base=2) for cell in s], atol=1e-12)
    assert s.sym.size().tolist() == [len(cell.probs) for cell in s]


@pytest.mark.parametrize(("scale", "shift"), [(1e150, 0), (1e-150, 0), (1, 1e9)])
def test_huge_tiny_and_distant_values(scale, shift):
    edges, counts = np.array([0.0, 1, 1, 4, 8]), [[1, 2, 0, 3], [1, 0, 1, 1]]
    s, moved = (pd.Series(pds.histogram_array(e, counts)) for e in (edges, edges * scale + shift))
    assert_allclose(moved.sym.std(), s.sym.std() * scale, rtol=1e-12)
    assert_allclose(moved.sym.kurt(), s.sym.kurt(), rtol=1e-12)
    assert_allclose(moved.sym.median(), s.sym.median() * scale + shift, rtol=1e-12)
    assert_allclose(moved.mean().mean(), s.sym.mean().mean() * scale + shift, rtol=1e-12)


def test_intervals_are_uniform():
    s, law = pd.Series(pds.interval_array([2, -1], [8, 0])), stats.uniform([2, -1], [6, 1])
    got = [s.sym.mean(), s.sym.var(), s.sym.skew(), s.sym.kurt()]
    assert_allclose(got, np.broadcast_arrays(*law.stats("mvsk")), atol=1e-12)
    assert_allclose(s.sym.quantile(0.3), law.ppf(0.3))
    assert_allclose(s.sym.cdf(3), law.cdf(3))
    assert s.sym.contains(8).tolist() == [True, False]


def test_intervals_of_times():
    days = pd.date_range("2020-01-01", periods=5, tz="UTC")
    s = pd.Series(pds.interval_array([days[0], None, days[2]], [days[2], None, days[4]]))
    assert s.sym.mid.dropna().tolist() == [days[1], days[3]]
    assert s.sym.width[0] == pd.Timedelta(days=2)
    assert_allclose(s.sym.cdf(days[1]), [0.5, np.nan, 0])
    assert s.sym.contains("2020-01-04T00:00Z").tolist() == [False, False, True]
    assert s.sym.pool() == pds.IntervalValue(days[0], days[4])
    assert s.mean() == pds.IntervalValue(days[1], days[3])
    assert s.sym.to_interval((0.5, 1))[0] == pds.IntervalValue(days[1], days[2])
    for attempt in (s.sym.var, s.sym.to_histogram, lambda: s.sym.cdf(3)):
        with pytest.raises(TypeError, match=r"times|datetime"):
            attempt()


@every_grid
def test_pool_and_barycenter(grids):
    s, weights = random(grids), np.random.default_rng(0).integers(0, 4, 25)
    pooled, centre = s.sym.pool(weights), s.sym.barycenter(weights)
    for x in np.arange(-5, 10, 0.5):
        mixture = np.average([slow_cdf(cell, x) for cell in s], weights=weights)
        assert slow_cdf(pooled, x) == pytest.approx(mixture, abs=1e-12)
    for p in (0, 0.137, 0.613, 1):
        assert centre.quantile(p) == pytest.approx(np.average(s.sym.quantile(p), weights=weights))


def test_weights():
    s = pd.Series(pds.modal_array([{"a": 1}, {"b": 1}, None]), index=list("xyz"), name="m")
    assert s.sym.pool(pd.Series({"y": 3, "x": 1})) == pds.ModalValue({"a": 1, "b": 3})
    assert s.sym.to_set().sym.pool([1, 0, 1]) == pds.SetValue(["a"])
    assert s.sym.to_set().sym.barycenter() == pds.ModalValue({"a": 1, "b": 1})
    assert np.isnan(s.sym.pool([0, 0, 1]))
    for wrong in ([1, -1, 1], [1, np.nan, 1], [1]):
        with pytest.raises(ValueError, match=r"column 'm'.*weights"):
            s.sym.pool(wrong)
    with pytest.raises(TypeError, match=r"column 'm'.*weights"):
        s.sym.pool("abc")


@every_grid
@pytest.mark.parametrize("bins", [5, [-np.inf, 0.25, 3.5, np.inf], [-9, 0.1, 20]])
def test_rebinning_keeps_the_mass(grids, bins):
    s = random(grids)
    for before, after in zip(s, s.sym.to_histogram(bins), strict=True):
        below = [slow_cdf(before, x - 1e-13) for x in after.edges[1:-1]]
        assert_allclose(np.cumsum(after.probs), [*below, 1], atol=1e-9)


@every_grid
def test_the_common_grid_changes_no_distribution(grids):
    s = random(grids)
    points = np.arange(-5, 10, 0.25)
    assert_allclose(s.sym.to_histogram(s.sym.edges).sym.cdf(points), s.sym.cdf(points), atol=1e-12)


def test_mass_outside_the_edges():
    s = one([0, 4, 6, 6, 10], [4, 2, 2, 2])
    with pytest.raises(ValueError, match=r"column 'x': mass outside.*row 0.*outside="):
        s.sym.to_histogram([2, 4, 6])
    assert_allclose(s.sym.to_histogram([2, 4, 6], outside="clip")[0].probs, [0.4, 0.6])
    assert_allclose(s.sym.to_histogram([2, 4, 6], outside="drop")[0].probs, [1 / 3, 2 / 3])
    assert s.sym.to_histogram([20, 30], outside="drop").isna().all()
    assert one([0, 1, 2], [0, 1]).sym.to_histogram([1, 2])[0] == pds.HistogramValue([1, 2], [1])
    for wrong in (0, 2.5, "auto", [1], [2, 1]):
        with pytest.raises(ValueError, match=r"bins|edges"):
            s.sym.to_histogram(wrong)


@pytest.mark.parametrize("dtype", ["float64", "Int64", "int64[pyarrow]", "object", "category"])
def test_plain_numbers_convert(dtype):
    s = pd.Series([0, None, 5, 10], dtype="Int64").astype(dtype)
    shares = s.sym.to_histogram(2).sym.proportions()
    assert_allclose(shares, [[1, 0], [np.nan] * 2, [0, 1], [0, 1]])
    assert cells_of(s.sym.to_interval())[1:3] == [None, pds.IntervalValue(5, 5)]
    assert cells_of(s.sym.to_modal())[1:3] == [None, pds.ModalValue({5: 1})]
    assert cells_of(s.sym.to_set())[1:3] == [None, pds.SetValue([5])]


def test_other_plain_columns_convert():
    assert pd.Series(["{a, b}"]).sym.to_set()[0] == pds.SetValue(["{a, b}"])
    assert pd.Series([None, ["a", "b"]]).sym.to_set()[1] == pds.SetValue(["a", "b"])
    assert pd.Series([["a", "b"]]).sym.to_modal()[0] == pds.ModalValue({"a": 1, "b": 1})
    assert pd.Series([{"a": 1, "b": 3}]).sym.to_modal()[0] == pds.ModalValue({"a": 1, "b": 3})
    assert pd.Series([{"a": 1, "b": 0}]).sym.to_set()[0] == pds.SetValue(["a"])
    assert pd.Series([4, 4]).sym.to_histogram(6)[0] == pds.HistogramValue([4, 4], [1])
    assert one([0, 1, 5], [3, 1]).sym.to_modal()[0] == pds.ModalValue({"[0, 1)": 3, "[1, 5]": 1})


def test_histogram_mode_and_contains():
    s = one([0, 1, 5, 6, 8], [2, 3, 0, 1])
    assert s.sym.mode()[0] == 0.5
    assert one([0, 0.1, 3, 3], [9, 0, 1]).sym.mode()[0] == 3
    assert [s.sym.contains(x)[0] for x in (-1, 0, 5, 6, 8)] == [False, True, False, True, True]


@pytest.mark.parametrize("name", ["modal", "integers", "booleans", "floats"])
def test_modal_answers(name):
    s = column(name, 30)
    rows = [cell.to_dict() for cell in s.dropna()]
    assert s.sym.mode().dropna().tolist() == [max(sorted(row), key=row.get) for row in rows]
    assert_allclose(s.sym.entropy().dropna(), [stats.entropy(list(r.values())) for r in rows])
    for category, shares in s.sym.proportions().items():
        assert shares.dropna().tolist() == [row.get(category, 0) for row in rows]
        assert s.sym.contains(category).tolist() == (shares > 0).tolist()
    assert not s.sym.contains("absent").any()


_NUMERIC = "mean std median skew kurt quantile lower upper mid width to_interval"
ANSWERS = {
    "interval": _NUMERIC,
    "histogram": f"{_NUMERIC} var mode entropy proportions size to_histogram to_modal to_set",
    "modal": "mode entropy proportions size to_modal to_set",
    "set": "entropy proportions size to_set",
}


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("rows", [[], [0], [-1, -1], [0, -1, 0]])
def test_empty_single_missing_and_constant_columns(name, rows):
    s = column(name, missing=0).reindex(rows)
    s.index = pd.MultiIndex.from_arrays([rows, rows])
    s.name = (1, 2)
    for method in ANSWERS[s.dtype.cell_kind].split():
        answer = getattr(s.sym, method)
        answer = answer() if callable(answer) else answer
        assert answer.index.equals(s.index)
        missing = answer.isna() if answer.ndim == 1 else answer.isna().all(axis=1)
        assert missing.tolist() == s.isna().tolist(), method
    assert pd.isna(s.sym.pool()) == pd.isna(s.sym.barycenter()) == (0 not in rows)
    if s.dtype.cell_kind == "histogram":
        assert s.sym.to_histogram(3).isna().equals(s.isna())
        assert s.sym.cdf([1, 2]).shape == (len(s), 2)


def test_the_wrong_kind_is_told_which_kinds_have_the_method():
    with pytest.raises(TypeError, match=r"column 'x': sym.mean\(\) is for interval and histogram"):
        column("modal").sym.mean()
    with pytest.raises(TypeError, match=r"histogram and modal columns.*int64"):
        pd.Series([1]).sym.mode()
    with pytest.raises(ValueError, match="between 0 and 1"):
        column("interval").sym.quantile(50)


def test_importing_leaves_heavy_modules_for_later():
    code = "import sys, pdsymbolic; print({'numba', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("grid", ["shared", "own"])
def test_open_ends_grow_outward_and_give_no_extreme_away(grid):
    fine = np.geomspace(1, 1234.5, 200)
    grids = fine if grid == "shared" else [fine, fine * 0.999]
    s = pd.Series(pds.histogram_array(grids, [np.ones(199), 0.97 ** np.arange(199)]))
    opened = s.sym.to_histogram([0, 15, 60, np.inf])
    assert opened.equals(s.sym.to_histogram([0, 15, 60], outside="extend"))
    assert opened.sym.edges[:3].tolist() == [0, 15, 60]
    assert opened.sym.edges[-1] % 100 == 0
    np.testing.assert_allclose(opened.sym.quantile(0.99), s.sym.quantile(0.99), rtol=0.02)
    with pytest.raises(ValueError, match="extend"):
        s.sym.to_histogram([15, 60, np.inf])
