"""A dissimilarity whose scales are frozen on training rows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.balance import balanced, variance_of
from pdsymbolic.dissimilarity.engine import Engine
from pdsymbolic.dissimilarity.matrix import Matrix, require_matrix, result_dtype
from pdsymbolic.dissimilarity.measures import SmoothHellinger
from pdsymbolic.dissimilarity.terms import Term, column_measures, fit_terms, read_column_weights
from pdsymbolic.runtime.errors import choose, listed
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table import Column, Columns, Table, Weights
from pdsymbolic.table.bases import Basis
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.roles import Purpose, assign_roles
from pdsymbolic.table.table import column_names

_WORTH_THREADS = 5_000


@dataclass(frozen=True, eq=False)
class Model:
    """A table, and the frozen terms that compare its rows. `Dissimilarity` is its public face."""

    table: Table
    terms: list[Term]
    q: float
    missing: str
    dtype: np.dtype
    progress: bool | None
    #: The frame's other columns, each with the reason why it is not compared.
    left_out: dict[Hashable, str]
    #: Those of them that may describe a result.
    describing: list[Hashable]
    #: Whether this is the default space, which refuses no pattern of missing cells.
    is_default: bool

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        measure: Any,
        *,
        columns: Columns = None,
        weights: Weights = None,
        column_weights: Any = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Any = None,
        missing: str = "rescale",
        dtype: Any = "float64",
        progress: bool | None = None,
        purpose: Purpose = "inspect",
        **params: Any,
    ) -> Model:
        """Read a frame, and learn the scales from its rows of positive weight, all alike.

        A `measure` of None gives the default space: smooth Hellinger on the columns that shape.
        Under that measure by name, `purpose` says which columns are taken. Others take all.
        """
        default = measure is None
        if default:
            measure = SmoothHellinger.name
            purpose = "shape"
        names = column_names(frame, columns, weights)
        dtype = result_dtype(dtype)
        missing = choose("missing", missing, ("rescale", "raise"))
        if q is not None and not (isinstance(q, int | float | np.number) and q >= 1):
            raise ValueError(f"q must be a number from 1 to infinity; got {q!r}")
        measures = column_measures(frame, names, measure, params)
        by_name = read_column_weights(frame, names, column_weights)
        labels = {name for name in names if measures[name].reads_labels}
        names = [name for name in names if by_name[name]]
        table = Table.read(frame, names, weights, domain=domain, as_labels=labels)
        named = names if columns is not None else _named(measures, column_weights)
        table, describing, left_out = assign_roles(table, purpose, named)
        terms = fit_terms(counted := table.counted, measures, by_name, normalize)
        if normalize is True and (named or purpose != "shape"):
            terms = balanced(terms, supervised=purpose == "use")
        q = float(q or max(term.measure.default_q for term in terms))
        model = cls(counted, terms, q, missing, dtype, progress, left_out, describing, default)
        return model.on(table)._checked()

    @property
    def index(self) -> pd.Index:
        return self.table.index

    @property
    def columns(self) -> list[Column]:
        return [column for term in self.terms for column in term.columns]

    @property
    def measures(self) -> dict[Hashable, str]:
        """The measure of each column."""
        return {column.name: repr(term.measure) for term in self.terms for column in term.columns}

    @property
    def is_euclidean(self) -> bool:
        """Whether rows are points in space. With missing cells, pairs use different columns."""
        return self.has_euclidean_measures and bool(self.table.present.all())

    @property
    def has_euclidean_measures(self) -> bool:
        combined = self.q == 2 or len(self.terms) == 1
        return combined and all(term.measure.is_euclidean(term.column) for term in self.terms)

    def __len__(self) -> int:
        return len(self.index)

    def _checked(self) -> Model:
        whole = self.terms[0]
        if len(self.terms) == 1 and whole.measure.joint and not whole.column.present.all():
            raise ValueError(
                f"{whole.measure.name!r} compares its columns as a whole, but rows "
                f"{listed(self.index[~whole.column.present])} lack a cell; fill or drop them"
            )
        for column in self.columns if self.missing == "raise" else []:
            if not column.present.all():
                raise ValueError(
                    f"column {column.name!r} is missing in rows "
                    f"{listed(self.index[~column.present])}; fill or drop them, or pass "
                    "missing='rescale'"
                )
        return self

    def on(self, table: Table) -> Model:
        """The same frozen terms, on other rows of the same columns."""
        by_name = {column.name: column for column in table.columns}
        return replace(self, table=table, terms=[term.on(by_name) for term in self.terms])

    def place(self, new: pd.DataFrame | pd.Series | None) -> Model:
        """`on` the rows of a frame, if one is given."""
        return self if new is None else self.on(self.table.place(new))._checked()

    def take(self, rows: Any) -> Model:
        return self.on(self.table.take(rows))

    @property
    def counted(self) -> Model:
        return self.on(self.table.counted)

    def engine(self, known: Model | None = None) -> Engine:
        """The rows, prepared for comparing.

        In the default space, two with no column in common are as far apart as two `known` rows
        usually are. By default those are these rows.
        """
        threads = None if len(self) > _WORTH_THREADS else 1
        prepared = run_tasks(Term.prepare, self.terms, threads)
        unknown = None
        if self.is_default and not any(term.present.all() for term in prepared):
            terms = (self if known is None else known).terms
            gaps = [math.sqrt(2 * variance_of(term)) * term.inverse_scale for term in terms]
            factors = np.array([term.weight for term in terms]) ** (1 / self.q)
            unknown = float(np.linalg.norm(factors * gaps, self.q))
        return Engine(prepared, self.q, self.index, self.progress, unknown)

    def against(self, right: Model) -> tuple[Engine, np.ndarray]:
        """An engine whose leading rows are those of `right`, and where in it these rows lie."""
        if right is self:
            return self.engine(), np.arange(len(self))
        both = self.on(right.table.followed_by(self.table))
        return both.engine(right), len(right) + np.arange(len(self))

    def condensed(self) -> np.ndarray:
        """A new, writable vector of all pairs."""
        require_matrix(len(self), self.dtype)
        values = self.engine().condensed(self.dtype)
        if self.dtype == np.float32 and values.max(initial=0) == math.inf:
            raise ValueError("dissimilarities overflow float32; normalize them, or use float64")
        return values

    def pairwise(self) -> Matrix:
        euclidean = self.is_euclidean, self.has_euclidean_measures
        return Matrix(self.condensed(), self.index, self.measures, *euclidean, _model=self)

    def coordinates(self, pieces: int | None = None) -> Coordinates | None:
        """The rows as points at these distances, if every measure has a basis and `q` is 2."""
        if self.q != 2 or any(term.measure.joint for term in self.terms):
            return None
        bases = [t.measure.basis(t.column, t.constants, pieces) for t in self.counted.terms]
        if None in bases:
            return None
        units = [term.scale / math.sqrt(term.weight) for term in self.terms]
        return Coordinates(self.table, cast("list[Basis]", bases), units)


def _named(measures: dict[Hashable, Any], column_weights: Any) -> list[Hashable]:
    """The columns that the user chose by giving them a weight, or a measure that takes all."""
    weighted = column_weights.keys() if isinstance(column_weights, Mapping | pd.Series) else ()
    return [
        name
        for name, measure in measures.items()
        if name in weighted or not isinstance(measure, SmoothHellinger)
    ]
