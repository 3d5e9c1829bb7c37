"""Memory and speed of the columns, beside numpy and pyarrow on the bare numbers."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import pdsymbolic as pds
from tests.benchmarks.harness import limit, seconds, show, versus

CELLS = 1_000_000
BINS = 12
EDGES = np.arange(BINS + 1.0)


def _shares(n):
    counts = np.random.default_rng(0).integers(1, 1000, (n, BINS))
    return counts / counts.sum(axis=1, keepdims=True)


def _histograms(n, shared=True):
    edges = EDGES if shared else EDGES + np.random.default_rng(1).random((n, BINS + 1))
    return pd.Series(pds.histogram_array(edges, _shares(n)), name="x")


def _modal(n, categories):
    rng = np.random.default_rng(0)
    codes = (rng.integers(0, categories, (n, 1)) + np.arange(10) * (categories // 10)) % categories
    names = pd.Categorical.from_codes(codes.ravel(), [f"category {k}" for k in range(categories)])
    lines = pd.DataFrame({"row": np.arange(n).repeat(10), "x": names, "n": rng.random(10 * n)})
    return pds.from_long(lines, "row", "x", "n")["x"].reset_index(drop=True)


def _megabytes(series):
    return series.memory_usage(index=False, deep=True) / 1e6


def bench_memory(n=CELLS):
    small = _histograms(n)
    yield limit(f"Memory of {n:,} histograms of {BINS} shared bins", _megabytes(small), " MB", 110)
    weighted = small.sym.with_counts(np.arange(n) + 1, 0.5)
    extra = (_megabytes(weighted) - _megabytes(small)) * 1e6 / n
    yield limit("Memory of counts, weighted", round(extra, 6), " bytes a cell", 32)
    large = pd.Series(pds.histogram_array(np.arange(1001), np.ones((1, 1000))))
    growth = _megabytes(pd.concat([small, large])) / _megabytes(small)
    yield limit("Memory after adding one cell of 1,000 bins", growth, "x", 1.1)
    name = f"Memory of {n // 10:,} modal cells, 10 of {n // 20:,} categories each"
    yield limit(name, _megabytes(_modal(n // 10, n // 20)), " MB", 30)


def bench_numpy(n=CELLS):
    s, matrix = _histograms(n), _shares(n)
    rows, centres = np.random.default_rng(2).permutation(n), EDGES[:-1] + 0.5
    for name, ours, bare in [
        ("take", lambda: s.take(rows), lambda: matrix.take(rows, axis=0)),
        (
            "concat",
            lambda: pd.concat([s, s], ignore_index=True),
            lambda: np.concatenate([matrix, matrix]),
        ),
        ("mean of each cell", s.sym.mean, lambda: matrix @ centres),
    ]:
        yield versus(f"{name}, {n:,} histograms", ours, {"numpy": bare}, 1 / 2)


def _gini(matrix):
    centres, widths = EDGES[:-1] + 0.5, np.diff(EDGES)
    ranks = 2 * np.cumsum(matrix, axis=1) - matrix - 1
    return ((matrix * ranks) @ centres + (matrix * matrix) @ (widths / 6)) / (matrix @ centres)


def bench_units(n=CELLS):
    s, matrix = _histograms(n).sym.with_counts(100), _shares(n)
    factors = np.random.default_rng(3).uniform(0.5, 2, n)
    by_row, edges = pd.Series(factors), np.tile(EDGES, (n, 1))
    for name, ours, bare in [
        ("times a number", lambda: s * 1.17, lambda: matrix * 1.17),
        ("over a number for each row", lambda: s / by_row, lambda: edges / factors[:, None]),
        ("Gini", s.sym.gini, lambda: _gini(matrix)),
    ]:
        yield versus(f"{name}, {n:,} histograms", ours, {"numpy": bare}, 1 / 2)


def bench_parquet(n=CELLS):
    frame = _histograms(n).to_frame()
    table = pa.table({f"bin {k}": shares for k, shares in enumerate(_shares(n).T)})
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = Path(folder, "ours.parquet"), Path(folder, "bare.parquet")
        for name, own, peer in [
            ("write", partial(frame.sym.to_parquet, ours), partial(pq.write_table, table, bare)),
            ("read", partial(pds.read_parquet, ours), partial(pq.read_table, bare)),
        ]:
            yield versus(f"Parquet {name}, {n:,} histograms", own, {"pyarrow": peer}, 1 / 3)


def _set(s, rows, cell):
    s.iloc[rows] = cell


def _operations(s):
    n, cell = len(s), s.iloc[0]
    order = np.random.default_rng(2).permutation(n)
    frame = pd.DataFrame({"x": s, "key": order, "group": order // 100, "part": order % 100})
    keys, half, rebuilt = frame[["key"]][::-1], order % 2 == 0, s.take(order).sort_index()
    gapped, pair = s.where(half), pd.DataFrame({"a": s, "b": s})[: n // 2]
    nested = frame.set_index(["group", "part"])["x"]
    operations = {
        "take": lambda: s.take(order),
        "concat": lambda: pd.concat([s[: n // 2], gapped[n // 2 :]]),
        "merge": lambda: keys.merge(frame, on="key"),
        "reindex": lambda: s.reindex(order + 5),
        "setting cells": lambda: _set(s.copy(), half, cell),
        "fillna": lambda: gapped.fillna(cell),
        "where": lambda: s.where(half, gapped),
        "drop_duplicates": s.drop_duplicates,
        "groupby first": lambda: frame.groupby("group")["x"].first(),
        "groupby mean": lambda: frame.groupby("group")["x"].mean(),
        "stack": lambda: pair.stack(future_stack=True),
        "unstack": nested.unstack,
        "melt": pair.melt,
        "pickle": lambda: pickle.loads(pickle.dumps(s)),
        "equality": lambda: s == rebuilt,
        "hashing": lambda: pd.util.hash_pandas_object(s),
        "entropy": s.sym.entropy,
        "mode": s.sym.mode,
        "contains": lambda: s.sym.contains(3.5),
        "pool": s.sym.pool,
        "barycenter": s.sym.barycenter,
    }
    if s.dtype.cell_kind == "histogram":
        operations |= {
            "std": s.sym.std,
            "median": s.sym.median,
            "cdf": lambda: s.sym.cdf(3.5),
            "to_histogram": lambda: s.sym.to_histogram(6),
            "astype interval": lambda: s.astype("symbolic[interval]"),
        }
    return operations


def bench_operations(n=CELLS):
    for label, make in [
        ("shared bins", _histograms),
        ("all-different bins", partial(_histograms, shared=False)),
        ("modal", partial(_modal, categories=100)),
    ]:
        for name, work in _operations(make(n)).items():
            duration = seconds(work)
            yield limit(f"{name}, {label}", duration / n * 1e6, " µs a cell", 2, show(duration))
