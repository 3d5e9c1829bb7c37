"""Measures after de Carvalho (1994, 1998): comparison functions, and description potentials."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.loops.intervals import IntervalEnds, IntervalFormula, sizes
from pdsymbolic.dissimilarity.loops.overlaps import OverlapFormula, meet_size
from pdsymbolic.dissimilarity.loops.pieces import Moments
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params, compiled, lane_loop, places
from pdsymbolic.dissimilarity.loops.vectors import VectorFormula, absolute_difference
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, check_range, register_measure
from pdsymbolic.dissimilarity.measures.ichino_yaguchi import phi, phi_over_join
from pdsymbolic.runtime.kernels import inlined
from pdsymbolic.runtime.lanes import (
    LANES,
    Real,
    load,
    load_one,
    maximum,
    minimum,
    splat,
    sqrt,
    to_blocks,
    where,
)
from pdsymbolic.table.columns import Column, ColumnGroup


@inlined
def _disagreement(a: Real, b: Real, meet: Real, comparison: float) -> Real:
    """One less the comparison function; 1 if either size is zero."""
    if comparison == 1:
        agreement = meet / (a + b - meet)
    elif comparison == 2:
        agreement = 2.0 * meet / (a + b)
    elif comparison == 3:
        agreement = meet / (2.0 * (a + b) - 3.0 * meet)
    elif comparison == 4:
        agreement = 0.5 * meet * (a + b) / (a * b)
    else:
        agreement = meet / sqrt(a * b)
    return where(minimum(a, b) > 0, maximum(1.0 - agreement, 0.0), 1.0)


@inlined
def _de_carvalho_intervals(a: IntervalEnds, b: IntervalEnds, params: Params) -> Real:
    width_a, width_b, meet, join = sizes(a, b)
    return where(join == meet, 0.0, _disagreement(width_a, width_b, meet, params[0]))


@inlined
def _de_carvalho_histograms(totals: Any, a: Moments, b: Moments, params: Params) -> Real:
    return _disagreement(a.std, b.std, meet_size(totals), params[0])


@inlined
def _de_carvalho_categories(totals: Any, a: Real, b: Real, params: Params) -> Real:
    apart = totals[0]
    return where(apart > 0, _disagreement(a, b, (a + b - apart) * 0.5, params[0]), 0.0)


_NUMERIC: dict[str, Any] = {
    "interval": IntervalFormula(_de_carvalho_intervals),
    "histogram": OverlapFormula(_de_carvalho_histograms),
}
_CATEGORIES = VectorFormula(absolute_difference, _de_carvalho_categories)


@register_measure
class DeCarvalho(Measure):
    """One less a comparison of what two cells share with what they do not.

    Parameters
    ----------
    comparison : {1, 2, 3, 4, 5}
        The function of Jaccard, Dice, Sokal and Sneath, Kulczynski, or Ochiai.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1], [2, 5])})
    >>> table.sym.dissimilarity(pds.measures.DeCarvalho(comparison=1)).condensed()
    array([0.8])
    """

    name = "de_carvalho"

    def __init__(self, comparison: int = 1) -> None:
        if comparison not in (1, 2, 3, 4, 5):
            raise ValueError(f"comparison must be 1, 2, 3, 4 or 5; got {comparison!r}")
        self.comparison = comparison

    def compare(self, column: Column, constants: Any) -> Comparison:
        if column.is_numeric:
            return _NUMERIC[column.kind](column, self.comparison)
        return _CATEGORIES.on_categories(column.cells, self.comparison)


@inlined
def _potentials(data: Any, params: Params, row: int, first: int) -> Real:
    """A column is two bounds if its width is 0, else that many indicators after a size."""
    blocks, widths = data
    a, b = places(blocks, row, first)
    potential, others, meets, joins = 1.0, splat(1.0), splat(1.0), splat(1.0)
    for width in widths:
        if width == 0:
            left = IntervalEnds(load_one(blocks, a), load_one(blocks, a + LANES))
            right = IntervalEnds(load(blocks, b), load(blocks, b + LANES))
            size_a, size_b, meet, join = sizes(left, right)
        else:
            size_a, size_b, meet = load_one(blocks, a), load(blocks, b), splat(0.0)
            for k in range(LANES, (width + 1) * LANES, LANES):
                meet += minimum(load_one(blocks, a + k), load(blocks, b + k))
            join = size_a + size_b - meet
        potential, others, meets, joins = (
            potential * size_a,
            others * size_b,
            meets * meet,
            joins * join,
        )
        a, b = a + (max(width, 1) + 1) * LANES, b + (max(width, 1) + 1) * LANES
    gamma, over_join = params
    if over_join:
        return phi_over_join(potential, others, meets, joins, gamma)
    return phi(potential, others, meets, joins, gamma)


_POTENTIALS = lane_loop(_potentials)


@register_measure
class DeCarvalhoPotential(Measure):
    """Ichino-Yaguchi on whole rows, whose size is the product of the sizes of their cells.

    Parameters
    ----------
    gamma : float
        From 0 to 0.5, as for `IchinoYaguchi`.

    Examples
    --------
    >>> boxes = pds.interval_array([0, 1], [2, 4])
    >>> table = pd.DataFrame({"x": boxes, "y": boxes})
    >>> table.sym.dissimilarity(pds.measures.DeCarvalhoPotential(), normalize=False).condensed()
    array([9.5])
    """

    name = "de_carvalho_potential"
    kinds = ("interval", "set")
    joint = True
    has_join = True

    def __init__(self, gamma: float = 0.5) -> None:
        self.gamma = check_range("gamma", gamma, 0, 0.5)

    def usual_scale(self, column: ColumnGroup) -> str:
        return "range"

    def learn(self, group: ColumnGroup, scale: str | None) -> Learnt:
        # Potentials are taken in units that keep the product of many columns in range.
        columns = [column for column in group.columns if column.span]
        unit = math.prod(column.unit for column in columns)
        if scale == "join":
            return Learnt(1.0, (True, 1.0))
        if scale == "range":
            return Learnt(math.prod(c.span / c.unit for c in columns), (False, 1.0))
        if not 0 < unit < math.inf:
            raise ValueError("the product of the sizes does not fit a float; pass normalize=True")
        return Learnt(1.0, (False, unit))

    def compare(self, group: ColumnGroup, constants: tuple[bool, float]) -> Comparison:
        parts, widths = [np.empty((len(group.present), 0))], []
        for column in group.columns:
            if not column.span:  # a constant would make every potential zero
                continue
            if column.kind == "interval":
                parts.append(column.bounds())
            else:
                cells = column.cells
                members = cells.dense(np.full(len(cells.codes), 1 / column.unit))
                spare = np.zeros(len(cells))  # so that the width is never 0
                parts.append(np.column_stack([members.sum(axis=1), members, spare]))
            widths.append(0 if column.kind == "interval" else parts[-1].shape[1] - 1)
        data = to_blocks(np.hstack(parts)), np.array(widths, np.int64)
        comparison = compiled(_POTENTIALS, data, (self.gamma, constants[0]), 0.1 * data[0].shape[1])
        return comparison._replace(unit=constants[1])
