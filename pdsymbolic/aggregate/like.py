"""The specs that make a batch like a stored table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.automatic import MOST_BINS, automatic_edges
from pdsymbolic.aggregate.recipes import Recipe, recipes_of
from pdsymbolic.aggregate.records import Content
from pdsymbolic.aggregate.specs import NAMED, DerivedBins, OwnQuantiles, SharedBins, Spec
from pdsymbolic.aggregate.states import Pooled, State
from pdsymbolic.aggregate.states.bins import RangedBinCounts
from pdsymbolic.aggregate.survey import MOST_POINTS, Buckets
from pdsymbolic.arrays import HistogramArray, SymbolicArray
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.maths.outward import edges_above, edges_below
from pdsymbolic.runtime.errors import about_column

_MOST_SHARED_BINS = 2_000
#: An empty bin is cut if it spans more further bins than this: a factor of about four.
_WIDEST_GAP = 10

Sourced = Mapping[Hashable, tuple[Hashable, Spec | None]]


class RangedBins(DerivedBins):
    """Edges that began as automatic ones, on which each cell keeps its range."""

    def new_state(self, content: Content) -> State:
        return RangedBinCounts(self.edges, self.outside)


@dataclass(frozen=True)
class StoredBins(DerivedBins):
    """A stored column's edges, with the share of its mass that lies in each bin."""

    shares: tuple[float, ...] = ()
    keeps_range: bool = False

    def new_pooling_state(self, content: Content) -> State:
        return Pooled("histogram", content.element, self._of_cells)

    def _of_cells(self, cells: HistogramArray) -> HistogramArray:
        rebinned = cells.rebinned(self.bins, self.outside)
        if self.keeps_range and self.outside == "extend":
            return rebinned.with_ranges(*cells.ranges())
        return rebinned

    @property
    def follows_values(self) -> bool:
        """Whether the stored values are kept exactly, so that their bins suit no others."""
        return not np.array(self.shares)[np.diff(self.edges) > 0].any() and self.outside == "extend"

    def edges_for(self, buckets: Buckets) -> np.ndarray:
        if not len(buckets.low) or self.outside != "extend":
            return super().edges_for(buckets)
        if self.follows_values:
            own, points = automatic_edges(buckets), _points(self.edges)
            joint = np.union1d(points, _points(own))
            # Past so many points, the gaps between them serve as bins.
            if len(joint) <= MOST_BINS or len(buckets.low) > MOST_POINTS:
                return np.sort(np.append(np.union1d(self.edges, own), joint))
        edges = np.sort(np.append(super().edges_for(buckets), self._cuts_of_gaps(buckets)))
        # The first value on the last edge gets a point mass, or further bins would claim it later.
        reached = edges[-2] < edges[-1] == buckets.high[-1] != self.top
        return np.append(edges, edges[-1]) if reached else edges

    def _cuts_of_gaps(self, buckets: Buckets) -> np.ndarray:
        """Edges inside the wide bins that no stored cell uses, and new values do."""
        edges, shares, cuts = self.edges, np.array(self.shares), [np.empty(0)]
        for gap in np.flatnonzero(shares == 0):
            low, high = edges[gap : gap + 2]
            inside = buckets.select((buckets.high > low) & (buckets.low < high))
            if low < high and len(inside.low):
                upward = shares[:gap].sum() >= 0.5  # away from most of the mass
                grow, grid = (
                    (edges_above, edges[: gap + 1]) if upward else (edges_below, edges[gap + 1 :])
                )
                if len(grow(grid, edges[[gap]], edges[[gap + 1]])) > _WIDEST_GAP:
                    rungs = grow(grid, inside.low, inside.high)
                    cuts.append(rungs[(rungs > low) & (rungs < high)] + 0.0)
        return np.concatenate(cuts)


def _points(edges: np.ndarray) -> np.ndarray:
    return edges[1:][np.diff(edges) == 0]


def specs_like(stored: pd.DataFrame, given: Sourced) -> Sourced:
    """A source and a spec for each stored column that can be made again, and for `given` ones."""
    recipes, specs = recipes_of(stored), {}
    for name, column in stored.items():
        cells, recipe = infer_cells(column), recipes.get(name)
        if isinstance(cells, SymbolicArray) and (recipe is None or recipe.kind != cells.kind):
            recipe = Recipe(cells.kind, recipe.source if recipe else name)
        source, spec = given.get(name, (recipe.source if recipe else name, None))
        if spec is None and recipe is not None and recipe.kind != "size":
            levels = recipe.levels
            spec = OwnQuantiles(recipe.kind, tuple(levels)) if levels else NAMED[recipe.kind]
        if isinstance(spec, SharedBins) and isinstance(cells, HistogramArray):
            with about_column(name):
                spec = _on_stored_bins(spec, cells, recipe)
        if spec is not None:
            specs[name] = source, spec
    if not specs:
        raise ValueError("like= has no symbolic column; give a table that to_symbolic made")
    return {**specs, **{name: given[name] for name in given if name not in specs}}


def _on_stored_bins(spec: SharedBins, cells: HistogramArray, recipe: Recipe | None) -> SharedBins:
    if cells.isna().all():
        return spec
    if (grid := cells.small_common_grid(_MOST_SHARED_BINS)) is None:
        raise ValueError(
            "the rows of like= have bins of their own; give this column its spec, such as "
            "as_histogram(quantiles=10), or put it on shared bins with sym.to_histogram(bins)"
        )
    pooled = cells.with_tally(None).pool(np.zeros(len(cells), np.int64), 1).masses_on(grid)[0]
    outside = "extend" if spec.outside == "raise" else spec.outside
    top = recipe.closed_top if recipe else None
    return StoredBins(
        spec.kind, tuple(grid.tolist()), outside, top, tuple(pooled.tolist()), cells.has_ranges
    )
