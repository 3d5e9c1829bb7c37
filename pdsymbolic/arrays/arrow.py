"""Arrow extension types, and conversion to and from them.

Every row carries its own edges or categories in a struct of plain lists, so files concatenate and
other tools can read them. Nothing that comes from Arrow is trusted: it passes the same checks as a
user's input.
"""

from __future__ import annotations

import contextlib
import json
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, DEFAULT_ELEMENTS, SymbolicDtype
from pdsymbolic.arrays.histogram import HistogramArray
from pdsymbolic.arrays.interval import interval_array
from pdsymbolic.arrays.recipes import CellRecipe, joint_recipe
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.threads import run_tasks, spans

VERSION = 3

FIELDS = {
    "interval": ("lower", "upper"),
    "histogram": ("edges", "probs"),
    "modal": ("categories", "probs"),
    "set": ("items",),
}
#: From version 2 every column has these too, if only as nulls, so that all files have one type.
TALLY_FIELDS = ("count", "weight", "squared_weights", "missing_weight")
#: From version 3 histograms also have these: the range to which their edges are clipped.
RANGE_FIELDS = ("minimum", "maximum")
#: From version 3 every row has its column's recipe, so that it too survives folders and filters.
RECIPE_FIELD = "recipe"
_FLOAT_LISTS = pa.large_list(pa.field("item", pa.float64(), nullable=False))  # quicker to decode
_VALUE_TYPES = {
    "float64": pa.float64(),
    "int64": pa.int64(),
    "bool": pa.bool_(),
    "str": pa.large_string(),
    "date": pa.date32(),
}
_REWRITE = "correct the file, or write it again from its source"


class SymbolicType(pa.ExtensionType):
    """The Arrow type of a symbolic column."""

    kind: ClassVar[str]

    def __init__(self, storage_type: pa.DataType, metadata: dict[str, Any]) -> None:
        self.metadata = metadata
        super().__init__(storage_type, f"pdsymbolic.{self.kind}")

    def __arrow_ext_serialize__(self) -> bytes:
        return json.dumps(self.metadata).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> Any:
        # Checks wait for `dtype`, so that the other columns of a newer file can still be read.
        try:
            return cls(storage_type, dict(json.loads(serialized)))
        except (ValueError, TypeError):
            return cls(storage_type, {})

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) is True and self.metadata == other.metadata

    def __ne__(self, other: Any) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.kind, self.storage_type))

    def dtype(self) -> SymbolicDtype:
        version = self.metadata.get("version")
        if isinstance(version, int) and version > VERSION:
            raise ValueError(
                f"its {self.kind} cells are stored in layout version {version}, and this release "
                f"reads up to version {VERSION}; upgrade pdsymbolic"
            )
        if version not in range(1, VERSION + 1) or "element" not in self.metadata:
            raise ValueError(f"the description of its {self.kind} cells is damaged; {_REWRITE}")
        return SymbolicDtype(self.kind, self.metadata["element"])

    def to_pandas_dtype(self) -> SymbolicDtype:
        return self.dtype()


class IntervalType(SymbolicType):
    kind = "interval"


class HistogramType(SymbolicType):
    kind = "histogram"


class ModalType(SymbolicType):
    kind = "modal"


class SetType(SymbolicType):
    kind = "set"


_TYPES = {cls.kind: cls for cls in (IntervalType, HistogramType, ModalType, SetType)}


def _value_type(dtype: SymbolicDtype) -> pa.DataType:
    if dtype.element in _VALUE_TYPES:
        return _VALUE_TYPES[dtype.element]
    if dtype.element == "object":
        raise TypeError(
            "Arrow cannot store categories of mixed or custom types; make them text with "
            f'astype("symbolic[{dtype.cell_kind}, str]")'
        )
    times = pd.Index([], dtype=dtype.element)
    if times.dtype.kind == "m":
        return pa.duration(times.unit)
    # Parquet has no timestamps in seconds, and a changed storage type loses the extension type.
    return pa.array(times.as_unit("ms") if times.unit == "s" else times).type


def arrow_type(dtype: SymbolicDtype) -> SymbolicType:
    """The one Arrow type of a dtype."""
    kind, values = dtype.cell_kind, _value_type(dtype)
    special = {"lower": values, "upper": values, "edges": _FLOAT_LISTS, "probs": _FLOAT_LISTS}
    fields = [(name, special.get(name, pa.large_list(values))) for name in FIELDS[kind]]
    numbers = TALLY_FIELDS + RANGE_FIELDS if kind == "histogram" else TALLY_FIELDS
    fields += [(name, pa.float64()) for name in numbers]
    storage = pa.struct([*fields, (RECIPE_FIELD, pa.large_string())])
    return _TYPES[kind](storage, {"version": VERSION, "element": dtype.element})


