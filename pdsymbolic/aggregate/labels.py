"""Number the distinct values of a column, or the distinct rows of several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.aggregate.numbering import Numbering, number_values
from pdsymbolic.aggregate.records import arrow_type
from pdsymbolic.arrays.elements import as_index
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

_ROWS_PER_TASK = 1 << 20
_ROWS_PER_ENTRY = 10


class Coded(NamedTuple):
    """Equal values have equal `codes - low`, their slot. Missing values share a slot too."""

    codes: np.ndarray
    low: int
    slots: int
    #: The value of each slot after the first, if the column lists its categories.
    categories: pd.Index | None = None

    def first_rows(self) -> np.ndarray:
        """The first row in each slot, or -1."""
        firsts = np.full(self.slots, -1)
        _find_firsts(self.codes, self.low, firsts)
        return firsts

    def translate(self, lookup: np.ndarray) -> np.ndarray:
        """What `lookup` holds for each row's slot."""
        out = np.empty(len(self.codes), np.int32)
        lookup = lookup.astype(np.int32)
        rows = [slice(*span) for span in spans(len(out), _ROWS_PER_TASK)]
        run_tasks(lambda r: _look_up(self.codes[r], self.low, lookup, out[r]), rows)
        return out


@kernel
def _find_firsts(codes: np.ndarray, low: int, firsts: np.ndarray) -> None:
    unseen = len(firsts)
    for row in range(len(codes)):
        slot = np.uint64(codes[row] - low)
        if firsts[slot] < 0:
            firsts[slot] = row
            unseen -= 1
            if not unseen:
                return


@kernel
def _look_up(codes: np.ndarray, low: int, lookup: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(codes)):
        out[row] = lookup[np.uint64(codes[row] - low)]


def _extremes(integers: np.ndarray) -> tuple[int, int]:
    parts = [integers[slice(*span)] for span in spans(len(integers), _ROWS_PER_TASK // 4)]
    lows, highs = zip(*run_tasks(lambda part: (part.min(), part.max()), parts), strict=True)
    return int(min(lows)), int(max(highs))


def _coded(codes: np.ndarray, low: int, slots: int, categories: Any = None) -> Coded:
    return Coded(read_only(np.ascontiguousarray(codes)), low, slots, categories)


def encode(column: pd.Series) -> Coded:
    """Code a column by the cheapest means that its type allows."""
    values = column.array
    stored = arrow_type(column.dtype)
    if isinstance(values, pd.Categorical):
        return _coded(values.codes, -1, len(values.categories) + 1, values.categories)
    if pa.types.is_dictionary(stored):
        whole = values.__arrow_array__().combine_chunks() if len(column) else pa.nulls(0, stored)
        codes = whole.indices.cast(pa.int32())
        codes = (codes.fill_null(-1) if codes.null_count else codes).to_numpy()
        return _coded(codes, -1, len(whole.dictionary) + 1, as_index(whole.dictionary.to_pandas()))
    if stored in (pa.string(), pa.large_string()) or _is_arrow_text(column.dtype):
        strings = values.__arrow_array__()
        codes, count = number_values(strings)
        gap = int(strings.null_count > 0)  # an unused slot would make `first_rows` scan every row
        return _coded(codes, -gap, count + gap)
    if (
        column.dtype.kind in "iub"
        and len(column)
        and (isinstance(column.dtype, np.dtype) or not column.hasnans)
    ):
        plain = getattr(column.dtype, "numpy_dtype", column.dtype)
        integers = (
            column.to_numpy(plain).view(np.int8) if plain.kind == "b" else column.to_numpy(plain)
        )
        low, high = _extremes(integers)
        if high - low <= 2 * len(integers) + 1024 and plain != np.uint64:
            return _coded(integers, low, high - low + 1)
        codes, count = number_values(integers)
        return _coded(codes, 0, count)
    try:
        codes, distinct = column.factorize()
    except TypeError as error:
        raise TypeError(f"{error}; values must be labels, so explode lists into rows") from None
    return _coded(codes, -1, len(distinct) + 1)


def encode_rows(keys: Sequence[Coded]) -> Coded:
    """Code the combinations of several coded columns."""
    coded = keys[0]
    for more in keys[1:]:
        pairs = np.subtract(coded.codes, coded.low, dtype=np.int64)
        pairs *= more.slots
        pairs += np.subtract(more.codes, more.low, dtype=np.int64)
        coded = encode(pd.Series(pairs, copy=False))
    return coded


def plain_values(column: pd.Series, rows: np.ndarray) -> pd.Index:
    """Some values of a column, none missing, with no categorical or Arrow wrapping."""
    values = column.array.take(rows)
    if isinstance(column.dtype, pd.ArrowDtype):
        taken = values.__arrow_array__()
        if pa.types.is_dictionary(taken.type):  # pandas would convert the whole dictionary
            taken = taken.cast(taken.type.value_type)
        values = taken.to_pandas().array
    if isinstance(values, pd.Categorical):
        values = values.categories.take(values.codes)
    return pd.Index(values, tupleize_cols=False)


def distinct_values(column: pd.Series, coded: Coded) -> tuple[np.ndarray, pd.Index]:
    """The slots that hold a value, and those values."""
    firsts = coded.first_rows()
    slots = np.flatnonzero(firsts >= 0)
    if column.hasnans:
        slots = slots[~pd.isna(column.array.take(firsts[slots]))]
    return slots, plain_values(column, firsts[slots])


def ascending(values: pd.Index) -> np.ndarray:
    """The order of distinct values."""
    try:
        return values.argsort()
    except TypeError:  # numbers among text, which pandas' groupby puts first
        return values.factorize(sort=True)[0].argsort()


def without_large_dictionary(column: pd.Series) -> pd.Series:
    """Arrow joins the dictionaries of a column's chunks more slowly than we number its text."""
    if not pa.types.is_dictionary(stored := arrow_type(column.dtype)):
        return column
    entries = sum(len(chunk.dictionary) for chunk in column.array.__arrow_array__().chunks)
    if entries * _ROWS_PER_ENTRY < len(column):
        return column
    return column.astype(pd.ArrowDtype(stored.value_type))


def _is_arrow_text(dtype: Any) -> bool:
    return isinstance(dtype, pd.StringDtype) and dtype.storage != "python"


def _positions(known: pd.Index, values: pd.Index, numbering: Numbering) -> np.ndarray:
    """Where each value is in `known`, or -1."""
    both = known[numbering.count :], values
    if all(_is_arrow_text(index.dtype) and not index.hasnans for index in (known, values)):
        unnumbered, wanted = (index.array.__arrow_array__() for index in both)
    elif all(index.dtype.kind == "i" and not index.hasnans for index in (known, values)):
        unnumbered, wanted = (index.to_numpy(np.int64) for index in both)
    else:
        return known.get_indexer(values)
    numbering.number(unnumbered)
    codes = numbering.number(wanted).astype(np.intp)
    return np.where(codes < len(known), codes, -1)


def extend(
    known: pd.Index | None, values: pd.Index, numbering: Numbering | None = None
) -> tuple[pd.Index, np.ndarray]:
    """Append to `known` the distinct `values` that it lacks, and give the position of each.

    A `numbering` that is kept between calls spares hashing the known values again.
    """
    if known is None or not len(known):
        return values, np.arange(len(values))
    positions = _positions(known, values, numbering or Numbering())
    new = positions < 0
    if new.any():
        positions[new] = len(known) + np.arange(np.count_nonzero(new))
        known = known.append(values[new])
    return known, positions
