"""Polars, DuckDB and Arrow objects. Each is asked only for the columns that are needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from pdsymbolic.io.sources.base import BATCH_ROWS, RecordSource, Uses
from pdsymbolic.io.sources.columns import cast, plain_type, register_pandas_types, schema_type
from pdsymbolic.runtime.threads import thread_count

#: Gives the batches of some columns; it may give others too.
_Select = Callable[[list[str]], Iterable[pa.RecordBatch]]


class StreamSource(RecordSource):
    """A query is run only once, as it may be slow, or give other records the next time."""

    def __init__(
        self, schema: pa.Schema, select: _Select, rows: int | None = None, rereadable: bool = False
    ) -> None:
        """`rows` is given for records that are all in memory."""
        self._schema, self._select, self.rows = schema, select, rows
        self.names, self.in_memory = schema.names, rows is not None
        self.rereadable = rereadable or self.in_memory
        self.hidden = (schema.pandas_metadata or {}).get("index_columns", [])

    def schema(self, uses: Uses) -> pa.Schema:
        return pa.schema({name: schema_type(self._schema.field(name)) for name in uses})

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for batch in self._select(list(columns)):
            types = {name: plain_type(batch.schema.field(name)) for name in columns}
            yield pa.table({name: cast(batch[name], type) for name, type in types.items()})


def open_stream(data: Any) -> StreamSource:
    """Objects are told by their class: a DuckDB relation has an attribute for each column."""
    register_pandas_types()
    library, offers = type(data).__module__.lstrip("_").partition(".")[0], dir(type(data))
    stream = pa.RecordBatchReader.from_stream
    if library == "polars" and "collect" in offers:
        schema = stream(data.clear().collect()).schema
        return StreamSource(schema, lambda columns: _collect(data.select(_named(data, columns))))
    if library == "polars" and "height" in offers:
        schema = stream(data.clear()).schema
        return StreamSource(schema, lambda columns: stream(data[:, columns]), data.height)
    if library == "duckdb" and "project" in offers:
        schema = stream(data.limit(0)).read_all().schema
        return StreamSource(schema, lambda columns: stream(data.project(_quoted(columns))))
    if isinstance(data, pa.Table | pa.RecordBatch):
        return StreamSource(data.schema, lambda _: pa.table(data).to_batches(), len(data))
    if "scanner" in offers:
        return StreamSource(data.schema, lambda columns: _scan(data, columns), rereadable=True)
    if "to_reader" in offers:  # a dataset's scanner
        data = data.to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        reader = stream(data)
        return StreamSource(reader.schema, lambda _: reader)
    raise TypeError(
        f"cannot read records from {type(data).__name__}; pass a groupby, a pandas or Dask frame, "
        "a path, or an Arrow stream"
    )


def _named(query: Any, columns: list[str]) -> Any:
    """By position, as Polars takes some names for patterns."""
    import polars as pl

    return pl.nth(list(map(query.collect_schema().names().index, columns)))


def _collect(query: Any) -> Iterator[pa.RecordBatch]:
    for frame in query.collect_batches(chunk_size=BATCH_ROWS):
        yield from pa.RecordBatchReader.from_stream(frame)


def _quoted(columns: list[str]) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in columns)


def _scan(dataset: Any, columns: list[str]) -> Iterable[pa.RecordBatch]:
    import pyarrow.dataset as ds

    options = {"batch_size": BATCH_ROWS, "batch_readahead": 1, "fragment_readahead": 1}
    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        defaults = dataset.format.default_fragment_scan_options
        if defaults == ds.ParquetFragmentScanOptions():
            options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(pre_buffer=False)
    return dataset.scanner(columns=columns, use_threads=thread_count() > 1, **options).to_batches()
