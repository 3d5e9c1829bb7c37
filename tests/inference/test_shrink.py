import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pdsymbolic as pds


def modal(counts):
    return pd.Series(pds.modal_array(pd.DataFrame(counts))).sym.with_counts(counts.sum(axis=1))


def test_categories_come_near_the_posterior_mean_of_their_dirichlet_law():
    rng = np.random.default_rng(0)
    alphas = np.array([3.0, 4.0, 5.0, 0.5])
    counts = rng.multinomial(rng.integers(1, 60, 2000), rng.dirichlet(alphas, 2000))
    shrunk = modal(counts).sym.shrink()
    expected = (counts + alphas) / (counts + alphas).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shrunk.sym.proportions(), expected, atol=0.02)
    assert shrunk.attrs["strength"] == pytest.approx(alphas.sum(), rel=0.1)
    assert shrunk.sym.count().tolist() == counts.sum(axis=1).tolist()


def test_shrunk_histograms_are_nearer_the_truth_at_every_size():
    rng, edges = np.random.default_rng(0), np.linspace(-7, 7, 57)
    sizes, centres = np.repeat([3, 20, 100], 300), rng.normal(0, 0.3, 900)
    truth = stats.norm.cdf(edges, centres[:, None])
    cells = pd.Series(pds.histogram_array(edges, rng.multinomial(sizes, np.diff(truth))))
    cells = cells.sym.with_counts(sizes)
    raw, shrunk = (
        ((each.sym.cdf(edges) - truth) ** 2).sum(axis=1).groupby(sizes).mean()
        for each in (cells, cells.sym.shrink())
    )
    assert (shrunk / raw < [0.3, 0.7, 0.95]).all()


def test_groups_that_differ_by_chance_go_to_the_pool():
    counts = np.random.default_rng(0).multinomial(10, [0.5, 0.3, 0.2], 500)
    assert modal(counts).sym.shrink().sym.proportions().std().max() < 0.02


def test_a_given_strength_mixes_cells_with_bins_of_their_own():
    starts = np.random.default_rng(0).random(700)
    cells = pd.Series(pds.histogram_array(starts[:, None] + [0, 1], [[1]] * 700))
    for part in cells, cells[:5]:
        shrunk, means = part.sym.with_counts(6).sym.shrink(2), part.sym.mean()
        np.testing.assert_allclose(shrunk.sym.mean(), 0.75 * means + 0.25 * means.mean())


def test_missing_cells_stay_missing():
    cells = modal(np.array([[3, 1], [1, 9], [5, 5]])).reindex([2, 7, 0, 1]).rename("vote")
    shrunk = cells.sym.shrink()
    pd.testing.assert_series_equal(shrunk.isna(), cells.isna())
    assert shrunk.dtype == cells.dtype


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match=r"column 'x': .*with_counts"):
        pd.Series(pds.modal_array([{"a": 1}] * 2), name="x").sym.shrink()
    with pytest.raises(TypeError, match="is for histogram and modal columns"):
        pd.Series(pds.interval_array([0], [1])).sym.shrink()
    with pytest.raises(ValueError, match="strength is a number of records"):
        modal(np.eye(2)).sym.shrink(-1)
