"""Wide tables: a column for each bin, category or bound."""

from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from pdsymbolic.arrays import (
    CategoryArray,
    HistogramArray,
    IntervalArray,
    ModalArray,
    SetArray,
    SharesArray,
    SymbolicArray,
    interval_array,
    set_array,
)
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.io.binned.counts import last_digit, read_matrix, sum_rows
from pdsymbolic.io.binned.histograms import histograms_of_table
from pdsymbolic.io.binned.labels import find_brackets, kind_of
from pdsymbolic.io.binned.options import PerRow, TableOptions, options_for, reject, table_options
from pdsymbolic.io.binned.phrases import choose_phrases
from pdsymbolic.io.binned.totals import RowSums, is_total_of, total_category, weigh
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.runtime.errors import about_column, listed, require_columns
from pdsymbolic.runtime.memory import require_memory

_Option = TypeVar("_Option")
ByVariable: TypeAlias = _Option | Mapping[Any, _Option] | None

# No space before the parenthesis: `Weight (kg)` is a unit, not a category.
_LABELLED = r"([^(]*[^(\s])\((.*)\)"
_BOUND_WORDS = {
    "min": "max",
    "minimum": "maximum",
    "lower": "upper",
    "low": "high",
    "lo": "hi",
    "lb": "ub",
    "l": "u",
}
_WORD = f"(?P<word>{'|'.join([*_BOUND_WORDS, *_BOUND_WORDS.values()])})"
_AFFIXED = (rf"(?P<stem>.+)[_. ]{_WORD}", rf"{_WORD}[_. ](?P<stem>.+)", _WORD)
_COPIES_IN_CONCAT = 2 if pd.__version__.startswith("2.") else 1


def _leaf(name: Hashable) -> Any:
    """Under a MultiIndex, it is the last level that names bins and bounds."""
    return name[-1] if isinstance(name, tuple) else name


def _with_leaf(name: Hashable, leaf: str) -> Hashable:
    return (*name[:-1], leaf) if isinstance(name, tuple) else leaf


def column_places(frame: pd.DataFrame, names: Sequence[Hashable], role: str) -> list[int]:
    require_columns(names, frame.columns, role)
    places = frame.columns.get_indexer_for(list(names)).tolist()
    if len(places) != len(names):
        raise ValueError(f"{role} names a column that occurs twice; rename one")
    return places


def replace_columns(
    frame: pd.DataFrame, used: set[int], new: dict[int, list[pd.DataFrame]]
) -> pd.DataFrame:
    """The frame without the `used` positions, and with `new` columns at some of those."""
    pieces = []
    start = 0
    for place in [*sorted(used), frame.shape[1]]:
        pieces += [frame.iloc[:, start:place]] if start < place else []
        pieces += new.get(place, [])
        start = place + 1
    names = [name for piece in pieces for name in piece.columns]
    uses = Counter(names)
    added = (name for columns in new.values() for column in columns for name in column)
    if taken := [name for name in added if uses[name] > 1]:
        raise ValueError(f"the result would have two columns named {taken[0]!r}; rename one first")
    for piece in pieces:
        piece.index = pd.RangeIndex(len(frame))
        piece.columns = pd.RangeIndex(piece.shape[1])
    result = pd.concat(pieces or [pd.DataFrame(index=range(len(frame)))], axis=1)
    result.index = frame.index
    result.columns = pd.Index(names)
    if result.columns.nlevels == frame.columns.nlevels:
        result.columns.names = frame.columns.names
    return result


def _column(name: Hashable, cells: SymbolicArray) -> pd.DataFrame:
    return pd.DataFrame({name: cells}, copy=False)


class _Variable(NamedTuple):
    """The label of each of its columns by position, and those that also stay in the frame."""

    labels: dict[int, Any]
    kept: frozenset[int] = frozenset()
    is_binned: bool = False
    unplaced: Sequence[int] = ()  # columns that may be one more bin


def _labelled(frame: pd.DataFrame) -> dict[Hashable, _Variable]:
    """The variables of the columns that are named `Variable(label)`."""
    found: dict[Hashable, _Variable] = {}
    for place, name in enumerate(frame.columns):
        if match := re.fullmatch(_LABELLED, str(_leaf(name)), re.DOTALL):
            found.setdefault(_with_leaf(name, match[1]), _Variable({})).labels[place] = match[2]
    return found


