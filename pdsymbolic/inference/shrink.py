"""Empirical Bayes for cells: each is mixed with the pool, which counts as so many records."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.stats import noise
from pdsymbolic.table import Column

_MOST_SHARED_BINS = 1024


def shrink(cells: HistogramArray | ModalArray, strength: float | None) -> tuple[Any, float]:
    """The shrunk cells, with the counts that they had, and the strength of the prior."""
    if strength is not None and not (isinstance(strength, Real) and 0 <= strength < np.inf):
        raise ValueError(f"strength is a number of records, 0 or more; got {strength!r}")
    counts = noise.required_counts(cells, "shrinking")
    present = ~cells.isna()
    if strength is None:
        strength = noise.strength(Column(None, cells, plain=False))
    if present.sum() < 2 or strength == 0:
        return cells.copy(), strength
    counts = counts[present]
    kept: Any = cells[present].with_tally(None)
    # Each cell weighs by its precision as a measure of the prior's mean.
    prior = noise.pool_of(kept, counts / (counts + strength))
    mix = _mixed_histograms if kept.is_numeric else _mixed_categories
    mixed = mix(kept, counts, prior, strength)
    places = np.where(present, np.cumsum(present) - 1, -1)
    return mixed.take(places, allow_fill=True).with_tally(cells.tally), strength


def _mixed_histograms(cells: Any, counts: np.ndarray, prior: Any, strength: float) -> Any:
    prior = prior.bounded()
    if (grid := cells.small_common_grid(_MOST_SHARED_BINS)) is not None:
        masses = cells.masses_on(grid, copy=True)
        masses *= counts[:, None]
        masses += strength * prior.masses_on(grid)
        return cells.on_grid(grid, masses)
    what = f"mixing {len(cells):,} cells with {len(prior.shares()):,} pooled bins"
    require_memory(64 * len(cells) * len(prior.shares()), what, "use to_histogram(bins=) first")
    both = cells._concat_same_type([cells, prior[np.zeros(len(cells), np.int64)]])
    weights = np.append(counts, np.full(len(cells), strength))
    return both.pool(np.tile(np.arange(len(cells)), 2), len(cells), weights)


def _mixed_categories(cells: Any, counts: np.ndarray, prior: Any, strength: float) -> Any:
    cells = cells.compact()
    masses = cells.dense()
    masses *= counts[:, None]
    masses += strength * prior.compact().dense()
    mixed = ModalArray.from_matrix(masses, cells.categories)
    return mixed.with_element(cells.dtype.element).with_order(cells.ordered)
