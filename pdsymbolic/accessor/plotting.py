"""`Series.sym.plot`, `df.sym.plot` and `df.sym.show`. Drawing code is imported on first use."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.arrays.cells import Cell
from pdsymbolic.plot.html import PictureTable
from pdsymbolic.plot.shapes import rows_labelled
from pdsymbolic.plot.style import Log, Panels
from pdsymbolic.table import Columns
from pdsymbolic.table.columns import chosen_columns
from pdsymbolic.table.timeline import is_timeline
from pdsymbolic.time.windows import as_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rows: TypeAlias = Hashable | Iterable[Hashable] | None
Marks: TypeAlias = pd.DataFrame | Mapping[Any, str] | Iterable[Any] | None


def _over_time(index: pd.Index, time: bool | None, sort: Any, *extras: object) -> bool:
    asked = any(extra is not None for extra in extras)
    if time is None:
        time = asked or (sort is None and is_timeline(index))
    if (asked and not time) or (time and sort):
        raise ValueError(
            "marks= and forecast= are for a plot over time, and sort= for a plot of rows; "
            "leave one out, or change time="
        )
    return time


def _two_rows(frame: pd.DataFrame, first: Hashable, second: Hashable) -> pd.DataFrame:
    rows = rows_labelled(frame.index, [first, second])
    if len(rows) != 2:
        raise ValueError(f"{len(rows):,} rows have these labels, not two; give each row's full one")
    return frame.take(rows)


class SeriesPlots:
    """`Series.sym.plot`: call it for the whole column, or use `pair` or `lorenz`."""

    def __init__(self, series: pd.Series) -> None:
        self._series = series
        self._frame = as_frame(series)

    def __call__(
        self,
        *,
        sort: bool | None = None,
        log: bool | None = None,
        time: bool | None = None,
        marks: Marks = None,
        forecast: pd.Series | pd.DataFrame | None = None,
        ax: Panels = None,
    ) -> Axes | Any:
        """Draw each row: as a range, a density, stacked shares, or the members of a set.

        Beyond 120 rows, each is a thin strip, and a density is a shade. On an index of times, time
        runs from left to right, and histograms make a fan chart.

        Parameters
        ----------
        sort : bool, optional
            Whether to put like rows together. By default, only beyond 120 rows.
        log : bool, optional
            Whether the axis is logarithmic. By default it is for skewed values.
        time, marks : optional
            As for `DataFrame.sym.plot`.
        forecast : Series or DataFrame, optional
            Cells at later times, drawn after a dashed line.
        ax : matplotlib Axes, optional
            Where to draw; by default, on a new figure.

        Returns
        -------
        Axes
            Row `i` of the picture lies at height `i`. A plot over time on a MultiIndex gives an
            array, with an Axes for each series.

        Examples
        --------
        >>> ages = pd.Series(pds.histogram_array([0, 18, 90], [[1, 3], [2, 2]]), name="age")
        >>> ages.sym.plot().get_xlabel()
        'age'
        """
        series = self._series
        if not _over_time(series.index, time, sort, marks, forecast):
            from pdsymbolic.plot.table import draw_column

            return draw_column(series, sort, log, ax)
        if isinstance(forecast, pd.Series):
            forecast = forecast.to_frame().set_axis(self._frame.columns, axis=1)
        axes = FramePlots(self._frame)(log=log, time=True, marks=marks, forecast=forecast, ax=ax)
        return axes if series.index.nlevels > 1 else axes[0]

    def pair(
        self, first: Hashable, second: Hashable, *, log: bool | None = None, ax: Panels = None
    ) -> np.ndarray:
        """Overlay the cells of two rows, and draw the gap between them. See `plot_pair`.

        Examples
        --------
        >>> ages = pd.Series(pds.histogram_array([0, 18, 90], [[1, 3], [2, 2]]), ["a", "b"])
        >>> overlay, gap = ages.sym.plot.pair("a", "b")
        >>> gap.get_ylabel()
        'difference of quantiles'
        """
        return FramePlots(self._frame).pair(first, second, log=log, ax=ax)

    def lorenz(self, rows: Rows = None, *, ax: Axes | None = None) -> Axes:
        """Draw each row's Lorenz curve: the share of the total that its lowest values hold.

        Parameters
        ----------
        rows : label or list of labels, optional
            Up to ten rows to name, with their Gini coefficients. By default all are named, or of
            more than ten the most equal, the median and the most unequal. Bands show the others.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> incomes = pd.Series(pds.histogram_array([0, 50], [[1]]), ["town"])
        >>> incomes.sym.plot.lorenz().get_legend().get_texts()[0].get_text()
        'town (Gini 0.33)'
        """
        from pdsymbolic.plot.lorenz import draw_lorenz

        return draw_lorenz(self._series, rows, ax)


class SeriesPlotting:
    """Draw a column."""

    _series: pd.Series

    @property
    def plot(self) -> SeriesPlots:
        """Plots of the column: `plot()`, `plot.pair(first, second)` and `plot.lorenz(rows)`.

        Examples
        --------
        >>> pd.Series(pds.interval_array([0], [2]), name="x").sym.plot().get_xlabel()
        'x'
        """
        return SeriesPlots(self._series)


class FramePlots(FrameMethods):
    """`df.sym.plot`: call it for the whole table, or use `scatter`, `star` or `pair`."""

    def _chosen(self, columns: Columns) -> pd.DataFrame:
        return self._frame if columns is None else self._frame[chosen_columns(self._frame, columns)]

    def __call__(
        self,
        columns: Columns = None,
        *,
        sort: Hashable | None = None,
        log: Log = None,
        share: bool | Sequence[Hashable] | Sequence[list[Any]] = False,
        time: bool | None = None,
        marks: Marks = None,
        forecast: pd.DataFrame | None = None,
        ax: Panels = None,
    ) -> np.ndarray:
        """Draw the table as a grid of small glyphs, with a panel for each column.

        On an index of times, each panel is a fan chart or stacked shares, from left to right.

        Parameters
        ----------
        columns : list of labels, optional
            The columns to draw; by default all, symbolic or plain.
        sort : label or bool, optional
            A drawn column to sort the rows by, or True for the first symbolic one. By default, rows
            are sorted only beyond 120.
        log : bool or dict, optional
            Whether axes are logarithmic, for all columns or by column. By default, those of skewed
            values are.
        share : bool, list of labels, or list of such lists
            Columns of one variable, to be drawn on one axis or in the same colours. True joins all
            columns of a dtype.
        time : bool, optional
            Whether to draw over time. By default, if the index has one level of times that no
            series repeats, and `sort` is not given. The other levels tell series apart.
        marks : list of times, dict of {time: text}, or DataFrame, optional
            Times to draw a line at. A frame has them in `at` and their texts in `summary`. Its
            `column`, and fields named as the index levels, limit a mark to some panels.
        forecast : DataFrame, optional
            Rows at later times, drawn after a dashed line.
        ax : matplotlib Axes or sequence of them, optional
            One for each panel, or a single one to divide.

        Returns
        -------
        array of Axes
            One for each column; over time, one for each column of each series.

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 9]), "n": [5, 7]})
        >>> [ax.get_title() for ax in table.sym.plot()]
        ['x', 'n']
        """
        from pdsymbolic.plot.fan import draw_over_time
        from pdsymbolic.plot.table import draw_table

        frame = self._chosen(columns)
        if not _over_time(frame.index, time, sort, marks, forecast):
            return draw_table(frame, sort, log, share, ax)
        return draw_over_time(frame, log=log, share=share, marks=marks, forecast=forecast, ax=ax)

    def pair(
        self,
        first: Hashable,
        second: Hashable,
        *,
        columns: Columns = None,
        log: Log = None,
        ax: Panels = None,
    ) -> np.ndarray:
        """Overlay two rows, column by column, and draw the gaps between them.

        Parameters
        ----------
        first, second : label
            The two rows.
        columns : list of labels, optional
            By default, all the symbolic columns.
        log, ax : optional
            As for `plot_pair`.

        Returns
        -------
        array of Axes
            For each column, its overlay and then its gap.

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 9]), "n": [5, 7]})
        >>> len(table.sym.plot.pair(0, 1))
        2
        """
        from pdsymbolic.plot.pairs import draw_pair, symbolic_columns

        rows = _two_rows(self._chosen(columns), first, second)
        return draw_pair(symbolic_columns(rows) if columns is None else rows, log, ax)

    def scatter(
        self,
        x: Hashable,
        y: Hashable,
        *,
        color: Hashable | pd.Series | ArrayLike | None = None,
        labels: bool = True,
        quantiles: tuple[float, float] = (0.25, 0.75),
        log: Log = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw each row as a rectangle in the plane of two columns.

        Parameters
        ----------
        x, y : label
            Interval, histogram or plain number columns.
        color : label, Series or array-like, optional
            A column, or a value for each row, such as `fit.labels`. Labels get a legend, and
            numbers with more than ten values a colour scale.
        labels : bool
            Whether to name the rows that have room; beyond 120 rows, a dozen outlying ones.
        quantiles : (float, float)
            The part of a histogram that its rectangle spans. The dot is at the median.
        log : bool or dict, optional
            Whether the axes are logarithmic, for both or by column; by default, if skewed.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 1, 8], [2, 3, 9]), "y": [1, 2, 7]})
        >>> ax = table.sym.plot.scatter("x", "y", color=table.sym.cluster(2).labels)
        >>> ax.get_legend().get_title().get_text()
        'cluster'
        """
        from pdsymbolic.plot.plane import draw_plane

        return draw_plane(
            self._frame, x, y, color=color, labels=labels, quantiles=quantiles, log=log, ax=ax
        )

    def star(self, rows: Rows = None, *, columns: Columns = None, ax: Axes | None = None) -> Axes:
        """Draw a zoom star of up to six rows, with a spoke for each column.

        Parameters
        ----------
        rows : label or list of labels, optional
            The rows to draw; by default, all. Numeric scales span the whole frame.
        columns : list of labels, optional
            From 3 to 16 columns; by default, all.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 9]), "y": 1, "z": [4, 3]})
        >>> [text.get_text() for text in table.sym.plot.star([1]).get_legend().get_texts()]
        ['1']
        """
        from pdsymbolic.plot.star import draw_star

        return draw_star(self._chosen(columns), rows, ax)


