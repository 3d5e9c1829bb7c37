"""The remaining public operations at three sizes, each beside plain numpy or pandas."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import entropy

import pdsymbolic as pds
from tests.benchmarks import data
from tests.benchmarks.harness import Row, seconds, show

SIZES = (10, 1_000, 300_000)
EDGES = np.arange(13.0)
CENTRES = EDGES[:-1] + 0.5


def numpy_moment(shares, order):
    return (shares * (CENTRES - (shares @ CENTRES)[:, None]) ** order).sum(axis=1)


def numpy_median(shares):
    totals, rows = shares.cumsum(axis=1), np.arange(len(shares))
    bins = (totals < 0.5).sum(axis=1)
    return EDGES[bins + 1] - (totals[rows, bins] - 0.5) / shares[rows, bins]


def operations(rows):
    """Each name, with our call and a baseline on the bare matrix of 12 shares a row."""
    shares = data.numbers(rows, 12)
    wide = pd.DataFrame(shares, columns=[f"{low:g}_{low + 1:g}" for low in EDGES[:-1]])
    histograms, modal = (
        pd.Series(pds.histogram_array(EDGES, shares)),
        pd.Series(pds.modal_array(wide)),
    )
    frame, groups = histograms.to_frame("x"), np.arange(rows) // 10
    long = wide.rename_axis("row").melt(ignore_index=False).reset_index()
    bounds = pd.DataFrame({"x_min": shares[:, 0], "x_max": shares[:, 0] + 1})
    model, queries = pds.Dissimilarity(frame), frame[:100]

    def scaled():
        return shares / shares.sum(axis=1, keepdims=True)

    return {
        "histogram_array": (lambda: pds.histogram_array(EDGES, shares), scaled),
        "modal_array": (lambda: pds.modal_array(wide), scaled),
        "from_wide": (lambda: pds.from_wide(wide, "x"), lambda: wide.div(wide.sum(axis=1), axis=0)),
        "from_long": (
            lambda: pds.from_long(long, "row", "variable", "value"),
            lambda: long.pivot(index="row", columns="variable", values="value"),
        ),
        "from_bounds": (
            lambda: pds.from_bounds(bounds),
            lambda: bounds.assign(
                x=pd.arrays.IntervalArray.from_arrays(bounds["x_min"], bounds["x_max"])
            ),
        ),
        "to_wide": (
            frame.sym.to_wide,
            lambda: pd.DataFrame(shares, columns=wide.columns, copy=True),
        ),
        "to_long": (frame.sym.to_long, lambda: wide.melt(ignore_index=False)),
        "std": (histograms.sym.std, lambda: np.sqrt(numpy_moment(shares, 2) + 1 / 12)),
        "skew": (
            histograms.sym.skew,
            lambda: numpy_moment(shares, 3) / numpy_moment(shares, 2) ** 1.5,
        ),
        "median": (histograms.sym.median, lambda: numpy_median(shares)),
        "cdf": (
            lambda: histograms.sym.cdf(3.5),
            lambda: shares[:, :3].sum(axis=1) + shares[:, 3] / 2,
        ),
        "entropy": (modal.sym.entropy, lambda: entropy(shares, axis=1)),
        "mode": (modal.sym.mode, lambda: wide.idxmax(axis=1)),
        "to_histogram": (
            lambda: histograms.sym.to_histogram(6),
            lambda: shares.reshape(rows, 6, 2).sum(axis=2),
        ),
        "pool": (histograms.sym.pool, lambda: shares.mean(axis=0)),
        "roll-up": (
            lambda: pds.to_symbolic(frame.groupby(groups)),
            lambda: wide.groupby(groups).mean(),
        ),
        "cross of up to 100 new rows": (
            lambda: model.cross(queries),
            lambda: cdist(shares[:100], shares, "cityblock"),
        ),
        "nearest of up to 100 new rows": (
            lambda: model.nearest(queries, k=5),
            lambda: cdist(shares[:100], shares, "cityblock").argpartition(5),
        ),
    }


def bench_sweep():
    times = [
        {name: list(map(seconds, pair)) for name, pair in operations(rows).items()}
        for rows in SIZES
    ]
    for name, (own, peer) in times[-1].items():
        sizes = "; ".join(f"{show(t[name][0])} against {show(t[name][1])}" for t in times)
        yield Row(f"{name}, 10, 1,000 and 300,000 rows", peer / own, "x", 1, sizes)
