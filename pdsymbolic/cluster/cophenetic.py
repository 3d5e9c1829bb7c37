"""How well a tree keeps the dissimilarities, without a second matrix for its heights."""

from __future__ import annotations

import numpy as np

from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

_PAIRS_PER_TASK = 1 << 22


def cophenetic_correlation(values: np.ndarray, merges: np.ndarray) -> float:
    """The correlation between condensed `values` and the heights at which their pairs join."""
    size, children, heights = len(merges) + 1, merges[:, :2].astype(np.uint64), merges[:, 2]
    if not np.ptp(values) or not np.ptp(heights):
        return float(not np.ptp(values) and not np.ptp(heights))
    pairs = np.append(np.ones(size), merges[:, 3])[children].prod(axis=1)
    heights = heights / heights.max()
    heights -= pairs @ heights / len(values)
    data = values, values.mean(dtype=np.float64), 1 / float(values.max()), children, heights

    def add_up(span: tuple[int, int]) -> tuple[float, float]:
        return _sums(*span, *data, np.empty(2 * size - 1, bool), np.empty(2 * size - 1))

    products, squares = np.sum(run_tasks(add_up, spans(size, 1 + _PAIRS_PER_TASK // size)), axis=0)
    return float(products / np.sqrt(squares * (pairs @ heights**2)))


@kernel
def _sums(
    start: int,
    stop: int,
    values: np.ndarray,
    mean: float,
    factor: float,
    children: np.ndarray,
    heights: np.ndarray,
    holds: np.ndarray,
    joins: np.ndarray,
) -> tuple[float, float]:
    """Over the pairs of some rows with later ones: centred value times height, and its square."""
    size, products, squares = len(heights) + 1, 0.0, 0.0
    for row in range(start, stop):
        holds[:size], holds[row] = False, True
        for merge in range(size - 1):
            holds[size + merge] = holds[children[merge, 0]] | holds[children[merge, 1]]
        # A node that does not hold the row joins it where its parent does.
        for merge in range(size - 2, -1, -1):
            height = heights[merge] if holds[size + merge] else joins[size + merge]
            joins[children[merge, 0]] = joins[children[merge, 1]] = height
        for other in range(row + 1, size):
            value = (values[row_start(row, size) + other] - mean) * factor
            products, squares = products + value * joins[other], squares + value * value
    return products, squares
