import pickle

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
from sklearn.utils import estimator_checks

import pdsymbolic as pds
from pdsymbolic.sklearn import (
    RecordFeatures,
    SmoothHellingerFeatures,
    SymbolicClassifier,
    SymbolicClusterer,
    SymbolicRegressor,
    WassersteinFeatures,
)
from tests import tables
from tests.analysis import plain

ESTIMATORS = [
    SmoothHellingerFeatures(),
    SymbolicClusterer(3, method="kmeans"),
    WassersteinFeatures(pieces=8),
    SymbolicClusterer(3, method="kmedoids"),
]


def planted(rows=60):
    """Three groups, which differ in where their intervals and histograms lie."""
    rng, groups = np.random.default_rng(0), np.arange(rows) % 3
    lower, counts = 10 * groups + rng.random(rows), rng.random((rows, 3)) + 20 * np.eye(3)[groups]
    cells = {"i": pds.interval_array(lower, lower + 2), "h": pds.histogram_array(range(4), counts)}
    return pd.DataFrame(cells), groups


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
    transformer = WassersteinFeatures().set_output(transform="pandas").fit(frame)
    coordinates = transformer.transform(frame).filter(regex="(?<!_missing)$")
    found = transformer.transform(frame.reindex([-1]))
    assert_allclose(found[coordinates.columns].iloc[0], coordinates.mean(), atol=1e-12)
    assert found.filter(like="_missing").shape[1] == frame.isna().any().sum()


@pytest.mark.parametrize("kind", [SmoothHellingerFeatures, WassersteinFeatures])
@pytest.mark.parametrize("trained_on", [3, 4])
def test_sizes_and_empty_groups_show(kind, trained_on):
    groups = np.repeat([0, 1, 2, 3], [2, 2000, 50, 1])
    records = pd.DataFrame({"g": groups, "v": [5.0, 10.0] * 1001 + [7.0] * 50 + [np.nan]})
    table = pds.to_symbolic(records, by="g", size="n")
    features = kind().set_output(transform="pandas").fit(table[:trained_on]).transform(table)
    assert (features.loc[0] - features.loc[1]).abs().max() > 0.01
    coordinates = features.filter(regex="^v_(?!missing)")[:3]
    spread = np.sqrt(coordinates.var(ddof=0).sum())
    assert_allclose(features["v_missing"], [0, 0, 0, spread], rtol=1e-6)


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


@pytest.mark.parametrize("estimator", [*ESTIMATORS, SymbolicClusterer(3)])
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
    with pytest.raises(ValueError, match="now missing:\n- h"):
        estimator.fit(frame).transform(frame.drop(columns="h"))
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="expecting 4 features"):
        estimator.transform(np.zeros((2, 3)))


@pytest.mark.parametrize("estimator", ESTIMATORS[:3])
def test_polars_frames_go_in_and_out(estimator):
    frame = pd.DataFrame(plain.numbers(), columns=[*"abcd"]).assign(label=[*"xy"] * 20)
    found = clone(estimator).set_output(transform="polars").fit_transform(pl.from_pandas(frame))
    assert isinstance(found, pl.DataFrame)
    assert_array_equal(found, clone(estimator).fit_transform(frame))


def test_the_models_are_the_accessors():
    frame, groups = planted()
    weights = np.arange(60) % 4
    classifier = SymbolicClassifier().fit(frame, groups, weights)
    expected = frame.sym.classify(groups, weights=weights).predict_proba(frame)
    assert_array_equal(classifier.predict_proba(frame), expected)
    regressor = SymbolicRegressor(columns=["h"]).fit(frame, groups, weights)
    expected = frame.sym.regress(groups, "h", "kernel", weights=weights).predict(frame)
    assert_array_equal(regressor.predict(frame), expected)


#: The checks that do not apply, and why.
_REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": "a row that is left out takes all its weight "
    "along, where a repeated one leaves copies; and shuffling the rows renumbers clusters"
}
_COMPARES_PAIRS = {
    "check_estimators_pickle": "two of its rows have no column in common that is not missing, and "
    "so no dissimilarity; test_the_estimator_protocol covers pickling"
}


@pytest.mark.parametrize(
    ("estimator", "excused"),
    [
        (WassersteinFeatures(), {}),
        (SmoothHellingerFeatures(n_jobs=1), {}),
        (SymbolicClassifier(n_jobs=1), _REPEATS),
        (SymbolicRegressor(n_jobs=1), _REPEATS),
        (SymbolicClusterer(2, method="kmeans", n_jobs=1), _REPEATS),
        (SymbolicClusterer(method="average"), _REPEATS | _COMPARES_PAIRS),
    ],
)
def test_scikit_learns_own_checks(estimator, excused):
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed.keys() == excused.keys(), failed
    estimator_checks.check_dataframe_column_names_consistency("estimator", estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS[:3])
