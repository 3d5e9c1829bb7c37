"""Each row's nearest rows, without the matrix. Ties go to the earlier row."""

from __future__ import annotations

import math
import queue
from typing import NamedTuple

import numpy as np

from pdsymbolic.dissimilarity.axes import AXES, SAMPLE, Axes, learn_axes, row_weights
from pdsymbolic.dissimilarity.balance import variance_of
from pdsymbolic.dissimilarity.model import Model
from pdsymbolic.dissimilarity.terms import Term
from pdsymbolic.maths import ragged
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
_WORTH_PRODUCTS = 1_000_000
_FEWEST_COORDINATES = 32
_BAND = 768
_BANDS_PER_TASK = 8
#: Beyond so many rows, the default space is searched on its leading axes.
_MOST_EXACT = 20_000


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
    if not _can_screen(left, right):
        return _best([_by_tiles(left, right, k)], k)
    coordinates = right.coordinates()
    assert coordinates is not None
    b = _RowPoints.of(right, coordinates)
    a = b if left is right else _RowPoints.of(left, coordinates.on(left.table))
    if right.is_default and min(len(left), len(right)) > _MOST_EXACT:
        axes = learn_axes(right, row_weights(right.table), AXES, SAMPLE)[0]
        searched = _on_axes(b, axes, right.terms)
        asked = searched if a is b else _on_axes(a, axes, right.terms)
        positions = _best(_by_products(asked, searched, k, left.progress), k)[0]
        squares = np.empty(positions.shape)
        bands = spans(len(left), _BAND)
        run_tasks(lambda band: _measure(*band, positions, a, b, squares), bands)
        heaps = [Heaps(positions, squares, squares)]
    else:
        heaps = _by_products(a, b, k, left.progress)
    positions, squares = _best(heaps, k)
    return positions, np.sqrt(squares)


def _best(heaps: list[Heaps], k: int) -> tuple[np.ndarray, np.ndarray]:
    positions = np.hstack([part.positions for part in heaps])
    values = np.hstack([part.values for part in heaps])
    order = np.lexsort((positions, values))[:, :k]
    return np.take_along_axis(positions, order, 1), np.take_along_axis(values, order, 1)


def _on_axes(rows: _RowPoints, axes: Axes, terms: list[Term]) -> _RowPoints:
    """Rows on the leading axes. What lies off them is mostly noise, at right angles to all else."""
    points = np.empty((len(rows.points), axes.directions.shape[1]))
    off_axes = np.empty(len(points))

    def project(band: tuple[int, int]) -> None:
        part = slice(*band)
        block = rows.points[part] - axes.coordinates.filler
        if (rows.weights[part] < 0).any():
            block *= (rows.weights[part] > 0)[:, axes.coordinates.owners]
        points[part] = block @ axes.directions
        off_axes[part] = np.einsum("ij,ij->i", block, block) - np.sum(points[part] ** 2, axis=1)

    run_tasks(project, spans(len(points), _BAND))
    # A missing cell lies at its column's mean, but must not be near to every row for that.
    for place in np.flatnonzero((rows.weights < 0).any(axis=0)):
        variance = variance_of(terms[place]) * terms[place].weight * terms[place].inverse_scale ** 2
        off_axes[rows.weights[:, place] < 0] += variance
    offsets = np.array([0, points.shape[1]])
    return _RowPoints(points, np.ones((len(points), 1)), offsets, np.maximum(off_axes, 0))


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


class _RowPoints(NamedTuple):
    """Coordinates, with zeros for a missing cell; and the columns' weights, negative for one."""

    points: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    #: What each row adds to its squared distance from any other.
    off_axes: np.ndarray

    @classmethod
    def of(cls, model: Model, coordinates: Coordinates) -> _RowPoints:
        weights = np.array([term.weight for term in model.terms])
        points = coordinates.matrix("search for the rows in batches")
        signed = np.where(model.table.present, weights, -weights)
        return cls(points, signed, coordinates.offsets, np.zeros(len(points)))


