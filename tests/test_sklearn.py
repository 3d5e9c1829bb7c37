import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import pdsymbolic as pds
from pdsymbolic.sklearn import SmoothHellingerFeatures, SymbolicClusterer, WassersteinFeatures
from tests import tables
from tests.analysis import plain

ESTIMATORS = [
    SmoothHellingerFeatures(),
    SymbolicClusterer(3),
    WassersteinFeatures(pieces=8),
    SymbolicClusterer(3, method="kmedoids"),
]


def planted(rows=60):
    """Three groups, which differ in where their intervals and histograms lie."""
    rng, groups = np.random.default_rng(0), np.arange(rows) % 3
    lower, counts = 10 * groups + rng.random(rows), rng.random((rows, 3)) + 20 * np.eye(3)[groups]
    cells = {"i": pds.interval_array(lower, lower + 2), "h": pds.histogram_array(range(4), counts)}
    return pd.DataFrame(cells), groups


def test_the_package_does_not_import_scikit_learn():
    code = "import sys, pdsymbolic; sys.exit(any(m in sys.modules for m in ('sklearn', 'scipy')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "options", [{}, {"normalize": False}, {"column_weights": {"h": 3, "s": 0}}]
)
def test_features_keep_the_wasserstein_distance(options):
    frame = tables.mixed()
    transformer = WassersteinFeatures(pieces=100, **options)
    expected = frame.sym.dissimilarity("wasserstein", **options).condensed()
    assert_allclose(pdist(transformer.fit_transform(frame)), expected, atol=1e-10)
    assert not transformer.lost_inertia_.any()


def test_the_stated_loss_is_the_real_one():
    train, new = tables.mixed(2)[["h"]], tables.mixed(40, seed=1)[["h"]]
    for transformer in WassersteinFeatures().fit(train), WassersteinFeatures(pieces=4).fit(new):
        features = transformer.transform(new)
        model = pds.Dissimilarity(train if transformer.pieces > 4 else new, "wasserstein")
        kept = (pdist(features) ** 2).sum() / (model.pairwise(new).condensed() ** 2).sum()
        assert kept < 0.9999
        assert transformer.lost_inertia(new)["h"] == pytest.approx(1 - kept)
    assert transformer.lost_inertia_["h"] == pytest.approx(1 - kept)


def test_scales_are_learnt_in_fit_only():
    train = plain.shapes()
    new, transformer = plain.moved(train, 3, 10), WassersteinFeatures(pieces=100).fit(train)
    distances = cdist(transformer.transform(new), transformer.transform(train))
    assert_allclose(distances, pds.Dissimilarity(train, "wasserstein").cross(new))
    assert_array_equal(transformer.transform(new[:1]), transformer.transform(new)[:1])


def test_points_are_standardised():
    values = plain.numbers()
    features = WassersteinFeatures().fit_transform(plain.points(values + 1e3))
    assert_allclose(pdist(features), pdist(StandardScaler().fit_transform(values)))


@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_missing_cell_gets_the_training_mean(missing):
    frame = tables.mixed(missing=missing)
    transformer = WassersteinFeatures().fit(frame)
    expected = transformer.transform(frame).mean(axis=0, keepdims=True)
    assert_allclose(
        transformer.transform(frame.reindex([-1])), expected, atol=1e-12, equal_nan=False
    )


def test_feature_names_are_distinct():
    frame = pd.DataFrame({"a": ["b_c", "d"], "a_b": ["c", "c"]})
    names = WassersteinFeatures().fit(frame).get_feature_names_out()
    assert names.tolist() == ["a_b_c", "a_d", "a_b_c.1"]


def test_a_classifier_takes_symbolic_columns():
    frame, groups = planted()
    pipeline = make_pipeline(WassersteinFeatures(), LogisticRegression())
    search = GridSearchCV(pipeline, {"wassersteinfeatures__pieces": [4, 8]}, cv=2)
    assert search.fit(frame, groups).best_score_ == 1


def test_a_column_transformer_passes_symbolic_columns():
    frame = planted()[0].assign(n=np.arange(60.0))
    both = make_column_transformer((WassersteinFeatures(), ["i"]), (StandardScaler(), ["n"]))
    names = list(both.set_output(transform="pandas").fit_transform(frame))
    assert [name.split("__")[1] for name in names] == ["i_mean", "i_std", "n"]


