"""The Wasserstein distance: the p-norm of the difference between quantile functions."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.loops.intervals import IntervalEnds, IntervalFormula
from pdsymbolic.dissimilarity.loops.pieces import Piece, PieceFormula, common_part, level_pieces
from pdsymbolic.dissimilarity.loops.sweep import sweep_loop, swept
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.loops.vectors import MOST_DENSE_VALUES, SQUARED_EUCLIDEAN, total
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, check_range, register_measure
from pdsymbolic.dissimilarity.measures.minkowski import add_to_norm, norm
from pdsymbolic.maths import knots
from pdsymbolic.maths.knots import LEVEL_TOLERANCE
from pdsymbolic.maths.quantile_basis import coordinates, exact_levels
from pdsymbolic.runtime.elementary import TINY, power
from pdsymbolic.runtime.kernels import inlined
from pdsymbolic.runtime.lanes import Real, fma, maximum, minimum, where
from pdsymbolic.table.bases import Basis, IntervalBasis, QuantileBasis, ShareBasis
from pdsymbolic.table.columns import Column
from pdsymbolic.table.moments import variance


@inlined
def _gaps(a: Piece, b: Piece) -> tuple[Real, Real, Real]:
    """The mass that two pieces share, their gap where it starts, and the change in that gap."""
    start, mass = common_part(a, b)
    mass = where(mass > LEVEL_TOLERANCE, mass, 0.0)
    gap = fma(a.rate, start - a.start, a.value) - fma(b.rate, start - b.start, b.value)
    return mass, gap, (a.rate - b.rate) * mass


@inlined
def _squared_gap(totals: Any, a: Piece, b: Piece, mean: float, params: Params) -> Any:
    mass, gap, change = _gaps(a, b)
    mean_square = fma(change, fma(change, 1 / 3, gap), gap * gap)
    return fma(mass, mean_square, totals[0]), totals[1], totals[2]


@inlined
def _add_line(totals: Any, mass: Real, first: Real, last: Real, p: float) -> Any:
    """Add the integral of `|gap| ** p` over a piece on which the gap runs from first to last."""
    largest = maximum(abs(first), abs(last))
    if p == np.inf:
        return add_to_norm(totals, largest, mass, p)
    ratio = minimum(abs(first), abs(last)) / maximum(largest, TINY)
    sign = where(first * last < 0, -1.0, 1.0)
    fall = 1.0 - sign * ratio
    exact = (1.0 - sign * ratio * power(ratio, p)) / maximum((p + 1) * fall, TINY)
    series = 1.0 - p / 2 * fall * (1.0 - (p - 1) / 3 * fall * (1.0 - (p - 2) / 4 * fall))
    return add_to_norm(totals, largest, mass * where((p + 1) * fall < 1e-3, series, exact), p)


@inlined
def _powered_line(totals: Any, a: Piece, b: Piece, mean: float, params: Params) -> Any:
    mass, gap, change = _gaps(a, b)
    gap = where(mass > 0, gap, 0.0)
    return _add_line(totals, mass, gap, gap + change, params[0])


@inlined
def _uniform_laws(a: IntervalEnds, b: IntervalEnds, params: Params) -> Real:
    zero = b.lower * 0.0
    totals = _add_line((zero, zero, zero), 1.0, a.lower - b.lower, a.upper - b.upper, params[0])
    return norm(totals, a, b, params)


SQUARED_PIECES = PieceFormula(_squared_gap, total)
_SWEEP = sweep_loop(SQUARED_PIECES.merge)
_PIECES = PieceFormula(_powered_line, norm, 8.0)
_INTERVALS = IntervalFormula(_uniform_laws)


@register_measure
class Wasserstein(Measure):
    """How far mass must move to turn one distribution into the other. Exact for any bins.

    Modal and set cells have no order to move along, and get the Euclidean distance of their shares.

    Parameters
    ----------
    p : float
        The order, from 1 to infinity.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.histogram_array([[0, 1], [3, 4]], [[1], [1]])})
    >>> table.sym.dissimilarity(pds.measures.Wasserstein(p=2), normalize=False).condensed()
    array([3.])
    """

    name = "wasserstein"

    def __init__(self, p: float = 2) -> None:
        self.p = check_range("p", p, 1, math.inf)

    def usual_scale(self, column: Column) -> str:
        return "dispersion"

    def is_euclidean(self, column: Column) -> bool:
        return self.p == 2 or column.plain or not column.is_numeric

    def learn(self, column: Column, scale: str | None) -> Learnt:
        return Learnt(column.span if column.is_numeric else 1.0)

    def dispersion(self, column: Column) -> float | None:
        if not self.is_euclidean(column):
            return None
        return math.sqrt(variance(column)) * (column.unit if column.is_numeric else 1.0)

    def basis(self, column: Column, constants: Any, pieces: int | None) -> Basis | None:
        if self.p != 2:
            return None
        if column.kind == "interval":
            return IntervalBasis(0) if column.plain else IntervalBasis()
        return QuantileBasis(column, pieces) if column.is_numeric else ShareBasis(column)

    def compare(self, column: Column, constants: Any) -> Comparison:
        if not column.is_numeric:
            comparison = SQUARED_EUCLIDEAN.on_categories(column.cells, values=column.cells.shares())
            return comparison._replace(squared=True)
        comparison = self._squares(column) if self.p == 2 else self._norms(column)
        return comparison._replace(unit=column.unit, squared=self.p == 2)

    def _squares(self, column: Column) -> Comparison:
        if column.kind == "interval":
            return SQUARED_EUCLIDEAN.on_matrix(IntervalBasis().matrix(column, column.unit))
        cells, rows = column.histograms(), max(1, len(column.cells))
        bins = len(cells.shares()) / rows
        levels = exact_levels(
            [cells.bins], int(max(2 * bins, min(10 * bins, MOST_DENSE_VALUES / 2 / rows)))
        )
        if levels is not None:
            return SQUARED_EUCLIDEAN.on_matrix(coordinates(cells.bins, levels))
        merged = SQUARED_PIECES(pieces := level_pieces(knots.quantile_knots(cells.bins, 0.0)))
        return merged._replace(in_bulk=functools.partial(swept, pieces, _SWEEP))

    def _norms(self, column: Column) -> Comparison:
        if column.kind == "interval":
            return _INTERVALS(column, self.p)
        return _PIECES(level_pieces(knots.quantile_knots(column.histograms().bins, 0.0)), self.p)
