"""CSV files of records as one source, read as their concatenation would be."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays.notation import guess_kind
from pdsymbolic.arrays.notation.scalars import as_texts, cleaned
from pdsymbolic.io.binned.vocabulary import TOTAL
from pdsymbolic.io.csv import delimited
from pdsymbolic.io.csv.columns import TEXT, ColumnReader, Reading, exact_integers
from pdsymbolic.io.csv.delimited import Block, DelimitedFile, read_sheet
from pdsymbolic.io.csv.fields import Heading, has_notes
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.csv.spelling import Spelling
from pdsymbolic.io.csv.text import headings_of, read_table
from pdsymbolic.io.prefetch import map_ahead
from pdsymbolic.io.sources.base import TEXT_CODES, RecordSource, TypesChanged, Uses, joint_names
from pdsymbolic.io.sources.files import File
from pdsymbolic.runtime.errors import about_column, listed

_Readings = dict[str, Reading]


class _CsvFile(NamedTuple):
    name: str
    constants: Mapping[str, pa.Scalar]
    text: DelimitedFile


#: Blocks that are read as one.
_Batch = list[tuple[_CsvFile, Block]]


class CsvSource(RecordSource):
    """The first records give each column a type, and later ones may widen it."""

    rereadable = False
    kept_bytes = 1 << 28

    def __init__(
        self, files: Sequence[File], options: CsvOptions, keys: Collection[object]
    ) -> None:
        named = [key for key in keys if key not in files[0].constants]
        alike: dict[object, list[_CsvFile]] = {}
        layout = None
        for file in files:
            with _naming_errors(file.path.name):
                text = DelimitedFile(file.path, options, named, layout)
            layout = text.layout
            if layout.header:
                opened = _CsvFile(file.path.name, file.constants, text)
                alike.setdefault((layout.sep, layout.header), []).append(opened)
        if not alike:
            raise ValueError(f"{files[0].path.name!r} is empty; it needs a header row at least")
        self._sets = [_FileSet(members, keys) for members in alike.values()]
        stored = joint_names([each.names for each in self._sets])
        self._constants = {n: v.type for n, v in files[0].constants.items() if n not in stored}
        self.names = [*stored, *self._constants]
        self.hidden = [name for each in self._sets for name in each.hidden]
        self._readings: _Readings = {}

    def schema(self, uses: Uses) -> pa.Schema:
        if not self._readings:
            stored = {name: use for name, use in uses.items() if name not in self._constants}
            for each in self._sets:
                each.prepare(stored)
            sample = next(self._sets[0].batches(delimited.FIRST_BLOCK))
            self._readings = self._sets[0].read(sample, dict.fromkeys(stored, Reading()))[1]
        types = {name: reading.type for name, reading in self._readings.items()} | self._constants
        return pa.schema({name: types[name] for name in uses})

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """After a type has changed, the rest is read only to learn the types of all columns."""

        def read(item: tuple[_FileSet, _Batch]) -> tuple[pa.Table, _Readings, _Readings]:
            files, batch = item
            before = {name: self._readings[name] for name in columns if name in self._readings}
            arrays, after = files.read(batch, before)
            rows = max(map(len, arrays.values()), default=None)
            for name in set(columns) - set(arrays):
                constants = [file.constants[name] for file, _ in batch]
                values = pa.array(constants, self._constants[name])
                arrays[name] = values.take(np.arange(len(batch)).repeat(_count_rows(batch, rows)))
            return pa.table({name: arrays[name] for name in columns}), before, after

        changed = False
        items = ((each, batch) for each in self._sets for batch in each.batches(delimited.BLOCK))
        for table, before, after in map_ahead(read, items):
            for name, reading in after.items():
                if reading != before[name] == self._readings[name]:
                    self._readings[name] = reading
                    changed = True
            if not changed:
                yield table
        if changed:
            raise TypesChanged

    def table_of_cells(self, uses: Uses, keys: Collection[object]) -> pd.DataFrame | None:
        """The files as `read_csv` gives them, if a needed column has cells or a type note."""
        noted = any(name in uses for each in self._sets for name in each.typed)
        if not noted and not self._sets[0].has_cells(uses):
            return None
        frames = [frame for each in self._sets for frame in each.frames(uses)]
        return pd.concat(frames, ignore_index=True)


class _FileSet:
    """Files with the same separator and header. They share a decimal mark and a date format."""

    def __init__(self, files: list[_CsvFile], keys: Collection[object]) -> None:
        self._files = files
        self._keys = keys
        layout = files[0].text.layout
        headings = [Heading.read(text or "") for text in layout.header]
        self.names = [h.name or f"Unnamed: {k}" for k, h in enumerate(headings)]
        self.hidden = [self.names[k] for k, h in enumerate(headings) if h.labels or not h.name]
        self.typed = [h.name for h in headings if h.type]
        noted = has_notes(layout.header)
        self._spelling = Spelling(files[0].text.options, layout.sep, self._sample, noted, noted)

    def prepare(self, uses: Uses) -> None:
        if lacking := [name for name in uses if name not in self.names]:
            raise ValueError(
                f"{self._files[0].name!r} lacks {listed(lacking)}, which another file has; pick "
                "files that are alike, or name only the common columns in specs"
            )
        self._readers = {}
        for name, use in uses.items():
            blocks = functools.partial(self._column, self.names.index(name))
            self._readers[name] = ColumnReader(
                name, self._spelling, use, name in self._keys, blocks
            )

    def batches(self, size: int) -> Iterator[_Batch]:
        """Small files go together, as every batch has a fixed cost."""
        batch: _Batch = []
        held = 0
        for file in self._files:
            for block in self._blocks(file):
                if batch and held + len(block.data) > size:
                    yield batch
                    batch = []
                    held = 0
                batch.append((file, block))
                held += len(block.data)
        yield batch

    def _blocks(self, file: _CsvFile) -> Iterator[Block]:
        """A spreadsheet's closing row of sums would become a group, and stretch the bins."""
        with _naming_errors(file.name):
            for block in file.text.blocks():
                yield block
            ending = block.data[-4096:].decode(errors="replace").rstrip(' \t\r\n,;|"')
            if not TOTAL.search(ending.rpartition("\n")[2].lower()):
                return
            for name, texts in zip(self.names, file.text.texts(block), strict=True):
                labels = cleaned(texts).drop_null().to_pylist() if name in self._keys else []
                is_total = labels and TOTAL.fullmatch(labels[-1].lower().strip(" :"))
                if is_total and labels.count(labels[-1]) == 1:
                    raise ValueError(
                        f"its last row, {labels[-1]!r}, may add up the others; remove it, or if "
                        "it is a record, move it up"
                    )

    def _sample(self) -> list[pa.Array]:
        return _on_batch(DelimitedFile.texts, next(self.batches(delimited.FIRST_BLOCK)))

    def _column(self, place: int) -> Iterator[pa.Array]:
        for batch in self.batches(delimited.BLOCK):
            yield _on_batch(DelimitedFile.texts, batch)[place]

    def read(self, batch: _Batch, before: _Readings) -> tuple[dict[str, pa.Array], _Readings]:
        """Some columns of a batch, and their readings after it."""

        def read(file: DelimitedFile, block: Block) -> tuple[dict[str, pa.Array], _Readings]:
            arrays = dict(zip(before, self._parse(file, block, before), strict=False))
            after = dict(before)
            for name, fields in arrays.items():
                if fields.type in (pa.string(), TEXT_CODES):
                    with about_column(name):
                        arrays[name], after[name] = _decode(
                            fields, self._readers[name], before[name]
                        )
            return arrays, after

        return _on_batch(read, batch)

    def _parse(self, file: DelimitedFile, block: Block, readings: _Readings) -> list[pa.Array]:
        """Arrow converts plain floats and ISO times itself. The rest comes as text."""
        decimal = "," if any(reader.notation == "," for reader in self._readers.values()) else "."
        texts = {}
        direct = {}
        for name, (kind, type, unit) in readings.items():
            place = self.names.index(name)
            notation = self._readers[name].notation
            texts[place] = pa.string() if type == pa.int64() else TEXT_CODES
            is_float = kind == "numbers" and type == pa.float64() and notation == decimal
            if (is_float and not unit) or (kind == "dates" and notation is None):
                direct[place] = type
        # Arrow would miss an NA of " -999".
        if direct and not any(text[-1:].isdigit() for text in file.options.missing):
            with contextlib.suppress(pa.ArrowInvalid):
                return file.parse(block, texts | direct, decimal)
        return file.parse(block, texts)

    def has_cells(self, uses: Uses) -> bool:
        """Keys stay labels, and so do brackets such as `(0, 10]` that are asked for as labels."""
        for name, texts in zip(self.names, self._sample(), strict=True):
            if name in uses and name not in self._keys:
                kind = guess_kind(texts[:200])
                if kind and not (kind == "interval" and uses[name] in ("labels", "text")):
                    return True
        return False

    def frames(self, uses: Uses) -> Iterator[pd.DataFrame]:
        for constants, run in groupby(self._files, lambda file: file.constants):
            files = list(run)
            with _naming_errors(*(file.name for file in files)):
                sheet = read_sheet(*(file.text for file in files))
                frame = read_table(sheet, headings_of(sheet, index_col=False), self._keys, uses)
            yield frame.assign(**{n: v.as_py() for n, v in constants.items() if n not in frame})


