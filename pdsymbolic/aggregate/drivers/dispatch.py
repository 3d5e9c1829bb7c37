"""Pick the driver for records that pandas does not hold."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from pdsymbolic.aggregate.drivers.distributed import aggregate_dask
from pdsymbolic.aggregate.drivers.files import open_files
from pdsymbolic.aggregate.drivers.sources import Source, StreamSource
from pdsymbolic.aggregate.drivers.streamed import aggregate_stream
from pdsymbolic.aggregate.plan import Request


def aggregate_records(
    data: Any,
    keys: list[Hashable],
    request: Request,
    progress: bool | None,
    reading: Mapping[str, Any],
) -> pd.DataFrame:
    """`reading` holds the options of the CSV reader that the caller gave."""
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return aggregate_dask(data, keys, request)
    with contextlib.closing(_source(data, keys)) as source:
        return aggregate_stream(source, keys, request, progress)


def _source(data: Any, keys: list[Hashable]) -> Source:
    if isinstance(data, str | os.PathLike | list):
        return open_files(data, keys)
    if hasattr(data, "collect_batches"):  # a lazy Polars query
        data = data.collect_batches()
    elif hasattr(data, "scanner"):  # an Arrow dataset
        data = data.scanner().to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return StreamSource(data)
    raise TypeError(
        f"cannot read records from {type(data).__name__}; pass a groupby, a pandas or Dask frame, "
        "a path, or an Arrow stream"
    )
