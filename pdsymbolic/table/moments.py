"""Wasserstein variances and covariances of columns, without visiting pairs of rows.

Numeric results are in each column's `unit`. A quantile function is its mean plus a centred shape,
and the two parts are orthogonal, so each has its own covariance.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.maths import knots
from pdsymbolic.maths.bins import Bins
from pdsymbolic.maths.quantile_products import edge_products, mean_shape, shape_products
from pdsymbolic.table.columns import Column

#: A variance this small, beside the squares that it came from, is rounding.
_NOISE = 1e-14
#: From this many bins on, a barycentre on a fine grid stands in for the exact one, if it provably
#: changes no variance by more than the share `_GRID_ERROR`.
_WORTH_GRID, _GRID_ERROR = 1_000_000, 1e-6


def variance(column: Column, weights: np.ndarray | None = None) -> float:
    """The mean squared distance from the present cells to their barycentre."""
    counted = column.present if weights is None else column.present & (weights > 0)
    if not counted.any():
        return 0.0
    column = column if counted.all() else column.take(counted)
    shares = None if weights is None else weights[counted] / weights[counted].sum()
    if not column.is_numeric:
        return _category_variance(column.cells, or_equal(shares, len(column.cells)))
    return float(covariance([column], shares)[0, 0])


def or_equal(shares: np.ndarray | None, count: int) -> np.ndarray:
    """The rows' shares of the weight, where None stands for equal ones."""
    return np.full(count, 1 / count) if shares is None else shares


def average(values: np.ndarray, shares: np.ndarray | None) -> float:
    return float(values.mean() if shares is None else shares @ values)


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """`top / bottom`, and 0 where `bottom` is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def _category_variance(cells: Any, shares: np.ndarray) -> float:
    codes, values, width = cells.codes, cells.shares(), len(cells.categories)
    weights = np.repeat(shares, np.diff(cells.offsets))
    means = np.bincount(codes, weights * values, width)
    lacking = np.bincount(codes, minlength=width) < len(cells)
    absent = (1 - np.bincount(codes, weights, width)) * lacking
    total = weights @ (values - means[codes]) ** 2 + absent @ means**2
    return float(total) if total > 1e-20 else 0.0


def weighted_covariance(values: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """The covariance of the rows of `values`, with divisor n; exactly 0 for a constant."""
    centred = values - values[:, :1]
    if shares is None:
        centred -= centred.mean(axis=1, keepdims=True)
        return centred @ centred.T / values.shape[1]
    centred -= (centred @ shares)[:, None]
    return (centred * shares) @ centred.T


def covariance(columns: Sequence[Column], shares: np.ndarray | None = None) -> np.ndarray:
    """The mean over rows of `∫ (Q_j - Q̄_j)(Q_k - Q̄_k)`, for complete numeric columns."""
    if all(column.kind == "interval" for column in columns):
        lower, upper = np.stack([column.bounds().T for column in columns], axis=1)
        widths = weighted_covariance(upper - lower, shares)
        return weighted_covariance(lower + upper, shares) / 4 + widths / 12
    shares = or_equal(shares, len(columns[0].cells))
    raw, units = [c.cells.as_histograms().bins for c in columns], [c.unit for c in columns]
    if (products := edge_products(raw, units, shares, own_centres=False)) is not None:
        return products
    cells = [column.histograms() for column in columns]
    means = weighted_covariance(np.array([part.cell_mean() for part in cells]), shares)
    bins = [part.bins for part in cells]
    of_cells = shape_products(bins, shares)
    shapes = of_cells - _barycenter_products(bins, shares, (means + of_cells).diagonal())
    shapes[abs(shapes) < _NOISE * np.sqrt(np.outer(of_cells.diagonal(), of_cells.diagonal()))] = 0
    return means + shapes


def _barycenter_products(
    cells: Sequence[Bins], shares: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """The shape products of the barycentres, whose diagonal leaves the variances of `squares`."""
    if max(len(part.probs) for part in cells) >= _WORTH_GRID:
        shapes, errors = map(np.array, zip(*(mean_shape(p, shares) for p in cells), strict=True))
        products = shapes @ shapes.T
        if (errors <= _GRID_ERROR * (squares - products.diagonal())).all():
            return products
    group = np.zeros(len(shares), np.int64)
    functions = (knots.quantile_knots(part, 0.0) for part in cells)
    sums = (knots.add_up(part, group, 1, shares, knots.LEVEL_TOLERANCE) for part in functions)
    return shape_products([HistogramArray.from_knots(part, True).bins for part in sums], np.ones(1))
