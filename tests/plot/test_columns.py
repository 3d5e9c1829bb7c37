import subprocess
import sys

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds
from pdsymbolic.plot import shapes
from tests import tables
from tests.plot.drawn import (
    area,
    assert_apart,
    extents,
    notes,
    part,
    polygons,
    rendered,
    row_labels,
)


def test_matplotlib_waits_for_the_first_plot():
    code = (
        "import sys, pandas as pd, pdsymbolic as pds; sys.modules['matplotlib'] = None\n"
        "table = pd.DataFrame({'x': pds.interval_array([0], [1])})\n"
        "print(table.sym.show().to_html().count('<svg'))\n"
        "table.sym.plot()"
    )
    prefix = "import sys, pdsymbolic; print('matplotlib' in sys.modules)\n"
    run = subprocess.run([sys.executable, "-c", prefix + code], capture_output=True, text=True)
    assert run.stdout.split() == ["False", "1"]
    assert "pip install matplotlib" in run.stderr


def test_intervals_run_between_their_bounds():
    cells = pd.Series(pds.interval_array([4, None, 1, 3], [9, None, 2, 3]), list("abcd"))
    ax = cells.sym.plot(sort=True)
    assert row_labels(ax) == list("cdab")
    assert_allclose(extents(ax, "ranges"), [[1, 0, 2, 0], [4, 2, 9, 2]])
    assert part(ax, "middles").get_offsets()[1].tolist() == [3, 1]
    assert part(ax, "missing").get_ydata().tolist() == [3]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_times_lie_on_a_date_axis(zone):
    times = pd.date_range("2024-03-01", periods=2, freq="40D", tz=zone)
    ax = pd.Series(pds.interval_array(times[:1], times[1:])).sym.plot()
    assert_allclose(extents(ax, "ranges")[0, ::2], mdates.date2num(times.to_pydatetime()))
    assert "Apr" in rendered(ax)


def test_durations_name_their_unit():
    ax = pd.Series(pds.interval_array([pd.Timedelta("1h")], [pd.Timedelta("5h")])).sym.plot()
    assert (ax.get_xlabel(), extents(ax, "ranges")[0, ::2].tolist()) == ("hours", [1, 5])


def test_ridges_are_densities_of_equal_area():
    cells = pds.histogram_array([[0, 1, 5], [0, 2, 3, 5]], [[1, 1], [2, 1, 1]])
    first, second = polygons(pd.Series(cells).sym.plot(), "ridges")
    heights = first[0, 1] - first[[1, 3], 1]
    assert_allclose(heights[0] / heights[1], 4)
    assert_allclose(area(first), area(second))


def test_a_point_mass_is_a_pin():
    ax = pd.Series(pds.histogram_array([0, 2, 2, 4], [[1, 2, 1]])).sym.plot()
    assert_allclose(extents(ax, "stems"), [[2, 0.4 - 0.85 / 2, 2, 0.4]])
    assert "point masses" in notes(ax)


def test_a_cut_tail_keeps_its_area_and_is_named():
    ax = pd.Series(pds.histogram_array([0, 10, 5000], [[99, 1]])).sym.plot()
    body, tail = area(polygons(ax, "ridges")[0]), area(polygons(ax, "tails")[0])
    assert ax.get_xlim()[1] < 15
    assert_allclose(tail / (body + tail), 0.01, rtol=1e-3)
    assert "to 5,000 (up to 1% of a row)" in notes(ax)


@pytest.mark.parametrize("equal_bins", [None, 7])
@pytest.mark.parametrize("grids", ["shared", "few", "different"])
def test_no_mass_is_lost(grids, equal_bins):
    cells = tables.histograms(np.random.default_rng(1), 40, grids)
    tailed = pds.histogram_array([-900, 0, 1, 900, 900], [[1, 200, 1, 1], [0, 0, 0, 0]])
    cells = cells._concat_same_type([cells, tailed])
    shape = shapes.densities(cells, equal_bins)
    total = (shape.heights * np.diff(shape.edges)).sum(axis=1) + shape.tails.sum(axis=1)
    total += np.bincount(shape.point_rows, shape.point_masses, len(cells))
    assert_allclose(total, ~cells.isna(), atol=1e-9)


def test_thousands_of_bins_are_merged():
    ax = pd.Series(pds.histogram_array(np.arange(9001), [np.ones(9000)])).sym.plot()
    assert len(polygons(ax, "ridges")[0]) < 110
    assert "merged" in notes(ax)


