"""Forecasts by the method that did best on each series' own past, at the horizon asked for.

Methods are tried on a few coordinates of each cell. All are linear, so the one that is chosen then
runs on vectors that keep the cells' whole shape.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, check_count, choose
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table import Column, Columns
from pdsymbolic.table.bases import Basis, IntervalBasis, QuantileBasis
from pdsymbolic.time.backtest import METHODS, Backtest, candidates_for
from pdsymbolic.time.clock import Clock, Season
from pdsymbolic.time.smoothing import VectorSeries
from pdsymbolic.time.vectors import MemberVectors, holds_categories, vectors_of

_ROWS_PER_TASK = 8_192
#: So many linear pieces of a quantile function give distances within a few percent.
_PIECES = 16


class Forecaster:
    """The series of a frame, ready to be back-tested and forecast."""

    def __init__(
        self, frame: pd.DataFrame, columns: Columns, season: Season, on: Hashable | None, steps: int
    ) -> None:
        if not len(frame):
            raise ValueError("there are no rows to forecast from")
        self.clock = Clock.read(frame, on)
        self.steps = check_count("steps", steps)
        self.slots = self.clock.slots(self.clock.labels)
        self.candidates = candidates_for(self.clock.periods(season))
        self._table = self.clock.table(frame, columns)

    def backtest(self) -> pd.DataFrame:
        parts = []
        for place, column in enumerate(self._table.columns):
            with about_column(column.name):
                parts.append(_ColumnForecast(self, column).lines().assign(place=place))
        found = pd.concat(parts).sort_values("series", kind="stable")
        keys = self.clock.keys(found.pop("series").to_numpy())
        names = self._table.names.to_flat_index()[found.pop("place")].rename("column")
        levels = [*(values for _, values in keys.items()), names, found.pop("method")]
        return found.set_axis(pd.MultiIndex.from_arrays(levels))

    def forecast(self, method: str) -> tuple[dict[Any, Any], pd.Index, dict[str, str]]:
        """The columns, their index, and a line on the back-test of each."""
        method = choose("method", method, ("auto", *METHODS))
        index = self.clock.following(self.steps)
        later = self.clock.slots(index.get_level_values(self.clock.level)).reshape(-1, self.steps)
        columns = {}
        reports = {}
        for column in self._table.columns:
            with about_column(column.name):
                found = _ColumnForecast(self, column, method, later)
            columns[column.name] = found.cells()
            reports[str(column.name)] = found.report()
        return columns, index, reports


class _ColumnForecast:
    """The back-test of each series that has a cell and, given their slots, its later vectors."""

    def __init__(
        self, source: Forecaster, column: Column, method: str = "auto", later: Any = None
    ) -> None:
        self._source = source
        self._column = column
        self._method = method
        self._slots = later
        self._vectors = MemberVectors(column) if column.content == "set" else vectors_of(column)
        self._basis = _basis_of(column)
        self._unit = 1.0 if self._basis is None else column.unit
        self._present = column.present
        timeline = source.clock.timeline
        longest = int(np.diff(timeline.offsets).max())
        remedy = "forecast from the latest rows, or merge rare categories"
        require_memory(128 * longest * self._vectors.width, f"{longest:,} steps", remedy)

        self._errors = np.full((len(timeline), len(METHODS)), np.nan)
        self._serves = np.zeros(self._errors.shape, bool)
        self._tested = np.zeros(len(timeline), np.int64)
        self._chosen = np.full(len(timeline), -1)
        if later is not None:
            self._later = np.zeros((*later.shape, self._vectors.width))
        run_tasks(self._work, timeline.batches(_ROWS_PER_TASK))

    def _work(self, batch: slice) -> None:
        source = self._source
        span = source.clock.timeline.rows_of(batch)
        rows = span.start + np.flatnonzero(self._present[span])
        if not len(rows):
            return
        kept, lengths = np.unique(source.clock.series[rows], return_counts=True)
        if self._basis is None:
            points = self._vectors.encode(rows)
        else:
            points = self._basis.matrix(self._column.take(rows), self._unit)
        series = VectorSeries(ragged.offsets_of(lengths), source.slots[rows], points)
        tested = Backtest(series, source.candidates, source.steps)
        self._errors[kept] = tested.errors * self._unit
        self._serves[kept] = tested.best >= 0
        self._tested[kept] = tested.tested
        self._chosen[kept] = (
            tested.chosen if self._method == "auto" else METHODS.index(self._method)
        )
        if not self._serves[kept, self._chosen[kept]].all():
            raise ValueError(
                "a seasonal forecast needs more than two whole seasons; give their length "
                "with season=, or a longer history"
            )
        if self._slots is not None:
            if self._basis is not None:
                series = series._replace(values=self._vectors.encode(rows))
            later = tested.forecast(series, self._chosen[kept], self._slots[kept])
            self._later[kept] = self._repaired(later, series)

    def _repaired(self, later: np.ndarray, history: VectorSeries) -> np.ndarray:
        """Extrapolated vectors made valid: rising, and of one sign if all their history is."""
        if self._basis is None:
            return later.clip(0)
        zero = -self._vectors.origin
        lowest = np.minimum.reduceat(history.values[:, 0], history.offsets[:-1])[:, None, None]
        highest = np.maximum.reduceat(history.values[:, -1], history.offsets[:-1])[:, None, None]
        floors = np.where(lowest >= zero, zero, -np.inf)
        return np.sort(later).clip(floors, np.where(highest <= zero, zero, np.inf))

    def cells(self) -> Any:
        known = (self._chosen >= 0).repeat(self._source.steps)
        later = self._later.reshape(len(known), self._vectors.width)
        return self._vectors.finished(self._vectors.decode(later, known))

    def lines(self) -> pd.DataFrame:
        """A line for each series and each method that can serve it."""
        series, methods = np.nonzero(self._serves)
        errors = self._errors[series, methods]
        of_last = self._errors[series, 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            relative = np.where(errors == of_last, 1.0, errors / of_last)
        fields = {
            "series": series,
            "method": pd.Index(METHODS)[methods],
            "error": errors,
            "relative": relative,
            "steps": self._tested[series],
            "chosen": methods == self._chosen[series],
        }
        return pd.DataFrame(fields)

    def report(self) -> str:
        if not len(series := np.flatnonzero(self._tested)):
            return "too few cells for a back-test"
        counts = pd.Index(METHODS)[self._chosen[self._chosen >= 0]].value_counts()
        names = ", ".join(f"{name} in {count:,} series" for name, count in counts.items())
        error, of_last = (
            np.average(self._errors[series, methods], weights=self._tested[series])
            for methods in (self._chosen[series], 0)
        )
        return (
            f"{names if len(counts) > 1 else counts.index[0]}: mean error {error:.3g} over "
            f"{self._tested.sum():,} steps, against {of_last:.3g} for same as last time"
        )


def _basis_of(column: Column) -> Basis | None:
    """Coordinates at Wasserstein distances. Categories need none, since their shares serve."""
    if holds_categories(column):
        return None
    if column.kind == "histogram":
        return QuantileBasis(column, _PIECES)
    return IntervalBasis(0.0) if column.plain else IntervalBasis()
