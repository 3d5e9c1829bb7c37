"""CSV files of records as one source. Each file may have its own separator and decimal mark."""

from __future__ import annotations

import contextlib
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays.notation import guess_kind
from pdsymbolic.arrays.notation.scalars import cleaned
from pdsymbolic.io.binned.vocabulary import LIKE_TOTAL, TOTAL
from pdsymbolic.io.csv.delimited import Block, DelimitedFile
from pdsymbolic.io.csv.fields import Heading
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import read_styled_numbers
from pdsymbolic.io.csv.text import headings_of, read_table
from pdsymbolic.io.prefetch import map_ahead
from pdsymbolic.io.sources import readings
from pdsymbolic.io.sources.base import TEXT_CODES, RecordSource, TypesChanged, Uses, joint_names
from pdsymbolic.io.sources.files import File
from pdsymbolic.io.sources.readings import MISSING_LABELS, Reading, Style, read_column
from pdsymbolic.runtime.errors import about_column, listed

_Readings = dict[str, tuple[Reading, ...]]


class CsvSource(RecordSource):
    """The first records give each column a type, and later ones may widen it."""

    rereadable, kept_bytes = False, 1 << 28

    def __init__(
        self, files: Sequence[File], options: CsvOptions, keys: Collection[object]
    ) -> None:
        named = [key for key in keys if key not in files[0].constants]
        self._files = [opened for file in files if (opened := _CsvFile(file, options, named)).names]
        if not self._files:
            raise ValueError(f"{files[0].path.name!r} is empty; it needs a header row at least")
        stored = joint_names([file.names for file in self._files])
        self._constants = {n: v.type for n, v in files[0].constants.items() if n not in stored}
        self.names = [*stored, *self._constants]
        self.hidden = [name for file in self._files for name in file.hidden]
        self._readings: _Readings = {}

    def schema(self, uses: Uses) -> pa.Schema:
        self._uses = {name: use for name, use in uses.items() if name not in self._constants}
        for file in self._files:
            if lacking := [name for name in self._uses if name not in file.names]:
                raise ValueError(
                    f"{file.name!r} lacks {listed(lacking)}, which another file has; pick files "
                    "that are alike, or name only the common columns in specs"
                )
        if not self._readings:
            first = {name: readings.first_readings(use) for name, use in self._uses.items()}
            self._readings = self._files[0].read(self._files[0].sample(), first, self._uses)[1]
        types = {name: tried[0].type for name, tried in self._readings.items()} | self._constants
        return pa.schema({name: types[name] for name in uses})

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """After a type has changed, the rest is read only to learn the types of all columns."""

        def read(item: tuple[_CsvFile, Block]) -> tuple[pa.Table, _Readings, _Readings]:
            file, block = item
            before = {name: self._readings[name] for name in columns if name in self._uses}
            arrays, after = file.read(block, before, self._uses)
            rows = len(next(iter(arrays.values())) if arrays else file.texts(block)[0])
            for name in set(columns) - set(arrays):
                arrays[name] = pa.repeat(file.constants[name], rows)
            return pa.table({name: arrays[name] for name in columns}), before, after

        changed = False
        for table, before, after in map_ahead(read, self._blocks()):
            for name, tried in after.items():
                if tried != before[name] == self._readings[name]:
                    self._readings[name], changed = tried, True
            if not changed:
                yield table
        if changed:
            raise TypesChanged

    def _blocks(self) -> Iterator[tuple[_CsvFile, Block]]:
        for file in self._files:
            with file.naming_errors():
                last: deque[Block] = deque(maxlen=2)
                for number, block in enumerate(file.delimited.blocks()):
                    if number == 1 and file is not self._files[0]:
                        # Large blocks are read much faster once the file's styles are known.
                        file.read(file.sample(), dict(self._readings), self._uses)
                    last.append(block)
                    yield file, block
                file.refuse_total(last)

    def table_of_cells(self, uses: Uses, keys: Collection[object]) -> pd.DataFrame | None:
        """The files as `read_csv` gives them, if a needed column has cells or a type note."""
        noted = any(name in uses for file in self._files for name in file.noted)
        if not noted and not self._files[0].has_cells(uses, keys):
            return None
        return pd.concat([file.frame(uses) for file in self._files], ignore_index=True)


