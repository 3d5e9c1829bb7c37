"""Cells as plain numbers under readable names, for a spreadsheet or a tree model."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.elements import from_numbers, is_temporal
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.stats.traits import Trait, category_trait, trait_matrix
from pdsymbolic.table import Column, Columns, Table, Weights
from pdsymbolic.table.roles import assign_roles, with_left_out

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
#: Enough for every hour of the day.
TOP_CATEGORIES = 25

_SUFFIXES = {"lower": "min", "upper": "max"}
_SECONDS_PER_DAY = 86_400


def read_features(
    frame: pd.DataFrame, columns: Columns, weights: Weights = None, exclude: Sequence[Any] = ()
) -> tuple[Table, dict[Hashable, str]]:
    """The columns to make features of, and the reason for each that is left out."""
    table = Table.read(frame, columns, weights, exclude=exclude)
    roles = assign_roles(table, "use", () if columns is None else list(table.names))
    return roles.table, roles.left_out


def summary(frame: pd.DataFrame, columns: Columns, top: int | None) -> pd.DataFrame:
    table, left_out = read_features(frame, columns)
    return with_left_out(FeatureList(table, top).of(table), left_out)


def record_traits(column: Column) -> list[Trait]:
    """The count and the missing share, if any cell knows them."""
    if column.cells.tally is None:
        return []
    traits = [Trait.of(column, "count"), Trait.of(column, "missing")]
    return [trait for trait in traits if not np.isnan(trait.values(column)).all()]


def numeric_traits(column: Column) -> list[Trait]:
    if column.plain:
        return [Trait.of(column, "value")]
    if column.kind == "interval":
        return [Trait.of(column, name) for name in ("lower", "upper", "midpoint", "width")]
    moments = [Trait.of(column, "mean"), Trait.of(column, "std")]
    quantiles = [Trait.of(column, "quantile", level) for level in QUANTILES]
    return [*moments, Trait.of(column, "lower"), *quantiles, Trait.of(column, "upper")]


class FeatureList:
    """The features of a table's columns, frozen so that other rows get the same ones."""

    def __init__(self, table: Table, top: int | None = TOP_CATEGORIES) -> None:
        top = None if top is None else check_count("top", top)
        self._traits = [_listed_traits(_unranked(column), top) for column in table.columns]
        self.names = distinct(_name_of(trait) for traits in self._traits for trait in traits)

    def of(self, table: Table) -> pd.DataFrame:
        pairs = list(zip(self._traits, table.columns, strict=True))
        by_column = run_tasks(lambda pair: _features(*pair), pairs)
        features = [feature for features in by_column for feature in features]
        return pd.DataFrame(dict(zip(self.names, features, strict=True)), table.index)


def distinct(names: Iterable[str]) -> list[str]:
    """With `.1`, `.2` and so on after repeats, as when "a" has "b_c" and "a_b" has "c"."""
    taken: dict[str, None] = {}
    for name in names:
        candidate = name
        repeats = 0
        while candidate in taken:
            repeats += 1
            candidate = f"{name}.{repeats}"
        taken[candidate] = None
    return list(taken)


def _unranked(column: Column) -> Column:
    """An ordered categorical as its labels, since its ranks mean nothing to a reader."""
    return column if column.levels is None else replace(column, cells=column.labels(), levels=None)


def _listed_traits(column: Column, top: int | None) -> list[Trait]:
    traits = record_traits(column)
    if column.is_numeric:
        return traits + numeric_traits(column)
    if column.plain and column.cells.dtype.element == "bool":
        return [Trait(column.name, "flag", True)]
    cells = column.cells.compact()
    totals = np.bincount(cells.codes, cells.masses()).round(9)
    commonest = np.sort(np.argsort(-totals, kind="stable")[:top])
    traits += [category_trait(column, category) for category in cells.categories[commonest]]
    if len(commonest) < len(totals) and column.content != "set":
        traits.append(Trait(column.name, "other"))
    return traits


def _name_of(trait: Trait) -> str:
    parts = trait.column if isinstance(trait.column, tuple) else [trait.column]
    column = "_".join(map(str, parts))
    if trait.statistic in ("value", "flag"):
        return column
    if trait.statistic == "other":
        return f"{column}=(other)"
    if trait.statistic == "quantile":
        return f"{column}_median" if trait.at == 0.5 else f"{column}_q{100 * trait.at:g}"
    if trait.at is not None:
        return f"{column}={trait.at}"
    return f"{column}_{_SUFFIXES.get(trait.statistic, trait.statistic)}"


def _features(traits: list[Trait], column: Column) -> list[Any]:
    column = _unranked(column)
    named = [trait for trait in traits if trait.statistic != "other"]
    matrix = trait_matrix(named, column)
    features = [_readable(trait, values) for trait, values in zip(named, matrix.T, strict=True)]
    if len(named) < len(traits):
        shares = matrix[:, [trait.at is not None for trait in named]]
        features.append((1 - shares.sum(axis=1)).round(12).clip(0))
    return features


def _readable(trait: Trait, values: np.ndarray) -> Any:
    """Durations in days, and moments in local time with no zone, which spreadsheets lack."""
    if not is_temporal(trait.element):
        return values
    if trait.element.startswith("timedelta") or trait.statistic in ("std", "width"):
        return values / _SECONDS_PER_DAY
    return pd.DatetimeIndex(from_numbers(values, trait.element)).tz_localize(None).to_numpy()
