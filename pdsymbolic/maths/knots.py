"""Rising piecewise-linear functions: the one form of distribution and quantile functions.

At each knot a function jumps, and from there to the next it rises at a steady rate. For a
distribution function a jump is a point mass and a rate is a density; for a quantile function a jump
is an empty bin. A mixture adds up the first kind, and a barycentre the second.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.maths.bins import Bins, edge, edges_of, width_of
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

AT, JUMP, RATE = range(3)

#: Cumulative masses this close differ only by rounding.
LEVEL_TOLERANCE = 4e-15
_KNOTS_PER_TASK = 1 << 18


class Knots(NamedTuple):
    """Function `i` has the rows `starts[i]:stops[i]` of `table`, with columns AT, JUMP, RATE."""

    starts: np.ndarray
    stops: np.ndarray
    table: np.ndarray


def _tasks(sizes: np.ndarray) -> list[tuple[int, int]]:
    return spans(len(sizes), max(1, _KNOTS_PER_TASK * len(sizes) // max(1, int(sizes.sum()))))


def _trace(bins: Bins, quantiles: bool, origin: float) -> Knots:
    sizes = np.diff(bins.offsets) + 1
    room = ragged.offsets_of(sizes)
    knots = Knots(room[:-1], room[:-1].copy(), np.empty((room[-1], 3)))
    run_tasks(lambda span: _trace_rows(*span, bins, quantiles, origin, knots), _tasks(sizes))
    return knots


def distribution_knots(bins: Bins) -> Knots:
    """Each histogram's distribution function."""
    return _trace(bins, False, 0.0)


def quantile_knots(bins: Bins, origin: float) -> Knots:
    """Each histogram's quantile function less `origin`. Its last knot is at 1 and has no jump."""
    return _trace(bins, True, float(origin))


@kernel
def _trace_rows(
    start: int, stop: int, bins: Bins, quantiles: bool, origin: float, knots: Knots
) -> None:
    table = knots.table
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(probs):
            continue
        edges = edges_of(bins, row)
        last = len(probs) - 1
        while quantiles and probs[last] == 0:
            last -= 1
        knot = knots.starts[row]
        at, jump = (0.0, edge(edges, 0) - origin) if quantiles else (edge(edges, 0), 0.0)
        for k in range(last + 1):
            if quantiles:
                end, rise = at + probs[k], width_of(edges, k)
                end = 1.0 if k == last or end > 1.0 else end
            else:
                end, rise = edge(edges, k + 1), probs[k]
            if end > at:
                table[knot, AT], table[knot, JUMP], table[knot, RATE] = at, jump, rise / (end - at)
                knot, at, jump = knot + 1, end, 0.0
            else:
                jump += rise
        table[knot, AT], table[knot, JUMP], table[knot, RATE] = at, 0.0 if quantiles else jump, 0.0
        knots.stops[row] = knot + 1


def add_up(
    knots: Knots, groups: np.ndarray, count: int, factors: np.ndarray, tolerance: float
) -> Knots:
    """The sum of `factor * function` in each of `count` groups; knots within `tolerance` merge.

    Functions are added in pairs, round by round: nothing is sorted, and nothing is subtracted.
    """
    order = np.argsort(groups, kind="stable")
    groups, factors = groups[order], factors[order]
    knots = Knots(knots.starts[order], knots.stops[order], knots.table)
    spare = np.empty((int((knots.stops - knots.starts).sum()), 3))
    first_round = True
    while first_round or (groups[1:] == groups[:-1]).any():
        place = np.arange(len(groups)) - ragged.offsets_of(np.bincount(groups))[groups]
        left = np.flatnonzero(place % 2 == 0)
        paired = np.diff(left, append=len(groups)) == 2
        sums = _add_round(knots, left, paired, factors, tolerance, spare)
        spare = np.empty_like(spare) if first_round else knots.table
        knots, groups, factors, first_round = sums, groups[left], np.ones(len(left)), False
    starts, stops = np.zeros(count, np.int64), np.zeros(count, np.int64)
    starts[groups], stops[groups] = knots.starts, knots.stops
    return Knots(starts, stops, knots.table)


