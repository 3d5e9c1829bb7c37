"""The bias in the quantiles of a cell of few records, by parametric bootstrap."""

from __future__ import annotations

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.stats.noise import pool_of, pooled_grid, strength
from pdsymbolic.table import Column
from pdsymbolic.table.moments import ratio

#: A quantile's bias jumps from each count to the next; beyond this one, too little to matter.
_LAST_EXACT_COUNT = 128
#: With so many simulated cells to a real one, simulating adds a twentieth to a slope's variance.
_TWINS_PER_ROW = 20
_FEWEST_TWINS = 4_000
_MOST_TWINS = 200_000
_MOST_SHARED_BINS = 256
#: Below this, a Dirichlet law puts all its mass in one bin, which tells nothing of a shape.
_LEAST_STRENGTH = 1.0


class QuantileBias:
    """How far each histogram's count moves its quantiles from where the usual counts put them.

    Cells of each count are simulated from the noise model, and binned as the column's were. Their
    bias is then scaled to each real cell's spread. All is in the column's units.
    """

    def __init__(self, column: Column, counts: np.ndarray, levels: np.ndarray) -> None:
        self._cells = cells = column.histograms()
        rounded = np.where(counts > _LAST_EXACT_COUNT, 2 ** (np.log2(counts).round()), counts)
        sizes, self._classes, rows = np.unique(rounded.round(), False, True, True)
        self._own_levels = cells.recipe and cells.recipe.levels
        grid = None if self._own_levels else cells.small_common_grid(_MOST_SHARED_BINS)
        self._grid = pooled_grid(cells, levels).clip(*cells.span()) if grid is None else grid
        pool = pool_of(cells, counts).masses_on(self._grid)[0]
        prior = pool * max(strength(column), _LEAST_STRENGTH)
        twins = np.clip(_TWINS_PER_ROW * len(counts), _FEWEST_TWINS, _MOST_TWINS) / len(counts)
        rng = np.random.default_rng(0)
        biases = np.empty((len(sizes), len(levels)))
        spreads = np.empty(len(sizes))
        for k, size in enumerate(sizes):
            truths = rng.dirichlet(prior + 1e-12, int(np.ceil(twins * rows[k])))
            drawn = self._binned(rng.multinomial(int(size), truths), int(size))
            true = HistogramArray.on_grid(self._grid, truths)
            biases[k] = np.mean(drawn.quantiles_at(levels) - true.quantiles_at(levels), axis=0)
            spreads[k] = drawn.cell_std().mean() * (size > 1)
        self._biases = biases - rows @ biases / len(counts)
        self._scales = ratio(cells.cell_std(), spreads[self._classes])
        if not (known := spreads[self._classes] > 0).all() and known.any():
            self._scales[~known] = self._scales[known].mean()  # one record has no spread

    def _binned(self, records: np.ndarray, size: int) -> HistogramArray:
        """The cells that aggregation makes of so many `records` in each bin."""
        grid = self._grid
        cells = HistogramArray.on_grid(grid, records.astype(float))
        if self._own_levels:  # linear between the sorted records
            below, share = np.divmod((size - 1) * np.array(self._own_levels), 1)
            lower = cells.quantiles_at((below + 0.5) / size)
            upper = cells.quantiles_at(np.minimum(below + 1.5, size - 0.5) / size)
            edges = np.maximum.accumulate(lower + share * (upper - lower), axis=1)
            masses = np.tile(np.diff(self._own_levels), len(cells))
            offsets = np.arange(len(cells) + 1) * (len(below) - 1)
            return HistogramArray.from_rows(offsets, edges.ravel(), masses)
        if not self._cells.has_ranges:
            return cells
        gaps = np.diff(grid) / (records + 1)  # from a bin's edge to its nearest record
        least = np.where(records > 0, grid[:-1] + gaps, np.inf).min(axis=1)
        greatest = np.where(records > 0, grid[1:] - gaps, -np.inf).max(axis=1)
        return cells.with_ranges(least, np.maximum(least, greatest))

    def of(self, rows: slice) -> np.ndarray:
        return self._scales[rows, None] * self._biases[self._classes[rows]]
