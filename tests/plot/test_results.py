import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import dendrogram, leaves_list

import pdsymbolic as pds
from pdsymbolic.plot.style import PALETTE
from tests import tables
from tests.plot.drawn import assert_apart, extents, notes, part, polygons, rendered, row_labels


def points(rows):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=list("xyz"))


def test_scatter_draws_rectangles_in_aligned_colours():
    frame = pd.DataFrame(
        {
            "x": pds.interval_array([0, 5, None], [2, 6, None]),
            "y": pds.histogram_array([0, 4, 8], [[1, 0], [1, 1], [1, 1]]),
        }
    )
    ax = frame.sym.plot.scatter("x", "y", color=pd.Series([0, 0, 1], [2, 1, 0]))
    assert_allclose(extents(ax, "boxes"), [[0, 1, 2, 3], [5, 2, 6, 6]])
    assert list(map(to_hex, part(ax, "centres").get_facecolors())) == [PALETTE[1], PALETTE[0]]
    assert notes(ax) == "1 row with a missing value not drawn"


@pytest.mark.parametrize("rows", [10, 105, 3000])
def test_names_of_points_never_overlap(rows):
    ax = points(rows).rename("point {}".format).sym.plot.scatter("x", "y", color="z")
    ax.figure.canvas.draw()
    assert_apart(ax.texts)
    assert sum(text.get_visible() for text in ax.texts) >= 8


def test_errors_name_the_remedy():
    frame = tables.mixed(8)
    with pytest.raises(TypeError, match=r"column 'm' holds categories.*color="):
        frame.sym.plot.scatter("i", "m")
    with pytest.raises(TypeError, match=r"column 'h' holds cells"):
        frame.sym.plot.scatter("i", "i", color="h")
    with pytest.raises(ValueError, match=r"not 8; name some with rows="):
        frame.sym.plot.star()
    with pytest.raises(KeyError, match="no row is labelled 99"):
        frame.sym.plot.star([0, 99])
    with pytest.raises(ValueError, match="start from df"):
        frame.sym.dissimilarity().cluster(2).plot()
    with pytest.raises(ValueError, match="choose_k"):
        pds.plot_choice(None)


def test_star_scales_span_the_frame():
    frame = pd.DataFrame({"a": [0, 4, 8], "b": [0, 8, 4], "c": [8, 0, 4]})
    (outline,) = polygons(frame.sym.plot.star(1), "outlines")
    assert_allclose(np.hypot(*outline[:3].T), [0.625, 1, 0.25])
    assert "h is missing for 0" in notes(tables.mixed(2, missing=1.0).sym.plot.star(0))


def test_a_long_tail_gets_a_log_spoke():
    frame = points(40).assign(x=[*range(1, 40), 10_000])
    (outline,) = polygons(frame.sym.plot.star(9), "outlines")
    assert_allclose(outline[0], [0, 0.25 + 0.75 / 4], atol=1e-12)


@pytest.mark.parametrize("method", ["average", "centroid", "polythetic"])
def test_dendrogram_has_the_links_of_scipy(method):
    tree = points(25).sym.hierarchy(method)
    ax, theirs = tree.plot(3), dendrogram(tree.linkage_matrix, no_plot=True)
    assert row_labels(ax) == theirs["ivl"]
    links = np.stack([theirs["dcoord"], (np.array(theirs["icoord"]) - 5) / 10], axis=-1)
    paths = [path.reshape(-1, 4, 2)[:, :2] for path in polygons(ax, "branches")]
    drawn, expected = np.vstack(paths), np.vstack([links[:, :2], links[:, :1:-1]])
    assert sorted(drawn.round(9).tolist()) == sorted(expected.round(9).tolist())
    clusters = tree.cut(3).to_numpy()[theirs["leaves"]]
    for path, color in zip(paths, part(ax, "branches").get_colors(), strict=True):
        leaves = path[path[:, 0, 0] == 0, 0, 1].astype(int)
        assert all(PALETTE[cluster] == to_hex(color) for cluster in clusters[leaves])


@pytest.mark.parametrize("method", ["monothetic", "polythetic"])
def test_a_big_divisive_tree_grows_only_its_top(method):
    tree = points(400).sym.hierarchy(method)
    shown = rendered(tree.plot(4))
    assert len(tree._branchings) == (3 if method == "monothetic" else 29)
    assert all(any(f"{size} rows" in t for t in shown) for size in tree.cut(4).value_counts())


def test_answers_lead_to_their_clusters():
    frame = pd.DataFrame({"x": [100, 0, 1, 20]}, index=list("abcd"))
    ax = frame.sym.hierarchy("monothetic").plot(3)
    places = {text.get_text(): text.xy[1] for text in ax.texts}
    assert places["x > 60"] == places["cluster 0\na"]
    assert places["x ≤ 10"] == places["cluster 1\n2 rows: b, c"]
    assert places["x > 10"] == places["cluster 2\nd"]
    ax.figure.canvas.draw()
    assert_apart(ax.texts)


