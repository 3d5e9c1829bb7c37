"""Whether clusters come from sampling alone: from chance, or from the rows' numbers of records."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import listed
from pdsymbolic.stats.noise import filled_counts, homogeneity
from pdsymbolic.table import Column, Table

#: The share of tables of mere noise that may pass as real.
_LEVEL = 0.005
#: Clusters follow the sizes if they explain this share of the variance of the counts' logarithms;
#: or the second, where the ends of intervals show that nothing else differs.
_MOSTLY = 0.5
_PARTLY = 0.25
#: The ends of an interval of so many records are nearly independent.
_FEWEST_RECORDS = 5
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


def follows_sizes(column: Column, labels: np.ndarray) -> bool:
    """Whether the clusters are bands of size, with which the cells of this column grow."""
    counts = filled_counts(column) if column.kind in ("interval", "set") else None
    if counts is None or not np.ptp(counts) or len(labels) < _FEWEST_ROWS * (labels.max() + 1):
        return False
    logs = pd.Series(np.log(counts))
    explained = logs.groupby(labels).transform("mean").var() / logs.var()
    if explained < _PARTLY or not _grows(column, logs):
        return False
    p_value = _independence_of_ends(column, counts) if column.is_numeric else None
    return explained > _MOSTLY if p_value is None else p_value > _LEVEL


def _independence_of_ends(column: Column, counts: np.ndarray) -> float | None:
    """The p-value of the rank correlation of the two ends, within deciles of size; or None.

    In samples of one population it is about `1 / n`. Rows that truly differ in level raise it, and
    those that differ in spread lower it.
    """
    from scipy.special import ndtr

    rows = column.present & (counts >= _FEWEST_RECORDS)
    ends = pd.DataFrame(column.bounds()[rows])
    deciles = np.ceil(10 * pd.Series(counts[rows]).rank(pct=True))
    by_size = ends.groupby(deciles)
    places = (by_size.rank() - 0.5) / by_size.transform("count")
    excess = places.corr().iloc[0, 1] - np.sum(1 / counts[rows]) / max(len(ends), 1)
    return None if np.isnan(excess) else float(2 * ndtr(-abs(excess) * np.sqrt(len(ends))))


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
