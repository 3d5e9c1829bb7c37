import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import pdsymbolic as pds
from tests.cluster.planted import inertia
from tests.tables import mixed


def answers(frame):
    cells = frame["h"].sym
    numbers = [frame["i"].sym.mid, cells.mean(), cells.median(), cells.std()]
    shares = frame["m"].sym.proportions()
    members = [frame["s"].sym.contains(f"c{k}").astype(float) for k in range(5)]
    return np.column_stack([*numbers, shares, *members]).round(10).T


@settings(max_examples=12)
@given(seed=st.integers(0, 999), measure=st.sampled_from(["wasserstein", "gowda_diday"]))
def test_monothetic_splits_are_the_best_of_all_questions(seed, measure):
    frame, weights = mixed(12, seed), np.random.default_rng(seed).random(12) + 0.5
    square, values = frame.sym.dissimilarity(measure).square(), answers(frame)
    tree = frame.sym.hierarchy("monothetic", measure, weights=weights)

    def within(labels):
        return sum(inertia(square, weights, np.flatnonzero(labels == c)) for c in set(labels))

    for k in range(1, 5):
        labels = tree.cut(k).to_numpy()
        best = min(
            within(np.where((labels == labels[row]) & (own > own[row]), k, labels))
            for own in values
            for row in range(12)
        )
        assert_allclose(within(tree.cut(k + 1).to_numpy()), best)
        assert_allclose(tree.linkage_matrix[-k, 2], within(labels) - best)


def test_rules_read_well_and_are_true():
    frame = pd.DataFrame(
        {
            "income": pds.histogram_array(
                [[x - 9, x + 9] for x in (31_000, 32_000, 52_000, 53_000)], [[1]] * 4
            ),
            "tenure": pds.modal_array([{"rent": p, "own": 1 - p} for p in (0.3, 0.45, 0.4, 0.4)]),
        }
    )
    assert frame.sym.cluster(3, "monothetic", column_weights=[9, 1]).rules().tolist() == [
        "mean of income ≤ 31,500",
        "mean of income ≤ 40,000 and mean of income > 31,500",
        "mean of income > 40,000",
    ]
    assert (
        frame[["tenure"]].sym.hierarchy("monothetic").rules(2)[0] == "share of rent in tenure ≤ 35%"
    )


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        (["a", "b", "b"], "x is a"),
        (pds.set_array([[], ["gas"], ["gas"]]), "x lacks gas"),
        (pd.Categorical(["lo", "top", "top"], ["lo", "top"], True), "x ≤ lo"),
        (pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-03"]), "x ≤ 2020-01-02"),
        ([1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.2], "x ≤ 1,000,000,000.15"),
    ],
)
def test_rules_for_each_sort_of_column(values, rule):
    assert pd.DataFrame({"x": values}).sym.hierarchy("monothetic").rules(2)[0] == rule


@pytest.mark.parametrize(("side", "rule"), [(0, "(x ≤ 5 or missing)"), (10, "x ≤ 5")])
def test_missing_answers_go_where_they_fit(side, rule):
    radii = np.array([0, 0, 10, 10, side])  # no question asks about a width
    frame = pd.DataFrame({"x": [0, 1, 9, 10, None], "y": pds.interval_array(-radii, radii)})
    fit = frame.sym.cluster(2, "monothetic")
    assert fit.rules()[0] == rule
    assert fit.labels[4] == fit.predict(frame)[4] == side / 10


def test_rows_that_no_question_parts():
    frame = pd.DataFrame({"x": pds.interval_array([-1, -2, 5], [1, 2, 6])})
    assert frame.sym.hierarchy("monothetic").cut(3).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="that questions can tell apart, 2"):
        frame.sym.cluster(3, "monothetic")
    with pytest.raises(ValueError, match="monothetic"):
        frame.sym.hierarchy().rules(2)


@given(seed=st.integers(0, 999))
def test_polythetic_follows_its_definition(seed):
    rng = np.random.default_rng(seed)
    points, repeats = rng.normal(size=(14, 3)), rng.integers(1, 4, 14)
    matrix = pds.DissimilarityMatrix(pdist(points, "cityblock"))
    tree = matrix.hierarchy("polythetic", weights=repeats)
    owners, weights = np.arange(14).repeat(repeats), np.ones(repeats.sum())
    square, clusters = matrix.block(owners, owners), [set(range(len(owners)))]

    def remoteness(row, cluster):
        others = list(cluster - {row})
        return np.average(square[row, others], weights=weights[others]) if others else -1

    def cost(group, whole):
        return inertia(square, weights, group) + inertia(square, weights, whole - group)

    for k in range(2, 6):
        seed_row, whole = max(
            ((r, c) for c in clusters for r in c), key=lambda pair: remoteness(*pair)
        )
        group = {seed_row}
        while len(whole - group) > 1:
            larger = min((group | {row} for row in whole - group), key=lambda g: cost(g, whole))
            if cost(larger, whole) >= cost(group, whole):
                break
            group = larger
        clusters = [c for c in clusters if c is not whole] + [group, whole - group]
        labels = tree.cut(k)[owners].reset_index(drop=True)
        assert {frozenset(rows) for rows in labels.groupby(labels).indices.values()} == set(
            map(frozenset, clusters)
        )
