"""A regression's coefficients: functions of the quantile level, or a dot for each term."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.plot import canvas
from pdsymbolic.plot.canvas import MOST_LABELLED, NORMAL, mpl, typed
from pdsymbolic.plot.labels import label_places, stack_rows
from pdsymbolic.plot.style import MAIN, MUTED, PALETTE, words
from pdsymbolic.plot.ticks import plain_ticks

_MOST_PANELS = 5


def draw_functions(
    curves: pd.DataFrame,
    owners: Sequence[Hashable],
    bounds: np.ndarray | None,
    titles: tuple[str, str],
    remarks: list[str],
    ax: Any,
) -> np.ndarray:
    """A panel for each of the `owners`, with its curves as lines and bands at `bounds`."""
    codes, names = pd.factorize(np.fromiter(owners, object))
    shown = min(len(names), _MOST_PANELS)
    levels = curves.index.to_numpy()
    keys = np.count_nonzero(np.bincount(codes)[:shown] > 1)
    axes = canvas.several_axes(ax, [max(2.8, 5.5 / shown)] * shown, 3.2, 1.3 * keys)
    for code, panel in enumerate(axes):
        terms = np.flatnonzero(codes == code)
        sizes = abs(curves.to_numpy()[:, terms]).mean(axis=0)
        drawn = terms[np.sort(np.argsort(-sizes, kind="stable")[: len(PALETTE)])]
        panel.axhline(0, color=MUTED, linewidth=0.8)
        for k, color in zip(drawn, PALETTE, strict=False):
            panel.plot(levels, curves.iloc[:, k].to_numpy(), color=color, gid="coefficient")
            if bounds is not None:
                panel.fill_between(
                    levels, *bounds[..., k], color=color, alpha=0.18, lw=0, gid="band"
                )
        if len(terms) > 1:
            labels = [words(str(curves.columns[k]).removeprefix(f"{names[code]}=")) for k in drawn]
            canvas.add_legend(panel, labels, PALETTE[: len(drawn)])
        title = names[code] if len(terms) > 1 else curves.columns[terms[0]]
        panel.set_title(typed(words(title)), size=NORMAL)
        panel.set_xlim(-0.01, 1.01)
        panel.set_xlabel(typed(titles[0]), size=NORMAL)
        panel.xaxis.set_major_formatter(mpl.ticker.PercentFormatter(1))
        plain_ticks(panel.yaxis)
        canvas.guides(panel, "y")
        notes = [f"the {len(drawn)} largest of {len(terms):,}"] * (len(drawn) < len(terms))
        if code == shown - 1 < len(names) - 1:
            notes.append(f"{shown} of {len(names):,} predictors; pick others with predictors=")
        canvas.add_notes(panel, notes + remarks * (code == 0))
    axes[0].set_ylabel(typed(titles[1]), size=NORMAL)
    return axes


def draw_terms(
    table: pd.DataFrame, bounds: np.ndarray | None, title: str, remarks: list[str], ax: Any
) -> np.ndarray:
    """A panel for each column of coefficients, with a dot for each term and a bar at `bounds`."""
    shown = min(len(table), MOST_LABELLED)
    places = np.arange(shown)
    parts = table.shape[1]
    axes = canvas.several_axes(ax, [max(3, 5 / parts)] * parts, canvas.height_for(shown), 1.2)
    for k, panel in enumerate(axes):
        panel.axvline(0, color=MUTED, linewidth=0.8)
        if bounds is not None:
            panel.hlines(places, *bounds[:, :shown, k], color=MAIN, gid="band")
        panel.plot(table.iloc[:shown, k].to_numpy(), places, "o", color=MAIN, gid="coefficient")
        panel.set_title(table.columns[k], size=NORMAL)
        panel.set_xlabel(typed(title), size=NORMAL)
        panel.set_yticks([])
        plain_ticks(panel.xaxis)
        canvas.guides(panel)
        stack_rows(panel, shown)
    label_places(axes[0].yaxis, table.index[:shown])
    notes = [f"the first {shown} of {len(table):,} terms"] * (shown < len(table))
    canvas.add_notes(axes[0], notes + remarks)
    return axes
