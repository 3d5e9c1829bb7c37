"""The one reader and writer of delimited files.

A file's first lines settle its separator and header. The rest is cut into blocks of whole rows,
which Arrow parses, several at a time. What the fields mean is decided in `columns.py`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, joined, mask_of, matches
from pdsymbolic.io.atomic import replacing
from pdsymbolic.io.csv.layout import SAMPLED_LINES, SEPARATORS, CsvLayout, find_layout
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.quotes import scan_quotes
from pdsymbolic.io.csv.spelling import Spelling
from pdsymbolic.io.prefetch import map_ahead

Source = str | os.PathLike[str] | IO[Any]

# In bytes. The first block is small, to serve as a sample.
FIRST_BLOCK = 1 << 17
BLOCK = 1 << 22
_LONGEST_ROW = 1 << 28
_ROWS_PER_WRITE = 50_000


class Sheet(NamedTuple):
    """A table of text. As in R's files, `header` may lack a cell over the first column."""

    header: list[str]
    columns: list[pa.Array]
    spelling: Spelling


class Block(NamedTuple):
    """Whole rows in UTF-8, and how many such bytes of the file come before them."""

    data: bytearray
    start: int


class DelimitedFile:
    """A file whose layout is settled. It can be read any number of times."""

    def __init__(
        self,
        source: Source,
        options: CsvOptions,
        names: Collection[object] = (),
        usual: CsvLayout | None = None,
    ) -> None:
        """`names` are columns that the header must have, and `usual` is another file's layout."""
        self.options = options
        self._encoding = options.encoding
        if hasattr(source, "read"):
            content = source.read()
            if isinstance(content, str):
                content = content.encode()
                self._encoding = "utf-8"
            self._source = pa.py_buffer(content)
        else:
            self._source = os.path.expanduser(source)
        head = self._head()
        self._line_end = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
        if usual and usual.has_records and head.startswith(usual.opening):
            self.layout = usual
        else:
            self.layout = find_layout(self._decoded(Block(head, 0)), options, names)

    def _chunks(self, start: int = 0) -> Iterator[bytes]:
        """The file from byte `start` on, decompressed and in UTF-8."""
        with pa.input_stream(self._source) as raw:
            stream = pa.transcoding_input_stream(raw, self._encoding, "utf-8")
            try:
                stream.read(start)
                yield stream.read(FIRST_BLOCK)
                while chunk := stream.read(BLOCK):
                    yield chunk
            except UnicodeError:
                raise self._not_text("the file") from None

    def _head(self) -> bytearray:
        """Enough whole lines to find the layout."""
        head = bytearray()
        for chunk in self._chunks():
            head += chunk
            lines = max(head.count(b"\n"), head.count(b"\r"))
            if lines > self.options.skiprows + 2 * SAMPLED_LINES or len(head) > _LONGEST_ROW:
                return head[: _end_of_lines(head)]
        return head

    def _not_text(self, place: str) -> ValueError:
        return ValueError(
            f"{place} is not {self._encoding} text; give its encoding=, such as 'cp1252' or "
            "'utf-16', or, if it is an archive (.zip, .xz) or a workbook, unpack it or save it as "
            "CSV. Only .gz, .bz2, .lz4 and .zst are decompressed"
        )

    def _line_at(self, block: Block, position: int) -> str:
        """Lines are counted only for an error, by reading the file again."""
        line = 1
        left = block.start + position
        for chunk in self._chunks():
            line += chunk.count(self._line_end, 0, left)
            left -= len(chunk)
            if left <= 0:
                break
        return f"line {line:,}"

    def _decoded(self, block: Block) -> str:
        if (position := block.data.find(0)) >= 0:
            raise self._not_text(f"{self._line_at(block, position)} has NUL bytes, so it")
        try:
            return block.data.decode()
        except UnicodeDecodeError as error:
            raise self._not_text(self._line_at(block, error.start)) from None

    def blocks(self) -> Iterator[Block]:
        """The records, cut between rows. There is at least one block."""
        first = len(self.layout.opening)
        block = Block(bytearray(), first)
        for chunk in self._chunks(first):
            block.data.extend(chunk)
            if end := self._end_of_rows(block, is_last=False):
                following = Block(block.data[end:], block.start + end)
                del block.data[end:]
                yield block
                block = following
        if block.data or block.start == first:
            block.data.extend(self._line_end)
            self._end_of_rows(block, is_last=True)
            yield block

    def _end_of_rows(self, block: Block, is_last: bool) -> int:
        """Where the block's last whole row ends. A line break in quotes ends no row."""
        data = block.data
        end = _end_of_lines(data)
        if b'"' in data:
            lines = np.frombuffer(data, np.uint8)[:end]
            end, opened, is_stray = scan_quotes(
                lines, ord(self.layout.sep), len(self.layout.header)
            )
            if opened >= 0 and (is_stray or is_last or len(data) > _LONGEST_ROW):
                text = data[opened : opened + 60].splitlines()[0].decode(errors="replace")
                raise ValueError(
                    f"the quote in {text!r} on {self._line_at(block, opened)} is left open; "
                    'close it, or write a quote that is part of the text as "12"" pipe"'
                )
        if len(data) - end > _LONGEST_ROW:
            raise self._not_text(f"{self._line_at(block, end)} is over 256 MB, so it")
        return end

    def parse(
        self, block: Block, types: Mapping[int, pa.DataType], decimal: str = "."
    ) -> list[pa.Array]:
        """The columns at some positions. A field that is not of its type is an `ArrowInvalid`."""
        from pyarrow import csv

        data: bytes | bytearray = block.data
        if np.frombuffer(data, np.int8).min() <= 0:  # NUL, or beyond ASCII
            self._decoded(block)
        repeated = self.layout.repeated
        if repeated and repeated in data:
            data = re.sub(_whole_line(repeated), b"", data)
        sep = self.layout.sep
        misfits = []

        def skip_if_blank(row: Any) -> str:
            if not row.text.strip(f' \t"{sep}'):
                return "skip"
            misfits.append(row)
            return "error"

        names = [str(place) for place in range(len(self.layout.header))]
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=len(block.data), column_names=names),
                csv.ParseOptions(delimiter=sep, invalid_row_handler=skip_if_blank),
                csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=[names[place] for place in types],
                    column_types={names[place]: type for place, type in types.items()},
                    decimal_point=decimal,
                    null_values=["", "NA", "NaN", "NULL", "null", *self.options.missing],
                ),
            )
        except pa.ArrowInvalid:
            if not misfits:
                raise
            row = misfits[0]
            found = re.search(_whole_line(row.text.encode()), block.data)
            raise ValueError(
                f"on {self._line_at(block, found.start() if found else 0)}, {row.text[:100]!r} has "
                f"{row.actual_columns} fields, not {len(names)}, when split at {sep!r}; correct "
                "it, quote cells that contain the separator, or give sep= or skiprows="
            ) from None
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def texts(self, block: Block) -> list[pa.Array]:
        """Every column of a block as it is written, but for the caller's `na_values`."""
        types = dict.fromkeys(range(len(self.layout.header)), pa.large_string())
        return [self.options.blanked(texts) for texts in self.parse(block, types)]