class _CsvFile:
    def __init__(self, file: File, options: CsvOptions, keys: Collection[object]) -> None:
        self.name, self.constants = file.path.name, file.constants
        with self.naming_errors():
            self.delimited = DelimitedFile(file.path, options, keys)
        headings = [Heading.read(text or "") for text in self.delimited.header]
        self.names = [h.name or f"Unnamed: {k}" for k, h in enumerate(headings)]
        self.hidden = [self.names[k] for k, h in enumerate(headings) if h.labels or not h.name]
        self.noted = [h.name for h in headings if h.type]
        self._keys = [k for k, name in enumerate(self.names) if name in keys]
        self._styles: dict[str, Style] = {}
        # Arrow's parser converts numbers unless it keeps failing. It would miss an NA of " -999".
        self._tries = 0 if any(text[-1:].isdigit() for text in options.missing) else 3

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            prefix = f"cannot read {self.name!r}: "
            if getattr(error, "errno", None) or str(error).startswith(prefix):
                raise
            raise ValueError(f"{prefix}{error}") from None

    def sample(self) -> Block:
        with self.naming_errors():
            return next(self.delimited.blocks())

    def texts(self, block: Block) -> list[pa.Array]:
        with self.naming_errors():
            return self.delimited.texts(block)

    def _style(self, name: str) -> Style:
        def column() -> Iterator[pa.Array]:
            for block in self.delimited.blocks():
                yield from self.delimited.parse(block, {self.names.index(name): pa.large_string()})

        return self._styles.setdefault(name, Style(self.delimited.spelling, column))

    def _parse(self, block: Block, tried: _Readings) -> list[pa.Array]:
        """Plain numbers as numbers, and the other columns as text."""
        styles = {name: self._style(name).numbers for name in tried}
        decimal = next((style.decimal for style in styles.values() if style), ".")
        texts, numbers = {}, {}
        for name, (reading, *_) in tried.items():
            place = self.names.index(name)
            uncoded = reading in (readings.INTEGER_LABELS, *readings.TIMES)
            texts[place] = pa.string() if uncoded else TEXT_CODES
            plain_floats = reading is readings.FLOATS and styles[name] == (decimal, "")
            if plain_floats or reading is readings.INTEGERS:
                numbers[place] = reading.type
        if self._tries > 0:
            try:
                columns = self.delimited.parse(block, texts | numbers, decimal, MISSING_LABELS)
                self._tries = 3
                return columns
            except pa.ArrowInvalid:
                self._tries -= 1
        return self.delimited.parse(block, texts, ".", MISSING_LABELS)

    def read(
        self, block: Block, tried: _Readings, uses: Uses
    ) -> tuple[dict[str, pa.Array], _Readings]:
        """Some columns of a block, and what is left of their readings."""
        left = dict(tried)
        with self.naming_errors():
            arrays = dict(zip(tried, self._parse(block, tried), strict=False))
            for name, fields in arrays.items():
                if fields.type in (pa.string(), TEXT_CODES):
                    with about_column(name):
                        read = read_column(fields, tried[name], uses[name], self._style(name))
                    arrays[name], left[name] = read
        return arrays, left

    def refuse_total(self, last: Sequence[Block]) -> None:
        """A spreadsheet's closing row of sums would become a group, and stretch the bins."""
        ending = b"".join(block.data[-4096:] for block in last).rstrip(b' \t\r\n,;|"')
        if not LIKE_TOTAL.search(re.split(rb"[\r\n]", ending)[-1].decode(errors="replace").lower()):
            return
        is_cut = last[0].start > self.sample().start
        parts = zip(*map(self.delimited.texts, last), strict=True)
        columns = [cleaned(pa.concat_arrays(part)) for part in parts]
        keys = (columns[k].drop_null().to_pylist() for k in self._keys)
        totals = [own[-1] for own in keys if own and own.count(own[-1]) == 1]
        totals = [label for label in totals if TOTAL.fullmatch(label.lower().strip(" :"))]
        for texts in (column.drop_null() for column in columns if totals):
            with contextlib.suppress(ValueError):
                numbers = read_styled_numbers(texts, self.delimited.spelling.number_style(texts))
                above = numbers[:-1].sum()
                # Earlier blocks add to the total.
                excess = numbers[-1] - above if len(numbers) > 2 and above else np.inf
                if abs(excess) <= 1e-3 * abs(above) or (is_cut and 0 < above < numbers[-1]):
                    break
        else:
            return
        raise ValueError(
            f"its last row, {totals[0]!r}, adds up the others; remove it, or if it is a record, "
            "move it up"
        )

    def has_cells(self, uses: Uses, keys: Collection[object]) -> bool:
        """Keys stay labels, and so do brackets such as `(0, 10]` that are asked for as labels."""
        for name, texts in zip(self.names, self.texts(self.sample()), strict=True):
            if name in uses and name not in keys:
                kind = guess_kind(texts[:200])
                if kind and not (kind == "interval" and uses[name] in ("labels", "text")):
                    return True
        return False

    def frame(self, uses: Uses) -> pd.DataFrame:
        with self.naming_errors():
            sheet = self.delimited.sheet()
            headings = headings_of(sheet, index_col=False)
            labels = [name for name, use in uses.items() if use in ("labels", "text")]
            frame = read_table(sheet, headings, labels)
        constants = {name: value.as_py() for name, value in self.constants.items()}
        return frame.assign(**{name: v for name, v in constants.items() if name not in frame})
