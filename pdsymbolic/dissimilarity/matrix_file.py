"""A matrix as Parquet: the labels as the index, and for each row its distances to later rows."""

from __future__ import annotations

import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa

from pdsymbolic.dissimilarity.matrix import Matrix
from pdsymbolic.io.atomic import replacing
from pdsymbolic.io.formats.seal import check_seal, naming_damage, seal
from pdsymbolic.maths.ragged import offsets_of

VERSION = 2
_KEY = b"pdsymbolic.dissimilarity"
_COLUMN = "to_later_rows"
_VALUES_PER_GROUP = 1 << 22


def write(path: str | os.PathLike[str], matrix: Matrix) -> None:
    import pyarrow.parquet as pq

    index = matrix.index
    rows = pa.LargeListArray.from_arrays(
        offsets_of(np.arange(len(index))[::-1]), matrix.condensed()
    )
    labels = pa.Table.from_pandas(pd.DataFrame(index=index), preserve_index=True)
    about = {
        "version": VERSION,
        "measures": list(matrix.measures.items()),
        "euclidean": matrix.is_euclidean,
    }
    about["euclidean_measures"] = matrix.has_euclidean_measures
    if (noise := matrix._noise_levels()).any():
        about["noise"] = noise.tolist()
    metadata = {**labels.schema.metadata, _KEY: json.dumps(about, default=str)}
    table = labels.append_column(_COLUMN, rows).replace_schema_metadata(metadata)
    group = max(1, _VALUES_PER_GROUP // max(1, len(index)))
    with replacing(path) as scratch:
        pq.write_table(
            table, scratch, row_group_size=group, use_dictionary=False, write_page_checksum=True
        )
        seal(scratch)


def read(path: str | os.PathLike[str]) -> Matrix:
    import pyarrow.parquet as pq

    name = repr(os.fspath(path))
    path = os.path.expanduser(path)
    with open(path, "rb") as raw:
        check_seal(raw, name)
    with naming_damage(name, True), pq.ParquetFile(path, page_checksum_verification=True) as file:
        schema = file.schema_arrow
        if _KEY not in (schema.metadata or {}):
            raise ValueError(f"{name} holds no dissimilarity matrix; for a table use read_parquet")
        about = json.loads(schema.metadata[_KEY])
        if about["version"] > VERSION:
            raise ValueError(
                f"{name} has format version {about['version']}, newer than {VERSION}; "
                "upgrade pdsymbolic"
            )
        index = (
            file.read([column for column in schema.names if column != _COLUMN]).to_pandas().index
        )
        lengths = np.arange(len(index))[::-1]
        dtype = schema.field(_COLUMN).type.value_type.to_pandas_dtype()
        offsets = offsets_of(lengths)
        row = 0
        values = np.empty(offsets[-1], dtype)
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, [_COLUMN]).column(0).combine_chunks()
            part = rows.flatten().to_numpy(zero_copy_only=False)
            fits = np.array_equal(rows.value_lengths(), lengths[row : row + len(rows)])
            if not fits or not ((part >= 0) & (part < np.inf)).all():
                raise ValueError(f"{name} is damaged near row {row}; write it again")
            values[offsets[row] : offsets[row + len(rows)]] = part
            row += len(rows)
        if not row == len(index) == file.metadata.num_rows:  # a damaged page header ends a column
            raise ValueError(f"{name} is damaged near row {row}; write it again")
    measures = {tuple(c) if isinstance(c, list) else c: text for c, text in about["measures"]}
    euclidean = about["euclidean"]
    euclidean_measures = about.get("euclidean_measures", euclidean)
    noise = np.array(about["noise"], float) if "noise" in about else None
    return Matrix(values, index, measures, euclidean, euclidean_measures, _noise=noise)
