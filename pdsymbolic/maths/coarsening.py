"""Fewer bins for histograms that have very many, with the same mean and range."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths import ragged


def coarsen(
    offsets: np.ndarray, lower: np.ndarray, upper: np.ndarray, probs: np.ndarray, pieces: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Offsets, edges and masses of rows whose bins are joined into about `pieces` runs each.

    A run becomes two bins that meet at its mean, with the masses that keep that mean.
    A row with 0 `pieces` is left as it is.
    """
    rows, filled = ragged.row_of(offsets), offsets[1:] > offsets[:-1]

    def shares_of(values: np.ndarray) -> np.ndarray:
        totals = np.bincount(rows, values)[rows]
        return values / np.where(totals > 0, totals, 1.0)

    # Runs are short where there is much mass, much width for their place, or much squared error.
    widths, reach = upper - lower, upper - lower[offsets[rows]]
    error = np.cbrt(probs * shares_of(widths) ** 2)
    need = 0.5 * probs + 0.3 * shares_of(widths / np.where(reach > 0, reach, 1.0))
    need += 0.2 * shares_of(error)
    steps = np.where(pieces[rows] > 0, need * pieces[rows], 1.0)
    starts = np.diff(np.floor(np.cumsum(steps) - steps), prepend=-1) > 0
    starts |= (steps >= 1) | np.roll(steps >= 1, 1)  # a large point mass or gap stands alone
    starts[offsets[:-1][filled]] = True
    firsts, runs = np.flatnonzero(starts), np.cumsum(starts) - 1
    sizes = np.diff(firsts, append=len(probs))
    low, high, mass = lower[firsts], upper[firsts + sizes - 1], np.add.reduceat(probs, firsts)
    moment = np.add.reduceat(probs * ((lower - low[runs]) + (upper - low[runs])) / 2, firsts)
    split = (sizes > 1) & (mass > 0) & (high > low)
    place = np.divide(moment, mass * (high - low), out=np.ones(len(low)), where=split).clip(0, 1)
    middle = np.where(split, np.minimum(low + place * (high - low), high), high)
    # Each run offers three edges and two masses. Only a row's first run needs its lower edge.
    always, leading = np.ones(len(low), bool), np.isin(firsts, offsets)
    edges = np.column_stack([low, middle, high])[np.column_stack([leading, split, always])]
    masses = np.column_stack([mass * (1 - place), mass * place])[np.column_stack([split, always])]
    counts = np.bincount(rows[firsts], 1 + split, len(filled)).astype(np.int64)
    return ragged.offsets_of(counts), edges, masses
