"""Tests of groups beside scikit-bio, and contiguous trees and stability beside scikit-learn."""

from functools import partial

import numpy as np
from skbio.stats.distance import DistanceMatrix, mantel, permanova
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.feature_extraction.image import grid_to_graph

from pdsymbolic.dissimilarity import Model
from tests.benchmarks import data
from tests.benchmarks.harness import versus


def coordinates(frame, measure):
    return np.ascontiguousarray(Model.fit(frame, measure).coordinates().matrix(""))


def bench_permanova(rows=3_000):
    frame, groups = data.counties(rows), np.arange(rows) % 5
    matrix = frame.sym.dissimilarity("smooth_hellinger")
    peer = {"scikit-bio": partial(permanova, DistanceMatrix(matrix.square()), groups)}
    for source, test in ("matrix", matrix.test), ("frame", frame.sym.test):
        name = f"PERMANOVA from a {source}, {rows:,} rows, 999 permutations"
        yield versus(name, partial(test, groups), peer, 3)


def bench_mantel(rows=1_500):
    frame = data.counties(rows)
    first, second = map(frame.sym.dissimilarity, ("smooth_hellinger", "wasserstein"))
    peer = partial(mantel, DistanceMatrix(first.square()), DistanceMatrix(second.square()))
    yield versus(f"Mantel, {rows:,} rows", partial(first.mantel, second), {"scikit-bio": peer})


def bench_connectivity(sides=(56, 220)):
    for side in sides:
        frame, grid = data.counties(side * side), grid_to_graph(side, side)
        model = AgglomerativeClustering(8, connectivity=grid)
        yield versus(
            f"contiguous Ward, {side * side:,} rows",
            partial(frame.sym.cluster, 8, connectivity=grid),
            {"scikit-learn": partial(model.fit, coordinates(frame, "smooth_hellinger"))},
            2,
        )


def bench_stability(rows=3_000):
    frame = data.counties(rows)
    points, rng = coordinates(frame, "smooth_hellinger"), np.random.default_rng(0)

    def peer():
        for _ in range(100):
            KMeans(5, n_init=10).fit(points[np.unique(rng.integers(rows, size=rows))])

    ours = frame.sym.cluster(5).stability
    yield versus(f"stability of the default, {rows:,} rows", ours, {"scikit-learn": peer}, 2)
