"""Long tables: a line for each bin or category of each cell."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray, ModalArray, SetArray, SymbolicArray, interval_array
from pdsymbolic.arrays.categories import factorize_labels
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.io.brackets import (
    Ends,
    are_bins,
    close_ends,
    grid_of,
    histograms_of_bins,
    parse_bracket,
)
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, choose, listed, reject_rows, require_columns
from pdsymbolic.runtime.memory import require_memory

_LAYOUT = ["variable", "kind", "lower", "upper", "category", "share"]


def _floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy(np.float64, na_value=np.nan)


def _masses(counts: pd.Series | None, labelled: np.ndarray) -> np.ndarray:
    """Each line's count, NaN for a blank. Checked here, since sums could hide a fault."""
    if counts is None:
        return np.where(labelled, 1.0, np.nan)
    masses = _floats(counts)
    reject_rows((masses < 0) | np.isinf(masses), "a negative or infinite count", "correct it")
    reject_rows(~labelled & (masses > 0), "a count with no bin or category", "label or drop it")
    return masses


def _from_bins(
    rows: np.ndarray,
    size: int,
    bounds: pd.DataFrame,
    counts: Any,
    ends: Ends,
    merge_points: bool = True,
) -> Any:
    labelled = bounds.notna().any(axis=1).to_numpy()
    masses = np.nan_to_num(_masses(counts, labelled))
    lower, upper = (_floats(side)[labelled] for _, side in bounds.items())
    lower, upper = close_ends(lower, upper, ends)
    return histograms_of_bins(rows[labelled], size, lower, upper, masses[labelled], merge_points)


def _from_labels(
    rows: np.ndarray, size: int, labels: pd.Series, counts: Any, kind: str | None, ends: Ends
) -> SymbolicArray:
    codes, names = factorize_labels(labels)
    masses = _masses(counts, codes >= 0)
    missing = np.bincount(rows[~np.isnan(masses)], minlength=size) == 0
    rows, codes, masses = (part[masses > 0] for part in (rows, codes, masses))
    if kind is None:
        kind = "histogram" if ends.edges is not None or are_bins(names) else "modal"
    if kind != "histogram":
        order = np.argsort(rows, kind="stable")
        return (ModalArray if kind == "modal" else SetArray).from_entries(
            ragged.offsets_of(np.bincount(rows, minlength=size)),
            codes[order],
            names,
            masses[order] if kind == "modal" else None,
            missing,
            ordered=labels.dtype == "category" or labels.dtype.kind != "O",
        )
    if (
        labels.dtype != "category"
        and names.dtype.kind == "O"
        and not all(map(parse_bracket, names))
    ):
        raise ValueError(
            f"the order of the bins {listed(names)} is unknown; make the column a Categorical "
            "with the bins in order, and give edges="
        )
    grid, places = grid_of(names.tolist(), ends)
    bins = len(grid) - 1
    require_memory(8 * size * bins, f"{size:,} cells of {bins:,} bins", "give (lower, upper)")
    table = np.bincount(rows * bins + places[codes], masses, size * bins).astype(float, copy=False)
    return HistogramArray.on_grid(grid, table.reshape(size, bins))


def _from_layout(rows: np.ndarray, size: int, lines: pd.DataFrame, ends: Ends) -> SymbolicArray:
    kind = choose("kind", lines["kind"].iloc[0], ARRAY_TYPES)
    if kind == "histogram":
        return _from_bins(rows, size, lines[["lower", "upper"]], lines["share"], ends, False)
    if kind != "interval":
        return _from_labels(
            rows, size, lines["category"].astype(object), lines["share"], kind, ends
        )
    if len(np.unique(rows)) < len(rows):
        raise ValueError("several intervals have the same key; add columns to by=")
    chosen = np.full(size, -1)
    chosen[rows] = np.arange(len(rows))
    return interval_array(lines["lower"], lines["upper"]).take(chosen, allow_fill=True)


