"""Our own measure, behind the default clusters and neighbours."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.loops.tiles import Comparison
from pdsymbolic.dissimilarity.loops.vectors import SQUARED_EUCLIDEAN
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, register_measure
from pdsymbolic.stats.smooth import smooth_basis
from pdsymbolic.table.bases import Basis
from pdsymbolic.table.columns import Column


@register_measure
class SmoothHellinger(Measure):
    """`sqrt(½ Σ (√p - √q)²)` between shares that are smoothed along the ranks of the values.

    It runs from 0 to below 1, and is blind to units, to monotone transforms and to how cells are
    binned. A category that only one row has does not count, and nor does a column of names or ids.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1, 50], [2, 3, 900])})
    >>> table.sym.dissimilarity(pds.measures.SmoothHellinger()).condensed().round(1)
    array([0.4, 0.7, 0.6])
    """

    name = "smooth_hellinger"

    def is_euclidean(self, column: Column) -> bool:
        return True

    def learn(self, column: Column, scale: str | None) -> Learnt:
        return Learnt(1.0, smooth_basis(column))

    def basis(self, column: Column, constants: Any, pieces: int | None) -> Basis:
        return constants

    def dispersion(self, column: Column) -> float:
        return math.sqrt(smooth_basis(column).variance(column, np.ones(len(column.cells)), 1.0))

    def compare(self, column: Column, constants: Any) -> Comparison:
        if column.is_numeric:
            comparison = SQUARED_EUCLIDEAN.on_matrix(constants.matrix(column))
        else:
            values = constants.values(column.cells)
            comparison = SQUARED_EUCLIDEAN.on_categories(column.cells, values=values)
        return comparison._replace(squared=True)
