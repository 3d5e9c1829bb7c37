"""Rows as coordinates, and their distances to prototypes, for dynamic clustering."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.measures import Hausdorff
from pdsymbolic.maths import eigen, ragged
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.frames import reject_blank_rows
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    fma,
    load,
    load_one,
    maximum,
    padded,
    prefetch,
    splat,
    store,
    to_blocks,
    where,
)
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table.bases import IntervalBasis
from pdsymbolic.table.coordinates import Coordinates

_VALUES_PER_TASK = 1 << 20
_AXES_PER_COLUMN, _LEARNING_ROWS = 32, 1_000
_NO_LABELS = np.empty(0, np.int32)
TOO_WIDE = "leave that column out, merge its rare categories, or cluster with method='kmedoids'"


def coordinates_for(model: Model, method: str) -> tuple[Coordinates, bool]:
    """The model's coordinates, and whether its distance is the city-block one between them.

    So it is for Hausdorff with q=1, between the centres and half-widths of intervals.
    """
    terms = model.terms
    hausdorff = all(isinstance(t.measure, Hausdorff) and t.column.is_numeric for t in terms)
    if method == "kmeans" and hausdorff and model.q == 1:
        units = [term.scale / term.weight for term in terms]
        return Coordinates(model.table, [IntervalBasis(0.5)] * len(terms), units), True
    if (coordinates := model.coordinates()) is None:
        raise ValueError(
            f"{method} needs prototypes, which {listed(set(model.measures.values()))} "
            f"with q={model.q:g} does not have; use measure='wasserstein', for kmeans on "
            "intervals also measure='hausdorff' with q=1, or method='kmedoids' with any measure"
        )
    return coordinates, False


def relevance(model: Model) -> np.ndarray:
    """Rows by columns: 0 for a missing cell, else total over present column weight."""
    present = model.table.present
    if present.all():
        return np.broadcast_to(1.0, present.shape)
    weights = np.array([term.weight for term in model.terms])
    reject_blank_rows(present, model.index)
    return present * (weights.sum() / (present @ weights))[:, None]


@dataclass(frozen=True)
class LanePoints:
    """Column `j` has the coordinates `offsets[j]:offsets[j + 1]`. Rows are in `to_blocks`."""

    blocks: np.ndarray
    offsets: np.ndarray
    relevance: np.ndarray
    weights: np.ndarray
    city_block: bool

    @classmethod
    def of(
        cls, model: Model, coordinates: Coordinates, city_block: bool, weights: Any = None
    ) -> LanePoints:
        """A model's rows on frozen coordinates."""
        blocks = coordinates.on(model.table).in_lanes(TOO_WIDE)
        weights = np.ones(len(model)) if weights is None else weights
        return cls(blocks, coordinates.offsets, to_blocks(relevance(model)), weights, city_block)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def owners(self) -> np.ndarray:
        """The column of each coordinate."""
        return ragged.row_of(self.offsets)

    @cached_property
    def overall(self) -> np.ndarray:
        """The mean, which stands in where a cluster or a starting row lacks a column."""
        sums, masses = np.hsplit(self.weighted_sums(np.ones((1, len(self)))), [len(self.owners)])
        return (sums / np.where(masses > 0, masses, 1)[:, self.owners])[0]

    def _each(self, work: Any) -> list[Any]:
        size = max(1, _VALUES_PER_TASK // max(1, self.blocks.shape[1] * LANES))
        return run_tasks(work, spans(len(self.blocks), size))

    def rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates and relevance of some rows."""
        block, lane = np.divmod(rows, LANES)
        return self.blocks[block, :, lane], self.relevance[block, :, lane]

    def take(self, rows: np.ndarray) -> LanePoints:
        blocks, relevance = map(to_blocks, self.rows(rows))
        return LanePoints(blocks, self.offsets, relevance, self.weights[rows], self.city_block)

    def narrowed(self) -> LanePoints:
        """The rows on each wide column's leading principal axes, which keep nearly all of it."""
        values, relevance = self.rows(np.arange(len(self)))
        learning = np.random.default_rng(0).permutation(len(self))[:_LEARNING_ROWS]

        def project(column: int) -> np.ndarray:
            part = values[:, self.owners == column]
            sample = part[learning[relevance[learning, column] > 0]]
            if part.shape[1] <= 2 * _AXES_PER_COLUMN or not len(sample):
                return part
            return part @ eigen.principal_directions(sample - sample.mean(axis=0), _AXES_PER_COLUMN)

        parts = run_tasks(project, range(relevance.shape[1]))
        offsets = ragged.offsets_of([part.shape[1] for part in parts])
        return LanePoints(to_blocks(np.hstack(parts)), offsets, self.relevance, self.weights, False)

    def start_from(self, source: LanePoints, rows: np.ndarray) -> np.ndarray:
        """Centres on some rows of `source`."""
        values, relevance = source.rows(rows)
        return self.centres(np.hstack([values, relevance > 0]))

    def centres(self, totals: np.ndarray) -> np.ndarray:
        """The means behind `weighted_sums`; the overall mean in a column that has no mass."""
        sums, masses = np.hsplit(totals, [len(self.owners)])
        known = (masses > 1e-12 * masses.max(axis=1, keepdims=True))[:, self.owners]
        means = sums / np.where(known, masses[:, self.owners], 1)
        return means if known.all() else np.where(known, means, self.overall)

    def _measure(
        self, centres: np.ndarray, adapted: Any, labels: np.ndarray, out: np.ndarray, before: Any
    ) -> np.ndarray:
        columns = len(self.offsets) - 1
        adapted = np.ones((len(centres), columns)) if adapted is None else adapted
        data = self.blocks, self.offsets, self.relevance, self.weights, self.city_block
        centres, adapted = map(np.ascontiguousarray, (centres, adapted))

        def measure(span: tuple[int, int]) -> np.ndarray:
            change = np.zeros((len(centres), len(self.owners) + columns))
            _measure_rows(*span, *data, centres, adapted, labels, out, before, change)
            return change

        return np.sum(self._each(measure), axis=0)

    def costs(self, centres: np.ndarray, adapted: np.ndarray | None = None) -> np.ndarray:
        """Centres by rows: squared or city-block distances, columns weighted by `adapted`."""
        out = np.empty((len(centres), padded(len(self))))
        self._measure(centres, adapted, _NO_LABELS, out, _NO_LABELS)
        return out[:, : len(self)]

    def assign(
        self, centres: np.ndarray, adapted: np.ndarray | None, before: np.ndarray = _NO_LABELS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cheapest centre and its cost, and the change in `weighted_sums` from the
        labels `before`, in which -1 is no cluster."""
        labels, out = np.empty(padded(len(self)), np.int32), np.empty((1, padded(len(self))))
        change = self._measure(centres, adapted, labels, out, before)
        return labels[: len(self)], out[0, : len(self)], change

    def weighted_sums(self, memberships: np.ndarray) -> np.ndarray:
        """Sums of coordinates, then masses by column; rows count by their `memberships`."""
        counted = to_blocks((memberships * self.weights).T).transpose(0, 2, 1)

        def add_up(span: tuple[int, int]) -> np.ndarray:
            blocks, relevance, masses = (
                part[slice(*span)] for part in (self.blocks, self.relevance, counted)
            )
            sums = blocks @ (masses * relevance.max(axis=1)[:, :, None])
            return np.vstack([sums.sum(axis=0), (relevance @ masses).sum(axis=0)]).T

        return np.sum(self._each(add_up), axis=0)


@kernel
def _measure_rows(
    start: int,
    stop: int,
    blocks: np.ndarray,
    offsets: np.ndarray,
    relevance: np.ndarray,
    weights: np.ndarray,
    city_block: bool,
    centres: np.ndarray,
    adapted: np.ndarray,
    labels: np.ndarray,
    out: np.ndarray,
    before: np.ndarray,
    change: np.ndarray,
) -> None:
    """Fill `labels` and the least cost; or, if `labels` is empty, the cost for every centre."""
    width, columns = blocks.shape[1], relevance.shape[1]
    for block in range(start, stop):
        least, label, base = splat(np.inf), splat(0.0), block * width * LANES
        # Two centres at a time share each load, and keep both multipliers busy.
        for one in range(0, len(centres), 2):
            other, costs = min(one + 1, len(centres) - 1), (splat(0.0), splat(0.0))
            for column in range(columns):
                if adapted[one, column] == 0 and adapted[other, column] == 0:
                    continue
                first = second = splat(0.0)
                for k in range(offsets[column], offsets[column + 1]):
                    if one < LANES // 4:  # each of the first pairs fetches part of the next block
                        prefetch(blocks, base + (width + k) * LANES + 4 * one)
                    values = load(blocks, base + k * LANES)
                    gap = values - load_one(centres, one * width + k)
                    first = first + abs(gap) if city_block else fma(gap, gap, first)
                    gap = values - load_one(centres, other * width + k)
                    second = second + abs(gap) if city_block else fma(gap, gap, second)
                counts = load(relevance, (block * columns + column) * LANES)
                costs = (
                    fma(first, counts * adapted[one, column], costs[0]),
                    fma(second, counts * adapted[other, column], costs[1]),
                )
            for centre, cost in (one, costs[0]), (other, costs[1]):
                if len(labels):
                    label = where(cost < least, centre, label)
                    least = where(cost < least, cost, least)
                else:
                    store(out, centre * out.shape[1] + block * LANES, cost)
        if len(labels):
            store(labels, block * LANES, label)
            store(out, block * LANES, least)
        # Rows change cluster here, while their block is in the cache.
        for row in range(block * LANES, min((block + 1) * LANES, len(before))):
            if before[row] != labels[row]:
                _add_row(blocks, relevance, row, weights[row], change[labels[row]])
                if before[row] >= 0:
                    _add_row(blocks, relevance, row, -weights[row], change[before[row]])


@inlined
def _add_row(
    blocks: np.ndarray, relevance: np.ndarray, row: int, weight: float, totals: np.ndarray
) -> None:
    width, block, lane, rescaling = blocks.shape[1], row // LANES, row % LANES, 0.0
    for column in range(relevance.shape[1]):
        totals[width + column] += weight * relevance[block, column, lane]
        rescaling = maximum(rescaling, relevance[block, column, lane])
    for k in range(width):  # a missing cell's coordinates are zero
        totals[k] += weight * rescaling * load_one(blocks, (block * width + k) * LANES + lane)
