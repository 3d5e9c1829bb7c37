"""One random column of every kind and element type, and comparison by cells."""

import datetime as dt

import numpy as np
import pandas as pd

import pdsymbolic as pds
from pdsymbolic.arrays.tally import Tally
from tests import tables


def _times(start, unit):
    def make(rng, n):
        lower = start + pd.to_timedelta(rng.integers(0, 5, n), "D")
        upper = lower + pd.to_timedelta(rng.integers(0, 3, n), "h")
        return pds.interval_array(lower.as_unit(unit), upper.as_unit(unit))

    return make


def _labelled(kind, labels):
    def make(rng, n):
        picks = [rng.permutation(len(labels))[: rng.integers(1, 3)] for _ in range(n)]
        rows = [{labels[k]: rng.integers(1, 4) for k in row} for row in picks]
        return pds.modal_array(rows) if kind == "modal" else pds.set_array(map(list, rows))

    return make


def _ranged(rng, n):
    records = pd.DataFrame({"g": np.arange(5 * n) % n, "x": rng.lognormal(size=5 * n)})
    return pds.to_symbolic(records, by="g")["x"].array.with_tally(None).with_recipe(None)


MAKERS = {
    "interval": tables.intervals,
    "seconds": _times(pd.Timestamp("2020-01-01"), "s"),
    "zoned": _times(pd.Timestamp("2020-03-27", tz="Europe/Paris"), "ns"),
    "timedelta": _times(pd.Timedelta(0), "us"),
    "shared bins": lambda rng, n: tables.histograms(rng, n, "shared"),
    "own bins": lambda rng, n: tables.histograms(rng, n, "different"),
    "ranges": _ranged,
    "modal": tables.modals,
    "integers": _labelled("modal", [3, -1, 2**60 + 1]),
    "booleans": _labelled("modal", [True, False]),
    "floats": _labelled("modal", [0.5, -2.0, 1e150]),
    "set": tables.sets,
    "dates": _labelled("set", [dt.date(2020, 1, day) for day in (3, 1, 2)]),
    "stamps": _labelled("set", list(pd.date_range("2020", periods=3, unit="us"))),
}


def column(name, n=12, seed=0, missing=0.25):
    rng = np.random.default_rng(seed)
    cells = MAKERS[name](rng, n)
    cells[rng.random(n) < missing] = None
    return pd.Series(cells, name="x")


def counted(name, n=12, seed=0):
    """`column` with the tally of weighted records, which differs in every row and field."""
    cells = column(name, n, seed).array
    count = np.where(cells.isna(), 0.0, np.arange(n) + 2 + 100 * seed)
    tally = Tally(count, 2.5 * count, 7 * count, np.arange(n) + 0.5)
    return pd.Series(cells.with_tally(tally), name="x")


def counts_of(series):
    """A row for each cell, with the four entries of its tally."""
    return np.column_stack(series.array.tally or Tally.unknown(len(series)))


def assert_counts(actual, expected):
    """Frames with the same cells and the same tallies."""
    pd.testing.assert_frame_equal(actual, expected)
    for name, dtype in expected.dtypes.items():
        if isinstance(dtype, pds.SymbolicDtype):
            np.testing.assert_array_equal(counts_of(actual[name]), counts_of(expected[name]))


def cells_of(values):
    return [None if cell is None or cell != cell else cell for cell in values]


def assert_cells(series, cells, dtype):
    assert series.dtype == series.array.dtype == dtype
    assert cells_of(series) == cells_of(cells)
    assert series.isna().tolist() == [cell is None for cell in cells_of(cells)]
