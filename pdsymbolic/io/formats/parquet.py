"""Parquet files that open anywhere, and our columns recovered from other tools' files."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays import SymbolicDtype
from pdsymbolic.arrays.arrow import (
    RECIPE_FIELD,
    TALLY_FIELDS,
    SymbolicType,
    arrow_type,
    from_arrow,
    symbolic_dtype,
    to_arrow,
)
from pdsymbolic.arrays.categories import CategoryArray
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.arrays.recipes import joint_attrs
from pdsymbolic.io.atomic import replacing
from pdsymbolic.io.formats.seal import check_rows, check_seal, naming_damage, seal
from pdsymbolic.runtime.errors import about_column, require_columns

#: A column of lists is decoded by one thread a row group.
_ROWS_PER_GROUP = 1 << 17
#: In the file's metadata rather than the column's type, which all files of a folder must share.
_LEVELS = b"pdsymbolic.levels"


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


def _repetitive(field: pa.Field) -> list[str]:
    """The Parquet paths of the parts of a column that are worth a dictionary. Shares are not."""
    if not isinstance(field.type, SymbolicType):
        return [field.name]
    listed = f"{field.type.storage_type.field(0).name}.list.element"
    return [f"{field.name}.{part}" for part in (listed, *TALLY_FIELDS, RECIPE_FIELD)]


def _levels(frame: pd.DataFrame, names: list[str]) -> dict[str, list[Any]]:
    """The categories of each ordered column whose categories JSON can hold."""
    return {
        name: cells.categories.tolist()
        for name, (_, column) in zip(names, frame.items(), strict=False)
        if isinstance(cells := column.array, CategoryArray)
        and cells.ordered
        and cells.dtype.element in ("str", "int64", "float64", "bool")
    }


def to_parquet(
    frame: pd.DataFrame, path: str | os.PathLike[str], index: bool | None, **options: Any
) -> None:
    import pyarrow.parquet as pq

    frame = infer_frame(frame)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, SymbolicDtype):
            with about_column(name):
                arrow_type(dtype)
    if index is None and frame.index.name is not None:
        index = True  # Arrow would only note a range, which folders, filters and other tools miss
    table = pa.Table.from_pandas(frame, preserve_index=index)
    for position, field in enumerate(table.schema):
        is_coded = pa.types.is_dictionary(field.type)
        if is_coded and isinstance(field.type.value_type, pa.ExtensionType):
            # Parquet has no dictionaries of intervals, as `pd.cut` makes them, or of periods.
            values = table[position].combine_chunks().dictionary_decode()
            table = table.set_column(position, field.name, values)
    notes = {b"PANDAS_ATTRS": frame.attrs, _LEVELS: _levels(frame, table.column_names)}
    texts = {key: json.dumps(note) for key, note in notes.items() if note}
    table = table.replace_schema_metadata({**table.schema.metadata, **texts})
    ours = [field.name for field in table.schema if isinstance(field.type, SymbolicType)]
    options.setdefault("use_dictionary", [p for field in table.schema for p in _repetitive(field)])
    options.setdefault("write_page_checksum", True)
    options.setdefault("row_group_size", _ROWS_PER_GROUP)
    with replacing(path) as scratch:
        pq.write_table(_as_objects(table, ours), scratch, **options)
        if "encryption_properties" not in options:
            seal(scratch)


def restore_columns(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table to pandas, with symbolic columns also from plain structs."""
    index_fields = (table.schema.pandas_metadata or {}).get("index_columns", [])
    fields = [(k, field) for k, field in enumerate(table.schema) if field.name not in index_fields]
    levels = json.loads((table.schema.metadata or {}).get(_LEVELS, "{}"))
    restored: dict[int, Any] = {}
    names = []
    for place, (position, field) in enumerate(fields):
        if (dtype := symbolic_dtype(field.type)) is None:
            continue
        with about_column(field.name):
            restored[place] = from_arrow(table[position], dtype)
            if field.name in levels and isinstance(restored[place], CategoryArray):
                restored[place] = restored[place].with_levels(levels[field.name])
        table = table.set_column(position, field.name, [np.zeros(len(table), np.int8)])
        names.append(field.name)
    frame = _as_objects(table, names).to_pandas()
    for place, cells in restored.items():
        frame.isetitem(place, cells)
    return frame


