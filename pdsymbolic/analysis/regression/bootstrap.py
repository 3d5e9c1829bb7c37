"""How far the coefficients would move with other rows: Rubin's bootstrap, which reweighs them.

Unlike drawing rows, it never loses a rare category, so every refit has every coefficient.
"""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from pdsymbolic.analysis.regression.base import LinearModel
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.memory import fits, require_memory
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal

_WORTH_THREADS = 50_000  # coordinates in all


class _StoredCoordinates(Coordinates):
    """Made once, for many passes."""

    def __init__(self, source: Coordinates) -> None:
        vars(self).update(vars(source))
        self._rows = source.matrix("use fewer rows")

    def block(self, start: int, stop: int, out: np.ndarray | None = None) -> np.ndarray:
        return self._rows[start:stop].copy("K")

    def matrix(self, remedy: str) -> np.ndarray:
        return self.block(0, len(self))


def percentile_bounds(
    model: LinearModel, field: str, level: float, count: int, seed: int | np.random.Generator | None
) -> np.ndarray:
    """The lower and the upper bounds of the model's "coefficients" or "curves"."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does; got {level!r}")
    count = check_count("n_resamples", count)
    rows = len(model.table)
    terms = len(model.places)
    if rows <= terms + 2:
        raise ValueError(
            f"{rows} rows are too few to judge {terms + 1} coefficients; use fewer predictors"
        )
    size = 16 * count * getattr(model, field).size
    require_memory(size, f"keeping {count:,} refits", "lower n_resamples")
    coordinates = model.coordinates
    shares = or_equal(model.table.shares, rows)
    if fits(16 * rows * coordinates.width):
        coordinates = _StoredCoordinates(coordinates)
    # Rubin's weights have shape 1. This gives a mean the variance that its residuals' degrees of
    # freedom call for, without which intervals from few rows are too short.
    shape = (rows - terms - 2) / rows

    def refit(stream: int) -> np.ndarray:
        rng = np.random.default_rng(stream)
        weights = shares * np.maximum(rng.gamma(shape, size=rows), 1e-6)
        reweighted = copy.copy(coordinates)
        reweighted.table = replace(model.table, weights=weights)
        return getattr(model.refitted(reweighted, rng), field)

    streams = np.random.default_rng(seed).integers(2**63, size=count).tolist()
    threads = None if rows * coordinates.width > _WORTH_THREADS else 1
    refits = run_tasks(refit, streams, threads, progress=None, label="refitting")
    # numpy's default rule would make a 95% interval of 100 refits cover 93%.
    return np.quantile(refits, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
