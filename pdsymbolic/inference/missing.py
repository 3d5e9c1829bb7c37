"""The sizes of groups, with the records that have no value."""

from __future__ import annotations

import numpy as np

from pdsymbolic.arrays.tally import Tally

#: The weight of a table's usual record counts as so many of a cell's own.
_USUAL_RECORDS = 5


def record_weights(tally: Tally) -> np.ndarray:
    """The weight of one effective record; NaN for a cell of none."""
    return tally.squares / np.where(tally.weight > 0, tally.weight, np.nan)


def group_counts(tally: Tally) -> np.ndarray:
    """The effective count of each whole group, if records with no value weigh like the others."""
    return (tally.weight + tally.missing) / record_weights(tally)


def cautious_group_counts(tally: Tally) -> np.ndarray:
    """The same, but a few light records do not make a heavy one with no value count as many."""
    own = record_weights(tally)
    if not (known := (own > 0) & (tally.count > 0)).any():
        return group_counts(tally)
    usual = np.exp(np.average(np.log(own[known]), weights=tally.count[known]))
    own = np.where(tally.weight == 0, usual, own)
    doubt = _USUAL_RECORDS / (np.nan_to_num(tally.count) + _USUAL_RECORDS)
    return (tally.weight + tally.missing) / (own * np.maximum(usual / own, 1) ** doubt)
