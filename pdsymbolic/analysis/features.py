"""Rows as numeric vectors, made a block at a time so that the whole matrix is never needed."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.analysis.inputs import ratio, shares_among, units_of
from pdsymbolic.dissimilarity import Dissimilarity
from pdsymbolic.dissimilarity.embedding import Embedding, Part
from pdsymbolic.maths import quantile_basis, ragged
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table.columns import Column
from pdsymbolic.table.moments import or_equal, variance, weighted_covariance

_VALUES_PER_BLOCK = 1 << 18
_FEWEST_ROWS = 1024  # in a block, or adding its products up costs more than making them
_BANDS = 4  # fixed, so that sums do not depend on the number of threads
_LOSS_SAMPLE = 10_000
_EPSILON = float(np.finfo(float).eps)


class Features:
    """Column `j` has the coordinates `bounds[j]:bounds[j + 1]`, in multiples of `units[j]`.

    Once `learn_gaps` has run, a missing cell has the mean coordinates of the training cells.
    """

    def __init__(self, columns: Sequence[Column], labels: Sequence[Sequence[Any]]) -> None:
        #: For each column, what its coordinates are called.
        self.labels = labels
        self.bounds = ragged.offsets_of([len(own) for own in labels])
        self.owners, self.width = ragged.row_of(self.bounds), int(self.bounds[-1])
        self.units = units_of(columns)
        self.filler = np.zeros(self.width)
        self._load(columns)

    def _load(self, columns: Sequence[Column]) -> None:
        self.columns, self.rows = list(columns), len(columns[0].cells)
        masks = (column.cells.isna() for column in columns)
        self._gaps = {j: mask for j, mask in enumerate(masks) if mask.any()}

    def _write(self, start: int, stop: int) -> np.ndarray:
        raise NotImplementedError

    def with_columns(self, columns: Sequence[Column]) -> Self:
        other = copy.copy(self)
        other._load(columns)
        return other

    def on(self, frame: pd.DataFrame) -> Self:
        """The same coordinates, for other rows."""
        return self.with_columns([column.read(frame) for column in self.columns])

    def block(self, start: int, stop: int) -> np.ndarray:
        """A new matrix of some rows' coordinates."""
        block = self._write(start, stop)
        for j, gaps in self._gaps.items():
            own = slice(self.bounds[j], self.bounds[j + 1])
            block[gaps[start:stop], own] = self.filler[own]
        return block

    def spans(self) -> list[tuple[int, int]]:
        return spans(self.rows, max(_FEWEST_ROWS, _VALUES_PER_BLOCK // max(1, self.width)))

    def each_block(self, work: Callable[[slice, np.ndarray], Any]) -> list[Any]:
        return run_tasks(lambda span: work(slice(*span), self.block(*span)), self.spans())

    def matrix(self, remedy: str) -> np.ndarray:
        j = int(np.diff(self.bounds).argmax())
        what = f"{len(self.labels[j]):,} coordinates of column {self.columns[j].name!r}"
        require_memory(
            8 * self.rows * self.width, f"a table of {self.rows:,} rows by {what}", remedy
        )
        if len(self.spans()) == 1:
            return self.block(0, self.rows)
        out = np.empty((self.rows, self.width))
        self.each_block(out.__setitem__)
        return out

    def project(self, directions: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """For each column of `directions`, its product with every row less `origin`."""
        out = np.empty((directions.shape[1], self.rows))

        def fill(rows: slice, block: np.ndarray) -> None:
            block -= origin
            np.matmul(directions.T, block.T, out=out[:, rows])

        self.each_block(fill)
        return out

    def coverage(self, shares: np.ndarray | None) -> np.ndarray:
        """For each column, the share of the weight that lies on present cells."""
        covered = np.ones(len(self.columns))
        for j, gaps in self._gaps.items():
            covered[j] = (~gaps).mean() if shares is None else shares[~gaps].sum()
        return covered

    def learn_gaps(self, shares: np.ndarray | None, always: bool = False) -> None:
        """Learn what stands for missing cells. Without any, that waits for `moments`."""
        if self._gaps or always:
            weights = or_equal(shares, self.rows)
            sums = sum(self.each_block(lambda rows, block: weights[rows] @ block))
            self.filler = ratio(sums, self.coverage(shares)[self.owners])

    def moments(self, shares: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the coordinates; exactly 0 for one that does not vary."""

        def add(band: list[tuple[int, int]]) -> tuple[np.ndarray, list[Any], list[Any]]:
            scatter, means, masses = np.zeros((self.width, self.width)), [], []
            for start, stop in band:
                block = self.block(start, stop)
                own = None if shares is None else shares[start:stop]
                means.append(centre(block, own))
                masses.append(stop - start if own is None else own.sum())
                scatter += block.T @ block
            return scatter, means, masses

        self.learn_gaps(shares)
        blocks = self.spans()
        bands = [blocks[first::_BANDS] for first in range(min(_BANDS, len(blocks)))]
        scatters, means, masses = zip(*run_tasks(add, bands), strict=True)
        centres, weights = np.concatenate(means), np.concatenate(masses)
        covariance = sum(scatters) / weights.sum()
        if len(centres) > 1:
            covariance += weighted_covariance(centres.T, weights / weights.sum())
        varies = self.varies(covariance.diagonal())
        if not varies.all():
            covariance *= np.outer(varies, varies)
        self.filler = centres[0] + weights @ (centres - centres[0]) / weights.sum()
        return self.filler, covariance

    def varies(self, variances: np.ndarray) -> np.ndarray:
        """Which coordinates vary by more than rounding, as the widths of `[x, x + 0.1]` do not."""
        noise = np.array([rounding(column) for column in self.columns]) ** 2
        # A histogram shares its rounding, like its variance, among its coordinates.
        noise /= np.maximum(np.diff(self.bounds) - 1, 1)
        return variances > noise[self.owners]

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each coordinate."""
        return np.bincount(self.owners, values, len(self.columns))

    def losses(self, shares: np.ndarray | None) -> np.ndarray:
        """For each column, the share of its variance that the coordinates miss."""
        return np.zeros(len(self.columns))


def rounding(column: Column) -> float:
    """How far rounding alone can move a cell's centre or width, in the column's units."""
    exact = column.plain or not column.span
    return _EPSILON * (16 + (0 if exact else abs(column.origin) / column.unit / 2))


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


class Boxes(Features):
    """Each cell's mean, and its half-width in the interval columns that `radii` flags."""

    def __init__(self, columns: Sequence[Column], radii: Sequence[bool]) -> None:
        # Named as in `Coordinates`: a radius is a multiple of the standard deviation.
        super().__init__(columns, [["mean", "std"][: 1 + wide] for wide in radii])
        #: Where the centres lie among the coordinates, and where the radii.
        self.centres = self.bounds[:-1]
        self.radii = self.centres[np.array(radii, bool)] + 1

    def _load(self, columns: Sequence[Column]) -> None:
        super()._load(columns)
        self._numbers = [
            c.cells.numbers() if c.kind == "interval" else (c.histograms().cell_mean(), None)
            for c in columns
        ]

    def _write(self, start: int, stop: int) -> np.ndarray:
        out, spare = np.empty((self.width, stop - start)), np.empty(stop - start)
        for j, (column, (lower, upper)) in enumerate(zip(self.columns, self._numbers, strict=True)):
            middle = out[self.bounds[j]]
            if upper is None:
                middle[:] = lower[start:stop]
                continue
            half = out[self.bounds[j] + 1] if len(self.labels[j]) == 2 else spare
            np.subtract(upper[start:stop], lower[start:stop], out=half)
            np.subtract(lower[start:stop], column.origin, out=middle)
            half /= 2 * column.unit
            middle /= column.unit
            middle += half
        return out.T


class Quantiles(Features):
    """Each cell's quantiles at `count + 1` equally spaced levels, from 0 to 1."""

    def __init__(self, columns: Sequence[Column], count: int) -> None:
        self._levels = np.arange(count + 1) / count
        super().__init__(columns, [[f"q{level:.4g}" for level in self._levels]] * len(columns))

    def _write(self, start: int, stop: int) -> np.ndarray:
        parts = (column.take(slice(start, stop)).histograms() for column in self.columns)
        return np.hstack([cells.quantiles_at(self._levels) for cells in parts])


class Coordinates(Features):
    """The Euclidean form of a Wasserstein model, on that model's scales."""

    def __init__(self, model: Dissimilarity, pieces: int | None) -> None:
        self._model, self.embedding = model, Embedding(model, pieces)
        labels = list(map(_labels, model.columns, self.embedding.parts))
        super().__init__(model.columns, labels)
        self.units = np.array([term.scale for term in model.terms])

    def _load(self, columns: Sequence[Column]) -> None:
        super()._load(columns)
        self._model = self._model._with(pd.RangeIndex(self.rows), self.columns)

    def _write(self, start: int, stop: int) -> np.ndarray:
        return self.embedding.write(self._model, start, stop, np.zeros((stop - start, self.width)))

    def losses(self, shares: np.ndarray | None, trained: bool = True) -> np.ndarray:
        """A basis that is exact for the rows it was `trained` on need not be so for others."""
        losses = np.zeros(len(self.columns))
        for j, (column, part) in enumerate(zip(self.columns, self.embedding.parts, strict=True)):
            if column.kind == "histogram" and not (trained and part.exact):
                losses[j] = _loss(column, part.basis, shares)
        return losses


def _labels(column: Column, part: Part) -> Sequence[Any]:
    if column.kind == "interval":
        return ["mean", "std"][: part.width]
    if column.kind == "histogram":
        return [f"{what}{piece}" for piece in range(part.width // 2) for what in ("level", "slope")]
    return part.basis


def _loss(column: Column, levels: np.ndarray, shares: np.ndarray | None) -> float:
    """From a sample if there are many rows, which spares a pass over their coordinates."""
    rows = np.flatnonzero(column.present)
    if len(rows) > _LOSS_SAMPLE:
        rows = np.sort(np.random.default_rng(0).choice(rows, _LOSS_SAMPLE, replace=False))
    sample, weights = column.take(rows), shares_among(shares, rows)
    if not (whole := variance(sample, weights)):
        return 0.0
    kept = quantile_basis.coordinates(sample.histograms().storage, levels)
    centre(kept, or_equal(weights, len(rows)))
    return float(np.clip(1 - np.vdot(kept, kept) / whole, 0, 1))
