"""Pool the rows of symbolic tables: by group, or a stored table with a batch."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from pdsymbolic.aggregate.drivers.grouped import pandas_groups
from pdsymbolic.aggregate.labels import extend
from pdsymbolic.aggregate.plain_columns import PlainRules, pool_plain
from pdsymbolic.arrays import HistogramArray, SymbolicArray
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.arrays.recipes import Notes, joint_notes, notes_of, with_notes
from pdsymbolic.runtime.errors import about_column, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.plain import meaning_of
from pdsymbolic.table.weights import Weights, names_a_column, read_weights

_ROWS_WORTH_THREADS = 20_000
_POSITION = "__position__"


def pool_rows(
    frame: pd.DataFrame, by: Any, weights: Weights, plain: Mapping[Any, str] | None
) -> pd.DataFrame:
    """See `DataFrame.sym.pool`."""
    frame, plain = infer_frame(frame), dict(plain or {})
    require_columns(plain, frame.columns, "plain=")
    row_weights = read_weights(weights, frame.index, frame)
    groups, index, keys = _groups(frame, by)
    if row_weights is not None:
        groups = np.where(row_weights > 0, groups, -1)
    rules = PlainRules(
        frame, {weights: "sum", **plain} if names_a_column(weights, frame) else plain
    )
    columns = {name: column for name, column in frame.items() if name not in keys}
    symbolic = {name for name, column in columns.items() if isinstance(column.array, SymbolicArray)}
    names = [name for name in columns if name in symbolic or rules.rule(name)]
    unknown = [
        name
        for name, column in columns.items()
        if name not in symbolic and not rules.rule(name) and meaning_of(column) == "number"
    ]
    if not names:
        raise ValueError(
            "there is no symbolic column to pool; summarise records with to_symbolic, or say how "
            "plain columns add up with plain="
        )
    if unknown:  # perhaps sums or means whose notes a merge, a new name or a CSV file has lost
        raise ValueError(
            f"it is not known how the values of {listed(unknown)} add up; say so, as in "
            f"plain={{{unknown[0]!r}: 'sum'}}, or drop those columns first"
        )

    def pool_column(name: Hashable) -> Any:
        column = one_column(frame, name)
        if name in symbolic:
            return column.array.pool(groups, len(index), row_weights)
        rule: Any = rules.rule(name)
        shares = rules.mean_weights(name, row_weights) if rule == "mean" else None
        return pool_plain(column, rule, groups, len(index), shares)

    notes = notes_of(frame)
    if row_weights is not None:  # plain counts no longer match the cells' weights
        for name, note in notes.items():
            notes[name] = note._replace(weighed_by=[n for n in note.weighed_by if n in symbolic])
    return with_notes(_built(pool_column, names, index, len(frame)), notes)


def _groups(frame: pd.DataFrame, by: Any) -> tuple[np.ndarray, pd.Index, Any]:
    """Each row's group or -1, the groups' labels, and the columns that are keys."""
    if by is None:
        return np.zeros(len(frame), np.int64), pd.Index(["all"]), ()
    # Only the columns that may be keys: adding one to a very wide frame makes pandas warn.
    keys = by if isinstance(by, list) else [by]
    labels = [getattr(key, "key", None) or getattr(key, "name", key) for key in keys]
    named = set(filter(is_hashable, labels))
    numbered = frame.loc[:, [name in named for name in frame.columns]].copy(deep=False)
    levels = frame.columns.nlevels
    label = _POSITION if levels == 1 else (_POSITION,) * levels
    numbered[label] = np.arange(len(frame))
    grouped = numbered.groupby(by, observed=True)
    groups = np.empty(len(frame), np.int64)
    groups[grouped.obj[label].to_numpy()], index = pandas_groups(grouped)  # it may sort rows
    return groups, index, grouped.exclusions


def _built(make: Any, names: list[Hashable], index: pd.Index, rows: int) -> pd.DataFrame:
    def named(name: Hashable) -> Any:
        with about_column(name):
            return make(name)

    columns = run_tasks(named, names, None if rows > _ROWS_WORTH_THREADS else 1)
    return pd.DataFrame(dict(zip(names, columns, strict=True)), index=index, copy=False)


def pool_tables(
    stored: pd.DataFrame, batch: pd.DataFrame, plain: Mapping[Any, str] | None
) -> pd.DataFrame:
    """See `DataFrame.sym.pool_with`."""
    if not isinstance(batch, pd.DataFrame):
        raise TypeError(f"pool_with takes a DataFrame; got {type(batch).__name__}")
    frames, plain = (infer_frame(stored), infer_frame(batch)), dict(plain or {})
    names = list(dict.fromkeys([*stored.columns, *batch.columns]))
    require_columns(plain, names, "plain=")
    index, *places = _aligned(stored.index, batch.index)
    notes = [notes_of(frame) for frame in frames]
    _require_like_kinds(notes[0], notes[1], plain)
    joint = joint_notes(notes)
    for frame, kept in zip(frames, notes, strict=True):
        with_notes(frame, joint | kept)
    rules = [PlainRules(frame, plain) for frame in frames]

    def pool_column(name: Hashable) -> Any:
        holders = [k for k, frame in enumerate(frames) if name in frame.columns]
        columns = [one_column(frames[k], name) for k in holders]
        groups = np.concatenate([places[k] for k in holders])
        symbolic = [isinstance(column.array, SymbolicArray) for column in columns]
        if all(symbolic):
            return _stacked([column.array for column in columns]).pool(groups, len(index))
        if any(symbolic):
            raise TypeError("one table has plain values; summarise them with to_symbolic first")
        rule = rules[holders[0]].rule(name)
        if len(holders) == 1 and rule in ("sum", "mean"):
            raise ValueError(
                "only one table has it, so it would leave out records; make both with it, "
                f"or keep it as it is with plain={{{name!r}: 'first'}}"
            )
        values, weights = pd.concat(columns, ignore_index=True), None
        if rule == "mean":
            weights = np.concatenate([side.mean_weights(name) for side in rules])
        return pool_plain(
            values, rule or _label_rule(values, groups, name), groups, len(index), weights
        )

    pooled = _built(pool_column, names, index, len(index))
    pooled.attrs = {**batch.attrs, **stored.attrs}
    return with_notes(pooled, joint)


def _stacked(parts: list[Any]) -> SymbolicArray:
    """The tables' cells end to end. Tables that each have one grid keep one between them."""
    first, last = parts[0], parts[-1]
    both = first._concat_same_type(parts) if first.kind == last.kind else None
    elements = first.dtype.element, last.dtype.element
    if both is None or (both.dtype.element == "object" and "object" not in elements):
        raise TypeError(
            f"cannot pool {first.dtype} with {last.dtype} cells; convert one with astype"
        )
    if first.recipe and both.recipe:  # the batch may be made another way, as from another column
        both = both.with_recipe(first.recipe._replace(split=both.recipe.split))
    two_grids = isinstance(both, HistogramArray) and len(both.grids()[0]) == 3
    if not two_grids or both.nested_grid() is not None:
        return both
    joined = both.rebinned(both.common_grid(), "raise").with_ranges(*both.ranges())
    return joined.noting_splits(both, ~both.isna())


