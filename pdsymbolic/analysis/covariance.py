"""Covariances and correlations of interval, histogram and plain numeric columns."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.analysis import inputs
from pdsymbolic.analysis.features import Boxes
from pdsymbolic.maths import quantile_products
from pdsymbolic.runtime.errors import choose
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table import moments as spread
from pdsymbolic.table.columns import Column

METHODS = ("wasserstein", "billard")
_ROWS_PER_TASK = 1 << 13


def cov(frame: pd.DataFrame, method: str, columns: Any, weights: Any) -> pd.DataFrame:
    """See `DataFrame.sym.cov`."""
    used, matrix, _ = _pairwise(frame, method, columns, weights)
    units, names = inputs.units_of(used), inputs.names_of(used)
    return pd.DataFrame(inputs.product(matrix, units, units[:, None], used), names, names)


def corr(frame: pd.DataFrame, method: str, columns: Any, weights: Any) -> pd.DataFrame:
    """See `DataFrame.sym.corr`."""
    used, matrix, variances = _pairwise(frame, method, columns, weights)
    spreads, names = np.sqrt(variances.clip(0)), inputs.names_of(used)
    matrix = inputs.ratio(matrix, spreads * spreads.T).clip(-1, 1)
    np.fill_diagonal(matrix, 1)
    return pd.DataFrame(matrix, names, names)


def _pairwise(
    frame: pd.DataFrame, method: str, columns: Any, weights: Any
) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """The columns; their covariances; and at `[j, k]` the variance of j in the rows that have k."""
    method = choose("method", method, METHODS)
    names, shares = inputs.select(frame, columns, weights)
    used = inputs.read_columns(frame, names)
    if columns is None and not (used := [column for column in used if column.is_numeric]):
        raise ValueError("there are no numeric, interval or histogram columns to relate")
    inputs.require_kinds(used, inputs.NUMERIC, method)
    present = [column.present for column in used]
    alike: dict[bytes, list[int]] = {}  # columns with the same gaps are worked out together
    for j, mask in enumerate(present):
        alike.setdefault(b"" if mask.all() else np.packbits(mask).tobytes(), []).append(j)
        if not mask.any():
            raise ValueError(
                f"column {used[j].name!r}: every cell is missing; leave it out with columns="
            )
    matrix, variances = np.empty((2, len(used), len(used)))
    for left, right in combinations_with_replacement(alike.values(), 2):
        both = left if left is right else left + right
        rows, part, own = present[left[0]] & present[right[0]], [used[j] for j in both], shares
        if not rows.any():
            raise ValueError(
                f"columns {part[0].name!r} and {part[-1].name!r} are present together in no row; "
                "leave one out with columns="
            )
        if not rows.all():
            part, own = [column.take(rows) for column in part], inputs.shares_among(shares, rows)
        found = _complete(part, own, method)
        first, last = slice(len(left)), slice(-len(right), None)
        for (a, down), (b, across) in (
            ((left, first), (right, last)),
            ((right, last), (left, first)),
        ):
            matrix[np.ix_(a, b)] = found[down, across]
            variances[np.ix_(a, b)] = found.diagonal()[down, None]
    return used, matrix, variances


def _complete(columns: Sequence[Column], shares: np.ndarray | None, method: str) -> np.ndarray:
    """The covariance, in units, of columns with no missing cell."""
    boxed = all(column.kind == "interval" for column in columns)
    if not boxed and method == "wasserstein":
        return spread.covariance(columns, shares)
    wide = [boxed and not column.plain for column in columns]
    boxes = Boxes(columns, wide)
    mean, moments = boxes.moments(shares)
    matrix = moments[np.ix_(boxes.centres, boxes.centres)]
    if not boxed:
        return matrix + shape_products(columns, shares)
    radii = moments[np.ix_(boxes.radii, boxes.radii)]
    if method == "billard":
        radii += np.outer(mean[boxes.radii], mean[boxes.radii])
    matrix[np.ix_(wide, wide)] += radii / 3
    return matrix


def shape_products(columns: Sequence[Column], shares: np.ndarray | None) -> np.ndarray:
    """The mean over rows of `∫ (Q_j - M_j)(Q_k - M_k)`, in units. Plain numbers have no shape."""
    shaped = [not column.plain for column in columns]
    products = np.zeros((len(columns), len(columns)))
    weights = spread.or_equal(shares, len(columns[0].cells))

    def add(span: tuple[int, int]) -> np.ndarray:
        rows = slice(*span)
        cells = [column.take(rows).histograms() for column in columns if not column.plain]
        return quantile_products.shape_products(cells, weights[rows])

    if any(shaped):
        products[np.ix_(shaped, shaped)] = sum(run_tasks(add, spans(len(weights), _ROWS_PER_TASK)))
    return products
