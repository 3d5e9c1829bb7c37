"""Records as batches of Arrow columns, from files and from other libraries."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any

from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.sources.base import RecordSource, TypesChanged
from pdsymbolic.io.sources.csv import CsvSource
from pdsymbolic.io.sources.files import find_files
from pdsymbolic.io.sources.parquet import ParquetSource
from pdsymbolic.io.sources.streams import open_stream

__all__ = ["CsvSource", "RecordSource", "TypesChanged", "open_source"]


def open_source(data: object, options: CsvOptions, keys: Collection[object]) -> RecordSource:
    """A source over paths, or over anything that gives Arrow batches. No record is read yet."""
    paths: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return open_stream(data)
    files = find_files(paths)
    if not any(file.is_parquet for file in files):
        return CsvSource(files, options, keys)
    if not all(file.is_parquet for file in files):
        raise ValueError("the files mix Parquet and CSV; pick some with a pattern, as '*.parquet'")
    return ParquetSource(files, keys)
