"""Histograms from published percentiles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.io.binned.counts import read_matrix
from pdsymbolic.io.binned.options import (
    PerRow,
    TableOptions,
    name_rows,
    options_for,
    reject,
    table_options,
)
from pdsymbolic.io.binned.wide import ByVariable, column_places, replace_columns
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, listed, require_columns


def from_quantiles(
    frame: pd.DataFrame,
    variables: Mapping[Any, Mapping[float, Hashable]],
    *,
    bottom: ByVariable[PerRow] = None,
    top: ByVariable[PerRow] = None,
    total: ByVariable[PerRow] = None,
    count: ByVariable[PerRow] = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """Gather columns of quantiles, such as published percentiles, into histogram columns.

    Each cell has exactly those quantiles, and is uniform between them. Equal quantiles make a
    point mass. A blank or withheld one gives its row a wider bin, with a warning.

    Parameters
    ----------
    frame : DataFrame
        The table. Its other columns are kept.
    variables : dict
        For each new column, `{level: column}`, with levels from 0 to 1.
    bottom, top : float, column name, Series or array, optional
        The least and greatest value, where the levels 0 and 1 are not given. Like `total` and
        `count`, each may be a dict by variable.
    total : column name, Series or array, optional
        Each row's weight in a pool, such as its employment. By default `count`.
    count : column name, Series or array, optional
        Each row's sample size.
    decimal : {".", ","}, optional
        The decimal mark in quantiles that are text, where they do not settle it.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> table = pd.DataFrame({"p10": [12], "p50": [20], "p90": [45]})
    >>> levels = {0.1: "p10", 0.5: "p50", 0.9: "p90"}
    >>> pds.from_quantiles(table, {"wage": levels}, bottom=0, top=100).loc[0, "wage"].edges
    array([  0.,  12.,  20.,  45., 100.])
    """
    if not isinstance(variables, Mapping) or not all(
        isinstance(columns, Mapping) and columns for columns in variables.values()
    ):
        raise TypeError(f"variables must look like {{'wage': {{0.5: 'p50'}}}}; got {variables!r}")
    options = {"bottom": bottom, "top": top, "total": total, "count": count}
    for role, option in options.items():
        require_columns(option if isinstance(option, Mapping) else (), variables, role)
    new = defaultdict(list)
    used = set[int]()
    for name, columns in variables.items():
        with about_column(name):
            if not all(pd.api.types.is_number(level) and 0 <= level <= 1 for level in columns):
                raise ValueError(f"the levels are {listed(columns)}; give them from 0 to 1, as 0.9")
            levels = sorted(columns)
            places = column_places(frame, [columns[level] for level in levels], "variables")
            asked = table_options(name, frame, options_for(name, options), decimal)
            cells = _histograms(levels, read_matrix(frame.iloc[:, places], decimal)[0], asked)
        new[min(places)].append(pd.DataFrame({name: cells}, copy=False))
        used.update(places)
    return replace_columns(frame, used, new)


def _histograms(given: list[float], quantiles: np.ndarray, asked: TableOptions) -> HistogramArray:
    levels = np.union1d(given, [0.0, 1.0])
    edges = np.full((len(quantiles), len(levels)), np.nan)
    first = int(given[0] > 0)
    edges[:, first : first + len(given)] = quantiles
    blank = np.isnan(quantiles)
    present = ~blank.all(axis=1)
    for role, level, end, edge in [("bottom", 0, asked.bottom, 0), ("top", 1, asked.top, -1)]:
        edges[:, edge] = np.where(present & np.isnan(edges[:, edge]), end, edges[:, edge])
        remedy = f"give a plausible finite {role}=, or a column for the level {level}"
        reject(present & ~np.isfinite(edges[:, edge]), asked.index, f"the {role} is open", remedy)
    reject(
        np.asarray((edges < np.fmax.accumulate(edges, axis=1)).any(axis=1)),
        asked.index,
        "the quantiles fall, or lie outside bottom= and top=,",
        "correct them, or widen the ends",
    )
    if (gapped := present & blank.any(axis=1)).any():
        warn_caller(
            f"column {asked.name!r}: some quantiles are blank or withheld in "
            f"{name_rows(gapped, asked.index)} ({gapped.sum():,} in all), whose bins are wider"
        )
    known = ~np.isnan(edges)
    steps = np.diff(np.broadcast_to(levels, edges.shape)[known])
    offsets = ragged.offsets_of(known.sum(axis=1) - present)
    # The level falls only from the end of one row to the start of the next.
    cells = HistogramArray.from_rows(offsets, edges[known], steps[steps > 0])
    if asked.total is None and asked.sample_size is None:
        return cells
    return cells.with_tally(Tally.given(asked.sample_size, asked.total))
