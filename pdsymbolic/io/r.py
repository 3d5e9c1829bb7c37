"""R data files with the tables of RSDA, HistDAWass, symbolicDA and dataSDA."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import pandas_dtype

from pdsymbolic.arrays import histogram_array, interval_array, modal_array, set_array
from pdsymbolic.arrays.notation import guess_kind, parse_column
from pdsymbolic.arrays.notation.bad_rows import cause_of, describe, find_bad_row
from pdsymbolic.arrays.notation.scalars import NUMBER, as_texts, matches
from pdsymbolic.io.fields import chosen_types, frame_of
from pdsymbolic.io.igap import has_pairs, read_pairs
from pdsymbolic.io.wide import bound_pairs, from_bounds
from pdsymbolic.runtime.errors import about_column, choose, import_extra, listed

_ROUNDING = 1e-9


def read_r(
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    kinds: Mapping[str, Any] | None = None,
    bounds: bool = True,
    invalid: str = "missing",
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a symbolic table from an `.rda`, `.RData` or `.rds` file. Needs the `r` extra.

    It may be an RSDA table, a HistDAWass matrix or time series, an n × p × 2 array of bounds, or
    a data frame with cells as text. No R code is run.

    Parameters
    ----------
    path : path
    name : str, optional
        The object to read, if the file holds several.
    kinds : dict, optional
        As in `read_csv`.
    bounds : bool, default True
        Whether columns such as `x_min` and `x_max` become intervals, as in `from_bounds`.
    invalid : {"missing", "raise"}, default "missing"
        What becomes of the odd misprinted cell in published data, with bounds or edges that fall.
        It is made missing with a warning that quotes it, or it is an error.
    encoding : str, default "utf-8"
        That of texts which do not declare their own.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import rdata
    >>> rdata.write_rds("pulse.rds", pd.DataFrame({"pulse_min": [44.0], "pulse_max": [68.0]}))
    >>> pds.read_r("pulse.rds")
          pulse
    0  [44, 68]
    """
    lenient = choose("invalid", invalid, ("missing", "raise")) == "missing"
    objects = _load(path, encoding)
    if (name is None and len(objects) != 1) or (name is not None and name not in objects):
        raise ValueError(f"the file holds {listed(objects, 100)}; choose one with name=")
    table = objects[name or next(iter(objects))]
    names, columns, index = _table(table)
    chosen = chosen_types(kinds, names)
    arrays = []
    notes: list[str] = []

    @contextlib.contextmanager
    def building(label: Any) -> Iterator[_Builder]:
        built = _Builder(index, [] if lenient else None)
        with about_column(label):
            yield built
        notes.extend(f"column {label!r}: {fault}" for fault in built.faults or ())

    for label, column in zip(names, columns, strict=True):
        with building(label) as built:
            arrays.append(_column(column, chosen.get(label), built))
    frame = frame_of(names, arrays, index)
    pairs = _numeric_pairs(frame.drop(columns=list(chosen))) if bounds else {}
    for label, pair in pairs.items():
        with building(label) as built:
            frame.loc[built(_intervals, frame[pair].to_numpy(float)).isna(), pair] = np.nan
    if notes:
        warnings.warn("\n".join(["impossible cells are left missing:", *notes]), stacklevel=2)
    return from_bounds(frame, pairs) if pairs else frame


def _numeric_pairs(frame: pd.DataFrame) -> dict[Any, list[str]]:
    numbers = frame.select_dtypes("number")
    try:
        return {name: list(numbers.columns[places]) for name, places in bound_pairs(numbers)}
    except ValueError:  # there are none
        return {}


