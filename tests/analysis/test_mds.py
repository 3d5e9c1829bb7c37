import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import KernelPCA

import pdsymbolic as pds
from tests import tables
from tests.analysis import plain


@pytest.mark.parametrize("rows", [10, 301, 2100])
def test_points_give_scikit_learns_map(rows):
    values = plain.numbers(rows)
    fit = plain.points(values).sym.dissimilarity("wasserstein", normalize=False).mds(3)
    theirs = KernelPCA(3, random_state=0).fit(values)
    assert_allclose(fit.eigenvalues, theirs.eigenvalues_)
    plain.assert_same_axes(fit.scores, theirs.transform(values))


@pytest.mark.parametrize("rows", [20, 250])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_matrix_that_is_not_euclidean(rows, dtype):
    matrix = tables.mixed(rows).sym.dissimilarity(dtype=dtype)
    before, fit = matrix.condensed().copy(), matrix.mds(3)
    centring = np.eye(rows) - 1 / rows
    roots, vectors = np.linalg.eigh(
        -centring @ squareform(before.astype(float) ** 2) @ centring / 2
    )
    assert_allclose(fit.explained, roots[:-4:-1] / roots.sum())
    plain.assert_same_axes(fit.scores, vectors[:, :-4:-1] * np.sqrt(roots[:-4:-1]))
    np.testing.assert_array_equal(matrix.condensed(), before)


def test_a_saved_matrix_gives_the_same_map(tmp_path):
    matrix = plain.boxes(250).sym.dissimilarity()
    matrix.to_parquet(tmp_path / "matrix.parquet")
    again = pds.DissimilarityMatrix.read_parquet(tmp_path / "matrix.parquet")
    assert again.mds().scores.equals(matrix.mds().scores)


def test_it_agrees_with_pca():
    frame = tables.mixed()
    fit, other = frame.sym.dissimilarity("wasserstein").mds(), frame.sym.pca()
    plain.assert_same_axes(fit.scores, other.scores)
    assert_allclose(fit.explained, other.explained)


@pytest.mark.parametrize("rows", [12, 300])
@pytest.mark.parametrize("factor", [1, 1e150, 1e-150])
def test_equal_eigenvalues_and_axes_to_spare(rows, factor):
    angles = np.arange(rows) * 2 * np.pi / rows
    distances = pdist(np.column_stack([np.cos(angles), np.sin(angles)]))
    fit = pds.DissimilarityMatrix(distances * factor).mds(4)
    assert_allclose(fit.explained, [0.5, 0.5, 0, 0], atol=1e-12)
    assert_allclose(pdist(fit.scores / factor), distances, atol=1e-10)


def test_the_iteration_finds_each_copy_of_an_eigenvalue():
    angles = np.arange(300) * 2 * np.pi / 300
    gaps = pdist(angles[:, None])
    matrix = pds.DissimilarityMatrix(np.minimum(gaps, 2 * np.pi - gaps))
    for count in 2, 4:
        assert_allclose(matrix.mds(count).eigenvalues, matrix.mds(100).eigenvalues[:count])


@pytest.mark.parametrize("rows", [1, 3, 300])
def test_equal_rows_lie_at_the_origin(rows):
    fit = pds.DissimilarityMatrix(np.zeros((rows, rows))).mds(1)
    assert not fit.scores.any(axis=None)
    assert fit.explained.tolist() == [0]


def test_negative_eigenvalues_give_no_axis():
    fit = pds.DissimilarityMatrix([1.0, 5.0, 1.0], index=["a", "a", "b"]).mds(3)
    assert fit.eigenvalues.tolist()[1:] == [0, 0]
    assert list(fit.scores.index) == ["a", "a", "b"]
    assert "not Euclidean" in repr(pickle.loads(pickle.dumps(fit)))


def test_refusals():
    with pytest.raises(ValueError, match="no rows"):
        pds.DissimilarityMatrix(np.zeros((0, 0))).mds()
    with pytest.raises(ValueError, match="more than the number of rows"):
        pds.DissimilarityMatrix([1.0]).mds(3)
    with pytest.raises(ValueError, match="normalize them"):
        pds.DissimilarityMatrix([1e200]).mds(1)
