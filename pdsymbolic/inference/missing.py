"""The sizes of groups, with the records that have no value."""

from __future__ import annotations

import numpy as np

from pdsymbolic.arrays.tally import Tally


def record_weights(tally: Tally) -> np.ndarray:
    """The weight of one effective record; NaN for a cell of none."""
    return tally.squares / np.where(tally.weight > 0, tally.weight, np.nan)


def group_counts(tally: Tally) -> np.ndarray:
    """The effective count of each whole group, if records with no value weigh like the others."""
    return (tally.weight + tally.missing) / record_weights(tally)
