"""The values in symbolic columns.

Cells are immutable and hashable. They are deliberately not iterable: pandas would spread an
iterable over rows when it is assigned.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pdsymbolic.arrays.cell_methods import Cell, NumericCell, SharesCell
from pdsymbolic.maths.ragged import read_only

__all__ = ["AnyCell", "Cell", "HistogramValue", "IntervalValue", "ModalValue", "SetValue"]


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


class HistogramValue(NumericCell, SharesCell):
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
        # The parts are a grid, the range to which it is clipped, if any, and the shares.
        self._adopt(np.asarray(edges, float), np.nan, np.nan, np.asarray(probs, float))

    @property
    def edges(self) -> np.ndarray:
        """The edges of the bins. If the cell keeps its range, those beyond it lie on its ends."""
        grid, least, greatest, _ = self._parts
        return grid if math.isnan(least) else read_only(grid.clip(least, greatest))

    @property
    def probs(self) -> np.ndarray:
        """The share of each bin."""
        return self._parts[-1]

    def mode(self) -> float:
        """The centre of the densest bin; the lowest of those that tie."""
        return self._column().cell_mode()[0]

    def _key(self) -> Hashable:
        return self.edges.tobytes(), self.probs.tobytes()

    def __repr__(self) -> str:
        return f"HistogramValue({self.edges.tolist()}, {self.probs.tolist()})"


class ModalValue(SharesCell):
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

    def mode(self) -> Hashable:
        """The likeliest category; the lowest of those that tie."""
        return self._column().cell_mode()[0]

    def to_dict(self) -> dict[Any, float]:
        """The shares by category."""
        return dict(zip(self.categories, self.probs.tolist(), strict=True))

    def _key(self) -> Hashable:
        return frozenset(self.to_dict().items())

    def __repr__(self) -> str:
        return f"ModalValue({self.to_dict()})"


class SetValue(SharesCell):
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
