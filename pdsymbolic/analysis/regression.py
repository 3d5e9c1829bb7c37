"""Linear regression of one interval or histogram column on others."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import NUMERIC, finite_product, require_kinds, require_rows
from pdsymbolic.analysis.covariance import shape_products
from pdsymbolic.arrays import HistogramArray, IntervalArray
from pdsymbolic.arrays.elements import is_temporal
from pdsymbolic.maths import knots, ragged
from pdsymbolic.runtime.errors import choose, require_columns
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Column, Columns, Table, Weights
from pdsymbolic.table.bases import IntervalBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import average, or_equal, ratio
from pdsymbolic.table.scatter import moments
from pdsymbolic.table.table import column_names

Method = Literal["center", "center_range", "two_component"]
#: Each method, and the parts of a cell that it has coefficients for.
METHODS = {
    "center": ["center"],
    "center_range": ["center", "radius"],
    "two_component": ["mean", "shape"],
}
#: Standardised predictors with less variance than this along a direction are collinear.
_COLLINEAR = 1e-13
_MOST_STAND_IN_BINS = 256


class Regression(Panel):
    """A linear model that predicts a symbolic column. See `DataFrame.sym.regress`.

    Attributes
    ----------
    method : str
        The method that made it.
    target : label
        The column that it predicts.
    coefficients : DataFrame
        A row for each predictor, and a column for each part of a cell: `center`; `center` and
        `radius`; or `mean` and `shape`.
    intercept : Series
        The constant of each part.
    n_rows : int
        The rows that it was fitted on: those with no missing cell.
    r2_center : float
        The usual R² of the cells' means.

    Examples
    --------
    >>> x, y = pds.interval_array([0, 2, 3], [2, 6, 9]), pds.interval_array([1, 5, 7], [5, 13, 19])
    >>> fit = pd.DataFrame({"x": x, "y": y}).sym.regress("y")
    >>> fit.coefficients.round(6)
       center  radius
    x     2.0     2.0
    >>> fit.predict(pd.DataFrame({"x": pds.interval_array([10], [11])}))
    0    [21, 23]
    Name: y, dtype: symbolic[interval]
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        target: Hashable,
        predictors: Columns = None,
        method: Method | None = None,
        *,
        weights: Weights = None,
        n_jobs: int | None = None,
    ) -> None:
        with using_threads(n_jobs):
            table = _read(frame, target, predictors, weights)
            self.target, self.method = target, _method(table.columns, method)
            self._given, self._n_jobs = Table(table.index, table.columns[:-1]), n_jobs
            self._fit(_complete_rows(table.counted))

    def _fit(self, table: Table) -> None:
        self._table, columns, self.n_rows = table, table.columns, len(table)
        boxed = self.method != "two_component"
        boxes = Coordinates(table, [IntervalBasis(0.5 * boxed)] * len(columns))
        mean, covariance = moments(boxes)
        self._mean, centres = mean[: boxes.offsets[-2]], boxes.offsets[:-1]
        parts = [centres, centres + 1][: 1 + (self.method == "center_range")]
        products = [covariance[np.ix_(own, own)] for own in parts]
        slopes = [_least_squares(own) for own in products]
        constants = [mean[own] @ np.append(-b, 1) for own, b in zip(parts, slopes, strict=True)]
        self._between, self._centre_error = products[0][-1, -1], _error(products[0], slopes[0])
        self.r2_center = _explained(self._centre_error, self._between)
        if not boxed:
            self._shapes = shape_products(table)
            slopes.append(_least_squares(self._shapes, positive=True))
            constants.append(0.0)
        self._slopes, self._constants = np.array(slopes), np.array(constants)

        units, labels = boxes.units, METHODS[self.method]
        coefficients = finite_product(self._slopes, 1 / units[:-1], units[-1], columns)
        intercept = self._constants * units[-1]
        intercept[0] += columns[-1].origin - coefficients[0] @ [c.origin for c in columns[:-1]]
        self.coefficients = pd.DataFrame(coefficients.T + 0.0, self._given.names, labels)
        self.intercept = pd.Series(intercept, labels, name="intercept")

    @cached_property
    def _errors(self) -> tuple[float, float]:
        """In units, the mean squared Wasserstein error, and the target's pooled variance."""
        if self.method == "two_component":
            error, within = _error(self._shapes, self._slopes[1]), self._shapes[-1, -1]
        else:
            radii = np.diff(self._table.columns[-1].bounds())[:, 0] / 2
            misses = radii - self._boxes(Table(self._table.index, self._table.columns[:-1]))[1]
            error, within = (average(part**2, self._table.shares) / 3 for part in (misses, radii))
        return self._centre_error + error, self._between + within

    @property
    def rmse(self) -> float:
        """The root mean squared Wasserstein distance from the fitted to the observed cells."""
        return math.sqrt(self._errors[0]) * self._table.columns[-1].unit

    @property
    def r2(self) -> float:
        """One less `rmse` squared over the target's pooled variance. A perfect fit has 1."""
        return _explained(*self._errors)

    @cached_property
    def fitted(self) -> pd.Series:
        """The prediction for every row of the training frame."""
        with using_threads(self._n_jobs):
            return self._predict(self._given)

    def predict(self, new: pd.DataFrame) -> pd.Series:
        """Predict the target's cells.

        Parameters
        ----------
        new : DataFrame
            Rows with the predictors. A missing cell counts as the training average.

        Returns
        -------
        Series
            Intervals, or histograms for "two_component".

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 2], "y": [5, 3, 1]}).sym.regress("y", method="center")
        >>> fit.predict(pd.DataFrame({"x": pds.interval_array([3], [4])}))
        0    [-3, -1]
        Name: y, dtype: symbolic[interval]
        """
        with using_threads(self._n_jobs):
            return self._predict(self._given.place(new))

    def _predict(self, table: Table) -> pd.Series:
        target = self._table.columns[-1]
        if self.method == "two_component":
            cells = self._histograms(table.columns)
        else:
            middle, radius = self._boxes(table) * target.unit
            middle += target.origin
            element = target.cells.dtype.element
            cells = IntervalArray.from_numbers(middle - radius, middle + radius, element)
        return pd.Series(cells, table.index, name=self.target, copy=False)

    def _boxes(self, table: Table) -> np.ndarray:
        """Two rows, in units: the predicted centres and radii."""
        boxes = Coordinates(table, [IntervalBasis(0.5)] * len(table.columns))
        boxes.filler = self._mean
        ranged = self.method == "center_range"
        directions = np.zeros((boxes.width, 2))
        directions[::2, 0] = self._slopes[0]
        directions[1::2, 1] = self._slopes[1] if ranged else abs(self._slopes[0])
        out = boxes.project(directions, np.zeros(boxes.width))
        out[: len(self._constants)] += self._constants[:, None]
        np.maximum(out[1], 0, out=out[1])
        return out

    def _histograms(self, columns: Sequence[Column]) -> Any:
        """Add up a point mass at the predicted mean and the predictors' centred shapes."""
        rows, target = len(columns[0].cells), self._table.columns[-1]
        if not rows:
            return HistogramArray.from_cells([])
        places, shapes, factors = np.full(rows, self._constants[0]), [], []
        for j, (column, slope, factor) in enumerate(zip(columns, *self._slopes, strict=True)):
            cells = column.histograms()
            means = np.nan_to_num(cells.cell_mean(), nan=self._mean[j])
            places += slope * means
            if factor > 0:
                if (gaps := cells.isna()).any():
                    cells = HistogramArray._concat_same_type([cells, self._stand_in(j)])
                    cells = cells[np.where(gaps, rows, np.arange(rows))]
                    means = cells.cell_mean()
                places -= factor * means
                shapes.append(cells)
                factors.append(factor)
        points = HistogramArray.from_rows(
            ragged.even_offsets(rows, 1), places.repeat(2), np.ones(rows)
        )
        terms = HistogramArray._concat_same_type([points, *shapes])
        total = knots.add_up(
            knots.quantile_knots(terms.bins, 0.0),
            np.tile(np.arange(rows), 1 + len(shapes)),
            rows,
            np.repeat([1.0, *factors], rows) * target.unit,
            knots.LEVEL_TOLERANCE,
        )
        return HistogramArray.from_knots(total, quantiles=True, origin=target.origin)

    def _stand_in(self, j: int) -> HistogramArray:
        """A predictor's barycentre, which may have a bin for every bin of every row, coarsened."""
        weights = or_equal(self._table.shares, self.n_rows)
        cells = self._table.columns[j].histograms()
        cell = cells.barycenter(np.zeros(self.n_rows, np.int64), 1, weights)
        if len(cell.bins.probs) <= _MOST_STAND_IN_BINS:
            return cell
        edges = cell.quantiles_at(np.linspace(0, 1, _MOST_STAND_IN_BINS + 1))[0]
        return HistogramArray.on_grid(edges, np.ones((1, _MOST_STAND_IN_BINS)))

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = f"Regression of {self.target!r} by {self.method} on {self.n_rows:,} rows"
        if dropped := len(self._given) - self.n_rows:
            heading += f"; {dropped:,} more have missing cells"
        names = ["(intercept)", *self.coefficients.index]
        values = np.vstack([self.intercept, self.coefficients])
        table = pd.DataFrame(values, pd.Index(names, tupleize_cols=False), self.intercept.index)
        footer = f"r2 {self.r2:.4g}, r2_center {self.r2_center:.4g}, rmse {self.rmse:.4g}"
        return heading, table, footer


