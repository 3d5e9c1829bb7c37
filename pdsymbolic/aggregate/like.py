"""The specs that make a batch like a stored table."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.automatic import MOST_BINS, automatic_edges
from pdsymbolic.aggregate.fixed_bins import FixedBins
from pdsymbolic.aggregate.records import Content
from pdsymbolic.aggregate.specs import NAMED, OwnQuantiles, SharedBins, Spec
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.pooled import Pooled
from pdsymbolic.aggregate.survey import MOST_POINTS, Buckets
from pdsymbolic.arrays import HistogramArray, SymbolicArray
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.arrays.histogram import MOST_SHARED_BINS
from pdsymbolic.arrays.recipes import CellRecipe, ColumnNote, notes_of
from pdsymbolic.maths.outward import edges_above, edges_below
from pdsymbolic.runtime.errors import about_column, choose

#: An empty bin is cut if it spans more further bins than this: a factor of about four.
_WIDEST_GAP = 10

Sourced = Mapping[Hashable, tuple[Hashable, Spec | None]]


@dataclass(frozen=True)
class StoredBins(FixedBins):
    """A stored column's edges, with the share of its mass that lies in each bin."""

    shares: tuple[float, ...] = ()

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
        return self.outside == "extend" and not np.array(self.shares)[np.diff(self.edges) > 0].any()

    def edges_for(self, buckets: Buckets) -> np.ndarray:
        if not len(buckets.low) or self.outside != "extend":
            return super().edges_for(buckets)
        if self.follows_values:
            chosen = automatic_edges(buckets)
            joint = np.union1d(_points(self.edges), _points(chosen))
            # Past so many points, the gaps between them serve as bins.
            if len(joint) <= MOST_BINS or len(buckets.low) > MOST_POINTS:
                return np.sort(np.append(np.union1d(self.edges, chosen), joint))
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


def specs_like(stored: pd.DataFrame, given: Sourced, offered: Collection[Hashable] = ()) -> Sourced:
    """A source and a spec for each stored column that can be made again, and for `given` ones.

    `offered` are the columns of the batch.
    """
    notes = notes_of(stored)
    specs: dict[Hashable, tuple[Hashable, Spec | None]] = {}
    for name, column in stored.items():
        cells = infer_cells(column)
        note = notes.get(name)
        if isinstance(cells, SymbolicArray):
            recipe = cells.recipe or _recipe_from_note(note, cells)
            with about_column(name):
                specs[name] = _like_cells(name, cells, recipe, given.get(name), offered)
        elif note is not None and note.kind != "size":
            source, spec = given.get(name, (note.source, None))
            specs[name] = source, spec or NAMED[note.kind]
        elif name in given:
            specs[name] = given[name]
    if not specs:
        raise ValueError("like= has no symbolic column; give a table that to_symbolic made")
    return {**specs, **{name: given[name] for name in given if name not in specs}}


def _recipe_from_note(note: ColumnNote | None, cells: SymbolicArray) -> CellRecipe:
    """For cells from a file of format version 2."""
    if note is None:
        return CellRecipe()
    levels = tuple(note.levels) if note.levels and note.kind == cells.kind else None
    return CellRecipe(note.source, levels=levels, top=note.top)


def _like_cells(
    name: Hashable,
    cells: SymbolicArray,
    recipe: CellRecipe,
    given: tuple[Hashable, Spec | None] | None,
    offered: Collection[Hashable],
) -> tuple[Hashable, Spec]:
    if recipe.mixed and given is None:
        raise ValueError(
            "the rows of like= were made from different columns or with different options; say "
            f"how to make the batch's, as in specs={{{name!r}: (source, {cells.kind!r})}}"
        )
    renamed = recipe.source not in offered and name in offered  # along with the records' column
    source, spec = given or (name if recipe.source is None or renamed else recipe.source, None)
    if spec is None and recipe.levels and _fits_kind(recipe.levels, cells.kind):
        spec = OwnQuantiles(cells.kind, recipe.levels)
    spec = spec or NAMED[choose("spec", recipe.spec or cells.kind, NAMED)]
    if isinstance(spec, SharedBins) and isinstance(cells, HistogramArray):
        spec = _on_stored_bins(spec, cells, recipe)
    return source, spec


def _fits_kind(levels: tuple[float, ...], kind: str) -> bool:
    """Not so if the column has since been converted to another kind."""
    is_histogram = levels[0] == 0 and levels[-1] == 1
    return kind == ("histogram" if is_histogram else "interval")


def _on_stored_bins(spec: SharedBins, cells: HistogramArray, recipe: CellRecipe) -> SharedBins:
    outside = spec.outside
    if outside == "raise":
        outside = choose("outside", recipe.outside or "extend", ("extend", "clip", "drop"))
    if cells.isna().all():
        if recipe.outside and spec.bins == "auto":
            raise ValueError(
                "like= has no cell to show its edges; give this column its spec again, with "
                f"as_histogram(bins=..., outside={recipe.outside!r})"
            )
        return spec
    if (grid := cells.small_common_grid(MOST_SHARED_BINS)) is None:
        raise ValueError(
            "the rows of like= have bins of their own; give this column its spec, such as "
            "as_histogram(quantiles=10), or put it on shared bins with sym.to_histogram(bins)"
        )
    pooled = cells.with_tally(None).pool(np.zeros(len(cells), np.int64), 1).masses_on(grid)[0]
    edges = grid.tolist()
    if recipe.outside and outside != "extend":  # an end that was open still is
        edges = [-np.inf] * (recipe.bottom is None) + edges + [np.inf] * (recipe.top is None)
    ends = recipe.bottom, recipe.top
    shares = tuple(pooled.tolist())
    return StoredBins(spec.kind, tuple(edges), outside, *ends, cells.has_ranges, shares)
