"""Which character separates the fields of a CSV file, and which line is its header."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from pdsymbolic.arrays.notation.scalars import MISSING, NUMBER
from pdsymbolic.io.csv.options import CsvOptions

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # for a file of one column
#: The layout is settled on this many lines that are not blank.
SAMPLED_LINES = 60
_BLANK = " \r\n" + SEPARATORS
_LINE = re.compile(r'(?:(?<![^\s,;|"])"[^"]*"|[^\r\n"]+|")*+(?:\r\n?|\n|\Z)')


class CsvLayout(NamedTuple):
    """How a file is laid out."""

    sep: str
    #: The text over each column. R has none over the row labels; a spreadsheet pads the rows.
    header: tuple[str | None, ...]
    #: All that comes before the first record.
    opening: bytes
    #: The header's line, which joined files repeat, unless a record could be the same.
    repeated: bytes = b""
    has_records: bool = False


class _SeparatorFit(NamedTuple):
    """How a separator splits the first lines. Fits compare in the order of these fields;
    the least is the likeliest.
    """

    lacks_names: bool
    cuts_cells: bool
    unlikely: bool
    titles: int
    misfits: int
    narrowness: int  # minus the number of columns
    sep: str
    #: The header, then the first records.
    rows: list[list[str]]
    #: The characters before the first record.
    start: int


def find_layout(head: str, options: CsvOptions, names: Collection[object]) -> CsvLayout:
    """The layout of a file that starts with `head`, and has the columns `names` among others."""
    passed = re.match(rf"\ufeff?(?:[^\r\n]*+(?:\r\n?+|\n|\Z)){{,{options.skiprows}}}", head)
    skipped = passed.end() if passed else 0
    if not head[skipped:].strip(_BLANK):
        return CsvLayout(",", (), head.encode())
    split = _best_split(head[skipped:], options.sep, names)
    width = -split.narrowness
    top, *records = split.rows
    header: list[str | None] = [*top[:width]]
    if len(header) < width:
        has_labels = any(row[-1].strip() for row in records)
        header = [None, *header] if has_labels else [*header, ""]
    opening = head[: skipped + split.start]
    line = re.split("[\r\n]", opening.rstrip("\r\n"))[-1].lstrip("\ufeff")
    is_whole = line.count(split.sep) >= len(top[:width]) - 1 > 0
    is_no_record = bool(names) or _is_header([top, *(row for row in records if row != top)])
    repeated = line.encode() if is_whole and is_no_record else b""
    return CsvLayout(split.sep, tuple(header), opening.encode(), repeated, bool(records))


def _best_split(head: str, sep: str | None, names: Collection[object]) -> _SeparatorFit:
    lines = []
    filled = 0
    for line in _LINE.finditer(head):
        lines.append(line[0])
        if (filled := filled + bool(line[0].strip(_BLANK))) == SAMPLED_LINES:
            break
    bare = re.sub(r'"[^"]*"', '""', "".join(lines)).strip()
    choices = [sep] if sep else [choice for choice in SEPARATORS if choice in bare]
    splits = [_split(lines, bare, choice, names) for choice in choices]
    best = min((each for each in splits if sep or each.narrowness < -1), default=None)
    one_name = not any(choice in bare.splitlines()[0] for choice in choices)
    if best is None or (best.cuts_cells and one_name):
        return _split(lines, bare, sep or NO_SEPARATOR, names)
    if best.cuts_cells:
        raise ValueError(
            f"the cells contain the separator {best.sep!r} but are not in quotes; "
            'write "[1, 2]", or separate the columns by tabs'
        )
    return best


def _split(lines: list[str], bare: str, sep: str, names: Collection[object]) -> _SeparatorFit:
    mark = re.escape(sep)
    cut = rf"(?m)(?:^|{mark}) *(?:\{{[^}}\n{mark}]*{mark}.*\}}|\[[^\])\n{mark}]*{mark}.*[\])])"
    # The fields' starts are enough here, and the csv module refuses very long ones.
    split = [_fields(re.sub(r'"([^"]*)"', lambda m: f'"{m[1][:200]}"', t), sep) for t in lines]
    places = [k for k, row in enumerate(split) if _extent(row)] or [0]
    rows = [split[k] for k in places]
    counts = Counter(map(len, rows[1:] or rows))
    width = max(counts, key=lambda count: (counts[count], count))
    # Most rows lack this separator, or quotes open after another one.
    unlikely = width == 1 or any(f'{other}"' in bare for other in SEPARATORS if other != sep)
    reach = max(_extent(row) for row in rows if len(row) == width)
    titles = _count_titles(rows, places, reach)
    naming = [k for k, row in enumerate(rows) if set(names) <= set(map(str.strip, row))]
    if naming and titles not in naming:
        titles = naming[0]
    rows = [_fields(lines[places[titles]], sep), *rows[titles + 1 :]]
    if width - len(rows[0]) not in (0, 1) and _extent(rows[0]) != reach:
        width = len(rows[0])
    misfits = sum(len(row) != width for row in rows)
    start = sum(map(len, lines[: places[titles] + 1]))
    cuts = bool(re.search(cut, bare))
    return _SeparatorFit(not naming, cuts, unlikely, titles, misfits, -width, sep, rows, start)


def _count_titles(rows: list[list[str]], places: list[int], reach: int) -> int:
    """Titles are narrower than the table. So may a header be, whose last names are blank."""
    titles = 0
    while titles < len(rows) - 1 and _extent(rows[titles]) < reach:
        # R leaves out the name over the row labels.
        short_by_one = _extent(rows[titles]) == reach - 1
        if short_by_one and (rows[titles][0].startswith("$") or _is_data(rows[titles + 1 :])):
            break
        titles += 1
    while titles and _extent(above := rows[titles - 1]) > 1:
        fits = len(above) >= reach - 1 and places[titles] == places[titles - 1] + 1
        if not (_is_data(rows[titles:]) or (fits and not _is_header(rows[titles:]))):
            break
        titles -= 1
    return titles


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
    return "value" if re.fullmatch(NUMBER, field) or field[0] in "[{$" else "text"


def _is_data(rows: list[list[str]]) -> bool:
    """Whether the first row has numbers or cells, in the same places as the next row."""
    first, second = ([_shape(field) for field in row] for row in (rows[0], rows[:2][-1]))
    alike = all(a == b or not a or not b for a, b in zip(first, second, strict=False))
    return alike and "value" in first


def _is_header(rows: list[list[str]]) -> bool:
    """Whether the first row has text over a column of numbers or cells."""
    columns = zip(*(map(_shape, row) for row in rows if len(row) >= len(rows[0])), strict=False)
    return any(first == "text" and set(rest) - {""} == {"value"} for first, *rest in columns)
