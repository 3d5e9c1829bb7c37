"""The textbook notation for cells: `[1, 2]`, `{[0, 4), .3; [4, 9], .7}`, `{a, .3; b, .7}`, `{a}`.

It is lossless, unlike the short forms in which cells print inside a frame.
"""

from pdsymbolic.arrays.notation.formatting import format_cell, format_column
from pdsymbolic.arrays.notation.parsing import guess_kind, parse_column

__all__ = ["format_cell", "format_column", "guess_kind", "parse_column"]
