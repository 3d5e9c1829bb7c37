"""Pool the plain columns that stand beside symbolic ones: sizes, counts, sums and means."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Content, numbers
from pdsymbolic.aggregate.states.simple import mean_or_sum
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.arrays.recipes import notes_of
from pdsymbolic.runtime.errors import choose

Rule = Literal["sum", "mean", "min", "max", "first", "last"]

_RULES = ("sum", "mean", "min", "max", "first", "last")
_OF_SPEC = {
    "size": "sum",
    "count": "sum",
    "sum": "sum",
    "mean": "mean",
    "missing_share": "mean",
    "min": "min",
    "max": "max",
}


class PlainRules:
    """How a frame's plain columns are pooled: as `given`, or else as `to_symbolic` made them."""

    def __init__(self, frame: pd.DataFrame, given: Mapping[Any, str] | None = None) -> None:
        self._frame = frame
        self._notes = notes_of(frame)
        self._given = {
            name: choose("rule in plain=", rule, _RULES) for name, rule in (given or {}).items()
        }

    def rule(self, name: Hashable) -> str | None:
        note = self._notes.get(name)
        return self._given.get(name) or (note and _OF_SPEC.get(note.kind))

    @cached_property
    def _row_weights(self) -> np.ndarray | None:
        """The weight of all the records behind each row, if some column tells."""
        for _, column in self._frame.items():
            if tally := getattr(column.array, "tally", None):
                weights = tally.weight + np.nan_to_num(tally.missing)
                if not np.isnan(weights).any():
                    return weights
        sizes = [name for name, note in self._notes.items() if note.kind == "size"]
        return numbers(self._frame[sizes[0]]) if sizes else None

    def _value_weights(self, name: Hashable) -> np.ndarray | None:
        """The weight of the values behind each of a column's means, if some column tells."""
        frame = self._frame
        note = self._notes.get(name)
        if note is None:
            return None
        if note.complete and self._row_weights is not None:
            return self._row_weights
        for other in filter(frame.columns.__contains__, note.weighed_by):
            if isinstance(cells := frame[other].array, SymbolicArray):
                found = cells.known_tally().weight
            else:
                found = numbers(frame[other])
            if not np.isnan(found[frame[name].notna()]).any():
                return np.nan_to_num(found)
        return None

    def mean_weights(self, name: Hashable, weights: np.ndarray | None = None) -> np.ndarray:
        """What each mean weighs, if rows weigh `weights`, or else what their records do."""
        found = self._value_weights(name)
        whole = self._row_weights
        complete = name in self._notes and self._notes[name].complete
        if found is None and name not in self._given and not (complete and weights is not None):
            raise ValueError(
                "no column tells how many records are behind these means; make the table with a "
                "cell of the same column, such as its 'interval', and keep that; or pass "
                f"plain={{{name!r}: 'mean'}} to weigh each row as a whole"
            )
        if weights is None:
            found = whole if found is None else found
            return np.ones(len(self._frame)) if found is None else found
        if found is None or whole is None:
            return weights
        return weights * found / np.where(whole, whole, 1)


def pool_plain(
    column: pd.Series, rule: str, groups: np.ndarray, count: int, weights: np.ndarray | None
) -> Any:
    """One value for each of `count` groups; group -1 is left out. `weights` are for means."""
    if rule not in ("sum", "mean"):
        return column.groupby(groups).agg(rule).reindex(range(count)).array
    content = Content.of(column)
    if content.meaning not in ("number", "flag", "time"):
        raise TypeError(f"{column.dtype} values have no {rule}; use 'first' or 'last'")
    values = numbers(column)
    counted = ~np.isnan(values) * (1.0 if weights is None else weights)
    weight, total = (
        np.bincount(groups + 1, terms, count + 1)[1:]
        for terms in (counted, np.where(counted > 0, counted * values, 0))
    )
    if rule == "sum" and column.dtype.kind in "iub":
        return total.astype(np.int64)
    pooled = mean_or_sum(rule, weight, total)
    return from_numbers(pooled, content.element).array if content.meaning == "time" else pooled
