"""The values in symbolic columns.

Cells are immutable and hashable. They are deliberately not iterable: pandas would spread an
iterable over rows when it is assigned.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pdsymbolic.arrays.dtypes import ARRAY_TYPES

NO_ORDER = (
    "symbolic cells have no order; sort by a number, as with key=lambda s: s.sym.mean(), "
    "and group by them with sort=False"
)


class Batch:
    """Cells that were handed out together. Their parts are worked out when one is first read.

    pandas turns a column into cells and straight back in `stack` and elsewhere; then none ever is.
    """

    def __init__(self, column: Any) -> None:
        self.column = column

    @functools.cached_property
    def parts(self) -> list[tuple[Any, ...]]:
        return self.column._cell_parts()

    @functools.cached_property
    def counts(self) -> list[tuple[float, ...]] | None:
        """Each cell's entry in the tally."""
        tally = getattr(self.column, "tally", None)
        return tally and list(zip(*(vector.tolist() for vector in tally), strict=True))


class Cell:
    """What the four kinds of cell share. A cell is checked and measured as a one-row column."""

    __slots__ = ("_batch", "_row")
    kind: ClassVar[str]
    _batch: Batch
    _row: int

    @classmethod
    def _all_of(cls, column: Any) -> list[Any]:
        """The cells of a column that nobody else holds, with NaN for missing."""
        batch = Batch(column)
        cells: list[Any] = list(map(object.__new__, repeat(cls, len(column))))
        for row, cell in enumerate(cells):
            cell._batch, cell._row = batch, row
        for row in np.flatnonzero(column.isna()).tolist():
            cells[row] = np.nan
        return cells

    @classmethod
    def _trusted(cls, *parts: Any) -> Self:
        cell = object.__new__(cls)
        cell._batch, cell._row = Batch(None), 0
        cell._batch.parts = [parts]
        return cell

    def _adopt(self, *parts: Any) -> None:
        self._batch, self._row = Batch(self._trusted(*parts)._column()), 0
        if self._batch.column.isna()[0]:
            raise ValueError(f"this {self.kind} cell is empty; use None for a missing cell")

    @property
    def _parts(self) -> tuple[Any, ...]:
        return self._batch.parts[self._row]

    @property
    def _counts(self) -> tuple[float, ...] | None:
        return self._batch.counts[self._row] if self._batch.counts else None

    def _column(self) -> Any:
        if self._batch.column is None:
            return ARRAY_TYPES[self.kind].from_cells([self])
        return self._batch.column[self._row : self._row + 1]

    def _key(self) -> Hashable:
        return self._parts

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self._key() == other._key()

    def __lt__(self, other: object) -> bool:
        raise TypeError(NO_ORDER)

    __le__ = __gt__ = __ge__ = __lt__

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return self._trusted, self._parts, self._counts

    def __setstate__(self, counts: tuple[float, ...]) -> None:
        self._batch.counts = [counts]

    def __str__(self) -> str:
        from pdsymbolic.arrays.notation import format_cell

        return format_cell(self)


class NumericCell(Cell):
    """A distribution on the number line."""

    __slots__ = ()

    def mean(self) -> Any:
        """The mean."""
        return self._column().cell_mean()[0]

    def std(self) -> Any:
        """The standard deviation."""
        return self._column().cell_std()[0]

    def quantile(self, p: float) -> Any:
        """The value below which a share `p` of the mass lies."""
        return self._column().cell_quantile(p)[0]

    def cdf(self, x: Any) -> float:
        """The share of the mass at or below `x`."""
        return self._column().cell_cdf(x)[0]


class IntervalValue(NumericCell):
    """A closed interval of numbers, datetimes or timedeltas.

    Parameters
    ----------
    lower, upper : float, datetime or timedelta
        Finite bounds, with `lower <= upper`.

    Examples
    --------
    >>> income = pds.IntervalValue(23.7, 44.8)
    >>> print(income, income.upper)
    [23.7, 44.8] 44.8
    """

    __slots__ = ()
    kind = "interval"

    def __init__(self, lower: Any, upper: Any) -> None:
        self._adopt(lower, upper)

    @property
    def lower(self) -> Any:
        """The lower bound."""
        return self._parts[0]

    @property
    def upper(self) -> Any:
        """The upper bound."""
        return self._parts[1]

    def __repr__(self) -> str:
        return f"IntervalValue({self.lower!r}, {self.upper!r})"


