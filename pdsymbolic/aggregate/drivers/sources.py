"""Sources of Arrow batches that can be read more than once: Parquet files and streams."""

from __future__ import annotations

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from pdsymbolic.aggregate.plan import Plan

#: Text is read from files as codes into a dictionary, which is what counting needs.
TEXT_CODES = pa.dictionary(pa.int32(), pa.string())
_TEXT = (pa.string(), pa.large_string())


class Source(ABC):
    schema: pa.Schema
    rows: int | None = None

    def prepare(self, plan: Plan, keys: Sequence[Hashable]) -> None:  # noqa: B027
        """Learn what will be read, before the first pass."""

    @abstractmethod
    def batches(self, columns: list[Any], rows: int) -> Iterator[pa.RecordBatch]:
        """One pass over some columns, if possible about `rows` at a time."""

    def close(self) -> None:  # noqa: B027
        """Give back what the source holds."""


class StreamSource(Source):
    """Any Arrow stream. If it must be read twice, the needed columns go to a temporary file."""

    def __init__(self, data: Any) -> None:
        in_memory = hasattr(data, "num_rows") or hasattr(data, "height")  # Arrow, Polars
        self._reader = pa.RecordBatchReader.from_stream(data)
        self._table = self._reader.read_all() if in_memory else None
        self._spool: Any = None
        self.schema = self._reader.schema

    def prepare(self, plan: Plan, keys: Sequence[Hashable]) -> None:
        if self._table is None and plan.rereads:
            columns = list(dict.fromkeys([*keys, *plan.sources]))
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            schema = pa.schema([self.schema.field(name) for name in columns])
            with pa.ipc.new_stream(self._spool, schema) as writer:
                for batch in self._reader:
                    writer.write(batch.select(columns))

    def batches(self, columns: list[Any], rows: int) -> Iterator[pa.RecordBatch]:
        reader = self._reader if self._table is None else self._table.to_batches()
        if self._spool is not None:
            self._spool.seek(0)
            reader = pa.ipc.open_stream(self._spool)
        return (batch.select(columns) for batch in reader)

    def close(self) -> None:
        if self._spool is not None:
            self._spool.close()


class ParquetSource(Source):
    """Parquet files. Folders named `key=value` below `root` give columns."""

    def __init__(self, files: Sequence[Path], root: Path | None) -> None:
        import pyarrow.dataset as ds

        partitions = {"partitioning": "hive", "partition_base_dir": str(root)} if root else {}
        dataset = ds.dataset([str(file) for file in files], format="parquet", **partitions)
        self._fragments = list(dataset.get_fragments())
        self._constants = [ds.get_partition_keys(f.partition_expression) for f in self._fragments]
        schemas = [dataset.schema, *(fragment.physical_schema for fragment in self._fragments)]
        try:
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise ValueError(
                f"the files disagree on a column ({error}); rewrite them alike"
            ) from None
        self.rows = sum(fragment.metadata.num_rows for fragment in self._fragments)

    def batches(self, columns: list[Any], rows: int) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet as pq

        text = [name for name in columns if self.schema.field(name).type in _TEXT]
        schema = pa.schema(
            [(n, TEXT_CODES if n in text else self.schema.field(n).type) for n in columns]
        )
        for fragment, constants in zip(self._fragments, self._constants, strict=True):
            stored = [name for name in columns if name in fragment.physical_schema.names]
            as_codes = [name for name in text if name in stored]
            options = {"read_dictionary": as_codes, "buffer_size": 1 << 20, "pre_buffer": False}
            with pq.ParquetFile(fragment.path, **options) as file:
                for batch in file.iter_batches(rows, columns=stored):
                    yield _conformed(batch, schema, constants)


def _conformed(
    batch: pa.RecordBatch, schema: pa.Schema, constants: dict[str, Any]
) -> pa.RecordBatch:
    """The batch with the types of `schema`; a column that it lacks is a constant or missing."""
    columns = []
    for field in schema:
        if field.name in batch.schema.names:
            column = batch.column(field.name)
        else:
            column = pa.repeat(constants.get(field.name), len(batch))
        columns.append(column if column.type == field.type else column.cast(field.type))
    return pa.RecordBatch.from_arrays(columns, schema=schema)
