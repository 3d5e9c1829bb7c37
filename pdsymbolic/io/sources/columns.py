"""Arrow columns of any maker in the few forms that aggregation takes."""

from __future__ import annotations

import uuid
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays.arrow import from_arrow, symbolic_dtype, to_arrow
from pdsymbolic.runtime.errors import about_column


def register_pandas_types() -> None:
    """Until pandas has given Arrow a period, Arrow reads stored ones as plain integers."""
    pa.array(pd.array([], dtype="period[D]"))


def plain_type(field: pa.Field) -> pa.DataType:
    """The type without string views, which few Arrow functions take, and with codes of one size."""
    type = field.type
    if pa.types.is_dictionary(type):
        values = plain_type(pa.field("", type.value_type))
        return pa.dictionary(pa.int32(), values, type.ordered)
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return views.get(type, type) if type.num_fields == 0 and not _extension(type) else type


def schema_type(field: pa.Field) -> pa.DataType:
    """The type to plan by. Polars sorts a Categorical as text, whatever its dictionary says."""
    type = plain_type(field)
    is_polars = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    return type.value_type if is_polars and pa.types.is_dictionary(type) else type


def cast(column: pa.Array, type: pa.DataType) -> pa.Array:
    """`column.cast`, also from and to the dictionaries for which Arrow has no cast."""
    if column.type == type:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), type)
    if dtype := symbolic_dtype(column.type):
        return to_arrow(from_arrow(column, dtype), type)
    if pa.types.is_dictionary(column.type):
        values = column.dictionary.cast(getattr(type, "value_type", type))
        if not pa.types.is_dictionary(type):
            return values.take(column.indices)
        codes = column.indices.cast(type.index_type)
        return pa.DictionaryArray.from_arrays(codes, values, ordered=type.ordered, safe=False)
    if pa.types.is_dictionary(type):
        return cast(column.dictionary_encode(), type)
    return column.cast(type)


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Wrap the columns, so that no type depends on whether a batch has nulls."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        with about_column(name):
            columns[name] = _as_array(column)
    return pd.DataFrame(columns, copy=False)


def _extension(type: pa.DataType) -> str:
    return getattr(type, "extension_name", "")


def _durations(spans: pa.Array) -> pa.Array:
    layout = [("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")]
    parts = np.frombuffer(spans.buffers()[1] or b"", layout, len(spans), 16 * spans.offset)
    missing = spans.is_null().to_numpy(zero_copy_only=False)
    if parts["months"][~missing].any():
        raise TypeError("months have no fixed length; convert the intervals to days or seconds")
    microseconds = parts["days"] * np.int64(86_400_000_000) + parts["nanoseconds"] // 1000
    return pa.array(microseconds, pa.duration("us"), mask=missing)


def _as_array(column: pa.ChunkedArray) -> Any:
    type = column.type
    if dtype := symbolic_dtype(type):
        return from_arrow(column, dtype)
    if _extension(type).startswith("pandas."):  # periods and intervals
        return type.to_pandas_dtype().__from_arrow__(column)
    if _extension(type) == "arrow.uuid":
        coded = column.combine_chunks().storage.dictionary_encode()
        texts = [str(uuid.UUID(bytes=octets)) for octets in coded.dictionary.to_pylist()]
        return pd.arrays.ArrowExtensionArray(pa.array(texts, pa.string()).take(coded.indices))
    if type == pa.month_day_nano_interval():  # as in DuckDB, between two times
        return pd.arrays.ArrowExtensionArray(_durations(column.combine_chunks()))
    if pa.types.is_dictionary(type) and (
        pa.types.is_floating(type.value_type) or any(c.dictionary.null_count for c in column.chunks)
    ):
        values = pa.chunked_array(
            map(pa.DictionaryArray.dictionary_decode, column.chunks), type.value_type
        )
        if pa.types.is_floating(type.value_type):
            values = pa.chunked_array([pa.array(values.to_numpy() + 0.0, from_pandas=True)])
        return pd.arrays.ArrowExtensionArray(values.dictionary_encode())
    if pa.types.is_floating(type) or pa.types.is_null(type):
        # In numpy, NaN is missing and -0.0 equals 0.0.
        return (column if type == pa.float32() else column.cast(pa.float64())).to_numpy()
    binary = pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary
    if pa.types.is_nested(type) or _extension(type) or any(test(type) for test in binary):
        raise TypeError(
            f"{type} values cannot be summarised; convert them to text or numbers, explode lists "
            "into rows, or name only the other columns in specs"
        )
    return pd.arrays.ArrowExtensionArray(column)
