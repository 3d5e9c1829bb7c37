"""Parquet files that open anywhere, and our columns recovered from other tools' files."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays import SymbolicDtype
from pdsymbolic.arrays.arrow import SymbolicType, arrow_type, from_arrow, symbolic_dtype
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.io.atomic import replacing
from pdsymbolic.runtime.errors import about_column, require_columns

#: A column of lists is decoded by one thread a row group.
_ROWS_PER_GROUP = 1 << 17


def _as_objects(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Call these columns `object` in the pandas metadata: a dtype it cannot parse stops pandas."""
    described = table.schema.pandas_metadata
    if not described:
        return table
    for column in described["columns"]:
        if column.get("field_name") in names:
            column["numpy_type"] = "object"
    metadata = {**table.schema.metadata, b"pandas": json.dumps(described)}
    return table.replace_schema_metadata(metadata)


def _repetitive(field: pa.Field) -> str:
    """The Parquet path of the part of a column that is worth a dictionary. Shares are not."""
    if isinstance(field.type, SymbolicType):
        return f"{field.name}.{field.type.storage_type.field(0).name}.list.element"
    return field.name


def to_parquet(
    frame: pd.DataFrame, path: str | os.PathLike[str], index: bool | None, **options: Any
) -> None:
    import pyarrow.parquet as pq

    frame = infer_frame(frame)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, SymbolicDtype):
            with about_column(name):
                arrow_type(dtype)
    table = pa.Table.from_pandas(frame, preserve_index=index)
    if frame.attrs:
        attrs = {b"PANDAS_ATTRS": json.dumps(frame.attrs)}
        table = table.replace_schema_metadata({**table.schema.metadata, **attrs})
    ours = [field.name for field in table.schema if isinstance(field.type, SymbolicType)]
    options.setdefault("use_dictionary", [_repetitive(field) for field in table.schema])
    options.setdefault("row_group_size", _ROWS_PER_GROUP)
    with replacing(path) as scratch:
        pq.write_table(_as_objects(table, ours), scratch, **options)


def restore_columns(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table to pandas, with symbolic columns also from plain structs."""
    index_fields = (table.schema.pandas_metadata or {}).get("index_columns", [])
    fields = [(k, field) for k, field in enumerate(table.schema) if field.name not in index_fields]
    restored, names = {}, []
    for place, (position, field) in enumerate(fields):
        with about_column(field.name):
            if (dtype := symbolic_dtype(field.type)) is not None:
                restored[place] = from_arrow(table.column(position), dtype)
                table = table.set_column(position, field.name, [np.zeros(len(table), np.int8)])
                names.append(field.name)
    frame = _as_objects(table, names).to_pandas()
    for place, cells in restored.items():
        frame.isetitem(place, cells)
    return frame


def read_parquet(path: Any, columns: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
    """Read a Parquet file or folder, also after another tool has dropped our types.

    A plain struct of `lower, upper`, of `edges, probs`, of `categories, probs` or of `items`
    becomes a symbolic column. Every cell is checked.

    Parameters
    ----------
    path : str, path or file
        A file, or a folder of files with the same columns.
    columns : list of str, optional
        The columns to read; all by default.
    **options
        Passed to `pyarrow.parquet.read_table`, such as `filters`.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> pd.DataFrame({"age": [{"lower": 18, "upper": 65}]}).to_parquet("structs.parquet")
    >>> pds.read_parquet("structs.parquet")
            age
    0  [18, 65]
    """
    import pyarrow.parquet as pq

    if isinstance(path, str | os.PathLike):
        path = os.path.expanduser(path)
    columns = [columns] if isinstance(columns, str) else columns
    try:
        table = pq.read_table(path, columns=columns, use_pandas_metadata=True, **options)
    except pa.ArrowInvalid:
        if columns is not None:
            require_columns(columns, pq.ParquetDataset(path).schema.names, "columns")
        raise
    frame = restore_columns(table)
    frame.attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return frame
