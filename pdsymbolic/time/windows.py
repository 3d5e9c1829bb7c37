"""Rolling, expanding and exponentially weighted windows over the rows of each series."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from datetime import timedelta
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer
from pandas.api.types import is_integer, is_number

from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, using_threads
from pdsymbolic.table import Column, Columns, Weights
from pdsymbolic.table.timeline import series_of
from pdsymbolic.time.clock import Clock
from pdsymbolic.time.pools import mix_windows, pool_windows
from pdsymbolic.time.sums import Decay, WindowBounds
from pdsymbolic.time.vectors import category_cells, holds_categories, vectors_of

Data = TypeVar("Data", pd.DataFrame, pd.Series)
Duration: TypeAlias = "str | timedelta | np.timedelta64 | pd.offsets.BaseOffset"

_ROWS_PER_TASK = 2_048


def as_frame(data: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """A Series as a frame whose column has its very name, even None."""
    if isinstance(data, pd.DataFrame):
        return data
    return data.to_frame().set_axis(pd.Index([data.name], tupleize_cols=False), axis=1)


def shaped_like(data: Data, columns: dict[Hashable, Any], index: pd.Index) -> Data:
    """Some columns as a frame, or the only one as a Series."""
    if isinstance(data, pd.Series):
        return pd.Series(*columns.values(), index=index, name=data.name, copy=False)
    frame = pd.DataFrame(dict(enumerate(columns.values())), index=index, copy=False)
    frame.columns = data.columns[data.columns.get_indexer_for(list(columns))]
    return frame


class _Windows(Generic[Data]):
    """A window for each of the `_rows` of the table in time order."""

    def __init__(self, data: Data, clock: Clock, least: int, columns: Columns) -> None:
        self._data: Data = data
        self._clock = clock
        self._least = least
        self._columns = columns
        self._rows = np.arange(len(data))

    def __repr__(self) -> str:
        methods = " or ".join(
            f".{name}()" for name in ("pool", "barycenter") if hasattr(self, name)
        )
        return f"<{len(self._rows):,} windows in {len(self._clock.timeline):,} series: {methods}>"

    def _each_column(
        self, work: Callable[[Column, Any], Any], weights: Weights, n_jobs: int | None
    ) -> Data:
        clock = self._clock
        frame = as_frame(self._data)
        rows = clock.timeline.order[self._rows]
        back = None
        columns = {}
        if not clock.is_sorted:
            back = np.argsort(rows, kind="stable")
            rows = rows[back]
        with using_threads(n_jobs):
            table = clock.table(frame, self._columns, weights)
            for column in table.columns:
                with about_column(column.name):
                    cells = work(column, table.weights)
                columns[column.name] = cells if back is None else cells.take(back)
        if clock.used_columns:
            columns |= {name: frame[name].array.take(rows) for name in clock.used_columns}
            columns = {name: columns[name] for name in frame if name in columns}
        index = frame.index if len(rows) == len(frame) else frame.index[rows]
        return shaped_like(self._data, columns, index)

    def barycenter(self, weights: Weights = None, *, n_jobs: int | None = None) -> Data:
        """The average shape in each window: of bounds, quantile functions or shares.

        Plain numbers give their mean, and labels and sets give modal cells. A histogram has at
        most 256 bins, with the exact mean and percentiles. `mean` is another name for this.

        Parameters
        ----------
        weights : label, array-like or Series, optional
            A weight for each row, or the column that holds it. By default rows weigh alike.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame or Series
            With the rows in the order that they were given.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([0, 4], [2, 10]))
        >>> s.sym.rolling(2).barycenter().tolist()
        [nan, IntervalValue(2.0, 6.0)]
        """
        return self._each_column(self._barycenters, weights, n_jobs)

    mean = barycenter

    def _barycenters(self, column: Column, given: np.ndarray | None) -> Any:
        raise NotImplementedError

    def _averaged(
        self, column: Column, kept: np.ndarray, average: Callable[[np.ndarray, slice], np.ndarray]
    ) -> Any:
        """Cells from the `average` of the vectors of some rows, which are whole series."""
        vectors = vectors_of(column)
        timeline = self._clock.timeline
        what = f"averaging {len(kept):,} windows of {vectors.width:,} numbers"
        require_memory(32 * len(kept) * vectors.width, what, "take fewer series at a time")

        def work(rows: slice) -> Any:
            return vectors.decode(average(vectors.encode(rows), rows), kept[self._windows_of(rows)])

        runs = [timeline.rows_of(batch) for batch in timeline.batches(_ROWS_PER_TASK)]
        parts = run_tasks(work, runs or [slice(0, 0)])
        return vectors.finished(parts[0]._concat_same_type(parts) if runs[1:] else parts[0])

    def _windows_of(self, rows: slice) -> slice:
        return slice(*np.searchsorted(self._rows, [rows.start, rows.stop]))


class Rolling(_Windows[Data]):
    """The windows of `sym.rolling` or `sym.expanding`. Call `pool` or `barycenter`.

    Examples
    --------
    >>> pd.Series(pds.interval_array([0, 4], [2, 10])).sym.rolling(2)
    <2 windows in 1 series: .pool() or .barycenter()>
    """

    def __init__(
        self,
        data: Data,
        window: int | Duration | BaseIndexer | None,
        min_periods: int | None,
        center: bool = False,
        on: Hashable | None = None,
        closed: str | None = None,
        step: int | None = None,
        columns: Columns = None,
        *,
        plain_rules: Callable[..., Any],
    ) -> None:
        clock = Clock.read(as_frame(data), on)
        self._plain_rules = plain_rules  # `aggregate.plain_columns.PlainRules`
        size: Any = max(len(data), min_periods or 0) if window is None else window
        by_rows = is_number(size) or isinstance(size, BaseIndexer)
        if not by_rows:
            clock.require_times("the window")
        # pandas checks the options, and knows the default of min_periods.
        probe = pd.Series(0.0, pd.to_datetime([0]))
        least = probe.rolling(size, min_periods, center, closed=closed, step=step).min_periods
        if is_integer(size) and (least or 0) > size:
            raise ValueError(f"min_periods={least} is more than the window, {size}; lower it")
        least = getattr(size, "window_size", size) if least is None else least
        super().__init__(data, clock, least, columns)
        self._bounds = _bounds(clock, size, by_rows, {"center": center, "closed": closed})
        if step is not None:
            places = self._rows - clock.timeline.offsets[clock.series]
            self._rows = np.flatnonzero(places % max(step, 1) == 0)
            self._bounds = WindowBounds(*(side[self._rows] for side in self._bounds))

    def pool(
        self,
        weights: Weights = None,
        *,
        plain: Mapping[Any, str] | None = None,
        n_jobs: int | None = None,
    ) -> Data:
        """The cells of each window together, as if its records had been aggregated.

        Histograms and modal cells mix, intervals give their hull, sets their union, and counts
        add up. The plain columns that `to_symbolic` made give the same statistic of the window.
        Other plain numbers give their range, and labels their shares.

        Parameters
        ----------
        weights : label, array-like or Series, optional
            The weight of each row's whole group, or the column that holds it. By default a cell
            weighs what its records weigh, or 1 if no cell has counts.
        plain : dict, optional
            Rules for plain columns, as in `sym.pool`.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame or Series
            With the rows in the order that they were given.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([0, 4], [2, 10]))
        >>> s.sym.rolling(2).pool().tolist()
        [nan, IntervalValue(0.0, 10.0)]
        """

        rules = self._plain_rules(as_frame(self._data), plain)

        def work(column: Column, given: np.ndarray | None) -> Any:
            if column.plain and rules.rule(column.name):
                return self._pool_plain(column, given, rules)
            of_labels = column.plain and holds_categories(column)
            cells = category_cells(column) if of_labels else column.cells
            return pool_windows(cells, self._bounds, self._least, given)

        return self._each_column(work, weights, n_jobs)

    def _pool_plain(self, column: Column, given: np.ndarray | None, rules: Any) -> Any:
        bounds = self._bounds
        order = self._clock.timeline.order
        rule = rules.rule(column.name)
        if rule in ("sum", "mean") and holds_categories(column):
            raise TypeError(f"its values have no {rule}; use 'first' or 'last'")
        if rule == "mean":
            weights = rules.mean_weights(
                column.name, None if given is None else given[order.argsort()]
            )
            return self._barycenters(column, np.nan_to_num(weights[order]))
        counted = column.present if given is None else column.present & (given > 0)
        enough = bounds.flagged(column.present) >= self._least
        if rule == "sum":
            sums = bounds.sums(np.nan_to_num(column.cells.numbers()[0]), counted)
            return from_numbers(np.where(enough, sums, np.nan), column.cells.dtype.element).array
        # The other rules pick one row: the one that comes last when sorted.
        values = as_frame(self._data)[column.name].array.take(order)
        rows = values.argsort() if rule in ("min", "max") else np.arange(len(order))
        rows = rows[::-1] if rule in ("min", "first") else rows
        places = bounds.maxima(np.where(counted, rows.argsort(), -1)).clip(-1).astype(np.int64)
        return values.take(np.where(enough & (places >= 0), rows[places], -1), allow_fill=True)

    def _barycenters(self, column: Column, given: np.ndarray | None) -> Any:
        bounds = self._bounds
        weights = column.present * (1.0 if given is None else given)
        totals = bounds.sums(weights)
        kept = (bounds.flagged(column.present) >= self._least) & (totals > 0)
        if holds_categories(column):
            return mix_windows(category_cells(column).to_kind("modal"), bounds, weights, kept)

        def average(vectors: np.ndarray, rows: slice) -> np.ndarray:
            windows = self._windows_of(rows)
            sums = WindowBounds(*(side[windows] - rows.start for side in bounds)).sums(
                vectors, weights[rows]
            )
            sums /= np.where(kept[windows], totals[windows], 1)[:, None]
            return sums

        return self._averaged(column, kept, average)


def _pandas_bounds(index: pd.Index, window: Any, options: dict[str, Any]) -> WindowBounds:
    """The rows of pandas' windows, read from the lowest and highest position in each."""
    windows = pd.Series(np.arange(len(index)), index).rolling(window, min_periods=0, **options)
    stops = (windows.max() + 1).ffill().fillna(0)
    return WindowBounds(windows.min().fillna(stops).to_numpy(np.int64), stops.to_numpy(np.int64))


