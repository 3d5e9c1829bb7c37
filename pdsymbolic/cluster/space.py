"""The weighted rows to cluster: a frame with its measure, or a matrix alone."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Matrix, Model
from pdsymbolic.dissimilarity.axes import canonical_order
from pdsymbolic.dissimilarity.condensed import gather_into
from pdsymbolic.dissimilarity.engine import Consumer
from pdsymbolic.runtime.errors import check_count, listed
from pdsymbolic.runtime.lanes import LANES, padded
from pdsymbolic.runtime.threads import run_tasks, spans, using_threads
from pdsymbolic.table.table import column_names
from pdsymbolic.table.weights import counted_rows, read_weights

_VALUES_PER_BAND = 1 << 20

Method = TypeVar("Method", bound=Callable[..., Any])


def threaded(method: Method) -> Method:
    """Run a method of a result under the `n_jobs` that the result was made with."""

    @functools.wraps(method)
    def run(self: Any, *args: Any, **options: Any) -> Any:
        with using_threads(self._space.n_jobs):
            return method(self, *args, **options)

    return cast("Method", run)


class Recipe(NamedTuple):
    """`make(space, method, **options)` prepares rows for clustering as these were."""

    make: Any
    method: str
    options: dict[str, Any]
    #: Whether the method works from the dissimilarities of all pairs, and needs no cells.
    needs_pairs: bool


@dataclass(frozen=True, eq=False)
class Space:
    """`source` is a Model on `frame`, or a Matrix with no frame.

    The frame has the model's columns, and then those that only describe the rows.

    Methods see only rows of positive weight. If there are others, `whole` has all the rows.
    `weights` are in multiples of `weight_unit`, a power of four that keeps their products in range.
    """

    source: Any
    frame: Any
    weights: np.ndarray
    weight_unit: float = 1.0
    n_jobs: int | None = None
    whole: Space | None = None
    #: The user's own weights, if there are any. `reweighted` leaves them alone.
    given_weights: np.ndarray | None = None
    #: The `Recipe`, once a method is chosen.
    recipe: Any = None
    #: If `without_blank_rows` dropped any: for each row of the user's frame, whether it stayed.
    kept: pd.Series | None = None

    @classmethod
    def of(
        cls, data: Any, default_measure: str | None, n_jobs: int | None, **options: Any
    ) -> Space:
        if not len(data):
            raise ValueError("there are no rows to cluster")
        source: Any
        if isinstance(data, Matrix):
            source, frame, weights = data, None, read_weights(options.get("weights"), data.index)
        else:
            measure = options.pop("measure", None) or default_measure
            if isinstance(measure, Mapping):
                names = column_names(data, options.get("columns"), options.get("weights"))
                measure = {**dict.fromkeys(names, default_measure or "smooth_hellinger"), **measure}
            source = model = Model.fit(data, measure, **options)
            if not model.table.present.any():
                raise ValueError(
                    f"every cell of {listed(model.measures)} is missing; cluster other columns"
                )
            shown = [*model.measures, *model.describing]
            frame = data[shown].copy()
            weights = model.table.weights
        given, weights = weights, np.ones(len(data)) if weights is None else weights
        unit = math.ldexp(1.0, (math.frexp(weights.max())[1] - 1) // 2 * 2)
        space = cls(source, frame, weights / unit, unit, n_jobs, None, given)
        return space._counted()

    def _counted(self) -> Space:
        rows = counted_rows(self.weights)
        return self if rows is None else replace(self.take(rows), whole=self)

    def without_blank_rows(self) -> Space:
        """Without the rows that have no cell, unless no counted row has one."""
        whole = self.whole or self
        kept = whole.source.table.present.any(axis=1)
        if kept.all() or not whole.weights[kept].any():
            return self
        rest = whole.take(np.flatnonzero(kept))._counted()
        return replace(rest, kept=pd.Series(kept, whole.index))

    def reweighted(self, factors: np.ndarray) -> Space:
        """With each counted row's weight multiplied by a positive factor."""
        weights, whole = self.weights * factors, self.whole
        if whole is not None:
            spread = np.zeros(len(whole))
            spread[whole.weights > 0] = weights
            whole = replace(whole, weights=spread)
        return replace(self, weights=weights, whole=whole)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def index(self) -> pd.Index:
        return self.source.index

    @property
    def left_out(self) -> dict[Hashable, str]:
        return {} if self.frame is None else self.source.left_out

    def model(self, purpose: str) -> Model:
        if self.frame is None:
            raise ValueError(f"{purpose} needs the cells, which a matrix lacks; start from df.sym")
        return self.source

    def matrix(self) -> Matrix:
        """The given matrix, or a new one."""
        return self.source if self.frame is None else self.source.pairwise()

    def canonical_order(self) -> np.ndarray:
        """The rows in an order that their cells decide; for a matrix, in a fixed random one."""
        if self.frame is None:
            return np.random.default_rng(0).permutation(len(self))
        return canonical_order(self.source.table)

    def take(self, rows: np.ndarray) -> Space:
        source = self.source._take(rows) if self.frame is None else self.source.take(rows)
        frame = None if self.frame is None else self.frame.take(rows)
        given = None if self.given_weights is None else self.given_weights[rows]
        return Space(source, frame, self.weights[rows], self.weight_unit, self.n_jobs, None, given)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The dissimilarities between two lists of positions."""
        if self.frame is None:
            return self.source.block(rows, columns)
        return self.distances_from(self.source.take(rows), columns)(slice(None))

    def distances_from(self, new: Any, rows: Any = slice(None)) -> Callable[[slice], np.ndarray]:
        """From any run of the `new` rows to some of these. Of a matrix, `new` lie in `whole`."""
        if self.whole is not None and self.frame is None:
            matrix, places = self.whole.source, np.flatnonzero(self.whole.weights)[rows]
            return lambda run: matrix.block(new[run], places)
        engine, places = new.against(some := self.source.take(rows))
        return lambda run: engine.rectangle(places[run], len(some))

    def each_tile(self, consume: Consumer) -> None:
        """Pass `consume` the tiles of the upper triangle, a band's in turn on one thread."""
        rows = np.arange(len(self))
        if self.frame is not None:
            self.source.engine().each_tile(rows, len(rows), consume, triangle=True, whole_rows=True)
            return

        def band(span: tuple[int, int]) -> None:
            start = span[0] // LANES * LANES
            columns = np.resize(rows[start:], padded(len(rows) - start))  # whole lanes wide
            tile = np.empty((span[1] - span[0], len(columns)))
            gather_into(self.source.condensed(), len(rows), rows[slice(*span)], columns, tile)
            consume(slice(*span), start, len(rows), tile)

        run_tasks(band, spans(len(rows), max(1, _VALUES_PER_BAND // len(rows))))

    def distinct_rows(self, enough: int) -> int:
        """How many rows differ, counting no further than needed to reach `enough`."""
        if self.frame is None:
            return self._distinct_in_matrix(enough)
        for rows in slice(20 * enough), slice(None):
            prints = [column.cells[rows].fingerprints() for column in self.source.columns]
            mixed = np.nan_to_num(prints).view(np.float64).astype(np.uint64)
            mixed *= (2 * np.arange(len(prints), dtype=np.uint64)[:, None] + 1) ** 7
            count = len(pd.unique(mixed.sum(axis=0).reshape(-1, 2)[:, 0]))
            if count >= enough:
                break
        return count

    def _distinct_in_matrix(self, enough: int) -> int:
        unseen, count = np.arange(len(self)), 0
        while len(unseen) and count < enough:
            unseen, count = unseen[self.source.block(unseen[:1], unseen)[0] > 0], count + 1
        return count

    def check_k(self, k: Any) -> int:
        k = check_count("k", k)
        return check_count("k", k, self.distinct_rows(k), "the number of distinct rows")
