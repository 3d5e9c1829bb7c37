"""PERMANOVA, the test of spread, and Mantel's test."""

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import f_oneway, spearmanr, ttest_ind
from sklearn.datasets import load_iris

import pdsymbolic as pds
from pdsymbolic.dissimilarity import Model
from pdsymbolic.inference.permutations import Permutations

POINTS, SPECIES = load_iris(return_X_y=True)
IRIS = pd.DataFrame(POINTS, columns=list("abcd"))
PLAIN = {"measure": "wasserstein", "normalize": False}
FIGURES = ["statistic", "r2", "p_value", "spread_statistic", "spread_p_value"]


def figures(result):
    return [getattr(result, name) for name in FIGURES]


def noise(rows, width=3):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(rows, width)))


def test_iris(monkeypatch):
    monkeypatch.setattr(Model, "condensed", None)
    from_frame = IRIS.assign(species=SPECIES).sym.test("species", **PLAIN)
    for result in from_frame, pds.DissimilarityMatrix(pdist(POINTS)).test(SPECIES):
        assert figures(result) == pytest.approx([487.330876, 0.8689444, 0.001, 11.346757, 0.001])
        assert "3 groups of 150 rows differ" in repr(pickle.loads(pickle.dumps(result)))
        assert "spreads differ" in repr(result)
    expected = f_oneway(*np.split(POINTS, 3)).statistic
    np.testing.assert_allclose(from_frame.by_column["statistic"], expected)
    blocks = pds.DissimilarityMatrix(pdist(POINTS, "cityblock")).test(SPECIES, permutations=9)
    assert blocks.spread_statistic == pytest.approx(13.78785)


@pytest.mark.parametrize("measure", ["smooth_hellinger", "gowda_diday"])
def test_frames_and_matrices_agree_with_weights_and_strata(measure):
    frame, rows = noise(400), pd.Series(range(400))
    options = {"strata": rows % 7, "weights": rows % 5, "permutations": 99}
    matrix = frame[rows % 5 > 0].sym.dissimilarity(measure)
    expected = figures(matrix.test(rows % 3, n_jobs=1, **options))
    assert figures(frame.sym.test(rows % 3, measure, **options)) == pytest.approx(expected)


def test_a_weight_counts_as_repeats():
    weights = np.arange(150) % 3
    repeated = IRIS.loc[IRIS.index.repeat(weights)].sym.test(SPECIES.repeat(weights), **PLAIN)
    weighted = IRIS.sym.test(SPECIES, weights=weights, **PLAIN)
    assert weighted.r2 == pytest.approx(repeated.r2)
    np.testing.assert_allclose(weighted.by_group["spread"], repeated.by_group["spread"])


def test_p_value_nears_the_exact_one_with_its_ties():
    values, labels = np.array([0.1, 0.2, 0.7, 0.4, 0.8, 0.9]), np.array([0, 0, 0, 1, 1, 1])
    gaps = [abs(values @ (2 * np.array(own) - 1)) for own in permutations(labels)]
    result = pd.DataFrame({"x": values}).sym.test(labels, permutations=1999, **PLAIN)
    assert result.p_value == pytest.approx(np.mean(np.array(gaps) >= gaps[0] - 1e-9), abs=0.02)


def test_strata_hold_their_rows_and_remove_their_effect():
    strata = np.arange(120) % 2
    orders = Permutations(40, np.arange(120), strata, np.random.default_rng(0)).apply(np.array)
    assert (strata[orders] == strata).all()
    assert (np.sort(orders) == np.arange(120)).all()
    frame = (noise(120) + 3 * strata[:, None]).assign(
        site=strata, group=strata ^ (np.arange(120) < 20)
    )
    assert frame.sym.test("group", columns=[0, 1, 2]).p_value == 0.001
    assert frame.sym.test("group", strata="site").p_value > 0.05


