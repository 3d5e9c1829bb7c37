"""The default neighbours: of chosen rows, with reasons, and on the leading axes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.dissimilarity import neighbours

ROWS = 1_100


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    group = np.arange(ROWS).repeat(rng.integers(3, 60, ROWS))
    records = pd.DataFrame({"x": rng.normal(0.7 * (group % 3)), "y": rng.random(len(group))})
    table = pds.to_symbolic(records.groupby(group))
    return table.assign(y=table["y"].where(np.arange(ROWS) % 9 > 0))


def test_a_query_finds_the_same_neighbours_and_says_why(frame):
    expected = frame.sym.nearest(3).loc[[2, 5]]
    found = frame.sym.nearest(3, query=[2, 5])
    assert found["neighbor"].equals(expected["neighbor"])
    assert_allclose(found["distance"], expected["distance"])
    assert found["summary"].str.match("most alike in x .*; least in y|most alike in x").all()
    as_new = frame.sym.nearest(4, query=frame.loc[[2]])
    assert as_new["neighbor"].tolist() == [2, *expected.loc[2, "neighbor"]]
    with pytest.raises(KeyError, match="no row is labelled 'absent'"):
        frame.sym.nearest(query="absent")


def test_a_search_on_the_axes_gives_true_distances_and_as_good_neighbours(frame, monkeypatch):
    exact = frame.sym.nearest(5)
    monkeypatch.setattr(neighbours, "_MOST_EXACT", 100)
    found = frame.sym.nearest(5)
    square = pds.Dissimilarity(frame, None).pairwise().square()
    assert_allclose(found["distance"], square[found.index, found["neighbor"]])
    agreements = [np.mean(table["neighbor"] % 3 == table.index % 3) for table in (found, exact)]
    assert agreements[0] > agreements[1] - 0.02
    assert frame.sym.nearest(5, "smooth_hellinger").equals(exact)
