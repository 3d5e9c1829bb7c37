"""Cells remember their records: through pandas, through conversions, and when they are pooled."""

import copy
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.base import tokenize
from numpy.testing import assert_allclose, assert_array_equal

import pdsymbolic as pds
from pdsymbolic.arrays.tally import Tally
from tests.arrays.columns import counted, counts_of

KINDS = ["interval", "shared bins", "own bins", "modal", "set"]
every_kind = pytest.mark.parametrize("name", KINDS)
EDGES = np.arange(6.0)


def _set(s):
    s = s.copy()
    s.iloc[[0, 3]] = s.iloc[[5, 6]].array
    return s


def _merged(s):
    keys = pd.DataFrame({"key": [3, 99, 3, 0]})
    return keys.merge(s.to_frame("x").assign(key=range(len(s))), how="left")["x"]


MOVES = {
    "slice": lambda s: s[2:9],
    "reverse": lambda s: s[::-1],
    "mask": lambda s: s[s.index % 3 == 0],
    "reindex": lambda s: s.reindex([4, -1, 4, 0]),
    "concat": lambda s: pd.concat([s[6:], s[:6]]),
    "set": _set,
    "where": lambda s: s.where(s.index > 4, s[::-1].set_axis(s.index)),
    "shift": lambda s: s.shift(2),
    "merge": _merged,
    "unstack": lambda s: s.set_axis(pd.MultiIndex.from_product([range(4), range(3)])).unstack()[1],
    "pickle": lambda s: pickle.loads(pickle.dumps(s)),
    "deep copy": copy.deepcopy,
}
THROUGH_CELLS = {
    "stack": lambda s: pd.DataFrame({"a": s, "b": s}).stack(future_stack=True),
    "melt": lambda s: pd.DataFrame({"a": s, "b": s}).melt()["value"],
    "objects": lambda s: s.astype(object).astype(s.dtype),
    "map": lambda s: s.map(lambda cell: cell),
    "pickled cells": lambda s: pd.Series(pickle.loads(pickle.dumps(list(s))), dtype=s.dtype),
}


def assert_moved(s, move):
    """Counts go wherever the plain numbers of the same rows go."""
    expected = [move(pd.Series(field, s.index)) for field in counts_of(s).T]
    assert_array_equal(counts_of(move(s)), np.column_stack(expected))


@every_kind
def test_counts_move_with_their_cells(name):
    for move in MOVES.values():
        assert_moved(counted(name), move)
    for rows in (12, 300):
        for move in THROUGH_CELLS.values():
            assert_moved(counted(name, rows).dropna(), move)


@every_kind
def test_a_cell_brings_its_counts_and_an_imputed_one_is_no_record(name):
    s = counted(name)
    cell, gaps = s.dropna().iloc[0], s.isna()
    for method in ("count", "weight", "effective_count", "missing_share"):
        assert getattr(cell, method)() == getattr(s.dropna().sym, method)().iloc[0]
    for imputed in s.fillna(cell), s.fillna(cell.with_counts()), s.ffill().bfill():
        assert imputed.notna().all()
        assert_array_equal(counts_of(imputed), counts_of(s))
    padded = s[~gaps].reindex(s.index).bfill().ffill()
    assert (padded.sym.count()[gaps] == 0).all()
    bare = s.sym.with_counts()
    bare.iloc[0] = cell
    assert_array_equal(bare.sym.count(), [cell.count()] + [np.nan] * 11)


@every_kind
def test_counts_are_no_part_of_equality_but_dask_tells_them_apart(name):
    s = counted(name).dropna()
    bare = s.sym.with_counts()
    assert bare.array.tally is None
    assert s.equals(bare)
    assert list(map(hash, s)) == list(map(hash, bare))
    assert pd.util.hash_pandas_object(s).equals(pd.util.hash_pandas_object(bare))
    assert len({tokenize(x.array) for x in (s, bare, bare.sym.with_counts(1), s.copy())}) == 3


