"""Alerts on seeded series, with and without incidents."""

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from pdsymbolic.time import schedule
from tests.time.series import START, daily, wandering

SHAPE = SERIES, DAYS = 30, 70
NEW = 14
ZEROS = np.zeros(SHAPE)
WEEKEND = np.arange(DAYS) % 7 >= 5
#: One new day of each series.
INCIDENT = np.arange(DAYS) == DAYS - 1 - np.arange(SERIES)[:, None] % NEW
CATEGORIES = {"spec": "modal", "form": lambda values: np.digitize(values, [-1, 0, 1, 2])}


def judged(table, new=NEW, **options):
    times = table.index.get_level_values(-1)
    is_new = times.isin(times.unique().sort_values()[-new:])
    return table[is_new].sym.alerts(table[~is_new], **options)


def numbers(values):
    values = np.atleast_2d(values)
    labels = [range(len(values)), pd.date_range(START, periods=values.shape[1])]
    return pd.DataFrame({"x": values.ravel()}, pd.MultiIndex.from_product(labels, names=["k", "t"]))


def ordinary(rng):
    return rng.normal(0, 0.05, SHAPE) + 0.5 * WEEKEND


def spoiled(rng, share, value, counts=300):
    """In an incident, this share of the records gets the value."""
    hit = INCIDENT.ravel().repeat(counts)

    def form(values):
        return np.where(hit & (rng.random(len(hit)) < share), value, np.exp(values))

    return daily(rng, ordinary(rng), counts=counts, form=form)


