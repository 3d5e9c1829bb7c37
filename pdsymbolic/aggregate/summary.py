"""The states of all outputs, fed together."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.plan import Plan
from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.states import Sizes, State
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.threads import run_tasks

_GROUPS_WORTH_THREADS = 10_000


class Summary:
    """Each state takes its records in order on one thread, so threads never change a sum."""

    grouped = True

    def __init__(self, plan: Plan) -> None:
        self.sources = [output.source for output in plan.outputs]
        self._names = [output.name for output in plan.outputs]
        self._states: list[State] = [output.new_state() for output in plan.outputs]
        if plan.size is not None:
            self._names.append(plan.size)
            self._states.append(Sizes(plan.whole_sizes))

    def _each(self, work: Callable[[int], Any], n_jobs: int | None) -> list[Any]:
        labels: list[Hashable] = [*self.sources, None]

        def named(position: int) -> Any:
            with about_column(labels[position]):
                return work(position)

        return run_tasks(named, range(len(self._states)), n_jobs)

    def add(self, frame: pd.DataFrame, records: Records) -> None:
        columns = [*(frame[source] for source in self.sources), None]
        self._each(lambda k: self._states[k].add(columns[k], records), records.n_jobs)

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        self._each(lambda k: self._states[k].merge(other._states[k], groups, count), 1)

    def finish(self, index: pd.Index) -> pd.DataFrame:
        threads = None if len(index) > _GROUPS_WORTH_THREADS else 1
        columns = self._each(lambda k: self._states[k].finish(len(index)), threads)
        return pd.DataFrame(dict(zip(self._names, columns, strict=True)), index=index, copy=False)
