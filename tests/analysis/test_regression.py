import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression

import pdsymbolic as pds
from tests import tables
from tests.analysis import plain
from tests.analysis.reference_checks import bounds

METHODS = ["center", "center_range", "two_component"]


def table_for(method):
    return plain.shapes() if method == "two_component" else plain.boxes()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [40, 70_000])
def test_points_give_scikit_learns_regression(method, rows):
    values, weights = plain.numbers(rows), np.arange(rows) % 3 + 1
    x, y = values[:, 1:], values[:, 0]
    theirs = LinearRegression().fit(x, y, weights)
    fit = plain.points(values).sym.regress("x0", method=method, weights=weights)
    assert_allclose(fit.coefficients.iloc[:, 0], theirs.coef_)
    assert fit.intercept.iloc[0] == pytest.approx(theirs.intercept_)
    assert fit.r2 == fit.r2_center == pytest.approx(theirs.score(x, y, weights))
    assert fit.rmse**2 == pytest.approx(np.average((y - theirs.predict(x)) ** 2, weights=weights))
    assert_allclose(fit.fitted.sym.mean(), theirs.predict(x), atol=1e-9)
    assert not fit.fitted.sym.std().any()


def test_center_gives_the_range_of_the_model_over_the_box():
    frame = plain.boxes()
    frame["x2"] = pds.interval_array(-frame["x2"].sym.upper, -frame["x2"].sym.lower)
    fit = frame.sym.regress("x0", method="center")
    ends = np.array(list(bounds(frame[["x1", "x2"]]))) * fit.coefficients["center"].to_numpy()
    assert (fit.coefficients["center"] < 0).any()
    assert_allclose(fit.fitted.sym.lower, fit.intercept["center"] + ends.min(axis=0).sum(axis=1))
    assert_allclose(fit.fitted.sym.upper, fit.intercept["center"] + ends.max(axis=0).sum(axis=1))


def test_a_negative_radius_gives_a_point():
    x, y = pds.interval_array([0, 1, 2], [1, 3, 5]), pds.interval_array([0, 2, 4], [3, 4, 5])
    fit = pd.DataFrame({"x": x, "y": y}).sym.regress("y")
    assert fit.coefficients.loc["x", "radius"] == pytest.approx(-1)
    cell = fit.predict(pd.DataFrame({"x": pds.interval_array([0], [100])})).iloc[0]
    assert cell.lower == cell.upper == pytest.approx(51)


@pytest.mark.parametrize("seed", range(4))
def test_two_components_against_the_integrals(seed):
    frame = plain.shapes(seed=seed)
    fit = frame.sym.regress("shared")
    values, weights = plain.quantile_functions(frame.assign(fitted=fit.fitted))
    means = values @ weights
    shapes = values - means[..., None]
    flat = (shapes * np.sqrt(weights)).reshape(len(values), -1)
    slopes = np.append(nnls(flat[1:3].T, flat[0])[0], 0)
    line = LinearRegression().fit(means[1:4].T, means[0])
    assert_allclose(fit.coefficients, np.column_stack([line.coef_, slopes]), atol=1e-10)
    expected = line.predict(means[1:4].T)[:, None] + np.tensordot(slopes, shapes[1:4], 1)
    assert_allclose(values[4], expected, atol=1e-9)


