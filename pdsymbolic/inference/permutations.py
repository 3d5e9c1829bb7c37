"""Seeded permutations, in batches that threads can share, and the p-values that they give."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.lanes import LANES
from pdsymbolic.runtime.threads import run_tasks, spans

#: Statistics this close, beside their greatest possible value, differ only by rounding.
_TIE = 1e-11


class Permutations:
    """The same `count` orders of some rows on every use, each row staying in its stratum."""

    def __init__(
        self, count: int, strata: np.ndarray, random_state: int | np.random.Generator | None
    ) -> None:
        self.count = check_count("permutations", count)
        self._seed = int(np.random.default_rng(random_state).integers(1 << 62))
        self._grouped = np.argsort(strata, kind="stable")
        self._strata = strata.astype(np.min_scalar_type(strata.max()))  # small ones sort quickly

    def _order(self, number: int) -> np.ndarray:
        """Number 0 leaves the rows as they are."""
        if not number:
            return np.arange(len(self._strata))
        order = np.random.default_rng([self._seed, number]).permutation(len(self._strata))
        if self._strata[self._grouped[-1]]:
            order[self._grouped] = order[np.argsort(self._strata[order], kind="stable")]
        return order

    def apply(self, statistics: Callable[[list[np.ndarray]], np.ndarray]) -> np.ndarray:
        """A line for the rows as they are, and one for each order; at most `LANES` to a call."""

        def work(span: tuple[int, int]) -> np.ndarray:
            return statistics([self._order(number) for number in range(*span)])

        return np.concatenate(
            run_tasks(work, spans(self.count + 1, LANES), None, None, "permuting")
        )


def p_values(statistics: np.ndarray, greatest: np.ndarray | float) -> np.ndarray:
    """The share of the lines, the first included, that reach the first."""
    return np.mean(statistics >= statistics[0] - _TIE * greatest, axis=0)
