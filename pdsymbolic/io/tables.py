"""Tables that arrive already binned, and back: wide counts, long counts and pairs of bounds."""

from pdsymbolic.io.long import from_long, to_long
from pdsymbolic.io.wide import from_bounds, from_wide, to_wide

__all__ = ["from_bounds", "from_long", "from_wide", "to_long", "to_wide"]