def _label_rule(values: pd.Series, groups: np.ndarray, name: Hashable) -> str:
    """A plain column of unknown making is kept if it holds labels on which the tables agree."""
    if meaning_of(values) in ("number", "time"):
        raise ValueError(
            f"it is not known how its values add up; say so, as in plain={{{name!r}: 'sum'}}, "
            "or with 'mean', 'min', 'max', 'first' or 'last'"
        )
    if (values.groupby(groups).nunique() > 1).any():
        raise ValueError(
            "the tables disagree on it; if it is their key, make it the index with set_index, "
            f"or else choose with plain={{{name!r}: 'first'}} or 'last'"
        )
    return "first"


def _require_like_kinds(stored: Notes, batch: Notes, plain: Mapping[Any, str]) -> None:
    for name in stored.keys() & batch.keys():
        kinds = {stored[name].kind, batch[name].kind}  # cells show their own kind
        if len(kinds) > 1 and not kinds <= set(KINDS) and name not in plain:
            raise ValueError(
                f"column {name!r} was made as {stored[name].kind!r} in the table but as "
                f"{batch[name].kind!r} in the batch; make the batch with like=, or rename it"
            )


def _aligned(stored: pd.Index, batch: pd.Index) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The labels of both, sorted if the stored ones were, and where each one's rows lie in them."""
    for index in stored, batch:
        if not index.is_unique:
            raise ValueError(
                f"the row labels {listed(index[index.duplicated()].unique())} repeat; "
                "pool those rows first, with sym.pool(by=...)"
            )
    if len(stored) and len(batch):
        _require_like_labels(stored, batch)
    stored_places = np.arange(len(stored))
    if stored.equals(batch):
        return stored, stored_places, stored_places
    index, batch_places = extend(stored, batch)
    if stored.is_monotonic_increasing and not index.is_monotonic_increasing:
        order = index.argsort()
        moved = np.empty_like(order)
        moved[order] = np.arange(len(order))
        return index[order], moved[stored_places], moved[batch_places]
    return index, stored_places, batch_places


def _require_like_labels(stored: pd.Index, batch: pd.Index) -> None:
    """Labels of other keys, or of another type, would match nothing or the wrong rows."""
    keys = []
    for index in stored, batch:
        levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
        values = [getattr(level, "categories", level)[:100] for level in levels]
        types = [
            "text"
            if any(isinstance(label, str) for label in level)
            else meaning_of(pd.Series(level))
            for level in values
        ]
        zones = [" with a zone" * bool(getattr(level, "tz", None)) for level in values]
        keys.append([kind + zone for kind, zone in zip(types, zones, strict=True)])
    named = None not in [*stored.names, *batch.names]
    if keys[0] != keys[1] or (named and stored.names != batch.names):
        raise ValueError(
            f"the table's rows are labelled by {listed(stored.names)} ({', '.join(keys[0])}) but "
            f"the batch's by {listed(batch.names)} ({', '.join(keys[1])}); "
            "give both the same keys, for text with rename(index=str)"
        )