def _is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _element_of(type: pa.DataType) -> str | None:
    if pa.types.is_dictionary(type):
        return _element_of(type.value_type)
    if pa.types.is_timestamp(type) or pa.types.is_duration(type):
        return str(pa.array([], type).to_pandas().dtype)
    tests = {
        "float64": pa.types.is_floating(type) or pa.types.is_decimal(type),
        "int64": pa.types.is_integer(type),
        "bool": pa.types.is_boolean(type),
        "date": pa.types.is_date(type),
        "str": type in (pa.string(), pa.large_string(), pa.string_view()),
    }
    return next((element for element, holds in tests.items() if holds), None)


def symbolic_dtype(type: pa.DataType) -> SymbolicDtype | None:
    """The dtype for one of our types, or for a plain struct with the same fields; else None."""
    if isinstance(type, SymbolicType):
        return type.dtype()
    if not pa.types.is_struct(type):
        return None
    names = sorted(field.name for field in type)
    for optional in (TALLY_FIELDS, RANGE_FIELDS) if "edges" in names else (TALLY_FIELDS,):
        elements = [_element_of(field.type) for field in type if field.name in optional]
        if len(elements) == len(optional) and set(elements) <= {"float64", "int64"}:
            names = [name for name in names if name not in optional]
    if RECIPE_FIELD in names and _element_of(type.field(RECIPE_FIELD).type) == "str":
        names.remove(RECIPE_FIELD)
    kind = next((kind for kind, fields in FIELDS.items() if sorted(fields) == names), None)
    if kind is None:
        return None
    types = [type.field(name).type for name in FIELDS[kind]]
    if kind != "interval":
        if not all(map(_is_list, types)):
            return None
        types = [part.value_type for part in types]
    first, *rest = map(_element_of, types)
    numbers = [element in ("float64", "int64") for element in (first, *rest)]
    if kind in ("modal", "set"):
        return SymbolicDtype(kind, first) if first and all(numbers[1:]) else None
    if all(numbers):
        return SymbolicDtype(kind)
    if kind == "interval" and rest == [first] and first not in (None, "str", "bool"):
        return SymbolicDtype(kind, "datetime64[ms]" if first == "date" else first)
    return None


def to_arrow(array: Any, type: pa.DataType | None = None) -> pa.Array:
    """A symbolic array as an extension array, or as the struct `type`."""
    if isinstance(type, SymbolicType):
        array = array.astype(type.dtype(), copy=False)
    usual = arrow_type(array.dtype)
    missing = array.isna()
    children = [_child(array, field, _mask(missing)) for field in usual.storage_type]
    if array.tally and (type is None or type == usual):  # a missing cell keeps its counts
        missing &= np.logical_and.reduce(np.isnan(array.tally))
    storage = pa.StructArray.from_arrays(
        children, fields=list(usual.storage_type), mask=_mask(missing)
    )
    if type is None or isinstance(type, SymbolicType):
        type = type or usual
        return pa.ExtensionArray.from_storage(type, storage.cast(type.storage_type))
    return storage.cast(type)


def _mask(flags: np.ndarray) -> pa.Array | None:
    return pa.array(flags) if flags.any() else None


def _child(array: Any, field: pa.Field, mask: pa.Array | None) -> pa.Array:
    """One field of the struct."""
    if field.name in TALLY_FIELDS:
        if array.tally is None:
            return pa.nulls(len(array), field.type)
        return pa.array(array.tally[TALLY_FIELDS.index(field.name)], from_pandas=True)
    if field.name == RECIPE_FIELD:
        text = array.recipe and array.recipe.to_json()
        return pa.repeat(pa.scalar(text, field.type), len(array))
    if field.name in RANGE_FIELDS:
        if not array.has_ranges:
            return pa.nulls(len(array), field.type)
        return pa.array(array.ranges()[RANGE_FIELDS.index(field.name)], from_pandas=True)
    if field.name in FIELDS["interval"]:
        return pa.array(getattr(array.storage, field.name), from_pandas=True).cast(field.type)
    if field.name == "edges":
        offsets, values = array.without_ranges().row_edges()
    elif field.name == "probs":
        offsets, values = array.offsets, array.shares()
    else:
        names = pa.array(array.categories if len(array.codes) else [], from_pandas=True)
        offsets, values = array.offsets, names.cast(field.type.value_type).take(array.codes)
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
    return pa.LargeListArray.from_arrays(offsets, values, field.type, mask=mask)