class PlottingMethods(FrameMethods):
    """Look at a frame."""

    @property
    def plot(self) -> FramePlots:
        """Plots of the frame: `plot()`, `plot.scatter(x, y)`, `plot.star(rows)`, `plot.pair(a, b)`.

        Examples
        --------
        >>> len(pd.DataFrame({"x": pds.interval_array([0], [2])}).sym.plot())
        1
        """
        return FramePlots(self._frame)

    def show(self, max_rows: int | None = 30, *, log: Log = None) -> PictureTable:
        """Display the frame in a notebook, with a small picture in each symbolic cell.

        It does not need matplotlib.

        Parameters
        ----------
        max_rows : int or None
            A longer frame shows its first and last rows. None shows all.
        log : bool or dict, optional
            As for `plot`.

        Returns
        -------
        PictureTable
            Its `to_html()` gives the markup.

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 9])})
        >>> table.sym.show().to_html().count("<svg")
        2
        """
        return PictureTable(self._frame, max_rows, log)


def plot_choice(table: pd.DataFrame, *, ax: Panels = None) -> np.ndarray:
    """Draw each index of `DataFrame.sym.choose_k` against k, and ring its best value.

    Parameters
    ----------
    table : DataFrame
        What `choose_k` returns, or some of its columns; or a clustering's `choice`, whose chosen k
        gets a dashed line.
    ax : matplotlib Axes or sequence of them, optional
        One for each column, or a single one to divide.

    Returns
    -------
    array of Axes

    Examples
    --------
    >>> table = pd.DataFrame({"x": [0, 1, 10, 11, 20, 21]}).sym.choose_k(range(2, 5))
    >>> print(pds.plot_choice(table)[0].get_title())
    Silhouette
    higher is better: k = 3
    """
    from pdsymbolic.plot.validity import draw_choice

    return draw_choice(table, ax)