def _end_of_lines(data: bytearray) -> int:
    end = data.rfind(b"\n") + 1
    return max(end, data.rfind(b"\r", end) + 1)


def _whole_line(text: bytes) -> bytes:
    """A pattern for a line with this text, perhaps after a byte-order mark."""
    return rb"(?<![^\r\n])(?:\xef\xbb\xbf)?%b(?=[\r\n])" % re.escape(text)


def read_sheet(*files: DelimitedFile) -> Sheet:
    """The table in files of one layout, without titles above it or blank rows and columns."""
    header = files[0].layout.header
    if not header:
        raise ValueError("the file is empty; it needs a header row at least")
    types = dict.fromkeys(range(len(header)), pa.large_string())
    blocks = ((file, block) for file in files for block in file.blocks())
    parsed = map_ahead(lambda pair: pair[0].parse(pair[1], types), blocks)
    columns = [pa.concat_arrays(parts) for parts in zip(*parsed, strict=True)]
    filled = [mask_of(pc.not_equal(pc.utf8_trim_whitespace(texts), "")) for texts in columns]
    rows = np.any(filled, axis=0)
    kept = [k for k, name in enumerate(header) if (name or "").strip() or filled[k].any()]
    options = files[0].options
    columns = [options.blanked(columns[k] if rows.all() else columns[k].filter(rows)) for k in kept]
    names = [header[k] for k in kept]
    # A note may mark text that looks like numbers.
    sample = [c[:5000] for n, c in zip(names, columns, strict=True) if not (n or "").endswith(">")]
    spelling = Spelling(options, files[0].layout.sep, lambda: sample)
    return Sheet([name for name in names if name is not None], columns, spelling)


def write_sheet(
    path: str | os.PathLike[str],
    header: Sequence[str],
    columns: Sequence[pa.Array],
    sep: str,
    decimal: str = ".",
) -> None:
    """Write UTF-8 text, with NA for null, so that no row is blank."""
    # Quoting every usual separator leaves a reader no doubt about which one is in use.
    marks = {*'"\r\n{', *SEPARATORS, sep}
    special = "[" + "".join(rf"\x{ord(mark):02x}" for mark in marks) + "]"

    def quoted(texts: pa.Array, bare_numbers: bool = decimal == ",") -> pa.Array:
        texts = texts.fill_null("NA")
        if pc.any(pc.match_substring(texts, "\0")).as_py():
            raise ValueError("a text has a NUL character; remove it, or write Parquet")
        needed = pc.match_substring_regex(texts, special)
        if bare_numbers and pc.any(needed).as_py():  # R reads no quoted numbers
            needed = pc.and_not(needed, pa.array(matches(texts, NUMBER)))
        if not pc.any(needed).as_py():
            return texts
        return pc.if_else(needed, joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts)

    with replacing(path) as scratch, pa.output_stream(str(scratch)) as stream:
        stream.write((sep.join(quoted(as_texts(header), False).to_pylist()) + "\n").encode())
        for start in range(0, len(columns[0]), _ROWS_PER_WRITE):
            fields = [quoted(c[start : start + _ROWS_PER_WRITE]) for c in columns]
            lines = joined(*[part for field in fields for part in (sep, field)][1:], "\n")
            whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
            stream.write(pc.binary_join(whole, as_texts([""]))[0].as_buffer())
