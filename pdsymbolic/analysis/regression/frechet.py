"""A distribution on plain columns: global Fréchet regression, after Petersen and Müller.

That is least squares at each level of the quantile function, and then the nearest rising function.
"""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pdsymbolic.analysis.covariance import shape_products
from pdsymbolic.analysis.regression.base import LinearModel
from pdsymbolic.analysis.regression.least_squares import squared_error, whitening
from pdsymbolic.analysis.regression.quantile_bias import QuantileBias
from pdsymbolic.arrays import HistogramArray, IntervalArray
from pdsymbolic.maths.isotonic import nearest_rising
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.stats.noise import filled_counts
from pdsymbolic.table import Column, Table
from pdsymbolic.table.bases import Basis, QuantileBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal, variance

_LEVELS = np.arange(1, 100) / 100
_TABULATED = [10, 25, 50, 75, 90]
_PIECES_PER_TASK = 1 << 17


class _SummaryBasis(Basis):
    """The mean, and then the percentiles from 1 to 99, less their `bias`."""

    labels = range(100)

    def __init__(self, bias: QuantileBias | None) -> None:
        self._bias = bias

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        cells = column.take(rows).cells.as_histograms().rescaled(column.origin, unit)
        out[:, first] = cells.cell_mean()
        out[:, first + 1 : first + self.width] = cells.quantiles_at(_LEVELS)
        if self._bias is not None:
            out[:, first + 1 : first + self.width] -= self._bias.of(rows)


class Frechet(LinearModel):
    """The coefficients come from the percentiles, and predictions from the whole function."""

    parts = ("mean", *(f"q{percent / 100}" for percent in _TABULATED))
    predictors = ("number",)
    targets = ("interval", "histogram")
    levels = _LEVELS

    def _target_basis(self) -> Basis:
        return _SummaryBasis(None)

    def denoised(self) -> Self:
        counts = filled_counts(self.target) if self.target.kind == "histogram" else None
        if counts is None or not np.ptp(counts.round()) or not self.target.span:
            return self
        basis = _SummaryBasis(QuantileBias(self.target, counts, _LEVELS))
        bases = [*self.coordinates.bases[:-1], basis]
        other = copy.copy(self)
        other.coordinates = Coordinates(self.table, bases, self.coordinates.units)
        other.learn(other.coordinates)
        return other

    def learn(self, coordinates: Coordinates) -> None:
        self.mean, products, slopes = _regress_last_column(coordinates)
        self.centre_errors = squared_error(products, slopes[:, 0]), max(products[-1, -1], 0.0)
        constants = self.mean[len(slopes) :] - self.mean[: len(slopes)] @ slopes
        found = self.in_own_units(slopes, constants, 1)
        self.coefficients = found[:, [0, *_TABULATED]]
        self.curves = found[1:, 1:].T
        self.curve_terms = np.arange(len(slopes))

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The widths of some linear pieces; and at both ends of each, the mean and the slopes."""
        target = replace(self.target, cells=self.target.cells.as_histograms())
        basis = QuantileBasis(target)
        table = self.table
        table = Table(table.index, (*table.columns[:-1], target), table.weights)
        bases = [*self.coordinates.bases[:-1], basis]
        mean, _, slopes = _regress_last_column(Coordinates(table, bases, self.coordinates.units))
        found = np.vstack([mean[len(slopes) :], slopes])
        widths = np.diff(basis.levels)
        middles, halves = found[:, ::2] / np.sqrt(widths), found[:, 1::2] * np.sqrt(3 / widths)
        starts, stops = middles - halves, middles + halves
        if not basis.is_exact:  # its jumps are artefacts; joining them thus keeps the mean
            joints = stops[:, :-1] * widths[:-1] + starts[:, 1:] * widths[1:]
            stops[:, :-1] = starts[:, 1:] = joints / (widths[:-1] + widths[1:])
        ends = np.stack([starts, stops], axis=2).reshape(len(found), -1)
        return widths, ends[0], ends[1:]

    def _histograms(
        self, design: Coordinates, span: tuple[int, int], origin: float, unit: float
    ) -> HistogramArray:
        widths, mean, slopes = self._pieces
        ends = (design.block(*span) - design.filler) @ slopes + mean
        offsets, edges, masses = nearest_rising(ends, widths)
        return HistogramArray.from_rows(offsets, origin + edges * unit, masses)

    def _spans(self, rows: int) -> list[tuple[int, int]]:
        return spans(rows, max(1, _PIECES_PER_TASK // len(self._pieces[0]))) or [(0, 0)]

    def predict(self, table: Table) -> HistogramArray | IntervalArray:
        bins = len(self._pieces[0])
        target = self.target
        design = self.design(table)
        what = f"predicting {len(table):,} histograms of {bins:,} bins"
        require_memory(32 * len(table) * bins, what, "predict the rows in batches")
        cells = HistogramArray._concat_same_type(
            run_tasks(
                lambda span: self._histograms(design, span, target.origin, target.unit),
                self._spans(len(table)),
            )
        )
        if target.kind == "histogram":
            return cells
        lower, upper = cells.cell_bounds()
        return IntervalArray.from_numbers(lower, upper, target.cells.dtype.element)

    def errors(self) -> tuple[float, float]:
        """`r2` compares with the barycentre, which is the fit on no predictors."""
        design = self.design(Table(self.table.index, self.table.columns[:-1]))
        shares = or_equal(self.table.shares, len(self.table))

        def add(span: tuple[int, int]) -> float:
            rows = slice(*span)
            pair = self.target.take(rows), Column(None, self._histograms(design, span, 0, 1), False)
            shapes = shape_products(Table(self.table.index[rows], pair, shares[rows]))
            return squared_error(shapes, np.ones(1)) * shares[rows].sum()

        error = self.centre_errors[0] + sum(run_tasks(add, self._spans(len(shares))))
        total = variance(self.target, self.table.shares)
        return error if total else 0.0, total


def _regress_last_column(coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean; the covariance up to the target's first coordinate; and the slopes of them all.

    The target's coordinates are many, and their products with one another are never formed.
    """
    shares = or_equal(coordinates.table.shares, len(coordinates))
    terms = coordinates.offsets[-2]
    heaviest = int(shares.argmax())
    pivot = coordinates.block(heaviest, heaviest + 1)[0]

    def add(rows: slice, block: np.ndarray) -> np.ndarray:
        block -= pivot
        return np.vstack([shares[rows], block[:, : terms + 1].T * shares[rows]]) @ block

    sums: Any = sum(coordinates.each_block(add))
    mean = sums[0]
    products = sums[1:] - np.outer(sums[0, : terms + 1], sums[0])
    mixtures = whitening(products[:-1, :terms])
    return pivot + mean, products[:, : terms + 1], mixtures @ (mixtures.T @ products[:-1, terms:])
