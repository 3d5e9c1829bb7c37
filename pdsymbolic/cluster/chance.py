"""Whether clusters come from sampling alone: from chance, or from the rows' numbers of records."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import listed
from pdsymbolic.stats.noise import filled_counts, homogeneity
from pdsymbolic.table import Column, Table

#: The share of tables of mere noise that may pass as real.
_LEVEL = 0.005
#: Clusters follow the sizes if they explain this share of the variance of the counts' logarithms.
_MOSTLY = 0.5
#: With fewer rows a cluster, they would often do so by chance.
_FEWEST_ROWS = 10
SIZES_NOTE = (
    "Clusters of these cells only follow the rows' numbers of records, with which an interval or "
    "set grows; aggregate them as 'histogram' or 'modal'."
)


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


def follows_sizes(table: Table, labels: np.ndarray) -> bool:
    """Whether the clusters are bands of size, in a table of cells that grow with their records."""
    if len(labels) < _FEWEST_ROWS * (labels.max() + 1):
        return False
    for column in table.columns:
        counts = filled_counts(column) if column.kind in ("interval", "set") else None
        if counts is None or not np.ptp(counts):
            continue
        logs = pd.Series(np.log(counts))
        explained = logs.groupby(labels).transform("mean").var() / logs.var()
        if explained > _MOSTLY and _grows(column, logs):
            return True
    return False


def _grows(column: Column, sizes: pd.Series) -> bool:
    """Whether the cells of larger rows reach beyond those of smaller ones, and do not just move."""
    cells = column.cells[column.present]
    larger = sizes[column.present] > sizes[column.present].median()
    if not larger.any():
        return False
    if column.is_numeric:
        lower, upper = (
            pd.Series(ends, larger.index).groupby(larger).median() for ends in cells.numbers()
        )
        return bool(lower[True] <= lower[False] and upper[True] >= upper[False])
    shares = pd.DataFrame(cells.dense(cells.masses()), larger.index).groupby(larger).mean()
    return bool(shares.min().sum() > _MOSTLY * shares.loc[False].sum())
