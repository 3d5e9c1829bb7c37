"""Where each histogram's records rank in the pool of its group of rows.

The ranks are read as normal scores, which makes skewed values as telling as normal ones. Every
figure is a mean over a cell's records, so it does not move when only their number does.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.stats.noise import pooled_grid

_MOST_BINS = 256
#: For cells with bins of their own: even steps, and ever finer ones in the tails.
_TAIL_LEVELS = np.array([0.0003, 0.001, 0.003, 0.007])
_LEVELS = np.concatenate([_TAIL_LEVELS, np.arange(1, 64) / 64, 1 - _TAIL_LEVELS[::-1]])


class PooledRanks:
    """Histograms on one grid, with the pool of each of their groups.

    `groups` numbers each row's group from 0. Rows weigh alike in a pool unless `weights` are given;
    a row of weight 0 is ranked among the others.

    Attributes
    ----------
    grid : the edges, of which the outer ones may be infinite
    pools : groups by bins, the share in each bin
    levels : groups by bins, the share below the middle of each bin
    scores : groups by bins, the normal score of that level
    """

    def __init__(self, cells: Any, groups: np.ndarray, weights: np.ndarray | None = None) -> None:
        from scipy.special import ndtri

        grid = cells.small_common_grid(_MOST_BINS)
        self.grid = pooled_grid(cells, _LEVELS, weights) if grid is None else grid
        self._masses = cells.masses_on(self.grid)
        self._groups = groups
        weights = np.ones(len(cells)) if weights is None else weights
        totals = ragged.group_matrix(groups, groups.max() + 1, weights) @ self._masses
        self.pools = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)
        self.levels = self.pools.cumsum(axis=1) - self.pools / 2
        self.scores = ndtri(self.levels.clip(1e-6, 1 - 1e-6))

    def means(self, *terms: np.ndarray) -> np.ndarray:
        """Terms by rows: each cell's mean of each term, which is given by group and bin.

        `means(scores, levels > 0.95)` gives the mean normal score and the share in the upper tail.
        A missing cell gets 0.
        """
        from scipy.sparse import bsr_array

        rows, bins = self._masses.shape
        by_group = np.stack(terms, axis=2, dtype=np.float64).reshape(-1, len(terms))
        if len(by_group) == bins:
            return by_group.T @ self._masses.T
        # Each row's masses are one block, under the bins of its group.
        blocks = self._masses[:, None], self._groups, np.arange(rows + 1)
        return np.ascontiguousarray((bsr_array(blocks, (rows, len(by_group))) @ by_group).T)
