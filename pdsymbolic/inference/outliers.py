"""Rows ranked by how far they lie beyond their sampling noise and the usual spread."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pdsymbolic.arrays import wording
from pdsymbolic.inference.compare import check_alpha
from pdsymbolic.inference.grouping import Groups, read_groups
from pdsymbolic.inference.oddities import Oddity, oddities
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.stats.scores import FEWEST_ROWS
from pdsymbolic.table import Column, Columns, Table
from pdsymbolic.table.roles import assign_roles, with_left_out

#: A moved centre moves many shares, and says more than any of them. So a column's first oddity
#: that reaches this part of its highest score describes the row.
_TELLING = 0.6


def outliers(
    frame: pd.DataFrame, columns: Columns, by: Groups | None, alpha: float
) -> pd.DataFrame:
    """See `DataFrame.sym.outliers`."""
    from scipy.special import ndtri

    check_alpha(alpha)
    groups, keys = _peer_groups(frame, by)
    table = Table.read(frame, columns, exclude=keys)
    table, _, left_out = assign_roles(table, "inspect", () if columns is None else table.names)

    def oddities_of(column: Column) -> list[tuple[np.ndarray, Oddity]]:
        with about_column(column.name):
            return list(oddities(column, groups))

    by_column = run_tasks(oddities_of, table.columns)
    scores = np.full(len(table), np.nan)
    places = np.full(len(table), -1)
    for place, found in enumerate(by_column):
        for rows, oddity in found:
            higher = ~(oddity.scores <= scores[rows])
            scores[rows[higher]] = oddity.scores[higher]
            places[rows[higher]] = place
    tests = sum(oddity.tests for found in by_column for _, oddity in found)
    flagged = scores > -ndtri(alpha / 2 / max(tests, 1))  # Bonferroni's bound

    summaries = wording.either(groups < 0, "too few peers to judge", "no value in any column")
    for place, found in enumerate(by_column):
        waiting = places == place
        for rows, oddity in found:
            at = np.flatnonzero(waiting[rows] & (oddity.scores >= _TELLING * scores[rows]))
            if len(at):
                lead = wording.either(flagged[rows[at]], "", "nothing unusual; at most, ")
                summaries[rows[at]] = lead + oddity.describe(at)
                waiting[rows[at]] = False
    names = [column.name for column in table.columns]
    names = pd.Index([*names, None], object, tupleize_cols=False).to_numpy()[places]
    fields = {"score": scores, "is_outlier": flagged, "column": names, "summary": summaries}
    return with_left_out(pd.DataFrame(fields, index=table.index), left_out)


def _peer_groups(frame: pd.DataFrame, by: Groups | None) -> tuple[np.ndarray, list]:
    """Each row's group, or -1 if it has none that is large enough; and the columns that told it."""
    if by is None:
        groups = np.zeros(len(frame), np.int64)
        keys: list[Hashable] = []
    else:
        groups, _, keys = read_groups(by, frame.index, frame, "by=")
    sizes = np.bincount(groups[groups >= 0], minlength=1)
    if sizes.max() < FEWEST_ROWS:
        remedy = "give" if by is None else "choose by= so that a group has"
        raise ValueError(
            f"{sizes.max()} rows cannot show what is usual; {remedy} {FEWEST_ROWS} or more, "
            "or use sym.compare"
        )
    return np.where(sizes[groups] >= FEWEST_ROWS, groups, -1), keys
