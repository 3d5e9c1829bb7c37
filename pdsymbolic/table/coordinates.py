"""Rows as vectors, made a block at a time so that the whole matrix is never needed."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.lanes import LANES, aligned, padded, to_blocks
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table.bases import Basis
from pdsymbolic.table.table import Table

_VALUES_PER_BLOCK = 1 << 18
_FEWEST_ROWS = 1024  # in a block whose products are added up, or that costs more than making them


class Coordinates:
    """A table's rows on one basis for each column.

    Column `j` has the coordinates `offsets[j]:offsets[j + 1]`, in multiples of `units[j]`: by
    default the column's own unit. With a unit of 0, they are all 0. A missing cell has those of
    `filler`, which is 0 until `learn_gaps` has run.
    """

    def __init__(self, table: Table, bases: Sequence[Basis], units: Any = None) -> None:
        self.bases = bases
        self.units = np.array([c.unit for c in table.columns] if units is None else units, float)
        self.offsets = ragged.offsets_of([basis.width for basis in bases])
        #: The column of each coordinate.
        self.owners = ragged.row_of(self.offsets)
        self.width, self.filler = len(self.owners), np.zeros(len(self.owners))
        self._order: Any = "C" if any(basis.by_row for basis in bases) else "F"
        self._load(table)

    def _load(self, table: Table) -> None:
        self.table = table
        self._prepared = [b.prepare(c) for b, c in zip(self.bases, table.columns, strict=True)]
        masks = (column.cells.isna() for column in table.columns)
        #: The mask of missing cells, for each column that has any.
        self.gaps = {j: mask for j, mask in enumerate(masks) if mask.any()}

    def __len__(self) -> int:
        return len(self.table)

    def on(self, table: Table) -> Self:
        """The same frozen coordinates, for other rows: see `Table.place` and `Table.take`."""
        other = copy.copy(self)
        other._load(table)
        return other

    def block(self, start: int, stop: int, out: np.ndarray | None = None) -> np.ndarray:
        """The coordinates of some rows, in a new matrix or in the zeros `out`."""
        out = np.zeros((stop - start, self.width), order=self._order) if out is None else out
        parts = zip(self.bases, self._prepared, self.units, self.offsets, strict=False)
        for basis, column, unit, first in parts:
            if unit:
                basis.write(column, slice(start, stop), unit, out, first)
        for j, gaps in self.gaps.items():
            part = slice(*self.offsets[j : j + 2])
            out[gaps[start:stop], part] = self.filler[part]
        return out

    def spans(self, fewest: int = _FEWEST_ROWS) -> list[tuple[int, int]]:
        """Runs of whole lanes of rows, whose coordinates fit a cache if `fewest` rows do."""
        return spans(len(self), padded(max(fewest, _VALUES_PER_BLOCK // max(1, self.width))))

    def each_block(self, work: Callable[[slice, np.ndarray], Any]) -> list[Any]:
        """The results of `work(rows, block)`, which may change its block."""
        return run_tasks(lambda span: work(slice(*span), self.block(*span)), self.spans())

    def _require_room(self, remedy: str) -> None:
        j = int(np.diff(self.offsets).argmax())
        widest = f"{self.bases[j].width:,} coordinates of column {self.table.columns[j].name!r}"
        what = f"a table of {len(self):,} rows by {widest}"
        require_memory(8 * len(self) * self.width, what, remedy)

    def matrix(self, remedy: str) -> np.ndarray:
        """Rows by coordinates. `remedy` tells the user what to do if that does not fit."""
        self._require_room(remedy)
        out = np.zeros((len(self), self.width), order=self._order)
        run_tasks(lambda span: self.block(*span, out[slice(*span)]), self.spans(LANES))
        return out

    def in_lanes(self, remedy: str) -> np.ndarray:
        """`matrix` in the layout of `to_blocks`."""
        self._require_room(remedy)
        out = aligned((padded(len(self)) // LANES, self.width, LANES))

        def fill(span: tuple[int, int]) -> None:
            to_blocks(self.block(*span), out[span[0] // LANES : padded(span[1]) // LANES])

        run_tasks(fill, self.spans(LANES))
        return out

    def project(self, directions: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """For each column of `directions`, its product with every row less `origin`."""
        out = np.empty((directions.shape[1], len(self)))

        def fill(rows: slice, block: np.ndarray) -> None:
            block -= origin
            np.matmul(directions.T, block.T, out=out[:, rows])

        self.each_block(fill)
        return out

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each coordinate."""
        return np.bincount(self.owners, values, len(self.bases))

    def _shares(self) -> np.ndarray:
        shares = self.table.shares
        return np.full(len(self), 1 / max(1, len(self))) if shares is None else shares

    def coverage(self) -> np.ndarray:
        """For each column, the share of the table's weight that lies on present cells."""
        covered = np.ones(len(self.bases))
        for j, gaps in self.gaps.items():
            covered[j] = self._shares()[~gaps].sum()
        return covered

    def learn_gaps(self) -> None:
        """Let the weighted mean of the present cells stand for a missing one."""
        shares, covered = self._shares(), self.coverage()[self.owners]
        self.filler = np.zeros(self.width)
        sums = sum(self.each_block(lambda rows, block: shares[rows] @ block))
        self.filler = sums / np.where(covered > 0, covered, 1)

    def losses(self, trained: bool = True) -> np.ndarray:
        """For each column, the share of its variance that the coordinates miss."""
        shares, pairs = self._shares(), zip(self.bases, self.table.columns, strict=True)
        return np.array([basis.loss(column, shares, trained) for basis, column in pairs])