def test_shares_stack_and_rare_ones_merge():
    ax = pd.Series(pds.modal_array([{"_a": 1, "b": 3}])).sym.plot()
    assert_allclose(extents(ax, "shares")[:, ::2], [[0, 0.25], [0.25, 1]])
    assert {"_a", "b"} <= set(rendered(ax))
    ax = pd.Series(pds.modal_array([{f"c{k}": k + 1 for k in range(12)}])).sym.plot()
    assert "3 others" in rendered(ax)
    assert_allclose(extents(ax, "shares")[-1, ::2], [1 - 6 / 78, 1])


def test_members_are_dots():
    ax = pd.Series(pds.set_array([["a", "b"], [], ["b"]])).sym.plot()
    assert part(ax, "members").get_offsets().tolist() == [[0, 0], [1, 0], [1, 2]]


@pytest.mark.parametrize("values", [[*range(1, 40), 1e6], [*range(40), 1e6]])
def test_long_tails_of_numbers_get_a_log_scale(values):
    ax = pd.Series(values, name="n").sym.plot()
    assert "log scale" in ax.get_xlabel()
    assert ax.get_xlim()[0] < values[0] and ax.get_xlim()[1] > 1e6
    assert rendered(ax)


@pytest.mark.parametrize(("rows", "size"), [(10, None), (105, None), (105, (3, 2)), (3000, None)])
def test_row_labels_never_overlap(rows, size):
    column = tables.mixed(rows)["h"].rename("row {}".format)
    ax = column.sym.plot(ax=size and plt.subplots(figsize=size)[1])
    ax.figure.canvas.draw()
    assert_apart(ax.get_yticklabels())
    thinned = len(row_labels(ax)) < rows
    assert thinned == (rows > 120 or bool(size)) == ("is labelled" in ax.get_ylabel())


def test_many_rows_take_few_artists_and_say_when_thinned():
    frame = tables.mixed(600, missing=0.1).take(np.arange(12_000) % 600)
    axes = frame.sym.plot()
    assert any("1 in 3 of 12,000 rows is drawn" in text for text in rendered(axes))
    assert max(len(ax.get_children()) for ax in axes) < 20
    assert [len(ax.images[0].get_array()) for ax in axes[1:]] == [200, 200, 4000]


@pytest.mark.parametrize("rows", [[], [0], [-1, -1], [0, 0], [-1] * 130, [0] * 130], ids=len)
def test_empty_missing_and_constant_columns(rows):
    frame = tables.mixed(2).assign(n=1.5, label="a", t=pd.Timestamp("2024-01-01"))
    frame = frame.assign(atom=pds.histogram_array([2, 2], [[1], [1]])).reindex(rows)
    axes = frame.sym.plot()
    assert set(frame.columns) <= set(rendered(axes))
    assert {ax.get_ylim() for ax in axes} == {axes[0].get_ylim()}
    if -1 in rows:
        assert all(len(part(ax, "missing").get_ydata()) == len(rows) for ax in axes)
    html = frame.sym.show(None).to_html()
    assert "nan" not in html.lower()
    assert html.count(">missing<") == frame.isna().sum().sum()
    scatter = frame.sym.plot.scatter("i", "h", color="label")
    assert len(part(scatter, "centres").get_offsets()) == rows.count(0)
    assert rendered(scatter)


def test_odd_names_and_labels():
    frame = tables.mixed(3).set_axis([0, ("a", 1), 0, 2.5], axis=1)
    frame.index = pd.MultiIndex.from_tuples([("x", 1), ("x", 1), ("y", 2)], names=["g", 7])
    axes = frame.sym.plot(sort=False)
    assert [ax.get_title() for ax in axes] == ["0", "a, 1", "0", "2.5"]
    assert row_labels(axes[0]) == ["x, 1", "x, 1", "y, 2"]
    assert rendered(frame.sym.plot.star([("x", 1)])).count("x, 1") == 2
    assert "<th>y</th><th>2</th>" in frame.sym.show().to_html()


def test_many_plain_labels_are_written_out():
    names = [f"name {k}" for k in range(12)]
    assert set(names) <= set(rendered(tables.mixed(12).assign(name=names).sym.plot(["i", "name"])))


def test_panels_go_on_the_given_axes():
    frame, (_, given) = tables.mixed(4), plt.subplots(1, 4)
    assert list(frame.sym.plot(ax=given)) == list(given)
    _, one = plt.subplots()
    assert list(frame.sym.plot(ax=one)) == one.child_axes
    assert set("ihms") <= set(rendered(one))
    with pytest.raises(ValueError, match="4 panels but ax= has 2"):
        frame.sym.plot(ax=given[:2])


def test_times_at_the_ends_of_the_calendar():
    times = np.array(["0001-01-01", "2020-02-01", "9999-12-31"], "datetime64[us]")
    ax = pd.Series(pds.interval_array(times[:2], times[1:])).sym.plot()
    years = [int(text) for text in rendered(ax) if len(text) == 4 and text.isdigit()]
    assert min(years) < 3000 and max(years) > 7000