class HistogramValue(NumericCell):
    """A distribution that is uniform inside each bin.

    Parameters
    ----------
    edges : array-like
        Finite edges that never fall. Two equal edges make a point mass.
    probs : array-like
        A count or share for each bin; they are scaled to sum to one.

    Examples
    --------
    >>> cell = pds.HistogramValue([0, 1, 5], [3, 1])
    >>> cell
    HistogramValue([0.0, 1.0, 5.0], [0.75, 0.25])
    >>> float(cell.mean())
    1.125
    """

    __slots__ = ()
    kind = "histogram"

    def __init__(self, edges: ArrayLike, probs: ArrayLike) -> None:
        self._adopt(np.asarray(edges, float), np.asarray(probs, float))

    @property
    def edges(self) -> np.ndarray:
        """The edges of the bins."""
        return self._parts[0]

    @property
    def probs(self) -> np.ndarray:
        """The share of each bin."""
        return self._parts[1]

    def _key(self) -> Hashable:
        return self.edges.tobytes(), self.probs.tobytes()

    def __repr__(self) -> str:
        return f"HistogramValue({self.edges.tolist()}, {self.probs.tolist()})"


class ModalValue(Cell):
    """A distribution over categories.

    Parameters
    ----------
    shares : mapping
        A count or share for each category. They are scaled to sum to one, and zeros are dropped.

    Examples
    --------
    >>> cell = pds.ModalValue({"owner": 3, "renter": 1})
    >>> cell.categories, cell.probs
    (('owner', 'renter'), array([0.75, 0.25]))
    """

    __slots__ = ()
    kind = "modal"

    def __init__(self, shares: Mapping[Any, float]) -> None:
        shares = dict(shares)
        self._adopt(tuple(shares), np.array(list(shares.values()), float))

    @property
    def categories(self) -> tuple[Any, ...]:
        """The categories that have a share."""
        return self._parts[0]

    @property
    def probs(self) -> np.ndarray:
        """The share of each category."""
        return self._parts[1]

    def to_dict(self) -> dict[Any, float]:
        """The shares by category."""
        return dict(zip(self.categories, self.probs.tolist(), strict=True))

    def _key(self) -> Hashable:
        return frozenset(self.to_dict().items())

    def __repr__(self) -> str:
        return f"ModalValue({self.to_dict()})"


class SetValue(Cell):
    """A set of categories, which may be empty.

    Parameters
    ----------
    items : iterable
        The categories. Repeats count once.

    Examples
    --------
    >>> fuels = pds.SetValue(["gas", "oil", "gas"])
    >>> fuels.items == {"oil", "gas"}, "gas" in fuels
    (True, True)
    """

    __slots__ = ()
    kind = "set"

    def __init__(self, items: Iterable[Any]) -> None:
        self._adopt(ordered_items(items))

    @property
    def items(self) -> frozenset[Any]:
        """The members."""
        return frozenset(self._parts[0])

    @property
    def categories(self) -> tuple[Any, ...]:
        """The members, in display order."""
        return self._parts[0]

    def __contains__(self, item: object) -> bool:
        return item in self._parts[0]

    def _key(self) -> Hashable:
        return self.items

    def __repr__(self) -> str:
        return f"SetValue({list(self.categories)})"


AnyCell: TypeAlias = IntervalValue | HistogramValue | ModalValue | SetValue


def ordered_items(items: Iterable[Any]) -> tuple[Any, ...]:
    """Distinct items in their given order; a Python set has none, so it is sorted."""
    if isinstance(items, str | bytes):
        raise TypeError(f"a set takes a collection, not one text; write [{items!r}]")
    if isinstance(items, set | frozenset):
        return tuple(sorted(items, key=lambda item: (isinstance(item, str), item)))
    return tuple(dict.fromkeys(items))
