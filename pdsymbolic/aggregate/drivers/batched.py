"""Aggregate records that arrive in batches, matching groups by the values of their keys."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import encode, encode_rows, extend, plain_values
from pdsymbolic.aggregate.records import Records, is_categorical

# pandas' hash of an integer folds its halves together, so pairs of small numbers would collide.
_SCRAMBLE = 0x2545F4914F6CDD1D
_UNSCRAMBLE = np.uint64(pow(_SCRAMBLE, -1, 2**64)).astype(np.int64)


class Partial:
    """An accumulator (a Survey or a Summary) and the groups that it has met.

    Like pandas' default groupby, it drops records with a missing key and sorts the groups.
    """

    def __init__(self, accumulator: Any, keys: pd.DataFrame, weights: Hashable) -> None:
        """`keys` is an empty frame that shows the names and types of the keys."""
        self.accumulator = accumulator
        self._keys, self._weights = keys, weights
        self._groups = _Groups(keys.shape[1])
        self._categories: dict[Hashable, Any] = {
            name: None for name in keys if is_categorical(keys[name].dtype)
        }

    @property
    def columns(self) -> list[Any]:
        """The columns that a batch must have."""
        weights = [] if self._weights is None else [self._weights]
        return list(dict.fromkeys([*self._keys, *self.accumulator.sources, *weights]))

    @property
    def group_count(self) -> int:
        return len(self._groups)

    def add(self, frame: pd.DataFrame) -> Self:
        keys = [frame[name] for name in self._keys]
        if self.accumulator.grouped:
            groups, count = self._number(keys), self.group_count
        else:
            groups, count = -_any_missing([key.array for key in keys]).astype(np.int32), 1
        self.accumulator.add(frame, Records.weighted(groups, count, frame, self._weights))
        return self

    def _number(self, keys: Sequence[pd.Series]) -> np.ndarray:
        each = [encode(key) for key in keys]
        coded = encode_rows(each)
        firsts = coded.first_rows()
        slots = np.flatnonzero(firsts >= 0)
        if any(key.hasnans for key in keys):
            slots = slots[~_any_missing([key.array.take(firsts[slots]) for key in keys])]
        rows, levels, codes = firsts[slots], [], []
        for key, own in zip(keys, each, strict=True):
            # Only each key's distinct values leave their column, not one for every group.
            code, distinct = np.arange(len(rows)), rows
            if len(keys) > 1:
                code, met = pd.factorize(own.codes[rows])
                distinct = np.empty(len(met), np.int64)
                distinct[code] = rows
            levels.append(plain_values(key, distinct))
            codes.append(code)
            if key.name in self._categories:
                self._add_categories(
                    key.name, levels[-1] if own.categories is None else own.categories
                )
        lookup = np.full(coded.slots, -1)
        lookup[slots] = self._groups.number(levels, codes)
        return coded.translate(lookup)

    def _add_categories(self, name: Hashable, categories: Any) -> None:
        self._categories[name] = extend(self._categories[name], categories)[0]

    def merge(self, other: Self) -> Self:
        groups = np.empty(0, np.int64)
        if self.accumulator.grouped:
            groups = self._groups.number(other._groups.levels, other._groups.codes())
            for name, categories in other._categories.items():
                self._add_categories(name, categories)
        self.accumulator.merge(other.accumulator, groups, self.group_count)
        return self

    def finish(self) -> pd.DataFrame:
        levels, codes = [], []
        for name, level, code in zip(
            self._keys, self._groups.levels, self._groups.codes(), strict=True
        ):
            if name in self._categories:
                dtype = self._keys[name].dtype
                ordered = getattr(dtype, "pyarrow_dtype", dtype).ordered
                level = pd.CategoricalIndex(level, self._categories[name], ordered)
            ranks, level = level.factorize(sort=True)
            levels.append(level.rename(name))
            codes.append(ranks[code])
        if len(levels) == 1:  # by rank, which spares sorting the labels twice
            return self.accumulator.finish(levels[0].take(codes[0])).take(np.argsort(codes[0]))
        index = pd.MultiIndex(levels, codes, names=list(self._keys), verify_integrity=False)
        return self.accumulator.finish(index).sort_index()


class _Groups:
    """The combinations of keys, numbered in the order in which they were met."""

    def __init__(self, keys: int) -> None:
        #: The distinct values of each key.
        self.levels: list[Any] = [None] * keys
        # For each later key: the number under the keys before it, and its own code, in 64 bits.
        self._pairs: list[Any] = [None] * (keys - 1)

    def __len__(self) -> int:
        last = [*self.levels, *self._pairs][-1]
        return 0 if last is None else len(last)

    def number(self, levels: Sequence[pd.Index], codes: Sequence[np.ndarray]) -> np.ndarray:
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

    def codes(self) -> list[np.ndarray]:
        """For each key, the position of each group's value in its level."""
        numbers, codes = np.arange(len(self)), []
        for scrambled in reversed(self._pairs):
            pairs = scrambled.to_numpy()[numbers] * _UNSCRAMBLE
            codes.append(pairs & 0xFFFFFFFF)
            numbers = pairs >> 32
        return [numbers, *reversed(codes)]


def _any_missing(arrays: Sequence[Any]) -> np.ndarray:
    return np.logical_or.reduce([np.asarray(array.isna()) for array in arrays])