def test_counts_survive_a_dask_shuffle():
    frame = pd.DataFrame({name: counted(name) for name in KINDS}).assign(key=np.arange(12) % 5)
    shuffled = dd.from_pandas(frame, 3).shuffle("key").compute(scheduler="sync").sort_index()
    for name in KINDS:
        assert_array_equal(counts_of(shuffled[name]), counts_of(frame[name]))


def test_conversions_keep_counts():
    conversions = {
        "interval": [lambda s: s.sym.to_histogram(3), lambda s: s.astype("symbolic[histogram]")],
        "own bins": [
            lambda s: s.sym.to_histogram([0, 1], outside="clip"),
            lambda s: s.sym.to_interval(),
            lambda s: s.sym.to_interval((0.1, 0.9)),
            lambda s: s.sym.to_modal(),
            lambda s: s.sym.transform(np.arcsinh),
            lambda s: 2 - s * np.arange(12),
        ],
        "integers": [lambda s: s.sym.to_set(), lambda s: s.astype("symbolic[modal, str]")],
        "set": [lambda s: s.sym.to_modal()],
        "seconds": [lambda s: s.astype("symbolic[interval, datetime64[ms]]")],
    }
    for name, converts in conversions.items():
        for convert in converts:
            assert_array_equal(counts_of(convert(counted(name))), counts_of(counted(name)))


def test_dropped_mass_becomes_missing():
    s = pd.Series(pds.histogram_array([0, 1, 2], [[3, 1], [0, 1]])).sym.with_counts([8, 5])
    dropped = s.sym.to_histogram([0, 1], outside="drop")
    assert dropped.sym.count().tolist() == [6, 0]


def test_memory():
    bare = counted("shared bins", 100).sym.with_counts()
    assert counted("shared bins", 100).nbytes - bare.nbytes == 3200
    unweighted = bare.sym.with_counts(5)
    assert pd.concat([unweighted[50:], unweighted.take(range(50))]).nbytes - bare.nbytes == 1600


def test_with_counts():
    s = pd.Series(pds.interval_array([0, 1], [2, 3]), list("ab"), name="x")
    weighed = s.sym.with_counts(weight=pd.Series({"b": 600, "a": 100}))
    assert weighed.sym.weight().tolist() == [100, 600]
    assert weighed.sym.count().isna().all()
    both = weighed.sym.with_counts([10, 20])
    assert both.sym.weight().tolist() == [100, 600]
    assert_allclose(both.sym.effective_count(), [10, 20])
    assert s.sym.with_counts(3).sym.with_counts(4).sym.weight().tolist() == [4, 4]
    for wrong in ([1], -1, [1, np.inf], "n"):
        with pytest.raises((ValueError, TypeError), match="column 'x'"):
            s.sym.with_counts(wrong)


def summarised(records, key, count, kind):
    """One cell for each group, by plain loops over its records."""
    cells, entries = [], []
    for group in range(count):
        own = records[records[key] == group]
        known = own.dropna()
        masses = np.histogram(known["x"], EDGES, weights=known["w"])[0]
        makers = {
            "interval": (pds.IntervalValue, known["x"].min(), known["x"].max()),
            "histogram": (pds.HistogramValue, EDGES, masses),
            "modal": (pds.ModalValue, dict(enumerate(masses))),
            "set": (pds.SetValue, np.flatnonzero(masses).tolist()),
        }
        make, *parts = makers[kind]
        cells.append(make(*parts) if len(known) else None)
        weights = known["w"]
        entries.append(
            [len(known), weights.sum(), weights @ weights, own["w"].sum() - weights.sum()]
        )
    return pd.array(cells, f"symbolic[{kind}]").with_tally(Tally(*np.array(entries).T.copy()))


def assert_close(actual, expected):
    assert_allclose(actual.tally, expected.tally, rtol=1e-12, atol=1e-9)
    if actual.kind in ("interval", "set"):
        assert actual.equals(expected)
    else:
        actual, expected = (pd.Series(cells).sym.proportions() for cells in (actual, expected))
        pd.testing.assert_frame_equal(actual, expected, check_like=True, rtol=1e-12)


