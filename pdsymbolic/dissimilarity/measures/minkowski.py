"""Minkowski distances from L0 to L∞."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.dissimilarity.loops.overlaps import OverlapFormula, dense_grid
from pdsymbolic.dissimilarity.loops.pieces import Piece, PieceFormula, common_part, value_pieces
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.loops.vectors import CITY_BLOCK, SQUARED_EUCLIDEAN, VectorFormula
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, check_range, register_measure
from pdsymbolic.runtime.elementary import PLAIN_ORDER, TINY, power
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import Real, fma, maximum, minimum, where
from pdsymbolic.table.columns import Column

_DENSITY_ROUNDING = 1e-12


@inlined
def add_to_norm(totals: Any, gap: Real, weight: Real, p: float) -> Any:
    """Add `weight * gap ** p`. For large `p`, the sum is kept relative to the largest gap."""
    total, before, spare = totals
    if p <= PLAIN_ORDER:
        return fma(weight, power(gap, p), total), before, spare
    gap = where(weight > 0, gap, 0.0)
    largest = maximum(gap, before)
    if p == np.inf:
        return total, largest, spare
    ratio = power(minimum(gap, before) / maximum(largest, TINY), p)
    return where(gap > before, fma(total, ratio, weight), fma(weight, ratio, total)), largest, spare


@inlined
def norm(totals: Any, a: Any, b: Any, params: Params) -> Real:
    """The norm of order `params[0]` that `add_to_norm` has gathered."""
    (total, largest, _), p = totals, params[0]
    if p == 0:
        return total
    if p == np.inf:
        return largest
    root = power(total, 1 / p)
    return root if p <= PLAIN_ORDER else root * largest


@inlined
def _powered_gap(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return add_to_norm(totals, abs(a - b), weight, params[0])


@inlined
def _largest_gap(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    return totals[0], maximum(totals[1], where(weight > 0, abs(a - b), 0.0)), totals[2]


@inlined
def _any_gap(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
    """Order 0. Gaps under the share `params[1]` of the values are rounding."""
    return totals[0] + where(abs(a - b) > params[1] * abs(a + b), weight, 0.0), totals[1], totals[2]


@functools.cache
def _formulas(step: Kernel) -> tuple[VectorFormula, PieceFormula]:
    @inlined
    def densities(totals: Any, a: Piece, b: Piece, mean: float, params: Params) -> Any:
        return step(totals, a.rate, b.rate, common_part(a, b)[1], params)

    return VectorFormula(step, norm, 0.3, additive=False), PieceFormula(densities, norm)


@inlined
def _unshared_mass(totals: Any, a: Any, b: Any, params: Params) -> Real:
    return 2.0 * (1.0 - totals[0])


_TOTAL_VARIATION = OverlapFormula(_unshared_mass)


def _has_point_masses(cells: HistogramArray) -> bool:
    if cells.grid_widths().all():
        return False
    return bool(value_pieces(cells).table[:, 2].any())


@register_measure
class Minkowski(Measure):
    """The p-norm of the difference in bounds, densities, shares or membership.

    Parameters
    ----------
    p : float
        The order, from 0 (how many entries differ) to infinity (the largest difference).

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 3], [1, 5])})
    >>> table.sym.dissimilarity(pds.measures.Minkowski(p=1), normalize=False).condensed()
    array([7.])
    """

    name = "minkowski"

    def __init__(self, p: float = 2) -> None:
        self.p = check_range("p", p, 0, math.inf)
        if 0 < self.p < 0.05:
            raise ValueError(f"p={p} overflows; use 0, or at least 0.05")

    def usual_scale(self, column: Column) -> str | None:
        return "range" if column.kind == "interval" else None

    def is_euclidean(self, column: Column) -> bool:
        return self.p == 2 or column.content == "label" or (column.plain and self.p > 0)

    def _dimension(self, column: Column) -> float:
        """The power of the column's unit that the distance has."""
        if column.kind == "histogram":
            return 1 / self.p - 1 if self.p else 1.0
        return float(column.kind == "interval" and self.p > 0)

    def learn(self, column: Column, scale: str | None) -> Learnt:
        return Learnt(column.span ** self._dimension(column) if column.span else 0.0)

    def compare(self, column: Column, constants: Any) -> Comparison:
        step = {0: _any_gap, math.inf: _largest_gap}.get(self.p, _powered_gap)
        vectors, pieces = _formulas(step)
        vectors = {1: CITY_BLOCK, 2: SQUARED_EUCLIDEAN}.get(self.p, vectors)  # type: ignore[call-overload]
        squared = self.p == 2
        if not column.is_numeric:
            comparison = vectors.on_categories(column.cells, self.p, _DENSITY_ROUNDING)
        elif column.kind == "interval":
            # A plain number has one coordinate, not two equal bounds.
            comparison = vectors.on_matrix(column.bounds()[:, : 2 - column.plain], self.p)
        elif self.p == 1:
            comparison = _TOTAL_VARIATION(column)
        else:
            # A range can leave a bin no width, so densities are those of whole bins.
            cells = column.histograms().without_ranges()
            if _has_point_masses(cells):
                raise ValueError(
                    "point masses have no density, which 'minkowski' compares; use p=1 or "
                    "'hellinger', or spread them with to_histogram(bins=...)"
                )
            if (grid := dense_grid(cells)) is None:
                squared = False
                comparison = pieces(value_pieces(cells, cover=True), self.p, _DENSITY_ROUNDING)
            else:
                grid = np.unique(grid)
                widths = np.diff(grid)
                heights = cells.masses_on(grid) / (np.sqrt(widths) if squared else widths)
                comparison = vectors.on_matrix(heights, self.p, _DENSITY_ROUNDING, weights=widths)
        return comparison._replace(unit=column.unit ** self._dimension(column), squared=squared)
