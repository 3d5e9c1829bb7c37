"""Divisive clustering by splinter groups, after Kim and Billard (2011)."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from pdsymbolic.cluster.divisive import DivisiveTree, Split
from pdsymbolic.cluster.space import Space
from pdsymbolic.dissimilarity.condensed import entry
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

_PAIRS_PER_CALL = 1 << 23


class PolytheticTree(DivisiveTree):
    def _new_splitter(self) -> Any:
        return partial(_splinter, self._space.matrix().condensed(), self._space)


def _splinter(values: np.ndarray, space: Space, rows: np.ndarray) -> Split | None:
    """The leaf's most remote row starts a group, and others follow while inertia falls."""
    weights, step = space.weights[rows], max(1, _PAIRS_PER_CALL // len(rows))

    def add_up(span: tuple[int, int]) -> np.ndarray:
        sums = np.zeros((2, len(rows)))
        _sum_pairs(*span, values, len(space), rows, weights, sums)
        return sums

    plain, squared = np.sum(run_tasks(add_up, spans(len(rows), step)), axis=0)
    copy = min(1 / space.weight_unit, space.weights.min())  # the weight of one repeat of a row
    remoteness = plain / max(weights.sum() - copy, copy)
    if not remoteness.any():
        return None
    # For those who stay and those who leave: each row's Σ w d² to them, their Σ w w d², their mass.
    links, moved = np.array([squared, np.zeros(len(rows))]), np.zeros(len(rows), bool)
    totals = np.array([[weights @ squared / 2, weights.sum()], [0.0, 0.0]])
    before, mover = totals[0, 0] / totals[0, 1], int(remoteness.argmax())
    while mover >= 0:
        mover = _move(mover, step, values, len(space), rows, weights, copy, links, totals, moved)
    drop = before - (totals[:, 0] / totals[:, 1]).sum()
    return Split(float(remoteness.max()), max(float(drop), 0.0), moved)


@kernel
def _sum_pairs(
    start: int,
    stop: int,
    values: np.ndarray,
    size: int,
    rows: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in range(start, stop):
        plain = squared = 0.0
        for j in range(np.uint64(i + 1), np.uint64(len(rows))):
            distance = entry(values, size, rows[i], rows[j])
            plain, squared = plain + weights[j] * distance, squared + weights[j] * distance**2
            sums[0, j] += weights[i] * distance
            sums[1, j] += weights[i] * distance**2
        sums[0, i] += plain
        sums[1, i] += squared


@kernel
def _move(
    mover: int,
    most: int,
    values: np.ndarray,
    size: int,
    rows: np.ndarray,
    weights: np.ndarray,
    copy: float,
    links: np.ndarray,
    totals: np.ndarray,
    moved: np.ndarray,
) -> int:
    """Move `mover`, then the best others, `most` in all. Returns the next to move, or -1.

    The best row is that of which one `copy` lowers inertia most.
    """
    for _ in range(most):
        weight, moved[mover] = weights[mover], True
        totals[0, 0], totals[0, 1] = totals[0, 0] - weight * links[0, mover], totals[0, 1] - weight
        totals[1, 0], totals[1, 1] = totals[1, 0] + weight * links[1, mover], totals[1, 1] + weight
        staying = 0
        for i in range(len(rows)):
            if not moved[i]:
                link = weight * entry(values, size, rows[mover], rows[i]) ** 2
                links[0, i], links[1, i] = links[0, i] - link, links[1, i] + link
                staying += 1
        stay, leave = totals[0, 0] / totals[0, 1], totals[1, 0] / totals[1, 1]
        least, mover = -1e-12 * (stay + leave) / (totals[0, 1] + totals[1, 1]), -1
        for i in range(len(rows) if staying > 1 else 0):
            saved = (links[0, i] - stay) / (totals[0, 1] - copy)
            change = (links[1, i] - leave) / (totals[1, 1] + copy) - saved
            if not moved[i] and change < least:
                least, mover = change, i
        if mover < 0:
            break
    return mover
