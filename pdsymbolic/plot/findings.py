"""Tables of results: outliers, comparisons and the stability of clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas, panels, ticks
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, SMALL, rgba, typed
from pdsymbolic.plot.labels import index_title, label_places, stack_rows
from pdsymbolic.plot.style import INK, MUTED, OTHER, POINT, Panels, colors_of, counted, words
from pdsymbolic.runtime.errors import check_count, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Hennig's marks for a cluster's mean Jaccard index, and the verdict to the right of each.
_VERDICTS = {0.0: "untrustworthy", 0.6: "doubtful", 0.75: "stable", 0.85: "highly stable"}


def _require(result: Any, columns: list[str], method: str) -> None:
    if not isinstance(result, pd.DataFrame) or not set(columns) <= set(result.columns):
        raise ValueError(f"expected a table with {listed(columns)}; pass what {method} returns")
    if result.empty:
        raise ValueError(f"the table has no rows; pass what {method} returns")


def _floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(np.float64, na_value=np.nan)


def _lollipops(ax: Axes, values: np.ndarray, colors: np.ndarray, gid: str) -> None:
    rows, many = np.arange(len(values)), len(values) > MOST_LABELLED
    if not many:
        canvas.add_lines(ax, [0, values], [rows] * 2, "stems", colors=colors, linewidths=1.2)
    ax.scatter(values, rows, 4 if many else 26, colors, linewidths=0, zorder=3, gid=gid)
    canvas.guides(ax)


def draw_outliers(result: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    """See `plot_outliers`."""
    _require(result, ["score", "is_outlier"], "df.sym.outliers()")
    scores, flags = _floats(result["score"]), _floats(result["is_outlier"]) == 1
    rows = np.argsort(-scores, kind="stable")[: min(check_count("top", top), MOST_LABELLED)]
    rows = rows[~np.isnan(scores[rows])]
    found = result.iloc[rows].reindex(columns=["column", "summary"]).to_numpy()
    reasons = [
        _reason(*each) if flag else "" for each, flag in zip(found, flags[rows], strict=True)
    ]
    width = 5.5 + 0.062 * max(map(len, reasons), default=0)
    ax = canvas.one_axes(ax, (width, 1.3 + 0.22 * len(rows)))
    finite = scores[np.isfinite(scores)]
    place = ticks.value_axis(ax, "x", np.append(finite, 0), "float64", "score", _far_apart(finite))
    lengths = place(scores[rows]).clip(*ax.get_xlim())
    _lollipops(ax, lengths, rgba(np.where(flags[rows], POINT, OTHER)), "scores")
    notes = [f"{np.count_nonzero(flags):,} of {counted(len(flags))} flagged (red)"]
    notes += [f"the {len(rows)} highest scores are drawn"] * (len(rows) < len(flags))
    if len(finite):
        ax.axvline(np.median(finite), color=INK, linewidth=0.8, linestyle="--", gid="median")
        notes.append("dashed: the median of all rows")
    for row in np.flatnonzero(flags[rows]).tolist():
        spot = ax.get_yaxis_transform()
        ax.text(1.02, row, typed(reasons[row]), transform=spot, va="center", size=SMALL, gid="why")
    stack_rows(ax, len(rows))
    label_places(ax.yaxis, result.index[rows], index_title(result.index))
    canvas.add_notes(ax, notes)
    return ax


def _far_apart(scores: np.ndarray) -> bool:
    """Whether the highest score would squash the next ones against zero."""
    highest = np.sort(scores)[-10:]
    return len(highest) > 2 and bool(0 < 20 * np.median(highest) < highest[-1])


def _reason(column: Any, summary: Any) -> str:
    column, summary = (
        "" if pd.isna(part) is True else words(part, 90) for part in (column, summary)
    )
    return summary if column in summary else ": ".join(filter(None, [column, summary]))


def draw_comparison(result: pd.DataFrame, alpha: float, ax: Panels) -> np.ndarray:
    """See `plot_comparison`."""
    _require(result, ["distance", "shift", "p_adjusted"], "df.sym.compare()")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, as 0.05 does; got {alpha!r}")
    index = result.index
    columns, names = np.zeros(len(index), np.int64), [None]
    if "column" in index.names or index.nlevels > 1:
        # A key of the rows may be named "column" too; that of the comparison is the last.
        named = [place for place, name in enumerate(index.names) if name == "column"]
        level = named[-1] if named else index.nlevels - 1
        columns, names = index.get_level_values(level).factorize(use_na_sentinel=False)
        index = index.droplevel(level) if index.nlevels > 1 else pd.Index([""] * len(index))
    panels.columns_of(pd.DataFrame(columns=range(len(names))))
    rows, labels = index.factorize(use_na_sentinel=False)
    grid = np.full((3, len(names), len(labels)), np.nan)
    grid[:, columns, rows] = [_floats(result[part]) for part in ("shift", "distance", "p_adjusted")]
    shifted = ~np.isnan(grid[0]).all(axis=1)  # categories have no direction to shift in
    values, tests = np.where(shifted[:, None], grid[0], grid[1]), grid[2]
    order, title = np.arange(len(labels)), index_title(index)
    if len(labels) > MOST_LABELLED:
        order = np.argsort(values[0], kind="stable")
        title = f"{counted(len(labels))}, sorted by the first panel"
    height = 0.4 + min(canvas.height_for(len(order)), 1.4 + 0.24 * len(order))
    axes = panels.row_panels(ax, [2.2] * len(names), height, labels[order], title)
    for panel, name, gaps, p, has_shift in zip(axes, names, values, tests, shifted, strict=True):
        what, real = "shift" if has_shift else "distance", p < alpha
        ticks.value_axis(panel, "x", np.append(gaps, 0), "float64", what, False, 0.06)
        panel.axvline(0, color=MUTED, linewidth=0.7)
        _lollipops(panel, gaps[order], rgba(np.where(real, POINT, OTHER))[order], "shifts")
        note = f"red: {np.count_nonzero(real):,} of {len(p):,}, adjusted p < {alpha:g}"
        panels.finish_panel(panel, name, ["not tested" if np.isnan(p).all() else note])
    return axes


def stability_verdicts(jaccard: np.ndarray) -> list[str]:
    marks = np.searchsorted(list(_VERDICTS), np.nan_to_num(jaccard), side="right") - 1
    return [list(_VERDICTS.values())[mark] for mark in marks]


def draw_stability(result: pd.DataFrame | pd.Series, ax: Axes | None) -> Axes:
    """See `plot_stability`."""
    result = result.to_frame("jaccard") if isinstance(result, pd.Series) else result
    _require(result, ["jaccard"], "fit.stability()")
    values, rows = _floats(result["jaccard"]), np.arange(len(result))
    ax = canvas.one_axes(ax, (7.5, canvas.height_for(len(rows))))
    # Numbered clusters keep their colours when the table is sorted or cut.
    codes = result.index if result.index.dtype.kind in "iu" else rows
    bars = canvas.corners(0, np.nan_to_num(values), rows - 0.3, rows + 0.3)
    canvas.add_polygons(ax, bars, "jaccard", facecolors=colors_of(codes), lw=0, zorder=2)
    for row, value in enumerate(values):
        text = "" if np.isnan(value) else f"{value:.2f}"
        ax.text(1.01, row, text, va="center", size=SMALL)
    marks, along = list(_VERDICTS), ax.get_xaxis_transform()
    lines = {"colors": INK, "linewidths": 0.8, "linestyles": "--", "transform": along, "zorder": 3}
    canvas.add_lines(ax, [np.array(marks[1:])] * 2, [0, 1], "marks", **lines)
    for start, stop, verdict in zip(marks, [*marks[1:], 1], _VERDICTS.values(), strict=True):
        ax.text((start + stop) / 2, 1.02, verdict, transform=along, ha="center", size=SMALL)
    ax.set(xlim=(0, 1), xticks=[0, 0.25, 0.5, *marks[1:], 1])
    ax.set_xlabel("mean Jaccard index over resamples", size=NORMAL)
    stack_rows(ax, len(rows))
    label_places(ax.yaxis, result.index, index_title(result.index))
    return ax
