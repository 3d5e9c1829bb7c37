"""Renamed to `bad_rows`."""

from pdsymbolic.arrays.notation.bad_rows import build_or_name_row as blaming

__all__ = ["blaming"]
