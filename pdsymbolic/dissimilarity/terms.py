"""Give each column its measure, weight and scale."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.engine import Engine, Prepared
from pdsymbolic.dissimilarity.measures.base import Measure, make_measure
from pdsymbolic.runtime.errors import about_column, choose, listed, require_columns
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table import Table
from pdsymbolic.table.columns import Column, ColumnGroup

ColumnWeights: TypeAlias = "Mapping[Any, float] | Sequence[float] | np.ndarray | pd.Series | None"

_WORTH_THREADS = 20_000


@dataclass(frozen=True)
class Term:
    """One column, or the columns of a joint measure, with all that was learnt from them."""

    column: Any
    measure: Measure
    weight: float
    constants: Any
    scale: float = 1.0

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.column.columns if self.measure.joint else (self.column,)

    @property
    def inverse_scale(self) -> float:
        """A column that never varied has no scale, and adds nothing."""
        return 1 / self.scale if self.scale else 0.0

    def on(self, by_name: Mapping[Hashable, Column]) -> Term:
        """The same frozen term, with the cells of other rows."""
        columns = [by_name[column.name] for column in self.columns]
        return replace(
            self, column=ColumnGroup(tuple(columns)) if self.measure.joint else columns[0]
        )

    def prepare(self) -> Prepared:
        with about_column(self.column.name):
            comparison = self.measure.compare(self.column, self.constants)
        return Prepared(comparison, self.column.present, self.weight, self.inverse_scale)


def fit_terms(
    table: Table, measures: Mapping[Any, Measure], weights: Mapping[Any, float], normalize: Any
) -> list[Term]:
    """A term for each column, or for all those of a joint measure."""
    if not isinstance(normalize, bool | np.bool_):
        normalize = choose("normalize", normalize, ("range", "dispersion", "join"))
    groups: dict[Any, list[Column]] = {}
    for column in table.columns:
        measure = measures[column.name]
        _check_kind(measure, column)
        groups.setdefault(id(measure) if measure.joint else (column.name,), []).append(column)

    def fit(columns: list[Column]) -> Term:
        names = [column.name for column in columns]
        measure = measures[names[0]]
        if len({weights[name] for name in names}) > 1:
            raise ValueError(
                f"{measure.name!r} compares {listed(names)} as a whole; give them one column weight"
            )
        whole = ColumnGroup(tuple(columns)) if measure.joint else columns[0]
        with about_column(whole.name):
            return _fit(whole, measure, weights[names[0]], normalize)

    return run_tasks(fit, list(groups.values()), None if len(table) > _WORTH_THREADS else 1)


def column_measures(
    frame: pd.DataFrame, names: Sequence[Hashable], measure: Any, params: Mapping[str, Any]
) -> dict[Hashable, Measure]:
    if isinstance(measure, Mapping):
        require_columns(measure, frame.columns, "measure=")
    made: dict[Any, Measure] = {}  # one object for each mention, so that joint columns meet
    measures, unused = {}, set(params)
    for name in names:
        given = measure.get(name, "gowda_diday") if isinstance(measure, Mapping) else measure
        key = given.lower().replace("-", "_") if isinstance(given, str) else id(given)
        if key not in made:
            made[key], taken = make_measure(given, params)
            unused -= taken
        measures[name] = made[key]
    if unused:
        raise TypeError(
            f"{listed(sorted(unused))} is not an option here, nor of the measure "
            f"{listed(dict.fromkeys(m.name for m in made.values()))}; check its spelling"
        )
    return measures


def read_column_weights(
    frame: pd.DataFrame, names: Sequence[Hashable], given: Any
) -> dict[Hashable, float]:
    if given is None:
        given = {}
    if isinstance(given, Mapping | pd.Series):
        require_columns(given.keys(), frame.columns, "column_weights=")
        given = [given.get(name, 1.0) for name in names]
    weights = np.asarray(given, np.float64)
    if weights.shape != (len(names),):
        raise ValueError(f"column_weights needs a dict, or one weight for each of {listed(names)}")
    if not ((weights >= 0) & (weights < np.inf)).all() or not weights.any():
        raise ValueError("column_weights must be finite, 0 or more, and not all 0")
    return dict(zip(names, weights.tolist(), strict=True))


def _check_kind(measure: Measure, column: Column) -> None:
    if column.kind not in measure.kinds and column.content not in measure.kinds:
        raise ValueError(
            f"{measure.name!r} is not defined for {column.content} column {column.name!r}; "
            "give it another measure, or leave it out with columns="
        )


def _fit(column: Any, measure: Measure, weight: float, normalize: Any) -> Term:
    scale = normalize if isinstance(normalize, str) else normalize and measure.usual_scale(column)
    if scale == "join" and not measure.has_join:
        raise ValueError(
            f"normalize='join' is not defined for {measure.name!r}; use True or 'dispersion'"
        )
    learnt = measure.learn(column, scale or None)
    term = Term(column, measure, weight, learnt.constants)
    if scale == "dispersion":
        quick = measure.dispersion(column)
        return replace(term, scale=_dispersion(term) if quick is None else quick)
    return replace(term, scale=float(learnt.range)) if scale == "range" else term


def _dispersion(term: Term) -> float:
    """The root of half the mean squared dissimilarity over all ordered pairs of present cells."""
    prepared = replace(term, column=term.column.take(term.column.present), weight=1.0).prepare()
    unit, size = prepared.comparison.unit, len(prepared.present)
    engine = Engine(
        [prepared._replace(inverse_scale=1 / unit)], 1, pd.RangeIndex(size), progress=None
    )
    sums = np.zeros(size)

    def consume(rows: slice, start: int, stop: int, tile: np.ndarray) -> None:
        values = tile[:, : stop - start]
        sums[rows] += np.einsum("ij,ij->i", values, values)

    engine.each_tile(np.arange(size), size, consume, whole_rows=True)
    return unit * math.sqrt(sums.sum() / 2) / max(size, 1)
