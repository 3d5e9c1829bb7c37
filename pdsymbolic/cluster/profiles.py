"""The pooled cell and the barycentre of each cluster."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate import to_symbolic
from pdsymbolic.dissimilarity import Model
from pdsymbolic.stats.noise import with_all_counts
from pdsymbolic.table.align import aligned


def matched(other: pd.DataFrame | pd.Series, index: pd.Index) -> pd.DataFrame:
    """The rows of `other` under the clustered rows' labels; missing where it lacks one."""
    frame = other.to_frame() if isinstance(other, pd.Series) else other
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"other= takes a DataFrame or Series; got {type(other).__name__}")
    return aligned(frame, index, "other=")


def pooled(frame: pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None) -> pd.DataFrame:
    """A roll-up of the rows by their labels."""
    names = list(map(str, frame.columns))
    names = names if len(set(names)) == len(names) else list(map(repr, enumerate(frame.columns)))
    given = frame.set_axis(names, axis=1).reset_index(drop=True)
    records = poolable(given)
    weights_name = None
    if weights is not None:
        weights_name = "weights of " + "".join(names)  # no column's name
        records[weights_name] = weights
    found = to_symbolic(records.groupby(labels), weights=weights_name)
    for name in _partly_counted(given):  # their totals are guesses
        found[name] = found[name].array.with_tally(None)
    return found.set_axis(frame.columns, axis=1)


def poolable(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which cells of unknown count weigh as their column's median one does."""
    copy = frame.copy(deep=False)
    for name, cells in _partly_counted(frame).items():
        copy[name] = cells
    return copy


def _partly_counted(frame: pd.DataFrame) -> dict[Any, Any]:
    arrays = {name: cells.array for name, cells in frame.items() if hasattr(cells.array, "tally")}
    filled = {name: with_all_counts(cells) for name, cells in arrays.items()}
    return {name: cells for name, cells in filled.items() if cells is not arrays[name]}


def barycenters(
    model: Model, labels: np.ndarray, count: int, weights: np.ndarray
) -> dict[Any, Any]:
    """Each column's average cell by cluster. Numbers stay plain; sets and labels get shares."""
    columns = {}
    for column in model.columns:
        ranked = column.levels is not None
        cells = column.labels() if ranked else column.cells
        average = cells.barycenter(labels, count, weights)
        plain = column.content == "number" and not ranked
        columns[column.name] = average.cell_bounds()[0].array if plain else average
    return columns