def _bracketed(
    frame: pd.DataFrame, name: Hashable, singles: bool, decimal: str | None
) -> _Variable | None:
    """The variable of the columns that are named by their brackets."""
    taken = {place for variable in _labelled(frame).values() for place in variable.labels}
    labels = [None if k in taken else _leaf(column) for k, column in enumerate(frame.columns)]
    if (roles := find_brackets(labels, name, singles=singles, decimal=decimal)) is None:
        return None
    parts = roles.bins + roles.unvalued
    totals = roles.totals[:1]
    doubtful = [k for k in roles.doubtful if is_numeric_dtype(frame.dtypes.iloc[k])]
    if doubtful and not totals:
        sums = np.nansum(read_matrix(frame.iloc[:, parts], decimal)[0], axis=1, dtype=float)
        candidates = zip(doubtful, read_matrix(frame.iloc[:, doubtful], decimal)[0].T, strict=True)
        totals = [k for k, counts in candidates if is_total_of(counts, sums, len(roles.bins))][:1]
    gathered = {k: labels[k] for k in parts} | dict.fromkeys(totals, "Total")
    return _Variable(gathered, frozenset(totals + roles.unvalued), True, roles.unplaced)


def _variables(
    frame: pd.DataFrame, wanted: Any, singles: bool, decimal: str | None
) -> dict[Hashable, _Variable]:
    if isinstance(wanted, Mapping):
        return {
            name: _Variable(
                dict(zip(column_places(frame, names, "variables"), map(_leaf, names), strict=True))
            )
            for name, names in wanted.items()
        }
    found = _labelled(frame)
    if wanted is None:
        # A lone `log(income)` is a plain column, but a lone share of 1 loses nothing.
        found = {
            name: variable
            for name, variable in found.items()
            if len(variable.labels) > 1
            or is_bool_dtype(column := frame.iloc[:, min(variable.labels)])
            or column.dropna().eq(1).all()
        }
        if not found and _bracketed(frame, "age", singles, decimal):
            raise ValueError(
                'the bins belong to no variable; name it, as in from_wide(frame, "age")'
            )
    elif isinstance(wanted, list):
        require_columns(wanted, found, "variables")
        found = {name: found[name] for name in wanted}
    else:
        variable = found.get(wanted) or _bracketed(frame, wanted, singles, decimal)
        found = {wanted: variable} if variable else {}
    if not found:
        raise ValueError(
            f"no columns are named like 'age([0, 18))' or '0_18' among {listed(frame.columns)}; "
            "list them, as in from_wide(frame, {'tenure': ['owner', 'renter']})"
        )
    return found


def _from_counts(counts: pd.DataFrame, asked: TableOptions) -> SymbolicArray:
    labels = counts.columns.tolist()
    if not labels:
        raise ValueError("it has no columns of counts; list at least one")
    flags = all(map(is_bool_dtype, counts.dtypes)) and not (asked.kind or asked.asks_for_bins)
    kind = "set" if flags else kind_of(labels, asked)
    if kind == "set":
        return set_array(counts)
    table, withheld = read_matrix(counts, asked.decimal)
    has_infinite = table.dtype.kind == "f" and np.isinf(table).any()
    if has_infinite or np.fmin.reduce(table, None, initial=0) < 0:
        bad = ((table < 0) | np.isinf(table)).any(axis=1)
        reject(bad, asked.index, "a negative or infinite count", "correct it, or make it blank")
    if kind == "histogram":
        return histograms_of_table(labels, table, withheld, asked)
    printed = None
    categories = counts.columns
    masses = np.array(table, np.float64, order="C")
    valued, blank = sum_rows(masses)
    place = total_category(labels, lambda k: masses[:, k], valued)
    if place is not None:
        printed = table[:, place].astype(np.float64)
        categories = categories.delete(place).infer_objects()
        masses = np.delete(table, place, axis=1).astype(np.float64)
        valued, blank = sum_rows(masses)
    sums = RowSums(valued, 0.0, blank, withheld & blank, len(categories), last_digit(table))
    return weigh(ModalArray.from_matrix(masses, categories), sums, printed, asked)


