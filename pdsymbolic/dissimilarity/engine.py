"""Evaluate comparisons tile by tile on all cores, and combine them by the Minkowski rule."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.loops.tiles import (
    AS_IS,
    ROOT,
    SQUARE,
    Comparison,
    Params,
    presence,
)
from pdsymbolic.dissimilarity.loops.vectors import WEIGHTED_CITY_BLOCK, VectorFormula, total
from pdsymbolic.runtime.elementary import PLAIN_ORDER, TINY
from pdsymbolic.runtime.elementary import power as raised
from pdsymbolic.runtime.frames import reject_blank_rows
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    aligned,
    load,
    maximum,
    minimum,
    padded,
    sqrt,
    store,
)
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans

#: A tile is about the size of a level-2 cache. Its width avoids strides of a power of two.
TILE_ROWS, TILE_COLUMNS = 128, 31 * LANES
#: Tasks are short enough for Ctrl-C, and long enough to hide their overhead.
_NANOSECONDS_PER_TASK = 3e7
_WORTH_JOINING, _WORTH_BULK = 4, 500
_WORTH_THREADS = 1e6

#: Takes `(rows, start, stop, tile)`, where `rows` is a slice of the left rows.
Consumer = Callable[[slice, int, int, np.ndarray], None]


class Prepared(NamedTuple):
    """A prepared column: its comparison, where it is present, its weight, and 1 over its scale."""

    comparison: Comparison
    present: np.ndarray
    weight: float
    inverse_scale: float


@inlined
def _lesser(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return totals[0] + minimum(a, b), totals[1], totals[2]


_SHARED_WEIGHT = VectorFormula(_lesser, total)


class Engine:
    """Dissimilarities between any of some prepared rows and a leading run of them.

    Two rows with no column in common are `unknown` apart; if that is None, they are an error.
    """

    def __init__(
        self,
        terms: Sequence[Prepared],
        q: float,
        labels: pd.Index,
        progress: bool | None = False,
        unknown: float | None = None,
    ) -> None:
        self._q = q
        self._labels = labels
        self._progress = progress
        self._unknown = unknown
        self.size = len(terms[0].present)
        self._cost = 0.5 + sum(term.comparison.cost for term in terms)
        factors = [
            term.weight ** (1 / q) * term.inverse_scale * term.comparison.unit for term in terms
        ]
        # Unscaled columns of extreme size are summed in a unit of their own.
        self._unit = max(factors) if not 1e-15 < (max(factors) or 1) < 1e15 else 1.0
        self._terms = [
            (term.comparison, presence(term.present), factor / self._unit)
            for term, factor in zip(terms, factors, strict=True)
            if factor
        ]
        self._everywhere = presence(np.ones(self.size))
        if q == 1:
            self._join_numbers()
        self._shared, self._always_shared = self._shared_weight(terms)

    def _join_numbers(self) -> None:
        """Let the complete columns of plain gaps share one loop, which spares passes over tiles."""
        joined: list[Any] = []
        others: list[Any] = []
        for term in self._terms:
            complete = term[0].numbers is not None and term[1][: self.size].all()
            (joined if complete else others).append(term)
        if len(joined) >= _WORTH_JOINING:
            numbers, factors = zip(
                *((gap.numbers, factor) for gap, _, factor in joined), strict=True
            )
            gaps = WEIGHTED_CITY_BLOCK.on_matrix(
                np.column_stack(numbers), weights=np.array(factors)
            )
            self._terms = [(gaps, self._everywhere, 1.0), *others]

    def _prepare_bulk(self) -> None:
        for place, (comparison, present, factor) in enumerate(self._terms):
            if comparison.in_bulk is not None:
                self._terms[place] = (bulk := comparison.in_bulk()), present, factor
                self._cost += bulk.cost - comparison.cost

    def _shared_weight(self, terms: Sequence[Prepared]) -> tuple[Comparison | None, bool]:
        """The share of the total weight that each pair has, if any cell is missing."""
        gappy = [term for term in terms if not term.present.all()]
        if not gappy:
            return None, True
        complete = sum(term.weight for term in terms if term.present.all())
        shares = np.column_stack(
            [np.full(self.size, complete), *(t.weight * t.present for t in gappy)]
        )
        if not complete and self._unknown is None:
            blank = self._labels[~shares.any(axis=1)].unique()  # a row may be on both sides
            reject_blank_rows(np.zeros((len(blank), 1), bool), blank)
        return _SHARED_WEIGHT.on_matrix(shares / sum(term.weight for term in terms)), complete > 0

    def _fill(self, rows: np.ndarray, start: int, stop: int, tile: np.ndarray, spare: Any) -> None:
        q = self._q
        tile.fill(0)
        for comparison, present, factor in self._terms:
            factor = factor**2 if comparison.squared else factor
            if q == 2:
                power = AS_IS if comparison.squared else SQUARE
            else:
                power = ROOT if comparison.squared else AS_IS
            if q in (1, 2):
                comparison.add(present, factor, power, rows, start, stop, tile)
            else:
                spare.fill(0)
                comparison.add(present, factor, power, rows, start, stop, spare)
                _combine(tile, spare, q)
        if self._shared is not None:
            spare.fill(0)
            self._shared.add(self._everywhere, 1.0, AS_IS, rows, start, stop, spare)
            spare[:, stop - start :] = 1
            if not self._always_shared and not spare.all():
                self._fill_unknown(rows, start, tile, spare)
            tile /= spare if q <= PLAIN_ORDER else spare ** (1 / q)
        if 1 < q <= PLAIN_ORDER:
            _take_root(tile, q)
        if self._unit != 1:
            tile *= self._unit

    def _fill_unknown(
        self, rows: np.ndarray, start: int, tile: np.ndarray, shared: np.ndarray
    ) -> None:
        unknown = shared == 0
        if self._unknown is None:
            row, offset = np.argwhere(unknown)[0]
            first, second = self._labels[sorted([rows[row], start + offset])].tolist()
            raise ValueError(
                f"rows {first!r} and {second!r} have no column in common that is not missing; "
                "fill those cells, or drop one of the rows"
            )
        itself = rows[:, None] == start + np.arange(tile.shape[1])
        power = self._q if self._q <= PLAIN_ORDER else 1
        tile[unknown & ~itself] = (self._unknown / self._unit) ** power
        shared[unknown] = 1

    def each_tile(
        self,
        rows: np.ndarray,
        count: int,
        consume: Consumer,
        *,
        triangle: bool = False,
        whole_rows: bool = False,
    ) -> None:
        """Pass `consume` every tile of `rows` against the first `count` rows.

        A `triangle` skips tiles left of the diagonal. With `whole_rows`, one thread sees all the
        tiles of a row, from left to right.
        """
        if len(rows) >= _WORTH_BULK:
            self._prepare_bulk()
        pairs_per_task = _NANOSECONDS_PER_TASK / self._cost
        band = pairs_per_task / (max(count, 1) if whole_rows else TILE_COLUMNS)
        band = int(min(max(band, 1), TILE_ROWS, max(len(rows), 1)))
        width = min(TILE_COLUMNS * (TILE_ROWS // band), padded(max(count, 1)))
        width = min(width, padded(math.ceil(pairs_per_task / band)))
        reach = max(count, 1) if whole_rows else max(1, int(pairs_per_task / band / width)) * width

        def work(task: tuple[slice, int]) -> None:
            part, first = task
            tile, spare = aligned((2, part.stop - part.start, width), np.empty)
            for start in range(first, min(first + reach, count), width):
                stop = min(start + width, count)
                self._fill(rows[part], start, stop, tile, spare)
                consume(part, start, stop, tile)

        tasks = [
            (slice(start, stop), first)
            for start, stop in spans(len(rows), band)
            for first in range(start // LANES * LANES if triangle else 0, count, reach)
        ]
        threads = None if len(rows) * count * self._cost > _WORTH_THREADS else 1
        run_tasks(work, tasks, threads, self._progress, "comparing rows")

    def condensed(self, dtype: Any = np.float64) -> np.ndarray:
        """All pairs, in the order of scipy's `pdist`."""
        out = np.empty(self.size * (self.size - 1) // 2, dtype)

        def consume(part: slice, start: int, stop: int, tile: np.ndarray) -> None:
            _store_condensed(tile, part.start, start, stop, self.size, out)

        self.each_tile(np.arange(self.size), self.size, consume, triangle=True)
        return out

    def rectangle(self, rows: np.ndarray, count: int, dtype: Any = np.float64) -> np.ndarray:
        require_memory(
            len(rows) * count * np.dtype(dtype).itemsize,
            f"a table of {len(rows):,} by {count:,} dissimilarities",
            "compare the rows in batches, or use nearest",
        )
        out = np.empty((len(rows), count), dtype)

        def consume(part: slice, start: int, stop: int, tile: np.ndarray) -> None:
            out[part, start:stop] = tile[:, : stop - start]

        self.each_tile(rows, count, consume)
        return out


@kernel
def _combine(tile: np.ndarray, term: np.ndarray, q: float) -> None:
    """Add `term ** q`. At orders that could overflow, the tile holds the root all along."""
    for place in range(0, tile.size, LANES):
        before, value = load(tile, place), load(term, place)
        if q <= PLAIN_ORDER:
            store(tile, place, before + raised(value, q))
        elif q == np.inf:
            store(tile, place, maximum(before, value))
        else:
            larger = maximum(before, value)
            ratio = minimum(before, value) / maximum(larger, TINY)
            store(tile, place, larger * raised(1.0 + raised(ratio, q), 1 / q))


@kernel
def _take_root(tile: np.ndarray, q: float) -> None:
    for place in range(0, tile.size, LANES):
        store(tile, place, sqrt(load(tile, place)) if q == 2 else raised(load(tile, place), 1 / q))


@inlined
def row_start(row: int, size: int) -> int:
    """In a condensed matrix, the pair `(row, later)` lies at this position plus `later`."""
    return (row * (2 * size - row - 3) >> 1) - 1


@kernel
def _store_condensed(
    tile: np.ndarray, first_row: int, start: int, stop: int, size: int, out: np.ndarray
) -> None:
    for k in range(len(tile)):
        row = first_row + k
        other, base = start if start > row else row + 1, row_start(row, size)
        while other + LANES <= stop:
            store(out, base + other, load(tile, k * tile.shape[1] + other - start))
            other += LANES
        while other < stop:
            out[base + other] = tile[k, other - start]
            other += 1
