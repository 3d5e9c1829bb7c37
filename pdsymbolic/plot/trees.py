"""Dendrograms, trees of questions, and matrices in the order of a tree."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, ticks
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, SMALL, rgba, typed
from pdsymbolic.plot.labels import index_title, label_places, stack_rows
from pdsymbolic.plot.style import INK, MAIN, MUTED, colors_of, counted, words
from pdsymbolic.runtime.kernels import kernel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PIXELS = 1_000
_MOST_IN_LEGEND = 20


class Layout(NamedTuple):
    """For each node of a linkage matrix: its first leaf's place, its own, its depth."""

    children: np.ndarray
    firsts: np.ndarray
    places: np.ndarray
    depths: np.ndarray

    @property
    def order(self) -> np.ndarray:
        """The leaves from top to bottom."""
        return np.argsort(self.firsts[: len(self.children) + 1])


def layout(linkage: np.ndarray) -> Layout:
    children, nodes = np.array(linkage[:, :2], np.int64, order="C"), 2 * len(linkage) + 1
    out = Layout(children, np.zeros(nodes, np.int64), np.zeros(nodes), np.zeros(nodes, np.int64))
    _place(children, np.ones(nodes, np.int64), out.firsts, out.places, out.depths)
    return out


@kernel
def _place(
    children: np.ndarray,
    sizes: np.ndarray,
    firsts: np.ndarray,
    places: np.ndarray,
    depths: np.ndarray,
) -> None:
    leaves = len(children) + 1
    for merge in range(leaves - 1):
        sizes[leaves + merge] = sizes[children[merge, 0]] + sizes[children[merge, 1]]
    for merge in range(leaves - 2, -1, -1):
        a, b, node = children[merge, 0], children[merge, 1], leaves + merge
        firsts[a], firsts[b] = firsts[node], firsts[node] + sizes[a]
        depths[a] = depths[b] = depths[node] + 1
    for leaf in range(leaves):
        places[leaf] = firsts[leaf]
    for merge in range(leaves - 1):
        places[leaves + merge] = (places[children[merge, 0]] + places[children[merge, 1]]) / 2


def name_groups(index: pd.Index, groups: np.ndarray, letters: int = 36) -> list[str]:
    """Each group's size and first members."""
    names = []
    for group, size in enumerate(np.bincount(groups)):
        members = [words(label, letters) for label in index[groups == group][:8]]
        fitting = max(1, int(np.sum(np.cumsum([len(name) + 2 for name in members]) <= letters)))
        listing = ", ".join(members[:fitting] + ["…"] * int(fitting < size))
        names.append(listing if size == 1 else f"{counted(size)}: {listing}")
    return names


def draw_dendrogram(
    linkage: np.ndarray,
    index: pd.Index,
    labels: np.ndarray | None,
    title: str,
    ax: Axes | None,
    leaves: np.ndarray | None = None,
) -> Axes:
    """A tree coloured by each row's cluster. With `leaves`, each row's leaf, it is only the top."""
    tree, count, notes = layout(linkage), len(linkage) + 1, []
    clusters, names, side = labels, index, index_title(index)
    if leaves is not None:
        names, side = pd.Index(name_groups(index, leaves)), ""
        clusters = None if labels is None else labels[np.unique(leaves, return_index=True)[1]]
        notes.append(f"only the first {count - 1} splits of {counted(len(index))} are drawn")
    elif count > MOST_LABELLED:
        side = counted(count)
    ax = canvas.one_axes(ax, (7.5, min(canvas.height_for(count), 1.4 + 0.24 * count)))
    heights, order = np.append(np.zeros(count), linkage[:, 2]), tree.order
    colors = np.tile(rgba(MAIN if labels is None else MUTED), (len(heights), 1))
    if labels is not None and clusters is not None:
        k = int(labels.max()) + 1
        inside = 2 * count - k  # the nodes before the last k - 1 merges
        colors[:inside] = rgba(colors_of(clusters[order][tree.firsts[:inside]]))
        below, above = heights[:inside].max(), heights[inside:].min(initial=np.inf)
        if below < above < np.inf:  # ties and inversions can leave no height that gives this cut
            ax.axvline((below + above) / 2, color=MUTED, linewidth=0.8, ls="--", gid="cut")
        if k <= _MOST_IN_LEGEND:
            canvas.add_legend(ax, canvas.cluster_names(labels), colors_of(range(k)), "cluster")
    child, parent = tree.children.ravel(), np.repeat(np.arange(count, len(heights)), 2)
    xs, ys = heights[[child, parent, parent]], tree.places[[child, child, parent]]
    width = 1.4 if count <= 40 else 1.0 if count <= MOST_LABELLED else 0.6
    _add_branches(ax, xs, ys, colors[child], width)
    ticks.plain_ticks(ax.xaxis)
    ax.set_xlim(0, 1.03 * heights.max() or 1)
    ax.set_xlabel(typed(title), size=NORMAL)
    stack_rows(ax, count, 0.004 * count)
    label_places(ax.yaxis, names[order], side, limit=32 if leaves is None else 56)
    canvas.add_notes(ax, notes)
    return ax


