"""Aggregate records that arrive in batches, matching groups by the values of their keys."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import encode, encode_rows, extend, plain_values
from pdsymbolic.aggregate.records import Records, is_categorical


class Partial:
    """An accumulator (a Survey or a Summary) and the groups that it has met.

    Like pandas' default groupby, it drops records with a missing key and sorts the groups.
    """

    def __init__(self, accumulator: Any, keys: pd.DataFrame, weights: Hashable) -> None:
        """`keys` is an empty frame that shows the names and types of the keys."""
        self.accumulator = accumulator
        self._keys, self._weights = keys, weights
        self._index: Any = None
        self._categories: dict[Hashable, Any] = {
            name: None for name in keys if is_categorical(keys[name].dtype)
        }

    @property
    def columns(self) -> list[Hashable]:
        """The columns that a batch must have."""
        weights = [] if self._weights is None else [self._weights]
        return list(dict.fromkeys([*self._keys, *self.accumulator.sources, *weights]))

    def add(self, frame: pd.DataFrame) -> Self:
        keys = [frame[name] for name in self._keys]
        if self.accumulator.grouped:
            groups, count = self._number(keys), len(self._index)
        else:
            groups, count = -_any_missing([key.array for key in keys]).astype(np.int32), 1
        records = Records.weighted(groups, count, frame, self._weights)
        self.accumulator.add(frame, records)
        return self

    def _number(self, keys: Sequence[pd.Series]) -> np.ndarray:
        coded = encode_rows(keys, None)
        firsts = coded.first_rows()
        slots = np.flatnonzero(firsts >= 0)
        if any(key.hasnans for key in keys):
            slots = slots[~_any_missing([key.array.take(firsts[slots]) for key in keys])]
        levels = [plain_values(key, firsts[slots]) for key in keys]
        met = levels[0] if len(keys) == 1 else pd.MultiIndex.from_arrays(levels)
        lookup = np.full(coded.slots, -1)
        self._index, lookup[slots] = extend(self._index, met)
        for key, level in zip(keys, levels, strict=True):
            if key.name in self._categories:
                listed = encode(key).categories if is_categorical(key.dtype) else level.unique()
                self._add_categories(key.name, listed)
        return coded.translate(lookup)

    def _add_categories(self, name: Hashable, categories: Any) -> None:
        self._categories[name] = extend(self._categories[name], categories)[0]

    def merge(self, other: Self) -> Self:
        groups, count = np.empty(0, np.int64), 0
        if self.accumulator.grouped:
            self._index, groups = extend(self._index, other._index)
            count = len(self._index)
            for name, categories in other._categories.items():
                self._add_categories(name, categories)
        self.accumulator.merge(other.accumulator, groups, count)
        return self

    def finish(self) -> pd.DataFrame:
        levels = []
        for position, name in enumerate(self._keys):
            level = self._index.get_level_values(position).rename(name)
            if name in self._categories:
                dtype = self._keys[name].dtype
                ordered = getattr(dtype, "pyarrow_dtype", dtype).ordered
                level = pd.CategoricalIndex(level, self._categories[name], ordered, name=name)
            levels.append(level)
        index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        return self.accumulator.finish(index).sort_index()


def _any_missing(arrays: Sequence[Any]) -> np.ndarray:
    return np.logical_or.reduce([np.asarray(array.isna()) for array in arrays])
