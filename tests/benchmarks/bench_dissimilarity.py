"""Dissimilarities beside scipy, POT and scikit-learn on as many plain numbers."""

from functools import partial

import numpy as np
import ot
import pandas as pd
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist as text_cdist
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import NearestNeighbors

import pdsymbolic as pds
from tests.benchmarks import data
from tests.benchmarks.harness import Row, limit, peak_bytes, seconds, show, versus

ROWS = 10_000


def against_scipy(name, frame, width, target=1.0, metric="cityblock", **options):
    peer = {f"pdist {metric}": partial(pdist, data.numbers(len(frame), width), metric)}
    return versus(name, lambda: frame.sym.dissimilarity(progress=False, **options), peer, target)


def bench_mixed():
    frame = data.counties(ROWS)
    for measure in "gowda_diday", "ichino_yaguchi":
        yield against_scipy(f"{measure}, 10,000 mixed rows", frame, 30, 2.5, measure=measure)
    peak = peak_bytes(frame.sym.dissimilarity) / (ROWS * (ROWS - 1) * 4)
    yield limit("peak memory over the result", peak, "x", 1.15)
    yield against_scipy("gowda_diday, 1,000 mixed rows", frame[:1000], 30)
    yield limit("gowda_diday, 10 mixed rows", 1e3 * seconds(frame[:10].sym.dissimilarity), " ms", 5)


def bench_measures():
    everything, classical = (
        data.counties(ROWS),
        data.table(ROWS, *[data.intervals] * 9, *[data.sets] * 2),
    )
    plain = pd.DataFrame(data.numbers(ROWS))
    for measure, frame, options in [
        ("de_carvalho", everything, {}),
        ("hellinger", everything, {}),
        *(("minkowski", everything, {"p": p}) for p in (0, 1, 2, 3, np.inf)),
        ("discrete", everything, {}),
        *(
            (name, classical, {})
            for name in ("gowda_diday", "hausdorff", "wasserstein", "de_carvalho_potential")
        ),
        ("cumulative", data.table(ROWS, *[partial(data.shared, bins=10)] * 3), {}),
        ("emd", data.table(ROWS, *[data.modal] * 5), {"order": [f"c{k}" for k in range(6)]}),
        *((name, plain, {}) for name in ("gowda_diday", "mahalanobis", "correlation")),
    ]:
        shown = "".join(f" p={options[key]}" for key in options if key == "p")
        yield against_scipy(
            f"{measure}{shown}, 10,000 rows of {frame.shape[1]} columns",
            frame,
            30,
            1.5 if options.get("p") == 3 else 2 if frame is plain else 1,
            measure=measure,
            **options,
        )
    yield against_scipy(
        "jensen_shannon, 3,000 mixed rows",
        everything[:3000],
        30,
        2,
        "jensenshannon",
        measure="jensen_shannon",
    )
    frame = data.table(ROWS, *[data.deciles] * 4)
    yield against_scipy(
        "wasserstein, 10,000 rows of 4 decile columns",
        frame,
        80,
        1.5,
        "euclidean",
        measure="wasserstein",
    )


def bench_shapes():
    gappy = data.counties(ROWS)
    for name in gappy.columns[1:]:
        gappy[name] = gappy[name].mask(
            np.random.default_rng(len(name) + int(name[1])).random(ROWS) < 0.2
        )
    yield against_scipy("gowda_diday, 10,000 rows, 20% missing", gappy, 30)
    yield against_scipy("gowda_diday, 10,000 rows, q=3", data.counties(ROWS), 30, q=3)
    wide = data.table(3000, *[data.intervals, data.modal, data.shared, data.sets] * 50)
    yield against_scipy("gowda_diday, 3,000 rows of 200 columns", wide, 1300)
    yield against_scipy(
        "gowda_diday, 3,000 rows of 200 bins", data.table(3000, partial(data.shared, bins=200)), 200
    )
    for categories in 5_000, 50_000:
        frame = data.table(ROWS, partial(data.sparse_modal, categories=categories))
        matrix = frame["x0"].array.sparse()
        matrix.indices, matrix.indptr = (
            matrix.indices.astype("int32"),
            matrix.indptr.astype("int32"),
        )
        yield versus(
            f"gowda_diday, 10,000 rows, 10 of {categories:,} categories",
            frame.sym.dissimilarity,
            {"sklearn sparse manhattan": partial(manhattan_distances, matrix)},
            2,
        )
    words = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 10**12, 5000).astype(str)})
    texts = words["x"].tolist()
    yield versus(
        "levenshtein, 5,000 texts",
        lambda: words.sym.dissimilarity("levenshtein"),
        {
            "rapidfuzz": lambda: text_cdist(
                texts, texts, scorer=Levenshtein.distance, workers=-1, dtype=float
            )
        },
    )


