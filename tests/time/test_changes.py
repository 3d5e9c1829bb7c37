"""Change points on seeded series, with and without a change."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import pdsymbolic as pds
from pdsymbolic.time import evidence
from tests.time.series import START, daily, wandering

SHAPE = SERIES, DAYS = 40, 100
LATER = np.arange(DAYS) >= 55
WEEKEND = np.arange(DAYS) % 7 >= 5
ZEROS = np.zeros(SHAPE)
CATEGORIES = {"spec": "modal", "form": lambda values: np.digitize(values, [-1, 0, 0.5, 1.5])}

UNCHANGED = {
    "sampling noise": lambda rng: daily(rng, ZEROS),
    "day to day": lambda rng: daily(rng, rng.normal(0, 0.5, SHAPE), rng.lognormal(0, 0.2, SHAPE)),
    "autocorrelated": lambda rng: daily(rng, 0.5 * wandering(rng, SHAPE, 0.8)),
    "faintly autocorrelated": lambda rng: daily(rng, 0.13 * wandering(rng, SHAPE, 0.9)),
    "skewed, weekly": lambda rng: daily(
        rng, 0.4 * wandering(rng, SHAPE, 0.6) + WEEKEND, form=np.exp
    ),
    "more records": lambda rng: daily(rng, ZEROS, counts=np.where(LATER, 150, 8)),
    "shares": lambda rng: daily(rng, 0.3 * wandering(rng, SHAPE, 0.7), **CATEGORIES),
    "ranges": lambda rng: daily(rng, ZEROS, spec="interval", form=np.exp),
}
CHANGED = {
    "wider": ("spread: standard deviation rose", lambda rng: daily(rng, ZEROS, 1 + 0.4 * LATER)),
    "narrower": ("standard deviation fell", lambda rng: daily(rng, ZEROS + 1e6, 1 - 0.4 * LATER)),
    "wider, skewed": ("spread", lambda rng: daily(rng, ZEROS, 1 + 0.4 * LATER, form=np.exp)),
    "wider, while the level wanders": (
        "spread",
        lambda rng: daily(rng, 0.3 * wandering(rng, SHAPE, 0.7) + WEEKEND, 1 + 0.4 * LATER),
    ),
    "higher": (
        "level: median rose",
        lambda rng: daily(rng, ZEROS + 0.5 * LATER + 2 * WEEKEND),
    ),
    "shares": ("shares: ", lambda rng: daily(rng, ZEROS + 0.6 * LATER, **CATEGORIES)),
    "plain": ("level: mean fell", lambda rng: daily(rng, ZEROS - 0.6 * LATER, spec="mean")),
}


@pytest.mark.parametrize("case", UNCHANGED)
@pytest.mark.simulation
def test_at_most_one_unchanged_series_in_twenty_gets_a_change(case):
    found = UNCHANGED[case](np.random.default_rng(0)).sym.change_points()
    assert found["series"].nunique() <= 0.05 * SERIES


@pytest.mark.parametrize("case", CHANGED)
@pytest.mark.simulation
def test_a_change_is_placed_within_two_steps_and_named(case):
    words, make = CHANGED[case]
    found = make(np.random.default_rng(0)).sym.change_points()
    assert list(found) == ["series", "at", "column", "p_value", "summary"]
    right = found[((found["at"] - START).dt.days - 55).abs() <= 2]
    assert right["summary"].str.contains(words).sum() >= 0.95 * SERIES
    assert len(found) - len(right) <= 0.05 * SERIES
    assert found["p_value"].between(0, 0.05).all()


@pytest.mark.parametrize(
    "options",
    [{"form": np.exp}, {"spec": "modal", "form": lambda values: np.digitize(values, [0, 2, 2.5])}],
)
@pytest.mark.simulation
def test_small_samples_in_a_long_series_are_no_change(options):
    counts = np.repeat([8, 100], 180)
    table = daily(np.random.default_rng(0), np.zeros((20, 360)), counts=counts, **options)
    assert table.sym.change_points()["series"].nunique() <= 1


def test_several_changes_among_gaps_wild_days_and_missing_cells_in_any_order():
    rng = np.random.default_rng(0)
    means = np.repeat([0.0, 50, 50, 49], 60)
    means[[20, 150]] += 30
    cells = daily(rng, means, np.repeat([1, 1, 1.5, 1.5], 60))["x"].loc[0]
    cells.iloc[[5, 90, 91]] = None
    found = cells.drop(cells.index[200:207]).sample(frac=1, random_state=0).sym.change_points()
    assert np.abs((found["at"] - START).dt.days - [60, 120, 180]).max() <= 2
    assert found["summary"].str.partition(":")[0].tolist() == ["level", "spread", "level"]


@pytest.mark.parametrize("shift", [0, 2])
@pytest.mark.simulation
def test_the_hours_of_an_odd_day_are_no_change(shift):
    rng, hours = np.random.default_rng(0), np.arange(20 * 24)
    means = rng.normal(0, 0.3, (20, 20)).repeat(24, axis=1) + np.sin(hours * np.pi / 12)
    table = daily(rng, means + shift * (hours >= 250), counts=20)
    times = pd.date_range(START, periods=len(hours), freq="h")
    found = table.set_axis(table.index.set_levels(times, level="day")).sym.change_points()
    right = (found["at"] - times[250]).abs() <= pd.Timedelta("2h")
    assert (~right).sum() <= 1 and right.sum() >= 19 * bool(shift)


def test_a_few_huge_values_are_a_change_of_the_tail():
    rng, steps = np.random.default_rng(0), np.arange(100).repeat(500)
    stuck = (steps >= 60) & (rng.random(len(steps)) < 0.02)
    values = np.where(stuck, 30_000, rng.lognormal(3, 0.5, len(steps)))
    found = pds.to_symbolic(
        pd.DataFrame({"step": steps, "ms": values}), by="step"
    ).sym.change_points()
    assert found["at"].tolist() == [60] and found["summary"][0].startswith("upper tail")


@pytest.mark.parametrize("spec", ["modal", "mean"])
def test_one_rare_record_near_the_end_is_no_change(spec):
    steps = np.arange(360).repeat(20)
    records = pd.DataFrame({"step": steps, "x": np.arange(len(steps)) == 352 * 20})
    assert pds.to_symbolic(records.astype(int), {"x": spec}, by="step").sym.change_points().empty


def test_a_change_too_weak_to_report_does_not_hide_a_clear_one():
    means = np.repeat([0, 3, 0, 3, 0], 20)
    values = means + np.random.default_rng(0).normal(size=SHAPE)
    index = pd.MultiIndex.from_product([range(SERIES), pd.date_range(START, periods=DAYS)])
    found = pd.Series(values.ravel(), index).sym.change_points()
    assert ((found["at"] - START).dt.days + 2).mod(20).le(4).sum() >= 2 * SERIES


def test_columns_without_noise():
    frame = pd.DataFrame(
        {
            "steady": 0.1,
            "label": ["old"] * 15 + ["new"] * 25,
            "members": pds.set_array([["a"]] * 25 + [["a", "b"]] * 15),
            "empty": pds.set_array([[]] * 40),
            "point": pds.histogram_array([3, 3], [[1]] * 40),
            "time": pd.to_datetime(["2024-01-01"] * 30 + ["2024-02-01"] * 10),
        }
    )
    found = frame.sym.change_points()
    assert found[["at", "column"]].to_numpy().tolist() == [
        [15, "label"],
        [25, "members"],
        [30, "time"],
    ]
    assert found["summary"][1] == "members: b rose from 0% to 100%"
    assert frame["steady"].sym.change_points().dtypes.equals(found.dtypes)


def test_the_bayes_factor_equals_one_from_dense_covariances():
    rng = np.random.default_rng(0)
    slots = rng.integers(1, 3, 40).cumsum()
    step = 1.0 * (np.arange(40) >= 25)
    values = rng.normal(size=40) * (1 - 0.5 * step) + step
    precisions = rng.uniform(0.5, 2, 40)
    biases = rng.uniform(0, 0.3, 40)
    times = (slots - slots[0]) / np.ptp(slots)
    lags = abs(np.subtract.outer(slots, slots))

    def likelihood(step_variance):
        terms = []
        for persistence, size, prior in evidence._NOISES.T:
            for rise, chance in evidence._RISE_VARIANCES.items():
                effects = rise * np.outer(times, times) + step_variance * np.outer(step, step)
                noise = np.diag(1 / precisions) + size * persistence**lags
                inverse = np.linalg.inv(noise + np.outer(biases, biases) + (1 + size) * effects)
                total = inverse.sum()
                squares = values @ inverse @ values - (inverse @ values).sum() ** 2 / total
                volume = np.linalg.slogdet(inverse)[1] - np.log(total)
                terms.append(np.log(prior * chance) + (volume - 39 * np.log(squares)) / 2)
        return logsumexp(terms)

    sizes, chances = zip(*evidence._STEP_VARIANCES.items(), strict=True)
    wanted = logsumexp(list(map(likelihood, sizes)), b=chances) - likelihood(0)
    tracks = evidence.Tracks(values[None], precisions[None], slots, biases)
    steps = evidence.Steps(*np.array([[0], [0], [25], [40]]))
    assert evidence.log_factors(tracks, steps)[0] == pytest.approx(wanted)


def test_a_step_against_a_trend_is_found_and_sized():
    table = daily(np.random.default_rng(0), ZEROS[:20] + 0.02 * np.arange(DAYS) - 0.7 * LATER)
    found = table.sym.change_points()
    assert len(found) == 20 and ((found["at"] - START).dt.days - 55).abs().max() <= 1
    sides = found["summary"].str.extract(r"level: median fell from (\S+) to (\S+)").astype(float)
    assert sides.mean().tolist() == pytest.approx([1.1, 0.4], abs=0.05)


@pytest.mark.parametrize(("before", "after"), [(0, 0.8), (0.02, 0.7), (0, 1)])
def test_a_lasting_change_of_the_share_missing(before, after):
    rng = np.random.default_rng(0)
    steps = np.arange(60).repeat(50)
    lost = rng.random(len(steps)) < np.where(steps < 30, before, after)
    records = pd.DataFrame({"step": steps, "x": np.where(lost, np.nan, rng.normal(size=len(lost)))})
    found = pds.to_symbolic(records, by="step").sym.change_points()
    assert found["at"].tolist() == [30] and found["summary"][0].startswith("share missing rose")


def test_a_small_change_of_many_shares():
    edges = np.linspace(-2, 2, 40)
    table = daily(
        np.random.default_rng(0), ZEROS[:10] + 0.6 * LATER, spec="modal", form=edges.searchsorted
    )
    assert ((table.sym.change_points()["at"] - START).dt.days - 55).abs().le(2).sum() == 10


@pytest.mark.parametrize("moved", [0, 20])
def test_other_bins_alone_are_no_change(moved):
    rng = np.random.default_rng(0)
    records = pd.DataFrame({"step": np.arange(60).repeat(200), "x": rng.choice([12, 31], 12_000)})
    later = records["step"] >= 30
    records["x"] += moved * later
    parts = [
        pds.to_symbolic(part, {"x": pds.as_histogram(bins=edges)}, by="step")
        for part, edges in [(records[~later], [0, 15, 30, 60]), (records[later], [5, 25, 35, 55])]
    ]
    assert pd.concat(parts).sym.change_points()["at"].tolist() == [30] * bool(moved)


def test_ids_are_left_out_unless_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=DAYS), "row_id": np.arange(DAYS) + 5000 * LATER})
    found = frame.sym.change_points()
    assert found.empty and list(found.attrs["left_out"]) == ["row_id"] and "row_id" in repr(found)
    assert frame.sym.change_points(["row_id"])["at"].tolist() == [55]


def test_a_series_is_searched_alike_alone_and_among_others():
    rng = np.random.default_rng(0)
    table = daily(rng, np.outer([0, 0.6, 9, 0.8], LATER) + WEEKEND).sample(frac=0.8, random_state=0)
    together = table.sym.change_points()
    alone = pd.concat([table.loc[[k]].sym.change_points() for k in together["series"].unique()])
    assert len(together) == 3
    pd.testing.assert_frame_equal(together, alone.reset_index(drop=True))


@pytest.mark.parametrize("options", [{"alpha": 5}, {"min_size": 0}, {"season": "week"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        pd.Series([1.0, 2.0]).sym.change_points(**options)


def test_a_shift_of_skewed_values_is_not_called_a_change_of_their_deviation():
    flights = pds.datasets.load_flights()
    flights["dep_delay"] = flights["dep_delay"] + 5 * (flights["date"] >= "2013-08-01")
    days = pds.to_symbolic(flights, {"dep_delay": "histogram"}, by="date")
    found = days.sym.change_points().set_index("at")["summary"]
    assert "percentile rose" in found["2013-08-01"]
