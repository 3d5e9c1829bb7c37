import matplotlib.dates as mdates
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from tests.plot.drawn import extents, notes, part, rendered, row_labels

DAYS = pd.date_range("2024-03-28", periods=8, name="day")
START = mdates.date2num(DAYS[0])


def rising(index):
    """Step `k` is uniform from `k` to `k + 20`."""
    edges = np.arange(len(index))[:, None] + [0, 20]
    return pd.Series(pds.histogram_array(list(edges), [[1]] * len(index)), index, name="x")


def spans(ax, gid):
    """For each band: the left, bottom, right and top of each unbroken piece."""
    bands = [child for child in ax.collections if child.get_gid() == gid]
    return [np.array([p.get_extents().extents for p in band.get_paths()]) for band in bands]


def test_a_fan_has_the_quantiles_in_time_order_and_breaks_at_gaps():
    column = rising(DAYS).drop(DAYS[2:4])
    column.iloc[4] = None
    ax = column.sample(frac=1, random_state=0).sym.plot()
    outer, _, inner = (each - [START, 0, START, 0] for each in spans(ax, "band"))
    assert_allclose(outer, [[-0.5, 1, 1.5, 20], [3.5, 5, 5.5, 24], [6.5, 8, 7.5, 26]], atol=1e-6)
    assert_allclose(inner[0], [-0.5, 5, 1.5, 16], atol=1e-6)
    medians = part(ax, "middle").get_ydata()
    assert_allclose(medians[~np.isnan(medians)][::2], [10, 11, 14, 15, 17])
    assert {"Apr", "median", "x"} <= set(rendered(ax))


@pytest.mark.parametrize(
    "index",
    [
        DAYS.tz_localize("Europe/Paris"),
        pd.period_range("2024-01", periods=8, freq="M"),
        DAYS - DAYS[0],
    ],
)
def test_summer_time_and_months_make_no_gaps(index):
    assert len(spans(rising(index).sym.plot(marks=index[[2]]), "band")[0]) == 1


def test_shares_stack_and_members_have_lanes():
    cells = pds.modal_array([{"a": 1, "b": 3}, {"a": 1, "b": 1}])
    shares, members = pd.DataFrame(
        {"m": cells, "s": pds.set_array([["a"], ["b"]])}, DAYS[:2]
    ).sym.plot()
    assert_allclose([each[0, 1::2] for each in spans(shares, "share")], [[0, 0.5], [0.25, 1]])
    assert_allclose(extents(members, "members")[:, 0] - START, [-0.5, 0.5], atol=1e-6)
    assert row_labels(members) == ["a", "b"]


def test_each_series_has_a_panel_on_the_same_axes_with_its_own_marks():
    column = rising(pd.MultiIndex.from_product([DAYS, ["north", "south"]], names=["day", "site"]))
    marks = pd.DataFrame(
        {"site": "south", "at": DAYS[[3, 5]], "column": ["x", "y"], "summary": "$5 to $9"}
    )
    north, south = column.sym.plot(marks=marks.set_index("site"))
    assert [north.get_title(), south.get_title()] == ["north: x", "south: x"]
    assert north.get_ylim() == south.get_ylim()
    assert not part(north, "marks").get_paths()
    assert_allclose(extents(south, "marks")[:, 0], [START + 3])
    assert "(1) 2024-03-31: $5 to $9" in rendered(south)


def test_too_many_series_are_owned_up_to():
    axes = rising(pd.MultiIndex.from_product([range(40), DAYS[:2]])).sym.plot()
    assert len(axes) == 12 and "the first 12 of 40 series" in notes(axes[-1])


@pytest.mark.parametrize(
    "at", ["2024-03-30", pd.Timestamp("2024-03-30"), pd.Timestamp("2024-03-29 15:00Z")]
)
def test_marks_are_on_the_clock_of_the_index(at):
    ax = rising(DAYS.tz_localize("Asia/Tokyo")).sym.plot(marks={at: "here"})
    assert_allclose(extents(ax, "marks")[:, 0] - START, [2 - 9 / 24])


def test_a_forecast_continues_the_fan():
    column = rising(DAYS)
    ax = column[:6].sym.plot(forecast=column[6:], marks=[])
    assert_allclose(part(ax, "forecast").get_x() - START, 5.5)
    assert_allclose(spans(ax, "band")[0][:, 3], [26])


def test_a_long_series_is_pooled():
    ax = rising(pd.date_range("2024", periods=4000, freq="h")).sym.plot()
    assert notes(ax) == "every 4 steps are pooled"
    assert_allclose(part(ax, "middle").get_ydata()[::2], np.arange(1000) * 4 + 11.5)


def test_rows_stay_rows_where_time_is_unclear_or_unwanted():
    for ax in rising(DAYS[[0, 0, 1]]).sym.plot(), rising(DAYS[:3]).sym.plot(time=False):
        assert len(row_labels(ax)) == 3
    with pytest.raises(ValueError, match=r"2024-03-28.*several rows"):
        rising(DAYS[[0, 0, 1]]).sym.plot(time=True)
    with pytest.raises(ValueError, match="holds no times"):
        rising(range(3)).sym.plot(marks=[1])
    with pytest.raises(TypeError, match="marks= must hold times"):
        rising(DAYS).sym.plot(marks=[1])
    with pytest.raises(ValueError, match="leave one out"):
        rising(DAYS).sym.plot(sort=True, time=True)
