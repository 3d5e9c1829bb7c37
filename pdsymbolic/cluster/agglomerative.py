"""All eight linkages, by Lance-Williams updates in place on the condensed matrix.

Each row remembers a lower bound on its distance to later rows, and is searched again only when that
bound is the least of all and proves stale (the generic algorithm of Müllner, 2011). Rows are thus
only ever searched along memory; the one strided walk, the update, is prefetched.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pdsymbolic.cluster.single import single_linkage
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.tree import GEOMETRIC, Tree
from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.dissimilarity.matrix import matrix_bytes
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    load,
    load_one,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
)
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans

LINKAGES = ("single", "complete", "average", "weighted", "centroid", "median", "ward", "flexible")
_SINGLE, _COMPLETE, _AVERAGE, _WEIGHTED, CENTROID, _MEDIAN, WARD, _FLEXIBLE = range(8)

_WORTH_SLINK = 500
_LOOKAHEAD = 64
_MOST_STRETCH = 1e12
_RUN = 8 * LANES
_UPDATES_PER_CALL = 1 << 22


class _State(NamedTuple):
    """A cluster lives in the row of its first member, where most of its distances are in line."""

    matrix: np.ndarray
    bound: np.ndarray
    nearest: np.ndarray
    penalty: np.ndarray  # infinity once a row has merged into an earlier one
    mass: np.ndarray  # for flexible linkage, which has no use for it, the stretch
    node: np.ndarray
    alive: np.ndarray  # the rows still in use, rising
    merges: np.ndarray


class AgglomerativeTree(Tree):
    def __init__(self, space: Space, method: str, beta: float = -0.25) -> None:
        super().__init__(space, method)
        if not -1 <= beta < 1:
            raise ValueError(f"beta must be at least -1 and below 1; got {beta!r}")
        self._beta = float(beta)
        self._linkage, unit = self._link()
        if method in GEOMETRIC:
            self._linkage[:, 2] = np.sqrt(self._linkage[:, 2].clip(0)) * unit
        if method == "ward":
            self._linkage[:, 2] *= math.sqrt(space.weight_unit)

    def _merges(self) -> np.ndarray:
        return self._linkage

    def _link(self) -> tuple[np.ndarray, float]:
        """The merges, and the unit in which the geometric linkages have squared their heights."""
        space = self._space
        # The general way needs a copy of a given matrix.
        quicker = self.method == "single" and space.frame is None and len(space) > _WORTH_SLINK
        if quicker and (merges := single_linkage(space.source.condensed(), len(space))) is not None:
            return merges, 1.0
        if space.frame is None or not space.source.is_default:
            return self._link_rows(space)
        # Ties go by position, so the default tree takes the rows in an order of its own.
        order = space.canonical_order()
        merges, unit = self._link_rows(space.take(order))
        nodes = np.append(order, np.arange(len(order), 2 * len(order) - 1))
        merges[:, :2] = np.sort(nodes[merges[:, :2].astype(np.int64)])
        return merges, unit

    def _link_rows(self, space: Space) -> tuple[np.ndarray, float]:
        state, unit = self._start(space)
        for band in _bands(len(space)):
            _merge(*band, LINKAGES.index(self.method), self._beta, state)
        return state.merges, unit

    def _start(self, space: Space) -> tuple[_State, float]:
        """Each row as a cluster, with the cost of merging any two."""
        code = LINKAGES.index(self.method)
        size = len(space)
        given = space.frame is None
        dtype = space.source.condensed().dtype if given else space.source.dtype
        require_memory(
            matrix_bytes(size, dtype) * (1 + given),
            f"a tree of {size:,} rows",
            "cluster with method='kmeans', 'kmedoids' or 'monothetic', or pass dtype='float32'",
        )
        values, rows = space.source.condensed(), np.arange(size)
        state = _State(
            np.empty_like(values) if given else values,
            np.full(size, np.inf),
            rows.copy(),
            np.zeros(size),
            _stretches(space, self._beta) if code == _FLEXIBLE else space.weights.copy(),
            rows.copy(),
            rows,
            np.zeros((size - 1, 4)),
        )
        values, unit = read_only(values), unit_near(values[: size - 1].max(initial=0))
        run_tasks(lambda band: _start(*band, values, 1 / unit, code, state), _bands(size))
        return state, unit


def unit_near(distance: float) -> float:
    """A power of two, in which squares of such distances stay in range."""
    return math.ldexp(1.0, math.frexp(distance)[1])


def _bands(size: int) -> list[tuple[int, int]]:
    return spans(size - 1, max(1, _UPDATES_PER_CALL // size))


def _stretches(space: Space, beta: float) -> np.ndarray:
    """How much flexible linkage stretches a row's distances as its copies join it one by one.

    Each copy turns a stretch `s` into `(s + 1) (1 - β) / 2`, from 1 for a single row.
    """
    joined, ratio = space.weights * space.weight_unit - 1, (1 - beta) / 2
    if ratio == 1:
        return np.minimum(1 + joined, _MOST_STRETCH)
    return 1 + (1 - ratio**joined) * (2 * ratio - 1) / (1 - ratio)


@inlined
def _least(values: np.ndarray, base: int, penalty: np.ndarray, start: int) -> tuple[float, int]:
    """The least of `values[base + k] + penalty[k]` from `start` on, and its first place."""
    stop, best, run, first = len(penalty), np.inf, start, start
    while first + _RUN <= stop:
        lanes = splat(np.inf)
        for k in range(first, first + _RUN, LANES):
            lanes = minimum(load(values, base + k) + load(penalty, k), lanes)
        if smallest(lanes) < best:
            best, run = smallest(lanes), first
        first += _RUN
    place = -1
    for k in range(first, stop):
        if load_one(values, base + k) + load_one(penalty, k) < best:
            best, place = load_one(values, base + k) + load_one(penalty, k), k
    if place < 0:
        place = run
        while (
            place + 1 < stop and load_one(values, base + place) + load_one(penalty, place) != best
        ):
            place += 1
    return best, place


@kernel
def _start(
    start: int, stop: int, values: np.ndarray, scale: float, method: int, state: _State
) -> None:
    size, mass = len(state.mass), state.mass
    for row in range(start, stop):
        base = row_start(row, size)
        given = values[base + row + 1 : base + size]
        costs = state.matrix[base + row + 1 : base + size]
        later = mass[row + 1 :]
        for k in range(len(costs)):
            value = given[k]
            if CENTROID <= method <= WARD:
                value = (value * scale) ** 2
            if method == WARD:
                value *= 2 * mass[row] * later[k] / (mass[row] + later[k])
            costs[k] = value * (mass[row] * later[k]) if method == _FLEXIBLE else value
        state.bound[row], state.nearest[row] = _least(state.matrix, base, state.penalty, row + 1)


@inlined
def updated(
    method: int, to_a: Real, to_b: Real, height: float, a: float, b: float, other: Real, beta: float
) -> Real:
    """The distance from the union of clusters of mass `a` and `b` to one of mass `other`."""
    if method == _SINGLE:
        return minimum(to_a, to_b)
    if method == _COMPLETE:
        return maximum(to_a, to_b)
    if method == WARD:
        return ((a + other) * to_a + (b + other) * to_b - other * height) / (a + b + other)
    share = b / (a + b) if method == _AVERAGE or method == CENTROID else 0.5
    mean = to_a + share * (to_b - to_a)
    if method == _FLEXIBLE:
        return mean + beta * (height - mean)
    if method >= CENTROID:
        return maximum(mean - share * (1 - share) * height, 0.0)
    return mean


@inlined
def record_merge(
    step: int, a: int, b: int, height: float, node: np.ndarray, merges: np.ndarray
) -> None:
    """Write a line of the linkage matrix. The new cluster lives in row `a`."""
    size = len(node)
    merges[step, 0], merges[step, 1] = min(node[a], node[b]), max(node[a], node[b])
    merges[step, 2] = height
    for child in node[a], node[b]:
        merges[step, 3] += merges[child - size, 3] if child >= size else 1
    node[a] = size + step


@kernel
def _merge(start: int, stop: int, method: int, beta: float, state: _State) -> None:
    matrix, bound, nearest, penalty, mass, node, alive, merges = state
    size = len(mass)
    for step in range(start, stop):
        while True:
            height, a = _least(bound, 0, penalty, 0)
            b = nearest[a]
            if matrix[row_start(a, size) + b] + penalty[b] == height:
                break
            bound[a], nearest[a] = _least(matrix, row_start(a, size), penalty, a + 1)
        record_merge(step, a, b, height, node, merges)
        penalty[b] = np.inf
        from_a, from_b, mass_a, mass_b = row_start(a, size), row_start(b, size), mass[a], mass[b]
        count, place = size - step - 1, 0
        while load_one(alive, place) < b:
            other = load_one(alive, place)
            ahead = min(load_one(alive, min(place + _LOOKAHEAD, count)), b - 1)
            prefetch(matrix, row_start(ahead, size) + b)
            prefetch(matrix, row_start(min(ahead, a), size) + a)
            base, k, place = row_start(other, size), np.uint64(other), place + 1
            if other != a:
                target = np.uint64(base + a if other < a else from_a + other)
                to_a, to_b = matrix[target], load_one(matrix, base + b)
                matrix[target] = updated(method, to_a, to_b, height, mass_a, mass_b, mass[k], beta)
                if other < a and matrix[target] <= bound[k]:
                    bound[k], nearest[k] = matrix[target], a
        later = alive[place:]
        for moved in range(count - place):
            later[moved] = later[moved + 1]
        # Past b both rows lie in line, and updating rows that are gone too is quicker than asking.
        whole = b + 1 + (size - b - 1) // LANES * LANES
        for first in range(b + 1, whole, LANES):
            ones, others = load(matrix, from_a + first), load(matrix, from_b + first)
            store(
                matrix,
                from_a + first,
                updated(method, ones, others, height, mass_a, mass_b, load(mass, first), beta),
            )
        for other in range(whole, size):
            to_a, to_b = matrix[from_a + other], matrix[from_b + other]
            matrix[from_a + other] = updated(
                method, to_a, to_b, height, mass_a, mass_b, mass[other], beta
            )
        mass[a] += mass_b
        bound[a], nearest[a] = _least(matrix, from_a, penalty, a + 1)
