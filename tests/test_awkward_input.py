"""Every entry point on awkward frames: a finite answer or a clear error, and no change to them."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import pdsymbolic as pds
from pdsymbolic.cluster.api import METHODS
from pdsymbolic.sklearn import SmoothHellingerFeatures
from tests.tables import mixed

BASE = mixed(12).assign(x=np.arange(12.0) ** 2, label=list("abc") * 4)


def scaled(factor):
    cells = BASE["h"].array
    return BASE.assign(
        i=pds.interval_array(BASE["i"].sym.lower * factor, BASE["i"].sym.upper * factor),
        h=pds.histogram_array([c.edges * factor for c in cells], [c.probs for c in cells]),
        x=BASE["x"] * factor,
    )


def counted():
    """Groups of 1 to 12 records, of which the last two have lost their counts."""
    groups = np.repeat(np.arange(12), np.arange(1, 13))
    values = np.random.default_rng(0).normal(groups % 2)
    records = pd.DataFrame({"x": values, "high": values > 0, "lag": pd.to_timedelta(values, "D")})
    table = pds.to_symbolic(records.groupby(groups))
    bare = pd.DataFrame({name: table[name].array.with_tally(None) for name in table})
    return pd.concat([table[:10], bare[10:]])


FRAMES = {
    "empty": BASE[:0],
    "no columns": BASE[[]],
    "one row": BASE[:1],
    "two rows": BASE[:2],
    "three rows": BASE[:3],
    "repeated rows": BASE.iloc[[0, 1, 2] * 4].reset_index(drop=True),
    "some counts": counted(),
    "a blank row": BASE.reindex(range(13)),
    "odd names": BASE.set_axis(["", "weights", "cluster", 1.5, "<b>", "size"], axis=1),
    "constant": BASE.iloc[[3] * 6].reset_index(drop=True),
    "all missing": BASE.iloc[:0].reindex(range(5)),
    "missing columns": BASE[["x"]].join(BASE.drop(columns="x").iloc[:0]),
    "some missing": mixed(12, missing=0.4),
    "only empty sets": BASE.assign(s=pds.set_array([[]] * 12)),
    "huge": scaled(1e150),
    "tiny": scaled(1e-150),
    "infinite": BASE.assign(x=[np.inf, *range(11)]),
    "complex": BASE.assign(x=np.arange(12) * 1j),
    "lists": BASE.assign(x=[[1]] * 12),
    "mixed objects": BASE.assign(x=[1, "a", None] * 4),
    "cells as objects": BASE.astype(object),
    "times": BASE.assign(
        x=pd.date_range("2020", periods=12, tz="UTC"), d=pd.to_timedelta(range(12), "D")
    ),
    "ordered": BASE.assign(label=pd.Categorical(BASE["label"], ordered=True)),
    "duplicate labels": BASE.set_axis([0, 1] * 6),
    "duplicate columns": BASE.set_axis(list("iimsxx"), axis=1),
    "numbered columns": BASE.set_axis(range(6), axis=1),
    "multiindexes": BASE.set_axis(pd.MultiIndex.from_product([["a", "b"], range(6)])).set_axis(
        pd.MultiIndex.from_product([["u", "v"], range(3)]), axis=1
    ),
}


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
    return frame.sym.cluster(min(2, len(frame)), method, connectivity=csr_array(links)).labels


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
    "nearest": lambda f: f.sym.nearest()["distance"],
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

#: Frames on which every call must succeed.
FINE = {
    "huge",
    "tiny",
    "times",
    "odd names",
    "ordered",
    "duplicate labels",
    "numbered columns",
    "multiindexes",
    "only empty sets",
}


@pytest.mark.parametrize("call", CALLS)
def test_answer_or_clear_error(call):
    for name, frame in FRAMES.items():
        if call == "parquet" and name in (
            "complex",
            "mixed objects",
            "cells as objects",
            "duplicate columns",
        ):
            continue  # pandas' own refusals
        before = frame.copy()
        try:
            result = CALLS[call](frame)
        except (ValueError, TypeError) as error:
            assert name not in FINE, f"{name}: {error}"
            # Our messages give a cause and then a remedy, or name what is absent.
            assert re.search(r"; \w|no rows|at least three", str(error)), f"{name}: {error}"
        else:
            assert np.isfinite(np.asarray(result, float)).all(), name
        assert frame.equals(before), name
