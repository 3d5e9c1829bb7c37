"""Pairs, Lorenz curves, and the tables of outliers, comparisons and stability."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.plot.style import PALETTE, POINT
from tests import tables
from tests.plot.drawn import area, extents, notes, part, polygons, rendered, row_labels
from tests.plot.test_printing import lognormals


def red(ax, gid):
    return [to_hex(color) == POINT for color in part(ax, gid).get_facecolors()]


def test_a_pair_has_equal_areas_and_its_quantile_gap():
    first, second = pds.histogram_array([[10, 20], [12, 32]], [[1], [1]])
    overlay, gap = pds.plot_pair(first, second, names=["$5 to $10", "_b"])
    assert_allclose(*map(area, polygons(overlay, "densities")))
    levels, gaps = part(gap, "gap").get_data()
    assert_allclose(gaps, 2 + 10 * levels)
    assert {"$5 to $10", "_b"} <= set(rendered(gap))


def test_the_gap_on_a_log_axis_is_a_ratio():
    _, gap = lognormals([20, 60], np.geomspace(0.1, 1e4, 200)).sym.plot.pair(0, 1)
    assert gap.get_ylabel() == "ratio of quantiles"
    assert_allclose(part(gap, "gap").get_ydata(), 3, rtol=0.01)


def test_rows_are_paired_by_their_symbolic_columns():
    frame = tables.mixed(3).assign(n=1, m=pds.modal_array([{"a": 1}, None, {"a": 1, "b": 3}]))
    for axes in frame.sym.plot.pair(0, 2), pds.plot_pair(frame.loc[0], frame.loc[2][::-1]):
        assert [ax.get_title() for ax in axes[::2]] == list("ihms")
        assert_allclose(extents(axes[5], "gap")[:, ::2], [[-0.75, 0], [0, 0.75]])
    assert notes(frame.sym.plot.pair(0, 1, columns="m")[0]) == "missing for 1"
    with pytest.raises(ValueError, match="no column of cells of one kind"):
        pds.plot_pair(frame.at[0, "i"], frame.at[0, "m"])
    with pytest.raises(TypeError, match="two cells, or two rows"):
        pds.plot_pair(frame, frame)


def test_lorenz_curves_of_uniform_laws():
    lowest = np.arange(30.0)
    column = pd.Series(pds.interval_array(lowest, lowest + 2))
    ax = column.sym.plot.lorenz(1)
    p, curve = part(ax, "curve").get_data()
    assert_allclose(curve, (p + p * p) / 2)
    legend = column.sym.plot.lorenz().get_legend().get_texts()
    assert [text.get_text() for text in legend] == [
        "29 (Gini 0.01)",
        "14 (Gini 0.02)",
        "0 (Gini 0.33)",
    ]
    with pytest.raises(TypeError, match="column 'm': a Lorenz curve is for histograms"):
        tables.mixed(2)["m"].sym.plot.lorenz()


def test_outliers_are_ranked_and_explained():
    table = pd.DataFrame(
        {
            "score": [1, 9, np.nan, 2, np.inf],
            "is_outlier": [False, True, False, False, True],
            "column": "rent",
            "summary": ["usual", "$5 to $10 is common", None, "usual", "rent is far"],
        },
        list("abcde"),
    )
    ax = pds.plot_outliers(table, top=3)
    assert (row_labels(ax), red(ax, "scores")) == (list("ebd"), [True, True, False])
    assert_allclose(part(ax, "scores").get_offsets()[1:, 0], [9, 2])
    shown = set(rendered(ax))
    assert {"rent: $5 to $10 is common", "rent is far", "2 of 5 rows flagged (red)"} <= shown
    assert not any("usual" in text for text in shown)


def test_comparisons_mark_what_is_significant():
    index = pd.MultiIndex.from_product(
        [["x", "w"], [1], ["age", "fuel"]], names=["g", "k", "column"]
    )
    values = {"distance": [0.1, 0.2, 0.3, 0.4], "shift": [3, np.nan, -1, np.nan]}
    table = pd.DataFrame({**values, "p_adjusted": [0.2, np.nan, 0.01, np.nan]}, index)
    age, fuel = pds.plot_comparison(table)
    assert (row_labels(age), red(age, "shifts")) == (["x, 1", "w, 1"], [False, True])
    assert_allclose(part(age, "shifts").get_offsets()[:, 0], [3, -1])
    assert_allclose(part(fuel, "shifts").get_offsets()[:, 0], [0.2, 0.4])
    assert (fuel.get_xlabel(), notes(fuel)) == ("distance", "not tested")


def test_stability_is_set_against_its_marks():
    ax = pds.plot_stability(pd.Series([0.9, 0.5], [2, 0]))
    assert_allclose(extents(ax, "jaccard")[:, 2], [0.9, 0.5])
    assert_allclose(extents(ax, "marks")[:, 0], [0.6, 0.75, 0.85])
    assert to_hex(part(ax, "jaccard").get_facecolors()[0]) == PALETTE[2]


@pytest.mark.parametrize("draw", [pds.plot_outliers, pds.plot_comparison, pds.plot_stability])
def test_another_table_is_refused(draw):
    with pytest.raises(ValueError, match=r"expected a table with .* pass what"):
        draw(pd.DataFrame({"x": [1]}))


def test_a_comparison_of_rows_whose_key_is_named_column():
    records = pd.DataFrame({"column": list("aabb"), "x": [1.0, 2, 3, 4]})
    table = pds.to_symbolic(records, by="column")
    (ax,) = pds.plot_comparison(table.sym.compare(table))
    assert (ax.get_title(), row_labels(ax)) == ("x", ["a", "b"])