def plot_pair(
    first: Cell | pd.Series,
    second: Cell | pd.Series,
    *,
    names: Sequence[Hashable] | None = None,
    log: Log = None,
    ax: Panels = None,
) -> np.ndarray:
    """Overlay two cells or two rows, and draw the gap between them.

    The gap is the second's quantile less the first's, at each level from 1% to 99%. For positive
    values on a logarithmic axis it is their ratio, and for categories the difference of shares.

    Parameters
    ----------
    first, second : cell or Series
        Two cells of one kind, or two rows, whose common symbolic columns are drawn.
    names : pair of labels, optional
        What the legend calls the two; by default, the rows' labels.
    log : bool or dict, optional
        Whether axes are logarithmic, for all columns or by column; by default, if skewed.
    ax : matplotlib Axes or sequence of them, optional
        Two for each column, or a single one to divide.

    Returns
    -------
    array of Axes
        For each column, its overlay and then its gap.

    Examples
    --------
    >>> men, women = pds.histogram_array([0, 18, 90], [[1, 3], [1, 4]])
    >>> overlay, gap = pds.plot_pair(men, women, names=["men", "women"])
    >>> gap.get_title().split()
    ['women', 'against', 'men']
    """
    from pdsymbolic.plot.pairs import draw_pair, pair_frame

    return draw_pair(pair_frame(first, second, names), log, ax)


