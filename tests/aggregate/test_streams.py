"""Files and Arrow streams give what pandas gives, however they are batched."""

import gzip

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.aggregate.drivers import csv_files, streamed
from pdsymbolic.aggregate.states import categories
from tests.aggregate.records import assert_same, people

FRAME = people().astype({"moved": "datetime64[us]"})
OPTIONS = {"weights": "weight", "size": "n"}
PLAIN = FRAME.astype({"band": object})


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(streamed, "_MOST_ROWS", 400)
    monkeypatch.setattr(csv_files, "_BLOCK", 5000)


@pytest.mark.parametrize("by", ["town", "region", "band", ["band", "region", "owner"]], ids=str)
@pytest.mark.parametrize("dense_cells", [0, 10**6])
def test_parquet(by, dense_cells, tmp_path, monkeypatch):
    monkeypatch.setattr(categories, "_DENSE_CELLS", dense_cells)
    for number, part in enumerate([FRAME[:5], FRAME[:0], FRAME[5:]]):
        part.to_parquet(tmp_path / f"{number}.parquet", row_group_size=700)
    (tmp_path / "_SUCCESS").touch()
    for specs in None, {"age": "modal", "income": "mean", "ages": ("age", "interval")}:
        ours, expected = (to_symbolic(data, specs, by=by, **OPTIONS) for data in (tmp_path, FRAME))
        assert_same(ours, expected)
        pd.testing.assert_index_equal(ours.index, expected.index, exact=False)


def test_a_stored_index_is_no_feature_and_ordered_keys_stay_ordered(tmp_path):
    frame = FRAME.assign(band=lambda f: f["band"].cat.as_ordered()).sample(frac=1, random_state=0)
    frame.rename_axis("id").to_parquet(tmp_path / "x.parquet")
    result = to_symbolic(tmp_path / "x.parquet", by="band")
    assert "id" not in result
    assert result.index.dtype == frame["band"].dtype


def test_partitioned_folders_and_files_whose_types_differ(tmp_path):
    for town, part in PLAIN.groupby("town"):
        (tmp_path / f"town={town}").mkdir()
        part = part.drop(columns="town").astype({"age": float if town % 2 else "int8"})
        part.to_parquet(tmp_path / f"town={town}" / "part.parquet")
    assert_same(
        to_symbolic(tmp_path, by="town", **OPTIONS), to_symbolic(PLAIN, by="town", **OPTIONS)
    )


@pytest.mark.parametrize(
    "open_stream",
    [
        lambda table: table,
        lambda table: table.to_reader(max_chunksize=7),
        lambda table: ds.dataset(table),
        lambda table: pl.from_arrow(table),
        lambda table: pl.from_arrow(table).lazy(),
        lambda table: duckdb.from_arrow(table),
    ],
)
def test_arrow_streams(open_stream):
    table = pa.Table.from_pandas(PLAIN, preserve_index=False)
    expected = to_symbolic(PLAIN, by="region", **OPTIONS)
    assert_same(to_symbolic(open_stream(table), by="region", **OPTIONS), expected)


def test_symbolic_files_roll_up(tmp_path):
    counties = to_symbolic(FRAME, by=["town", "age"], **OPTIONS).reset_index("town")
    counties.to_parquet(tmp_path / "counties.parquet", index=False)
    options = {"by": "town", "weights": "n", "size": "n"}
    assert_same(
        to_symbolic(tmp_path / "counties.parquet", **options), to_symbolic(counties, **options)
    )


TEXT = PLAIN.drop(columns="moved").assign(income=lambda f: f["income"] / 4)