def _bounds(clock: Clock, window: Any, by_rows: bool, options: dict[str, Any]) -> WindowBounds:
    """pandas finds the windows once, for the longest series or among all the distinct times."""
    timeline = clock.timeline
    firsts = timeline.offsets[clock.series]
    lengths = np.diff(timeline.offsets)
    if not len(firsts):
        return WindowBounds(firsts, firsts)
    if isinstance(window, BaseIndexer):
        parts = [_pandas_bounds(timeline.times[rows], window, options) for rows in timeline.slices]
        bounds = WindowBounds(*(np.concatenate(side) + firsts for side in zip(*parts, strict=True)))
        if any((np.diff(side) < 0).any() for side in bounds):
            raise ValueError("the indexer's windows move backwards; give bounds that never fall")
        return bounds
    if by_rows:
        found = _pandas_bounds(pd.RangeIndex(lengths.max()), window, options)
        places = np.arange(len(firsts)) - firsts
        ends = lengths[clock.series]
        return WindowBounds(*(firsts + np.minimum(side[places], ends) for side in found))
    places, times = timeline.times.factorize(sort=True)
    keys = clock.series * len(times)
    found = _pandas_bounds(times, window, options)
    if len(times) * len(timeline) == len(places):  # every series has every time
        return WindowBounds(*(firsts + side[places] for side in found))
    return WindowBounds(*(np.searchsorted(keys + places, keys + side[places]) for side in found))


