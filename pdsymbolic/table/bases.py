"""How the cells of one column become coordinates. A basis is learnt once, and then frozen."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pdsymbolic.maths import quantile_basis, ragged
from pdsymbolic.maths.samples import at_most
from pdsymbolic.table.columns import Column
from pdsymbolic.table.moments import variance

#: A histogram column gets about this many pieces over all its rows, within the limits below.
_PIECES_PER_COLUMN = 1 << 21
_FEWEST_PIECES, _MOST_FITTED, _MOST_EXACT = 32, 256, 4096
_FITTING_SAMPLE, _LOSS_SAMPLE = 400, 10_000

_LOOKING_UP = threading.Lock()


class Basis:
    """A subclass sets `labels`, one for each coordinate, and defines `write`."""

    labels: Sequence[Any]
    #: Whether it writes a row at a time. If no basis does, blocks are laid out by coordinate.
    by_row: ClassVar[bool] = True
    #: Whether distances between its coordinates are the measure's own, for the training cells.
    is_exact = True

    @property
    def width(self) -> int:
        return len(self.labels)

    def prepare(self, column: Column) -> Any:
        """What `write` gets of a column, for work that is better done once than for each block."""
        return column

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        """Put the coordinates of `rows`, over `unit`, in the zeros `out[:, first:first + width]`.

        It runs on several threads. What it writes for a missing cell is replaced.
        """
        raise NotImplementedError

    def matrix(self, column: Column, unit: float = 1.0) -> np.ndarray:
        """The coordinates of a whole column; zeros for a missing cell."""
        out = np.zeros((len(column.cells), self.width))
        self.write(self.prepare(column), slice(0, len(out)), unit, out, 0)
        out[~column.present] = 0
        return out

    def variance(self, column: Column, weights: np.ndarray, unit: float) -> float:
        """The mean squared distance from the present cells to their mean, in `unit`s."""
        if not (weights := weights * column.present).any():
            return 0.0
        centre(points := self.matrix(column, unit), weights / weights.sum())
        return float(np.vdot(points, points))

    def loss(self, column: Column, weights: np.ndarray, trained: bool) -> float:
        """The share of `variance` that the coordinates miss, on the `trained` rows or others."""
        return 0.0


def centre(block: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Subtract the mean, which is returned, and multiply rows by the roots of their weights."""
    first = block[0].copy()
    block -= first
    # einsum, because BLAS would start its own threads inside ours.
    if weights is None:
        mean = np.einsum("ij->j", block) / len(block)
    else:
        mean = np.einsum("i,ij->j", weights, block) / weights.sum()
    block -= mean
    if weights is not None:
        block *= np.sqrt(weights)[:, None]
    return first + mean


class _WassersteinBasis(Basis):
    """Its variance is exact, even where the coordinates are not."""

    def variance(self, column: Column, weights: np.ndarray, unit: float) -> float:
        return variance(column, weights) * ((column.unit if column.is_numeric else 1) / unit) ** 2


class IntervalBasis(_WassersteinBasis):
    """The mean from the column's origin and, unless it is 0, `spread` times the width.

    By default that is the standard deviation. Of a histogram, only the mean can be taken.
    """

    by_row = False

    def __init__(self, spread: float = 12**-0.5) -> None:
        self._spread, self.labels = spread, ["mean", "std"] if spread else ["mean"]

    def prepare(self, column: Column) -> Any:
        if column.kind == "interval":
            return *column.cells.numbers(), column.origin
        means = column.histograms().cell_mean() * column.unit
        return means, means, 0.0

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        lower, upper, origin = column
        widths, means = upper[rows] - lower[rows], lower[rows] - origin
        # Multiplying is quicker, but a tiny unit has no inverse.
        scale, by = (np.multiply, 1 / unit) if unit > 1e-300 else (np.divide, unit)
        if self._spread:
            scale(widths * self._spread, by, out=out[:, first + 1])
        widths *= 0.5
        means += widths
        scale(means, by, out=out[:, first])


def places_in(labels: Any, categories: pd.Index) -> np.ndarray:
    """Each category's place among the labels, or -1.

    An Index fills its hash table on first use, and looks as if it repeated to a second thread.
    """
    with _LOOKING_UP:
        return pd.Index.get_indexer(labels, categories)


class CategoryBasis(Basis):
    """A value for each category. One that the training cells lack has no coordinate."""

    def __init__(self, column: Column) -> None:
        self.labels = column.cells.compact().categories

    def values(self, cells: Any) -> np.ndarray:
        """The coordinate of each entry of some cells."""
        return cells.shares()

    def prepare(self, column: Column) -> Any:
        return column.cells, places_in(self.labels, column.cells.categories)

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        cells = column[0][rows]
        places = column[1][cells.codes]
        known, owners = places >= 0, ragged.row_of(cells.offsets)
        out[owners[known], first + places[known]] = self.values(cells)[known] * (1 / unit)


class ShareBasis(_WassersteinBasis, CategoryBasis):
    """Each category's share."""


class QuantileBasis(_WassersteinBasis):
    """Two coordinates for each piece of the quantile function: see `maths.quantile_basis`.

    The pieces are exact if few enough are; else they are fitted to where the cells vary most.
    """

    def __init__(self, column: Column, pieces: int | None = None) -> None:
        affordable = max(_FEWEST_PIECES, _PIECES_PER_COLUMN // max(1, len(column.cells)))
        most = pieces or min(affordable, _MOST_EXACT)
        levels = quantile_basis.exact_levels([column.cells.bins], most)
        self.is_exact = levels is not None
        if levels is None:
            sample = _sample_by_spread(column.cells).bins
            levels = quantile_basis.fitted_levels(sample, pieces or min(affordable, _MOST_FITTED))
        self.levels, self._norms = levels, quantile_basis.norms(levels)
        self.labels = [f"{what}{k}" for k in range(len(levels) - 1) for what in ("level", "slope")]

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        basis = self.levels, column.origin, self._norms * (1 / unit)
        quantile_basis.project(
            rows.start, rows.stop, column.cells.bins, *basis, out, rows.start, first
        )

    def loss(self, column: Column, weights: np.ndarray, trained: bool) -> float:
        """From a sample if there are many rows, which spares a pass over their coordinates."""
        if trained and self.is_exact:
            return 0.0
        rows = at_most(_LOSS_SAMPLE, np.flatnonzero(column.present & (weights > 0)))
        sample = column.take(rows), weights[rows], column.unit
        whole = self.variance(*sample)
        return float(np.clip(1 - Basis.variance(self, *sample) / whole, 0, 1)) if whole else 0.0


def _sample_by_spread(cells: Any) -> Any:
    """A few cells, from the narrowest to the widest, on a span of 1."""
    rows = np.flatnonzero(~cells.isna())
    rows = rows[np.argsort(cells.cell_std()[rows])]
    sample = cells[rows[np.linspace(0, len(rows) - 1, min(_FITTING_SAMPLE, len(rows))).astype(int)]]
    low, high = sample.span()
    return sample.rescaled(low, high - low or 1.0)


class LevelBasis(Basis):
    """The quantiles at `count + 1` equally spaced levels from 0 to 1, from the column's origin."""

    def __init__(self, count: int) -> None:
        self._levels = np.arange(count + 1) / count
        self.labels = [f"q{level:.4g}" for level in self._levels]

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        quantiles = column.take(rows).histograms().quantiles_at(self._levels)
        np.multiply(quantiles, column.unit / unit, out=out[:, first : first + self.width])
