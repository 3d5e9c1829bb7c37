"""Long tables: a line for each bin or category of each cell."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_hashable, is_number

from pdsymbolic.arrays import (
    CategoryArray,
    HistogramArray,
    IntervalArray,
    ModalArray,
    SetArray,
    SymbolicArray,
    interval_array,
)
from pdsymbolic.arrays.categories import factorize_labels
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.io.binned.brackets import first_spellings
from pdsymbolic.io.binned.counts import last_digit, read_counts
from pdsymbolic.io.binned.ends import close_rows
from pdsymbolic.io.binned.histograms import histograms_of_table
from pdsymbolic.io.binned.labels import kind_of, roles_of
from pdsymbolic.io.binned.options import PerRow, TableOptions, reject, table_options
from pdsymbolic.io.binned.phrases import choose_phrases
from pdsymbolic.io.binned.totals import RowSums, total_category, weigh
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, choose, listed, require_columns
from pdsymbolic.runtime.memory import require_memory

_LAYOUT = ["variable", "kind", "lower", "upper", "category", "share"]
_RANGE = ["cell_min", "cell_max"]
_TALLY = [f"cell_{field}" for field in Tally._fields]


class _Lines(NamedTuple):
    """For each line: which row of `index` it belongs to, and its count, NaN for a blank."""

    index: pd.Index  # type: ignore[assignment]
    rows: np.ndarray
    masses: np.ndarray
    withheld: np.ndarray

    @property
    def size(self) -> int:
        return len(self.index)

    def reject(self, flags: np.ndarray, cause: str, remedy: str) -> None:
        reject(self.rows_with(flags), self.index, cause, remedy)

    def where(self, kept: np.ndarray) -> _Lines:
        return self if kept.all() else _Lines(self.index, *(part[kept] for part in self[1:]))

    def add_up(self) -> np.ndarray:
        return np.bincount(self.rows, np.nan_to_num(self.masses), self.size) + 0.0

    def rows_with(self, flags: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows[flags], minlength=self.size) > 0

    def sums(self, parts: int) -> RowSums:
        blank = np.bincount(self.rows[~np.isnan(self.masses)], minlength=self.size) < parts
        withheld = self.rows_with(self.withheld)
        digit = last_digit(self.masses)
        return RowSums(self.add_up(), 0.0, blank | withheld, withheld, parts, digit)


def _read_lines(
    rows: np.ndarray, counts: pd.Series | None, labelled: np.ndarray, asked: TableOptions
) -> _Lines:
    """The labelled lines. Counts are checked here, since sums could hide a fault."""
    if counts is None:  # each labelled line is a record
        counts = pd.Series(labelled)
    masses, withheld = read_counts(counts, asked.decimal)
    lines = _Lines(asked.index, rows, masses, withheld)
    lines.reject((masses < 0) | np.isinf(masses), "a negative or infinite count", "correct it")
    lines.reject(~labelled & (masses > 0), "a count with no bin or category", "label or drop it")
    return lines.where(labelled)


def _from_bounds(
    lines: _Lines, bounds: pd.DataFrame, asked: TableOptions, merge_points: bool = True
) -> HistogramArray:
    """Each row's own bins, in any order. A blank bound is open, and a gap becomes an empty bin.

    Repeated bins add up; repeated point masses only with `merge_points`.
    """
    lower, upper = (side.to_numpy(np.float64, na_value=np.nan) for _, side in bounds.items())
    lower = np.where(np.isnan(lower), -np.inf, lower)
    upper = np.where(np.isnan(upper), np.inf, upper)
    is_void = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    lines.reject(is_void, "a bin whose bounds fall", "give the lower bound first")
    order = np.lexsort((upper, lower, lines.rows))
    rows, lower, upper = (part[order] for part in (lines.rows, lower, upper))
    new = (np.diff(rows, prepend=-1) > 0) | ((lower == upper) & (not merge_points))
    new |= (lower != np.roll(lower, 1)) | (upper != np.roll(upper, 1))
    masses = np.bincount(np.cumsum(new) - 1, np.nan_to_num(lines.masses)[order]) + 0.0
    rows, lower, upper = (part[new] for part in (rows, lower, upper))
    is_last = np.diff(rows, append=lines.size) > 0
    following = np.where(is_last, upper, np.roll(lower, -1))
    overlaps = np.bincount(rows[following < upper]) > 0
    reject(overlaps, lines.index, "a bin that overlaps another", "leave out totals and subtotals")
    gap = following > upper
    edges = np.insert(lower, np.flatnonzero(gap | is_last) + 1, upper[gap | is_last])
    masses = np.insert(masses, np.flatnonzero(gap) + 1, 0.0)
    offsets = ragged.offsets_of(np.bincount(rows, 1 + gap, lines.size).astype(np.int64))
    return close_rows(offsets, edges, masses, asked)


def _from_categories(
    lines: _Lines, codes: np.ndarray, names: pd.Index, kind: str, ordered: bool
) -> SymbolicArray:
    missing = ~lines.rows_with(~np.isnan(lines.masses))
    codes = codes[lines.masses > 0]
    lines = lines.where(lines.masses > 0)
    order = np.argsort(lines.rows, kind="stable")
    offsets = ragged.offsets_of(np.bincount(lines.rows, minlength=lines.size))
    if kind == "set":
        return SetArray.from_entries(offsets, codes[order], names, None, missing, ordered=ordered)
    return ModalArray.from_entries(
        offsets, codes[order], names, lines.masses[order], ordered=ordered
    )


def _from_brackets(lines: _Lines, codes: np.ndarray, names: pd.Index, asked: TableOptions) -> Any:
    firsts, merged = np.unique(first_spellings(names.tolist(), asked.decimal), return_inverse=True)
    if len(firsts) < len(names):
        codes = merged[codes]
        names = names[firsts]
    size = lines.size
    bins = len(names)
    require_memory(17 * size * bins, f"{size:,} cells of {bins:,} bins", "give (lower, upper)")
    places = lines.rows * bins + codes
    known = ~np.isnan(lines.masses)
    if asked.cumulative:  # running totals add up only at bounds that they all have
        repeats = np.bincount(places[known], minlength=size * bins).reshape(size, bins)
        repeats = repeats[:, roles_of(names.tolist()).bins]
        reject(
            ((repeats > 0) & (repeats < repeats.max(axis=1, keepdims=True, initial=0))).any(axis=1),
            lines.index,
            "series with different buckets are mixed",
            "add the column that tells them apart to by=, and pool the cells afterwards",
        )
    masses = lines.masses if known.all() else np.where(known, lines.masses, 0.0)
    table = np.bincount(places, masses, size * bins).astype(float, copy=False)
    blank = np.ones(size * bins, bool)
    blank[places[known]] = False
    blank[places[lines.withheld]] = True
    table[blank] = np.nan
    withheld = lines.rows_with(lines.withheld)
    return histograms_of_table(names.tolist(), table.reshape(size, bins), withheld, asked)


def _require_order(names: list[Any]) -> None:
    """Lines come in any order, so only the labels can say which of the given bins is which."""
    phrases = choose_phrases([names[k] for k in roles_of(names).bins])
    if not all(phrases) or all(
        p and p.form == "single" and p.stem and p.numerals[0].text != "inf" for p in phrases
    ):
        raise ValueError(
            f"the order of the bins {listed(names)} is unknown; make the column a Categorical "
            "with the bins in order, and give edges="
        )


def _from_labels(
    rows: np.ndarray, labels: pd.Series, counts: pd.Series | None, asked: TableOptions
) -> SymbolicArray:
    codes, names = factorize_labels(labels)
    lines = _read_lines(rows, counts, codes >= 0, asked)
    codes = codes[codes >= 0]
    ordered = labels.dtype == "category" or labels.dtype.kind != "O"
    kind = kind_of(names.tolist(), asked)
    if kind == "histogram":
        if asked.edges is not None and not ordered and not asked.cumulative:
            _require_order(names.tolist())
        return _from_brackets(lines, codes, names, asked)
    if kind == "set":
        return _from_categories(lines, codes, names, kind, ordered)
    printed = None
    if counts is not None:
        place = total_category(names, lambda k: lines.where(codes == k).add_up(), lines.add_up())
        if place is not None:
            is_total = codes == place
            is_known = lines.rows_with(is_total & (lines.masses >= 0))
            printed = np.where(is_known, lines.where(is_total).add_up(), np.nan)
            lines = lines.where(~is_total)
            codes = (codes - (codes > place))[~is_total]
            names = names.delete(place)
    cells = _from_categories(lines, codes, names, kind, ordered)
    return weigh(cells, lines.sums(len(names)), printed, asked)


def _from_pairs(
    rows: np.ndarray, bounds: pd.DataFrame, counts: pd.Series | None, asked: TableOptions
) -> SymbolicArray:
    if bounds.shape[1] != 2 or asked.edges is not None or asked.cumulative or asked.discrete:
        raise ValueError(
            "give one column of labels, or two of bounds and no edges= or cumulative= or discrete="
        )
    choose("kind", asked.kind or "histogram", ["histogram"])
    labelled = bounds.notna().any(axis=1).to_numpy()
    lines = _read_lines(rows, counts, labelled, asked)
    sums = lines.sums(int(np.bincount(lines.rows).max(initial=1)))
    sums = sums._replace(has_blank=lines.rows_with(np.isnan(lines.masses)))
    cells = _from_bounds(lines, bounds[labelled], asked)
    return weigh(cells, sums, None, asked)


def _counted(cells: SymbolicArray, records: np.ndarray) -> SymbolicArray:
    """The cells of rows in which each line is a record, with a value or not."""
    valued = ~cells.isna() + 0.0 if cells.tally is None else cells.tally.weight
    return cells.with_tally(Tally(valued, valued, valued, records - valued))


def _from_layout(rows: np.ndarray, table: pd.DataFrame, asked: TableOptions) -> SymbolicArray:
    kind = choose("kind", table["kind"].iloc[0], ARRAY_TYPES)
    last_lines = np.full(len(asked.index), -1)
    last_lines[rows] = np.arange(len(rows))
    bounds = table[["lower", "upper"]]
    cells: SymbolicArray
    if kind == "interval":
        reject(np.bincount(rows) > 1, asked.index, "several intervals", "add columns to by=")
        cells = interval_array(table["lower"], table["upper"]).take(last_lines, allow_fill=True)
    elif kind == "histogram":
        labelled = bounds.notna().any(axis=1).to_numpy()
        lines = _read_lines(rows, table["share"], labelled, asked)
        cells = _from_bounds(lines, bounds[labelled], asked, merge_points=False)
        if set(_RANGE) <= set(table.columns):
            ranges = (_of_each_row(table[name], rows, asked.index) for name in _RANGE)
            cells = cells.with_checked_ranges(*ranges)
    else:
        codes, names = factorize_labels(table["category"].astype(object))
        lines = _read_lines(rows, table["share"], np.ones(len(rows), bool), asked)
        lines.reject((codes < 0) & (lines.masses > 0), "a share with no category", "label it")
        cells = _from_categories(lines, codes, names, kind, ordered=False)
    if not set(_TALLY) <= set(table.columns) or table[_TALLY].isna().all(axis=None):
        return cells
    return cells.with_tally(
        Tally(*(_of_each_row(table[name], rows, asked.index) for name in _TALLY))
    )


def _of_each_row(
    column: pd.Series, rows: np.ndarray, index: pd.Index, decimal: str | None = None
) -> np.ndarray:
    """The one number that a row's lines have in a column, but for blanks."""
    values = read_counts(column, decimal)[0]
    out = np.full(len(index), np.nan)
    known = ~np.isnan(values)
    out[rows[known]] = values[known]
    reject(
        np.bincount(rows[known & (values != out[rows])]) > 0,
        index,
        f"{column.name!r} differs from line to line",
        "give a row's lines one value of it, or add columns to by=",
    )
    return out


