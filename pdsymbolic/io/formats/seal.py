"""A checksum for the footer of a Parquet file, which page checksums leave out.

The footer holds the names, the types and the pandas index. The seal lies just before it, where no
reader looks, so a tool that rewrites the file cannot carry along a seal that is no longer true.
"""

from __future__ import annotations

import contextlib
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa

_MARK = b"pdsymbolic seal"
_TRAILER = struct.Struct(f"<II{len(_MARK)}s")  # the size of the notes, the CRC-32, the mark
_NO_NOTES = b"{}"  # format version 2 has JSON before the trailer
#: Words of errors that only damage gives.
_SIGNS = ("checksum", "expected length", "than expected", "one dictionary", "its pages hold")
_DAMAGED = "{} is damaged: {}; restore it from a copy, or write it again from its source"


def seal(path: str | os.PathLike[str]) -> None:
    """Seal a file that was just written."""
    with open(path, "r+b") as file:
        start, footer = _read_footer(file)
        file.seek(start)
        file.write(_NO_NOTES + _TRAILER.pack(len(_NO_NOTES), zlib.crc32(_NO_NOTES + footer), _MARK))
        file.write(footer)


def _read_footer(file: BinaryIO) -> tuple[int, bytes]:
    """Where the footer starts, and all bytes from there; none if this is no Parquet file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 8, 0))
    tail = file.read(8)
    start = size - 8 - int.from_bytes(tail[:4], "little")
    if start < 0 or tail[4:] != b"PAR1":
        return 0, b""
    file.seek(start)
    return start, file.read(size - start)


def check_seal(file: Any, name: object) -> bool:
    """Refuse a file whose footer has changed, and say whether it has a seal."""
    start, footer = _read_footer(file)
    if start < _TRAILER.size:
        return False
    file.seek(start - _TRAILER.size)
    length, checksum, mark = _TRAILER.unpack(file.read(_TRAILER.size))
    if mark != _MARK:
        return False
    file.seek(max(start - _TRAILER.size - length, 0))
    text = file.read(min(length, start))
    if zlib.crc32(text + footer) != checksum:
        raise ValueError(_DAMAGED.format(name, "its footer does not match its checksum"))
    return True


def check_rows(found: int, promised: int) -> None:
    """Arrow passes over a page whose header is damaged, and no checksum covers that header."""
    if found != promised:
        raise OSError(f"its pages hold {found:,} rows of {promised:,}")


@contextlib.contextmanager
def naming_damage(name: object, sealed: bool = False) -> Iterator[None]:
    """Explain pyarrow's errors about checksums. A `sealed` file that fails to decode is damaged."""
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        is_certain = any(sign in str(error) for sign in _SIGNS)
        if is_certain or (sealed and getattr(error, "errno", None) is None):
            raise ValueError(_DAMAGED.format(name, str(error).strip())) from error
        raise