@pytest.mark.parametrize("measure", ["wasserstein", "gowda_diday"])
def test_each_column_counts_the_rows_that_have_it(measure):
    frame = IRIS.assign(b=IRIS["b"].mask(IRIS.index % 4 == 0), flat=1.0, none=np.nan)
    table = frame.sym.test(SPECIES, measure, permutations=19).by_column
    known = frame["b"].dropna()
    expected = f_oneway(*(own for _, own in known.groupby(SPECIES[known.index]))).statistic
    assert table.loc["b", "statistic"] == pytest.approx(expected)
    assert table.loc[["flat", "none"], ["r2", "p_value"]].to_numpy().tolist() == [[0, 1], [0, 1]]


def test_ways_to_name_groups():
    frame = IRIS.assign(kind=SPECIES, half=IRIS.index % 2)
    expected = IRIS.sym.test(2 * SPECIES + IRIS.index % 2, permutations=9).statistic
    for own in frame, frame.set_index("kind"), frame.set_index(["kind", "half"]):
        result = own.sym.test(["kind", "half"], permutations=9)
        assert result.statistic == pytest.approx(expected)
        assert result.by_group.index.names == ["kind", "half"]
    assert "kind" not in frame.sym.test(frame["kind"], permutations=9).by_column.index
    result = IRIS.sym.test(frame["kind"][:49:-1], permutations=9)
    assert result.statistic == pytest.approx(IRIS[50:].sym.test(SPECIES[50:]).statistic)
    assert "Left out 50 row(s)" in repr(result)


def uneven(seed, small, large, shift=0.0, rows=60):
    """Two classes of rows, whose numbers of records lie in different ranges."""
    rng, classes = np.random.default_rng(seed), np.arange(rows) % 2
    counts = np.where(classes, rng.integers(*large, rows), rng.integers(*small, rows))
    row = np.arange(rows).repeat(counts)
    records = {
        "x": rng.lognormal(shift * classes[row]),
        "kind": pd.Categorical(rng.geometric(0.3, len(row))),
    }
    return pds.to_symbolic(pd.DataFrame(records).groupby(row)), classes


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("small", "large", "remedy"), [((3, 8), (100, 200), "resampled"), ((3, 30), (3, 40), "noisy")]
)
def test_numbers_of_records_alone_make_no_difference(small, large, remedy):
    tables = [uneven(seed, small, large) for seed in range(15)]
    results = [frame.sym.test(classes, permutations=19) for frame, classes in tables]
    assert sum(result.p_value <= 0.05 for result in results) <= 3
    assert sum(result.spread_p_value <= 0.05 for result in results) <= 3
    frame, classes = uneven(0, small, large, shift=0.7)
    assert (result := frame.sym.test(classes, permutations=199)).p_value < 0.01
    assert remedy in repr(result)


def test_unequal_groups_get_welchs_p_value_if_it_is_larger():
    rng = np.random.default_rng(3)
    few, many = rng.normal(5, 5, 5), rng.normal(0, 1, 40)
    values = np.r_[few, many][:, None]
    labels = np.arange(45) < 5
    expected = ttest_ind(few, many, equal_var=False).pvalue
    assert pd.DataFrame(values).sym.test(labels, **PLAIN).p_value == pytest.approx(expected)
    assert pds.DissimilarityMatrix(pdist(values)).test(labels).p_value == pytest.approx(expected)


@pytest.mark.simulation
def test_a_small_varied_group_has_no_other_centre():
    rng = np.random.default_rng(0)
    labels = np.arange(50) < 8
    scales = np.where(labels[:, None], [5, 1, 1, 1, 1, 1], 1)
    matrices = (pds.DissimilarityMatrix(pdist(rng.normal(0, scales))) for _ in range(200))
    found = np.array([matrix.test(labels, permutations=39).p_value for matrix in matrices])
    assert 0.02 <= np.mean(found <= 0.05) <= 0.09


