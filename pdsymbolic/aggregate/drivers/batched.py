"""Aggregate records that arrive in batches, matching groups by the values of their keys."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.event_times import has_gaps, source_of, with_derived
from pdsymbolic.aggregate.labels import (
    ascending,
    distinct_values,
    encode,
    extend,
    without_large_dictionary,
)
from pdsymbolic.aggregate.numbering import Numbering
from pdsymbolic.aggregate.ordering import order_by
from pdsymbolic.aggregate.records import Records, is_categorical


class Partial:
    """An accumulator (a Survey or a Summary) and the groups that it has met."""

    def __init__(self, accumulator: Any, keys: pd.DataFrame, weights: Hashable) -> None:
        """`keys` is an empty frame that shows the names and types of the keys."""
        self.accumulator = accumulator
        self._keys = list(keys)
        self._weights = weights
        self._groups = KeyedGroups(keys)

    @property
    def columns(self) -> list[Any]:
        """The columns that a batch must have."""
        sources = map(source_of, self.accumulator.sources)
        weights = [] if self._weights is None else [self._weights]
        return list(dict.fromkeys([*self._keys, *sources, *weights]))

    @property
    def group_count(self) -> int:
        return len(self._groups)

    def add(self, frame: pd.DataFrame) -> Self:
        keys = [frame[name] for name in self._keys]
        sources = self.accumulator.sources
        if self.accumulator.grouped or has_gaps(sources):
            groups = self._groups.number(keys)
            count = self.group_count
        else:
            count = 1
            groups = -np.logical_or.reduce([key.isna() for key in keys]).astype(np.int32)
        records = Records.weighted(groups, count, frame, self._weights)
        self.accumulator.add(with_derived(frame, sources, records), records)
        return self

    def merge(self, other: Self) -> Self:
        groups = np.empty(0, np.int64)
        if self.accumulator.grouped:
            groups = self._groups.merge(other._groups)
        self.accumulator.merge(other.accumulator, groups, self.group_count)
        return self

    def finish(self) -> pd.DataFrame:
        index, order = self._groups.sorted_index()
        table = self.accumulator.finish(pd.RangeIndex(len(index))).take(order)
        table.index = index
        return table


class KeyedGroups:
    """The combinations of keys, numbered in the order in which they were met.

    As in pandas' default groupby, a record with a missing key has no group.
    """

    def __init__(self, keys: pd.DataFrame) -> None:
        """`keys` is an empty frame that shows the names and types of the keys."""
        self._keys = keys
        #: The distinct values of each key.
        self.levels: list[Any] = [None] * keys.shape[1]
        self._numberings = [Numbering() for _ in self.levels]
        # For each later key: the number under the keys before it, and its own code, in 64 bits.
        self._pairs = [Numbering() for _ in self.levels[1:]]
        self._categories: dict[Hashable, Any] = {
            name: None for name in keys if is_categorical(keys[name].dtype)
        }

    def __len__(self) -> int:
        last = self._pairs[-1].integers if self._pairs else self.levels[0]
        return 0 if last is None else len(last)

    def number(self, keys: Sequence[pd.Series]) -> np.ndarray:
        """The group of each record, or -1."""
        return self._combine([self._positions(place, key) for place, key in enumerate(keys)])

    def _positions(self, place: int, key: pd.Series) -> np.ndarray:
        """Where each value of a key lies in its level, or -1."""
        if key.name not in self._categories:
            key = without_large_dictionary(key)
        coded = encode(key)
        slots, values = distinct_values(key, coded)
        if key.name in self._categories:
            self._add_categories(key.name, values if coded.categories is None else coded.categories)
        lookup = np.full(coded.slots, -1)
        lookup[slots] = self._extend(place, values)
        return coded.translate(lookup)

    def _extend(self, place: int, values: pd.Index) -> np.ndarray:
        self.levels[place], positions = extend(self.levels[place], values, self._numberings[place])
        return positions

    def _combine(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        """The group of each combination of positions in the levels."""
        groups = positions[0]
        for known, later in zip(self._pairs, positions[1:], strict=True):
            complete = (groups | later) >= 0
            pairs = (groups.astype(np.int64) << 32 | later)[complete]
            groups = np.full(len(later), -1, np.int32)
            groups[complete] = known.number(pairs)
        return groups

    def merge(self, other: Self) -> np.ndarray:
        """Take over the groups of another, and give their numbers here."""
        for name, categories in other._categories.items():
            self._add_categories(name, categories)
        levels = enumerate(zip(other.levels, other._codes(), strict=True))
        positions = [self._extend(place, level)[codes] for place, (level, codes) in levels]
        return self._combine(positions)

    def sorted_index(self) -> tuple[pd.Index, np.ndarray]:
        """The groups' keys in rising order, and the number of each."""
        levels = []
        codes = []
        for name, level, code in zip(self._keys, self.levels, self._codes(), strict=True):
            if name in self._categories:
                dtype = self._keys[name].dtype
                ordered = getattr(dtype, "pyarrow_dtype", dtype).ordered
                level = pd.CategoricalIndex(level, self._categories[name], ordered)
            rising = ascending(level)
            ranks = np.empty(len(level), np.int32)
            ranks[rising] = np.arange(len(level))
            levels.append(level[rising].rename(name))
            codes.append(ranks[code])
        order: Any = None
        for level, code in zip(reversed(levels), reversed(codes), strict=True):
            order = order_by(code, len(level), order)[0]
        if len(levels) == 1:
            return levels[0], order
        codes = [code[order] for code in codes]
        return pd.MultiIndex(levels, codes, names=list(self._keys), verify_integrity=False), order

    def _add_categories(self, name: Hashable, categories: Any) -> None:
        self._categories[name] = extend(self._categories[name], categories)[0]

    def _codes(self) -> list[np.ndarray]:
        """For each key, the position of each group's value in its level."""
        numbers = np.arange(len(self))
        codes = []
        for known in reversed(self._pairs):
            pairs = known.integers[numbers]
            codes.append(pairs & 0xFFFFFFFF)
            numbers = pairs >> 32
        return [numbers, *reversed(codes)]
