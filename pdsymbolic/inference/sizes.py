"""Keep a permutation test fair when rows have different numbers of records.

A cell of few records is noisy, and lumpy in a way that moves it from its population on average. So
small and large rows differ even if their populations do not.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.stats.noise import filled_counts, pooled_grid
from pdsymbolic.table import Table

#: Rows whose variances differ by less than this share count as equally noisy.
_NARROWEST_BAND = 0.02
_MOST_RECORDS = 10**8  # numpy's hypergeometric law takes under a billion
_LEVELS = np.linspace(0, 1, 101)


def noise_bands(levels: np.ndarray) -> np.ndarray:
    """Strata of rows that are about as noisy. More rows notice more, and can afford more strata."""
    width = max(np.ptp(levels) / len(levels) ** (2 / 3), _NARROWEST_BAND)
    return pd.factorize(np.floor((levels - levels.min()) / width - 1e-9).clip(0))[0]


def freedom(labels: np.ndarray, strata: np.ndarray) -> float:
    """How many rows get another label, on average, when labels are shuffled within strata."""
    groups = labels.max() + 1
    pairs, sizes = np.unique(strata * groups + labels, return_counts=True)
    return len(labels) - np.sum(sizes**2 / np.bincount(strata)[pairs // groups])


def thinned(table: Table, labels: np.ndarray, rng: np.random.Generator) -> Table | None:
    """With cells subsampled to the counts of the smallest group's; None if some cannot be."""
    columns = []
    for column in table.columns:
        if (counts := filled_counts(column)) is not None:
            if column.kind not in ("histogram", "modal"):
                return None
            counts = counts.round().clip(1, _MOST_RECORDS).astype(np.int64)
            kept = np.minimum(counts, _least_counts(counts, labels))
            # Under one seed alone, all tables of one design would share the luck of one draw.
            digest = column.cells.fingerprints().real.copy().view(np.uint64).sum()
            stream = np.random.default_rng([int(rng.integers(1 << 62)), int(digest)])
            column = replace(column, cells=_subsampled(column.cells, counts, kept, stream))
        columns.append(column)
    return replace(table, columns=tuple(columns))


def _subsampled(cells: Any, counts: np.ndarray, kept: np.ndarray, rng: np.random.Generator) -> Any:
    """`kept` of each cell's `counts` records, drawn without replacement: an entry at a time."""
    if cells.is_numeric:  # a range, or edges of its own, would betray a cell's count
        cells = cells.without_ranges()
        if cells.only_grid() is None:
            cells = cells.rebinned(
                np.unique(pooled_grid(cells, _LEVELS).clip(*cells.span())), "raise"
            )
    offsets = cells.offsets
    masses = cells.shares().copy()
    rows = np.flatnonzero(~cells.isna())
    places = offsets[rows]
    records_left = counts.copy()
    draws_left = kept.copy()
    rounding = rng.uniform(0.001, 0.999, len(cells))  # weighted shares are no whole records
    while len(rows):
        rounding[rows] += masses[places] * counts[rows]
        records = np.minimum(rounding[rows].astype(np.int64), records_left[rows])
        rounding[rows] -= records
        records_left[rows] -= records
        masses[places] = drawn = rng.hypergeometric(records, records_left[rows], draws_left[rows])
        draws_left[rows] -= drawn
        more = places + 1 < offsets[rows + 1]
        rows = rows[more]
        places = places[more] + 1
    if cells.is_numeric:
        return cells.on_grid(cells.only_grid(), masses, offsets)
    return cells.from_entries(offsets, cells.codes, cells.categories, masses)


def _least_counts(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, the least count that any group has at the row's rank within its group."""
    by_group = pd.Series(counts).groupby(labels)
    ranks = (by_group.rank(method="first") - 0.5) / by_group.transform("size")
    least = by_group.quantile(_LEVELS, "nearest").unstack().min()
    return least.to_numpy()[(100 * ranks).round().astype(int)]