def plot_outliers(table: pd.DataFrame, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the highest outlier scores, and say why each flagged row is unusual.

    Parameters
    ----------
    table : DataFrame
        By row: `score` and `is_outlier`, and for the reasons `column` and `summary`.
    top : int
        How many rows to draw, up to 120.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> table = pd.DataFrame({"score": [1, 9], "is_outlier": [False, True]}, ["May", "June"])
    >>> [label.get_text() for label in pds.plot_outliers(table).get_yticklabels()]
    ['June', 'May']
    """
    from pdsymbolic.plot.findings import draw_outliers

    return draw_outliers(table, top, ax)


def plot_comparison(table: pd.DataFrame, *, alpha: float = 0.05, ax: Panels = None) -> np.ndarray:
    """Draw each row's shift, with a panel for each column and significant differences in red.

    A column with no shifts, such as one of categories, shows its distances.

    Parameters
    ----------
    table : DataFrame
        By row and column: `distance`, `shift` and `p_adjusted`.
    alpha : float
        A difference is significant if its adjusted p-value is below this.
    ax : matplotlib Axes or sequence of them, optional
        One for each compared column, or a single one to divide.

    Returns
    -------
    array of Axes

    Examples
    --------
    >>> index = pd.MultiIndex.from_product([["east", "west"], ["age"]], names=["area", "column"])
    >>> table = pd.DataFrame({"distance": 0.2, "shift": [3, -1], "p_adjusted": [0.01, 0.4]}, index)
    >>> [ax.get_title() for ax in pds.plot_comparison(table)]
    ['age']
    """
    from pdsymbolic.plot.findings import draw_comparison

    return draw_comparison(table, alpha, ax)


def plot_stability(table: pd.DataFrame | pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's bootstrap Jaccard index against the marks 0.6, 0.75 and 0.85.

    Parameters
    ----------
    table : DataFrame or Series
        By cluster: `jaccard`.
    ax : matplotlib Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = pds.plot_stability(pd.DataFrame({"jaccard": [0.96, 0.55]}))
    >>> [text.get_text() for text in ax.texts[:2]]
    ['0.96', '0.55']
    """
    from pdsymbolic.plot.findings import draw_stability

    return draw_stability(table, ax)
