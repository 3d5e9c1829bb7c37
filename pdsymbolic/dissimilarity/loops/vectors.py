"""Formulas that sum over the entries of two vectors: categories, shared bins or coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import CategoryArray
from pdsymbolic.dissimilarity.loops.tiles import (
    Comparison,
    Params,
    compiled,
    lane_loop,
    pair_loop,
    places,
    presence,
)
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    fma,
    load,
    load_one,
    padded,
    splat,
    to_blocks,
    where,
)

#: A faster layout is used only while it stays under this many numbers.
MOST_DENSE_VALUES = 1 << 25

_ALWAYS_DENSE = 32
_MERGE_COST = 4.0  # nanoseconds an entry


class VectorFormula:
    """Runs `totals = step(totals, a, b, weight, params)` over entries, from three zeros, and then
    `finish(totals, size_a, size_b, params)`. Entries that are zero in both may be skipped.
    """

    def __init__(self, step: Kernel, finish: Kernel, cost: float = 0.04) -> None:
        @inlined
        def dense(data: Any, params: Params, row: int, first: int) -> Real:
            blocks, weights, sizes = data
            a, b = places(blocks, row, first)
            totals = splat(0.0), splat(0.0), splat(0.0)
            for k in range(blocks.shape[1]):
                left, right = load_one(blocks, a + k * LANES), load(blocks, b + k * LANES)
                totals = step(totals, left, right, load_one(weights, k), params)
            return finish(totals, load_one(sizes, row), load(sizes, first), params)

        @inlined
        def sparse(data: Any, params: Params, row: int, other: int) -> float:
            offsets, codes, values, sizes = data
            a, a_stop = offsets[row], offsets[row + 1]
            b, b_stop = offsets[other], offsets[other + 1]
            totals = 0.0, 0.0, 0.0
            while (a < a_stop) | (b < b_stop):
                a_code = load_one(codes, a) if a < a_stop else 1 << 31
                b_code = load_one(codes, b) if b < b_stop else 1 << 31
                left = load_one(values, a) * (a_code <= b_code)
                right = load_one(values, b) * (b_code <= a_code)
                totals = step(totals, left, right, 1.0, params)
                a, b = a + (a_code <= b_code), b + (b_code <= a_code)
            return finish(totals, sizes[row], sizes[other], params)

        self._dense, self._sparse, self._cost = lane_loop(dense), pair_loop(sparse), cost

    def on_matrix(
        self,
        matrix: np.ndarray,
        *params: float,
        weights: np.ndarray | None = None,
        sizes: np.ndarray | None = None,
    ) -> Comparison:
        """Compare the rows of a matrix. Weights and sizes are 1 unless given."""
        rows, width = matrix.shape
        data = (
            to_blocks(matrix),
            np.ones(width) if weights is None else weights,
            np.ones(padded(rows)) if sizes is None else presence(sizes),
        )
        return compiled(self._dense, data, params, 0.5 + self._cost * width)

    def on_categories(self, cells: CategoryArray, *params: float, values: Any = None) -> Comparison:
        """Compare cells by one value an entry: by default a share, or 1 for a member of a set."""
        cells = cells.compact()
        rows, width, lengths = len(cells), len(cells.categories), np.diff(cells.offsets)
        sizes = lengths.astype(float) if cells.kind == "set" else np.ones(rows)
        values = cells.masses() if values is None else values
        if width > 8 and ((lengths == 1) | cells.isna()).all() and not np.ptp(values):
            # Cells of one category each are either equal or a fixed distance apart.
            pair = self.on_matrix(np.eye(2) * values[0], *params)
            apart = pair.values(presence(np.ones(2)), np.arange(1), 0, 2)[0, 1]
            return unequal(ragged.reduce_rows(np.add, cells.offsets, cells.codes, 0), apart)
        merge_cost = (_MERGE_COST + 8 * self._cost) * 2 * len(values) / max(rows, 1)
        dense_is_quicker = width * self._cost < merge_cost and rows * width <= MOST_DENSE_VALUES
        if width <= _ALWAYS_DENSE or rows * width <= 3 * len(values) or dense_is_quicker:
            return self.on_matrix(cells.dense(values), *params, sizes=sizes)
        data = cells.offsets, cells.codes, np.append(values, 0.0), sizes
        return compiled(self._sparse, data, params, merge_cost)


@inlined
def absolute_difference(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return totals[0] + abs(a - b), totals[1], totals[2]


@inlined
def squared_difference(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return fma(a - b, a - b, totals[0]), totals[1], totals[2]


@inlined
def total(totals: Any, a: Any, b: Any, params: Params) -> Real:
    return totals[0]


@inlined
def _differing(codes: np.ndarray, params: Params, row: int, first: int) -> Real:
    return where(load(codes, first) == load_one(codes, row), 0.0, params[0])


CITY_BLOCK = VectorFormula(absolute_difference, total)
SQUARED_EUCLIDEAN = VectorFormula(squared_difference, total)
_UNEQUAL = lane_loop(_differing)


def unequal(codes: np.ndarray, apart: float = 1.0) -> Comparison:
    """Zero between equal codes and `apart` between others."""
    return compiled(_UNEQUAL, presence(codes), (apart,), 0.3)