def test_a_matrix_remembers_its_rows_noise(tmp_path):
    frame, classes = uneven(0, (3, 8), (100, 200))
    first = frame.sym.dissimilarity("wasserstein", columns="x")
    second = frame.sym.dissimilarity("wasserstein", columns="kind")
    assert first.mantel(second, match_sizes=False).p_value < 0.01
    expected = first.mantel(second)
    assert expected.p_value > 0.05
    assert "counts account for" in repr(expected)
    assert first.mantel(first).p_value == 0.001
    assert "resampled" in repr(first.test(classes, permutations=9))
    first.to_parquet(tmp_path / "m.parquet")
    stored = pds.DissimilarityMatrix.read_parquet(tmp_path / "m.parquet")
    plain = first.mantel(second.to_frame())
    for copy in stored, pickle.loads(pickle.dumps(first)):
        result = copy.mantel(second.to_frame())
        assert (result.statistic, result.p_value) == (plain.statistic, plain.p_value)
        assert "little power" in repr(copy.test(classes, permutations=9))


def test_resampling_keeps_missing_cells_missing():
    frame, classes = uneven(0, (3, 8), (100, 200), shift=1)
    frame.loc[:3, "x"] = frame.loc[4:7, "kind"] = None
    result = frame.sym.test(classes, permutations=99)
    assert "resampled" in repr(result)
    assert (result.by_column["p_value"] <= 0.01).tolist() == [True, False]


def test_matching_can_be_turned_off():
    frame, classes = uneven(0, (3, 8), (100, 200))
    assert frame.sym.test(classes, match_sizes=False).p_value < 0.01


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "z"}, KeyError, "no column or level"),
        ({"by": [0, 1]}, ValueError, "150 rows but by= has 2"),
        ({"by": np.zeros(150)}, ValueError, "two groups or more"),
        ({"by": np.arange(150)}, ValueError, "several rows"),
        ({"by": SPECIES, "strata": SPECIES}, ValueError, "no labels can be exchanged"),
        ({"by": SPECIES, "permutations": 0}, ValueError, "permutations"),
        ({"by": pds.interval_array(SPECIES, SPECIES)}, TypeError, "one label a row"),
    ],
)
def test_bad_groups(options, error, message):
    with pytest.raises(error, match=message):
        IRIS.sym.test(**options)


def test_mantel_on_iris_matches_rows_by_label():
    sepals = pds.DissimilarityMatrix(pdist(POINTS[:, :2]))
    petals = pd.DataFrame(cdist(POINTS[:, 2:], POINTS[:, 2:]))
    order = np.random.default_rng(0).permutation(150)
    for other in petals.iloc[order, order], petals.to_numpy(), pdist(POINTS[:, 2:]):
        result = sepals.mantel(other, permutations=99)
        assert (result.statistic, result.p_value) == pytest.approx((0.732648618, 0.01))
    result = sepals.mantel(petals.iloc[:60, :60], "spearman", alternative="less", permutations=9)
    expected = spearmanr(pdist(POINTS[:60, :2]), pdist(POINTS[:60, 2:])).statistic
    assert (result.statistic, result.p_value) == pytest.approx((expected, 1), rel=1e-5)
    assert "Left out 90 row(s)" in repr(result)


def test_mantel_p_value_nears_the_exact_one():
    x, y = np.random.default_rng(0).random((2, 6, 2))
    exact = abs(np.corrcoef([pdist(x), *(pdist(y[[*o]]) for o in permutations(range(6)))])[0, 1:])
    matrix = pds.DissimilarityMatrix(pdist(x))
    result = matrix.mantel(pdist(y), alternative="two-sided", permutations=4999)
    assert result.p_value == pytest.approx(np.mean(exact >= exact[0] - 1e-12), abs=0.02)


def test_mantel_refuses_what_has_no_correlation():
    matrix = pds.DissimilarityMatrix([1.0, 2.0, 3.0])
    with pytest.raises(ValueError, match="label them alike"):
        matrix.mantel(pds.DissimilarityMatrix([1.0, 2.0, 3.0], list("abc")))
    with pytest.raises(ValueError, match="are equal"):
        matrix.mantel([1.0, 1.0, 1.0])
