"""Any column, plain or symbolic, as another kind or on other bins."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer, is_list_like

from pdsymbolic.arrays import questions
from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.convert import to_array
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype
from pdsymbolic.arrays.histogram import HistogramArray, check_edges
from pdsymbolic.arrays.interval import interval_array
from pdsymbolic.runtime.errors import choose, reject_rows


def _numeric(values: Any, kind: str) -> Any:
    return values if isinstance(values, SymbolicArray) else to_array(values, SymbolicDtype(kind))


def to_interval(values: Any, quantiles: Any = None) -> SymbolicArray:
    cells = _numeric(values, "interval")
    if quantiles is None or cells.kind in ("modal", "set"):
        return cells.to_kind("interval")
    if np.shape(quantiles) != (2,) or quantiles[0] > quantiles[1]:
        raise ValueError(f"quantiles must be a rising pair such as (0.25, 0.75); got {quantiles!r}")
    return interval_array(*questions.quantiles(cells, quantiles)).with_tally(cells.tally)


def to_histogram(values: Any, bins: Any = None, outside: str = "raise") -> HistogramArray:
    outside = choose("outside", outside, ("raise", "clip", "drop"))
    cells = _numeric(values, "histogram").to_kind("histogram")
    if bins is None:
        return cells
    grid = edges_over(bins, *cells.span())
    lower, upper = cells.cell_bounds()
    beyond = (lower < grid[0]) | (upper > grid[-1])
    if not beyond.any():
        return HistogramArray.on_grid(grid, cells.masses_on(grid).copy()).with_tally(cells.tally)
    if outside == "raise":
        reject_rows(
            beyond,
            f"mass outside the edges {grid[0]:g} to {grid[-1]:g}",
            f"the mass runs from {np.nanmin(lower):g} to {np.nanmax(upper):g}, so widen the bins, "
            'or pass outside="clip" or outside="drop"',
        )
    # The zero-width bin catches point masses on the top edge, which the last bin includes.
    wide = cells.masses_on(np.concatenate([[-np.inf], grid, [grid[-1], np.inf]]))
    masses = wide[:, 1:-2].copy()
    masses[:, -1] += wide[:, -2]
    if outside == "clip":
        masses[:, 0] += wide[:, 0]
        masses[:, -1] += wide[:, -1]
    return HistogramArray.on_grid(grid, masses).with_tally(cells.tally)


def edges_over(bins: Any, lowest: float, highest: float) -> np.ndarray:
    """A number of equal bins over a span, or given edges with infinite ends closed at it."""
    if is_list_like(bins):
        grid = check_edges(bins, open_ends=True)
        if grid[0] == -np.inf:
            grid[0] = min(lowest, grid[1])
        if grid[-1] == np.inf:
            grid[-1] = max(highest, grid[-2])
        return check_edges(grid)
    if not is_integer(bins) or bins < 1:
        raise ValueError(f"bins must be a positive whole number or a list of edges; got {bins!r}")
    return np.linspace(lowest, highest, bins + 1 if lowest < highest else 2)


def to_categories(values: Any, kind: str) -> SymbolicArray:
    """A modal or set column. A plain value is a label, and so is a histogram's bin."""
    array_type: Any = ARRAY_TYPES[kind]
    if isinstance(values, HistogramArray):
        table, labels = questions.proportions(values)
        cells = array_type.from_matrix(np.nan_to_num(table, copy=False), labels, values.isna())
        return cells.with_tally(values.tally)
    if isinstance(values, SymbolicArray):
        return values.to_kind(kind)
    known = values[~pd.isna(values)]
    if len(known) and is_list_like(known[0]):
        given = SymbolicDtype("modal" if isinstance(known[0], Mapping) else "set")
        return to_array(np.fromiter(values, object), given).to_kind(kind)
    return array_type.from_labels(values)
