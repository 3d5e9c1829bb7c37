"""`to_symbolic` as of cut-offs, and with sampling units."""

from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl

import pdsymbolic as pds
from tests.benchmarks.harness import limit, peak_bytes, seconds, show, versus

RECORDS = 5_000_000
LEVELS = [0.1, 0.5, 0.9]
START = np.datetime64("2024-01-01", "us")


def _events():
    """Two years of records in order of time, 50 a customer, and three cut-offs for each."""
    rng = np.random.default_rng(0)
    customers = RECORDS // 50
    records = pd.DataFrame(
        {
            "customer": rng.integers(0, customers, RECORDS),
            "time": START + np.sort(rng.integers(0, 730 * 86_400, RECORDS)).astype("m8[s]"),
            "amount": rng.lognormal(3, 1, RECORDS).round(2),
        }
    )
    days = rng.integers(365, 730, 3 * customers).astype("m8[D]")
    cutoffs = pd.DataFrame({"customer": np.repeat(np.arange(customers), 3), "time": START + days})
    return records, cutoffs


def _ours(records, cutoffs, days):
    specs = {
        "count": ("amount", "count"),
        "mean": ("amount", "mean"),
        "amount": pds.as_histogram(quantiles=[0, *LEVELS, 1]),
    }
    table = pds.to_symbolic(records, specs, by="customer", on="time", at=cutoffs, window=f"{days}D")
    return table, table["amount"].sym.quantile(LEVELS)


def _duckdb(records, lines, days):
    query = f"""
        select line, count(amount), avg(amount), quantile_cont(amount, {LEVELS})
        from lines left join records on lines.customer = records.customer
            and records.time < lines.time and records.time >= lines.time - interval {days} day
        group by line order by line"""
    with duckdb.connect() as connection:
        connection.register("records", records)
        connection.register("lines", lines)
        return connection.sql(query).fetchnumpy()


def _polars(records, lines, days):
    amount = pl.col("amount")
    end = pl.col("time_right")
    quantiles = [amount.quantile(level, "linear").alias(str(level)) for level in LEVELS]
    found = (
        records.lazy()
        .join(lines.lazy(), on="customer")
        .filter(pl.col("time").is_between(end - pl.duration(days=days), end, closed="left"))
        .group_by("line")
        .agg(amount.count().alias("count"), amount.mean().alias("mean"), *quantiles)
    )
    return lines.lazy().join(found, on="line", how="left", maintain_order="left").collect()


def bench_cutoffs():
    records, cutoffs = _events()
    lines = cutoffs.rename_axis("line").reset_index()
    in_polars = pl.from_pandas(records), pl.from_pandas(lines)
    name = f"{RECORDS:,} records at {len(cutoffs):,} cut-offs"
    for days in 90, 365:
        ours = partial(_ours, records, cutoffs, days)
        peers = {
            "DuckDB": partial(_duckdb, records, lines, days),
            "Polars": partial(_polars, *in_polars, days),
        }
        expected = peers["Polars"]().select(map(str, LEVELS)).to_numpy()
        np.testing.assert_allclose(ours()[1], expected)
        yield versus(f"{name}, {days} days", ours, peers, 3)
    ratio = peak_bytes(ours) / records.memory_usage().sum()
    yield limit(f"{name}, peak memory", ratio, "x the records", 2)


def bench_units():
    """Baskets of ten lines on average, in 3,000 stores."""
    rng = np.random.default_rng(0)
    basket = np.sort(rng.integers(0, RECORDS // 10, RECORDS))
    lines = pd.DataFrame(
        {
            "store": rng.integers(0, 3000, RECORDS // 10)[basket],
            "basket": basket * 1009,
            "price": rng.lognormal(1, 1, RECORDS).round(2),
            "discount": rng.exponential(1, RECORDS).round(2) * (rng.random(RECORDS) < 0.5),
            "aisle": pd.array([f"aisle {k}" for k in range(20)]).take(rng.integers(0, 20, RECORDS)),
        }
    )
    specs = {"price": "histogram", "discount": "histogram", "aisle": "modal"}
    for order, frame in ("by basket", lines), ("shuffled", lines.sample(frac=1, random_state=0)):
        plain = partial(pds.to_symbolic, frame, specs, by="store")
        without = seconds(plain)
        with_units = seconds(partial(plain, sampling_unit="basket"))
        detail = f"{show(with_units)}; without {show(without)}"
        yield limit(f"sampling_unit=, lines {order}", with_units / without, "x time", 2, detail)
