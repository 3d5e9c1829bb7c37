"""R data files with the tables of RSDA, HistDAWass, symbolicDA, MAINT.Data and dataSDA."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import is_numeric_dtype, pandas_dtype

from pdsymbolic.arrays import SymbolicDtype, histogram_array, interval_array, modal_array, set_array
from pdsymbolic.arrays.notation import guess_kind, parse_column
from pdsymbolic.arrays.notation.bad_rows import build_without_misprints
from pdsymbolic.arrays.notation.scalars import (
    NUMBER,
    as_texts,
    cleaned,
    matches,
    mostly,
    read_numbers,
)
from pdsymbolic.io.binned.brackets import closed_bounds
from pdsymbolic.io.binned.wide import bound_pairs, from_bounds
from pdsymbolic.io.csv.fields import chosen_types, frame_of
from pdsymbolic.io.formats.igap import has_pairs, read_pairs
from pdsymbolic.io.formats.r_objects import RObject, load
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.runtime.errors import about_column, choose, listed

_ROUNDING = 1e-9


def read_r(
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    kinds: Mapping[str, Any] | None = None,
    bounds: bool = True,
    invalid: Literal["missing", "raise"] = "missing",
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a symbolic table from an `.rda`, `.RData` or `.rds` file. Needs the `r` extra.

    It may be an RSDA table, a HistDAWass matrix or time series, a `symbolic` object of
    symbolicDA, an `IData` of MAINT.Data, an n × p × 2 array of bounds, or a data frame with cells
    as text. No R code is run.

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
        What becomes of the odd misprinted cell in published data, whose text cannot be read or
        whose bounds or edges fall. It is made missing with a warning that quotes it, or it is an
        error.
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
    objects = load(path, encoding)
    if (name is None and len(objects) != 1) or (name is not None and name not in objects):
        raise ValueError(f"the file holds {listed(objects, 100)}; choose one with name=")
    table = objects[name or next(iter(objects))]
    names, columns, index = _table(table)
    chosen = chosen_types(kinds, names)
    faults: dict[Any, list[str]] = {}

    def builder(label: Any) -> _Builder:
        return _Builder(index, faults.setdefault(label, []) if lenient else None)

    arrays = []
    for label, column in zip(names, columns, strict=True):
        with about_column(label):
            arrays.append(_column(column, chosen.get(label), builder(label)))
    frame = frame_of(names, arrays, index)
    pairs = _numeric_pairs(frame.drop(columns=list(chosen))) if bounds else {}
    for label, pair in pairs.items():
        build = _intervals if all(map(is_numeric_dtype, frame[pair].dtypes)) else _spelled_intervals
        with about_column(label):
            cells = builder(label)(build, frame[pair].to_numpy())
        frame[pair[0]], frame[pair[1]] = (side.to_numpy() for side in cells.cell_bounds())
    if notes := [f"column {label!r}: {fault}" for label in faults for fault in faults[label]]:
        warn_caller("\n".join(["impossible cells are left missing:", *notes]))
    return from_bounds(frame, pairs) if pairs else frame


def _numeric_pairs(frame: pd.DataFrame) -> dict[Any, list[str]]:
    def has_numbers(column: pd.Series) -> bool:
        if column.dtype.kind != "O" or isinstance(column.dtype, SymbolicDtype):
            return column.dtype.kind in "iuf"
        return mostly(cleaned(as_texts(column.astype("string"))).drop_null(), NUMBER)

    numbers = frame.loc[:, [has_numbers(column) for _, column in frame.items()]]
    try:
        return {name: list(numbers.columns[places]) for name, places in bound_pairs(numbers)}
    except ValueError:  # there are none
        return {}


def _index(labels: Sequence[Any], count: int) -> pd.Index:
    # R stores automatic row names as a pair that starts with NA.
    given = len(labels) == count and count and not pd.isna(labels[0])
    return pd.Index(labels) if given else pd.RangeIndex(count)


def _table(table: RObject) -> tuple[list[str], list[Any], pd.Index]:
    """Names, columns and row labels. A column is a vector, or a builder with its cells."""
    columns: list[Any]
    if "data.frame" in table.classes:
        numbers = table.listed("row.names")
        automatic = len(numbers) == 2 and pd.isna(numbers[0])
        count = abs(int(numbers[1])) if automatic else len(numbers)
        index = _index(table.listed("concept") or numbers, count)
        return table.listed("names"), table.members(), index
    if "IData" in table.classes:
        return _midpoints_and_ranges(table)
    if "symbolic" in table.classes:
        return _symbolic_object(table)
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
            "HTS, an IData, a symbolic object or an n × p × 2 array of bounds; convert it in R"
        )
    sides = matrix.attributes["dimnames"].members() if "dimnames" in matrix.attributes else []
    labels, names = [side.values().tolist() for side in sides[:2]] or ([], [])
    return names or [f"V{k + 1}" for k in range(shape[1])], columns, _index(labels, shape[0])


def _midpoints_and_ranges(table: RObject) -> tuple[list[str], list[Any], pd.Index]:
    """MAINT.Data keeps a frame of midpoints and one of the logarithms of the widths."""
    names, centres, index = _table(table.part("MidP"))
    columns = [
        (_intervals, centre.values()[:, None] + np.outer(np.exp(log.values()), [-0.5, 0.5]))
        for centre, log in zip(centres, table.part("LogR").members(), strict=True)
    ]
    if labels := table.listed("ObsNames"):
        index = _index(labels, len(index))
    return table.listed("VarNames") or names, columns, index


def _symbolic_object(table: RObject) -> tuple[list[str], list[Any], pd.Index]:
    """symbolicDA keeps numbers in arrays, and categories in long tables that refer by number."""

    def lines(part: str, *numbers: str) -> pd.DataFrame:
        texts = zip(table.part(part).listed("names"), table.part(part).members(), strict=True)
        frame = pd.DataFrame({name: np.asarray(column.values()) for name, column in texts})
        if lacking := [name for name in numbers if name not in frame]:
            raise ValueError(f"{part!r} has no {listed(lacking)}; save it again with symbolicDA")
        return frame.assign(**{n: pd.to_numeric(frame[n], errors="coerce") for n in numbers})

    def labels(frame: pd.DataFrame) -> pd.Index:
        readable = frame["label"].is_unique and not frame["label"].astype(str).str.isdigit().all()
        return pd.Index(frame["label" if readable else "name"].tolist())

    def numbers(part: str, place: int) -> np.ndarray:
        array = table.part(part)
        values = pd.to_numeric(array.values(), errors="coerce")
        return values.reshape(array.listed("dim"), order="F")[:, place].astype(float)

    def categories(place: int, type: str, details: float) -> Any:
        modal = type == "NM"
        known = lines("detailsListNomModif" if modal else "detailsListNom", "details_no", "num")
        known = known[known["details_no"] == details]
        named = dict(zip(known["num"], known["label"].astype(str), strict=True))
        needed = ["indiv", "variable", "value"]
        found = lines("indivNM", *needed, "frequency") if modal else lines("indivN", *needed)
        cells: list[Any] = [None] * len(index)
        for line in found[(found["variable"] == place + 1) & found["value"].notna()].itertuples():
            if line.value not in named or not 1 <= line.indiv <= len(cells):
                raise ValueError(
                    f"variable {place + 1} has an unlisted row or category; correct it in R"
                )
            row = int(line.indiv) - 1
            cells[row] = (cells[row] or {}) | {named[line.value]: line.frequency if modal else 1}
        return (modal_array, cells) if modal else (set_array, [c and list(c) for c in cells])

    index = labels(lines("individuals"))
    variables = lines("variables", "details")
    columns: list[Any] = []
    for place, (type, details) in enumerate(variables[["type", "details"]].to_numpy()):
        if type == "IC":
            columns.append((_intervals, numbers("indivIC", place)))
        elif type == "C":
            columns.append(numbers("indivC", place).ravel())
        else:
            columns.append(categories(place, type, details))
    return labels(variables).tolist(), columns, index


def _column(column: Any, type: str | None, built: _Builder) -> Any:
    if isinstance(column, tuple):
        values = built(*column)
    elif isinstance(column, np.ndarray):
        values = column
    elif column.type == "VEC":
        build = next((_LISTS[name] for name in column.classes if name in _LISTS), None)
        if build is None:
            raise ValueError("it is a list of something other than cells; leave it out in R")
        values = built(build, column.members())
    else:
        values = _atomic(column, type, built)
    return pd.Series(values).astype("string" if type == "str" else type).array if type else values


def _atomic(column: RObject, type: str | None, built: _Builder) -> Any:
    values = column.values()
    rows = built.rows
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
        return read_pairs(texts, rows, built.faults)
    # dataSDA has a misprint, a semicolon before a mass, that its users have no way to correct.
    texts = pc.replace_substring_regex(texts, rf"([0-9][\])]);(\s*{NUMBER}\s*[;}}])", r"\1,\2")
    type = type or ((kind := guess_kind(texts)) and f"symbolic[{kind}]")
    if type in (None, "str"):
        return pd.Series(values).infer_objects().array
    cells = parse_column(
        texts, pandas_dtype(type), rows=rows, misprints=built.faults, read_labels=closed_bounds
    )
    return cells.with_element("str") if cells.dtype.element == "object" else cells


class _Builder(NamedTuple):
    """Makes columns from R's numeric cells, which R itself never checks."""

    rows: pd.Index
    #: Where to note each impossible cell, which becomes missing. With None, one is an error.
    faults: list[str] | None

    def __call__(self, build: Callable[[list[Any]], Any], cells: Any) -> Any:
        return build_without_misprints(
            lambda kept: build([cells[row] for row in kept]),
            len(cells),
            lambda row: _text(cells[row]),
            self.rows,
            self.faults,
        )


