"""Measures across several numeric columns at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.dissimilarity.loops.pieces import level_pieces
from pdsymbolic.dissimilarity.loops.tiles import AS_IS, Comparison
from pdsymbolic.dissimilarity.loops.vectors import SQUARED_EUCLIDEAN
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, register_measure
from pdsymbolic.dissimilarity.measures.wasserstein import SQUARED_PIECES
from pdsymbolic.maths import knots
from pdsymbolic.maths.quantile_basis import coordinates, exact_levels
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.table.bases import IntervalBasis
from pdsymbolic.table.columns import ColumnGroup
from pdsymbolic.table.moments import covariance


@register_measure
class Mahalanobis(Measure):
    """The Euclidean distance once columns are decorrelated and scaled.

    Plain columns use the sample covariance, as scipy does. Intervals and histograms use their
    Wasserstein covariance. Directions in which the training rows do not vary count for nothing.

    Examples
    --------
    >>> table = pd.DataFrame({"x": [0, 1, 2], "y": [0, 2, 4]})
    >>> table.sym.dissimilarity(pds.measures.Mahalanobis()).condensed().round(6)
    array([1., 2., 1.])
    """

    name = "mahalanobis"
    kinds = ("interval", "histogram")
    joint = True

    def is_euclidean(self, column: ColumnGroup) -> bool:
        return True

    def learn(self, group: ColumnGroup, scale: str | None) -> Learnt:
        complete, rows = group.take(group.present), np.count_nonzero(group.present)
        if rows < 2:
            return Learnt(1.0, np.zeros((1, len(group.columns))))
        matrix = covariance(complete.columns)
        if all(column.plain for column in group.columns):
            matrix *= rows / (rows - 1)
        stds = np.sqrt(matrix.diagonal())
        inverse_stds = np.divide(1, stds, out=np.zeros_like(stds), where=stds > 0)
        values, vectors = np.linalg.eigh(matrix * np.outer(inverse_stds, inverse_stds))
        inverse_roots = np.where(values > 1e-12, values, np.inf) ** -0.5
        return Learnt(1.0, (vectors * inverse_roots).T * inverse_stds)

    def compare(self, group: ColumnGroup, whitening: np.ndarray) -> Comparison:
        if all(column.kind == "interval" for column in group.columns):
            basis = IntervalBasis(0) if all(c.plain for c in group.columns) else IntervalBasis()
            parts = [basis.matrix(column, column.unit) for column in group.columns]
        else:
            cells = [column.histograms() for column in group.columns]
            if (levels := exact_levels([part.bins for part in cells], 64)) is None:
                return _whitened_pieces(cells, whitening)._replace(squared=True)
            parts = [coordinates(part.bins, levels) for part in cells]
        # Not a matrix product, whose rounding may differ between equal rows.
        mixed = sum(
            weights[:, None] * part[:, None]
            for weights, part in zip(whitening.T, parts, strict=True)
        )
        flat = np.reshape(mixed, (len(parts[0]), len(whitening) * parts[0].shape[1]))
        return SQUARED_EUCLIDEAN.on_matrix(flat)._replace(squared=True)


def _whitened_pieces(cells: list[HistogramArray], whitening: np.ndarray) -> Comparison:
    """The sum of squared distances between each whitened mixture of a row's quantile functions."""
    rows = len(cells[0])
    functions = knots.quantile_knots(HistogramArray._concat_same_type(cells).bins, 0.0)
    groups = np.tile(np.arange(rows), len(cells))
    mixtures = (
        knots.add_up(functions, groups, rows, np.repeat(weights, rows), knots.LEVEL_TOLERANCE)
        for weights in whitening
    )
    parts = [SQUARED_PIECES(level_pieces(mixture)) for mixture in mixtures]

    def add(present: np.ndarray, factor: float, power: int, *where: Any) -> None:
        *pairs, tile = where
        total = np.zeros_like(tile)
        for part in parts:
            part.add(present, factor, AS_IS, *pairs, total)
        tile += total ** (1, 2, 0.5)[power]

    return Comparison(add, sum(part.cost for part in parts))


@register_measure
class Correlation(Measure):
    """One less the correlation between two rows, across their numeric columns.

    Examples
    --------
    >>> table = pd.DataFrame({"x": [1, 3], "y": [2, 2], "z": [3, 1]})
    >>> table.sym.dissimilarity(pds.measures.Correlation()).condensed().round(6)
    array([2.])
    """

    name = "correlation"
    kinds = ("number",)
    joint = True

    def compare(self, group: ColumnGroup, constants: Any) -> Comparison:
        values = np.column_stack([column.cells.numbers()[0] for column in group.columns])
        values[~group.present] = 0
        values -= values[:, :1].copy()
        largest = abs(values).max(axis=1, keepdims=True)
        reject_rows(
            (largest[:, 0] == 0) & group.present,
            "'correlation' is undefined, as all columns are equal,",
            "drop those rows, or use another measure",
        )
        values /= np.where(largest > 0, largest, 1)
        values -= values.mean(axis=1, keepdims=True)
        lengths = np.sqrt(2 * (values**2).sum(axis=1, keepdims=True))
        return SQUARED_EUCLIDEAN.on_matrix(values / np.where(lengths > 0, lengths, 1))
