"""Single numbers about a cell, in which people ask questions and read answers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdsymbolic.arrays import wording
from pdsymbolic.arrays.elements import from_numbers, is_temporal
from pdsymbolic.table import Column

#: Of a column's categories, only this many become traits unless more are asked for.
MOST_CATEGORIES = 200

_QUANTILE_NAMES = {
    0.1: "first decile",
    0.25: "lower quartile",
    0.5: "median",
    0.75: "upper quartile",
    0.9: "ninth decile",
}
_OF_CATEGORIES = {"modal": "share", "set": "has", "label": "is"}
_SHARES = (*_OF_CATEGORIES.values(), "missing")
_SPREADS = ("std", "width")


@dataclass(frozen=True)
class Trait:
    """One statistic of a column's cells.

    - Of numbers: "value", "mean", "std", "lower", "upper", "midpoint", "width"; "quantile" `at` a
      level; and the share of a cell that "is" `at`.
    - Of the category `at`: its "share", whether a set "has" it, or whether a label "is" it.
    - Of the records behind a cell: their "count", and the share "missing".

    `element` is the type of a numeric column's values, and `levels` the labels of its ranks.
    """

    column: Hashable
    statistic: str
    at: Any = None
    element: str = "float64"
    levels: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, column: Column, statistic: str, at: Any = None) -> Trait:
        if not column.is_numeric or statistic in ("count", "missing"):
            return cls(column.name, statistic, at)
        levels = None if column.levels is None else tuple(column.levels)
        return cls(column.name, statistic, at, column.cells.dtype.element, levels)

    @property
    def is_flag(self) -> bool:
        return self.statistic in ("has", "is")

    @property
    def is_share(self) -> bool:
        """Whether it lies between 0 and 1, and reads as a percentage."""
        return self.statistic in _SHARES

    @property
    def name(self) -> str:
        """What it is, without the column: "median", "share of LGA"."""
        match self.statistic:
            case "quantile":
                return _QUANTILE_NAMES.get(self.at, f"{100 * self.at:g}% quantile")
            case "share":
                return f"share of {self.at}"
            case "has" | "is":
                return f"{self.statistic} {self._at_in_words}"
            case "missing":
                return "share missing"
            case "count":
                return "number of records"
            case "lower" | "upper":
                return f"{self.statistic} bound"
        return self.statistic

    def __str__(self) -> str:
        if self.statistic == "value":
            return str(self.column)
        if self.is_flag:
            return f"{self.column} {self.name}"
        joint = "in" if self.is_share or self.statistic == "count" else "of"
        return f"{self.name} {joint} {self.column}"

    @property
    def _at_in_words(self) -> str:
        return self._on_axis(self.at, self.element) if isinstance(self.at, float) else str(self.at)

    @property
    def _value_element(self) -> str:
        spread_of_times = self.statistic in _SPREADS and is_temporal(self.element)
        return "timedelta64[us]" if spread_of_times else self.element

    def values(self, column: Column) -> np.ndarray:
        """The trait of each row; NaN where the cell is missing. Times count seconds."""
        cells = column.cells
        if self.statistic in ("count", "missing"):
            tally = cells.known_tally()
            return tally.count if self.statistic == "count" else tally.missing_share()
        if not cells.is_numeric:
            return cells.cell_mass(self.at)
        if cells.kind == "interval" and self.statistic in ("value", "midpoint", "width"):
            lower, upper = cells.numbers()
            return upper - lower if self.statistic == "width" else lower + (upper - lower) / 2
        cells = cells.as_histograms()
        if self.statistic == "is":
            point = np.array([float(self.at)])
            return (cells.cdf_at(point) - cells.cdf_at(point, False))[:, 0]
        if self.statistic == "quantile":
            return cells.cell_quantile(self.at)
        if self.statistic in ("lower", "upper"):
            return cells.cell_bounds()[int(self.statistic == "upper")]
        return getattr(cells, f"cell_{self.statistic.removesuffix('point')}")()

    def show(self, values: np.ndarray, apart_from: Any = np.nan) -> np.ndarray:
        """Values of this trait for people, with the digits that tell them from `apart_from`."""
        if self.is_share:
            return wording.percents(values, apart_from)
        if self.levels is not None:
            ranks = np.rint(values * len(self.levels)).clip(0, len(self.levels) - 1)
            return np.array(list(map(str, self.levels)), object)[ranks.astype(int)]
        return wording.numbers(values, self._value_element, apart_from)

    def against(self, values: np.ndarray, others: Any, word: str = " against ") -> np.ndarray:
        """Such as "326 against 129", for each row."""
        others = np.broadcast_to(others, values.shape)
        return self.show(values, others) + word + self.show(others, values)

    def condition(self, threshold: float, above: bool) -> str:
        """One side of a split, with the threshold in full."""
        if self.statistic == "has":
            return f"{self.column} {'has' if above else 'lacks'} {self._at_in_words}"
        if self.statistic == "is":
            return f"{self.column} {'is' if above else 'is not'} {self._at_in_words}"
        if self.is_share:
            bound = f"{100 * threshold:.13g}%"
        else:
            bound = self._on_axis(threshold, self._value_element)
        return f"{self} {'>' if above else '≤'} {bound}"

    def _on_axis(self, value: float, element: str) -> str:
        if self.levels is not None:
            return str(self.levels[int(value * len(self.levels) + 1e-9)])
        if is_temporal(element):
            return wording.short_number(from_numbers(np.array([value]), element)[0])
        return f"{value:,.15g}"


def traits_of(column: Column, most_categories: int = MOST_CATEGORIES) -> list[Trait]:
    """A column's level and spread, or the shares of the categories that vary most."""
    if not column.is_numeric:
        categories = varying_categories(column, most_categories)
        return [category_trait(column, category) for category in categories]
    if column.plain:
        return [Trait.of(column, "value")]
    if column.kind == "interval":
        return [Trait.of(column, "midpoint"), Trait.of(column, "width")]
    return [Trait.of(column, "mean"), Trait.of(column, "quantile", 0.5), Trait.of(column, "std")]