def _text(cell: Any) -> str:
    if not isinstance(cell, RObject):
        return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    slots = [cell.attributes[name] for name in "xp" if name in cell.attributes]
    return " ".join(str(part.values().tolist()) for part in cell.members() or slots)


def _intervals(pairs: list[np.ndarray]) -> Any:
    return interval_array(*np.reshape(pairs, (-1, 2)).T)


def _spelled_intervals(pairs: list[np.ndarray]) -> Any:
    texts = as_texts(pd.array(np.array(pairs, object).ravel(), "string"))
    return interval_array(*read_numbers(cleaned(texts)).reshape(-1, 2).T)


def _distributions(cells: list[RObject]) -> Any:
    """HistDAWass gives the mass up to each edge."""
    edges = []
    masses = []
    for cell in cells:
        x, p = (cell.part(name).values() for name in "xp") if cell.attributes else ([], [])
        if len(p) and p[0] > _ROUNDING:  # mass at the first edge
            x = np.append(x[0], x)
            p = np.append(0, p)
        edges.append(x)
        steps = np.diff(p)
        masses.append(np.where((steps < 0) & (steps > -_ROUNDING), 0, steps))
    return histogram_array(edges, masses)


def _histograms(cells: list[RObject]) -> Any:
    edges, masses = (
        [cell.part(name).values() if cell.members() else None for cell in cells]
        for name in ("breaks", "props")
    )
    return histogram_array([[] if row is None else row for row in edges], masses)


def _modals(cells: list[RObject]) -> Any:
    return modal_array(
        dict(zip(*(cell.part(name).values().tolist() for name in ("var", "prop")), strict=True))
        if cell.members()
        else None
        for cell in cells
    )


def _sets(cells: list[RObject]) -> Any:
    rows = [None if cell.type == "NILVALUE" else cell.values() for cell in cells]
    return set_array(
        None if row is None or (len(row) and pd.isna(row).all()) else row.tolist() for row in rows
    )


_LISTS = {"symbolic_histogram": _histograms, "symbolic_modal": _modals, "symbolic_set": _sets}
