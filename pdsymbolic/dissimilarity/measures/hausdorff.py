"""The Hausdorff distance."""

from __future__ import annotations

from typing import Any

from pdsymbolic.dissimilarity.loops.intervals import IntervalEnds, IntervalFormula
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, register_measure
from pdsymbolic.dissimilarity.measures.labels import Discrete
from pdsymbolic.runtime.kernels import inlined
from pdsymbolic.runtime.lanes import Real, maximum
from pdsymbolic.table.columns import Column


@inlined
def _larger_gap(a: IntervalEnds, b: IntervalEnds, params: Params) -> Real:
    return maximum(abs(a.lower - b.lower), abs(a.upper - b.upper))


_INTERVALS = IntervalFormula(_larger_gap)


@register_measure
class Hausdorff(Measure):
    """The larger gap between two intervals' bounds; for sets, 0 if equal and else 1.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1], [2, 5])})
    >>> table.sym.dissimilarity(pds.measures.Hausdorff(), normalize=False).condensed()
    array([3.])
    """

    name = "hausdorff"
    kinds = ("interval", "set")

    def usual_scale(self, column: Column) -> str:
        return "range"

    def is_euclidean(self, column: Column) -> bool:
        return column.content != "interval"

    def learn(self, column: Column, scale: str | None) -> Learnt:
        return Learnt(column.span if column.is_numeric else 1.0)

    def compare(self, column: Column, constants: Any) -> Comparison:
        if column.is_numeric:
            return _INTERVALS(column)._replace(unit=column.unit)
        return Discrete().compare(column, None)
