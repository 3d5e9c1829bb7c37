"""A sample of rows that is the same in every run."""

from __future__ import annotations

import numpy as np


def at_most(count: int, rows: np.ndarray) -> np.ndarray:
    """The rising `rows`, or if there are more than `count`, a fixed sample of them in order."""
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))
