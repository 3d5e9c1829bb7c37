"""How good a partition is: silhouettes, and indexes against k."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, ticks
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, SMALL, mpl, typed
from pdsymbolic.plot.labels import index_title, label_places, stack_rows
from pdsymbolic.plot.style import INK, MAIN, POINT, Panels, colors_of, counted, words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Each index's title and its better direction. Those that always rise have no best.
_INDEXES = {
    "silhouette": ("Silhouette\nhigher is better", 1),
    "calinski_harabasz": ("Calinski–Harabasz\nhigher is better", 1),
    "explained_inertia": ("Explained inertia\nlook for a bend", 0),
    "separation": ("Separation\nlook for a bend", 0),
    "likelihood": ("Likelihood\nlook for a peak", 0),
    "separated": ("Separated clusters\nlook for all k", 0),
    "dunn": ("Dunn\nhigher is better", 1),
    "davies_bouldin": ("Davies–Bouldin\nlower is better", -1),
}


def draw_silhouettes(
    values: np.ndarray,
    rows: np.ndarray,
    index: pd.Index,
    labels: np.ndarray,
    ax: Axes | None,
    names: Sequence[str] | None = None,
) -> Axes:
    """A bar for each of the judged `rows`, by cluster and from best to worst."""
    order, count = np.lexsort([-values, labels[rows]]), len(rows)
    lengths, clusters, places = values[order], labels[rows][order], np.arange(count)
    ax = canvas.one_axes(ax, (7, min(canvas.height_for(count), 1.6 + 0.24 * count)))
    k, mean = int(labels.max()) + 1, float(values.mean())
    if count <= MOST_LABELLED:
        bars = canvas.corners(0, lengths, places - 0.42, places + 0.42)
        canvas.add_polygons(ax, bars, "silhouettes", facecolors=colors_of(clusters), lw=0)
        label_places(ax.yaxis, index[rows[order]], index_title(index))
    else:
        steps = canvas.corners(0, lengths, places - 0.5, places + 0.5)
        parts = np.split(steps, np.flatnonzero(np.diff(clusters)) + 1)
        outlines = [np.vstack([p[0, 0], p[:, 1:3].reshape(-1, 2), p[-1, 3]]) for p in parts]
        canvas.add_polygons(ax, outlines, "silhouettes", color=colors_of(range(k)), lw=0.4)
        ax.set_yticks([])
        ax.set_ylabel(f"{counted(count)}, best first in each cluster", size=SMALL)
    ax.axvline(mean, color=INK, linewidth=0.8, linestyle="--", gid="mean")
    above: dict[str, Any] = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
    ax.annotate(f"mean {mean:.2f}", (mean, 1), (0, 3), ha="center", size=SMALL, **above)
    ax.set_xlim(min(0, 1.1 * values.min()), 1)
    ax.set_xlabel("silhouette (below 0: nearer another cluster)", size=NORMAL)
    ticks.plain_ticks(ax.xaxis)
    canvas.guides(ax)
    stack_rows(ax, count)
    canvas.add_legend(ax, canvas.cluster_names(labels, names), colors_of(range(k)), "cluster")
    canvas.add_notes(ax, [f"a sample of {count:,} of {len(index):,} rows"] * (count < len(index)))
    return ax


def draw_choice(table: pd.DataFrame | pd.Series, ax: Panels) -> np.ndarray:
    """See `plot_choice`."""
    table = table.to_frame() if isinstance(table, pd.Series) else table
    if not isinstance(table, pd.DataFrame) or table.empty or table.index.dtype.kind not in "iu":
        raise ValueError("expected a table of indexes by k; pass what df.sym.choose_k() returns")
    chosen = table.attrs.get("k")
    table = table.drop(columns="chosen", errors="ignore").sort_index()
    axes = canvas.several_axes(ax, [max(2.1, 4 / table.shape[1])] * table.shape[1], 2.7, 0)
    for panel, (name, column) in zip(axes, table.items(), strict=True):
        title, direction = _INDEXES.get(name, (words(name), 0))
        ks, values = table.index.to_numpy(), column.to_numpy(np.float64, na_value=np.nan)
        panel.plot(ks, values, "o-", color=MAIN, markersize=4, linewidth=1.2)
        if direction and np.isfinite(values).any():
            best = np.nanargmax(np.where(np.isfinite(values), direction * values, np.nan))
            panel.plot(ks[best], values[best], "o", ms=10, mfc="none", c=POINT, gid="best")
            title += f": k = {ks[best]}"
        if marked := chosen in table.index:
            panel.axvline(chosen, color=INK, linewidth=0.8, linestyle="--", gid="chosen")
        panel.margins(0.08)
        panel.xaxis.set_major_locator(mpl.ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        ticks.plain_ticks(panel.yaxis)
        canvas.guides(panel, "y")
        panel.set_title(typed(title), size=NORMAL)
        panel.set_xlabel("clusters, k" + f" ({chosen} chosen)" * marked, size=NORMAL)
        if endless := np.count_nonzero(~np.isfinite(values)):
            canvas.add_notes(panel, [f"undefined or infinite at {endless} of the k"])
    return axes
