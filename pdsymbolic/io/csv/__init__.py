"""Delimited text, for `read_csv` and for `to_symbolic`."""
