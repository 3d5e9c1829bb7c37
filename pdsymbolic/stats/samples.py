"""Samples of rows, and of a cell's records, that do not depend on the order of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.maths import ragged


def content_order(columns: Sequence[Any]) -> np.ndarray:
    """The positions of the rows of these arrays of cells, sorted by what the rows hold.

    Counts and ranges tell most rows apart, so only the others have their whole cells hashed.
    """
    parts = [cells.tally.count for cells in columns if cells.tally is not None]
    for cells in columns:
        if cells.kind == "histogram" and cells.has_ranges:
            parts.extend(cells.bins.ranges.T)
    keys = _mixed(np.zeros(len(columns[0]), np.uint64), parts)
    tied = pd.Index(keys).duplicated(keep=False)
    rows = slice(None) if tied.all() else tied
    keys[rows] = _mixed(keys[rows], [cells[rows].fingerprints().real for cells in columns])
    return np.argsort(keys)


def _mixed(keys: np.ndarray, parts: Sequence[np.ndarray]) -> np.ndarray:
    for values in parts:
        keys += np.nan_to_num(values + 0.0).view(np.uint64)
        keys ^= keys >> np.uint64(32)  # whole numbers differ in their high bits alone
        keys *= np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing spreads the keys evenly
    return keys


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
