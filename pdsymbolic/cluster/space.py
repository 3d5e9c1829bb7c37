"""The weighted rows to cluster: a frame with its measure, or a matrix alone."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Dissimilarity, DissimilarityMatrix
from pdsymbolic.dissimilarity.condensed import gather
from pdsymbolic.dissimilarity.engine import Consumer
from pdsymbolic.runtime.errors import about_column, check_count, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.runtime.lanes import padded
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table.columns import chosen_columns

_VALUES_PER_BAND = 1 << 20


@dataclass(frozen=True)
class Space:
    """`source` is a Dissimilarity on `frame`, or a DissimilarityMatrix with no frame."""

    source: Any
    frame: Any
    weights: np.ndarray

    @classmethod
    def of(cls, data: Any, default_measure: str, weights: Any, options: dict[str, Any]) -> Space:
        if not len(data):
            raise ValueError("there are no rows to cluster")
        if isinstance(data, DissimilarityMatrix):
            if options:
                raise TypeError(f"{listed(options)} does not apply to this method on a matrix")
            return cls(data, None, row_weights(weights, data.index, None))
        named = weights is not None and pd.api.types.is_hashable(weights)
        names = chosen_columns(data, options.pop("columns", None), [weights] if named else [])
        measure = options.pop("measure", None) or default_measure
        if isinstance(measure, Mapping):
            measure = {**dict.fromkeys(names, default_measure), **measure}
        values = row_weights(weights, data.index, data)
        model = Dissimilarity(data, measure, columns=names, **options)
        return cls(model, data[[column.name for column in model.columns]].copy(), values)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def index(self) -> pd.Index:
        return self.source.index

    @property
    def n_jobs(self) -> int | None:
        return getattr(self.source, "n_jobs", None)

    def model(self, purpose: str) -> Dissimilarity:
        if self.frame is None:
            raise ValueError(f"{purpose} needs the cells, which a matrix lacks; start from df.sym")
        return self.source

    def matrix(self) -> DissimilarityMatrix:
        """The given matrix, or a new one."""
        return self.source if self.frame is None else self.source.pairwise()

    def take(self, rows: np.ndarray) -> Space:
        if self.frame is not None:
            return Space(self.source.take(rows), self.frame.take(rows), self.weights[rows])
        values = self.source.block(rows, rows)[np.triu_indices(len(rows), 1)]
        part = DissimilarityMatrix.trusted(values, self.index[rows], {}, self.source.is_euclidean)
        return Space(part, None, self.weights[rows])

    def each_tile(self, consume: Consumer) -> None:
        """Pass every row's dissimilarities to `consume`; one thread sees all those of a row."""
        rows = np.arange(len(self))
        if self.frame is not None:
            self.source.engine().each_tile(rows, len(rows), consume, whole_rows=True)
            return

        columns = np.resize(rows, padded(len(rows)))  # tiles are whole lanes wide

        def band(span: tuple[int, int]) -> None:
            tile = gather(self.source.condensed(), len(rows), rows[slice(*span)], columns, n_jobs=1)
            consume(slice(*span), 0, len(rows), tile.astype(np.float64, copy=False))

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


def row_weights(given: Any, index: pd.Index, frame: Any) -> np.ndarray:
    name: Hashable = None
    if given is None:
        return np.ones(len(index))
    if pd.api.types.is_hashable(given):
        if frame is None:
            raise TypeError("a matrix has no columns; give weights= one number for each row")
        require_columns([given], frame.columns, "weights=")
        name, given = given, one_column(frame, given)
    elif isinstance(given, pd.Series) and not given.index.equals(index):
        given = given.reindex(index)
    with about_column(name):
        weights = pd.Series(given).to_numpy(np.float64, na_value=np.nan, copy=True)
        if len(weights) != len(index):
            raise ValueError(f"there are {len(index)} rows but {len(weights)} weights")
        if (bad := ~((weights > 0) & (weights < np.inf))).any():
            raise ValueError(
                f"the weights of rows {listed(index[bad])} are not positive numbers; "
                "correct them, or drop those rows"
            )
    return weights
