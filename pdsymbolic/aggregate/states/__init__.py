"""Per-group states that take records batch by batch, merge, and finish as a column."""

from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.bins import BinCounts
from pdsymbolic.aggregate.states.categories import CategoryCounts
from pdsymbolic.aggregate.states.pooled import Pooled, PooledTotals
from pdsymbolic.aggregate.states.quantiles import Quantiles, from_quantiles
from pdsymbolic.aggregate.states.simple import DaysSince, Extreme, Extremes, Totals
from pdsymbolic.aggregate.states.tallies import Presence

__all__ = [
    "BinCounts",
    "CategoryCounts",
    "DaysSince",
    "Extreme",
    "Extremes",
    "Pooled",
    "PooledTotals",
    "Presence",
    "Quantiles",
    "State",
    "Totals",
    "from_quantiles",
]
