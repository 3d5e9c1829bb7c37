import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression

import pdsymbolic as pds
from pdsymbolic.arrays import HistogramArray
from pdsymbolic.maths.isotonic import nearest_rising
from tests import tables

LEVELS = (np.arange(20_000) + 0.5) / 20_000


def table(grids, rows=30):
    rng = np.random.default_rng(0)
    cells = tables.intervals(rng, rows) if grids is None else tables.histograms(rng, rows, grids)
    return pd.DataFrame({"y": cells, "x": rng.normal(size=rows), "g": np.resize([*"bca"], rows)})


def design(frame):
    return np.column_stack([frame["x"] ** 0, frame["x"], frame["g"] == "b", frame["g"] == "c"])


def quantiles(column, levels=LEVELS):
    return column.array.as_histograms().quantiles_at(np.asarray(levels))


def plain_slopes(frame, values, weights=1.0):
    roots = np.sqrt(weights * np.ones(len(frame)))[:, None]
    return np.linalg.lstsq(design(frame) * roots, values * roots)[0]


def rising(lines):
    return np.array([isotonic_regression(line).x for line in lines])


@pytest.mark.parametrize("pieces", [1, 2, 5, 40])
@pytest.mark.parametrize("whole", [False, True])
def test_the_nearest_rising_function_is_scipys(pieces, whole):
    rng = np.random.default_rng(pieces)
    ends = rng.normal(size=(60, 2 * pieces)) + np.linspace(0, rng.random(60) * 9, 2 * pieces).T
    ends = ends.round() if whole else ends  # with ties and flat pieces
    cuts = np.r_[0, np.sort(rng.choice(np.arange(1, 100), pieces - 1, False)), 100] / 100
    piece = np.searchsorted(cuts, LEVELS) - 1
    along = (LEVELS - cuts[piece]) / np.diff(cuts)[piece]
    expected = rising(ends[:, 2 * piece] * (1 - along) + ends[:, 2 * piece + 1] * along)
    offsets, edges, masses = nearest_rising(ends, np.diff(cuts))
    assert masses.min() >= 0
    assert_allclose(np.add.reduceat(masses, offsets[:-1]), 1)
    found = HistogramArray.from_rows(offsets, edges, masses).quantiles_at(LEVELS)
    assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("grids", ["shared", "few", "own"])
def test_it_is_least_squares_and_then_isotonic_regression(grids):
    frame, weights = table(grids), np.arange(30) % 4 + 1.0
    fit, new = frame.sym.regress("y", weights=weights), frame.assign(x=frame["x"] * 30)
    assert fit.method == "frechet"
    observed = quantiles(frame["y"])
    slopes = plain_slopes(frame, observed, weights)
    lines, scale = design(new) @ slopes, observed.std()
    assert (np.diff(lines) < 0).any()
    assert_allclose(quantiles(fit.predict(new)), rising(lines), atol=5e-3 * scale)
    assert_allclose(fit.predict(new).sym.mean(), lines.mean(axis=1), atol=1e-3 * scale)
    fitted = rising(design(frame) @ slopes)
    assert_allclose(quantiles(fit.fitted), fitted, atol=1e-3 * scale)
    error, total = (
        np.average(((observed - other) ** 2).mean(axis=1), weights=weights)
        for other in (fitted, np.average(observed, 0, weights))
    )
    assert fit.rmse**2 == pytest.approx(error, rel=1e-4)
    assert fit.r2 == pytest.approx(1 - error / total, abs=1e-4)


def test_the_coefficients_are_those_of_the_mean_and_the_quantiles():
    frame = table("few")
    fit = frame.sym.regress("y")
    values = np.column_stack(
        [frame["y"].sym.mean(), quantiles(frame["y"], [0.1, 0.25, 0.5, 0.75, 0.9])]
    )
    assert list(fit.coefficients.index) == ["x", "g=b", "g=c"]
    assert list(fit.coefficients) == ["mean", "q0.1", "q0.25", "q0.5", "q0.75", "q0.9"]
    assert_allclose([fit.intercept, *fit.coefficients.values], plain_slopes(frame, values))
    curves = fit.coefficient_functions
    assert_allclose(
        curves.T, plain_slopes(frame, quantiles(frame["y"], curves.index))[1:], atol=1e-10
    )


def test_a_category_alone_predicts_its_barycentre():
    frame = table("shared")
    predicted = frame.sym.regress("y", "g").fitted[0]
    expected = frame.loc[frame["g"] == "b", "y"].sym.barycenter()
    assert_allclose(
        *(quantiles(pd.Series([c], dtype=frame["y"].dtype)) for c in (predicted, expected)),
        atol=1e-8,
    )


def test_many_rows_are_approximated_closely_and_keep_their_means():
    rng = np.random.default_rng(0)
    frame = table(None, 2000)
    counts = rng.random((2000, 6)) + np.exp(np.outer(frame["x"], np.linspace(-1, 1, 6)))
    frame["y"] = pds.histogram_array([0, 1, 2, 4, 8, 16, 64], counts)
    fit, levels = frame.sym.regress("y"), LEVELS[10::20]
    fitted = fit.fitted[:50]
    expected = rising(design(frame[:50]) @ plain_slopes(frame, quantiles(frame["y"], levels)))
    assert np.sqrt(((quantiles(fitted, levels) - expected) ** 2).mean()) < 1e-3 * expected.std()
    means = design(frame[:50]) @ plain_slopes(frame, frame["y"].sym.mean().to_numpy()[:, None])
    assert_allclose(fitted.sym.mean(), means[:, 0])


def test_intervals_stay_intervals_and_never_cross():
    frame = table(None)
    fit, new = frame.sym.regress("y", method="frechet"), frame.assign(x=frame["x"] * 100)
    ends = design(new) @ plain_slopes(frame, quantiles(frame["y"], [0.0, 1.0]))
    assert (ends[:, 0] > ends[:, 1]).any()
    assert fit.fitted.dtype == frame["y"].dtype
    assert_allclose(quantiles(fit.predict(new), [0.0, 1.0]), rising(ends))


@pytest.mark.parametrize("spec", ["histogram", pds.as_histogram(quantiles=10)])
def test_the_number_of_records_alone_moves_no_quantile(spec):
    rng = np.random.default_rng(0)
    counts = rng.choice([3, 4, 5, 7, 12, 18, 33], 2000)
    rows = np.arange(2000).repeat(counts)
    z = rng.random(2000)
    records = pd.DataFrame({"g": rows, "y": rng.normal(z[rows] / 2)})
    frame = pds.to_symbolic(records, {"y": spec}, by="g").assign(size=np.log(counts), z=z)
    plain = frame.sym.regress("y", denoise=False)
    assert plain.coefficients.loc["size", "q0.9"] > 0.07
    fit = frame.sym.regress("y")
    assert_allclose(fit.coefficients.loc["size"], 0, atol=0.04)
    assert_allclose(fit.coefficients.loc["z"], 0.5, atol=0.1)
