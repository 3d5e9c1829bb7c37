"""Two tables, row against row: alignment, many tests, and the result."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.inference.differences import difference_of
from pdsymbolic.runtime.errors import choose, listed, require_columns
from pdsymbolic.runtime.frames import one_column, require_frame
from pdsymbolic.table import Column, Columns, Table
from pdsymbolic.table.plain import meaning_of
from pdsymbolic.table.roles import assign_roles, with_left_out
from pdsymbolic.table.table import column_names


def check_alpha(alpha: Any) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise ValueError(f"alpha must lie between 0 and 1, as 0.05 does; got {alpha!r}")


def compare(
    frame: pd.DataFrame, other: Any, columns: Columns, test: str, alpha: float
) -> pd.DataFrame:
    """See `DataFrame.sym.compare`."""
    other = require_frame(other)
    names = column_names(frame, columns)
    left_out: dict[Hashable, str] = {}
    if columns is None:
        left_out = dict.fromkeys(
            frame.columns.symmetric_difference(other.columns, sort=False), "only one table has it"
        )
        names = [name for name in names if name not in left_out]
        if not names:
            raise ValueError(
                f"the tables share no column: one has {listed(frame.columns)} and the other "
                f"{listed(other.columns)}; rename them to match"
            )
    require_columns(names, other.columns, "columns=")
    index, pairs, no_part = _paired(frame[names], other[names], by_roles=columns is None)
    result = _results(pairs, test, alpha)
    result.index = _by_row_and_column(index, [pair[0].name for pair in pairs])
    return with_left_out(result, left_out | no_part)


def compare_series(series: pd.Series, other: Any, test: str, alpha: float) -> pd.DataFrame:
    """See `Series.sym.compare`."""
    if isinstance(other, pd.DataFrame) or (
        pd.api.types.is_list_like(other) and not isinstance(other, pd.Series)
    ):
        raise TypeError(f"expected a Series or one cell, got {type(other).__name__}; select one")
    other = other if isinstance(other, pd.Series) else pd.Series([other])
    name = "value" if series.name is None else series.name
    index, pairs, _ = _paired(series.to_frame(name), other.to_frame(name))
    return _results(pairs, test, alpha).set_axis(index)


_Pair = tuple[Column, Column, np.ndarray]


def _paired(
    frame: pd.DataFrame, other: pd.DataFrame, by_roles: bool = False
) -> tuple[pd.Index, list[_Pair], dict[Hashable, str]]:
    """The rows of either table, and each column's cells with the positions of their partners.

    `by_roles`, the columns that play no part are left out, and their reasons come last.
    """
    if not len(frame) or not len(other):
        raise ValueError("a table has no rows; there is nothing to compare")
    both = [_read(frame[[name]], other[[name]]) for name in frame.columns.unique()]
    index, rows, partners = _aligned(frame.index, other.index)
    left_out = _left_out(both, frame.index, partners[: len(frame)]) if by_roles else {}
    both = [pair for pair in both if pair[0].name not in left_out]
    if rows is None:
        return index, [(ours, theirs, partners) for ours, theirs in both], left_out
    in_order = np.arange(len(index))
    return index, [(_taken(a, rows), _taken(b, partners), in_order) for a, b in both], left_out


def _left_out(
    both: list[tuple[Column, Column]], index: pd.Index, partners: np.ndarray
) -> dict[Hashable, str]:
    """The reasons for the columns that play no part. Only those need their partners' cells."""
    table = Table(index, tuple(ours for ours, _ in both))
    doubtful = assign_roles(table, "use").left_out
    paired = [_taken(theirs, partners) if ours.name in doubtful else ours for ours, theirs in both]
    return doubtful and assign_roles(table, "use", partners=Table(index, tuple(paired))).left_out


def _read(frame: pd.DataFrame, other: pd.DataFrame) -> tuple[Column, Column]:
    """One column of both tables, as cells that can be compared. Ranks are read as labels."""
    name = frame.columns[0]
    ranked = any(meaning_of(one_column(part, name)) == "rank" for part in (frame, other))
    ours, theirs = (
        Table.read(part, as_labels=[name] * ranked).columns[0] for part in (frame, other)
    )
    if not ours.present.any():
        return _without_values(ours, theirs), theirs
    if not theirs.present.any():
        return ours, _without_values(theirs, ours)
    if ours.content != theirs.content:
        elements = {column.cells.dtype.element.partition("[")[0] for column in (ours, theirs)}
        if not (ours.is_numeric and theirs.is_numeric and len(elements) == 1):
            raise _mismatch(ours, theirs)
        return ours, theirs
    try:
        return ours, ours.read(other)
    except TypeError:
        raise _mismatch(ours, theirs) from None


