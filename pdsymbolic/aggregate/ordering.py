"""Bring the records of each group together, in linear time."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths.ragged import offsets_of, read_only
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans, thread_count

_LEAST_ROWS = 1 << 18


def order_by(
    codes: np.ndarray, count: int, rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their codes, and where each of `count` codes starts among them.

    Rows with a negative code are left out. Ties keep their order, or that in `rows`.
    """
    codes = read_only(np.asarray(codes if rows is None else codes[rows], np.int32))
    # Each thread has a count for every code, which pays only if it has many more rows.
    share = max(_LEAST_ROWS, 2 * count, -(-len(codes) // thread_count()))
    parts = spans(len(codes), share)
    cursors = np.zeros((len(parts) + 1, count), np.int64)
    run_tasks(lambda k: _count_codes(*parts[k], codes, cursors[k + 1]), range(len(parts)))
    offsets = offsets_of(cursors.sum(axis=0))
    cursors[0] = offsets[:-1]
    for k in range(1, len(parts)):
        cursors[k] += cursors[k - 1]
    order = np.empty(offsets[-1], np.int64)
    run_tasks(lambda k: _place_rows(*parts[k], codes, cursors[k], order), range(len(parts)))
    return order if rows is None else rows[order], offsets


@kernel
def _count_codes(start: int, stop: int, codes: np.ndarray, sizes: np.ndarray) -> None:
    for code in codes[start:stop]:
        if code >= 0:
            sizes[np.uint64(code)] += 1


@kernel
def _place_rows(
    start: int, stop: int, codes: np.ndarray, cursors: np.ndarray, order: np.ndarray
) -> None:
    for row in range(start, stop):
        if codes[row] >= 0:
            code = np.uint64(codes[row])
            order[np.uint64(cursors[code])] = row
            cursors[code] += 1
