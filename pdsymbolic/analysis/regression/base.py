"""What the methods share: predictors as terms, and coefficients in the columns' own units."""

from __future__ import annotations

import copy
from collections.abc import Collection, Hashable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import finite_product
from pdsymbolic.maths import ragged
from pdsymbolic.stats.noise import filled_counts
from pdsymbolic.table import Column, Table
from pdsymbolic.table.bases import Basis, IntervalBasis, ShareBasis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal

_ALWAYS_FEW = 10
_MOST_CATEGORIES = 4_000


def most_free_terms(rows: int) -> float:
    """With more unpenalised coefficients, a fit would mostly repeat its rows."""
    return max(rows / 2, _ALWAYS_FEW)


class TermBasis(ShareBasis):
    """Each category's share, or 1 for a member of a set. A `baseline` has no coordinate.

    The share of a category that the training cells lack is spread as in the average cell.
    """

    def __init__(self, column: Column, weights: np.ndarray, in_order: bool, baseline: bool) -> None:
        cells = column.cells.compact()
        names = cells.categories
        self._adds_up = column.content != "set"
        means = np.bincount(cells.codes, cells.masses() * weights[ragged.row_of(cells.offsets)])
        order = np.arange(len(names))
        if not (in_order or cells.ordered):
            order = (names.map(str) if names.dtype == object else names).argsort()
        dropped, kept = np.split(order, [int(baseline and self._adds_up)])
        self.baseline = list(names[dropped])
        self._known = names
        self.labels = names[kept]
        self._means = means[kept]

    def values(self, cells: Any) -> np.ndarray:
        return cells.masses()

    def noise(self, column: Column, weights: np.ndarray) -> np.ndarray | None:
        """The mean sampling covariance of the shares: multinomial, if they have counts."""
        if column.kind != "modal" or (counts := filled_counts(column)) is None:
            return None
        cells = column.cells.compact()
        shares = cells.sparse(cells.shares())[:, cells.categories.get_indexer(self.labels)]
        weighted = shares.T * (weights / np.maximum(counts - 1, 1))
        return np.diag(weighted.sum(axis=1)) - (weighted @ shares).toarray()

    def prepare(self, column: Column) -> Any:
        return super().prepare(column), self._known.get_indexer(column.cells.categories) < 0

    def write(self, column: Any, rows: slice, unit: float, out: np.ndarray, first: int) -> None:
        prepared, unknown = column
        super().write(prepared, rows, unit, out, first)
        if self._adds_up and unknown.any():
            cells = prepared[0][rows]
            lost = cells.masses() * unknown[cells.codes]
            shares = np.bincount(ragged.row_of(cells.offsets), lost, len(cells))
            out[:, first : first + self.width] += np.outer(shares, self._means / unit)


