from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler

import pdsymbolic as pds
from pdsymbolic.analysis import pca
from pdsymbolic.table import scatter
from tests import tables
from tests.analysis import plain
from tests.analysis.reference_checks import bounds


def midpoints(scores):
    return scores.to_numpy() if scores.dtypes.iloc[0].kind == "f" else sum(bounds(scores)) / 2


@pytest.mark.parametrize("method", pca.METHODS)
@pytest.mark.parametrize("rows", [5, 40, 70_000])
def test_points_give_scikit_learns_components(method, rows):
    values, new = plain.numbers(rows), plain.numbers(3, seed=1)
    scaler = StandardScaler().fit(values)
    theirs = decomposition.PCA(3, svd_solver="full").fit(scaler.transform(values))
    fit = plain.points(values).sym.pca(3, method)
    assert_allclose(fit.eigenvalues, theirs.explained_variance_ * (rows - 1) / rows)
    assert_allclose(fit.explained, theirs.explained_variance_ratio_)
    assert_allclose(fit.contributions, theirs.components_.T**2, atol=1e-10)
    ours = np.vstack([midpoints(fit.scores), midpoints(fit.transform(plain.points(new)))])
    plain.assert_same_axes(ours, theirs.transform(scaler.transform(np.vstack([values, new]))))
    loadings = theirs.components_.T * np.sqrt(fit.eigenvalues.to_numpy())
    plain.assert_same_axes(fit.loadings.xs("mean", level="trait"), loadings)


@pytest.mark.parametrize("method", ["wasserstein", "centers", "vertices"])
def test_without_normalizing(method):
    values = plain.numbers()
    fit = pd.DataFrame(values).sym.pca(2, method, normalize=False)
    plain.assert_same_axes(midpoints(fit.scores), decomposition.PCA(2).fit_transform(values))
    assert_allclose(fit.eigenvalues, midpoints(fit.scores).var(axis=0))


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("frame", [tables.mixed(12), plain.shapes(), plain.boxes(6)])
def test_all_axes_keep_the_wasserstein_distances(frame, normalize):
    fit = frame.sym.pca(len(frame), "wasserstein", normalize=normalize)
    expected = frame.sym.dissimilarity("wasserstein", normalize=normalize).condensed()
    assert_allclose(pdist(fit.scores), expected, atol=1e-9)
    assert fit.lost_inertia == 0
    assert fit.explained.sum() == pytest.approx(1)


def test_the_lost_inertia_is_what_the_axes_miss():
    frame = plain.shapes(60)
    fit = frame.sym.pca(19, "wasserstein", pieces=4)
    squares = (frame.sym.dissimilarity("wasserstein").condensed() ** 2).sum()
    assert fit.lost_inertia > 1e-3
    assert (pdist(fit.scores) ** 2).sum() / squares == pytest.approx(1 - fit.lost_inertia)
    assert fit.explained.sum() == pytest.approx(1 - fit.lost_inertia)
    assert "loses" in repr(fit)


def test_by_default_a_row_of_one_record_makes_no_axis():
    rng = np.random.default_rng(0)
    rows = np.arange(60).repeat(50)
    records = pd.DataFrame({"g": rows, "x": rng.normal(rows % 2 / 3), "y": rng.normal(size=3000)})
    records.loc[3000] = 60, 0, 6
    frame = pds.to_symbolic(records, by="g").assign(plain=rng.random(61))
    fit = frame.sym.pca(1, normalize=False)
    assert fit.contributions["PC1"].idxmax() == "x"
    assert list(fit.left_out) == ["plain"]
    named = frame.sym.pca(1, "wasserstein", normalize=False)
    assert named.contributions["PC1"].idxmax() == "y"


def test_the_loss_of_many_rows_comes_close_from_a_sample():
    counts = np.random.default_rng(0).random((30_000, 4))
    frame = pd.DataFrame({"h": pds.histogram_array([0, 1, 2, 5, 20], counts)})
    fit = frame.sym.pca(8, pieces=4, normalize=False)
    lost = 1 - fit.eigenvalues.sum() / frame.sym.cov().iloc[0, 0]
    assert fit.lost_inertia == pytest.approx(lost, rel=0.05)


def test_vertices_equal_the_enumerated_corners():
    frame = plain.boxes()
    corners = np.array(
        [list(product(*zip(*box, strict=True))) for box in zip(*bounds(frame), strict=True)]
    )
    standard = StandardScaler().fit_transform(corners.reshape(-1, 3))
    places = decomposition.PCA(3).fit_transform(standard).reshape(corners.shape)
    fit = frame.sym.pca(3, "vertices")
    lower, upper = bounds(fit.scores)
    assert_allclose(fit.eigenvalues, places.var(axis=(0, 1)))
    assert_allclose(upper - lower, np.ptp(places, axis=1))
    plain.assert_same_axes((lower + upper) / 2, places.mean(axis=1))


