"""Traits by clusters, against all rows."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pdsymbolic.plot import canvas
from pdsymbolic.plot.canvas import NORMAL, SMALL, mpl, typed
from pdsymbolic.plot.style import FAINT, INK, MUTED, Panels, colors_of, counted, words
from pdsymbolic.stats.contrasts import Contrast, Contrasts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Each cluster brings its strongest traits, as many as fill about this many lines.
_LINES = 24
_FEWEST_PER_CLUSTER = 3
_MOST_PER_CLUSTER = 5
#: The effect that gets the full colour: Cohen's "large".
_FULL_EFFECT = 0.8
_LOWER_TO_HIGHER = ("#4a90c8", "#ffffff", "#ee8a3c")
_KEY = "Orange: higher than in all rows. Blue: lower. Bold: what most sets a cluster apart."


def draw_contrasts(
    contrasts: Contrasts, sizes: np.ndarray, names: Sequence[str] | None, ax: Panels
) -> np.ndarray:
    """See `Clustering.plot`."""
    clusters = len(sizes)
    top = int(np.clip(_LINES // clusters, _FEWEST_PER_CLUSTER, _MOST_PER_CLUSTER))
    leading = contrasts.ranked(top, all_categories=True)
    leading["place"] = _without_mirrors(contrasts.traits, leading["place"].tolist())
    places = leading["place"].unique().tolist()
    lines = [contrasts.traits[place] for place in places]
    titles = [words(line.trait, 60) for line in lines]
    texts = [_values_in_words(line) for line in lines]
    letters = max((len(text) for row in texts for text in row), default=0)
    width = (clusters + 1) * max(0.85, 0.08 * letters)
    margin = 0.3 + 0.072 * max(map(len, titles), default=20)
    axes = canvas.several_axes(ax, [width], 1.3 + 0.27 * max(len(lines), 1), margin)
    panel = axes[0]

    effects = np.reshape([line.strengths for line in lines], (len(lines), clusters))
    # A table of slight differences still shows which are the largest.
    largest = abs(effects[[not line.describing for line in lines]]).max(initial=0)
    _paint(panel, effects / np.clip(largest, _FULL_EFFECT / 3, _FULL_EFFECT))
    strongest = set(zip(leading["cluster"], leading["place"], strict=True))
    for row, (place, values) in enumerate(zip(places, texts, strict=True)):
        for cluster, text in enumerate(values):
            differs = cluster == clusters or effects[row, cluster] != 0
            look: dict[str, Any] = {"ha": "center", "va": "center", "size": SMALL, "gid": "value"}
            look["weight"] = "bold" if (cluster, place) in strongest else "normal"
            panel.text(cluster, row, typed(text), color=INK if differs else MUTED, **look)
    panel.set_yticks(range(len(lines)), list(map(typed, titles)), size=NORMAL)
    _head_columns(panel, sizes, names)
    canvas.add_notes(panel, [_KEY if lines else "No trait sets a cluster apart."])
    return axes


def _without_mirrors(traits: list[Contrast], places: list[int]) -> list[int]:
    """Of a column's two categories, the first that is drawn stands for both."""
    kept: list[int] = []
    for place in places:
        mirrors = (
            earlier
            for earlier in kept
            if traits[earlier].trait.column == traits[place].trait.column
            and np.allclose(traits[earlier].values + traits[place].values, 1)
        )
        kept.append(next(mirrors, place))
    return kept


def _values_in_words(line: Contrast) -> list[str]:
    """Each cluster's value, and then that of all rows."""
    known = ~np.isnan(line.values)
    apart_from = np.where(np.append(line.effects, 0) != 0, line.values[-1], np.nan)
    texts = np.full(len(known), "–", object)
    texts[known] = line.trait.show(line.values[known], apart_from[known])
    return [words(text, 20) for text in texts]


def _paint(ax: Axes, effects: np.ndarray) -> None:
    lines, clusters = effects.shape
    ramp = mpl.colors.LinearSegmentedColormap.from_list("effect", _LOWER_TO_HIGHER)
    colors = np.tile(canvas.rgba(FAINT), (lines, clusters + 1, 1))
    colors[:, :-1] = ramp(0.5 + effects / 2)
    rows, columns = np.indices(colors.shape[:2]).reshape(2, -1)
    boxes = canvas.corners(columns - 0.5, columns + 0.5, rows - 0.5, rows + 0.5)
    canvas.add_polygons(ax, boxes, "effects", facecolors=colors.reshape(-1, 4), ec="white", lw=1.5)
    ax.set(xlim=(-0.5, clusters + 0.5), ylim=(max(lines, 1) - 0.5, -0.8))
    ax.spines[:].set_visible(False)


def _head_columns(ax: Axes, sizes: np.ndarray, names: Sequence[str] | None) -> None:
    """Each cluster's name and size, over a bar of the colour that it has in other plots."""
    places = np.arange(len(sizes))
    names = names or [f"cluster {place}" for place in places]
    heads = [
        f"{textwrap.fill(words(name, 36), 12)}\n{counted(size)}"
        for name, size in zip([*names, "all"], [*sizes, sizes.sum()], strict=True)
    ]
    ax.set_xticks(range(len(heads)), list(map(typed, heads)), size=SMALL)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    bars = canvas.corners(places - 0.48, places + 0.48, -0.78, -0.6)
    canvas.add_polygons(ax, bars, "clusters", facecolors=colors_of(places), lw=0)
