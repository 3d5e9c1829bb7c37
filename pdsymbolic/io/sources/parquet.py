"""Parquet files as one source, though they may differ in their columns and types."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa

from pdsymbolic.arrays.arrow import arrow_type, symbolic_dtype
from pdsymbolic.io.formats.seal import check_rows, check_seal, naming_damage
from pdsymbolic.io.sources.base import TEXT_CODES, RecordSource, Uses, joint_names
from pdsymbolic.io.sources.columns import cast, register_pandas_types, schema_type
from pdsymbolic.io.sources.files import File
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.threads import thread_count

_TEXT = (pa.string(), pa.large_string())
_MOST_ROWS = 1 << 20
_VALUES_PER_BATCH = 1 << 23


class ParquetSource(RecordSource):
    """A column that a file lacks comes from its folders, or is missing. Keys cannot be."""

    def __init__(self, files: Sequence[File], keys: Collection[object]) -> None:
        import pyarrow.parquet as pq

        register_pandas_types()
        self._files = files
        self._stored = []
        self.rows = 0
        filled = []
        for file in files:
            with file.path.open("rb") as stream:
                check_seal(stream, repr(str(file.path)))
            with _about(file), pq.ParquetFile(file.path) as opened:
                self._stored.append(opened.schema_arrow)
                self.rows += opened.metadata.num_rows
                if opened.metadata.num_rows:
                    filled.append((file, self._stored[-1].names))
        self.names = joint_names([*(s.names for s in self._stored), list(files[0].constants)])
        for file, stored in filled:
            absent = set(self.names).difference(stored, file.constants)
            if lacking := [key for key in keys if key in absent]:
                raise ValueError(
                    f"{file.path.name!r} lacks the key {listed(lacking)}, so its records would "
                    "join no group; rewrite it with that column, or leave the file out"
                )
        described = (schema.pandas_metadata or {} for schema in self._stored)
        self.hidden = [name for each in described for name in each.get("index_columns", [])]

    def schema(self, uses: Uses) -> pa.Schema:
        self._types = {name: self._common_type(name) for name in uses}
        return pa.schema(self._types)

    def _common_type(self, name: str) -> pa.DataType:
        found: dict[pa.DataType, str] = {}
        for file, stored in zip(self._files, self._stored, strict=True):
            if name in stored.names:
                found.setdefault(schema_type(stored.field(name)), file.path.name)
            elif name in file.constants:
                found.setdefault(file.constants[name].type, file.path.parent.name)
        types = [type for type in found if not pa.types.is_null(type)] or [pa.null()]
        dtypes = [dtype for type in types if (dtype := symbolic_dtype(type))]
        if len(dtypes) == len(types) > 1:  # such as files of two layout versions
            typed = {dtype for dtype in dtypes if not dtype.has_default_element}
            if len(typed) <= 1 and len({dtype.cell_kind for dtype in dtypes}) == 1:
                return arrow_type([*typed, *dtypes][0])
        coded = [type for type in types if pa.types.is_dictionary(type)]
        values = [pa.schema({name: type.value_type if type in coded else type}) for type in types]
        try:
            common = pa.unify_schemas(values, promote_options="permissive").field(0).type
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            where = " and ".join(f"{type} in {place!r}" for type, place in found.items())
            raise ValueError(
                f"the files disagree on column {name!r}, which is {where}; rewrite them alike, "
                "or name only the other columns in specs"
            ) from None
        if coded != types:
            return common
        return pa.dictionary(pa.int32(), common, all(type.ordered for type in coded))

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        # A dataset's scanner would hold whole row groups of several files at once.
        types = {n: TEXT_CODES if self._types[n] in _TEXT else self._types[n] for n in columns}
        rows = min(_MOST_ROWS, max(_MOST_ROWS // 16, _VALUES_PER_BATCH // len(columns)))
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        for file, schema in zip(self._files, self._stored, strict=True):
            stored = [name for name in columns if name in schema.names]
            coded = [name for name in stored if types[name] == TEXT_CODES]
            with _about(file), pq.ParquetFile(file.path, read_dictionary=coded, **options) as read:
                count = 0
                for batch in read.iter_batches(rows, None, stored, thread_count() > 1):
                    count += len(batch)
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    for name in set(columns) - set(found):
                        found[name] = pa.repeat(file.constants.get(name), len(batch))
                    yield pa.table({name: cast(found[name], types[name]) for name in columns})
                check_rows(count, read.metadata.num_rows)


@contextlib.contextmanager
def _about(file: File) -> Iterator[None]:
    try:
        with naming_damage(repr(str(file.path))):
            yield
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"cannot read {str(file.path)!r}: {error}; write it again") from None