def from_long(
    frame: pd.DataFrame,
    by: Any,
    value: Any = None,
    count: Hashable | None = None,
    *,
    name: Hashable | None = None,
    kind: str | None = None,
    edges: Any = None,
    bottom: float | None = None,
    top: float | None = None,
) -> pd.DataFrame:
    """Gather (row, bin, count) lines into a histogram, modal or set column.

    Repeated lines add up. A blank counts as 0, and a row with no counts is a missing cell.

    Parameters
    ----------
    frame : DataFrame
        The lines, in any order.
    by : label or list of labels
        The columns or index levels that name a row.
    value : label or (lower, upper), optional
        A column of categories or of bin labels, as in `from_wide`; or two columns of bounds, with
        which each row has its own bins. Without it, `frame` is a result of `df.sym.to_long()`.
    count : label, optional
        The column of counts or shares. By default each line counts once.
    name : label, optional
        The name of the new column; by default `value`, or for two bounds "histogram".
    kind : {"histogram", "modal", "set"}, optional
        By default bins make a histogram, and other labels a modal column.
    edges : array-like, optional
        The edges, where the labels are numbers or a Categorical in the order of the bins.
    bottom, top : float, optional
        Where an open lowest or highest bin ends.

    Returns
    -------
    DataFrame
        Indexed by `by`, in order of first appearance.

    Examples
    --------
    >>> lines = pd.DataFrame({"town": "Ayr", "age": ["0-65", "65+"], "people": [80, 20]})
    >>> pds.from_long(lines, "town", "age", "people", top=100).loc["Ayr", "age"]
    HistogramValue([0.0, 65.0, 100.0], [0.8, 0.2])
    """
    keys, ends = by if isinstance(by, list) else [by], Ends(edges, bottom, top)
    if levels := [key for key in keys if key in frame.index.names and key not in frame]:
        frame = frame.reset_index(levels)
    paired = isinstance(value, list | tuple) and not (isinstance(value, tuple) and value in frame)
    require_columns(keys, frame.columns, "by")
    require_columns([] if count is None else [count], frame.columns, "count")
    if value is None and not set(_LAYOUT) <= set(frame.columns):
        raise TypeError("give value=, the column of bins or categories, or a (lower, upper) pair")
    rows = pd.factorize(frame.groupby(keys, sort=False, dropna=False, observed=True).ngroup())[0]
    result = frame[~pd.Index(rows).duplicated()].set_index(keys)
    if value is None:
        result = result.drop(columns=_LAYOUT)
        variables, names = pd.factorize(frame["variable"], use_na_sentinel=False)
        for code, variable in enumerate(names):
            with about_column(variable):
                own = variables == code
                result[variable] = _from_layout(rows[own], len(result), frame[own], ends)
        return result
    require_columns(value if paired else [value], frame.columns, "value")
    name = name if name is not None else "histogram" if paired else value
    counts = None if count is None else frame[count]
    kinds = ("histogram",) if paired else ("histogram", "modal", "set")
    kind = kind and choose("kind", kind, kinds)
    with about_column(name):
        if not paired:
            cells = _from_labels(rows, len(result), frame[value], counts, kind, ends)
        elif len(value) == 2 and edges is None:
            cells = _from_bins(rows, len(result), frame[list(value)], counts, ends)
        else:
            raise ValueError("give one column of labels, or two of bounds and no edges=")
    return pd.DataFrame({name: cells}, index=result.index)


def _lines(cells: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """The row of each line, and its columns. A cell with no entries gets one blank line."""
    if cells.kind == "interval":
        lower, upper = (bounds.array for bounds in cells.storage)
        shares = np.where(cells.isna(), np.nan, 1.0)
        return np.arange(len(cells)), {"lower": lower, "upper": upper, "share": shares}
    parts = cells.storage
    lengths = np.diff(parts.offsets)
    rows = np.repeat(np.arange(len(cells)), np.maximum(lengths, 1))
    filled = lengths[rows] > 0
    entries = np.where(filled, np.cumsum(filled) - 1, -1)
    if cells.kind == "histogram":
        names, values = ("lower", "upper", "share"), (*cells.bin_bounds(), parts.probs)
        return rows, {n: np.append(v, np.nan)[entries] for n, v in zip(names, values, strict=True)}
    shares = np.append(cells.shares(), 0.0)[entries]
    shares[cells.isna()[rows]] = np.nan
    categories = np.append(parts.categories.astype(object), np.nan)
    return rows, {"category": categories[np.append(parts.codes, -1)[entries]], "share": shares}


def _stacked(parts: list[Any], lengths: list[int]) -> pd.Series:
    """One column from each variable's part of it, which is None where the kind has none."""
    dtypes = {part.dtype for part in parts if part is not None} or {np.dtype(float)}
    dtype = dtypes.pop() if len(dtypes) == 1 else object
    pieces = zip(parts, map(range, lengths), strict=True)
    columns = [pd.Series(np.nan if p is None else p, index, dtype) for p, index in pieces]
    return pd.concat(columns, ignore_index=True)


def to_long(frame: pd.DataFrame) -> pd.DataFrame:
    arrays = [infer_cells(column) for _, column in frame.items()]
    symbolic = np.array([isinstance(cells, SymbolicArray) for cells in arrays], bool)
    if not symbolic.any():
        raise TypeError("the frame has no symbolic columns; for plain ones, use melt()")
    plain = frame.loc[:, ~symbolic].set_axis(frame.columns[~symbolic].to_flat_index(), axis=1)
    unnamed = frame.index.names == [None]
    plain = plain.reset_index(names="row" if unnamed else None)
    if taken := [name for name in _LAYOUT if name in plain]:
        raise ValueError(f"the long table needs the names {listed(taken)}; rename yours first")
    ours = [cells for cells in arrays if isinstance(cells, SymbolicArray)]
    rows, parts = zip(*map(_lines, ours), strict=True)
    lengths = [len(own) for own in rows]
    table = plain.take(np.concatenate(rows)).reset_index(drop=True)
    table["variable"] = frame.columns[symbolic].to_flat_index().repeat(lengths)
    table["kind"] = pd.Index([cells.kind for cells in ours]).repeat(lengths)
    for name in _LAYOUT[2:]:
        table[name] = _stacked([part.get(name) for part in parts], lengths)
    return table
