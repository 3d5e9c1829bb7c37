"""Aggregate, for each key and cut-off, the records in the window before it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.cutoffs import Cutoffs, Windows, read_times
from pdsymbolic.aggregate.drivers.batched import KeyedGroups
from pdsymbolic.aggregate.edges import with_fixed_edges
from pdsymbolic.aggregate.event_times import source_of, with_derived
from pdsymbolic.aggregate.labels import plain_values
from pdsymbolic.aggregate.plan import Request
from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.summary import Summary
from pdsymbolic.arrays.elements import as_categories, common_element
from pdsymbolic.maths.ragged import offsets_of
from pdsymbolic.runtime.errors import require_columns
from pdsymbolic.runtime.frames import one_column

#: A record is repeated for each window that holds it, so only this many are laid out at once.
_BATCH_ROWS = 1 << 20


def aggregate_as_of(
    frame: pd.DataFrame,
    keys: list[Hashable],
    offered: Sequence[Hashable],
    request: Request,
    sample: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """`sample` shows the columns' types, if the frame may hold them otherwise, as text in codes."""
    cutoffs = request.cutoffs
    assert cutoffs is not None
    if not all(isinstance(key, str | int | tuple) for key in keys) or cutoffs.on in keys:
        raise TypeError("with at=, by= takes the names of columns other than on=")
    frame = _with_columns(frame, [*keys, cutoffs.on], "by= or on=")
    if isinstance(cutoffs.at, pd.DataFrame):
        lines = _with_columns(cutoffs.at, [*keys, cutoffs.on], "for at=, by= or on=")
        cutoffs = replace(cutoffs, at=lines)
    sample = frame if sample is None else sample
    plan = request.plan(sample, offered)
    times = read_times(frame, cutoffs.on, "the records")
    known = KeyedGroups(sample[keys].iloc[:0])
    groups = known.number([one_column(frame, key) for key in keys])
    owners, index = _result_rows(known, keys, cutoffs)
    ends = cutoffs.ends(len(index))
    windows = Windows.find(groups, times.asi8, owners, cutoffs.bounds(ends, times))
    used = frame[list(set(map(source_of, plan.sources)))].take(windows.order)

    def scan(new_accumulator: Callable[[], Any]) -> Any:
        accumulator = new_accumulator()
        needed = used[list({*map(source_of, accumulator.sources), plan.weights} - {None})]
        for rows, members in _batches(windows):
            batch = needed.take(rows)
            records = Records.weighted(members, len(index), batch, plan.weights)
            accumulator.add(with_derived(batch, accumulator.sources, records), records)
        return accumulator

    plan = with_fixed_edges(plan, scan)
    return scan(lambda: Summary(plan)).finish(index, ends)


def _with_columns(frame: pd.DataFrame, names: list[Hashable], role: str) -> pd.DataFrame:
    """The frame, with those of `names` that are levels of its index as columns too."""
    levels = [name for name in names if name in frame.index.names and name not in frame.columns]
    frame = frame.copy(deep=False)
    for name in levels:
        frame[name] = frame.index.get_level_values(name)
    require_columns(names, frame.columns, role)
    return frame


def _result_rows(
    known: KeyedGroups, keys: list[Hashable], cutoffs: Cutoffs
) -> tuple[np.ndarray, pd.Index]:
    """The group of each of the result's rows, and their labels."""
    lines = cutoffs.at
    if not isinstance(lines, pd.DataFrame):
        index, order = known.sorted_index()
        return order, index
    for key, level in zip(keys, known.levels, strict=True):
        _require_like_keys(key, level, one_column(lines, key))
    owners = known.number([lines[key] for key in keys])
    return owners, pd.MultiIndex.from_frame(lines[[*keys, cutoffs.on]])


def _require_like_keys(key: Hashable, level: pd.Index, wanted: pd.Series) -> None:
    """Keys of another type would match nothing, and so give only empty rows."""
    first = plain_values(wanted, np.flatnonzero(wanted.notna())[:1])
    types = [as_categories(values)[1] for values in (level[:1], first) if len(values)]
    if len(set(types)) > 1 and common_element(types) == "object":
        raise TypeError(
            f"column {key!r} holds {types[0]} in the records but {types[1]} in at=; "
            "convert one of them"
        )


def _batches(windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The records of some whole windows, and the window of each. There is always a batch."""
    sizes = windows.stops - windows.starts
    offsets = offsets_of(sizes)
    # Some states pass over all windows in each batch; one as large as they are keeps that linear.
    step = max(_BATCH_ROWS, len(sizes))
    cuts = np.unique(np.searchsorted(offsets, np.arange(step, offsets[-1], step)))
    for first, stop in pairwise([0, *cuts, len(sizes)]):
        part = slice(first, stop)
        rows = np.repeat(windows.starts[part] - offsets[part], sizes[part])
        rows += np.arange(offsets[first], offsets[stop])
        yield rows, np.repeat(np.arange(first, stop, dtype=np.int32), sizes[part])
