"""The quicker loops for large or special tables give what the general ones do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import pdsymbolic as pds
from pdsymbolic.dissimilarity import engine
from tests import tables


def skewed(rng, rows):
    """Cells with tiny masses in wide bins, and some that are nearly or wholly equal."""
    masses = rng.gamma(0.3, size=(rows, 12)) + 1e-9
    masses[1::10], masses[2::10] = masses[::10], masses[::10] * rng.normal(1, 1e-6, (1, 12))
    return pds.histogram_array(1e6 + np.geomspace(1, 1e4, 13), masses)


@pytest.mark.parametrize("make", [skewed, lambda rng, n: tables.histograms(rng, n, "different")])
def test_the_wasserstein_sweep_equals_merging_each_pair(make, monkeypatch):
    frame = pd.DataFrame({"x": make(np.random.default_rng(0), 300), "y": 0})
    frame["x"] = frame["x"].where(np.arange(300) % 37 != 5)
    expected = frame.sym.dissimilarity("wasserstein").square()
    monkeypatch.setattr(engine, "_WORTH_BULK", 0)
    assert_allclose(frame.sym.dissimilarity("wasserstein").square(), expected, rtol=1e-9)
    crossed = pds.Dissimilarity(frame, "wasserstein").cross(frame[::-3])
    assert_allclose(crossed, expected[::-3], rtol=1e-9)


@pytest.mark.parametrize("measure", ["gowda_diday", "hellinger", "de_carvalho", "wasserstein"])
@pytest.mark.parametrize("make", [tables.modals, tables.sets])
def test_few_of_many_categories_equal_dense_cells(measure, make, monkeypatch):
    frame = pd.DataFrame({"x": make(np.random.default_rng(0), 600, 3000), "y": 0})
    frame["x"] = frame["x"].where(np.arange(600) % 37 != 5)
    found = frame.sym.dissimilarity(measure).condensed()
    monkeypatch.setattr("pdsymbolic.dissimilarity.loops.vectors._ALWAYS_DENSE", 3000)
    assert_allclose(found, frame.sym.dissimilarity(measure).condensed(), rtol=1e-12)


def test_many_plain_columns_add_up_their_gaps():
    values, weights = np.random.default_rng(0).integers(0, 9, (50, 6)), np.arange(1, 7)
    found = pd.DataFrame(values).sym.dissimilarity(column_weights=weights).condensed()
    assert_allclose(found, pdist(values * weights / np.ptp(values, axis=0), "cityblock"))


def test_silhouettes_do_not_depend_on_the_threads():
    fits = (tables.mixed(700).sym.cluster(4, "kmedoids", n_jobs=jobs) for jobs in (1, 4))
    assert_array_equal(*(fit.silhouette() for fit in fits))
