"""Keep a permutation test fair when rows have different numbers of records.

A cell of few records is noisy, and lumpy in a way that moves it from its population on average. So
small and large rows differ even if their populations do not.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from pdsymbolic.stats.noise import filled_counts
from pdsymbolic.stats.samples import redrawn
from pdsymbolic.table import Table
from pdsymbolic.table.moments import ratio

#: Rows whose variances differ by less than this share count as equally noisy.
_NARROWEST_BAND = 0.02


def noise_bands(levels: np.ndarray) -> np.ndarray:
    """Strata of rows that are about as noisy. More rows notice more, and can afford more strata."""
    width = max(np.ptp(levels) / np.sqrt(len(levels)), _NARROWEST_BAND)
    return pd.factorize(np.floor((levels - levels.min()) / width - 1e-9).clip(0))[0]


def freedom(labels: np.ndarray, strata: np.ndarray) -> float:
    """How many rows get another label, on average, when labels are shuffled within strata."""
    groups = labels.max() + 1
    pairs, sizes = np.unique(strata * groups + labels, return_counts=True)
    return len(labels) - np.sum(sizes**2 / np.bincount(strata)[pairs // groups])


def thinned(table: Table, labels: np.ndarray, rng: np.random.Generator) -> Table | None:
    """With cells redrawn at the counts of the smallest group's; None if some cannot be."""
    columns = []
    for column in table.columns:
        if (counts := filled_counts(column)) is not None:
            if column.kind not in ("histogram", "modal"):
                return None
            wanted = _least_counts(counts, labels)
            # The cell's own noise and that of the draw add up to the noise of `wanted` records.
            draws = ratio(wanted * (counts - 1), (counts - wanted).clip(0)).round()
            # Under one seed alone, all tables of one design would share the luck of one draw.
            digest = column.cells.fingerprints().real.copy().view(np.uint64).sum()
            stream = np.random.default_rng([rng.integers(1 << 62), int(digest)])
            column = replace(column, cells=redrawn(column.cells, draws.clip(0, 1e9), stream))
        columns.append(column)
    return replace(table, columns=tuple(columns))


def _least_counts(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, the least count that any group has at the row's rank within its group."""
    by_group = pd.Series(counts).groupby(labels)
    ranks = (by_group.rank(method="first") - 0.5) / by_group.transform("size")
    levels = np.linspace(0, 1, 101)
    least = by_group.quantile(levels, "nearest").unstack().min()
    return least.to_numpy()[(100 * ranks).round().astype(int)]