class Ewm(_Windows[Data]):
    """The exponentially weighted windows of `sym.ewm`. Call `barycenter`.

    Examples
    --------
    >>> pd.Series(pds.interval_array([0, 4], [2, 10])).sym.ewm(alpha=0.5)
    <2 windows in 1 series: .barycenter()>
    """

    def __init__(
        self,
        data: Data,
        com: float | None,
        span: float | None,
        halflife: float | Duration | None,
        alpha: float | None,
        min_periods: int,
        adjust: bool,
        ignore_na: bool,
        times: np.ndarray | pd.Series | pd.Index | None,
        on: Hashable | None,
        columns: Columns,
    ) -> None:
        clock = Clock.read(as_frame(data), on) if times is None else _clock_at(data, times, on)
        super().__init__(data, clock, min_periods or 0, columns)
        timed = not (halflife is None or is_number(halflife))
        by_halflife_alone = (com, span, alpha) == (None, None, None)
        if timed:
            clock.require_times("halflife")
            seconds = pd.Timedelta(halflife) / pd.Timedelta(seconds=1)
            if not seconds > 0:
                raise ValueError(f"halflife must be positive; got {halflife!r}")
            if not (adjust or by_halflife_alone):
                raise ValueError(
                    "adjust=False with a duration as halflife takes no com, span or alpha; "
                    "leave them out"
                )
            kept = 0.5 if by_halflife_alone else _kept_per_row(com, span, None, alpha)
            factors = kept ** (np.nan_to_num(clock.timeline.waits) / seconds)
        elif times is not None:
            raise ValueError("times= needs a duration as halflife, such as '3D'")
        else:
            factors = np.full(len(data), _kept_per_row(com, span, halflife, alpha))
        self._decay = Decay(factors, bool(adjust), bool(ignore_na), timed)

    def _barycenters(self, column: Column, given: np.ndarray | None) -> Any:
        offsets = self._clock.timeline.offsets
        so_far = WindowBounds(offsets[self._clock.series], self._rows + 1)
        weights = column.present * (1.0 if given is None else given)
        kept = (so_far.flagged(column.present) >= self._least) & (so_far.flagged(weights > 0) > 0)

        def average(vectors: np.ndarray, rows: slice) -> np.ndarray:
            inside = offsets[(offsets >= rows.start) & (offsets <= rows.stop)] - rows.start
            decay = self._decay._replace(factors=self._decay.factors[rows])
            return decay.means(inside, vectors, weights[rows])

        return self._averaged(column, kept, average)


def _kept_per_row(*decay: Any) -> float:
    """The weight that a row keeps one step later, as pandas reads com, span, halflife and alpha."""
    return pd.Series([1.0, 0.0]).ewm(*decay, adjust=False).mean().iloc[1]


def _clock_at(data: pd.DataFrame | pd.Series, times: Any, on: Hashable | None) -> Clock:
    """The clock with other times; the series of a MultiIndex stay."""
    if np.ndim(times) != 1 or len(times) != len(data):
        raise ValueError(
            f"times= takes a time for each of the {len(data):,} rows; on= takes a name"
        )
    if data.index.nlevels == 1:
        return Clock.of_level(pd.Index(times), 0)
    series = series_of(data.index, Clock.read(as_frame(data), on).level)[0]
    return Clock.of_level(pd.MultiIndex.from_arrays([series, times]), 1)
