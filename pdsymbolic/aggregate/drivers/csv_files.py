"""CSV files as batches, with the separator and decimal mark that they were saved with."""

from __future__ import annotations

import csv
import io
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.aggregate.drivers.sources import TEXT_CODES, Source
from pdsymbolic.aggregate.plan import Plan
from pdsymbolic.runtime.errors import listed

_SEPARATORS = ",;\t|"
_MOST_TITLES = 50
_SAMPLE, _BLOCK = 1 << 20, 1 << 24  # bytes
_LONGEST_FIELD = 10_000  # lines
_GROUPED_DIGITS = r"^[-+]?[1-9]\d{0,2}([.,' \x{a0}\x{202f}]\d{3})+([.,]\d+)?$"
_ANY_DIGITS = r"^[-+]?[\d.,' \x{a0}\x{202f}]+$"
_DATE = r"^(\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}[- ]\pL{3,9}[- ]\d{2,4})( [\d:]+)?$"
_UNCLEAR_MARK = "whose mark may be a decimal or a thousands mark"


class CsvSource(Source):
    """UTF-8 text whose header is the first line that names the keys. Its start sets the types."""

    def __init__(self, files: Sequence[Path], keys: Sequence[Hashable]) -> None:
        self._files = [_CsvFile(file, keys) for file in files]
        schemas = [file.sample.schema for file in self._files]
        if any(set(schema.names) != set(schemas[0].names) for schema in schemas):
            raise ValueError("the CSV files have different columns; pick those that are alike")
        try:
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise ValueError(f"the files disagree on a column ({error}); save them alike") from None
        self._types = dict(zip(self.schema.names, self.schema.types, strict=True))

    def prepare(self, plan: Plan, keys: Sequence[Hashable]) -> None:
        labels = {*keys, *(o.source for o in plan.outputs if o.spec.kind in ("modal", "set"))}
        named = {
            *keys,
            *(o.source for o in plan.outputs if o.source in labels and not o.is_default),
        }
        for name in dict.fromkeys([*keys, *plan.sources]):
            for file in self._files:
                file.check(name, name in named)
            # Whole numbers, or blanks, in the first rows say nothing of later ones.
            stored = self._types[name]
            if name not in labels and (pa.types.is_integer(stored) or pa.types.is_null(stored)):
                self._types[name] = pa.float64()
            elif pa.types.is_null(stored):
                self._types[name] = pa.string()

    def batches(self, columns: list[Any], rows: int) -> Iterator[pa.RecordBatch]:
        types = {n: TEXT_CODES if own == pa.string() else own for n, own in self._types.items()}
        for file in self._files:
            for table in file.tables(_BLOCK, include_columns=columns, column_types=types):
                for batch in table.combine_chunks().to_batches():
                    trimmed = list(map(_trimmed, batch.columns))
                    yield pa.RecordBatch.from_arrays(trimmed, schema=batch.schema)


