"""The kernel that adds weights to a table of groups by bins or categories."""

from __future__ import annotations

import numpy as np

from pdsymbolic.aggregate.states.tallies import count_record
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import prefetch

_LOOKAHEAD = 48
_CACHED_CELLS = 1 << 17


@kernel
def count_slots(
    codes: np.ndarray,
    low: int,
    columns: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Add each weight at `[group, columns[code - low]]`.

    A negative column makes the record a gap. Returns how many records had column -2.
    """
    refused = 0
    width = table.shape[1]
    ahead = len(codes) - _LOOKAHEAD if table.size > _CACHED_CELLS else 0
    for row in range(len(codes)):
        if row < ahead:
            later = np.uint64(row + _LOOKAHEAD)
            prefetch(table, groups[later] * width + columns[np.uint64(codes[later] - low)])
        group, column = groups[row], columns[np.uint64(codes[row] - low)]
        if (group | column) >= 0:
            table[np.uint64(group), np.uint64(column)] += weights[row] if len(weights) else 1.0
        else:
            count_record(gaps, group, weights, row)
            refused += (group >= 0) & (column == -2)
    return refused
