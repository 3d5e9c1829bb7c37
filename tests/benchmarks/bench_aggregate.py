"""`to_symbolic` beside DuckDB and Polars computing the same counts."""

import subprocess
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import pdsymbolic as pds
from tests.benchmarks.data import AGE_EDGES, LABELS, VALUE_EDGES, records
from tests.benchmarks.harness import limit, seconds, show, versus

EDGES = {"age": AGE_EDGES, "value": VALUE_EDGES}
SPECS = {
    **{name: pds.as_histogram(edges) for name, edges in EDGES.items()},
    "income": "interval",
    **dict.fromkeys(LABELS, "modal"),
}


def sql(source):
    """Cumulative counts, which need only one comparison a bin."""
    counts = [f"count_if({name} < {edge})" for name, edges in EDGES.items() for edge in edges[1:]]
    counts += [
        f"count_if({name} = '{label}')" for name, labels in LABELS.items() for label in labels
    ]
    selected = ", ".join(["county", "min(income)", "max(income)", *counts])
    return f"select {selected} from {source} group by county"


def polars_query(lazy):
    counts = [
        (pl.col(name) < edge).sum().alias(f"{name}{edge}")
        for name, edges in EDGES.items()
        for edge in edges[1:]
    ]
    counts += [
        (pl.col(name) == label).sum().alias(label)
        for name, labels in LABELS.items()
        for label in labels
    ]
    return lazy.group_by("county").agg(
        pl.col("income").min().alias("low"), pl.col("income").max(), *counts
    )


def peers(frame):
    """Each peer starts from its own copy of the data, in its own format."""
    connection, native = duckdb.connect(), pl.from_pandas(frame)
    connection.register("source", frame)
    connection.execute("create table people as select * from source")
    query = polars_query(native.lazy())
    return {
        "DuckDB": lambda: connection.sql(sql("people")).to_arrow_table(),
        "Polars": lambda: query.collect(engine="in-memory"),
        "Polars streaming": lambda: query.collect(engine="streaming"),
    }


def ours(frame, specs=SPECS):
    return lambda: frame.groupby("county").pipe(pds.to_symbolic, specs)


def bench_given_bins():
    for rows, groups, target in [
        (10_000_000, 3_000, 3),
        (10_000_000, 300_000, 3),
        (3_000_000, 1_000_000, 1),
        (10_000_000, 1, 1),
        (100_000, 100, 1),
        (1_000, 10, 1),
        (10, 3, 1),
    ]:
        frame = records(rows, groups)
        yield versus(
            f"to_symbolic, {rows:,} rows, {groups:,} groups", ours(frame), peers(frame), target
        )


def bench_strings():
    for groups in 3_000, 300_000:
        frame = records(10_000_000, groups, text=True)
        yield versus(
            f"to_symbolic, 10M rows of strings, {groups:,} groups", ours(frame), peers(frame), 2
        )


def bench_automatic_bins():
    for groups in 3_000, 300_000:
        frame = records(10_000_000, groups)
        given, automatic = (
            seconds(ours(frame, {**SPECS, **more}))
            for more in ({}, dict.fromkeys(EDGES, "histogram"))
        )
        yield limit(
            f"automatic over given bins, 10M rows, {groups:,} groups",
            automatic / given,
            "x",
            2.5,
            f"{show(automatic)}; {show(given)}",
        )


def bench_counts():
    frame = records(1_000_000, 100_000)
    frame["value"] = frame["value"].mask(frame["age"] < 5)
    for weights in None, "income":
        table = pds.to_symbolic(frame, SPECS, by="county", weights=weights)
        arrays = [table[name].array for name in table]
        most = max(cells.nbytes - cells.with_tally(None).nbytes for cells in arrays)
        label = "weighted" if weights else "unweighted"
        yield limit(f"counts of {label} records, a cell", most / len(table), " bytes", 32)


