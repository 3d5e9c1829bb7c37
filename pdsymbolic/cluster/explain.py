"""What sets each cluster apart."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.traits import traits_of
from pdsymbolic.dissimilarity import Model

#: A share counts as varying by at least this much, so that a tiny category does not lead.
_LEAST_SHARE_SPREAD = 0.02
_MOST_PER_COLUMN = 2


def contrasts(model: Model, labels: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """A row for each cluster and trait: its mean there, over all rows, and the gap in spreads."""
    count, found = labels.max() + 1, []
    for trait in traits_of(model):
        if trait.statistic == "median":  # it would echo the mean
            continue
        values = trait.values(model)
        known = ~np.isnan(values)
        values, groups, shares = values[known], labels[known], weights[known] / weights[known].sum()
        if not len(values) or np.ptp(values) <= 1e-13 * abs(values).max():
            continue
        overall, unit = shares @ values, np.ptp(values)
        offsets = (values - overall) / unit
        spread = np.hypot(np.sqrt(shares @ offsets**2), trait.is_share * _LEAST_SHARE_SPREAD / unit)
        masses, sums = (np.bincount(groups, part, count) for part in (shares, shares * offsets))
        for cluster in np.flatnonzero(masses):
            gap = sums[cluster] / masses[cluster]
            value = max(overall + gap * unit, values.min())
            summary = f"{trait}: {trait.show(value)} against {trait.show(overall)}"
            found.append((cluster, trait.name, str(trait), value, overall, gap / spread, summary))
    names = ["cluster", "column", "trait", "value", "overall", "effect", "summary"]
    return pd.DataFrame(found, columns=names).astype({"effect": float})


def leading(table: pd.DataFrame, top: int | None) -> pd.DataFrame:
    """The strongest contrasts of each cluster, ranked, and at most two from a column."""
    table = table.assign(
        size=table["effect"].abs().round(9), place=pd.factorize(table["column"])[0]
    )
    table = table.sort_values(["cluster", "size", "effect"], ascending=[True, False, False])
    if top is not None:
        # Of two categories, one mirrors the other.
        table = table.drop_duplicates(["cluster", "place", "size"])
        table = (
            table.groupby(["cluster", "place"]).head(_MOST_PER_COLUMN).groupby("cluster").head(top)
        )
    table = table.assign(rank=table.groupby("cluster").cumcount() + 1)
    return table.drop(columns=["size", "place"]).set_index(["cluster", "rank"])


def barycenters(
    model: Model, labels: np.ndarray, count: int, weights: np.ndarray
) -> dict[Any, Any]:
    """Each column's average cell by cluster. Numbers stay plain; sets and labels get shares."""
    columns = {}
    for column in model.columns:
        ranked = column.levels is not None
        cells = column.labels() if ranked else column.cells
        average = cells.barycenter(labels, count, weights)
        plain = column.content == "number" and not ranked
        columns[column.name] = average.cell_bounds()[0].array if plain else average
    return columns
