"""`to_symbolic` on files and lazy sources: how it grows, what it holds, and what it adds."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import pdsymbolic as pds
from tests.benchmarks.bench_aggregate import SPECS
from tests.benchmarks.data import records
from tests.benchmarks.harness import limit, seconds, show, versus

MILLION = 1_000_000


def bench_linear():
    """Nearly every record is a group of its own, which is the worst case."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records.parquet")
        for name, by in ("two keys", ["a", "b"]), ("a text key", "text"), ("3,000 groups", "b"):
            times = []
            for rows in 4 * MILLION, 16 * MILLION:
                a, b = rng.integers(0, 20_000, rows), rng.integers(0, 3_000, rows)
                text = pa.array(rng.integers(0, rows // 4, rows)).cast(pa.string())
                pq.write_table(
                    pa.table({"a": a, "b": b, "text": text, "x": rng.random(rows)}), path
                )
                options = {"by": by, "progress": False}
                times.append(seconds(lambda o=options: pds.to_symbolic(path, {"x": "mean"}, **o)))
            detail = f"{show(times[1])}; 4M records {show(times[0])}"
            yield limit(f"16M records over 4M, {name}", times[1] / times[0], "x time", 5.5, detail)


_PEAK = """
import sys, duckdb, polars as pl, pyarrow.dataset as ds, pdsymbolic as pds
path = sys.argv[1]
pds.to_symbolic(%s, {"x0": "histogram"}, by="g", progress=False)
print([line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")][0])
"""


def _peak_megabytes(source, path):
    command = [sys.executable, "-c", _PEAK % source, path]
    return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1e3


def bench_one_column():
    rng, rows = np.random.default_rng(0), MILLION
    table = pa.table(
        {"g": rng.integers(0, 3_000, rows), **{f"x{k}": rng.random(rows) for k in range(60)}}
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wide.parquet")
        with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
            for _ in range(4):
                writer.write(table)
        own = min(_peak_megabytes("path", path) for _ in range(2))  # the first may compile
        for source in "pl.scan_parquet(path)", "duckdb.read_parquet(path)", "ds.dataset(path)":
            peak = _peak_megabytes(source, path)
            detail = f"{peak:.0f} MB; the path {own:.0f} MB"
            yield limit(f"one of 60 columns from {source}", peak / own, "x memory", 1.5, detail)


def bench_csv():
    frame = pl.from_pandas(records(3 * MILLION, 3_000))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "people.csv")
        for name, quoting, specs, target in [
            ("given bins", "necessary", SPECS, 1.2),
            ("quoted text", "non_numeric", SPECS, 1.2),
            ("automatic bins", "necessary", None, None),
        ]:
            frame.write_csv(path, float_precision=2, quote_style=quoting)
            own = seconds(lambda s=specs: pds.to_symbolic(path, s, by="county", progress=False))
            bare = seconds(lambda: pyarrow.csv.read_csv(path))
            detail = f"{show(own)}; Arrow's parser alone {show(bare)}"
            yield limit(f"3M records of CSV, {name}", own / bare, "x time", target, detail)


def bench_small_files(files=1_000, rows=100):
    frame = records(files * rows, 300)
    numbers = list(frame.select_dtypes("number").columns.drop("county"))
    specs = dict.fromkeys(numbers, "mean")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number:04}.csv") for number in range(files)]
        for number, path in enumerate(paths):
            frame[number * rows :][:rows].to_csv(path, index=False)

        def with_pandas():
            return pd.concat(map(pd.read_csv, paths)).groupby("county")[numbers].mean()

        def ours():
            return pds.to_symbolic(folder, specs, by="county", progress=False)

        yield versus(f"{files:,} CSV files of {rows} records", ours, {"pandas": with_pandas})
