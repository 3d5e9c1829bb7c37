"""Per-group states that take records batch by batch, merge, and finish as a column."""

from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.pooled import Pooled

__all__ = ["Pooled", "State"]