class _Object:
    """An object in rdata's parse tree, whose own conversion would drop the attributes."""

    def __init__(self, node: Any, encoding: str) -> None:
        self._node, self._encoding = node.referenced_object or node, encoding
        self.type = self._node.info.type.name
        self.attributes = self._tagged(self._node.attributes)
        self.classes = self.listed("class")

    def _tagged(self, link: Any) -> dict[str, _Object]:
        entries = {}
        while link is not None and link.info.type.name == "LIST":
            tag = (link.tag.referenced_object or link.tag).value.value.decode(self._encoding)
            entries[tag], link = _Object(link.value[0], self._encoding), link.value[1]
        return entries

    def workspace(self) -> dict[str, _Object]:
        return self._tagged(self._node)

    def members(self) -> list[_Object]:
        nodes = self._node.value if self.type == "VEC" else []
        return [_Object(node, self._encoding) for node in nodes]

    def part(self, name: str) -> _Object:
        """A slot, attribute or named member."""
        parts = dict(zip(self.listed("names"), self.members(), strict=False)) | self.attributes
        if name not in parts:
            raise ValueError(f"an R object has no part {name!r}; save it again with its package")
        return parts[name]

    def listed(self, attribute: str) -> list[Any]:
        return self.attributes[attribute].values().tolist() if attribute in self.attributes else []

    def values(self) -> Any:
        """An atomic vector as an array; a factor as a Categorical."""
        if self.type == "STR":
            convert = import_extra("rdata.conversion", "r").convert
            bare = dataclasses.replace(self._node, attributes=None)
            texts = convert(bare, default_encoding=self._encoding)
            return np.array(texts.tolist(), object)
        if self.type in ("NILVALUE", "NIL"):
            return np.empty(0)
        if self.type not in ("LGL", "INT", "REAL", "CPLX"):
            raise ValueError(f"R's {self.type} objects are not cells; leave them out in R")
        values, absent = np.ma.getdata(self._node.value), np.ma.getmaskarray(self._node.value)
        if "factor" in self.classes:
            codes = np.where(absent, 0, values) - 1
            return pd.Categorical.from_codes(
                codes, self.listed("levels"), "ordered" in self.classes
            )
        if self.type == "LGL":
            return pd.arrays.BooleanArray(values.astype(bool), absent) if absent.any() else values
        if self.type == "INT":
            return np.where(absent, np.nan, values) if absent.any() else values.astype(np.int64)
        return np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN that numpy warns of


def _load(path: str | os.PathLike[str], encoding: str) -> dict[str, _Object]:
    parser = import_extra("rdata.parser", "r")
    file = Path(path).expanduser()
    content = file.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):  # about the extension; the content decides
            tree = parser.parse_data(content)
    except Exception as error:  # whatever the parser or a decompressor trips over
        raise ValueError(
            f"{str(file)!r} is damaged, or no R data file ({error!r}); "
            "write it with save() or saveRDS()"
        ) from error
    root = _Object(tree.object, encoding)
    return root.workspace() or {file.stem: root}


def _index(labels: Sequence[Any], count: int) -> pd.Index:
    # R stores automatic row names as a pair that starts with NA.
    given = len(labels) == count and count and not pd.isna(labels[0])
    return pd.Index(labels) if given else pd.RangeIndex(count)


def _table(table: _Object) -> tuple[list[str], list[Any], pd.Index]:
    """Names, columns and row labels. A column is an R vector, or a builder with its cells."""
    columns: list[Any]
    if "data.frame" in table.classes:
        columns, numbers = table.members(), table.listed("row.names")
        automatic = len(numbers) == 2 and pd.isna(numbers[0])
        count = abs(int(numbers[1])) if automatic else len(numbers)
        return table.listed("names"), columns, _index(table.listed("concept") or numbers, count)
    if "HTS" in table.classes:
        cells = table.part("data").members()
        stamps = pd.Index([cell.part("tstamp").values()[0] for cell in cells], name="tstamp")
        return ["histogram"], [(_distributions, cells)], stamps
    matrix = table.part("M") if "MatH" in table.classes else table
    shape = matrix.listed("dim")
    if matrix is not table and len(shape) == 2:
        cells = matrix.members()
        columns = [(_distributions, cells[k * shape[0] :][: shape[0]]) for k in range(shape[1])]
    elif len(shape) == 3 and shape[2] == 2 and table.type in ("REAL", "INT"):
        array = table.values().reshape(shape, order="F")
        columns = [(_intervals, array[:, k]) for k in range(shape[1])]
    else:
        raise ValueError(
            f"the object ({listed(table.classes) or table.type}) is not a data frame, a MatH, an "
            "HTS or an n × p × 2 array of bounds; convert it to one in R"
        )
    sides = matrix.attributes["dimnames"].members() if "dimnames" in matrix.attributes else []
    labels, names = [side.values().tolist() for side in sides[:2]] or ([], [])
    return names or [f"V{k + 1}" for k in range(shape[1])], columns, _index(labels, shape[0])


def _column(column: Any, type: str | None, built: _Builder) -> Any:
    if isinstance(column, tuple):
        values = built(*column)
    elif column.type == "VEC":
        build = next((_LISTS[name] for name in column.classes if name in _LISTS), None)
        if build is None:
            raise ValueError("it is a list of something other than cells; leave it out in R")
        values = built(build, column.members())
    else:
        values = _atomic(column, type, built)
    return pd.Series(values).astype("string" if type == "str" else type).array if type else values


