"""What holds for every method."""

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import pdsymbolic as pds
from pdsymbolic.cluster.api import METHODS
from tests.cluster.planted import inertia, planted
from tests.external import county_incomes, needs_shared
from tests.tables import mixed

every_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("cause", ["spread", "shape", "mix"])
def test_planted_groups_that_means_cannot_see(cause):
    frame, means, truth = planted(cause, groups=45)
    for method in "ward", "kmeans", "kmedoids", "monothetic":
        assert metrics.adjusted_rand_score(truth, frame.sym.cluster(3, method).labels) >= 0.95
    assert metrics.adjusted_rand_score(truth, means.sym.cluster(3, "kmeans").labels) < 0.3


@every_method
def test_a_whole_fit_with_missing_cells_and_weights(method):
    frame = mixed(40, missing=0.2).assign(
        n=range(1, 41), x=np.arange(40) % 7, label=list("ab") * 20
    )
    frame = frame.set_axis(list("rows") * 10).sort_values("x")
    before = frame.copy()
    fit = pickle.loads(pickle.dumps(frame.sym.cluster(4, method, weights="n")))
    pd.testing.assert_frame_equal(frame, before)
    assert fit.labels.index.equals(frame.index)
    assert fit.labels.unique().tolist() == [0, 1, 2, 3]
    assert fit.labels.equals(frame.sym.cluster(4, method, weights="n").labels)
    assert fit.predict(frame.drop(columns="n")).equals(fit.labels)
    assert fit.predict(frame[:0]).empty
    plain = [] if method == "auto" else ["x", "label"]
    assert fit.prototypes.columns.tolist() == ["i", "h", "m", "s", *plain]
    assert np.isfinite([fit.criterion, *fit.silhouette(), *fit.describe()["effect"]]).all()
    assert f"4 clusters of 40 rows by {method}" in repr(fit)


@every_method
def test_new_rows_join_their_group(method):
    frame, _, truth = planted("spread", groups=36)
    fit = frame[:24].sym.cluster(3, method)
    assert fit.predict(frame[24:]).tolist() == truth[24:].tolist()


@every_method
def test_edges_of_k(method):
    frame = mixed(3).iloc[[0, 1, 2, 0, 1]]
    assert frame.sym.cluster(3, method).labels.tolist() == [0, 1, 2, 0, 1]
    assert frame[:1].sym.cluster(1, method).criterion == 0
    assert frame.iloc[[0, 0]].sym.cluster(1, method).describe().empty
    with pytest.raises(ValueError, match="k=4 is more than the number of distinct rows, 3"):
        frame.sym.cluster(4, method)
    with pytest.raises(ValueError, match="no rows"):
        frame[:0].sym.cluster(1, method)


@every_method
@pytest.mark.parametrize(("factor", "shift"), [(1e150, 0), (1e-150, 0), (1, 1e9)])
def test_units_change_nothing(method, factor, shift):
    lower = np.random.default_rng(0).integers(0, 2**20, (2, 25)) / 1024
    columns = pd.MultiIndex.from_product([["a"], [0, 1]])

    def fit(values):
        cells = [pds.interval_array(*values), pds.histogram_array(values.T, np.ones((25, 1)))]
        return pd.DataFrame(dict(zip(columns, cells, strict=True))).sym.cluster(3, method)

    plain, scaled = fit(np.sort(lower, axis=0)), fit(np.sort(lower, axis=0) * factor + shift)
    assert scaled.labels.equals(plain.labels)
    assert_allclose(scaled.criterion, plain.criterion)
    assert_allclose(scaled.describe(None)["effect"], plain.describe(None)["effect"], atol=1e-6)


def test_indexes_follow_their_definitions():
    points = np.random.default_rng(0).normal(size=(60, 3))
    frame, options = pd.DataFrame(points), {"method": "ward", "normalize": False}
    table = frame.sym.choose_k(range(2, 6), **options).drop(columns="chosen")
    matrix, ones = frame.sym.dissimilarity("wasserstein", normalize=False), np.ones(60)
    square = matrix.square()
    for k, row in table.iterrows():
        fit = frame.sym.cluster(k, **options)
        members = [np.flatnonzero(fit.labels == cluster) for cluster in range(k)]
        own = [inertia(square, ones, rows) for rows in members]
        gain = {
            (t, u): inertia(square, ones, [*members[t], *members[u]]) - own[t] - own[u]
            for t, u in permutations(range(k), 2)
        }
        others = [[t for t in range(k) if t != u] for u in range(k)]
        expected = [
            metrics.silhouette_score(points, fit.labels),
            metrics.calinski_harabasz_score(points, fit.labels),
            1 - sum(own) / inertia(square, ones, range(60)),
            min(gain.values()) / max(own),
            np.mean(
                [
                    max(own[t] + own[u] for t in ts) / min(gain[t, u] for t in ts)
                    for u, ts in enumerate(others)
                ]
            ),
        ]
        assert_allclose([row, fit.validity(), matrix.cluster(k, "ward").validity()], [expected] * 3)
        assert_allclose(fit.silhouette(), metrics.silhouette_samples(points, fit.labels))
        assert_allclose(fit.criterion, sum(own))


def test_k_is_chosen_by_silhouette():
    fit = planted("spread", records=500)[0].sym.cluster(method="k-means", n_init=3)
    assert (fit.k, fit.choice["silhouette"].idxmax()) == (3, 3)
    assert "chosen by silhouette" in repr(fit)
    sample = fit.silhouette(sample_size=40)
    assert 40 <= len(sample) <= 43
    assert_allclose(sample, fit.silhouette()[sample.index], atol=0.05)


@needs_shared
def test_the_richest_counties_are_the_suburbs_of_washington():
    counties = county_incomes().set_index(["state", "county"])
    fit = counties[["income", "households"]].sym.cluster(5, "kmeans", weights="households")
    means = fit.prototypes["income"].sym.mean()
    assert fit.labels["Virginia", "Loudoun County"] == means.idxmax()
    assert fit.labels["Puerto Rico"].mode()[0] == means.idxmin()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be"),
        ({"k": 2.5}, ValueError, "k must be"),
        ({"method": "dbscan"}, ValueError, "unknown method"),
        ({"method": "average", "n_init": 3}, TypeError, "n_init= does not apply to average"),
        ({"fuzziness": 2}, TypeError, "fuzziness= does not apply to auto"),
        ({"weights": "absent"}, KeyError, "weights= names"),
        ({"weights": np.zeros(30)}, ValueError, "every weight is 0"),
        ({"weights": [1]}, ValueError, "30 rows but 1 weights"),
        ({"method": "flexible", "beta": 1}, ValueError, "beta"),
        ({"method": "fuzzy", "fuzziness": 1}, ValueError, "fuzziness"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        mixed().sym.cluster(**{"k": 2, **options})


def test_a_matrix_has_no_cells():
    matrix = mixed().sym.dissimilarity()
    for call in lambda: matrix.cluster(2, "kmeans"), lambda: matrix.cluster(2).prototypes:
        with pytest.raises(ValueError, match=r"start from df\.sym"):
            call()
