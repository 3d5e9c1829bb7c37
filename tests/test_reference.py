"""Every case in the reference folder, through the public API. A case with no check fails."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage

import pdsymbolic as pds
from tests.analysis.reference_checks import CHECKS as ANALYSIS_CHECKS
from tests.external import SHARED, needs_shared, reference

pytestmark = needs_shared

RAW = {"normalize": False}
DISTANCES = {
    "bounds_L1": {"measure": "minkowski", "p": 1, "q": 1, **RAW},
    "bounds_L2": {"measure": "minkowski", **RAW},
    "L1": {"measure": "minkowski", "p": 1, "q": 1},
    "L1_then_q2": {"measure": "minkowski", "p": 1},
    "L2": {"measure": "minkowski"},
    "decarvalho_SO2": {
        "measure": "ichino_yaguchi",
        "gamma": 0.25,
        "normalize": "join",
        "column_weights": [0.2] * 5,
    },
    "decarvalho_SO3": {"measure": "de_carvalho_potential", "gamma": 0.25, **RAW},
    "decarvalho_SO5": {"measure": "de_carvalho_potential", "gamma": 0.25, "normalize": "join"},
    "gowda_diday": {},
    "ichino_yaguchi": {"measure": "ichino_yaguchi", "gamma": 0.25},
    "hausdorff_dispersion_q2": {"measure": "hausdorff", "normalize": "dispersion"},
    "hausdorff_q1": {"measure": "hausdorff", "q": 1, **RAW},
    "hausdorff_q2": {"measure": "hausdorff", **RAW},
    "hausdorff_range_q2": {"measure": "hausdorff"},
    "wasserstein_matrix": {"measure": "wasserstein", **RAW},
    "wasserstein_matrix_standardized": {"measure": "wasserstein"},
    "wasserstein_uniform": {"measure": "wasserstein", **RAW},
}


def arguments(case):
    return case["source"]["arguments"]


def distances(options):
    return lambda frame, case: {"condensed": frame.sym.dissimilarity(**options).condensed()}


def ichino(normalize):
    def check(frame, case):
        given = arguments(case)
        options = {"gamma": given["gamma"], "q": given.get("q", given.get("power"))}
        weights = given.get("pond") if "pond" in case["definition"] else None
        return distances(
            {
                "measure": "ichino_yaguchi",
                "normalize": normalize,
                "column_weights": weights,
                **options,
            }
        )(frame, case)

    return check


def decomposition(frame, case):
    left, right = np.array(list(combinations(range(len(frame)), 2))).T
    table = pds.Dissimilarity(frame, "wasserstein", **RAW).contributions(
        frame.iloc[left], frame.iloc[right]
    )
    found = {}
    for name in frame:
        own, stds = table.xs(name, level="column"), frame[name].sym.std().to_numpy()
        rho = 1 - own["shape"] / (2 * stds[left] * stds[right])
        found[name] = {
            "squared": own["contribution"],
            "rho": rho,
            **own[["position", "size", "shape"]],
        }
    return found


def barycenter(frame, case):
    found = {}
    for name in frame:
        cell = frame[name].sym.barycenter(weights=arguments(case).get("w"))
        quantiles = [cell.quantile(p) for p in arguments(case)["evaluated_at_p"]]
        found[name] = {"mean": cell.mean(), "std": cell.std(), "quantile": quantiles}
    return found


def moments(frame, case):
    cells = {name: frame[name].sym for name in frame}
    return {
        "mean": {name: sym.mean() for name, sym in cells.items()},
        "std": {name: sym.std() for name, sym in cells.items()},
        "skewness": {name: sym.skew() for name, sym in cells.items()},
        "kurtosis": {name: sym.kurt() + 3 for name, sym in cells.items()},
    }


def hclust(frame, case):
    given = arguments(case)
    tree = frame.sym.hierarchy(
        given["method"].removesuffix(".D2"), "wasserstein", normalize=given["standardize"]
    )
    return {"heights": tree.linkage_matrix[:, 2], "labels_k3": tree.cut(3)}


def kmeans(frame, case):
    options = {"method": "kmeans", "normalize": arguments(case)["standardize"]}
    fit, whole = (frame.sym.cluster(k, **options) for k in (arguments(case)["k"], 1))
    return {
        "criterion": fit.criterion,
        "quality": 1 - fit.criterion / whole.criterion,
        "labels": fit.labels,
    }


CHECKS = {
    **ANALYSIS_CHECKS,
    **{name: distances(options) for name, options in DISTANCES.items()},
    **dict.fromkeys(["ichino_U2_g0.25_q2", "ichino_U2_g0.5_q2", "ichino_U2_g0_q1"], ichino(False)),
    **dict.fromkeys(["ichino_U3_g0.1_q1", "ichino_U3_g0.5_q2", "ichino_U4_g0.25_q1"], ichino(True)),
    **dict.fromkeys(["barycenter", "barycenter_weighted"], barycenter),
    **dict.fromkeys(["hclust_average", "hclust_complete", "hclust_ward.D2"], hclust),
    **dict.fromkeys(["kmeans_k2", "kmeans_k3"], kmeans),
    "wasserstein_decomposition": decomposition,
    "moments": moments,
    "cdf": lambda frame, case: {
        "cdf": {c: frame[c].sym.cdf(arguments(case)["q"][c]) for c in frame}
    },
    "quantiles": lambda frame, case: {
        "quantile": {c: frame[c].sym.quantile(arguments(case)["p"]) for c in frame}
    },
}


def table(name):
    frame, cases = reference(name)
    if name == "census_counties":  # the paper makes these two conversions without saying so
        frame["income"] = frame["income"].sym.to_histogram(bins=6)
        frame["fuel"] = frame["fuel"].sym.to_modal()
    return frame, cases


def assert_matches(ours, expected, tolerance):
    if isinstance(expected, dict):
        assert set(ours) == set(expected)
        for key in expected:
            assert_matches(ours[key], expected[key], tolerance)
    else:
        np.testing.assert_allclose(ours, np.array(expected, float), **tolerance)


FILES = sorted(path.stem for path in SHARED.glob("reference/*.json"))


@pytest.mark.parametrize(
    ("file", "name"), [(file, name) for file in FILES for name in reference(file)[1]]
)
def test_case(file, name):
    frame, cases = table(file)
    assert_matches(
        CHECKS[name](frame, cases[name]), cases[name]["expected"], cases[name]["tolerance"]
    )


@pytest.mark.parametrize("name", ["gowda_diday", "ichino_yaguchi"])
def test_the_papers_trees(name):
    frame, cases = table("census_counties")
    printed = linkage(cases[name]["expected"]["condensed"], "average")
    ours = frame.sym.hierarchy("average", **DISTANCES[name]).linkage_matrix
    np.testing.assert_array_equal(ours[:, :2], printed[:, :2])


def test_an_r_table_goes_straight_into_clustering():
    fit = pds.read_r(SHARED / "formats" / "census.mix.rda").sym.cluster(3)
    counties = reference("census_counties")[0]
    assert pd.Index(fit.labels).equals(pd.Index(counties.sym.cluster(3).labels))
