"""Delimited files as columns of text: where the table starts, and what splits it."""

from __future__ import annotations

import csv
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import (
    MISSING,
    NUMBER,
    THOUSANDS,
    as_texts,
    joined,
    mask_of,
    matches,
)
from pdsymbolic.io.atomic import replacing

Source = str | os.PathLike[str] | IO[Any]

_SEPARATORS = (",", ";", "\t", "|")
_SAMPLED_ROWS = 40
_QUOTED = r'"[^"]*"'
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_ROWS_PER_WRITE = 50_000


class Sheet(NamedTuple):
    """A table of text. As in R's files, `header` may lack a cell over the first column."""

    header: list[str]
    columns: list[pa.Array]
    sep: str
    decimal: str | None


class _Layout(NamedTuple):
    """How a separator splits the first rows. Of two layouts, the lesser is likelier."""

    cuts_cells: bool
    unlikely: bool
    titles: int
    misfits: int
    narrowness: int
    sep: str
    rows: list[list[str]]
    body: int

    @property
    def width(self) -> int:
        return -self.narrowness


def read_sheet(
    source: Source, sep: str | None, decimal: str | None, encoding: str, skiprows: int = 0
) -> Sheet:
    """The table in a file, without titles above it or blank rows and columns."""
    check_marks(sep, decimal)
    text = _decoded(source, encoding)
    text = text[sum(len(line[0]) for line in islice(_LINE.finditer(text), skiprows)) :]
    layout = _find_layout(text, sep)
    header = layout.rows[0]
    columns = _split(text[layout.body :], layout)
    filled = [mask_of(pc.not_equal(pc.utf8_trim_whitespace(c), "")) for c in columns]
    rows = np.any(filled, axis=0)
    names: list[str | None] = list(header[: len(columns)])
    if len(names) < len(columns):
        names = [None, *names] if filled[-1].any() else [*names, ""]
    kept = [k for k, name in enumerate(names) if (name or "").strip() or filled[k].any()]
    return Sheet(
        [name for k in kept if (name := names[k]) is not None],
        [columns[k] if rows.all() else columns[k].filter(rows) for k in kept],
        layout.sep,
        decimal or _evident_decimal(layout),
    )


def check_marks(sep: str | None, decimal: str | None) -> None:
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise ValueError(f"sep must be one character, such as ',' or ';'; got {sep!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}")


def _decoded(source: Any, encoding: str) -> str:
    if hasattr(source, "read"):
        content = source.read()
    else:
        with pa.input_stream(os.path.expanduser(source)) as stream:
            content = stream.read()
    remedy = "give its encoding=, such as 'cp1252' or 'utf-16', or save it as CSV in UTF-8"
    try:
        text = content if isinstance(content, str) else content.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} of the file is not {encoding}; {remedy}") from None
    if "\0" in text:
        raise ValueError(f"the file has NUL bytes, so it is not {encoding} text; {remedy}")
    return text.removeprefix("\ufeff")


def _first_lines(text: str) -> list[str]:
    """The first lines, each with any line breaks that it has inside quotes."""
    lines = re.finditer(r'(?:(?<![^\s,;|"])"[^"]*"|[^\r\n"]+|")*+(?:\r\n?|\n|\Z)', text)
    first, filled = [], 0
    for line in lines:
        first.append(line[0])
        filled += bool(line[0].strip(" \r\n" + "".join(_SEPARATORS)))
        if filled == _SAMPLED_ROWS:
            break
    return first


def _find_layout(text: str, sep: str | None) -> _Layout:
    lines = _first_lines(text)
    bare = re.sub(_QUOTED, '""', "".join(lines)).strip()
    if not bare.strip(" \r\n" + "".join(_SEPARATORS)):
        raise ValueError("the file is empty; it needs a header row at least")
    choices = [sep] if sep else [choice for choice in _SEPARATORS if choice in bare]
    layouts = [_layout(lines, bare, choice) for choice in choices]
    best = min((each for each in layouts if sep or each.width > 1), default=None)
    one_name = not any(choice in bare.splitlines()[0] for choice in choices)
    if best is None or (best.cuts_cells and one_name):
        return _layout(lines, bare, sep or "\x1f")  # one column
    if best.cuts_cells:
        raise ValueError(
            f"the cells contain the separator {best.sep!r} but are not in quotes; "
            'write "[1, 2]", or separate the columns by tabs'
        )
    return best