@pytest.mark.parametrize("method", ["average", "kmedoids", "kmeans"])
def test_the_clusterer_is_the_accessors(method):
    frame, new, weights = tables.mixed(), tables.mixed(9, seed=1), np.arange(30) + 1
    fit = frame.sym.cluster(3, method, weights=weights, q=2)
    estimator = SymbolicClusterer(3, method=method, options={"q": 2})
    assert_array_equal(estimator.fit_predict(frame, sample_weight=weights), fit.labels)
    assert_array_equal(estimator.predict(new), fit.predict(new))
    assert_array_equal(estimator.transform(new), np.eye(3)[fit.predict(new)])


def test_the_score_is_the_silhouette_on_the_training_scales():
    frame, new = tables.mixed(), tables.mixed(20, seed=1)
    estimator = SymbolicClusterer(3, method="kmedoids").fit(frame)
    square = pds.Dissimilarity(frame).pairwise(new).square()
    expected = silhouette_score(square, estimator.predict(new), metric="precomputed")
    assert estimator.score(new) == pytest.approx(expected)
    assert estimator.score(new[:1]) == 0


def test_a_search_finds_the_number_of_clusters():
    estimator = SymbolicClusterer(method="kmeans", random_state=np.random.RandomState(0))
    search = GridSearchCV(estimator, {"n_clusters": [2, 3, 5]}, cv=KFold(2))
    assert search.fit(planted()[0]).best_params_ == {"n_clusters": 3}


def test_arrays_pass_down_a_pipeline():
    frame, groups = planted()
    pipeline = make_pipeline(
        WassersteinFeatures(pieces=4), SymbolicClusterer(3, normalize=False, method="ward")
    )
    assert_array_equal(pipeline.fit(frame).predict(frame), groups)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_estimator_protocol(estimator):
    frame = tables.mixed().set_axis(list("abc") * 10)
    estimator, before = clone(estimator).set_output(transform="pandas"), frame.copy()
    with pytest.raises(NotFittedError):
        estimator.transform(frame)
    output = estimator.fit_transform(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert output.index.equals(frame.index)
    assert list(output) == list(estimator.get_feature_names_out())
    assert list(estimator.feature_names_in_) == list(frame)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(estimator)).transform(frame), output)
    assert estimator.transform(frame[:0]).shape == (0, output.shape[1])
    assert_array_equal(clone(estimator).fit_transform(frame.set_axis(range(4), axis=1)), output)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_bad_input(estimator):
    frame, estimator = tables.mixed(), clone(estimator)
    with pytest.raises(ValueError, match="no rows"):
        estimator.fit(frame[:0])
    with pytest.raises(TypeError, match="got Series"):
        estimator.fit(frame["i"])
    with pytest.raises(KeyError, match="'h'"):
        estimator.fit(frame).transform(frame.drop(columns="h"))
    with pytest.raises(ValueError, match="expecting 4 features"):
        estimator.transform(np.zeros((2, 3)))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_polars_columns_are_matched_by_name(estimator):
    frame = pd.DataFrame(plain.numbers(), columns=[*"abcd"]).assign(label=[*"xy"] * 20)
    table, expected = pl.from_pandas(frame), clone(estimator).fit_transform(frame)
    for train in frame, table:
        fitted = clone(estimator).fit(train)
        assert list(fitted.feature_names_in_) == list(frame)
        assert_array_equal(fitted.transform(table.select(table.columns[::-1])), expected)
        with pytest.raises(KeyError, match="'a'"):
            fitted.transform(table.rename({"a": "z"}))


#: The checks that cannot apply to a clusterer, and why.
_NUMBERED_BY_ROW = {
    "check_sample_weight_equivalence_on_dense_data": "the check shuffles the rows, and clusters "
    "are numbered by their first row; scikit-learn's KMeans is excused from it too"
}
_COMPARES_PAIRS = {
    "check_estimators_pickle": "two of its rows have no column in common that is not missing, and "
    "so no dissimilarity; test_the_estimator_protocol covers pickling"
}


@pytest.mark.parametrize(
    ("estimator", "excused"),
    [
        (WassersteinFeatures(), {}),
        (SmoothHellingerFeatures(), {}),
        (SymbolicClusterer(2), _NUMBERED_BY_ROW),
        (SymbolicClusterer(2, method="kmeans"), _NUMBERED_BY_ROW),
        (SymbolicClusterer(method="average"), _NUMBERED_BY_ROW | _COMPARES_PAIRS),
    ],
)
def test_scikit_learns_own_checks(estimator, excused):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {own["check_name"]: own["exception"] for own in results if own["status"] == "failed"}
    assert failed.keys() == excused.keys(), failed
