"""The default clustering: what it recovers, what it ignores, and how it explains itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score as agreement

import pdsymbolic as pds
from pdsymbolic.cluster import automatic
from pdsymbolic.cluster.separation import RIDGE, Cloud
from pdsymbolic.sklearn import SymbolicClusterer
from tests.cluster.planted import planted
from tests.external import county_incomes, needs_shared
from tests.tables import mixed


def uneven(groups=300, seed=0, effect=1.0):
    """Records of three classes in groups of 3 to 1,000, and each group's class."""
    rng, truth = np.random.default_rng(seed), np.arange(groups) % 3
    group = np.arange(groups).repeat(
        np.exp(rng.uniform(np.log(3), np.log(1000), groups)).astype(int)
    )
    own = truth[group]
    amount = rng.lognormal(effect * 0.6 * (own == 1), 1 + effect * (own == 2))
    kind = np.where(rng.random(len(own)) < 0.3 + effect * 0.2 * own, "a", "b")
    return pd.DataFrame({"group": group, "amount": amount, "kind": kind}), truth


def summarised(records):
    return pds.to_symbolic(records, by="group")


@pytest.mark.parametrize("cause", ["spread", "shape", "mix"])
def test_it_finds_what_means_hide(cause):
    frame, _, truth = planted(cause, records=500)
    assert agreement(truth, frame.sym.cluster().labels) == 1
    assert agreement(truth, frame.sym.hierarchy().cut(3)) == 1


def test_clusters_do_not_follow_group_size():
    records, truth = uneven()
    sizes, fit = records.groupby("group").size(), summarised(records).sym.cluster()
    assert fit.k == 3
    assert agreement(truth[sizes >= 50], fit.labels[sizes >= 50]) > 0.97
    assert abs(agreement(sizes >= 50, fit.labels)) < 0.02


def test_logs_of_the_records_change_little():
    records = uneven()[0]
    logs = records.assign(amount=np.log(records["amount"]))
    assert agreement(*(summarised(own).sym.cluster(3).labels for own in (records, logs))) > 0.9


def test_rows_without_any_cell_get_no_cluster():
    whole = pd.DataFrame({"x": [0, 1, 2, 20, 21, 22.0]}, index=list("abcdef"))
    frame = whole.reindex(list("a?bcdef"))
    fit = frame.sym.cluster(2, weights=[1, 1, 1, 0, 1, 1, 1])
    assert fit.labels.tolist() == [0, pd.NA, 0, 0, 1, 1, 1]
    assert fit.predict(frame).equals(fit.labels)
    assert fit.predict(frame.loc[["?"]]).isna().all()
    assert fit.rename(["low", "high"]).labels.isna().equals(frame["x"].isna())
    assert fit.distances().equals(fit.distances(frame))
    assert fit.profile(frame).equals(fit.profile())
    assert "No cluster for rows '?'" in repr(fit)
    assert frame.sym.cluster(2).describe().equals(whole.sym.cluster(2).describe())
    assert SymbolicClusterer(2).fit_predict(frame).tolist() == [0, -1, 0, 0, 1, 1, 1]
    with pytest.raises(ValueError, match="every compared cell is missing"):
        frame.sym.cluster(2, "kmeans")


def test_cells_of_unknown_count_weigh_as_the_median_one():
    records = pd.DataFrame(
        {"g": [0] * 3 + [1] * 5 + [2] * 7 + [3], "c": list("aaa" + "z" * 12 + "b")}
    )
    table = pds.to_symbolic(records, by="g")
    bare = pd.DataFrame({"c": table["c"].array.with_tally(None)}, table.index)
    profile = pd.concat([table[:3], bare[3:]]).sym.cluster(1).profile()["c"].array
    assert profile.cell_mass("b")[0] == pytest.approx(5 / 20)
    assert profile.tally is None


def test_a_choice_of_k_records_the_k():
    for method in "auto", "ward":
        fit = mixed(20).sym.cluster(method=method)
        assert fit.choice.attrs["k"] == fit.k


