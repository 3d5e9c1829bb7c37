"""Cells that keep their range are the histograms whose edges are clipped to it."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pdsymbolic as pds
from pdsymbolic.dissimilarity.loops import overlaps

GRID = np.array([-3, 0, 0, 1, 2, 4, 8, 20.0])


def samples(seed=0, groups=12):
    """Groups of few values, many of them on edges."""
    rng = np.random.default_rng(seed)
    drawn = [rng.normal(rng.uniform(0, 8), 2, rng.integers(1, 30)) for _ in range(groups)]
    return [np.array([5.0, 5.0]), *(v.round(k % 2).clip(-3, 20) for k, v in enumerate(drawn))]


def binned(groups, grid=GRID):
    records = pd.Series(groups).explode().astype(float).rename("x").reset_index()
    return pds.to_symbolic(records, {"x": pds.as_histogram(bins=grid)}, by="index")["x"].array


def ranged(groups, grid=GRID):
    return binned(groups, grid).with_ranges(list(map(min, groups)), list(map(max, groups)))


@pytest.fixture(scope="module")
def pair():
    """Cells with ranges, and the same distributions with edges of their own. One is missing."""
    groups = samples()
    cells = ranged(groups)
    edges = [GRID.clip(min(values), max(values)) for values in groups]
    plain = pds.histogram_array(edges, [cell.probs for cell in cells]).with_tally(cells.tally)
    rows = [*range(len(groups)), -1]
    return tuple(pd.Series(array.take(rows, allow_fill=True)) for array in (cells, plain))


STATISTICS = {
    "moments": lambda s: [s.sym.mean(), s.sym.std(), s.sym.skew(), s.sym.kurt()],
    "bounds": lambda s: [s.sym.lower, s.sym.upper],
    "quantiles": lambda s: s.sym.quantile([0.1, 0.5, 0.99]),
    "cdf": lambda s: s.sym.cdf([0, 0.5, 4, 5, 6.5]),
    "inequality": lambda s: [s.sym.gini(), s.sym.theil(), s.sym.lorenz(0.3)],
    "barycentre": lambda s: s.mean().quantile([0, 0.3, 1]),
    "arithmetic": lambda s: (3 - s * np.arange(-2, len(s) - 2)).sym.quantile([0, 0.37, 1]),
    "rebinned": lambda s: s.sym.to_histogram(bins=[-5, 0.5, 5, 7, 30]).sym.proportions(),
    "covariance": lambda s: pd.DataFrame({"a": s, "b": s[::-1].array}).sym.cov(),
}


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_are_those_of_the_clipped_edges(pair, name):
    found, expected = (np.array(STATISTICS[name](column), float) for column in pair)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("measure", ["wasserstein", "hellinger", "ichino_yaguchi"])
def test_distances_are_those_of_the_clipped_edges(pair, measure, monkeypatch):
    monkeypatch.setattr(overlaps, "MOST_DENSE_VALUES", 0)  # as if there were many rows
    found, expected = (s[:-1].to_frame().sym.dissimilarity(measure).condensed() for s in pair)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_cells_equal_their_written_out_form_and_keep_their_grid(pair):
    cells, plain = pair
    assert cells.equals(plain)
    assert cells[1] == plain[1] == pds.HistogramValue(cells[1].edges, cells[1].probs)
    routes = [
        pd.Series(list(cells), dtype=cells.dtype),
        pd.Series(pickle.loads(pickle.dumps(list(cells))), dtype=cells.dtype),
        pd.concat([cells[:3], cells[3:]]),
        pa.table({"x": pa.array(cells.array)}).to_pandas()["x"],
    ]
    for column in routes:
        assert column.equals(cells)
        np.testing.assert_array_equal(column.sym.edges, GRID)
    assert cells.array.nbytes - cells.array.without_ranges().nbytes == 16 * len(cells)


def test_a_point_is_its_own_mode_and_extremes_are_contained(pair):
    assert pair[0][0].mode() == 5
    assert all(cell.contains(cell.upper) for cell in pair[0].dropna())


@pytest.mark.parametrize("function", [np.log, lambda x: -np.sqrt(x)])
def test_a_transform_needs_to_be_defined_only_on_the_ranges(function):
    groups = [values + 3.5 for values in samples(1)]
    cells = pd.Series(ranged(groups, [-1, 2, 4, 8, 30]))
    mapped = cells.sym.transform(function)
    assert mapped.array.only_grid() is not None
    levels = [0, 0.37, 0.63, 1]
    expected = np.sort(function(cells.sym.quantile(levels).to_numpy()))
    np.testing.assert_allclose(mapped.sym.quantile(levels), expected, atol=0.01)
    np.testing.assert_array_equal(mapped.sym.lower, expected[:, 0])


def test_pools_are_the_cells_of_the_joined_records():
    groups = samples()[:12]
    pools = ranged(groups).pool(np.arange(12) % 3, 3)
    direct = ranged([np.concatenate(groups[k::3]) for k in range(3)])
    np.testing.assert_array_equal(pools.ranges(), direct.ranges())
    np.testing.assert_allclose(pools.shares(), direct.shares())


def test_a_pool_over_unlike_grids_stays_within_its_members():
    groups = samples()[:4]
    cells = pd.concat(map(pd.Series, [ranged(groups), ranged(groups, [-4, 3, 4.5, 21])])).array
    pools = cells.pool(np.array([0, 1, 1, 2, 0, 3, 3, 2]), 4)
    assert (pools[0].lower, pools[0].upper) == (5, 5)
    assert pools[2].mean() == pytest.approx((cells[3].mean() + cells[7].mean()) / 2)
    np.testing.assert_array_equal(pools[1:2].only_grid(), GRID)


@pytest.mark.parametrize("ends", [(5, 4), (9, 12), (np.nan, 5), (-np.inf, 5)])
def test_an_impossible_range_from_outside_is_refused(ends):
    cell = {"edges": [0, 4, 8.0], "probs": [0, 1.0], "minimum": ends[0], "maximum": ends[1]}
    with pytest.raises(ValueError, match="range that does not fit"):
        pds.SymbolicDtype("histogram").__from_arrow__(pa.array([cell]))


@pytest.mark.parametrize("make", [binned, ranged])
def test_cdf_bounds_hold_the_true_shares_and_meet_at_the_cuts(make):
    groups = samples(2, 40)
    cells = make(groups)
    points = np.arange(-4, 22, 0.5)
    cuts = np.sort([*points, *np.nextafter(points, np.inf)])
    true = np.array([(values[:, None] < cuts).mean(axis=0) for values in groups])
    least, most = cells.cdf_bounds(cuts)
    assert (least <= true + 1e-12).all()
    assert (true <= most + 1e-12).all()
    assert len(cells.shared_cuts()) == len(GRID)
    for tight in cells.shared_cuts(), cells.cell_cuts():
        np.testing.assert_array_equal(*cells.cdf_bounds(tight))


def test_cdf_bounds_allow_for_ties_on_a_cells_own_deciles():
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"g": np.arange(5000) % 5, "x": rng.poisson(np.arange(5000) % 5 + 2)})
    cells = pds.to_symbolic(records, pds.as_histogram(quantiles=10), by="g")["x"].array
    cuts = cells.cell_cuts()
    least, most = cells.cdf_bounds(cuts)
    true = (records["x"].to_numpy().reshape(-1, 5, 1) < cuts).mean(axis=0)
    assert (least <= true + 1e-3).all()  # one record
    assert (true <= most + 1e-3).all()
    assert not len(cells.shared_cuts())
