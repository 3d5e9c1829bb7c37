"""The public dissimilarity, whose scales are frozen on training rows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from pdsymbolic.accessor.base import options_of
from pdsymbolic.accessor.matrix import DissimilarityMatrix
from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.contributions import contribution_table
from pdsymbolic.dissimilarity.likeness import neighbour_table
from pdsymbolic.dissimilarity.measures.base import Measures
from pdsymbolic.dissimilarity.terms import ColumnWeights
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Columns, Domain
from pdsymbolic.table.roles import left_out_note

Rows: TypeAlias = "Hashable | pd.Series | pd.DataFrame"


class Dissimilarity(Panel):
    """A way to compare rows, with its scales learnt from `train` and then frozen.

    A new row's distances never depend on the other rows of its batch.

    Parameters
    ----------
    train : DataFrame
        Symbolic or plain columns.
    measure : str, Measure, callable or dict
        A name such as "gowda_diday" or "wasserstein", a `Measure`, a function of two cells, or
        `{column: measure}`. Columns that a dict leaves out get Gowda-Diday. None is the space of
        the default clusters and neighbours: smooth Hellinger, on the columns that shape them.
    columns : list, optional
        The columns to compare; by default, all.
    column_weights : dict or sequence, optional
        Columns combine as `(Σ w d^q)^(1/q)`. A column that a dict leaves out weighs 1.
    q : float, optional
        From 1 to infinity. By default 1 for Gowda-Diday and 2 otherwise.
    normalize : bool, "range", "dispersion" or "join"
        Each column's scale. True is the measure's usual one.
    domain : dict, optional
        `{column: (lowest, highest)}` or `{column: categories}`, in place of what occurs in `train`.
    missing : {"rescale", "raise"}
        With "rescale", a pair uses the columns it shares, scaled by total over shared weight.
    dtype : {"float64", "float32"}
        The type of the results. Sums are always taken in float64.
    n_jobs : int, optional
        Threads to use; by default, all cores.
    progress : bool, optional
        Whether to show a progress bar; by default, if the work takes long.
    **params
        Options of the measure, such as `gamma` or `p`.

    Attributes
    ----------
    measures : dict
        The measure of each column.
    is_euclidean : bool
        Whether the training rows are points in space. With missing cells they are not.

    Examples
    --------
    >>> train = pd.DataFrame({"x": [0.0, 4.0, 10.0]}, index=["a", "b", "c"])
    >>> model = pds.Dissimilarity(train)
    >>> model.cross(pd.DataFrame({"x": [5.0]}, index=["new"]))
           a    b    c
    new  0.5  0.1  0.5
    """

    def __init__(
        self,
        train: pd.DataFrame,
        measure: Measures | None = "gowda_diday",
        *,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> None:
        options = options_of(locals(), "train", "n_jobs")
        with using_threads(n_jobs):
            self._model = Model.fit(train, **options)
        self.index, self.q, self.n_jobs = train.index, self._model.q, n_jobs
        self.measures: dict[Hashable, str] = self._model.measures
        self.left_out: dict[Hashable, str] = self._model.left_out
        self.is_euclidean: bool = self._model.is_euclidean

    @property
    def scales(self) -> pd.Series:
        """What each column's dissimilarities are divided by."""
        return pd.Series({c.name: term.scale for term in self._model.terms for c in term.columns})

    def __len__(self) -> int:
        return len(self.index)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        table = pd.DataFrame({"measure": pd.Series(self.measures), "scale": self.scales})
        footer = left_out_note(self.left_out)
        return f"Dissimilarity fitted on {len(self):,} rows, q={self.q:g}", table, footer

    def pairwise(self, rows: pd.DataFrame | None = None) -> DissimilarityMatrix:
        """Compare all pairs of rows.

        Parameters
        ----------
        rows : DataFrame, optional
            By default, the training rows.

        Returns
        -------
        DissimilarityMatrix

        Examples
        --------
        >>> pds.Dissimilarity(pd.DataFrame({"x": [0, 1, 4]})).pairwise().condensed()
        array([0.25, 1.  , 0.75])
        """
        with using_threads(self.n_jobs):
            return DissimilarityMatrix._of(self._model.place(rows).pairwise())

    def cross(self, a: pd.DataFrame, b: pd.DataFrame | None = None) -> pd.DataFrame:
        """Compare each row of `a` with each row of `b`.

        Parameters
        ----------
        a, b : DataFrame
            Rows with the fitted columns. `b` is the training rows by default.

        Returns
        -------
        DataFrame
            With the index of `a`, and that of `b` as columns.

        Examples
        --------
        >>> model = pds.Dissimilarity(pd.DataFrame({"x": [0, 10]}))
        >>> model.cross(pd.DataFrame({"x": [2]}), pd.DataFrame({"x": [3, 22]}))
             0    1
        0  0.1  2.0
        """
        with using_threads(self.n_jobs):
            left, right = self._model.place(a), self._model.place(b)
            engine, rows = left.against(right)
            values = engine.rectangle(rows, len(right), left.dtype)
        return pd.DataFrame(values, left.index, right.index, copy=False)

    def nearest(
        self, a: pd.DataFrame | None = None, b: pd.DataFrame | None = None, k: int = 1
    ) -> pd.DataFrame:
        """Find each row's nearest rows, without holding the matrix.

        Parameters
        ----------
        a : DataFrame, optional
            The rows to find neighbours for. By default the training rows. If they are those, and
            `b` is not given, no row is its own neighbour.
        b : DataFrame, optional
            The rows to search; by default, the training rows.
        k : int
            Neighbours a row. Ties go to the earlier row.

        Returns
        -------
        DataFrame
            `k` rows for each row of `a`, under its label, with `rank`, `neighbor` and `distance`.

        Examples
        --------
        >>> train = pd.DataFrame({"x": [0, 4, 10]}, index=["a", "b", "c"])
        >>> pds.Dissimilarity(train).nearest(k=1)
           rank neighbor  distance
        a     1        b       0.4
        b     1        a       0.4
        c     1        b       0.6
        """
        with using_threads(self.n_jobs):
            left = self._model.place(a)
            right = self._model.place(b)
            if b is None and _same_rows(left, right):
                left = right
            return neighbour_table(left, right, k)

    def _query(self, query: Any, k: int) -> pd.DataFrame:
        """See `DataFrame.sym.nearest`."""
        model = self._model
        is_row = isinstance(query, pd.Series) and all(name in query for name in self.measures)
        with using_threads(self.n_jobs):
            if is_row or isinstance(query, pd.DataFrame):
                return neighbour_table(model.place(query), model, k, explain=True)
            is_label = pd.api.types.is_hashable(query) and not isinstance(query, range)
            rows = np.array(
                [self._position(label) for label in ([query] if is_label else query)], int
            )
            return neighbour_table(model.take(rows), model, k, explain=True, selves=rows)

    def contributions(self, a: Rows, b: Rows) -> pd.DataFrame:
        """Say how much of a distance each column makes.

        Parameters
        ----------
        a, b : label, Series or DataFrame
            Labels of training rows, or rows. Frames are paired row by row, and a single row is
            paired with each row of the other.

        Returns
        -------
        DataFrame
            A row for each column (for several pairs, under the labels of each pair). `distance` is
            the column's scaled dissimilarity, `contribution` its term in the sum that gives
            `d ** q`, and `share` that term's part of the sum. For Wasserstein with p=2, `position`,
            `size` and `shape` split the contribution.

        Examples
        --------
        >>> train = pd.DataFrame({"x": [0, 1, 4], "y": ["u", "v", "v"]}, index=["a", "b", "c"])
        >>> pds.Dissimilarity(train).contributions("a", "c")
                distance  contribution  share
        column
        x            1.0           1.0    0.4
        y            1.5           1.5    0.6
        """
        left, right = self._rows(a), self._rows(b)
        count = len(right) if len(left) == 1 else len(left)
        if len(right) not in (1, count):
            raise ValueError(
                f"cannot pair {len(left)} rows with {len(right)}; give as many, or one"
            )
        left, right = (side.take(np.arange(count) % max(len(side), 1)) for side in (left, right))
        both = right.on(right.table.followed_by(left.table))
        with using_threads(self.n_jobs):
            table = contribution_table(both.terms, self.q, left.index, right.index)
        return table.droplevel([0, 1]) if count == 1 else table

    def _rows(self, given: Rows) -> Model:
        if isinstance(given, pd.DataFrame | pd.Series):
            return self._model.place(given)
        return self._model.take([self._position(given)])

    def _position(self, label: Hashable) -> int:
        if label not in self.index:
            raise KeyError(f"no row is labelled {label!r}; the labels are {listed(self.index)}")
        found = self.index.get_loc(label)
        if isinstance(found, int):
            return found
        positions = np.atleast_1d(np.arange(len(self))[found])
        if len(positions) > 1:
            raise ValueError(f"several rows are labelled {label!r}; pass the row itself")
        return int(positions[0])


def _same_rows(a: Model, b: Model) -> bool:
    pairs = zip(a.columns, b.columns, strict=True)
    return a is b or (a.index.equals(b.index) and all(x.cells.equals(y.cells) for x, y in pairs))
