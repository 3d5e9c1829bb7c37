"""Whether a cluster is parted from its nearest neighbour by a valley, or is a slice of a continuum.

The rows of the two lie along the line through their centres, at 0 and 1. There is a valley if
significantly fewer lie about the middle than about the emptier centre. A measure may bend a
continuum, whose rows then pile up at the ends of a chord, so the cells' own quantiles must show a
valley too.
"""

from __future__ import annotations

import numpy as np

from pdsymbolic.cluster.separation import RIDGE
from pdsymbolic.maths import eigen, ragged
from pdsymbolic.stats.smooth import smooth_basis
from pdsymbolic.table import Column, Table

_LEVEL = 0.05
#: The middle must be this much emptier than a centre, as between normal laws 3.3 deviations apart.
_DEPTH = 0.72
_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_AXES_OF_CATEGORIES = 8


class Valleys:
    """Tests partitions of some weighted rows. `table` has their cells, if there are any."""

    def __init__(self, table: Table | None, weights: np.ndarray) -> None:
        self._weights = weights
        self._traits = [] if table is None else list(map(_straight_traits, table.columns))

    def separated(self, points: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
        """For each cluster, whether there is a valley between it and the nearest other one."""
        masses = np.bincount(labels, self._weights, k)
        found = np.zeros(k, bool)
        filled = np.flatnonzero(masses)
        sums = ragged.group_matrix(labels, k, self._weights) @ points
        centres = sums[filled] / masses[filled, None]
        squares = np.sum((centres[:, None] - centres) ** 2, axis=2)
        np.fill_diagonal(squares, np.inf)
        for one, other in enumerate(squares.argmin(axis=1)):
            if not 0 < squares[one, other] < np.inf:
                continue
            rows = np.flatnonzero((labels == filled[one]) | (labels == filled[other]))
            weights = self._weights[rows] / self._weights[rows].max()
            weights *= weights.sum() / (weights @ weights)  # Kish's effective number of rows
            along = (points[rows] - centres[one]) @ (centres[other] - centres[one])
            if _has_valley(along / squares[one, other], weights, _DEPTH):
                found[filled[one]] = self._confirmed(rows, labels[rows] == filled[other], weights)
        return found

    def _confirmed(self, rows: np.ndarray, second: np.ndarray, weights: np.ndarray) -> bool:
        """Whether the straight traits have a valley, along Fisher's discriminant of the two."""
        if not self._traits:
            return True
        shares = weights / weights.sum()
        traits = np.hstack([_standardised(column[rows], shares) for column in self._traits])
        scores = _held_out_scores(traits, second - shares @ second, shares)
        start = float(np.average(scores, weights=shares * ~second))
        end = float(np.average(scores, weights=shares * second))
        return end > start and _has_valley((scores - start) / (end - start), weights, 1.0)


def _held_out_scores(traits: np.ndarray, sides: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's place on the discriminant of the others: a ridge regression of the centred sides.

    Among few rows of many traits, a line that was fitted to a row would push it out of the middle.
    """
    scatter = (traits.T * shares) @ traits + RIDGE * np.eye(traits.shape[1])
    solved = np.linalg.solve(scatter, traits.T)
    leverages = shares * np.einsum("ij,ji->i", traits, solved)
    return (traits @ solved.dot(shares * sides) - leverages * sides) / (1 - leverages)


def _has_valley(places: np.ndarray, weights: np.ndarray, depth: float) -> bool:
    """A binomial test of the rows about 0.5 against `depth` times those about 0, or about 1."""
    from scipy.special import betainc

    first, middle, last = (weights[abs(places - at) < 0.25].sum() for at in (0, 0.5, 1))
    emptier = min(first, last)
    return bool(emptier > 0 and betainc(emptier, middle + 1, 1 / (1 + depth)) < _LEVEL)


def _straight_traits(column: Column) -> np.ndarray:
    """Quantiles, or the leading axes of the categories; for a missing cell, the average."""
    present = column.present
    if not present.any():
        return np.zeros((len(present), 1))
    if column.is_numeric:
        traits = column.histograms().quantiles_at(_QUANTILES)
    else:
        traits = smooth_basis(column).matrix(column)
    traits = np.where(present[:, None], traits - traits[present].mean(axis=0), 0.0)
    if column.is_numeric:
        return traits
    return traits @ eigen.principal_directions(traits, _AXES_OF_CATEGORIES)


def _standardised(traits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    traits = traits - traits[0]  # so that equal rows leave no rounding to be magnified
    traits -= shares @ traits
    return traits / (np.sqrt(shares @ np.sum(traits**2, axis=1)) or 1.0)
