"""`to_symbolic`: pick the driver for the data."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Hashable
from typing import Any

import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Resampler, SeriesGroupBy

from pdsymbolic.aggregate.drivers.distributed import aggregate_dask
from pdsymbolic.aggregate.drivers.files import open_files
from pdsymbolic.aggregate.drivers.grouped import aggregate_groupby
from pdsymbolic.aggregate.drivers.sources import Source, StreamSource
from pdsymbolic.aggregate.drivers.streamed import aggregate_stream


def to_symbolic(
    data: Any,
    specs: Any = None,
    *,
    by: Any = None,
    weights: Hashable | None = None,
    size: Hashable | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Summarise each group of records as one row of symbolic cells.

    Missing values are skipped, with their weights. A group with none left gets a missing cell.

    Parameters
    ----------
    data : groupby, DataFrame, Dask frame, path or Arrow stream
        A groupby or resampler; or, with `by`, a pandas or Dask frame, a Parquet or CSV file or
        folder, or anything that exports Arrow batches, such as a Polars or DuckDB result.
    specs : dict, optional
        `{column: spec}` or `{output: (column, spec)}`. A spec is `as_histogram(...)`,
        `as_interval(...)`, or one of "histogram", "interval", "modal", "set", "mean" and "sum".
        By default every column but the keys and weights is used: numbers become histograms,
        labels modal, times intervals, and symbolic columns are pooled.
    by : label or list of labels, optional
        The columns to group by, if `data` is not grouped.
    weights : label, optional
        A column of survey weights. A zero weight drops the record.
    size : label, optional
        A name for an added column of each group's total weight, or number of records.
    n_jobs : int, optional
        Threads to use; by default, all cores.
    progress : bool, optional
        Whether files and streams show a progress bar; by default, if they take long.

    Returns
    -------
    DataFrame
        One row a group, with the index and order of pandas' own `sum`.

    Examples
    --------
    >>> people = pd.DataFrame(
    ...     {"town": ["a", "a", "b"], "age": [30, 50, 20], "tenure": ["own", "rent", "rent"]}
    ... )
    >>> people.groupby("town").pipe(pds.to_symbolic, {"age": "interval", "tenure": "modal"})
               age                 tenure
    town
    a     [30, 50]  {own: 50%, rent: 50%}
    b     [20, 20]           {rent: 100%}
    """
    if isinstance(data, DataFrameGroupBy | SeriesGroupBy | Resampler):
        if by is not None:
            raise TypeError("the data are already grouped; leave out by=")
        return aggregate_groupby(data, specs, weights, size, n_jobs)
    if by is None or (isinstance(by, list) and not by):
        raise TypeError(
            "to_symbolic needs groups: pass a pandas groupby, or the ungrouped data with by="
        )
    if isinstance(data, pd.DataFrame):
        return aggregate_groupby(data.groupby(by, observed=True), specs, weights, size, n_jobs)
    keys = by if isinstance(by, list) else [by]
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return aggregate_dask(data, keys, specs, weights, size)
    with contextlib.closing(_source(data, keys)) as source:
        return aggregate_stream(source, keys, specs, weights, size, n_jobs, progress)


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
