"""`Series.sym.plot`, `df.sym.plot` and `df.sym.show`. Drawing code is imported on first use."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.plot.html import PictureTable
from pdsymbolic.table.columns import chosen_columns


class SeriesPlotting:
    """Draw a column."""

    _series: pd.Series

    def plot(self, *, sort: bool | None = None, ax: Any = None) -> Any:
        """Draw each row: as a range, a density, stacked shares, or the members of a set.

        Beyond 120 rows, each is a thin strip, and a density is a shade.

        Parameters
        ----------
        sort : bool, optional
            Whether to put like rows together. By default, only beyond 120 rows.
        ax : matplotlib Axes, optional
            Where to draw; by default, on a new figure.

        Returns
        -------
        Axes
            Row `i` of the picture lies at height `i`.

        Examples
        --------
        >>> ages = pd.Series(pds.histogram_array([0, 18, 90], [[1, 3], [2, 2]]), name="age")
        >>> ages.sym.plot().get_xlabel()
        'age'
        """
        from pdsymbolic.plot.table import draw_column

        return draw_column(self._series, sort, ax)


class FramePlots(FrameMethods):
    """`df.sym.plot`: call it for the whole table, or use `scatter` or `star`."""

    def _chosen(self, columns: Any) -> pd.DataFrame:
        return self._frame if columns is None else self._frame[chosen_columns(self._frame, columns)]

    def __call__(self, columns: Any = None, *, sort: Any = None, ax: Any = None) -> np.ndarray:
        """Draw the table as a grid of small glyphs, with a panel for each column.

        Parameters
        ----------
        columns : list of labels, optional
            The columns to draw; by default all, symbolic or plain.
        sort : label or bool, optional
            A drawn column to sort the rows by, or True for the first symbolic one. By default, rows
            are sorted only beyond 120.
        ax : matplotlib Axes or sequence of them, optional
            One for each column, or a single one to divide.

        Returns
        -------
        array of Axes

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 9]), "n": [5, 7]})
        >>> [ax.get_title() for ax in table.sym.plot()]
        ['x', 'n']
        """
        from pdsymbolic.plot.table import draw_table

        return draw_table(self._chosen(columns), sort, ax)

    def scatter(
        self,
        x: Any,
        y: Any,
        *,
        color: Any = None,
        labels: bool = True,
        quantiles: tuple[float, float] = (0.25, 0.75),
        ax: Any = None,
    ) -> Any:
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

        return draw_plane(self._frame, x, y, color=color, labels=labels, quantiles=quantiles, ax=ax)

    def star(self, rows: Any = None, *, columns: Any = None, ax: Any = None) -> Any:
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
        """Plots of the frame: `plot()`, `plot.scatter(x, y)` and `plot.star(rows)`.

        Examples
        --------
        >>> len(pd.DataFrame({"x": pds.interval_array([0], [2])}).sym.plot())
        1
        """
        return FramePlots(self._frame)

    def show(self, max_rows: int | None = 30) -> PictureTable:
        """Display the frame in a notebook, with a small picture in each symbolic cell.

        It does not need matplotlib.

        Parameters
        ----------
        max_rows : int or None
            A longer frame shows its first and last rows. None shows all.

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
        return PictureTable(self._frame, max_rows)


def plot_choice(table: pd.DataFrame, *, ax: Any = None) -> np.ndarray:
    """Draw each index of `DataFrame.sym.choose_k` against k, and ring its best value.

    Parameters
    ----------
    table : DataFrame
        What `choose_k` returns, or some of its columns.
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
