"""Using the clusters: on new rows, on few records, on a map, and without the training rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import pdsymbolic as pds
from tests.cluster.planted import inertia
from tests.tables import mixed


def purchases(seed, records=100):
    """Of 300 customers of three kinds, in shares of 60%, 30% and 10%."""
    rng = np.random.default_rng(seed)
    customer = np.arange(300).repeat(records)
    kind = np.repeat([0, 1, 2], [180, 90, 30])[customer]
    amount = rng.lognormal(3 + 0.5 * kind, 0.7)
    shop = rng.choice(list("abcd"), len(kind))
    return pd.DataFrame({"customer": customer, "amount": amount, "shop": shop})


@pytest.fixture(scope="module")
def table():
    return pds.to_symbolic(purchases(0), by="customer")


@pytest.fixture(scope="module")
def fit(table):
    return table.sym.cluster(3)


@pytest.mark.parametrize("records", [2, 15, 100])
def test_mean_probabilities_are_the_shares_at_any_count(table, fit, records):
    new = pds.to_symbolic(purchases(1, records), by="customer", like=table)
    probabilities = fit.predict_proba(new)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(probabilities.mean(), [0.6, 0.3, 0.1], atol=0.05)
    right = probabilities.idxmax(axis=1) == fit.labels
    assert probabilities.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.06)
    assert fit.misfits(new).mean() < 0.04


def test_another_unit_makes_misfits_and_a_warning(table, fit):
    records = purchases(1)
    cents = pds.to_symbolic(records.eval("amount = 100 * amount"), by="customer", like=table)
    assert fit.misfits(cents).all()
    with pytest.warns(UserWarning, match="fit no cluster, most often in column 'amount'"):
        fit.predict(cents)


def test_a_compact_fit_answers_as_the_whole_one(table, fit):
    stored = pickle.dumps(fit.compact())
    compact = pickle.loads(stored)
    assert len(stored) < len(pickle.dumps(fit)) / 3
    for method in "predict", "predict_proba", "misfits", "distances":
        assert getattr(compact, method)(table[::7]).equals(getattr(fit, method)(table[::7]))
    assert compact.describe().equals(fit.describe())
    assert compact.rename(list("abc")).profile().index.tolist() == list("abc")
    assert "3 clusters of 300 rows" in repr(compact)
    for needs_rows in compact.map, compact.silhouette, compact.predict_proba, compact.typical:
        with pytest.raises(ValueError, match="holds no training rows"):
            needs_rows()


def test_importance_splits_the_inertia_between_clusters():
    frame = mixed(40)
    fit = frame.sym.cluster(3, "kmeans")
    between = {}
    for name in frame:
        square = frame[[name]].sym.dissimilarity("wasserstein").square()
        members = [np.flatnonzero(fit.labels == cluster) for cluster in range(3)]
        within = sum(inertia(square, np.ones(40), rows) for rows in members)
        between[name] = inertia(square, np.ones(40), range(40)) - within
    expected = pd.Series(between) / sum(between.values())
    assert_allclose(fit.importance[expected.index], expected)


def test_a_column_that_makes_the_partition_is_named(fit):
    assert fit.importance["amount"] > 0.95
    assert "'amount' makes" in repr(fit)


def test_the_map_of_a_plane_keeps_its_distances():
    points = np.random.default_rng(0).normal(size=(50, 2))
    places = pd.DataFrame(points).sym.cluster(3, "ward", normalize=False).map()
    assert_allclose(pdist(places), pdist(points))
    assert sum(places.attrs["explained"].values()) == pytest.approx(1)


def test_the_default_map_parts_the_clusters(fit):
    places = fit.map()
    centres = places.groupby(fit.labels).mean().to_numpy()
    gaps = np.linalg.norm(places.to_numpy()[:, None] - centres, axis=2)
    assert np.mean(gaps.argmin(axis=1) == fit.labels) > 0.97


def test_a_partly_renamed_fit_saves(table, fit, tmp_path):
    table.assign(segment=fit.rename({0: "big"}).labels).sym.to_parquet(tmp_path / "t.parquet")
    assert set(pds.read_parquet(tmp_path / "t.parquet")["segment"]) == {"big", "1", "2"}


def test_what_cluster_accepts_its_neighbours_and_trees_accept(table):
    gappy = table[::5].copy()
    gappy.iloc[[0, 2], 0] = None
    gappy.iloc[[1, 2], 1] = None
    assert np.isfinite(gappy.sym.cluster(3).silhouette()).all()
    assert gappy.sym.hierarchy().cut(3).isna().tolist() == [row == 2 for row in range(60)]
    assert gappy.sym.nearest()["distance"].isna().tolist() == [row == 2 for row in range(60)]
