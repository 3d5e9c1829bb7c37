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
    top = check_count("top", top)
    table = table.counted

    def line(column: Column) -> tuple[Any, ...]:
        shares = table.shares
        count = np.count_nonzero(column.present)
        ranked = column.levels is not None
        counts = "label" if ranked else column.content, count, len(table) - count
        if not count:
            return *counts, *_NOTHING
        if count < len(table):
            present = Table(table.index, (column,), table.weights).take(column.present)
            column = present.columns[0]
            shares = present.shares
        if ranked:
            column = Column(column.name, column.labels(), plain=True)
        found = _numeric(column, shares) if column.is_numeric else _shares(column, shares, top)
        return *counts, *found

    lines = run_tasks(line, table.columns, None if len(table) > _WORTH_THREADS else 1)
    return pd.DataFrame(lines, table.names, _FIELDS)


def _mean_and_variances(column: Column, shares: np.ndarray | None) -> tuple[float, float, float]:
    """In units, the pooled mean from the origin, and the variance within and between cells."""
    if column.kind == "histogram":
        means, spreads = column.histograms().cell_shapes()[:2]
        within = average(spreads**2, shares)
    else:
        lower, upper = column.cells.numbers()
        radii = (upper - lower) / (2 * column.unit)
        means = (lower - column.origin) / column.unit + radii
        within = average(radii**2, shares) / 3
    between = float(weighted_covariance(means[None], shares)[0, 0])
    return average(means, shares), within, between


def _numeric(column: Column, shares: np.ndarray | None) -> tuple[Any, ...]:
    centre, *parts = _mean_and_variances(column, shares)
    mean: Any = column.origin + centre * column.unit
    std: Any = math.sqrt(sum(parts)) * column.unit
    if is_temporal(element := column.cells.dtype.element):
        mean = from_numbers(np.array([mean]), element)[0]
        std = pd.Timedelta(np.timedelta64(round(std * 1e6), "us"))
    return mean, std, *finite_product(parts, column.unit, column.unit, [column]), ""


def _shares(column: Column, shares: np.ndarray | None, top: int) -> tuple[Any, ...]:
    """The variances are those of the categories' indicators, added up."""
    cells = column.cells
    weights = np.repeat(or_equal(shares, len(column.cells)), np.diff(cells.offsets))
    masses = weights * cells.shares()
    within = float(masses @ (1 - cells.shares()))
    between = variance(column, shares)
    # A set's categories are ranked by how many rows hold them.
    pooled = np.bincount(cells.codes, weights if column.kind == "set" else masses)
    leaders = np.argsort(-pooled.round(12), kind="stable")[:top]
    text = ", ".join(f"{cells.categories[k]}: {percent(pooled[k])}" for k in leaders if pooled[k])
    return math.nan, math.sqrt(within + between), within, between, text
