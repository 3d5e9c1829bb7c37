"""A number on whole distributions: `y = a + Σ ∫ β(t) Q(t) dt`, with each β kept smooth.

β is continuous and piecewise linear: a constant, which is regression on the mean, plus a ramp for
each piece. The penalty is on the ramps' heights, so that the fit shrinks towards that regression.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pdsymbolic.analysis.regression.base import LinearModel, most_free_terms
from pdsymbolic.analysis.regression.least_squares import COLLINEAR, explained, whitening
from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.maths import quantile_basis
from pdsymbolic.maths.samples import at_most
from pdsymbolic.stats.noise import filled_counts, mean_variances, reliabilities
from pdsymbolic.table import Column, Table
from pdsymbolic.table.bases import Basis, IntervalBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal, ratio
from pdsymbolic.table.scatter import RowCloud, moments

#: The ends of β's pieces, finer in the tails; unless all cells share a few levels, as deciles do.
_TAIL = np.array([1 / 256, 1 / 64, 1 / 32])
_LEVELS = np.sort([*_TAIL, *np.linspace(0, 1, 17), *1 - _TAIL])
_MOST_EXACT = 32
#: Falling, so that of penalties that do equally well, the strongest is chosen.
_PENALTIES = np.logspace(3, -11, 29)
_VALIDATION_SAMPLE = 20_000
#: No mixture of predictors counts as more than this share noise, or its slope would be wild.
_MOST_NOISE = 0.8
#: The 95% point of chi-square on one degree of freedom.
_LIKELIHOOD_SLACK = 3.84


class RampBasis(Basis):
    """The mean, and the integral of the quantile function against each piece's centred ramp."""

    def __init__(self, column: Column) -> None:
        self.levels = np.array([0.0, 1.0])
        if column.kind == "histogram":
            exact = quantile_basis.exact_levels([column.cells.bins], _MOST_EXACT)
            self.levels = _LEVELS if exact is None else exact
        self.labels = range(len(self.levels))
        widths = np.diff(self.levels)
        ends = self.functions(self.levels)
        means, rises = (ends[1:] + ends[:-1]) / 2, np.diff(ends, axis=0) / math.sqrt(12)
        pieces = np.stack([means, rises], axis=1) * np.sqrt(widths)[:, None, None]
        self._from_pieces = pieces.reshape(-1, self.width)

    def functions(self, levels: np.ndarray) -> np.ndarray:
        """Levels by coordinates: the constant and the ramps."""
        starts = self.levels[:-1]
        widths = np.diff(self.levels)
        ramps = ((levels[:, None] - starts) / widths).clip(0, 1) - (1 - starts - widths / 2)
        return np.column_stack([np.ones(len(levels)), ramps])

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        pieces = quantile_basis.coordinates(column.take(rows).histograms().bins, self.levels)
        out[:, first : first + self.width] = pieces @ (self._from_pieces * (column.unit / unit))

    def noise(self, column: Column, weights: np.ndarray) -> np.ndarray | None:
        """The mean sampling covariance of the coordinates, in units, if they have counts.

        For L-statistics that is `∫∫ f(s) g(t) (min(s, t) - st) dQ(s) dQ(t) / n`.
        """
        if column.kind != "histogram" or (variances := mean_variances(column)) is None:
            return None
        counts: Any = filled_counts(column)
        pieces = quantile_basis.coordinates(column.histograms().bins, _LEVELS)[:, ::2]
        steps = np.diff(pieces / np.sqrt(np.diff(_LEVELS)), axis=1)
        products = (steps.T * weights / np.maximum(counts - 1, 1)) @ steps
        inner = _LEVELS[1:-1]
        bridge = np.minimum.outer(inner, inner) - np.outer(inner, inner)
        functions = self.functions(inner)
        found = functions.T @ (bridge * products) @ functions
        # Pieces miss some of the spread, and a lone record all of it.
        return found * ratio(weights @ variances / column.unit**2, found[0, 0])


