"""The one model of sampling noise and true variation between the cells of a column.

A cell is a sample of `n` effective records from its group's true distribution. The true
distributions vary about the column's pool as a Dirichlet law of some `strength` does. So a share
that is `p` in the pool varies between cells by

    p (1 - p) (t + (1 - t) / n),    where t = 1 / (1 + strength),

and the part of that which is true, the cell's reliability, is `n / (n + strength)`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.stats.samples import row_sample
from pdsymbolic.table import Column, Table

#: So many rows tell a column's figures to within a few percent.
SAMPLE = 4_000
#: The strength where rows differ no more than chance would make them.
STRONGEST = 1e6
#: Intervals and sets do not keep their records' shares, so their strength is taken to be this.
_UNKNOWN_STRENGTH = 10.0
#: No row is left out altogether for being noisy.
_LEAST_RELIABILITY = 1e-3
#: Cells with more edges than this between them are taken to have bins of their own.
_MOST_SHARED_BINS = 1024
_STRENGTH_LEVELS = (np.arange(32) + 0.5) / 32
#: Few classes see a shift best, and keep the expected counts up.
_HOMOGENEITY_LEVELS = np.arange(1, 8) / 8
_MOST_CLASSES = 32


def effective_counts(column: Column) -> np.ndarray | None:
    """Each cell's effective count, NaN where that is unknown; None if it is for all."""
    if column.cells.tally is None:
        return None
    counts = column.cells.tally.effective_count()
    return counts if (counts[column.present] > 0).any() else None


def required_counts(cells: Any, purpose: str) -> np.ndarray:
    """Each cell's effective count, which all but the missing cells must have."""
    counts = cells.known_tally().effective_count()
    reject_rows(
        ~cells.isna() & ~(counts > 0),
        f"{purpose} needs counts, which are unknown",
        "attach them with sym.with_counts()",
    )
    return counts


def filled_counts(column: Column) -> np.ndarray | None:
    """The effective counts, at least 1, with the median one for an unknown or missing cell."""
    if (counts := effective_counts(column)) is None:
        return None
    known = column.present & (counts > 0)
    if not known.all():
        counts = np.where(known, counts, np.median(counts[known]))
    return np.maximum(counts, 1.0)


def with_all_counts(cells: Any) -> Any:
    """For pooling: a cell of unknown count gets the median tally. These very cells if none does."""
    if (tally := cells.tally) is None:
        return cells
    known = tally.count > 0
    unknown = np.isnan(tally.count) & ~cells.isna()
    if not known.any() or not unknown.any():
        return cells
    parts = (np.where(unknown, np.median(part[known]), part) for part in tally)
    return cells.with_tally(tally._make(parts))


def pool_of(cells: Any, weights: np.ndarray | None = None) -> Any:
    """An array of one cell: the mixture of all. Without `weights`, rows weigh alike."""
    return cells.with_tally(None).pool(np.zeros(len(cells), np.int64), 1, weights)


