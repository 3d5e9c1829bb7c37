"""Parquet, text, other tools' formats, and wide and long tables."""
