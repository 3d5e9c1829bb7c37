"""Parquet files that open anywhere, and our columns recovered from other tools' files."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.arrays import HistogramArray, SymbolicDtype
from pdsymbolic.arrays.arrow import (
    TALLY_FIELDS,
    SymbolicType,
    arrow_type,
    from_arrow,
    histograms_on,
    symbolic_dtype,
    to_arrow,
)
from pdsymbolic.arrays.categories import CategoryArray
from pdsymbolic.arrays.convert import infer_frame
from pdsymbolic.arrays.edges import check_edges
from pdsymbolic.io.atomic import replacing
from pdsymbolic.io.formats.seal import check_seal, naming_damage, read_footer, seal
from pdsymbolic.runtime.errors import about_column, require_columns
from pdsymbolic.runtime.threads import run_tasks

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
    return [f"{field.name}.{part}" for part in (listed, *TALLY_FIELDS)]


def _only_grids(frame: pd.DataFrame, names: list[str]) -> dict[str, list[float]]:
    """The edges of each column whose rows all have the same, by its name in the file."""
    grids = {}
    for name, (_, column) in zip(names, frame.items(), strict=False):
        ambiguous = any(other.startswith(f"{name}.") for other in names)
        if isinstance(cells := column.array, HistogramArray) and not ambiguous:
            grids[name] = cells.only_grid()
    return {name: grid.tolist() for name, grid in grids.items() if grid is not None}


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
    table = pa.Table.from_pandas(frame, preserve_index=index)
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
            seal(scratch, {"rows": len(table), "edges": _only_grids(frame, table.column_names)})


def restore_columns(
    table: pa.Table, grids: Mapping[str, list[float]] | None = None
) -> pd.DataFrame:
    """Convert an Arrow table to pandas, with symbolic columns also from plain structs.

    `grids` has the edges of the histogram columns that were read without them.
    """
    index_fields = (table.schema.pandas_metadata or {}).get("index_columns", [])
    fields = [(k, field) for k, field in enumerate(table.schema) if field.name not in index_fields]
    levels = json.loads((table.schema.metadata or {}).get(_LEVELS, "{}"))
    restored: dict[int, Any] = {}
    names = []
    for place, (position, field) in enumerate(fields):
        with about_column(field.name):
            if grids and field.name in grids:
                restored[place] = histograms_on(check_edges(grids[field.name]), table[position])
            elif (dtype := symbolic_dtype(field.type)) is not None:
                restored[place] = from_arrow(table[position], dtype)
                if field.name in levels and isinstance(restored[place], CategoryArray):
                    restored[place] = restored[place].with_levels(levels[field.name])
        if place in restored:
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

    if isinstance(path, str | os.PathLike):
        path = os.path.expanduser(path)
    columns = [columns] if isinstance(columns, str) else columns
    table, grids = _read_table(path, columns, filters, **options)
    frame = restore_columns(table, grids)
    frame.attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return frame


def _read_table(
    path: Any, columns: Sequence[str] | None, filters: Any, use_threads: bool = True, **options: Any
) -> tuple[pa.Table, dict[str, list[float]]]:
    """The verified table, and the edges of the columns that were read without them."""
    import pyarrow.parquet as pq

    name, notes = repr(path) if isinstance(path, str) else "the file", {}
    if isinstance(path, str) and os.path.isfile(path) and "filesystem" not in options:
        with open(path, "rb") as file:
            notes = check_seal(file, name)
        if options or filters is not None:
            notes = {}  # they describe the file as it reads by default
    elif hasattr(path, "seek"):
        check_seal(path, name)
    options.setdefault("page_checksum_verification", True)
    dataset, grids = pq.ParquetDataset(path, filters=filters, **options), notes.get("edges", {})
    wanted = dataset.schema.names if columns is None else list(columns)
    require_columns([n for n in wanted if "." not in str(n)], dataset.schema.names, "columns")
    with naming_damage(name, sealed=bool(notes)):
        if grids.keys() & wanted:
            table = _without_edges(dataset, wanted, grids, use_threads)
        elif (parts := _parts(dataset, filters)) and "schema" not in options:
            table = _in_one_layout(parts, wanted, filters, use_threads)
        else:
            table = dataset.read(columns, use_threads, use_pandas_metadata=True)
        if notes and table.num_columns and len(table) != notes.get("rows", len(table)):
            raise OSError("rows are lacking")  # the header of a page has no checksum
    return table, grids


def _without_edges(
    dataset: Any, wanted: list[str], grids: Collection[str], threads: bool
) -> pa.Table:
    """A sealed file's table. Edges that every row repeats are half the work, and are skipped."""
    import pyarrow.parquet as pq

    table = dataset.read([n for n in wanted if n not in grids], threads, use_pandas_metadata=True)
    path = dataset.files[0]
    with open(path, "rb") as file:
        # pyarrow reads a part of a struct only if it does not find the extension type.
        footer = read_footer(file)[1].replace(b"ARROW:schema", b"plain:schema")
    described = pq.read_metadata(pa.BufferReader(b"PAR1" + footer))
    leaves = [f"{n}.{part}" for n in wanted if n in grids for part in ("probs", *TALLY_FIELDS)]

    def read(group: int) -> pa.Table:
        with pq.ParquetFile(path, metadata=described, page_checksum_verification=True) as source:
            return source.read_row_group(group, leaves, use_threads=False)

    groups = range(described.num_row_groups)
    structs = pa.concat_tables(run_tasks(read, groups, None if threads else 1))
    names = wanted + [name for name in table.column_names if name not in wanted]
    columns = [(structs if name in grids else table)[name] for name in names]
    return pa.table(columns, names, metadata=dataset.schema.metadata)


