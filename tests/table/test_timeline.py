import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pdsymbolic.table.timeline import Timeline, is_timeline

DAYS = pd.to_datetime(["2024-01-09", "2024-01-01", "2024-01-03", "2024-01-02"])
DATES = pd.Index(pd.array(DAYS.date, pd.ArrowDtype(pa.date32())))


@pytest.mark.parametrize(
    "index",
    [
        *(DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D"), DAYS - DAYS[0]),
        *(pd.Index(DAYS.date), DATES, pd.CategoricalIndex(DAYS), pd.MultiIndex.from_arrays([DAYS])),
    ],
)
def test_every_kind_of_time_is_put_in_order(index):
    timeline = Timeline.read(index)
    assert timeline.order.tolist() == [1, 3, 2, 0]
    assert (timeline.step, timeline.keys, len(timeline)) == (86_400, None, 1)
    assert timeline.follows.tolist() == [False, True, True, False]


def test_other_levels_tell_series_apart():
    index = pd.MultiIndex.from_arrays([["b", None, "b", None], DAYS, [7] * 4], names=list("ktj"))
    timeline = Timeline.read(index)
    assert [timeline.order[rows].tolist() for rows in timeline.slices] == [[2, 0], [1, 3]]
    assert (timeline.keys.names, timeline.keys[0], timeline.level) == (["k", "j"], ("b", 7), 1)
    np.testing.assert_array_equal(timeline.waits / 86_400, [np.nan, 6, np.nan, 1])


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (pd.Index(["2024-01-01", "2024-01-02"]), "holds no times"),
        (pd.MultiIndex.from_arrays([DAYS, DAYS]), "2 levels of times"),
        (DAYS.insert(0, pd.NaT), "1 of the rows have no time"),
        (pd.CategoricalIndex(DAYS.insert(0, pd.NaT)), "1 of the rows have no time"),
        (DAYS[[0, 1, 0]], "2024-01-09.* has several rows"),
    ],
)
def test_unclear_times_are_refused(index, message):
    assert not is_timeline(index)
    with pytest.raises(ValueError, match=message):
        Timeline.read(index)
