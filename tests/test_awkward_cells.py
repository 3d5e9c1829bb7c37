"""Pooling, counts, units and inequality on awkward input: an answer, or the error listed."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from tests.awkward import FRAMES, check


def numeric(frame):
    """The interval and histogram columns."""
    columns = [column for _, column in frame.sym.infer_cells().items()]
    return [column for column in columns if getattr(column.array, "is_numeric", False)]


def on_columns(call):
    return lambda frame: [call(column) for column in numeric(frame)]


def updated(frame):
    symbolic = frame.iloc[:, :4]
    return [column for _, column in symbolic.sym.pool_with(symbolic[::-2]).items()]


def summarised_alike(frame):
    groups = np.arange(len(frame)) % 2
    stored = pds.to_symbolic(frame.groupby(groups))
    batch = pds.to_symbolic(frame[::-1].groupby(groups + 1), like=stored)
    return numeric(stored.sym.pool_with(batch))


CALLS = {
    "pool": lambda f: numeric(f.iloc[:, :4].sym.pool()),
    "pool by": lambda f: numeric(f.iloc[:, :4].sym.pool(np.arange(len(f)) % 2, np.arange(len(f)))),
    "pool_with": updated,
    "like": summarised_alike,
    "with_counts": on_columns(lambda s: s.sym.with_counts(np.arange(len(s)), 2).sym.count()),
    "scale": on_columns(lambda s: -2 * s / 3 + 1),
    "scale by row": on_columns(lambda s: s * pd.Series(np.arange(len(s)) - 1.0, s.index)),
    "transform": on_columns(lambda s: s.sym.transform(np.arcsinh)),
    "gini": on_columns(lambda s: s.sym.gini()),
    "theil": on_columns(lambda s: s.sym.theil()),
    "lorenz": on_columns(lambda s: s.sym.lorenz([1, 0, 0.5]).stack()),
    "top_share": on_columns(lambda s: s.sym.top_share()),
}

POOLING = {"pool", "pool by", "pool_with"}
REFUSALS = {
    "no columns": {"no symbolic column": {"pool", "pool by", "like"}},
    "some counts": {
        "cells with counts are pooled with cells that have none, in rows 10, 11": {"pool", "like"},
        "not defined for intervals of timedelta64": {"scale"},
        "column 'lag': transform is for numbers": {"transform"},
    },
    "missing columns": {r"it is not known how .* add up; say so, as in plain=": POOLING},
    "infinite": {"column 'x': some values are infinite": {"like"}},
    "lists": {"column 'x': unhashable type: 'list'": {"like"}},
    "duplicate labels": {"the row labels 0, 1 repeat": {"pool_with"}},
    "duplicate columns": {"several columns are named 'i'": POOLING | {"like"}},
}


def have_no_infinity(columns):
    cells = [column for column in columns if getattr(column.array, "is_numeric", False)]
    figures = [column for column in columns if column.dtype == float]
    finite_means = all(np.isfinite(column.dropna().sym.mean()).all() for column in cells)
    return finite_means and not any(np.isinf(column).any() for column in figures)


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize("call", CALLS)
def test_answer_or_expected_error(call):
    check(call, CALLS[call], FRAMES, REFUSALS, have_no_infinity)


@pytest.mark.parametrize("factor", [1e-300, 1e-150, 1e150, 1e300])
@pytest.mark.parametrize("statistic", ["gini", "theil", "top_share"])
def test_inequality_has_no_unit(statistic, factor):
    incomes = pd.Series(
        pds.histogram_array([0, 0, 1, 5, 5, 40], [[1, 3, 1, 2, 1], [0, 0, 1, 0, 0]])
    )
    for cells in incomes, incomes.sym.to_interval():
        expected = getattr(cells.sym, statistic)().tolist()
        assert getattr((cells * factor).sym, statistic)().tolist() == pytest.approx(expected)


def test_a_numpy_function_points_to_transform():
    for cells in numeric(FRAMES["two rows"]):
        with pytest.raises(TypeError, match=r"sym.transform\(np.log\)"):
            np.log(cells)
        assert np.negative(cells).equals(-cells)


def peak(call, *arguments):
    tracemalloc.start()
    try:
        call(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("call", [name for name in CALLS if name != "like"])
def test_memory_grows_with_the_rows(call):
    def table(rows):
        rng = np.random.default_rng(0)
        shared = pd.Series(pds.histogram_array(np.arange(11.0), rng.random((rows, 10))))
        return pd.DataFrame({"shared": shared, "own": shared * rng.uniform(1, 2, rows)})

    CALLS[call](table(10))
    assert peak(CALLS[call], table(4000)) < 12 * peak(CALLS[call], table(400))
