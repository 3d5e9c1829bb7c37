"""The coordinates of the smooth Hellinger distance: roots of shares, smoothed along the ranks."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.maths import ranks
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.stats.noise import effective_counts
from pdsymbolic.stats.samples import row_sample
from pdsymbolic.table.bases import Basis, CategoryBasis, places_in
from pdsymbolic.table.columns import Column

#: Each cell is mixed with this share of the pool. The root of a share is steepest at zero, and
#: would make much of the bins that a small group leaves empty by chance.
POOL_SHARE = 0.1
#: Categories of many records are seldom empty by chance: at this count, the pool's share is halved.
_HALVING_COUNT = 100
#: The squared coefficient of variation that a category's true share is taken to have: about 30%.
DISPERSION = 0.1
#: Of the categories that rows share, only so many have a coordinate: those of most mass.
MOST_CATEGORIES = 1024

#: A gap between plain numbers parts rows. One inside cells must leave room for their shapes.
_WIDEST_GAP, _WIDEST_BETWEEN_ROWS = 0.25, 6.0
_MOST_POOLED = 20_000  # cells with bins of their own
_MOST_SHARED_BINS = 256
_ROWS_PER_TASK = 4096
#: A category that is expected so often in a sample has no bias to speak of.
_UNBIASED_COUNT = 10
_ROUNDING = 1e-12


def smooth_basis(column: Column) -> RankBasis | SharedCategoryBasis:
    return RankBasis(column) if column.is_numeric else SharedCategoryBasis(column)


class RankBasis(Basis):
    """Roots of a cell's smoothed shares of the column's `RankAxis`. Rows weigh alike in it.

    They are rounded to single precision, so that equal cells have equal coordinates wherever in a
    matrix product they fall.
    """

    def __init__(self, column: Column) -> None:
        places = pd.Series(ranks.SMOOTHED_WIDTHS).groupby(ranks.SMOOTHED_WIDTHS).cumcount()
        self.labels = list(map("smooth{:g}_{}".format, ranks.SMOOTHED_WIDTHS, places))
        widest_gap = _WIDEST_BETWEEN_ROWS if column.plain else _WIDEST_GAP
        self._axis = axis = ranks.RankAxis(*_pooled_bins(column), widest_gap)
        pieces = ranks.smoothed(axis.starts, axis.stops)
        pool = ranks.smoothed(np.zeros(1), np.ones(1))
        # Shares sum to one, so the pool and the half under the root fit in one matrix.
        self._floor = POOL_SHARE / 2 * pool
        pieces = (1 - POOL_SHARE) / 2 * pieces + self._floor
        self._points, to_cuts = axis.readings()
        self._of_points = to_cuts @ -np.diff(pieces, axis=0, append=0)

    def prepare(self, column: Column) -> Any:
        """A function that gives the squared coordinates of some rows. It can be pickled."""
        if column.plain:  # at their exact ranks, so that no two tie
            lower, upper = map(np.nan_to_num, column.cells.numbers())
            order = np.argsort(lower)  # looking values up in order stays in the cache
            cover = np.empty((2, len(lower)))
            cover[:, order] = self._axis.cover(lower[order], upper[order])
            return partial(self._of_numbers, cover)
        cells = column.cells.as_histograms()
        grid = cells.only_grid()
        if grid is None or cells.has_ranges or len(grid) > min(_MOST_SHARED_BINS, len(cells)):
            return partial(self._of_histograms, cells)
        of_bins = self._of_histograms(HistogramArray.on_grid(grid, np.eye(len(grid) - 1)))
        return partial(_on_shared_grid, cells, grid, of_bins)

    def _of_numbers(self, cover: np.ndarray, rows: slice) -> np.ndarray:
        return (1 - POOL_SHARE) / 2 * ranks.smoothed(*cover[:, rows]) + self._floor

    def _of_histograms(self, cells: HistogramArray, rows: slice = slice(None)) -> np.ndarray:
        return cells[rows].cdf_at(self._points) @ self._of_points

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        roots = column(rows).astype(np.float32)
        np.sqrt(roots, out=roots)
        np.multiply(roots, np.float64(1 / unit), out=out[:, first : first + self.width])

    def matrix(self, column: Column, unit: float = 1.0) -> np.ndarray:
        out = np.empty((len(column.cells), self.width))
        prepared = self.prepare(column)
        runs = [slice(*span) for span in spans(len(out), _ROWS_PER_TASK)]
        run_tasks(lambda rows: self.write(prepared, rows, unit, out[rows], 0), runs)
        out[~column.present] = 0
        return out


def _on_shared_grid(cells: Any, grid: np.ndarray, of_bins: np.ndarray, rows: slice) -> np.ndarray:
    return cells[rows].masses_on(grid) @ of_bins


def _pooled_bins(column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bounds and masses of the bins of all cells together, without the empty ones."""
    present = column.present
    if not present.any():
        return np.zeros(1), np.zeros(1), np.ones(1)
    if column.plain:
        values, counts = np.unique(column.cells.numbers()[0][present], return_counts=True)
        return values, values, counts
    cells = column.cells.as_histograms().with_tally(None)
    if cells.only_grid() is None and present.sum() > _MOST_POOLED:
        cells = cells[row_sample([cells], _MOST_POOLED, np.flatnonzero(present))]
    pool = cells.pool(np.zeros(len(cells), np.int64), 1)
    filled = pool.shares() > 0
    lower, upper = pool.bin_bounds()
    return lower[filled], upper[filled], pool.shares()[filled]


