import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform

import pdsymbolic as pds
from tests.tables import mixed

POINTS = np.random.default_rng(0).normal(size=(150, 3))
LABELS = ["a", "b", "c"]


def test_forms_agree_with_scipy():
    values = pdist(POINTS)
    for given in values, squareform(values), pd.DataFrame(squareform(values)).iloc[:, ::-1]:
        matrix = pds.DissimilarityMatrix(given)
        assert_array_equal(matrix.square(), squareform(values))
        assert_array_equal(linkage(matrix), linkage(values))


@pytest.mark.parametrize(
    "key", [("a", "c"), "b", (["c", "a"], "b"), (["b"], slice("a", "b")), (slice(None), "c")]
)
def test_loc_is_that_of_the_frame(key):
    matrix = pds.DissimilarityMatrix([1, 2, 3], LABELS)
    assert repr(matrix.loc[key]) == str(matrix.to_frame().loc[key])


def test_loc_with_a_multiindex():
    matrix = pds.DissimilarityMatrix(
        [1, 2, 3], pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])
    )
    assert matrix.loc[("a", 2), ("b", 1)] == 3
    assert matrix.loc["a", 2].tolist() == [1, 0, 3]


@pytest.mark.parametrize(("how", "expected"), [(True, 2), ("min", 1), ("max", 3)])
def test_symmetrize(how, expected):
    assert pds.DissimilarityMatrix([[0, 1], [3, 0]], symmetrize=how).loc[0, 1] == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[0, 1], [3, 0]], "not symmetric.*symmetrize=True"),
        ([[1, 0], [0, 1]], "diagonal"),
        ([1, 2], "not the pairs"),
        ([np.nan], "finite"),
        ([-1], "0 or more"),
        ([[0, 1, 2]], "square or condensed"),
    ],
)
def test_bad_numbers(values, message):
    with pytest.raises(ValueError, match=message):
        pds.DissimilarityMatrix(values)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (cophenet(linkage(POINTS)), (True, True, True)),
        (pdist(POINTS), (True, False, True)),
        (pdist(POINTS).astype("float32"), (True, False, True)),
        (pdist(POINTS, "cityblock"), (True, False, False)),
        (pdist(POINTS, "sqeuclidean"), (False, False, False)),
        (np.zeros(6), (True, True, True)),
    ],
)
def test_check_and_its_counterexamples(values, expected):
    matrix = pds.DissimilarityMatrix(values)
    report = matrix.check()
    assert (report.metric, report.ultrametric, report.euclidean) == expected
    for name, rows in report.counterexamples.items():
        assert not getattr(
            pds.DissimilarityMatrix(matrix.loc[list(rows), list(rows)]).check(), name
        )
        assert len(rows) <= 20


def test_kernels():
    values = pdist(POINTS)
    matrix, square = pds.DissimilarityMatrix(values), squareform(values)
    assert_allclose(matrix.kernel(), np.exp(-((square / np.median(values)) ** 2) / 2))
    assert_allclose(matrix.kernel("laplacian", 2), np.exp(-square / 2))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(0),
        pd.Index(["only"], name="name"),
        pd.Index(["a", "a", "b"]),
        pd.MultiIndex.from_product([["x", "y"], [1, 2]], names=["u", None]),
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_parquet_round_trip(index, dtype, tmp_path):
    matrix = mixed()[: len(index)].set_axis(index).sym.dissimilarity(dtype=dtype)
    matrix.to_parquet(tmp_path / "d.parquet")
    back = pds.DissimilarityMatrix.read_parquet(tmp_path / "d.parquet")
    pd.testing.assert_frame_equal(back.to_frame(), matrix.to_frame())
    assert (back.measures, back.is_euclidean) == (matrix.measures, False)


def test_a_version_1_file_opens(request):
    matrix = pds.DissimilarityMatrix.read_parquet(request.path.with_name("matrix_v1.parquet"))
    assert (matrix.condensed().tolist(), matrix.index.tolist()) == ([0.25, 1, 0.75], LABELS)
    assert matrix.measures == {"x": "gowda_diday"}


