"""Gowda and Diday (1991), extended to histogram and modal cells by Kim and Billard."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.loops.intervals import IntervalEnds, IntervalFormula, sizes
from pdsymbolic.dissimilarity.loops.overlaps import OverlapFormula, meet_size
from pdsymbolic.dissimilarity.loops.pieces import Moments
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.loops.vectors import CITY_BLOCK, VectorFormula, absolute_difference
from pdsymbolic.dissimilarity.measures.base import Measure, register_measure
from pdsymbolic.runtime.elementary import TINY
from pdsymbolic.runtime.kernels import inlined
from pdsymbolic.runtime.lanes import Real, fma, maximum
from pdsymbolic.table.columns import Column


@inlined
def _span_and_content(a: Real, b: Real, meet: Real, divisor: Real) -> Real:
    """`(|a - b| + a + b - 2 meet) / divisor`."""
    return 2.0 * maximum(maximum(a, b) - meet, 0.0) / maximum(divisor, TINY)


@inlined
def _gowda_diday_intervals(a: IntervalEnds, b: IntervalEnds, params: Params) -> Real:
    width_a, width_b, meet, join = sizes(a, b)
    return fma(abs(a.lower - b.lower), params[0], _span_and_content(width_a, width_b, meet, join))


@inlined
def _gowda_diday_histograms(totals: Any, a: Moments, b: Moments, params: Params) -> Real:
    shapes = _span_and_content(a.std, b.std, meet_size(totals), a.std + b.std)
    return fma(abs(a.mean - b.mean), params[0], shapes)


@inlined
def _gowda_diday_categories(totals: Any, a: Real, b: Real, params: Params) -> Real:
    """Modal cells have size 1, and a second term of their own, which `params[0]` switches on."""
    apart = totals[0]
    return fma(apart, params[0], 3.0 * (abs(a - b) + apart) / maximum(a + b + apart, TINY))


_NUMERIC: dict[str, Any] = {
    "interval": IntervalFormula(_gowda_diday_intervals),
    "histogram": OverlapFormula(_gowda_diday_histograms),
}
_CATEGORIES = VectorFormula(absolute_difference, _gowda_diday_categories)


@register_measure
class GowdaDiday(Measure):
    """Span, content and position, each between 0 and 1. Columns add up.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 9], [1, 10])})
    >>> table.sym.dissimilarity(pds.measures.GowdaDiday()).condensed()
    array([1.1])
    """

    name = "gowda_diday"
    default_q = 1.0

    def compare(self, column: Column, constants: Any) -> Comparison:
        varying = column.plain and column.is_numeric and column.span
        if varying and not np.ptp(bounds := column.bounds(), 1).any():
            # Points have no span or content, only a position.
            comparison = CITY_BLOCK.on_matrix(bounds[:, :1])._replace(numbers=bounds[:, 0])
            return comparison._replace(unit=column.unit / column.span)
        if column.is_numeric:
            return _NUMERIC[column.kind](column, column.unit / column.span if column.span else 0)
        return _CATEGORIES.on_categories(column.cells, 0.75 * (column.kind == "modal"))
