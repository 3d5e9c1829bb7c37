"""A frame read once: its labels, its columns as cells, and its row weights."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import require_columns
from pdsymbolic.runtime.frames import require_frame
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.columns import Column, chosen_columns, read_column
from pdsymbolic.table.weights import Weights, counted_rows, names_a_column, read_weights

Columns: TypeAlias = Hashable | Iterable[Hashable] | None
#: For each column, its lowest and highest value or its categories.
Domain: TypeAlias = Mapping[Any, Collection[Any]] | None

_WORTH_THREADS = 20_000


def column_names(
    frame: pd.DataFrame, columns: Columns, weights: Weights = None, exclude: Sequence[Any] = ()
) -> list[Any]:
    """The names that `columns=` picks: by default, all but `exclude` and a column of weights."""
    named = isinstance(frame, pd.DataFrame) and names_a_column(weights, frame)
    return chosen_columns(frame, columns, [*exclude, weights] if named else exclude)


@dataclass(frozen=True)
class Table:
    """What every method takes. `weights` is None if the rows weigh alike.

    A row of weight 0 has no influence: a method learns from `counted`, and then labels or scores
    the whole table as it would new rows.
    """

    index: pd.Index
    columns: tuple[Column, ...]
    weights: np.ndarray | None = None

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        columns: Columns = None,
        weights: Weights = None,
        *,
        exclude: Sequence[Hashable] = (),
        domain: Domain = None,
        as_labels: Collection[Hashable] = (),
    ) -> Table:
        """Read the `column_names`, and learn their extents from `domain` or the counted rows.

        The plain columns named in `as_labels` are read as labels, even if they are numbers.
        """
        names = column_names(frame, columns, weights, exclude)
        values = read_weights(weights, frame.index, frame)
        if not isinstance(domains := {} if domain is None else domain, Mapping):
            raise TypeError("domain= takes a dict of {column: categories or (lowest, highest)}")
        require_columns(domains, frame.columns, "domain=")
        counted = counted_rows(values)

        def read(name: Hashable) -> Column:
            return read_column(frame, name, domains.get(name), name in as_labels, counted)

        threads = None if len(frame) > _WORTH_THREADS else 1
        return cls(frame.index, tuple(run_tasks(read, names, threads)), values)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> pd.Index:
        return pd.Index([column.name for column in self.columns])

    @property
    def present(self) -> np.ndarray:
        """Rows by columns: whether the cell is there."""
        return np.column_stack([column.present for column in self.columns])

    @cached_property
    def shares(self) -> np.ndarray | None:
        """Each row's share of the total weight; None if the rows weigh alike."""
        if self.weights is None:
            return None
        relative = self.weights / self.weights.max(initial=0)
        return relative / relative.sum()

    @property
    def counted(self) -> Table:
        """The rows whose weight is above 0; this very table if that is all of them."""
        return self if (rows := counted_rows(self.weights)) is None else self.take(rows)

    def take(self, rows: Any) -> Table:
        """Some rows, by positions, a mask or a slice."""
        weights = None if self.weights is None else self.weights[rows]
        return Table(self.index[rows], tuple(c.take(rows) for c in self.columns), weights)

    def place(self, new: pd.DataFrame | pd.Series) -> Table:
        """New rows, unweighted, on these columns and their extents. A Series is one row."""
        frame = require_frame(new)
        return Table(frame.index, tuple(column.read(frame) for column in self.columns))

    def followed_by(self, other: Table) -> Table:
        """These rows and then those of `other`, unweighted."""
        index = self.index.to_flat_index().append(other.index.to_flat_index())
        return Table(index, tuple(map(Column.followed_by, self.columns, other.columns)))
