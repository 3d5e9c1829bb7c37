"""Add up records by group and column: the one loop behind shared bins and categories."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.aggregate.states.tallies import count_record
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import prefetch

#: A record in one of these columns is a gap.
MISSING, REFUSED = -1, -2
_LOOKAHEAD = 48
#: A table of more numbers than this outgrows the cache, so its rows are fetched ahead.
_CACHED_CELLS = 1 << 17


class Places(NamedTuple):
    """Record `i` belongs at `[groups[i], columns[slots[i] - low]]`."""

    groups: np.ndarray
    slots: np.ndarray
    low: int
    columns: np.ndarray


@inlined
def _place(places: Places, row: int) -> tuple[Any, Any]:
    if row >= len(places.groups):
        return -1, MISSING
    slot = np.uint64(places.slots[np.uint64(row)] - places.low)
    return np.int64(places.groups[np.uint64(row)]), np.int64(places.columns[slot])


@kernel
def count_places(
    places: Places,
    weights: np.ndarray,
    table: np.ndarray,
    gaps: np.ndarray,
    values: np.ndarray | None,
    ranges: np.ndarray | None,
) -> int:
    """Returns how many records were `REFUSED`. `ranges` takes the least and the negated greatest
    of each group's `values`, in the same loop so that their waits for memory overlap.
    """
    refused = 0
    is_large = table.size > _CACHED_CELLS
    for first in range(0, len(places.groups), 4):
        if is_large:
            for step in range(4):
                group, column = _place(places, first + step + _LOOKAHEAD)
                prefetch(table, group * table.shape[1] + column)
                if ranges is not None:
                    prefetch(ranges, 2 * group)
        # Many virtual machines let no read pass an earlier write, so read four records first.
        four = (
            _place(places, first),
            _place(places, first + 1),
            _place(places, first + 2),
            _place(places, first + 3),
        )
        for step in range(4):
            row = np.uint64(first + step)
            group, column = four[step]
            if (group | column) < 0:
                count_record(gaps, group, weights, row)
                refused += (group >= 0) & (column == REFUSED)
                continue
            table[np.uint64(group), np.uint64(column)] += weights[row] if len(weights) else 1.0
            if values is not None and ranges is not None:
                value = values[row]
                least, negated = ranges[np.uint64(group), 0], ranges[np.uint64(group), 1]
                ranges[np.uint64(group), 0] = value if value < least else least
                ranges[np.uint64(group), 1] = -value if -value < negated else negated
    return refused
