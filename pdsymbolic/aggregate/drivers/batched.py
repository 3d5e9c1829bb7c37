"""Aggregate records that arrive in batches, matching groups by the values of their keys."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.event_times import has_gaps, source_of, with_derived
from pdsymbolic.aggregate.labels import encode, encode_rows, extend, plain_values
from pdsymbolic.aggregate.ordering import order_by
from pdsymbolic.aggregate.records import Records, is_categorical

# pandas' hash of an integer folds its halves together, so pairs of small numbers would collide.
_SCRAMBLE = 0x2545F4914F6CDD1D
_UNSCRAMBLE = np.uint64(pow(_SCRAMBLE, -1, 2**64)).astype(np.int64)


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
            groups = -_any_missing([key.array for key in keys]).astype(np.int32)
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
        # For each later key: the number under the keys before it, and its own code, in 64 bits.
        self._pairs: list[Any] = [None] * (keys.shape[1] - 1)
        self._categories: dict[Hashable, Any] = {
            name: None for name in keys if is_categorical(keys[name].dtype)
        }

    def __len__(self) -> int:
        last = [*self.levels, *self._pairs][-1]
        return 0 if last is None else len(last)

    def number(self, keys: Sequence[pd.Series]) -> np.ndarray:
        """The group of each record, or -1."""
        each = [encode(key) for key in keys]
        coded = encode_rows(each)
        firsts = coded.first_rows()
        slots = np.flatnonzero(firsts >= 0)
        if any(key.hasnans for key in keys):
            slots = slots[~_any_missing([key.array.take(firsts[slots]) for key in keys])]
        rows = firsts[slots]
        levels = []
        codes = []
        for key, coded_key in zip(keys, each, strict=True):
            # Only each key's distinct values leave their column, not one for every group.
            code = np.arange(len(rows))
            distinct = rows
            if len(keys) > 1:
                code, met = pd.factorize(coded_key.codes[rows])
                distinct = np.empty(len(met), np.int64)
                distinct[code] = rows
            levels.append(plain_values(key, distinct))
            codes.append(code)
            if key.name in self._categories:
                listed = coded_key.categories
                self._add_categories(key.name, levels[-1] if listed is None else listed)
        lookup = np.full(coded.slots, -1)
        lookup[slots] = self._number_distinct(levels, codes)
        return coded.translate(lookup)

    def merge(self, other: Self) -> np.ndarray:
        """Take over the groups of another, and give their numbers here."""
        for name, categories in other._categories.items():
            self._add_categories(name, categories)
        return self._number_distinct(other.levels, other._codes())

    def sorted_index(self) -> tuple[pd.Index, np.ndarray]:
        """The groups' keys in rising order, and the number of each."""
        levels = []
        codes = []
        for name, level, code in zip(self._keys, self.levels, self._codes(), strict=True):
            if name in self._categories:
                dtype = self._keys[name].dtype
                ordered = getattr(dtype, "pyarrow_dtype", dtype).ordered
                level = pd.CategoricalIndex(level, self._categories[name], ordered)
            ranks, level = level.factorize(sort=True)
            levels.append(level.rename(name))
            codes.append(ranks[code])
        order = None
        for level, code in zip(reversed(levels), reversed(codes), strict=True):
            order = order_by(code, len(level), order)[0]
        if len(levels) == 1:
            return levels[0], order
        codes = [code[order] for code in codes]
        return pd.MultiIndex(levels, codes, names=list(self._keys), verify_integrity=False), order

    def _add_categories(self, name: Hashable, categories: Any) -> None:
        self._categories[name] = extend(self._categories[name], categories)[0]

    def _number_distinct(
        self, levels: Sequence[pd.Index], codes: Sequence[np.ndarray]
    ) -> np.ndarray:
        """The numbers of distinct groups, given by each key's values and positions in them."""
        self.levels[0], positions = extend(self.levels[0], levels[0])
        numbers = positions[codes[0]]
        for k in range(1, len(levels)):
            self.levels[k], positions = extend(self.levels[k], levels[k])
            pairs = (numbers.astype(np.int64) << 32 | positions[codes[k]]) * _SCRAMBLE
            inverse = slice(None)
            if k < len(levels) - 1:
                inverse, pairs = pd.factorize(pairs)
            self._pairs[k - 1], numbers = extend(self._pairs[k - 1], pd.Index(pairs))
            numbers = numbers[inverse]
        return numbers

    def _codes(self) -> list[np.ndarray]:
        """For each key, the position of each group's value in its level."""
        numbers = np.arange(len(self))
        codes = []
        for scrambled in reversed(self._pairs):
            pairs = scrambled.to_numpy()[numbers] * _UNSCRAMBLE
            codes.append(pairs & 0xFFFFFFFF)
            numbers = pairs >> 32
        return [numbers, *reversed(codes)]


def _any_missing(arrays: Sequence[Any]) -> np.ndarray:
    return np.logical_or.reduce([np.asarray(array.isna()) for array in arrays])
