"""Each row's nearest rows, without the matrix. Ties go to the earlier row."""

from __future__ import annotations

import math
import queue
from typing import NamedTuple

import numpy as np

from pdsymbolic.dissimilarity.model import Model
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    fma,
    load,
    load_one,
    maximum,
    padded,
    smallest,
    splat,
    total_of,
)
from pdsymbolic.runtime.memory import fits, require_memory
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table.bases import Basis
from pdsymbolic.table.coordinates import Coordinates

#: Matrix products pay from so many pairs, and so many coordinates.
_WORTH_PRODUCTS, _FEWEST_COORDINATES = 1_000_000, 32
_BAND, _BANDS_PER_TASK = 768, 8


class Heaps(NamedTuple):
    """A heap for each row, with its worst neighbour on top. `worst` repeats the tops, in line."""

    positions: np.ndarray
    values: np.ndarray
    worst: np.ndarray

    @classmethod
    def empty(cls, rows: int, k: int) -> Heaps:
        worst = np.full(rows + LANES, np.inf)
        return cls(np.zeros((rows, k), np.int64), np.full((rows, k), np.inf), worst)


def nearest(left: Model, right: Model, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions in `right`, and distances, of the `k` nearest. No row is its own neighbour."""
    require_memory(64 * len(left) * k, f"a list of {k:,} neighbours a row", "ask for fewer")
    screened = _can_screen(left, right)
    heaps = _by_products(left, right, k) if screened else [_by_tiles(left, right, k)]
    positions, values = (np.hstack([own[field] for own in heaps]) for field in (0, 1))
    order = np.lexsort((positions, values))[:, :k]
    positions, values = (np.take_along_axis(part, order, 1) for part in (positions, values))
    return positions, np.sqrt(values) if screened else values


@inlined
def _offer(heaps: Heaps, row: int, other: int, value: float) -> None:
    values, positions, place = heaps.values[row], heaps.positions[row], 0
    if (value, other) >= (values[0], positions[0]):
        return
    while 2 * place + 1 < len(values):
        child, sibling = 2 * place + 1, min(2 * place + 2, len(values) - 1)
        if (values[sibling], positions[sibling]) > (values[child], positions[child]):
            child = sibling
        if (values[child], positions[child]) <= (value, other):
            break
        values[place], positions[place], place = values[child], positions[child], child
    values[place], positions[place] = value, other
    heaps.worst[row] = values[0]


def _by_tiles(left: Model, right: Model, k: int) -> Heaps:
    (engine, rows), heaps = left.against(right), Heaps.empty(len(left), k)

    def consume(part: slice, start: int, stop: int, tile: np.ndarray) -> None:
        _offer_tile(tile, part.start, rows[part], start, stop, heaps)

    engine.each_tile(rows, len(right), consume, whole_rows=True)
    return heaps


@kernel
def _offer_tile(
    tile: np.ndarray, first_row: int, rows: np.ndarray, start: int, stop: int, heaps: Heaps
) -> None:
    for k in range(len(rows)):
        for first in range(start, stop, LANES):
            if smallest(load(tile, k * tile.shape[1] + first - start)) < heaps.worst[first_row + k]:
                for other in range(first, min(first + LANES, stop)):
                    if other != rows[k]:
                        _offer(heaps, first_row + k, other, tile[k, other - start])


def _can_screen(left: Model, right: Model) -> bool:
    """Whether rows have many exact coordinates, and every pair has a column in common."""
    bases = [term.constants for term in left.terms]
    if left.q != 2 or not all(isinstance(basis, Basis) and basis.is_exact for basis in bases):
        return False
    width = sum(basis.width for basis in bases)
    large = len(left) * len(right) >= _WORTH_PRODUCTS and width >= _FEWEST_COORDINATES
    shared = left.table.present.all(axis=0) & right.table.present.all(axis=0)
    return large and bool(shared.any()) and fits(12 * width * (len(left) + len(right)))


class _Rows(NamedTuple):
    """Coordinates, with zeros for a missing cell; and the columns' weights, negative for one."""

    points: np.ndarray
    weights: np.ndarray


def _by_products(left: Model, right: Model, k: int) -> list[Heaps]:
    """Squared distances. Products in single precision rule out nearly all pairs, and only the
    others are measured. Each thread fills heaps of its own."""
    coordinates = right.coordinates()
    assert coordinates is not None
    weights, same = np.array([term.weight for term in right.terms]), left is right
    remedy = "search for the rows in batches"
    b = _Rows(coordinates.matrix(remedy), np.where(right.table.present, weights, -weights))
    own = np.where(left.table.present, weights, -weights)
    a = b if same else _Rows(coordinates.on(left.table).matrix(remedy), own)
    gappy = np.flatnonzero((a.weights < 0).any(axis=0) | (b.weights < 0).any(axis=0))
    screen = _Screen(coordinates, b, gappy)
    bands, idle = spans(len(right), _BAND), queue.SimpleQueue[Heaps]()
    others = run_tasks(lambda band: screen.factors(b, band, on_left=False), bands)

    def search(task: tuple[tuple[int, int], int]) -> None:
        band, first = task
        try:
            heaps = idle.get_nowait()
        except queue.Empty:
            heaps = Heaps.empty(len(left), k)
        own = screen.factors(a, band, on_left=True)
        for place in range(first, min(first + _BANDS_PER_TASK, len(bands))):
            bounds = own @ others[place].T
            _offer_screened(bounds, band[0], *bands[place], a, b, coordinates.offsets, same, heaps)
        idle.put(heaps)

    tasks = [
        (band, first)
        for place, band in enumerate(spans(len(left), _BAND))
        for first in range(place if same else 0, len(bands), _BANDS_PER_TASK)
    ]
    run_tasks(search, tasks, None, left.progress, "comparing rows")
    return [idle.get() for _ in range(idle.qsize())]


class _Screen:
    """Factors whose product is at most the squared distance over the columns that a pair has."""

    def __init__(self, coordinates: Coordinates, rows: _Rows, gappy: np.ndarray) -> None:
        self._owners, self._gappy = coordinates.owners, gappy
        counts = np.maximum((rows.weights > 0).sum(axis=0), 1)
        self._mean = rows.points.sum(axis=0) / counts[self._owners]
        # The first group has the coordinates that no row lacks, and each other one a column's.
        self._groups = np.column_stack(
            [~np.isin(self._owners, gappy), self._owners[:, None] == gappy]
        )
        self._shrink = 1 - math.ldexp(coordinates.width + 2 * len(gappy) + 8, -22)  # for rounding

    def factors(self, rows: _Rows, band: tuple[int, int], on_left: bool) -> np.ndarray:
        present = rows.weights[slice(*band)] > 0
        points = (rows.points[slice(*band)] - self._mean) * present[:, self._owners]
        squares = points**2 @ self._groups * self._shrink
        flags = np.column_stack([np.ones(len(points)), present[:, self._gappy]])
        parts = [-2 * points, squares, flags] if on_left else [points, flags, squares]
        out = np.zeros(
            (len(points) if on_left else padded(len(points)), sum(p.shape[1] for p in parts)),
            np.float32,
        )
        np.concatenate(parts, axis=1, out=out[: len(points)], casting="same_kind")
        return out


@kernel
def _offer_screened(
    bounds: np.ndarray,
    first_row: int,
    start: int,
    stop: int,
    a: _Rows,
    b: _Rows,
    offsets: np.ndarray,
    same: bool,
    heaps: Heaps,
) -> None:
    """Among the `same` rows, each pair comes once, and is offered to both."""
    for k in range(len(bounds)):
        row = first_row + k
        for first in range(start, stop, LANES):
            limits = splat(heaps.worst[row])
            if same:
                limits = maximum(limits, load(heaps.worst, first))
            if smallest(load(bounds, k * bounds.shape[1] + first - start) - limits) > 0:
                continue
            for other in range(max(first, row + 1) if same else first, min(first + LANES, stop)):
                bound = bounds[k, other - start]
                if bound <= heaps.worst[row] or (same and bound <= heaps.worst[other]):
                    value = _squared_distance(a, row, b, other, offsets)
                    _offer(heaps, row, other, value)
                    if same:
                        _offer(heaps, other, row, value)


@inlined
def _squared_distance(a: _Rows, row: int, b: _Rows, other: int, offsets: np.ndarray) -> float:
    """Over the columns that both rows have, scaled up to the weight of all."""
    width, lanes, rest, shared, lacking = a.points.shape[1], splat(0.0), 0.0, 0.0, 0.0
    for column in range(len(offsets) - 1):
        own, others = a.weights[row, column], b.weights[other, column]
        if own < 0 or others < 0:
            lacking += abs(own)
            continue
        shared, j = shared + own, offsets[column]
        while j + LANES <= offsets[column + 1]:
            gaps = load(a.points, row * width + j) - load(b.points, other * width + j)
            lanes, j = fma(gaps, gaps, lanes), j + LANES
        for i in range(j, offsets[column + 1]):
            rest += (
                load_one(a.points, row * width + i) - load_one(b.points, other * width + i)
            ) ** 2
    return (total_of(lanes) + rest) * (1 + lacking / shared)
