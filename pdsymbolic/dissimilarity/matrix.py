"""The labelled store of all pairs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.dissimilarity.condensed import gather, to_square
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.errors import choose, listed
from pdsymbolic.runtime.memory import require_memory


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

    def _label_order(self) -> np.ndarray:
        return self.index.to_flat_index().map(str).argsort(kind="stable")

    def _store(self) -> Matrix:
        """The same values, as the lower layers take them."""
        return Matrix(**vars(self))

    def _take(self, rows: np.ndarray) -> Matrix:
        from scipy.spatial.distance import squareform

        values = squareform(self.block(rows, rows), checks=False)
        return replace(self, _values=values, index=self.index[rows])


def by_measure(measures: Mapping[Hashable, str]) -> list[str]:
    """A line for each measure, with the columns that got it."""
    columns: dict[str, list[Hashable]] = {}
    for name, measure in measures.items():
        columns.setdefault(measure, []).append(name)
    return [f"{measure}: {listed(names, 12)}" for measure, names in columns.items()]
