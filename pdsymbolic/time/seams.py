"""Where tables on different bins meet, only what the bins prove counts as a difference."""

from __future__ import annotations

import numpy as np

from pdsymbolic.stats.noise import filled_counts
from pdsymbolic.table import Column

#: With less of a gap proven, coarse bins raise false alarms; with more, fine ones hide incidents.
_MOSTLY = 0.8


def proven_log_p(column: Column, before: np.ndarray, after: np.ndarray) -> float:
    """The log p-value of Kolmogorov and Smirnov's test between two sets of rows, on the least gap
    that their bins allow. It is -inf without a seam, and where the bins prove most of the gap.

    Cells that each have their own bins show no seam, as that noise is part of their history.
    """
    rows = np.append(before, after)
    rows = rows[column.cells.bins.grid[rows] >= 0]
    seams = np.flatnonzero(np.diff(column.cells.bins.grid[rows]))
    later = np.isin(rows, after)
    if not 0 < len(seams) <= len(rows) / 2 or later.all() or not later.any():
        return -np.inf
    column = column.take(rows)
    cuts = np.unique(column.cells[np.append(seams, -1)].cell_cuts())
    least, most = column.cells.cdf_bounds(cuts)
    counts = filled_counts(column)
    # Without counts, the shares are taken to be exact but for rounding.
    counts = np.full(len(rows), 1e6) if counts is None else counts
    sides = np.array([~later, later]) * counts
    sizes = sides.sum(axis=1)
    weights = sides / sizes[:, None]
    proven = max((weights @ least - weights[::-1] @ most).max(), 0)
    apparent = abs((weights[0] - weights[1]) @ column.cells.cdf_at(cuts)).max()
    if proven > _MOSTLY * apparent:
        return -np.inf
    return min(np.log(2) - 2 * proven**2 / (1 / sizes).sum(), 0.0)
