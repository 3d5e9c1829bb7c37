"""Parquet and Feather: round trips, other tools, old and new versions, and damaged files."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import pdsymbolic as pds
from pdsymbolic.arrays.arrow import VERSION, arrow_type
from pdsymbolic.io.formats.parquet import restore_columns
from tests import tables
from tests.arrays.columns import MAKERS, assert_counts, column, counted

DATA = Path(__file__).with_name("data")
ROUTES = {
    "pandas": (pd.DataFrame.to_parquet, pd.read_parquet),
    "ours": (lambda frame, path: frame.sym.to_parquet(path, row_group_size=5), pds.read_parquet),
    "ours to pandas": (lambda frame, path: frame.sym.to_parquet(path), pd.read_parquet),
    "pandas to ours": (pd.DataFrame.to_parquet, pds.read_parquet),
    "feather": (pd.DataFrame.to_feather, pd.read_feather),
}
every_route = pytest.mark.parametrize("route", ROUTES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


def everything():
    return pd.DataFrame({name: column(name) for name in MAKERS})


def with_counts(seed=0, names=("interval", "shared bins", "own bins", "modal", "set")):
    return pd.DataFrame({name: counted(name, seed=seed) for name in names})


def version_1():
    """What the files `data/version_1*` hold. Neither may ever change."""
    days = pd.to_datetime(["2020-01-01", None, "2020-03-01"]).as_unit("s")
    columns = {
        "interval": pds.interval_array([1.5, None, -2], [3, None, -2]),
        "period": pds.interval_array(days, days + np.timedelta64(1, "D")),
        "histogram": pds.histogram_array([[0, 1, 5], None, [2, 2]], [[3, 1], None, [1]]),
        "modal": pds.modal_array([{"owner": 3, "renter": 1}, None, {"renter": 1}]),
        "set": pds.set_array([[1, 2], None, []]),
    }
    return pd.DataFrame(columns, index=pd.Index(["a", "b", "c"], name="area"))


@every_route
@pytest.mark.parametrize("rows", [slice(None), slice(3, 9), slice(0), [-1, -2]])
def test_round_trip(route, rows, path):
    frame = everything()
    frame = frame[rows] if isinstance(rows, slice) else frame.reindex(rows)
    frame = frame.reset_index(drop=True)
    frame["empty sets"] = pds.set_array([[]] * len(frame))
    write, read = ROUTES[route]
    write(frame, path)
    assert_frame_equal(read(path), frame)


@every_route
def test_labels_and_category_order_survive(route, path):
    frame = tables.mixed(4).assign(m=pds.modal_array(pd.DataFrame(1, range(4), list("zab"))), n=1)
    frame.index = pd.MultiIndex.from_arrays([list("aabb"), [1, 1, 2, 3]], names=["k", None])
    frame.columns = pd.MultiIndex.from_product([["top"], frame.columns])
    write, read = ROUTES[route]
    write(frame, path)
    assert_frame_equal(read(path), frame)
    assert read(path)["top", "m"].iloc[0].categories == ("z", "a", "b")


def test_ordered_categories_stay_ordered(tmp_path):
    def grades(values, levels):
        frame = pd.DataFrame({"x": pd.Categorical(values, levels, ordered=True)})
        return pds.to_symbolic(frame, "modal", by=np.arange(len(values)))

    table = grades(["high", "low"], ["low", "middle", "high"])
    table.sym.to_parquet(tmp_path / "a.parquet")
    read = pds.read_parquet(tmp_path / "a.parquet")
    assert read.equals(table)
    assert read["x"].array.ordered
    assert read["x"].array.categories.tolist() == ["low", "middle", "high"]
    grades(["top"], ["top"]).sym.to_parquet(tmp_path / "b.parquet")
    both = pds.read_parquet(tmp_path)["x"]
    assert both.sym.mode().tolist() == ["high", "low", "top"]
    assert not both.array.ordered


def test_partitions_that_a_filter_leaves_out(tmp_path):
    frame = tables.mixed(4).assign(k=[1, 1, 2, 2])
    frame.to_parquet(tmp_path, partition_cols=["k"], index=False)
    assert [len(pds.read_parquet(tmp_path, filters=[("k", ">", k)])) for k in range(3)] == [4, 2, 0]


def test_numbered_columns_attrs_and_selection(path):
    frame = tables.mixed(6).set_axis(list("uvwxyz")).assign(n=range(6))
    frame.attrs = {"source": "survey"}
    frame.sym.to_parquet(path)
    part = pds.read_parquet(path, ["s", "i"], filters=[("n", ">", 3)])
    assert_frame_equal(part, frame.loc["y":, ["s", "i"]])
    assert part.attrs == pd.read_parquet(path).attrs == frame.attrs
    with pytest.raises(ValueError, match=r"^No match.*absent"):
        pds.read_parquet(path, filters=[("absent", ">", 0)])
    with pytest.raises(KeyError, match="'absent'"):
        pds.read_parquet(path, ["absent"])
    frame.columns = [5, 4, 3, 2, 1]
    frame.sym.to_parquet(path)
    assert_frame_equal(pds.read_parquet(path), frame)


def test_cells_in_the_index_and_in_object_columns(path):
    frame = tables.mixed(5).set_index("i")
    frame.astype(object).sym.to_parquet(path)
    assert_frame_equal(pds.read_parquet(path), frame)


@pytest.mark.parametrize("read", [pd.read_parquet, pds.read_parquet])
def test_folder_with_a_missing_first_file_and_different_edges(read, tmp_path):
    parts = [tables.mixed(4, seed) for seed in range(3)]
    parts[0] = parts[0].reindex([-1, -2])
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{number}.parquet", index=False)
    assert_frame_equal(read(tmp_path), pd.concat(parts, ignore_index=True))


def test_the_pyarrow_backend_has_a_way_back(path):
    frame = tables.mixed(5, missing=0.3)
    frame.to_parquet(path)
    assert_frame_equal(pd.read_parquet(path, dtype_backend="pyarrow").sym.infer_cells(), frame)


def test_sliced_and_chunked_tables():
    frame = everything()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    restored = restore_columns(pa.concat_tables([table.slice(7), table[:0], table.slice(2, 3)]))
    assert_frame_equal(restored, pd.concat([frame[7:], frame[2:5]], ignore_index=True))


def test_opens_without_this_library(path):
    version_1().sym.to_parquet(path)
    # pyarrow 17's reading threads can abort a program that ends at once.
    read = "pandas.read_parquet(sys.argv[1], use_threads=False, pre_buffer=False)"
    code = f"import sys, pandas; x = {read}.loc['a', 'interval']; print(x['lower'], x['upper'])"
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert printed.strip() == "1.5 3.0"


def test_duckdb_reads_and_rewrites(path, tmp_path):
    frame = everything().drop(columns=["timedelta", "zoned", "seconds"])
    frame.sym.to_parquet(path)
    rewritten = tmp_path / "rewritten.parquet"
    with duckdb.connect() as database:
        lowest = database.sql(f"""select min("interval".lower) from '{path}'""").fetchall()
        database.sql(f"copy (select * from '{path}') to '{rewritten}'")
    assert lowest == [(frame["interval"].sym.lower.min(),)]
    assert_frame_equal(pds.read_parquet(rewritten), frame)


@pytest.mark.filterwarnings("ignore:Extension type 'pdsymbolic")
def test_polars_reads_and_rewrites(path, tmp_path):
    frame = tables.mixed(missing=0.2)
    frame.sym.to_parquet(path)
    pl.read_parquet(path).write_parquet(tmp_path / "rewritten.parquet")
    assert_frame_equal(pds.read_parquet(tmp_path / "rewritten.parquet"), frame)


def test_only_our_structs_are_taken():
    others = [{"lower": "a", "upper": "b"}, {"items": 3}, {"lower": 1, "upper": 2, "n": 3}]
    table = pa.table({f"c{k}": [value] for k, value in enumerate(others)})
    assert restore_columns(table).iloc[0].tolist() == others
    counts = pa.table({"h": [{"probs": [3, 1], "edges": [0, 1, 5]}]})
    assert restore_columns(counts)["h"][0] == pds.HistogramValue([0, 1, 5], [3, 1])


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (pd.read_parquet, "version_1.parquet"),
        (pds.read_parquet, "version_1.parquet"),
        (pd.read_parquet, "version_1_pandas.parquet"),
        (pds.read_parquet, "version_1_pandas.parquet"),
        (pd.read_feather, "version_1.feather"),
    ],
)
def test_version_1_reads_with_unknown_counts(read, name):
    assert_counts(read(DATA / name), version_1())


@every_route
def test_counts_survive_also_in_missing_cells(route, path):
    frame = with_counts(names=MAKERS).reindex(range(-1, 12)).reset_index(drop=True)
    write, read = ROUTES[route]
    write(frame, path)
    assert_counts(read(path), frame)


@pytest.mark.parametrize("read", [pd.read_parquet, pds.read_parquet])
@pytest.mark.parametrize("step", [1, -1])
def test_folder_with_and_without_counts(read, step, tmp_path):
    parts = [everything()[with_counts().columns], with_counts(1), with_counts(2)][::step]
    for number, part in enumerate(parts):
        part.sym.to_parquet(tmp_path / f"{number}.parquet", index=False)
    assert_counts(read(tmp_path), pd.concat(parts, ignore_index=True))


@pytest.mark.parametrize("years", [(1, 2), (2, 1)])
def test_folder_of_both_versions(years, tmp_path):
    old, new = version_1(), version_1()
    new["histogram"] = counted("shared bins", 3).array
    for year in years:
        (tmp_path / f"year={year}").mkdir()
    shutil.copy(DATA / "version_1.parquet", tmp_path / f"year={years[0]}")
    new.sym.to_parquet(tmp_path / f"year={years[1]}" / "new.parquet")
    expected = pd.concat([old, new] if years == (1, 2) else [new, old])
    found = pds.read_parquet(tmp_path)
    assert found.pop("year").tolist() == [1, 1, 1, 2, 2, 2]
    assert_counts(found, expected)
    chosen = pds.read_parquet(tmp_path, ["histogram"], filters=[("year", "==", 2)])
    assert_counts(chosen, expected[["histogram"]][3:])
    files = f"read_parquet('{tmp_path}/*/*.parquet', union_by_name=true)"
    total = duckdb.sql(f"select sum(histogram.count) from {files}").fetchall()
    assert total == [(new["histogram"].array.tally.count.sum(),)]


@pytest.mark.filterwarnings("ignore:Extension type 'pdsymbolic")
def test_counts_survive_other_tools_in_one_folder(tmp_path):
    frame = with_counts()
    frame.sym.to_parquet(path := tmp_path / "0.parquet", index=False)
    duckdb.sql(f"copy (select * from '{path}') to '{tmp_path}/1.parquet'")
    pl.read_parquet(path).write_parquet(tmp_path / "2.parquet")
    assert_counts(pds.read_parquet(tmp_path), pd.concat([frame] * 3, ignore_index=True))


def test_an_old_schema_can_still_be_written(tmp_path):
    old = shutil.copy(DATA / "version_1.parquet", tmp_path / "0.parquet")
    version_1().to_parquet(tmp_path / "1.parquet", schema=pq.read_schema(old))
    assert_frame_equal(pd.read_parquet(tmp_path), pd.concat([version_1()] * 2))


@pytest.mark.parametrize("columns", [None, ["shared bins"], ["set", "shared bins", "n"]])
@pytest.mark.parametrize("index", [range(5, 17), list("abcdefghijkl")])
def test_some_columns_of_a_file_or_a_buffer(columns, index, path):
    frame = with_counts().assign(n=1).set_axis(index)
    frame.sym.to_parquet(path, row_group_size=5)
    expected = frame[columns or frame.columns]
    assert_counts(pds.read_parquet(path, columns), expected)
    assert_counts(pds.read_parquet(io.BytesIO(path.read_bytes()), columns), expected)


@pytest.mark.parametrize("part", ["page", "footer"])
def test_damage_is_found_in_a_folder_and_under_filters(part, path):
    pd.DataFrame({"n": np.random.default_rng(0).random(99)}).sym.to_parquet(path)
    damaged = bytearray(path.read_bytes())
    damaged[100 if part == "page" else damaged.index(b'"stop": 9') + 8] ^= 1
    path.write_bytes(damaged)
    for source in (path, path.parent, io.BytesIO(damaged)):
        with pytest.raises(ValueError, match="is damaged"):
            pds.read_parquet(source, filters=[("n", ">", 0)])


def test_a_damaged_page_header_never_gives_fewer_rows(path):
    frame = pd.DataFrame({"k": np.arange(12) % 3, "x": np.arange(12.0)})
    frame.sym.to_parquet(path, row_group_size=6)
    damaged = bytearray(path.read_bytes())
    damaged[pq.read_metadata(path).row_group(1).column(0).data_page_offset + 1] ^= 4
    path.write_bytes(damaged)
    for source in path, path.parent:
        for columns in ["k"], None:
            for filters in None, [("k", ">", 0)], [("x", ">", 0)]:
                with pytest.raises(ValueError, match="is damaged"):
                    pds.read_parquet(source, columns, filters=filters)
        with pytest.raises(ValueError, match=r"table\.parquet.*write it again"):
            pds.to_symbolic(source, {"n": ("k", "count")}, by="k")


@pytest.mark.parametrize("noted", [(), (2020,), (2023,), (2020, 2023)])
def test_a_named_range_of_labels_survives_folders_and_filters(noted, tmp_path):
    """pandas, like format version 2, stores no column for it."""
    frame = tables.mixed(6).assign(n=range(6)).set_axis(pd.RangeIndex(2020, 2026, name="year"))
    for year in 2020, 2023:
        part = frame.loc[year : year + 2]
        (part if year in noted else part.sym).to_parquet(tmp_path / f"{year}.parquet")
    assert_frame_equal(pds.read_parquet(tmp_path), frame)
    assert_frame_equal(pds.read_parquet(tmp_path, filters=[("n", ">", 1)]), frame[2:])
    if not noted:
        assert_frame_equal(pds.read_parquet(tmp_path, filters=[("year", ">", 2023)]), frame[4:])
        assert pds.read_parquet(tmp_path, filters=[("year", ">", 2030)]).shape == (0, 5)


def test_keys_from_cut_come_back_as_intervals(path):
    records = pd.DataFrame({"x": [1.0, 2.0], "band": pd.cut([1, 2], [0, 1, 2])})
    table = pds.to_symbolic(records, by="band")
    table.sym.to_parquet(path)
    assert_frame_equal(pds.read_parquet(path), table.set_axis(table.index.astype("interval")))


def test_a_flipped_bit_is_refused_or_harmless(path):
    frame = with_counts().assign(n=np.arange(12.0)).set_axis(range(5, 17))
    frame.sym.to_parquet(path)
    sound, refusals = path.read_bytes(), []
    for bit in np.random.default_rng(0).integers(0, 8 * len(sound), 120):
        damaged = bytearray(sound)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            found = pds.read_parquet(path)
        except (ValueError, OSError) as error:
            refusals.append(str(error))
        else:
            assert_counts(found, frame)
    assert sum("is damaged" in message for message in refusals) > 80


@pytest.mark.parametrize("read", [pd.read_parquet, pds.read_parquet])
@pytest.mark.parametrize(
    ("metadata", "message"),
    [({"version": VERSION + 1}, f"version {VERSION + 1}.*upgrade"), ({}, "damaged")],
)
def test_newer_and_damaged_descriptions(read, metadata, message, path):
    storage = pa.array([{"other": 1}])
    newer = type(arrow_type(pds.SymbolicDtype("set")))(storage.type, metadata)
    pq.write_table(pa.table({"x": pa.ExtensionArray.from_storage(newer, storage), "n": [1]}), path)
    with pytest.raises(ValueError, match=message):
        read(path)
    assert read(path, columns=["n"])["n"].tolist() == [1]


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("interval", {"lower": 2, "upper": 1}),
        ("interval", {"lower": None, "upper": 1}),
        ("interval", {"lower": 0, "upper": np.inf}),
        ("histogram", {"edges": [0, 1], "probs": [0.5, 0.5]}),
        ("histogram", {"edges": [0, 1], "probs": []}),
        ("histogram", {"edges": None, "probs": [1]}),
        ("histogram", {"edges": [1, 0], "probs": [1]}),
        ("histogram", {"edges": [0, None], "probs": [1]}),
        ("histogram", {"edges": [0, 1, 2], "probs": [2, -1]}),
        ("histogram", {"edges": [0, 1, 2], "probs": [1, None]}),
        ("modal", {"categories": ["a"], "probs": [0.5, 0.5]}),
        ("modal", {"categories": [None], "probs": [1]}),
        ("modal", {"categories": ["a"], "probs": [np.inf]}),
        ("set", {"items": ["a", None]}),
        ("set", {"items": ["a"], "count": -1}),
    ],
)
def test_a_corrupt_cell_is_an_error(kind, cell, path):
    own = arrow_type(pds.SymbolicDtype(kind))
    loose = pa.large_list(pa.float64())  # as Polars writes it, with room for nulls
    fields = [f.with_type(loose) if f.name in ("edges", "probs") else f for f in own.storage_type]
    own = type(own)(pa.struct(fields), own.metadata)
    cells = pa.ExtensionArray.from_storage(own, pa.array([None, cell], own.storage_type))
    pq.write_table(pa.table({"x": cells}), path)
    with pytest.raises(ValueError, match=r"column 'x'.* in row 1"):
        pds.read_parquet(path)
    with pytest.raises(ValueError, match="in row 1"):
        pd.read_parquet(path)


def test_a_failed_write_keeps_the_old_file(path):
    frame = tables.mixed(3)
    frame.sym.to_parquet(path)
    with pytest.raises(TypeError, match=r"column 's'.*mixed.*astype"):
        frame.assign(s=pds.set_array([[1, "a"]] * 3)).sym.to_parquet(path)
    with pytest.raises(pa.ArrowException, match="nonsense"):
        frame[:1].sym.to_parquet(path, compression="nonsense")
    assert list(path.parent.iterdir()) == [path]
    assert_frame_equal(pds.read_parquet(path), frame)
