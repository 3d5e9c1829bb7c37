"""Reading a frame: what plain columns mean, weights, and new rows."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pdsymbolic as pds
from pdsymbolic.table import Table
from pdsymbolic.table.plain import meaning_of

RANKS = pd.Series(pd.Categorical(["high", None, "low"], ["low", "mid", "high"], ordered=True))
ARROW_RANKS = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(RANKS)))
TIMES = pd.Series(pd.date_range("2020-01-01", periods=3, tz="UTC"))


@pytest.mark.parametrize(
    ("values", "meaning", "content"),
    [
        (pd.Series([1, None], dtype="Int64"), "number", "number"),
        (pd.Series([Decimal(1), None]), "number", "number"),
        (pd.Series([Decimal(1)], dtype=pd.ArrowDtype(pa.decimal128(5, 1))), "number", "number"),
        (pd.Series([dt.timedelta(1), None], dtype=object), "time", "number"),
        (pd.Series([dt.date(2020, 1, 1), None]), "time", "number"),
        (pd.Series([True, None]), "flag", "label"),
        (pd.Series([1, 2], dtype="category"), "label", "label"),
        (pd.Series(["a", 1]), "label", "label"),
        (RANKS, "rank", "number"),
        (ARROW_RANKS, "rank", "number"),
        (pd.Series(pd.interval_range(0, 2)), "interval", "interval"),
        (pd.Series(pds.set_array([{"a"}])).astype(object), "set", "set"),
    ],
)
def test_what_a_column_means(values, meaning, content):
    assert meaning_of(values) == meaning
    assert Table.read(values.to_frame()).columns[0].content == content


@pytest.mark.parametrize("values", [RANKS, ARROW_RANKS])
def test_ranks_keep_their_labels(values):
    (column,) = Table.read(values.to_frame()).columns
    np.testing.assert_allclose(column.cells.numbers()[0], [2 / 3, np.nan, 0])
    assert column.labels().equals(pds.modal_array([{"high": 1}, None, {"low": 1}]))


def test_weights_are_a_name_an_array_or_an_aligned_series():
    frame = pd.DataFrame({"x": [1.0, 99.0, 3.0], "w": [1, 0, 3]}, index=list("abc"))
    for weights in "w", [1, 0, 3], (1, 0, 3), frame["w"][::-1]:
        table = Table.read(frame if isinstance(weights, str) else frame[["x"]], weights=weights)
        assert table.names.tolist() == ["x"]
        assert table.shares.tolist() == [0.25, 0, 0.75]
        assert table.counted.index.tolist() == ["a", "c"]
        assert (table.columns[0].low, table.columns[0].span) == (1, 2)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "rows 1 are negative"),
        (pd.Series([1.0], [0]), "rows 1 are negative, missing"),
        (pd.Series([1, 1], [0, 0]), "repeat"),
        ([1], "2 rows but 1 weights"),
        ([0, 0], "every weight is 0"),
        (["a", "b"], "plain number"),
        (pd.to_timedelta([1, 2]), "plain number"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Table.read(pd.DataFrame({"x": [1, 2]}), weights=weights)


@pytest.mark.parametrize("as_labels", [(), ("x",)])
def test_new_times_may_have_another_zone_or_unit_but_not_none(as_labels):
    table = Table.read(pd.DataFrame({"x": TIMES}), as_labels=as_labels)
    moved = table.place(pd.DataFrame({"x": TIMES.dt.tz_convert("Asia/Tokyo").dt.as_unit("s")}))
    cells = table.followed_by(moved).columns[0].cells
    assert cells[:3].equals(cells[3:])
    with pytest.raises(TypeError, match=r"column 'x'.*tz_localize"):
        table.place(pd.DataFrame({"x": TIMES.dt.tz_localize(None)}))


def test_new_categories_of_another_type_are_refused():
    frame = pd.DataFrame({"x": pd.Categorical([1, 2, 1]), "y": pds.set_array([{1}, {2}, {1, 2}])})
    for fitted in frame.sym.cluster(2, "kmeans").predict, frame.sym.pca(1, "wasserstein").transform:
        assert fitted(frame.assign(x=[1.0, 2.0, 1.0])).equals(fitted(frame))
        for changed in {"x": ["1", "2", "1"]}, {"y": pds.set_array([{"1"}] * 3)}:
            with pytest.raises(TypeError, match="int64 when fitted but str now"):
                fitted(frame.assign(**changed))
