"""Aggregate a pandas groupby, with the index and order that its own `sum` would have."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Resampler

from pdsymbolic.aggregate.drivers.as_of import aggregate_as_of
from pdsymbolic.aggregate.edges import with_fixed_edges
from pdsymbolic.aggregate.event_times import with_derived
from pdsymbolic.aggregate.labels import encode, encode_rows
from pdsymbolic.aggregate.plan import Plan, Request
from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.summary import Summary
from pdsymbolic.runtime.pandas_private import key_values, selected_columns

_WORTH_OWN_CODING = 20_000


def aggregate_groupby(grouped: Any, request: Request) -> pd.DataFrame:
    frame = grouped.obj.to_frame() if grouped.obj.ndim == 1 else grouped.obj
    if grouped.obj.ndim == 1 and (request.weights, request.sampling_unit) != (None, None):
        raise ValueError(
            "a grouped Series has no weights column or units; "
            "select a list of columns, as in [['income']]"
        )
    offered = _offered(grouped, frame)
    if request.cutoffs is None:
        result = _aggregate(grouped, frame, request.plan(frame, offered))
    elif isinstance(grouped, DataFrameGroupBy):
        keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
        result = aggregate_as_of(frame, keys, offered, request)
    else:
        raise TypeError("at= needs a frame of records, grouped by the names of columns")
    if isinstance(grouped, Resampler) or grouped.as_index:
        return result
    return _unindexed(result)


def _aggregate(grouped: Any, frame: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    groups, index = _groups(grouped)
    records = Records.weighted(groups, len(index), frame, plan.weights)
    frame = with_derived(frame, plan.sources, records)

    def scan(new_accumulator: Callable[[], Any]) -> Any:
        accumulator = new_accumulator()
        accumulator.add(frame, records)
        return accumulator

    plan = with_fixed_edges(plan, scan)
    return scan(lambda: Summary(plan)).finish(index)


def _offered(grouped: Any, frame: pd.DataFrame) -> list[Hashable]:
    """The columns that the groupby's own methods would aggregate."""
    if grouped.obj.ndim == 1:
        return list(frame.columns)
    if (selected := selected_columns(grouped)) is not None:
        return list(frame[selected].columns)
    return [name for name in frame.columns if name not in grouped.exclusions]


def _unindexed(result: pd.DataFrame) -> pd.DataFrame:
    """Keys become leading columns, unless an output has their name."""
    clashing = [name for name in result.index.names if name in result.columns]
    if len(clashing) == result.index.nlevels:
        return result.reset_index(drop=True)
    return result.droplevel(clashing).reset_index() if clashing else result.reset_index()


def _groups(grouped: Any) -> tuple[np.ndarray, pd.Index]:
    """Each record's position in the result, or -1, and the result's index."""
    if isinstance(grouped, Resampler):
        return _resampled_groups(grouped)
    keys = _key_columns(grouped)
    if keys is None or len(grouped.obj) < _WORTH_OWN_CODING:
        return pandas_groups(grouped)
    # Our coding is several times faster; pandas then orders one record from each group.
    columns = dict(zip(keys, key_values(grouped), strict=True))
    coded = encode_rows([encode(column) for column in columns.values()])
    firsts = coded.first_rows()
    slots = np.flatnonzero(firsts >= 0)
    if not grouped.sort:
        slots = slots[np.argsort(firsts[slots])]
    leaders = pd.DataFrame(
        {key: column.take(firsts[slots]).reset_index(drop=True) for key, column in columns.items()}
    )
    options = {name: getattr(grouped, name) for name in ("sort", "observed", "dropna")}
    lookup = np.full(coded.slots, -1)
    lookup[slots], index = pandas_groups(leaders.groupby(keys, **options))
    return coded.translate(lookup), index


def _key_columns(grouped: Any) -> list[Hashable] | None:
    """The keys, if they are simply names of columns."""
    if not isinstance(grouped, DataFrameGroupBy) or grouped.level is not None:
        return None
    keys = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
    named = all(isinstance(key, str | int) and key in grouped.exclusions for key in keys)
    return keys if named and len(keys) == len(grouped.exclusions) else None


def pandas_groups(grouped: Any) -> tuple[np.ndarray, pd.Index]:
    indexed = copy.copy(grouped)
    indexed.as_index = True  # or the sizes would overwrite a key named "size"
    sizes = indexed.size()
    index = sizes.index
    if pd.__version__ < "3" and index.nlevels > 1 and not (grouped.sort or grouped.observed):
        _refuse_unobserved(index)
    # `ngroup` may skip empty groups, but it keeps the order of the others.
    numbered = grouped.ngroup().to_numpy(np.int64, na_value=-1) + 1
    lookup = np.full(numbered.max(initial=0) + 1, -1, np.int32)
    lookup[1:][np.bincount(numbered, minlength=1)[1:] > 0] = np.flatnonzero(sizes.to_numpy())
    return lookup[numbered], index


def _refuse_unobserved(index: pd.MultiIndex) -> None:
    if any(isinstance(level, pd.CategoricalIndex) for level in index.levels):
        raise ValueError(
            "pandas 2 misnumbers groups of several keys with a categorical when sort=False and "
            "observed=False; pass observed=True or sort=True"
        )


def _resampled_groups(resampler: Any) -> tuple[np.ndarray, pd.Index]:
    if hasattr(type(resampler), "_groupby") or "_groupby" in vars(resampler):
        raise TypeError(
            "groupby(...).resample(...) is not supported; group by "
            "[key, pd.Grouper(key=time, freq=...)] instead"
        )
    sizes = resampler.size()
    # The resampler holds its records in order of time, after those that have none.
    timed = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes.to_numpy(np.int64))
    return np.pad(timed, (len(resampler.obj) - len(timed), 0), constant_values=-1), sizes.index
