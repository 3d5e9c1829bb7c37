"""How much of the difference between cells is the sampling noise of their records."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.maths.samples import at_most
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.columns import Column
from pdsymbolic.table.table import Table

_SAMPLE = 4_000
_MOST_BINS, _QUANTILE_BINS = 128, 16
#: The concentration of intervals and sets, whose shares are not those of their records.
_USUAL_CONCENTRATION = 10.0
_MOST_CONCENTRATION = 1e4
_LEAST_RELIABILITY = 1e-3


def effective_counts(column: Column) -> np.ndarray | None:
    """Each cell's effective count, NaN where that is unknown; None if it is for all."""
    if column.cells.tally is None:
        return None
    counts = column.cells.tally.effective_count()
    return counts if (counts[column.present] > 0).any() else None


def with_all_counts(cells: Any) -> Any:
    """For pooling: a cell of unknown count gets the median tally. These very cells if none does."""
    if (tally := cells.tally) is None:
        return cells
    known, unknown = tally.count > 0, np.isnan(tally.count) & ~cells.isna()
    if not known.any() or not unknown.any():
        return cells
    parts = (np.where(unknown, np.median(part[known]), part) for part in tally)
    return cells.with_tally(tally._make(parts))


def counted_sample(column: Column, counts: np.ndarray) -> tuple[Any, np.ndarray]:
    """Some thousands of the cells that have counts, and those counts."""
    rows = at_most(_SAMPLE, np.flatnonzero(column.present & (counts > 0)))
    return column.cells[rows], counts[rows]


def binned_shares(cells: Any, weights: np.ndarray, most_bins: int, classes: int) -> np.ndarray:
    """Histograms' shares on their common bins, or past `most_bins`, on the pool's quantiles."""
    if (grid := cells.small_common_grid(most_bins)) is None:
        levels = np.arange(1, classes) / classes
        cuts = cells.pool(np.zeros(len(cells), np.int64), 1, weights).quantiles_at(levels)
        grid = np.concatenate([[-np.inf], np.unique(cuts), [np.inf]])
    return cells.masses_on(grid)


def chi_squares(cells: Any, weights: np.ndarray) -> tuple[np.ndarray, int]:
    """Each cell's `Σ (p - m)² / m` from the weighted mean shares, and its degrees of freedom."""
    if cells.is_numeric:
        shares = binned_shares(cells, weights, _MOST_BINS, _QUANTILE_BINS)
        means = weights @ shares / weights.sum()
        sums = shares**2 @ (1 / np.where(means > 0, means, np.inf))
    else:
        owners, shares = ragged.row_of(cells.offsets), cells.shares()
        means = np.bincount(cells.codes, shares * weights[owners]) / weights.sum()
        sums = np.bincount(owners, shares**2 / means[cells.codes], len(cells))
    return sums - 1, int(np.count_nonzero(means)) - 1


def concentration(column: Column, counts: np.ndarray) -> float:
    """The count at which a cell's noise equals the true spread between cells.

    It is the concentration of a Dirichlet law of the true shares, by the method of moments.
    """
    if column.kind not in ("histogram", "modal"):
        return _USUAL_CONCENTRATION
    cells, counts = counted_sample(column, counts)
    squares, freedom = chi_squares(cells, np.ones(len(cells)))
    noise = 1 / np.maximum(counts, 1)
    if not freedom or (noise == 1).all():
        return 0.0 if freedom else _MOST_CONCENTRATION
    true_part = (squares / freedom - noise).sum() / (1 - noise).sum()
    return float(1 / np.clip(true_part, 1 / _MOST_CONCENTRATION, 1) - 1)


def reliabilities(table: Table) -> np.ndarray:
    """For each row, the mean over columns of the share of its cell's variation that is true.

    That is `n / (n + a)` for a count `n` and a concentration `a`, and 0 for a missing cell. Only
    columns with counts have a say, and a cell of unknown count is like their median one.
    """

    def of_column(column: Column) -> np.ndarray | None:
        if (counts := effective_counts(column)) is None:
            return None
        known = column.present & (counts > 0)
        prior = concentration(column, counts)
        counts = counts if known.all() else np.where(known, counts, np.median(counts[known]))
        return column.present * counts / (counts + prior)

    found = [own for own in run_tasks(of_column, table.columns) if own is not None]
    if not found:
        return np.ones(len(table))
    mean = np.mean(found, axis=0)
    return np.maximum(mean, _LEAST_RELIABILITY * mean.max())
