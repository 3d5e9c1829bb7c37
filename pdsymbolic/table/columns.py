"""A frame's columns as cells, each with the extent that it had in the training rows."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import ModalArray, interval_array
from pdsymbolic.runtime.errors import about_column, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.plain import cells_of, levels_of, meaning_of

_UNIT = re.compile(r"\[\w+")


@dataclass(frozen=True)
class Column:
    """Cells to compare. A plain number is a zero-width interval, and a label a set of one.

    `low` and `span` are the extent of a numeric column, and `span` the domain size of a set column.
    They are learnt once, and stay when other rows take the place of `cells`. An ordered categorical
    is the number `rank / len(levels)`, and keeps its `labels`.
    """

    name: Hashable
    cells: Any
    plain: bool
    low: float = 0.0
    span: float = 0.0
    levels: pd.Index | None = None  # of an ordered categorical

    @property
    def kind(self) -> str:
        return self.cells.kind

    @property
    def is_numeric(self) -> bool:
        return self.cells.is_numeric

    @property
    def content(self) -> str:
        """The kind, or `number` or `label` for a plain column."""
        return self.kind if not self.plain else "number" if self.is_numeric else "label"

    @property
    def present(self) -> np.ndarray:
        return ~self.cells.isna()

    @property
    def origin(self) -> float:
        """The point of the extent nearest zero. Subtracting it keeps digits before squaring."""
        return float(min(max(0.0, self.low), self.low + self.span))

    @property
    def unit(self) -> float:
        """A power of two near the span. Dividing by it is exact, and keeps squares in range."""
        return math.ldexp(1.0, math.frexp(self.span)[1]) if self.span else 1.0

    def labels(self) -> ModalArray:
        """A plain column of labels or ranks as certain categories, those of ranks in order."""
        if self.levels is None:
            return self.cells.to_kind("modal")
        ranks = np.nan_to_num(np.rint(self.cells.numbers()[0] * len(self.levels)), nan=-1)
        return ModalArray.from_labels(pd.Categorical.from_codes(ranks.astype(int), self.levels))

    def bounds(self) -> np.ndarray:
        """Lower and upper bounds side by side, from `origin` in `unit`s; zeros where missing."""
        bounds = np.column_stack(self.cells.numbers())
        bounds -= self.origin
        bounds /= self.unit
        bounds[~self.present] = 0
        return bounds

    def histograms(self) -> Any:
        """The cells as histograms, from `origin` in `unit`s."""
        return self.cells.as_histograms().rescaled(self.origin, self.unit)

    def take(self, rows: Any) -> Column:
        return replace(self, cells=self.cells[rows])

    def followed_by(self, other: Column) -> Column:
        with about_column(self.name):
            return replace(self, cells=self.cells._concat_same_type([self.cells, other.cells]))

    def read(self, frame: pd.DataFrame) -> Column:
        """This column of another frame, with the extent learnt here."""
        require_columns([self.name], frame.columns, "the fitted model")
        values = one_column(frame, self.name)
        with about_column(self.name):
            if values.isna().all():
                return replace(
                    self, cells=self.cells.take(np.full(len(frame), -1), allow_fill=True)
                )
            cells = _read(values, self.content == "label", self.levels)[0]
            if cells.kind != self.kind and (self.kind, cells.kind) != ("histogram", "interval"):
                raise TypeError(
                    f"it held {self.content} values when fitted but {values.dtype} now; "
                    "convert it with astype"
                )
            return replace(self, cells=self._comparable(cells).to_kind(self.kind))

    def _comparable(self, cells: Any) -> Any:
        """New cells, if their values can equal the fitted ones; times in the fitted zone."""
        fitted, new = self.cells.dtype.element, cells.dtype.element
        if fitted == new or "object" in (fitted, new):
            return cells
        if not self.is_numeric and (self.cells._is_untyped() or cells._is_untyped()):
            return cells
        if _family(fitted) != _family(new):
            raise TypeError(
                f"it held {fitted} when fitted but {new} now; convert it with astype"
                + " or tz_localize" * (fitted[:8] == new[:8])
            )
        unit = _UNIT.search(new)
        return cells.with_element(_UNIT.sub(unit[0], fitted)) if unit else cells


def _family(element: str) -> tuple[str, bool]:
    """Values compare within a family: numbers, text, flags, durations, naive or zoned times."""
    return element.partition("[")[0].replace("int64", "float64"), "," in element


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that a measure compares as a whole. A row that lacks one cell lacks them all."""

    columns: tuple[Column, ...]

    @property
    def name(self) -> Hashable:
        return tuple(column.name for column in self.columns)

    @property
    def present(self) -> np.ndarray:
        return np.logical_and.reduce([column.present for column in self.columns])

    def take(self, rows: Any) -> ColumnGroup:
        return ColumnGroup(tuple(column.take(rows) for column in self.columns))


