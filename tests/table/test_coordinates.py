"""Any measure that supplies a basis gets the methods that need coordinates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import pdsymbolic as pds
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.lanes import to_blocks
from pdsymbolic.table.bases import CategoryBasis
from tests.tables import mixed, modals


class RootBasis(CategoryBasis):
    def values(self, cells):
        return np.sqrt(cells.shares() / 2)


class Roots(pds.measures.Hellinger):
    def basis(self, column, constants, pieces):
        return RootBasis(column)


@pytest.mark.parametrize("method", ["kmeans", "fuzzy", "ward", "monothetic"])
def test_a_measure_with_a_basis_clusters_as_its_points_do(method):
    frame = pd.DataFrame({"m": modals(np.random.default_rng(0), 60)})
    points = pd.DataFrame(np.sqrt(frame["m"].array.dense() / 2))
    fit = frame.sym.cluster(3, method, Roots())
    if method in ("kmeans", "fuzzy"):
        plain = points.sym.cluster(3, method, normalize=False)
        assert_array_equal(fit.labels, plain.labels)
        assert_allclose(fit.criterion, plain.criterion)
    else:
        centred = points - points.groupby(fit.labels).transform("mean")
        assert_allclose(fit.criterion, (centred**2).sum().sum())
    assert_array_equal(fit.predict(frame), fit.labels)


def test_new_rows_land_on_the_same_coordinates():
    frame = mixed(70).assign(x=np.arange(70.0))
    model = Model.fit(frame, "wasserstein", column_weights={"m": 3})
    coordinates, new = model.coordinates(), frame[::-3]
    placed = coordinates.on(model.table.place(new))
    expected = pds.Dissimilarity(frame, "wasserstein", column_weights={"m": 3}).cross(new)
    assert_allclose(cdist(placed.matrix(""), coordinates.matrix("")), expected, atol=1e-9)
    assert_array_equal(placed.in_lanes(""), to_blocks(placed.matrix("")))


def test_a_missing_cell_is_zero_or_the_weighted_mean():
    frame = pd.DataFrame({"x": [0, np.nan, 4], "y": [1, 2, 3]})
    coordinates = Model.fit(frame, "wasserstein", weights=[3, 1, 1], normalize=False).coordinates()
    assert coordinates.matrix("")[:, 0].tolist() == [0, 0, 4]
    coordinates.learn_gaps()
    assert_allclose(coordinates.matrix("")[:, 0], [0, 1, 4])