INCIDENTS = {
    "level: median": lambda rng: daily(rng, ordinary(rng) + INCIDENT, counts=100, form=np.exp),
    "spread": lambda rng: daily(rng, ordinary(rng), 1 + INCIDENT, counts=100),
    "upper tail|spread": lambda rng: spoiled(rng, 0.06, 100, 600),
    "share missing": lambda rng: spoiled(rng, 0.2, np.nan),
    "share of": lambda rng: daily(rng, ordinary(rng) + INCIDENT, counts=150, **CATEGORIES),
    "number of records": lambda rng: daily(
        rng, ZEROS, counts=rng.poisson(np.where(INCIDENT, 3, 100 - 50 * WEEKEND)) + 1
    ),
    "level: mean": lambda rng: numbers(rng.normal(size=SHAPE) + 9 * WEEKEND + 8 * INCIDENT),
}
ORDINARY = {
    "sampling noise": lambda rng: daily(rng, ZEROS, counts=rng.poisson(30, SHAPE)),
    "stormy days": lambda rng: daily(rng, rng.exponential(0.5, SHAPE), form=np.exp),
    "few records": lambda rng: daily(rng, ZEROS, counts=rng.integers(1, 6, SHAPE), form=np.exp),
    "whole numbers": lambda rng: daily(rng, ZEROS, form=lambda values: np.exp(values - 1) // 1),
    "own quantiles": lambda rng: daily(rng, ordinary(rng), spec=pds.as_histogram(quantiles=10)),
    "sets": lambda rng: daily(rng, ZEROS, counts=10, spec="set", form=CATEGORIES["form"]),
    "ranges": lambda rng: daily(rng, ZEROS, spec="interval", form=np.exp),
    "wandering": lambda rng: numbers(wandering(rng, SHAPE, 0.7)),
    "trend": lambda rng: numbers(rng.normal(size=SHAPE) + 0.3 * np.arange(DAYS)),
    "rare events": lambda rng: numbers(rng.poisson(0.2, SHAPE)),
}


@pytest.mark.parametrize("words", INCIDENTS)
def test_an_incident_is_caught_and_named(words):
    found = judged(INCIDENTS[words](np.random.default_rng(0)))
    assert list(found) == ["is_alert", "score", "column", "summary"]
    hit = INCIDENT[:, -NEW:].ravel()
    assert found["is_alert"][hit].all() and found["is_alert"][~hit].sum() <= 2
    assert found["summary"][hit].str.match(words).mean() >= 0.8


@pytest.mark.parametrize("case", ORDINARY)
@pytest.mark.simulation
def test_ordinary_rows_raise_no_flood(case):
    assert judged(ORDINARY[case](np.random.default_rng(0)))["is_alert"].sum() <= 3


@pytest.mark.simulation
def test_false_alarms_is_the_share_of_ordinary_rows_flagged():
    table = numbers(np.random.default_rng(0).normal(size=(500, DAYS)))
    assert judged(table, false_alarms=0.05)["is_alert"].mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.simulation
def test_hourly_services_with_slow_hours():
    rng = np.random.default_rng(0)
    load = np.sin(np.arange(28 * 24) * np.pi / 12)
    slow = np.zeros((4, len(load)), bool)
    slow[np.arange(4).repeat(3), rng.choice(np.arange(504, 672), 12, replace=False)] = True
    means = np.log([[5], [50], [500], [2000]]) + 0.3 * load + np.log(1.6) * slow
    table = daily(rng, means, 0.5, rng.poisson(100 * (1.5 + load), slow.shape), form=np.exp)
    hours = pd.date_range(START, periods=len(load), freq="h")
    found = judged(table.set_axis(table.index.set_levels(hours, level="day")), 168)["is_alert"]
    slow = slow[:, 504:].ravel()
    assert found[slow].all() and found[~slow].sum() <= 2


@pytest.mark.parametrize(
    "past",
    [8 * (np.arange(DAYS) % 17 == 3), 30 * (np.arange(DAYS) > 20), 0.2 * np.arange(DAYS)],
    ids=["incidents", "a shift", "a trend"],
)
def test_the_past_does_not_hide_an_incident(past):
    values = np.random.default_rng(0).normal(size=SHAPE) + past + 8 * (np.arange(DAYS) == DAYS - 1)
    assert judged(numbers(values), 1)["is_alert"].all()


def test_a_modest_shift_in_the_past_is_not_taken_for_ordinary_variation():
    days = np.arange(DAYS)
    values = np.random.default_rng(0).normal(size=SHAPE) + 4 * (days > 26) + 6 * (days == DAYS - 1)
    assert judged(numbers(values), 1)["is_alert"].mean() >= 0.8


def test_the_words_give_the_value_and_its_expectation():
    values = 100 + 20 * WEEKEND + np.random.default_rng(0).normal(0, 0.1, DAYS)
    values[-1] = 100
    found = judged(numbers(values), 1).iloc[0]
    assert (found["column"], found["summary"]) == ("x", "level: mean 100 against an expected 120")


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(unit):
    values = np.random.default_rng(0).normal(size=DAYS) + 9 * (np.arange(DAYS) == DAYS - 2)
    found, wanted = (judged(numbers(values * each), 3) for each in (unit, 1))
    assert found["is_alert"].tolist() == [False, True, False]
    assert found["score"].tolist() == pytest.approx(wanted["score"].tolist())


def test_min_shift_ignores_small_moves():
    shifts = np.zeros((2, 30))
    shifts[:, -1] = 0.15, 1
    table = daily(np.random.default_rng(0), shifts, counts=3_000)
    assert judged(table, 1)["is_alert"].tolist() == [True, True]
    assert judged(table, 1, min_shift=0.3)["is_alert"].tolist() == [False, True]


def test_a_short_history_borrows_and_a_new_series_says_so():
    rng = np.random.default_rng(0)
    table = daily(rng, ZEROS + 1.0 * WEEKEND + 1.0 * (np.arange(DAYS) == DAYS - 3), counts=200)
    series, days = (table.index.get_level_values(level) for level in (0, 1))
    ages = (days.max() - days).days
    found = judged(table[(series > 1) | (ages < np.where(series == 0, 7, 4))], 4)
    assert found.loc[0, "is_alert"].tolist() == [False, True, False, False]
    assert (found.loc[1, "summary"] == "new series: it has no history").all()
    assert found.loc[1, "score"].isna().all() and not found.loc[1, "is_alert"].any()


def test_rows_that_were_due_are_reported_and_closed_days_are_not():
    table = daily(np.random.default_rng(0), ZEROS[:3])
    series, days = (table.index.get_level_values(level) for level in (0, 1))
    closed = (series == 1) & (days.day_of_week == 6)
    retired = (series == 2) & (days > days[20])
    lost = (series == 0) & days.isin([days[10], days[60]]) | (days == days[DAYS - NEW])
    table = table[~(closed | retired | lost)]
    is_new = table.index.get_level_values(1) >= days[DAYS - NEW]
    found = table[is_new].sym.alerts(table[~is_new])
    absent = found.drop(table.index[is_new])
    assert absent.index.tolist() == [(0, days[56]), (0, days[60]), (1, days[56])]
    assert absent["is_alert"].all() and found.index.is_monotonic_increasing
    assert absent["summary"].iloc[0] == "no row: number of records 0 against an expected 60"


def test_gaps_are_ordinary_in_a_sparse_series_unless_all_series_share_one():
    rng = np.random.default_rng(0)
    kept = (rng.random(SHAPE) < 0.8) & (np.arange(DAYS) != DAYS - 3)
    found = judged(numbers(rng.normal(size=SHAPE))[kept.ravel()])
    absent = found[found["summary"] == "no row"]
    assert absent[absent["is_alert"]].index.unique("t").tolist() == [START + pd.Timedelta(days=67)]


def test_an_old_reference_reports_no_rows_in_between_and_an_empty_table_the_next():
    table = numbers(np.random.default_rng(0).normal(size=(1, DAYS)))
    assert table[-2:].sym.alerts(table[:40]).index.equals(table.index[-2:])
    found = table[:0].sym.alerts(table[:40])
    assert found.index.equals(table.index[40:41]) and found["is_alert"].all()


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-10-25", periods=60, freq="h", tz="Europe/Paris"),
        pd.bdate_range("2024", periods=60),
        pd.date_range("2020", periods=60, freq="ME"),
        pd.period_range("2020", periods=60, freq="Q"),
        pd.Index(pd.date_range("2024", periods=60).date),
        pd.RangeIndex(1960, 2020),
    ],
    ids=lambda times: str(times.dtype),
)
def test_every_kind_of_time(times):
    values = pd.Series(np.random.default_rng(0).normal(size=60), times)
    values.iloc[-2] = 50
    found = values.iloc[-8:].drop(times[-4]).sym.alerts(values.iloc[:-8])
    assert found.index.equals(times[-8:]) and found.index[found["is_alert"]].equals(times[[-4, -2]])


