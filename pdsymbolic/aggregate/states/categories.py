"""Weights by group and category: a dense table while that is small, then a sparse one."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import Coded, distinct_values, encode, extend
from pdsymbolic.aggregate.records import Content, Records, is_categorical
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.crosstab import Places, count_places
from pdsymbolic.aggregate.states.tallies import count_records
from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.arrays.tally import Tally

_DENSE_CELLS = 1 << 22
_DENSE_WIDTH = 16
_ELEMENTS = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}


class CategoryCounts(State):
    """Categories keep the source's order if it has one, and are sorted otherwise."""

    counts_values = True
    tabulates = True

    def __init__(self, kind: str, content: Content) -> None:
        self._kind = kind
        self._content = content
        self._categories: Any = None
        self._table: Any = np.zeros((0, 0))

    def _make_room(self, count: int, records: int = 0) -> None:
        known = self._table.shape
        width = len(self._categories)
        if count <= known[0] and width <= known[1]:
            return
        shape = (known[0] if count <= known[0] else max(count, known[0] * 5 // 4)), width
        small = width <= _DENSE_WIDTH or count * width <= max(_DENSE_CELLS, 2 * records)
        if small and isinstance(self._table, np.ndarray):
            grown = np.zeros(shape)
            grown[: known[0], : known[1]] = self._table
            self._table = grown
        else:
            self._table = _sparse(self._table)
            self._table.resize(shape)

    def _columns_of(self, column: pd.Series, coded: Coded) -> np.ndarray:
        """The table's column for each slot, or -1."""
        if coded.categories is not None:
            slots, names = np.arange(1, coded.slots), coded.categories
        else:
            slots, names = distinct_values(column, coded)
        columns = np.full(coded.slots, -1, np.int32)
        named = names.notna()
        self._categories, columns[slots[named]] = extend(self._categories, names[named])
        return columns

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        self._add_coded(column, encode(column), records, gaps)

    def add_and_classify(self, column: pd.Series, records: Records, gaps: np.ndarray) -> np.ndarray:
        coded = encode(column)
        return coded.translate(self._add_coded(column, coded, records, gaps))

    def _add_coded(
        self, column: pd.Series, coded: Coded, records: Records, gaps: np.ndarray
    ) -> np.ndarray:
        columns = self._columns_of(column, coded)
        self._make_room(records.group_count, len(column))
        if isinstance(self._table, np.ndarray):
            for rows, groups, weights in records.chunks():
                places = Places(groups, coded.codes[rows], coded.low, columns)
                count_places(places, weights, self._table, gaps, None, None)
        else:
            found = coded.translate(columns)
            count_records(records.select(found < 0), gaps)
            counted = (records.groups | found) >= 0
            self._add_entries(
                records.groups[counted], found[counted], records.all_weights()[counted]
            )
        return columns

    def _add_entries(self, groups: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
        self._table = self._table + _sparse((weights, (groups, columns)), shape=self._table.shape)

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        if other._categories is None:
            return
        self._categories, columns = extend(self._categories, other._categories)
        self._make_room(count)
        if isinstance(self._table, np.ndarray) and isinstance(other._table, np.ndarray):
            self._table[np.ix_(groups, columns)] += other._table[: len(groups)]
        else:
            self._table = _sparse(self._table)
            entries = _sparse(other._table).tocoo()
            self._add_entries(groups[entries.row], columns[entries.col], entries.data)

    def value_counts(self, count: int) -> np.ndarray:
        if self._categories is None:
            return np.zeros(count)
        return (self._table @ np.ones(self._table.shape[1]))[:count]

    def class_weights(self, count: int) -> Any:
        return self._table[:count]

    def finish(self, tally: Tally) -> Any:
        count = len(tally.count)
        array_type: Any = ARRAY_TYPES[self._kind]
        if self._categories is None or not len(self._categories):
            element = _ELEMENTS.get(self._content.dtype.kind, "str")
            return array_type.from_cells([None] * count).with_element(element)
        table, categories = self._table[:count], self._categories
        if not is_categorical(self._content.dtype):
            order = _ascending(categories)
            if (np.diff(order) != 1).any():
                table, categories = table[:, order], categories[order]
        cells = array_type.from_matrix(table, categories, tally.count == 0)
        # Ranks keep their unused levels, so that those of a later batch find their places.
        return cells.with_order(True) if self._content.meaning == "rank" else cells.compact()


def _sparse(*args: Any, **options: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array(*args, **options)


def _ascending(categories: pd.Index) -> np.ndarray:
    try:
        return categories.argsort()
    except TypeError:  # a mixture of types
        return categories.map(repr).argsort()
