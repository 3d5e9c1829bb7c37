"""Three ways to see a row as a point, each of which predicts best on some data."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.analysis.features import numeric_traits, record_traits
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.stats.smooth import smooth_basis
from pdsymbolic.stats.traits import Trait, trait_matrix, traits_of
from pdsymbolic.table import Column, Table

#: A trait that varies by less than this share of its size varies only by rounding.
_ROUNDING = 1e-12


class Points(NamedTuple):
    """Rows by centred coordinates: smooth Hellinger `shapes`, and traits' `values` and `ranks`."""

    shapes: np.ndarray
    values: np.ndarray
    ranks: np.ndarray

    def take(self, rows: np.ndarray) -> Points:
        return Points(*(view[rows] for view in self))


class Views:
    """Frozen on some rows, whose `points` it keeps. A missing cell is average, and flagged."""

    def __init__(self, table: Table) -> None:
        self._columns = run_tasks(_ColumnViews, table.columns)
        parts = [column.points for column in self._columns]
        # Plain values never overlap, and would drown the shapes of the cells beside them.
        spreads = np.sqrt([part.shapes.var(axis=0).sum() for part in parts])
        plain = np.array([column.plain for column in table.columns])
        usual = spreads[~plain].mean() if spreads[~plain].any() else 1.0
        self._scales = np.divide(usual, spreads, np.ones(len(parts)), where=plain & (spreads > 0))
        self.points = self._joined(parts)
        #: For each view, where each column's coordinates start, and where the last ends.
        self.offsets = {
            view: np.cumsum([0, *(getattr(part, view).shape[1] for part in parts)])
            for view in Points._fields
        }
        for column in self._columns:
            del column.points

    def of(self, table: Table) -> Points:
        pairs = list(zip(self._columns, table.columns, strict=True))
        return self._joined(run_tasks(lambda pair: pair[0].of(pair[1]), pairs))

    def _joined(self, parts: list[Points]) -> Points:
        shapes, values, ranks = zip(*parts, strict=True)
        scaled = list(map(np.multiply, shapes, self._scales))
        return Points(*(np.hstack(view, dtype=np.float32) for view in (scaled, values, ranks)))


class _ColumnViews:
    def __init__(self, column: Column) -> None:
        described = numeric_traits(column) if column.is_numeric else traits_of(column)
        self._traits = [*record_traits(column), *described]
        self._basis = None if column.plain else smooth_basis(column)
        shapes, traits = self._measure(column)
        self._mean_shape = shapes.sum(axis=0) / max(1, column.present.sum())
        self._scale = _Standardiser(traits)
        self._ranks = [_mid_ranks(values) for values in self._scale.of(traits).T]
        self.points = self._points(column, shapes, traits)

    def of(self, column: Column) -> Points:
        return self._points(column, *self._measure(column))

    def _measure(self, column: Column) -> tuple[np.ndarray, np.ndarray]:
        traits = trait_matrix(self._traits, column)
        derived = [column.present]
        factors = [Trait.of(column, "count"), Trait.of(column, "mean")]
        if all(trait in self._traits for trait in factors):  # the total, such as a customer's spend
            counts, means = (traits[:, self._traits.index(trait)] for trait in factors)
            derived.append(counts * np.nan_to_num(means / column.unit))
        shapes = traits[:, :0] if self._basis is None else self._basis.matrix(column)
        return shapes, np.column_stack([traits, *derived])

    def _points(self, column: Column, shapes: np.ndarray, traits: np.ndarray) -> Points:
        values = self._scale.of(traits)
        ranks = np.empty_like(values)
        for place, known in enumerate(self._ranks):
            ranks[:, place] = np.interp(values[:, place], *known)
        shapes[column.present] -= self._mean_shape
        return Points(ranks if self._basis is None else shapes, values, ranks)


class _Standardiser:
    """Standardises the traits that vary, held within their fitted range. NaN becomes the mean."""

    def __init__(self, traits: np.ndarray) -> None:
        self._lowest = np.fmin.reduce(traits)
        self._highest = np.fmax.reduce(traits)
        largest = np.maximum(abs(self._highest), abs(self._lowest))
        self._varying = self._highest - self._lowest > _ROUNDING * largest
        self._units = largest[self._varying]
        relative = traits[:, self._varying] / self._units
        self._means = np.nanmean(relative, axis=0)
        self._deviations = np.nanstd(relative, axis=0)

    def of(self, traits: np.ndarray) -> np.ndarray:
        held = traits.clip(self._lowest, self._highest)[:, self._varying]
        values = (held / self._units - self._means) / self._deviations
        return np.nan_to_num(values).round(9)  # values tie that differ by the order of a sum


def _mid_ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and their standardised ranks."""
    distinct, counts = np.unique(values, return_counts=True)
    shares = counts / len(values)
    ranks = shares.cumsum() - shares / 2 - 0.5
    return distinct, ranks / np.sqrt(shares @ ranks**2)
