"""Parquet, and other tools' files."""