def from_long(
    frame: pd.DataFrame,
    by: Hashable | list[Any],
    value: Hashable | list[Any] = None,
    count: Hashable = None,
    *,
    name: Hashable = None,
    kind: Literal["histogram", "modal", "set"] | None = None,
    edges: ArrayLike | None = None,
    bottom: PerRow = None,
    top: PerRow = None,
    mean: PerRow = None,
    cumulative: bool = False,
    discrete: bool | None = None,
    total: PerRow = None,
    sample_size: PerRow = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """Gather (row, bin, count) lines into a histogram, modal or set column.

    Repeated lines add up. Labels, totals and blanks are read as in `from_wide`, and each cell
    keeps its row's total as its weight.

    Parameters
    ----------
    frame : DataFrame
        The lines, in any order.
    by : label or list of labels
        The columns or index levels that name a row.
    value : label or (lower, upper), optional
        A column of categories or of bin labels; or two columns of bounds, with which each row has
        its own bins. Without it, `frame` is a result of `df.sym.to_long()`.
    count : label, optional
        The column of counts or shares. By default each line is one record.
    name : label, optional
        The name of the new column; by default `value`, or for two bounds "histogram".
    kind : {"histogram", "modal", "set"}, optional
        By default bins make a histogram, and other labels a modal column.
    edges : array-like, optional
        The edges, where the labels are numbers or a Categorical in the order of the bins.
    bottom, top, mean, total : float, column name or Series, optional
        As in `from_wide`. A column has one value in all the lines of a row, or blanks; a Series
        is indexed by `by`.
    cumulative : bool, default False
        Whether each count includes those of the lower bins, as in Prometheus' `le` buckets.
    discrete : bool, optional
        As in `from_wide`: whether the labels name whole numbers, so that `2` means exactly 2.
    sample_size : float, column name or Series, optional
        Each row's number of records, which `from_wide` calls `count`.
    decimal : {".", ","}, optional
        The decimal mark in labels and in counts that are text, where they do not settle it.

    Returns
    -------
    DataFrame
        Indexed by `by`, in order of first appearance.

    Examples
    --------
    >>> lines = pd.DataFrame({"le": [0.1, 0.5, float("inf")], "calls": [90, 100, 100], "api": "a"})
    >>> pds.from_long(lines, "api", "le", "calls", cumulative=True).loc["a", "le"].edges
    array([0. , 0.1, 0.5])
    """
    keys = by if isinstance(by, list) else [by]
    if levels := [key for key in keys if key in frame.index.names and key not in frame]:
        frame = frame.reset_index(levels)
    require_columns(keys, frame.columns, "by")
    require_columns([] if count is None else [count], frame.columns, "count")
    if value is None and not set(_LAYOUT) <= set(frame.columns):
        raise TypeError("give value=, the column of bins or categories, or a (lower, upper) pair")
    rows = pd.factorize(frame.groupby(keys, sort=False, dropna=False, observed=True).ngroup())[0]
    is_first = np.diff(np.maximum.accumulate(rows), prepend=-1) > 0  # rows are numbered in order
    result = frame[is_first].set_index(keys)
    options: dict[str, Any] = {"bottom": bottom, "top": top, "mean": mean, "total": total}
    options["sample_size"] = sample_size
    for role, option in options.items():
        if is_hashable(option) and not is_number(option) and option in frame.columns:
            options[role] = _of_each_row(frame[option], rows, result.index, decimal)
    options |= {"kind": kind, "edges": edges, "cumulative": cumulative, "discrete": discrete}
    asked = table_options(name, result, options, decimal)
    if value is None:
        for group in (_LAYOUT, _RANGE, _TALLY):
            if set(group) <= set(frame.columns):
                result = result.drop(columns=group)
        variables, names = pd.factorize(frame["variable"], use_na_sentinel=False)
        for code, variable in enumerate(names):
            with about_column(variable):
                chosen = variables == code
                result[variable] = _from_layout(rows[chosen], frame[chosen], asked)
        return result
    paired = isinstance(value, list | tuple) and not (isinstance(value, tuple) and value in frame)
    columns: list[Any] = list(value) if isinstance(value, list | tuple) and paired else [value]
    require_columns(columns, frame.columns, "value")
    name = name if name is not None else "histogram" if paired else columns[0]
    asked = asked._replace(name=name)
    counts = None if count is None else frame[count]
    with about_column(name):
        if paired:
            cells = _from_pairs(rows, frame[columns], counts, asked)
        else:
            cells = _from_labels(rows, frame[value], counts, asked)
    if count is None and total is None and sample_size is None and cells.kind != "set":
        cells = _counted(cells, np.bincount(rows, minlength=len(result)))
    return pd.DataFrame({name: cells}, index=result.index)


def _lines(cells: SymbolicArray) -> tuple[np.ndarray, dict[str, Any]]:
    """The row of each line, and its columns. A cell with no entries gets one blank line."""
    if isinstance(cells, IntervalArray):
        lower, upper = (bounds.array for bounds in cells.cell_bounds())
        shares = np.where(cells.isna(), np.nan, 1.0)
        return np.arange(len(cells)), {"lower": lower, "upper": upper, "share": shares}
    assert isinstance(cells, HistogramArray | CategoryArray)
    lengths = np.diff(cells.offsets)
    rows = np.repeat(np.arange(len(cells)), np.maximum(lengths, 1))
    filled = lengths[rows] > 0
    entries = np.where(filled, np.cumsum(filled) - 1, -1)
    shares = np.append(cells.shares(), 0.0)[entries]
    shares[cells.isna()[rows]] = np.nan
    if isinstance(cells, HistogramArray):
        bounds = cells.without_ranges().bin_bounds()  # so that shared bins stay shared
        lower, upper = (np.append(edges, np.nan)[entries] for edges in bounds)
        columns = {"lower": lower, "upper": upper, "share": shares}
        if cells.has_ranges:
            columns.update(zip(_RANGE, cells.ranges()[:, rows], strict=True))
        return rows, columns
    categories = np.append(cells.categories.astype(object), np.nan)
    return rows, {"category": categories[np.append(cells.codes, -1)[entries]], "share": shares}


def _stacked(parts: list[Any], lengths: list[int]) -> pd.Series:
    """One column from each variable's part of it, which is None where the kind has none."""
    dtypes = {part.dtype for part in parts if part is not None} or {np.dtype(float)}
    dtype = dtypes.pop() if len(dtypes) == 1 else object
    columns = [
        pd.Series(np.nan if part is None else part, range(length), dtype, copy=False)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return pd.concat(columns, ignore_index=True)


def to_long(frame: pd.DataFrame) -> pd.DataFrame:
    arrays = [infer_cells(column) for _, column in frame.items()]
    symbolic = np.array([isinstance(cells, SymbolicArray) for cells in arrays], bool)
    if not symbolic.any():
        raise TypeError("the frame has no symbolic columns; for plain ones, use melt()")
    plain = frame.loc[:, ~symbolic].set_axis(frame.columns[~symbolic].to_flat_index(), axis=1)
    unnamed = frame.index.names == [None]
    plain = plain.reset_index(names="row" if unnamed else None)
    ours = [cells for cells in arrays if isinstance(cells, SymbolicArray)]
    counted = any(cells.tally is not None for cells in ours)
    ranged = any(isinstance(cells, HistogramArray) and cells.has_ranges for cells in ours)
    layout = _LAYOUT + _RANGE * ranged
    if taken := [name for name in layout + _TALLY * counted if name in plain]:
        raise ValueError(f"the long table needs the names {listed(taken)}; rename yours first")
    rows, parts = zip(*map(_lines, ours), strict=True)
    lengths = [len(kept) for kept in rows]
    table = plain.take(np.concatenate(rows)).reset_index(drop=True)
    table["variable"] = frame.columns[symbolic].to_flat_index().repeat(lengths)
    table["kind"] = pd.Index([cells.kind for cells in ours]).repeat(lengths)
    for name in layout[2:]:
        table[name] = _stacked([part.get(name) for part in parts], lengths)
    tallies = [cells.tally or Tally.unknown(len(cells)) for cells in ours] if counted else []
    for name, vectors in zip(_TALLY, zip(*tallies, strict=True), strict=False):
        table[name] = np.concatenate([v[kept] for v, kept in zip(vectors, rows, strict=True)])
    return table
