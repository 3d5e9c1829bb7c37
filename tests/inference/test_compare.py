import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pdsymbolic as pds
from tests.inference.samples import alike, summarised

NOTHING = "no difference beyond sampling noise"


def rejected(result):
    return (result["p_value"] < 0.05).groupby("column").mean()


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("n", "m", "weighted", "like"), [(30, 30, False, False), (30, 120, True, True)]
)
def test_no_difference_is_rejected_at_the_level(n, m, weighted, like):
    rng = np.random.default_rng(0)
    a = alike(rng, [n] * 2500, weighted)
    b = alike(rng, [m] * 2500, weighted, **{"like": a} if like else {})
    assert rejected(a.sym.compare(b)).between(0.03, 0.07).all()


def visits(rng, rows, units):
    """Units of one to eight records, which share much of their value, or all lack one."""
    unit = np.repeat(np.arange(rows * units), rng.integers(1, 9, rows * units))
    level = rng.normal(size=rows * units)[unit] + rng.normal(size=len(unit))
    records = pd.DataFrame({"g": unit // units, "unit": unit, "amount": np.exp(level)})
    records["kind"] = pd.Categorical(np.digitize(level, [-1, 0, 1]))
    records["gappy"] = records["amount"].where(rng.random(rows * units)[unit] > 0.2)
    return records


@pytest.mark.simulation
def test_records_drawn_in_units_are_rejected_at_the_level_and_a_change_is_found():
    rng = np.random.default_rng(0)
    first, second = visits(rng, 1000, 30), visits(rng, 1000, 30)
    changed = second.assign(amount=second["amount"] * 2.5, gappy=second["gappy"][::4])
    a, b, c = (pds.to_symbolic(r, by="g", sampling_unit="unit") for r in (first, second, changed))
    assert rejected(a.sym.compare(b)).between(0.02, 0.09).all()
    assert (rejected(a.sym.compare(c))[["amount", "gappy"]] > 0.7).all()


@pytest.mark.simulation
def test_weights_that_go_with_the_outcome_are_rejected_at_the_level():
    rng = np.random.default_rng(0)

    def table():
        """The poorest fifth is sampled at a quarter of the rate."""
        levels = rng.random(250_000)
        levels = levels[(levels > 0.2) | (rng.random(len(levels)) < 0.25)][:200_000]
        records = pd.DataFrame({"wage": stats.lognorm.ppf(levels, 0.7), "poor": levels < 0.2})
        records["w"] = np.where(records["poor"], 4, 1)
        return pds.to_symbolic(records.groupby(records.index // 200), weights="w")

    assert rejected(table().sym.compare(table())).between(0.02, 0.09).all()


@pytest.mark.simulation
@pytest.mark.parametrize(("n", "m", "weighted"), [(3, 3, False), (5, 8, True), (3, 60, True)])
def test_small_groups_are_rejected_no_more_often(n, m, weighted):
    rng = np.random.default_rng(0)
    a, b = alike(rng, [n] * 2000, weighted), alike(rng, [m] * 2000, weighted)
    assert rejected(a.sym.compare(b)).max() <= 0.07


@pytest.mark.parametrize("test", ["auto", "chi2", "ks"])
def test_the_same_records_on_other_bins_do_not_differ(test):
    flights = pds.datasets.load_flights()[["dest", "distance", "dep_delay"]][::3]
    flights = flights[flights.groupby("dest", observed=True)["distance"].transform("size") > 200]
    table = pds.to_symbolic(flights, by="dest")
    for spec in pds.as_histogram(bins=7), pds.as_histogram(quantiles="auto"):
        result = table.sym.compare(pds.to_symbolic(flights, spec, by="dest"), test=test)
        assert (result["p_value"].dropna() > 0.99).all()
        assert result["psi"].max() < 0.02


@pytest.mark.parametrize("test", ["auto", "chi2", "ks"])
def test_cells_of_their_own_quantiles_gain_no_false_alarms_and_show_large_changes(test):
    rng = np.random.default_rng(0)

    def table(size, factor):
        groups = np.repeat(np.arange(200), size)
        values = factor * rng.lognormal(size=len(groups)) * (rng.random(len(groups)) > 0.12)
        records = pd.DataFrame({"group": groups, "x": values})
        return pds.to_symbolic(records, pds.as_histogram(quantiles="auto"), by="group")

    large = table(1000, 1)
    assert (large.sym.compare(table(200, 1), test=test)["p_value"] < 0.05).mean() <= 0.07
    assert (large.sym.compare(table(200, 4), test=test)["p_value"] < 0.05).mean() > 0.9


@pytest.mark.simulation
@pytest.mark.parametrize("law", ["normal", "lognormal", "laplace"])
@pytest.mark.parametrize(("n", "m"), [(40, 40), (20, 200)])
def test_power_beside_kolmogorov_smirnov(law, n, m):
    draw = getattr(np.random.default_rng(0), law)
    error = np.sqrt(1 / n + 1 / m)
    critical = stats.kstwo.isf(0.05, round(error**-2))  # as in `ks_2samp(method="asymp")`
    x, y = draw(size=(500, n)), draw(size=(500, m))

    def powers(other):
        ours = summarised(x).sym.compare(summarised(other))["p_value"]
        from_x = np.argsort(np.hstack([x, other]), axis=1) < n
        gaps = abs(np.cumsum(np.where(from_x, 1 / n, -1 / m), axis=1)).max(axis=1)
        return (ours < 0.05).mean(), (gaps > critical).mean()

    ours, theirs = powers(y + 2.2 * error)
    assert ours >= 0.9 * theirs > 0.25
    ours, theirs = powers(np.median(y) + (y - np.median(y)) * np.exp(2.5 * error))
    assert ours > theirs


def test_summaries_name_what_moved():
    before, now = np.random.default_rng(0).normal(50, 10, (2, 6, 2000))
    now[1] += 5
    now[2] = 50 + 1.5 * (now[2] - 50)
    now[3, :40] = 30_000
    now[4, :600] = np.nan
    now[5] = np.nan
    result = summarised(now).sym.compare(summarised(before))
    starts = [
        NOTHING,
        "higher centre: median 5",
        "wider spread: middle 80% from 3",
        "heavier upper tail, share at or above",
        "share missing: 30% against 0%",
        "share missing: 100% against 0%",
    ]
    assert [text[: len(s)] for text, s in zip(result["summary"], starts, strict=True)] == starts
    assert result["shift"][1] == pytest.approx(now[1].mean() - before[1].mean(), abs=0.1)


def test_distance_and_adjustment_equal_scipy():
    x, y = np.random.default_rng(0).poisson([[[3]], [[3.4]]], (2, 30, 80)) * 1.0
    result = summarised(x).sym.compare(summarised(y))
    np.testing.assert_allclose(result["distance"], list(map(stats.wasserstein_distance, x, y)))
    np.testing.assert_allclose(result["p_adjusted"], stats.false_discovery_control(result.p_value))


@pytest.mark.parametrize("kind", ["modal", "histogram"])
def test_pearsons_test_and_the_stability_index_follow_their_formulas(kind):
    counts = np.array([[500, 300, 200, 0, 20], [530, 310, 150, 0, 45]])
    if kind == "modal":
        cells = pd.Series(pds.modal_array(pd.DataFrame(counts)))
    else:
        cells = pd.Series(pds.histogram_array(np.arange(6), counts))
    cells = cells.sym.with_counts(counts.sum(axis=1))
    result = cells.sym.compare(cells[1], test="chi2").loc[0]
    filled = counts[:, [0, 1, 2, 4]]
    assert result["p_value"] == pytest.approx(stats.chi2_contingency(filled).pvalue)
    here, there = filled / filled.sum(axis=1, keepdims=True)
    assert result["psi"] == pytest.approx((here - there) @ np.log(here / there))


@pytest.mark.parametrize("spec", ["histogram", pds.as_histogram(quantiles="auto")])
@pytest.mark.parametrize("scale", [np.positive, np.exp])
def test_the_stability_index_is_that_of_the_records_whatever_the_bins(spec, scale):
    now, before = scale(np.random.default_rng(0).normal([[[0.5]], [[0]]], 1, (2, 3, 3000)))
    groups = np.repeat(np.arange(3), 3000)
    a, b = (
        pds.to_symbolic(pd.DataFrame({"x": values.ravel()}).groupby(groups), spec)
        for values in (now, before)
    )
    deciles = np.quantile(before[0], np.arange(1, 10) / 10)
    shares = np.bincount(np.digitize(now[0], deciles)) / 3000
    expected = (shares - 0.1) @ np.log(shares / 0.1)
    assert a.sym.compare(b)["psi"].iloc[0] == pytest.approx(expected, rel=0.2)


def test_the_named_and_default_tests_agree_with_scipy_on_the_records():
    x, y = np.random.default_rng(0).integers(0, 30, (2, 20, 400)) * 1.0
    y[:, :40] //= 3
    cells, others = summarised(x), summarised(y)
    expected = stats.kstwobign.sf(stats.ks_2samp(x, y, axis=1).statistic * np.sqrt(200))
    np.testing.assert_allclose(cells.sym.compare(others, test="ks")["p_value"], expected)
    ours = cells.sym.compare(others)["p_value"]
    assert stats.spearmanr(ours, stats.cramervonmises_2samp(x, y, axis=1).pvalue)[0] > 0.9
    with pytest.raises(ValueError, match="'chi2', 'ks'"):
        cells.sym.compare(others, test="t")


@pytest.mark.parametrize("kind", ["histogram", "modal", "interval", "set"])
@pytest.mark.parametrize("test", ["auto", "ks"])
def test_a_cell_that_has_gone_wholly_missing_is_the_greatest_change(kind, test):
    records = pd.DataFrame({"g": "x", "v": np.random.default_rng(0).normal(size=500).round()})
    before = pds.to_symbolic(records, {"v": kind}, by="g")
    gone = pds.to_symbolic(records[:40].assign(v=np.nan), by="g", like=before)
    for result in gone.sym.compare(before, test=test), before.sym.compare(gone, test=test):
        assert result["p_adjusted"].iloc[0] < 1e-50
        assert result["summary"].iloc[0].startswith("share missing")


def test_categories_that_each_row_has_to_itself_are_compared():
    def table(errors):
        cells = [{f"{row}/error": errors, f"{row}/ok": 100 - errors} for row in range(40)]
        return pd.DataFrame(
            {"page": pd.Series(pds.modal_array(cells)).sym.with_counts(100), "x": 1}
        )

    assert (table(80).sym.compare(table(1))["p_adjusted"] < 0.05).sum() == 40


def test_times_are_compared_only_where_a_rows_two_cells_overlap():
    def table(start):
        times = pd.date_range(start, periods=2000, freq="min")
        records = pd.DataFrame({"g": np.arange(2000) % 10, "x": np.arange(2000) % 7, "at": times})
        return pds.to_symbolic(records, by="g")

    assert table("2020-01-01").sym.compare(table("2020-01-02")).attrs["left_out"] == {}
    assert list(table("2020-01-01").sym.compare(table("2021-01-01")).attrs["left_out"]) == ["at"]


def test_a_rare_new_category_is_noticed():
    usual = dict.fromkeys(map(str, range(60)), 20)
    cells = pd.Series(pds.modal_array([usual | {"new": 25}, usual])).sym.with_counts([1225, 1200])
    assert cells.sym.compare(cells[1])["summary"][0] == "share of new: 2% against 0%"


def every_kind(shift, members, label):
    start = pd.Timestamp("2020-01-01") + pd.Timedelta(days=shift)
    columns = {
        "histogram": pds.histogram_array(np.array([0, 2, 4]) + shift, [[1, 1]] * 2),
        "interval": pds.interval_array([shift] * 2, [shift + 4] * 2),
        "modal": pds.modal_array([{"a": 1 + 2 * shift, "b": 1}] * 2),
        "set": pds.set_array([members] * 2),
        "number": [2010 + shift] * 2,
        "time": [start] * 2,
        "label": [label] * 2,
        "rank": pd.Categorical([label] * 2, ["low", "high"], ordered=True),
    }
    return pd.DataFrame(columns, index=["x", "y"])


def test_every_kind_has_a_distance_without_counts():
    a, b = every_kind(1, ["a", "b"], "high"), every_kind(0, ["b", "c"], "low")
    result = a.sym.compare(b).loc["x"]
    assert list(result) == ["distance", "shift", "psi", "p_value", "p_adjusted", "summary"]
    np.testing.assert_allclose(result["distance"], [1, 1, 0.25, 0.5, 1, 86_400, 1, 1])
    assert result["p_value"].isna().all()
    assert result["summary"][["histogram", "modal"]].str.contains("with_counts").all()
    assert result["summary"].str.split(";").str[0].tolist()[3:] == [
        "has a, lacks c",
        "2,011 against 2,010",
        "2020-01-02 against 2020-01-01",
        "high against low",
        "high against low",
    ]
    same = a.sym.compare(a)
    assert (same["distance"] == 0).all()
    assert same["summary"].str.startswith("no difference").all()


def test_rows_are_matched_by_label_and_none_is_lost():
    table = alike(np.random.default_rng(0), [20] * 5)[["normal", "few"]]
    result = table.iloc[:4].sym.compare(table.iloc[:0:-1])
    assert result.index.names == ["group", "column"]
    summaries = ["no value in the other table", *[NOTHING] * 3, "no value here"]
    assert result["summary"].tolist() == np.repeat(summaries, 2).tolist()
    assert (result.loc[[1, 2, 3], "distance"] == 0).all()


def test_one_row_serves_for_all():
    table = alike(np.random.default_rng(0), [40] * 4)
    expected = table.sym.compare(table.iloc[[2] * 4].set_axis(table.index))
    for reference in table.iloc[[2]], table.iloc[2]:
        pd.testing.assert_frame_equal(table.sym.compare(reference), expected)


def test_a_coarser_table_serves_its_rows():
    index = pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["state", "county"])
    states = pd.DataFrame({"x": [10.0, 20.0]}, pd.Index(["b", "a"], name="state"))
    result = pd.DataFrame({"x": [1.0, 2, 3, 4]}, index).sym.compare(states)
    assert result["shift"].tolist() == [-19, -18, -7, -6]


def test_names_and_ids_are_left_out():
    table = alike(np.random.default_rng(0), [9] * 12)[["normal"]]
    named = table.assign(name=list("abcdefghijkl"), shop_id=range(12))
    result = named.assign(extra=1).sym.compare(named)
    assert set(result.attrs["left_out"]) == {"name", "shop_id", "extra"}
    pd.testing.assert_frame_equal(result.copy(), table.sym.compare(table))


def test_a_column_with_no_value_is_no_error():
    table = every_kind(0, ["a"], "low")
    blank = table.reindex(["u", "v"]).set_axis(table.index)
    assert set(table.sym.compare(blank)["summary"]) == {"no value in the other table"}
    assert set(blank.sym.compare(table)["summary"]) == {"no value here"}
    assert set(blank.sym.compare(blank)["summary"]) == {"no value in either table"}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda t: t.set_axis(["u", "v"]), ValueError, "share no row label"),
        (lambda t: t.set_axis(["x", "x"]), ValueError, "'x' repeat"),
        (lambda t: t.add_prefix("old "), ValueError, "share no column"),
        (lambda t: t.iloc[:0], ValueError, "no rows"),
        (lambda t: t.assign(modal=t["histogram"]), TypeError, "column 'modal' holds modal"),
        (lambda t: 3, TypeError, "expected a DataFrame"),
    ],
)
def test_tables_that_do_not_match_are_refused(change, error, message):
    table = every_kind(0, ["a"], "low")
    with pytest.raises(error, match=message):
        table.sym.compare(change(table))


def test_an_interval_is_not_tested_as_if_it_were_a_histogram():
    cells = alike(np.random.default_rng(0), [500] * 3)["normal"]
    ranges = cells.sym.to_interval()
    for result in cells.sym.compare(ranges), ranges.sym.compare(cells):
        assert result["p_value"].isna().all()
        assert (result["distance"] > 0.3).all()


def test_ranks_may_have_different_levels():
    a, b = (pd.Series(pd.Categorical([first, "b"], ordered=True)) for first in "ac")
    assert a.sym.compare(b)["distance"].tolist() == [1, 0]


def test_rows_that_differ_from_a_pool_of_many_bins_take_linear_memory():
    def peak(rows):
        groups = np.arange(rows).repeat(30)
        records = pd.DataFrame({"x": np.random.default_rng(0).normal(3.0 * (groups % 2))})
        table = pds.to_symbolic(records.groupby(groups), {"x": pds.as_histogram(quantiles=10)})
        tracemalloc.start()
        try:
            assert (
                table.sym.compare(table.sym.pool())["summary"].str.contains("centre").mean() > 0.5
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)
    assert peak(3000) < 12 * peak(300)
