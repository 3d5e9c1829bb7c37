"""The labelled store of all pairs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.dissimilarity.condensed import gather, to_square
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.errors import choose, listed
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.stats.noise import STRONGEST, filled_counts, strength
from pdsymbolic.table import Table

if TYPE_CHECKING:
    from pdsymbolic.dissimilarity.model import Model


def result_dtype(dtype: Any) -> np.dtype:
    return np.dtype(choose("dtype", np.dtype(dtype).name, ("float64", "float32")))


def matrix_bytes(rows: int, dtype: Any = np.float64) -> int:
    return rows * (rows - 1) // 2 * np.dtype(dtype).itemsize


def require_matrix(rows: int, dtype: Any = np.float64) -> None:
    require_memory(
        matrix_bytes(rows, dtype),
        f"the dissimilarity matrix of {rows:,} rows",
        "use df.sym.nearest(k), cluster with method='kmeans', 'kmedoids' or 'monothetic', "
        "halve it with dtype='float32', or take a sample",
    )


def noise_levels(table: Table) -> np.ndarray:
    """The log of the factor by which sampling raises each row's variance: a mean over columns.

    Intervals and sets grow with their records however many there are, and so count as all noise.
    """
    levels = []
    for column in table.columns:
        if (counts := filled_counts(column)) is not None:
            grows = column.kind in ("interval", "set")
            levels.append(np.log1p((STRONGEST if grows else strength(column)) / counts))
    return np.mean(levels, axis=0) if levels else np.zeros(len(table))


@dataclass(eq=False, repr=False)
class Matrix:
    """Valid condensed values with their labels. `DissimilarityMatrix` is its public face."""

    _values: np.ndarray
    index: pd.Index
    measures: dict[Hashable, str]
    #: Whether rows are points in space; None if the numbers came from elsewhere.
    is_euclidean: bool | None = None
    #: Whether they would be, if no cell were missing.
    has_euclidean_measures: bool | None = None
    #: The cells that it was made from. A file or a pickle keeps only their `noise_levels`.
    _model: Model | None = None
    _noise: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model": None, "_noise": self._noise_levels()}

    def __len__(self) -> int:
        return len(self.index)

    def condensed(self) -> np.ndarray:
        return read_only(self._values)

    def square(self) -> np.ndarray:
        """The full symmetric matrix."""
        return to_square(read_only(self._values), len(self))

    def block(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """The dissimilarities between two lists of positions."""
        values = read_only(self._values)
        return gather(values, len(self), np.asarray(rows), np.asarray(columns))

    def _noise_levels(self) -> np.ndarray:
        if self._model is not None:
            return noise_levels(self._model.table)
        return np.zeros(len(self)) if self._noise is None else self._noise

    def _label_order(self) -> np.ndarray:
        return self.index.to_flat_index().map(str).argsort(kind="stable")

    def _store(self) -> Matrix:
        """The same values, as the lower layers take them."""
        return Matrix(**vars(self))

    def _take(self, rows: np.ndarray) -> Matrix:
        from scipy.spatial.distance import squareform

        values = squareform(self.block(rows, rows), checks=False)
        model = None if self._model is None else self._model.take(rows)
        noise = None if self._noise is None else self._noise[rows]
        return replace(self, _values=values, index=self.index[rows], _model=model, _noise=noise)


def by_measure(measures: Mapping[Hashable, str]) -> list[str]:
    """A line for each measure, with the columns that got it."""
    columns: dict[str, list[Hashable]] = {}
    for name, measure in measures.items():
        columns.setdefault(measure, []).append(name)
    return [f"{measure}: {listed(names, 12)}" for measure, names in columns.items()]
