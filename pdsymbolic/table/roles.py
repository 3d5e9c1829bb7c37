"""Which columns shape a result, which only describe it, and which play no part.

These are the active and supplementary variables of the French school. A role depends on a column's
values and never on the order of the rows. Its name settles only what whole numbers leave open.
"""

from __future__ import annotations

import html
import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import listed
from pdsymbolic.table.columns import Column
from pdsymbolic.table.table import Table

#: "shape" takes cells alone. "use" also takes plain columns and attributes of the group, and
#: "inspect" also the times of the records. None takes ids.
Purpose: TypeAlias = Literal["shape", "use", "inspect"]

_CELLS, _ATTRIBUTE, _TIMES, _IDS = range(4)
_LAST_TAKEN = {"shape": _CELLS, "use": _ATTRIBUTE, "inspect": _TIMES}

_ID_NAME = re.compile(
    r"(?i:(?:^|[\s_.-])(?:id|uuid|code|zip|zipcode|postcode|sku)$|[\s_.-](?:key|no|nr|number)$"
    r"|^id[\s_.-]|^(?:unnamed: \d+|rownames)$)|[a-z](?:I[Dd]|No|Code)$"
)
_TIME_NAME = re.compile(r"(?i)(?:^|[\s_.-])(?:timestamp|epoch|date)$|^week$")
#: These run through whole numbers as row numbers do, but measure something.
_SCALE_NAME = re.compile(r"(?i)(?<![a-z])(?:age|year|month|week|day|hour|time|rank)s?(?![a-z])")
#: Fewer values than these can run without a gap, or all differ, by chance.
_FEWEST_NUMBERED_ROWS = 30
_FEWEST_NUMBERED_RECORDS = 200
_FEWEST_NAMED_CELLS = 10
#: A code, such as that of a plan, has no more values than this.
_MOST_CODES = 20
#: Labels are names if fewer than this share of the pairs of rows have the same one.
_LEAST_AGREEMENT = 0.01
#: An attribute may change within this share of the groups, as when some customers move house.
_MOST_CHANGING = 0.05


class Roles(NamedTuple):
    """The columns that a method takes, the others that may describe its result, and the reasons.

    `left_out` has a reason for every column that is not in `table`, describing or not.
    """

    table: Table
    describing: list[Hashable]
    left_out: dict[Hashable, str]


def assign_roles(
    table: Table,
    purpose: Purpose,
    named: Collection[Hashable] = (),
    partners: Table | None = None,
) -> Roles:
    """Sort the columns by their counted rows. Those that the user `named` are always taken.

    If no column suits the purpose, the next best are taken. `partners` has the same columns, and
    for each row the one that it is compared with; a column in which two such cells overlap stays.
    """
    if all(column.name in named for column in table.columns):
        return Roles(table, [], {})
    roles = {column.name: _role_of(column, purpose) for column in table.counted.columns}
    for column, partner in zip(table.columns, partners.columns if partners else (), strict=False):
        if roles[column.name][0] > _ATTRIBUTE and _overlap(column, partner):
            roles[column.name] = _CELLS, ""
    filled = [column.name for column in table.counted.columns if column.present.any()]
    best = min(roles[name][0] for name in filled or roles)
    last = max(best, _LAST_TAKEN[purpose])
    left_out = {
        name: reason for name, (role, reason) in roles.items() if role > last and name not in named
    }
    describing = [name for name in left_out if roles[name][0] != _IDS]
    taken = tuple(column for column in table.columns if column.name not in left_out)
    return Roles(replace(table, columns=taken), describing, left_out)


def is_distribution(column: Column) -> bool:
    """Whether a column would shape a result unasked, beside other such columns."""
    return bool(column.present.any()) and _role_of(column, "shape")[0] == _CELLS


def _role_of(column: Column, purpose: Purpose) -> tuple[int, str]:
    if reason := _why_numbers_are_ids(column) if column.is_numeric else _why_names(column):
        return _IDS, reason
    if column.plain:
        return _ATTRIBUTE, "plain values beside cells only describe the rows"
    if column.cells.tally is None:
        return _CELLS, ""
    if _holds_times(column):
        return _TIMES, "the times of the records only describe the rows"
    if purpose == "shape" and _is_attribute(column):
        return _ATTRIBUTE, "cells of one value only describe the rows"
    return _CELLS, ""


def _why_names(column: Column) -> str | None:
    cells = column.cells
    rows = np.count_nonzero(column.present)
    too_few = rows < (2 if column.plain else _FEWEST_NAMED_CELLS)
    if too_few or not len(cells.codes) or cells.dtype.element == "bool":
        return None
    holders = np.bincount(cells.codes)
    masses = np.bincount(cells.codes, cells.shares())
    if masses[holders == 1].sum() > masses.sum() / 2:
        return "most values occur in one row only, like names"
    labelled = len(cells.codes)
    agreeing_pairs = holders @ (holders - 1)
    one_to_a_row = np.diff(cells.offsets).max() == 1
    if one_to_a_row and agreeing_pairs < _LEAST_AGREEMENT * labelled * (labelled - 1):
        return "hardly any two rows share a value, like names"
    return None


