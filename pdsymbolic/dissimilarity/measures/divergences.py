"""The Hellinger and Jensen-Shannon distances, which look only at where two cells overlap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pdsymbolic.arrays import ModalArray
from pdsymbolic.dissimilarity.loops.intervals import IntervalEnds, IntervalFormula, sizes
from pdsymbolic.dissimilarity.loops.overlaps import ROUNDING, dense_grid
from pdsymbolic.dissimilarity.loops.pieces import Piece, PieceFormula, common_part, value_pieces
from pdsymbolic.dissimilarity.loops.tiles import Comparison, Params
from pdsymbolic.dissimilarity.loops.vectors import SQUARED_EUCLIDEAN, VectorFormula
from pdsymbolic.dissimilarity.measures.base import Measure, register_measure
from pdsymbolic.runtime.elementary import LN2, TINY, log
from pdsymbolic.runtime.kernels import Kernel, inlined
from pdsymbolic.runtime.lanes import Real, fma, maximum, sqrt, where
from pdsymbolic.table.columns import Column


@inlined
def _geometric_mean(a: Real, b: Real) -> Real:
    return sqrt(a * b)


@inlined
def _shared_information(a: Real, b: Real) -> Real:
    return ((a + b) * log(a + b) - a * log(a) - b * log(b)) * (0.5 / LN2)


class Affinity:
    """A squared distance `params[0] * (1 - Σ affinity(a, b))`, for every layout of cells.

    An affinity is proportional to its two masses, is 0 if either is, and is `a` if they are equal.
    """

    def __init__(self, affinity: Kernel, cost: float) -> None:
        @inlined
        def remainder(totals: Any, a: Any, b: Any, params: Params) -> Real:
            return where(totals[0] > 1 - ROUNDING, 0.0, params[0] * (1.0 - totals[0]))

        @inlined
        def entry(totals: Any, a: Real, b: Real, weight: Real, params: Params) -> Any:
            if a == 0:
                return totals
            return totals[0] + affinity(a, b), totals[1], totals[2]

        @inlined
        def piece(totals: Any, a: Piece, b: Piece, mean: float, params: Params) -> Any:
            total = fma(affinity(a.rate, b.rate), common_part(a, b)[1], totals[0])
            if a.value > 0:
                total += where(a.start == b.start, affinity(a.value, b.value), 0.0)
            return total, totals[1], totals[2]

        @inlined
        def uniform(a: IntervalEnds, b: IntervalEnds, params: Params) -> Real:
            width_a, width_b, meet, join = sizes(a, b)
            shared = affinity(meet * (1 / maximum(width_a, TINY)), meet / maximum(width_b, TINY))
            return where(join == meet, 0.0, params[0] * maximum(1.0 - shared, 0.0))

        self.vectors = VectorFormula(entry, remainder, cost)
        self.pieces = PieceFormula(piece, remainder, 20 * cost)
        self.intervals = IntervalFormula(uniform)


def _with_empty_as_category(cells: Any) -> Any:
    """Equal shares for a set; the empty set is a category of its own."""
    empty = (np.diff(cells.offsets) == 0) & ~cells.isna()
    if not empty.any():
        return cells.to_kind("modal")
    from scipy.sparse import csr_array, hstack

    matrix = hstack([cells.sparse(), csr_array(empty[:, None].astype(float))])
    return ModalArray.from_matrix(matrix, np.arange(matrix.shape[1]))


class Divergence(Measure):
    affinity: ClassVar[Affinity]
    most: ClassVar[float]

    def is_euclidean(self, column: Column) -> bool:
        return True

    def _on_masses(self) -> tuple[VectorFormula, Callable[[np.ndarray], np.ndarray]]:
        """The formula for aligned masses, and what to do to them first."""
        return self.affinity.vectors, np.asarray

    def compare(self, column: Column, constants: Any) -> Comparison:
        vectors, prepare = self._on_masses()
        if column.kind == "interval":
            comparison = self.affinity.intervals(column, self.most)
        elif not column.is_numeric:
            cells = _with_empty_as_category(column.cells)
            comparison = vectors.on_categories(cells, self.most, values=prepare(cells.shares()))
        elif (grid := dense_grid(cells := column.histograms())) is None:
            comparison = self.affinity.pieces(value_pieces(cells), self.most)
        else:
            comparison = vectors.on_matrix(prepare(cells.masses_on(grid)), self.most)
        return comparison._replace(squared=True)


@register_measure
class Hellinger(Divergence):
    """`sqrt(1 - Σ sqrt(p q))`, from 0 to 1.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.modal_array([{"a": 1}, {"b": 1}])})
    >>> table.sym.dissimilarity(pds.measures.Hellinger()).condensed().round(6)
    array([1.])
    """

    name = "hellinger"
    affinity = Affinity(_geometric_mean, 0.3)
    most = 1.0

    def _on_masses(self) -> tuple[VectorFormula, Callable[[np.ndarray], np.ndarray]]:
        return SQUARED_EUCLIDEAN, lambda masses: np.sqrt(masses / 2)


@register_measure
class JensenShannon(Divergence):
    """The root of the Jensen-Shannon divergence in nats, as in scipy: from 0 to `sqrt(ln 2)`.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.modal_array([{"a": 1}, {"b": 1}])})
    >>> table.sym.dissimilarity(pds.measures.JensenShannon()).condensed().round(4)
    array([0.8326])
    """

    name = "jensen_shannon"
    affinity = Affinity(_shared_information, 0.8)
    most = LN2
