"""Covariances and correlations of interval, histogram and plain numeric columns."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import NUMERIC, finite_product, require_kinds, require_rows
from pdsymbolic.analysis.gaps import gapped_covariance
from pdsymbolic.maths import quantile_products
from pdsymbolic.runtime.errors import choose
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table import Columns, Table, Weights
from pdsymbolic.table.bases import IntervalBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import covariance, or_equal, ratio
from pdsymbolic.table.scatter import moments

Method = Literal["wasserstein", "billard"]
METHODS = get_args(Method)
_ROWS_PER_TASK = 1 << 13
#: Up to this many patterns of missing cells, each pair of them gets its own pass over the rows.
_FEW_PATTERNS = 2


def numeric_table(frame: pd.DataFrame, columns: Columns, weights: Weights) -> Table:
    """The counted rows of `columns`; by default, of those that hold numbers."""
    table = Table.read(frame, columns, weights).counted
    require_rows(table)
    used = tuple(column for column in table.columns if column.is_numeric or columns is not None)
    if not used:
        raise ValueError("there are no numeric, interval or histogram columns to relate")
    return Table(table.index, used, table.weights)


def cov(table: Table, method: Method) -> pd.DataFrame:
    """See `DataFrame.sym.cov`."""
    matrix = _pairwise(table, method)[0]
    units = np.array([c.unit for c in table.columns])
    matrix = finite_product(matrix, units, units[:, None], table.columns)
    return pd.DataFrame(matrix, table.names, table.names)


def corr(table: Table, method: Method) -> pd.DataFrame:
    """See `DataFrame.sym.corr`."""
    matrix, variances = _pairwise(table, method)
    spreads = np.sqrt(variances.clip(0))
    matrix = ratio(matrix, spreads * spreads.T).clip(-1, 1)
    np.fill_diagonal(matrix, 1)
    return pd.DataFrame(matrix, table.names, table.names)


def _pairwise(table: Table, method: str) -> tuple[np.ndarray, np.ndarray]:
    """The covariances, and at `[j, k]` the variance of column j in the rows that have k."""
    method = choose("method", method, METHODS)
    used = table.columns
    require_kinds(used, NUMERIC, method)
    present = [column.present for column in used]
    alike: dict[bytes, list[int]] = {}  # columns with the same gaps are worked out together
    for j, mask in enumerate(present):
        alike.setdefault(b"" if mask.all() else np.packbits(mask).tobytes(), []).append(j)
        if not mask.any():
            raise ValueError(
                f"column {used[j].name!r}: every cell is missing; leave it out with columns="
            )
    matrix, variances = np.empty((2, len(used), len(used)))
    groups = list(alike.values())
    pending = np.ones((len(alike), len(alike)), bool)
    if len(groups) > _FEW_PATTERNS:
        matrix, variances, doubtful = gapped_covariance(table, method == "billard")
        members = np.array([np.bincount(group, minlength=len(used)) for group in groups], float)
        pending = members @ doubtful @ members.T > 0
    for left, right in ((groups[a], groups[b]) for a, b in np.argwhere(np.triu(pending))):
        both = left if left is right else left + right
        rows = present[left[0]] & present[right[0]]
        part = Table(table.index, tuple(used[j] for j in both), table.weights)
        if not rows.any():
            raise ValueError(
                f"columns {used[both[0]].name!r} and {used[both[-1]].name!r} are present together "
                "in no row; leave one out with columns="
            )
        found = _complete(part if rows.all() else part.take(rows), method)
        first, last = slice(len(left)), slice(-len(right), None)
        for (a, down), (b, across) in (
            ((left, first), (right, last)),
            ((right, last), (left, first)),
        ):
            matrix[np.ix_(a, b)] = found[down, across]
            variances[np.ix_(a, b)] = found.diagonal()[down, None]
    return matrix, variances


def _complete(table: Table, method: str) -> np.ndarray:
    """The covariance, in units, of columns with no missing cell."""
    boxed = all(column.kind == "interval" for column in table.columns)
    if not boxed and method == "wasserstein":
        return covariance(table.columns, table.shares)
    wide = np.array([boxed and not column.plain for column in table.columns])
    boxes = Coordinates(
        table, [IntervalBasis() if has_width else IntervalBasis(0) for has_width in wide]
    )
    (mean, products) = moments(boxes)
    centres = boxes.offsets[:-1]
    matrix = products[np.ix_(centres, centres)]
    spreads = centres[wide] + 1
    if not boxed:
        return matrix + shape_products(table)
    if method == "billard":
        products += np.outer(mean, mean)
    matrix[np.ix_(wide, wide)] += products[np.ix_(spreads, spreads)]
    return matrix


def shape_products(table: Table) -> np.ndarray:
    """The mean over rows of `∫ (Q_j - M_j)(Q_k - M_k)`, in units. Plain numbers have no shape."""
    shaped = [not column.plain for column in table.columns]
    products = np.zeros((len(shaped), len(shaped)))
    shares = or_equal(table.shares, len(table))

    def add(span: tuple[int, int]) -> np.ndarray:
        rows = slice(*span)
        bins = [column.take(rows).histograms().bins for column in table.columns if not column.plain]
        return quantile_products.shape_products(bins, shares[rows])

    if any(shaped):
        products[np.ix_(shaped, shaped)] = sum(run_tasks(add, spans(len(table), _ROWS_PER_TASK)))
    return products
