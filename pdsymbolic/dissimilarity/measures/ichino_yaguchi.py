"""Ichino and Yaguchi (1994), extended to histogram and modal cells by Kim and Billard."""

from __future__ import annotations

import math
from typing import Any

from pdsymbolic.dissimilarity.loops.intervals import IntervalEnds, IntervalFormula, sizes
from pdsymbolic.dissimilarity.loops.overlaps import OverlapFormula, meet_and_join
from pdsymbolic.dissimilarity.loops.pieces import Moments
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.loops.vectors import CITY_BLOCK, VectorFormula, absolute_difference
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, check_range, register_measure
from pdsymbolic.runtime.elementary import TINY
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import Real, fma, maximum
from pdsymbolic.table.columns import Column


@inlined
def phi(a: Real, b: Real, meet: Real, join: Real, gamma: float) -> Real:
    return maximum(fma((meet - a) + (meet - b), gamma, join - meet), 0.0)


@inlined
def phi_over_join(a: Real, b: Real, meet: Real, join: Real, gamma: float) -> Real:
    return phi(a, b, meet, join, gamma) / maximum(join, TINY)


def _formulas(of_sizes: Kernel) -> dict[str, Any]:
    @inlined
    def intervals(a: IntervalEnds, b: IntervalEnds, params: Params) -> Real:
        width_a, width_b, meet, join = sizes(a, b)
        return of_sizes(width_a, width_b, meet, join, params[0])

    @inlined
    def histograms(totals: Any, a: Moments, b: Moments, params: Params) -> Real:
        meet, join = meet_and_join(totals, a, b)
        return of_sizes(a.std, b.std, meet, join, params[0])

    return {"interval": IntervalFormula(intervals), "histogram": OverlapFormula(histograms)}


@inlined
def _apart_over_join(totals: Any, a: Real, b: Real, params: Params) -> Real:
    return 2.0 * totals[0] / maximum(a + b + totals[0], TINY)


_PLAIN, _OVER_JOIN = _formulas(phi), _formulas(phi_over_join)
_CATEGORIES_OVER_JOIN = VectorFormula(absolute_difference, _apart_over_join)


def _widest_union(column: Column) -> float:
    """The size of the union of two narrowest bins at the column's two ends."""
    widths = column.cells.grid_widths()
    narrowest = widths[widths > 0].min() if (widths > 0).any() else 0.0
    return math.hypot((column.span - narrowest) / math.sqrt(2), narrowest / math.sqrt(6))


@register_measure
class IchinoYaguchi(Measure):
    """The part of two cells' join that they do not share.

    Parameters
    ----------
    gamma : float
        From 0 to 0.5: how much less the cells' own unshared parts count than the gap between them.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1], [2, 5])})
    >>> table.sym.dissimilarity(pds.measures.IchinoYaguchi(gamma=0.5)).condensed()
    array([0.4])
    """

    name = "ichino_yaguchi"
    has_join = True

    def __init__(self, gamma: float = 0.5) -> None:
        self.gamma = check_range("gamma", gamma, 0, 0.5)

    def usual_scale(self, column: Column) -> str:
        return "range"

    def learn(self, column: Column, scale: str | None) -> Learnt:
        if column.kind == "histogram":
            return Learnt(_widest_union(column), scale == "join")
        return Learnt(1.0 if column.kind == "modal" else column.span, scale == "join")

    def compare(self, column: Column, over_join: bool) -> Comparison:
        if not column.is_numeric:  # φ reduces to (1 - γ) times the mass that is not shared
            formula = _CATEGORIES_OVER_JOIN if over_join else CITY_BLOCK
            return formula.on_categories(column.cells)._replace(unit=1 - self.gamma)
        comparison = (_OVER_JOIN if over_join else _PLAIN)[column.kind](column, self.gamma)
        return comparison._replace(unit=1.0 if over_join else column.unit)
