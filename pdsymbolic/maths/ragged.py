"""Rows of varying length, stored as flat values and offsets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.threads import run_rows

_EPSILON = float(np.finfo(float).eps)


def owned(values: object, dtype: type = np.float64) -> np.ndarray:
    """A contiguous copy that no caller can change."""
    return np.array(values, dtype=dtype, order="C")


def read_only(values: np.ndarray) -> np.ndarray:
    view = values.view()
    view.flags.writeable = False
    return view


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def even_offsets(rows: int, length: int) -> np.ndarray:
    return np.arange(0, rows * length + 1, length) if length else np.zeros(rows + 1, np.int64)


def row_of(offsets: np.ndarray) -> np.ndarray:
    """The row of each value."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def reduce_rows(
    ufunc: np.ufunc, offsets: np.ndarray, values: np.ndarray, empty: object
) -> np.ndarray:
    """Reduce each row; a row with no values gives `empty`."""
    filled = offsets[1:] > offsets[:-1]
    out = np.full(len(filled), empty, values.dtype)
    out[filled] = ufunc.reduceat(values, offsets[:-1][filled])
    return out


def any_in_row(offsets: np.ndarray, flags: np.ndarray) -> np.ndarray:
    return reduce_rows(np.logical_or, offsets, flags, False)


def keep(offsets: np.ndarray, kept: np.ndarray, *values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Offsets and values of only the entries where `kept` holds."""
    if kept.all():
        return offsets, *values
    return offsets_of(kept)[offsets], *(part[kept] for part in values)


def concat_offsets(parts: Sequence[np.ndarray]) -> np.ndarray:
    out = np.zeros(sum(len(part) - 1 for part in parts) + 1, np.int64)
    row = 0
    for part in parts:
        np.add(part[1:], out[row], out=out[row + 1 : row + len(part)])
        row += len(part) - 1
    return out


def take(
    offsets: np.ndarray, rows: np.ndarray | slice, *values: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Offsets and values of some rows: a plain slice, or positions with -1 for an empty row."""
    if isinstance(rows, slice):
        inner = offsets[rows.start : rows.stop + 1]
        return inner - inner[0], *(part[inner[0] : inner[-1]] for part in values)
    starts = offsets[rows]
    taken = offsets_of(np.where(rows < 0, 0, offsets[rows + 1] - starts))
    outs = [np.empty(taken[-1], part.dtype) for part in values]
    for part, out in zip(values, outs, strict=True):
        run_rows(_copy_rows, len(rows), starts, part, taken, out)
    return taken, *outs


@kernel
def _copy_rows(
    start: int,
    stop: int,
    starts: np.ndarray,
    values: np.ndarray,
    taken: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        shift = starts[row] - taken[row]
        for entry in range(taken[row], taken[row + 1]):
            out[np.uint64(entry)] = values[np.uint64(entry + shift)]


def reverse_rows(offsets: np.ndarray, values: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """A copy of the values in which each flagged row runs backwards."""
    sizes = np.diff(offsets)
    places = np.arange(len(values))
    mirrored = np.repeat(offsets[:-1] + offsets[1:] - 1, sizes) - places
    return values[np.where(np.repeat(flags, sizes), mirrored, places)]


@kernel
def level_dips(offsets: np.ndarray, values: np.ndarray) -> None:
    """Raise each value, in place, to the highest before it in its row. This undoes rounding."""
    for row in range(len(offsets) - 1):
        for entry in range(offsets[row] + 1, offsets[row + 1]):
            if values[entry] < values[entry - 1]:
                values[entry] = values[entry - 1]


def nonzeros(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, columns and values of a matrix's entries that are not zero."""
    matrix = read_only(np.ascontiguousarray(matrix, np.float64))
    room = int(np.count_nonzero(matrix))
    offsets = np.zeros(len(matrix) + 1, np.int64)
    columns = np.empty(room + 1, np.int32)
    values = np.empty(room + 1)
    _list_nonzeros(matrix, offsets, columns, values)
    return offsets, columns[:room], values[:room]


@kernel
def _list_nonzeros(
    matrix: np.ndarray, offsets: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    entry = np.uint64(0)
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):  # a zero is overwritten, which spares a branch
            columns[entry], values[entry] = column, matrix[row, column]
            entry += np.uint64(matrix[row, column] != 0)
        offsets[row + 1] = entry


def scale_to_one(offsets: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Scale each row in place to sum to one, and tell which rows have any mass.

    A row that is all NaN counts as empty.
    """
    totals = np.empty(len(offsets) - 1)
    run_rows(_scale_rows, len(totals), offsets, masses, totals)
    reject_rows(totals < 0, "a negative mass", "masses are counts or shares, 0 or more")
    reject_rows(
        ~np.isfinite(totals), "a missing or infinite mass", "use 0 where nothing was counted"
    )
    return totals > 0


@kernel
def _scale_rows(
    start: int, stop: int, offsets: np.ndarray, masses: np.ndarray, totals: np.ndarray
) -> None:
    for row in range(start, stop):
        cell = masses[offsets[row] : offsets[row + 1]]
        total, negative, known = 0.0, False, False
        for k in range(len(cell)):
            total += cell[k]
            negative |= cell[k] < 0
            known |= cell[k] == cell[k]
        totals[row] = -1.0 if negative else total if known else 0.0
        # Leaving a sum within rounding of one alone makes scaling twice the same as scaling once.
        divisor = total if total > 0 and abs(total - 1) > 2 * _EPSILON * len(cell) else 1.0
        for k in range(len(cell)):
            cell[k] = cell[k] / divisor + 0.0  # adding zero turns -0.0 into 0.0


def digest(offsets: np.ndarray, words: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
    """Two 64-bit hashes a row of its 8-byte words, each tied to its key or else its place."""
    out = np.empty((len(offsets) - 1, 2), np.uint64)
    keys = np.empty(0, np.uint64) if keys is None else keys
    run_rows(_digest_rows, len(out), offsets, words.view(np.uint64), keys, out)
    return out


@inlined
def scramble(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _digest_rows(
    start: int, stop: int, offsets: np.ndarray, words: np.ndarray, keys: np.ndarray, out: np.ndarray
) -> None:
    for row in range(start, stop):
        first = second = np.uint64(0)
        for entry in range(offsets[row], offsets[row + 1]):
            key = scramble(keys[entry] if len(keys) else np.uint64(entry - offsets[row] + 1))
            mixed = scramble((words[entry] ^ key) + np.uint64(0x9E3779B97F4A7C15))
            first += mixed
            second += scramble(mixed + key)
        out[row, 0], out[row, 1] = first, second


def group_matrix(groups: np.ndarray, count: int, weights: np.ndarray) -> Any:
    """A sparse matrix whose product with rows of numbers is their weighted sum by group."""
    from scipy.sparse import csc_array

    return csc_array((weights, groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))