def test_a_shape_never_counts_negatively():
    widths = np.array([1.0, 2, 4, 3])
    frame = pd.DataFrame(
        {
            name: pds.interval_array(0 * widths, upper)
            for name, upper in {"a": widths, "b": widths * 0 + 1, "y": 5 - widths}.items()
        }
    )
    fit = frame.sym.regress("y", method="two_component")
    assert_allclose(fit.coefficients["shape"], [0, 2.5], atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_goodness_of_fit_is_in_wasserstein_distance(method):
    frame = table_for(method)
    target = frame.columns[0]
    fit = frame.sym.regress(target, method=method)
    (observed, fitted), weights = plain.quantile_functions(frame[[target]].assign(f=fit.fitted))
    error = ((observed - fitted) ** 2 @ weights).mean()
    assert fit.rmse**2 == pytest.approx(error)
    assert fit.r2 == pytest.approx(1 - error / frame.sym.describe().loc[target, "std"] ** 2)


@pytest.mark.parametrize("method", METHODS)
def test_incomplete_rows_are_not_fitted_but_are_predicted(method):
    frame = table_for(method)
    target, other = frame.columns[:2]
    frame = frame.assign(**{target: frame[target].mask(frame.index < 2)})
    frame = frame.assign(**{other: frame[other].mask(frame.index > 11)})
    fit, complete = (own.sym.regress(target, method=method) for own in (frame, frame.dropna()))
    assert_allclose(fit.coefficients, complete.coefficients, atol=1e-12)
    assert fit.n_rows == 10
    assert "have missing cells" in repr(fit)
    filled = fit.predict(frame.fillna({other: frame.dropna()[other].sym.barycenter()}))
    for p in 0.03, 0.47, 0.91:
        assert_allclose(fit.fitted.sym.quantile(p), filled.sym.quantile(p), equal_nan=False)


def test_the_stand_in_for_a_missing_histogram_stays_small():
    counts = np.random.default_rng(0).random((500, 4))
    frame = pd.DataFrame({n: pds.histogram_array(np.arange(5.0) * n, counts) for n in (1, 2)})
    cell, average = frame.sym.regress(2).predict(frame.reindex([-1])).iloc[0], frame[2].mean()
    assert len(cell.probs) <= 256
    assert cell.mean() == pytest.approx(average.mean())
    assert cell.std() == pytest.approx(average.std(), rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_repeated_predictors_change_no_prediction(method):
    frame = table_for(method)
    more = frame.assign(again=frame.iloc[:, 1], constant=0.1)
    fit, other = (own.sym.regress(frame.columns[0], method=method) for own in (frame, more))
    assert not other.coefficients.loc["constant"].any()
    assert_allclose(other.fitted.sym.quantile(0.33), fit.fitted.sym.quantile(0.33))


@pytest.mark.parametrize("shift", [0, 1e9])
def test_widths_that_differ_by_rounding_alone_are_constant(shift):
    lower = np.random.default_rng(0).random(20) + shift
    frame = plain.boxes().assign(even=pds.interval_array(lower, lower + 0.1))
    assert frame.sym.regress("x0").coefficients.loc["even", "radius"] == 0


@pytest.mark.parametrize("method", [*METHODS, "functional"])
def test_an_outlier_in_a_row_left_out_costs_no_digits(method):
    frame = pd.DataFrame({"x": [1.0, 2, 4, 1e20], "y": [3, 5, 9, None]})
    assert frame.sym.regress("y", method=method).coefficients.iloc[0, 0] == pytest.approx(2)


def test_times_are_predicted_as_times():
    days = pd.date_range("2020-01-01", periods=4, tz="UTC")
    frame = pd.DataFrame(
        {"x": range(4), "stay": pds.interval_array(days, days + pd.Timedelta(days=2))}
    )
    fit = frame.sym.regress("stay")
    assert fit.fitted.dtype == frame["stay"].dtype
    assert abs(fit.fitted.sym.lower - days).max() < pd.Timedelta(milliseconds=1)
    with pytest.raises(TypeError, match="'stay' holds times"):
        frame.sym.regress("stay", method="two_component")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["h", "i", "frechet"], ValueError, r"interval column 'i'; convert it with .sym.mean"),
        (["h", "i", "functional"], ValueError, "histogram column 'h' as the target"),
        (["m"], ValueError, "sym.classify"),
        (["i", "h", "center"], ValueError, "histogram column 'h'; convert"),
        (["i", ["i", "h"]], ValueError, "'i' is the target"),
        (["i", []], ValueError, "predictors= is empty"),
        (["i", ["z"]], KeyError, "predictors= names 'z'"),
        (["z"], KeyError, "target names 'z'"),
        ([["i"]], TypeError, "one column"),
        (["i", "h", "lasso"], ValueError, "choose from"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        tables.mixed().sym.regress(*arguments)
