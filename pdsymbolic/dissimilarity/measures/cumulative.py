"""The cumulative distance between histograms, after Kim and Billard (2013)."""

from __future__ import annotations

import numpy as np

from pdsymbolic.dissimilarity.loops.tiles import Comparison
from pdsymbolic.dissimilarity.loops.vectors import CITY_BLOCK
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, register_measure
from pdsymbolic.table.columns import Column

_MOST_BINS = 10_000


@register_measure
class Cumulative(Measure):
    """The area between two distribution functions, read at the right edges of the common grid.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.histogram_array([0, 1, 2], [[1, 0], [0, 1]])})
    >>> table.sym.dissimilarity(pds.measures.Cumulative()).condensed()
    array([0.5])
    """

    name = "cumulative"
    kinds = ("histogram",)

    def usual_scale(self, column: Column) -> str:
        return "range"

    def learn(self, column: Column, scale: str | None) -> Learnt:
        grid = np.unique(column.cells.common_grid())
        if len(grid) > _MOST_BINS + 1:
            raise ValueError(
                f"'cumulative' takes a common grid of at most {_MOST_BINS:,} bins, not "
                f"{len(grid) - 1:,}; rebin with to_histogram(bins=...), or use 'wasserstein'"
            )
        return Learnt(column.span, grid)

    def compare(self, column: Column, grid: np.ndarray) -> Comparison:
        below = np.nan_to_num(column.cells.cdf_at(grid[1:], inclusive=False), copy=False)
        below *= np.diff(grid) / column.unit
        return CITY_BLOCK.on_matrix(below)._replace(unit=column.unit)
