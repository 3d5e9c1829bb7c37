"""Pool the plain columns that stand beside symbolic ones: sizes, counts, sums and means."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.recipes import recipes_of, size_column
from pdsymbolic.aggregate.records import Content, numbers
from pdsymbolic.aggregate.states.simple import mean_or_sum
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.runtime.errors import choose

Rule = Literal["sum", "mean", "min", "max", "first", "last"]

_RULES = ("sum", "mean", "min", "max", "first", "last")
_OF_RECIPE = {"size": "sum", "count": "sum", "sum": "sum", "mean": "mean", "missing_share": "mean"}


def rules_of(frame: pd.DataFrame, given: Mapping[Any, str] | None) -> dict[Hashable, str]:
    """How plain columns are pooled: as given, or else as `to_symbolic` made them."""
    made = {name: _OF_RECIPE.get(recipe.kind) for name, recipe in recipes_of(frame).items()}
    chosen = {name: choose("rule in plain=", rule, _RULES) for name, rule in (given or {}).items()}
    return {**{name: rule for name, rule in made.items() if rule}, **chosen}


def _group_weights(frame: pd.DataFrame) -> np.ndarray | None:
    """The weight of all the records behind each row, if some column tells."""
    for _, column in frame.items():
        if tally := getattr(column.array, "tally", None):
            weights = tally.weight + np.nan_to_num(tally.missing)
            if not np.isnan(weights).any():
                return weights
    size = size_column(frame)
    return None if size is None else numbers(frame[size])


def mean_weights(
    frame: pd.DataFrame, name: Hashable, weights: np.ndarray | None, insist: bool
) -> np.ndarray:
    """What each row's mean weighs. Unless `insist`, one whose records are unknown is refused."""
    recipe, whole = recipes_of(frame).get(name), _group_weights(frame)
    own = whole if recipe is None or recipe.complete else None
    for other in recipe.weighed_by if recipe and own is None else ():
        if other in frame.columns:
            if isinstance(cells := frame[other].array, SymbolicArray):
                found = cells.known_tally().weight
            else:
                found = numbers(frame[other])
            if not np.isnan(found[frame[name].notna()]).any():
                own = np.nan_to_num(found)
    if own is None and not insist and not (weights is not None and recipe and recipe.complete):
        raise ValueError(
            "no column tells how many records are behind these means; make the table with size= "
            "and, if values are missing, a cell of the same column, such as its 'interval'; or "
            f"pass plain={{{name!r}: 'mean'}} to weigh each row as a whole"
        )
    own = whole if own is None else own
    if weights is None:
        return np.ones(len(frame)) if own is None else own
    return weights if own is None or whole is None else weights * own / np.where(whole, whole, 1)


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
