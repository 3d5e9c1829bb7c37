"""How a column of histograms is stored: each row's shares, and a table of their grids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.arrays.base import is_missing
from pdsymbolic.arrays.cells import HistogramValue
from pdsymbolic.arrays.shares import SharesArray
from pdsymbolic.maths import distributions, ragged
from pdsymbolic.maths.bins import NO_RANGES, Bins, digest_cells, write_edges
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.threads import run_rows


def flatten_rows(rows: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(rows, pd.DataFrame):
        rows = rows.to_numpy(np.float64, na_value=np.nan)
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return ragged.even_offsets(*rows.shape), ragged.owned(rows).ravel()
    parts = [np.empty(0) if is_missing(row) else np.asarray(row, np.float64) for row in rows]
    if any(part.ndim != 1 for part in parts):
        raise ValueError(f"{what} must hold one vector a row; for a single row, write [{what}]")
    return ragged.offsets_of([len(part) for part in parts]), np.concatenate([np.empty(0), *parts])


def _share_grids(offsets: np.ndarray, edges: np.ndarray) -> tuple[Any, Any, Any]:
    """Store each run of equal grids once: the code of each row, and the table of grids."""
    new = np.zeros(len(offsets) - 1, bool)
    distributions.mark_new_grids(offsets, edges, new)
    codes = np.cumsum(new, dtype=np.int32) - np.int32(1)
    codes[offsets[1:] == offsets[:-1]] = -1
    if not new.all():
        offsets, edges = ragged.take(offsets, np.flatnonzero(new), edges)
    edges += 0.0  # turns -0.0 into 0.0
    return codes, offsets, edges


def rows_or_missing(present: np.ndarray) -> np.ndarray:
    return np.where(present, np.arange(len(present)), -1)


class BinnedArray(SharesArray):
    """Builds, selects and joins rows of bins. `HistogramArray` computes with them."""

    storage: Bins

    @classmethod
    def on_grid(
        cls, grid: np.ndarray, masses: np.ndarray, offsets: np.ndarray | None = None
    ) -> Self:
        """Rows of masses on one valid grid. `masses` is taken over and scaled in place."""
        if offsets is None:
            offsets, masses = ragged.even_offsets(*masses.shape), masses.ravel()
        present = ragged.scale_to_one(offsets, masses)
        if not present.all():
            offsets, masses = ragged.take(offsets, rows_or_missing(present), masses)
        codes = present.astype(np.int32) - np.int32(1)
        return cls(Bins(offsets, masses, codes, np.array([0, len(grid)]), grid))

    @classmethod
    def from_rows(cls, offsets: np.ndarray, edges: np.ndarray, probs: np.ndarray) -> Self:
        """Valid rows, each with one more edge than shares, or neither. Both are taken over."""
        edge_offsets = offsets + ragged.offsets_of(offsets[1:] > offsets[:-1])
        return cls(Bins(offsets, probs, *_share_grids(edge_offsets, edges)))

    @classmethod
    def from_checked_rows(
        cls, edge_offsets: np.ndarray, edges: np.ndarray, offsets: np.ndarray, masses: np.ndarray
    ) -> Self:
        """Check rows that each bring their own edges. `edges` and `masses` are taken over."""
        if len(edge_offsets) != len(offsets):
            raise ValueError(
                f"{len(edge_offsets) - 1} rows of edges but {len(offsets) - 1} of counts; "
                "give one edge vector for all rows, or one a row"
            )
        lengths = np.diff(offsets)
        mismatched = (np.diff(edge_offsets) != lengths + 1) & (lengths > 0)
        reject_rows(mismatched, "edges and counts do not match", "give one more edge than counts")
        present = ragged.scale_to_one(offsets, masses)
        if not present.all():
            offsets, masses = ragged.take(offsets, rows_or_missing(present), masses)
            edge_offsets, edges = ragged.take(edge_offsets, rows_or_missing(present), edges)
        codes, grid_offsets, edges = _share_grids(edge_offsets, edges)
        falling = np.append(False, edges[1:] < edges[:-1])[: len(edges)]
        falling[grid_offsets[:-1]] = False
        for flags, cause, remedy in [
            (~np.isfinite(edges), "a missing or infinite edge", "give a finite top edge"),
            (falling, "falling edges", "sort the bins"),
        ]:
            if flags.any():
                reject_rows(ragged.any_in_row(grid_offsets, flags)[codes] & present, cause, remedy)
        return cls(Bins(offsets, masses, codes, grid_offsets, edges))

    @classmethod
    def _gather(cls, cells: Sequence[Any]) -> Self:
        for cell in cells:
            if cell is not None and not isinstance(cell, HistogramValue):
                raise TypeError(f"{cell!r} is not a histogram; give a HistogramValue")
        parts = [cell._parts if cell else (None, np.nan, np.nan, None) for cell in cells]
        grids, least, greatest, probs = ([part[k] for part in parts] for k in range(4))
        array = cls.from_checked_rows(*flatten_rows(grids, "edges"), *flatten_rows(probs, "probs"))
        return array.with_ranges(least, greatest)

    def _storage_bytes(self) -> int:
        return sum(part.nbytes for part in self.storage)

    def __len__(self) -> int:
        return len(self.storage.grid)

    def isna(self) -> np.ndarray:
        return self.storage.grid < 0

    @property
    def bins(self) -> Bins:
        """The buffers, for kernels."""
        return self.storage

    @property
    def has_ranges(self) -> bool:
        """Whether cells keep their least and greatest value, which clip their edges."""
        return len(self.storage.ranges) > 0

    def ranges(self) -> np.ndarray:
        """Two rows: each cell's least value and its greatest, NaN if it does not keep them."""
        return self.storage.ranges.T if self.has_ranges else np.full((2, len(self)), np.nan)

    def with_ranges(self, least: Any, greatest: Any) -> Self:
        """The cells on the same grids, within ranges that meet each of their bins with mass."""
        ranges = np.column_stack([least, greatest]) + 0.0
        ranges[self.isna()] = np.nan
        if np.isnan(ranges).all():
            return self.without_ranges()
        return type(self)(self.storage._replace(ranges=ranges), self.tally, self.recipe)

    def without_ranges(self) -> Self:
        """The cells spread over the whole of their grids' bins."""
        return type(self)(self.storage._replace(ranges=NO_RANGES), self.tally, self.recipe)

    def with_own_edges(self) -> Self:
        """Equal cells that need no ranges, because each has its clipped edges written out."""
        if not self.has_ranges:
            return self
        cells = self.from_rows(self.offsets, self.row_edges()[1], self.shares())
        return cells.with_records_of(self)

    def row_edges(self) -> tuple[np.ndarray, ...]:
        """Offsets and values of every row's edges, clipped to its range."""
        offsets = self.offsets + ragged.offsets_of(~self.isna())
        edges = np.empty(offsets[-1])
        run_rows(write_edges, len(self), self.storage, offsets, edges)
        return offsets, edges

    def bin_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper edge of every bin, in the order of the shares."""
        bins = self.with_own_edges().storage
        shifts = np.repeat(bins.grid_offsets[bins.grid] - bins.offsets[:-1], np.diff(bins.offsets))
        places = shifts + np.arange(len(shifts))
        return bins.edges[places], bins.edges[1:][places]

    def _matrix(self) -> np.ndarray | None:
        """The shares as a matrix, without copying, if there is one grid and no missing cell."""
        bins = self.storage
        width = len(bins.edges) - 1
        if len(bins.grid_offsets) == 2 and len(bins.probs) == len(self) * width:
            return bins.probs.reshape(-1, width)
        return None

    @classmethod
    def _join(cls, arrays: Sequence[Self]) -> Self:
        parts = [array.storage for array in arrays]
        codes, grid_offsets, edges = _share_grids(
            ragged.concat_offsets([part.grid_offsets for part in parts]),
            np.concatenate([part.edges for part in parts]),
        )
        grids = [part.grid for part in parts]
        if len(grid_offsets) > 2:
            firsts = ragged.offsets_of([len(part.grid_offsets) - 1 for part in parts])
            tables = (np.append(table, np.int32(-1)) for table in np.split(codes, firsts[1:-1]))
            grids = [table[grid] for table, grid in zip(tables, grids, strict=True)]
        else:
            grids = [np.minimum(grid, 0) for grid in grids]
        offsets = ragged.concat_offsets([part.offsets for part in parts])
        probs = np.concatenate([part.probs for part in parts])
        ranges = NO_RANGES
        if any(array.has_ranges for array in arrays):
            ranges = np.ascontiguousarray(np.concatenate([array.ranges().T for array in arrays]))
        return cls(Bins(offsets, probs, np.concatenate(grids), grid_offsets, edges, ranges))

    def _rows(self, rows: Any) -> Self:
        bins, matrix = self.storage, self._matrix()
        sliced = isinstance(rows, slice)
        if self.has_ranges:
            ranges = bins.ranges[rows] if sliced else bins.ranges.take(rows, axis=0)
            if not sliced:
                ranges[rows < 0] = np.nan
            bins = bins._replace(ranges=ranges)
        if matrix is not None and not sliced and rows.min(initial=0) >= 0:
            offsets = ragged.even_offsets(len(rows), matrix.shape[1])
            probs, grid = matrix.take(rows, axis=0).ravel(), np.zeros(len(rows), np.int32)
            return type(self)(bins._replace(offsets=offsets, probs=probs, grid=grid))
        offsets, probs = ragged.take(bins.offsets, rows, bins.probs)
        grid = bins.grid[rows] if sliced else np.where(rows < 0, np.int32(-1), bins.grid[rows])
        if len(bins.grid_offsets) - 2 <= len(grid) // 4:
            return type(self)(bins._replace(offsets=offsets, probs=probs, grid=grid))
        # Many grids for so few rows: keep only theirs.
        used = ragged.take(bins.grid_offsets, grid.astype(np.int64), bins.edges)
        return type(self)(Bins(offsets, probs, *_share_grids(*used), bins.ranges))

    def _cell_parts(self) -> list[tuple[Any, ...]]:
        bins = self.storage
        probs, edges = ragged.read_only(bins.probs), ragged.read_only(bins.edges)
        offsets, firsts = bins.offsets.tolist(), bins.grid_offsets[bins.grid].tolist()
        rows = zip(firsts, offsets, offsets[1:], *self.ranges().tolist(), strict=False)
        return [
            (edges[first : first + stop - start + 1], least, greatest, probs[start:stop])
            for first, start, stop, least, greatest in rows
        ]

    def _digests(self) -> np.ndarray:
        digests = np.zeros((len(self), 2), np.uint64)
        run_rows(digest_cells, len(self), self.storage, self.shares().view(np.uint64), digests)
        return digests

    def grids(self) -> tuple[np.ndarray, ...]:
        """Offsets and edges of the grids that some row uses."""
        bins = self.storage
        used = np.zeros(len(bins.grid_offsets), bool)
        used[bins.grid] = True
        if used[:-1].all():
            return bins.grid_offsets, bins.edges
        return ragged.take(bins.grid_offsets, np.flatnonzero(used[:-1]), bins.edges)

    def only_grid(self) -> np.ndarray | None:
        """The grid of all cells, if they have the same. Their ranges may still differ."""
        offsets, edges = self.grids()
        return edges if len(offsets) == 2 else None

    def grid_widths(self) -> np.ndarray:
        """The width of every bin that some cell has."""
        offsets, edges = self.with_own_edges().grids()
        return np.delete(np.diff(edges), offsets[1:-1] - 1)

    def common_grid(self) -> np.ndarray:
        """Every edge of every grid, with one zero-width bin wherever any grid has one."""
        offsets, edges = self.grids()
        repeated = edges[1:] == edges[:-1]
        repeated[offsets[1:-1] - 1] = False
        return np.sort(np.concatenate([np.unique(edges), np.unique(edges[1:][repeated])]))

    def small_common_grid(self, limit: int) -> np.ndarray | None:
        """The common grid, unless it has more than `limit` bins."""
        if len(np.unique(self[:100].grids()[1])) > limit + 1:  # spares sorting every edge
            return None
        grid = self.common_grid()
        return grid if 1 < len(grid) <= limit + 1 else None

    def nested_grid(self) -> np.ndarray | None:
        """The common grid, if all others only extend the one with most bins, or omit its edges."""
        offsets, edges = self.grids()
        if len(offsets) <= 2:
            return edges if len(edges) else None
        sizes, widths = np.diff(offsets), edges[offsets[1:] - 1] - edges[offsets[:-1]]
        if (common := self.small_common_grid(3 * sizes.max())) is None:
            return None
        best = np.argmax(np.where(sizes == sizes.max(), widths, -1.0))
        finest = edges[offsets[best] : offsets[best + 1]]
        inside = (edges >= finest[0]) & (edges <= finest[-1])
        overlapping = np.add.reduceat(inside, offsets[:-1], dtype=np.int64).min() >= 2
        return common if overlapping and np.isin(edges[inside], finest).all() else None