def test_describe_leads_with_what_a_cluster_has():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 100)
    far = groups < 8
    records = pd.DataFrame(
        {
            "time": rng.normal(100 + 200 * far, 20),
            "gate": np.where(far, rng.choice(list("ab"), 4000), rng.choice(list("abcc"), 4000)),
            "late": rng.random(4000) < 0.3 - 0.2 * far,
            "fee": np.where(rng.random(4000) < 0.7 - 0.3 * far, 0, rng.lognormal(size=4000)),
        }
    )
    traits = pds.to_symbolic(records.groupby(groups)).sym.cluster(2).describe(None).loc[0, "trait"]
    assert traits[1] == "median of time"
    assert {"late is True", "fee is 0"} <= set(traits)
    assert not traits.str.contains("False").any()


def test_names_alone_are_refused():
    with pytest.raises(ValueError, match="do not tell which rows are alike"):
        pd.DataFrame({"name": [f"town {row}" for row in range(90)]}).sym.cluster(3)


@pytest.mark.parametrize("values", [2, 5, 20, None])
def test_an_unrelated_named_column_does_not_take_over(values):
    frame = summarised(uneven()[0])
    rng = np.random.default_rng(3)
    extra = rng.random(300) if values is None else rng.integers(values, size=300).astype(str)
    fit = frame.assign(extra=extra).sym.cluster(3, columns=[*frame, "extra"])
    assert not fit.left_out
    assert agreement(fit.labels, frame.sym.cluster(3).labels) > 0.85


@pytest.mark.parametrize("dtype", [float, str])
def test_a_named_column_that_tells_the_classes_apart_helps(dtype):
    records, truth = uneven(effect=0.5)
    frame = summarised(records).assign(extra=truth.astype(dtype))
    named = frame.sym.cluster(3, columns=list(frame))
    assert agreement(truth, named.labels) > agreement(truth, frame.sym.cluster(3).labels) + 0.05


@pytest.mark.parametrize("sizes", [(900, 100), (30, 400, 70), (3, 9, 5, 4)])
def test_distinct_groups_of_plain_numbers_stay_whole(sizes):
    truth = np.arange(len(sizes)).repeat(sizes)
    values = 100 * truth + np.random.default_rng(0).normal(size=len(truth))
    assert agreement(truth, pd.DataFrame({"x": values}).sym.cluster(len(sizes)).labels) == 1


def test_the_search_reports_the_determinant_of_its_partition():
    rng = np.random.default_rng(0)
    truth, weights = np.arange(400) % 2, rng.random(400)
    points = np.column_stack([rng.normal(0, 3, 400), 3 * truth + rng.normal(0, 0.2, 400)])
    cloud = Cloud(points, weights)
    found = cloud.search(2, 8, rng, cloud.merge_down(4, 2, rng)[-1])
    assert agreement(truth, found.labels) == 1  # plain k-means would cut the first coordinate
    total = np.cov(points.T, aweights=weights, ddof=0)
    within = sum(
        np.cov(points[own].T, aweights=weights[own], ddof=0) * weights[own].sum() / weights.sum()
        for own in (truth == 0, truth == 1)
    )
    ridge = np.eye(2) * RIDGE * total.trace()
    expected = np.log(np.linalg.det(total + ridge) / np.linalg.det(within + ridge))
    assert_allclose(found.separation, expected)


@pytest.mark.parametrize("sample", [3000, 100])
def test_labels_predictions_and_distances_agree(sample, monkeypatch):
    monkeypatch.setattr(automatic, "SAMPLE", sample)
    records, truth = uneven()
    frame = summarised(records)
    frame["amount"] = frame["amount"].where(np.arange(300) % 17 > 0)
    fit = pickle.loads(pickle.dumps(frame.sym.cluster(3)))
    assert agreement(truth, fit.labels) > 0.6
    assert fit.predict(frame).equals(fit.labels)
    assert fit.distances().idxmin(axis=1).tolist() == fit.labels.tolist()
    assert frame.sym.cluster(3, n_jobs=1).labels.equals(fit.labels)


