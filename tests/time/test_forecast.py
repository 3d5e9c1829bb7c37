"""Forecasts: their errors, their back-test, their cells and their times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.time.backtest import METHODS
from tests.time.series import daily, wandering

LEVELS = (np.arange(2000) + 0.5) / 2000


@pytest.fixture(scope="module")
def delays():
    return pds.to_symbolic(pds.datasets.load_flights(), {"dep_delay": "histogram"}, by="date")[
        "dep_delay"
    ]


def distances(first, second):
    return np.sqrt(((first - second) ** 2).mean(axis=1))


@pytest.mark.simulation
def test_flight_delays_beat_yesterday_and_the_barycenter_by_five_percent(delays):
    days = np.arange(120, 365, 2)
    forecasts = pd.concat({day: delays.iloc[:day] for day in days}).sym.forecast().droplevel(0)
    assert forecasts.index.equals(delays.index[days])
    quantiles = delays.sym.quantile(LEVELS).to_numpy()
    barycenters = quantiles.cumsum(axis=0)[days - 1] / days[:, None]
    guesses = forecasts.sym.quantile(LEVELS).to_numpy(), quantiles[days - 1], barycenters
    own, *others = (distances(guess, quantiles[days]) for guess in guesses)
    for power in 1, 2:
        errors = [np.mean(each**power) ** (1 / power) for each in (own, *others)]
        assert errors[0] <= 0.95 * min(errors[1:])


def test_the_backtest_is_what_each_method_would_have_forecast():
    rng = np.random.default_rng(0)
    values = wandering(rng, (50,), 0.6) + 3 * (np.arange(50) % 4 == 0) - 1
    values = pd.Series(values, name="x").drop([30, 41])
    table = values.sym.backtest(season=4).loc["x"]
    assert table.index.tolist() == list(METHODS)
    assert table["chosen"].idxmax() == table["error"].idxmin() == "seasonal"
    for method, line in table.iterrows():
        rows = range(len(values) - line["steps"], len(values))
        # A missing value just before the time to forecast makes that time the next one.
        pasts = {row: values.reindex(range(values.index[row])) for row in rows}
        found = pd.concat(pasts, names=["row", "t"]).sym.forecast(1, method, season=4, on="t")
        errors = abs(found.to_numpy() - values.iloc[rows].to_numpy())
        assert line["error"] == pytest.approx(np.mean(errors))
        assert line["relative"] == pytest.approx(np.mean(errors) / table["error"]["last"])
    report = values.sym.forecast(season=4).attrs["backtest"]["x"]
    assert report.startswith("seasonal") and f"{table['error']['last']:.3g} for same as" in report


def test_each_series_gets_the_method_that_suits_it():
    rng, days = np.random.default_rng(0), np.arange(300)
    means = [wandering(rng, (300,), -0.7), 2.0 * (days % 7 >= 5), rng.normal(size=300).cumsum()]
    table = daily(rng, means, counts=30)
    tested = table.sym.backtest()
    chosen = tested[tested["chosen"]]
    assert chosen.index.get_level_values("method")[:2].tolist() == ["autoregression", "seasonal"]
    assert 0.9 < chosen["relative"].iloc[2] <= 1
    week = table.sym.forecast(7)["x"].loc[1]
    assert_allclose(week.sym.mean(), 2.0 * (week.index.day_of_week >= 5), atol=0.2)


def test_steady_growth_goes_on():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(30), pd.date_range("1980", periods=40, freq="YS")])
    values = pd.Series((2 * np.arange(40) + rng.normal(0, 3, (30, 40))).ravel(), index)
    found = values.sym.forecast(10).to_numpy().reshape(30, 10)
    assert_allclose(found.mean(axis=0), 2 * np.arange(40, 50), atol=1.5)
    assert (found[:, -1] - found[:, 0] > 10).all()


def test_the_horizon_decides_the_method_and_weeks_have_a_yearly_season():
    rng = np.random.default_rng(0)
    weeks = np.arange(186)
    truth = 10 * np.sin(2 * np.pi * weeks / 52) + 2 * wandering(rng, (20, 186), 0.8)
    index = pd.MultiIndex.from_product([range(20), pd.date_range("2020", periods=160, freq="W")])
    found = pd.Series(truth[:, :160].ravel(), index).sym.forecast(26).to_numpy().reshape(20, 26)
    assert abs(found - truth[:, 160:]).mean() < abs(truth[:, 108:134] - truth[:, 160:]).mean()


def test_errors_over_a_horizon_and_the_seasonal_naive_follow_their_definitions():
    values = pd.Series(np.random.default_rng(0).normal(size=40), name="x")
    table = values.sym.backtest(steps=3, season=5).loc["x"]
    past = values.to_numpy()
    targets = np.arange(7, 37)[:, None] + [1, 2, 3]
    assert (table["steps"] == len(targets)).all()
    assert table["error"]["last"] == pytest.approx(abs(past[targets] - past[7:37, None]).mean())
    wanted = abs(past[targets] - past[targets - 5]).mean()
    assert table["error"]["seasonal_naive"] == pytest.approx(wanted)
    assert_allclose(values.sym.forecast(7, "seasonal_naive", season=5), np.resize(past[-5:], 7))


def test_the_error_of_histograms_is_their_wasserstein_distance(delays):
    line = delays.sym.backtest().loc["dep_delay", "last"]
    quantiles = delays.sym.quantile(LEVELS).to_numpy()
    wanted = distances(quantiles[1:], quantiles[:-1])[-line["steps"] :].mean()
    assert line["error"] == pytest.approx(wanted, rel=0.05)


@pytest.mark.parametrize(
    ("freq", "known"),
    [("B", 5), ("bh", 80), ("SMS", 25), (pd.offsets.CDay(weekmask="Mon Tue Wed Thu Fri Sat"), 30)],
)
def test_the_index_has_its_own_calendar(freq, known):
    times = pd.date_range("2024-01-01", periods=known + 3, freq=freq)
    assert pd.Series(1.0, times[:known]).sym.forecast(3).index.equals(times[known:])
    shops = pd.Series(1.0, pd.MultiIndex.from_product([["a"], times[:known]]))
    assert shops.sym.forecast(3).loc["a"].index.equals(times[known:])


def test_small_whole_numbers_count_on():
    steps = pd.Index(np.arange(100, 127, dtype="int8"))
    assert pd.Series(1.0, steps).sym.forecast(3).index.tolist() == [127, 128, 129]


def test_an_autoregression_returns_to_its_mean():
    values = pd.Series(wandering(np.random.default_rng(0), (3000,), 0.7))
    values.iloc[-1] = 4
    assert_allclose(values.sym.forecast(6), 4 * 0.7 ** np.arange(1, 7), atol=0.3)


def test_forecasts_are_valid_cells_even_where_a_trend_runs_out():
    falling = np.linspace(40, 1, 40)
    frame = pd.DataFrame(
        {
            "range": pds.interval_array(50 - falling, 50 + falling),
            "hist": pds.histogram_array(np.outer(falling, [0, 1, 3]), [[1, 1]] * 40),
            "modal": pds.modal_array(pd.DataFrame({"a": falling, "b": 41 - falling})),
            "set": pds.set_array([["a"]] * 10 + [["b", "c"]] * 30),
            "number": falling,
            "label": "same",
            "blank": pds.histogram_array([0, 1], [[0]] * 40),
        }
    )
    found = frame.sym.forecast(10)
    for name in "range", "hist", "modal", "set":
        assert found[name].dtype == frame[name].dtype and found[name].notna().all()
    assert (found["range"].sym.width >= 0).all() and (found["number"] >= 0).all()
    assert all(cell.edges[0] >= 0 and (np.diff(cell.edges) >= 0).all() for cell in found["hist"])
    assert all(
        min(cell.probs) > 0 and sum(cell.probs) == pytest.approx(1) for cell in found["modal"]
    )
    assert found["set"].iloc[0] == pds.SetValue(["b", "c"]) and found["blank"].isna().all()
    assert found["label"].iloc[0] == pds.ModalValue({"same": 1})


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-03-15", periods=18, tz="Europe/Paris", name="day"),
        pd.date_range("2024-03-30 12:00", periods=18, freq="h", tz="Europe/Paris"),
        pd.date_range("2024-01-01", periods=18, freq="250ms"),
        pd.bdate_range("2024-01-01", periods=17),
        *(
            pd.date_range("2023-01-01", periods=18, freq=f)
            for f in ["W", "MS", "ME", "QS", "YE", "30D", "BME"]
        ),
        *(pd.period_range("2023-01-01", periods=18, freq=f) for f in "DMY"),
        pd.Index(pd.date_range("2024-01-01", periods=18).date),
        pd.timedelta_range("1h", periods=18, freq="2D"),
        pd.Index(np.arange(1900, 1990, 5)),
    ],
    ids=lambda index: str(getattr(index, "freqstr", index.dtype)),
)
def test_the_following_times(index, gap):
    past = index[:-3].delete([4] if gap else [])
    found = pd.Series(1.0, past[::-1]).sym.forecast(3)
    assert found.index.equals(index[-3:]) and found.index.name == index.name
    assert found.tolist() == [1, 1, 1]


def test_each_series_goes_on_from_its_own_end():
    index = pd.MultiIndex.from_arrays([[1, 2, 3, 1], list("aaab")], names=["year", "shop"])
    found = pd.Series([4.0, 4, np.nan, 7], index).sym.forecast(2, on="year")
    assert found.to_dict() == {(4, "a"): 4, (5, "a"): 4, (2, "b"): 7, (3, "b"): 7}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (0, {}, "no rows"),
        (1, {}, "two rows"),
        (9, {"steps": 0}, "steps"),
        (9, {"method": "arima"}, "choose from"),
        (9, {"method": "seasonal"}, "season="),
    ],
)
def test_bad_input(delays, rows, options, message):
    with pytest.raises(ValueError, match=message):
        delays.iloc[:rows].sym.forecast(**options)


def test_changes_and_forecasts_are_drawn():
    plt = pytest.importorskip("matplotlib.pyplot")
    table = daily(np.random.default_rng(0), np.repeat([[0, 3], [0, 0]], 30, axis=1))
    axes = table.sym.plot(marks=table.sym.change_points(), forecast=table.sym.forecast(5))
    texts = [[text.get_text() for text in panel.texts] for panel in axes]
    plt.close(axes[0].figure)
    assert ["1" in own for own in texts] == [True, False]
    assert all("forecast" in own for own in texts)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024", periods=301),
        pd.date_range("2024", periods=301, freq="h"),
        pd.date_range("2000", periods=301, freq="MS"),
        pd.period_range("2024", periods=301, freq="D"),
        pd.RangeIndex(301),
    ],
)
def test_the_step_is_found_when_most_times_have_no_row(times):
    kept = np.append(np.flatnonzero(np.random.default_rng(0).random(299) < 0.35), 299)
    series = pd.Series(pds.interval_array(0 * kept, 0 * kept + 1), times[kept])
    assert series.sym.forecast().index.tolist() == [times[300]]


def test_too_many_steps_are_refused():
    with pytest.raises(MemoryError, match="ask for fewer"):
        pd.Series(pds.interval_array([0, 1], [2, 3])).sym.forecast(10**12)
