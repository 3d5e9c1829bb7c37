"""Windows against the aggregation of their records, and against pandas on plain numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.api.indexers import FixedForwardWindowIndexer

import pdsymbolic as pds
from tests.time.series import START, daily

EDGES = np.array([0, 0.5, 1, 2, 4, 8, 1000])
SPECS = {
    "x": pds.as_histogram(bins=EDGES),
    "range": ("x", "interval"),
    "mean": ("x", "mean"),
    "kind": "modal",
    "item": "modal",
    "kinds": ("kind", "set"),
    "items": ("item", "set"),
}
LEVELS = [0, 0.001, 0.05, 0.25, 0.5, 0.73, 0.975, 0.99, 1]
WINDOWS = [
    {"window": 3},
    {"window": 4, "center": True, "min_periods": 2},
    {"window": 3, "closed": "left", "min_periods": 1},
    {"window": 3, "closed": "both", "step": 2},
    {"window": 0},
    {"window": 90, "min_periods": 1},
    {"window": "5D"},
    {"window": "2D", "closed": "neither"},
    {"window": pd.Timedelta(days=6), "center": True, "min_periods": 3},
    {"window": FixedForwardWindowIndexer(window_size=3), "min_periods": 1},
]
DECAYS = [
    {"halflife": 3},
    {"span": 5, "adjust": False},
    {"com": 2, "ignore_na": True, "min_periods": 3},
    {"alpha": 0.3, "adjust": False, "ignore_na": True},
    {"alpha": 1},
]


@pytest.fixture(scope="module")
def records():
    """Two shops with different gaps, survey weights, missing values and a day with none."""
    rng, size = np.random.default_rng(0), 700
    shops = rng.integers(0, 2, size)
    days = np.sort([rng.choice(24, 16, replace=False) for _ in "ab"])[
        shops, rng.integers(0, 16, size)
    ]
    values = np.where(
        (rng.random(size) < 0.1) | (days == np.median(days)), np.nan, rng.lognormal(size=size)
    )
    return pd.DataFrame(
        {
            "shop": np.array(["a", "b"])[shops],
            "day": START + pd.to_timedelta(days, unit="D"),
            "x": values,
            "kind": rng.choice(list("pqr"), size),
            "item": rng.integers(0, 5000, size).astype(str),
            "w": rng.uniform(0.5, 3, size),
        }
    )


@pytest.fixture(scope="module")
def table(records):
    return pds.to_symbolic(records, SPECS, by=["shop", "day"], weights="w", size="size")


def by_shop(numbers, method, **options):
    parts = {shop: numbers.loc[shop] for shop in "ab"}
    means = {shop: getattr(part, method)(**options).mean() for shop, part in parts.items()}
    return pd.concat(means, names=["shop"])


def assert_same_cells(found, wanted):
    assert found.dtype == wanted.dtype
    assert found.isna().tolist() == wanted.isna().tolist()
    for method in "count", "weight", "missing_share":
        assert_allclose(getattr(found.sym, method)(), getattr(wanted.sym, method)(), atol=1e-12)
    if found.array.kind in ("interval", "set"):
        assert found.dropna().tolist() == wanted.dropna().tolist()
    else:
        assert_allclose(found.array.proportions()[0], wanted.array.proportions()[0], atol=1e-13)


@pytest.mark.parametrize("days", [1, 5, 99])
def test_pools_equal_aggregating_the_records_of_each_window(records, table, days):
    ends = table.index.to_frame(index=False).rename(columns={"day": "end"})
    pairs = records.merge(ends)
    inside = pairs[(pairs["end"] - pairs["day"]).dt.days.between(0, days - 1)]
    wanted = pds.to_symbolic(inside, SPECS, by=["shop", "end"], weights="w", size="size")
    found = (table.sym.expanding() if days == 99 else table.sym.rolling(f"{days}D")).pool()
    assert found.index.equals(table.index)
    for name in "x", "range", "kind", "kinds", "items":
        assert_same_cells(found[name], wanted[name])
    # A table estimates its design effects from all its rows, so these come from the days' own.
    weights = table["x"].sym.weight()
    squares = (weights**2 / table["x"].sym.effective_count()).fillna(0)
    sums = pd.concat([weights, squares], axis=1, keys=["weight", "squares"]).reset_index("shop")
    sums = sums.groupby("shop").rolling(f"{days}D").sum()
    effective = (sums["weight"] ** 2 / sums["squares"]).fillna(0)
    assert_allclose(found["x"].sym.effective_count(), effective)
    for pair in zip(found["item"], wanted["item"], strict=True):
        shares = (dict(zip(cell.categories, cell.probs, strict=True)) for cell in pair)
        assert next(shares) == pytest.approx(next(shares))
    assert_allclose(found[["size", "mean"]], wanted[["size", "mean"]])


def test_resample_pools_days_into_months():
    flights = pds.datasets.load_flights().iloc[::20]
    specs = {"dep_delay": pds.as_histogram(bins=[-60, 0, 15, 60, 1500]), "origin": "modal"}
    days = pds.to_symbolic(flights, specs, by="date")
    months = days.resample("MS").pipe(pds.to_symbolic)
    wanted = pds.to_symbolic(flights, specs, by=pd.Grouper(key="date", freq="MS"))
    for name in specs:
        assert_same_cells(months[name], wanted[name])


@pytest.mark.parametrize(
    ("method", "options"),
    [*(("rolling", each) for each in WINDOWS), ("expanding", {"min_periods": 2})]
    + [("ewm", each) for each in DECAYS],
)
def test_barycenters_equal_pandas_on_quantiles_and_shares(table, method, options):
    found = getattr(table.sym, method)(**options).barycenter()
    for numbers in [
        lambda frame: frame["x"].sym.quantile(LEVELS),
        lambda frame: frame["x"].sym.mean(),
        lambda frame: frame["range"].sym.quantile([0, 1]),
        lambda frame: frame["mean"],
        lambda frame: pd.Series(frame["kind"].array.cell_mass("p"), frame.index),
    ]:
        wanted = by_shop(numbers(table), method, **options)
        assert found.index.equals(wanted.index)
        assert_allclose(numbers(found), wanted, rtol=1e-9, atol=1e-11)


def test_a_halflife_in_days_follows_the_index(table):
    cells = table["x"].loc["a"]
    wanted = cells.sym.median().ewm(halflife="3D", times=cells.index).mean()
    assert_allclose(cells.sym.ewm(halflife="3D").mean().sym.median(), wanted)
    bare = cells.reset_index(drop=True).sym.ewm(halflife="3D", times=cells.index)
    assert_allclose(bare.mean().sym.median(), wanted)


def test_few_pieces_are_averaged_exactly_jumps_included():
    cells = pd.Series(pds.histogram_array([0, 1, 2, 5], [[1, 0, 2], [0, 0, 0], [3, 3, 1]]))
    found, levels = cells.sym.rolling(3, 1).barycenter(), np.linspace(0, 1, 998)
    assert_allclose(
        found.sym.quantile(levels), cells.sym.quantile(levels).rolling(3, 1).mean(), atol=1e-12
    )


@pytest.mark.parametrize("method", ["pool", "barycenter"])
def test_weights_and_rows_in_any_order(table, method):
    rng = np.random.default_rng(0)
    weighed = table[["x", "range", "kind"]].assign(w=rng.integers(0, 4, len(table)))
    mixed = weighed.sample(frac=1, random_state=0).swaplevel()
    found = getattr(mixed.sym.rolling(4, 1), method)("w")
    assert found.index.equals(mixed.index)
    last = weighed.iloc[-4:]
    for name in "x", "range":
        wanted = pd.Series([getattr(last[name].sym, method)(last["w"])]).astype(last[name].dtype)
        own = found[name].swaplevel().loc[last.index[-1:]]
        assert_allclose(own.sym.quantile(LEVELS), wanted.sym.quantile(LEVELS))


def test_weights_in_ewm_multiply_those_of_age():
    values, weights = pd.Series([1.0, 5, 2, 8]), pd.Series([2.0, 0, 1, 3])
    wanted = (values * weights).ewm(alpha=0.4).mean() / weights.ewm(alpha=0.4).mean()
    assert_allclose(values.sym.ewm(alpha=0.4).barycenter(weights), wanted)


def test_a_huge_cell_leaves_no_trace_once_it_has_left_the_window():
    cells = pds.histogram_array([0, 1, 2], [[1, 2], *[[0, 1]] * 9])
    cells = pd.Series(cells).sym.with_counts([1e18, *[0.1] * 9])
    pools = cells.sym.rolling(2).pool().iloc[2:]
    assert [cell.probs.tolist() for cell in pools] == [[0, 1]] * 8
    assert pools.sym.weight().tolist() == [0.2] * 8


def test_bins_do_not_pile_up_when_cells_have_their_own():
    rng = np.random.default_rng(0)
    edges = np.sort(rng.lognormal(size=(300, 11))) * np.geomspace(1, 1e6, 300)[:, None]
    cells = pd.Series(pds.histogram_array(edges, rng.random((300, 10))))
    for size in 5, 100:
        windows = cells.sym.rolling(size)
        for found in windows.pool(), windows.barycenter():
            assert np.diff(found.array.offsets).max() <= 256
            assert_allclose(found.sym.mean(), cells.sym.mean().rolling(size).mean())
        exact = pd.Series([cells.iloc[7 : size + 7].sym.pool()]).astype(cells.dtype)
        points = exact.sym.quantile(LEVELS).iloc[0]
        found = windows.pool().sym.cdf(points.tolist()).iloc[size + 6]
        assert_allclose(found, LEVELS, atol=1e-12 if size == 5 else 0.005)


def test_many_series_are_cut_into_tasks_without_a_seam():
    table = daily(np.random.default_rng(0), np.zeros((70, 250)), counts=2, spec="interval")
    lows = table["x"].sym.quantile(0).groupby("series")
    windows = table["x"].sym.rolling("9D")
    assert_allclose(windows.pool().sym.quantile(0), lows.rolling(9, 1).min())
    assert_allclose(windows.mean().sym.quantile(0), lows.rolling(9, 1).mean(), atol=1e-12)
    assert_allclose(table["x"].sym.ewm(2).mean().sym.quantile(0), lows.ewm(2).mean(), atol=1e-12)


def test_plain_columns_and_a_time_in_a_column():
    times = START.as_unit("ns") + pd.to_timedelta([1, 3, 2], unit="ns")
    frame = pd.DataFrame({"v": [1, 5, 3], "year": [2001, 2003, 2002], "c": list("aab"), "t": times})
    pools = frame.sym.rolling(2, on="year").pool()
    assert list(pools) == list(frame) and pools["year"].equals(frame["year"])
    assert pools["v"][1] == pds.IntervalValue(3, 5)
    assert pools["c"][1] == pds.ModalValue({"a": 0.5, "b": 0.5})
    assert pools["t"][1] == pds.IntervalValue(times[2], times[1])
    assert_allclose(frame.sym.rolling(2, on="year").mean()["v"], [np.nan, 4, 2])


@pytest.mark.parametrize("rows", [slice(0), slice(1), "blank"])
def test_tables_with_next_to_nothing(table, rows):
    few = table.loc["a"]
    few = few.reindex(few.index + pd.Timedelta("1h")) if rows == "blank" else few.iloc[rows]
    few = few.drop(columns="mean")
    for windows in few.sym.rolling("2D"), few.sym.rolling(2), few.sym.expanding():
        assert windows.pool().shape == windows.mean().shape == few.shape
    assert few.sym.ewm(1).mean().isna().equals(few.isna())
    assert few.sym.change_points().empty


@pytest.mark.parametrize(
    ("index", "options", "message"),
    [
        (pd.to_datetime(["2024-01-01"] * 2), {}, "several rows of one series"),
        ([7, 7], {}, "the time 7 has several rows"),
        (pd.to_datetime(["2024-01-01", None]), {}, "have no time"),
        ([1, np.nan], {}, "have no time"),
        (["2024-01-01", "2024-01-02"], {}, "pd.to_datetime"),
        (pd.MultiIndex.from_product([["a"], [1, 2]]), {}, "on="),
        ([1, 2], {"window": "2D"}, "the index holds numbers"),
        ([1, 2], {"window": -1}, "0 or greater"),
        ([1, 2], {"min_periods": 3}, "min_periods"),
        ([1, 2], {"closed": "up"}, "closed"),
    ],
)
def test_bad_input(index, options, message):
    with pytest.raises(ValueError, match=message):
        pd.Series([1.0, 2.0], index).sym.rolling(**{"window": 2, **options})


def test_cells_with_and_without_counts_do_not_share_a_window():
    cells = pd.Series(pds.modal_array([{"a": 1}] * 2), name="c").sym.with_counts([5, np.nan])
    assert cells.sym.rolling(1).pool().notna().all()
    with pytest.raises(ValueError, match=r"column 'c'.*with_counts"):
        cells.sym.rolling(2).pool()


def test_a_decay_beside_a_timed_halflife_is_as_in_pandas():
    values = pd.Series([1.0, 2, 3], pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-05"]))
    options = {"com": 3, "halflife": "1D", "times": values.index}
    assert_allclose(values.sym.ewm(**options).mean(), values.ewm(**options).mean())
    with pytest.raises(ValueError, match="leave them out"):
        values.sym.ewm(**options, adjust=False)


def test_a_window_keeps_the_range_of_its_records():
    rng = np.random.default_rng(0)
    days = np.arange(12).repeat(40)
    records = pd.DataFrame({"day": days, "x": np.where(days < 4, 866, rng.lognormal(6, 1, 480))})
    pools = pds.to_symbolic(records, by="day")["x"].sym.rolling(3).pool()
    by_day = records.groupby("day")["x"]
    assert_allclose(pools.sym.lower, by_day.min().rolling(3).min())
    assert_allclose(pools.sym.upper, by_day.max().rolling(3).max())
    assert pools.sym.median()[3] == 866


@pytest.mark.parametrize("rule", ["sum", "mean", "min", "max", "first", "last"])
def test_plain_columns_pool_by_a_given_rule(rule):
    values = pd.Series([3.0, np.nan, 1, 7, np.nan, np.nan, np.nan, 2], name="x")
    found = values.iloc[::-1].sym.rolling(3, 1).pool(plain={"x": rule}).sort_index()
    wanted = [
        values[max(row - 2, 0) : row + 1].groupby(lambda _: 0).agg(rule)[0] for row in range(8)
    ]
    wanted[6] = np.nan
    assert_allclose(found, wanted)


def test_means_and_sizes_pool_after_concat():
    specs = {"x": "histogram", "avg": ("x", "mean")}
    days = [
        pds.to_symbolic(pd.DataFrame({"day": day, "x": values}), specs, by="day", size="n")
        for day, values in enumerate([[10.0] * 20 + [np.nan] * 5, [20.0] * 10])
    ]
    last = pd.concat(days).sym.rolling(2).pool().iloc[-1]
    assert (last["avg"], last["n"]) == (pytest.approx(40 / 3), 35)
