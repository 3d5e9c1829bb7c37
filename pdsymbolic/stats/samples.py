"""Samples of rows, and of a cell's records, that do not depend on the order of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.maths import ragged


def content_order(columns: Sequence[Any]) -> np.ndarray:
    """The positions of the rows of these arrays of cells, sorted by what the rows hold."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for cells in columns:
        keys += cells.fingerprints().real.copy().view(np.uint64)
        if cells.tally is not None:
            keys += np.nan_to_num(cells.tally.count).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing spreads the keys evenly
    return np.argsort(keys)


def row_sample(columns: Sequence[Any], size: int, rows: np.ndarray | None = None) -> np.ndarray:
    """The rising positions of at most `size` rows of these arrays of cells, or of their `rows`.

    A shuffled table gives the same rows, or others with equal cells and counts.
    """
    if rows is None:
        rows = np.arange(len(columns[0]))
    if len(rows) <= size:
        return rows
    if len(rows) < len(columns[0]):
        columns = [cells[rows] for cells in columns]
    evenly = np.arange(size) * len(rows) // size
    return np.sort(rows[content_order(columns)[evenly]])


def redrawn(cells: Any, counts: np.ndarray, rng: np.random.Generator) -> Any:
    """Histogram or modal cells of `counts` records, drawn from each cell as a population.

    A count of 0 leaves its cell as it is. The result has no tally.
    """
    offsets = cells.offsets
    shares = cells.shares().copy()
    rows = content_order([cells])
    rows = rows[(counts[rows] > 0) & ~cells.isna()[rows]]
    # A multinomial draw is a binomial one for each entry in turn, from the records still left.
    places = offsets[rows]
    records_left = np.ceil(counts).astype(np.int64)
    share_left = np.ones(len(cells))
    while len(rows):
        share = shares[places]
        chances = share / np.maximum(share_left[rows], share + 1e-300)
        drawn = rng.binomial(records_left[rows], chances)
        shares[places] = drawn
        records_left[rows] -= drawn
        share_left[rows] -= share
        more = places + 1 < offsets[rows + 1]
        rows = rows[more]
        places = places[more] + 1
    if cells.is_numeric:
        ragged.scale_to_one(offsets, shares)
        return HistogramArray(cells.bins._replace(probs=shares))
    return ModalArray.from_entries(offsets, cells.codes, cells.categories, shares)
