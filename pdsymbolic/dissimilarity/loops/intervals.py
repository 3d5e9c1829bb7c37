"""Formulas on the bounds of two intervals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params, compiled, lane_loop, places
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import LANES, Real, load, load_one, maximum, minimum, to_blocks
from pdsymbolic.table.columns import Column


class IntervalEnds(NamedTuple):
    lower: Real
    upper: Real


class IntervalFormula:
    """Runs `formula(a, b, params)`, where `a` and `b` are `IntervalEnds`."""

    def __init__(self, formula: Kernel) -> None:
        @inlined
        def bounds(blocks: np.ndarray, params: Params, row: int, first: int) -> Real:
            a, b = places(blocks, row, first)
            left = IntervalEnds(load_one(blocks, a), load_one(blocks, a + LANES))
            return formula(left, IntervalEnds(load(blocks, b), load(blocks, b + LANES)), params)

        self._loop = lane_loop(bounds)

    def __call__(self, column: Column, *params: float) -> Comparison:
        return compiled(self._loop, to_blocks(column.bounds()), params, 1.0)


@inlined
def sizes(a: IntervalEnds, b: IntervalEnds) -> tuple[Real, Real, Real, Real]:
    """The widths of two intervals, of their overlap, and of their hull."""
    meet = maximum(minimum(a.upper, b.upper) - maximum(a.lower, b.lower), 0.0)
    join = maximum(a.upper, b.upper) - minimum(a.lower, b.lower)
    return a.upper - a.lower, b.upper - b.lower, meet, join