def from_arrow(array: pa.Array | pa.ChunkedArray, dtype: SymbolicDtype) -> SymbolicArray:
    """Check an extension array, or a plain struct with our fields, and return it as `dtype`."""
    column = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    if pa.types.is_null(column.type):
        column = pa.chunked_array([pa.nulls(len(column), arrow_type(dtype).storage_type)])
    stored = symbolic_dtype(column.type)
    if isinstance(column.type, SymbolicType):
        chunks = [chunk.storage for chunk in column.chunks]
        column = pa.chunked_array(chunks, column.type.storage_type)
    found = symbolic_dtype(column.type)
    if stored is None or found is None or found.cell_kind != stored.cell_kind:
        fields = " and ".join(FIELDS[dtype.cell_kind])
        raise TypeError(f"cannot read {column.type} as {dtype}; it needs a struct of {fields}")
    column.validate(full=True)
    children = _children(column)
    cells: Any = _read(stored.cell_kind, *(children[name] for name in FIELDS[stored.cell_kind]))
    if RANGE_FIELDS[0] in children:
        cells = cells.with_checked_ranges(*(_floats(children[name]) for name in RANGE_FIELDS))
    if RECIPE_FIELD in children:
        texts = children[RECIPE_FIELD].unique().drop_null().to_pylist()
        cells = cells.with_recipe(joint_recipe(map(CellRecipe.from_json, texts)))
    cells = cells.with_tally(_read_tally(children))
    cells = cells.with_element(stored.element).to_kind(dtype.cell_kind)
    return cells if dtype.has_default_element else cells.with_element(dtype.element)


def _children(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    return dict(zip((field.name for field in column.type), column.flatten(), strict=True))


def _read_tally(children: dict[str, pa.ChunkedArray]) -> Tally | None:
    fields = [children[name] for name in TALLY_FIELDS if name in children]
    if all(field.null_count == len(field) for field in fields):
        return None
    return Tally(*map(_floats, fields)).checked()


def _only_grid(offsets: np.ndarray, edges: pa.ChunkedArray) -> np.ndarray | None:
    """The valid edges that all rows have, if they do; found without copying those of each row."""
    lengths = np.diff(offsets)
    width = lengths.max(initial=0)
    if width < 2 or edges.null_count or np.count_nonzero(lengths) * width != len(edges):
        return None
    grid = _floats(edges[:width]) + 0.0

    def repeats(chunk: pa.Array) -> bool:
        values = chunk.cast(pa.float64(), safe=False).to_numpy()
        return (values[:width] == grid).all() and (values[width:] == values[:-width]).all()

    valid = np.isfinite(grid).all() and (grid[1:] >= grid[:-1]).all()
    return grid if valid and all(run_tasks(repeats, list(filter(len, edges.chunks)))) else None


def _read(kind: str, first: pa.ChunkedArray, second: Any = None) -> SymbolicArray:
    if kind == "interval":
        return interval_array(_values(first), _values(second))
    offsets, flat = _unnest(first)
    masses = None
    if second is not None:
        mass_offsets, masses = _unnest(second)
        lengths, extra = np.diff(mass_offsets), kind == "histogram"
        mismatched = np.diff(offsets) != lengths + (extra & (lengths > 0))
        reject_rows(mismatched, " and ".join(FIELDS[kind]) + " do not match", _REWRITE)
        masses = _floats(masses)
        if kind == "histogram":
            if (grid := _only_grid(offsets, flat)) is not None:
                return HistogramArray.on_grid(grid, masses, mass_offsets)
            return HistogramArray.from_checked_rows(offsets, _floats(flat), mass_offsets, masses)
    if pa.types.is_dictionary(flat.type):
        flat = flat.cast(flat.type.value_type)
    encoded = flat.combine_chunks().dictionary_encode()
    codes, names = encoded.indices.fill_null(-1).to_numpy(), _values(encoded.dictionary)
    array_type: Any = ARRAY_TYPES[kind]
    missing = np.array(first.is_null(), bool)
    return array_type.from_entries(offsets, codes, names, masses, missing, ordered=False)


def _unnest(lists: pa.ChunkedArray) -> tuple[np.ndarray, pa.ChunkedArray]:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    flat = pa.chunked_array([chunk.flatten() for chunk in lists.chunks], lists.type.value_type)
    return ragged.offsets_of(lengths), flat


def _floats(values: pa.ChunkedArray) -> np.ndarray:
    """A copy that is ours to scale in place, with NaN for null."""
    floats, out = values.cast(pa.float64(), safe=False), np.empty(len(values))

    def copy(span: tuple[int, int]) -> None:
        parts = [part.to_numpy(zero_copy_only=False) for part in floats[slice(*span)].chunks]
        np.concatenate(parts, out=out[slice(*span)])

    run_tasks(copy, spans(len(out), 1 << 20))
    return out


def _values(values: pa.Array | pa.ChunkedArray) -> pd.Series:
    return (values.cast(pa.float64()) if pa.types.is_decimal(values.type) else values).to_pandas()


for _kind in DEFAULT_ELEMENTS:
    with contextlib.suppress(pa.ArrowKeyError):  # already there after a reload
        pa.register_extension_type(arrow_type(SymbolicDtype(_kind)))
