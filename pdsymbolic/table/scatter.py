"""How rows scatter in their coordinates: the covariance, and the principal axes.

No row may have weight 0. The mean that is learnt becomes the filler of missing cells.
"""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths import eigen
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.bases import centre
from pdsymbolic.table.columns import Column
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal, ratio, weighted_covariance

_BANDS = 4  # fixed, so that sums do not depend on the number of threads
#: Up to this size, the products of all coordinates, or of all rows, are formed outright.
_LARGEST_SQUARE = 2048
_EPSILON = float(np.finfo(float).eps)


def moments(coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of the coordinates; exactly 0 for one that does not vary."""
    shares = coordinates.table.shares

    def add(band: list[tuple[int, int]]) -> tuple[np.ndarray, list[np.ndarray], list[float]]:
        scatter, means, masses = np.zeros((coordinates.width,) * 2), [], []
        for start, stop in band:
            block = coordinates.block(start, stop)
            of_block = None if shares is None else shares[start:stop]
            means.append(centre(block, of_block))
            masses.append(stop - start if of_block is None else of_block.sum())
            scatter += block.T @ block
        return scatter, means, masses

    if coordinates.gaps:
        coordinates.learn_gaps()
    blocks = coordinates.spans()
    bands = [blocks[first::_BANDS] for first in range(min(_BANDS, len(blocks)))]
    scatters, means, masses = zip(*run_tasks(add, bands), strict=True)
    centres, weights = np.concatenate(means), np.concatenate(masses)
    covariance = sum(scatters) / weights.sum()
    if len(centres) > 1:
        covariance += weighted_covariance(centres.T, weights / weights.sum())
    coordinates.filler = centres[0] + weights @ (centres - centres[0]) / weights.sum()
    varies = _varies(coordinates, covariance.diagonal())
    if not varies.all():
        covariance *= np.outer(varies, varies)
    return coordinates.filler, covariance


def rounding(column: Column, size: float = 1.0) -> float:
    """In units, how far rounding can move the centre or width of cells `size` from the origin."""
    exact = column.plain or not column.span
    return _EPSILON * (16 * size + (0 if exact else abs(column.origin) / column.unit / 2))


def _varies(coordinates: Coordinates, variances: np.ndarray) -> np.ndarray:
    """Which coordinates vary by more than rounding, as the widths of `[x, x + 0.1]` do not."""
    # Not the column's extent, which an outlier in a row that was left out may have set.
    sizes = np.sqrt(coordinates.by_column(coordinates.filler**2 + variances))
    noise = np.square(list(map(rounding, coordinates.table.columns, sizes)))
    # A histogram shares its rounding, like its variance, among its coordinates.
    noise /= np.maximum(np.diff(coordinates.offsets) - 1, 1)
    return variances > noise[coordinates.owners]


def cloud_of(coordinates: Coordinates) -> CovarianceCloud | RowCloud:
    """The rows in the form whose axes are cheaper to find."""
    narrow = coordinates.width <= min(len(coordinates), _LARGEST_SQUARE)
    return CovarianceCloud(coordinates) if narrow else RowCloud(coordinates)


class CovarianceCloud:
    """The rows, known by the `mean` and `covariance` of their coordinates."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.mean, self.covariance = moments(coordinates)
        self.variances, self._offsets = self.covariance.diagonal().copy(), coordinates.offsets

    def first_roots(self) -> np.ndarray:
        """The largest eigenvalue of each column on its own."""
        parts = map(slice, self._offsets[:-1], self._offsets[1:])
        return np.array([eigen.leading(self.covariance[part, part], 1)[0][0] for part in parts])

    def axes(self, gains: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The leading variances and axes, once each coordinate is multiplied by its gain."""
        return eigen.leading(self.covariance * gains * gains[:, None], count)


class RowCloud:
    """The rows as a centred matrix, for when they have too many coordinates for a covariance."""

    def __init__(self, coordinates: Coordinates) -> None:
        if coordinates.gaps:
            coordinates.learn_gaps()
        rows = coordinates.matrix("leave that column out, or merge its rare categories")
        self.mean = coordinates.filler = centre(rows, or_equal(coordinates.table.shares, len(rows)))
        variances = np.einsum("ij,ij->j", rows, rows)
        varies = _varies(coordinates, variances)
        rows[:, ~varies] = 0
        self._rows, self.variances, self._offsets = rows, variances * varies, coordinates.offsets

    def first_roots(self) -> np.ndarray:
        parts = np.split(self._rows, self._offsets[1:-1], axis=1)
        return np.array([np.linalg.norm(part, 2) ** 2 for part in parts])

    def axes(self, gains: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """It scales the rows in place, so it can be called only once."""
        rows = self._rows
        rows *= gains
        if len(rows) > _LARGEST_SQUARE and eigen.worth_iterating(min(rows.shape), count):
            trace = self.variances @ gains**2
            return eigen.leading_by_products(lambda x: rows @ x @ rows, len(gains), count, trace)
        if len(rows) > len(gains):
            return eigen.leading(rows.T @ rows, count)
        roots, vectors = eigen.leading(rows @ rows.T, count)
        return roots, eigen.oriented(ratio(rows.T @ vectors, np.sqrt(roots)))
