"""The default clusters and neighbours, on the tables that default settings make."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import pdsymbolic as pds
from pdsymbolic.sklearn import SmoothHellingerFeatures, WassersteinFeatures
from tests.benchmarks.harness import Row, limit, peak_bytes, seconds, show, versus


def uneven_records(groups, most=300, seed=0):
    """Five numeric columns, mostly skewed, of six classes in groups of 3 to `most` records."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log(3), np.log(most), groups)).astype(int)
    group = rng.permutation(np.arange(groups, dtype=np.int32).repeat(sizes))
    traits = rng.normal(0, 0.3, (5, 6))[:, np.arange(groups) % 6] + rng.normal(0, 0.1, (5, groups))
    draws = [
        lambda trait: rng.lognormal(trait, 1),
        lambda trait: rng.normal(0, np.exp(trait)),
        lambda trait: rng.gamma(2 * np.exp(trait)),
        lambda trait: rng.standard_t(3, len(trait)) + trait,
        lambda trait: rng.poisson(20 * np.exp(trait)),
    ]
    columns = {f"x{j}": draw(traits[j][group]) for j, draw in enumerate(draws)}
    return pd.DataFrame({"group": group, **columns})


def quantile_features(records):
    grouped = records.groupby("group")
    parts = [grouped.mean(), grouped.std(), grouped.quantile([0.1, 0.25, 0.5, 0.75, 0.9]).unstack()]
    return StandardScaler().fit_transform(np.nan_to_num(np.hstack(parts)))


def aircraft():
    """The flights dealt into 4,043 groups as uneven as the aircraft, each mostly of one carrier."""
    flights = pds.datasets.load_flights().sort_values("carrier", kind="stable")
    sizes = np.random.default_rng(0).exponential(size=4_043) + 0.02
    group = np.searchsorted(np.cumsum(sizes) / sizes.sum(), np.arange(len(flights)) / len(flights))
    columns = ["dep_delay", "arr_delay", "hour", "air_time", "distance", "origin"]
    return pds.to_symbolic(flights[columns].assign(group=group), by="group")


def bench_records_to_labels():
    for groups in 200_000, 20_000, 1_000:
        records = uneven_records(groups)
        yield versus(
            f"{len(records):,} records to 6 clusters of {groups:,} groups",
            lambda own=records: own.groupby("group").pipe(pds.to_symbolic).sym.cluster(6),
            {
                "pandas and KMeans": lambda own=records: KMeans(6, n_init=10).fit(
                    quantile_features(own)
                )
            },
            {200_000: 7, 20_000: 4, 1_000: 1}[groups],
        )


def bench_choosing_k():
    frame = aircraft()
    chosen, given = seconds(frame.sym.cluster), seconds(partial(frame.sym.cluster, 5))
    yield limit("k chosen over k given", chosen / given, "x", 3, f"{show(chosen)}; {show(given)}")


def bench_a_million_groups():
    frame = pds.to_symbolic(uneven_records(1_000_000, most=30), by="group")
    work, held = partial(frame.sym.cluster, 6), frame.memory_usage().sum()
    detail = f"{show(seconds(work, 2))}; the table holds {held / 1e9:.2g} GB"
    yield limit("1M groups: table and peak", (held + peak_bytes(work)) / 1e9, " GB", 4, detail)


def bench_top_edge_for_each_row():
    rng = np.random.default_rng(0)
    for rows in 3_000, 100_000:
        edges = np.tile(np.arange(17.0) ** 2, (rows, 1))
        shares = rng.gamma(20 * np.exp(np.outer(rng.normal(0, 0.1, rows), np.arange(-8, 8))))
        shared = pd.DataFrame({"x": pds.histogram_array(edges[0], shares)})
        edges[:, -1] *= rng.uniform(1, 3, rows)
        own = pd.DataFrame({"x": pds.histogram_array(edges, shares)})
        times = [seconds(partial(frame.sym.cluster, 5)) for frame in (own, shared)]
        name = f"a top edge for each of {rows:,} rows, over shared edges"
        yield limit(name, times[0] / times[1], "x", 2, "; ".join(map(show, times)))


def bench_nearest():
    """scikit-learn's time is linear in the rows asked about, so it answers for a tenth of many."""
    for rows, asked in (100_000, 10_000), (4_000, 4_000):
        frame = pds.to_symbolic(uneven_records(rows), by="group")
        points = SmoothHellingerFeatures().fit_transform(frame)
        peer = NearestNeighbors(n_neighbors=11, algorithm="brute").fit(points)
        own = seconds(partial(frame.sym.nearest, 10, progress=False), 2 if rows > asked else 8)
        other = seconds(partial(peer.kneighbors, points[:asked]), 2) * rows / asked
        detail = f"{show(own)}; sklearn {show(other)}"
        yield Row(f"nearest(10), {rows:,} default rows", other / own, "x", 2, detail)


def bench_nearest_beside_quantiles(rows=50_000):
    """The peer starts from its 28 features, and we from the table of four columns."""
    records = uneven_records(rows).drop(columns="x4")
    frame = pds.to_symbolic(records, by="group")
    points = quantile_features(records)
    ours = partial(frame.sym.nearest, 10, progress=False)

    def peer():
        return NearestNeighbors(n_neighbors=10, n_jobs=-1).fit(points).kneighbors()[1]

    name = f"nearest(10), {rows:,} default rows"
    yield versus(name, ours, {"sklearn on 28 quantile features": peer}, 3)
    classes = np.arange(rows).repeat(10) % 6
    agreement = np.mean(ours()["neighbor"].to_numpy() % 6 == classes)
    of_peer = np.mean(peer().ravel() % 6 == classes)
    detail = f"{agreement:.3f}; sklearn {of_peer:.3f}"
    yield Row("their share of the same class, over the peer's", agreement / of_peer, "x", 1, detail)


def bench_aircraft():
    frame = aircraft()
    points = WassersteinFeatures().fit_transform(frame)
    yield versus(
        "Wasserstein matrix, 4,043 default rows",
        partial(frame.sym.dissimilarity, "wasserstein"),
        {"pdist on 32 pieces": partial(pdist, points)},
    )
    yield versus(
        "k-means, 4,043 default rows",
        partial(frame.sym.cluster, 5, "kmeans"),
        {"sklearn on 32 pieces": partial(KMeans(5, n_init=10).fit, points)},
    )
    for name, work in {
        "fuzzy": partial(frame.sym.cluster, 5, "fuzzy"),
        "k-means with k chosen": partial(frame.sym.cluster, method="kmeans"),
        "the default tree": frame.sym.hierarchy,
        "Gowda-Diday matrix": frame.sym.dissimilarity,
    }.items():
        yield limit(f"{name}, 4,043 default rows", seconds(work, 2), " s", None)