def _add_branches(
    ax: Axes, xs: np.ndarray, ys: np.ndarray, colors: np.ndarray, width: float
) -> None:
    """One path for each colour, broken between branches: far quicker than one for each branch."""
    points = np.full((xs.shape[1], len(xs) + 1, 2), np.nan)
    points[:, :-1, 0], points[:, :-1, 1] = xs.T, ys.T
    codes = pd.factorize(colors @ 256.0 ** np.arange(4))[0]
    firsts = np.unique(codes, return_index=True)[1]
    paths = [points[codes == code].reshape(-1, 2) for code in range(len(firsts))]
    look = {"colors": colors[firsts], "linewidths": width, "joinstyle": "miter", "gid": "branches"}
    ax.add_collection(canvas.mpl.collections.LineCollection(paths, **look), autolim=False)


def draw_questions(
    linkage: np.ndarray,
    answers: Sequence[str],
    index: pd.Index,
    labels: np.ndarray,
    ax: Axes | None,
) -> Axes:
    """A tree whose leaves are the clusters. `answers` has the condition for each child."""
    tree, count = layout(linkage), len(linkage) + 1
    levels = max(1, int(tree.depths.max()))
    glued = (re.sub("([≤>]) ", "\\1\0", answer) for answer in answers)  # a sign keeps its number
    texts = [textwrap.fill(answer, 24).replace("\0", " ") for answer in glued]
    lines = max((text.count("\n") + 1 for text in texts), default=1)
    ax = canvas.one_axes(ax, (3.2 + 1.6 * levels, 0.5 + (0.34 + 0.14 * lines) * count))
    child, parent = tree.children.ravel(), np.repeat(np.arange(count, 2 * count - 1), 2)
    starts, ends = tree.depths[parent], np.where(child < count, levels, tree.depths[child])
    colors = rgba(np.where(child < count, colors_of(child), MUTED))
    xs, ys = np.array([ends, starts, starts]), tree.places[[child, child, parent]]
    _add_branches(ax, xs, ys, colors, 1.4)
    beside: dict[str, Any] = {"textcoords": "offset points", "size": SMALL, "color": INK}
    for text, x, y in zip(texts, starts, ys[0], strict=True):
        ax.annotate(typed(text), (x, y), (4, 3), va="bottom", gid="answer", **beside)
    places = tree.places[:count]
    ax.scatter(np.full(count, levels), places, 60, colors_of(range(count)), clip_on=False, zorder=3)
    for cluster, members in enumerate(name_groups(index, labels)):
        text = typed(f"cluster {cluster}\n{members}")
        ax.annotate(text, (levels, places[cluster]), (8, 0), va="center", gid="leaf", **beside)
    ax.set(xlim=(-0.03, levels + 0.001), ylim=(count - 0.6, -0.8))
    ax.set_axis_off()
    return ax


def draw_matrix(
    block: Callable[[np.ndarray, np.ndarray], np.ndarray],
    index: pd.Index,
    order: np.ndarray,
    labels: np.ndarray | None,
    title: str,
    ax: Axes | None,
) -> Axes:
    """A heat map of the values that `block` gives, with a frame around each cluster."""
    kept, notes = canvas.thinning(len(order), _MOST_PIXELS)
    order = order[kept]
    count, values = len(order), block(order, order)
    side = 6.5 if count > MOST_LABELLED else max(4.6, 1.3 + 0.118 * count)
    side += 0.055 * max(0, max(map(len, map(words, index[order[:200]])), default=0) - 8)
    ax = canvas.one_axes(ax, (1.1 * side + 0.5, side), equal=True)
    if count:
        # A few far rows would otherwise leave one colour for all the others.
        step = 1 + count // 200
        usual, most = np.quantile(values[::step, ::step], 0.98), values.max()
        capped = 0 < 1.5 * usual < most
        image = ax.imshow(
            values, "viridis_r", origin="upper", vmin=0, vmax=usual if capped else most or 1
        )
        canvas.add_colorbar(ax, image, title, extend="max" if capped else "neither")
    if labels is not None:
        cuts = np.flatnonzero(np.diff(labels[order], prepend=-1, append=-1)) - 0.5
        frames = canvas.corners(cuts[:-1], cuts[1:], cuts[:-1], cuts[1:])
        paint = {"facecolors": "none", "edgecolors": INK, "linewidths": 1.6, "clip_on": False}
        canvas.add_polygons(ax, frames, "clusters", **paint)
    ax.spines[:].set_visible(False)
    label_places(ax.xaxis, index[order])
    label_places(ax.yaxis, index[order], None if notes else index_title(index))
    ax.tick_params(axis="x", labelrotation=90)
    canvas.add_notes(ax, notes)
    return ax
