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


def test_leaving_rows_out_equals_refitting_and_picks_a_good_penalty():
    (frame, edges), weights = quartiles(25), np.arange(25) % 4 + 1.0
    frame["y"] += edges[:, 3] - edges[:, 1]
    left_out = [
        frame.sym.regress("y", weights=weights * (frame.index != row), penalty=0).fitted[row]
        for row in frame.index
    ]
    fit = frame.sym.regress("y", weights=weights, penalty=0)
    assert fit.r2_cv == pytest.approx(r2_score(frame["y"], left_out, sample_weight=weights))
    best = frame.sym.regress("y")
    assert frame.sym.regress("y", penalty=best.penalty * 10).r2_cv < best.r2_cv
    assert frame.sym.regress("y", penalty=best.penalty / 10).r2_cv < best.r2_cv + 0.01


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


def sampled(rng, means, records, spreads=1.0):
    values = rng.normal(means, spreads, (records, len(means)))
    frame = pd.DataFrame({"g": np.resize(range(len(means)), values.size), "x": values.ravel()})
    return pds.to_symbolic(frame, by="g")


def test_cells_of_few_records_do_not_flatten_the_slope():
    rng = np.random.default_rng(0)
    means = rng.normal(0, 0.4, 3000)
    frame = sampled(rng, means, 10).assign(z=means + rng.normal(0, 0.5, 3000))
    frame["y"] = 2 * means + rng.normal(0, 0.3, 3000)
    fit = frame.sym.regress("y")
    assert_allclose(fit.coefficients["mean"], [2, 0], atol=0.1)
    assert "sampling noise" in repr(fit)
    plain = frame.sym.regress("y", denoise=False)
    assert plain.coefficients.loc["x", "mean"] < 1.2
    assert_allclose(fit.fitted, plain.fitted)


def test_shares_of_few_records_do_not_flatten_the_slope():
    rng = np.random.default_rng(0)
    chances = rng.uniform(0.2, 0.8, 3000)
    rows = np.arange(3000).repeat(10)
    kinds = np.where(rng.random(len(rows)) < chances[rows], "b", "a")
    frame = pds.to_symbolic(pd.DataFrame({"g": rows, "x": kinds}), by="g")
    fit = frame.assign(y=2 * chances + rng.normal(0, 0.2, 3000)).sym.regress("y")
    assert np.diff(fit.coefficients["mean"]) == pytest.approx(2, abs=0.1)


def test_a_target_made_of_the_same_records_is_not_corrected():
    rng = np.random.default_rng(0)
    frame = sampled(rng, rng.normal(0, 0.4, 100), 10)
    fit = frame.assign(y=2 * frame["x"].sym.mean()).sym.regress("y")
    assert fit.coefficients.loc["x", "mean"] == pytest.approx(2)


@pytest.mark.simulation
def test_the_band_is_drawn_round_the_fit_and_covers_the_truth():
    rng = np.random.default_rng(0)
    levels = (np.arange(100) + 0.5) / 100
    covered = []
    for _ in range(6):
        frame = sampled(rng, rng.normal(0, 0.3, 150), 100, rng.lognormal(0, 0.1, 150))
        truth = frame["x"].sym.quantile(levels) @ (2 * levels) / 100
        fit = frame.assign(y=truth + rng.normal(0, 0.1, 150)).sym.regress("y")
        (ax,) = fit.plot(level=0.95, n_resamples=60)
        assert_allclose(ax.lines[-1].get_ydata(), fit.coefficient_functions["x"])
        band = ax.collections[0].get_paths()[0]
        covered.append(band.contains_points(np.column_stack([levels, 2 * levels])))
        assert np.ptp(band.vertices[:, 1]) < 20
    assert np.mean(covered) >= 0.9


def test_more_columns_than_rows_are_all_penalised():
    rng = np.random.default_rng(0)
    shifts = rng.normal(size=(120, 1)) + rng.normal(size=(120, 70))
    edges = shifts[:, :, None] + rng.random((120, 70, 4)).cumsum(axis=2)
    frame = pd.DataFrame(
        {j: pds.histogram_array(edges[:, j], np.ones((120, 3))) for j in range(70)}
    )
    frame["y"] = shifts.mean(axis=1) + rng.normal(0, 0.3, 120)
    fit = frame[:60].sym.regress("y")
    assert r2_score(frame["y"][60:], fit.predict(frame[60:])) > 0.75


def test_repeating_the_rows_changes_no_slope():
    """With more coordinates than rows, the fit takes another route."""
    frame = quartiles(5)[0]
    wide = frame.sym.regress("y", penalty=0.1)
    tall = pd.concat([frame] * 4).sym.regress("y", penalty=0.1)
    assert_allclose(wide.coefficient_functions, tall.coefficient_functions)


@needs_shared
def test_the_gini_of_counties_from_their_incomes():
    counties = county_incomes()[["income", "gini_published"]]
    predicted = pd.concat(
        counties.take(train).sym.regress("gini_published").predict(counties.take(test))
        for train, test in KFold(5, shuffle=True, random_state=0).split(counties)
    )
    assert r2_score(counties["gini_published"], predicted.sort_index()) >= 0.8
