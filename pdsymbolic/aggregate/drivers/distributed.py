"""Aggregate a Dask frame: a state for each partition, merged in a tree."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.drivers.as_of import aggregate_as_of
from pdsymbolic.aggregate.drivers.batched import Partial
from pdsymbolic.aggregate.edges import with_fixed_edges
from pdsymbolic.aggregate.event_times import has_gaps
from pdsymbolic.aggregate.plan import Request
from pdsymbolic.aggregate.summary import Summary
from pdsymbolic.runtime.errors import require_columns
from pdsymbolic.runtime.threads import using_threads

_BRANCHES = 8
_SAMPLED = 100


def aggregate_dask(frame: Any, keys: list[Hashable], request: Request) -> pd.DataFrame:
    import dask

    frame = _with_its_objects(frame)
    indexes = [*keys, request.cutoffs.on] if request.cutoffs else keys
    if frame.index.name in indexes and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    require_columns(keys, frame.columns, "by=")
    offered = [name for name in frame.columns if name not in keys]
    needed = {*keys, *request.uses(offered)}
    if needed <= set(frame.columns):  # otherwise the plan says which name is wrong
        frame = _with_known_categories(frame[[name for name in frame.columns if name in needed]])
    if request.cutoffs:
        return aggregate_as_of(frame.compute(), keys, offered, request)
    sample = _sample(frame)
    plan = request.plan(sample, offered)

    def scan(new_accumulator: Callable[[], Any], source: Any) -> Partial:
        empty = Partial(new_accumulator(), sample[keys].iloc[:0], plan.weights)
        shared = dask.delayed(empty, traverse=False)
        parts = [dask.delayed(_take)(shared, p) for p in source[empty.columns].to_delayed()]
        while len(parts) > 1:
            starts = range(0, len(parts), _BRANCHES)
            parts = [dask.delayed(_merge)(*parts[first : first + _BRANCHES]) for first in starts]
        return parts[0].compute()

    gathered = frame.shuffle(on=keys) if plan.needs_whole_groups else frame
    surveyed = gathered if has_gaps(plan.sources) else frame
    plan = with_fixed_edges(plan, lambda new: scan(new, surveyed).accumulator)
    return scan(lambda: Summary(plan), gathered).finish()


def _with_its_objects(frame: Any) -> Any:
    """`from_pandas` turns dates, decimals and flags into text. Undo that, unless it was used."""
    steps = list(frame.expr.walk())
    if any(type(step).__name__ not in ("FromPandas", "Projection") for step in steps):
        return frame
    kept = steps[-1].substitute_parameters({"pyarrow_strings_enabled": False})
    return type(frame)(kept)[list(frame.columns)]


def _with_known_categories(frame: Any) -> Any:
    """Categories that all partitions share keep their order; others are sorted, as pandas would."""
    import dask

    names = [
        n for n, dtype in frame.dtypes.items() if dtype == "category" and not frame[n].cat.known
    ]
    parts = frame[names].to_delayed() if names else []
    found = dask.compute(*(dask.delayed(_dtypes)(part) for part in parts))
    for position, name in enumerate(names):
        first, *others = [d[position] for d in found if d] or [pd.CategoricalDtype([])]
        categories = first.categories
        if not all(other.categories.equals(categories) for other in others):
            categories = categories.append([other.categories for other in others]).unique()
            categories = categories if first.ordered else categories.factorize(sort=True)[1]
        frame = frame.copy()
        frame[name] = frame[name].cat.set_categories(categories, ordered=first.ordered)
    return frame


def _dtypes(partition: pd.DataFrame) -> list[Any]:
    return list(partition.dtypes) if len(partition) else []


def _sample(frame: Any) -> pd.DataFrame:
    """Rows that show each column's type. Only values show what an object column holds."""
    import dask

    sample = frame._meta
    unclear = [name for name, dtype in sample.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    parts = (
        [dask.delayed(_first_values)(part, unclear) for part in frame.to_delayed()]
        if unclear
        else []
    )
    for some in parts[:1], parts[1:]:
        if some and not sample[unclear].notna().any().all():
            found = [rows for rows in (sample, *dask.compute(*some)) if len(rows)] or [sample]
            # Column by column, as pandas 2 warns when it joins frames with an empty column.
            columns = {n: pd.concat([rows[n] for rows in found], ignore_index=True) for n in sample}
            sample = pd.DataFrame(columns)
    return sample


def _first_values(partition: pd.DataFrame, names: list[Hashable]) -> pd.DataFrame:
    rows = [np.flatnonzero(partition[name].notna())[:_SAMPLED] for name in names]
    return partition.take(np.unique(np.concatenate(rows)))


# Dask may run a task again after losing a worker, so neither task changes its arguments.


def _take(empty: Partial, partition: pd.DataFrame) -> Partial:
    with using_threads(1):
        return copy.deepcopy(empty).add(partition)


def _merge(first: Partial, *others: Partial) -> Partial:
    total = copy.deepcopy(first)
    for other in others:
        total.merge(other)
    return total