def from_wide(
    frame: pd.DataFrame,
    variables: Hashable | list[Any] | Mapping[Any, Sequence[Hashable] | pd.Index] = None,
    *,
    kind: ByVariable[Literal["histogram", "modal", "set"]] = None,
    edges: ByVariable[ArrayLike] = None,
    bottom: ByVariable[PerRow] = None,
    top: ByVariable[PerRow] = None,
    mean: ByVariable[PerRow] = None,
    cumulative: ByVariable[bool] = False,
    discrete: ByVariable[bool] = None,
    total: ByVariable[PerRow] = None,
    count: ByVariable[PerRow] = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """Gather columns of counts into histogram, modal or set columns.

    Labels such as `[0, 10)`, `$10-20k`, `Aged 5 to 9 years` and `65+` make a histogram, columns of
    booleans a set, and anything else a modal column. Each cell keeps its row's total as its
    weight. A blank counts as 0 unless a total shows otherwise, and a row with no counts is a
    missing cell.

    Parameters
    ----------
    frame : DataFrame
        The table. Its other columns are kept.
    variables : str, list or dict, optional
        By default, columns named `Variable(label)` are gathered by variable; a list picks some
        variables. One name gathers the columns that are named by brackets. A dict gives each
        variable's columns.
    kind : {"histogram", "modal", "set"} or dict, optional
        Overrides the kind. Like all options but `decimal`, it may be a dict by variable.
    edges : array-like, optional
        The edges, where the labels do not give them.
    bottom, top : float, column name, Series or array, optional
        Where an open lowest or highest bin ends, in all rows or in each.
    mean : column name, Series or array, optional
        Each row's published mean. The open top bin is closed so that the cell has that mean; `top`
        then serves only the rows that have none.
    cumulative : bool, default False
        Whether each count includes those of the lower bins, as in Prometheus' `le` buckets.
    discrete : bool, optional
        Whether the values are whole numbers, as of children, so that `2` means exactly 2 and `3-5`
        ends at 5. Otherwise each bin ends where the next begins, as for ages. By default, true for
        up to 15 labels such as `0`, `1`, `2+`, unless they speak of age or a unit.
    total : column name, Series or array, optional
        Each row's total, if no label such as `Total` names it. It gives percentages their weight.
    count : column name, Series or array, optional
        Each row's sample size. A published total is not taken for one.
    decimal : {".", ","}, optional
        The decimal mark in labels and in counts that are text, where they do not settle it.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> table = pd.DataFrame({"town": ["Ayr"], "0-17": [20], "18-64": [60], "65+": [20]})
    >>> pds.from_wide(table, "age", top=100).loc[0, "age"].edges
    array([  0.,  18.,  65., 100.])
    >>> pds.from_wide(table, "age", mean=[42.7]).loc[0, "age"].edges
    array([ 0., 18., 65., 95.])
    """
    options: dict[str, Any] = {"kind": kind, "edges": edges, "total": total, "count": count}
    bin_options = {"bottom": bottom, "top": top, "mean": mean}
    bin_options |= {"cumulative": cumulative or None, "discrete": discrete}
    options |= bin_options
    singles = any(o is not None and o is not False for o in (kind, edges, *bin_options.values()))
    found = _variables(frame, variables, singles, decimal)
    for role, option in options.items():
        require_columns(option if isinstance(option, Mapping) else (), found, role)
    new = defaultdict(list)
    used = set[int]()
    for name, (labels, kept, is_binned, unplaced) in found.items():
        given = options_for(name, options)
        # What is said of several variables at once is not meant for those of mere categories.
        if len(found) > 1 and not _have_bins(labels, given):
            given |= {role: None for role in bin_options if not isinstance(options[role], Mapping)}
        with about_column(name):
            asked = table_options(name, frame, given, decimal)
            if is_binned and not all(map(is_bool_dtype, frame.dtypes.iloc[list(labels)])):
                asked = asked._replace(kind=asked.kind or "histogram")
            if asked.kind not in (None, "histogram"):
                labels = {k: label for k, label in labels.items() if k not in kept}
            counts = frame.iloc[:, list(labels)].set_axis(list(labels.values()), axis=1)
            cells = _from_counts(counts, asked)
        named = [option for option in given.values() if isinstance(option, str)]
        others = frame.iloc[:, [k for k in unplaced if frame.columns[k] not in named]]
        _warn_of_unplaced(others, counts, asked)
        new[min(set(labels) - kept)].append(_column(name, cells))
        used |= set(labels) - kept
    return replace_columns(frame, used, new)


def _warn_of_unplaced(others: pd.DataFrame, counts: pd.DataFrame, asked: TableOptions) -> None:
    """Name the other columns of counts, unless the total shows that they are no part of it."""

    def sum_of(columns: pd.DataFrame) -> float:
        return float(np.nansum(read_matrix(columns, asked.decimal)[0], dtype=float))

    if not others.shape[1]:
        return
    shortfall = np.inf
    parts = counts.drop(columns="Total", errors="ignore")
    if "Total" in counts or asked.total is not None:
        total = sum_of(counts[["Total"]]) if asked.total is None else np.nansum(asked.total)
        shortfall = total - sum_of(parts)
    suspects = []
    for name, column in others.items():
        is_like_counts = column.dtype.kind in "iuf" or column.dtype == counts.dtypes.iloc[0]
        with contextlib.suppress(TypeError, ValueError):  # it holds no numbers
            if is_like_counts and 0 < sum_of(column.to_frame()) / 2 < shortfall:
                suspects.append(name)
    if suspects:
        warn_caller(
            f"{listed(suspects, 20)} may be bins of {asked.name!r}, but name no bounds and are "
            "left out; rename any that is a bin as in '0' or '65+', or list the bins, as in "
            f"from_wide(frame, {{{asked.name!r}: columns}})"
        )


def _have_bins(labels: dict[int, Any], options: Mapping[str, Any]) -> bool:
    if options["edges"] is not None or options["kind"] == "histogram":
        return True
    phrases = choose_phrases(list(labels.values()))
    return any(
        p and (options["cumulative"] or options["discrete"] or p.form != "single") for p in phrases
    )


def bound_pairs(frame: pd.DataFrame) -> list[tuple[Hashable, list[int]]]:
    pairs = []
    used = set[int]()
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
        `minimum` and `maximum`, `lower` and `upper`, `low` and `high`, `lo` and `hi`, `lb` and
        `ub`, or `l` and `u`, in any case, set off by `_`, `.` or a space. Two such words alone
        become `range`.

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
        found = [(name, column_places(frame, pair, "pairs")) for name, pair in pairs.items()]
    else:
        raise TypeError(f"pairs must look like {{'x': ('x_from', 'x_to')}}; got {pairs!r}")
    new = defaultdict(list)
    for name, places in found:
        with about_column(name):
            cells = interval_array(*(frame.iloc[:, k] for k in places))
        new[min(places)].append(_column(name, cells))
    return replace_columns(frame, {place for _, places in found for place in places}, new)


def _spread(cells: SymbolicArray) -> pd.DataFrame:
    """The wide columns, named by the endings of their names."""
    if isinstance(cells, IntervalArray):
        lower, upper = cells.cell_bounds()
        return pd.DataFrame({"_min": lower.array, "_max": upper.array})
    assert isinstance(cells, SharesArray)
    table, labels = cells.proportions()
    columns = pd.DataFrame(table, copy=False)
    if isinstance(cells, SetArray):
        flags = (pd.arrays.BooleanArray(shares > 0, cells.isna()) for shares in table.T)
        columns = pd.DataFrame(dict(enumerate(flags)), index=columns.index, copy=False)
    columns.columns = [f"({label})" for label in labels]
    return columns


def _bytes_a_row(cells: SymbolicArray) -> int:
    """The most that spreading a row takes; the flags of a set are made from its shares."""
    if isinstance(cells, CategoryArray):
        return (10 if isinstance(cells, SetArray) else 8) * len(cells.compact().categories)
    return 8 * len(cells.common_grid()) if isinstance(cells, HistogramArray) else 16


def to_wide(frame: pd.DataFrame) -> pd.DataFrame:
    arrays = enumerate(infer_cells(column) for _, column in frame.items())
    symbolic = {place: cells for place, cells in arrays if isinstance(cells, SymbolicArray)}
    require_memory(
        _COPIES_IN_CONCAT * len(frame) * sum(map(_bytes_a_row, symbolic.values())),
        f"the wide form of {len(frame):,} rows",
        "use to_long(), or fewer bins, as in to_histogram(bins=20), or fewer categories",
    )
    new = {}
    for place, cells in symbolic.items():
        name = frame.columns[place]
        columns = _spread(cells)
        columns.columns = [_with_leaf(name, f"{_leaf(name)}{end}") for end in columns.columns]
        new[place] = [columns]
    return replace_columns(frame, set(new), new)
