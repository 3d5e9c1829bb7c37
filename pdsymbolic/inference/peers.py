"""The groups of rows among which a row is judged, and scores within each group."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pdsymbolic.maths import ragged
from pdsymbolic.stats.noise import SAMPLE
from pdsymbolic.stats.scores import (
    FEWEST_ROWS,
    UsualShares,
    UsualValues,
    classical_scores,
    without_heaps,
)

#: Rows of similar size are judged in strata of about so many rows, and in no more strata than so.
_ROWS_IN_A_STRATUM = 40
_MOST_STRATA = 12
#: The part of the rows that a heap counts as. Up to a third as many rows can stand out beside it.
_HEAP_OF_VALUES = 0.01
#: If rows' true shares vary by less than `_ALIKE`, a few with a new category or a gap are news.
_HEAP_OF_SHARES = 0.2
_ALIKE = 0.1


class Peers:
    """`groups` numbers each row's group from 0. Values have a row each, and NaN for none.

    A large group learns what is usual from rows at even steps along `order`. Where values are
    heaped, a row must stand out with the heaps and without them.
    """

    def __init__(self, groups: np.ndarray, order: np.ndarray) -> None:
        self.groups = groups
        self.sizes = np.bincount(groups)
        self._order = order[np.argsort(groups[order], kind="stable")]

    def of_similar_size(self, counts: np.ndarray | None) -> Peers:
        """Each group split by its rows' numbers of records."""
        if counts is None:
            return self
        strata = np.clip(self.sizes // _ROWS_IN_A_STRATUM, 1, _MOST_STRATA)[self.groups]
        ranks = pd.Series(counts).groupby(self.groups).rank().to_numpy() - 0.5
        stratum = (strata * ranks / self.sizes[self.groups]).astype(np.int64)
        return Peers(pd.factorize(self.groups * _MOST_STRATA + stratum)[0], self._order)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum over its group."""
        return np.bincount(self.groups, values)[self.groups]

    def medians(self, values: np.ndarray) -> np.ndarray:
        """For each row, the median of its group."""
        medians = pd.DataFrame(values).groupby(self.groups).median().to_numpy()
        return medians[self.groups].reshape(values.shape)

    def value_scores(
        self, values: np.ndarray, errors: np.ndarray | None = None, skewed: bool = True
    ) -> np.ndarray:
        """The signed scores of numbers that have these standard errors, or are exact."""
        scores = np.zeros(len(values) + 1)
        exact = errors is None
        errors = np.zeros(len(values)) if errors is None else errors
        for rows, sample in self._blocks(~np.isnan(values)):
            block = _taken(values, rows)
            known = _taken(values, sample)
            usual = UsualValues.learn(known, errors[sample], skewed)
            found = usual.scores(block, errors[rows], learnt=len(sample) == len(rows))
            if (thinned := without_heaps(known, _HEAP_OF_VALUES)) is not None:
                usual = UsualValues.learn(thinned, errors[sample], skewed)
                found = _nearer(found, usual.scores(block, errors[rows]))
                if exact:  # one value beside a heap must not be infinitely far
                    heaped = (np.isnan(thinned) != np.isnan(known)).any(axis=0)
                    found = np.where(heaped, _nearer(found, classical_scores(known, block)), found)
            scores[rows] = found
        return scores[:-1]

    def share_scores(
        self, shares: np.ndarray, counts: np.ndarray, slack: np.ndarray, least_spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The signed scores of a matrix of shares, and the usual shares that they are against.

        Each share is first moved towards the usual one by its row's `slack`.
        """
        scores, centres = np.zeros((2, len(shares) + 1, shares.shape[1]))
        for rows, sample in self._blocks(~np.isnan(shares[:, 0])):
            block = _taken(shares, rows)
            known = _taken(shares, sample)
            noise = counts[sample, None], least_spread[rows[0], None]
            usual = UsualShares.learn(known, *noise)
            nearest = np.clip(usual.centre, block - slack[rows, None], block + slack[rows, None])
            found = usual.scores(nearest, counts[rows, None])
            part = np.where(least_spread[rows[0], None] < _ALIKE, _HEAP_OF_SHARES, _HEAP_OF_VALUES)
            if (thinned := without_heaps(known, part)) is not None:
                off_the_heap = UsualShares.learn(thinned, *noise)
                found = _nearer(found, off_the_heap.scores(nearest, counts[rows, None]))
            scores[rows] = found
            centres[rows] = usual.centre
        return scores[:-1], centres[:-1]

    def _blocks(self, judged: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of the `judged` rows, a column for each group, and those to learn from.

        Groups of about one size share a matrix, which is padded with -1.
        """
        order = self._order[judged[self._order]]
        sizes = np.bincount(self.groups[order], minlength=len(self.sizes))
        starts = ragged.offsets_of(sizes)
        octaves = np.frexp(sizes)[1] * (sizes >= FEWEST_ROWS)
        for octave in np.unique(octaves[octaves > 0]):
            groups = np.flatnonzero(octaves == octave)
            steps = np.arange(sizes[groups].max())[:, None]
            places = np.minimum(starts[groups] + steps, len(order) - 1)
            rows = np.where(steps < sizes[groups], order[places], -1)
            yield rows, rows[:: -(-len(rows) // SAMPLE)]


def _nearer(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    return scores.clip(-abs(others), abs(others))


def _taken(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = values[rows]
    taken[rows < 0] = np.nan
    return taken
