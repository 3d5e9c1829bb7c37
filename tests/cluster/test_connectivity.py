"""Trees in which only neighbours merge."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist
from sklearn.cluster import ward_tree
from sklearn.feature_extraction.image import grid_to_graph

import pdsymbolic as pds
from pdsymbolic.cluster.agglomerative import LINKAGES
from pdsymbolic.cluster.connectivity import contracted
from pdsymbolic.dissimilarity import Model
from tests.cluster.planted import planted

GRID = grid_to_graph(9, 10).tocsr()
POINTS = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 37))).rename("r{}".format)
PLAIN = {"measure": "wasserstein", "normalize": False}
PAIRS = [(f"r{a}", f"r{b}") for a, b in zip(*GRID.nonzero(), strict=True) if a < b]


def merges(connectivity, frame=POINTS, method="ward", **options):
    tree = frame.sym.hierarchy(method, connectivity=connectivity, **PLAIN, **options)
    return tree.linkage_matrix


def assert_scikit_learns(ours, graph):
    children, *_, heights = ward_tree(POINTS, connectivity=graph, return_distance=True)
    np.testing.assert_array_equal(ours[:, :2], np.sort(children, axis=1))
    np.testing.assert_allclose(ours[:, 2], heights)


def test_ward_equals_scikit_learns_from_a_frame_and_a_matrix(monkeypatch):
    monkeypatch.setattr(Model, "condensed", None)
    assert_scikit_learns(merges(GRID), GRID)
    matrix = pds.DissimilarityMatrix(pdist(POINTS), POINTS.index)
    assert_scikit_learns(matrix.cluster(3, connectivity=PAIRS).tree.linkage_matrix, GRID)


@pytest.mark.parametrize(
    "form",
    [
        GRID.toarray(),
        GRID.toarray().tolist(),
        pd.DataFrame(GRID.toarray(), POINTS.index, POINTS.index).iloc[::-1],
        [*PAIRS, ("r0", "elsewhere")],
        np.array(PAIRS),
        pd.DataFrame(PAIRS, columns=["from", "to"]),
        pd.MultiIndex.from_tuples(PAIRS),
        pd.DataFrame(PAIRS).groupby(0)[1].agg(list).to_dict(),
    ],
)
def test_every_form_gives_the_same_tree(form):
    np.testing.assert_allclose(merges(form), merges(GRID))


def test_labels_of_several_levels():
    frame = POINTS.set_axis(pd.MultiIndex.from_product([range(9), range(10)]))
    pairs = [(divmod(a, 10), divmod(b, 10)) for a, b in zip(*GRID.nonzero(), strict=True)]
    np.testing.assert_allclose(merges(pairs, frame), merges(GRID))


@pytest.mark.parametrize("method", LINKAGES)
def test_links_between_all_rows_change_nothing(method):
    weights = np.arange(90) % 4
    free = merges(None, method=method, weights=weights)
    np.testing.assert_allclose(merges(np.ones((90, 90)), method=method, weights=weights), free)


@pytest.mark.parametrize("method", ["auto", "average", "complete"])
def test_clusters_are_contiguous(method):
    frame = planted("spread", records=50)[0]
    fit = pickle.loads(pickle.dumps(frame.sym.cluster(7, method, connectivity=GRID)))
    assert fit.method == method.replace("auto", "ward")
    for rows in fit.labels.groupby(fit.labels).indices.values():
        assert connected_components(GRID[rows][:, rows])[0] == 1
    table = frame.sym.choose_k([7], method, connectivity=GRID)
    np.testing.assert_allclose(table.drop(columns="chosen").loc[7], fit.validity())


def test_an_island_is_linked_where_rows_are_most_alike():
    graph = GRID.toarray()
    graph[:70, 70:] = graph[70:, :70] = 0
    tree = pds.DissimilarityMatrix(pdist(POINTS)).hierarchy("ward", connectivity=graph)
    assert "1 island got a link" in repr(tree)
    for ours in merges(graph), tree.linkage_matrix:
        with pytest.warns(UserWarning, match="connected components"):
            assert_scikit_learns(ours, graph)


def test_a_missing_cell_counts_as_the_average():
    gappy = POINTS.mask(POINTS > 2)
    np.testing.assert_allclose(merges(GRID, gappy), merges(GRID, gappy.fillna(gappy.mean())))


def test_one_and_two_rows():
    assert merges([[1]], POINTS[:1]).shape == (0, 4)
    for form in [("r0", "r1")], [[0, 1], [1, 0]]:
        np.testing.assert_allclose(merges(form, POINTS[:2])[:, 2], pdist(POINTS[:2]))


def test_a_sample_of_a_chain_is_a_chain():
    chain = np.array([np.arange(9), np.arange(1, 10)])
    assert contracted(chain, 11, np.array([0, 4, 9])).T.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("connectivity", "method", "error", "message"),
    [
        (GRID, "kmeans", TypeError, "does not apply to kmeans"),
        (GRID[:5], "ward", ValueError, r"shape \(5, 90\)"),
        ([(0, 1), (1, 2)], "ward", ValueError, "links none of the rows"),
        ("queen", "ward", TypeError, "pairs of row labels"),
    ],
)
def test_bad_connectivity(connectivity, method, error, message):
    with pytest.raises(error, match=message):
        POINTS.sym.cluster(2, method, connectivity=connectivity)


@pytest.mark.parametrize("make", [pd.to_datetime, pd.to_timedelta])
def test_pairs_of_times_in_nanoseconds(make):
    times = make(np.arange(4) * 10**9).as_unit("ns")
    frame = pd.DataFrame({"x": [0.0, 1, 9, 10]}, times)
    fit = frame.sym.cluster(2, connectivity=np.column_stack([times[:-1], times[1:]]))
    assert fit.labels.tolist() == [0, 0, 1, 1]
