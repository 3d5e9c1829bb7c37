"""The interface of a state, and the usual kind: a table with a row for each group."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.records import Records
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.runtime.memory import require_memory


class State(ABC):
    """What one output column knows of the records so far. Groups may appear at any time."""

    #: Whether it has `value_counts`.
    counts_values = False
    #: Whether it has `class_weights`.
    tabulates = False
    has_ordered_classes = False

    @abstractmethod
    def add(self, column: pd.Series, records: Records, gaps: np.ndarray) -> None:
        """Take a batch of records, and count in `gaps` those with no value: see `count_record`."""

    @abstractmethod
    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        """Take over another state, whose group `g` is `groups[g]` of the `count` here."""

    @abstractmethod
    def finish(self, tally: Tally) -> Any:
        """The column, for groups with this tally. The state is spent."""

    def value_counts(self, count: int) -> np.ndarray:
        """How many values each group has, if records have no weights."""
        raise NotImplementedError

    def add_and_classify(self, column: pd.Series, records: Records, gaps: np.ndarray) -> np.ndarray:
        """`add`, and give the `classes`. A state may do both in one pass."""
        self.add(column, records, gaps)
        return self.classes(column, records)

    def classes(self, column: pd.Series, records: Records) -> np.ndarray:
        """The bin or category of each record of the batch just added; negative if it has none."""
        return -column.isna().to_numpy().astype(np.int32)

    def class_weights(self, count: int) -> Any:
        """The weights by group and class, as a dense or a sparse matrix."""
        raise NotImplementedError

    def own_tally(self, count: int) -> Tally | None:
        """For a state that pools cells, the sum of their tallies if they have any."""
        raise NotImplementedError


class GroupTable:
    """`width` numbers a group, which start at `empty` and merge by `combine`."""

    combine: np.ufunc = np.add

    def __init__(self, width: int, empty: Any = 0.0) -> None:
        self.table = np.full((0, width), empty)
        self._empty = empty

    def rows(self, count: int) -> np.ndarray:
        """The table for `count` groups. It grows in steps, so that batches seldom copy it."""
        known, width = self.table.shape
        if count > known:
            what = f"a table of {count:,} groups by {width:,} bins"
            require_memory(8 * count * width, what, "use fewer bins or fewer groups")
            grown = np.zeros((max(count, known * 5 // 4), width), self.table.dtype)
            grown[:known] = self.table
            if np.any(self._empty):
                grown[known:] = self._empty
            self.table = grown
        return self.table[:count]

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        table = self.rows(count)
        table[groups] = self.combine(table[groups], other.rows(len(groups)))


class TableState(GroupTable, State):
    """A state that is one table."""