def _without_values(blank: Column, like: Column) -> Column:
    """Missing cells of another column's kind, which keep their counts of missing records."""
    cells = like.cells.take(np.full(len(blank.cells), -1), allow_fill=True)
    return replace(like, cells=cells.with_tally(blank.cells.tally))


def _mismatch(*pair: Column) -> TypeError:
    held = [f"{column.content} values of {column.cells.dtype.element}" for column in pair]
    return TypeError(
        f"column {pair[0].name!r} holds {held[0]} here and {held[1]} in the other table; "
        "convert one with astype, or aggregate it with like="
    )


def _taken(column: Column, rows: np.ndarray) -> Column:
    return replace(column, cells=column.cells.take(rows, allow_fill=True))


def _aligned(index: pd.Index, other: pd.Index) -> tuple[pd.Index, np.ndarray | None, np.ndarray]:
    """The labels, and their positions in both tables. The first is None if no row lacks a pair."""
    if len(other) == 1:
        return index, None, np.zeros(len(index), np.int64)
    if index.nlevels > 1 and index.names != other.names and set(index.names) == set(other.names):
        other = other.reorder_levels(index.names)  # type: ignore[attr-defined]
    if index.equals(other):
        return index, None, np.arange(len(index))
    # One row for each value of some levels, as a state's for each of its counties.
    coarser = None not in other.names and set(other.names) < set(index.names)
    for labels in [other] if coarser else [index, other]:
        if not labels.is_unique:
            repeated = listed(labels[labels.duplicated()].unique())
            raise ValueError(f"the row labels {repeated} repeat; pool those rows, or add a level")
    keys = index
    if coarser:
        keys = pd.MultiIndex.from_frame(index.to_frame(index=False)[list(other.names)])
        keys = keys if other.nlevels > 1 else keys.get_level_values(0)
    matching = keys.nlevels == other.nlevels
    partners = other.get_indexer(keys) if matching else np.full(len(index), -1)
    if (partners < 0).all():
        raise ValueError(
            f"the tables share no row label: one has {listed(index, 3)} and the other "
            f"{listed(other, 3)}; give them the same index, or pass one row for all"
        )
    extra = np.flatnonzero(np.bincount(partners + 1, minlength=len(other) + 1)[1:] == 0)
    extra = extra[:0] if coarser else extra
    if not len(extra) and partners.min() >= 0:
        return index, None, partners.astype(np.int64)
    rows = np.append(np.arange(len(index)), np.full(len(extra), -1))
    labels = index.append(other[extra]).set_names(index.names) if len(extra) else index
    return labels, rows, np.append(partners, extra)


def _results(pairs: list[_Pair], test: str, alpha: float) -> pd.DataFrame:
    choose("test", test, ("auto", "chi2", "ks"))
    check_alpha(alpha)
    found = [difference_of(*pair, test) for pair in pairs]
    fields = {
        name: np.column_stack([getattr(each, name) for each in found])
        for name in ("distance", "shift", "psi", "p_value")
    }
    fields["p_adjusted"] = adjusted = adjust(fields["p_value"])
    fields["summary"] = np.column_stack(
        [each.summaries(p < alpha) for each, p in zip(found, adjusted.T, strict=True)]
    )
    return pd.DataFrame({name: values.ravel() for name, values in fields.items()})


def adjust(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, over all the tests that were made."""
    from scipy.stats import false_discovery_control

    adjusted = p_values.copy()
    tested = ~np.isnan(p_values)
    adjusted[tested] = false_discovery_control(p_values[tested])
    return adjusted


def _by_row_and_column(index: pd.Index, names: list[Hashable]) -> pd.MultiIndex:
    rows = index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
    codes = [np.repeat(level, len(names)) for level in rows.codes]
    codes.append(np.tile(np.arange(len(names)), len(index)))
    levels: Any = [*rows.levels, pd.Index(names, tupleize_cols=False)]
    return pd.MultiIndex(levels, codes, names=[*index.names, "column"], verify_integrity=False)