def test_rows_of_no_weight_have_no_influence():
    frame = summarised(uneven(90)[0])
    weights = np.arange(90) % 5 > 0
    fit, expected = frame.sym.cluster(3, weights=weights), frame[weights].sym.cluster(3)
    assert fit.labels.equals(expected.predict(frame))


@pytest.mark.parametrize(
    ("measure", "method", "tree"),
    [("wasserstein", "kmeans", "ward"), ("gowda_diday", "kmedoids", "average")],
)
def test_auto_under_other_measures(measure, method, tree):
    frame = mixed()
    assert frame.sym.cluster(3, measure=measure).labels.equals(frame.sym.cluster(3, method).labels)
    assert frame.sym.hierarchy(measure=measure).method == tree
    assert frame.sym.dissimilarity(measure).cluster(3).method == "kmedoids"


@pytest.mark.parametrize("method", ["auto", "kmeans", "fuzzy", "kmedoids", "ward", "monothetic"])
def test_names_distances_and_typical_rows(method):
    frame = pd.DataFrame({"x": [0, 1, 2, 20, 21, 22]}, index=list("abcdef"))
    plain = frame.sym.cluster(2, method)
    assert plain.prototypes.index.tolist() == [0, 1]
    fit = plain.rename({0: "low"}).rename({1: "high"})
    assert fit.labels.tolist() == fit.predict(frame).tolist() == ["low"] * 3 + ["high"] * 3
    assert fit.distances(frame).idxmin(axis=1).tolist() == fit.labels.tolist()
    for table in fit.sizes, fit.prototypes, fit.profile(), fit.describe(1).droplevel("rank"):
        assert table.index.tolist() == ["low", "high"]
    assert fit.typical(1)["cluster"].to_dict() == {"b": "low", "e": "high"}
    assert plain.labels.tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(ValueError, match="2 different names"):
        fit.rename(["same", "same"])


def test_profiles_and_descriptions_are_those_of_the_pooled_records():
    records = uneven()[0]
    frame = summarised(records)
    fit = frame.sym.cluster(3, columns="amount")
    grouped = records.groupby(fit.labels.to_numpy()[records["group"]])
    shares = fit.profile(frame["kind"].iloc[::-1])["kind"].sym.proportions()
    assert_allclose(shares["a"], grouped["kind"].apply(lambda kinds: (kinds == "a").mean()))
    assert_allclose(fit.profile()["amount"].sym.median(), grouped["amount"].median(), rtol=0.03)
    levels = {"first decile of amount": 0.1, "median of amount": 0.5, "ninth decile of amount": 0.9}
    described = fit.describe(None)
    assert described.index.unique("cluster").tolist() == [0, 1, 2]
    for (cluster, _), line in described.iterrows():
        expected = grouped["amount"].quantile(levels[line["trait"]])[cluster]
        assert_allclose(line["value"], expected, rtol=0.05)


def test_descriptions_leave_out_what_does_not_differ():
    rare = pds.modal_array([{"usual": 1, "rare": 1e-16 * (1 + row)} for row in range(6)])
    sides = pds.modal_array([{"left": 1}] * 3 + [{"right": 1}] * 3)
    fit = pd.DataFrame({"side": sides, "same": 13.2, "rare": rare}).sym.cluster(2)
    assert fit.describe(1)["summary"].tolist() == [
        "share of left in side: 100% against 50%",
        "share of right in side: 100% against 50%",
    ]
    assert set(fit.describe(None)["column"]) == {"side"}


@needs_shared
def test_the_typology_of_the_counties_is_even_and_ignores_the_top_edge():
    incomes = county_incomes()["income"]
    edges, shares = incomes.sym.edges[:-1], incomes.sym.proportions()
    frames = (pd.DataFrame({0: pds.histogram_array([*edges, top], shares)}) for top in (3e5, 1e6))
    low, high = (frame.sym.cluster(5) for frame in frames)
    assert low.sizes.min() >= 60
    assert agreement(low.labels, high.labels) > 0.99