def _count_rows(batch: _Batch, total: int | None) -> list[int]:
    """The records of each block. They are its lines, unless some are blank or in quotes."""
    if len(batch) == 1 and total is not None:
        return [total]
    lines = [len(block.data.splitlines()) for _, block in batch]
    if sum(lines) == total:
        return lines
    return [len(_on_batch(DelimitedFile.texts, [pair])[0]) for pair in batch]


def _decode(fields: pa.Array, reader: ColumnReader, before: Reading) -> tuple[pa.Array, Reading]:
    """Convert each distinct field once. Text stays coded."""
    options = reader.spelling.options
    if before.type == pa.int64():
        with contextlib.suppress(ValueError):
            return exact_integers(options.blanked(fields)), before
        fields = fields.dictionary_encode()
    distinct = options.blanked(as_texts(fields.dictionary))
    reading = reader.classify(distinct, before)
    try:
        values = reader.convert(distinct, reading)
    except ValueError:
        if reader.use is not None or not reader.is_text():
            raise
        reading = TEXT
        values = reader.convert(distinct, reading)
    reading = reading._replace(type=values.type)
    if values.type != pa.string():
        return values.take(fields.indices), reading
    recoded = values.dictionary_encode()
    codes = fields.indices if recoded.dictionary == values else recoded.indices.take(fields.indices)
    return pa.DictionaryArray.from_arrays(codes, recoded.dictionary, safe=False), reading


def _on_batch(work: Callable[[DelimitedFile, Block], Any], batch: _Batch) -> Any:
    """Work on the blocks end to end. If that fails, find the file that is at fault."""
    file, block = batch[0]
    if len(batch) > 1:
        try:
            return work(file.text, Block(bytearray().join(each.data for _, each in batch), 0))
        except ValueError as error:
            for pair in batch:
                _on_batch(work, [pair])
            raise ValueError(f"cannot read {file.name!r} and the files after it: {error}") from None
    with _naming_errors(file.name):
        return work(file.text, block)


@contextlib.contextmanager
def _naming_errors(*names: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"cannot read {listed(names)}: {error}") from None
