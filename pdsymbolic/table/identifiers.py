"""Columns that name or count rows or records, and so say nothing about which rows are alike."""

from __future__ import annotations

import re

import numpy as np

from pdsymbolic.table.columns import Column
from pdsymbolic.table.relation import is_related
from pdsymbolic.table.sampling import chi_squares, counted_sample, effective_counts
from pdsymbolic.table.table import Table

_ID_NAME = re.compile(
    r"(?i:(?:^|[\s_.-])(?:uu)?id$|^id[\s_.-]|^(?:unnamed: \d+|rownames)$)|[a-z]I[Dd]$"
)
#: These run through whole numbers as row numbers do, but measure something.
_SCALE_NAME = re.compile(r"(?i)(?<![a-z])(?:age|year|month|week|day|hour|time|rank)s?(?![a-z])")
_FEWEST_NUMBERED, _FEWEST_NUMBERED_RECORDS = 30, 200
#: Two rows of a column of names overlap less than this, on average.
_LEAST_OVERLAP = 0.01
#: With more categories than this, a column must differ between rows by more than chance.
_MANY_CATEGORIES, _CHANCE_DEVIATIONS = 100, 5.0
#: With more than this and one to a row, it may as well hold first names as states.
_MANY_LABELS = 20
_UNSHARED = "most of its values occur in one row only"


def why_left_out(column: Column, table: Table) -> str | None:
    """The reason why a column says nothing about which rows of its table are alike, if any."""
    if holds_sizes(column, table):
        return "it holds the groups' sizes"
    return why_identifying(column, table)


def why_identifying(column: Column, table: Table | None = None) -> str | None:
    """The reason to leave a column out of a comparison of rows, if there is one.

    Where the values alone leave doubt, the other columns of `table` settle it.
    """
    reason = _why_numbering(column) if column.is_numeric else _why_naming(column)
    certain = reason and (column.is_numeric or reason == _UNSHARED or _one_to_a_row(column))
    if table is None or certain:
        return reason
    if not (doubt := reason or _why_doubtful(column)):
        return None
    others = [c for c in table.columns if not (why_identifying(c) or _why_doubtful(c))]
    related = is_related(column, others)
    return reason if related is None else None if related else doubt


def _why_doubtful(column: Column) -> str | None:
    """The reason to leave a column out if it goes with no other."""
    cells = column.cells
    if not column.is_numeric:
        if _one_to_a_row(column) and np.count_nonzero(np.bincount(cells.codes)) > _MANY_LABELS:
            return "its many labels go with no other column, like names"
    elif _may_number_rows(column):
        values = cells.numbers()[0]
        if (np.diff(values) >= 1).all() and not (values % 1).any():
            places = (values - values[0]) / np.ptp(values)
            if abs(places - np.linspace(0, 1, len(values))).max() < 0.25:
                return "it rises with the rows and goes with no other column, like ids"
    return None


def _one_to_a_row(column: Column) -> bool:
    return np.diff(column.cells.offsets).max(initial=0) == 1


def _may_number_rows(column: Column) -> bool:
    numbers = column.plain and column.levels is None and column.cells.dtype.element == "float64"
    enough = len(column.cells) >= _FEWEST_NUMBERED
    return numbers and enough and not _SCALE_NAME.search(str(column.name))


def _why_numbering(column: Column) -> str | None:
    if isinstance(column.name, str) and _ID_NAME.search(column.name):
        return "it holds ids"
    if _may_number_rows(column):
        values = column.cells.numbers()[0]
        if np.ptp(values) == len(values) - 1 and (np.diff(np.sort(values)) == 1).all():
            return "it numbers the rows"
    return "it numbers the records" if _numbers_records(column) else None


def _numbers_records(column: Column) -> bool:
    """Whether the records lie evenly, one to each unit."""
    cells = column.cells
    if cells.tally is None or cells.dtype.element != "float64":
        return False
    counts = cells.tally.count
    total = counts.sum()
    if not (total >= _FEWEST_NUMBERED_RECORDS and total - 1 <= column.span < 1.5 * total):
        return False
    pool = cells.as_histograms().with_tally(None).pool(np.zeros(len(cells), np.int64), 1, counts)
    fifths = np.diff(pool.quantiles_at(np.linspace(0.1, 0.9, 5)))
    return np.allclose(fifths, total / 5, rtol=0.02, atol=1)


def holds_sizes(column: Column, table: Table) -> bool:
    """Whether plain numbers repeat what the cells of another column know of their records."""
    if column.content != "number":
        return False
    values = column.cells.numbers()[0]
    for tally in (other.cells.tally for other in table.columns):
        for sizes in (tally.count, tally.weight, tally.weight + tally.missing) if tally else ():
            known = sizes > 0
            if known.any() and np.allclose(values[known], sizes[known], 1e-9, 0):
                return True
    return False


def _why_naming(column: Column) -> str | None:
    cells, rows = column.cells, int(column.present.sum())
    if rows < 2 or not len(cells.codes):
        return None
    shares, holders = cells.shares(), np.bincount(cells.codes)
    if shares[holders[cells.codes] == 1].sum() > shares.sum() / 2:
        return _UNSHARED
    roots = np.bincount(cells.codes, np.sqrt(shares))
    filled = shares.sum()  # empty sets overlap with nothing, but name nothing either
    if filled > 1 and roots @ roots - filled < _LEAST_OVERLAP * filled * (filled - 1):
        return "hardly any two rows share its values"
    many = column.kind == "modal" and np.count_nonzero(holders) > _MANY_CATEGORIES
    if many and (counts := effective_counts(column)) is not None:
        cells, counts = counted_sample(column, counts)
        squares, freedom = chi_squares(cells, counts)
        freedom *= len(cells) - 1
        by_chance = counts @ squares < 1.05 * freedom + _CHANCE_DEVIATIONS * np.sqrt(2 * freedom)
        if by_chance and counts.mean() > 2:
            return "rows share its many values only by chance"
    return None