def _atomic(column: _Object, type: str | None, built: _Builder) -> Any:
    values, rows = column.values(), built.rows
    if len(values) != len(rows):
        raise ValueError("it is a matrix; give each of its columns a name of its own in R")
    if column.type == "CPLX":
        pairs = np.column_stack([values.real, np.where(np.isnan(values), np.nan, values.imag)])
        return built(_intervals, pairs)
    if "Date" in column.classes:
        return pd.to_datetime(values, unit="D").array
    if "POSIXct" in column.classes:
        return pd.to_datetime(values, unit="s", utc=True).array
    if column.type != "STR" and "factor" not in column.classes:
        return values
    texts = as_texts(np.asarray(values, object))
    # In R a decimal comma is no number, yet "1,5" may still be one, so it takes more to be a pair.
    plain_pairs = matches(texts, ".*(?:[.]|, ).*").any() or type == "symbolic[interval]"
    if type in (None, "symbolic[interval]") and has_pairs(texts) and plain_pairs:
        return read_pairs(texts, rows)
    # dataSDA has a misprint, a semicolon before a mass, that its users have no way to correct.
    texts = pc.replace_substring_regex(texts, rf"([0-9][\])]);(\s*{NUMBER}\s*[;}}])", r"\1,\2")
    type = type or ((kind := guess_kind(texts)) and f"symbolic[{kind}]")
    if type in (None, "str"):
        return pd.Series(values).infer_objects().array
    cells = parse_column(texts, pandas_dtype(type), rows=rows)
    return cells.with_element("str") if cells.dtype.element == "object" else cells


class _Builder(NamedTuple):
    """Makes columns from R's numeric cells, which R itself never checks."""

    rows: pd.Index
    #: Where to note each impossible cell, which becomes missing. With None, one is an error.
    faults: list[str] | None

    def __call__(self, build: Any, cells: Any) -> Any:
        kept = np.arange(len(cells))

        def some(part: slice) -> Any:
            return build([cells[row] for row in kept[part]])

        while True:
            try:
                array = some(slice(None))
                break
            except ValueError as error:
                cause = cause_of(error)
            row = kept[find_bad_row(some, len(kept), cause)]
            fault = describe(row, lambda row: _text(cells[row]), self.rows, cause)
            kept = kept[kept != row]
            if self.faults is None or len(cells) - len(kept) > max(len(cells) // 10, 1):
                raise ValueError(fault)  # so many are no misprints
            self.faults.append(fault)
        return array.take(pd.Index(kept).get_indexer(range(len(cells))), allow_fill=True)


def _text(cell: Any) -> str:
    if isinstance(cell, np.ndarray):
        return str(cell.tolist())
    slots = [cell.attributes[name] for name in "xp" if name in cell.attributes]
    return " ".join(str(part.values().tolist()) for part in cell.members() or slots)


def _intervals(pairs: list[np.ndarray]) -> Any:
    return interval_array(*np.reshape(pairs, (-1, 2)).T)


def _distributions(cells: list[_Object]) -> Any:
    """HistDAWass gives the mass up to each edge."""
    edges, masses = [], []
    for cell in cells:
        x, p = (cell.part(name).values() for name in "xp") if cell.attributes else ([], [])
        if len(p) and p[0] > _ROUNDING:  # mass at the first edge
            x, p = np.append(x[0], x), np.append(0, p)
        edges.append(x)
        steps = np.diff(p)
        masses.append(np.where((steps < 0) & (steps > -_ROUNDING), 0, steps))
    return histogram_array(edges, masses)


def _histograms(cells: list[_Object]) -> Any:
    edges, masses = (
        [cell.part(name).values() if cell.members() else None for cell in cells]
        for name in ("breaks", "props")
    )
    return histogram_array([[] if row is None else row for row in edges], masses)


def _modals(cells: list[_Object]) -> Any:
    return modal_array(
        dict(zip(*(cell.part(name).values().tolist() for name in ("var", "prop")), strict=True))
        if cell.members()
        else None
        for cell in cells
    )


def _sets(cells: list[_Object]) -> Any:
    rows = [None if cell.type == "NILVALUE" else cell.values() for cell in cells]
    return set_array(
        None if row is None or (len(row) and pd.isna(row).all()) else row.tolist() for row in rows
    )


_LISTS = {"symbolic_histogram": _histograms, "symbolic_modal": _modals, "symbolic_set": _sets}
