"""Histograms on histograms, after Irpino and Verde: means on means, and shapes on shapes."""

from __future__ import annotations

import numpy as np

from pdsymbolic.analysis.covariance import shape_products
from pdsymbolic.analysis.regression.base import LinearModel
from pdsymbolic.analysis.regression.least_squares import least_squares, squared_error
from pdsymbolic.arrays import HistogramArray
from pdsymbolic.maths import knots, ragged
from pdsymbolic.table import Table
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal
from pdsymbolic.table.scatter import moments

_MOST_STAND_IN_BINS = 256


class TwoComponent(LinearModel):
    """Numbers and categories have no shape, so they move the mean only."""

    parts = ("mean", "shape")

    def learn(self, coordinates: Coordinates) -> None:
        self.mean, covariance = moments(coordinates)
        self._slopes = np.zeros((len(self.places), 2))
        self._slopes[:, 0] = slopes = least_squares(covariance)
        self.centre_errors = squared_error(covariance, slopes), covariance[-1, -1]
        numeric = tuple(column for column in self.table.columns if column.is_numeric)
        shapes = shape_products(Table(self.table.index, numeric, coordinates.table.weights))
        self._slopes[self.is_numeric[self.owners], 1] = factors = least_squares(shapes, True)
        self._shape_errors = squared_error(shapes, factors), shapes[-1, -1]
        constants = [self.mean @ np.append(-slopes, 1), 0.0]
        self.coefficients = self.in_own_units(self._slopes, constants, [1, 0])

    def errors(self) -> tuple[float, float]:
        error, total = np.add(self.centre_errors, self._shape_errors)
        return error, total

    def predict(self, table: Table) -> HistogramArray:
        """Add up a point mass at the predicted mean and the predictors' centred shapes."""
        if not (rows := len(table)):
            return HistogramArray.from_cells([])
        places = self.design(table).project(self._slopes[:, :1], self.mean[:-1])[0] + self.mean[-1]
        shaped = self._slopes[:, 1] > 0
        shapes = []
        factors = self._slopes[shaped, 1]
        for j, factor in zip(self.owners[shaped], factors, strict=True):
            cells = table.columns[j].histograms()
            if (gaps := cells.isna()).any():
                cells = HistogramArray._concat_same_type([cells, self._stand_in(j)])
                cells = cells[np.where(gaps, rows, np.arange(rows))]
            places -= factor * cells.cell_mean()
            shapes.append(cells)
        points = HistogramArray.from_rows(
            ragged.even_offsets(rows, 1), places.repeat(2), np.ones(rows)
        )
        terms = HistogramArray._concat_same_type([points, *shapes])
        total = knots.add_up(
            knots.quantile_knots(terms.bins, 0.0),
            np.tile(np.arange(rows), 1 + len(shapes)),
            rows,
            np.repeat([1.0, *factors], rows) * self.target.unit,
            knots.LEVEL_TOLERANCE,
        )
        return HistogramArray.from_knots(total, quantiles=True, origin=self.target.origin)

    def _stand_in(self, j: int) -> HistogramArray:
        """A predictor's barycentre, coarsened, for every row that lacks it."""
        weights = or_equal(self.table.shares, len(self.table))
        cells = self.table.columns[j].histograms()
        cell = cells.barycenter(np.zeros(len(weights), np.int64), 1, weights)
        if len(cell.shares()) <= _MOST_STAND_IN_BINS:
            return cell
        edges = cell.quantiles_at(np.linspace(0, 1, _MOST_STAND_IN_BINS + 1))[0]
        return HistogramArray.on_grid(edges, np.ones((1, _MOST_STAND_IN_BINS)))
