"""Strategies for columns whose text is awkward to write."""

import datetime

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import pdsymbolic as pds

AWKWARD = ["1", "1.0", "007", "True", "NA", "", " a", "a ", "a,b", "a;b", "{", "}", "[0, 1)", '"']
AWKWARD += ["=1+1", "-a", "'=a", "'s", "2020-01-01", "a\nb", "a\r", "\\", "$I", "x <str>", "1,5"]
texts = st.sampled_from(AWKWARD) | st.text(
    st.characters(codec="utf-8", min_codepoint=1), max_size=4
)
numbers = st.floats(-1e300, 1e300) | st.integers(-3, 3).map(float)
times = st.datetimes(datetime.datetime(1800, 1, 1), datetime.datetime(2200, 1, 1))
durations = st.integers(-(10**17), 10**17).map(pd.Timedelta)
masses = st.floats(1e-9, 1e9) | st.just(1.0)
category_types = st.sampled_from(
    [
        texts,
        texts,
        st.integers(0, 3),
        st.integers(-(2**63), 2**63 - 1),
        numbers,
        st.booleans(),
        times.map(datetime.datetime.date),
        times,
        durations,
        st.sampled_from([1, "1", 2.5, "a", False, "False"]),
    ]
)


def rows(cells, n):
    return st.lists(st.none() | cells | cells, min_size=n, max_size=n)


def _pairs(values):
    return st.lists(values, min_size=2, max_size=2).map(sorted)


def intervals(n, values=numbers):
    return rows(_pairs(values), n).map(pds.IntervalArray.from_cells)


def time_intervals(n):
    zoned = times.map(lambda time: pd.Timestamp(time, tz="UTC").tz_convert("Europe/Oslo"))
    return st.one_of(intervals(n, values) for values in (times, zoned, durations))


@st.composite
def histograms(draw, n, shared=False):
    grids = st.lists(numbers, min_size=2, max_size=4).map(sorted)
    edges = [draw(grids)] * n if shared else [draw(grids) for _ in range(n)]
    counts = [[draw(masses | st.just(0.0)) for _ in grid[1:]] for grid in edges]
    return pds.histogram_array(edges, counts)


def categorised(n):
    def columns(names):
        modal = rows(st.dictionaries(names, masses, max_size=3), n).map(pds.modal_array)
        return modal | rows(st.lists(names, max_size=3), n).map(pds.set_array)

    return category_types.flatmap(columns)


def symbolic(n):
    return intervals(n) | time_intervals(n) | histograms(n) | categorised(n) | categorised(n)


def _typed(values, dtype, n):
    return rows(values, n).map(lambda items: pd.array(items, dtype=dtype))


def _texts(n):
    usual = pd.Series(["text"]).dtype
    return rows(texts, n).map(
        lambda items: pd.Series([np.nan if item is None else item for item in items], dtype=usual)
    )


def numeric(n):
    whole = st.lists(st.integers(-(2**63), 2**63 - 1), min_size=n, max_size=n)
    return st.one_of(
        rows(numbers, n).map(lambda items: np.array(items, float)),
        whole.map(lambda items: np.array(items, np.int64)),
        _typed(st.integers(0, 9), "Int8", n),
    )


def plain(n):
    return st.one_of(
        numeric(n),
        _texts(n),
        _typed(texts, "string", n),
        _typed(st.booleans(), "boolean", n),
        _typed(times, "datetime64[us]", n),
        _typed(durations, "timedelta64[ns]", n),
        rows(st.sampled_from(AWKWARD), n).map(lambda items: pd.Categorical(items, AWKWARD, True)),
    )


@st.composite
def frames(draw, columns):
    """Frames whose columns come from `columns(n)`, with any names and row labels."""
    n = draw(st.integers(0, 4))
    names = draw(st.lists(texts, min_size=1, max_size=3, unique=True))
    frame = pd.DataFrame({name: draw(columns(n)) for name in names})
    if draw(st.booleans()):
        labels = draw(_texts(n) | numeric(n))
        frame.index = pd.Index(labels, dtype=labels.dtype, name=draw(st.none() | texts))
    return frame


def assert_same(actual, expected):
    """The same labels, types and cells, to the last bit."""
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
