"""Intervals on intervals, by their centres and radii."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from pdsymbolic.analysis.regression.base import LinearModel
from pdsymbolic.analysis.regression.least_squares import least_squares, squared_error
from pdsymbolic.arrays import IntervalArray
from pdsymbolic.table import Column, Table
from pdsymbolic.table.bases import Basis, IntervalBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import average
from pdsymbolic.table.scatter import moments


class CenterRange(LinearModel):
    """Centres on centres, and radii on radii. Categories enter both."""

    parts: ClassVar[tuple[str, ...]] = ("center", "radius")
    predictors = targets = ("number", "interval")

    def _basis(self, column: Column) -> Basis:
        return IntervalBasis(0.5)

    def learn(self, coordinates: Coordinates) -> None:
        self.mean, covariance = moments(coordinates)
        centres = np.append(self.places, coordinates.offsets[-2])
        radii = centres + self.is_numeric[coordinates.owners[centres]]
        slopes = np.zeros((len(self.places), len(self.parts)))
        self._directions, self._constants = np.zeros((centres[-1], 2)), np.zeros(2)
        for part, used in enumerate([centres, radii][: len(self.parts)]):
            products = covariance[np.ix_(used, used)]
            slopes[:, part] = self._directions[used[:-1], part] = least_squares(products)
            self._constants[part] = self.mean[used] @ np.append(-slopes[:, part], 1)
        if len(self.parts) == 1:  # the range of the model over the box
            self._directions[radii[:-1], 1] = abs(slopes[:, 0]) * self.is_numeric[self.owners]
        products = covariance[np.ix_(centres, centres)]
        parts = slice(len(self.parts))
        self.centre_errors = squared_error(products, slopes[:, 0]), products[-1, -1]
        self.coefficients = self.in_own_units(slopes, self._constants[parts], [1, 0][parts])

    def _boxes(self, table: Table) -> np.ndarray:
        """Two rows, in units: the predicted centres and radii."""
        out = self.design(table).project(self._directions, np.zeros(len(self._directions)))
        out += self._constants[:, None]
        np.maximum(out[1], 0, out=out[1])
        return out

    def predict(self, table: Table) -> IntervalArray:
        middle, radius = self._boxes(table) * self.target.unit
        middle += self.target.origin
        element = self.target.cells.dtype.element
        return IntervalArray.from_numbers(middle - radius, middle + radius, element)

    def errors(self) -> tuple[float, float]:
        radii = np.diff(self.target.bounds())[:, 0] / 2
        misses = radii - self._boxes(Table(self.table.index, self.table.columns[:-1]))[1]
        error, within = (average(part**2, self.table.shares) / 3 for part in (misses, radii))
        return self.centre_errors[0] + error, self.centre_errors[1] + within


class Center(CenterRange):
    """Centres on centres."""

    parts = ("center",)
