import json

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
    newer = {b"pdsymbolic.dissimilarity": json.dumps({"version": 2})}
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
