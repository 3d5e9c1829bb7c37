"""Every entry point on awkward frames: a finite answer, or the error that is listed."""

import io
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

import pdsymbolic as pds
from pdsymbolic.cluster.api import METHODS
from pdsymbolic.sklearn import SmoothHellingerFeatures
from tests.awkward import FRAMES, check


def whole_fit(frame, method, **options):
    fit = frame.sym.cluster(min(2, len(frame)), method, **options)
    repr(fit), fit._repr_html_(), fit.prototypes
    labels = fit.predict(frame).dropna()
    return [fit.criterion, *fit.silhouette(), *labels, *fit.describe()["effect"]]


def presented(frame, k=2, **options):
    fit = pickle.loads(pickle.dumps(frame.sym.cluster(min(k, len(frame)), **options)))
    fit = fit.rename([f"type {number}" for number in range(fit.k)])
    assert fit.labels.index.equals(frame.index) and len(fit.profile()) == fit.k
    repr(fit), fit.describe(None), fit.stability(2)
    return [*fit.typical()["distance"], *fit.distances().dropna().to_numpy().flat]


def along_a_path(frame, method):
    links = np.eye(len(frame), k=1) + np.eye(len(frame), k=-1)
    fit = frame.sym.cluster(min(2, len(frame)), method, connectivity=csr_array(links))
    return fit.labels[frame.notna().any(axis=1).to_numpy()]


def through_parquet(frame):
    buffer = io.BytesIO()
    frame.to_parquet(buffer)
    return pds.read_parquet(buffer).shape


CALLS = {
    **{
        name: lambda f, name=name: f.sym.dissimilarity(name)
        for name in [
            "gowda_diday",
            "ichino_yaguchi",
            "de_carvalho",
            "wasserstein",
            "hellinger",
            "jensen_shannon",
            "discrete",
        ]
    },
    "wasserstein p=1": lambda f: f.sym.dissimilarity("wasserstein", p=1, q=1),
    "minkowski": lambda f: f.sym.dissimilarity("minkowski", p=1, normalize=False),
    "mahalanobis": lambda f: f.iloc[:, :2].sym.dissimilarity("mahalanobis"),
    "cumulative": lambda f: f.iloc[:, 1:2].sym.dissimilarity("cumulative"),
    "potential": lambda f: f.iloc[:, :4:3].sym.dissimilarity("de_carvalho_potential"),
    "dispersion": lambda f: f.sym.dissimilarity(normalize="dispersion"),
    "nearest": lambda f: f.sym.nearest()["distance"].loc[f.dropna(how="all").index],
    "cross": lambda f: pds.Dissimilarity(f, "wasserstein").cross(f[::-1]),
    "contributions": lambda f: pds.Dissimilarity(f, "wasserstein").contributions(f, f[::-1])[
        "share"
    ],
    "check": lambda f: f.sym.dissimilarity().check().metric,
    "kernel": lambda f: f.sym.dissimilarity().kernel(),
    "mds": lambda f: f.sym.dissimilarity().mds(1).scores,
    "tree": lambda f: [f.sym.hierarchy().cophenetic_correlation, len(repr(f.sym.hierarchy()))],
    "divisive tree": lambda f: f.sym.hierarchy("monothetic").linkage_matrix,
    **{name: lambda f, name=name: whole_fit(f, name) for name in METHODS},
    "adaptive": lambda f: whole_fit(f, "kmeans", adaptive="cluster", n_init=2),
    "unscaled kmeans": lambda f: whole_fit(f, "kmeans", normalize=False, n_init=2),
    "no k": lambda f: f.sym.cluster().labels.dropna(),
    "smooth_hellinger": lambda f: f.sym.dissimilarity("smooth_hellinger"),
    "features": lambda f: SmoothHellingerFeatures().fit(f[::2]).transform(f),
    "presented": presented,
    "k near n": lambda f: f.sym.cluster(max(1, len(f) - 1), n_init=2).sizes,
    "zero weights": lambda f: presented(f, weights=np.arange(1, len(f) + 1) % 3),
    "new rows": lambda f: f[::2].sym.cluster(min(2, len(f[::2]))).predict(f).dropna(),
    "contiguous": lambda f: along_a_path(f, "auto"),
    "contiguous average": lambda f: along_a_path(f, "average"),
    "cov": lambda f: f.sym.cov(),
    "pca": lambda f: f.sym.pca(1).scores,
    "describe": lambda f: f.sym.describe().shape,
    "aggregate": lambda f: pds.to_symbolic(f.groupby(np.arange(len(f)) % 2)).shape,
    "show": lambda f: len(f.sym.show().to_html() + repr(f)),
    "parquet": lambda f: through_parquet(f.rename(columns=str).reset_index(drop=True)),
}