def bench_pool_with(rows=1_000_000):
    """The batch has the stored rows and bins, or else a hundredth of new rows and further bins."""
    specs = {"age": pds.as_histogram(AGE_EDGES), "income": "histogram", "fuel": "modal"}
    days = [records(4 * rows, 1, seed).assign(county=np.arange(4 * rows) % rows) for seed in (0, 1)]
    stored = pds.to_symbolic(days[0], specs, by="county")
    moved = days[1].assign(county=days[1]["county"] + rows // 100, income=days[1]["income"] * 10)
    matrices = [stored[name].sym.proportions().to_numpy(copy=True) for name in stored]
    others = [matrix.copy() for matrix in matrices]
    bare = seconds(lambda: list(map(np.add, matrices, others)))
    for label, day in ("the same rows", days[0][::-1]), ("new rows and bins", moved):
        batch = pds.to_symbolic(day, by="county", like=stored)
        own = seconds(lambda batch=batch: stored.sym.pool_with(batch))
        name = f"pool_with over adding matrices, {rows:,} rows, {label}"
        yield limit(name, own / bare, "x", 3, f"{show(own)}; {show(bare)}")


def bench_ranges(rows=13_000_000):
    """What it costs that cells on automatic bins keep their range."""
    frame = records(rows, rows // 65)
    table = pds.to_symbolic(frame, by="county")
    names = ["age", "value", "income"]
    bare = table.assign(**{name: table[name].array.without_ranges() for name in names})
    extra = (table["age"].array.nbytes - bare["age"].array.nbytes) / len(table)
    yield limit("a cell's range", extra, " bytes", 16)
    building = seconds(lambda: pds.to_symbolic(frame, by="county"))
    ranged, plain = (building + seconds(lambda t=t: t.sym.cluster(5)) for t in (table, bare))
    yield limit("records to clusters, with ranges over without", ranged / plain, "x", 1.15)
    ranged, plain = (
        seconds(lambda t=t: t[names][:3000].sym.dissimilarity("hellinger")) for t in (table, bare)
    )
    yield limit("Hellinger, with ranges over without", ranged / plain, "x", 4)


def bench_pool_of_means():
    def pooling(columns):
        frame = pd.DataFrame(np.random.default_rng(0).random((3000, columns))).add_prefix("x")
        table = pds.to_symbolic(frame.assign(g=frame.index // 10), "mean", by="g", size="n")
        return seconds(lambda: table.sym.pool(table.index % 3))

    yield limit("pool of 600 mean columns over 60", pooling(600) / pooling(60), "x", 15)


def bench_deciles():
    for groups in 3_000, 300_000:
        frame = records(10_000_000, groups)
        yield versus(
            f"deciles, 10M rows, {groups:,} groups",
            ours(frame, {"income": pds.as_histogram(quantiles=10)}),
            {
                "pandas": lambda frame=frame: frame.groupby("county")["income"].quantile(
                    np.arange(11) / 10
                )
            },
            2,
        )


def bench_flights():
    flights = pds.datasets.load_flights()

    def with_pandas():
        for name in "hour", "distance", "dep_delay", "arr_delay", "air_time":
            bins = np.digitize(flights[name], np.nanquantile(flights[name], np.arange(33) / 32))
            flights.groupby(["dest", bins], observed=True).size()
        for name in "carrier", "origin":
            flights.groupby(["dest", name], observed=True).size()
        flights.groupby("dest", observed=True)["date"].agg(["min", "max"])

    yield versus(
        "to_symbolic, flights, default specs",
        lambda: pds.to_symbolic(flights, by="dest"),
        {"pandas": with_pandas},
    )


_PEAK = """
import sys, pdsymbolic as pds
edges = {"age": %r, "value": %r}
specs = {name: pds.as_histogram(bins) for name, bins in edges.items()}
specs |= {"income": "interval", "gender": "modal", "fuel": "modal", "tenure": "modal"}
pds.to_symbolic(sys.argv[1], specs, by="county", progress=False)
print([line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")][0])
""" % (AGE_EDGES, VALUE_EDGES)  # noqa: UP031


def bench_parquet():
    with tempfile.TemporaryDirectory() as folder:
        first = Path(folder) / "0.parquet"
        pq.write_table(pa.table(records(10_000_000, 3_000)), first)
        for number in range(1, 20):
            (Path(folder) / f"{number}.parquet").hardlink_to(first)
        yield versus(
            "to_symbolic, 200M rows of Parquet",
            lambda: pds.to_symbolic(folder, SPECS, by="county", progress=False),
            {"DuckDB": lambda: duckdb.sql(sql(f"'{folder}/*.parquet'")).to_arrow_table()},
        )
        peak = subprocess.run(
            [sys.executable, "-c", _PEAK, folder], capture_output=True, check=True
        )
        yield limit("peak memory of that process", int(peak.stdout) / 1e3, " MB", 1000)


def bench_csv():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "people.csv"
        pl.from_pandas(records(3_000_000, 3_000)).write_csv(path, float_precision=2)
        yield versus(
            "to_symbolic, 3M rows of CSV",
            lambda: pds.to_symbolic(path, SPECS, by="county", progress=False),
            {
                "DuckDB": lambda: duckdb.sql(sql(f"'{path}'")).to_arrow_table(),
                "Polars": lambda: polars_query(pl.scan_csv(path)).collect(engine="streaming"),
            },
        )


def bench_dask():
    parts = dd.from_pandas(records(10_000_000, 3_000), 10).persist()

    def with_dask():
        binned = parts.assign(
            **{
                n: parts[n].map_partitions(
                    lambda s, e=e: s._constructor(np.digitize(s, e), s.index)
                )
                for n, e in EDGES.items()
            }
        )
        counts = [
            binned.groupby(["county", name], observed=True).size() for name in [*EDGES, *LABELS]
        ]
        return dd.compute(*counts, parts.groupby("county")["income"].agg(["min", "max"]))

    yield versus(
        "to_symbolic, 10M rows on Dask",
        lambda: pds.to_symbolic(parts, SPECS, by="county"),
        {"Dask groupby": with_dask},
    )
