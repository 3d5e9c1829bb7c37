"""Find the files behind a path."""

from __future__ import annotations

import glob
import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from pdsymbolic.aggregate.drivers.csv_files import CsvSource
from pdsymbolic.aggregate.drivers.sources import ParquetSource, Source
from pdsymbolic.runtime.errors import listed

_TABLE_SUFFIXES = {".parquet", ".parq", ".pq", ".csv", ".tsv"}


def open_files(given: Any, keys: Sequence[Hashable]) -> Source:
    """A file, a folder, a pattern such as `2020-*.csv`, or a list of these."""
    paths = [Path(path).expanduser() for path in (given if isinstance(given, list) else [given])]
    files = [file for path in paths for file in _files(path)]
    if not files:
        raise FileNotFoundError(f"there is no Parquet or CSV file at {listed(map(str, paths))}")
    formats = set(map(_is_parquet, files))
    if len(formats) > 1:
        raise ValueError("the files mix Parquet and CSV; pick some with a pattern, as '*.parquet'")
    if formats == {False}:
        return CsvSource(files, keys)
    return ParquetSource(files, paths[0] if len(paths) == 1 and paths[0].is_dir() else None)


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        return [Path(match) for match in sorted(glob.glob(os.fspath(path), recursive=True))]
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    return [
        f for f in visible if _TABLE_SUFFIXES & set(map(str.lower, f.suffixes)) or _is_parquet(f)
    ]


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"
