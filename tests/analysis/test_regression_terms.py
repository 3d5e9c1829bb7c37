"""What every method of regression has: a default, categories, bootstrap intervals and a plot."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import pdsymbolic as pds
from pdsymbolic.analysis.regression import METHODS
from tests import tables

each_method = pytest.mark.parametrize("method", METHODS)


def table(method, rows=45, seed=0):
    """A target that suits the method, with its means."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "g": np.resize(["v", "$u$", "w"], rows)})
    means = 2 * frame["x"] + 3 * (frame["g"] == "v") + rng.normal(size=rows)
    radii = 1 + (frame["g"] == "w")
    cells = means if method == "functional" else pds.interval_array(means - radii, means + radii)
    return frame.assign(y=cells), means


def mean_of(column):
    return column if column.dtype.kind == "f" else column.sym.mean()


@pytest.mark.parametrize(
    ("target", "predictors", "method"),
    [
        ("n", ["h", "i"], "functional"),
        ("n", ["m"], "functional"),
        ("h", ["n", "m", "s"], "frechet"),
        ("h", ["n", "i"], "two_component"),
        ("i", ["h", "m"], "two_component"),
        ("i", ["n", "s"], "center_range"),
        ("n", ["i"], "center_range"),
    ],
)
def test_the_default_suits_the_problem(target, predictors, method):
    frame = tables.mixed(missing=0.1).assign(n=np.arange(30.0))
    fit = frame.sym.regress(target, predictors)
    assert fit.method == method
    assert fit.fitted.notna().all()


@each_method
def test_categories_are_dummies_from_the_first(method):
    frame, means = table(method)
    frame["flag"] = frame.index % 2 == 0
    fit = frame.sym.regress("y", method=method)
    dummies = pd.get_dummies(
        frame.drop(columns="y"), columns=["g", "flag"], prefix_sep="=", drop_first=True
    )
    theirs = LinearRegression().fit(dummies, means)
    assert list(fit.coefficients.index) == list(dummies)
    assert_allclose(fit.coefficients.iloc[:, 0], theirs.coef_)
    assert fit.intercept.iloc[0] == pytest.approx(theirs.intercept_)
    assert_allclose(mean_of(fit.fitted), theirs.predict(dummies))
    assert "'g=$u$', 'flag=False'" in repr(fit)
    if method == "center_range":
        assert_allclose(fit.coefficients["radius"], [0, 0, 1, 0], atol=1e-12)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("arrow", [False, True])
def test_a_categorical_keeps_its_order_and_is_no_number(ordered, arrow):
    values = pd.Categorical([1, 2, 3] * 2, [9, 3, 1, 2], ordered)
    values = pd.arrays.ArrowExtensionArray(pa.array(values)) if arrow else values
    frame = pd.DataFrame({"g": values, "y": [5.0, 0, 1] * 2})
    fit = frame.sym.regress("y")
    assert fit.fitted.tolist() == pytest.approx(frame["y"].tolist())
    if ordered or not arrow:
        assert fit.coefficients["mean"].to_dict() == pytest.approx({"g=1": 4, "g=2": -1})


@each_method
def test_an_unseen_or_missing_category_is_the_average(method):
    frame, means = table(method)
    new = pd.DataFrame({"x": frame["x"].mean(), "g": ["new", None]})
    assert_allclose(mean_of(frame.sym.regress("y", method=method).predict(new)), means.mean())


@each_method
def test_shares_and_sets_are_predictors(method):
    frame, means = table(method)
    frame = frame[["y"]].join(tables.mixed(45)[["m", "s"]])
    plain = np.hstack([frame["m"].sym.proportions(), frame["s"].sym.proportions() > 0])
    fit = frame.sym.regress("y", method=method, penalty=0 if method == "functional" else None)
    assert_allclose(mean_of(fit.fitted), LinearRegression().fit(plain, means).predict(plain))


@each_method
def test_a_column_of_names_is_refused(method):
    frame = table(method)[0].assign(name=list(map(str, range(45))))
    with pytest.raises(ValueError, match=r"'name' needs 44 coefficients.*predictors="):
        frame.sym.regress("y", method=method)


@each_method
def test_intervals_match_the_sandwich_errors(method):
    frame, means = table(method, 120)
    fit = frame.sym.regress("y", method=method)
    found = fit.confidence_intervals(0.8, n_resamples=400)
    assert list(found.index) == ["(intercept)", *fit.coefficients.index]
    assert list(found) == list(fit.coefficients)
    x = np.column_stack([np.ones(120), frame["x"], frame["g"] == "v", frame["g"] == "w"])
    solver = np.linalg.pinv(x)
    errors = np.sqrt(solver**2 @ (means - x @ solver @ means) ** 2 * 120 / 116)
    assert_allclose(found.iloc[:, 0].sym.width, 2 * 1.2816 * errors, rtol=0.15)
    assert (abs(found.iloc[:, 0].sym.mid - solver @ means) < 0.25 * errors).all()


def test_intervals_follow_the_seed_and_leave_the_fit_alone():
    frame = tables.mixed(3000).assign(n=np.arange(3000.0))
    one, two = (frame.sym.regress("n", n_jobs=n_jobs) for n_jobs in (1, 2))
    found = one.confidence_intervals(n_resamples=9)["mean"].sym.width
    assert_allclose(two.confidence_intervals(n_resamples=9)["mean"].sym.width, found)
    assert not np.allclose(
        one.confidence_intervals(n_resamples=9, random_state=1)["mean"].sym.width, found
    )
    assert_allclose(one.fitted, frame.sym.regress("n").fitted)


def test_bad_requests_for_intervals():
    frame = table("center")[0]
    with pytest.raises(ValueError, match="between 0 and 1"):
        frame.sym.regress("y").confidence_intervals(95)
    with pytest.raises(ValueError, match="5 rows are too few to judge 4"):
        frame[:5].sym.regress("y").confidence_intervals()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def test_the_plot_has_a_panel_of_functions_for_each_predictor():
    fit = table("frechet")[0].sym.regress("y", method="frechet")
    left, right = fit.plot(level=0.9, n_resamples=20)
    lines = [line.get_ydata() for ax in (left, right) for line in drawn(ax, "coefficient")]
    assert_allclose(lines, fit.coefficient_functions.T)
    assert [text.get_text() for text in right.get_legend().get_texts()] == ["v", "w"]
    assert (left.get_title(), len(drawn(right, "band"))) == ("x", 2)
    (only,) = fit.plot("g")
    assert (only.get_title(), drawn(only, "band")) == ("g", [])
    with pytest.raises(KeyError, match="predictors= names 'z'"):
        fit.plot("z")


def test_the_plot_of_a_functional_fit_is_of_its_distributions():
    fit = tables.mixed().assign(n=np.arange(30.0)).sym.regress("n")
    assert [ax.get_title() for ax in fit.plot()] == ["i", "h"]
    assert [ax.get_title() for ax in fit.plot("m")] == ["mean"]


def test_the_plot_of_other_fits_has_a_dot_for_each_term():
    fit = table("center_range")[0].sym.regress("y")
    for ax, part in zip(fit.plot(level=0.9, n_resamples=20), fit.coefficients, strict=True):
        assert_allclose(drawn(ax, "coefficient")[0].get_xdata(), fit.coefficients[part])
        assert len(drawn(ax, "band")[0].get_segments()) == 3