def test_the_order_of_rows_and_levels_and_new_rows_in_the_history_change_nothing(monkeypatch):
    monkeypatch.setattr(schedule, "_STEPS_PER_BATCH", 600)
    table = INCIDENTS["level: median"](np.random.default_rng(0))
    wanted = judged(table)
    new = table.loc[wanted.index].sample(frac=1, random_state=0).swaplevel()
    found = new.sym.alerts(table.sample(frac=1, random_state=1))
    assert found.index.equals(new.index)
    pd.testing.assert_frame_equal(found.swaplevel().sort_index(), wanted)


@pytest.mark.parametrize("moved", [0, 20])
def test_other_bins_alone_are_no_alert(moved):
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"step": np.arange(30).repeat(500), "x": rng.choice([12, 31], 15_000)})
    is_new = records["step"] == 29
    records["x"] += moved * is_new
    history, new = (
        pds.to_symbolic(records[rows], {"x": pds.as_histogram(bins=edges)}, by="step")
        for rows, edges in [(~is_new, [0, 15, 30, 60]), (is_new, [5, 25, 35, 55])]
    )
    assert new.sym.alerts(history)["is_alert"].item() == bool(moved)


def test_bins_that_only_reach_further_cost_no_power():
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"step": np.arange(61).repeat(100), "x": rng.normal(size=6_100)})
    is_new = records["step"] == 60
    records.loc[records.index[-20:], "x"] = 9  # too few for Kolmogorov and Smirnov's test
    history = pds.to_symbolic(records[~is_new], by="step")
    new = pds.to_symbolic(records[is_new], by="step", like=history)
    assert new.sym.alerts(history, false_alarms=1e-5)["is_alert"].item()


def test_columns_without_noise_and_those_left_out():
    frame = pd.DataFrame(
        {
            "day": pd.date_range(START, periods=40),
            "row_id": np.arange(40),
            "steady": [0.1] * 37 + [0.2, 0.1, 0.1],
            "version": ["old"] * 38 + ["new", "old"],
            "members": pds.set_array([["a", "b"]] * 39 + [["a"]]),
            "blank": pds.histogram_array([0, 1], [[0]] * 40),
        }
    )
    found = frame[36:].assign(extra=1).sym.alerts(frame[:36], on="day")
    assert found["column"].tolist()[1:] == ["steady", "version", "members"]
    assert found["summary"].iloc[[0, 3]].tolist() == [
        "nothing unusual",
        "share of b 0% against an expected 100%",
    ]
    assert set(found.attrs["left_out"]) == {"row_id", "extra"}


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        (slice(0, 9), {"false_alarms": 0}, "false_alarms"),
        (slice(0, 9), {"min_shift": -1}, "min_shift"),
        (slice(0, 9), {"season": 0}, "season"),
        (slice(0, 1), {}, "longer history"),
        (slice(0, 0), {}, "longer history"),
        (slice(10, 20), {}, "no row before"),
    ],
)
def test_bad_input(history, options, message):
    table = numbers(np.arange(20.0))
    with pytest.raises(ValueError, match=message):
        table[9:10].sym.alerts(table[history], **options)


def test_other_levels_are_refused():
    table = numbers(np.arange(20.0))
    with pytest.raises(ValueError, match="same columns"):
        table[10:].loc[0].sym.alerts(table[:10])


def test_the_fan_chart_marks_the_alerts():
    plt = pytest.importorskip("matplotlib.pyplot")
    means = np.zeros((2, 30))
    means[1, -2] = 5
    table = daily(np.random.default_rng(0), means)
    axes = table.sym.plot(marks=judged(table, 5))
    texts = [[text.get_text() for text in panel.texts] for panel in axes]
    plt.close(axes[0].figure)
    assert ["1" in each for each in texts] == [False, True]
