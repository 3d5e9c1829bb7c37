"""A number on whole distributions: `y = a + Σ ∫ β(t) Q(t) dt`, with each β kept smooth.

β is continuous and piecewise linear: a constant, which is regression on the mean, plus a ramp for
each piece. The penalty is on the ramps' heights, so that the fit shrinks towards that regression.
"""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from pdsymbolic.analysis.regression.base import LinearModel
from pdsymbolic.analysis.regression.least_squares import (
    COLLINEAR,
    explained,
    squared_error,
    whitening,
)
from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.maths import quantile_basis
from pdsymbolic.maths.samples import at_most
from pdsymbolic.table import Column, Table
from pdsymbolic.table.bases import Basis, IntervalBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal, ratio
from pdsymbolic.table.scatter import moments

#: The ends of β's pieces, finer in the tails; unless all cells share a few levels, as deciles do.
_TAIL = np.array([1 / 256, 1 / 64, 1 / 32])
_LEVELS, _MOST_EXACT = np.sort([*_TAIL, *np.linspace(0, 1, 17), *1 - _TAIL]), 32
#: Falling, so that of penalties that do equally well, the strongest is chosen.
_PENALTIES = np.logspace(3, -11, 29)
_VALIDATION_SAMPLE = 20_000
#: A smoother fit is nearly as good within this share of R², and this multiple of the squared error.
_LOST_R2, _MORE_ERROR = 0.02, 4.0


class RampBasis(Basis):
    """The mean, and the integral of the quantile function against each piece's centred ramp."""

    def __init__(self, column: Column) -> None:
        self.levels = np.array([0.0, 1.0])
        if column.kind == "histogram":
            exact = quantile_basis.exact_levels([column.cells.bins], _MOST_EXACT)
            self.levels = _LEVELS if exact is None else exact
        self.labels, widths = range(len(self.levels)), np.diff(self.levels)
        ends = self.functions(self.levels)
        means, rises = (ends[1:] + ends[:-1]) / 2, np.diff(ends, axis=0) / math.sqrt(12)
        pieces = np.stack([means, rises], axis=1) * np.sqrt(widths)[:, None, None]
        self._from_pieces = pieces.reshape(-1, self.width)

    def functions(self, levels: np.ndarray) -> np.ndarray:
        """Levels by coordinates: the constant and the ramps."""
        starts, widths = self.levels[:-1], np.diff(self.levels)
        ramps = ((levels[:, None] - starts) / widths).clip(0, 1) - (1 - starts - widths / 2)
        return np.column_stack([np.ones(len(levels)), ramps])

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        pieces = quantile_basis.coordinates(column.take(rows).histograms().bins, self.levels)
        out[:, first : first + self.width] = pieces @ (self._from_pieces * (column.unit / unit))


