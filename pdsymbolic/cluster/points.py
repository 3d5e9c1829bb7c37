"""Rows as coordinates, and their distances to prototypes, for dynamic clustering."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pdsymbolic.dissimilarity import Dissimilarity
from pdsymbolic.dissimilarity.embedding import Embedding, is_wasserstein
from pdsymbolic.dissimilarity.measures import Hausdorff
from pdsymbolic.maths import ragged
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

_VALUES_PER_TASK = 1 << 20
_NO_LABELS = np.empty(0, np.int32)


class Geometry:
    """How a model's rows become points: Wasserstein's coordinates, or for Hausdorff with q=1 the
    centre and half-width, between which that distance is the city-block one."""

    def __init__(self, model: Dissimilarity, method: str) -> None:
        hausdorff = all(
            isinstance(t.measure, Hausdorff) and t.column.is_numeric for t in model.terms
        )
        self.city_block = method == "kmeans" and hausdorff and model.q == 1
        if not self.city_block and not is_wasserstein(model):
            raise ValueError(
                f"{method} needs prototypes, which {listed(set(model.measures.values()))} "
                f"with q={model.q:g} does not have; use measure='wasserstein', for kmeans on "
                "intervals also measure='hausdorff' with q=1, or method='kmedoids' with any measure"
            )
        self.embedding: Any = None if self.city_block else Embedding(model)

    def points(self, model: Dissimilarity, weights: np.ndarray | None = None) -> Points:
        if self.city_block:
            halves = np.array([[0.5, -0.5], [0.5, 0.5]])
            parts = [
                t.column.bounds() @ halves * (t.weight * t.gain * t.column.unit)
                for t in model.terms
            ]
            blocks, bounds = to_blocks(np.hstack(parts)), ragged.even_offsets(len(parts), 2)
        else:
            blocks, bounds = self.embedding.blocks(model), self.embedding.bounds
        weights = np.ones(len(model)) if weights is None else weights
        return Points(
            blocks, bounds, to_blocks(relevance(model)), weights, self.city_block, model.n_jobs
        )


def relevance(model: Dissimilarity) -> np.ndarray:
    """Rows by columns: 0 for a missing cell, else total over present column weight."""
    present = np.column_stack([column.present for column in model.columns])
    if present.all():
        return np.broadcast_to(1.0, present.shape)
    weights = np.array([term.weight for term in model.terms])
    reject_blank_rows(present, model.index)
    return present * (weights.sum() / (present @ weights))[:, None]


@dataclass(frozen=True)
class Points:
    """Column `j` has the coordinates `bounds[j]:bounds[j + 1]`. Arrays of rows are `to_blocks`."""

    blocks: np.ndarray
    bounds: np.ndarray
    relevance: np.ndarray
    weights: np.ndarray
    city_block: bool
    n_jobs: int | None

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def owners(self) -> np.ndarray:
        """The column of each coordinate."""
        return ragged.row_of(self.bounds)

    @cached_property
    def overall(self) -> np.ndarray:
        """The mean, which stands in where a cluster or a starting row lacks a column."""
        sums, masses = np.hsplit(self.weighted_sums(np.ones((1, len(self)))), [len(self.owners)])
        return (sums / np.where(masses > 0, masses, 1)[:, self.owners])[0]

    def _each(self, work: Any) -> list[Any]:
        size = max(1, _VALUES_PER_TASK // max(1, self.blocks.shape[1] * LANES))
        return run_tasks(work, spans(len(self.blocks), size), self.n_jobs)

    def rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates and relevance of some rows."""
        block, lane = np.divmod(rows, LANES)
        return self.blocks[block, :, lane], self.relevance[block, :, lane]

    def take(self, rows: np.ndarray) -> Points:
        blocks, relevance = map(to_blocks, self.rows(rows))
        return Points(
            blocks, self.bounds, relevance, self.weights[rows], self.city_block, self.n_jobs
        )

    def start_from(self, source: Points, rows: np.ndarray) -> np.ndarray:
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
        self, centres: np.ndarray, emphasis: Any, labels: np.ndarray, out: np.ndarray, before: Any
    ) -> np.ndarray:
        columns = len(self.bounds) - 1
        emphasis = np.ones((len(centres), columns)) if emphasis is None else emphasis
        data = self.blocks, self.bounds, self.relevance, self.weights, self.city_block
        centres, emphasis = map(np.ascontiguousarray, (centres, emphasis))

        def measure(span: tuple[int, int]) -> np.ndarray:
            change = np.zeros((len(centres), len(self.owners) + columns))
            _measure_rows(*span, *data, centres, emphasis, labels, out, before, change)
            return change

        return np.sum(self._each(measure), axis=0)

    def costs(self, centres: np.ndarray, emphasis: np.ndarray | None = None) -> np.ndarray:
        """Centres by rows: squared or city-block distances, columns weighted by `emphasis`."""
        out = np.empty((len(centres), padded(len(self))))
        self._measure(centres, emphasis, _NO_LABELS, out, _NO_LABELS)
        return out[:, : len(self)]

    def assign(
        self, centres: np.ndarray, emphasis: np.ndarray | None, before: np.ndarray = _NO_LABELS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cheapest centre and its cost, and the change in `weighted_sums` from the
        labels `before`, in which -1 is no cluster."""
        labels, out = np.empty(padded(len(self)), np.int32), np.empty((1, padded(len(self))))
        change = self._measure(centres, emphasis, labels, out, before)
        return labels[: len(self)], out[0, : len(self)], change

    def weighted_sums(self, shares: np.ndarray) -> np.ndarray:
        """Sums of coordinates, then masses by column; rows count by their `shares` of clusters."""
        counted = to_blocks((shares * self.weights).T).transpose(0, 2, 1)

        def add_up(span: tuple[int, int]) -> np.ndarray:
            blocks, relevance, own = (
                part[slice(*span)] for part in (self.blocks, self.relevance, counted)
            )
            sums = blocks @ (own * relevance.max(axis=1)[:, :, None])
            return np.vstack([sums.sum(axis=0), (relevance @ own).sum(axis=0)]).T

        return np.sum(self._each(add_up), axis=0)


@kernel
def _measure_rows(
    start: int,
    stop: int,
    blocks: np.ndarray,
    bounds: np.ndarray,
    relevance: np.ndarray,
    weights: np.ndarray,
    city_block: bool,
    centres: np.ndarray,
    emphasis: np.ndarray,
    labels: np.ndarray,
    out: np.ndarray,
    before: np.ndarray,
    change: np.ndarray,
) -> None:
    """Fill `labels` and the least cost; or, if `labels` is empty, the cost for every centre."""
    width, columns = blocks.shape[1], relevance.shape[1]
    for block in range(start, stop):
        least, label, base = splat(np.inf), splat(0.0), block * width * LANES
        for centre in range(len(centres)):
            cost = splat(0.0)
            for column in range(columns):
                if emphasis[centre, column] == 0:
                    continue
                total = splat(0.0)
                for k in range(bounds[column], bounds[column + 1]):
                    if (
                        centre < LANES // 8
                    ):  # each of the first centres fetches part of the next block
                        prefetch(blocks, base + (width + k) * LANES + 8 * centre)
                    gap = load(blocks, base + k * LANES) - load_one(centres, centre * width + k)
                    total = total + abs(gap) if city_block else fma(gap, gap, total)
                counts = load(relevance, (block * columns + column) * LANES)
                cost = fma(total, counts * emphasis[centre, column], cost)
            if len(labels):
                label, least = where(cost < least, centre, label), where(cost < least, cost, least)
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
