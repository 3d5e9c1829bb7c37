"""What sets each cluster's pooled population apart from that of all rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Model
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.stats.traits import MOST_CATEGORIES, Trait, category_trait
from pdsymbolic.table import Column, Table
from pdsymbolic.table.identifiers import why_identifying
from pdsymbolic.table.sampling import effective_counts, with_all_counts

_QUANTILES = (0.1, 0.5, 0.9)
_FIELDS = ["cluster", "column", "trait", "value", "overall", "effect", "summary"]
#: Smaller effects are no difference. At a share of a half, this is 2.5 points.
_LEAST_EFFECT = 0.05
_MOST_PER_COLUMN = 2
#: A column's second trait partly repeats its first, and ranks as if it had this much of its effect.
_ECHO = 0.6
#: What a cluster lacks, of many things that it might have, says less than what it has.
_ABSENCE = 0.6
#: Among more categories than this, some stand out by chance alone.
_MANY_CATEGORIES = 20

#: A trait; its value in each cluster and last in all rows; and each cluster's effect.
_Found = tuple[Trait, np.ndarray, np.ndarray]


def contrasts(table: Table, labels: np.ndarray, weights: np.ndarray | None) -> pd.DataFrame:
    """A line for each cluster and each trait in which it differs from all rows."""
    lines = []
    columns = [column for column in table.columns if not why_identifying(column, table)]
    for column in columns or table.columns:
        find = _quantiles if column.is_numeric and column.levels is None else _shares
        with about_column(column.name):
            traits = list(find(column, labels, weights))
        for trait, values, effects in traits:
            for cluster in np.flatnonzero(abs(effects) >= _LEAST_EFFECT):
                own, overall = trait.show(values[[cluster, -1]], values[[-1, cluster]])
                if own != overall:
                    about = column.name, str(trait), values[cluster], values[-1], effects[cluster]
                    lacks = effects[cluster] < 0 and not column.is_numeric and len(traits) > 2
                    size = abs(effects[cluster]) * (_ABSENCE if lacks else 1)
                    lines.append((cluster, *about, f"{trait}: {own} against {overall}", size))
    found = pd.DataFrame(lines, columns=[*_FIELDS, "size"])
    return found.astype({"cluster": int, "effect": float, "size": float})


def _effects(shares: np.ndarray) -> np.ndarray:
    """Cohen's h between each of some shares and the last."""
    angles = 2 * np.arcsin(np.sqrt(shares.clip(0, 1)))
    return angles[:-1] - angles[-1]


def _pools(cells: Any, labels: np.ndarray, weights: np.ndarray | None) -> Any:
    """The pooled cell of each cluster, and then that of all rows."""
    partitions = (labels, labels.max() + 1), (np.zeros_like(labels), 1)
    cells = with_all_counts(cells)
    return cells._concat_same_type([cells.pool(*partition, weights) for partition in partitions])


def _quantiles(column: Column, labels: np.ndarray, weights: Any) -> Iterator[_Found]:
    pools = _pools(column.cells.as_histograms().with_tally(column.cells.tally), labels, weights)
    if pools.isna()[-1]:
        return
    values = pools.quantiles_at(np.array(_QUANTILES))
    before, on = (pools.cdf_at(values[-1], inclusive) for inclusive in (False, True))
    for j, level in enumerate(_QUANTILES):
        trait = Trait.of(column, "quantile", level)
        # Both must be large: the share past the overall quantile, and the share between the two.
        own, overall = values[:, j], pools[np.full(len(pools), -1)]
        ranks = (overall.cell_cdf(own) + overall.cell_cdf(np.nextafter(own, -np.inf))) / 2
        sizes = np.minimum(abs(_effects((before[:, j] + on[:, j]) / 2)), abs(_effects(ranks)))
        yield trait, own, np.copysign(sizes, own[:-1] - own[-1])
    # A value that many records have, such as 0, hides from the quantiles how many have it.
    spikes = on - before
    if spikes[-1].max() >= 0.2 and column.cells.dtype.element == "float64" and len(labels) > 10:
        j = spikes[-1].argmax()
        trait = Trait.of(column, "is", float(values[-1, j]))
        yield trait, spikes[:, j], _effects(spikes[:, j])


def _shares(column: Column, labels: np.ndarray, weights: Any) -> Iterator[_Found]:
    cells = (column.labels() if column.plain else column.cells).compact()
    if cells.kind == "set":  # the share of rows that have each member
        own = column.present * (1.0 if weights is None else weights)
        members = ragged.group_matrix(labels, labels.max() + 1, own).tocsr()
        sums, masses = (members @ cells.sparse(cells.masses())).toarray(), members.sum(axis=1)
        sums, masses = np.vstack([sums, sums.sum(axis=0)]), np.append(masses, masses.sum())
        shares, categories = sums / np.where(masses > 0, masses, np.nan)[:, None], cells.categories
    else:
        shares, categories = _pools(cells, labels, weights).proportions()
    holders = pd.Series(np.bincount(cells.codes), cells.categories).reindex(categories).to_numpy()
    spreads = np.nansum(abs(shares - shares[-1]), axis=0) * (holders > 1)
    leaders = np.sort(np.argsort(-spreads, kind="stable")[:MOST_CATEGORIES])
    least = _chance_effects(column, labels, len(categories))
    for j in leaders[spreads[leaders] > 0]:
        trait, effects = category_trait(column, categories[j]), _effects(shares[:, j])
        if pd.api.types.is_bool(categories[j]) and cells.kind != "set":
            if not categories[j]:
                continue  # it mirrors True
            trait = replace(trait, statistic="is")
        yield trait, shares[:, j], np.where(abs(effects) >= least, effects, 0)


def _chance_effects(column: Column, labels: np.ndarray, categories: int) -> np.ndarray | float:
    """For each cluster, about the largest effect that sampling gives one of many categories."""
    counts = effective_counts(column) if column.kind == "modal" else np.ones(len(labels))
    if categories <= _MANY_CATEGORIES or counts is None:
        return 0.0
    records = np.bincount(labels, np.fmax(counts, 1) * column.present).clip(1)
    return np.sqrt(2 * np.log(categories * len(records)) * (1 / records - 1 / records.sum()))


def leading(table: pd.DataFrame, top: int | None, clusters: pd.Index) -> pd.DataFrame:
    """The strongest contrasts of each cluster, ranked, and at most two from a column."""
    table = table.assign(size=table["size"].round(9), place=pd.factorize(table["column"])[0])
    ranking: Any = {"by": ["cluster", "size", "effect"], "ascending": [True, False, False]}
    table = table.sort_values(**ranking)
    if top is not None:
        # Of two categories, one mirrors the other.
        table = table.drop_duplicates(["cluster", "place", "size"])
        repeats = table.groupby(["cluster", "place"]).cumcount()
        table = table.assign(size=table["size"] * _ECHO**repeats)[repeats < _MOST_PER_COLUMN]
        table = table.sort_values(**ranking).groupby("cluster").head(top)
    ranks = table.groupby("cluster").cumcount().to_numpy() + 1
    index = pd.MultiIndex.from_arrays(
        [clusters[table["cluster"]], ranks], names=["cluster", "rank"]
    )
    return table[_FIELDS[1:]].set_axis(index)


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
