"""Files that earlier releases wrote, alone and mixed in a folder with today's.

`data/day_1.parquet` is `to_symbolic(day(1), SPECS, by="shop", size="n")` as the release of layout
version 1 stored it. `data/day_2*` hold `day(2)` with `LATER_SPECS` too, from that of version 2.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pdsymbolic as pds

DATA = Path(__file__).parent / "data"
SPECS = {
    "paid": ("amount", "histogram"),
    "span": ("amount", "interval"),
    "card": "modal",
    "cards": ("card", "set"),
    "average": ("amount", "mean"),
}
LATER_SPECS = {
    "halves": ("amount", pds.as_histogram(quantiles=2)),
    "given": ("amount", pds.as_histogram([0, 50, 200])),
}


def day(number):
    amounts = (np.arange(80) * 37 + number) % 101 * (1 + number / 4)
    amounts[: 5 * number] = np.nan
    cards = np.array(["debit", "credit", "gift"])[np.arange(80) % (number + 1) % 3]
    return pd.DataFrame({"shop": ["a"] * 30 + ["b"] * 50, "amount": amounts, "card": cards})


def assert_holds(table, records):
    amounts = records.groupby("shop")["amount"]
    assert_array_equal(table["span"].sym.lower, amounts.min())
    assert_array_equal(table["span"].sym.upper, amounts.max())
    assert_allclose(table["average"], amounts.mean())
    assert_array_equal(table["n"], amounts.size())
    shares = pd.crosstab(records["shop"], records["card"], normalize="index")
    assert_allclose(table["card"].sym.proportions()[shares.columns], shares)
    assert [cell.items for cell in table["cards"]] == list(records.groupby("shop")["card"].agg(set))
    assert_allclose(table["paid"].sym.mean(), amounts.mean(), rtol=0.02)


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (pds.read_parquet, "day_2.parquet"),
        (pd.read_parquet, "day_2.parquet"),
        (pds.read_parquet, "day_2_pandas.parquet"),
        (pd.read_feather, "day_2.feather"),
    ],
)
def test_version_2_opens_whole(read, name):
    table = read(DATA / name)
    assert_holds(table, day(2))
    assert table["paid"].sym.count().tolist() == [20, 50]
    assert table["paid"].sym.missing_share().tolist() == [1 / 3, 0]


def test_version_2_is_updated_by_its_notes_and_stored_again(tmp_path):
    stored = pds.read_parquet(DATA / "day_2.parquet")
    for number in 3, 4:
        batch = pds.to_symbolic(day(number), by="shop", like=stored)
        assert batch["halves"].sym.size().tolist() == [2, 2]
        stored.sym.pool_with(batch).sym.to_parquet(tmp_path / "stored.parquet")
        stored = pds.read_parquet(tmp_path / "stored.parquet")
    assert_holds(stored, pd.concat(map(day, [2, 3, 4])))
    assert stored["given"].sym.edges.tolist() == [0, 50, 200]  # with a value on the closed top


@pytest.mark.parametrize("order", ["123", "321", "231"])
def test_a_folder_may_mix_all_versions(order, tmp_path):
    today = pds.to_symbolic(day(3), SPECS, by="shop", size="n")
    today.sym.to_parquet(tmp_path / f"{order.index('3')}.parquet")
    for number in "12":
        shutil.copy(DATA / f"day_{number}.parquet", tmp_path / f"{order.index(number)}.parquet")
    table = pds.read_parquet(tmp_path, columns=list(today))
    parts = {number: table[2 * place : 2 * place + 2] for place, number in enumerate(order)}
    for number, part in parts.items():
        assert_holds(part, day(int(number)))
    assert parts["1"]["paid"].sym.count().isna().all()
    assert parts["3"].equals(today)
    counted = pd.concat([parts["2"], parts["3"]])
    assert_holds(counted.sym.pool("shop"), pd.concat([day(2), day(3)]))


@pytest.mark.filterwarnings("ignore:Extension type 'pdsymbolic")
def test_polars_reaches_the_fields(tmp_path):
    pds.to_symbolic(day(3), SPECS, by="shop").sym.to_parquet(tmp_path / "day.parquet")
    fields = pl.read_parquet(tmp_path / "day.parquet")["paid"].ext.storage()
    assert fields.struct.field("maximum").to_list() == list(day(3).groupby("shop")["amount"].max())
