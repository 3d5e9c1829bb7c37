"""The one reader and writer of delimited files: Arrow's parser, on blocks of whole rows."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, joined, mask_of, matches
from pdsymbolic.io.atomic import replacing
from pdsymbolic.io.csv.layout import SAMPLED_LINES, SEPARATORS, find_layout
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import Spelling
from pdsymbolic.io.prefetch import map_ahead
from pdsymbolic.runtime.kernels import inlined, kernel

Source = str | os.PathLike[str] | IO[Any]

_FIRST_BLOCK, _BLOCK, _LONGEST_ROW = 1 << 17, 1 << 22, 1 << 28  # bytes
_ROWS_PER_WRITE = 50_000
_LF, _CR, _SPACE, _QUOTE, _MINUS, _POINT, _ZERO, _NINE = b'\n\r "-.09'


class Sheet(NamedTuple):
    """A table of text. As in R's files, `header` may lack a cell over the first column."""

    header: list[str]
    columns: list[pa.Array]
    sep: str
    spelling: Spelling


class Block(NamedTuple):
    """Whole rows in UTF-8, and how many such bytes of the file come before them."""

    data: bytearray
    start: int


class DelimitedFile:
    """A file whose separator and header are settled. It can be read any number of times."""

    def __init__(self, source: Source, options: CsvOptions, names: Collection[object] = ()) -> None:
        """`names` are columns that the caller expects, which helps to find the header."""
        self.options, self._encoding = options, options.encoding
        self._source: Any = source.read() if hasattr(source, "read") else os.path.expanduser(source)
        if hasattr(source, "read"):
            if isinstance(self._source, str):
                self._source, self._encoding = self._source.encode(), "utf-8"
            self._source = pa.py_buffer(self._source)
        head = bytearray()
        for chunk in self._chunks(0):
            head += chunk
            lines = max(head.count(_LF), head.count(_CR))
            if lines > options.skiprows + 2 * SAMPLED_LINES or len(head) > _LONGEST_ROW:
                del head[max(head.rfind(_LF), head.rfind(_CR)) + 1 :]
                break
        self._line_end = _CR if head.count(_CR) > 2 * head.count(_LF) else _LF
        text = self._decoded(Block(head, 0))
        passed = re.match(rf"\ufeff?(?:[^\r\n]*+(?:\r\n?+|\n|\Z)){{,{options.skiprows}}}", text)
        skipped = passed.end() if passed else 0
        layout = find_layout(text[skipped:], options.sep, names)
        self._start = len(text[: skipped + layout.start].encode())
        self.sep, header = layout.sep, layout.rows[0][: layout.width]
        #: The text over each column. R has none over the row labels; a spreadsheet pads the rows.
        self.header: list[str | None] = [*header]
        if len(header) < layout.width:
            labelled = any(row[-1].strip() for row in layout.rows[1:])
            self.header = [None, *header] if labelled else [*header, ""]
        # Files that were joined end to end repeat their header.
        line = re.split("[\r\n]", text[: skipped + layout.start].rstrip("\r\n"))[-1]
        repeats = len(header) > 1 and line.count(self.sep) >= len(header) - 1
        repeats = repeats and (bool(names) or layout.heads_values)
        self._repeated = line.lstrip("\ufeff").encode() if repeats else None

    def _chunks(self, start: int) -> Iterator[bytes]:
        with pa.input_stream(self._source) as raw:
            stream = pa.transcoding_input_stream(raw, self._encoding, "utf-8")
            try:
                stream.read(start)
                yield stream.read(_FIRST_BLOCK)
                yield from iter(lambda: stream.read(_BLOCK), b"")
            except UnicodeError:
                raise self._not_text("the file") from None

    def _not_text(self, place: str) -> ValueError:
        return ValueError(
            f"{place} is not {self._encoding} text; give its encoding=, such as 'cp1252' or "
            "'utf-16', or, if it is an archive (.zip, .xz) or a workbook, unpack it or save it as "
            "CSV. Only .gz, .bz2, .lz4 and .zst are decompressed"
        )

    def _line_at(self, block: Block, position: int) -> int:
        """Lines are counted only for an error, by reading the file again."""
        line, left = 1, block.start + position
        for chunk in self._chunks(0):
            line += chunk.count(self._line_end, 0, left)
            if (left := left - len(chunk)) <= 0:
                break
        return line

    def _decoded(self, block: Block) -> str:
        try:
            if (position := block.data.find(0)) < 0:
                return block.data.decode()
            raise self._not_text(f"line {self._line_at(block, position):,} has NUL bytes, so it")
        except UnicodeDecodeError as error:
            raise self._not_text(f"line {self._line_at(block, error.start):,}") from None

    def blocks(self) -> Iterator[Block]:
        """The records, cut between rows. The first block is small, to serve as a sample."""
        block, chunks, ended = Block(bytearray(), self._start), self._chunks(self._start), False
        while not ended:
            data, chunk = block.data, next(chunks, None)
            if (ended := chunk is None) and not data and block.start > self._start:
                return
            data += bytes([self._line_end]) if chunk is None else chunk
            end, opened, stray = data.rfind(_LF) + 1, -1, False
            end = max(end, data.rfind(_CR, end) + 1)
            if _QUOTE in data:
                marks = ord(self.sep), len(self.header), self._line_end
                end, opened, stray = _scan_quotes(np.frombuffer(data, np.uint8)[:end], *marks)
            if opened >= 0 and (stray or ended or len(data) > _LONGEST_ROW):
                text = data[opened : opened + 60].splitlines()[0].decode(errors="replace")
                raise ValueError(
                    f"the quote in {text!r} on line {self._line_at(block, opened):,} is left open; "
                    'close it, or write a quote that is part of the text as "12"" pipe"'
                )
            if len(data) - end > _LONGEST_ROW:
                raise self._not_text(f"line {self._line_at(block, end):,} is over 256 MB, so it")
            if end:
                following = Block(data[end:], block.start + end)
                del data[end:]
                yield block
                block = following

    def parse(
        self,
        block: Block,
        types: Mapping[int, pa.DataType],
        decimal: str = ".",
        missing: Collection[str] = (),
    ) -> list[pa.Array]:
        """The columns at some positions. A field that is not of its type is an `ArrowInvalid`."""
        from pyarrow import csv

        data: bytes | bytearray = block.data
        if np.frombuffer(data, np.int8).min() <= 0:  # NUL, or beyond ASCII
            self._decoded(block)
        # A name among numbers fails anyway, and the block then comes again as text.
        numeric = (self.header[k] or "" for k, type in types.items() if pa.types.is_primitive(type))
        would_fail = any(name[:1].isalpha() for name in numeric)
        if self._repeated and not would_fail and self._repeated in data:
            line = rb"(?<![^\r\n])(?:\xef\xbb\xbf)?%b(?=[\r\n])" % re.escape(self._repeated)
            data = re.sub(line, b"", data)
        misfits = []

        def judge(row: Any) -> str:
            if not row.text.strip(f' \t"{self.sep}'):
                return "skip"
            misfits.append(row)
            return "error"

        names = [str(place) for place in range(len(self.header))]
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=len(block.data), column_names=names),
                csv.ParseOptions(delimiter=self.sep, invalid_row_handler=judge),
                csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=[names[place] for place in types],
                    column_types={names[place]: type for place, type in types.items()},
                    decimal_point=decimal,
                    null_values=[*missing, *self.options.missing],
                    strings_can_be_null=bool(missing),
                ),
            )
        except pa.ArrowInvalid:
            if not misfits:
                raise
            row = misfits[0]
            found = re.search(rb"(?<![^\r\n])%b[\r\n]" % re.escape(row.text.encode()), block.data)
            raise ValueError(
                f"on line {self._line_at(block, found.start() if found else 0):,}, "
                f"{row.text[:100]!r} has {row.actual_columns} fields, not {len(names)}, when split "
                f"at {self.sep!r}; correct it, quote cells that contain the separator, or give "
                "sep= or skiprows="
            ) from None
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def texts(self, block: Block) -> list[pa.Array]:
        """Every column of a block, as it is written."""
        return self.parse(block, dict.fromkeys(range(len(self.header)), pa.large_string()))

    @functools.cached_property
    def spelling(self) -> Spelling:
        """How the file spells numbers, dates and missing values, as far as its start shows."""

        def sample() -> list[pa.Array]:
            """Without what may be text from `to_csv`, which notes it or quotes its commas."""
            block = next(self.blocks())
            foreign = b"," in re.sub(rb'"[^"]*"', b"", block.data)
            return [
                texts
                for name, texts in zip(self.header, self.texts(block), strict=True)
                if not (name or "").endswith(">") and (foreign or matches(texts, NUMBER).any())
            ]

        return Spelling(self.options, self.sep, sample)

    def sheet(self) -> Sheet:
        """The whole table, without blank rows and columns."""
        if not self.header:
            raise ValueError("the file is empty; it needs a header row at least")
        columns = [*map(pa.concat_arrays, zip(*map_ahead(self.texts, self.blocks()), strict=True))]
        filled = [mask_of(pc.not_equal(pc.utf8_trim_whitespace(c), "")) for c in columns]
        rows = np.any(filled, axis=0)
        kept = [k for k, name in enumerate(self.header) if (name or "").strip() or filled[k].any()]
        return Sheet(
            [name for k in kept if (name := self.header[k]) is not None],
            [
                self.spelling.blanked(columns[k] if rows.all() else columns[k].filter(rows))
                for k in kept
            ],
            self.sep,
            self.spelling,
        )


