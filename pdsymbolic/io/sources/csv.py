"""CSV files of records as one source. Each file may have its own separator and decimal mark."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays.notation import guess_kind
from pdsymbolic.io.csv_options import CsvOptions
from pdsymbolic.io.delimited import Block, DelimitedFile
from pdsymbolic.io.fields import Heading
from pdsymbolic.io.prefetch import map_ahead
from pdsymbolic.io.sources import readings
from pdsymbolic.io.sources.base import TEXT_CODES, RecordSource, TypesChanged, Uses
from pdsymbolic.io.sources.columns import cast
from pdsymbolic.io.sources.files import File
from pdsymbolic.io.sources.readings import MISSING_LABELS, Reading, Style, read_column
from pdsymbolic.io.text import headings_of, read_table
from pdsymbolic.runtime.errors import about_column, listed

_Readings = dict[str, tuple[Reading, ...]]


class CsvSource(RecordSource):
    """The first records give each column a type, and later ones may widen it."""

    rereadable, kept_bytes = False, 1 << 28

    def __init__(
        self, files: Sequence[File], options: CsvOptions, keys: Collection[object]
    ) -> None:
        named = [key for key in keys if key not in files[0].constants]
        self._parts = [part for file in files if (part := _Part(file, options, named)).names]
        if not self._parts:
            raise ValueError(f"{files[0].path.name!r} is empty; it needs a header row at least")
        first = self._parts[0]
        self._constants = {k: v.type for k, v in files[0].constants.items() if k not in first.names}
        self.names = [*first.names, *self._constants]
        self.hidden = [
            n for n, h in zip(first.names, first.headings, strict=True) if h.labels or not h.name
        ]
        self._readings: _Readings = {}

    def schema(self, uses: Uses) -> pa.Schema:
        self._uses = {name: use for name, use in uses.items() if name not in self._constants}
        for part in self._parts:
            if lacking := [name for name in self._uses if name not in part.names]:
                raise ValueError(
                    f"{part.file.path.name!r} lacks {listed(lacking)}, unlike the first file; "
                    "pick files that are alike, or name only the common columns in specs"
                )
        if not self._readings:
            self._readings = {name: readings.first_readings(u) for name, u in self._uses.items()}
            with contextlib.suppress(TypesChanged), self._parts[0].blamed():
                sample = islice(self._parts[0].delimited.blocks(), 1)
                list(self._tables([(self._parts[0], block) for block in sample], self._uses))
        types = {name: tried[0].type for name, tried in self._readings.items()} | self._constants
        return pa.schema({name: types[name] for name in uses})

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._tables(
            ((part, block) for part in self._parts for block in part.blocks()), columns
        )

    def _tables(
        self, blocks: Iterable[tuple[_Part, Block]], columns: Collection[str]
    ) -> Iterator[pa.Table]:
        """After a type has changed, the rest is read only to learn the types of all columns."""

        def read(item: tuple[_Part, Block]) -> tuple[pa.Table, _Readings, _Readings]:
            (part, block), before = item, {n: self._readings[n] for n in columns if n in self._uses}
            with part.blamed():
                arrays, after = part.read(block, before, self._uses)
            rows = (
                len(next(iter(arrays.values()))) if arrays else len(part.delimited.texts(block)[0])
            )
            for name in set(columns) - set(arrays):
                constant = pa.repeat(part.file.constants[name], rows)
                arrays[name] = (
                    cast(constant, TEXT_CODES) if constant.type == pa.string() else constant
                )
            return pa.table({name: arrays[name] for name in columns}), before, after

        changed = False
        for table, before, after in map_ahead(read, blocks):
            for name, tried in after.items():
                if tried != before[name] == self._readings[name]:
                    self._readings[name], changed = tried, True
            if not changed:
                yield table
        if changed:
            raise TypesChanged

    def table_of_cells(self, uses: Uses, keys: Collection[object]) -> pd.DataFrame | None:
        """The files as `read_csv` gives them, if a needed column has cells or a type note."""
        noted = any(h.type and h.name in uses for part in self._parts for h in part.headings)
        if not noted and not self._parts[0].has_cells(uses, keys):
            return None
        return pd.concat([part.frame(uses) for part in self._parts], ignore_index=True)


class _Part:
    """One of the files."""

    def __init__(self, file: File, options: CsvOptions, keys: Collection[object]) -> None:
        self.file = file
        with self.blamed():
            self.delimited = DelimitedFile(file.path, options, keys)
        self.headings = [Heading.read(text or "") for text in self.delimited.header]
        self.names = [h.name or f"Unnamed: {k}" for k, h in enumerate(self.headings)]
        self._styles: dict[str, Style] = {}
        # Numbers are left to Arrow's parser until it fails on some. It would miss " -999".
        self._plain_numbers = not any(text[-1:].isdigit() for text in options.missing)

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            prefix = f"cannot read {self.file.path.name!r}: "
            if getattr(error, "errno", None) or str(error).startswith(prefix):
                raise
            raise ValueError(f"{prefix}{error}") from None

    def blocks(self) -> Iterator[Block]:
        with self.blamed():
            yield from self.delimited.blocks()

    def _texts(self, name: str) -> Iterator[pa.Array]:
        for block in self.delimited.blocks():
            yield from self.delimited.parse(block, {self.names.index(name): pa.large_string()})

    def _style(self, name: str) -> Style:
        new = Style(self.delimited.spelling, functools.partial(self._texts, name))
        return self._styles.setdefault(name, new)

    def read(
        self, block: Block, tried: _Readings, uses: Uses
    ) -> tuple[dict[str, pa.Array], _Readings]:
        """Some columns of a block, and what is left of their readings."""
        if not tried:
            return {}, {}
        numbers = {name: self._style(name).numbers for name in tried}
        decimal = next((style.decimal for style in numbers.values() if style), ".")

        def parsed_type(name: str) -> pa.DataType:
            reading = tried[name][0]
            if reading is readings.INTEGERS or (
                reading is readings.FLOATS and numbers[name] == (decimal, "")
            ):
                return reading.type if self._plain_numbers else pa.string()
            return (
                pa.string() if reading in (readings.INTEGER_LABELS, *readings.TIMES) else TEXT_CODES
            )

        types = {self.names.index(name): parsed_type(name) for name in tried}
        try:
            parsed = self.delimited.parse(block, types, decimal, MISSING_LABELS)
        except pa.ArrowInvalid:
            self._plain_numbers = False
            parsed = self.delimited.parse(
                block, dict.fromkeys(types, pa.string()), ".", MISSING_LABELS
            )
        arrays, left = {}, dict(tried)
        for name, fields in zip(tried, parsed, strict=True):
            if fields.type not in (pa.string(), TEXT_CODES):
                arrays[name] = fields
                continue
            with about_column(name):
                arrays[name], left[name] = read_column(
                    fields, tried[name], uses[name], self._style(name)
                )
        return arrays, left

    def has_cells(self, uses: Uses, keys: Collection[object]) -> bool:
        """Keys stay labels, and so do brackets such as `(0, 10]` that are asked for as labels."""
        for name, texts in zip(self.names, self.delimited.texts(next(self.blocks())), strict=True):
            if name in uses and name not in keys:
                kind = guess_kind(texts[:200])
                if kind and not (kind == "interval" and uses[name] in ("labels", "text")):
                    return True
        return False

    def frame(self, uses: Uses) -> pd.DataFrame:
        with self.blamed():
            sheet = self.delimited.sheet()
            headings = headings_of(sheet, index_col=False)
            labels = [name for name, use in uses.items() if use in ("labels", "text")]
            frame = read_table(sheet, headings, labels)
        constants = {name: value.as_py() for name, value in self.file.constants.items()}
        return frame.assign(**{name: v for name, v in constants.items() if name not in frame})
