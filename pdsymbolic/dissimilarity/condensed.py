"""Between the condensed form of a matrix and its rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.runtime.errors import choose
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import load_one
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans

_BAND = 64


def gather(values: np.ndarray, size: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The matrix between two lists of positions."""
    what = f"a table of {len(rows):,} by {len(columns):,} dissimilarities"
    require_memory(len(rows) * len(columns) * values.itemsize, what, "use the condensed form")
    out = np.empty((len(rows), len(columns)), values.dtype)
    rows, columns = rows.astype(np.int64), columns.astype(np.int64)
    bands = [slice(*span) for span in spans(len(rows), _BAND)]
    run_tasks(lambda band: gather_into(values, size, rows[band], columns, out[band]), bands)
    return out


@kernel
def gather_into(
    values: np.ndarray, size: int, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    # In square patches, because below the diagonal a row of the matrix is a column of the storage.
    for first in range(0, len(columns), _BAND):
        for i in range(len(rows)):
            for j in range(first, min(first + _BAND, len(columns))):
                out[i, np.uint64(j)] = entry(values, size, rows[i], columns[np.uint64(j)])


@inlined
def entry(values: np.ndarray, size: int, a: int, b: int) -> float:
    if a == b:
        return 0.0
    return load_one(values, row_start(a, size) + b if a < b else row_start(b, size) + a)


def to_square(values: np.ndarray, size: int) -> np.ndarray:
    return gather(values, size, np.arange(size), np.arange(size))


def condense(square: np.ndarray, symmetrize: bool | str) -> np.ndarray:
    """Check a square matrix, and keep each pair once."""
    from scipy.spatial.distance import squareform

    if square.ndim != 2 or square.shape[0] != square.shape[1]:
        raise ValueError(f"expected a square or condensed matrix; got the shape {square.shape}")
    rounding = 1e3 * np.finfo(square.dtype).eps * square.max(initial=0)
    if (square.diagonal() > rounding).any():
        raise ValueError("the diagonal is not zero; for similarities, pass 1 - values")
    if len(square) < 2:
        return np.empty(0, square.dtype)
    upper, lower = (squareform(half, checks=False) for half in (square, square.T))
    if symmetrize:
        how = "mean" if symmetrize is True else choose("symmetrize", symmetrize, _RECONCILERS)
        return _RECONCILERS[how](upper, lower)
    if (abs(upper - lower) > rounding).any():
        i, j = np.unravel_index(abs(square - square.T).argmax(), square.shape)
        raise ValueError(
            f"the matrix is not symmetric: [{i}, {j}] is {square[i, j]:g} but [{j}, {i}] is "
            f"{square[j, i]:g}; pass symmetrize=True to average them"
        )
    return upper


_RECONCILERS: dict[str, Any] = {
    "mean": lambda a, b: a / 2 + b / 2,
    "min": np.minimum,
    "max": np.maximum,
}
