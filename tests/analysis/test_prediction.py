import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge

import pdsymbolic as pds
from pdsymbolic.analysis.prediction import predictor
from pdsymbolic.analysis.prediction.kernels import Gaussian, Laplacian, Linear
from pdsymbolic.analysis.prediction.ridge import ExactRidge, Examples, LandmarkRidge
from pdsymbolic.analysis.prediction.views import Points
from tests import tables


def groups(values, sizes):
    """`values(group)` draws a record for each entry. A column of noise lies beside them."""
    group = np.arange(len(sizes)).repeat(sizes)
    noise = np.random.default_rng(1).normal(size=len(group))
    return pds.to_symbolic(pd.DataFrame({"g": group, "x": values(group), "noise": noise}), by="g")


def shifted(rows, share=0.5, shift=0.5, seed=0):
    """Groups of 2 to 40 normal records, and the true probability that each is shifted."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log(2), np.log(40), rows)).astype(int)
    classes = rng.random(rows) < share
    values = rng.normal(shift * classes.repeat(sizes))
    sums = np.add.reduceat(values, sizes.cumsum() - sizes)
    truth = expit(np.log(share / (1 - share)) + shift * sums - sizes * shift**2 / 2)
    return groups(lambda _: values, sizes).assign(y=classes), truth


@pytest.fixture(scope="module")
def table():
    return shifted(300)[0]


@pytest.fixture(scope="module")
def model(table):
    return table.sym.classify("y")


@pytest.fixture
def few_landmarks(monkeypatch):
    for name, value in {"_MOST_EXACT": 200, "_LANDMARKS": 100, "_JUDGED": 600}.items():
        monkeypatch.setattr(predictor, name, value)
    monkeypatch.setattr(predictor, "_ROWS_PER_BLOCK", 700)


@pytest.mark.parametrize("ridge", [ExactRidge, LandmarkRidge])
@pytest.mark.parametrize("kind", [Gaussian, Laplacian, Linear])
def test_held_out_predictions_are_those_of_refits(kind, ridge):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 12)).astype(np.float32)
    examples = Examples(Points(x, x, x), rng.normal(size=(20, 2)), rng.uniform(0.5, 2, 20))
    distances = cdist(x, x, "cityblock" if kind is Laplacian else "sqeuclidean")
    gram = (
        x @ x.T / x.var(axis=0).sum() if kind is Linear else np.exp(-distances / distances.mean())
    )
    solver = ridge(kind("values", examples.points))
    if ridge is LandmarkRidge:
        solver.add(examples)
    (fit,) = solver.fits(examples, (0.3,))
    for row, others in enumerate(~np.eye(20, dtype=bool)):
        refit = KernelRidge(0.3, kernel="precomputed")
        refit.fit(gram[others][:, others], examples.targets[others], examples.weights[others])
        assert_allclose(fit.held_out[row], refit.predict(gram[[row]][:, others])[0], atol=1e-3)


@pytest.mark.parametrize("signal", ["location", "shape", "size", "emptiness", "categories"])
def test_each_kind_of_signal_is_found(signal):
    rng = np.random.default_rng(0)
    classes = np.arange(160) % 2
    sizes = rng.poisson(60 + 60 * classes * (signal == "size"))

    def values(group):
        odd = classes[group] == 1
        normal = rng.normal(size=len(group))
        return {
            "location": normal + odd,
            "shape": np.where(
                odd, 0.95 * np.sign(normal) + 0.3 * rng.normal(size=len(odd)), normal
            ),
            "size": normal,
            "emptiness": np.where(odd, np.nan, normal),
            "categories": np.where(normal + odd > 0, "a", "b"),
        }[signal]

    frame = groups(values, sizes)
    fit = frame[:100].sym.classify(classes[:100])
    assert (fit.predict(frame[100:]) == classes[100:]).mean() > 0.93


def test_probabilities_and_accuracy_are_near_the_truth(model):
    new, truth = shifted(2000, seed=1)
    found = model.predict_proba(new)
    assert_allclose(found.sum(axis=1), 1)
    assert abs(found[True] - truth).mean() < 0.06
    accuracy = (model.predict(new) == new["y"]).mean()
    assert model.accuracy_cv == pytest.approx(accuracy, abs=0.05)


def test_noise_gives_no_accuracy_and_no_confidence():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(240, 100)))
    fit = frame[:120].sym.classify(np.arange(120) % 2)
    assert fit.accuracy_cv < 0.62
    assert fit.predict_proba(frame[120:]).max(axis=1).mean() < 0.6


def test_one_telling_column_among_many():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 40)))
    classes = frame[7].abs() < 0.7
    fit = frame[:200].sym.classify(classes.rename("y"))
    assert (fit.predict(frame[200:]) == classes[200:]).mean() > 0.9
    assert fit.importance[7] > 0.9


def test_the_model_explains_itself(model, table):
    assert model.importance.sum() == pytest.approx(1)
    assert model.importance["x"] > 0.9
    leading = model.describe(1).droplevel("rank")
    assert leading["column"].tolist() == ["x", "x"]
    assert np.sign(leading["effect"]).to_dict() == {False: -1, True: 1}
    assert leading["summary"][True] in repr(model)
    named = table.assign(name=[f"n{row}" for row in range(300)]).sym.classify("y")
    assert list(named.left_out) == ["name"]
    assert "Left out 'name'" in repr(named)


def test_results_ignore_row_order_names_and_other_rows(model, table):
    expected = model.predict_proba(table)
    other = table.sample(frac=1, random_state=0).rename(columns={"x": "z"})
    again = other.sym.classify("y", n_jobs=1)
    assert_allclose(again.predict_proba(other).sort_index(), expected, atol=1e-3)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(table[5:6]), expected[5:6])
    assert model.predict_proba(table[:0]).shape == (0, 2)


def test_results_ignore_the_order_in_which_records_were_summed():
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"g": np.arange(60).repeat(50), "x": rng.gamma(2, 9, 3000).round(2)})
    sums = [pd.DataFrame({"x": np.bincount(r["g"], r["x"])}) for r in (records, records[::-1])]
    assert not sums[0].equals(sums[1])
    found = [each.sym.classify(np.arange(60) % 2).predict_proba(sums[0]) for each in sums]
    assert_allclose(*found, atol=1e-4)


@pytest.mark.usefixtures("few_landmarks")
def test_equal_rows_are_sampled_in_proportion():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(0, 2, 6000), "z": rng.integers(0, 2, 6000)})
    chances = np.where(frame["x"], 0.8, 0.2)
    fit = frame.sym.classify(rng.random(6000) < chances)
    assert_allclose(fit.predict_proba(frame)[True], chances, atol=0.07)
    assert fit.accuracy_cv == pytest.approx(0.8, abs=0.05)


def test_rows_without_weight_or_class_have_no_influence(model, table):
    extra = shifted(40, shift=-3, seed=2)[0]
    unlabelled = pd.concat([table, extra.assign(y=None)])
    weightless = pd.concat([table.assign(w=5), extra.assign(w=0)])
    expected = unlabelled[:300].sym.classify("y").predict_proba(table)
    for fit in unlabelled.sym.classify("y"), weightless.sym.classify("y", weights="w"):
        assert fit.n_rows == 300
        assert_allclose(fit.predict_proba(table), expected, atol=1e-3)


def test_weights_set_the_population(table):
    fit = table.sym.classify("y", weights=np.where(table["y"], 1, 9))
    rare, _ = shifted(1000, share=0.1, seed=3)
    assert fit.predict_proba(rare)[True].mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.usefixtures("few_landmarks")
def test_a_rare_class_in_a_large_table():
    train, _ = shifted(3000, share=0.02, shift=1.5)
    new, truth = shifted(2000, share=0.02, shift=1.5, seed=1)
    fit = train.sym.classify("y")
    assert fit.predict_proba(new)[True].mean() == pytest.approx(truth.mean(), abs=0.006)
    assert fit.predict(new)[truth > 0.99].mean() > 0.85
    assert fit.accuracy_cv == pytest.approx((fit.predict(new) == new["y"]).mean(), abs=0.01)


@pytest.mark.parametrize("rows", [190, 1000])
@pytest.mark.usefixtures("few_landmarks")
def test_a_total_is_predicted_from_cells(rows):
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 40, rows + 1000)
    means = rng.uniform(1, 5, len(sizes))
    frame = groups(lambda group: rng.normal(means[group], 0.1), sizes)
    frame["y"] = rng.normal(sizes * means, 10)
    fit = frame[:rows].sym.regress("y", method="kernel")
    errors = fit.predict(frame[rows:]) - frame["y"][rows:]
    assert errors.std() < 11.5
    assert fit.rmse_cv == pytest.approx(errors.std(), rel=0.15)
    assert fit.r2_cv == pytest.approx(1 - errors.var() / frame["y"].var(), abs=0.03)
    assert fit.importance.index[0] == "x"
    assert f"R² {fit.r2_cv:.3f}" in repr(fit)


def test_a_far_row_keeps_the_trend():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(200, 4)))
    fit = frame.sym.regress(rng.normal(frame.sum(axis=1)), method="kernel")
    assert fit.predict(frame[:1] * 0 + 50)[0] > frame.sum(axis=1).quantile(0.99)


def test_every_kind_of_column_with_missing_cells():
    frame = tables.mixed(60, missing=0.2).assign(
        when=pd.date_range("2024", periods=60, tz="UTC"),
        grade=pd.Categorical([*"ab"] * 30, ordered=True),
        blank=np.nan,
        huge=np.linspace(0, 1e300, 60),
    )
    classes = pd.Categorical([*"xy"] * 30, categories=[*"yzx"])
    fit = frame.sym.classify(classes)
    assert fit.classes.tolist() == ["y", "x"]
    assert_array_equal(fit.predict(frame), classes)
    assert np.isfinite(fit.predict_proba(frame.reindex([-1]))).all(axis=None)


def test_constant_columns_give_the_overall_figures():
    frame = pd.DataFrame({"x": [1.0] * 40, "y": [0, 0, 0, 1] * 10})
    assert_allclose(frame.sym.classify("y").predict_proba(frame[:1]), [[0.75, 0.25]], atol=0.01)
    assert frame.sym.classify("y").importance.tolist() == [0]
    assert_allclose(frame.sym.regress("y", method="kernel").predict(frame), 0.25)
    assert_allclose(frame.sym.regress("x", method="kernel").predict(frame), 1)


@pytest.mark.parametrize("labels", [["no", "yes"], [0, 1], [False, True]])
def test_a_target_that_was_aggregated_with_the_records(labels):
    group = np.arange(20).repeat(3)
    records = pd.DataFrame(
        {"g": group, "x": group % 2 + group / 50, "y": np.take(labels, group % 2)}
    )
    frame = pds.to_symbolic(records, by="g")
    assert frame.sym.classify("y").predict(frame).tolist() == labels * 10


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.sym.classify("z"), KeyError, "target= names 'z'"),
        (lambda t: t.sym.classify("y", ["x", "y"]), ValueError, "cannot predict itself"),
        (lambda t: t[t["y"]].sym.classify("y"), ValueError, "the one class True"),
        (lambda t: t.sym.classify(np.arange(300) / 7), ValueError, "use regress"),
        (lambda t: t.sym.classify([0, 1]), ValueError, "target= has 2 values"),
        (lambda t: t.sym.classify("x"), ValueError, "more than one value in rows 0, 1"),
        (lambda t: t.assign(y=np.nan).sym.classify("y"), ValueError, "in 0 of the rows"),
        (lambda t: t.assign(y="a").sym.regress("y", method="kernel"), TypeError, "use classify"),
        (lambda t: t.assign(y=np.inf).sym.regress("y", method="kernel"), ValueError, "infinite"),
        (lambda t: t.sym.regress("y", method="kernel", penalty=1), TypeError, "penalty="),
        (lambda t: t.sym.regress("y", method="kernal"), ValueError, "'kernel'"),
    ],
)
def test_errors(table, call, error, message):
    with pytest.raises(error, match=message):
        call(table)