@pytest.mark.parametrize("kind", ["interval", "histogram", "modal", "set"])
@pytest.mark.parametrize("survey", [False, True])
def test_roll_ups_equal_direct_aggregation(kind, survey):
    rng = np.random.default_rng(0)
    county = rng.integers(0, 12, 300)
    records = pd.DataFrame({"county": county, "state": county // 3, "all": 0})
    records["w"] = rng.lognormal(size=300) if survey else 1.0
    records["x"] = np.where(rng.random(300) < county / 9, np.nan, rng.beta(1 + county, 4) * 5)
    counties = summarised(records, "county", 12, kind)  # the last state has no value at all
    for weights in (None, np.bincount(county, records["w"])):
        states = counties.pool(np.arange(12) // 3, 4, weights)
        assert_close(states, summarised(records, "state", 4, kind))
        everyone = pd.Series(counties).sym.pool(weights)
        for pooled in (states.pool(np.zeros(4, int), 1), pd.array([everyone], counties.dtype)):
            assert_close(pooled, summarised(records, "all", 1, kind))


@pytest.mark.parametrize("weights", [None, [100, 100]])
def test_a_county_with_one_value_weighs_as_one_record(weights):
    count = np.array([100.0, 1])
    cells = pds.histogram_array([[0, 0], [100, 100]], [[1], [1]])
    s = pd.Series(cells.with_tally(Tally(count, count, count, 100 - count)))
    assert s.sym.pool(weights).mean() == pytest.approx(100 / 101)


def test_cells_with_and_without_counts_need_weights():
    s = pd.Series(pds.modal_array([{"a": 1}, {"b": 1}, None]), name="m")
    mixed = s.sym.with_counts([3, np.nan, np.nan])
    with pytest.raises(ValueError, match=r"column 'm'.*row 1; .*with_counts.*weights="):
        mixed.sym.pool()
    assert mixed.sym.pool([1, 1, np.nan]) == s.sym.pool() == pds.ModalValue({"a": 1, "b": 1})
    assert np.isnan(mixed.sym.pool([1, 1, 1]).count())
    assert mixed[[0, 2]].sym.pool().count() == 3


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        ([-2, 0, 1, 2, 4, 8], True),
        ([1, 2, 4, 9], True),
        ([0, 2, 4], True),
        ([0, 0, 1, 2, 4], True),
        ([0, 3, 4], False),
        ([10, 11], False),
    ],
)
def test_pooling_keeps_edges_shared_when_grids_nest(other, shared):
    rng = np.random.default_rng(0)
    grids = [[0, 1, 2, 4]] * 2 + [other] * 2
    cells = pds.histogram_array(grids, [rng.random(len(grid) - 1) for grid in grids])
    pooled = cells.pool(np.array([0, 1, 1, 2]), 4, np.array([1.0, 1, 3, 1]))
    assert (pooled.only_grid() is not None) == shared
    below = cells.cdf_at(points := np.linspace(-3, 12, 61))
    expected = [below[0], (below[1] + 3 * below[2]) / 4, below[3], below[0] * np.nan]
    assert_allclose(pooled.cdf_at(points), expected, atol=1e-14)


@pytest.mark.parametrize("edges", [np.arange(17.0), [0, 0, *np.geomspace(1, 1e7, 15)]])
def test_barycentres_are_bounded(edges):
    shares = np.random.default_rng(0).gamma(0.5, size=(2000, 16)) * 0.5 ** np.arange(16)
    cells, groups = pds.histogram_array(edges, shares), (np.arange(2000) >= 60).astype(int) * 2
    bounded, exact = cells.barycenter(groups, 3), cells.exact_barycenter(groups, 3)
    assert 800 < bounded[0].size() <= 1024
    assert bounded[:2].equals(exact[:2])
    assert 128 < bounded[2].size() <= 300 < 20_000 < exact[2].size()
    assert bounded[2].mean() == pytest.approx(cells[60:].cell_mean().mean(), rel=1e-9)
    assert bounded[2].std() == pytest.approx(exact[2].std(), rel=0.01)
    levels = np.linspace(0, 1, 21)
    points = exact[2].quantile(levels).tolist()
    assert_allclose(bounded[2].cdf(points), exact[2].cdf(points), atol=0.002)
