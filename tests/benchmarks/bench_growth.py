"""Every public call at its usual size and at ten times that, along one axis at a time.

A linear job may take fifteen times as long. A job on all pairs of rows gets ten times the pairs.
"""

import tempfile
import warnings
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pdsymbolic as pds
from pdsymbolic import sklearn as estimators
from tests.benchmarks.harness import limit, seconds, show

MOST = 15
RECORDS_PER_ROW = 30
STEPS = 50


@cache
def inputs(rows=2_000, columns=2, categories=8):
    """Records in baskets, and their default table: series of `STEPS` days, in three classes."""
    rng = np.random.default_rng(0)
    row = np.repeat(np.arange(rows), rng.integers(5, 2 * RECORDS_PER_ROW - 4, rows))
    kind = np.arange(rows) // STEPS % 3
    values = rng.lognormal(0.4 * kind[row, None], size=(len(row), columns))
    records = pd.DataFrame(values).add_prefix("x")
    records["shop"] = ((rng.geometric(4 / categories, len(row)) + kind[row]) % categories).astype(
        str
    )
    records["series"] = row // STEPS
    records["day"] = pd.date_range("2024", periods=STEPS)[row % STEPS]
    table = pds.to_symbolic(records, by=["series", "day"])
    recent = table.index.get_level_values("day") == records["day"].max()
    return SimpleNamespace(
        records=records,
        baskets=records.assign(basket=np.arange(len(row)) // 4, weight=rng.random(len(row))),
        cutoffs=table.index.to_frame(index=False),
        table=table,
        numbers=table.drop(columns="shop").reset_index(drop=True),
        labelled=table.assign(kind=kind.astype(str)),
        measured=table.assign(outcome=kind + rng.normal(size=rows)),
        other=table[::-1].set_axis(table.index),
        new=table[recent],
        history=table[~recent],
        column=table["x0"],
        kind=kind,
        folder=tempfile.TemporaryDirectory(),
    )


def aggregated(records, specs=None, **options):
    return pds.to_symbolic(records, specs, by=["series", "day"], **options)


def fitted(data):
    return data.table.sym.cluster(3)


def through(write, read, name):
    def work(data):
        path = Path(data.folder.name, name)
        write(data, path)
        return read(path)

    return work


def drawn(plot):
    def work(data):
        figure = np.ravel(plot(data))[0].figure
        figure.canvas.draw()
        plt.close(figure)

    return work


def of_cells(column):
    statistics = "mean std var median skew kurt mode gini theil top_share count effective_count"
    for name in [*statistics.split(), "missing_share", "to_interval", "proportions"]:
        getattr(column.sym, name)()
    return column.sym.quantile([0.1, 0.9]), column.sym.cdf(1.0), column.sym.lorenz(0.5)


def bounds_of(data):
    return data.column.sym.quantile([0.1, 0.9]).set_axis(["x_min", "x_max"], axis=1)


BUILD = {
    "to_symbolic": lambda d: aggregated(d.records),
    "to_symbolic(like=)": lambda d: aggregated(d.records, like=d.table),
    "to_symbolic(sampling_unit=)": lambda d: aggregated(
        d.baskets, weights="weight", sampling_unit="basket"
    ),
    "to_symbolic(at=)": lambda d: pds.to_symbolic(
        d.records, by="series", on="day", at=d.cutoffs, window="7D"
    ),
    "to_symbolic of Parquet": through(
        lambda d, p: d.records.to_parquet(p), aggregated, "r.parquet"
    ),
    "pool": lambda d: d.table.sym.pool("series"),
    "pool_with": lambda d: d.table.sym.pool_with(d.other),
    "to_parquet, read_parquet": through(
        lambda d, p: d.table.sym.to_parquet(p), pds.read_parquet, "t.parquet"
    ),
    "to_csv, read_csv": through(lambda d, p: d.table.sym.to_csv(p), pds.read_csv, "t.csv"),
    "to_wide": lambda d: d.table.sym.to_wide(),
    "to_long": lambda d: d.table.sym.to_long(),
    "summary": lambda d: d.table.sym.summary(),
    "describe": lambda d: d.table.sym.describe(),
}
ANALYSE = {
    "cluster(3)": fitted,
    "cluster()": lambda d: d.table.sym.cluster(),
    "k-means": lambda d: d.table.sym.cluster(3, "kmeans", n_init=2),
    "fit.describe, profile, typical": lambda d: [
        (fit := fitted(d)).describe(),
        fit.profile(),
        fit.typical(),
    ],
    "fit.predict, predict_proba, misfits": lambda d: [
        (fit := fitted(d)).predict(d.other),
        fit.predict_proba(d.other),
        fit.misfits(d.other),
    ],
    "fit.importance, separated, map, compact": lambda d: [
        (fit := fitted(d)).importance,
        fit.separated,
        fit.map(),
        fit.compact(),
    ],
    "nearest(query=)": lambda d: d.table.sym.nearest(5, query=d.table[:20]),
    "compare": lambda d: d.table.sym.compare(d.other),
    "compare with the pool": lambda d: d.table.sym.compare(d.table.sym.pool()),
    "outliers": lambda d: d.table.sym.outliers(),
    "outliers(by=)": lambda d: d.table.sym.outliers(by="series"),
    "test": lambda d: d.table.sym.test(d.kind, permutations=19),
    "pca": lambda d: d.table.sym.pca(2).scores,
    "classify": lambda d: d.labelled.sym.classify("kind").predict(d.other),
    "regress": lambda d: d.measured.sym.regress("outcome").fitted,
    "regress, kernel": lambda d: d.measured.sym.regress("outcome", method="kernel").predict(
        d.other
    ),
    "SmoothHellingerFeatures": lambda d: estimators.SmoothHellingerFeatures().fit_transform(
        d.table
    ),
    "rolling": lambda d: d.table.sym.rolling(7).pool(),
    "expanding": lambda d: d.table.sym.expanding().pool(),
    "ewm": lambda d: d.table.sym.ewm(span=3).mean(),
    "change_points": lambda d: d.table.sym.change_points(),
    "forecast": lambda d: d.table.sym.forecast(3),
    "backtest": lambda d: d.table.sym.backtest(),
    "alerts": lambda d: d.new.sym.alerts(d.history),
}
ONLY_BY_ROWS = {
    "statistics of cells": lambda d: of_cells(d.column),
    "arithmetic, transform": lambda d: (2 * d.column + 1).sym.transform(np.log),
    "to_histogram": lambda d: d.column.sym.to_histogram([0, 1, 5, 1e4]),
    "barycenter": lambda d: d.column.sym.barycenter(),
    "shrink": lambda d: (d.column.sym.shrink(), d.table["shop"].sym.shrink()),
    "confidence_interval": lambda d: [
        d.column.sym.confidence_interval(name) for name in ("mean", "median", "gini")
    ],
    "to_symbolic of CSV": through(
        lambda d, p: d.records.to_csv(p, index=False), aggregated, "r.csv"
    ),
    "to_rsda, read_rsda": through(lambda d, p: d.numbers.sym.to_rsda(p), pds.read_rsda, "t.txt"),
    "from_wide": lambda d: pds.from_wide(d.numbers[["x0"]].sym.to_wide()),
    "from_long": lambda d: pds.from_long(d.records.assign(n=1), ["series", "day"], "shop", "n"),
    "from_bounds": lambda d: pds.from_bounds(bounds_of(d)),
    "from_quantiles": lambda d: pds.from_quantiles(
        bounds_of(d), {"x": {0.1: "x_min", 0.9: "x_max"}}, bottom=0, top=1e4
    ),
    "cov, corr": lambda d: (d.numbers.sym.cov(), d.numbers.sym.corr()),
    "Fréchet regression": lambda d: d.measured.sym.regress("x0", ["outcome"]).fitted,
    "fuzzy": lambda d: d.table.sym.cluster(3, "fuzzy", n_init=1),
    "monothetic": lambda d: d.table.sym.cluster(3, "monothetic"),
    "plot": drawn(lambda d: d.table.sym.plot(time=False)),
    "plot.scatter": drawn(lambda d: d.numbers.sym.plot.scatter("x0", "x1")),
    "fit.plot": drawn(lambda d: fitted(d).plot()),
    "fit.to_html": through(lambda d, p: fitted(d).to_html(p), str, "page.html"),
    "show": lambda d: d.table.sym.show().to_html(),
}
ON_PAIRS = {
    "dissimilarity": lambda d: d.table.sym.dissimilarity(),
    "nearest": lambda d: d.table.sym.nearest(5),
    "hierarchy": lambda d: d.table.sym.hierarchy(),
    "choose_k": lambda d: d.table.sym.choose_k(),
    "k-medoids": lambda d: d.table.sym.cluster(3, "kmedoids"),
    "fit.silhouette, stability": lambda d: [(fit := fitted(d)).silhouette(), fit.stability(5)],
    "mds": lambda d: d.table.sym.dissimilarity("wasserstein").mds(),
    "mantel": lambda d: (D := d.table.sym.dissimilarity("wasserstein")).mantel(D, permutations=9),
}


def growth(calls, axis, usual, larger):
    for name, call in calls.items():
        with warnings.catch_warnings(action="ignore"):
            before = seconds(lambda call=call: call(usual), runs=3)
            after = seconds(lambda call=call: call(larger), runs=1 + (before < 0.05))
        yield limit(
            f"{name}: 10x {axis}", after / before, "x", MOST, f"{show(before)} to {show(after)}"
        )
    inputs.cache_clear()


def bench_rows():
    """Ten times the rows are ten times the series too."""
    yield from growth(BUILD | ANALYSE | ONLY_BY_ROWS, "rows", inputs(5_000), inputs(50_000))


def bench_pairs():
    yield from growth(ON_PAIRS, "pairs", inputs(2_000), inputs(6_300))


def bench_columns():
    usual = inputs(500, columns=8)
    yield from growth(BUILD | ANALYSE | ON_PAIRS, "columns", usual, inputs(500, columns=80))


def bench_categories():
    usual = inputs(1_000, categories=50)
    yield from growth(
        BUILD | ANALYSE | ON_PAIRS, "categories", usual, inputs(1_000, categories=500)
    )
