"""`to_symbolic`: pick the driver for the data."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype
from pandas.api.typing import DataFrameGroupBy, Resampler, SeriesGroupBy

from pdsymbolic.aggregate.cutoffs import Cutoffs
from pdsymbolic.aggregate.drivers.distributed import aggregate_dask
from pdsymbolic.aggregate.drivers.grouped import aggregate_groupby
from pdsymbolic.aggregate.drivers.streamed import aggregate_stream
from pdsymbolic.aggregate.plan import Request, Specs
from pdsymbolic.io.csv.options import CsvOptions
from pdsymbolic.io.sources import CsvSource, open_source
from pdsymbolic.runtime.errors import listed, require_columns
from pdsymbolic.runtime.threads import using_threads


def to_symbolic(
    data: object,
    specs: Specs | None = None,
    *,
    by: Hashable | list[Hashable] | None = None,
    on: Hashable | None = None,
    at: pd.DataFrame | date | np.datetime64 | str | None = None,
    window: timedelta | pd.DateOffset | str | None = None,
    weights: Hashable | None = None,
    sampling_unit: Hashable | None = None,
    size: Hashable | None = None,
    like: pd.DataFrame | None = None,
    min_count: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skiprows: int | None = None,
    dayfirst: bool | None = None,
    na_values: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Summarise each group of records as one row of symbolic cells.

    Each cell remembers its number of records and their weight, so that cells pool rightly.
    Missing values are skipped, with their weights. A group with none left gets a missing cell.

    Parameters
    ----------
    data : groupby, DataFrame, Dask frame, path or Arrow stream
        A groupby or resampler; or, with `by`, a pandas or Dask frame, a Parquet or CSV file or
        folder, or anything that exports Arrow batches, such as a Polars or DuckDB result.
    specs : dict, optional
        `{column: spec}` or `{output: (column, spec)}`. A spec is `as_histogram(...)`,
        `as_interval(...)`, or one of "histogram", "interval", "modal", "set", "mean", "sum",
        "min", "max", "count" and "missing_share"; or for times, "recency", "tenure", "gaps",
        "hour", "weekday" and "month". By default every column that no option names is used:
        numbers become histograms, labels modal, times intervals, and symbolic columns are pooled.
    by : label or list of labels, optional
        The columns to group by, if `data` is not grouped.
    on : label, optional
        The column of the records' times, for `at`.
    at : time or DataFrame, optional
        Summarise only the records before a cut-off: one time for every key, or a frame with the
        `by` and `on` columns. Each of its lines gives a row, in order and indexed by those columns.
    window : str, Timedelta or DateOffset, optional
        How far back from each cut-off to go, such as "90D". By default, all the way.
    weights : label, optional
        A column of survey weights. A zero weight drops the record.
    sampling_unit : label, optional
        A column that names what was drawn together, such as the basket or household. Each cell's
        effective count then allows for it, and so does every test and interval.
    size : label, optional
        A name for an added column of each group's total weight, or number of records.
    like : DataFrame, optional
        A stored table whose columns, kinds and edges the result takes, ready for `sym.pool_with`.
        Bins are added for values beyond the stored ones. Give `weights` and `sampling_unit` again.
    min_count : int, default 0
        Cells, means and sums of fewer records than this are missing.
    n_jobs : int, optional
        Threads to use; by default, all cores.
    progress : bool, optional
        Whether files and streams show a progress bar; by default, if they take long.
    sep, decimal, thousands, encoding, skiprows, dayfirst, na_values : optional
        How CSV files are read, as in `read_csv`.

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
                   age                     tenure
    town
    a     [30, 50] n=2  {own: 50%, rent: 50%} n=2
    b     [20, 20] n=1           {rent: 100%} n=1
    """
    cutoffs = Cutoffs.read(on, at, window)
    request = Request(specs, weights, size, like, min_count, sampling_unit, cutoffs)
    options = {"sep": sep, "decimal": decimal, "thousands": thousands, "encoding": encoding}
    given = {**options, "skiprows": skiprows, "dayfirst": dayfirst, "na_values": na_values}
    reading = {name: value for name, value in given.items() if value is not None}
    grouped = isinstance(data, DataFrameGroupBy | SeriesGroupBy | Resampler)
    if grouped and by is not None:
        raise TypeError("the data are already grouped; leave out by=")
    if not grouped and (by is None or (isinstance(by, list) and not by)):
        raise TypeError(
            "to_symbolic needs groups: pass a pandas groupby, or the ungrouped data with by="
        )
    with using_threads(n_jobs):
        if isinstance(data, pd.DataFrame):
            data = data.groupby(by, observed=True)
        elif not grouped:
            keys = by if isinstance(by, list) else [by]
            return _aggregate_records(data, keys, request, progress, reading)
        if reading:
            raise TypeError(f"only CSV files take {listed(reading)}; leave that out")
        return aggregate_groupby(data, request)


def _aggregate_records(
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
