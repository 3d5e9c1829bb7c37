"""The default measure, against a plain transcription and its promised invariances."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pdsymbolic as pds
from pdsymbolic.dissimilarity import neighbours
from tests import tables

NAME = "smooth_hellinger"


def distances(frame, **options):
    return frame.sym.dissimilarity(NAME, **options).condensed()


def overlapping(rows=25, seed=0):
    rng = np.random.default_rng(seed)
    return np.cumsum(rng.uniform(1, 2, 9)), rng.dirichlet(np.full(8, 2.0), rows)


def test_histograms_follow_the_formula():
    edges, shares = overlapping()
    below = np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0)))
    even = np.arange(49) / 48
    cuts = np.interp(0.4 * even + 0.6 * np.sin(np.pi * even / 2) ** 2, below.mean(axis=0), edges)
    steps = np.diff([np.interp(cuts, edges, own) for own in below])
    to_nodes = np.zeros((48, 48))
    for step in range(48):
        start, stop = step * 47 / 48, (step + 1) * 47 / 48 + 1
        for node in range(48):
            to_nodes[step, node] = max(0, min(stop, node + 1) - max(start, node)) / (stop - start)
    nodes, roots = 0.9 * steps @ to_nodes + 0.1 / 48, []
    for width, count in (1, 48), (3, 17), (9, 7):
        bells = np.exp(-(((np.arange(48)[:, None] - np.linspace(0, 47, count)) / width) ** 2) / 2)
        roots.append(np.sqrt(nodes @ (bells / bells.sum(axis=1, keepdims=True)) / 3))
    roots = np.hstack(roots)
    expected = np.linalg.norm(roots[:, None] - roots, axis=2) / np.sqrt(2)
    found = distances(pd.DataFrame({"x": pds.histogram_array(edges, shares)}))
    assert_allclose(found, expected[np.triu_indices(25, 1)], atol=1e-7)


def test_categories_follow_the_formula_without_those_of_one_row():
    shares = pd.DataFrame([[0.5, 0.5, 0], [0.2, 0.6, 0.2], [1, 0, 0]], columns=list("abc"))
    roots = np.sqrt(0.9 * shares + 0.1 * shares.mean())[["a", "b"]].to_numpy()
    expected = np.linalg.norm(roots[:, None] - roots, axis=2) / np.sqrt(2)
    found = distances(pd.DataFrame({"x": pds.modal_array(shares)}))
    assert_allclose(found, expected[np.triu_indices(3, 1)])


def test_labels_of_many_categories_are_as_their_modal_cells():
    labels = pd.Series(np.random.default_rng(0).zipf(1.5, 200) % 20).astype(str)
    halves = pds.modal_array([{label: 1, "other": 1e-30} for label in labels])
    assert_allclose(distances(labels.to_frame()), distances(pd.DataFrame({0: halves})), atol=1e-12)


@pytest.mark.parametrize("grids", ["shared", "few", "different"])
@pytest.mark.parametrize("seed", range(5))
def test_bins_and_units_do_not_matter(grids, seed):
    cells = pd.Series(tables.histograms(np.random.default_rng(seed), 30, grids))
    finer = np.sort(np.append(cells.sym.edges, np.arange(-4, 9) + 0.3))
    expected = distances(cells.to_frame())
    assert_allclose(distances(cells.sym.to_histogram(finer).to_frame()), expected, atol=1e-6)
    assert_allclose(distances((cells * 1024).to_frame()), expected, atol=1e-6)


def test_an_interval_is_its_histogram():
    cells = pd.Series(tables.intervals(np.random.default_rng(0), 30))
    assert_allclose(distances(cells.to_frame()), distances(cells.sym.to_histogram().to_frame()))


def test_a_top_edge_and_logs_do_not_matter():
    edges, shares = overlapping()
    own, tall = (pds.histogram_array([*edges[:-1], top], shares) for top in (edges[-1], 1e6))
    assert_allclose(
        distances(pd.DataFrame({0: tall})), distances(pd.DataFrame({0: own})), atol=1e-6
    )
    values = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 1, 1000)})
    assert_allclose(distances(np.log(values)), distances(values), atol=1e-6)


def test_plain_numbers_never_tie_and_keep_their_gaps():
    values = pd.DataFrame({"x": np.sort(np.random.default_rng(0).normal(size=3000))})
    found = values.sym.nearest(1)
    assert (abs(found["neighbor"] - found.index) == 1).all()
    assert (found["distance"] > 0).all()
    near, _, far = distances(pd.DataFrame({"x": [0, 1, 100]}))
    assert near < far


def test_new_rows_are_placed_on_the_frozen_axis():
    frame = tables.mixed(40, missing=0.2).assign(x=np.arange(40.0) ** 2)
    model = pickle.loads(pickle.dumps(pds.Dissimilarity(frame, NAME)))
    square = model.pairwise().square()
    assert_array_equal(model.cross(frame.iloc[[7, 3]]), square[[7, 3]])
    assert square[3, 3] == 0
    assert_allclose(model.contributions(3, 7)["contribution"].sum(), square[3, 7] ** 2)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_neighbours_by_matrix_products_are_those_of_the_matrix(missing, monkeypatch):
    monkeypatch.setattr(neighbours, "_WORTH_PRODUCTS", 0)
    monkeypatch.setattr(neighbours, "_BAND", 64)
    frame = tables.mixed(300, missing=missing)
    frame = pd.concat([frame, frame[:40], frame[:20]], ignore_index=True)
    model = pds.Dissimilarity(frame, NAME, column_weights={"h": 3})
    square, new = model.pairwise().square(), frame[100:190].reset_index(drop=True)
    for found, rows in (
        (model.nearest(new, k=4), square[100:190].copy()),
        (model.nearest(k=4), square),
    ):
        if len(rows) == len(frame):
            np.fill_diagonal(rows, np.inf)
        positions = found["neighbor"].to_numpy().reshape(-1, 4)
        assert_allclose(found["distance"], np.sort(rows, axis=1)[:, :4].ravel(), rtol=1e-12)
        assert_allclose(found["distance"], np.take_along_axis(rows, positions, 1).ravel())
    assert positions[0, :2].tolist() == [300, 340]
    assert positions[340, :2].tolist() == [0, 300]
