"""Aggregate files or an Arrow stream, batch by batch."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import repeat, takewhile
from typing import Any

import pandas as pd
import pyarrow as pa

from pdsymbolic.aggregate.drivers.as_of import aggregate_as_of
from pdsymbolic.aggregate.drivers.batched import Partial
from pdsymbolic.aggregate.edges import with_fixed_edges
from pdsymbolic.aggregate.plan import Plan, Request
from pdsymbolic.aggregate.summary import Summary
from pdsymbolic.io.prefetch import map_ahead
from pdsymbolic.io.sources import RecordSource, TypesChanged
from pdsymbolic.io.sources.base import Reader, Uses, copy_of
from pdsymbolic.io.sources.columns import as_frame
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.threads import with_progress

_MOST_ROWS = 1 << 20
_VALUES_PER_BATCH = 1 << 23


def aggregate_stream(
    source: RecordSource,
    keys: list[Hashable],
    uses: Uses,
    offered: Sequence[Hashable],
    request: Request,
    progress: bool | None,
) -> pd.DataFrame:
    while True:
        with contextlib.suppress(TypesChanged):
            sample = as_frame(pa.Table.from_batches([], source.schema(uses)))
            if request.cutoffs:
                read = source.tables(list(uses))
                tables = list(with_progress(read, progress, "reading", source.rows, size=len))
                frame = as_frame(pa.concat_tables(tables)) if tables else sample
                return aggregate_as_of(frame, keys, offered, request, sample)
            return _aggregate(source, sample, keys, request.plan(sample, offered), progress)


def _aggregate(
    source: RecordSource,
    sample: pd.DataFrame,
    keys: list[Hashable],
    plan: Plan,
    progress: bool | None,
) -> pd.DataFrame:
    unmergeable = [output.name for output in plan.outputs if output.needs_whole_groups]
    if unmergeable and not source.in_memory:
        raise ValueError(
            f"each group's own quantiles and gaps ({listed(unmergeable)}) cannot be "
            "computed batch by batch; use shared bins for quantiles, "
            "or load the data with pandas, Polars or Dask"
        )
    least = sys.maxsize if plan.needs_whole_groups else 0  # all in one batch
    read: Reader = source.tables

    def scan(new_accumulator: Callable[[], Any], label: str) -> Partial:
        state = Partial(new_accumulator(), sample[keys], plan.weights).add(sample)
        usual = min(_MOST_ROWS, max(_MOST_ROWS // 16, _VALUES_PER_BATCH // len(state.columns)))
        # A batch is matched against all known groups; one as large as they are keeps that linear.
        tables = _gathered(read(state.columns), lambda: max(least, usual, state.group_count))
        frames = map(as_frame, tables)
        with contextlib.closing(map_ahead(lambda _: next(frames, None), repeat(None), 1)) as ahead:
            coming = takewhile(lambda frame: frame is not None, ahead)
            for frame in with_progress(coming, progress, label, source.rows, size=len):
                state.add(frame)
        return state

    with contextlib.ExitStack() as stack:
        if not source.rereadable and any(output.pending_bins for output in plan.outputs):
            once = with_progress(source.tables(list(sample)), progress, "reading", None, size=len)
            read = stack.enter_context(copy_of(once, source.kept_bytes))
        plan = with_fixed_edges(plan, lambda new: scan(new, "choosing bins").accumulator)
        return scan(lambda: Summary(plan), "aggregating").finish()


def _gathered(tables: Iterable[pa.Table], rows: Callable[[], int]) -> Iterator[pa.Table]:
    """Tables of about `rows()` rows, however large or small they come."""
    waiting, held = [], 0
    for table in tables:
        while len(table):
            size = rows()
            waiting.append(table.slice(0, size))
            held += len(waiting[-1])
            table = table.slice(len(waiting[-1]))
            if held > size * 3 // 4:
                yield pa.concat_tables(waiting)
                waiting, held = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
