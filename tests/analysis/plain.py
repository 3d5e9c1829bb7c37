"""Slow, plain forms of the formulas, and the tables that the tests share."""

import numpy as np
import pandas as pd

import pdsymbolic as pds
from tests import tables


def numbers(rows=40, columns=4, seed=0):
    """Correlated columns on different scales."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns))
    return values * np.arange(1, columns + 1) + 5


def points(values):
    return pd.DataFrame({f"x{j}": pds.interval_array(x, x) for j, x in enumerate(values.T)})


def boxes(rows=20, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({f"x{j}": tables.intervals(rng, rows) for j in range(columns)})


def shapes(rows=15, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {grids: tables.histograms(rng, rows, grids) for grids in ("shared", "few")}
    )
    return frame.assign(box=tables.intervals(rng, rows), number=rng.integers(0, 9, rows) * 1.0)


def moved(frame, shift=0.0, factor=1.0):
    """Every numeric cell as `x * factor + shift`."""

    def move(column):
        if column.dtype.kind == "f":
            return column * factor + shift
        if isinstance(column.array, pds.IntervalArray):
            bounds = column.sym.lower, column.sym.upper
            return pds.interval_array(*(side * factor + shift for side in bounds))
        return pds.histogram_array(
            [cell.edges * factor + shift for cell in column], [cell.probs for cell in column]
        )

    return pd.DataFrame({name: move(frame[name]) for name in frame}, frame.index)


def _bins(cell):
    if isinstance(cell, pds.HistogramValue):
        return cell.edges, cell.probs
    bounds = (cell.lower, cell.upper) if isinstance(cell, pds.IntervalValue) else (cell, cell)
    return np.array(bounds), np.ones(1)


def quantile_functions(frame):
    """Columns by rows by nodes, and the nodes' weights, which integrate products exactly."""
    cells = [[_bins(cell) for cell in frame[name]] for name in frame]
    levels = np.concatenate([np.cumsum(probs) for column in cells for _, probs in column])
    levels = np.unique(np.append(levels, 0).round(13))
    middles, halves = (levels[1:] + levels[:-1]) / 2, np.diff(levels) / 2
    nodes = np.concatenate([middles - halves / 3**0.5, middles + halves / 3**0.5])
    values = [[np.interp(nodes, np.append(0, p.cumsum()), e) for e, p in own] for own in cells]
    return np.array(values), np.tile(halves, 2)


def assert_same_axes(ours, theirs, atol=1e-9):
    """Equal but for the sign of each column."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=atol)
