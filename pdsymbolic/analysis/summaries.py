"""A line of statistics for each column."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.analysis import inputs
from pdsymbolic.arrays.elements import from_numbers, is_temporal
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.columns import Column, read_column
from pdsymbolic.table.moments import or_equal, variance, weighted_covariance

_FIELDS = ["kind", "count", "missing", "mean", "std", "within", "between", "top"]
_NOTHING = (math.nan, math.nan, math.nan, math.nan, "")


def describe(frame: pd.DataFrame, columns: Any, weights: Any, top: int) -> pd.DataFrame:
    """See `DataFrame.sym.describe`."""
    names, shares = inputs.select(frame, columns, weights)
    top = check_count("top", top)

    def line(name: Hashable) -> tuple[Any, ...]:
        labelled = isinstance(one_column(frame, name).dtype, pd.CategoricalDtype)
        column = read_column(frame, name, as_labels=labelled)
        present, own = column.present, shares
        count = np.count_nonzero(present)
        counts = column.content, count, len(frame) - count
        if not count:
            return *counts, *_NOTHING
        if count < len(frame):
            column, own = column.take(present), inputs.shares_among(shares, present)
        return *counts, *(_numeric(column, own) if column.is_numeric else _shares(column, own, top))

    lines = inputs.each_column(line, names, len(frame))
    return pd.DataFrame(lines, pd.Index(names), _FIELDS)


def mean_and_variances(column: Column, shares: np.ndarray | None) -> tuple[float, float, float]:
    """In units, the pooled mean from the origin, and the variance within and between cells."""
    if column.kind == "histogram":
        means, spreads = column.histograms().cell_shapes()[:2]
        within = inputs.average(spreads**2, shares)
    else:
        lower, upper = column.cells.numbers()
        means, radii = lower - column.origin, upper - lower
        means /= column.unit
        radii /= 2 * column.unit
        means += radii
        within = inputs.average(np.square(radii, out=radii), shares) / 3
    between = float(weighted_covariance(means[None], shares)[0, 0])
    return inputs.average(means, shares), within, between


def _numeric(column: Column, shares: np.ndarray | None) -> tuple[Any, ...]:
    centre, *parts = mean_and_variances(column, shares)
    mean: Any = column.origin + centre * column.unit
    std: Any = math.sqrt(sum(parts)) * column.unit
    if is_temporal(element := column.cells.dtype.element):
        mean, std = (
            from_numbers(np.array([mean]), element)[0],
            pd.Timedelta(np.timedelta64(round(std * 1e6), "us")),
        )
    return mean, std, *inputs.product(parts, column.unit, column.unit, [column]), ""


def _shares(column: Column, shares: np.ndarray | None, top: int) -> tuple[Any, ...]:
    """The variances are those of the categories' indicators, added up."""
    entries, values = column.cells.storage, column.cells.shares()
    weights = np.repeat(or_equal(shares, len(column.cells)), np.diff(entries.offsets))
    masses = weights * values
    within, between = float(masses @ (1 - values)), variance(column, shares)
    # A set's categories are ranked by how many rows hold them.
    pooled = np.bincount(entries.codes, weights if column.kind == "set" else masses)
    leaders = np.argsort(-pooled.round(12), kind="stable")[:top]
    text = ", ".join(f"{entries.categories[k]}: {pooled[k]:.0%}" for k in leaders if pooled[k])
    return math.nan, math.sqrt(within + between), within, between, text
