"""Clustering beside fastcluster, scipy, kmedoids and scikit-learn."""

from functools import partial

import fastcluster
import kmedoids
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples
from sklearn.tree import DecisionTreeRegressor

from pdsymbolic.dissimilarity import Model
from tests.benchmarks import data
from tests.benchmarks.harness import Row, limit, peak_bytes, seconds, show, versus


def coordinates(frame):
    return np.ascontiguousarray(Model.fit(frame, "wasserstein").coordinates().matrix(""))


def bench_linkage():
    for rows, methods in (
        (10_000, "average ward single complete centroid"),
        (1_000, "average ward"),
        (10, "average"),
    ):
        matrix = data.counties(rows).sym.dissimilarity("wasserstein", progress=False)
        for method in methods.split():
            peer = {"fastcluster": partial(fastcluster.linkage, matrix.condensed(), method)}
            yield versus(
                f"{method} linkage, {rows:,} rows",
                partial(matrix.hierarchy, method),
                peer,
                1.5 if rows > 1000 else 1,
            )


def bench_frame_to_labels():
    for rows in 20_000, 1_000:
        frame, numbers = data.counties(rows), data.numbers(rows)
        ours = partial(frame.sym.cluster, 8, "average", progress=False)
        peer = {
            "scipy": lambda x=numbers: fcluster(
                linkage(pdist(x, "cityblock"), "average"), 8, "maxclust"
            )
        }
        yield versus(
            f"frame to average-linkage labels, {rows:,} rows", ours, peer, 2.5 if rows > 1000 else 1
        )
        if rows > 1000:
            yield limit(
                "its peak memory over one matrix",
                peak_bytes(ours) / (rows * (rows - 1) * 4),
                "x",
                1.25,
            )


def bench_kmedoids():
    for rows in 10_000, 1_000:
        matrix = data.counties(rows).sym.dissimilarity()
        square = matrix.square()
        peers = {
            f"fasterpam on {n} cores": partial(
                kmedoids.fasterpam, square, 8, random_state=0, n_cpu=n
            )
            for n in (1, 2)
        }
        ours = partial(matrix.cluster, 8, "kmedoids", n_init=1)
        yield versus(f"k-medoids, {rows:,} rows, k=8", ours, peers, 2 if rows > 1000 else 1)
        yield limit(
            "its loss over the peer's",
            ours().criterion / min(peer().loss for peer in peers.values()),
            "x",
            1.005,
        )


def bench_kmeans():
    for rows in 1_000_000, 100_000, 1_000:
        frame = data.table(rows, *[data.deciles] * 4)
        numbers, starts = coordinates(frame), np.arange(8) * 24  # all from one planted group
        peer = KMeans(8, init=numbers[starts], n_init=1, max_iter=20, tol=0)
        ours = partial(frame.sym.cluster, 8, "kmeans", init=frame.iloc[starts], max_iter=20, tol=0)
        row = versus(
            f"k-means, {rows:,} rows of 4 decile columns",
            ours,
            {"sklearn": partial(peer.fit, numbers)},
            2 if rows > 1000 else 1,
        )
        row.detail += f"; {ours().n_iter} and {peer.n_iter_} iterations"
        yield row


def bench_a_million_rows():
    frame = data.counties(1_000_000)
    for method in "kmeans", "kmedoids":
        work = [
            partial(part.sym.cluster, 8, method, progress=False)
            for part in (frame[:250_000], frame)
        ]
        quarter, whole = map(seconds, work)
        yield limit(
            f"{method}, 1M over 250,000 mixed rows",
            whole / quarter,
            "x",
            5,
            f"{show(whole)}; {show(quarter)}",
        )
        yield limit("its peak memory", peak_bytes(work[1]) / 1e9, " GB", 4)


def bench_divisive():
    for rows in 100_000, 1_000:
        frame = data.counties(rows)
        targets, questions = coordinates(frame), data.numbers(rows, 16)
        peer = partial(DecisionTreeRegressor(max_leaf_nodes=8).fit, questions, targets)
        yield versus(
            f"monothetic, {rows:,} rows, k=8",
            partial(frame.sym.cluster, 8, "monothetic"),
            {"sklearn regression tree": peer},
        )
    matrix = data.counties(5_000).sym.dissimilarity()
    yield versus(
        "polythetic, 5,000 rows, k=8",
        partial(matrix.cluster, 8, "polythetic"),
        {"scipy average linkage": partial(linkage, matrix.condensed(), "average")},
    )


def bench_judging():
    frame, numbers = data.counties(10_000), data.numbers(10_000)
    fit = frame.sym.cluster(8, "average")
    peer = partial(silhouette_samples, numbers, fit.labels, metric="manhattan", n_jobs=-1)
    yield versus("silhouette, 10,000 rows", fit.silhouette, {"sklearn": peer}, 2)
    own, once = seconds(partial(frame.sym.choose_k, method="average")), seconds(peer)
    yield Row(
        "choose_k(2..10), 10,000 rows",
        9 * once / own,
        "x",
        1,
        f"{show(own)}; nine sklearn silhouettes {show(9 * once)}",
    )
    for name, work in (
        ("describe", fit.describe),
        ("predict of 1,000 rows", partial(fit.predict, frame[:1000])),
    ):
        yield limit(f"{name}, 10,000 rows", 1e3 * seconds(work), " ms", None)
    yield limit(
        "fuzzy, 10,000 rows, k=8", seconds(partial(frame.sym.cluster, 8, "fuzzy")), " s", None
    )
