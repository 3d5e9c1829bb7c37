"""Bring the records of each group together, in linear time."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths.ragged import offsets_of, read_only
from pdsymbolic.runtime.kernels import kernel


def order_by(
    codes: np.ndarray, count: int, rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their codes, and where each of `count` codes starts among them.

    Rows with a negative code are left out. Ties keep their order, or that in `rows`.
    """
    codes = read_only(np.asarray(codes if rows is None else codes[rows], np.int32))
    sizes = np.zeros(count, np.int64)
    _count_codes(codes, sizes)
    offsets = offsets_of(sizes)
    order = np.empty(offsets[-1], np.int64)
    _place_rows(codes, offsets[:-1].copy(), order)
    return order if rows is None else rows[order], offsets


@kernel
def _count_codes(codes: np.ndarray, sizes: np.ndarray) -> None:
    for code in codes:
        if code >= 0:
            sizes[np.uint64(code)] += 1


@kernel
def _place_rows(codes: np.ndarray, cursors: np.ndarray, order: np.ndarray) -> None:
    for row in range(len(codes)):
        if codes[row] >= 0:
            code = np.uint64(codes[row])
            order[np.uint64(cursors[code])] = row
            cursors[code] += 1