def _by_products(a: _RowPoints, b: _RowPoints, k: int, progress: bool | None) -> list[Heaps]:
    """Squared distances. Products in single precision rule out nearly all pairs, and only the
    others are measured. Each thread fills heaps of its own."""
    same = a is b
    screen = _Screen(b, np.flatnonzero((a.weights < 0).any(axis=0) | (b.weights < 0).any(axis=0)))
    bands = spans(len(b.points), _BAND)
    others = run_tasks(lambda band: screen.factors(b, band, on_left=False), bands)
    idle = queue.SimpleQueue[Heaps]()

    def search(task: tuple[tuple[int, int], int]) -> None:
        band, first = task
        try:
            heaps = idle.get_nowait()
        except queue.Empty:
            heaps = Heaps.empty(len(a.points), k)
        factors = screen.factors(a, band, on_left=True)
        for place in range(first, min(first + _BANDS_PER_TASK, len(bands))):
            _offer_screened(factors @ others[place].T, band[0], *bands[place], a, b, same, heaps)
        idle.put(heaps)

    tasks = [
        (band, first)
        for place, band in enumerate(spans(len(a.points), _BAND))
        for first in range(place if same else 0, len(bands), _BANDS_PER_TASK)
    ]
    run_tasks(search, tasks, None, progress, "comparing rows")
    return [idle.get() for _ in range(idle.qsize())]


class _Screen:
    """Factors whose product is at most the squared distance over the columns that a pair has."""

    def __init__(self, rows: _RowPoints, gappy: np.ndarray) -> None:
        self._owners = ragged.row_of(rows.offsets)
        self._gappy = gappy
        counts = np.maximum((rows.weights > 0).sum(axis=0), 1)
        self._mean = rows.points.sum(axis=0) / counts[self._owners]
        # The first group has the coordinates that no row lacks, and each other one a column's.
        self._groups = np.column_stack(
            [~np.isin(self._owners, gappy), self._owners[:, None] == gappy]
        )
        self._shrink = 1 - math.ldexp(len(self._owners) + 2 * len(gappy) + 8, -22)  # for rounding

    def factors(self, rows: _RowPoints, band: tuple[int, int], on_left: bool) -> np.ndarray:
        present = rows.weights[slice(*band)] > 0
        points = (rows.points[slice(*band)] - self._mean) * present[:, self._owners]
        squares = points**2 @ self._groups
        squares[:, 0] += rows.off_axes[slice(*band)]
        squares *= self._shrink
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
    a: _RowPoints,
    b: _RowPoints,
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
                    value = _squared_distance(a, row, b, other)
                    _offer(heaps, row, other, value)
                    if same:
                        _offer(heaps, other, row, value)


@kernel
def _measure(
    start: int, stop: int, positions: np.ndarray, a: _RowPoints, b: _RowPoints, out: np.ndarray
) -> None:
    for row in range(start, stop):
        for rank in range(positions.shape[1]):
            out[row, rank] = _squared_distance(a, row, b, positions[row, rank])


@inlined
def _squared_distance(a: _RowPoints, row: int, b: _RowPoints, other: int) -> float:
    """Over the columns that both rows have, scaled up to the weight of all."""
    width = a.points.shape[1]
    lanes = splat(0.0)
    rest = a.off_axes[row] + b.off_axes[other]
    shared = lacking = 0.0
    for column in range(len(a.offsets) - 1):
        weight = a.weights[row, column]
        if weight < 0 or b.weights[other, column] < 0:
            lacking += abs(weight)
            continue
        shared += weight
        j = a.offsets[column]
        while j + LANES <= a.offsets[column + 1]:
            gaps = load(a.points, row * width + j) - load(b.points, other * width + j)
            lanes = fma(gaps, gaps, lanes)
            j += LANES
        for i in range(j, a.offsets[column + 1]):
            gap = load_one(a.points, row * width + i) - load_one(b.points, other * width + i)
            rest += gap * gap
    return (total_of(lanes) + rest) * (1 + lacking / shared)