EVERY = set(CALLS)
#: Those that read no more than the first four columns.
PARTIAL = {"mahalanobis", "cumulative", "potential"}
ON_COLUMNS = EVERY - {"aggregate", "show", "parquet"}
DEFAULT_FITS = {"auto", "no k", "presented", "k near n", "zero weights", "new rows", "contiguous"}
FITS = DEFAULT_FITS | {*METHODS, "adaptive", "unscaled kmeans", "contiguous average"}
MATRICES = {
    *("gowda_diday", "ichino_yaguchi", "de_carvalho", "wasserstein", "wasserstein p=1"),
    *("hellinger", "smooth_hellinger", "jensen_shannon", "discrete", "minkowski", "cumulative"),
    *("dispersion", "cross", "check", "kernel", "mds"),
}
#: Those that cannot place a row with no cell.
STRICT = MATRICES | (FITS - DEFAULT_FITS)
TOO_FEW = {
    "a cophenetic correlation needs at least three rows": {"tree"},
    "choosing k takes at least three rows": {"no k"},
}
INCOMPLETE = {
    "compares its columns as a whole, but rows .* lack a cell": {"mahalanobis", "potential"},
    "have no column in common": {"contributions"},
}
REFUSALS = {
    "empty": {
        "no rows to cluster": FITS | {"tree", "divisive tree"},
        "no rows to analyse": {"mds", "features", "cov", "pca"},
        "more than the rows there are": {"nearest"},
    },
    "no columns": {"no columns to use": ON_COLUMNS},
    "one row": TOO_FEW | {"more than the rows there are": {"nearest"}},
    "two rows": TOO_FEW,
    "repeated rows": {"k=11 is more than the number of distinct rows, 3": {"k near n"}},
    "some counts": {
        "not defined for (modal|histogram) column": PARTIAL,
        "cells with counts are pooled with cells that have none, in rows 10, 11": {"aggregate"},
    },
    "a blank row": INCOMPLETE | {"every compared cell is missing in rows 12": STRICT},
    "constant": {"not all equal": {"no k"}, "more than the number of distinct rows, 1": FITS},
    "all missing": INCOMPLETE
    | {
        "every .*cell .*is missing": STRICT | FITS | {"cov", "tree", "divisive tree"},
        "more than the rows there are": {"nearest"},
    },
    "odd names": {"only supported if all input features have string names": {"features"}},
    "missing columns": {
        "lack a cell": {"mahalanobis"},
        "not defined for (interval|modal) column": PARTIAL,
        "column 'i': every cell is missing": {"cov"},
    },
    "some missing": {
        "lack a cell": {"mahalanobis", "potential"},
        "every compared cell is missing in rows 3, 4, 5, 7, 10": {"cumulative"},
    },
    "infinite": {
        "column 'x': an infinite bound in row 0": ON_COLUMNS - PARTIAL - {"discrete"},
        "column 'x': some values are infinite": {"aggregate"},
    },
    "complex": {
        "column 'x': bounds must be numbers": ON_COLUMNS - PARTIAL - {"discrete"},
    },
    "lists": {"column 'x': unhashable type: 'list'": (ON_COLUMNS - PARTIAL) | {"aggregate"}},
    "mixed objects": {"Conversion failed for column x": {"parquet"}},
    "cells as objects": {"Conversion failed for column i": {"parquet"}},
    "duplicate columns": {
        "Duplicate column names": {"parquet"},
        "several columns are named 'i'|Expected unique column names": {"features"},
        "several columns are named 'i'": EVERY - {"cumulative", "potential", "show"},
    },
}


@pytest.mark.parametrize("call", CALLS)
def test_answer_or_expected_error(call):
    # Arrow refuses complex numbers as not implemented, which is no concern of ours.
    frames = {k: v for k, v in FRAMES.items() if (call, k) != ("parquet", "complex")}
    check(call, CALLS[call], frames, REFUSALS)
