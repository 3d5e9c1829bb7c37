"""What cells can do. A cell answers as a column of one row does under `Series.sym`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.arrays import hooks
from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.arrays.operators import Arithmetic, Operation

if TYPE_CHECKING:
    from pdsymbolic.arrays.cells import HistogramValue, IntervalValue, ModalValue, SetValue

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


class MissingCell(float):
    """NaN, with the counts of the records that had no value, which `stack` would otherwise lose."""

    counts: tuple[float, ...]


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
        return hooks.format_cell(self)

    def count(self) -> float:
        """The number of records with a value; NaN if unknown."""
        return float(self._column().known_tally().count[0])

    def weight(self) -> float:
        """The total weight of the records with a value; NaN if unknown."""
        return float(self._column().known_tally().weight[0])

    def effective_count(self) -> float:
        """How many independent records would be as precise; NaN if unknown."""
        return float(self._column().known_tally().effective_count()[0])

    def missing_share(self) -> float:
        """The share of the group's weight that had no value; NaN if unknown."""
        return float(self._column().known_tally().missing_share()[0])

    def with_counts(self, count: float | None = None, weight: float | None = None) -> Self:
        """The same cell with this number of records and this total weight."""
        vectors = (None if x is None else np.array([x], np.float64) for x in (count, weight))
        return self._column().with_counts(*vectors)[0]

    def contains(self, x: Hashable) -> bool:
        """Whether the cell has the category `x`, or covers the value `x`."""
        return bool(self._column().cell_contains(x)[0])


class SharesCell(Cell):
    """A cell that divides its mass among bins or categories."""

    __slots__ = ()

    def size(self) -> int:
        """The number of bins or categories."""
        return len(self._parts[-1])

    def entropy(self, base: float | None = None) -> float:
        """The Shannon entropy of the shares; in nats by default."""
        return self._column().cell_entropy(base)[0]

    def proportions(self) -> pd.Series:
        """The share of each bin or category."""
        table, labels = self._column().proportions()
        return pd.Series(table[0], labels)

    def to_modal(self) -> ModalValue:
        """The shares as a modal cell; NaN for an empty set."""
        return self._column().to_categories("modal")[0]

    def to_set(self) -> SetValue:
        """The categories or bins that have a share."""
        return self._column().to_categories("set")[0]


class NumericCell(Cell, Arithmetic):
    """A distribution on the number line. It answers in times if it holds times."""

    __slots__ = ()

    def _calculate(self, operation: Operation, other: Any) -> Self:
        if is_list_like(other):
            return NotImplemented
        return self._column()._calculate(operation, other)[0]

    def _at(self, answers: Callable[[Any], list[Any]], places: Any) -> Any:
        if not is_list_like(places):
            return answers([places])[0][0]
        return pd.Series([vector[0] for vector in answers(list(places))], list(places))

    @property
    def lower(self) -> Any:
        """Where the mass starts."""
        return self._column().cell_bounds()[0][0]

    @property
    def upper(self) -> Any:
        """Where the mass ends."""
        return self._column().cell_bounds()[1][0]

    @property
    def mid(self) -> Any:
        """The point halfway between `lower` and `upper`."""
        return self._column().cell_mid()[0]

    @property
    def width(self) -> Any:
        """The distance from `lower` to `upper`."""
        return self.upper - self.lower

    def mean(self) -> Any:
        """The mean."""
        return self._column().cell_mean()[0]

    def median(self) -> Any:
        """The median."""
        return self.quantile(0.5)

    def std(self) -> Any:
        """The standard deviation."""
        return self._column().cell_std()[0]

    def var(self) -> float:
        """The variance."""
        return self._column().cell_var()[0]

    def skew(self) -> float:
        """The skewness."""
        return self._column().cell_shapes()[2, 0]

    def kurt(self) -> float:
        """The excess kurtosis."""
        return self._column().cell_shapes()[3, 0]

    def quantile(self, p: float | Sequence[float] = 0.5) -> Any:
        """The lowest value with a share `p` of the mass at or below it; a Series for a list."""
        return self._at(self._column().cell_quantiles, p)

    def cdf(self, x: Any) -> Any:
        """The share of the mass at or below `x`; a Series for a list."""
        return self._at(self._column().cell_cdfs, x)

    def gini(self) -> float:
        """The Gini coefficient."""
        return self._column().cell_gini()[0]

    def theil(self) -> float:
        """Theil's T index."""
        return self._column().cell_theil()[0]

    def lorenz(self, p: float | Sequence[float]) -> Any:
        """The share of the total that the lowest share `p` holds; a Series for a list."""
        return self._at(self._column().cell_lorenzes, p)

    def top_share(self, share: float | Sequence[float] = 0.1) -> Any:
        """The share of the total that the highest `share` holds; a Series for a list."""
        return self._at(self._column().cell_top_shares, share)

    def transform(self, function: Callable[[Any], Any]) -> Self:
        """The distribution of a monotone function of the values."""
        return self._column().transformed(function)[0]

    def to_histogram(
        self, bins: int | Sequence[float] | None = None, *, outside: str = "raise"
    ) -> HistogramValue:
        """A histogram, on a number of equal bins or on given edges if `bins` is given."""
        return hooks.to_histogram(self._column(), bins, outside)[0]

    def to_interval(self, quantiles: tuple[float, float] | None = None) -> IntervalValue:
        """The interval between two quantiles; by default, that of all the mass."""
        return hooks.to_interval(self._column(), quantiles)[0]
