"""Comparisons beside scipy's tests in a loop, and outliers beside scikit-learn's."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.neighbors import LocalOutlierFactor

import pdsymbolic as pds
from tests.benchmarks.harness import Row, limit, peak_bytes, seconds, show, versus

ROWS, RECORDS, LOOPED = 100_000, 40, 2_000
LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]


def records(rows, seed):
    """Groups whose centres differ, so that most comparisons need a summary."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(rows), RECORDS)
    columns = {
        name: scale(rng.normal(size=len(groups)) + rng.normal(0, 0.5, rows)[groups])
        for name, scale in {"a": np.positive, "b": np.exp, "c": np.sinh, "d": np.square}.items()
    }
    kinds = pd.Categorical(rng.integers(0, 6, len(groups)))
    return pd.DataFrame({"group": groups, **columns, "kind": kinds})


def bench_compare():
    sides = [records(ROWS, seed)[["group", "b", "kind"]] for seed in (0, 1)]
    first, second = (pds.to_symbolic(side, by="group") for side in sides)
    x, y = (side["b"].to_numpy().reshape(ROWS, -1)[:LOOPED] for side in sides)
    counts = np.stack([t["kind"][:LOOPED].sym.proportions() for t in (first, second)], 1) * RECORDS
    loops = {
        "b": ("ks_2samp", lambda: [stats.ks_2samp(*pair) for pair in zip(x, y, strict=True)]),
        "kind": ("chi2_contingency", lambda: [stats.chi2_contingency(t + 1e-9) for t in counts]),
    }
    for column, (peer, loop) in loops.items():
        ours = seconds(lambda column=column: first.sym.compare(second, columns=column))
        other = seconds(loop) * ROWS / LOOPED
        detail = f"{show(ours)}; {peer} in a loop {show(other)}, scaled from {LOOPED:,} pairs"
        kind = first[column].array.kind
        yield Row(f"compare, {ROWS:,} pairs of {kind} cells", other / ours, "x", 20, detail)


def bench_compare_with_pool():
    def cost(rows):
        own_bins = pds.as_histogram(quantiles="auto")
        table = pds.to_symbolic(records(rows, 0)[["group", "b"]], own_bins, by="group")
        return seconds(lambda: table.sym.compare(table.sym.pool()))

    few, many = cost(ROWS // 20), cost(ROWS // 2)
    yield limit("compare with the pool, ten times the rows", many / few, "x", 15, show(many))


def bench_outliers():
    table = pds.to_symbolic(records(ROWS, 0), by="group")
    parts = [table[name].sym.quantile(LEVELS) for name in "abcd"]
    features = np.hstack([*parts, table["kind"].sym.proportions()])
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    peers = {"LocalOutlierFactor": lambda: LocalOutlierFactor(n_jobs=-1).fit(features)}
    yield versus(f"outliers, {ROWS:,} rows of five columns", table.sym.outliers, peers, 2)
    whole, half = (peak_bytes(part.sym.outliers) for part in (table, table[: ROWS // 2]))
    yield limit("outliers, peak for twice the rows", whole / half, "x", 2.2, f"{whole >> 20} MB")
