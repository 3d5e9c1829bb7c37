"""The sizes of groups, with the records that have no value."""

from __future__ import annotations

import numpy as np

from pdsymbolic.arrays.tally import Tally
from pdsymbolic.stats.scores import FEWEST_ROWS, MEDIAN_SQUARE, cohens_h

#: Fewer records with a value say little about what those without one weigh.
_FEWEST_RECORDS = 30


def record_weights(tally: Tally) -> np.ndarray:
    """The weight of one effective record; NaN for a cell of none."""
    return tally.weight / np.where(tally.weight > 0, tally.effective_count(), np.nan)


def group_counts(tally: Tally, usual_weight: np.ndarray | float | None = None) -> np.ndarray:
    """The effective count of each whole group, if records with no value weigh like the others.

    Where the others are few, a record weighs at least `usual_weight`: by default, the column's.
    """
    weights = record_weights(tally)
    if usual_weight is None:
        known = weights > 0
        usual_weight = np.average(weights[known], weights=tally.count[known]) if known.any() else 1
    weights = np.where(tally.count >= _FEWEST_RECORDS, weights, np.fmax(weights, usual_weight))
    return (tally.weight + tally.missing) / weights


def overdispersion(here: np.ndarray, there: np.ndarray, n: np.ndarray, m: np.ndarray) -> float:
    """By what factor the changes in these shares vary more than binomial ones would.

    Medians keep a change in every pair, or in a minority, from counting as noise.
    """
    if len(here) < FEWEST_ROWS:
        return 1.0
    changes = cohens_h(here, there)
    squares = (changes - np.median(changes)) ** 2 / (1 / n + 1 / m)
    return max(float(np.median(squares)) / MEDIAN_SQUARE, 1.0)
