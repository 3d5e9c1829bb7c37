"""Rows as points on the leading principal axes of a model's coordinates."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdsymbolic.arrays import interval_array
from pdsymbolic.dissimilarity.model import Model
from pdsymbolic.maths import eigen
from pdsymbolic.stats.noise import reliabilities
from pdsymbolic.stats.samples import content_order
from pdsymbolic.table import Column, Table
from pdsymbolic.table.bases import centre
from pdsymbolic.table.coordinates import Coordinates

#: So many axes keep what tells rows apart; later ones hold mostly sampling noise.
AXES = 16
#: So many rows tell the axes. A table of up to twice as many is taken whole.
SAMPLE = 3_000
#: In a sample, no row is more likely than this many average ones, lest a few heavy rows fill it.
_MOST_ODDS = 3
_COUNTS = 2.0 ** np.arange(17)


class Axes(NamedTuple):
    """The frozen way from rows to points. A missing cell counts as its column's average.

    A modal cell is corrected for the bias of its count, or small rows would cluster by their size.
    `biases` has that of each of `_COUNTS`, by the place of the column.
    """

    coordinates: Coordinates
    biases: dict[int, np.ndarray]
    directions: np.ndarray

    def points(self, table: Table) -> np.ndarray:
        coordinates = self.coordinates.on(table)
        origin = coordinates.filler @ self.directions
        points = np.empty((len(table), self.directions.shape[1]))
        coordinates.each_block(
            lambda rows, block: np.subtract(block @ self.directions, origin, points[rows])
        )
        for place, biases in self.biases.items():
            directions = self.directions[coordinates.owners == place]
            points -= _at_counts(table.columns[place], biases @ directions)
        return points


def _at_counts(column: Column, biases: np.ndarray) -> np.ndarray:
    """Each cell's bias; none if the cell or its count is missing."""
    counts = column.cells.known_tally().effective_count()
    counts = np.where(column.present & (counts > 0), counts, np.inf)
    steps = np.log2(counts.clip(_COUNTS[0], _COUNTS[-1]))
    below = np.minimum(steps.astype(np.int64), len(_COUNTS) - 2)
    between = biases[below] + (steps - below)[:, None] * np.diff(biases, axis=0)[below]
    return between * np.isfinite(counts)[:, None]


def learn_axes(
    model: Model, weights: np.ndarray, count: int, size: int
) -> tuple[Axes, np.ndarray, np.ndarray]:
    """The axes of a sample of about `size` rows, those rows, and what each stands for.

    The rows come in an order that depends on neither their order in the table nor their units.
    """
    order = canonical_order(model.table)
    drawn, weights = systematic_sample(weights[order], size if len(order) > 2 * size else None)
    rows = order[drawn]
    whole = model.coordinates()
    assert whole is not None
    coordinates = whole.on(replace(model.table.take(rows), weights=weights))
    if coordinates.gaps:
        coordinates.learn_gaps()
    matrix = coordinates.matrix("leave that column out, or merge its rare categories")
    biases = {}
    for place, (column, basis) in enumerate(
        zip(coordinates.table.columns, whole.bases, strict=True)
    ):
        if column.kind == "modal" and column.cells.tally is not None and whole.units[place]:
            biases[place] = basis.biases(_COUNTS) / whole.units[place]  # type: ignore[attr-defined]
            matrix[:, whole.owners == place] -= _at_counts(column, biases[place])
    coordinates.filler = centre(matrix, coordinates.table.shares)
    squares = np.einsum("ij,ij->i", matrix, matrix)
    outwards = np.argsort((squares / (squares.max() or 1)).round(9), kind="stable")
    directions = eigen.principal_directions(matrix, count)
    axes = Axes(coordinates.on(model.table.take(rows[:0])), biases, directions)
    return axes, rows[outwards], weights[outwards]


def row_weights(table: Table) -> np.ndarray:
    """Each row's say. Noise both blurs a row and biases it, so its reliability counts twice."""
    return reliabilities(table) ** 2


def canonical_order(table: Table) -> np.ndarray:
    """The positions of the rows, in an order that only their cells and weights decide."""
    columns = [column.cells for column in table.columns]
    if table.weights is not None and np.ptp(table.weights):
        columns.append(interval_array(table.weights, table.weights))
    return content_order(columns)


def systematic_sample(weights: np.ndarray, size: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Up to `size` rows, drawn evenly along their running weight, and what each stands for."""
    if size is None or len(weights) <= size:
        return np.arange(len(weights)), weights
    odds = np.minimum(weights, _MOST_ODDS * weights.mean())
    totals = np.cumsum(odds)
    drawn = np.searchsorted(totals, (np.arange(size) + 0.5) * (totals[-1] / size))
    rows, times = np.unique(drawn, return_counts=True)
    return rows, times * weights[rows] / odds[rows]