def read_parquet(
    path: str | os.PathLike[str] | IO[bytes] | Sequence[str],
    columns: Sequence[str] | None = None,
    *,
    filters: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a Parquet file or folder, also after another tool has dropped our types.

    A plain struct of `lower, upper`, of `edges, probs`, of `categories, probs` or of `items`
    becomes a symbolic column. Every cell is checked, and so are a file's checksums.

    Parameters
    ----------
    path : str, path or file
        A file, or a folder of files with the same columns, of any layout versions.
    columns : list of str, optional
        The columns to read; all by default.
    filters : list of tuple, or pyarrow expression, optional
        The rows to read, as in `[("year", ">", 2020)]`.
    **options
        Passed to `pyarrow.parquet.read_table`.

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
    name = repr(path) if isinstance(path, str) else "the file"
    sealed = False
    if isinstance(path, str) and os.path.isfile(path) and "filesystem" not in options:
        with open(path, "rb") as file:
            sealed = check_seal(file, name)
    elif hasattr(path, "seek"):
        sealed = check_seal(path, name)
    sealed = sealed and filters is None and not options  # else a failure may be theirs
    threads = options.pop("use_threads", True)
    options.setdefault("page_checksum_verification", True)
    dataset = pq.ParquetDataset(path, **options)
    condition = None if filters is None else pq.filters_to_expression(filters)
    names = _wanted(dataset.schema, [columns] if isinstance(columns, str) else columns)
    with naming_damage(name, sealed):
        parts = _parts(dataset, condition, keep_schema="schema" in options)
        tables = [part.to_table(names, condition, use_threads=threads) for part in parts]
        check_rows(sum(map(len, tables)), sum(_count_rows(part, condition) for part in parts))
    frame = restore_columns(_in_one_layout(tables))
    files = [file for part in parts for file in part.get_fragments()]
    if (len(files) > 1 or condition is not None) and any(map(_has_named_range, files)):
        frame.index = _stored_labels(parts, condition)
    schemas = [file.physical_schema for file in files] if len(files) > 1 else [dataset.schema]
    texts = dict.fromkeys((schema.metadata or {}).get(b"PANDAS_ATTRS", "{}") for schema in schemas)
    frame.attrs = joint_attrs(list(map(json.loads, texts)))
    return frame


def _wanted(schema: pa.Schema, columns: Sequence[str] | None) -> list[str] | None:
    """The columns that were asked for, and those of the index."""
    if columns is None:
        return None
    require_columns([name for name in columns if "." not in str(name)], schema.names, "columns")
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [*columns, *(name for name in index if isinstance(name, str) and name not in columns)]


def _parts(dataset: Any, condition: Any, keep_schema: bool) -> list[Any]:
    """Check the files' seals, and give a dataset for each run of files with the same layout."""
    import pyarrow.dataset as ds

    def dataset_of(files: list[Any], schema: pa.Schema) -> Any:
        return ds.FileSystemDataset(files, schema, files[0].format, files[0].filesystem)

    def schema_of(file: Any) -> pa.Schema:
        stored = {field.name: field for field in file.physical_schema if _is_symbolic(field.type)}
        fields = [stored.get(field.name, field) for field in dataset.schema]
        return dataset.schema if keep_schema else pa.schema(fields, dataset.schema.metadata)

    files = dataset.fragments
    if len(files) > 1:
        files = list(dataset_of(files, dataset.schema).get_fragments(condition))
    for file in files:
        if file.path != "<Buffer>":  # pyarrow 18 crashes on opening a Python file again
            check_seal(file.open(), repr(file.path))
    parts = [dataset_of(list(run), schema) for schema, run in groupby(files, schema_of)]
    return parts or [ds.dataset(dataset.schema.empty_table())]


def _count_rows(part: Any, condition: Any) -> int:
    """How many rows the footers promise, less those that fail the condition."""
    import pyarrow.dataset as ds

    if condition is None or not isinstance(part, ds.FileSystemDataset):
        return part.count_rows()
    files = [file.subset(condition, part.schema) for file in part.get_fragments()]
    promised = sum(group.num_rows for file in files for group in file.row_groups)
    kept = ds.FileSystemDataset(files, part.schema, part.format).to_table({"kept": condition})
    return promised - len(kept) + len(kept.filter(kept["kept"]))


def _has_named_range(file: Any) -> bool:
    """pandas and format version 2 only note such an index, and Arrow then loses it."""
    index = (file.physical_schema.pandas_metadata or {}).get("index_columns", [])
    return any(isinstance(level, dict) and level["name"] is not None for level in index)


def _stored_labels(parts: list[Any], condition: Any) -> pd.Index:
    """The labels of the rows that meet the condition, from each file's own index."""
    indexes = []
    for part in parts:
        for file in part.get_fragments():
            schema = file.physical_schema
            index = file.to_table(schema, _wanted(schema, [])).to_pandas().index
            if condition is not None:
                kept = file.to_table(part.schema, {"kept": condition})["kept"]
                index = index[kept.fill_null(False).to_numpy()]
            indexes.append(index)
    return indexes[0].append(indexes[1:])


def _is_symbolic(type: pa.DataType) -> bool:
    return isinstance(type, SymbolicType) or symbolic_dtype(type) is not None


def _in_one_layout(tables: list[pa.Table]) -> pa.Table:
    """Tables in several layouts, as one table in the present layout."""
    if len(tables) == 1:
        return tables[0]
    columns = []
    for position, field in enumerate(tables[0].schema):
        pieces = [table[position] for table in tables]
        with about_column(field.name):
            if (dtype := symbolic_dtype(field.type)) is None:
                columns.append(pa.chunked_array([c for p in pieces for c in p.chunks], field.type))
            else:
                arrays = [from_arrow(p, symbolic_dtype(p.type) or dtype) for p in pieces]
                columns.append(to_arrow(arrays[0]._concat_same_type(arrays)))
    return pa.table(columns, tables[0].column_names, metadata=tables[0].schema.metadata)
