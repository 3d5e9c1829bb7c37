"""A batch of records, and its columns as plain numbers whatever holds them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.arrays.elements import as_bounds, as_numbers
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.errors import about_column, check_weights
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.plain import cells_of, meaning_of

#: Records a kernel takes at once: few enough for their conversion to stay in cache.
CHUNK = 1 << 18

_WORTH_THREADS = 300_000

NO_WEIGHTS = read_only(np.empty(0))


class Records(NamedTuple):
    """The group of each record, -1 to leave it out, and its weight unless all weigh one."""

    groups: np.ndarray
    group_count: int
    weights: np.ndarray
    n_jobs: int | None

    @classmethod
    def weighted(cls, groups: np.ndarray, count: int, frame: pd.DataFrame, name: Any) -> Records:
        """Records weighted by the column `name`, if any. Those of zero weight are left out."""
        weights = NO_WEIGHTS
        if name is not None:
            with about_column(name):
                weights = numbers(frame[name])
                if groups.min(initial=0) < 0:
                    weights = read_only(np.where(groups < 0, 0.0, weights))
                check_weights(weights)
            if weights.min(initial=1) == 0:
                groups = np.where(weights > 0, groups, np.int32(-1))
        return cls(groups, count, weights, 1 if len(groups) < _WORTH_THREADS else None)

    @classmethod
    def unweighted(cls, groups: np.ndarray, count: int) -> Records:
        return cls(groups, count, NO_WEIGHTS, 1)

    def select(self, kept: np.ndarray) -> Records:
        weights = read_only(self.weights[kept]) if len(self.weights) else self.weights
        return self._replace(groups=self.groups[kept], weights=weights)

    def all_weights(self) -> np.ndarray:
        return self.weights if len(self.weights) else np.ones(len(self.groups))

    def chunks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """The rows, groups and weights of each chunk."""
        for start, stop in spans(len(self.groups), CHUNK):
            yield slice(start, stop), self.groups[start:stop], self.weights[start:stop]


def arrow_type(dtype: Any) -> pa.DataType:
    """The Arrow type behind a dtype, or the null type."""
    return dtype.pyarrow_dtype if isinstance(dtype, pd.ArrowDtype) else pa.null()


def is_categorical(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) or pa.types.is_dictionary(arrow_type(dtype))


class Content(NamedTuple):
    """What a column holds: its `meaning_of`, and the element type of its cells or bounds."""

    meaning: str
    element: str
    dtype: Any

    @classmethod
    def of(cls, column: pd.Series) -> Content:
        meaning = meaning_of(column)
        element = "float64"
        if meaning in ARRAY_TYPES:
            element = cells_of(column)[0].dtype.element
        elif meaning == "time":
            element = str(
                as_bounds(column.dropna() if column.dtype == object else column.iloc[:0]).dtype
            )
        elif column.dtype == object and column.isna().all():
            meaning = "nothing"
        return cls(meaning, element, column.dtype)


def numbers(column: pd.Series, rows: slice = slice(None)) -> np.ndarray:
    """Read-only contiguous floats with NaN for missing. Times count seconds."""
    values = column.array[rows]
    if column.dtype.kind in "mM" or column.dtype == object:
        floats = as_numbers(as_bounds(values))
    elif isinstance(column.dtype, np.dtype):
        floats = np.asarray(values)
    elif pa.types.is_decimal(arrow_type(column.dtype)):
        floats = _nearest_floats(values.__arrow_array__().combine_chunks())
    elif isinstance(column.dtype, pd.ArrowDtype):
        floats = values.__arrow_array__().cast(pa.float64(), safe=False)
        floats = (floats.chunk(0) if floats.num_chunks == 1 else floats).to_numpy(False)
    elif isinstance(values, pd.Categorical):
        floats = np.append(values.categories.to_numpy(np.float64), np.nan)[values.codes]
    else:
        floats = values.to_numpy(np.float64, na_value=np.nan)
    return read_only(np.ascontiguousarray(floats, np.float64))


def _nearest_floats(decimals: pa.Array) -> np.ndarray:
    """Arrow's own cast can miss by a last digit, which puts 0.1 below an edge at 0.1."""
    if decimals.type.byte_width == 16 and 0 <= decimals.type.scale <= 22 and len(decimals):
        words = np.frombuffer(decimals.buffers()[1], np.int64)[2 * decimals.offset :]
        low, high = words[: 2 * len(decimals)].reshape(-1, 2).T
        if (
            (high == low >> 53) & (high == low >> 63)
        ).all():  # both sides of the division are exact
            floats = low / float(10**decimals.type.scale)
            return np.where(decimals.is_null().to_numpy(False), np.nan, floats)
    return decimals.cast(pa.string()).cast(pa.float64()).to_numpy(False)


def infinite_values() -> ValueError:
    return ValueError(
        "some values are infinite or too large to add up; "
        "replace them with NaN to skip them, or clip them"
    )
