"""pandas operations keep the dtype and do to cells what they do to Python objects."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests import tables
from tests.arrays.columns import MAKERS, assert_cells, cells_of, column

every_column = pytest.mark.parametrize("name", MAKERS)


def _keyed(s):
    return pd.DataFrame({"x": s, "key": np.arange(len(s)) % 3, "part": np.arange(len(s)) // 3})


def _set(s, key, value):
    s = s.copy()
    s.iloc[key] = value
    return s


def _updated(s, other):
    s = s.copy()
    s.update(other)
    return s


OPERATIONS = {
    "concat": lambda s, t: pd.concat([s, t, s[:0]]),
    "concat without": lambda s, t: pd.concat([_keyed(s), _keyed(t)[["key"]]])["x"],
    "merge": lambda s, t: _keyed(s).merge(pd.DataFrame({"key": [1, 1, 7]}), how="outer")["x"],
    "merge on cells": lambda s, t: _keyed(s).merge(_keyed(s)[::2], on="x", how="left")["x"],
    "join": lambda s, t: _keyed(s)[["key"]].join(t[::2])["x"],
    "reindex": lambda s, t: s.reindex([3, 99, 0, 3]),
    "set one": lambda s, t: _set(s, 1, t.dropna().iloc[0]),
    "set many": lambda s, t: _set(s, [4, 1], t.array[:2]),
    "fillna": lambda s, t: s.fillna(t.dropna().iloc[0]),
    "fillna from": lambda s, t: s.fillna(t),
    "ffill": lambda s, t: s.ffill(),
    "where": lambda s, t: s.where(s.index % 2 == 0, t),
    "mask": lambda s, t: s.mask(s.index % 2 == 0),
    "update": _updated,
    "combine_first": lambda s, t: s[2:].combine_first(t),
    "replace": lambda s, t: s.replace({s.dropna().iloc[0]: t.dropna().iloc[0]}),
    "drop_duplicates": lambda s, t: pd.concat([s, t, s]).drop_duplicates(keep="last"),
    "frame duplicates": lambda s, t: _keyed(s).iloc[[0, 1, 0, 2, 1]].drop_duplicates()["x"],
    "first": lambda s, t: _keyed(s).groupby("key").first()["x"],
    "last": lambda s, t: _keyed(s).groupby("key")["x"].last(),
    "transform": lambda s, t: _keyed(s).groupby("key")["x"].transform("first"),
    "group shift": lambda s, t: _keyed(s).groupby("key")["x"].shift(),
    "agg": lambda s, t: _keyed(s).groupby("key")["x"].agg(lambda part: part.iloc[-1]),
    "unstack": lambda s, t: _keyed(s)[1:].set_index(["key", "part"])["x"].unstack()[0],
    "pivot": lambda s, t: _keyed(s).pivot(index="key", columns="part", values="x")[1],
    "melt": lambda s, t: pd.DataFrame({"a": s, "b": t}).melt()["value"],
    "stack": lambda s, t: pd.DataFrame({"a": s, "b": t}).stack(future_stack=True),
    "transpose": lambda s, t: pd.DataFrame({"a": s, "b": t}).T[3],
    "repeat": lambda s, t: s.repeat(2).shift(-1),
    "map": lambda s, t: s.map(lambda cell: cell),
    "apply": lambda s, t: s.apply(lambda cell: cell),
    "pickle": lambda s, t: pickle.loads(pickle.dumps(s[2:])),
    "deepcopy": lambda s, t: copy.deepcopy(s),
}


@every_column
@pytest.mark.parametrize("operation", OPERATIONS)
def test_operation_matches_pandas_on_stand_ins(name, operation):
    s, t = column(name), column(name, seed=1)
    distinct = list(dict.fromkeys(cell for cell in cells_of([*s, *t]) if cell is not None))
    codes = [
        pd.Series([np.nan if c is None else distinct.index(c) for c in cells_of(part)], name="x")
        for part in (s, t)
    ]
    expected = OPERATIONS[operation](*(part.astype(float) for part in codes))
    result = OPERATIONS[operation](s, t)
    assert_cells(result, [None if k != k else distinct[int(k)] for k in expected], s.dtype)
    assert result.index.equals(expected.index)


@pytest.mark.parametrize("name", ["interval", "own bins", "modal", "set"])
def test_operations_make_no_python_cell_a_row(name, monkeypatch):
    s, t = (column(name, 300, seed) for seed in (0, 1))
    made, cells = [], type(s.array)._cell_parts
    monkeypatch.setattr(type(s.array), "_cell_parts", lambda a: made.append(len(a)) or cells(a))
    # pandas itself asks for an array of objects in these.
    by_cell = {"map", "apply", "transpose", "merge on cells"}
    by_cell.add("melt" if pd.__version__.startswith("2.") else "stack")
    operations = {key: work for key, work in OPERATIONS.items() if key not in by_cell} | {
        "compare": lambda s, t: (s == t, s.equals(t), s.value_counts(), s.nunique()),
        "isin": lambda s, t: s.isin(t),
        "hash": lambda s, t: pd.util.hash_pandas_object(s),
        "memory": lambda s, t: s.memory_usage(deep=True),
        "mean": lambda s, t: _keyed(s).groupby("key").mean(),
        "parquet": lambda s, t: _through_parquet(s.to_frame()),
    }
    looping = []
    for key, work in operations.items():
        made.clear()
        work(s, t)
        looping += [key] * (sum(made) > 30)
    assert looping == []


def _step(rng, s, model, other):
    """One random operation on a column, and the same on a list."""
    n, fresh = len(s), cells_of(other)
    rows, mask = rng.integers(0, max(n, 1), min(n, 9)), rng.random(n) < 0.4
    cell = fresh[rng.integers(len(fresh))]
    match rng.integers(10):
        case 0:
            return pd.concat([other, s]), fresh + model
        case 1:
            part = slice(*rng.integers(-n - 1, n + 2, 2), rng.choice([1, 1, 2, -1]))
            return s.iloc[part], model[part]
        case 2:
            return s.take(rows), [model[k] for k in rows]
        case 3:
            return s.reindex([-5, *rows]), [None, *(model[k] for k in rows)]
        case 4:
            return _set(s, mask, cell), [cell if m else c for m, c in zip(mask, model, strict=True)]
        case 5 if cell is not None:
            return s.fillna(cell), [cell if c is None else c for c in model]
        case 6:
            return s.drop_duplicates(), list(dict.fromkeys(model))
        case 7:
            return s.to_frame().pipe(_through_parquet)["x"], model
        case 8:
            return pd.Series(list(s), dtype=s.dtype, name="x"), model
    return pd.concat([s.dropna(), other]), [c for c in model if c is not None] + fresh


def _through_parquet(frame):
    return pd.read_parquet(io.BytesIO(frame.to_parquet()))


@every_column
@pytest.mark.parametrize("seed", range(3))
def test_random_sequences_match_a_list(name, seed):
    rng, s = np.random.default_rng(seed), column(name)
    model, dtype, history = cells_of(s), s.dtype, []
    for step in range(30):
        history.append((s, model))
        s, model = _step(rng, s, model, column(name, 5, seed=step, missing=0.15))
        s = s.reset_index(drop=True)
        assert_cells(s, model, dtype)
        assert s.factorize()[0].tolist() == pd.factorize(np.array(model, object))[0].tolist()
    for earlier, cells in history:
        assert_cells(earlier, cells, dtype)


@every_column
def test_equality_and_hashes_ignore_how_a_column_was_built(name):
    s = column(name, 30)
    rebuilt = pd.concat([column(name, seed=5), pd.Series(list(s[::-1]), dtype=s.dtype)])[:11:-1]
    rebuilt.index = s.index
    assert s.equals(rebuilt)
    assert (s == rebuilt).tolist() == s.notna().tolist() == (~(s != rebuilt)).tolist()
    assert pd.util.hash_pandas_object(s).equals(pd.util.hash_pandas_object(rebuilt))
    cells = cells_of(s.dropna())
    assert pd.util.hash_pandas_object(s.dropna(), index=False).nunique() == len(set(cells))
    counts = {cell: cells.count(cell) for cell in cells}
    assert dict(s.value_counts().items()) == counts
    assert dict(_keyed(s).groupby("x", sort=False).size().items()) == counts
    assert set(s.mode()) == {cell for cell in cells if counts[cell] == max(counts.values())}
    assert s.isin(cells[:2]).tolist() == [cell in cells[:2] for cell in cells_of(s)]


@every_column
def test_group_means_are_barycentres(name):
    frame = _keyed(column(name, 18))
    for key, mean in frame.groupby("key")["x"].mean().items():
        assert mean == frame["x"][frame["key"] == key].sym.barycenter()


@every_column
def test_setting_never_reaches_a_copy_or_the_input(name):
    s = column(name, missing=0)
    before, frame = cells_of(s), s.to_frame().copy()
    derived = [frame.copy(), frame.reset_index(), frame.assign(y=1), frame.iloc[[0, 1]].copy()]
    for other in derived:
        other.loc[0, "x"] = None
        other.loc[len(other), "x"] = before[1]
        assert other["x"].isna().iloc[0]
        assert other["x"].iloc[-1] == before[1]
        assert other["x"].dtype == s.dtype
    assert_cells(frame["x"], before, s.dtype)


def test_buffers_are_not_shared_with_the_user():
    edges, counts, lower = np.array([0.0, 1, 2]), np.array([[0.5, 0.5]]), np.array([1.0])
    h, i = pds.histogram_array(edges, counts), pd.Series(pds.interval_array(lower, lower))
    edges[0] = counts[0, 0] = lower[0] = -9
    bounds, wide = i.sym.lower, i.to_frame("x").sym.to_wide()
    bounds.iloc[0] = wide.iloc[0, 0] = -9
    assert (h[0], i[0]) == (pds.HistogramValue([0, 1, 2], [1, 1]), pds.IntervalValue(1, 1))
    with pytest.raises(ValueError, match="read-only"):
        h[0].probs[0] = 1


def test_numbers_from_functions_stay_numbers():
    s = column("interval", missing=0)
    assert s.map(lambda cell: cell.lower).dtype == float
    assert s.combine(s, lambda a, b: a.upper - b.lower).dtype == float
    assert s.groupby(s.index % 2).agg(lambda part: part.sym.mean().max()).dtype == float


def test_object_columns_have_a_way_back():
    frame = tables.mixed(missing=0.2).assign(label="a", n=1)
    for lost in (frame.T.T, frame.apply(lambda row: row, axis=1), frame.astype(object)):
        back = lost.sym.infer_cells()
        pd.testing.assert_frame_equal(back[list("ihms")], frame[list("ihms")])
        assert lost["h"].sym.mean().equals(frame["h"].sym.mean())
        assert lost["m"].astype("symbolic[modal]").equals(frame["m"])
    assert frame.iloc[0].sym.infer_cells().dtype == object


def test_setting_keeps_the_dtype_or_refuses():
    s = pd.Series(pds.set_array([[1], [2]]))
    assert _set(s, 0, pds.SetValue([])).dtype == s.dtype
    assert _set(s, 0, pds.SetValue([3.0])).array.dtype == s.dtype
    for wrong in (pds.SetValue(["1"]), pds.SetValue([1.5]), pds.ModalValue({1: 1}), 3, "a"):
        with pytest.raises(TypeError, match=r"astype|SetValue"):
            _set(s, 0, wrong)


def test_astype():
    closed = pd.Series(pd.IntervalIndex.from_tuples([(0, 1), None, (2, 5)], closed="both"))
    s = closed.astype("symbolic[interval]")
    assert cells_of(s) == [pds.IntervalValue(0, 1), None, pds.IntervalValue(2, 5)]
    assert s.astype("interval").equals(closed)
    assert s.astype("symbolic[histogram]")[2] == pds.HistogramValue([2, 5], [1])
    assert s.astype("symbolic[histogram]").astype("symbolic[interval]").equals(s)
    cut = pd.cut(pd.Series([1, 7]), [0, 5, 10])
    assert cut.astype("symbolic[interval]")[1] == pds.IntervalValue(5, 10)
    assert cut.astype("symbolic[set]")[1] == pds.SetValue(["(5, 10]"])
    modal = pd.Series(pds.modal_array([{1: 1, 2: 3}]))
    assert modal.astype("symbolic[set]")[0] == pds.SetValue([1, 2])
    assert modal.astype("symbolic[modal, str]")[0] == pds.ModalValue({"1": 1, "2": 3})
    with pytest.raises(TypeError, match="modal cells cannot become interval"):
        modal.astype("symbolic[interval]")


def test_concat_of_element_types_loses_nothing():
    parts = [pd.Series(pds.set_array([row])) for row in ([1], [0.5], ["1"])]
    assert pd.concat(parts[:2]).dtype == "symbolic[set, float64]"
    assert [cell.items for cell in pd.concat(parts)] == [{1}, {0.5}, {"1"}]


def test_sorting_says_what_to_do():
    s = column("interval", missing=0)
    for attempt in (s.sort_values, lambda: s.groupby(s).size(), lambda: sorted(s)):
        with pytest.raises(TypeError, match="no order"):
            attempt()
    assert s.sort_values(key=lambda s: s.sym.mean()).sym.mean().is_monotonic_increasing


def test_frames_print_and_describe():
    frame = pd.DataFrame({name: column(name) for name in MAKERS})
    assert "NaN" in frame.to_string()
    assert frame.describe().loc["count"].tolist() == frame.count().tolist()


def test_memory_follows_the_entries():
    n = 20_000
    small = pd.Series(pds.histogram_array(np.arange(13), np.ones((n, 12))))
    assert 96 * n <= small.memory_usage(index=False, deep=True) <= 110 * n
    big = pd.Series(pds.histogram_array(np.arange(1001), np.ones((1, 1000))))
    assert pd.concat([small, big, small]).array.nbytes < 2.01 * small.array.nbytes
    rows = [{f"c{5 * row + k}": 1 for k in range(10)} for row in range(2000)]
    assert pds.modal_array(rows).nbytes < 300 * len(rows)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: pds.histogram_array([0, 10, 20, np.inf], [[1, 1, 1]]), ValueError, "finite top"),
        (lambda: pds.histogram_array([0, 1], [[1], [-1]]), ValueError, "negative mass in row 1"),
        (lambda: pds.histogram_array([[0, 1], [1, 0]], [[1], [1]]), ValueError, "falling.*row 1"),
        (lambda: pds.histogram_array([0, 1], [[1, 2]]), ValueError, "2 edges make 1 bins"),
        (lambda: pds.histogram_array([0, 1, 2], [1, 2]), ValueError, "one vector a row"),
        (lambda: pds.interval_array([1, 3], [2, 2]), ValueError, "lower > upper in row 1"),
        (lambda: pds.interval_array([1], [None]), ValueError, "only one bound"),
        (lambda: pds.interval_array(["a"], ["b"]), TypeError, "must be numbers"),
        (lambda: pds.modal_array([{"a": 1, None: 1}]), ValueError, "missing category"),
        (lambda: pds.modal_array([3]), TypeError, "not a modal cell"),
        (lambda: pds.set_array(["gas"]), TypeError, "not one text"),
    ],
)
def test_bad_input(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_many_cells_go_back_into_a_column_with_their_values():
    frame = tables.mixed(5000, missing=0.1)
    for name in frame:
        column = frame[name].copy()
        cells = column.astype(object).to_numpy()[::-1]
        column.iloc[0] = None  # cells that were handed out do not follow
        expected = frame[name].array[::-1]
        assert pd.array(cells, dtype=column.dtype).equals(expected)
        assert pd.array(pickle.loads(pickle.dumps(cells)), dtype=column.dtype).equals(expected)