def _why_numbers_are_ids(column: Column) -> str | None:
    if column.levels is not None or column.cells.dtype.element != "float64":
        return None
    name = str(column.name)
    if _ID_NAME.search(name) and _has_whole_numbers(column) and _has_many_values(column):
        return "the numbers are ids"
    if _SCALE_NAME.search(name):
        return None
    if column.plain:
        return "the values number the rows" if _numbers_rows(column) else None
    return "the values number the records" if _numbers_records(column) else None


def _holds_times(column: Column) -> bool:
    if column.cells.dtype.element.startswith("datetime"):
        return True
    return bool(_TIME_NAME.search(str(column.name))) and _has_whole_numbers(column)


def _has_whole_numbers(column: Column) -> bool:
    if not column.is_numeric or column.cells.dtype.element != "float64":
        return False
    bounds = np.array(_ranges(column.cells))[:, column.present]
    return not (bounds % 0.5).any()  # bins of whole numbers may end halfway between two


def _has_many_values(column: Column) -> bool:
    cells = column.cells[column.present].as_histograms()
    filled = cells.shares() > 0
    lower, upper = cells.bin_bounds()
    distinct = max(len(np.unique(lower[filled])), (upper - lower)[filled].max(initial=0))
    return bool(distinct > min(_MOST_CODES, len(cells) / 2))


def _numbers_rows(column: Column) -> bool:
    """Whether the values run without a repeat or a gap."""
    values = column.cells.numbers()[0]
    if len(values) < _FEWEST_NUMBERED_ROWS or np.ptp(values) != len(values) - 1:
        return False
    return bool((np.diff(np.sort(values)) == 1).all())


def _numbers_records(column: Column) -> bool:
    """Whether the records lie evenly, one to each unit, but for some that were dropped."""
    cells = column.cells
    if cells.tally is None:
        return False
    counts = cells.tally.count
    total = counts.sum()
    if not (total >= _FEWEST_NUMBERED_RECORDS and total - 1 <= column.span < 1.5 * total):
        return False
    pool = cells.as_histograms().with_tally(None).pool(np.zeros(len(cells), np.int64), 1, counts)
    fifths = np.diff(pool.quantiles_at(np.linspace(0.1, 0.9, 5)))
    return np.allclose(fifths, total / 5, rtol=0.02, atol=1)


def _is_attribute(column: Column) -> bool:
    """Whether nearly every cell of several records holds one value.

    Cells of the commonest value alone are no evidence: a rare event leaves most groups so.
    """
    cells = column.cells
    several = column.present & ~(cells.tally.count < 2)
    head = slice(len(cells) // 10)  # in a column of distributions, these settle it
    if np.isnan(_single_values(cells[head])[several[head]]).sum() > _MOST_CHANGING * len(cells):
        return False
    values = _single_values(cells)[several]
    single = values[~np.isnan(values)]
    changing = len(values) - len(single)
    commonest = np.unique(single, return_counts=True)[1].max(initial=0)
    return bool(changing <= _MOST_CHANGING * (len(values) - commonest))


def _single_values(cells: Any) -> np.ndarray:
    """Each cell's one value, category or shared bin as a number; NaN if it has several."""
    if not cells.is_numeric:
        firsts = np.append(cells.codes, 0)[cells.offsets[:-1]]
        return np.where(np.diff(cells.offsets) == 1, firsts, np.nan)
    lower, upper = _ranges(cells)
    single = lower == upper
    if (
        cells.kind == "histogram"
        and not cells.has_ranges
        and (edges := cells.only_grid()) is not None
    ):
        single |= np.searchsorted(edges, upper) == np.searchsorted(edges, lower, "right")
    return np.where(single, lower, np.nan)


def _overlap(column: Column, partner: Column) -> bool:
    """Whether any row's cell has values in common with its partner's."""
    if column.plain or partner.plain:
        return False
    if column.is_numeric:
        lower, upper = _ranges(column.cells)
        partner_lower, partner_upper = _ranges(partner.cells)
        return bool(((lower <= partner_upper) & (partner_lower <= upper)).any())
    both = column.followed_by(partner).cells
    shares = both.sparse(both.shares())
    rows = len(column.cells)
    return bool(shares[:rows].multiply(shares[rows:]).sum())


def _ranges(cells: Any) -> Any:
    return cells.numbers() if cells.kind == "interval" else cells.cell_bounds()


def left_out_note(left_out: Mapping[Hashable, str]) -> str:
    """A line for each reason, and the way to bring a column in; nothing if none was left out."""
    names: dict[str, list[Hashable]] = {}
    for name, reason in left_out.items():
        names.setdefault(reason, []).append(name)
    lines = [f"Left out {listed(columns, 12)}: {reason}." for reason, columns in names.items()]
    return "\n".join([*lines, "To choose the columns yourself, pass columns=."]) if lines else ""


class NotedFrame(pd.DataFrame):
    """A result that prints what was left out of it. Frames made from it are ordinary ones."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{left_out_note(self.attrs.get('left_out', {}))}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()  # type: ignore[misc]
        note = html.escape(left_out_note(self.attrs.get("left_out", {})))
        return table and f"{table}<pre>{note}</pre>"


def with_left_out(result: pd.DataFrame, left_out: Mapping[Hashable, str]) -> pd.DataFrame:
    """A result with `attrs["left_out"]`, which it prints below itself."""
    noted = NotedFrame(result, copy=False) if left_out else result
    noted.attrs = {**result.attrs, "left_out": dict(left_out)}
    return noted