def bench_merged_bins():
    """POT puts each bin's mass at its centre, which is less work than the exact distance."""
    pairs = 100_000
    for name, make, measure in [
        ("12 shared bins", data.shared, "wasserstein"),
        ("all-different bins", data.own_edges, "gowda_diday"),
    ]:
        frame = data.table(20_000, make)
        bins = frame["x0"].array.storage
        edges = frame["x0"].array.row_edges()[1].reshape(len(frame), -1)
        centres, masses = (edges[:, 1:] + edges[:, :-1]).T / 2, bins.probs.reshape(len(frame), -1).T
        a, b = np.random.default_rng(0).integers(0, len(frame), (2, pairs))
        given = centres[:, a], centres[:, b], masses[:, a], masses[:, b]
        peer = seconds(partial(ot.wasserstein_1d, *given, p=2, require_sort=False)) / pairs
        for rows in 1_000, 10_000, 20_000:
            own = seconds(partial(frame[:rows].sym.dissimilarity, measure, progress=False)) / (
                rows * (rows - 1) / 2
            )
            yield Row(
                f"{measure}, {rows:,} rows of {name}",
                peer / own,
                "x",
                50,
                f"{own * 1e9:.1f} ns a pair; POT {peer * 1e9:,.0f} ns",
            )


def bench_nearest():
    frame, numbers = data.counties(100_000), data.numbers(100_000)
    search = NearestNeighbors(n_neighbors=10, algorithm="brute", metric="manhattan", n_jobs=-1)
    own = seconds(lambda: frame.sym.nearest(10, progress=False))
    peer = seconds(lambda: search.fit(numbers).kneighbors(), runs=1)
    yield Row(
        "nearest(10), 100,000 mixed rows", peer / own, "x", 1, f"{show(own)}; sklearn {show(peer)}"
    )
    yield limit(
        "its peak memory",
        peak_bytes(lambda: frame.sym.nearest(10, progress=False)) / 1e6,
        " MB",
        500,
    )


def bench_model_and_matrix():
    frame, numbers = data.counties(ROWS), data.numbers(ROWS)
    model = pds.Dissimilarity(frame)
    yield versus(
        "cross, 1,000 by 10,000 rows",
        lambda: model.cross(frame[:1000]),
        {"cdist cityblock": lambda: cdist(numbers[:1000], numbers, "cityblock")},
    )
    matrix = model.pairwise()
    yield versus(
        "square, 10,000 rows", matrix.square, {"squareform": lambda: squareform(matrix.condensed())}
    )
    yield versus(
        "kernel, 10,000 rows",
        lambda: matrix.kernel(bandwidth=1),
        {"numpy": lambda: squareform(np.exp(-(matrix.condensed() ** 2) / 2))},
    )
    small = frame[:1000].sym.dissimilarity("wasserstein")
    square = small.square()

    def with_numpy():
        return all(
            (square <= row[:, None] + row + 1e-9).all() for row in square
        ), np.linalg.eigvalsh(square)

    yield versus("check, 1,000 rows", small.check, {"numpy": with_numpy})
    yield limit(
        "contributions of one pair", 1e3 * seconds(lambda: model.contributions(0, 1)), " ms", None
    )
