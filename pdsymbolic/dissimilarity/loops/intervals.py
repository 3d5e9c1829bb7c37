"""Formulas on the bounds of two intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params, compiled, lane_loop, places
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import LANES, Real, load, load_one, maximum, minimum, to_blocks
from pdsymbolic.table.columns import Column


class IntervalFormula:
    """Runs `formula(a, b, params)`, where `a` and `b` are (lower, upper) pairs."""

    def __init__(self, formula: Kernel) -> None:
        @inlined
        def bounds(blocks: np.ndarray, params: Params, row: int, first: int) -> Real:
            a, b = places(blocks, row, first)
            left = load_one(blocks, a), load_one(blocks, a + LANES)
            return formula(left, (load(blocks, b), load(blocks, b + LANES)), params)

        self._loop = lane_loop(bounds)

    def __call__(self, column: Column, *params: float) -> Comparison:
        return compiled(self._loop, to_blocks(column.bounds()), params, 1.0)


@inlined
def sizes(a: Any, b: Any) -> tuple[Real, Real, Real, Real]:
    """The widths of two intervals, of their overlap, and of their hull."""
    meet = maximum(minimum(a[1], b[1]) - maximum(a[0], b[0]), 0.0)
    return a[1] - a[0], b[1] - b[0], meet, maximum(a[1], b[1]) - minimum(a[0], b[0])
