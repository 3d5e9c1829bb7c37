"""What to make of a column of records."""

from __future__ import annotations

from dataclasses import dataclass
from operator import methodcaller
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pandas.api.types import is_integer

from pdsymbolic.aggregate.automatic import automatic_edges
from pdsymbolic.aggregate.event_times import CALENDAR
from pdsymbolic.aggregate.records import Content
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.bins import BinCounts
from pdsymbolic.aggregate.states.categories import CategoryCounts
from pdsymbolic.aggregate.states.pooled import Pooled, PooledTotals
from pdsymbolic.aggregate.states.quantiles import AUTOMATIC_LEVELS, Quantiles, quantiles_of_cells
from pdsymbolic.aggregate.states.simple import Extremes, Totals
from pdsymbolic.aggregate.states.tallies import Presence
from pdsymbolic.aggregate.survey import Buckets
from pdsymbolic.arrays import HistogramArray, SymbolicArray
from pdsymbolic.arrays.edges import check_edges, edges_covering, edges_over
from pdsymbolic.arrays.numeric import check_levels
from pdsymbolic.runtime.errors import choose

PLAIN_KINDS = ("mean", "sum", "count", "missing_share", "min", "max", "recency", "tenure")
DERIVED_KINDS = ("gaps", *CALENDAR)
_OUTSIDE = ("raise", "clip", "drop", "extend")


@dataclass(frozen=True)
class Spec:
    """What to make of a column of records. `kind` is one of `NAMED`."""

    kind: str

    def new_state(self, content: Content) -> State:
        """The state that builds the output from plain values."""
        if self.kind in ("modal", "set", *CALENDAR):
            return CategoryCounts("set" if self.kind == "set" else "modal", content)
        if self.kind in ("mean", "sum"):
            return Totals(self.kind, content.element)
        if self.kind in ("count", "missing_share"):
            return Presence(self.kind)
        return Extremes(self.kind, content.element)

    def new_pooling_state(self, content: Content) -> State:
        """The state that builds it from symbolic cells."""
        if self.kind in PLAIN_KINDS:
            return PooledTotals(self.kind)
        return Pooled(self.kind, content.element)


@dataclass(frozen=True)
class SharedBins(Spec):
    bins: str | int | tuple[float, ...] = "auto"
    outside: str = "raise"

    @property
    def edges(self) -> np.ndarray:
        return np.array(self.bins, np.float64)

    @property
    def needs_survey(self) -> bool:
        """Whether the edges depend on the whole column."""
        given = isinstance(self.bins, tuple)
        return not given or self.outside == "extend" or bool(np.isinf(self.edges).any())

    @property
    def follows_values(self) -> bool:
        """Whether they depend on its distribution, and not only on its range."""
        return self.bins == "auto"

    def edges_for(self, buckets: Buckets) -> np.ndarray:
        """The finite edges for a column with these values."""
        low, high = buckets.low, buckets.high
        if isinstance(self.bins, tuple):
            return edges_covering(self.edges, low, high, self.outside)
        if not len(low):
            return np.zeros(2)
        return (
            automatic_edges(buckets)
            if self.bins == "auto"
            else edges_over(self.bins, low[0], high[-1])
        )

    def new_state(self, content: Content) -> State:
        return BinCounts(self.edges, self.outside)

    def new_pooling_state(self, content: Content) -> State:
        rebin = methodcaller("rebinned", self.bins, self.outside)
        return Pooled(self.kind, content.element, None if self.bins == "auto" else rebin)


@dataclass(frozen=True)
class OwnQuantiles(Spec):
    levels: tuple[float, ...]

    def new_state(self, content: Content) -> State:
        return Quantiles(self.kind, np.array(self.levels), content.element)

    def new_pooling_state(self, content: Content) -> State:
        return Pooled("histogram", content.element, self._of_cells)

    def _of_cells(self, cells: HistogramArray) -> SymbolicArray:
        return quantiles_of_cells(cells, np.array(self.levels), self.kind)


NAMED = {
    kind: SharedBins(kind) if kind in ("histogram", "gaps") else Spec(kind)
    for kind in ("histogram", "interval", "modal", "set", *PLAIN_KINDS, *DERIVED_KINDS)
}


