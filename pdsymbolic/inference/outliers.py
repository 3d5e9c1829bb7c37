"""Rows ranked by how far they lie beyond their sampling noise and the usual spread."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdsymbolic.arrays import wording
from pdsymbolic.inference.compare import check_alpha
from pdsymbolic.inference.oddities import Oddity, missing_oddities, oddities
from pdsymbolic.inference.scores import size_strata
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table import Column, Columns, Table
from pdsymbolic.table.identifiers import why_left_out
from pdsymbolic.table.sampling import effective_counts

_FEWEST_ROWS, _FEWEST_LEVELLED = 3, 15
_ORDINARY_SHARE, _HIGH_SCORE = 0.85, 3.5


def outliers(frame: pd.DataFrame, columns: Columns, alpha: float) -> pd.DataFrame:
    """See `DataFrame.sym.outliers`."""
    from scipy.special import ndtri

    check_alpha(alpha)
    table = Table.read(frame, columns)
    if len(table) < _FEWEST_ROWS:
        raise ValueError(
            f"{len(table)} rows cannot show what is usual; give {_FEWEST_ROWS} or more, "
            "or use sym.compare"
        )
    reasons = run_tasks(lambda column: why_left_out(column, table), table.columns)
    if columns is not None or all(reasons):
        reasons = [None] * len(reasons)
    used = [column for column, why in zip(table.columns, reasons, strict=True) if not why]
    by_column = run_tasks(_oddities, used)
    found = [(j, oddity) for j, own in enumerate(by_column) for oddity in own]

    (scores, clearest), best = np.zeros((2, len(table))), np.full(len(table), -1)
    for place, (_, oddity) in enumerate(found):
        rows, clarity = oddity.rows, oddity.scores * oddity.clarity
        scores[rows], clearer = np.maximum(scores[rows], oddity.scores), clarity > clearest[rows]
        clearest[rows[clearer]], best[rows[clearer]] = clarity[clearer], place
    scores[(best < 0) & ~np.any([column.present for column in used], axis=0)] = np.nan
    _level(scores, used)
    flagged = scores > -ndtri(alpha / 2 / max(1, sum(oddity.tests for _, oddity in found)))

    names, summaries = np.full((2, len(table)), None, object)
    labels = pd.Index([column.name for column in used], object, tupleize_cols=False).to_numpy()
    summaries[:] = wording.either(np.isnan(scores), "no value in any column", "nothing unusual")
    for place, (j, oddity) in enumerate(found):
        if len(at := np.flatnonzero(best[oddity.rows] == place)):
            rows = oddity.rows[at]
            lead = wording.either(flagged[rows], "", "nothing unusual; at most, ")
            names[rows], summaries[rows] = labels[j : j + 1], lead + oddity.describe(at)
    fields = {"score": scores, "is_outlier": flagged, "column": names, "summary": summaries}
    result = pd.DataFrame(fields, index=table.index)
    pairs = zip(table.columns, reasons, strict=True)
    result.attrs["left_out"] = {column.name: why for column, why in pairs if why}
    return result


def _oddities(column: Column) -> list[Oddity]:
    with about_column(column.name):
        return [*oddities(column), *missing_oddities(column)]


def _level(scores: np.ndarray, columns: list[Column]) -> None:
    """Give ordinary rows of every size the same scores: few records allow few distinct shares.

    Rows of similar size keep their order, and high scores stay as they are.
    """
    counts = [own for own in map(effective_counts, columns) if own is not None]
    if not counts or not len(rows := np.flatnonzero(~np.isnan(scores))):
        return
    overall = np.sort(scores[rows])
    for stratum in size_strata(np.fmax.reduce(counts)[rows], len(rows), _FEWEST_LEVELLED):
        own = scores[rows[stratum]]
        distinct, places, repeats = np.unique(own, return_inverse=True, return_counts=True)
        levels = (np.cumsum(repeats) - repeats / 2) / len(own)
        targets = overall[(levels * len(overall)).astype(int)]
        ordinary = (levels < _ORDINARY_SHARE) & (np.maximum(distinct, targets) < _HIGH_SCORE - 1)
        if ordinary.any():
            moves = np.append((targets - distinct)[ordinary], 0)
            moves = np.interp(distinct, np.append(distinct[ordinary], _HIGH_SCORE), moves)
            scores[rows[stratum]] += moves[places]
