"""A dissimilarity whose scales are frozen on training rows."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.contributions import contribution_table
from pdsymbolic.dissimilarity.engine import Engine
from pdsymbolic.dissimilarity.matrix import (
    DissimilarityMatrix,
    position_of,
    require_matrix,
    result_dtype,
)
from pdsymbolic.dissimilarity.terms import FittedTerm, fit_terms
from pdsymbolic.runtime.errors import check_count, choose, listed
from pdsymbolic.runtime.frames import require_frame
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import run_tasks, thread_count
from pdsymbolic.table.columns import Column, chosen_columns

_WORTH_THREADS = 5_000


class Dissimilarity(Panel):
    """A way to compare rows, with its scales learnt from `train` and then frozen.

    A new row's distances never depend on the other rows of its batch.

    Parameters
    ----------
    train : DataFrame
        Symbolic or plain columns.
    measure : str, Measure, callable or dict
        A name such as "gowda_diday" or "wasserstein", a `Measure`, a function of two cells, or
        `{column: measure}`. Columns that a dict leaves out get Gowda-Diday.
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
        measure: Any = "gowda_diday",
        *,
        columns: Any = None,
        column_weights: Any = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Any = None,
        missing: str = "rescale",
        dtype: Any = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> None:
        names = chosen_columns(train, columns)
        self.dtype = result_dtype(dtype)
        self._missing = choose("missing", missing, ("rescale", "raise"))
        thread_count(n_jobs)
        self.n_jobs, self.progress = n_jobs, progress
        if q is not None and not (isinstance(q, int | float | np.number) and q >= 1):
            raise ValueError(f"q must be a number from 1 to infinity; got {q!r}")
        self.index = train.index
        self.terms: list[FittedTerm] = fit_terms(
            train, names, measure, params, column_weights, normalize, domain, n_jobs
        )
        self.q = float(q or max(term.measure.default_q for term in self.terms))
        self._check_missing()

    @property
    def columns(self) -> list[Column]:
        """The compared columns, as cells."""
        return [column for term in self.terms for column in term.columns]

    @property
    def measures(self) -> dict[Hashable, str]:
        """The measure of each column."""
        return {column.name: repr(term.measure) for term in self.terms for column in term.columns}

    @property
    def scales(self) -> pd.Series:
        """What each column's dissimilarities are divided by."""
        return pd.Series({c.name: term.scale for term in self.terms for c in term.columns})

    @property
    def is_euclidean(self) -> bool:
        """Whether the measures and `q` are such that rows are points in space."""
        combined = self.q == 2 or len(self.terms) == 1
        return combined and all(term.measure.is_euclidean(term.column) for term in self.terms)

    def __len__(self) -> int:
        return len(self.index)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        table = pd.DataFrame({"measure": pd.Series(self.measures), "scale": self.scales})
        return f"Dissimilarity fitted on {len(self):,} rows, q={self.q:g}", table, ""

    def _check_missing(self) -> None:
        whole = self.terms[0]
        if len(self.terms) == 1 and whole.measure.joint and not whole.column.present.all():
            raise ValueError(
                f"{whole.measure.name!r} compares its columns as a whole, but rows "
                f"{listed(self.index[~whole.column.present])} lack a cell; fill or drop them"
            )
        for column in self.columns if self._missing == "raise" else []:
            if not column.present.all():
                raise ValueError(
                    f"column {column.name!r} is missing in rows "
                    f"{listed(self.index[~column.present])}; fill or drop them, or pass "
                    "missing='rescale'"
                )

    def _with(self, index: pd.Index, columns: list[Column]) -> Dissimilarity:
        other, remaining = copy.copy(self), iter(columns)
        other.index = index
        other.terms = [t.with_columns([next(remaining) for _ in t.columns]) for t in self.terms]
        return other

    def on(self, rows: pd.DataFrame | pd.Series | None) -> Dissimilarity:
        """The same frozen scales, with other rows in place of the training rows."""
        if rows is None:
            return self
        rows = require_frame(rows)
        other = self._with(rows.index, [column.read(rows) for column in self.columns])
        other._check_missing()
        return other

    def take(self, positions: Any) -> Dissimilarity:
        """The same frozen scales, with only some of the rows."""
        return self._with(self.index[positions], [c.take(positions) for c in self.columns])

    def followed_by(self, other: Dissimilarity) -> Dissimilarity:
        """The same frozen scales, with these rows and then those of `other`."""
        pairs = zip(self.columns, other.columns, strict=True)
        index = self.index.to_flat_index().append(other.index.to_flat_index())
        return self._with(index, [own.followed_by(more) for own, more in pairs])

    def engine(self) -> Engine:
        """The rows, prepared for comparing."""
        threads = self.n_jobs if len(self) > _WORTH_THREADS else 1
        prepared = run_tasks(FittedTerm.prepare, self.terms, threads)
        return Engine(prepared, self.q, self.index, self.n_jobs, self.progress)

    def against(self, right: Dissimilarity) -> tuple[Engine, np.ndarray]:
        """An engine whose leading rows are those of `right`, and where in it these rows lie."""
        if right is self:
            return self.engine(), np.arange(len(self))
        return right.followed_by(self).engine(), len(right) + np.arange(len(self))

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
        model = self.on(rows)
        require_matrix(len(model), self.dtype)
        values = model.engine().condensed(self.dtype)
        if self.dtype == np.float32 and values.max(initial=0) == math.inf:
            raise ValueError("dissimilarities overflow float32; normalize them, or use float64")
        return DissimilarityMatrix.trusted(values, model.index, self.measures, self.is_euclidean)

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
        left, right = self.on(a), self.on(b)
        engine, rows = left.against(right)
        values = engine.rectangle(rows, len(right), self.dtype)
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
        left, right = self.on(a), self.on(b)
        if b is None and left._has_rows_of(self):
            left = right
        k = check_count("k", k, len(right) - (left is right), "the rows there are to choose from")
        engine, rows = left.against(right)
        positions, distances = engine.nearest(rows, len(right), k)
        found = {
            "rank": np.tile(np.arange(1, k + 1), len(left)),
            "neighbor": right.index.to_flat_index().take(positions.ravel()).array,
            "distance": distances.ravel().astype(self.dtype, copy=False),
        }
        return pd.DataFrame(found, index=left.index.repeat(k))

    def contributions(self, a: Any, b: Any) -> pd.DataFrame:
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
        table = contribution_table(right.followed_by(left).terms, self.q, left.index, right.index)
        return table.droplevel([0, 1]) if count == 1 else table

    def _has_rows_of(self, other: Dissimilarity) -> bool:
        pairs = zip(self.columns, other.columns, strict=True)
        return self is other or (
            self.index.equals(other.index) and all(a.cells.equals(b.cells) for a, b in pairs)
        )

    def _rows(self, given: Any) -> Dissimilarity:
        if isinstance(given, pd.DataFrame | pd.Series):
            return self.on(given)
        return self.take([position_of(self.index, given)])
