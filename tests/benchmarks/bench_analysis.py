"""Each analysis beside scikit-learn or numpy on the equivalent numeric matrix.

That matrix holds the numbers that the method works on: both bounds of intervals, their midpoints,
the quantiles, or the Euclidean form of histograms. The peers get it ready made.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pdsymbolic as pds
from pdsymbolic.sklearn import SymbolicClusterer, WassersteinFeatures
from tests.benchmarks.harness import limit, peak_bytes, seconds, versus

SIZES = (10, 1_000, 1_000_000)
MDS_SIZES = (10, 1_000, 10_000)
DISTRIBUTION_SIZES = (3_000, 200_000)
GAPPED_ROWS = 2_000
PIECES = 32


def intervals(rows, columns=5):
    """A frame, and its midpoints and half-widths as matrices."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns))
    centres += 8 * rng.integers(3, size=(rows, 1))
    radii = rng.random((rows, columns)) + rng.random((rows, 1))
    pairs = zip((centres - radii).T, (centres + radii).T, strict=True)
    frame = pd.DataFrame({f"x{j}": pds.interval_array(*pair) for j, pair in enumerate(pairs)})
    return frame, centres, radii


def histograms(rows, grids, columns=3):
    """Ten bins a cell: each row's "own deciles", or its own masses on "shared edges"."""
    rng = np.random.default_rng(0)

    def column():
        values = rng.random((rows, 11)) + 0.1
        if grids == "shared edges":
            return pds.histogram_array(np.arange(11.0), values[:, 1:])
        return pds.histogram_array(values.cumsum(axis=1), np.ones((rows, 10)))

    return pd.DataFrame({f"x{j}": column() for j in range(columns)})


def tables(rows):
    """Each kind of table, with its Euclidean form."""
    frame, centres, radii = intervals(rows)
    yield "intervals", frame, np.hstack([centres, radii])
    for grids in "own deciles", "shared edges":
        frame = histograms(rows, grids)
        yield grids, frame, WassersteinFeatures(pieces=PIECES).fit_transform(frame)


def compare(name, rows, ours, peers, sizes=None):
    """The target, half the speed of the peer, holds at the largest size."""
    target = 0.5 if rows == (sizes or SIZES)[-1] else None
    return versus(f"{name}, {rows:,} rows", ours, peers, target)


def moments(matrix):
    return matrix.mean(axis=0), matrix.var(axis=0)


def bench_summaries():
    for rows in SIZES:
        for kind, frame, matrix in tables(rows):
            peer = {"numpy mean and var": partial(moments, matrix)}
            yield compare(f"describe, {kind}", rows, frame.sym.describe, peer)
            for name, theirs in ("cov", np.cov), ("corr", np.corrcoef):
                for method in "wasserstein", "billard":
                    ours = partial(getattr(frame.sym, name), method)
                    peer = {f"numpy {theirs.__name__}": partial(theirs, matrix, rowvar=False)}
                    yield compare(f"{name} {method}, {kind}", rows, ours, peer)


def scores(frame, method, **options):
    return frame.sym.pca(2, method, **options).scores


def standard_pca(matrix):
    return {
        "StandardScaler and PCA": partial(
            make_pipeline(StandardScaler(), PCA(2)).fit_transform, matrix
        )
    }


def bench_pca():
    for rows in SIZES:
        for kind, frame, matrix in tables(rows):
            ours = partial(scores, frame, "wasserstein", pieces=PIECES)
            yield compare(f"pca wasserstein, {kind}", rows, ours, standard_pca(matrix))
            if kind == "intervals":
                for method in "centers", "vertices":
                    ours = partial(scores, frame, method)
                    yield compare(f"pca {method}", rows, ours, standard_pca(matrix))
                continue
            deciles = np.column_stack(
                [frame[c].sym.quantile(p / 10) for c in frame for p in range(11)]
            )
            ours = partial(scores, frame, "quantiles")
            yield compare(f"pca quantiles, {kind}", rows, ours, standard_pca(deciles))


def bench_mds():
    for rows in MDS_SIZES:
        matrix = intervals(rows)[0].sym.dissimilarity()
        peer = KernelPCA(2, kernel="precomputed", random_state=0)
        peers = {"KernelPCA": partial(peer.fit_transform, matrix.square() ** 2 / -2)}
        yield compare("mds", rows, matrix.mds, peers, MDS_SIZES)


def least_squares(*matrices):
    """A fit of the first column of each matrix on the others, by each peer."""
    problems = [(np.ascontiguousarray(m[:, 1:]), m[:, 0].copy()) for m in matrices]
    return {
        "LinearRegression": lambda: [LinearRegression().fit(x, y) for x, y in problems],
        "numpy lstsq": lambda: [
            np.linalg.lstsq(x - x.mean(axis=0), y - y.mean()) for x, y in problems
        ],
    }


