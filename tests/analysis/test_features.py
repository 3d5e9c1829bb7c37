import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    amounts = np.where(rng.random(3000) < 0.1, np.nan, rng.gamma(4, 10, 3000))
    shops = np.char.add("s", rng.zipf(1.3, 3000).clip(max=300).astype(str))
    return pd.DataFrame({"who": rng.integers(0, 6, 3000), "amount": amounts, "shop": shops})


def test_the_numbers_are_those_of_the_records(sales):
    found = pds.to_symbolic(sales, by="who", size="n").sym.summary()
    amounts = sales.groupby("who")["amount"]
    assert_allclose(found["n"], amounts.size())
    assert_allclose(found["amount_count"], amounts.count())
    assert_allclose(found["amount_missing"], 1 - amounts.count() / amounts.size())
    assert_allclose(found[["amount_min", "amount_max"]], amounts.agg(["min", "max"]))
    assert_allclose(found["amount_mean"], amounts.mean(), rtol=0.01)
    assert_allclose(found["amount_std"], amounts.std(), rtol=0.05)
    quantiles = amounts.quantile([0.1, 0.5, 0.9]).unstack()
    assert_allclose(found[["amount_q10", "amount_median", "amount_q90"]], quantiles, rtol=0.05)
    assert_allclose(found["shop=s2"], sales["shop"].eq("s2").groupby(sales["who"]).mean())


def test_rare_categories_are_gathered(sales):
    table = pds.to_symbolic(sales[["who", "shop"]], by="who")
    shares = table.sym.summary(top=2).filter(like="=")
    assert list(shares) == ["shop=s1", "shop=s300", "shop=(other)"]
    assert_allclose(shares.sum(axis=1), 1)
    assert table.sym.summary().shape[1] == 2 + 25 + 1
    assert table.sym.summary(top=None).shape[1] == 2 + sales["shop"].nunique()
    with pytest.raises(ValueError, match="top must be"):
        table.sym.summary(top=0)


def test_a_profile_is_plain_floats_under_text_names(sales):
    found = pds.to_symbolic(sales, by="who").sym.cluster(2).profile().sym.summary()
    assert (found.dtypes == np.float64).all()
    assert all(type(name) is str for name in found)
    assert found["shop_count"].sum() == len(sales)


def test_an_empty_group_counts_zero():
    records = pd.DataFrame({"g": [0, 0, 1], "x": [1.0, 3.0, np.nan], "c": ["a", "b", None]})
    empty = pds.to_symbolic(records, by="g").sym.summary().loc[1].dropna()
    assert empty.to_dict() == {"x_count": 0, "x_missing": 1, "c_count": 0, "c_missing": 1}


def test_other_kinds_of_column():
    noon = pd.to_datetime(["2024-06-01 12:00", "2024-06-03 12:00"])
    frame = pd.DataFrame(
        {
            ("a", 1): pds.interval_array([0, 2], [4, 3]),
            "a_1_min": [7, 8],
            "tags": pds.set_array([{"x"}, {"x", "y"}]),
            "flag": [False, True],
            "grade": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
            "wait": pd.to_timedelta([36, 12], unit="h"),
            "when": noon.tz_localize("Europe/Paris"),
        }
    )
    assert frame.sym.summary(columns=list(frame)).to_dict("list") == {
        "a_1_min": [0, 2],
        "a_1_max": [4, 3],
        "a_1_midpoint": [2, 2.5],
        "a_1_width": [4, 1],
        "a_1_min.1": [7, 8],
        "tags=x": [1, 1],
        "tags=y": [0, 1],
        "flag": [0, 1],
        "grade=low": [1, 0],
        "grade=high": [0, 1],
        "wait": [1.5, 0.5],
        "when": list(noon),
    }


def test_names_are_left_out_unless_asked_for():
    frame = pd.DataFrame({"name": list("abc"), "x": [1.0, 2.0, 4.0]})
    assert list(frame.sym.summary().attrs["left_out"]) == ["name"]
    assert list(frame.sym.summary(columns=["name"])) == ["name=a", "name=b", "name=c"]
