import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pdsymbolic as pds
from pdsymbolic.stats import noise
from pdsymbolic.stats.samples import redrawn, row_sample
from pdsymbolic.table import Table


def column_of(counts, kind="modal"):
    if kind == "modal":
        cells = pds.modal_array(pd.DataFrame(counts))
    else:
        cells = pds.histogram_array(np.arange(counts.shape[1] + 1), counts)
    series = pd.Series(cells).sym.with_counts(counts.sum(axis=1))
    return Table.read(series.to_frame()).columns[0]


def dirichlet_counts(strength, rows):
    rng = np.random.default_rng(0)
    truths = rng.dirichlet(np.full(10, strength / 10), rows)
    return rng.multinomial(rng.integers(1, 80, rows), truths)


@pytest.mark.parametrize("kind", ["modal", "histogram"])
@pytest.mark.parametrize("strength", [3, 40])
def test_the_strength_of_a_dirichlet_law_is_found_in_any_order_of_rows(kind, strength):
    column = column_of(dirichlet_counts(strength, 6000), kind)
    shuffled = column.take(np.random.default_rng(1).permutation(6000))
    assert noise.strength(column) == pytest.approx(strength, rel=0.1)
    assert noise.strength(shuffled) == pytest.approx(noise.strength(column), rel=1e-9)


def test_tiny_groups_do_not_move_the_strength():
    delays = pds.to_symbolic(pds.datasets.load_flights()[["dest", "arr_delay"]], by="dest")
    counts = delays["arr_delay"].sym.count()
    found = [noise.strength(Table.read(delays[counts >= n]).columns[0]) for n in (0, 2, 20)]
    assert max(found) < 1.2 * min(found)
    assert delays["arr_delay"].sym.shrink().attrs["strength"] == found[0]


@pytest.mark.parametrize("kind", ["modal", "histogram"])
def test_homogeneity_is_pearsons_test_for_large_counts(kind):
    counts = np.random.default_rng(0).multinomial(60, [0.3, 0.3, 0.4], 8)
    expected = stats.chi2_contingency(counts).pvalue
    assert noise.homogeneity(column_of(counts, kind)) == pytest.approx(expected)


def test_homogeneity_of_many_rare_categories():
    rng = np.random.default_rng(0)
    alike = rng.multinomial(20, np.full(500, 0.002), 300)
    unlike = rng.multinomial(20, rng.dirichlet(np.full(500, 0.2), 300))
    assert noise.homogeneity(column_of(alike)) > 0.01
    assert noise.homogeneity(column_of(unlike)) < 1e-6


def test_a_point_mass_gets_a_class_of_its_own():
    cells = pds.histogram_array([0, 0, 1, 2], [[5, 3, 2], [7, 1, 2]])
    grid = noise.pooled_grid(cells, np.array([0.25, 0.5, 0.78]))
    assert grid.tolist() == [-np.inf, 0, 0, 1, np.inf]


def test_redrawn_cells_vary_as_their_mean_variances_say():
    column = column_of(np.tile([4, 10, 6, 0], (4000, 1)), "histogram")
    means = redrawn(column.cells, np.full(4000, 20), np.random.default_rng(0)).cell_mean()
    assert means.mean() == pytest.approx(1.6, abs=0.01)
    assert means.var() == pytest.approx(0.49 / 20, rel=0.07)
    np.testing.assert_allclose(noise.mean_variances(column), (0.49 + 1 / 12) / 19)


def test_a_sample_holds_equal_rows_in_their_proportion():
    cells = pds.modal_array([{"a": 1}] * 700 + [{"a": 1, "b": k} for k in range(1, 301)])
    assert (row_sample([cells], 100) < 700).sum() == 70
