"""Row weights: zero, extreme, and as repeated rows."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from pdsymbolic.cluster import validity
from pdsymbolic.cluster.api import METHODS
from tests.tables import mixed

every_method = pytest.mark.parametrize("method", METHODS)
POINTS = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))


@every_method
def test_rows_of_weight_zero_get_a_label_and_have_no_influence(method):
    weights = np.arange(40) % 4
    frame = mixed(40, missing=0.1).assign(x=np.where(weights, np.arange(40) % 7, 1e3))
    counted, others = frame[weights > 0], frame[weights == 0]
    fit = frame.sym.cluster(3, method, weights=weights)
    without = counted.sym.cluster(3, method, weights=weights[weights > 0])
    expected = pd.concat([without.labels, without.predict(others)]).reindex(frame.index)
    assert_series_equal(fit.labels, expected)
    assert fit.sizes.sum() == 40
    assert fit.criterion == without.criterion
    assert_series_equal(fit.validity(), without.validity())
    assert_frame_equal(fit.describe(), without.describe())
    assert_allclose(fit.silhouette()[counted.index], without.silhouette())
    assert fit.silhouette().between(-1, 1).all()
    if method == "fuzzy":
        assert_allclose(fit.memberships.loc[others.index], without.predict_memberships(others))
    elif hasattr(fit, "tree"):
        assert_series_equal(fit.tree.cut(3), expected)


@pytest.mark.parametrize("method", ["single", "average", "ward", "polythetic", "kmedoids"])
def test_weight_zero_on_a_matrix(method):
    weights, options = np.arange(100) % 3, {"measure": "wasserstein", "normalize": False}
    fit = POINTS.sym.dissimilarity(**options).cluster(4, method, weights=weights)
    assert_series_equal(
        fit.labels, POINTS.sym.cluster(4, method, weights=weights, **options).labels
    )


@every_method
@pytest.mark.parametrize("weight", [1e-170, 1e160])
def test_extreme_weights(method, weight):
    fit, plain = (POINTS[:30].sym.cluster(3, method, weights=[w] * 30) for w in (weight, 1))
    assert fit.k == 3
    assert np.isfinite(fit.validity()).all()
    if method != "polythetic":  # there, a first repeat of a row is not the whole row
        assert_array_equal(fit.labels, plain.labels)
        assert_allclose(fit.criterion, plain.criterion * weight)


@pytest.mark.parametrize(
    ("method", "beta"),
    [("flexible", None), ("flexible", -1), ("flexible", 0.4), ("polythetic", None), ("ward", None)],
)
@pytest.mark.parametrize("seed", range(5))
def test_weights_act_as_repeated_rows(method, beta, seed):
    rng = np.random.default_rng(seed)
    frame, weights = pd.DataFrame(rng.normal(size=(25, 3))), rng.integers(1, 9, 25)
    options = {"beta": beta, "normalize": "range"}
    tree = frame.sym.hierarchy(method, weights=weights, **options)
    repeated = frame.loc[frame.index.repeat(weights)].sym.hierarchy(method, **options)
    assert_allclose(tree.linkage_matrix[:, 2], repeated.linkage_matrix[-24:, 2])
    assert_array_equal(tree.cut(4).repeat(weights), repeated.cut(4))


def test_calinski_harabasz_of_a_sample_is_that_of_the_table(monkeypatch):
    rng = np.random.default_rng(0)
    fit = pd.DataFrame(rng.normal(size=(3000, 2))).sym.cluster(3, "kmeans")
    exact = fit.validity()["calinski_harabasz"]
    monkeypatch.setattr(validity, "MOST_EXACT", 2999)
    monkeypatch.setattr(validity, "SAMPLE", 1500)
    assert_allclose(fit.validity()["calinski_harabasz"], exact, rtol=0.05)


@pytest.mark.parametrize("method", ["average", "monothetic", "polythetic", "kmedoids", "kmeans"])
def test_one_job_governs_later_work_too(method, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)))
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread started"))
    fit = frame.sym.cluster(3, method, n_jobs=1)
    assert fit.criterion > 0
    assert len(fit.silhouette()) == len(fit.predict(frame)) == 3000
