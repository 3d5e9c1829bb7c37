"""Whether clusters would come out again, and whether rows differ by more than chance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist
from scipy.stats import chi2_contingency
from sklearn.datasets import load_iris

import pdsymbolic as pds
from pdsymbolic.cluster.api import METHODS
from pdsymbolic.cluster.chance import chance_note, homogeneity
from pdsymbolic.table import Table
from tests.cluster.planted import planted
from tests.external import census, needs_shared

IRIS = pd.DataFrame(load_iris().data)
NOISE = "no more than chance"


def test_iris():
    fit = IRIS.sym.cluster(3, "kmeans", normalize=False, n_init=5)
    assert sorted(fit.stability()["jaccard"]) == pytest.approx([0.94, 0.96, 1], abs=0.03)


def test_equals_a_transcription():
    points = np.random.default_rng(0).normal(size=(60, 2))
    fit = pds.DissimilarityMatrix(pdist(points)).hierarchy("complete").cluster(3)
    scores = []
    for seed in np.random.default_rng(0).integers(1 << 62, size=20):
        rows = np.unique(np.random.default_rng(seed).integers(60, size=60))
        new = fcluster(linkage(points[rows], "complete"), 3, "maxclust")[:, None] == [1, 2, 3]
        old = (fit.labels.to_numpy()[rows, None] == range(3))[:, :, None]
        scores.append(((old & new[:, None]).sum(0) / (old | new[:, None]).sum(0)).max(1))
    scores = np.array(scores)
    expected = np.array([scores, scores <= 0.5, scores > 0.75]).mean(axis=1).T
    np.testing.assert_allclose(fit.stability(20).drop(columns="separated"), expected)


@pytest.mark.parametrize("method", METHODS)
def test_clear_clusters_are_stable_without_reading_the_frame_again(method, monkeypatch):
    frame = planted("spread", 45, 500)[0]
    fit = frame.sym.cluster(3, method, "smooth_hellinger", weights=np.arange(45) % 4)
    fit = pickle.loads(pickle.dumps(fit.rename(list("abc"))))
    monkeypatch.setattr(Table, "read", None)
    table = fit.stability(4)
    assert table.index.tolist() == list("abc")
    assert table["jaccard"].min() > 0.75


def test_cuts_through_a_ball_are_unstable_whatever_the_threads():
    ball = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 6)))
    one, two = (ball.sym.cluster(4, n_jobs=n).stability(5, sample_size=200) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert one["jaccard"].mean() < 0.6


def test_resamples_stay_contiguous():
    stripes = pd.DataFrame({"x": np.repeat([0, 9, 0], 30) + np.random.default_rng(0).random(90)})
    chain = [(row, row + 1) for row in range(89)]
    fit = stripes.sym.cluster(3, "ward", connectivity=chain)
    assert fit.stability(10, sample_size=60)["jaccard"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", ["auto", "kmeans", "kmedoids", "monothetic"])
def test_tiny_tables(method):
    fit = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.cluster(2, method)
    assert fit.stability(10)["jaccard"].between(0.5, 1).all()


def test_homogeneity_is_pearsons():
    counts = np.random.default_rng(0).multinomial(60, [0.3, 0.3, 0.4], 8)
    cells = pd.Series(pds.modal_array(pd.DataFrame(counts))).sym.with_counts(counts.sum(axis=1))
    (column,) = Table.read(cells.to_frame()).columns
    assert homogeneity(column) == pytest.approx(chi2_contingency(counts).pvalue)


def real_and_shuffled(records, keys, columns, **options):
    groups = records.groupby(keys, observed=True).ngroup().to_numpy()
    for own in groups, np.random.default_rng(0).permutation(groups):
        yield pds.to_symbolic(records[columns].assign(group=own), by="group", **options)


def test_shuffled_flights_are_called_noise():
    columns = ["arr_delay", "air_time", "carrier"]
    real, shuffled = real_and_shuffled(pds.datasets.load_flights()[::10], "dest", columns)
    assert NOISE not in repr(real.sym.cluster(3))
    assert NOISE in repr(shuffled.sym.cluster(3))
    assert "'z' cannot be checked" in chance_note(Table.read(shuffled.assign(z=1.0)))


@needs_shared
def test_shuffled_weighted_census_is_called_noise():
    columns = ["age", "income", "race", "education", "weight"]
    records = census("acs2019_persons")
    real, shuffled = real_and_shuffled(records, ["puma", "industry"], columns, weights="weight")
    assert not chance_note(Table.read(real))
    assert NOISE in chance_note(Table.read(shuffled))


def test_single_records_and_cells_without_counts_get_no_verdict():
    singles = pds.to_symbolic(IRIS.groupby(np.arange(150)))
    uncounted = pd.DataFrame({"x": pds.modal_array([{"a": 0.5, "b": 0.5}] * 5)})
    assert chance_note(Table.read(singles)) == chance_note(Table.read(uncounted)) == ""
