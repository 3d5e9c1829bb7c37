"""Formulas that sum over the entries of two vectors: categories, shared bins or coordinates."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.arrays import CategoryArray
from pdsymbolic.dissimilarity.loops.tiles import (
    Comparison,
    Params,
    add_to_tile,
    as_params,
    compiled,
    lane_loop,
    pair_loop,
    places,
    presence,
)
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import Kernel, inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    fma,
    load,
    load_one,
    padded,
    splat,
    store,
    to_blocks,
    where,
)

#: A faster layout is used only while it stays under this many numbers.
MOST_DENSE_VALUES = 1 << 25

_ALWAYS_DENSE = 32
_MERGE_COST = 4.0  # nanoseconds an entry


class _Sparse(NamedTuple):
    offsets: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    sizes: np.ndarray


class _Holders(NamedTuple):
    """The rising `rows` that have each category, and each row's total against an empty cell."""

    offsets: np.ndarray
    rows: np.ndarray
    alone: np.ndarray


class VectorFormula:
    """Runs `totals = step(totals, a, b, weight, params)` over entries, from three zeros, and then
    `finish(totals, size_a, size_b, params)`. Entries that are zero in both may be skipped.

    An `additive` step adds to the first total only, and is symmetric in `a` and `b`.
    """

    def __init__(
        self, step: Kernel, finish: Kernel, cost: float = 0.04, additive: bool = True
    ) -> None:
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
        def merge(cells: _Sparse, a: int, a_stop: int, b: int, b_stop: int, params: Params) -> Any:
            totals = 0.0, 0.0, 0.0
            while (a < a_stop) | (b < b_stop):
                a_code = load_one(cells.codes, a) if a < a_stop else 1 << 31
                b_code = load_one(cells.codes, b) if b < b_stop else 1 << 31
                left = load_one(cells.values, a) * (a_code <= b_code)
                right = load_one(cells.values, b) * (b_code <= a_code)
                totals = step(totals, left, right, 1.0, params)
                a, b = a + (a_code <= b_code), b + (b_code <= a_code)
            return totals

        @inlined
        def sparse(cells: _Sparse, params: Params, row: int, other: int) -> float:
            at, sizes = cells.offsets, cells.sizes
            totals = merge(cells, at[row], at[row + 1], at[other], at[other + 1], params)
            return finish(totals, sizes[row], sizes[other], params)

        @kernel
        def sum_alone(cells: _Sparse, params: Params, out: np.ndarray) -> None:
            for row in range(len(cells.offsets) - 1):
                out[row] = merge(cells, cells.offsets[row], cells.offsets[row + 1], 0, 0, params)[0]

        @kernel
        def indexed(
            cells: _Sparse,
            holders: _Holders,
            params: Params,
            spare: np.ndarray,
            present: np.ndarray,
            factor: float,
            power: int,
            rows: np.ndarray,
            start: int,
            stop: int,
            tile: np.ndarray,
        ) -> None:
            """Most pairs share no category, and their total is that of each cell alone."""
            for k in range(len(rows)):
                row = rows[k]
                if present[row] == 0:
                    continue
                for first in range(start, stop, LANES):
                    totals = load(holders.alone, first) + holders.alone[row], splat(0.0), splat(0.0)
                    value = finish(totals, cells.sizes[row], load(cells.sizes, first), params)
                    store(spare, first - start, value)
                for entry in range(cells.offsets[row], cells.offsets[row + 1]):
                    code = cells.codes[entry]
                    having = holders.rows[holders.offsets[code] : holders.offsets[code + 1]]
                    place = _first_from(having, start)
                    while place < len(having) and having[place] < stop:
                        spare[having[place] - start] = sparse(cells, params, row, having[place])
                        place += 1
                for first in range(start, stop, LANES):
                    value = where(load(present, first) > 0, load(spare, first - start), 0.0)
                    add_to_tile(tile, k, first - start, value * factor, power)

        self._dense, self._sparse, self._cost = lane_loop(dense), pair_loop(sparse), cost
        self._sum_alone, self._indexed = sum_alone, indexed if additive else None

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
        data = _Sparse(cells.offsets, cells.codes, np.append(values, 0.0), presence(sizes))
        counts = np.bincount(cells.codes, minlength=width)
        meetings = counts @ counts / rows**2  # categories that a pair shares, on average
        if self._indexed is None or meetings > 0.5:
            return compiled(self._sparse, data, params, merge_cost)
        loop, given, alone = self._indexed, as_params(params), np.zeros(padded(rows))
        self._sum_alone(data, given, alone)
        owners = ragged.row_of(cells.offsets)[np.argsort(cells.codes, kind="stable")]
        holders = _Holders(ragged.offsets_of(counts), owners, alone)
        return Comparison(
            lambda *args: loop(data, holders, given, np.empty(args[-1].shape[1]), *args),
            1 + float(meetings) * merge_cost,
        )


@inlined
def _first_from(rising: np.ndarray, least: int) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rising[middle] < least else (low, middle)
    return low


@inlined
def absolute_difference(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return totals[0] + abs(a - b), totals[1], totals[2]


@inlined
def _weighted_difference(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return fma(abs(a - b), weight, totals[0]), totals[1], totals[2]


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
WEIGHTED_CITY_BLOCK = VectorFormula(_weighted_difference, total)
SQUARED_EUCLIDEAN = VectorFormula(squared_difference, total)
_UNEQUAL = lane_loop(_differing)


def unequal(codes: np.ndarray, apart: float = 1.0) -> Comparison:
    """Zero between equal codes and `apart` between others."""
    return compiled(_UNEQUAL, presence(codes), (apart,), 0.3)