class LinearModel:
    """One method, fitted on complete rows whose last column is the target.

    A *term* is a numeric predictor, or one category of a predictor. A *part* is what a column of
    coefficients predicts, such as the centre or the radius.
    """

    parts: ClassVar[tuple[str, ...]]
    #: The `Column.content`s of the numeric predictors, and of the targets, that it takes.
    predictors: ClassVar[tuple[str, ...]] = ("number", "interval", "histogram")
    targets: ClassVar[tuple[str, ...]] = predictors
    #: Whether columns of shares are penalised, and so need no baseline.
    penalises: ClassVar[bool] = False

    #: What `learn` finds. In the columns' own units: the intercept and then the terms, by part.
    coefficients: np.ndarray
    #: The coefficient functions of `curve_terms`, at `levels` from 0 to 1.
    curves, curve_terms, levels = np.empty((0, 0)), np.empty(0, np.int64), np.empty(0)
    #: In units: the mean coordinates, and the error and variance of the target's means.
    mean: np.ndarray
    centre_errors: tuple[float, float]

    def __init__(self, table: Table, in_order: Collection[Hashable]) -> None:
        """`in_order` names the columns whose categories are not to be sorted."""
        self.table = table
        (*given, self.target) = table.columns
        bases = [
            self._basis(column) if column.is_numeric else self._categories(column, in_order)
            for column in given
        ]
        units = [column.unit if column.is_numeric else 1.0 for column in table.columns]
        self.coordinates = Coordinates(table, [*bases, self._target_basis()], units)
        offsets = self.coordinates.offsets
        owners = self.coordinates.owners
        self.is_numeric = np.array([column.is_numeric for column in table.columns])
        places = np.arange(offsets[-2])
        #: Each term's coordinate, which for a numeric predictor is its mean, and its column.
        self.places = places[~self.is_numeric[owners[places]] | np.isin(places, offsets)]
        self.owners = owners[self.places]

    def _basis(self, column: Column) -> Basis:
        return IntervalBasis(0)

    def _target_basis(self) -> Basis:
        return self._basis(self.target)

    def _categories(self, column: Column, in_order: Collection[Hashable]) -> Basis:
        rows = len(self.table)
        penalised = self.penalises and not column.plain
        weights = or_equal(self.table.shares, rows)
        basis = TermBasis(column, weights, column.name in in_order, baseline=not penalised)
        if basis.width > min(_MOST_CATEGORIES, np.inf if penalised else most_free_terms(rows)):
            raise ValueError(
                f"column {column.name!r} needs {basis.width:,} coefficients, too many to fit on "
                f"{rows:,} rows; merge its rare categories, or leave it out with predictors="
            )
        return basis

    def learn(self, coordinates: Coordinates) -> None:
        """Fit on `self.coordinates`, or on the same under other weights."""
        raise NotImplementedError

    def denoised(self) -> Self:
        """A fit whose coefficients allow for the cells' sampling noise; this one if it has none."""
        return self

    def refitted(self, coordinates: Coordinates, rng: np.random.Generator) -> Self:
        """A bootstrap copy, fitted on the same coordinates under other weights."""
        other = copy.copy(self)
        other.learn(coordinates)
        return other

    def predict(self, table: Table) -> Any:
        """The target's values, for a table of the predictors."""
        raise NotImplementedError

    def errors(self) -> tuple[float, float]:
        """In units, the mean squared Wasserstein error, and what `r2` compares it with."""
        return self.centre_errors

    def terms(self) -> pd.Index:
        """The name of each term: that of its column, or `column=category`."""
        if self.is_numeric.all():
            return self.table.names[:-1]
        names: list[Hashable] = []
        for column, basis in zip(self.table.columns[:-1], self.coordinates.bases, strict=False):
            categories = (f"{column.name}={label}" for label in basis.labels)
            names += [column.name] if column.is_numeric else categories
        return pd.Index(names, tupleize_cols=False)

    def baselines(self) -> list[str]:
        """The categories that the others are measured from."""
        pairs = zip(self.table.columns, self.coordinates.bases, strict=True)
        return [f"{c.name}={label}" for c, b in pairs for label in getattr(b, "baseline", ())]

    def design(self, table: Table) -> Coordinates:
        """The coordinates of a table of the predictors, with the mean for a missing cell."""
        design = Coordinates(table, self.coordinates.bases[:-1], self.coordinates.units[:-1])
        design.filler = self.mean[: design.width]
        return design

    def in_own_units(self, slopes: np.ndarray, constants: Any, located: Any) -> np.ndarray:
        """The intercept over the slopes, by part. A `located` part moves with the origins."""
        columns = self.table.columns
        units = self.coordinates.units
        slopes = finite_product(slopes, 1 / units[self.owners, None], units[-1], columns)
        origins = np.array([column.origin for column in columns])
        shifts = (origins[-1] - origins[self.owners] @ slopes) * located
        return np.vstack([np.multiply(constants, units[-1]) + shifts, slopes]) + 0.0
