"""Columns that name or count rows or records, and so say nothing about which rows are alike."""

from __future__ import annotations

import re

import numpy as np

from pdsymbolic.table.columns import Column
from pdsymbolic.table.sampling import chi_squares, counted_sample, effective_counts
from pdsymbolic.table.table import Table

_ID_NAME = re.compile(r"(?i:(?:^|[\s_.-])id)$|[a-z]I[Dd]$")
_FEWEST_NUMBERED = 30
#: Two rows of a column of names overlap less than this, on average.
_LEAST_OVERLAP = 0.01
#: With more categories than this, a column must differ between rows by more than chance.
_MANY_CATEGORIES, _CHANCE_DEVIATIONS = 100, 5.0


def why_identifying(column: Column) -> str | None:
    """The reason to leave a column out of a comparison of rows, if there is one."""
    if not column.is_numeric:
        return _why_naming(column)
    if isinstance(column.name, str) and _ID_NAME.search(column.name):
        return "it holds ids"
    if column.plain and len(column.cells) >= _FEWEST_NUMBERED:
        values = column.cells.numbers()[0]
        counting = column.cells.dtype.element == "float64" and np.ptp(values) == len(values) - 1
        if counting and (np.diff(np.sort(values)) == 1).all():
            return "it numbers the rows"
    return None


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
        return "most of its values occur in one row only"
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