class Functional(LinearModel):
    """Shapes and columns of shares are penalised; means and plain columns, only if they are many.

    It works on uncorrelated mixtures of the coordinates, of unit variance, on which the penalty
    acts one by one. Each has an `_aim`, its least-squares slope, and a `_stiffness`, by which the
    penalty is multiplied.
    """

    parts = ("mean",)
    targets = ("number",)
    penalises = True

    #: As a share of each penalised column's variance. `learn` chooses it, unless it is set.
    penalty: float | None = None
    #: The coordinates of each predictor that has counts, and their sampling covariance.
    _noise: Sequence[tuple[slice, np.ndarray]] = ()

    def _basis(self, column: Column) -> Basis:
        return IntervalBasis(0) if column.plain else RampBasis(column)

    def learn(self, coordinates: Coordinates) -> None:
        self.mean, rows = _few_rows(coordinates)
        self._mixtures, self._stiffness = self._uncorrelated(rows)
        self._aims = rows[:, -1] @ rows @ self._mixtures
        self._variance = rows[:, -1] @ rows[:, -1]
        if self.penalty is None:  # alone, leaving rows out now and then smooths far too little
            best = min(self.left_out_errors(_PENALTIES).argmin(), self._likelihood()[0].argmin())
            self.penalty = float(_PENALTIES[best])
        self._slopes = self._mixtures[:-1] @ (self._aims * self._kept(self.penalty))
        residuals = rows @ np.append(-self._slopes, 1)
        self.centre_errors = residuals @ residuals, self._variance
        self._report(self._slopes + (self._attenuation(rows) if self._noise else 0))

    def _uncorrelated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mixtures, as columns, and their stiffness."""
        owners = self.coordinates.owners
        penalised = ~np.array([column.plain for column in self.table.columns])[owners]
        penalised[self.places[self.is_numeric[self.owners]]] = False
        if np.count_nonzero(~penalised[:-1]) > most_free_terms(len(self.table)):
            penalised[:-1] = True
        free = np.flatnonzero(~penalised[:-1])
        whitened = whitening(rows[:, free].T @ rows[:, free])
        plain = np.zeros((len(owners), whitened.shape[1]))
        plain[free] = whitened
        sizes = self.coordinates.by_column(np.einsum("ij,ij->j", rows, rows) * penalised)
        gains = ratio(penalised, np.sqrt(sizes)[owners])
        scores = rows @ plain
        overlap = scores.T @ rows * gains
        _, lengths, axes = np.linalg.svd(rows * gains - scores @ overlap, full_matrices=False)
        real = lengths**2 > COLLINEAR
        axes = axes[real].T / lengths[real]
        mixtures = np.hstack([plain, gains[:, None] * axes - plain @ (overlap @ axes)])
        return mixtures, np.append(np.zeros(plain.shape[1]), lengths[real] ** -2)

    def _kept(self, penalties: Any) -> np.ndarray:
        """Penalties by mixtures: the share of the least-squares slope that is kept."""
        return 1 / (1 + np.multiply.outer(penalties, self._stiffness))

    def left_out_errors(self, penalties: np.ndarray) -> np.ndarray:
        """For each penalty, the mean squared error of rows left out one at a time.

        A row that alone settles a coefficient cannot be predicted, and is not counted.
        """
        coordinates = self.coordinates
        shares = or_equal(self.table.shares, len(self.table))
        if len(shares) > _VALIDATION_SAMPLE:
            rows = at_most(_VALIDATION_SAMPLE, np.arange(len(shares)))
            coordinates = coordinates.on(self.table.take(rows))
            shares = shares[rows]
        directions = np.column_stack([self._mixtures, np.eye(coordinates.width)[-1]])
        places = coordinates.project(directions, self.mean)
        scores = places[:-1]
        target = places[-1]
        kept = self._kept(np.append(penalties, 1e100))
        slack = 1 - shares * (1 + kept @ scores**2)  # one less the leverage
        counted = shares * (slack[-1] > 1e-8)
        misses = ratio(target - (kept * self._aims) @ scores, slack)[:-1]
        return misses**2 @ counted / counted.sum() if counted.any() else penalties * np.nan

    def denoised(self) -> Self:
        """Rows weigh by their reliability, or the few smallest would set the whole correction."""
        given = self.table.columns[:-1]
        if len(given) > most_free_terms(len(self.table)):
            return self
        weights = reliabilities(replace(self.table, columns=given))
        weights *= or_equal(self.table.shares, len(weights))
        bases: Any = self.coordinates.bases
        other = copy.copy(self)
        other._noise = [
            (slice(*self.coordinates.offsets[j : j + 2]), noise)
            for j, column in enumerate(given)
            if not column.plain
            if (noise := bases[j].noise(column, weights / weights.sum())) is not None
            and noise.any()
        ]
        if not other._noise:
            return self
        other.table = replace(self.table, weights=weights)
        other.coordinates = self.coordinates.on(other.table)
        other.learn(other.coordinates)
        return other

    def _attenuation(self, rows: np.ndarray) -> np.ndarray:
        """What sampling noise takes from the slopes, by the method of moments (Fuller, 1987).

        It is restored along a straight β, and in proportion for shares: finer noise is ill known.
        """
        from scipy.linalg import block_diag

        slopes = np.split(self._slopes, self.coordinates.offsets[1:-2])
        blocks = []
        for column, basis, part in zip(
            self.table.columns, self.coordinates.bases, slopes, strict=False
        ):
            if isinstance(basis, RampBasis):
                blocks.append(block_diag(1.0, np.diff(basis.levels)[:, None]))
            else:
                blocks.append(np.eye(len(part)) if column.plain else part[:, None])
        directions = block_diag(*blocks)
        scores = rows[:, :-1] @ directions
        mixtures = directions @ whitening(scores.T @ scores)
        noise = sum(mixtures[part].T @ block @ mixtures[part] for part, block in self._noise)
        shares, axes = np.linalg.eigh(noise)
        shares = shares.clip(0, _MOST_NOISE)
        mixtures = mixtures @ axes
        aims = (rows[:, :-1] @ self._slopes) @ rows[:, :-1] @ mixtures
        # Noise would leave residuals. A target that has fewer follows the records, not the truth.
        residual = self.centre_errors[0]
        pulls = np.sqrt(shares) * aims
        needed = np.linalg.eigvalsh(np.diag(shares * residual) + np.outer(pulls, pulls))
        shares *= min(1.0, float(ratio(residual, needed.max(initial=0))))
        return mixtures @ (aims * shares / (1 - shares))

    def _likelihood(self) -> tuple[np.ndarray, np.ndarray]:
        """A penalty is a normal prior on the slopes: each one's REML deviance, and its variance."""
        shares = or_equal(self.table.shares, len(self.table))
        stiff = self._stiffness > 0
        freedom = max(1 / (shares @ shares) - 1 - np.count_nonzero(~stiff), 1)
        kept = self._kept(_PENALTIES)
        errors = np.maximum(self._variance - kept @ self._aims**2, COLLINEAR * self._variance)
        determinants = np.log1p(1 / np.outer(_PENALTIES, self._stiffness[stiff])).sum(axis=1)
        return freedom * np.log(errors + 1e-300) + determinants, errors / (freedom * _PENALTIES)

    @cached_property
    def _bias_errors(self) -> np.ndarray:
        """How much of each mixture's true slope the penalty may hide (Wahba, 1983).

        It takes the widest prior that is not rejected, lest a flat fit get a band of no width.
        """
        deviances, priors = self._likelihood()
        prior = priors[deviances <= deviances.min() + _LIKELIHOOD_SLACK][-1]
        return (1 - self._kept(self.penalty)) * np.sqrt(ratio(prior, self._stiffness))

    def refitted(self, coordinates: Coordinates, rng: np.random.Generator) -> Self:
        other = super().refitted(coordinates, rng)
        other._report(other._effects + self._mixtures[:-1] @ rng.normal(0, self._bias_errors))
        return other

    def r2_cv(self) -> float:
        (error,) = self.left_out_errors(np.array([self.penalty]))
        return math.nan if math.isnan(error) else explained(error, self.centre_errors[1])

    def _report(self, effects: np.ndarray) -> None:
        """Turn slopes on the coordinates into coefficients and curves."""
        self._effects = effects
        constant = self.mean @ np.append(-effects, 1)
        self.coefficients = self.in_own_units(effects[self.places, None], [constant], 1)
        coordinates = self.coordinates
        ramps = {j: b for j, b in enumerate(coordinates.bases) if isinstance(b, RampBasis)}
        knots = [np.arange(101) / 100, *(basis.levels.round(12) for basis in ramps.values())]
        self.levels = np.unique(np.concatenate(knots))
        self.curve_terms = np.searchsorted(self.owners, list(ramps))
        self.curves = np.empty((len(self.levels), len(ramps)))
        for curve, (j, basis) in zip(self.curves.T, ramps.items(), strict=True):
            heights = effects[coordinates.offsets[j] : coordinates.offsets[j + 1]]
            curve[:] = basis.functions(self.levels) @ heights / coordinates.units[j]
        self.curves *= self.target.unit

    def predict(self, table: Table) -> Any:
        places = self.design(table).project(self._slopes[:, None], self.mean[:-1])[0]
        numbers = (places + self.mean[-1]) * self.target.unit + self.target.origin
        return from_numbers(numbers, self.target.cells.dtype.element)


def _few_rows(coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and as few rows as there can be whose products are the covariance."""
    if coordinates.width > len(coordinates):
        cloud = RowCloud(coordinates)
        return cloud.mean, cloud._rows
    mean, covariance = moments(coordinates)
    return mean, whitening(covariance).T @ covariance
