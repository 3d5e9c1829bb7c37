"""Find each value's place among rising thresholds."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import LANES, load, splat, store, where

#: Comparing lanes with every threshold beats a look-up until there are this many.
_MOST_COMPARED = 20
_STRIPS = 1 << 12  # on each side of zero
_MAGNITUDE = (1 << 63) - 1


class Guide(NamedTuple):
    """Thresholds, and how many lie below each strip: the floats that share their leading bits.

    Strips cover the magnitudes whose bits run from `least` to `most`; the outer ones take the rest.
    """

    thresholds: np.ndarray  # followed by two NaN
    below: np.ndarray
    least: int
    most: int
    shift: int

    @classmethod
    def to(cls, thresholds: np.ndarray) -> Guide:
        sizes = np.abs(thresholds).view(np.int64)
        normal = sizes[np.abs(thresholds) > 1e-300]
        least, most = (int(normal.min()), int(normal.max())) if len(normal) else (0, 0)
        shift = ((most - least) // _STRIPS).bit_length()
        steps = (sizes.clip(least, most) - least) >> shift
        strips = np.where(thresholds < 0, ~steps, steps) + _STRIPS
        below = np.bincount(strips + 1, minlength=2 * _STRIPS + 1).cumsum(dtype=np.uint32)
        return cls(np.append(thresholds, [np.nan, np.nan]), below, least, most, shift)


@kernel
def find_slots(values: np.ndarray, guide: Guide, slots: np.ndarray) -> None:
    """Count the thresholds at or below each value; NaN gets -1."""
    thresholds, below, least, most, shift = guide
    count = len(thresholds) - 2
    compared = len(values) // LANES * LANES if count <= _MOST_COMPARED else 0
    for row in range(0, compared, LANES):
        x, passed = load(values, row), splat(0.0)
        for k in range(count):
            passed = where(x >= thresholds[k], passed + 1.0, passed)
        store(slots, row, where(x == x, passed, -1.0))
    for row in range(compared, len(values)):
        value = np.float64(values[np.uint64(row)] + 0.0)  # -0.0 belongs with 0.0
        bits: Any = value.view(np.int64)
        step = (min(max(bits & _MAGNITUDE, least), most) - least) >> shift
        strip = (step ^ (bits >> 63)) + _STRIPS
        first, stop = np.int64(below[np.uint64(strip)]), np.int64(below[np.uint64(strip + 1)])
        while stop - first > 2:  # seldom
            middle = (first + stop) >> 1
            if thresholds[middle] <= value:
                first = middle + 1
            else:
                stop = middle
        passed_one = np.int64(thresholds[np.uint64(first)] <= value)
        passed_two = np.int64(thresholds[np.uint64(first + 1)] <= value)
        slots[np.uint64(row)] = first + passed_one + passed_two if value == value else -1
