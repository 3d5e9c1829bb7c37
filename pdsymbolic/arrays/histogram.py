"""Columns of histograms, and what is computed from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.arrays import units
from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.binned import BinnedArray, flatten_rows, rows_or_missing
from pdsymbolic.arrays.cells import HistogramValue
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype
from pdsymbolic.arrays.edges import (
    bin_labels,
    check_edges,
    cuts_between_bins,
    edges_covering,
    edges_over,
)
from pdsymbolic.arrays.numeric import NumericArray, check_levels
from pdsymbolic.arrays.operators import Operation
from pdsymbolic.arrays.recipes import CellRecipe
from pdsymbolic.maths import distributions, knots, ragged
from pdsymbolic.maths.bins import Bins
from pdsymbolic.maths.coarsening import coarsen
from pdsymbolic.maths.quantile_basis import common_masses
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_rows, run_tasks, spans, thread_count

_DTYPE = SymbolicDtype("histogram")
#: Rows whose grids have more bins than this between them are not put on a common one.
MOST_SHARED_BINS = 2_000
_MOST_EXACT_BINS = 1024
_BOUNDED_BINS = 256
_ROWS_FOR_THREADS = 1 << 16


def histogram_array(edges: Any, counts: Any) -> HistogramArray:
    """Make a column of histograms.

    Parameters
    ----------
    edges : array-like
        One vector of edges for all rows, or one a row. Bins are `[a, b)`, the last one closed, and
        two equal edges make a point mass.
    counts : array-like
        For each row, a count or share for each bin. A row of zeros, or None, is a missing cell.

    Returns
    -------
    HistogramArray

    Examples
    --------
    >>> ages = pds.histogram_array([0, 18, 65, 100], [[20, 60, 20], [0, 0, 0]])
    >>> ages[0].probs, ages[1]
    (array([0.2, 0.6, 0.2]), nan)
    """
    offsets, masses = flatten_rows(counts, "counts")
    if isinstance(edges, pd.DataFrame) or not len(edges) or any(map(is_list_like, edges)):
        return HistogramArray.from_checked_rows(*flatten_rows(edges, "edges"), offsets, masses)
    grid = check_edges(edges)
    lengths = np.diff(offsets)
    reject_rows(
        (lengths != len(grid) - 1) & (lengths > 0),
        f"not {len(grid) - 1} counts",
        f"{len(grid)} edges make {len(grid) - 1} bins",
    )
    return HistogramArray.on_grid(grid, masses, offsets)


class HistogramArray(NumericArray, BinnedArray):
    """A column of histograms, whose rows may have different bins. See `histogram_array`.

    Examples
    --------
    >>> pds.histogram_array([0, 1, 2], [[3, 1]])[0]
    HistogramValue([0.0, 1.0, 2.0], [0.75, 0.25])
    """

    kind = "histogram"
    cell_type = HistogramValue

    @property
    def dtype(self) -> SymbolicDtype:
        return _DTYPE

    def to_kind(self, kind: str) -> SymbolicArray:
        if kind != "interval":
            return super().to_kind(kind)
        intervals: Any = ARRAY_TYPES["interval"]
        return intervals.from_numbers(*self.cell_bounds(), "float64").with_records_of(self)

    def to_categories(self, kind: str) -> SymbolicArray:
        table, labels = self.proportions()
        array_type: Any = ARRAY_TYPES[kind]
        cells = array_type.from_matrix(np.nan_to_num(table, copy=False), labels, self.isna())
        return cells.with_order(True).with_records_of(self)

    def as_histograms(self) -> Self:
        return self

    def span(self) -> tuple[float, float]:
        if self.has_ranges:
            ranges = self.storage.ranges
            unknown = np.isnan(ranges[:, 0])
            edges = np.append(self._rows(np.flatnonzero(unknown)).grids()[1], ranges[~unknown])
        else:
            edges = self.grids()[1]
        return (edges.min(), edges.max()) if len(edges) else (0.0, 0.0)

    def masses_on(self, grid: np.ndarray, copy: bool = False) -> np.ndarray:
        """Each cell's mass in the bins of a grid that covers it; read-only unless a `copy`."""
        matrix = self._matrix()
        if matrix is None or not np.array_equal(grid, self.storage.edges):
            matrix = self._per_cell(distributions.rebin, len(grid) - 1, 0.0, grid)
        elif copy:
            return matrix.copy()
        return matrix if copy else ragged.read_only(matrix)

    def proportions(self) -> tuple[np.ndarray, pd.Index]:
        grid = self.common_grid()
        table = self.masses_on(grid, copy=True) if len(grid) else np.empty((len(self), 0))
        table[self.isna()] = np.nan
        return table, bin_labels(grid)

    def rebinned(self, bins: Any, outside: str) -> Self:
        """The cells on a number of equal bins or on given edges, as in `sym.to_histogram`."""
        if not is_list_like(bins):
            grid = edges_over(bins, *self.span())
        elif np.isinf(grid := check_edges(bins, open_ends=True)).any() or outside == "extend":
            grid = edges_covering(grid, *self._filled_ranges(), outside)
        recipe = self.recipe and self.recipe._replace(levels=None)
        lower, upper = self.cell_bounds()
        beyond = (lower < grid[0]) | (upper > grid[-1])
        if not beyond.any():
            return type(self)(
                self.on_grid(grid, self.masses_on(grid, True)).bins, self.tally, recipe
            )
        if outside == "raise":
            reject_rows(
                beyond,
                f"mass outside the edges {grid[0]:g} to {grid[-1]:g}",
                f"the mass runs from {np.nanmin(lower):g} to {np.nanmax(upper):g}, so widen the "
                'bins, or pass outside="extend", "clip" or "drop"',
            )
        # The zero-width bin catches point masses on the top edge, which the last bin includes.
        wide = self.masses_on(np.concatenate([[-np.inf], grid, [grid[-1], np.inf]]))
        masses = wide[:, 1:-2].copy()
        masses[:, -1] += wide[:, -2]
        if outside == "clip":
            masses[:, 0] += wide[:, 0]
            masses[:, -1] += wide[:, -1]
        tally = self.tally
        if tally and outside == "drop":
            tally = tally.thinned(np.where(beyond, masses.sum(axis=1), 1.0))
        return type(self)(self.on_grid(grid, masses).bins, tally, recipe)

    def _filled_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted lowest values, and the sorted highest, of the bins that have mass."""
        if (grid := self.only_grid()) is None or self.has_ranges:
            (lower, upper), filled = self.bin_bounds(), self.shares() > 0
        else:
            lower, upper = grid[:-1], grid[1:]
            filled = self.shares().reshape(-1, len(lower)).max(axis=0) > 0
        lower, upper = lower[filled], upper[filled]
        return np.sort(lower), np.sort(np.nextafter(upper, lower))

    def rescaled(self, origin: float, unit: float) -> Self:
        """The column on the axis `(x - origin) / unit`."""
        edges = (self.storage.edges - origin) / unit
        ranges = (self.storage.ranges - origin) / unit
        bins = self.storage._replace(edges=edges, ranges=ranges)
        return self._in_other_units(bins, lambda x: (x - origin) / unit)

    def with_checked_ranges(self, least: np.ndarray, greatest: np.ndarray) -> Self:
        """`with_ranges` for ranges from outside, which are refused unless they are possible."""
        cells = self.with_ranges(least, greatest)
        if cells.has_ranges:
            possible = np.empty(len(self), bool)
            run_rows(distributions.check_ranges, len(self), cells.storage, possible)
            remedy = "give the least and the greatest value, or neither"
            reject_rows(~possible, "a range that does not fit the bins with mass", remedy)
        return cells

    def _per_cell(self, kernel: Any, columns: int, fill: float, *args: Any) -> np.ndarray:
        what = f"a table of {len(self):,} cells by {columns:,} bins"
        require_memory(8 * len(self) * columns, what, "use fewer bins, as in to_histogram(bins=20)")
        out = np.full((len(self), columns), fill)
        run_rows(kernel, len(self), self.storage, *args, out)
        return out

    def _at(self, kernel: Any, places: np.ndarray, *args: Any) -> np.ndarray:
        """A kernel's answers at rising places: one vector, or a matrix with a row a cell."""
        places = np.array(places, np.float64, ndmin=2, order="C")
        out = self._per_cell(kernel, places.shape[1], np.nan, places, *args)
        if (unknown := np.isnan(places)).any():
            out[np.broadcast_to(unknown, out.shape)] = np.nan
        return out

    def pool(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Self:
        pools = super().pool(groups, count, weights)
        if not self.has_ranges:
            return pools
        sizes = np.diff(pools.offsets, append=0)[groups]
        return pools.noting_splits(self, (groups >= 0) & (sizes != np.diff(self.offsets)))

    def noting_splits(self, source: Self, moved: np.ndarray) -> Self:
        """These cells, with a note of the bins with mass that they split in `source[moved]`."""
        grid = self.common_grid()

        def are_split(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
            return np.searchsorted(grid, lower, "right") < np.searchsorted(grid, upper)

        edges = source.grids()[1]
        if not are_split(edges[:-1], edges[1:]).any():
            return self
        source = source.without_ranges()[moved]
        lower, upper = source.bin_bounds()
        split = (source.shares() > 0) & are_split(lower, upper)
        pairs = pd.unique(lower[split] + 1j * upper[split]).view(np.float64).reshape(-1, 2)
        recipe = self.recipe or CellRecipe()
        return self.with_recipe(recipe.with_split([*self._split_bins(), *pairs]))

    def _split_bins(self) -> np.ndarray:
        return np.reshape((self.recipe and self.recipe.split) or (), (-1, 2))

    def _in_other_units(self, bins: Bins, function: Callable[[np.ndarray], Any]) -> Self:
        """The column with `bins`, which are its own under the function."""
        recipe = self.recipe
        if recipe and recipe.split:
            ends = np.reshape(function(self._split_bins().ravel()), (-1, 2))
            recipe = recipe.with_split(np.sort(ends[np.isfinite(ends).all(axis=1)]))
        return type(self)(bins, self.tally, recipe)

    def _mix(self, groups: np.ndarray, count: int, weights: np.ndarray | None) -> Self:
        if (grid := self.nested_grid()) is None:
            cells, groups, shares = self._members(groups, count, weights)
            if len(cells) < len(self):  # the others may share a grid
                return cells._mix(groups, count, shares)
            return cells._mix_unlike(groups, count, shares)
        return self._mix_on(grid, groups, count, weights)

    def _mix_on(
        self, grid: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray | None
    ) -> Self:
        what = f"a table of {count:,} groups by {len(grid) - 1:,} bins"
        require_memory(8 * count * len(grid), what, "use fewer bins, as in to_histogram(bins=20)")
        masses = np.zeros((count, len(grid) - 1))
        weights = np.ones(len(self)) if weights is None else ragged.owned(weights)
        members = self.bins, ragged.owned(groups, np.int64), weights, grid, np.zeros(count), masses
        # Each thread has its own groups, so that threads never change a sum.
        share = -(-count // thread_count()) if len(self) > _ROWS_FOR_THREADS else count
        run_tasks(lambda span: distributions.mix(*span, *members), spans(count, max(share, 1)))
        return self.on_grid(grid, masses)._with_hulls(self, np.where(weights > 0, groups, -1))

    def _with_hulls(self, members: Self, groups: np.ndarray) -> Self:
        """These pools, each with the hull of its members' ranges if they all have one."""
        if not members.has_ranges:
            return self
        groups = np.where(members.isna(), -1, groups)
        least = np.full(len(self) + 1, np.inf)  # the last entry takes group -1
        greatest = -least
        with np.errstate(invalid="ignore"):
            np.minimum.at(least, groups, members.ranges()[0])
            np.maximum.at(greatest, groups, members.ranges()[1])
        return self.with_ranges(least[:-1], greatest[:-1])

    def _mix_unlike(self, groups: np.ndarray, count: int, shares: np.ndarray) -> Self:
        """The mixtures of cells on several grids, all of which count towards a group."""
        if not self.has_ranges:
            total = knots.add_up(knots.distribution_knots(self.bins), groups, count, shares, 0.0)
            return self.from_knots(total, quantiles=False)
        # A group's cells on one grid pool there first. If it has no others, it keeps that grid.
        keys = groups * len(self.bins.grid_offsets) + self.bins.grid
        _, firsts, parts = np.unique(keys, return_index=True, return_inverse=True)
        layout = self._rows(firsts).bins
        sizes = np.diff(self.offsets)
        places = np.repeat(layout.offsets[parts] - self.offsets[:-1], sizes)
        places += np.arange(len(places))
        masses = np.bincount(places, self.shares() * np.repeat(shares, sizes), len(layout.probs))
        ragged.scale_to_one(layout.offsets, masses)
        pools = type(self)(layout._replace(probs=masses))._with_hulls(self, parts)
        groups = groups[firsts]
        shares = np.bincount(parts, shares)
        if (grid := pools.small_common_grid(MOST_SHARED_BINS)) is None:
            mixed = pools.with_own_edges()._mix_unlike(groups, count, shares)
        else:
            mixed = pools._mix_on(grid, groups, count, shares)
        rows = np.arange(count)
        alone = np.flatnonzero(np.bincount(groups)[groups] == 1)
        rows[groups[alone]] = count + alone
        return self._join([mixed, pools])._rows(rows)

    def exact_barycenter(
        self, groups: np.ndarray, count: int, weights: np.ndarray | None = None
    ) -> Self:
        cells, groups, shares = self._members(groups, count, weights)
        origin = float(np.clip(0, *cells.without_ranges().span()))
        functions = knots.quantile_knots(cells.storage, origin)
        total = knots.add_up(functions, groups, count, shares, knots.LEVEL_TOLERANCE)
        return self.from_knots(total, quantiles=True, origin=origin)

    def barycenter(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Self:
        return self.exact_barycenter(groups, count, weights).bounded()

    def bounded(self, most: int = _MOST_EXACT_BINS, reduced: int = _BOUNDED_BINS) -> Self:
        """The cells, with those of over `most` bins cut to some `reduced`. Means do not change."""
        large = np.diff(self.offsets) > most
        if not large.any():
            return self
        pieces = large * (reduced // 2)
        offsets, edges, masses = coarsen(self.offsets, *self.bin_bounds(), self.shares(), pieces)
        ragged.scale_to_one(offsets, masses)
        return self.from_rows(offsets, edges, masses).with_records_of(self)

    def _with_operand(self, operation: Operation, operand: pd.Index) -> Self:
        if operand.dtype.kind != "f":
            raise TypeError("histograms hold numbers, not times; give a number")
        known = np.broadcast_to(operand.notna(), len(self))
        bins = (self if known.all() else self._rows(rows_or_missing(known))).bins
        bins = units.calculated(bins, operation, operand.to_numpy())
        number = operand[0] if len(operand) == 1 else np.nan  # a note cannot differ by row
        return self._in_other_units(bins, lambda x: operation(x, number))

    def transformed(self, function: Callable[[Any], Any]) -> Self:
        function = units.on_vectors(function)
        bins, failed = units.transformed(self.bins, function)
        if failed.any():  # perhaps only in outer bins that are empty
            bins, failed = units.transformed(self._trimmed(together=True), function)
        if failed.any():
            bins, failed = units.transformed(self._trimmed(together=False), function)
        units.reject_unmapped(failed)
        np.nan_to_num(bins.edges, copy=False)  # on grids that no row has
        return self._in_other_units(bins, function)

    def _trimmed(self, together: bool) -> Bins:
        """The bins, less the outer ones that are empty in their cell, or `together` in all."""
        cells = self if together else self.with_own_edges()
        lower, upper = cells.without_ranges().bin_bounds()
        lowest, highest = self.cell_bounds()
        if together:
            lowest, highest = np.nanmin(lowest), np.nanmax(highest)
        else:
            rows = ragged.row_of(self.offsets)
            lowest, highest = lowest[rows], highest[rows]
        if cells.has_ranges:  # the outermost values lie inside bins
            kept = (upper >= lowest) & (lower <= highest)
            lower, upper = lower.clip(lowest), upper.clip(max=highest)
        else:
            kept = (lower >= lowest) & (upper <= highest)
        offsets, lower, upper, probs = ragged.keep(self.offsets, kept, lower, upper, self.shares())
        ends = offsets[1:][~self.isna()]
        trimmed = self.from_rows(offsets, np.insert(lower, ends, upper[ends - 1]), probs)
        return trimmed.with_ranges(*cells.ranges()).bins

    @classmethod
    def from_knots(cls, functions: knots.Knots, quantiles: bool, origin: float = 0.0) -> Self:
        offsets, edges, masses = knots.to_bins(functions, quantiles, origin)
        ragged.scale_to_one(offsets, masses)
        return cls.from_rows(offsets, edges, masses)

    def cell_mean(self) -> np.ndarray:
        out = np.empty(len(self))
        run_rows(distributions.means, len(self), self.storage, out)
        return out

    def cell_shapes(self) -> np.ndarray:
        out = np.full((4, len(self)), np.nan)
        run_rows(distributions.shapes, len(self), self.storage, out)
        return out

    def cell_std(self) -> np.ndarray:
        return self.cell_shapes()[1]

    def cell_bounds(self) -> np.ndarray:
        return self.quantiles_at(np.array([0.0, 1.0])).T

    def quantiles_at(self, levels: np.ndarray) -> np.ndarray:
        """A matrix of each cell's quantiles at rising levels."""
        return self._at(distributions.quantiles, levels)

    def cdf_at(self, points: np.ndarray, inclusive: bool = True) -> np.ndarray:
        """A matrix of each cell's mass up to rising points."""
        return self._at(distributions.cumulative, points, inclusive)

    def cdf_bounds(self, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each cell's true share strictly below rising cuts can be.

        Unlike `cdf_at`, this assumes nothing of where values lie inside a bin, so a test may take
        it as evidence. `cuts` is one vector, or a matrix with a row a cell.
        """
        cuts = np.array(cuts, np.float64, ndmin=2, order="C")
        lower, upper = self._split_bins().T
        if not len(lower):
            return self._bounds_by_bins(cuts)
        # Mass that was spread over a cut may truly lie anywhere in the bin that it came from.
        early = np.minimum(cuts, np.append(lower, np.inf)[np.searchsorted(upper, cuts, "right")])
        late = np.maximum(cuts, np.append(-np.inf, upper)[np.searchsorted(lower, cuts)])
        return self._bounds_by_bins(early)[0], self._bounds_by_bins(late)[1]

    def _bounds_by_bins(self, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        least = np.full((len(self), cuts.shape[1]), np.nan)
        given = cuts, self._edges_are_quantiles(), least
        return least, self._per_cell(distributions.cumulative_bounds, cuts.shape[1], np.nan, *given)

    def _edges_are_quantiles(self) -> bool:
        """Cells of the same shares on different edges. Tied values lie on both sides of those."""
        by_recipe = self.recipe is not None and self.recipe.levels is not None
        if self.has_ranges or not (by_recipe or self.only_grid() is None):
            return False
        return common_masses(self.storage) is not None

    def cell_cuts(self) -> np.ndarray:
        """A row of rising cuts for each cell, padded with inf, where its bounds are tightest."""
        offsets, edges = self.without_ranges().row_edges()
        sizes = np.diff(offsets)
        cuts = np.full((len(self), sizes.max(initial=0)), np.inf)
        cuts[np.arange(cuts.shape[1]) < sizes[:, None]] = cuts_between_bins(offsets, edges)
        if not self._edges_are_quantiles():
            return cuts
        # The upper bound is tight on a quantile, and the lower one just past it.
        return np.sort(np.hstack([cuts, np.nextafter(cuts, np.inf)]))

    def shared_cuts(self) -> np.ndarray:
        """The cuts that all grids have, at which `cdf_bounds` is tightest for every cell."""
        if self._edges_are_quantiles():
            return np.empty(0)
        offsets, edges = self.grids()
        cuts = cuts_between_bins(offsets, edges)
        distinct = np.diff(cuts, prepend=-np.inf) != 0
        distinct[offsets[:-1]] = True
        cuts, holders = np.unique(cuts[distinct], return_counts=True)
        return cuts[holders == len(offsets) - 1]

    def cell_quantiles(self, levels: Any) -> list[Any]:
        rising, places = np.unique(check_levels(levels), return_inverse=True)
        return list(self.quantiles_at(rising).T[places])

    def cell_cdfs(self, points: Sequence[Any]) -> list[np.ndarray]:
        rising, places = np.unique([self._on_axis(x) for x in points], return_inverse=True)
        return list(self.cdf_at(rising).T[places])

    def cell_quantile(self, p: Any) -> np.ndarray:
        return self.quantiles_at(check_levels(p, gaps=np.ndim(p) > 0)[:, None])[:, 0]

    def cell_cdf(self, x: Any) -> np.ndarray:
        return self.cdf_at(np.reshape(self._on_axis(x), (-1, 1)))[:, 0]

    def cell_contains(self, x: Any) -> np.ndarray:
        x, (lower, upper) = self._on_axis(x), self.bin_bounds()
        closed = lower == upper
        closed[self.offsets[1:][~self.isna()] - 1] = True
        closed |= upper == np.repeat(self.ranges()[1], np.diff(self.offsets))
        inside = (lower <= x) & ((x < upper) | (closed & (x == upper)))
        return ragged.any_in_row(self.offsets, inside & (self.shares() > 0))

    def cell_mode(self) -> np.ndarray:
        """The centre of the densest bin; the lowest of those that tie."""
        offsets = self.offsets
        probs = self.shares()
        # Whole bins compete, or a lone extreme value just past an edge would be the densest.
        lower, upper = self.without_ranges().bin_bounds()
        widths = upper - lower
        if self.has_ranges:
            lower, upper = self.bin_bounds()
        atoms = np.repeat(ragged.any_in_row(offsets, (widths == 0) & (probs > 0)), np.diff(offsets))
        scores = np.where(atoms, probs * (widths == 0), probs / np.where(widths > 0, widths, 1.0))
        centres = np.where(self._at_row_maximum(scores), lower + (upper - lower) / 2, np.inf)
        return ragged.reduce_rows(np.minimum, offsets, centres, np.nan)
