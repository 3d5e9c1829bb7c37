"""Logarithmic and shared axes, ordered colours, and the layout of awkward tables."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from scipy import stats

import pdsymbolic as pds
from pdsymbolic.arrays.display.scales import LEVELS, fit_scale
from pdsymbolic.plot import shapes
from pdsymbolic.plot.profiles import draw_profiles
from tests import tables
from tests.plot.drawn import area, assert_apart, extents, part, polygons, rendered, row_labels
from tests.plot.test_printing import lognormals

MEDIANS, EDGES = [0.4, 2, 8, 60, 3000], np.geomspace(0.01, 1e6, 49)


@pytest.mark.parametrize(
    ("law", "log", "knee"),
    [
        (stats.norm(0, 5), False, False),
        (stats.norm(50, 10), False, False),
        (stats.uniform(0, 1), False, False),
        (stats.expon(1000, 5), False, False),
        (stats.poisson(1), False, False),
        (stats.lognorm(1, scale=40_000), True, False),
        (stats.lognorm(1.5, -10, 10), True, True),
    ],
)
def test_only_skewed_values_get_logarithms(law, log, knee):
    for values in law.ppf(LEVELS), law.ppf(LEVELS)[None]:
        scale = fit_scale(values)
        assert (scale.log, scale.knee > 0) == (log, knee)


def test_groups_of_very_different_scales_keep_their_shapes_and_areas():
    column = lognormals(MEDIANS, EDGES)
    ax = column.sym.plot()
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "log scale")
    ridges = [np.column_stack([np.log(x), y]) for x, y in map(np.transpose, polygons(ax, "ridges"))]
    assert_allclose([area(ridge) / area(ridges[2]) for ridge in ridges], 1, rtol=0.01)
    peaks = [ridge[ridge[:, 1] == ridge[:, 1].min(), 0].mean() for ridge in ridges]
    assert_allclose(peaks, np.log(MEDIANS), atol=0.25)
    assert_allclose(extents(ax, "medians")[:, 0], MEDIANS, rtol=0.03)
    assert {"1", "100", "10k"} <= set(rendered(ax))
    assert column.sym.plot(log=False).get_xscale() == "linear"


@pytest.mark.parametrize("equal_bins", [None, 9])
def test_zeros_and_negative_values_keep_their_mass_on_a_log_axis(equal_bins):
    edges = [-5000, 0, 0, 1e3, 1e4, 1e5, 1e6, 1e9]
    shape = shapes.densities(pds.histogram_array(edges, [[9, 99, 99, 499, 199, 49, 1]]), equal_bins)
    assert shape.scale.knee > 0 and shape.point_places.tolist() == [0]
    total = (shape.heights * np.diff(shape.edges)).sum() + shape.tails.sum()
    assert_allclose(total + shape.point_masses, 1)


@pytest.mark.parametrize("equal_bins", [None, 50])
def test_a_run_of_whole_numbers_is_drawn_as_the_peak_that_it_is(equal_bins):
    edges, counts = [*np.repeat(range(8), 2), 8, 50, 50], [*[10, 0] * 8, 14, 6]
    cells = pds.histogram_array(edges, [counts])
    shape = shapes.densities(cells, equal_bins, shapes.Window(0, 50))
    assert shape.point_places.tolist() == [50]
    peak = shape.edges[0, :-1] < 8
    assert_allclose(shape.heights[0], np.where(peak, 0.1, 0.14 / 42))


def test_a_sliver_of_a_bin_makes_no_spike():
    cells = pds.histogram_array([10, 15, 15.05, 15.1, 20], [[500, 0, 20, 480]])
    shape = shapes.densities(cells)
    assert np.diff(shape.edges).min() == pytest.approx(10 / 48)
    assert_allclose(shape.heights * np.diff(shape.edges), np.diff(cells.cdf_at(shape.edges[0])))


@pytest.mark.parametrize("side", [1, -1])
def test_narrow_bins_are_not_smeared_over_a_wide_one(side):
    cells = pds.histogram_array(np.sort(side * np.array([0, 4, 8, 1000])), [[45, 45, 10][::side]])
    shape = shapes.densities(cells, view=shapes.Window(*sorted([0, side * 1000])))
    assert shape.heights.max() > 0.9 / 25


def test_strips_lie_where_the_log_axis_says():
    ax = lognormals([2] * 100 + [3000] * 100, EDGES).sym.plot()
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, 0]
    spots = ax.transData.transform([(2, 50), (3000, 150), (3000, 50), (2, 150)]).astype(int)
    assert (pixels[spots[:, 1], spots[:, 0]] < 100).tolist() == [True, True, False, False]


def test_columns_of_one_variable_share_axis_and_colours():
    frame = pd.DataFrame(
        {
            "men": pds.histogram_array([10, 20], [[1]]),
            "women": pds.histogram_array([15, 40], [[1]]),
            "before": pds.modal_array([{"a": 1, "b": 1}]),
            "after": pds.modal_array([{"b": 1}]),
        }
    )
    for share in True, [["men", "women"], ["before", "after"]]:
        men, women, before, after = frame.sym.plot(share=share)
        assert men.get_xlim() == women.get_xlim() == pytest.approx((10, 40), abs=1)
        assert_allclose(*(part(ax, "shares").get_facecolors()[-1] for ax in (before, after)))
    assert [ax.get_xscale() for ax in frame.sym.plot(log={"men": True})[:2]] == ["log", "linear"]
    with pytest.raises(TypeError, match="'men', 'after' differ in type"):
        frame.sym.plot(share=["men", "after"])
    with pytest.raises(KeyError, match="log= names 'man'"):
        frame.sym.plot(log={"man": True})


@pytest.mark.parametrize("rows", [5, 60])
def test_no_ridge_reaches_the_row_above(rows):
    boxes = extents(tables.mixed(rows)["h"].sym.plot(), "ridges")
    assert (boxes[1:, 1] > boxes[:-1, 3]).all()


@pytest.mark.parametrize("ranks", [list("zyxwvutsrqpo"), [1, 2, 3, 4, 5]])
def test_ordered_categories_darken_in_order(ranks):
    cells = pds.modal_array([dict.fromkeys(ranks, 1)]).with_order(isinstance(ranks[0], str))
    colors = part(pd.Series(cells).sym.plot(), "shares").get_facecolors()
    assert len(colors) == len(ranks)
    assert (np.diff(colors[:, :3] @ [0.3, 0.59, 0.11]) < 0).all()


def test_many_ranks_join_their_neighbours():
    shape = shapes.shares(pds.modal_array([dict.fromkeys(range(24), 1)]).with_order(True))
    assert shape.names[:2] == ["0 to 1", "2 to 3"]
    assert_allclose(shape.table, 1 / 12)


def test_thin_rows_keep_the_colours_of_the_key():
    ax = pd.Series(pds.modal_array([{"a": 1}, {"b": 1}] * 1000)).sym.plot(sort=False)
    key = [to_hex(patch.get_facecolor()) for patch in ax.get_legend().get_patches()]
    line = [to_hex(pixel / 255) for pixel in np.asarray(ax.images[0].get_array()[7])]
    assert line == [key[0]] * 100 + [key[1]] * 100


def test_a_wide_table_wraps_and_names_its_rows_again():
    axes = pd.DataFrame(np.arange(28.0).reshape(2, 14), ["a", "b"]).sym.plot()
    assert axes[0].figure.get_figwidth() < 14
    starts = [ax for ax in axes if ax.get_subplotspec().is_first_col()]
    assert [row_labels(ax) for ax in starts] == [["a", "b"]] * 3


def test_long_names_leave_a_star_legible():
    names = [f"a category with the long name {k}"[::-1] for k in range(5)]
    frame = pd.DataFrame(
        {f"a long column name {k}": pds.modal_array([dict.fromkeys(names, 1)]) for k in range(9)}
    )
    ax = frame.sym.plot.star()
    ax.figure.canvas.draw()
    assert_apart(ax.texts)
    assert "(e) 4 eman" in part(ax, "key").get_text()


def test_profiles_show_each_named_cluster_pooled():
    records = pd.DataFrame({"g": [0] * 9 + [1, 2], "x": [1.5] * 9 + [3.5, 2.5]})
    frame = pds.to_symbolic(records, {"x": pds.as_histogram(bins=[1, 2, 3, 4])}, by="g")
    (ax,) = draw_profiles(frame, np.array([0, 0, 1]), None, None, ["low", "high"])
    assert row_labels(ax) == ["low (2 rows)", "high (1 row)", "all (3 rows)"]
    ridge = polygons(ax, "ridges")[0]
    heights = ridge[0, 1] - ridge[[1, 3, 5], 1]
    assert_allclose(heights / heights.sum(), [0.9, 0, 0.1])
