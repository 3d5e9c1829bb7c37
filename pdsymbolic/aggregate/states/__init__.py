"""Per-group states that take records batch by batch, merge, and finish as a column."""

from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.bins import BinCounts
from pdsymbolic.aggregate.states.categories import CategoryCounts
from pdsymbolic.aggregate.states.pooled import Pooled
from pdsymbolic.aggregate.states.quantiles import Quantiles, from_quantiles
from pdsymbolic.aggregate.states.simple import Extremes, Sizes, Totals

__all__ = [
    "BinCounts",
    "CategoryCounts",
    "Extremes",
    "Pooled",
    "Quantiles",
    "Sizes",
    "State",
    "Totals",
    "from_quantiles",
]
