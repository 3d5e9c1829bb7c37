"""A sentence for rows that differ no more than random samples of one population would."""

from __future__ import annotations

from pdsymbolic.runtime.errors import listed
from pdsymbolic.stats.noise import homogeneity
from pdsymbolic.table import Table

#: The share of tables of mere noise that may pass as real.
_LEVEL = 0.005


def chance_note(table: Table) -> str:
    """A sentence if no column that can be checked differs between rows; else nothing."""
    p_values = {}
    for column in table.columns:
        if (p_value := homogeneity(column)) is not None:
            if p_value < _LEVEL / len(table.columns):
                return ""
            p_values[column.name] = p_value
    if not p_values:
        return ""
    verdict = "differ no more than chance would make them, given their numbers of records"
    if unchecked := [column.name for column in table.columns if column.name not in p_values]:
        return f"In {listed(p_values)} the rows {verdict}; {listed(unchecked)} cannot be checked."
    return f"The rows {verdict}: these clusters may be noise."
