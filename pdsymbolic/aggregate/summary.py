"""The states of all outputs, fed together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.design import UnitDesign, Units, WeightDesign, with_design_effect
from pdsymbolic.aggregate.event_times import source_of
from pdsymbolic.aggregate.plan import Output, Plan
from pdsymbolic.aggregate.recipes import records_behind, table_of
from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.specs import PLAIN_KINDS
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.simple import Extremes
from pdsymbolic.aggregate.states.tallies import RecordCounts, tally_of
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.runtime.threads import run_tasks

_GROUPS_WORTH_THREADS = 10_000


class Summary:
    """Each state takes its records in order on one thread, so threads never change a sum."""

    grouped = True

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        weighted = plan.weights is not None
        self.sources = plan.sources
        self._states = [output.new_state() for output in plan.outputs]
        self._designs = list(map(self._design_of, plan.outputs, self._states))
        self._gaps = [RecordCounts(weighted) for _ in plan.outputs]
        # Without weights, a state that counts its values spares a pass for the groups' totals.
        counting = (k for k, state in enumerate(self._states) if state.counts_values)
        self._counting = None if weighted else next(counting, None)
        self._totals = RecordCounts(weighted)

    def _design_of(self, output: Output, state: State) -> Any:
        """What finds the output's design effect, if it may have one beyond Kish's."""
        plan = self._plan
        if output.pools or output.spec.kind in PLAIN_KINDS:
            return None
        if plan.sampling_unit is not None:
            return UnitDesign(state)
        if plan.weights is None:
            return None
        if state.tabulates:
            return WeightDesign(state, output.new_state())
        return UnitDesign(state) if output.needs_whole_groups else None

    def _units(self, frame: pd.DataFrame, records: Records) -> Units | None:
        if not any(isinstance(design, UnitDesign) for design in self._designs):
            return None
        name = self._plan.sampling_unit
        with about_column(name):
            return Units.of(None if name is None else one_column(frame, name), records)

    def _named(self, work: Callable[[int], Any], position: int) -> Any:
        with about_column(self.sources[position]):
            return work(position)

    def add(self, frame: pd.DataFrame, records: Records) -> None:
        columns = [frame[source] for source in self.sources[: len(self._states)]]
        units = self._units(frame, records)

        def add_column(k: int) -> None:
            gaps = self._gaps[k].rows(records.group_count)
            if design := self._designs[k]:
                design.add(columns[k], records, gaps, units)
            else:
                self._states[k].add(columns[k], records, gaps)

        def take(k: int) -> None:
            if k < len(columns):
                self._named(add_column, k)
            else:
                self._totals.add(records)

        run_tasks(take, range(len(columns) + (self._counting is None)), records.n_jobs)

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        self._totals.merge(other._totals, groups, count)
        for k, gaps in enumerate(self._gaps):
            gaps.merge(other._gaps[k], groups, count)
            self._named(lambda k: self._states[k].merge(other._states[k], groups, count), k)
            if design := self._designs[k]:
                design.merge(other._designs[k], groups, count)

    def _group_totals(self, count: int) -> list[np.ndarray]:
        if (k := self._counting) is None:
            return self._totals.vectors(count)
        return [self._states[k].value_counts(count) + self._gaps[k].rows(count)[:, 0]]

    def finish(self, index: pd.Index, cutoffs: pd.DatetimeIndex | None = None) -> pd.DataFrame:
        outputs = [replace(out, source=source_of(out.source)) for out in self._plan.outputs]
        plan = replace(self._plan, outputs=tuple(outputs))
        count = len(index)
        totals = self._group_totals(count)
        tallies = {}

        def finish_column(k: int) -> Any:
            output, state = plan.outputs[k], self._states[k]
            if output.pools:
                tally = state.own_tally(count)
            else:
                tally = tally_of(totals, self._gaps[k].vectors(count))
                if output.spec.kind == "gaps":  # a record that ends no gap lacks no value
                    tally = tally._replace(missing=np.zeros(count))
                if design := self._designs[k]:
                    tally = with_design_effect(tally, design.moments(count))
            if isinstance(state, Extremes) and output.spec.kind in ("recency", "tenure"):
                column: Any = state.days_until(cutoffs, count)
            else:
                column = state.finish(tally or Tally.unknown(count))
            if isinstance(column, SymbolicArray):
                column = column.with_tally(tally)
            if plan.min_count and output.spec.kind not in ("count", "missing_share"):
                column = _without_small(column, tally, plan.min_count)
            tallies[output.name] = tally
            return column

        threads = None if count > _GROUPS_WORTH_THREADS else 1
        built = run_tasks(
            lambda k: self._named(finish_column, k), range(len(self._states)), threads
        )
        columns = dict(zip((output.name for output in plan.outputs), built, strict=True))
        if plan.size is not None:
            weight = records_behind(plan, tallies)
            if weight is None:
                weight = totals[plan.weights is not None]
            whole = plan.whole_sizes and np.allclose(weight, weight.round(), rtol=1e-12, atol=0)
            columns[plan.size] = weight.round().astype(np.int64) if whole else weight.copy()
        return table_of(plan, columns, tallies, index)


def _without_small(column: Any, tally: Tally | None, least: int) -> Any:
    """The column, missing where it has too few records. Cells keep their counts."""
    if tally is None or np.isnan(tally.count).any():
        raise ValueError(
            "min_count= needs to know the records behind each cell; "
            "give their numbers with sym.with_counts(count=...)"
        )
    rows = np.where(tally.count < least, -1, np.arange(len(column)))
    kept = pd.api.extensions.take(column, rows, allow_fill=True)
    return kept.with_tally(tally) if isinstance(kept, SymbolicArray) else kept