def _parts(dataset: Any, filters: Any) -> list[Any]:
    """Check the files' seals. If their symbolic types differ, a dataset for each run of files."""
    import pyarrow.dataset as ds

    def of(files: list[Any], schema: pa.Schema) -> Any:
        return ds.FileSystemDataset(files, schema, files[0].format, files[0].filesystem)

    def schema_of(file: Any) -> pa.Schema:
        own = {field.name: field for field in file.physical_schema if _is_symbolic(field.type)}
        fields = [own.get(field.name, field) for field in dataset.schema]
        return pa.schema(fields, dataset.schema.metadata)

    files = dataset.fragments
    if len(files) > 1:
        files = list(of(files, dataset.schema).get_fragments(_expression(filters)))
    for file in files:
        if file.path != "<Buffer>":  # pyarrow 18 crashes on opening a Python file again
            check_seal(file.open(), repr(file.path))
    if not any(_is_symbolic(field.type) for field in dataset.schema):
        return []
    runs = [(schema, list(run)) for schema, run in groupby(files, schema_of)]
    if all(schema == dataset.schema for schema, _ in runs):
        return []
    return [of(run, schema) for schema, run in runs]


def _is_symbolic(type: pa.DataType) -> bool:
    return isinstance(type, SymbolicType) or symbolic_dtype(type) is not None


def _expression(filters: Any) -> Any:
    import pyarrow.parquet as pq

    return None if filters is None else pq.filters_to_expression(filters)


def _in_one_layout(parts: list[Any], wanted: list[str], filters: Any, threads: bool) -> pa.Table:
    """The tables of datasets in several layouts, as one table in the present layout."""
    index = (parts[0].schema.pandas_metadata or {}).get("index_columns", [])
    names = wanted + [name for name in index if isinstance(name, str) and name not in wanted]
    tables = [part.to_table(names, _expression(filters), use_threads=threads) for part in parts]
    columns = []
    for position, field in enumerate(tables[0].schema):
        pieces = [table[position] for table in tables]
        with about_column(field.name):
            if (dtype := symbolic_dtype(field.type)) is None:
                columns.append(pa.chunked_array([c for p in pieces for c in p.chunks], field.type))
            else:
                arrays = [from_arrow(p, symbolic_dtype(p.type) or dtype) for p in pieces]
                columns.append(to_arrow(arrays[0]._concat_same_type(arrays)))
    return pa.table(columns, names, metadata=tables[0].schema.metadata)
