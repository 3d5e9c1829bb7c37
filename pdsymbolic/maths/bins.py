"""The buffers behind a column of histograms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Bins(NamedTuple):
    """Row `i` has `probs[offsets[i]:offsets[i + 1]]` on the edges of grid number `grid[i]`.

    Rows share grids where they can. A missing row has no bins and grid -1.
    """

    offsets: np.ndarray
    probs: np.ndarray
    grid: np.ndarray
    grid_offsets: np.ndarray
    edges: np.ndarray
