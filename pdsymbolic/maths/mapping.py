"""Grids of edges under a function: where to split their bins, and which way each grid runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.memory import require_memory

#: The error allowed in a quantile, as a share of its bin's mapped width and of its bin's mass.
TOLERANCE = 0.004
_MOST_HALVINGS = 24
#: Those next to the ends show a function that turns once, wherever it does.
_PROBES = np.array([0, 1e-6, 0.25, 0.5, 0.75, 1 - 1e-6, 1])

Function = Callable[[np.ndarray], np.ndarray]


class MappedPieces(NamedTuple):
    """Parts of bins, in order: each one's bin, its share of it, its lower edge, its mapped ends."""

    bin: np.ndarray
    share: np.ndarray
    lower: np.ndarray
    start: np.ndarray
    end: np.ndarray


def probe(function: Function, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The function at a few rising places from each `lower` to its `upper`, a row a place."""
    points = lower + np.multiply.outer(_PROBES, upper - lower)
    points[-1] = upper
    return function(points.ravel()).reshape(points.shape)


def directions(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each column of probes rises anywhere, and whether it falls, beyond rounding."""
    with np.errstate(invalid="ignore"):
        steps, noise = np.diff(values, axis=0), 1e-14 * np.abs(values).max(axis=0)
    return (steps > noise).any(axis=0), (steps < -noise).any(axis=0)


def split_bins(function: Function, lower: np.ndarray, upper: np.ndarray) -> MappedPieces:
    """Halve bins until the function is nearly straight on each piece.

    Where it is not finite, or turns, the piece is not split and its `end` is NaN.
    """
    bins, places, done = np.arange(len(lower)), np.zeros(len(lower)), []
    for halvings in range(_MOST_HALVINGS + 1):
        require_memory(300 * len(bins), f"splitting {len(bins):,} bins", "use shared edges")
        values, share = probe(function, lower, upper), 0.5**halvings
        sound = np.isfinite(values).all(axis=0) & ~np.logical_and(*directions(values))
        values[:, ~sound] = np.nan
        rise = values[-1] - values[0]
        if not halvings:
            whole = np.abs(rise)
        error = np.abs(values - values[0] - np.multiply.outer(_PROBES, rise)).max(axis=0)
        allowed = TOLERANCE * np.minimum(whole[bins], np.abs(rise) / share)
        bent = (error > allowed + 1e-14 * np.abs(values[0])) & (halvings < _MOST_HALVINGS)
        shares = np.full(len(bins), share)
        done.append([part[~bent] for part in (places, bins, shares, lower, values[0], values[-1])])
        if not bent.any():
            break
        lower, upper, places, bins = lower[bent], upper[bent], places[bent], bins[bent]
        middle = lower + (upper - lower) / 2
        lower, upper = np.append(lower, middle), np.append(middle, upper)
        places, bins = np.append(places, places + share / 2), np.tile(bins, 2)
    places, *parts = map(np.concatenate, zip(*done, strict=True))
    order = np.lexsort([places, parts[0]])
    return MappedPieces(*(part[order] for part in parts))


def grid_directions(offsets: np.ndarray, pieces: MappedPieces) -> tuple[np.ndarray, np.ndarray]:
    """For grids that each have a run of pieces: whether each falls, and whether it is unusable."""
    ends = np.array([pieces.start, pieces.end])
    rises, falls = (ragged.any_in_row(offsets, flags) for flags in directions(ends))
    return falls & ~rises, (rises & falls) | ragged.any_in_row(offsets, np.isnan(pieces.end))
