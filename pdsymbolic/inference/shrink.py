"""Empirical Bayes for cells: each is mixed with a prior that counts as so many records."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray, ModalArray
from pdsymbolic.inference.scores import sample_of
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.memory import require_memory

#: The strength where groups differ no more than chance would make them, and the least one.
_STRONGEST, _WEAKEST = 1e6, 1e-6
_LEVELS = (np.arange(32) + 0.5) / 32
_MOST_SHARED_BINS = 1024


def shrink(cells: HistogramArray | ModalArray, strength: float | None) -> tuple[Any, float]:
    """The shrunk cells, with the counts that they had, and the strength of the prior."""
    if strength is not None and not (isinstance(strength, Real) and 0 <= strength < np.inf):
        raise ValueError(f"strength is a number of records, 0 or more; got {strength!r}")
    counts, present = cells.known_tally().effective_count(), ~cells.isna()
    reject_rows(
        present & ~(counts > 0),
        "shrinking needs counts, which are unknown",
        "attach them with sym.with_counts()",
    )
    if present.sum() < 2 or strength == 0:
        return cells.copy(), strength or 0.0
    own: Any = cells[present].with_tally(None)
    mixed, strength = (_histograms if own.is_numeric else _modal)(own, counts[present], strength)
    places = np.where(present, np.cumsum(present) - 1, -1)
    return mixed.take(places, allow_fill=True).with_tally(cells.tally), strength


def _pool(cells: Any, counts: np.ndarray, strength: float) -> Any:
    """Each cell weighs by its precision as a measure of the prior's mean."""
    return cells.pool(np.zeros(len(cells), np.int64), 1, counts / (counts + strength))


def _mixed(shares: np.ndarray, prior: np.ndarray, counts: np.ndarray, strength: float) -> Any:
    shares *= counts[:, None]
    shares += strength * prior
    return shares


def _histograms(cells: Any, counts: np.ndarray, strength: float | None) -> tuple[Any, float]:
    if strength is None:
        sample = sample_of(len(cells))
        strength = _cumulative_strength(cells[sample], counts[sample])
    prior = _pool(cells, counts, strength).with_tally(None).bounded()
    if (grid := cells.small_common_grid(_MOST_SHARED_BINS)) is not None:
        masses = _mixed(cells.masses_on(grid, copy=True), prior.masses_on(grid), counts, strength)
        return cells.on_grid(grid, masses), strength
    what = f"mixing {len(cells):,} cells with {len(prior.shares()):,} pooled bins"
    require_memory(64 * len(cells) * len(prior.shares()), what, "use to_histogram(bins=) first")
    both = cells._concat_same_type([cells, prior[np.zeros(len(cells), np.int64)]])
    weights = np.append(counts, np.full(len(cells), strength))
    return both.pool(np.tile(np.arange(len(cells)), 2), len(cells), weights), strength


def _cumulative_strength(cells: Any, counts: np.ndarray) -> float:
    """The variance of cumulative shares within groups over that between them, by moments.

    Bin by bin, a shift between groups would drown in the noise of many bins, and be shrunk away.
    """
    strength = float(np.median(counts))
    cuts = _pool(cells, counts, strength).quantiles_at(_LEVELS)[0]
    below, noise = cells.cdf_at(cuts), 1 / np.maximum(counts, 1)
    for _ in range(5):
        weights = counts / (counts + strength)
        weights /= weights.sum()
        pool = weights @ below
        if (most := pool @ (1 - pool)) < 1e-12 or (noise == 1).all():
            return _STRONGEST
        # A cell pulls the pool towards itself, which hides a part of its gap.
        gaps = ((below - pool) ** 2).sum(axis=1) / most / (1 - weights)
        true_part = weights**2 @ (gaps - noise) / (weights**2 @ (1 - noise))
        strength = float(np.clip(1 / max(true_part, 1 / _STRONGEST) - 1, _WEAKEST, _STRONGEST))
    return strength


def _modal(cells: Any, counts: np.ndarray, strength: float | None) -> tuple[Any, float]:
    cells = cells.compact()
    shares = cells.dense()
    if strength is None:
        alphas = _dirichlet(cells, counts)
        strength = float(alphas.sum())
        prior = alphas / strength
    else:
        prior = np.average(shares, axis=0, weights=counts / (counts + strength))
    mixed = ModalArray.from_matrix(_mixed(shares, prior, counts, strength), cells.categories)
    return mixed.with_element(cells.dtype.element).with_order(cells.ordered), strength


def _dirichlet(cells: Any, counts: np.ndarray) -> np.ndarray:
    """The parameters of the likeliest Dirichlet-multinomial law of the effective counts."""
    from scipy.optimize import minimize
    from scipy.special import digamma, gammaln

    # Whole counts repeat, so each distinct one of a category is worked out once.
    records = np.round(cells.shares() * counts[ragged.row_of(cells.offsets)], 9)
    entries, repeats = np.unique(cells.codes + 1j * records, return_counts=True)
    codes, records = entries.real.astype(np.intp), entries.imag
    sizes, groups = np.unique(counts, return_counts=True)
    start = np.bincount(codes, repeats * records) + 1e-9
    start *= np.median(counts) / start.sum()

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        alphas = np.exp(logs)
        total, own = alphas.sum(), alphas[codes]
        value = groups @ (gammaln(sizes + total) - gammaln(total))
        value -= repeats @ (gammaln(records + own) - gammaln(own))
        slopes = groups @ (digamma(sizes + total) - digamma(total))
        slopes -= np.bincount(codes, repeats * (digamma(records + own) - digamma(own)))
        return value / len(counts), slopes * alphas / len(counts)

    bounds = [(np.log(_WEAKEST**2), np.log(_STRONGEST))] * len(start)
    options: Any = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 200}
    best = minimize(
        loss, np.log(start), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return np.exp(best.x)
