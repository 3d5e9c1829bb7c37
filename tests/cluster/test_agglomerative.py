from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, is_valid_linkage, linkage
from scipy.spatial.distance import pdist, squareform

import pdsymbolic as pds
from pdsymbolic.cluster import agglomerative
from tests.tables import mixed

SCIPYS = ["single", "complete", "average", "weighted", "centroid", "median", "ward"]


def distances(rows, seed=0):
    return pdist(np.random.default_rng(seed).normal(size=(rows, 4)))


@pytest.mark.parametrize("method", SCIPYS)
@pytest.mark.parametrize("rows", [2, 3, 40, 900])
def test_equals_scipy(method, rows, monkeypatch):
    monkeypatch.setattr(agglomerative, "_UPDATES_PER_CALL", 50_000)
    values = distances(rows)
    matrix = pds.DissimilarityMatrix(values)
    assert_allclose(matrix.hierarchy(method).linkage_matrix, linkage(values, method), rtol=1e-10)
    assert_array_equal(matrix, values)


@pytest.mark.parametrize("method", ["average", "ward"])
@pytest.mark.parametrize(
    ("factor", "dtype"), [(1e200, "float64"), (1e-200, "float64"), (1e30, "float32")]
)
def test_extreme_sizes(method, factor, dtype):
    values = distances(50)
    heights = (
        pds.DissimilarityMatrix((values * factor).astype(dtype))
        .hierarchy(method)
        .linkage_matrix[:, 2]
    )
    assert_allclose(heights / factor, linkage(values, method)[:, 2], rtol=1e-5)


@pytest.mark.parametrize("beta", [-1, -0.25, 0, 0.5])
def test_flexible_follows_its_formula(beta):
    values = distances(25)
    gaps = dict(zip(combinations(range(25), 2), values, strict=True))
    alive, expected = set(range(25)), []
    for node in range(25, 49):
        a, b = min(combinations(sorted(alive), 2), key=gaps.get)
        alive -= {a, b}
        for k in alive:
            both = gaps[min(a, k), max(a, k)] + gaps[min(b, k), max(b, k)]
            gaps[k, node] = (1 - beta) / 2 * both + beta * gaps[a, b]
        alive.add(node)
        expected.append([a, b, gaps[a, b]])
    assert_allclose(
        pds.DissimilarityMatrix(values).hierarchy("flexible", beta=beta).linkage_matrix[:, :3],
        expected,
    )


@pytest.mark.parametrize("method", ["average", "centroid", "ward"])
def test_weights_are_repeats(method):
    square, weights = squareform(distances(20)), np.arange(20) % 3 + 1
    rows = np.arange(20).repeat(weights)
    expected = linkage(squareform(square[np.ix_(rows, rows)]), method)[-19:, 2]
    ours = pds.DissimilarityMatrix(square).hierarchy(method, weights=weights)
    assert_allclose(ours.linkage_matrix[:, 2], expected)


@given(seed=st.integers(0, 999), method=st.sampled_from([*SCIPYS, "flexible", "polythetic"]))
def test_ties_and_inversions_still_give_k_clusters(seed, method):
    points = np.random.default_rng(seed).integers(0, 3, (14, 2))
    tree = pds.DissimilarityMatrix(pdist(points)).hierarchy(method)
    assert is_valid_linkage(tree.linkage_matrix)
    for k in range(1, 15):
        assert tree.cut(k).unique().tolist() == list(range(k))


def test_cut_by_height_and_cophenetic_correlation():
    tree = pd.DataFrame({"x": [0, 1, 2, 10]}).sym.hierarchy("single")
    assert [tree.cut(height=height).nunique() for height in (0, 0.5, 0.8)] == [4, 2, 1]
    frame = mixed()
    tree = frame.sym.hierarchy("average")
    assert_allclose(
        tree.cophenetic_correlation,
        cophenet(tree.linkage_matrix, frame.sym.dissimilarity().condensed())[0],
    )


def test_ward_warns_of_a_measure_that_is_not_euclidean():
    with pytest.warns(UserWarning, match="measure='wasserstein'") as caught:
        mixed().sym.hierarchy("ward", "gowda_diday")
    assert caught[0].filename == __file__
    assert mixed().sym.hierarchy("ward", "hellinger").cut(2).nunique() == 2


def test_a_tree_too_large_names_other_methods():
    with pytest.raises(MemoryError, match="kmeans"):
        pd.DataFrame({"x": np.arange(1_000_000)}).sym.cluster(3, "average")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_single_linkage_of_a_large_matrix_is_scipys(dtype):
    points = np.random.default_rng(0).normal(size=(700, 3))
    values = pdist(points).astype(dtype)
    found = pds.DissimilarityMatrix(values).hierarchy("single").linkage_matrix
    assert_allclose(found, linkage(values, "single"))
    tied = pd.DataFrame(points.round())
    from_matrix = tied.sym.dissimilarity().hierarchy("single")
    assert_allclose(from_matrix.linkage_matrix, tied.sym.hierarchy("single").linkage_matrix)