@pytest.mark.parametrize(
    "save",
    [
        lambda: TEXT.to_csv(),
        lambda: TEXT.to_csv(index=False).replace(",north", ", north "),
        lambda: TEXT.to_csv(sep=";", decimal=",", index=False),
        lambda: TEXT.to_csv(sep="\t", lineterminator="\r\n", index=False),
        lambda: "\ufeff" + TEXT.to_csv(index=False),
        lambda: "People, 2020\n\n" + TEXT.to_csv(index=False) + ",,,,,,\n \n\n",
    ],
)
@pytest.mark.parametrize("name", ["people.csv", "PEOPLE.CSV.gz"])
def test_csv_as_people_save_it(save, name, tmp_path):
    content = save().encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert_same(
        to_symbolic(tmp_path, by="town", **OPTIONS), to_symbolic(TEXT, by="town", **OPTIONS)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"g;x\na;1,234\n", "column 'x'.*decimal or a thousands mark"),
        (b"g;x\na;1.234,5\n", "column 'x'.*decimal or a thousands mark"),
        (b'g,x\na,"1,5"\n', "column 'x'.*decimal or a thousands mark"),
        (b"g,x\n\xe9,1\n", "column 'g' is not UTF-8"),
        (b"g,x\na,31.12.2020\n", "column 'x' has '31.12.2020', a date"),
        (b"g,x\n" + b"a,1\n" * 9 + b"a,#DIV/0!\n", "column 'x' has '#DIV/0!', among its numbers"),
        (b"G,x\na,1\n", "spelling and case"),
        (b"g,x\na,1,2\n", "Expected 2 columns"),
    ],
)
def test_unclear_csv(content, message, tmp_path):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises((ValueError, KeyError), match=message):
        to_symbolic(tmp_path / "x.csv", by="g")


def test_csv_whose_later_rows_are_not_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_files, "_SAMPLE", 64)
    (tmp_path / "x.csv").write_text("g,x,y\n" + "a,1,\n" * 99 + "a,1.5,2\n")
    assert to_symbolic(tmp_path / "x.csv", "sum", by="g").loc["a"].tolist() == [100.5, 2]


def test_csv_blocks_never_cut_a_field(tmp_path):
    frame = pd.DataFrame({"g": ['a "long"\nname,\nin lines', "b"] * 2000, "x": range(4000)})
    frame.to_csv(tmp_path / "x.csv", index=False)
    assert_same(to_symbolic(tmp_path / "x.csv", by="g"), to_symbolic(frame, by="g"))


def test_dates_stay_dates(tmp_path):
    (tmp_path / "x.csv").write_text("g,day\na,2020-03-01\na,\na,2020-01-02\n")
    table = pa.table({"g": ["a"] * 3, "day": pa.array([18322, None, 18263], pa.date32())})
    expected = pds.IntervalValue(pd.Timestamp("2020-01-02"), pd.Timestamp("2020-03-01"))
    for source in tmp_path / "x.csv", table, table.to_pandas(types_mapper=pd.ArrowDtype):
        assert to_symbolic(source, by="g").loc["a", "day"] == expected


def test_only_the_needed_columns_are_read(tmp_path, capsys):
    pd.DataFrame({"g": [1], "x": [2], "lists": [np.arange(3)]}).to_parquet(tmp_path / "x.parquet")
    result = to_symbolic(str(tmp_path / "*.parquet"), {"x": "interval"}, by="g", progress=True)
    assert result.loc[1, "x"] == pds.IntervalValue(2, 2)
    assert "aggregating" in capsys.readouterr().err


def test_refusals(tmp_path):
    with pytest.raises(ValueError, match=r"'age'.*shared bins.*Dask"):
        to_symbolic(pa.table(FRAME), {"age": pds.as_histogram(quantiles=4)}, by="town")
    with pytest.raises(FileNotFoundError, match="no Parquet or CSV file"):
        to_symbolic(tmp_path / "absent.csv", by="town")
    with pytest.raises(TypeError, match="cannot read records from dict"):
        to_symbolic({}, by="town")
    with pytest.raises(KeyError, match="by= names 'city'"):
        to_symbolic(pa.table(FRAME), by="city")