def _add_round(
    knots: Knots,
    left: np.ndarray,
    paired: np.ndarray,
    factors: np.ndarray,
    tolerance: float,
    table: np.ndarray,
) -> Knots:
    lengths = knots.stops - knots.starts
    sizes = lengths[left] + paired * lengths[left + paired]
    room = ragged.offsets_of(sizes)
    sums = Knots(room[:-1], room[:-1].copy(), table)
    work = (knots, left, paired, factors, tolerance, sums)
    run_tasks(lambda span: _add_pairs(*span, *work), _tasks(sizes))
    return sums


@kernel
def _add_pairs(
    start: int,
    stop: int,
    knots: Knots,
    left: np.ndarray,
    paired: np.ndarray,
    factors: np.ndarray,
    tolerance: float,
    sums: Knots,
) -> None:
    table, out = knots.table, sums.table
    for pair in range(start, stop):
        first, second = left[pair], left[pair] + paired[pair]
        a, a_stop = np.uint64(knots.starts[first]), np.uint64(knots.stops[first])
        b = np.uint64(knots.starts[second])
        b_stop = np.uint64(knots.stops[second]) if paired[pair] else b
        a_factor, b_factor = factors[first], factors[second]
        a_rate = b_rate = 0.0
        knot = np.uint64(sums.starts[pair])
        # Selects rather than branches: which function comes next cannot be predicted.
        while a < a_stop or b < b_stop:
            i, j = a if a < a_stop else b, b if b < b_stop else a
            a_at = table[i, AT] if a < a_stop else np.inf
            b_at = table[j, AT] if b < b_stop else np.inf
            in_a, in_b = a_at <= b_at + tolerance, b_at <= a_at + tolerance
            a_jump, a_next = table[i, JUMP] * a_factor, table[i, RATE] * a_factor
            b_jump, b_next = table[j, JUMP] * b_factor, table[j, RATE] * b_factor
            a_rate, b_rate = a_next if in_a else a_rate, b_next if in_b else b_rate
            out[knot, AT] = a_at if in_a else b_at
            out[knot, JUMP] = a_jump * in_a + b_jump * in_b
            out[knot, RATE] = a_rate + b_rate
            a, b, knot = a + np.uint64(in_a), b + np.uint64(in_b), knot + np.uint64(1)
        sums.stops[pair] = knot


def to_bins(knots: Knots, quantiles: bool, origin: float = 0.0) -> tuple[np.ndarray, ...]:
    """The offsets, edges and masses of the histograms with these functions."""
    room = 2 * int((knots.stops - knots.starts).sum())
    offsets = np.zeros(len(knots.starts) + 1, np.int64)
    edges = np.empty(room)
    masses = np.empty(room)
    edge_count = _fill_bins(knots, quantiles, float(origin), offsets, edges, masses)
    return offsets, edges[:edge_count].copy(), masses[: offsets[-1]].copy()


@kernel
def _fill_bins(
    knots: Knots,
    quantiles: bool,
    origin: float,
    offsets: np.ndarray,
    edges: np.ndarray,
    masses: np.ndarray,
) -> int:
    table, written, filled = knots.table, 0, 0
    for row in range(len(knots.starts)):
        first, stop = knots.starts[row], knots.stops[row]
        height = 0.0
        for knot in range(first, stop):
            at, jump = table[knot, AT], table[knot, JUMP]
            height += jump
            if knot == first:
                edges[written] = origin + height if quantiles else at
                written += 1
            if jump > 0 and not (quantiles and knot == first):
                edges[written], masses[filled] = (origin + height, 0.0) if quantiles else (at, jump)
                written, filled = written + 1, filled + 1
            if knot + 1 < stop:
                end = table[knot + 1, AT]
                rise = table[knot, RATE] * (end - at)
                height += rise
                edges[written] = origin + height if quantiles else end
                masses[filled] = end - at if quantiles else rise
                written, filled = written + 1, filled + 1
        offsets[row + 1] = filled
    return written
