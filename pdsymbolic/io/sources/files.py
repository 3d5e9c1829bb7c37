"""The files behind paths, folders and patterns, and the columns that their folders give."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from pdsymbolic.arrays.notation.scalars import as_texts
from pdsymbolic.io.csv.columns import typed_labels
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import Spelling

_PACKED = r"(?:\.(?:gz|gzip|bz2|zst|zstd|lz4|snappy|brotli|xz|zip))?"
_PARQUET = re.compile(rf"(?i).*\.(?:parquet|parq|pq){_PACKED}")
_CSV = re.compile(rf"(?i).*\.[ct]sv{_PACKED}")
_LEFTOVER = re.compile(r"(?i).*(?:\.(?:parquet|parq|pq)\W.*|\.(?:bak|old|orig|tmp|temp)|~)")
_NULL_FOLDERS = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")  # the last is DuckDB's


class File(NamedTuple):
    """A file, and the value of each column that folders named `key=value` give."""

    path: Path
    is_parquet: bool
    constants: Mapping[str, pa.Scalar]


def find_files(given: Sequence[str | os.PathLike[str]]) -> list[File]:
    """Each file once. Every path must have some, so that a misspelt one loses no records."""
    roots = []
    unique: dict[tuple[object, ...], Path] = {}
    for entry in given or [""]:
        root, found = _expand(_local_path(entry)) if entry else (Path(), [])
        if not found:
            raise FileNotFoundError(f"there is no Parquet or CSV file at {os.fspath(entry)!r}")
        roots.append(root)
        _refuse_packed_copies(found)
        for path in found:  # a link to a file is that file, unless its folders give other columns
            unique.setdefault((path.resolve(), *(p for p in path.parts[:-1] if "=" in p)), path)
    paths = list(unique.values())
    try:
        depth = len(Path(os.path.commonpath(roots)).parts)
    except ValueError:  # several drives
        depth = 0
    folders = [
        {unquote(k): unquote(v) for k, is_pair, v in (p.partition("=") for p in parts) if is_pair}
        for parts in (path.parts[depth:-1] for path in paths)
    ]
    columns = {
        name: _typed([folder.get(name) for folder in folders])
        for name in dict.fromkeys(name for folder in folders for name in folder)
    }
    return [
        File(path, _is_parquet(path), {name: values[k] for name, values in columns.items()})
        for k, path in enumerate(paths)
    ]


def _refuse_packed_copies(found: Sequence[Path]) -> None:
    plain = set(found)
    for path in found:
        if re.fullmatch(_PACKED, path.suffix) and path.suffix and path.with_suffix("") in plain:
            raise ValueError(
                f"{path.name!r} may be a copy of {path.stem!r}; pick some files with a pattern, "
                "as '*.csv', or list them"
            )


def _typed(values: list[str | None]) -> pa.Array:
    """As keys in a CSV file: text, unless flags or numbers would lose no character."""
    texts = as_texts([None if value in _NULL_FOLDERS else value for value in values])
    return typed_labels(texts, (pa.int64(), pa.float64(), pa.bool_()), Spelling(CsvOptions()))


def _local_path(entry: str | os.PathLike[str]) -> Path:
    text = os.fspath(entry)
    if text.startswith("file://"):
        from urllib.request import url2pathname

        text = url2pathname(text.removeprefix("file://").removeprefix("localhost"))
    elif re.match(r"\w\w+://", text):
        raise ValueError(f"{text!r} is not a local path; pass a pyarrow.dataset.dataset of it")
    return Path(os.path.abspath(os.path.expanduser(text)))


def _expand(path: Path) -> tuple[Path, list[Path]]:
    """The folder below which names give columns, and the files."""
    if path.is_dir():
        return path, _files_below(path)
    if path.exists():
        return path.parent, [path]
    matched = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    files = [file for file in matched if file.is_file()]
    if path.name.endswith("*"):  # it does not say which sort of file is meant
        files = [file for file in files if file.name[0] != "_" and _is_table(file)] or files
        visible = [match for match in matched if match.is_dir() and match.name[0] != "_"]
    else:
        visible = [match for match in matched if match.is_dir()]
    files += [file for folder in visible for file in _files_below(folder)]
    return next(folder for folder in path.parents if not glob.has_magic(str(folder))), files


def _files_below(folder: Path) -> list[Path]:
    """As Arrow lists them: through links, and without names that start with `.` or `_`."""
    import pyarrow.dataset as ds

    listing = ds.dataset(str(folder), schema=pa.schema([]), format="parquet")
    return list(filter(_is_table, map(Path, sorted(listing.files))))


def _is_table(file: Path) -> bool:
    if _CSV.fullmatch(file.name) or _PARQUET.fullmatch(file.name):
        return True
    return not _LEFTOVER.fullmatch(file.name) and _is_parquet(file)


def _is_parquet(file: Path) -> bool:
    if _PARQUET.fullmatch(file.name):
        return True
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"
