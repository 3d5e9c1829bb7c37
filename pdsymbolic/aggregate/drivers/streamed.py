"""Aggregate files or an Arrow stream, batch by batch."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd
import pyarrow as pa

from pdsymbolic.aggregate.drivers.batched import Partial
from pdsymbolic.aggregate.drivers.sources import Source
from pdsymbolic.aggregate.edges import with_fixed_edges
from pdsymbolic.aggregate.plan import Request
from pdsymbolic.aggregate.summary import Summary
from pdsymbolic.io.parquet import restore_columns
from pdsymbolic.runtime.errors import listed, require_columns
from pdsymbolic.runtime.threads import with_progress

_MOST_ROWS, _VALUES_PER_BATCH = 1 << 20, 1 << 23


def aggregate_stream(
    source: Source,
    keys: list[Hashable],
    request: Request,
    progress: bool | None,
) -> pd.DataFrame:
    sample = _as_frame(pa.Table.from_batches([], source.schema))
    require_columns(keys, sample.columns, "by=")
    unnamed = [name for name in sample.columns if name.startswith("__blank_")]
    index = (source.schema.pandas_metadata or {}).get("index_columns", [])
    offered = [name for name in sample.columns if name not in [*keys, *unnamed, *index]]
    plan = request.plan(sample, offered)
    if unmergeable := plan.whole_group_outputs:
        raise ValueError(
            f"each group's own quantiles ({listed(unmergeable)}) cannot be computed batch by "
            "batch; use shared bins, or load the data with pandas or Dask"
        )
    source.prepare(plan, keys)

    def scan(new_accumulator: Callable[[], Any], label: str) -> Partial:
        state = Partial(new_accumulator(), sample[keys], plan.weights)
        rows = min(_MOST_ROWS, max(_MOST_ROWS // 16, _VALUES_PER_BATCH // len(state.columns)))
        frames = _read_ahead(map(_as_frame, _gathered(source.batches(state.columns, rows), rows)))
        state.add(sample)
        for frame in with_progress(frames, progress, label, source.rows, size=len):
            state.add(frame)
        return state

    plan = with_fixed_edges(plan, lambda new: scan(new, "choosing bins").accumulator)
    return scan(lambda: Summary(plan), "aggregating").finish()


def _gathered(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Tables of about `rows` rows, however large or small the batches are."""
    waiting, held = [], 0
    for batch in batches:
        for start in range(0, len(batch), rows):
            waiting.append(batch.slice(start, rows))
            held += len(waiting[-1])
            if held > rows * 3 // 4:
                yield pa.Table.from_batches(waiting)
                waiting, held = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _read_ahead(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Read the next frame while this one is counted."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: next(frames, None))
        while (frame := coming.result()) is not None:
            coming = reader.submit(lambda: next(frames, None))
            yield frame


def _as_frame(table: pa.Table) -> pd.DataFrame:
    """Wrap the columns without converting them, so that no type depends on a batch's nulls."""
    if len(set(table.column_names)) < table.num_columns:
        raise ValueError(f"column names repeat in {listed(table.column_names, 20)}; rename them")
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_struct(getattr(column.type, "storage_type", column.type)):
            columns[name] = restore_columns(pa.table({name: column}))[name].array
        elif pa.types.is_null(column.type):
            columns[name] = pd.arrays.ArrowExtensionArray(column.cast(pa.float64()))
        else:
            columns[name] = pd.arrays.ArrowExtensionArray(_without_views(column))
    return pd.DataFrame(columns, copy=False)


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Few Arrow functions take the string views that Polars exports."""
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.dictionary(pa.int32(), pa.large_string()))
    return column
