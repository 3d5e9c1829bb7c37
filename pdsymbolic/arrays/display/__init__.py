"""How cells print, and the scales that printed and drawn columns share."""

from pdsymbolic.arrays.display.cells import column_formatter, counts_to_show, short_form

__all__ = ["column_formatter", "counts_to_show", "short_form"]