def read_sheet(source: Source, options: CsvOptions) -> Sheet:
    """The table in a file, without titles above it or blank rows and columns."""
    return DelimitedFile(source, options).sheet()


@inlined
def _outline(data: np.ndarray, start: int, stop: int, sep: int) -> int:
    """A hash of which fields are numbers and which start with a space; 0 if none is a number."""
    outline, digits, others, numbers = 1, 0, 0, 0
    for at in range(start, stop):
        byte = data[at]
        if byte == sep:
            is_number = digits > 0 and others == 0
            outline = (4 * outline + 2 * is_number + (data[at + 1] == _SPACE)) % 1_000_000_007
            digits, others, numbers = 0, 0, numbers + is_number
        elif _ZERO <= byte <= _NINE:
            digits += 1
        elif byte != _MINUS and byte != _POINT:
            others += 1
    return outline if numbers else 0


@kernel
def _scan_quotes(data: np.ndarray, sep: int, width: int, line_end: int) -> tuple[int, int, bool]:
    """The end of the last whole row, where a quote is left open or -1, and whether it is stray.

    Arrow would let a stray quote swallow every line up to the next one. Such a field ends in the
    middle of another, or its lines look like records. `data` ends with a line break.
    """
    end = at = 0
    while at < len(data):
        byte = data[np.uint64(at)]
        if byte == _LF or byte == _CR:
            end = at + 1
        elif byte == _QUOTE:
            start = at
            while start > end and data[start - 1] == _SPACE and sep != _SPACE:
                start -= 1
            if start == end or data[start - 1] == sep:
                data[at], data[start] = _SPACE, _QUOTE  # Arrow sees a quote only at the start
                breaks = records = seps = last_line = 0
                at += 1
                while at < len(data):
                    byte = data[np.uint64(at)]
                    if byte == _QUOTE:
                        if data[at + 1] != _QUOTE:
                            break
                        at += 1
                    elif byte == line_end:
                        records += breaks > 0 and seps == width - 1
                        breaks, seps, last_line = breaks + 1, 0, at + 1
                    seps += byte == sep
                    at += 1
                if at == len(data):
                    return end, start, False
                if breaks:
                    after = at + 1
                    while data[after] == _SPACE and sep != _SPACE:
                        after += 1
                    closes = data[after] == sep or data[after] == _LF or data[after] == _CR
                    is_sign = data[at - 1] == sep or _ZERO <= data[at - 1] <= _NINE  # ditto, inch
                    outline = _outline(data, end, start, sep) if is_sign and width > 2 else 0
                    alike = outline > 0 and outline == _outline(data, last_line, at, sep)
                    many = records * (width - 1) >= 6
                    if not closes or (records == breaks - 1 and (alike or many)):
                        return end, start, True
        at += 1
    return end, -1, False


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
