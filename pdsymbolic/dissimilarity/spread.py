"""Exact Wasserstein variances and covariances of columns, without visiting pairs of rows.

Numeric results are in each column's `unit`. A quantile function is its mean plus a centred shape,
and the two parts are orthogonal, so each has its own covariance.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdsymbolic.arrays import HistogramArray, knots
from pdsymbolic.arrays.quantile_basis import coordinates, exact_levels, shared_masses
from pdsymbolic.dissimilarity.columns import Column
from pdsymbolic.dissimilarity.loops.pieces import Pieces, level_pieces
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import maximum, minimum
from pdsymbolic.runtime.threads import run_rows, spans

#: A variance this small, beside the squares that it came from, is rounding.
_NOISE = 1e-14
_CHUNK = 1 << 12


def variance(column: Column, weights: np.ndarray | None = None) -> float:
    """The mean squared distance from the present cells to their barycentre."""
    counted = column.present if weights is None else column.present & (weights > 0)
    if not counted.any():
        return 0.0
    column = column if counted.all() else column.take(counted)
    shares = None if weights is None else weights[counted] / weights[counted].sum()
    if not column.is_numeric:
        return _category_variance(column.cells, _or_equal(shares, len(column.cells)))
    if column.kind == "histogram" and (masses := shared_masses(column.cells)) is not None:
        return _own_quantile_variance(column, masses, _or_equal(shares, len(column.cells)))
    return float(covariance([column], shares)[0, 0])


def _or_equal(shares: np.ndarray | None, count: int) -> np.ndarray:
    return np.full(count, 1 / count) if shares is None else shares


def _category_variance(cells: Any, shares: np.ndarray) -> float:
    codes, values, width = cells.storage.codes, cells.shares(), len(cells.storage.categories)
    weights = np.repeat(shares, np.diff(cells.storage.offsets))
    means = np.bincount(codes, weights * values, width)
    lacking = np.bincount(codes, minlength=width) < len(cells)
    absent = (1 - np.bincount(codes, weights, width)) * lacking
    total = weights @ (values - means[codes]) ** 2 + absent @ means**2
    return float(total) if total > 1e-20 else 0.0


def _own_quantile_variance(column: Column, masses: np.ndarray, shares: np.ndarray) -> float:
    """Cells that share their masses vary in their edges alone."""
    bins = column.cells.storage
    whole = len(bins.edges) == len(shares) * (len(masses) + 1) and (np.diff(bins.grid) == 1).all()
    edges = (bins.edges if whole else column.cells.row_edges()[1]).reshape(len(shares), -1)
    first, second = np.zeros(len(masses) + 1), np.zeros((len(masses) + 1,) * 2)
    for rows in (slice(*span) for span in spans(len(edges), _CHUNK)):
        offsets = (edges[rows] - edges[0]) / column.unit
        weighted = offsets.T * shares[rows]
        first += weighted.sum(axis=1)
        second += weighted @ offsets
    moments = second - np.outer(first, first)
    return (
        float(masses @ (moments.diagonal()[1:] + moments.diagonal()[:-1] + moments.diagonal(1))) / 3
    )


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
    cells = [column.histograms() for column in columns]
    rows = len(cells[0])
    shares = _or_equal(shares, rows)
    if (levels := exact_levels(cells, 64)) is not None:
        return _coordinate_covariance(cells, levels, shares)
    centres = [part.barycenter(np.zeros(rows, np.int64), 1, shares) for part in cells]
    own = shape_products(cells, shares)
    shapes = own - shape_products(centres, np.ones(1))
    shapes[abs(shapes) < _NOISE * np.sqrt(np.outer(own.diagonal(), own.diagonal()))] = 0
    return weighted_covariance(np.array([part.cell_mean() for part in cells]), shares) + shapes


def _coordinate_covariance(
    cells: Sequence[HistogramArray], levels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    anchor = np.array([coordinates(part[:1], levels) for part in cells])
    first, second = np.zeros(anchor[:, 0].shape), np.zeros((len(cells), len(cells)))
    for rows in (slice(*span) for span in spans(len(shares), _CHUNK)):
        offsets = np.array([coordinates(part[rows], levels) for part in cells]) - anchor
        first += shares[rows] @ offsets
        flat = (offsets * np.sqrt(shares[rows])[:, None]).reshape(len(cells), -1)
        second += flat @ flat.T
    return second - first @ first.T


def shape_products(cells: Sequence[HistogramArray], shares: np.ndarray) -> np.ndarray:
    """The weighted sum over rows of `∫ (Q_j - M_j)(Q_k - M_k)`."""
    moments = [part.cell_shapes()[:2] for part in cells]
    products = np.diag([shares @ std**2 for _, std in moments])
    if len(cells) > 1:
        pieces = [level_pieces(knots.quantile_knots(part.storage, 0.0)) for part in cells]
        out = np.empty(len(shares))
        for j, k in zip(*np.triu_indices(len(cells), 1), strict=True):
            run_rows(_products, len(out), pieces[j], moments[j][0], pieces[k], moments[k][0], out)
            products[j, k] = products[k, j] = shares @ out
    return products


@kernel
def _products(
    start: int,
    stop: int,
    left: Pieces,
    left_means: np.ndarray,
    right: Pieces,
    right_means: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        i, j, total = left.offsets[row], right.offsets[row], 0.0
        while i < left.offsets[row + 1] and j < right.offsets[row + 1]:
            a, b = left.table[i], right.table[j]
            first, last = maximum(a[0], b[0]), minimum(a[1], b[1])
            mass, middle = last - first, (first + last) * 0.5
            x = a[2] - left_means[row] + a[3] * (middle - a[0])
            y = b[2] - right_means[row] + b[3] * (middle - b[0])
            total += mass * (x * y + a[3] * mass * b[3] * mass * (1 / 12))
            i, j = i + (a[1] <= last), j + (b[1] <= last)
        out[row] = total