def test_vertices_of_many_columns_are_not_enumerated():
    fit = plain.boxes(5, 80).sym.pca(80, "vertices")
    assert fit.eigenvalues.sum() == pytest.approx(80)


def test_new_intervals_keep_their_width_where_training_had_numbers():
    fit = pd.DataFrame({"x": [0.0, 2.0]}).sym.pca(1, "centers")
    new = fit.transform(pd.DataFrame({"x": pds.interval_array([0], [4])}))
    assert new.iloc[0, 0] == pds.IntervalValue(-1, 3)


def test_quantiles_equal_a_multiple_factor_analysis():
    frame = plain.shapes()[["shared", "few", "box"]]
    blocks = [np.array([frame[c].sym.quantile(p / 4) for p in range(5)]).T for c in frame]
    blocks = [block - block.mean(axis=0) for block in blocks]
    whole = np.hstack([block / np.linalg.norm(block, 2) for block in blocks]) * len(frame) ** 0.5
    fit = frame.sym.pca(3, "quantiles", quantiles=4)
    plain.assert_same_axes(fit.scores, decomposition.PCA(3).fit_transform(whole))


def test_loadings_are_correlations_with_traits():
    frame = tables.mixed()
    fit = frame.sym.pca()
    traits = {
        ("i", "std"): frame["i"].sym.std(),
        ("h", "mean"): frame["h"].sym.mean(),
        ("m", "c1"): frame["m"].sym.proportions()["c1"],
    }
    for key, values in traits.items():
        assert_allclose(fit.loadings.loc[key], fit.scores.corrwith(values))
    assert_allclose(fit.contributions.sum(), 1)
    assert_allclose(fit.components.T @ fit.components, np.eye(2), atol=1e-12)


@pytest.mark.parametrize("method", pca.METHODS)
def test_a_missing_cell_is_the_average_cell(method):
    frame = plain.boxes() if method in ("centers", "vertices") else plain.shapes()
    name, gaps = frame.columns[0], frame.index < 4
    holed = frame.assign(**{name: frame[name].mask(gaps)})
    fit = holed.sym.pca(2, method)
    assert np.isfinite(fit.loadings).all(axis=None)
    pd.testing.assert_frame_equal(fit.transform(holed), fit.scores)
    assert_allclose(midpoints(fit.transform(frame.reindex([99]))), 0, atol=1e-12)
    if method != "quantiles":  # where an empty bin leaves a barycentre's quantile a choice
        filled = holed.fillna({name: holed[name].sym.barycenter()})
        assert_allclose(midpoints(fit.transform(filled)), midpoints(fit.scores), atol=1e-10)
        ours, theirs = (table.sym.pca(2, method, normalize=False) for table in (holed, filled))
        assert_allclose(ours.eigenvalues, theirs.eigenvalues)


def test_missing_categories_and_an_empty_column():
    frame = tables.mixed(missing=0.3)
    fit = frame.sym.pca()
    for empty in np.nan, None, frame["h"].mask(frame.index >= 0):
        other = frame.assign(empty=empty).sym.pca()
        assert_allclose(other.scores, fit.scores, atol=1e-10)
        assert np.isfinite(other.loadings).all(axis=None)


def test_every_solver_gives_the_same_axes(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"m": tables.modals(rng, 300, 260), "i": tables.intervals(rng, 300)})
    fit = frame.sym.pca(3)
    assert_allclose(frame.sym.pca(30).scores.iloc[:, :3], fit.scores, atol=1e-8)
    monkeypatch.setattr(scatter, "_LARGEST_SQUARE", 10)
    for count in 3, 30:
        assert_allclose(frame.sym.pca(count).scores.iloc[:, :3], fit.scores, atol=1e-8)


def test_midpoints_that_differ_by_rounding_alone_are_constant():
    radii = np.random.default_rng(0).random(20)
    frame = plain.boxes().assign(level=pds.interval_array(1000.1 - radii, 1000.1 + radii))
    assert frame.sym.pca(4, "centers").eigenvalues.sum() == pytest.approx(3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "centers"}, ValueError, "histogram column 'h'; convert it with"),
        ({"method": "quantiles"}, ValueError, "modal column 'm'; leave it out"),
        ({"method": "tops"}, ValueError, "choose from"),
        ({"n_components": 0}, ValueError, "whole number"),
        ({"n_components": 31}, ValueError, "lower it"),
        ({"quantiles": 4}, TypeError, "goes with 'quantiles'"),
        ({"normalize": "range"}, ValueError, "True or False"),
        ({"columns": ["z"]}, KeyError, "'z'"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        tables.mixed().sym.pca(**options)
