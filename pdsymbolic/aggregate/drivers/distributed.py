"""Aggregate a Dask frame: a state for each partition, merged in a tree."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from typing import Any

import pandas as pd

from pdsymbolic.aggregate.drivers.batched import Partial
from pdsymbolic.aggregate.edges import with_fixed_edges
from pdsymbolic.aggregate.plan import Request
from pdsymbolic.aggregate.summary import Summary
from pdsymbolic.runtime.errors import require_columns
from pdsymbolic.runtime.threads import using_threads

_BRANCHES = 8


def aggregate_dask(frame: Any, keys: list[Hashable], request: Request) -> pd.DataFrame:
    import dask

    if frame.index.name in keys and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    sample = frame._meta
    require_columns(keys, sample.columns, "by=")
    offered = [name for name in sample.columns if name not in keys]
    # An empty object column does not show whether it holds text, dates or numbers.
    if any(map(pd.api.types.is_object_dtype, sample.dtypes)):
        sample = frame.partitions[0].map_partitions(pd.DataFrame.head, 1000).compute()
    plan = request.plan(sample, offered)

    def scan(new_accumulator: Callable[[], Any], source: Any = frame) -> Partial:
        empty = Partial(new_accumulator(), sample[keys].iloc[:0], plan.weights)
        shared = dask.delayed(empty, traverse=False)
        parts = [dask.delayed(_take)(shared, p) for p in source[empty.columns].to_delayed()]
        while len(parts) > 1:
            starts = range(0, len(parts), _BRANCHES)
            parts = [dask.delayed(_merge)(*parts[first : first + _BRANCHES]) for first in starts]
        return parts[0].compute()

    plan = with_fixed_edges(plan, lambda new: scan(new).accumulator)
    if plan.whole_group_outputs:
        frame = frame[list(dict.fromkeys([*keys, *plan.sources]))].shuffle(on=keys)
    return scan(lambda: Summary(plan), frame).finish()


# Dask may run a task again after losing a worker, so neither task changes its arguments.


def _take(empty: Partial, partition: pd.DataFrame) -> Partial:
    with using_threads(1):
        return copy.deepcopy(empty).add(partition)


def _merge(first: Partial, *others: Partial) -> Partial:
    total = copy.deepcopy(first)
    for other in others:
        total.merge(other)
    return total