def category_trait(column: Column, category: Any) -> Trait:
    return Trait(column.name, _OF_CATEGORIES.get(column.content, "is"), category)


def varying_categories(column: Column, most: int) -> list[Any]:
    """The categories whose shares vary most between rows, in the column's order."""
    cells = column.cells.compact()
    masses = cells.masses()
    rows = max(1, int(column.present.sum()))
    squares = np.bincount(cells.codes, masses**2) - np.bincount(cells.codes, masses) ** 2 / rows
    leaders = np.argsort(-squares.round(9), kind="stable")[:most]
    return cells.categories[np.sort(leaders)].tolist()


def trait_matrix(traits: Sequence[Trait], column: Column) -> np.ndarray:
    """Rows by traits of one column, with one pass for all quantiles and one for all categories."""
    cells = column.cells
    matrix = np.empty((len(cells), len(traits)))
    together: list[int] = []
    if cells.is_numeric:
        together = [place for place, trait in enumerate(traits) if trait.statistic == "quantile"]
        if together:
            levels = [traits[place].at for place in together]
            matrix[:, together] = np.transpose(cells.as_histograms().cell_quantiles(levels))
    elif len(cells.categories):
        of_categories = _OF_CATEGORIES.values()
        together = [place for place, trait in enumerate(traits) if trait.statistic in of_categories]
        codes = cells.categories.get_indexer([traits[place].at for place in together])
        shares = cells.sparse(cells.masses())[:, codes].toarray() * (codes >= 0)
        shares[~column.present] = np.nan
        matrix[:, together] = shares
    for place in sorted(set(range(len(traits))) - set(together)):
        matrix[:, place] = traits[place].values(column)
    return matrix
