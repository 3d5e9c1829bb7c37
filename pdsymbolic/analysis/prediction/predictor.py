"""What the classifier and the kernel regression share: rows, fitting, and importance."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import require_rows
from pdsymbolic.analysis.features import read_features
from pdsymbolic.analysis.prediction.importance import shuffling_losses
from pdsymbolic.analysis.prediction.ridge import Examples
from pdsymbolic.analysis.prediction.stack import Stack
from pdsymbolic.analysis.prediction.views import Points, Views
from pdsymbolic.arrays import SymbolicArray, interval_array
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.runtime.errors import listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import run_tasks, spans, using_threads
from pdsymbolic.stats.samples import content_order
from pdsymbolic.table import Columns, Table, Weights
from pdsymbolic.table.align import one_per_row
from pdsymbolic.table.roles import left_out_note
from pdsymbolic.table.weights import names_a_column

#: Up to so many rows, the ridge regressions are exact. Their time grows with the cube.
_MOST_EXACT = 2_000
#: Beyond that, so many rows are the basis of the fit, and so many judge it.
_LANDMARKS = 500
_JUDGED = 10_000
#: Importance is judged on so many rows: its time grows with their square, for each column.
_SHUFFLED = 1_000
_ROWS_PER_BLOCK = 4_096


class Predictor(Panel):
    """A subclass turns its target into outputs and strata, and the scores into predictions."""

    _columns_option: ClassVar[str] = "columns="

    def __init__(
        self, frame: pd.DataFrame, target: Any, columns: Columns, weights: Weights, n_jobs: Any
    ) -> None:
        self._n_jobs = n_jobs
        with using_threads(n_jobs):
            table, values = self._read(frame, target, columns, weights)
            numbers, strata = self._encode(values)
            weights = np.ones(len(table)) if table.shares is None else table.shares * len(table)
            order = _shuffled(table, numbers, weights)
            order = order[np.argsort(strata[order], kind="stable")]
            self._table = table.take(order)
            self._numbers = numbers[order]
            self._strata = strata[order]
            self._weights = weights[order]
            self._fit()

    def _read(
        self, frame: pd.DataFrame, target: Any, columns: Columns, weights: Weights
    ) -> tuple[Table, pd.Series]:
        """The rows that have a target and a weight."""
        require_rows(frame)
        if named := names_a_column(target, frame):
            require_columns([target], frame.columns, "target=")
        values = one_column(frame, target) if named else one_per_row(target, frame.index, "target=")
        self.target: Hashable = "target" if values.name is None else values.name
        table, self.left_out = read_features(frame, columns, weights, [values.name])
        if named and target in list(table.names):
            raise ValueError(
                f"the target {target!r} cannot predict itself; take it out of "
                f"{self._columns_option}"
            )
        usable = values.notna().to_numpy() & (True if table.weights is None else table.weights > 0)
        self.n_rows = int(usable.sum())
        if self.n_rows < 2:
            raise ValueError(
                f"target {self.target!r} has a value and a weight in {self.n_rows} of the rows; "
                "give at least two"
            )
        return table.take(usable), _plain_target(values[usable].rename(self.target))

    def _encode(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """A number for each row's target, and strata from 0 that a sample should all cover."""
        raise NotImplementedError

    def _outputs(self, numbers: np.ndarray) -> np.ndarray:
        """Rows by what the stack should predict, centred."""
        raise NotImplementedError

    def _fit(self) -> None:
        table = self._table
        self._judged, expansions = _even_sample(self._strata, _JUDGED)
        self._judged_weights = self._weights[self._judged] * expansions
        self._views = Views(table.take(self._judged))
        examples = self._examples(self._judged, self._views.points)
        if self.n_rows <= _MOST_EXACT:
            self._stack = Stack(examples)
            return
        landmarks = examples.points.take(_even_sample(self._strata[self._judged], _LANDMARKS)[0])
        runs = (slice(*span) for span in spans(len(table), _ROWS_PER_BLOCK))
        blocks = (self._examples(rows, self._views.of(table.take(rows))) for rows in runs)
        self._stack = Stack(examples, expansions, landmarks, blocks)

    def _examples(self, rows: Any, points: Points) -> Examples:
        return Examples(points, self._outputs(self._numbers[rows]), self._weights[rows])

    def _scores(self, new: pd.DataFrame | pd.Series) -> tuple[Table, np.ndarray]:
        def score(span: tuple[int, int]) -> np.ndarray:
            return self._stack.predict(self._views.of(table.take(slice(*span))))

        with using_threads(self._n_jobs):
            table = self._table.place(new)
            blocks = spans(len(table), _ROWS_PER_BLOCK) or [(0, 0)]
            return table, np.vstack(run_tasks(score, blocks))

    @cached_property
    def importance(self) -> pd.Series:
        """Each column's share of what is lost on held-out rows when one column is shuffled.

        It sums to 1, or to 0 if no column helps. Columns that repeat each other share their part.
        """
        rows, expansions = _even_sample(self._strata, _SHUFFLED)
        with using_threads(self._n_jobs):
            examples = self._examples(rows, self._views.of(self._table.take(rows)))
            examples = examples._replace(weights=examples.weights * expansions / expansions.mean())
            losses = shuffling_losses(examples, self._views.offsets).clip(0)
        shares = pd.Series(losses / (losses.sum() or 1.0), self._table.names, name="importance")
        return shares.sort_values(ascending=False, kind="stable")

    def _note(self) -> str:
        return left_out_note(self.left_out).replace("pass columns=", f"pass {self._columns_option}")


def _plain_target(values: pd.Series) -> pd.Series:
    """A target that was aggregated with the records has cells of one value each."""
    if not isinstance(cells := infer_cells(values), SymbolicArray):
        return values
    if cells.is_numeric:
        lower, upper = cells.cell_bounds()
        single = np.asarray(lower == upper)
    else:
        single = np.diff(cells.offsets) == 1
    if not single.all():
        raise ValueError(
            f"target {values.name!r} holds more than one value in rows "
            f"{listed(values.index[~single])}; give each row one, as with .sym.mode()"
        )
    plain = lower if cells.is_numeric else cells.categories[cells.codes]
    return pd.Series(plain, values.index, name=values.name)


def _shuffled(table: Table, *numbers: np.ndarray) -> np.ndarray:
    """A random order that follows from the rows' content, so that samples are blind to theirs."""
    contents = [
        _rounded(column.cells.numbers()[0]) if column.plain and column.is_numeric else column.cells
        for column in table.columns
    ]
    order = content_order([*contents, *map(_rounded, numbers)])
    return np.random.default_rng(0).permutation(order)  # equal rows must not stay together


def _rounded(numbers: np.ndarray) -> SymbolicArray:
    """As cells, without the last 28 bits: those of a sum follow the order of its records."""
    bits = np.array(numbers, np.float64).view(np.int64)
    rounded = ((bits + 2**27) >> 28 << 28).view(np.float64)
    return interval_array(rounded, rounded)


def _even_sample(strata: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """As many rows of each of the sorted strata as `size` allows, and how many each stands for."""
    places_within = np.arange(len(strata)) - np.searchsorted(strata, strata)
    rows = np.sort(np.argsort(places_within, kind="stable")[:size])
    sampled = strata[rows]
    return rows, np.bincount(strata)[sampled] / np.bincount(sampled)[sampled]