def pooled_grid(cells: Any, levels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Edges from -inf to inf that cut histograms at the pool's quantiles, for `masses_on`.

    Cuts move to the nearest edge that the cells share, so that no bin is split. A point mass at a
    cut gets a class of its own. Some classes may be empty.
    """
    shared = cells.small_common_grid(_MOST_SHARED_BINS)
    if shared is None:  # pooling cells with bins of their own is slow
        rows = row_sample([cells], SAMPLE)
        cells = cells[rows]
        weights = None if weights is None else weights[rows]
    pool = pool_of(cells, weights)
    cuts = pool.quantiles_at(levels)[0]
    if shared is not None:
        cuts = shared[np.searchsorted(shared[:-1] / 2 + shared[1:] / 2, cuts)]
    cuts = np.unique(cuts[~np.isnan(cuts)])
    on_points = pool.cdf_at(cuts)[0] > pool.cdf_at(cuts, False)[0]
    return np.concatenate([[-np.inf], np.repeat(cuts, 1 + on_points), [np.inf]])


def mean_variances(column: Column) -> np.ndarray | None:
    """The sampling variance of each histogram's mean; None without counts.

    One record says nothing of its group's spread, so a cell of fewer than two gets the pooled one.
    """
    if (counts := filled_counts(column)) is None:
        return None
    squares = counts * column.cells.as_histograms().cell_std() ** 2
    freedom = np.where(column.present, counts - 1, 0.0)
    pooled = squares[freedom > 0].sum() / freedom.sum() if freedom.any() else 0.0
    within = np.where(freedom >= 1, squares / np.maximum(freedom, 1), pooled)
    return np.where(column.present, within / counts, np.nan)


def strength(column: Column) -> float:
    """The count at which a cell's sampling noise equals the true variation between cells.

    It is 0 where nothing tells noise from truth: without counts, or with one record to a cell.
    """
    if (counts := effective_counts(column)) is None:
        return 0.0
    if column.kind not in ("histogram", "modal"):
        return _UNKNOWN_STRENGTH
    cells, counts = _counted_sample(column, counts > 0)
    if len(cells) < 2 or counts.max() < 1 + 1e-9:
        return 0.0
    if not cells.is_numeric:
        return _strength_of(cells.sparse(cells.shares()), counts)
    # Bin by bin, a shift between groups would drown in the noise of many bins.
    masses = cells.masses_on(pooled_grid(cells, _STRENGTH_LEVELS))
    return _strength_of(masses.cumsum(axis=1), counts)


def _counted_sample(column: Column, wanted: np.ndarray) -> tuple[Any, np.ndarray]:
    """A sample of the `wanted` cells, and their effective counts."""
    rows = row_sample([column.cells], SAMPLE, np.flatnonzero(column.present & wanted))
    cells = column.cells[rows]
    return cells, np.maximum(cells.tally.effective_count(), 1.0)


def _strength_of(shares: Any, counts: np.ndarray) -> float:
    """Kleinman's (1973) method of moments, in which rows weigh by their precision.

    `shares` has a row for each cell, and may be sparse.
    """
    squared_norms = (shares * shares).sum(axis=1)
    noise = 1 / counts
    found = float(np.median(counts))
    for _ in range(5):  # the weights hardly move after two rounds
        weights = counts / (counts + found)
        weights /= weights.sum()
        pool = weights @ shares
        variance_of_a_record = pool @ (1 - pool)
        if variance_of_a_record < 1e-12:
            return STRONGEST
        gaps = (squared_norms - 2 * (shares @ pool) + pool @ pool) / variance_of_a_record
        gaps /= 1 - weights  # a cell pulls the pool towards itself
        true_part = weights**2 @ (gaps - noise) / (weights**2 @ (1 - noise))
        found = 1 / float(np.clip(true_part, 1 / (1 + STRONGEST), 1)) - 1
    return found


def reliabilities(table: Table) -> np.ndarray:
    """The part of each row's variation that is true, over the columns with counts; else 1."""

    def of_cells(column: Column) -> np.ndarray | None:
        counts = filled_counts(column)
        return None if counts is None else column.present * counts / (counts + strength(column))

    counted = [found for found in run_tasks(of_cells, table.columns) if found is not None]
    if not counted:
        return np.ones(len(table))
    mean = np.mean(counted, axis=0)
    return np.maximum(mean, _LEAST_RELIABILITY * mean.max())


def homogeneity(column: Column) -> float | None:
    """The p-value of all cells being samples of one population; None if they cannot tell.

    It is Pearson's test on effective counts. Values are cut at the pool's octiles, and categories
    are merged by size.
    """
    from scipy.special import chdtrc

    if column.kind not in ("histogram", "modal") or (counts := effective_counts(column)) is None:
        return None
    # One record is as far from the pool by chance as it is for a reason.
    several = column.present & (counts >= 1.5)
    single = column.present & ~several
    if several.sum() < 2 or counts[several].sum() < single.sum():
        return None
    cells, counts = _counted_sample(column, several)
    if cells.is_numeric:
        shares = cells.masses_on(pooled_grid(cells, _HOMOGENEITY_LEVELS, counts))
    else:
        shares = _merged_categories(cells, counts)
    pool = counts @ shares / counts.sum()
    filled = np.count_nonzero(pool)
    if filled < 2:
        return 1.0
    inverses = 1 / np.where(pool > 0, pool, np.inf)
    statistic = max(counts @ ((shares * shares) @ inverses - 1), 0.0)
    # Haldane's variance, which small counts and rare classes raise; then Satterthwaite's fit.
    freedom = (len(counts) - 1) * (filled - 1)
    excess = inverses.sum() - filled**2 - 2 * filled + 2
    scale = 1 + max(excess, 0) * (1 / counts).sum() / (2 * freedom)
    return float(chdtrc(freedom / scale, statistic / scale))


def _merged_categories(cells: Any, counts: np.ndarray) -> Any:
    """Sparse shares of runs of categories by size, with about equal shares of the pool."""
    shares = cells.sparse(cells.shares())
    pool = counts @ shares / counts.sum()
    # Equal shares are ordered by name, since the order of the codes follows that of the rows.
    order = np.lexsort((cells.categories.astype(str), -pool.round(12)))
    middles = np.cumsum(pool[order]) - pool[order] / 2
    runs = np.minimum(middles * _MOST_CLASSES + 1e-9, _MOST_CLASSES - 1).astype(np.int64)
    return shares[:, order] @ ragged.group_matrix(runs, _MOST_CLASSES, np.ones(len(runs))).T
