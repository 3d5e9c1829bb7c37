"""Files and Arrow streams give what pandas gives, however they are batched."""

import base64
import subprocess
import sys
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
import pytest

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.aggregate.drivers import streamed
from pdsymbolic.aggregate.states import categories
from pdsymbolic.io.csv import delimited
from pdsymbolic.io.sources import CsvSource
from tests.aggregate.records import assert_same, people

FRAME = people().astype({"moved": "datetime64[us]"})
OPTIONS = {"weights": "weight", "size": "n"}
PLAIN = FRAME.astype({"band": object})


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(streamed, "_MOST_ROWS", 400)
    monkeypatch.setattr(delimited, "BLOCK", 5000)
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 500)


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
        to_symbolic(pa.table(FRAME).to_reader(), {"age": pds.as_histogram(quantiles=4)}, by="town")
    with pytest.raises(FileNotFoundError, match="no Parquet or CSV file"):
        to_symbolic(tmp_path / "absent.csv", by="town")
    with pytest.raises(TypeError, match="cannot read records from dict"):
        to_symbolic({}, by="town")
    with pytest.raises(KeyError, match="by= names 'city'"):
        to_symbolic(pa.table(FRAME), by="city")
    with pytest.raises(TypeError, match="only CSV files take 'sep'"):
        to_symbolic(pa.table(FRAME), by="town", sep=";")
    with pytest.raises(ValueError, match="several columns are named 'x'"):
        to_symbolic(pa.table([[1], [2], [3]], names=["g", "x", "x"]), by="g")


def _random_records(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(50, 900))
    words = ["a, b", 'say "hi"', "two\nlines", "sør", "Nat", "x;y", "1", "plain"]
    frame = pd.DataFrame(
        {
            "part": rng.integers(-1, 3, rows),
            "zip": rng.choice(["01234", "1234", "1234.0", "0x1A", "26"], rows),
            "word": rng.choice(words, rows),
            "rooms": rng.integers(0, 4, rows),
            "flag": rng.random(rows) < 0.3,
            "amount": (rng.lognormal(5, 3, rows) * rng.choice([-1, 1, 1], rows)).round(2),
            "when": pd.to_datetime(rng.integers(0, 10**9, rows), unit="s").as_unit("us"),
            "weight": rng.integers(0, 9, rows) / 4,
        }
    )
    for name in "word", "amount", "when":
        frame[name] = frame[name].mask(rng.random(rows) < rng.choice([0, 0.1, 0.8]))
    return frame.sort_values(rng.choice(frame.columns), na_position="first", ignore_index=True)


def _copies(frame, folder):
    """The same records, as each tool holds or saves them."""
    native = pl.from_pandas(frame)
    for name, options in {
        "plain.csv": {},
        "german.csv": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"},
        "windows.tsv.gz": {"sep": "\t", "lineterminator": "\r\n", "encoding": "utf-8-sig"},
        "quoted.csv": {"quoting": 1, "na_rep": "NULL", "sep": "|"},
    }.items():
        frame.to_csv(folder / name, index=False, **options)
    native.write_csv(folder / "polars.csv")
    frame.to_parquet(folder / "pandas.parquet", row_group_size=90)
    native.write_parquet(folder / "polars.parquet")
    frame.to_parquet(folder / "by_pandas", partition_cols=["part", "zip"])
    native.write_parquet(folder / "by_polars", partition_by=["part", "zip"])
    duckdb.from_df(frame).write_csv(str(folder / "by_duckdb"), partition_by=["part", "zip"])
    yield from sorted(folder.iterdir())
    yield from (native, pl.scan_parquet(folder / "polars.parquet"), pa.table(frame))
    yield from (duckdb.from_df(frame), dd.from_pandas(frame, 3))


