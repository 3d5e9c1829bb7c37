"""How many clusters there are, and whether they are classes or slices of a continuum."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as agreement

import pdsymbolic as pds


def around(means, rng, records=60):
    """A histogram column for each column of `means`, of normal records about them."""
    groups = np.arange(len(means)).repeat(records)
    return pds.to_symbolic(pd.DataFrame(rng.normal(means[groups])).add_prefix("x").groupby(groups))


@pytest.mark.simulation
@pytest.mark.parametrize("k", [2, 7, 9, 12, 15])
def test_plain_classes_are_counted(k):
    classes = np.arange(180) % k
    frame = around(1.2 * classes[:, None], np.random.default_rng(k))
    fit = frame.sym.cluster()
    assert agreement(classes, fit.labels) == 1
    assert fit.separated.all()


@pytest.mark.simulation
@pytest.mark.parametrize("k", [7, 9, 12])
def test_unequal_classes_in_several_columns_are_counted(k):
    rng = np.random.default_rng(100 + k)
    classes = np.arange(k).repeat(rng.integers(10, 50, k))
    frame = around(rng.normal(size=(k, 5))[classes], rng, 30)
    assert frame.sym.cluster().k == k


@pytest.mark.simulation
def test_few_continua_have_a_separated_cluster():
    rng = np.random.default_rng(0)
    draws = rng.standard_normal, rng.random, rng.standard_exponential
    shapes = (200, 1), (100, 2), (100, 6), (40, 6)
    frames = [around(draw(shape), rng, 30) for draw in draws for shape in shapes]
    fits = [frame.sym.cluster(k, n_init=4) for frame in frames for k in (2, 4)]
    assert np.mean([fit.separated.any() for fit in fits]) <= 0.1
    assert "slice of a continuum" in repr(fits[1])


def test_a_class_is_told_from_the_slices_of_another():
    rng = np.random.default_rng(0)
    means = np.append(rng.uniform(0, 3, 200), np.full(50, 9.0))
    fit = around(means[:, None], rng).sym.cluster(3)
    assert fit.separated.tolist() == [False, False, True]
    assert fit.stability(2)["separated"].equals(fit.separated)


@pytest.mark.parametrize("method", ["auto", "ward"])
def test_choose_k_shows_the_choice_of_cluster(method):
    frame = around(3.0 * (np.arange(60)[:, None] % 3), np.random.default_rng(0))
    table = frame.sym.choose_k(method=method)
    fit = frame.sym.cluster(method=method)
    assert table.index[table["chosen"]].tolist() == [fit.k] == [3]
    pd.testing.assert_frame_equal(table[fit.choice.columns], fit.choice)


@pytest.mark.parametrize(("fewest", "most"), [(2, 200), (4, 50)])
def test_bands_of_size_are_no_finding_but_true_differences_are(fewest, most):
    rng = np.random.default_rng(0)
    groups = np.arange(400).repeat(np.geomspace(fewest, most, 400).astype(int))
    noise = rng.normal(size=len(groups))

    def fit(values):
        return pds.to_symbolic(
            pd.DataFrame({"x": values}).groupby(groups), "interval"
        ).sym.cluster()

    assert fit(noise).k == 1
    assert "numbers of records" in repr(fit(noise))
    assert fit(noise + groups % 3).k > 1
    assert fit(noise * (1 + groups % 3 / 2)).k > 1


def test_classes_may_differ_in_size_too():
    rng = np.random.default_rng(0)
    classes = np.arange(100) % 2
    groups = np.arange(100).repeat(20 + 20 * classes)
    records = pd.DataFrame(rng.normal(size=(len(groups), 2)), columns=["x", "range"])
    records["x"] += 3 * classes[groups]
    table = pds.to_symbolic(records.groupby(groups), {"x": "histogram", "range": "interval"})
    assert agreement(classes, table.sym.cluster().labels) == 1
