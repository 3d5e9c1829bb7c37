"""Pick the driver for records that are not in a pandas frame."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import is_string_dtype

from pdsymbolic.aggregate.drivers.distributed import aggregate_dask
from pdsymbolic.aggregate.drivers.grouped import aggregate_groupby
from pdsymbolic.aggregate.drivers.streamed import aggregate_stream
from pdsymbolic.aggregate.plan import Request
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.sources import CsvSource, open_source
from pdsymbolic.runtime.errors import listed, require_columns


def aggregate_records(
    data: object,
    keys: list[Hashable],
    request: Request,
    progress: bool | None,
    reading: Mapping[str, Any],
) -> pd.DataFrame:
    """`reading` holds the options of the CSV reader that the caller gave."""
    if not all(map(pd.api.types.is_hashable, keys)):
        raise TypeError("by= takes the names of columns, unless the data are a pandas frame")
    is_dask = hasattr(type(data), "to_delayed") and hasattr(data, "columns")
    source = None if is_dask else open_source(data, CsvOptions(**reading), keys)
    if reading and not isinstance(source, CsvSource):
        raise TypeError(f"only CSV files take {listed(reading)}; leave that out")
    if source is None:
        return aggregate_dask(data, keys, request)
    require_columns(keys, source.names, "by=")
    offered = [name for name in source.names if name not in (*keys, *source.hidden)]
    uses: dict[Any, str | None] = request.uses(offered) | dict.fromkeys(keys, "labels")
    request.require_options(source.names)
    require_columns(uses, source.names, "specs" if request.like is None else "like= or specs")
    if repeated := [name for name in uses if source.names.count(name) > 1]:
        raise ValueError(f"several columns are named {listed(repeated)}; rename them")
    if isinstance(source, CsvSource):
        if request.like is not None:
            uses |= {name: "text" for name in _texts_of(request.like) if uses.get(name) == "labels"}
        if request.cutoffs and isinstance(lines := request.cutoffs.at, pd.DataFrame):
            texts = [key for key in keys if key in lines and is_string_dtype(lines[key])]
            uses |= dict.fromkeys(texts, "text")
        if (frame := source.table_of_cells(uses, keys)) is not None:
            columns = [name for name in offered if name in frame]
            return aggregate_groupby(frame.groupby(keys, observed=True)[columns], request)
    return aggregate_stream(source, keys, uses, offered, request, progress)


def _texts_of(stored: pd.DataFrame) -> list[Hashable]:
    """The keys and categories that are text, as they must stay when a batch has only digits."""
    levels = getattr(stored.index, "levels", [stored.index])
    columns = [n for n, dtype in stored.dtypes.items() if getattr(dtype, "element", "") == "str"]
    return [*(level.name for level in levels if level.inferred_type == "string"), *columns]