@pytest.mark.parametrize("seed", range(2))
def test_every_source_gives_one_result(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(CsvSource, "kept_bytes", 9000)
    frame = _random_records(seed)
    by = [["zip"], ["part", "word", "flag"]][seed % 2]
    specs = dict.fromkeys(frame.columns.drop([*by, "weight"])) | {"r": ("rooms", "set")}
    options = {"by": by, "size": "n", "weights": "weight" if seed % 2 else None}
    expected = to_symbolic(frame, specs, **options)
    for data in _copies(frame, tmp_path):
        with dask.config.set(scheduler="sync"):
            ours = to_symbolic(data, specs, **options)
        assert_same(ours.astype({"when": expected["when"].dtype}), expected)
        assert ours.attrs == expected.attrs
        for name in expected.columns.drop("n"):
            tallies = ours[name].array.tally, expected[name].array.tally
            np.testing.assert_allclose(*tallies, rtol=1e-12, err_msg=f"{name} of {data}")


SMALL = pd.DataFrame({"g": ["a", "b", "a"], "x": [1.0, 2.0, 4.0]})


def sums(data, by="g"):
    return to_symbolic(data, {"x": "sum"}, by=by)["x"].to_dict()


def test_a_misspelt_path_among_others_is_refused(tmp_path):
    SMALL.to_parquet(tmp_path / "jan.parquet")
    for other in "feb-typo.parquet", "feb*.parquet":
        with pytest.raises(FileNotFoundError, match="feb"):
            sums([tmp_path / "jan.parquet", tmp_path / other])


def test_each_file_counts_once(tmp_path):
    for name in "a.parquet", "a.parquet.bak", "a.parquet~", "_a.parquet", ".a.parquet", "a.bak":
        SMALL.to_parquet(tmp_path / name)
    for data in tmp_path, tmp_path / "*", [tmp_path, tmp_path / "a.parquet"], tmp_path.as_uri():
        assert sums(data) == {"a": 5, "b": 2}
    SMALL.to_parquet(tmp_path / "000000_0")
    assert sums(tmp_path) == {"a": 10, "b": 4}
    (tmp_path / "b.parquet").touch()
    with pytest.raises(ValueError, match=r"b\.parquet"):
        sums(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_folders_give_columns(tmp_path):
    for folder in (
        "p/fips=01",
        "p/fips=1",
        "p/fips=a%2Fb",
        "p/fips=__HIVE_DEFAULT_PARTITION__",
        "far",
    ):
        (tmp_path / folder).mkdir(parents=True)
        SMALL.to_parquet(tmp_path / folder / "0.parquet")
    (tmp_path / "p/fips=9").symlink_to(tmp_path / "far")
    for pattern in "p", "p/*", "p/*/*.parquet", "p/**/*.parquet", "p/**":
        assert sums(tmp_path / pattern, "fips") == dict.fromkeys(["01", "1", "9", "a/b"], 7)
    assert sums([tmp_path / "p/fips=1", tmp_path / "p/fips=9"], "fips") == {1: 7, 9: 7}


@pytest.mark.parametrize("type", [pa.float64(), pa.float32()], ids=str)
def test_float_labels_are_those_of_pandas(type):
    table = pa.table(
        {"g": pa.array([np.nan, 0.0, -0.0, None], type), "x": [1, 2, 4, 8], "k": [1] * 4}
    )
    assert sums(table) == {0: 6}
    assert to_symbolic(table, {"g": "modal"}, by="k").loc[1, "g"] == pds.ModalValue({0.0: 1})


def test_files_with_other_categories_or_types(tmp_path):
    for k in range(3):
        labels = pd.Categorical([f"{k}-{n}" for n in range(100)])
        pd.DataFrame({"g": labels, "x": 1, "odd": [1, "a", b"b"][k]}).to_parquet(
            tmp_path / f"{k}.pq"
        )
    assert len(sums(tmp_path)) == 300
    pd.DataFrame({"g": ["0-0"], "x": 0.5}).to_parquet(tmp_path / "text.pq")
    assert sums(tmp_path)["0-0"] == 1.5
    with pytest.raises(ValueError, match=r"disagree on column 'odd'.*int64 in '0\.pq'"):
        to_symbolic(tmp_path, by="g")


def test_polars_categories(tmp_path):
    frame = pl.DataFrame({"g": ["z", "b", None, "z"], "x": [1, 2, 4, 8]})
    for dtype, order in (pl.Categorical, ["b", "z"]), (pl.Enum(["z", "q", "b"]), ["z", "b"]):
        coded = frame.cast({"g": dtype})
        coded.write_parquet(tmp_path / "x.parquet")
        for data in coded, coded.lazy(), tmp_path / "x.parquet":
            assert list(sums(data).items()) == [(key, {"b": 2, "z": 9}[key]) for key in order]


def test_period_keys_in_a_new_process(tmp_path):
    SMALL.assign(g=pd.PeriodIndex(["2020-02", "2020-01", None], freq="M")).to_parquet(
        tmp_path / "p.pq"
    )
    code = (
        "import sys, pdsymbolic as pds; print(*pds.to_symbolic(sys.argv[1], 'sum', by='g').index)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path],
        cwd=Path(pds.__file__).parents[1],
        capture_output=True,
    )
    assert done.stdout.split() == [b"2020-01", b"2020-02"], done.stderr


def test_unusual_types_are_read_or_refused_by_name():
    ids = [uuid.UUID(int=1), None, uuid.UUID(int=1)]
    octets = pa.array([each and each.bytes for each in ids], pa.binary(16))
    table = pa.table({"g": pa.ExtensionArray.from_storage(pa.uuid(), octets), "x": [1, 2, 4]})
    assert sums(table) == {str(ids[0]): 5}
    for values in [[1], [2], []], [{"a": 1}] * 3, [b"\xff"] * 3:
        for by in "g", "odd":
            with pytest.raises(TypeError, match=r"column 'odd'.*cannot be summarised"):
                to_symbolic(table.append_column("odd", pa.array(values)), by=by)


def test_decimals_fall_into_the_bins_of_their_floats(tmp_path):
    values = pa.array([Decimal(text) for text in ("0.1", "0.2", "0.4")], pa.decimal128(18, 6))
    table = pa.table({"g": [1] * 3, "x": values})
    pq.write_table(table, tmp_path / "x.parquet")
    for data in table, tmp_path, pl.from_arrow(table), duckdb.from_arrow(table):
        cell = to_symbolic(data, pds.as_histogram([0, 0.1, 0.2, 0.4, 1]), by="g").loc[1, "x"]
        assert cell.probs.tolist() == [0, 1 / 3, 1 / 3, 1 / 3]


def test_lazy_sources_never_compute_other_columns(tmp_path):
    query = pl.from_pandas(SMALL).lazy().with_columns(bad=pl.col("g").cast(pl.Int64))
    relation = duckdb.from_df(SMALL).project("g, x, g::int as bad, 1 as height, 2 as scanner")
    SMALL.assign(bad=1).to_parquet(tmp_path / "0.parquet")
    SMALL.assign(bad="text").to_parquet(tmp_path / "1.parquet")
    with pytest.raises(KeyError, match="by= names 'G'"):
        sums(relation, "G")
    for data in query, relation, relation:
        assert sums(data) == {"a": 5, "b": 2}
    assert sums(ds.dataset(tmp_path)) == {"a": 10, "b": 4}


class PlainKeys(pe.KmsClient):
    def __init__(self, config):
        super().__init__()

    def wrap_key(self, key, name):
        return base64.b64encode(key)

    def unwrap_key(self, key, name):
        return base64.b64decode(key)


def test_an_encrypted_dataset_keeps_its_keys(tmp_path):
    service = pe.CryptoFactory(PlainKeys), pe.KmsConnectionConfig()
    keys = pe.EncryptionConfiguration(footer_key="f", column_keys={"c": ["x"]})
    encryption = ds.ParquetEncryptionConfig(*service, keys)
    options = ds.ParquetFileFormat().make_write_options(encryption_config=encryption)
    ds.write_dataset(pa.table(SMALL), tmp_path, format="parquet", file_options=options)
    decryption = ds.ParquetDecryptionConfig(*service, pe.DecryptionConfiguration())
    scan = ds.ParquetFragmentScanOptions(decryption_config=decryption)
    dataset = ds.dataset(tmp_path, format=ds.ParquetFileFormat(default_fragment_scan_options=scan))
    assert sums(dataset) == {"a": 5, "b": 2}


def test_a_polars_column_that_arrow_cannot_hold_is_left_alone():
    frame = pl.from_pandas(SMALL).with_columns(wide=pl.lit(1, pl.Int128))
    assert sums(frame) == sums(frame.lazy()) == {"a": 5, "b": 2}


def test_names_that_other_libraries_take_for_patterns():
    frame = SMALL.rename(columns={"g": '^a "b".*$'})
    for data in pl.from_pandas(frame), duckdb.from_df(frame), pa.table(frame):
        assert sums(data, frame.columns[0]) == {"a": 5, "b": 2}


def test_own_quantiles_of_tables_in_memory():
    specs = {"age": pds.as_histogram(quantiles=4), "income": pds.as_interval((0.1, 0.9))}
    expected = to_symbolic(PLAIN, specs, by="region", **OPTIONS)
    table = pa.Table.from_batches(pa.table(PLAIN).to_batches(700))
    for data in table, pl.from_pandas(PLAIN):
        assert_same(to_symbolic(data, specs, by="region", **OPTIONS), expected)


def test_batches_grow_with_the_groups(monkeypatch):
    known, add = [], streamed.Partial.add
    monkeypatch.setattr(
        streamed.Partial,
        "add",
        lambda self, frame: known.append(self.group_count) or add(self, frame),
    )
    rows = np.random.default_rng(0).permutation(40_000)
    frame = pd.DataFrame({"a": rows // 300, "b": rows % 300, "x": rows})
    result = to_symbolic(pa.table(frame), "sum", by=["a", "b"])
    assert result["x"].tolist() == [a * 300 + b for a, b in result.index] == sorted(rows)
    assert sum(known) < 5 * len(rows)


@pytest.mark.parametrize("spelling", [str, "the same head {:4} the same tail".format, np.int32])
def test_keys_are_matched_across_many_batches(spelling):
    keys = pd.Series(np.random.default_rng(0).integers(-1500, 1500, 20_000)).map(spelling)
    frame = pd.DataFrame({"g": keys, "x": keys.index})
    assert sums(pa.table(frame)) == frame.groupby("g")["x"].sum().to_dict()


def test_one_job_starts_no_thread(tmp_path, monkeypatch):
    PLAIN.to_csv(tmp_path / "x.csv")
    PLAIN.to_parquet(tmp_path / "x.parquet")
    monkeypatch.delattr(threading.Thread, "start")
    for name in "x.csv", "x.parquet":
        assert len(to_symbolic(tmp_path / name, by="town", n_jobs=1, progress=False)) == 40


def test_files_of_both_layout_versions_roll_up(tmp_path):
    old = Path(__file__).parents[1] / "io/data/version_1.parquet"
    frame = pds.read_parquet(old)
    (tmp_path / "k=1").mkdir()
    (tmp_path / "k=2").mkdir()
    (tmp_path / "k=1/old.parquet").write_bytes(old.read_bytes())
    frame.sym.to_parquet(tmp_path / "k=2/new.parquet")
    specs = dict.fromkeys(
        n for n, dtype in frame.dtypes.items() if isinstance(dtype, pds.SymbolicDtype)
    )
    both = pd.concat([frame.assign(k=1), frame.assign(k=2)])
    assert_same(to_symbolic(tmp_path, specs, by="k"), to_symbolic(both, specs, by="k"))


def test_no_file_counts_twice(tmp_path):
    frame = pd.DataFrame({"g": ["a"], "x": [1]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "latest.csv").symlink_to("a.csv")
    assert to_symbolic((tmp_path,), by="g", size="n")["n"].tolist() == [1]
    frame.to_csv(tmp_path / "a.csv.gz", index=False)
    with pytest.raises(ValueError, match="may be a copy of"):
        to_symbolic(tmp_path, by="g")


def test_duckdbs_folder_for_a_missing_key(tmp_path):
    for key in "1", "2", "10", "NULL":
        (tmp_path / f"k={key}").mkdir()
        SMALL.to_parquet(tmp_path / f"k={key}" / "0.parquet")
    assert list(sums(tmp_path, "k")) == [1, 2, 10]


def test_folders_give_floats_where_that_is_exact(tmp_path):
    for folder, keys in {"floats": [0.5, 2.0], "codes": ["1.1", "1.10"]}.items():
        pd.DataFrame({"g": keys, "x": 1}).to_parquet(tmp_path / folder, partition_cols=["g"])
        assert to_symbolic(tmp_path / folder, by="g").index.tolist() == keys


def test_unusual_arrow_types():
    def means(data):
        return to_symbolic(data, {"x": "mean"}, by="g")["x"].to_dict()

    spans = duckdb.sql("select 1 g, unnest([interval 1 day, interval 2 hour, null]) x")
    assert means(spans) == {1: pd.Timedelta(hours=13)}
    with pytest.raises(TypeError, match="column 'x': months"):
        means(duckdb.sql("select 1 g, interval 1 month x"))
    assert means(pl.DataFrame({"g": 1, "x": pl.Series([1, 2], dtype=pl.Int128)})) == {1: 1.5}
    for keys in [0.0, -0.0, np.nan], [0, 0, None]:
        coded = pa.array(keys).dictionary_encode(null_encoding="encode")
        assert means(pa.table({"g": coded, "x": [1, 2, 9]})) == {0: 1.5}


@pytest.mark.parametrize("by", ["town", ["year", "town"]])
def test_a_file_without_the_key_is_refused_unless_it_is_empty(by, tmp_path):
    records = pd.DataFrame({"town": ["Ayr", "Ely"], "year": 2020, "rent": [450.0, 900.0]})
    records.to_parquet(tmp_path / "a.parquet")
    renamed = records.rename(columns={"town": "Town"})
    renamed.to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"'b\.parquet' lacks the key 'town'"):
        to_symbolic(tmp_path, {"rent": "mean"}, by=by)
    renamed[:0].to_parquet(tmp_path / "b.parquet")
    assert to_symbolic(tmp_path, {"rent": "mean"}, by=by)["rent"].tolist() == [450, 900]