def _read(frame: pd.DataFrame, target: Hashable, predictors: Columns, weights: Weights) -> Table:
    """The predictors and then the target."""
    if not pd.api.types.is_hashable(target):
        raise TypeError(f"the target is the name of one column; got a {type(target).__name__}")
    require_columns([target], frame.columns, "target")
    try:
        names = column_names(frame, predictors, weights, [target])
    except (KeyError, ValueError) as error:
        error.args = (error.args[0].replace("columns=", "predictors="),)
        raise
    if target in names:
        raise ValueError(f"column {target!r} is the target; leave it out of predictors=")
    require_rows(frame)
    return Table.read(frame, [*names, target], weights)


def _method(columns: Sequence[Column], method: str | None) -> str:
    target = columns[-1]
    if not target.is_numeric:
        raise ValueError(
            f"the target {target.name!r} is a {target.content} column; to predict categories, "
            "give pdsymbolic.sklearn.WassersteinFeatures to a classifier"
        )
    if method is None:
        shaped = any(column.kind == "histogram" for column in columns)
        method = "two_component" if shaped else "center_range"
    method = choose("method", method, METHODS)
    kinds = NUMERIC if method == "two_component" else ["interval"]
    require_kinds(columns, kinds, method, "predictors=")
    if method == "two_component" and is_temporal(target.cells.dtype.element):
        raise TypeError(
            f"column {target.name!r} holds times, and histograms hold numbers; convert it to "
            "numbers, or convert the histograms with .sym.to_interval()"
        )
    return method


