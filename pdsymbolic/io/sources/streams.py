"""Polars, DuckDB and Arrow objects. Each is asked only for the columns that are needed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from pdsymbolic.io.sources.base import BATCH_ROWS, RecordSource, Uses
from pdsymbolic.io.sources.columns import cast, plain_type, register_pandas_types, schema_type
from pdsymbolic.runtime.threads import thread_count


@dataclass
class StreamSource(RecordSource):
    """A query is run only once, as it may be slow, or give other records the next time."""

    names: list[str]
    #: The schema and the batches of some columns. Both may have other columns too.
    describe: Callable[[list[str]], pa.Schema]
    select: Callable[[list[str]], Iterable[pa.RecordBatch]]
    rows: int | None = None
    in_memory: bool = False
    rereadable: bool = False
    hidden: Sequence[object] = ()

    def schema(self, uses: Uses) -> pa.Schema:
        schema = self.describe(list(uses))
        return pa.schema({name: schema_type(schema.field(name)) for name in uses})

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        plain = None
        for batch in (whole.select(columns) for whole in self.select(list(columns))):
            plain = plain or pa.schema({field.name: plain_type(field) for field in batch.schema})
            if batch.schema == plain:
                yield pa.Table.from_batches([batch])
            else:
                yield pa.table(list(map(cast, batch.columns, plain.types)), schema=plain)


def open_stream(data: Any) -> StreamSource:
    """Objects are told by their class: a DuckDB relation has an attribute for each column."""
    register_pandas_types()
    library = type(data).__module__.lstrip("_").partition(".")[0]
    offers = dir(type(data))
    stream = pa.RecordBatchReader.from_stream
    if library == "polars" and "collect" in offers:
        return StreamSource(
            data.collect_schema().names(),
            lambda columns: stream(_selected(data, columns).clear().collect()).schema,
            lambda columns: _collect(_selected(data, columns)),
        )
    if library == "polars" and "height" in offers:
        return StreamSource(
            data.columns,
            lambda columns: stream(_selected(data, columns).clear()).schema,
            lambda columns: stream(_selected(data, columns)),
            rows=data.height,
            in_memory=True,
            rereadable=True,
        )
    if library == "duckdb" and "project" in offers:
        return StreamSource(
            data.columns,
            lambda columns: stream(data.project(_quoted(columns)).limit(0)).read_all().schema,
            lambda columns: stream(data.project(_quoted(columns))),
        )
    if isinstance(data, pa.Table | pa.RecordBatch):
        batches = pa.table(data).to_batches()
        source = _of_schema(data.schema, lambda _: batches)
        return replace(source, rows=len(data), in_memory=True, rereadable=True)
    if "scanner" in offers:
        return replace(_of_schema(data.schema, functools.partial(_scan, data)), rereadable=True)
    if "to_reader" in offers:  # a dataset's scanner
        data = data.to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        reader = stream(data)
        return _of_schema(reader.schema, lambda _: reader)
    raise TypeError(
        f"cannot read records from {type(data).__name__}; pass a groupby, a pandas or Dask frame, "
        "a path, or an Arrow stream"
    )


def _of_schema(schema: pa.Schema, select: Callable[[list[str]], Any]) -> StreamSource:
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return StreamSource(schema.names, lambda _: schema, select, hidden=index)


def _selected(frame: Any, columns: list[str]) -> Any:
    """By position, as Polars takes some names for patterns."""
    import polars as pl

    frame = frame.select(pl.nth(list(map(frame.collect_schema().names().index, columns))))
    return frame.cast({pl.Int128: pl.Int64})  # Arrow has no such type


def _collect(query: Any) -> Iterator[pa.RecordBatch]:
    for frame in query.collect_batches(chunk_size=BATCH_ROWS):
        yield from pa.RecordBatchReader.from_stream(frame)


def _quoted(columns: list[str]) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in columns)


def _scan(dataset: Any, columns: list[str]) -> Iterable[pa.RecordBatch]:
    import pyarrow.dataset as ds

    options = {"batch_size": BATCH_ROWS, "batch_readahead": 1, "fragment_readahead": 1}
    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        lean = {**options, "fragment_scan_options": ds.ParquetFragmentScanOptions(pre_buffer=False)}
        if dataset.format.default_fragment_scan_options == ds.ParquetFragmentScanOptions():
            # Options that compare equal may still hold keys, which only a trial read shows.
            with contextlib.suppress(OSError):
                dataset.head(1, columns=columns, **lean)
                options = lean
    return dataset.scanner(columns=columns, use_threads=thread_count() > 1, **options).to_batches()