def test_heat_map_is_in_tree_order():
    matrix = points(12).sym.dissimilarity()
    ax, order = matrix.plot(3), leaves_list(matrix.hierarchy("flexible").linkage_matrix)
    assert_allclose(ax.images[0].get_array(), matrix.square()[np.ix_(order, order)])
    sides = np.diff(extents(ax, "clusters")[:, ::2])[:, 0]
    assert sorted(sides) == sorted(matrix.cluster(3, "flexible").sizes)
    assert notes(points(1001).sym.dissimilarity().plot()) == "1 in 2 of 1,001 rows is drawn"


@pytest.mark.parametrize("rows", [1, 3])
def test_results_of_equal_rows(rows):
    frame = tables.mixed(1).take([0] * rows).set_axis(["same"] * rows)
    fit = frame.sym.cluster(1, "average")
    for ax in frame.sym.dissimilarity().plot(), fit.tree.plot(1), fit.plot_silhouette():
        assert row_labels(ax) == ["same"] * rows
        assert "same" in rendered(ax)
    assert "cluster 0" in rendered(frame.sym.hierarchy("monothetic").plot())
    assert any(text.startswith("all (") for text in rendered(fit.plot_profiles()))


def test_profiles_pool_by_weight():
    frame = pd.DataFrame(
        {"x": pds.interval_array([0, 4, 90], [2, 6, 92]), "s": pds.set_array([["a"], [], ["a"]])}
    )
    ranges, members = frame.sym.cluster(
        2, weights=[3, 1, 4], column_weights={"x": 99}
    ).plot_profiles()
    assert_allclose(extents(ranges, "hulls")[:, ::2], [[0, 6], [90, 92], [0, 92]])
    assert_allclose(extents(ranges, "ranges")[:, ::2], [[2 / 3, 2], [90.5, 91.5], [4 / 3, 91]])
    areas = part(members, "members").get_sizes()
    assert_allclose(areas / areas[1], [0.75, 1, 0.875])


def test_silhouettes_are_sorted_within_clusters():
    fit = points(300).sym.cluster(3, "ward")
    values = fit.silhouette(40)
    ax = fit.plot_silhouette(40)
    expected = pd.DataFrame({"c": fit.labels, "s": -values}).dropna().sort_values(["c", "s"])
    assert_allclose(extents(ax, "silhouettes")[:, ::2].sum(axis=1), -expected["s"])
    assert row_labels(ax) == list(map(str, expected.index))
    assert "a sample of" in notes(ax)
    tops = extents(fit.plot_silhouette(), "silhouettes")[:, 2]
    assert_allclose(tops, fit.silhouette().groupby(fit.labels).max())


def test_choice_rings_the_best_k():
    table = points(30).sym.choose_k(range(1, 6))
    axes = pds.plot_choice(table)
    lowest_is_best = axes[table.columns.get_loc("davies_bouldin")]
    assert part(axes[0], "best").get_xdata() == [table["silhouette"].idxmax()]
    assert part(lowest_is_best, "best").get_xdata() == [table["davies_bouldin"].idxmin()]
    assert "undefined" in notes(axes[0])


def test_choice_marks_the_k_that_was_chosen():
    table = pd.DataFrame({"silhouette": [0.4, 0.3, 0.2], "separation": [1, 3, 4]}, [2, 3, 4])
    table.attrs["k"] = 3
    axes = pds.plot_choice(table)
    assert [part(ax, "chosen").get_xdata()[0] for ax in axes] == [3, 3]
    assert "bend" in axes[1].get_title()


def test_regression_plots_name_the_baseline():
    table = pd.DataFrame({"y": pds.histogram_array([0, 1, 2], [[1, 2], [2, 1]] * 3)})
    assert "g=a" in notes(table.assign(g=[*"ab"] * 3).sym.regress("y").plot()[0])


def test_a_coefficient_function_is_drawn_without_its_meaningless_swings():
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.2, (600, 1)) + rng.uniform(0.5, 1, (600, 1)) * rng.normal(
        size=(600, 200)
    )
    edges = [0, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5, 30]
    counts = [np.histogram(row, edges)[0] for row in np.exp(logs)]
    income = pd.Series(pds.histogram_array(edges, counts))
    table = pd.DataFrame({"income": income, "gini": income.sym.gini()})
    fit = table.sym.regress("gini")
    drawn = part(fit.plot()[0], "coefficient").get_ydata()
    # The Gini falls with low quantiles, and rises with high ones.
    assert drawn[:40].max() < 0 < drawn[-15:].min()
    assert_allclose(drawn, fit.coefficient_functions["income"])


def test_maps_show_the_scores_to_one_scale():
    frame = points(9)
    for fit in frame.sym.pca(3), frame.sym.dissimilarity().mds(3):
        ax = fit.plot(1, 3)
        assert_allclose(part(ax, "centres").get_offsets(), fit.scores.iloc[:, [0, 2]])
        assert ax.get_aspect() == 1
    boxes = frame.assign(x=pds.interval_array(frame["x"], frame["x"] + 1)).sym.pca(2, "centers")
    assert_allclose(extents(boxes.plot(), "boxes")[:, 0], boxes.scores["PC1"].sym.lower)
    with pytest.raises(ValueError, match="n_components=2"):
        frame.sym.pca(1).plot()