def _complete_rows(table: Table) -> Table:
    complete = np.logical_and.reduce([column.present for column in table.columns])
    if not complete.any():
        emptiest = min(table.columns, key=lambda column: column.present.sum())
        raise ValueError(
            f"every row has a missing cell, most often in column {emptiest.name!r}; "
            "fill it, or leave it out"
        )
    return table if complete.all() else table.take(complete)


def _least_squares(products: np.ndarray, positive: bool = False) -> np.ndarray:
    """The slopes of the last variable on the others, from the products of all.

    Collinear predictors share their slope, and a constant one gets 0.
    """
    gains = ratio(1.0, np.sqrt(products.diagonal()))
    scaled = products * gains * gains[:, None]
    roots, vectors = np.linalg.eigh(scaled[:-1, :-1])
    real = roots > _COLLINEAR * roots[-1]
    if not real.any():
        return np.zeros(len(roots))
    roots, vectors = np.sqrt(roots[real]), vectors[:, real]
    aim = scaled[-1, :-1] @ vectors / roots
    if positive:
        from scipy.optimize import nnls

        slopes = nnls((vectors * roots).T, aim, maxiter=30 * len(gains))[0]
    else:
        slopes = vectors @ (aim / roots)
    return slopes * gains[:-1] * math.sqrt(products[-1, -1])


def _error(products: np.ndarray, slopes: np.ndarray) -> float:
    """The mean squared residual."""
    residual = np.append(-slopes, 1)
    return max(0.0, float(residual @ products @ residual))


def _explained(error: float, total: float) -> float:
    return float(1 - error / total) if total else float(error == 0)
