"""Every form of groupby gives the index, order and totals of pandas' own `sum`."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdsymbolic import to_symbolic
from pdsymbolic.aggregate import numbering
from pdsymbolic.aggregate.drivers import grouped
from pdsymbolic.runtime.threads import using_threads
from tests.aggregate.records import people

FRAME = people(300).assign(sparse=lambda f: f["town"] * 10**12, share=lambda f: f["income"] // 1e5)
KEYS = [
    "town",
    "region",
    "band",
    "owner",
    "sparse",
    "share",
    ["band"],
    ["region", "band"],
    ["band", "town", "owner"],
]


def assert_sums_like_pandas(make):
    ours = to_symbolic(make(), {"age": "sum"})
    expected = make()[["age"]].sum()
    pd.testing.assert_frame_equal(ours.fillna({"age": 0}).astype({"age": "int64"}), expected)


@pytest.mark.parametrize("own_coding", [False, True])
@pytest.mark.parametrize("keys", KEYS, ids=str)
def test_keys_and_options(keys, own_coding, monkeypatch):
    monkeypatch.setattr(grouped, "_WORTH_OWN_CODING", 0 if own_coding else np.inf)
    for flags in product([True, False], repeat=4):
        options = dict(zip(["sort", "dropna", "observed", "as_index"], flags, strict=True))
        misnumbered = isinstance(keys, list) and len(keys) > 1 and not (flags[0] or flags[2])
        if misnumbered and pd.__version__ < "3":
            with pytest.raises(ValueError, match="observed=True"):
                to_symbolic(FRAME.groupby(keys, **options))
        else:
            assert_sums_like_pandas(lambda options=options: FRAME.groupby(keys, **options))


TIMED = FRAME.dropna(subset="moved")


@pytest.mark.parametrize(
    "make",
    [
        lambda: FRAME.set_index(["town", "region"]).groupby(level=1),
        lambda: FRAME.set_index(["town", "region"]).groupby(["region", "owner"]),
        lambda: FRAME.groupby(FRAME["age"] // 10),
        lambda: FRAME.groupby(FRAME["town"]),
        lambda: FRAME.groupby([FRAME["age"].to_numpy() % 2, "town"]),
        lambda: FRAME.groupby(lambda label: label % 3),
        lambda: FRAME.set_axis([0] * len(FRAME)).groupby("town"),
        lambda: FRAME.groupby(pd.Grouper(key="moved", freq="3D")),
        lambda: TIMED.groupby(["owner", pd.Grouper(key="moved", freq="YS")]),
        lambda: TIMED.set_index("moved").resample("2D"),
        lambda: FRAME.set_index("moved").resample("MS"),
        lambda: FRAME.resample("QS", on="moved"),
        lambda: FRAME[:0].groupby("town"),
        lambda: FRAME[:0].groupby(["town", "region"]),
        lambda: FRAME[:0].groupby("band", observed=False),
    ],
)
def test_other_forms(make, monkeypatch):
    monkeypatch.setattr(grouped, "_WORTH_OWN_CODING", 1)
    assert_sums_like_pandas(make)


def test_selections():
    groups = FRAME.groupby("town")
    whole = to_symbolic(groups, weights="weight")
    assert "town" not in whole
    pd.testing.assert_frame_equal(
        to_symbolic(groups[["age", "band"]], weights="weight"), whole[["age", "band"]]
    )
    pd.testing.assert_frame_equal(to_symbolic(groups["age"]), to_symbolic(groups)[["age"]])
    with pytest.raises(ValueError, match="select a list"):
        to_symbolic(groups["age"], weights="weight")
    by_year = TIMED.resample("YS", on="moved")
    assert to_symbolic(by_year["age"], "sum")["age"].tolist() == by_year["age"].sum().tolist()
    with pytest.raises(TypeError, match="Grouper"):
        to_symbolic(TIMED.set_index("moved").groupby("town").resample("YS"))


def test_column_names_of_any_type():
    frame = FRAME[["town", "age", "weight"]]
    expected = to_symbolic(frame, by="town", weights="weight")["age"].tolist()
    assert to_symbolic(frame.set_axis([1, 2, 0], axis=1), by=1, weights=0)[2].tolist() == expected
    nested = frame.set_axis(pd.MultiIndex.from_product([["a"], ["g", "x", "w"]]), axis=1)
    assert (
        to_symbolic(nested.groupby(("a", "g")), weights=("a", "w"))["a", "x"].tolist() == expected
    )
    with pytest.raises(ValueError, match="several columns are named 'age'"):
        to_symbolic(FRAME[["town", "age", "age"]], by="town")


def test_threads_change_nothing():
    frame = people(400_000).assign(weight=lambda f: f["weight"] / 7)
    single, several = (to_symbolic(frame, by="town", weights="weight", n_jobs=n) for n in (1, 4))
    assert single.equals(several)


def assert_numbers_like_pandas(texts, chunks):
    with using_threads(3):
        codes, count = numbering.number_values(pa.chunked_array(chunks, pa.large_string()))
    same = {}
    assert all(same.setdefault(text, code) == code for text, code in zip(texts, codes, strict=True))
    assert len(set(same.values())) == len(same)
    assert same.get(None, -1) == -1
    assert max(codes, default=-1) < count


@given(
    st.lists(
        st.none() | st.text("a\0é", max_size=3).map(lambda s: s * 5) | st.text("ab", max_size=20)
    )
)
def test_strings_of_every_length(texts):
    middles = [text and f"the same head{text}the same tail" for text in texts]
    assert_numbers_like_pandas(
        texts + middles, [pa.array(["x", *texts], pa.large_string())[1:], middles]
    )


def test_many_strings_on_several_threads():
    texts = [f"key {k}" for k in np.random.default_rng(0).integers(0, 90_000, 600_000)]
    assert_numbers_like_pandas(texts, [texts[:100_000], texts[100_000:]])


@pytest.mark.parametrize("key", ["town", "region", "band"])
@pytest.mark.parametrize("observed", [False, True])
def test_a_key_that_is_replaced_after_grouping(key, observed, monkeypatch):
    monkeypatch.setattr(grouped, "_WORTH_OWN_CODING", 0)
    frame = FRAME.copy()
    groups = frame.groupby(key, observed=observed)
    frame[key] = 7
    assert_sums_like_pandas(lambda: groups)