class Functional(LinearModel):
    """Means and plain columns are not penalised. Shapes, and columns of shares, are."""

    parts = ("mean",)
    targets = ("number",)
    penalises = True

    #: As a share of each penalised column's variance. `learn` chooses it, unless it is set.
    penalty: float | None = None

    def _basis(self, column: Column) -> Basis:
        return IntervalBasis(0) if column.plain else RampBasis(column)

    def learn(self, coordinates: Coordinates) -> None:
        self.mean, self._covariance = moments(coordinates)
        self._mixtures, self._roots = self._uncorrelated()
        self._aims = self._covariance[-1] @ self._mixtures
        if self.penalty is None:
            self.penalty = float(_PENALTIES[self.left_out_errors(_PENALTIES).argmin()])
        self._slopes = slopes = self._mixtures[:-1] @ (self._aims * self._kept(self.penalty))
        self.centre_errors = squared_error(self._covariance, slopes), self._covariance[-1, -1]
        constant = self.mean @ np.append(-slopes, 1)
        self.coefficients = self.in_own_units(slopes[self.places, None], [constant], 1)
        self._trace_curves()

    def _uncorrelated(self) -> tuple[np.ndarray, np.ndarray]:
        """Uncorrelated mixtures of the coordinates, of unit variance, on which the penalty acts
        one by one; and the penalty that halves each one's slope, which is infinite for some."""
        covariance, owners = self._covariance, self.coordinates.owners
        penalised = ~np.array([column.plain for column in self.table.columns])[owners]
        penalised[self.places[self.is_numeric[self.owners]]] = False
        free = np.flatnonzero(~penalised[:-1])
        plain = np.eye(len(owners))[:, free] @ whitening(covariance[np.ix_(free, free)])
        sizes = self.coordinates.by_column(covariance.diagonal() * penalised)
        rest = np.diag(ratio(1.0, np.sqrt(sizes))[owners])[:, penalised]
        rest -= plain @ (plain.T @ covariance @ rest)
        roots, vectors = np.linalg.eigh(rest.T @ covariance @ rest)
        real = roots > COLLINEAR
        mixtures = np.hstack([plain, rest @ vectors[:, real] / np.sqrt(roots[real])])
        return mixtures, np.append(np.full(plain.shape[1], np.inf), roots[real])

    def _kept(self, penalties: Any) -> np.ndarray:
        """Penalties by mixtures: the share of the least-squares slope that is kept."""
        return 1 / (1 + np.divide.outer(penalties, self._roots))

    def left_out_errors(self, penalties: np.ndarray) -> np.ndarray:
        """For each penalty, the mean squared error of rows left out one at a time.

        A row that alone settles a coefficient cannot be predicted, and is not counted.
        """
        coordinates, shares = self.coordinates, or_equal(self.table.shares, len(self.table))
        if len(shares) > _VALIDATION_SAMPLE:
            rows = at_most(_VALIDATION_SAMPLE, np.arange(len(shares)))
            coordinates, shares = coordinates.on(self.table.take(rows)), shares[rows]
        directions = np.column_stack([self._mixtures, np.eye(coordinates.width)[-1]])
        places = coordinates.project(directions, self.mean)
        scores, target = places[:-1], places[-1]
        kept = self._kept(np.append(penalties, 1e100))
        slack = 1 - shares * (1 + kept @ scores**2)  # one less the leverage
        counted = shares * (slack[-1] > 1e-8)
        misses = ratio(target - (kept * self._aims) @ scores, slack)[:-1]
        return misses**2 @ counted / counted.sum() if counted.any() else penalties * np.nan

    def smoothed(self) -> Functional:
        """The fit of the strongest penalty that predicts nearly as well, or else this one.

        Quantiles move together, so the last gains in R² come from swings of β that nearly cancel.
        """
        own = self.penalty or 0.0
        penalties = np.append(_PENALTIES[own < _PENALTIES], own)
        errors = self.left_out_errors(penalties)
        lost = _LOST_R2 * (self.centre_errors[1] - errors[-1])
        good = np.flatnonzero(errors[:-1] <= min(errors[-1] + lost, _MORE_ERROR * errors[-1]))
        if not len(good):
            return self
        smoother = copy.copy(self)
        smoother.penalty = float(penalties[good[0]])
        smoother.learn(self.coordinates)
        return smoother

    def r2_cv(self) -> float:
        (error,) = self.left_out_errors(np.array([self.penalty]))
        return math.nan if math.isnan(error) else explained(error, self.centre_errors[1])

    def _trace_curves(self) -> None:
        coordinates = self.coordinates
        ramps = {j: b for j, b in enumerate(coordinates.bases) if isinstance(b, RampBasis)}
        knots = [np.arange(101) / 100, *(basis.levels.round(12) for basis in ramps.values())]
        self.levels = np.unique(np.concatenate(knots))
        self.curve_terms = np.searchsorted(self.owners, list(ramps))
        self.curves = np.empty((len(self.levels), len(ramps)))
        for curve, (j, basis) in zip(self.curves.T, ramps.items(), strict=True):
            heights = self._slopes[coordinates.offsets[j] : coordinates.offsets[j + 1]]
            curve[:] = basis.functions(self.levels) @ heights / coordinates.units[j]
        self.curves *= self.target.unit

    def predict(self, table: Table) -> Any:
        places = self.design(table).project(self._slopes[:, None], self.mean[:-1])[0]
        numbers = (places + self.mean[-1]) * self.target.unit + self.target.origin
        return from_numbers(numbers, self.target.cells.dtype.element)
