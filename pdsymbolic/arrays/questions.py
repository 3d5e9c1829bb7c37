"""What can be asked of each cell of a column, where the answer differs by kind."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_number

from pdsymbolic.arrays.histogram import check_levels
from pdsymbolic.maths import ragged


def quantiles(cells: Any, levels: Any) -> list[Any]:
    """One vector for each level, in the order given."""
    levels = check_levels(levels)
    if cells.kind == "interval":
        return [cells.cell_quantile(level) for level in levels]
    rising, places = np.unique(levels, return_inverse=True)
    return list(cells.quantiles_at(rising).T[places])


def cdfs(cells: Any, points: Any) -> list[np.ndarray]:
    """One vector for each point, in the order given."""
    points = [_point(cells, x) for x in points]
    if cells.kind == "interval":
        return [cells.cell_cdf(x) for x in points]
    rising, places = np.unique(np.array(points, np.float64), return_inverse=True)
    shares = cells.cdf_at(rising).T
    shares[np.isnan(rising)] = np.nan
    return list(shares[places])


def _point(cells: Any, x: Any) -> Any:
    """`x` as a value on the column's axis."""
    element = cells.dtype.element
    if is_number(x) != (element == "float64"):
        raise TypeError(f"cannot place {x!r} among {element} values; give a value of that type")
    if element == "float64":
        return float(x)
    return pd.Timestamp(x) if element.startswith("datetime") else pd.Timedelta(x)


def variances(cells: Any) -> np.ndarray:
    if cells.dtype.element != "float64":
        raise TypeError("a variance of times has no unit in pandas; use std()")
    return np.square(np.asarray(cells.cell_std()))


def widths(cells: Any) -> Any:
    lower, upper = cells.cell_bounds()
    return upper - lower


def contains(cells: Any, x: Any) -> np.ndarray:
    """Whether each cell covers the value or has the category. A missing cell does not."""
    parts = cells.storage
    if pd.api.types.is_list_like(x) and not isinstance(x, tuple):
        raise TypeError("contains() takes one value; combine several calls with | or &")
    if cells.kind == "interval":
        x = _point(cells, x)
        return (parts.lower <= x) & (parts.upper >= x)
    if cells.kind != "histogram":
        wanted = parts.categories.get_indexer(pd.Index([x], tupleize_cols=False))[0]
        return ragged.any_in_row(parts.offsets, parts.codes == wanted)
    x, (lower, upper) = _point(cells, x), cells.bin_bounds()
    closed = lower == upper
    closed[parts.offsets[1:][~cells.isna()] - 1] = True
    inside = (lower <= x) & ((x < upper) | (closed & (x == upper)))
    return ragged.any_in_row(parts.offsets, inside & (parts.probs > 0))


def sizes(cells: Any) -> Any:
    return pd.arrays.IntegerArray(np.diff(cells.storage.offsets), cells.isna())


def entropies(cells: Any, base: float | None) -> np.ndarray:
    if base is not None and not (base > 0 and base != 1):
        raise ValueError(f"base must be positive and not 1; got {base!r}")
    shares = cells.storage.probs if cells.kind == "histogram" else cells.shares()
    terms = shares * np.log(np.where(shares > 0, shares, 1.0))
    nats = 0.0 - ragged.reduce_rows(np.add, cells.storage.offsets, terms, 0.0)
    nats[cells.isna()] = np.nan
    return nats if base is None else nats / np.log(base)


def _at_row_maximum(offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    highest = ragged.reduce_rows(np.maximum, offsets, scores, 0.0)
    return scores >= np.repeat(highest, np.diff(offsets)) * (1 - 1e-12)  # ties survive rounding


def modes(cells: Any) -> Any:
    """The likeliest category, or the centre of the densest bin; the lowest of those that tie."""
    offsets, probs = cells.storage.offsets, cells.storage.probs
    if cells.kind == "histogram":
        lower, upper = cells.bin_bounds()
        widths = upper - lower
        atoms = np.repeat(ragged.any_in_row(offsets, (widths == 0) & (probs > 0)), np.diff(offsets))
        scores = np.where(atoms, probs * (widths == 0), probs / np.where(widths > 0, widths, 1.0))
        centres = np.where(_at_row_maximum(offsets, scores), lower + widths / 2, np.inf)
        return ragged.reduce_rows(np.minimum, offsets, centres, np.nan)
    names = cells.storage.categories
    order = (names.map(repr) if cells.dtype.element == "object" else names).argsort()
    ranks = np.argsort(order)[cells.storage.codes]
    ranks[~_at_row_maximum(offsets, probs)] = len(names)
    chosen = np.append(order, -1)[ragged.reduce_rows(np.minimum, offsets, ranks, len(names))]
    if (chosen < 0).any() and names.dtype.kind in "ib":  # keeps large integers exact
        return pd.array(names.to_numpy()).take(chosen, allow_fill=True)
    return pd.api.extensions.take(names._values, chosen, allow_fill=True)


def _exact(edge: float) -> str:
    return repr(edge).removesuffix(".0")


def bin_labels(grid: np.ndarray) -> pd.Index:
    """`[a, b)` for each bin, and `[a, b]` for the last and for point masses. No digit is lost."""
    edges = [_exact(edge) for edge in grid.tolist()]
    ends = ["]" if closed else ")" for closed in [*(grid[1:-1] == grid[:-2]), True]]
    return pd.Index(list(map("[{}, {}{}".format, edges, edges[1:], ends)), dtype=str)


def proportions(cells: Any) -> tuple[np.ndarray, pd.Index]:
    """A matrix of each cell's shares, NaN for a missing cell, and the labels of its columns."""
    if cells.kind == "histogram":
        grid = cells.common_grid()
        table = cells.masses_on(grid).copy() if len(grid) else np.empty((len(cells), 0))
        labels = bin_labels(grid)
    else:
        cells = cells.compact()
        table, labels = cells.dense(), cells.storage.categories
    table[cells.isna()] = np.nan
    return table, labels