class _CsvFile:
    def __init__(self, path: Path, keys: Sequence[Hashable]) -> None:
        self._path = path
        with pa.input_stream(path) as stream:
            head = stream.read(1 << 16).decode("utf-8-sig", "replace")
        self._skipped, self._separator, self._names = self._find_header(head, keys)
        self._decimal = "."
        self.sample = self._read_sample()
        if self._separator != ",":
            with_points, self._decimal = self.sample, ","
            self.sample = self._read_sample()
            if _floats(self.sample) <= _floats(with_points):
                self.sample, self._decimal = with_points, "."

    def _find_header(self, head: str, keys: Sequence[Hashable]) -> tuple[int, str, list[str]]:
        lines = [
            line
            for line, _ in zip(io.StringIO(head, newline=None), range(_MOST_TITLES), strict=False)
        ]
        for number, line in enumerate(lines):
            splits = {mark: next(csv.reader([line], delimiter=mark), []) for mark in _SEPARATORS}
            for mark, fields in sorted(splits.items(), key=lambda item: -len(item[1])):
                names = [field.strip() for field in fields]
                if set(keys) <= set(names):
                    return (
                        number + 1,
                        mark,
                        [name or f"__blank_{k}" for k, name in enumerate(names)],
                    )
        raise KeyError(
            f"by= names {listed(keys)}, but no line near the top of {self._path.name!r} has those "
            f"columns; check their spelling and case, and that the file is UTF-8: it starts "
            f"{head[:80]!r}"
        )

    def _read_sample(self, **options: Any) -> pa.Table:
        first = next(self.tables(_SAMPLE, **options), None)
        return pa.table(dict.fromkeys(self._names, pa.nulls(0))) if first is None else first

    def tables(self, size: int, **options: Any) -> Iterator[pa.Table]:
        from pyarrow import csv as arrow_csv

        def judge(row: Any) -> str:
            return "error" if row.text.strip(f' \t"{self._separator}') else "skip"

        reading = arrow_csv.ReadOptions(column_names=self._names, skip_rows=self._skipped)
        parsing = arrow_csv.ParseOptions(delimiter=self._separator, invalid_row_handler=judge)
        converting = arrow_csv.ConvertOptions(
            strings_can_be_null=True, decimal_point=self._decimal, **options
        )
        try:
            # Arrow's own streaming reader uses one core; on a block in memory, it uses all.
            for block in _blocks(self._path, size):
                parsing.newlines_in_values = b'"' in block
                yield arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
                reading.skip_rows = 0
        except pa.ArrowInvalid as error:
            if "Empty CSV file" not in str(error):
                raise ValueError(
                    f"cannot read {self._path.name!r}, with columns {listed(self._names, 20)}: "
                    f"{error}; correct it, or pass pyarrow.csv.open_csv(...) with your options"
                ) from None

    def check(self, name: Any, is_label: bool) -> None:
        """Refuse a column that would be misread. The user may have said that it holds labels."""
        values = self.sample[name]
        if pa.types.is_binary(values.type):
            raise ValueError(f"column {name!r} is not UTF-8 text; save the file as UTF-8")
        if is_label:
            return
        if pa.types.is_floating(values.type) and self._decimal == ",":
            texts = self._read_sample(include_columns=[name], column_types={name: pa.string()})
            marked = _matching(texts[name], ",")
            if len(marked) and len(_matching(marked, _GROUPED_DIGITS)) == len(marked):
                _refuse(name, marked, _UNCLEAR_MARK)
        elif pa.types.is_string(values.type):
            texts = pc.ascii_trim_whitespace(values).drop_null()
            _refuse(name, _mostly(texts, _DATE), "a date in a form other than 2020-12-31")
            if len(_mostly(texts, _ANY_DIGITS)):
                _refuse(name, _matching(texts, r"\d,\d|" + _GROUPED_DIGITS), _UNCLEAR_MARK)
                _refuse(name, _matching(texts, _ANY_DIGITS, invert=True), "among its numbers")


def _refuse(name: Any, texts: Any, cause: str) -> None:
    if len(texts):
        raise ValueError(
            f"column {name!r} has {texts[0].as_py()!r}, {cause}; save it plainly, give the column "
            "the spec 'modal', or pass pyarrow.csv.open_csv(...) with your options"
        )


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """Runs of whole rows. A line break after an odd number of quotes lies inside a field."""
    with io.BufferedReader(pa.input_stream(path)) as stream:
        while block := stream.read(size) + stream.readline():
            lines, quotes = [block], block.count(b'"') if b'"' in block else 0
            while quotes % 2 and len(lines) < _LONGEST_FIELD and (line := stream.readline()):
                lines.append(line)
                quotes += line.count(b'"')
            yield b"".join(lines)


def _trimmed(values: Any) -> Any:
    if values.type != TEXT_CODES:
        return values
    texts = pc.ascii_trim_whitespace(values.dictionary).dictionary_encode()
    return values if texts.dictionary == values.dictionary else texts.take(values.indices)


def _floats(table: pa.Table) -> int:
    return sum(map(pa.types.is_floating, table.schema.types))


def _matching(texts: Any, pattern: str, invert: bool = False) -> Any:
    found = pc.match_substring_regex(texts, pattern)
    return texts.filter(pc.invert(found) if invert else found)


def _mostly(texts: Any, pattern: str) -> Any:
    """The texts that match, if most do."""
    found = _matching(texts, pattern)
    return found if len(found) > 0.8 * len(texts) else found[:0]
