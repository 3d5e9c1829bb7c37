"""A line of statistics for each column."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import finite_product
from pdsymbolic.arrays.elements import from_numbers, is_temporal
from pdsymbolic.arrays.wording import percent
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table import Column, Table
from pdsymbolic.table.moments import average, or_equal, variance, weighted_covariance

_WORTH_THREADS = 50_000
_FIELDS = ["kind", "count", "missing", "mean", "std", "within", "between", "top"]
_NOTHING = (math.nan, math.nan, math.nan, math.nan, "")


def describe(table: Table, top: int) -> pd.DataFrame:
    """See `DataFrame.sym.describe`."""
    top, table = check_count("top", top), table.counted

    def line(column: Column) -> tuple[Any, ...]:
        present, shares = column.present, table.shares
        count = np.count_nonzero(present)
        ranked = column.levels is not None
        counts = "label" if ranked else column.content, count, len(table) - count
        if not count:
            return *counts, *_NOTHING
        if count < len(table):
            own = Table(table.index, (column,), table.weights).take(present)
            column, shares = own.columns[0], own.shares
        if ranked:
            column = Column(column.name, column.labels(), plain=True)
        found = _numeric(column, shares) if column.is_numeric else _shares(column, shares, top)
        return *counts, *found

    lines = run_tasks(line, table.columns, None if len(table) > _WORTH_THREADS else 1)
    return pd.DataFrame(lines, table.names, _FIELDS)


def mean_and_variances(column: Column, shares: np.ndarray | None) -> tuple[float, float, float]:
    """In units, the pooled mean from the origin, and the variance within and between cells."""
    if column.kind == "histogram":
        means, spreads = column.histograms().cell_shapes()[:2]
        within = average(spreads**2, shares)
    else:
        lower, upper = column.cells.numbers()
        means, radii = lower - column.origin, upper - lower
        means /= column.unit
        radii /= 2 * column.unit
        means += radii
        within = average(np.square(radii, out=radii), shares) / 3
    between = float(weighted_covariance(means[None], shares)[0, 0])
    return average(means, shares), within, between


def _numeric(column: Column, shares: np.ndarray | None) -> tuple[Any, ...]:
    centre, *parts = mean_and_variances(column, shares)
    mean: Any = column.origin + centre * column.unit
    std: Any = math.sqrt(sum(parts)) * column.unit
    if is_temporal(element := column.cells.dtype.element):
        mean, std = (
            from_numbers(np.array([mean]), element)[0],
            pd.Timedelta(np.timedelta64(round(std * 1e6), "us")),
        )
    return mean, std, *finite_product(parts, column.unit, column.unit, [column]), ""


def _shares(column: Column, shares: np.ndarray | None, top: int) -> tuple[Any, ...]:
    """The variances are those of the categories' indicators, added up."""
    cells, values = column.cells, column.cells.shares()
    weights = np.repeat(or_equal(shares, len(column.cells)), np.diff(cells.offsets))
    masses = weights * values
    within, between = float(masses @ (1 - values)), variance(column, shares)
    # A set's categories are ranked by how many rows hold them.
    pooled = np.bincount(cells.codes, weights if column.kind == "set" else masses)
    leaders = np.argsort(-pooled.round(12), kind="stable")[:top]
    text = ", ".join(f"{cells.categories[k]}: {percent(pooled[k])}" for k in leaders if pooled[k])
    return math.nan, math.sqrt(within + between), within, between, text
