"""Open bins, `like=`, and pooling a stored table with batches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.maths.outward import extended
from tests.aggregate.records import MERGEABLE, assert_same, people
from tests.aggregate.test_specs import one_cell

OPEN = pds.as_histogram([-90, 0, 15, 60, np.inf])


def test_an_open_bin_follows_the_tail():
    flights = pds.datasets.load_flights()
    cell = to_symbolic(flights, {"arr_delay": OPEN}, by="dest").loc["ATL", "arr_delay"]
    delays = flights.loc[flights["dest"] == "ATL", "arr_delay"]
    for level in 0.95, 0.99:
        assert cell.quantile(level) == pytest.approx(delays.quantile(level), rel=0.03)
    assert flights["arr_delay"].max() not in cell.edges


@pytest.mark.parametrize("far", [1300.7, 1e20, 1.7e308])
def test_no_group_depends_on_another_and_no_edge_on_a_record(far):
    frame = pd.DataFrame({"g": [0, 0, 0, 1], "x": [5, 10, 77, far]})
    alone, beside = (to_symbolic(part, OPEN, by="g")["x"] for part in (frame[:3], frame))
    assert beside[0].quantile(0.9) == pytest.approx(alone[0].quantile(0.9))
    assert beside[1].quantile(0.5) == pytest.approx(far, rel=0.13)
    assert len(beside[0].edges) < 30
    nearby = to_symbolic(frame.replace(far, far * 1.001), OPEN, by="g")["x"]
    assert nearby[0].edges.tolist() == beside[0].edges.tolist()


@pytest.mark.parametrize(
    "edges", [[0, 1], [-5, -1], [2000, 2010], [3, 3], [0, np.inf], [-np.inf, np.inf], [0, 1e-9]]
)
def test_further_bins_cover_any_values(edges):
    rng = np.random.default_rng(0)
    for scale in 1e-6, 1, 1e6:
        values = np.sort(rng.standard_cauchy(50) * scale)
        grid = extended(np.array(edges, float), values, values)
        assert (np.diff(grid) >= 0).all()
        assert set(edges) - {np.inf, -np.inf} <= set(grid)
        assert -np.inf < grid[0] <= values[0] < values[-1] <= grid[-1] < np.inf
        assert len(grid) < 250


def test_extend_adds_bins_only_where_values_lie_beyond():
    spec = pds.as_histogram([0, 50, 100], outside="extend")
    assert one_cell([0, 100], spec).edges.tolist() == [0, 50, 100]
    assert one_cell([-10, 130], spec).edges.tolist() == [-10, 0, 50, 100, 120, 140]
    with pytest.raises(ValueError, match="1 value lies outside"):
        one_cell([-1, 130], pds.as_histogram([0, 50, np.inf]))


def test_automatic_quantiles_keep_the_mean():
    flights = pds.datasets.load_flights()
    cells = to_symbolic(flights, {"arr_delay": pds.as_histogram(quantiles="auto")}, by="origin")
    expected = flights.groupby("origin", observed=True)["arr_delay"].mean()
    assert_allclose(cells["arr_delay"].sym.mean(), expected, atol=1)


def updated(days, specs=None, by="g", **options):
    stored = to_symbolic(days[0], specs, by=by, size="size", **options)
    for day in days[1:]:
        stored = stored.sym.pool_with(to_symbolic(day, by=by, like=stored, **options))
    return stored


def test_a_season_of_batches_equals_one_aggregation():
    rng = np.random.default_rng(0)
    days = [
        pd.DataFrame(
            {
                "g": rng.integers(-day // 12, 5 + day // 8, 200),
                "ms": rng.lognormal(3 + day / 50, 1, 200).round(day % 2),
                "code": rng.integers(-day // 25, 3, 200).astype(str),
            }
        )
        for day in range(90)
    ]
    stored = updated(days)
    first, last = to_symbolic(days[0], by="g")["ms"].sym.edges, stored["ms"].sym.edges
    records = pd.concat(days)
    whole = to_symbolic(
        records, {"ms": pds.as_histogram(last), "code": "modal"}, by="g", size="size"
    )
    extremes = records.groupby("g")["ms"].agg(["min", "max"]).to_numpy().T
    assert_same(stored, whole.assign(ms=whole["ms"].array.with_ranges(*extremes)))
    assert last[(last >= first[0]) & (last <= first[-1])].tolist() == first.tolist()
    assert len(last) < 110


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize("by", ["town", ["region", "town"]])
def test_every_spec_is_updated(weights, by, tmp_path):
    frame, path = people(), tmp_path / "stored.parquet"
    early = frame["town"].between(5, 30) & (frame.index < 1000)
    specs = {name: spec for name, spec in MERGEABLE.items() if name != "equal"}
    to_symbolic(frame[early], specs, by=by, weights=weights, size="size").sym.to_parquet(path)
    stored = pds.read_parquet(path)
    for rest in frame[~early][:40], frame[:0], frame[~early][40:]:
        stored = stored.sym.pool_with(to_symbolic(rest, by=by, weights=weights, like=stored))
    direct = to_symbolic(frame, by=by, weights=weights, like=stored)
    assert_same(stored, direct, same_design=not weights)


def day_of(values, g=0):
    return pd.DataFrame({"g": g, "x": np.asarray(values, float)})


@pytest.mark.parametrize("first", [[5], [1, 2, 400], [np.nan], np.arange(300) / 3])
def test_later_days_are_read_well_whatever_the_first_held(first):
    later = np.random.default_rng(0).lognormal(4, 0.5, (3, 2000))
    days = [day_of(first), *(day_of(day, 1) for day in later), day_of([30_000] * 9, 2)]
    cells = updated([*days, day_of([2500], 3), day_of([-7000], 4)])["x"]
    assert_allclose(cells.sym.median()[[2, 3, 4]], [30_000, 2500, -7000], rtol=0.13)
    levels = [0.1, 0.5, 0.9]
    assert_allclose(cells.sym.quantile(levels).loc[1], np.quantile(later, levels), rtol=0.02)


@pytest.mark.parametrize("spec", ["histogram", OPEN])
def test_whole_numbers_that_reach_the_top_edge_equal_one_aggregation(spec):
    days = [day_of(np.arange(top)) for top in range(70, 105)]
    stored = updated(days, spec)
    assert_same(stored, to_symbolic(pd.concat(days), by="g", like=stored))


@pytest.mark.parametrize("bins", [[0, 50, 100], 2])
def test_given_bins_keep_their_closed_top(bins):
    stored = updated([day_of([0, 100]), day_of([100]), day_of([100])], pds.as_histogram(bins))
    assert stored.loc[0, "x"] == pds.HistogramValue([0, 50, 100], [1, 3])


def test_few_values_stay_exact_and_many_stay_bounded():
    assert updated([day_of([1, 3]), day_of([2, 3, 9])]).loc[0, "x"].mean() == pytest.approx(3.6)
    values = np.random.default_rng(0).normal(size=(60, 4))
    cell = updated(list(map(day_of, values))).loc[0, "x"]
    assert len(cell.edges) < 2 * 64 + 32  # 64 points with their gaps, and further bins
    assert cell.mean() == pytest.approx(values.mean(), abs=0.02)


@pytest.mark.parametrize("counts", [True, False])
def test_tables_on_other_bins_pool_as_their_rows_do(counts):
    specs = {**MERGEABLE, "own": ("age", pds.as_histogram(quantiles=4))}
    a, b = (
        to_symbolic(people(70, seed), specs, by="town").drop(columns=["mean", "sum", "n", "gaps"])
        for seed in (1, 2)
    )
    if not counts:
        a, b = (t.apply(lambda s: pd.Series(s.array.with_tally(None), s.index)) for t in (a, b))
    ours, expected = a[::-1].sym.pool_with(b), pd.concat([a, b]).sym.pool("town")
    assert ours.index[: len(a)].equals(a.index[::-1])
    ours = ours.sort_index()
    assert_same(
        ours[["range", "moved", "region", "bands"]], expected[["range", "moved", "region", "bands"]]
    )
    for name in "own", "given":
        assert_allclose(ours[name].sym.std(), expected[name].sym.std(), atol=1e-9)
    income, edges = ours["income"], ours["income"].sym.edges
    assert income.array.only_grid() is not None
    assert_allclose(income.sym.cdf(edges), expected["income"].sym.cdf(edges), atol=1e-12)
    assert_allclose(income.sym.upper, expected["income"].sym.upper)


def test_plain_columns_are_pooled_or_refused():
    a = to_symbolic(day_of([1, 2, 3]), by="g").assign(name="api", score=1.0)
    b = to_symbolic(day_of([1, 5], [0, 1]), by="g").assign(score=5.0)
    with pytest.raises(ValueError, match=r"column 'score'.*plain="):
        a.sym.pool_with(b)
    for rule, expected in {"sum": 6, "mean": 2, "min": 1, "max": 5, "first": 1, "last": 5}.items():
        pooled = a.sym.pool_with(b, plain={"score": rule})
        assert pooled["score"].tolist() == [expected, 5]
    assert pooled["name"].fillna("").tolist() == ["api", ""]
    with pytest.raises(ValueError, match=r"values of 'score' add up.*plain="):
        pooled.sym.pool()
    assert list(pooled.drop(columns="score").sym.pool()) == ["x"]
    means = to_symbolic(day_of([1, np.nan]), "mean", by="g", size="n")
    with pytest.raises(ValueError, match="how many records are behind these means"):
        means.sym.pool_with(means)


def test_a_table_that_lost_its_recipes_gives_no_wrong_mean():
    specs = {"x": "interval", "mean": ("x", "mean")}
    gappy = to_symbolic(day_of([1, np.nan, np.nan]), specs, by="g")
    full = to_symbolic(day_of([3]), specs, by="g")
    gappy.attrs = {}
    assert gappy.sym.pool_with(full)["mean"].tolist() == [2]
    assert full.sym.pool_with(gappy)["mean"].tolist() == [2]
    assert not gappy.attrs
    with pytest.raises(ValueError, match="how many records are behind these means"):
        full.assign(x=full["x"].sym.with_counts()).sym.pool()


def test_a_converted_column_is_updated_as_its_new_kind():
    stored = to_symbolic(day_of([1, 2]), {"span": ("x", "histogram")}, by="g")
    stored["span"] = stored["span"].sym.to_interval()
    pooled = stored.sym.pool_with(to_symbolic(day_of([7]), by="g", like=stored))
    assert pooled.loc[0, "span"] == pds.IntervalValue(1, 7)


def test_a_sum_is_not_pooled_with_a_mean():
    total, mean = (to_symbolic(day_of([1, 2]), how, by="g", size="n") for how in ("sum", "mean"))
    with pytest.raises(ValueError, match="'x' was made as 'sum' in the table but as 'mean'"):
        total.sym.pool_with(mean)


def test_tables_that_do_not_match_are_refused():
    stored = to_symbolic(day_of([1, 2]), by="g", size="n")
    for batch, error, message in [
        (stored.drop(columns="n"), ValueError, "column 'n': only one table"),
        (stored.rename(index=str), ValueError, "same keys"),
        (stored.rename_axis("day"), ValueError, "same keys"),
        (pd.concat([stored, stored]), ValueError, "labels 0 repeat"),
        (to_symbolic(day_of([1]), "interval", by="g", size="n"), TypeError, "column 'x': cannot"),
        (stored.assign(x=1.0), TypeError, "plain values"),
        (stored.assign(x=stored["x"].array.with_tally(None)), ValueError, "with_counts"),
    ]:
        with pytest.raises(error, match=message):
            stored.sym.pool_with(batch)
    with pytest.raises(KeyError, match="like= or specs names 'x'"):
        to_symbolic(day_of([1]).rename(columns={"x": "y"}), by="g", like=stored)


def test_groups_of_rows_may_be_labels_or_periods():
    frame = people().dropna().assign(day=lambda f: f["moved"].dt.floor("30D"))
    days = to_symbolic(frame, {"age": "histogram"}, by="day").sample(frac=1, random_state=0)
    expected = to_symbolic(frame, {"age": "histogram"}, by=pd.Grouper(key="day", freq="YS"))
    assert_same(days.sym.pool(pd.Grouper(freq="YS")), expected)
    assert_same(days.sym.pool(days.index.year).set_axis(expected.index), expected)


def test_a_new_rank_takes_its_place_and_flags_stay_flags():
    levels = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"g": 0, "rank": levels, "flag": [True, True, False]})
    pooled = updated([frame[:2], frame[2:]])
    assert pooled.loc[0, "rank"].categories == ("low", "mid", "high")
    assert pooled["rank"].array.ordered
    assert repr(pooled.loc[0, "flag"].categories) == "(False, True)"
