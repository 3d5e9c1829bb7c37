"""The covariances of many columns that each lack other rows, from sums over all pairs at once.

Matrices are by pairs of columns, in units: at `[j, k]` is column j in the rows that have k too.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.maths import quantile_basis
from pdsymbolic.maths.quantile_products import shape_products
from pdsymbolic.maths.subset_barycenters import bends_of, shape_moments
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table import Table
from pdsymbolic.table.bases import IntervalBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal, ratio
from pdsymbolic.table.scatter import rounding

#: A variance this small, beside the squares that it came from, has lost too many digits.
_CANCELLED = 1e-6
_MOST_PIECES = 32
_VALUES_PER_TASK = 1 << 18
_BANDS = 4


def gapped_covariance(table: Table, billard: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The covariances, the variances, and the mask of pairs that must be worked out alone."""
    pairs = _Pairs(table)
    columns = table.columns
    if all(column.kind == "interval" for column in columns):
        parts = 1 if all(column.plain for column in columns) else 2
        boxes = Coordinates(
            table, [IntervalBasis() if parts == 2 else IntervalBasis(0)] * len(columns)
        )
        found = pairs.moments(lambda a, b: boxes.block(a, b).T.reshape(-1, parts, b - a), billard)
    else:
        found = _of_histograms(table, pairs, billard)
    products, variances, squares = found
    noise = np.array([rounding(column) for column in columns])[:, None] ** 2
    doubtful = (pairs.masses == 0) | ((squares > 0) & (variances < _CANCELLED * squares + noise))
    return (products + products.T) / 2, variances, doubtful | doubtful.T


class _Pairs:
    def __init__(self, table: Table) -> None:
        self.present = np.array([column.present for column in table.columns])
        self.shares = or_equal(table.shares, len(table))
        self.masses = self.sums(self.present, self.present)

    def sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (left * self.shares) @ right.T

    def moments(self, block: Callable[[int, int], np.ndarray], billard: bool) -> np.ndarray:
        """The covariances, variances and mean squares, from blocks of columns by parts by rows.

        The first part is a cell's mean. The others are its shape, which "billard" does not centre.
        """
        firsts = self.present.argmax(axis=1)
        samples = {row: block(row, row + 1) for row in set(firsts.tolist())}
        pivots = np.array([samples[row][j] for j, row in enumerate(firsts)])
        pivots[:, 1:] *= not billard
        columns = len(pivots)
        centred = 1 if billard else pivots.shape[1]

        def add(band: list[tuple[int, int]]) -> np.ndarray:
            sums = np.zeros((2 + centred, columns, columns))
            for start, stop in band:
                roots = self.present[:, start:stop] * np.sqrt(self.shares[start:stop])
                values = (block(start, stop) - pivots) * roots[:, None]
                flat = values.reshape(columns, -1)
                sums[0] += flat @ flat.T
                sums[1] += np.einsum("jpi,jpi->ji", values, values) @ (roots > 0).T.astype(float)
                sums[2:] += values[:, :centred].transpose(1, 0, 2) @ roots.T
            return sums

        blocks = spans(len(self.shares), max(256, _VALUES_PER_TASK // pivots.size))
        bands = [blocks[first::_BANDS] for first in range(min(_BANDS, len(blocks)))]
        products, squares, *means = ratio(sum(run_tasks(add, bands)), self.masses)
        products -= sum(mean * mean.T for mean in means)
        return np.array([products, squares - sum(mean**2 for mean in means), squares])


def _of_histograms(table: Table, pairs: _Pairs, billard: bool) -> np.ndarray:
    cells = [column.histograms() for column in table.columns]
    means, spreads = np.nan_to_num([part.cell_shapes()[:2] for part in cells]).transpose(1, 0, 2)
    levels = quantile_basis.exact_levels([part.bins for part in cells], _MOST_PIECES)
    if levels is not None:

        def block(start: int, stop: int) -> np.ndarray:
            out = np.empty((len(cells), 2 * len(levels) - 1, stop - start))
            out[:, 0] = means[:, start:stop]
            for target, part in zip(out, cells, strict=True):
                target[1:] = quantile_basis.coordinates(part[start:stop].bins, levels).T
            out[:, 1::2] -= out[:, :1] * np.sqrt(np.diff(levels))[:, None]
            return out

        return pairs.moments(block, billard)
    found = pairs.moments(lambda start, stop: means[:, None, start:stop], billard)
    found[0] += ratio(shape_products([part.bins for part in cells], pairs.shares), pairs.masses)
    found[1:] += ratio(pairs.sums(spreads**2, pairs.present), pairs.masses)
    if billard:
        return found
    bends = run_tasks(lambda part: bends_of(part.bins, -np.subtract(*part.bin_bounds())), cells)

    def subtract_barycenters(j: int) -> None:
        for k in j + np.flatnonzero(pairs.masses[j, j:]):
            shares = pairs.shares * (pairs.present[j] & pairs.present[k]) / pairs.masses[j, k]
            square, product, other = shape_moments(bends[j], bends[k], shares)
            found[:2, j, k] -= product, square
            if j != k:
                found[:2, k, j] -= product, other

    run_tasks(subtract_barycenters, range(len(cells)))
    return found