def bench_regression():
    for rows in SIZES:
        frame, centres, radii = intervals(rows)
        for method, parts in ("center", [centres]), ("center_range", [centres, radii]):
            ours = partial(frame.sym.regress, "x0", method=method)
            yield compare(f"regress {method}", rows, ours, least_squares(*parts))
        for grids in "own deciles", "shared edges":
            frame = histograms(rows, grids)
            means = np.column_stack([frame[name].sym.mean() for name in frame])
            stacked = [
                np.concatenate([frame[c].sym.quantile(p / 10) for p in range(11)]) for c in frame
            ]
            peers = least_squares(means, np.column_stack(stacked))
            yield compare(
                f"regress two_component, {grids}", rows, partial(frame.sym.regress, "x0"), peers
            )


def quantile_matrix(frame, count):
    levels = (np.arange(count) + 0.5) / count
    return np.hstack([frame[name].sym.quantile(levels) for name in frame])


def fitted(frame, target):
    return frame.sym.regress(target).fitted


def ridge_on_quantiles(frame, target):
    """As many quantiles and penalties as "functional" has coordinates and penalties."""
    matrix = quantile_matrix(frame, 23)
    return RidgeCV(np.logspace(-7, 7, 29)).fit(matrix, target).predict(matrix)


def isotonic_least_squares(frame, predictors):
    lines = LinearRegression().fit(predictors, quantile_matrix(frame, 100)).predict(predictors)
    return [isotonic_regression(line).x for line in lines]


def bench_regression_on_distributions():
    """Here the peers start from the same frame, and take its quantiles first."""
    for rows in DISTRIBUTION_SIZES:
        numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 5)))
        for grids in "own deciles", "shared edges":
            frame = histograms(rows, grids, 1)
            target = frame["x0"].sym.std() / frame["x0"].sym.mean()
            ours = partial(fitted, frame.assign(y=target), "y")
            peer = {"RidgeCV on quantiles": partial(ridge_on_quantiles, frame, target)}
            yield versus(f"regress functional, {grids}, {rows:,} rows", ours, peer, 2)
            ours = partial(fitted, frame.join(numbers), "x0")
            peer = {"least squares and isotonic": partial(isotonic_least_squares, frame, numbers)}
            yield versus(f"regress frechet, {grids}, {rows:,} rows", ours, peer, 2)


def bench_missing_cells():
    rng = np.random.default_rng(0)
    frames = {
        "numbers": pd.DataFrame(rng.normal(size=(10 * GAPPED_ROWS, 100))),
        "intervals": intervals(10 * GAPPED_ROWS, 100)[0],
        **{grids: histograms(GAPPED_ROWS, grids, 100) for grids in ("own deciles", "shared edges")},
    }
    for kind, frame in frames.items():
        gapped = frame.where(rng.random(frame.shape) > 0.05)
        slowing = seconds(gapped.sym.corr) / seconds(frame.sym.corr)
        yield limit(f"corr of 100 columns of {kind}, 5% missing", slowing, "x time", 5)


def bench_estimators():
    for rows in SIZES:
        for kind, frame, matrix in tables(rows):
            ours = partial(WassersteinFeatures(pieces=PIECES).fit_transform, frame)
            peer = {"StandardScaler": partial(StandardScaler().fit_transform, matrix)}
            yield compare(f"WassersteinFeatures, {kind}", rows, ours, peer)
        frame = intervals(rows)[0]
        ours = partial(SymbolicClusterer(3, method="kmeans", options={"n_init": 1}).fit, frame)
        peer = partial(
            KMeans(3, n_init=1, random_state=0).fit, WassersteinFeatures().fit_transform(frame)
        )
        yield compare("SymbolicClusterer kmeans", rows, ours, {"KMeans": peer})


def bench_growth():
    """Ten times the rows should take about ten times as long."""
    rows = SIZES[-1]
    small, large = (histograms(count, "shared edges") for count in (rows // 10, rows))
    size = large.memory_usage().sum()
    calls = {
        "describe": lambda frame: frame.sym.describe(),
        "cov wasserstein": lambda frame: frame.sym.cov(),
        "cov billard": lambda frame: frame.sym.cov("billard"),
        "pca wasserstein": partial(scores, method="wasserstein"),
        "pca quantiles": partial(scores, method="quantiles"),
        "regress two_component": lambda frame: frame.sym.regress("x0"),
    }
    for name, call in calls.items():
        growth = seconds(partial(call, large)) / seconds(partial(call, small))
        yield limit(f"{name}, {rows // 10:,} to {rows:,} rows", growth, "x time", 15)
        yield limit(
            f"{name}, peak memory", peak_bytes(partial(call, large)) / size, "x the frame", None
        )
