"""Wide tables: a column for each bin, category or bound."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from pdsymbolic.arrays import (
    HistogramArray,
    SymbolicArray,
    interval_array,
    modal_array,
    questions,
    set_array,
)
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.io.brackets import Ends, are_bins, grid_of, parse_bracket
from pdsymbolic.runtime.errors import about_column, choose, listed, require_columns

# No space before the parenthesis: `Weight (kg)` is a unit, not a category.
_LABELLED = r"([^(]*[^(\s])\((.*)\)"
_BOUND_WORDS = {
    "min": "max",
    "minimum": "maximum",
    "lower": "upper",
    "low": "high",
    "lo": "hi",
    "l": "u",
}
_WORD = f"(?P<word>{'|'.join([*_BOUND_WORDS, *_BOUND_WORDS.values()])})"
_AFFIXED = (rf"(?P<stem>.+)[_. ]{_WORD}", rf"{_WORD}[_. ](?P<stem>.+)", _WORD)


def _leaf(name: Hashable) -> Any:
    """Under a MultiIndex, it is the last level that names bins and bounds."""
    return name[-1] if isinstance(name, tuple) else name


def _with_leaf(name: Hashable, leaf: str) -> Hashable:
    return (*name[:-1], leaf) if isinstance(name, tuple) else leaf


def _places(frame: pd.DataFrame, names: Sequence[Hashable], role: str) -> list[int]:
    require_columns(names, frame.columns, role)
    places = frame.columns.get_indexer_for(list(names)).tolist()
    if len(places) != len(names):
        raise ValueError(f"{role} names a column that occurs twice; rename one")
    return places


def _replaced(frame: pd.DataFrame, used: set[int], new: Sequence[tuple[Any, ...]]) -> pd.DataFrame:
    """The frame without the `used` positions, and with each new (position, name, values)."""
    kept = [(k, name, column.array) for k, (name, column) in enumerate(frame.items())]
    columns = sorted([*(c for c in kept if c[0] not in used), *new], key=lambda column: column[0])
    names = Counter(column[1] for column in columns)
    if taken := [column[1] for column in new if names[column[1]] > 1]:
        raise ValueError(f"the result would have two columns named {taken[0]!r}; rename one first")
    values = {k: pd.Series(c[2], dtype=c[2].dtype, copy=False) for k, c in enumerate(columns)}
    result = pd.DataFrame(values, index=range(len(frame)))
    result.index, result.columns = frame.index, pd.Index([column[1] for column in columns])
    if result.columns.nlevels == frame.columns.nlevels:
        result.columns.names = frame.columns.names
    return result


def _variables(frame: pd.DataFrame, wanted: Any) -> dict[Hashable, dict[int, Any]]:
    """For each variable, the label of each of its columns by position."""
    if isinstance(wanted, Mapping):
        return {
            name: dict(zip(_places(frame, own, "variables"), map(_leaf, own), strict=True))
            for name, own in wanted.items()
        }
    found: dict[Hashable, dict[int, Any]] = {}
    bare = {}
    for place, name in enumerate(frame.columns):
        if parse_bracket(_leaf(name)):
            bare[place] = _leaf(name)
        elif match := re.fullmatch(_LABELLED, str(_leaf(name)), re.DOTALL):
            found.setdefault(_with_leaf(name, match[1]), {})[place] = match[2]
    if wanted is None:
        # A lone `log(income)` is a plain column, but a lone share of 1 loses nothing.
        found = {
            name: labels
            for name, labels in found.items()
            if len(labels) > 1
            or is_bool_dtype(column := frame.iloc[:, min(labels)])
            or column.dropna().eq(1).all()
        }
    elif isinstance(wanted, list):
        require_columns(wanted, found, "variables")
        found = {name: found[name] for name in wanted}
    else:
        labels = found.get(wanted, bare)
        found = {wanted: labels} if labels else {}
    if not found and bare:
        raise ValueError('the bins belong to no variable; name it, as in from_wide(frame, "age")')
    if not found:
        raise ValueError(
            f"no columns are named like 'age([0, 18))' or '0_18' among {listed(frame.columns)}; "
            "list them, as in from_wide(frame, {'tenure': ['owner', 'renter']})"
        )
    return found


def _from_counts(counts: pd.DataFrame, kind: str | None, ends: Ends) -> SymbolicArray:
    labels = counts.columns.tolist()
    if text := [
        name
        for name, c in counts.items()
        if not is_numeric_dtype(c.dropna().infer_objects()) and c.count()
    ]:
        raise TypeError(f"the counts of {listed(text)} are not numbers; use pd.to_numeric first")
    if kind is None and all(map(is_bool_dtype, counts.dtypes)):
        kind = "set"
    elif kind is None:
        kind = "histogram" if ends.edges is not None or are_bins(labels) else "modal"
    kind = choose("kind", kind, ("histogram", "modal", "set"))
    if kind != "histogram":
        return modal_array(counts) if kind == "modal" else set_array(counts)
    grid, places = grid_of(labels, ends)
    masses = np.zeros((len(counts), len(grid) - 1))
    masses[:, places] = counts.to_numpy(np.float64, na_value=0.0)
    return HistogramArray.on_grid(grid, masses)


def from_wide(
    frame: pd.DataFrame,
    variables: Any = None,
    *,
    kind: Any = None,
    edges: Any = None,
    bottom: Any = None,
    top: Any = None,
) -> pd.DataFrame:
    """Gather columns of counts into histogram, modal or set columns.

    Labels such as `[0, 10)`, `0_10`, `10-20`, `<10` and `65+` make a histogram, columns of
    booleans a set, and anything else a modal column. A blank counts as 0, and a row with no
    counts is a missing cell.

    Parameters
    ----------
    frame : DataFrame
        The table. Its other columns are kept.
    variables : str, list or dict, optional
        By default, columns named `Variable(label)` are gathered by variable; a list picks some
        variables. One name gathers the columns that are named by a bin alone. A dict gives each
        variable's columns.
    kind : {"histogram", "modal", "set"} or dict, optional
        Overrides the kind. Like the options below, it may be a dict by variable.
    edges : array-like or dict, optional
        The edges, where the labels do not give them.
    bottom, top : float or dict, optional
        Where an open lowest or highest bin ends.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> table = pd.DataFrame({"town": ["Ayr"], "0-18": [20], "18-65": [60], "65+": [20]})
    >>> pds.from_wide(table, "age", top=100).loc[0, "age"]
    HistogramValue([0.0, 18.0, 65.0, 100.0], [0.2, 0.6, 0.2])
    """
    found = _variables(frame, variables)
    options = {"kind": kind, "edges": edges, "bottom": bottom, "top": top}
    for role, option in options.items():
        require_columns(option if isinstance(option, Mapping) else (), found, role)
    new = []
    for name, labels in found.items():
        own_kind, *ends = (o.get(name) if isinstance(o, Mapping) else o for o in options.values())
        with about_column(name):
            if not labels:
                raise ValueError("it has no columns of counts; list at least one")
            counts = frame.iloc[:, list(labels)].set_axis(list(labels.values()), axis=1)
            new.append((min(labels), name, _from_counts(counts, own_kind, Ends(*ends))))
    return _replaced(frame, set().union(*found.values()), new)


def bound_pairs(frame: pd.DataFrame) -> list[tuple[Hashable, list[int]]]:
    pairs, used = [], set[int]()
    for pattern in _AFFIXED:
        found = {}
        for place, name in enumerate(frame.columns):
            match = re.fullmatch(pattern, str(_leaf(name)), re.IGNORECASE)
            if match and place not in used:
                stem = _with_leaf(name, match.groupdict().get("stem", "range"))
                found[stem, match["word"].lower()] = place
        for (stem, word), place in found.items():
            if (upper := found.get((stem, _BOUND_WORDS.get(word, "")))) is not None:
                pairs.append((stem, [place, upper]))
                used.update([place, upper])
    if not pairs:
        raise ValueError(
            f"no columns pair up like 'x_min' and 'x_max' among {listed(frame.columns)}; "
            "name them, as in from_bounds(frame, {'x': ('from', 'to')})"
        )
    return pairs


def from_bounds(
    frame: pd.DataFrame, pairs: Mapping[Hashable, Sequence[Hashable]] | None = None
) -> pd.DataFrame:
    """Join columns of lower and upper bounds into interval columns.

    Parameters
    ----------
    frame : DataFrame
        The table. Its other columns are kept.
    pairs : dict, optional
        `{name: (lower, upper)}`. By default, names pair up that start or end with `min` and `max`,
        `minimum` and `maximum`, `lower` and `upper`, `low` and `high`, `lo` and `hi`, or `l` and
        `u`, in any case, set off by `_`, `.` or a space. Two such words alone become `range`.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> pds.from_bounds(pd.DataFrame({"pulse_min": [44], "pulse_max": [68]}))
          pulse
    0  [44, 68]
    """
    if pairs is None:
        found = bound_pairs(frame)
    elif isinstance(pairs, Mapping) and all(len(pair) == 2 for pair in pairs.values()):
        found = [(name, _places(frame, pair, "pairs")) for name, pair in pairs.items()]
    else:
        raise TypeError(f"pairs must look like {{'x': ('x_from', 'x_to')}}; got {pairs!r}")
    new = []
    for name, places in found:
        with about_column(name):
            new.append((min(places), name, interval_array(*(frame.iloc[:, k] for k in places))))
    return _replaced(frame, {place for _, places in found for place in places}, new)


def _spread(cells: Any) -> list[tuple[str, Any]]:
    """The ending of the name, and the values, of each wide column."""
    if cells.kind == "interval":
        return [("_min", cells.storage.lower.array), ("_max", cells.storage.upper.array)]
    table, labels = questions.proportions(cells)
    columns = list(table.T)
    if cells.kind == "set":
        columns = [pd.arrays.BooleanArray(shares > 0, cells.isna()) for shares in columns]
    return [(f"({label})", values) for label, values in zip(labels, columns, strict=True)]


def to_wide(frame: pd.DataFrame) -> pd.DataFrame:
    new, used = [], set()
    for place, (name, column) in enumerate(frame.items()):
        if isinstance(cells := infer_cells(column), SymbolicArray):
            with about_column(name):
                spread = _spread(cells)
            used.add(place)
            new += [(place, _with_leaf(name, f"{_leaf(name)}{end}"), v) for end, v in spread]
    return _replaced(frame, used, new)
