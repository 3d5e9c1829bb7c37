"""Number integers of any range. Unlike pandas' hash table, this stays fast beyond the cache."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import prefetch

_LOOKAHEAD = 32
_ROWS_PER_CALL = 1 << 20
_ODD = np.uint64(0x9E3779B97F4A7C15)


class IntegerCodes:
    """Codes in order of first appearance, over any number of batches."""

    def __init__(self) -> None:
        self._count = 0
        self._bits = 12
        self._table = np.zeros((1 << self._bits, 2), np.int64)
        self._distinct = np.empty(len(self._table) // 2, np.int64)

    @property
    def values(self) -> np.ndarray:
        """The value of each code."""
        return self._distinct[: self._count]

    def number(self, values: np.ndarray) -> np.ndarray:
        values = read_only(np.ascontiguousarray(values, np.int64))
        codes = np.empty(len(values), np.int32)
        row = 0
        while row < len(values):
            if self._count == len(self._distinct):
                self._grow()
            stop = min(len(values), row + _ROWS_PER_CALL)
            state = self._bits, self._table, self._count, self._distinct
            row, self._count = _probe(row, stop, values, *state, codes)
        return codes

    def _grow(self) -> None:
        known = self.values
        self._count = 0
        self._bits += 1
        self._table = np.zeros((1 << self._bits, 2), np.int64)
        self._distinct = np.empty(len(self._table) // 2, np.int64)
        self.number(known)


@inlined
def _slot(value: int, bits: int) -> int:
    mixed = np.uint64(value) * _ODD
    return np.int64((mixed ^ (mixed >> np.uint64(32))) * _ODD >> np.uint64(64 - bits))


@kernel
def _probe(
    row: int,
    stop: int,
    values: np.ndarray,
    bits: int,
    table: np.ndarray,
    count: int,
    distinct: np.ndarray,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Code rows until `stop`, or until the table is half full. Returns the row and code count.

    A slot holds a value and its code plus one.
    """
    while row < stop and count < len(distinct):
        if row and values[row] == values[row - 1]:  # as in the lines of one receipt
            codes[row] = codes[row - 1]
            row += 1
            continue
        prefetch(table, 2 * _slot(values[min(row + _LOOKAHEAD, stop - 1)], bits))
        slot = _slot(values[row], bits)
        while table[slot, 1] and table[slot, 0] != values[row]:
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot, 1]:
            distinct[count] = values[row]
            count += 1
            table[slot, 0] = values[row]
            table[slot, 1] = count
        codes[row] = table[slot, 1] - 1
        row += 1
    return row, count
