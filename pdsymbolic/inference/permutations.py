"""Seeded permutations, in batches that threads can share, and the p-values that they give."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.lanes import LANES
from pdsymbolic.runtime.threads import run_tasks, spans

#: Statistics lie between -1 and 1, and those this close differ only by rounding.
_TIE = 1e-11


class Permutations:
    """The same `count` orders of some rows on every use, each row staying in its stratum.

    `rows` lists the rows by what they hold, so that a shuffled table gets the same exchanges.
    """

    def __init__(
        self, count: int, rows: np.ndarray, strata: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.count = check_count("permutations", count)
        self._seed = int(rng.integers(1 << 62))
        self._rows = rows
        self._strata = strata.astype(np.min_scalar_type(strata.max()))  # small ones sort quickly
        self._places = self._by_stratum(rows)

    def _by_stratum(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(self._strata[rows], kind="stable")] if self._strata.any() else rows

    def _order(self, number: int) -> np.ndarray:
        """Number 0 leaves the rows as they are."""
        order = np.arange(len(self._rows))
        if number:
            shuffled = np.random.default_rng([self._seed, number]).permutation(self._rows)
            order[self._places] = self._by_stratum(shuffled)
        return order

    def apply(self, statistics: Callable[[list[np.ndarray]], np.ndarray]) -> np.ndarray:
        """A line for the rows as they are, and one for each order; at most `LANES` to a call."""

        def work(span: tuple[int, int]) -> np.ndarray:
            return statistics([self._order(number) for number in range(*span)])

        return np.concatenate(
            run_tasks(work, spans(self.count + 1, LANES), None, None, "permuting")
        )


def outwards(distances: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """The rows by their distance from the centre; those equally far in the order of `ties`."""
    keys = (distances / (distances.max() or 1)).round(9)
    return ties[np.argsort(keys[ties], kind="stable")]


def p_values(statistics: np.ndarray) -> np.ndarray:
    """The share of the lines, the first included, that reach the first."""
    return np.mean(statistics >= statistics[0] - _TIE, axis=0)
