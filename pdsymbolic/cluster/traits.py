"""Single numbers about a cell, in which people can ask questions and read answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np

from pdsymbolic.arrays.display import short_number
from pdsymbolic.arrays.elements import from_numbers, is_temporal
from pdsymbolic.dissimilarity import Model
from pdsymbolic.table.columns import Column

#: Of a column's categories, only this many become traits: those whose share varies most.
MOST_CATEGORIES = 200

_OF_HISTOGRAMS = {
    "mean": methodcaller("cell_mean"),
    "median": methodcaller("cell_quantile", 0.5),
    "std": methodcaller("cell_std"),
}
_STATISTICS = {
    "number": ("value",),
    "interval": ("midpoint", "width"),
    "histogram": tuple(_OF_HISTOGRAMS),
}
_CATEGORY_STATISTIC = {"modal": "share", "set": "has", "label": "is"}


@dataclass(frozen=True)
class Trait:
    """A statistic of the `place`-th compared column; for categories, of one of them."""

    place: int
    name: Any
    statistic: str
    category: Any = None
    element: str = "float64"
    levels: tuple[Any, ...] | None = None

    @property
    def is_flag(self) -> bool:
        return self.statistic in ("has", "is")

    @property
    def is_share(self) -> bool:
        """Whether its average over rows is a share."""
        return self.is_flag or self.statistic == "share"

    def values(self, model: Model) -> np.ndarray:
        """The trait of each row; NaN where the cell is missing."""
        cells = model.columns[self.place].cells
        if not cells.is_numeric:
            return cells.cell_mass(self.category)
        if self.statistic in _OF_HISTOGRAMS:
            return _OF_HISTOGRAMS[self.statistic](cells)
        lower, upper = cells.numbers()
        return upper - lower if self.statistic == "width" else lower + (upper - lower) / 2

    def __str__(self) -> str:
        if self.statistic == "value":
            return str(self.name)
        if self.statistic == "share":
            return f"share of {self.category} in {self.name}"
        if self.is_flag:
            return f"{self.name} {self.statistic} {self.category}"
        return f"{self.statistic} of {self.name}"

    def show(self, value: float, exact: bool = False) -> str:
        """A value of this trait for people; with `exact`, in full."""
        if self.levels is not None:
            rank = value * len(self.levels)
            return str(self.levels[int(rank + 1e-9) if exact else round(rank)])
        if is_temporal(self.element):
            element = "timedelta64[us]" if self.statistic == "width" else self.element
            time = from_numbers(np.array([value]), element)[0]
            return short_number(time if exact else time.round("s"))
        if self.is_share:
            return f"{100 * value:.13g}%" if exact else _percent(value)
        if exact or abs(value) >= 1000:
            return f"{value if exact else round(value):,.15g}"
        return f"{value:.3g}"

    def show_apart(self, first: float, second: float) -> tuple[str, str]:
        """Two values, in full if they differ only far behind their leading digits, as years do."""
        shown = self.show(first), self.show(second)
        if shown[0] != shown[1] or self.is_share or self.element != "float64":
            return shown
        return f"{first:,.6g}", f"{second:,.6g}"

    def condition(self, threshold: float, above: bool) -> str:
        if self.statistic == "has":
            return f"{self.name} {'has' if above else 'lacks'} {self.category}"
        if self.statistic == "is":
            return f"{self.name} {'is' if above else 'is not'} {self.category}"
        return f"{self} {'>' if above else '≤'} {self.show(threshold, exact=True)}"


def _percent(share: float) -> str:
    if 1e-12 < share < 0.0005 or 0.9995 <= share < 1 - 1e-12:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{abs(share):.0%}" if 0.1 <= share <= 0.9 else f"{round(100 * abs(share), 1):g}%"


def traits_of(model: Model) -> Iterator[Trait]:
    for place, column in enumerate(model.columns):
        if column.is_numeric:
            levels = None if column.levels is None else tuple(column.levels)
            for statistic in _STATISTICS[column.content]:
                yield Trait(place, column.name, statistic, None, column.cells.dtype.element, levels)
        else:
            for category in _varying_categories(column):
                yield category_trait(place, column, category)


def category_trait(place: int, column: Column, category: Any) -> Trait:
    return Trait(place, column.name, _CATEGORY_STATISTIC.get(column.content, "is"), category)


def _varying_categories(column: Column) -> list[Any]:
    cells = column.cells.compact()
    codes, values, rows = cells.codes, cells.masses(), max(1, int(column.present.sum()))
    spread = np.bincount(codes, values**2) - np.bincount(codes, values) ** 2 / rows
    return cells.categories[np.sort(np.argsort(-spread, kind="stable")[:MOST_CATEGORIES])].tolist()