def chosen_columns(frame: pd.DataFrame, columns: Any, excluded: Sequence[Any] = ()) -> list[Any]:
    """The names that `columns=` picks: by default, all but the `excluded`."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"expected a DataFrame, got {type(frame).__name__}; see Series.to_frame")
    if columns is None:
        names = [name for name in frame.columns if name not in excluded]
    else:
        single = not pd.api.types.is_list_like(columns) or (
            isinstance(columns, tuple) and columns in frame.columns
        )
        names = list(dict.fromkeys([columns] if single else columns))
        require_columns(names, frame.columns, "columns=")
    if not names:
        raise ValueError("there are no columns to use; the frame or columns= is empty")
    return names


def read_column(
    frame: pd.DataFrame,
    name: Hashable,
    domain: Any = None,
    as_labels: bool = False,
    counted: np.ndarray | None = None,
) -> Column:
    """Read a column, and learn its extent from the `counted` rows; by default, from all."""
    values = one_column(frame, name)
    with about_column(name):
        ranked = not as_labels and values.dtype != object and meaning_of(values) == "rank"
        levels = levels_of(values) if ranked else None
        cells, plain = _read(values, as_labels, levels)
        seen = cells if counted is None else cells[counted]
        if ranked:
            low, span = 0.0, 1.0
        elif cells.is_numeric:
            low, high = _numeric_extent(seen, domain)
            span = high - low
        else:
            low, span = 0.0, _domain_size(seen, domain)
        if not math.isfinite(4 * span):
            raise ValueError("its values span more than a float can hold; rescale them")
    return Column(name, cells, plain, low, span, levels)


def _read(values: pd.Series, as_labels: bool, levels: pd.Index | None) -> tuple[Any, bool]:
    """The cells, and whether the values were plain."""
    if levels is None:
        return cells_of(values, as_labels)
    ranks = levels.get_indexer(values.astype(object))
    if (unknown := (ranks < 0) & values.notna().to_numpy()).any():
        raise ValueError(f"{listed(values[unknown].unique())} is not among its ordered levels")
    position = np.where(ranks < 0, np.nan, ranks / max(1, len(levels)))
    return interval_array(position, position), True


def _numeric_extent(cells: Any, domain: Any) -> tuple[float, float]:
    low, high = map(float, cells.span())
    if domain is None:
        return low, high
    if not isinstance(domain, tuple | list) or len(domain) != 2:
        raise ValueError(f"its domain must be a (lowest, highest) pair; got {domain!r}")
    given = tuple(map(float, interval_array(domain[:1], domain[1:]).span()))
    if not cells.isna().all() and (given[0] > low or given[1] < high):
        raise ValueError(f"its values go beyond the domain {domain!r}; widen the domain")
    return given[0], given[1]


def _domain_size(cells: Any, domain: Any) -> float:
    used = cells.compact().categories
    if domain is None:
        return float(len(used))
    allowed = pd.Index(list(domain)).unique()
    if not used.isin(allowed).all():
        raise ValueError(f"the domain lacks {listed(used[~used.isin(allowed)])}; add them to it")
    return float(len(allowed))
