"""A Comparison adds one column's dissimilarities to a tile of pairs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import Kernel, inlined, kernel
from pdsymbolic.runtime.lanes import LANES, Real, aligned, load, padded, sqrt, store, where

#: What a comparison does to `factor * value` before adding it to the tile.
AS_IS, SQUARE, ROOT = range(3)

#: Up to two numbers that parametrise a formula.
Params = tuple[float, float]


class Comparison(NamedTuple):
    """`add(present, factor, power, rows, start, stop, tile)` compares `rows` with `start:stop`.

    `start` is a multiple of LANES. Its values are in `unit`s, and squares if `squared`. `cost` is a
    rough time a pair, in nanoseconds.
    """

    add: Callable[..., None]
    cost: float = 1.0
    unit: float = 1.0
    squared: bool = False
    #: If its value is just `abs(a - b)`, those numbers; several such columns then share one loop.
    numbers: np.ndarray | None = None
    #: Makes a form that takes longer to prepare, but is quicker for hundreds of rows at once.
    in_bulk: Callable[[], Comparison] | None = None

    def values(self, present: np.ndarray, rows: np.ndarray, start: int, stop: int) -> np.ndarray:
        """A new tile of this comparison's values alone."""
        tile = aligned((len(rows), padded(stop - start)))
        self.add(present, 1.0, AS_IS, rows, start, stop, tile)
        return tile[:, : stop - start]


def presence(present: np.ndarray) -> np.ndarray:
    """A mask of rows as the padded floats that kernels load."""
    flags = np.zeros(padded(len(present)))
    flags[: len(present)] = present
    return flags


def as_params(given: tuple[float, ...]) -> Params:
    first, second = (*given, 0, 0)[:2]
    return float(first), float(second)


def compiled(loop: Kernel, data: Any, params: tuple[float, ...], cost: float) -> Comparison:
    pair = as_params(params)
    return Comparison(lambda *args: loop(data, pair, *args), cost)


def vectorised(values: Callable[[np.ndarray, np.ndarray], np.ndarray], cost: float) -> Comparison:
    """A comparison from a function of two lists of present rows that gives their matrix."""

    def add(
        present: np.ndarray,
        factor: float,
        power: int,
        rows: np.ndarray,
        start: int,
        stop: int,
        tile: np.ndarray,
    ) -> None:
        left, right = np.flatnonzero(present[rows]), np.flatnonzero(present[start:stop])
        if len(left) and len(right):
            terms = (factor * values(rows[left], start + right)) ** (1, 2, 0.5)[power]
            whole = terms.shape == (len(rows), stop - start)
            tile[np.s_[: len(rows), : stop - start] if whole else np.ix_(left, right)] += terms

    return Comparison(add, cost)


def lane_loop(between: Kernel) -> Kernel:
    """Loop over `between(data, params, row, first)`: one row against LANES rows from `first`."""

    @kernel
    def lanes(
        data: Any,
        params: Params,
        present: np.ndarray,
        factor: float,
        power: int,
        rows: np.ndarray,
        start: int,
        stop: int,
        tile: np.ndarray,
    ) -> None:
        for first in range(start, stop, LANES):
            there = load(present, first) > 0
            for k in range(len(rows)):
                if present[np.uint64(rows[k])] > 0:
                    value = where(there, between(data, params, rows[k], first), 0.0)
                    add_to_tile(tile, k, first - start, value * factor, power)

    return lanes


def pair_loop(between: Kernel) -> Kernel:
    """Loop over `between(data, params, row, other)`: one pair at a time."""

    @kernel
    def pairs(
        data: Any,
        params: Params,
        present: np.ndarray,
        factor: float,
        power: int,
        rows: np.ndarray,
        start: int,
        stop: int,
        tile: np.ndarray,
    ) -> None:
        for k in range(len(rows)):
            for other in range(start, stop if present[rows[k]] > 0 else start):
                if present[other] > 0:
                    value = between(data, params, rows[k], other)
                    tile[k, other - start] += _raised(value * factor, power)

    return pairs


@inlined
def add_to_tile(tile: np.ndarray, row: int, column: int, values: Real, power: int) -> None:
    place = row * tile.shape[1] + column
    store(tile, place, load(tile, place) + _raised(values, power))


@inlined
def _raised(value: Real, power: int) -> Real:
    if power == SQUARE:
        return value * value
    return sqrt(value) if power == ROOT else value


@inlined
def places(blocks: np.ndarray, row: int, first: int) -> tuple[int, int]:
    """Where `row` and the lanes from `first` start in `to_blocks`; column `c` is `c * LANES` on."""
    lane = row & (LANES - 1)
    return (row - lane) * blocks.shape[1] + lane, first * blocks.shape[1]
