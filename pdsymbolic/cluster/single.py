"""Single linkage by Sibson's SLINK (1973), which reads the matrix once, in order, and keeps it."""

from __future__ import annotations

import numpy as np

from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import load_one, maximum, minimum
from pdsymbolic.runtime.threads import spans

_PAIRS_PER_CALL = 1 << 23


def single_linkage(values: np.ndarray, size: int) -> np.ndarray | None:
    """The merges in scipy's format; None if heights tie, which leaves their order open."""
    pointers = np.arange(size, dtype=np.uint32)
    heights = np.full(size, np.inf)
    spare = np.empty(size)
    for start, stop in spans(size - 1, max(1, _PAIRS_PER_CALL // size))[::-1]:
        _add_rows(start, stop, read_only(values), pointers, heights, spare)
    order = np.argsort(heights)[:-1]
    if not np.diff(heights[order]).all():
        return None
    merges = np.ones((size - 1, 4))
    _list_merges(order, pointers, heights, np.arange(size), np.ones(size), merges)
    return merges


@kernel
def _add_rows(
    start: int,
    stop: int,
    values: np.ndarray,
    pointers: np.ndarray,
    heights: np.ndarray,
    least: np.ndarray,
) -> None:
    """Add rows from the last up. At its height, a row joins the cluster that its pointer leads."""
    size = len(heights)
    for row in range(stop - 1, start - 1, -1):
        given, later = values[row_start(row, size) + row + 1 :], least[row + 1 :]
        for k in range(len(later)):
            later[k] = given[k]
        for other in range(size - 1, row, -1):
            at = np.uint64(other)
            leader, height, gap = pointers[at], heights[at], least[at]
            least[leader] = minimum(least[leader], maximum(height, gap))
            if gap <= height:
                heights[at], pointers[at] = gap, row
        for other in range(row + 1, size):
            if load_one(heights, other) >= heights[load_one(pointers, other)]:
                pointers[other] = row


@kernel
def _list_merges(
    order: np.ndarray,
    pointers: np.ndarray,
    heights: np.ndarray,
    nodes: np.ndarray,
    sizes: np.ndarray,
    merges: np.ndarray,
) -> None:
    for step in range(len(order)):
        row, leader = order[step], pointers[order[step]]
        sizes[leader] += sizes[row]
        merges[step, 0] = min(nodes[row], nodes[leader])
        merges[step, 1] = max(nodes[row], nodes[leader])
        merges[step, 2], merges[step, 3] = heights[row], sizes[leader]
        nodes[leader] = len(nodes) + step
