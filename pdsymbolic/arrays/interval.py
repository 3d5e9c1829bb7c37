"""Columns of closed intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdsymbolic.arrays import units
from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.cells import IntervalValue
from pdsymbolic.arrays.dtypes import SymbolicDtype
from pdsymbolic.arrays.elements import as_bounds, as_numbers, as_words, from_numbers, from_ticks
from pdsymbolic.arrays.histogram import HistogramArray
from pdsymbolic.arrays.numeric import NumericArray, check_levels
from pdsymbolic.arrays.operators import Operation
from pdsymbolic.maths import mapping, ragged
from pdsymbolic.runtime.errors import reject_rows


class Bounds(NamedTuple):
    """Floats or times; both bounds of a missing cell are missing."""

    lower: pd.Index
    upper: pd.Index


def interval_array(lower: Any, upper: Any) -> IntervalArray:
    """Make a column of closed intervals.

    Parameters
    ----------
    lower, upper : array-like
        Numbers, datetimes or timedeltas. A row that lacks both is a missing cell.

    Returns
    -------
    IntervalArray

    Examples
    --------
    >>> pd.Series(pds.interval_array([23.7, None], [44.8, None]))
    0    [23.7, 44.8]
    1             NaN
    dtype: symbolic[interval]
    """
    low, high = as_bounds(lower), as_bounds(upper)
    if len(low) != len(high):
        raise ValueError(f"{len(low)} lower bounds but {len(high)} upper; give one of each a row")
    reject_rows(low.isna() != high.isna(), "only one bound", "give both, or neither for missing")
    if low.dtype != high.dtype:
        both = low.append(high)
        if both.dtype == object:
            raise TypeError(f"lower bounds are {low.dtype} but upper {high.dtype}; use one type")
        low, high = both[: len(low)], both[len(low) :]
    if low.dtype.kind == "f":
        reject_rows(np.isinf(low) | np.isinf(high), "an infinite bound", "give a finite one")
    reject_rows(low > high, "lower > upper", "swap or correct the bounds")
    return IntervalArray(Bounds(low, high))


def _bounds_of(cell: Any) -> tuple[Any, Any]:
    if cell is None:
        return None, None
    if isinstance(cell, IntervalValue):
        return cell.lower, cell.upper
    if isinstance(cell, pd.Interval):
        return cell.left, cell.right
    if isinstance(cell, tuple | list | np.ndarray) and len(cell) == 2:
        return cell[0], cell[1]
    if pd.api.types.is_scalar(cell):
        return cell, cell
    raise TypeError(f"{cell!r} is not an interval; give an IntervalValue or a (lower, upper) pair")


class IntervalArray(NumericArray):
    """A column of intervals, each read as a uniform distribution. See `interval_array`.

    Examples
    --------
    >>> pds.interval_array([1], [2])[0]
    IntervalValue(1.0, 2.0)
    """

    kind = "interval"
    cell_type = IntervalValue
    storage: Bounds

    @classmethod
    def _gather(cls, cells: Sequence[Any]) -> Any:
        pairs = [_bounds_of(cell) for cell in cells]
        return interval_array([pair[0] for pair in pairs], [pair[1] for pair in pairs])

    @classmethod
    def from_numbers(cls, lower: np.ndarray, upper: np.ndarray, element: str) -> Self:
        """The inverse of `numbers`, unchecked."""
        return cls(Bounds(from_numbers(lower + 0.0, element), from_numbers(upper + 0.0, element)))

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds as floats; times count seconds."""
        return as_numbers(self.storage.lower), as_numbers(self.storage.upper)

    @property
    def dtype(self) -> SymbolicDtype:
        return SymbolicDtype("interval", str(self.storage.lower.dtype))

    def _storage_bytes(self) -> int:
        return self.storage.lower.nbytes + self.storage.upper.nbytes

    def __len__(self) -> int:
        return len(self.storage.lower)

    def isna(self) -> np.ndarray:
        return self.storage.lower.isna().copy()

    def with_element(self, element: str) -> Self:
        if element == self.dtype.element:
            return self
        if self.isna().all():
            return self.from_numbers(*self.numbers(), element).with_records_of(self)
        if element[:4] != self.dtype.element[:4]:
            raise TypeError(f"cannot read {self.dtype.element} bounds as {element}")
        return type(self)(
            Bounds(*(bounds.astype(element) for bounds in self.storage)), self.tally, self.recipe
        )

    def to_kind(self, kind: str) -> SymbolicArray:
        if kind != "histogram":
            return super().to_kind(kind)
        if self.dtype.element != "float64":
            raise TypeError("histograms hold numbers, not times; convert the bounds to numbers")
        return self.as_histograms()

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pd.api.types.pandas_dtype(dtype)
        if isinstance(dtype, pd.IntervalDtype):
            closed = dtype.closed or "both"
            plain = pd.arrays.IntervalArray.from_arrays(*self.storage, closed, copy=True)
            return plain if dtype.subtype is None else plain.astype(dtype)
        return super().astype(dtype, copy)

    def as_histograms(self) -> HistogramArray:
        """Each interval as a single bin over `numbers`."""
        present = ~self.isna()
        edges = np.column_stack(self.numbers())[present].ravel()
        offsets, probs = ragged.offsets_of(present), np.ones(len(edges) // 2)
        return HistogramArray.from_rows(offsets, edges, probs).with_records_of(self)

    @classmethod
    def _join(cls, arrays: Sequence[Self]) -> Self:
        sides = zip(*(array.storage for array in arrays), strict=True)
        return cls(Bounds(*(side[0].append(list(side[1:])) for side in sides)))

    def _rows(self, rows: Any) -> Self:
        if isinstance(rows, slice):
            return type(self)(Bounds(*(bounds[rows] for bounds in self.storage)))
        taken = (bounds.array.take(rows, allow_fill=True) for bounds in self.storage)
        return type(self)(Bounds(*(pd.Index(bounds, copy=False) for bounds in taken)))

    def _cell_parts(self) -> list[tuple[Any, ...]]:
        return list(zip(*(bounds.tolist() for bounds in self.storage), strict=True))

    def _digests(self) -> np.ndarray:
        words = np.column_stack([as_words(bounds) for bounds in self.storage]).ravel()
        return ragged.digest(ragged.even_offsets(len(self), 2), words)

    def span(self) -> tuple[float, float]:
        lower, upper = self.numbers()
        return (0.0, 0.0) if self.isna().all() else (np.nanmin(lower), np.nanmax(upper))

    def _mix(self, groups: np.ndarray, count: int, weights: np.ndarray | None) -> Self:
        cells, groups, _ = self._members(groups, count, weights)
        element = self.dtype.element
        empty = np.bincount(groups, minlength=count) == 0
        hull = []
        for bounds, outermost in zip(cells.storage, (np.minimum, np.maximum), strict=True):
            values = bounds.to_numpy() if element == "float64" else bounds.asi8  # times stay exact
            side = np.zeros(count, values.dtype)
            side[groups] = values
            outermost.at(side, groups, values)
            found = pd.Index(side) if element == "float64" else from_ticks(side, element)
            hull.append(found.where(~empty))
        return type(self)(Bounds(*hull))

    def barycenter(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Self:
        cells, groups, shares = self._members(groups, count, weights)
        origin = np.full(count, np.nan)
        origin[groups] = cells.numbers()[0]
        lower, upper = (
            origin + np.bincount(groups, shares * (bounds - origin[groups]), count)
            for bounds in cells.numbers()
        )
        return self.from_numbers(lower, upper, self.dtype.element)

    def _with_operand(self, operation: Operation, operand: pd.Index) -> Self:
        timed = operand.dtype.kind != "f" or self.dtype.element != "float64"
        if timed and self.dtype.element == "float64":
            raise TypeError("these intervals hold numbers, not times; give a number")
        other = operand if len(operand) == len(self) else operand[0]
        with np.errstate(all="ignore"):
            if timed:
                first, second = self._timed_bounds(operation, other)
            else:
                first, second = (operation(b, np.asarray(other)) for b in self.numbers())
        cells = self._between(first, second)
        lost = ~np.logical_and(*map(np.isfinite, cells.numbers()))
        units.reject_infinite(lost & ~self.isna() & operand.notna())
        return cells

    def _timed_bounds(self, operation: Operation, other: Any) -> list[Any]:
        try:
            return [operation(bounds, other) for bounds in self.storage]
        except TypeError as error:
            raise TypeError(
                f"this arithmetic is not defined for intervals of {self.dtype.element}; "
                "shift times by a pd.Timedelta, and scale only durations"
            ) from error

    def _between(self, first: Any, second: Any) -> Self:
        """The intervals between two vectors of bounds, in whichever order those come."""
        first, second = as_bounds(first), as_bounds(second)
        if (falling := first > second).any():
            first, second = first.where(~falling, second), second.where(~falling, first)
        return type(self)(Bounds(first, second), self.tally, self.recipe)

    def transformed(self, function: Callable[[Any], Any]) -> Self:
        if self.dtype.element != "float64":
            raise TypeError("transform is for numbers; divide durations by a pd.Timedelta first")
        values = mapping.probe(units.on_vectors(function), *self.numbers())
        values[:, self.isna()] = np.nan
        turns = np.logical_and(*mapping.directions(values))
        units.reject_unmapped(~self.isna() & (turns | ~np.isfinite(values).all(axis=0)))
        return self._between(values[0], values[-1])

    def cell_bounds(self) -> Bounds:
        return self.storage

    def cell_mean(self) -> Any:
        return self.cell_quantile(0.5)

    def cell_std(self) -> Any:
        return (self.storage.upper - self.storage.lower) / np.sqrt(12)

    def cell_quantile(self, p: Any) -> Any:
        levels, (lower, upper) = check_levels(p, gaps=np.ndim(p) > 0), self.storage
        inside = lower + (upper - lower) * (levels if np.ndim(p) else levels[0])
        return inside.where(np.broadcast_to(levels != 1, len(self)), upper)

    def cell_contains(self, x: Any) -> np.ndarray:
        x = self._on_axis(x)
        return (self.storage.lower <= x) & (self.storage.upper >= x)

    def cell_cdf(self, x: Any) -> np.ndarray:
        x, (lower, upper) = self._on_axis(x), self.storage
        with np.errstate(invalid="ignore", divide="ignore"):
            inside = np.asarray((x - lower) / (upper - lower), float)
        return np.where(upper <= x, 1.0, np.where(lower > x, 0.0, inside))
