"""`df.sym` and `Series.sym`: rows in time order."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, Literal

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer

from pdsymbolic.accessor.base import FrameMethods, SeriesMethods
from pdsymbolic.aggregate.plain_columns import PlainRules
from pdsymbolic.table import Columns
from pdsymbolic.time.alerts import alerts
from pdsymbolic.time.changes import change_points
from pdsymbolic.time.clock import Season
from pdsymbolic.time.forecast import Forecaster
from pdsymbolic.time.windows import Data, Duration, Ewm, Rolling, as_frame, shaped_like


class Histories(Generic[Data]):
    """Windows, alerts, change points and forecasts, alike for a frame and for one column.

    The index holds times or numbers. A MultiIndex has a series for each value of its other levels.
    """

    @property
    def _history(self) -> Data:
        raise NotImplementedError

    def rolling(
        self,
        window: int | Duration | BaseIndexer,
        min_periods: int | None = None,
        center: bool = False,
        *,
        on: Hashable | None = None,
        closed: Literal["right", "left", "both", "neither"] | None = None,
        step: int | None = None,
        columns: Columns = None,
    ) -> Rolling[Data]:
        """Moving windows over each series, to `pool` or to average with `barycenter`.

        Parameters
        ----------
        window : int, duration or BaseIndexer
            A number of rows, or a duration such as `"7D"`.
        min_periods : int, optional
            A window with fewer cells that are not missing gives a missing cell. By default, the
            whole window for a number of rows, and 1 for a duration.
        center, closed, step : optional
            As in `pandas.DataFrame.rolling`, within each series.
        on : label, optional
            The level or column that holds the time. By default, the index's one level of times.
        columns : list of labels, optional
            The columns to use; by default all, symbolic or plain.

        Returns
        -------
        Rolling

        Examples
        --------
        >>> days = pd.date_range("2024-03-01", periods=3)
        >>> s = pd.Series(pds.interval_array([3, 5, 8], [9, 12, 11]), days)
        >>> s.sym.rolling("2D").pool().iloc[-1]
        IntervalValue(5.0, 12.0)
        """
        if window is None:
            raise ValueError("give a window: a number of rows, or a duration such as '7D'")
        return Rolling(
            self._history,
            window,
            min_periods,
            center,
            on,
            closed,
            step,
            columns,
            plain_rules=PlainRules,
        )

    def expanding(
        self, min_periods: int = 1, *, on: Hashable | None = None, columns: Columns = None
    ) -> Rolling[Data]:
        """Windows from the start of each series, to `pool` or to average with `barycenter`.

        Parameters
        ----------
        min_periods, on, columns : optional
            As for `rolling`.

        Returns
        -------
        Rolling

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([3, 5, 8], [9, 12, 11]))
        >>> s.sym.expanding().pool().iloc[-1]
        IntervalValue(3.0, 12.0)
        """
        return Rolling(
            self._history, None, min_periods or 0, on=on, columns=columns, plain_rules=PlainRules
        )

    def ewm(
        self,
        com: float | None = None,
        span: float | None = None,
        halflife: float | Duration | None = None,
        alpha: float | None = None,
        min_periods: int = 0,
        adjust: bool = True,
        ignore_na: bool = False,
        times: np.ndarray | pd.Series | pd.Index | None = None,
        *,
        on: Hashable | None = None,
        columns: Columns = None,
    ) -> Ewm[Data]:
        """Exponentially weighted windows over each series, to average with `barycenter`.

        Parameters
        ----------
        com, span, halflife, alpha : float, optional
            One of these sets the decay, as in `pandas.DataFrame.ewm`. `halflife` may be a duration
            such as `"3D"`, which follows the index, gaps included; `com`, `span` or `alpha` may
            then set what a row keeps over that duration.
        min_periods, adjust, ignore_na, times : optional
            As in `pandas.DataFrame.ewm`.
        on, columns : optional
            As for `rolling`.

        Returns
        -------
        Ewm

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([0, 4], [2, 10]))
        >>> s.sym.ewm(alpha=0.25, adjust=False).barycenter().iloc[-1]
        IntervalValue(1.0, 4.0)
        """
        decay = com, span, halflife, alpha
        return Ewm(self._history, *decay, min_periods, adjust, ignore_na, times, on, columns)

    def alerts(
        self,
        history: pd.DataFrame | pd.Series,
        season: Season = None,
        false_alarms: float = 0.001,
        min_shift: float = 0,
        *,
        columns: Columns = None,
        on: Hashable | None = None,
    ) -> pd.DataFrame:
        """Judge each of these new rows against its own series' past, at that point of its season.

        It watches level, spread, tails, categories, the share missing, the number of records, and
        rows that should be there and are not.

        Parameters
        ----------
        history : DataFrame or Series
            Earlier rows, with the same index levels. It may hold incidents, and the new rows too.
        season : int, optional
            The length of a season in steps, or 1 for none. By default a day, a week or a year, as
            fits the index.
        false_alarms : float, default 0.001
            The share of ordinary rows to flag.
        min_shift : float, default 0
            Smaller moves are ignored. A histogram's level and shares move in standard deviations
            of one record, and all else by a part of its usual size: 0.2 is small, and 0.8 large.
        columns, on : optional
            As for `change_points`.

        Returns
        -------
        DataFrame
            For each new row, and each that was due: `is_alert`; the `score` of its largest move, in
            standard deviations; and the `column` and `summary` of an alert, for `plot(marks=)`.

        Examples
        --------
        >>> days = pd.date_range("2024-03-01", periods=22)
        >>> s = pd.Series([10.0, 12, 11] * 7 + [30], days)
        >>> s[-1:].sym.alerts(s[:-1])["summary"].item()
        'level: mean 30 against an expected 11'
        """
        new = as_frame(self._history)
        if isinstance(history, pd.Series):
            lone = isinstance(self._history, pd.Series)
            history = as_frame(history).set_axis(new.columns, axis=1) if lone else as_frame(history)
        return alerts(new, history, season, false_alarms, min_shift, columns, on)

    def change_points(
        self,
        columns: Columns = None,
        *,
        alpha: float = 0.05,
        min_size: int = 5,
        season: Season = "auto",
        on: Hashable | None = None,
    ) -> pd.DataFrame:
        """Find abrupt and lasting changes of level, spread, tails, shares or the share missing.

        Sampling noise, seasons, trends, single odd steps and autocorrelation are not changes.

        Parameters
        ----------
        columns : list of labels, optional
            The columns to search; by default all but ids, names and the records' own times.
        alpha : float, default 0.05
            The highest `p_value` to report. It bounds the chance that a series with no change gets
            one, in any column.
        min_size : int, default 5
            The fewest steps between changes, and before the first and after the last.
        season : int, "auto" or None, default "auto"
            The length of a season in steps. By default a day, a week or a year, as fits the index.
        on : label, optional
            As for `rolling`.

        Returns
        -------
        DataFrame
            A row for each change, with the keys of its series: `at`, the first time of the new
            state; `column`; `p_value`; and a `summary` in words. `plot(marks=)` draws it.
            `p_value` is one over a Bayes factor: an upper bound on the p-value, and mostly far
            above it. `attrs["left_out"]` says why a column was not searched.

        Examples
        --------
        >>> orders = [{"web": 3, "app": 1}] * 20 + [{"web": 1, "app": 1}] * 20
        >>> s = pd.Series(pds.modal_array(orders))
        >>> s.sym.change_points()[["at", "summary"]].values.tolist()
        [[20, 'shares: web fell from 75% to 50%, app rose from 25% to 50%']]
        """
        return change_points(as_frame(self._history), columns, alpha, min_size, season, on)

    def forecast(
        self,
        steps: int = 1,
        method: str = "auto",
        *,
        season: Season = "auto",
        on: Hashable | None = None,
        columns: Columns = None,
    ) -> Data:
        """Forecast the cells at the times that follow each series.

        Parameters
        ----------
        steps : int, default 1
            How many times to forecast.
        method : str, default "auto"
            `"last"`, `"barycenter"`, `"smoothing"`, `"autoregression"`, `"seasonal"`,
            `"seasonal_naive"` or `"trend"`. By default, for each series and column, the one that
            `backtest` finds best over this many steps.
        season, on : optional
            As for `change_points`.
        columns : list of labels, optional
            The columns to forecast; by default all, symbolic or plain.

        Returns
        -------
        DataFrame or Series
            Cells of the same kinds, without counts; plain labels give modal cells. For each column,
            `attrs["backtest"]` has the method and its error beside that of "same as last time".

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([1, 1, 1], [2, 2, 2]), [2021, 2022, 2023])
        >>> s.sym.forecast()
        2024    [1, 2]
        dtype: symbolic[interval]
        """
        forecaster = Forecaster(as_frame(self._history), columns, season, on, steps)
        found, index, reports = forecaster.forecast(method)
        result = shaped_like(self._history, found, index)
        result.attrs["backtest"] = reports
        return result

    def backtest(
        self,
        columns: Columns = None,
        *,
        steps: int = 1,
        season: Season = "auto",
        on: Hashable | None = None,
    ) -> pd.DataFrame:
        """Compare the methods of `forecast` on the past, each step forecast from earlier ones only.

        Parameters
        ----------
        columns, steps, season, on : optional
            As for `forecast`.

        Returns
        -------
        DataFrame
            By series, column and method: the mean Wasserstein `error`; that error `relative` to the
            one of `"last"`, the same as last time; the `steps` tested; and whether it is `chosen`.

        Examples
        --------
        >>> s = pd.Series(pds.interval_array([0, 2] * 9, [1, 3] * 9), name="x")
        >>> s.sym.backtest()["chosen"].idxmax()
        ('x', 'autoregression')
        """
        return Forecaster(as_frame(self._history), columns, season, on, steps).backtest()


class TimeMethods(FrameMethods, Histories[pd.DataFrame]):
    @property
    def _history(self) -> pd.DataFrame:
        return self._frame


class OverTime(SeriesMethods, Histories[pd.Series]):
    @property
    def _history(self) -> pd.Series:
        return self._series
