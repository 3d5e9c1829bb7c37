"""Ichino and Yaguchi (1994), extended to histogram and modal cells by Kim and Billard."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.columns import Column
from pdsymbolic.dissimilarity.loops.intervals import IntervalFormula, sizes
from pdsymbolic.dissimilarity.loops.overlaps import OverlapFormula, join_size, meet_size
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.loops.vectors import VectorFormula, absolute_difference
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, check_range, register_measure
from pdsymbolic.runtime.elementary import TINY
from pdsymbolic.runtime.kernels import inlined
from pdsymbolic.runtime.lanes import Real, fma, maximum


@inlined
def phi(a: Real, b: Real, meet: Real, join: Real, params: Params) -> Real:
    """`params` are gamma, and whether to divide by the join."""
    value = maximum(fma((meet - a) + (meet - b), params[0], join - meet), 0.0)
    return value / maximum(join, TINY) if params[1] else value


@inlined
def _phi_intervals(a: Any, b: Any, params: Params) -> Real:
    width_a, width_b, meet, join = sizes(a, b)
    return phi(width_a, width_b, meet, join, params)


@inlined
def _phi_histograms(totals: Any, a: Any, b: Any, params: Params) -> Real:
    return phi(a[1], b[1], meet_size(totals), join_size(totals, a, b), params)


@inlined
def _phi_categories(totals: Any, a: Real, b: Real, params: Params) -> Real:
    return phi(a, b, (a + b - totals[0]) * 0.5, (a + b + totals[0]) * 0.5, params)


_NUMERIC: dict[str, Any] = {
    "interval": IntervalFormula(_phi_intervals),
    "histogram": OverlapFormula(_phi_histograms),
}
_CATEGORIES = VectorFormula(absolute_difference, _phi_categories)


def _widest_union(column: Column) -> float:
    """The size of the union of two narrowest bins at the column's two ends."""
    offsets, edges = column.cells.grids()
    widths = np.delete(np.diff(edges), offsets[1:-1] - 1)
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
        if not column.is_numeric:
            return _CATEGORIES.on_categories(column.cells, self.gamma, over_join)
        comparison = _NUMERIC[column.kind](column, self.gamma, over_join)
        return comparison._replace(unit=1.0 if over_join else column.unit)