def as_histogram(
    bins: Literal["auto"] | int | ArrayLike = "auto",
    *,
    quantiles: Literal["auto"] | int | ArrayLike | None = None,
    outside: Literal["raise", "clip", "drop", "extend"] = "raise",
) -> Spec:
    """Summarise a numeric column as histograms.

    Parameters
    ----------
    bins : "auto", int or sequence of float
        Bins that all groups share: at most 64 that follow the distribution, a number of bins of
        equal width, or their edges. An infinite outer edge gives way to further bins on round
        numbers, as far as the values go.
    quantiles : "auto", int or sequence of float, optional
        Give each group its own edges instead: "auto" for its deciles and finer steps in the tails,
        which keep its mean; 10 for its deciles alone; or levels from 0 to 1.
    outside : {"raise", "clip", "drop", "extend"}
        What becomes of a value outside given edges: "clip" counts it in the nearest bin, "drop"
        counts it as missing, and "extend" adds bins as an infinite edge does.

    Returns
    -------
    Spec

    Examples
    --------
    >>> people = pd.DataFrame({"town": ["a", "a", "b"], "age": [10, 40, 70]})
    >>> specs = {"age": pds.as_histogram(bins=[0, 18, 65, 120])}
    >>> pds.to_symbolic(people.groupby("town"), specs).loc["a", "age"].probs
    array([0.5, 0.5, 0. ])
    """
    spec = SharedBins("histogram", _bins(bins), choose("outside", outside, _OUTSIDE))
    if quantiles is None:
        return spec
    if spec.bins != "auto":
        raise ValueError("give bins= for shared bins or quantiles= for each group's own, not both")
    return OwnQuantiles("histogram", _levels(quantiles))


def _bins(bins: Any) -> str | int | tuple[float, ...]:
    if isinstance(bins, str):
        return choose("bins", bins, ("auto",))
    if is_integer(bins):
        return _count("bins", bins)
    return tuple(check_edges(bins, open_ends=True).tolist())


def _levels(quantiles: Any) -> tuple[float, ...]:
    if isinstance(quantiles, str) and choose("quantiles", quantiles, ("auto",)):
        quantiles = AUTOMATIC_LEVELS
    elif is_integer(quantiles):
        quantiles = np.arange(_count("quantiles", quantiles) + 1) / quantiles
    levels = check_levels(quantiles)
    if len(levels) < 2 or levels[0] != 0 or levels[-1] != 1 or (np.diff(levels) <= 0).any():
        raise ValueError(f"quantiles must rise from 0 to 1, or be a count; got {quantiles!r}")
    return tuple(levels.tolist())


def _count(option: str, value: int) -> int:
    if not 1 <= value <= 10_000_000:
        raise ValueError(f"{option} must be between 1 and 10,000,000; got {value}")
    return int(value)


def as_interval(quantiles: tuple[float, float] | None = None) -> Spec:
    """Summarise a column of numbers or times as intervals.

    Parameters
    ----------
    quantiles : pair of float, optional
        The quantiles that bound the interval. By default, the minimum and maximum.

    Returns
    -------
    Spec

    Examples
    --------
    >>> people = pd.DataFrame({"town": "a", "age": [10, 20, 30, 40, 50]})
    >>> specs = {"age": pds.as_interval(quantiles=(0.25, 0.75))}
    >>> pds.to_symbolic(people.groupby("town"), specs).loc["a", "age"]
    IntervalValue(20.0, 40.0)
    """
    levels = check_levels((0, 1) if quantiles is None else quantiles).tolist()
    if len(levels) != 2 or levels[0] > levels[1]:
        raise ValueError(f"quantiles must be a (lower, upper) pair; got {quantiles!r}")
    return NAMED["interval"] if levels == [0, 1] else OwnQuantiles("interval", tuple(levels))


def as_modal() -> Spec:
    """Summarise a column as the share of each category; the same as the spec `"modal"`.

    Returns
    -------
    Spec

    Examples
    --------
    >>> homes = pd.DataFrame({"town": "a", "rooms": [2, 3, 3, 3]})
    >>> pds.to_symbolic(homes.groupby("town"), {"rooms": pds.as_modal()}).loc["a", "rooms"]
    ModalValue({2: 0.25, 3: 0.75})
    """
    return NAMED["modal"]


def as_set() -> Spec:
    """Summarise a column as the categories that occur; the same as the spec `"set"`.

    Returns
    -------
    Spec

    Examples
    --------
    >>> homes = pd.DataFrame({"town": "a", "fuel": ["oil", "gas", "oil"]})
    >>> pds.to_symbolic(homes.groupby("town"), {"fuel": pds.as_set()}).loc["a", "fuel"]
    SetValue(['gas', 'oil'])
    """
    return NAMED["set"]