def _layout(lines: list[str], bare: str, sep: str) -> _Layout:
    mark = re.escape(sep)
    cut = rf"(?m)(?:^|{mark}) *(?:\{{[^}}\n{mark}]*{mark}.*\}}|\[[^\])\n{mark}]*{mark}.*[\])])"
    # The fields' starts are enough here, and the csv module refuses very long ones.
    short = (re.sub(r'"([^"]*)"', lambda m: f'"{m[1][:200]}"', line) for line in lines)
    split = [_fields(line, sep) for line in short]
    places = [k for k, row in enumerate(split) if _extent(row)] or [0]
    rows = [split[k] for k in places]
    counts = Counter(map(len, rows[1:] or rows))
    width = max(counts, key=lambda count: (counts[count], count))
    # Most rows lack this separator, or quotes open after another one.
    unlikely = width == 1 or any(f'{other}"' in bare for other in _SEPARATORS if other != sep)
    reach = max(_extent(row) for row in rows if len(row) == width)
    titles = 0
    while titles < len(rows) - 1 and _is_title(rows[titles:], reach):
        titles += 1
    rows = [_fields(lines[places[titles]], sep), *rows[titles + 1 :]]
    if titles and _extent(split[places[titles - 1]]) > 1 and _is_data(rows):
        titles, rows = titles - 1, [split[places[titles - 1]], *rows]  # a header, though too short
    if width - len(rows[0]) not in (0, 1) and _extent(rows[0]) != reach:
        width = len(rows[0])
    misfits = sum(len(row) != width for row in rows)
    body = sum(map(len, lines[: places[titles] + 1]))
    return _Layout(bool(re.search(cut, bare)), unlikely, titles, misfits, -width, sep, rows, body)


def _fields(line: str, sep: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=sep, skipinitialspace=sep != " "), [])
    except csv.Error:  # under the wrong separator, a field can be too long or hold a line break
        return [line]


def _extent(row: list[str]) -> int:
    return max((k + 1 for k, field in enumerate(row) if field.strip()), default=0)


def _shape(field: str) -> str:
    field = field.strip()
    if field.lower() in MISSING:
        return ""
    return "number" if re.fullmatch(NUMBER, field) else "cell" if field[0] in "[{$" else "text"


def _is_data(rows: list[list[str]]) -> bool:
    """Whether the first row has values, of the same sorts as the next row."""
    first, second = ([_shape(field) for field in row] for row in (rows[0], rows[:2][-1]))
    alike = all(a == b or not a or not b for a, b in zip(first, second, strict=False))
    return alike and not {"number", "cell"}.isdisjoint(first)


def _is_title(rows: list[list[str]], reach: int) -> bool:
    extent = _extent(rows[0])
    if extent == reach - 1 and not rows[0][0].startswith("$"):  # perhaps no cell over row labels
        return not _is_data(rows[1:])
    return extent < reach - 1


def _split(body: str, layout: _Layout) -> list[pa.Array]:
    from pyarrow import csv as arrow_csv

    sep, names = layout.sep, [str(k) for k in range(layout.width)]
    if not body.strip():
        return [as_texts([]) for _ in names]
    if f'{sep} "' in re.sub(_QUOTED, '""', body[:100_000]):
        body = re.sub(rf'({_QUOTED})|(?<={re.escape(sep)}) +(?=")', r"\1", body)
    misfits = []

    def judge(row: Any) -> str:
        if not row.text.strip(f' \t"{sep}'):
            return "skip"
        misfits.append(row)
        return "error"

    content = body.encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content + b"\n"),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=min(len(content) + 2, 2**28), column_names=names
            ),
            arrow_csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, invalid_row_handler=judge
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        if not misfits:
            raise
        raise ValueError(
            f"the row {misfits[0].text[:100]!r} has {misfits[0].actual_columns} fields, not "
            f"{layout.width}, when split at {sep!r}; correct it, quote cells that contain the "
            "separator, or give sep= or skiprows="
        ) from None
    columns = [column.combine_chunks() for column in table.columns]
    if matches(columns[-1][-1:], r".*\n").any() and content.count(b'"') % 2:
        raise ValueError(f"the quote before {columns[-1][-1].as_py()[:100]!r} is open; close it")
    return columns


def _evident_decimal(layout: _Layout) -> str | None:
    """A comma, if that is plainly the decimal mark of the first rows."""
    fields = as_texts([field.strip() for row in layout.rows[1:] for field in row])
    numbers = fields.filter(matches(fields, NUMBER) & ~matches(fields, THOUSANDS.format(",.")))
    commas, points = (pc.any(pc.match_substring(numbers, mark)).as_py() for mark in ",.")
    return "," if commas and not points and layout.sep != "," else None


def write_sheet(
    path: str | os.PathLike[str],
    header: Sequence[str],
    columns: Sequence[pa.Array],
    sep: str,
    decimal: str = ".",
) -> None:
    """Write UTF-8 text, with NA for null, so that no row is blank."""
    # Quoting every usual separator leaves a reader no doubt about which one is in use.
    marks = {*'"\r\n{', *_SEPARATORS, sep}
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
