import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import pdsymbolic as pds
from tests import tables
from tests.external import county_incomes, needs_shared

QUARTILES = np.linspace(0, 1, 5)


def quartiles(rows=60, seed=0):
    """Histograms of four equal masses, a plain column and noise; and the histograms' edges."""
    rng = np.random.default_rng(seed)
    edges = rng.gamma(2, size=(rows, 5)).cumsum(axis=1)
    cells = pds.histogram_array(edges, np.ones((rows, 4)))
    return pd.DataFrame({"x": cells, "z": rng.normal(size=rows), "y": rng.normal(size=rows)}), edges


def integrals(edges, levels, beta):
    """Each row's `∫ β Q`, where both are linear between the levels."""
    t = (np.arange(20_000) + 0.5) / 20_000
    return np.array([np.interp(t, QUARTILES, e) @ np.interp(t, levels, beta) for e in edges]) / len(
        t
    )


def test_it_recovers_the_coefficient_function():
    (frame, edges), beta = quartiles(), [2, -1, 0, 3, 1]
    frame["y"] = 7 + integrals(edges, QUARTILES, beta) - 2 * frame["z"]
    fit = frame.sym.regress("y")
    assert (fit.method, fit.fitted.dtype) == ("functional", np.float64)
    assert_allclose(fit.coefficient_functions.loc[QUARTILES, "x"], beta, atol=1e-4)
    assert_allclose(fit.coefficients["mean"], [np.trapezoid(beta, QUARTILES), -2], atol=1e-6)
    assert fit.intercept["mean"] == pytest.approx(7)
    assert_allclose(fit.fitted, frame["y"])


def test_the_coefficients_give_the_predictions():
    frame, edges = quartiles()
    fit = frame.sym.regress("y", penalty=1e-3)
    beta = fit.coefficient_functions["x"]
    line = fit.intercept["mean"] + fit.coefficients.loc["z", "mean"] * frame["z"]
    assert_allclose(fit.fitted, line + integrals(edges, beta.index, beta), atol=1e-6)
    assert fit.r2 == pytest.approx(r2_score(frame["y"], fit.fitted))


@pytest.mark.parametrize("penalty", [0, 1e12])
def test_the_penalty_leads_from_all_quantiles_to_the_mean(penalty):
    (frame, edges), weights = quartiles(), np.arange(60) % 4 + 1
    plain = np.column_stack([frame["x"].sym.mean() if penalty else edges, frame["z"]])
    expected = LinearRegression().fit(plain, frame["y"], weights).predict(plain)
    fit = frame.sym.regress("y", weights=weights, penalty=penalty)
    assert_allclose(fit.fitted, expected, atol=1e-9)


def test_leaving_rows_out_equals_refitting_and_picks_the_best_penalty():
    (frame, edges), weights = quartiles(25), np.arange(25) % 4 + 1.0
    frame["y"] += edges[:, 3] - edges[:, 1]
    left_out = [
        frame.sym.regress("y", weights=weights * (frame.index != row), penalty=0).fitted[row]
        for row in frame.index
    ]
    fit = frame.sym.regress("y", weights=weights, penalty=0)
    assert fit.r2_cv == pytest.approx(r2_score(frame["y"], left_out, sample_weight=weights))
    best = frame.sym.regress("y")
    for factor in 0.1, 10:
        assert frame.sym.regress("y", penalty=best.penalty * factor).r2_cv < best.r2_cv


@pytest.mark.parametrize("rows", [12, 200, 21_000])
def test_noise_is_not_learnt(rows):
    def noise(count, seed):
        rng = np.random.default_rng(seed)
        cells = pds.histogram_array(np.arange(9), rng.random((count, 8)))
        return pd.DataFrame(
            {"x": cells, "m": tables.modals(rng, count), "y": rng.normal(size=count)}
        )

    fit, new = noise(rows, 0).sym.regress("y"), noise(500, 1)
    assert r2_score(new["y"], fit.predict(new)) > -10 / rows - 0.01


def test_cells_that_only_shift_have_a_constant_function():
    shifts = np.random.default_rng(0).random(30)
    cells = pds.histogram_array(shifts[:, None] + [0, 0.1, 0.7], [[1, 2]] * 30)
    fit = pd.DataFrame({"x": cells, "y": np.sin(shifts)}).sym.regress("y", penalty=0)
    assert_allclose(fit.coefficient_functions["x"], np.polyfit(shifts, np.sin(shifts), 1)[0])


def test_a_time_is_predicted_as_a_time():
    frame, edges = quartiles()
    frame["y"] = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(edges[:, 2], "D")
    assert abs(frame.sym.regress("y").fitted - frame["y"]).max() < pd.Timedelta(seconds=1)


def test_bad_penalties():
    frame = quartiles()[0]
    with pytest.raises(ValueError, match="0 or more"):
        frame.sym.regress("y", penalty=-1)
    with pytest.raises(TypeError, match="goes with 'functional'"):
        frame.sym.regress("x", penalty=1)


@needs_shared
def test_the_gini_of_counties_from_their_incomes():
    counties = county_incomes()[["income", "gini_published"]]
    predicted = pd.concat(
        counties.take(train).sym.regress("gini_published").predict(counties.take(test))
        for train, test in KFold(5, shuffle=True, random_state=0).split(counties)
    )
    assert r2_score(counties["gini_published"], predicted.sort_index()) >= 0.8