class SharedCategoryBasis(CategoryBasis):
    """Roots of the shares of the categories that two rows or more have.

    With many records a row, the true variation of a category outgrows its sampling noise, and is
    about proportional to its share. So the root bends into `asinh √(φ n p)`, Anscombe's (1948)
    stabiliser of the negative binomial: a root for small counts, and a logarithm for large ones.
    `n` is the column's median count, and the column keeps the variance that roots give it.
    """

    def __init__(self, column: Column) -> None:
        cells = column.cells.compact()
        rows = max(1, int(column.present.sum()))
        shared = np.flatnonzero(np.bincount(cells.codes) > 1)
        self._shared = cells.categories[shared]
        self._pool = np.bincount(cells.codes, cells.shares())[shared] / rows
        self.is_exact = len(shared) <= MOST_CATEGORIES
        # Labels come in the order of the rows, which must not decide that of the coordinates.
        order = self._shared.astype(str).argsort() if column.plain else np.arange(len(shared))
        leading = np.argsort(-self._pool[order].round(15), kind="stable")[:MOST_CATEGORIES]
        self.labels = self._shared[order[np.sort(leading)]]

        self._count = 0.0
        self._gain = 1.0
        if column.kind == "modal" and (counts := effective_counts(column)) is not None:
            of_roots = self._sum_of_squares(cells, rows)
            self._count = float(np.median(counts[column.present & (counts > 0)]))
            bent = self._sum_of_squares(cells, rows)
            if min(of_roots, bent) > _ROUNDING * rows:
                self._gain = math.sqrt(of_roots / bent)

    def _sum_of_squares(self, cells: Any, rows: int) -> float:
        values = self.values(cells)
        return float(np.sum(values**2) - np.sum(np.bincount(cells.codes, values) ** 2) / rows)

    def biases(self, counts: np.ndarray) -> np.ndarray:
        """For each count, how far a sample of the pool falls short of it, on average.

        A small sample lacks most categories, so all small samples lie to one side of their rows.
        """
        from scipy.special import gammaln, xlogy

        pool = self._pool[places_in(self._shared, self.labels)]
        expected = counts[:, None, None] * pool[:, None]
        drawn = np.arange(3 * _UNBIASED_COUNT)
        chances = np.exp(xlogy(drawn, expected) - expected - gammaln(drawn + 1))  # Poisson
        sampled = np.minimum(drawn / counts[:, None, None], 1)
        mixed = (1 - self._pool_share) * sampled + self._pool_share * pool[:, None]
        gaps = np.sum(chances * self._stabilised(mixed), axis=2) - self._stabilised(pool)
        return self._gain * gaps * (expected[:, :, 0] < _UNBIASED_COUNT)

    @property
    def _pool_share(self) -> float:
        return POOL_SHARE / (1 + self._count / _HALVING_COUNT)

    def values(self, cells: Any) -> np.ndarray:
        """Measured from the pool's part, so that an absent category has 0."""
        places = places_in(self._shared, cells.categories)
        pool_share = self._pool_share
        floors = pool_share * np.append(self._pool, 0.0)[places]
        gains = self._gain * (places >= 0)
        mixed = (1 - pool_share) * cells.shares() + floors[cells.codes]
        above_floors = self._stabilised(mixed) - self._stabilised(floors)[cells.codes]
        return above_floors * gains[cells.codes]

    def _stabilised(self, shares: np.ndarray) -> np.ndarray:
        if not self._count:
            return np.sqrt(shares / 2)
        bend = DISPERSION * self._count
        return np.arcsinh(np.sqrt(bend * shares)) / math.sqrt(2 * bend)


class PlaceBasis(Basis):
    """One straight coordinate: the place of a cell's median on the column's `RankAxis`.

    On a `RankBasis`, single values lie along a curve, which any cut divides as if into clusters.
    """

    labels = ("rank",)

    def __init__(self, column: Column) -> None:
        medians = _medians(column)[column.present]
        values, counts = np.unique(medians if len(medians) else [0.0], return_counts=True)
        self._axis = ranks.RankAxis(values, values, counts, _WIDEST_BETWEEN_ROWS)

    def prepare(self, column: Column) -> Any:
        medians = np.nan_to_num(_medians(column))
        return np.mean(self._axis.cover(medians, medians), axis=0)

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        out[:, first] = column[rows] / unit


def _medians(column: Column) -> np.ndarray:
    return column.cells.as_histograms().cell_quantile(0.5)
