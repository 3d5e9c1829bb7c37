"""The `plot_*` functions, for cells and tables of results. Drawing is imported on first use."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdsymbolic.arrays.cells import Cell
from pdsymbolic.plot.style import Log, Panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
