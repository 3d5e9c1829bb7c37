"""Trees built from the root down, and only as far as they are asked to go."""

from __future__ import annotations

import heapq
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.tree import Tree

_MOST_DRAWN_ROWS, _DRAWN_LEAVES = 120, 30


class Split(NamedTuple):
    """How to divide a leaf. `second` marks its rows that go to the second child."""

    priority: float
    height: float
    second: np.ndarray
    question: Any = None


class Branching(NamedTuple):
    """Split number `s` turns `parent` into the nodes `2s + 1` and `2s + 2`."""

    parent: int
    height: float
    question: Any


class DivisiveTree(Tree):
    """Always splits the leaf whose proposed split has the highest priority."""

    def __init__(self, space: Space, method: str) -> None:
        super().__init__(space, method)
        self._order = np.arange(len(space))  # each node's rows are a run of it
        self._runs = [(0, len(space))]
        self._branchings: list[Branching] = []
        self._waiting: list[tuple[float, int, Split]] = []
        self._examined = 0
        self._splitter: Any = self._new_splitter()

    def _new_splitter(self) -> Any:
        """A function from a leaf's rows to its Split, or to None if it cannot be divided."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_splitter": None}  # it holds a matrix, and can be made again

    def _propose(self, node: int) -> None:
        rows = self._order[slice(*self._runs[node])]
        if len(rows) > 1:
            self._splitter = self._splitter or self._new_splitter()
            # Rows that nothing tells apart are halved last, so that the tree is complete.
            split = self._splitter(rows) or Split(-1.0, 0.0, np.arange(len(rows)) >= len(rows) / 2)
            heapq.heappush(self._waiting, (-split.priority, node, split))

    def _grow(self, k: int) -> list[Branching]:
        """The splits that make `k` clusters."""
        while len(self._branchings) < k - 1:
            while self._examined < len(self._runs):
                self._propose(self._examined)
                self._examined += 1
            _, node, split = heapq.heappop(self._waiting)
            start, stop = self._runs[node]
            rows, middle = self._order[start:stop], stop - int(split.second.sum())
            rows[:] = np.append(rows[~split.second], rows[split.second])
            self._runs += [(start, middle), (middle, stop)]
            self._branchings.append(
                Branching(node, split.height * self._space.weight_unit, split.question)
            )
        return self._branchings[: k - 1]

    def _leaves(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster, and each cluster's node."""
        leaves = np.setdiff1d(
            np.arange(2 * k - 1), [branching.parent for branching in self._grow(k)]
        )
        nodes = np.empty(len(self._order), np.int64)
        for leaf in leaves:
            nodes[self._order[slice(*self._runs[leaf])]] = leaf
        return pd.factorize(nodes)

    def _labels(self, k: int) -> np.ndarray:
        return self._leaves(k)[0]

    def _top_heights(self, count: int) -> np.ndarray:
        return np.array([branching.height for branching in self._grow(count + 1)])

    def _top_merges(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The children and heights of the tree above `k` clusters, and each row's cluster."""
        labels, leaves = self._leaves(k)
        names = np.empty(2 * k - 1)
        names[leaves] = np.arange(k)
        names[[branching.parent for branching in self._grow(k)]] = 2 * k - 2 - np.arange(k - 1)
        return np.column_stack([names[1:].reshape(-1, 2), self._top_heights(k - 1)])[::-1], labels

    def _drawn_merges(self, k: int) -> tuple[np.ndarray, np.ndarray | None]:
        whole = len(self.index) <= _MOST_DRAWN_ROWS
        return super()._drawn_merges(k) if whole else self._top_merges(max(k, _DRAWN_LEAVES))

    def _merges(self) -> np.ndarray:
        size = len(self._order)
        heights = self._top_heights(size - 1)
        self._splitter = None
        starts, stops = np.array(self._runs).T
        parents = np.array([branching.parent for branching in self._branchings], np.int64)
        names = self._order[starts]
        names[parents] = 2 * size - 2 - np.arange(size - 1)
        children = np.sort(names[1:].reshape(-1, 2), axis=1)
        return np.column_stack([children, heights, (stops - starts)[parents]])[::-1].astype(float)