def test_scikit_learns_checks_of_output(estimator):
    for check in (
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_set_output_transform_polars,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ):
        check("estimator", clone(estimator))


MARCH = pd.Timestamp("2024-03-01")


@pytest.fixture(scope="module")
def sales():
    """Sixty customers' purchases. The odd ones stop coming early in February."""
    rng = np.random.default_rng(0)
    who = rng.integers(0, 60, 2000)
    days = rng.uniform(0, np.where(who % 2, 35, 120))
    columns = {
        "who": who,
        "time": pd.Timestamp("2024") + pd.to_timedelta(days.round(3), "D"),
        "amount": rng.gamma(3, 10, 2000),
        "shop": rng.choice(["food", "fuel"], 2000),
        "receipt_id": rng.permutation(2000),
    }
    return pd.DataFrame(columns)


def keys(who, time=MARCH):
    return pd.DataFrame({"who": who, "time": time})


def test_record_features_are_those_of_plain_filtering(sales):
    X = keys([4, 1, 99, 4], MARCH + pd.to_timedelta([0, 0, 0, 9], "D")).set_axis(list("abca"))
    X = X.assign(joined=pd.Timestamp("2024"), plan=list("xyxy"))
    transformer = RecordFeatures(sales, "who", "time", [pd.Timedelta(weeks=2), None])
    found = transformer.fit(keys(range(60)).assign(joined=MARCH, plan=[*"xy"] * 30)).transform(X)
    assert found.index.equals(X.index)
    assert list(found) == list(transformer.get_feature_names_out())
    assert list(transformer.left_out_) == ["receipt_id"]
    assert found[["joined", "plan=x"]].to_numpy().tolist() == [[60, 1], [60, 0], [60, 1], [69, 0]]
    for row, (who, cutoff) in enumerate(zip(X["who"], X["time"], strict=True)):
        before = sales[(sales["who"] == who) & (sales["time"] < cutoff)]
        recent = before[before["time"] >= cutoff - pd.Timedelta(weeks=2)]
        expected = {
            "n_records": len(before),
            "n_records_14D": len(recent),
            "amount_sum_14D": recent["amount"].sum(),
            "amount_max": before["amount"].max(),
            "shop_14D=fuel": recent["shop"].eq("fuel").astype(float).mean(),
            "time_recency": (cutoff - before["time"].max()) / pd.Timedelta(days=1),
        }
        assert_allclose(found.iloc[row][list(expected)], list(expected.values()))


def test_record_features_learn_nothing_from_other_keys_or_later_times(sales):
    unseen = (sales["time"] >= MARCH) | (sales["who"] >= 40)
    changed = sales.copy()
    changed.loc[unseen, "amount"] *= 50
    changed.loc[unseen, "shop"] = "toys"
    X = keys(range(40))
    transformer = RecordFeatures(changed, "who", "time")
    found = transformer.fit_transform(X)
    pd.testing.assert_frame_equal(found, RecordFeatures(sales, "who", "time").fit_transform(X))
    mixed = transformer.transform(keys(range(60)))
    pd.testing.assert_frame_equal(mixed[:40], found)
    assert (mixed.loc[40:, ["shop=food", "shop=fuel"]] == 0).all(axis=None)


def test_record_features_take_specs_and_files(sales, tmp_path):
    sales.to_parquet(tmp_path / "sales.parquet")
    specs = {"amount": "sum", "day": ("time", "weekday"), "last": ("time", "max")}
    specs["size"] = "amount", pds.as_histogram(4)
    specs["receipt_id"] = pds.as_interval()
    month = pd.DateOffset(months=1)
    transformer = RecordFeatures(tmp_path / "sales.parquet", "who", "time", month, specs=specs)
    found = transformer.set_output(transform="polars").fit_transform(keys([0, 2, 99]))
    assert found["amount_1months"][2] == 0
    assert 0 < found["last_1months"][0] < 29
    assert "day_1months=Mon" in found.columns


def test_record_features_take_one_spec_for_all_columns(sales):
    transformer = RecordFeatures(sales[["who", "time", "amount"]], "who", "time", specs="sum")
    before = sales[(sales["who"] == 3) & (sales["time"] < MARCH)]
    assert_allclose(transformer.fit_transform(keys([3, 99]))["amount"], [before["amount"].sum(), 0])


def test_a_pipeline_predicts_from_keys_and_cutoffs(sales):
    features = RecordFeatures(sales, "who", "time", [], specs={"idle": ("time", "recency")})
    assert clone(features).records is sales
    pipeline = make_pipeline(features, SymbolicClassifier())
    stopped = np.arange(60) % 2
    pipeline = pickle.loads(pickle.dumps(clone(pipeline).fit(keys(range(40)), stopped[:40])))
    assert pipeline.score(keys(range(40, 60)), stopped[40:]) == 1
