"""Keep a test of groups fair when their rows have different numbers of records.

A cell of few records is noisy, and lumpy in a way that moves it from its population on average. So
groups of small and of large rows differ even if their populations do not.
"""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.table import Column, Table
from pdsymbolic.table.moments import ratio
from pdsymbolic.table.sampling import effective_counts, reliabilities

#: Sizes count as going with the groups below this p-value. Matching them in vain costs little.
_LEVEL = 0.2
_WIDEST_BAND = 0.35  # in the logarithm of reliability
#: Bands must leave this share of the variety of the labels to permute.
_LEAST_ROOM = 0.3
_LEVELS = 128


def size_bands(table: Table, labels: np.ndarray) -> np.ndarray | None:
    """Strata of rows that are about as noisy, if the groups differ in that."""
    from scipy.special import fdtrc

    logs, sizes = np.log(reliabilities(table)), np.bincount(labels)
    # More rows notice smaller differences.
    bands = pd.factorize(np.floor(-logs / min(_WIDEST_BAND, 3 / np.sqrt(len(logs)))))[0]
    if not bands.any():
        return None
    within = np.sum((logs - (np.bincount(labels, logs) / sizes)[labels]) ** 2)
    share, freedom = within / (logs.var() * len(logs)), (len(sizes) - 1, len(logs) - len(sizes))
    statistic = (1 - share) / max(share, 1e-300) * freedom[1] / freedom[0]
    return bands if fdtrc(*freedom, max(statistic, 0)) < _LEVEL else None


def leaves_room(labels: np.ndarray, strata: np.ndarray, finer: np.ndarray) -> bool:
    """Whether labels can still move about within the `finer` strata."""

    def variety(strata: np.ndarray) -> float:
        pairs, counts = np.unique(strata * (k := labels.max() + 1) + labels, return_counts=True)
        return len(labels) - np.sum(counts**2 / np.bincount(strata)[pairs // k])

    return variety(finer) >= _LEAST_ROOM * variety(strata)


def thinned(table: Table, labels: np.ndarray, rng: np.random.Generator) -> Table | None:
    """With cells resampled to the sizes of the smallest group's; None if some cannot be."""
    columns = []
    for column in table.columns:
        if (counts := effective_counts(column)) is not None:
            if column.kind not in ("histogram", "modal"):
                return None
            # Under one seed alone, all tables of one design would share the luck of one draw.
            digest = zlib.crc32(column.cells.shares().tobytes())
            own = np.random.default_rng([int(rng.integers(1 << 62)), digest])
            column = replace(column, cells=_resampled(column, _draws(counts, labels, own), own))
        columns.append(column)
    return replace(table, columns=tuple(columns))


def _draws(counts: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many records to draw from each cell; 0 to leave it as it is."""
    rows = rng.permutation(np.flatnonzero(counts >= 1))  # so that ties rank at random
    own = pd.Series(counts[rows]).groupby(labels[rows])
    levels = (np.arange(_LEVELS) + 0.5) / _LEVELS
    least = own.quantile(levels, "nearest").unstack().min().to_numpy()
    ranks = (own.rank(method="first") - rng.random(len(rows))) / own.transform("size")
    have, want = counts[rows], least[(ranks.to_numpy() * _LEVELS).astype(int).clip(0, _LEVELS - 1)]
    # The cell's own noise and that of the draw add up to the noise of `want` records.
    draws = np.zeros(len(counts), np.int64)
    draws[rows] = ratio(want * (have - 1), (have - want) * (have > 1.01 * want)) + rng.random(
        len(rows)
    )
    return draws


def _resampled(column: Column, draws: np.ndarray, rng: np.random.Generator) -> Any:
    """A multinomial draw from each cell, as a binomial one for each of its entries in turn."""
    cells = column.cells
    offsets, masses = cells.offsets, cells.shares().copy()
    rows = np.flatnonzero(draws * column.present)
    places, ends, left, rest = offsets[rows], offsets[rows + 1], draws[rows], np.ones(len(rows))
    while len(places):
        shares = masses[places]
        odds = np.where(shares < rest - 1e-12, shares / np.maximum(rest, 1e-12), 1.0)
        masses[places] = drawn = rng.binomial(left, odds)
        more = places + 1 < ends
        places, ends, left, rest = (
            v[more] for v in (places + 1, ends, left - drawn, rest - shares)
        )
    if cells.is_numeric:
        edge_offsets, edges = cells.row_edges()
        return HistogramArray.from_checked_rows(edge_offsets, edges, offsets, masses)
    return ModalArray.from_entries(offsets, cells.codes, cells.categories, masses)
