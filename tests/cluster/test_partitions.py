"""k-medoids, k-means and fuzzy clustering."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

import pdsymbolic as pds
from pdsymbolic.cluster import dynamic
from pdsymbolic.table import bases
from tests import tables
from tests.cluster.planted import inertia, planted
from tests.tables import mixed

POINTS = np.random.default_rng(0).normal(size=(700, 3))


def test_kmedoids_finds_the_optimum_of_a_small_table():
    frame, weights = mixed(16), np.arange(1, 17)
    square = frame.sym.dissimilarity().square()
    best = min(square[list(rows)].min(axis=0) @ weights for rows in combinations(range(16), 3))
    fit = frame.sym.cluster(3, "kmedoids", weights=weights)
    assert_allclose(fit.criterion, best)
    assert fit.prototypes.equals(frame.loc[fit.medoids].set_axis(fit.prototypes.index))


@pytest.mark.parametrize("k", [1, 2, 9])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_no_swap_improves_the_medoids(k, dtype):
    matrix, weights = pds.DissimilarityMatrix(pdist(POINTS).astype(dtype)), abs(POINTS[:, 0]) + 1
    fit, square = matrix.cluster(k, "kmedoids", weights=weights, n_init=1), matrix.square()
    assert_array_equal(fit.labels, square[fit.medoids].argmin(axis=0))
    for medoid in fit.medoids:
        others = square[fit.medoids.drop(medoid)].min(axis=0, initial=np.inf)
        assert (np.minimum(square, others) @ weights).min() >= fit.criterion * (1 - 1e-9)


def test_sampled_kmedoids_is_near_the_full_search():
    frame = mixed(2000)
    full, sampled = (frame.sym.cluster(4, "kmedoids", sample_size=size) for size in (None, 500))
    assert sampled.criterion <= 1.02 * full.criterion
    assert_allclose(sampled.criterion, frame.sym.dissimilarity().loc[sampled.medoids].min().sum())


@pytest.mark.parametrize("iterations", [1, 4, 300])
def test_kmeans_steps_are_scikit_learns(iterations):
    frame, weights = pd.DataFrame(POINTS), abs(POINTS[:, 0]) + 1
    peer = KMeans(5, init=POINTS[:5], max_iter=iterations, tol=0).fit(POINTS, sample_weight=weights)
    fit = frame.sym.cluster(
        5, "kmeans", init=frame[:5], max_iter=iterations, tol=0, normalize=False, weights=weights
    )
    assert_array_equal(fit.labels, pd.factorize(peer.labels_)[0])
    if iterations == 300:
        assert_allclose(fit.criterion, peer.inertia_)
        assert_allclose(fit.prototypes, peer.cluster_centers_[pd.unique(peer.labels_)])


@pytest.mark.parametrize("missing", [0, 0.2])
def test_kmeans_ends_with_rows_at_their_nearest_prototypes(missing):
    frame = mixed(80, missing=missing).astype({"s": "symbolic[modal]"})
    fit = frame.sym.cluster(4, "kmeans", tol=0, column_weights={"h": 2})
    distances = pds.Dissimilarity(frame, "wasserstein", column_weights={"h": 2}).cross(
        frame, fit.prototypes
    )
    assert_array_equal(fit.labels, distances.idxmin(axis=1))
    assert_allclose(fit.criterion, (distances.min(axis=1) ** 2).sum())


@pytest.mark.parametrize("cause", ["spread", "shape"])
def test_a_fixed_basis_costs_under_a_thousandth(cause, monkeypatch):
    frame = planted(cause, groups=120, records=300)[0]
    exact = frame.sym.cluster(5, "kmeans", n_init=100)
    monkeypatch.setattr(bases, "_PIECES_PER_COLUMN", 0)
    rough = frame.sym.cluster(5, "kmeans", n_init=100)
    square, ones = frame.sym.dissimilarity("wasserstein").square(), np.ones(len(frame))
    within = sum(inertia(square, ones, np.flatnonzero(rough.labels == c)) for c in range(5))
    assert_allclose(rough.criterion, within)
    assert rough.criterion <= 1.001 * exact.criterion


def test_starts_on_a_sample_keep_a_rare_group(monkeypatch):
    monkeypatch.setattr(dynamic, "_SAMPLE", 10)
    frame = pd.DataFrame({"x": np.append(np.random.default_rng(0).normal(size=20_000), 1e4)})
    assert frame.sym.cluster(2, "kmeans").sizes.tolist() == [20_000, 1]


def test_hausdorff_prototypes_are_medians():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"a": tables.intervals(rng, 41), "b": tables.intervals(rng, 41)})
    fit = frame.sym.cluster(3, "kmeans", "hausdorff", q=1, tol=0)
    for name in frame:
        assert_allclose(
            fit.prototypes[name].sym.mid,
            frame[name].sym.mid.groupby(fit.labels).median(),
            atol=1e-12,
        )
        assert_allclose(
            fit.prototypes[name].sym.width,
            frame[name].sym.width.groupby(fit.labels).median(),
            atol=1e-12,
        )
    distances = pds.Dissimilarity(frame, "hausdorff", q=1).cross(frame, fit.prototypes)
    assert_allclose(fit.criterion, distances.min(axis=1).sum())


@pytest.mark.parametrize("adaptive", [True, "cluster"])
def test_adaptive_weights_follow_their_formula(adaptive):
    frame = pd.DataFrame(POINTS * [1, 5, 0.2]).assign(constant=1)
    fit = frame.sym.cluster(
        3, "kmeans", adaptive=adaptive, normalize=False, tol=0, columns=[0, 1, 2]
    )
    spreads = (frame[[0, 1, 2]].groupby(fit.labels).var(ddof=0).T * fit.sizes).T.to_numpy()
    pooled = spreads if adaptive == "cluster" else np.tile(spreads.sum(axis=0), (3, 1))
    assert_allclose(fit.column_weights, pooled.prod(axis=1, keepdims=True) ** (1 / 3) / pooled)
    assert_allclose(fit.criterion, (fit.column_weights * spreads).to_numpy().sum())
    assert (frame.sym.cluster(3, "kmeans", adaptive=adaptive).column_weights["constant"] == 1).all()


def test_fuzzy_is_a_fixed_point():
    frame = pd.DataFrame(POINTS[:90] + np.eye(3).repeat(30, axis=0) * 4)
    fit = frame.sym.cluster(3, "fuzzy", fuzziness=2, normalize=False, tol=0, n_init=2)
    costs = ((frame.to_numpy()[:, None] - fit.prototypes.to_numpy()) ** 2).sum(axis=2)
    shares = 1 / costs / (1 / costs).sum(axis=1, keepdims=True)
    assert_allclose(fit.memberships, shares, atol=1e-6)
    assert_allclose(fit.criterion, (shares**2 * costs).sum())
    assert_allclose(fit.predict_memberships(frame[:3]), shares[:3], atol=1e-6)


@pytest.mark.parametrize("method", ["kmeans", "fuzzy"])
def test_measures_without_prototypes_are_refused(method):
    with pytest.raises(ValueError, match=r"'gowda_diday'.*'wasserstein'.*'kmedoids'"):
        mixed().sym.cluster(3, method, "gowda_diday")


@pytest.mark.parametrize("method", ["kmeans", "fuzzy"])
def test_starts_on_principal_axes_end_as_those_on_all_coordinates(method, monkeypatch):
    frame = planted("shape", records=300)[0]
    expected = frame.sym.cluster(3, method, n_init=3)
    monkeypatch.setattr("pdsymbolic.cluster.dynamic._MANY_ROWS", 0)
    found = frame.sym.cluster(3, method, n_init=3)
    assert found.labels.equals(expected.labels)
    assert_allclose(found.criterion, expected.criterion, rtol=1e-5)