def test_foreign_newer_and_damaged_files(tmp_path):
    path = tmp_path / "d.parquet"
    pds.DissimilarityMatrix([1, 2, 3]).to_parquet(path)
    table = pq.read_table(path)
    newer = {b"pdsymbolic.dissimilarity": json.dumps({"version": 3})}
    for changed, message in [
        (table.replace_schema_metadata(), "holds no dissimilarity matrix"),
        (table.replace_schema_metadata(newer), "upgrade pdsymbolic"),
        (table[:2], "damaged"),
    ]:
        pq.write_table(changed, path)
        with pytest.raises(ValueError, match=message):
            pds.DissimilarityMatrix.read_parquet(path)


def test_reprs_are_short_and_escaped():
    matrix = pd.DataFrame({"<i>": range(50)}, ["<b>", *range(49)]).sym.dissimilarity()
    assert "40 more rows" in repr(matrix)
    assert "&lt;b&gt;" in matrix._repr_html_()
    assert "<i>" not in matrix._repr_html_()


def test_no_flipped_bit_changes_a_file_unnoticed(tmp_path, monkeypatch):
    # Memory that was just freed would hold the right values, and hide those that were not read.
    monkeypatch.setattr(np, "empty", np.zeros)
    path = tmp_path / "d.parquet"
    matrix = mixed(6).set_axis(list("uvwxyz")).rename_axis("town").sym.dissimilarity()
    matrix.to_parquet(path)
    whole, refused = path.read_bytes(), 0
    rng = np.random.default_rng(0)
    for place in [*range(500), *rng.integers(500, len(whole), 300)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << rng.integers(8)
        path.write_bytes(flipped)
        try:
            back = pds.DissimilarityMatrix.read_parquet(path)
        except ValueError:
            refused += 1
        else:
            pd.testing.assert_frame_equal(back.to_frame(), matrix.to_frame(), check_exact=True)
            assert (back.measures, back.is_euclidean) == (matrix.measures, matrix.is_euclidean)
    assert refused > 600


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_the_values_are_read_only_and_scipy_takes_them(method):
    matrix = pickle.loads(pickle.dumps(pds.DissimilarityMatrix(pdist(POINTS))))
    for values in matrix.condensed(), np.asarray(matrix):
        assert not (values.flags.writeable and np.shares_memory(values, matrix.condensed()))
    expected = linkage(pdist(POINTS), method)
    assert_array_equal(linkage(matrix, method), expected)
    assert_array_equal(squareform(matrix.condensed()), matrix.square())
    correlation = cophenet(expected, matrix.condensed())[0]
    assert_allclose(matrix.hierarchy(method).cophenetic_correlation, correlation)


def test_missing_cells_are_not_euclidean():
    frame = pd.DataFrame({"x": [0, np.nan, 9], "y": [0.0, 0, 1]})
    matrix = frame.sym.dissimilarity("wasserstein", normalize=False)
    assert matrix.is_euclidean is matrix.check().euclidean is False
    assert not pds.Dissimilarity(frame, "wasserstein").is_euclidean
    assert matrix.cluster(2, "ward").labels.tolist() == [0, 0, 1]  # with no warning
    assert frame.dropna().sym.dissimilarity("wasserstein").is_euclidean


def test_kernels_and_cophenetic_correlations_stay_within_the_memory_guard():
    def peak(work):
        tracemalloc.start()
        work()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2500, 2)))
    assert frame[:9].sym.hierarchy("average").cophenetic_correlation > 0  # compiles
    matrix, tree = frame.sym.dissimilarity(), frame.sym.hierarchy("average", n_jobs=1)
    assert peak(lambda: tree.cophenetic_correlation) < 1.2 * matrix.condensed().nbytes
    matrix.square()
    assert peak(lambda: matrix.kernel(n_jobs=1)) < 1.1 * 8 * 2500**2


def test_earth_mover_keeps_its_costs():
    cost = {("a", "b"): 2.0}
    assert pds.measures.EarthMover(cost=cost).cost is cost
