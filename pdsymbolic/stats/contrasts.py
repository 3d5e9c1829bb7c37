"""What sets the pooled population of each cluster, or class, apart from that of all rows."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays import interval_array
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.stats.noise import effective_counts, with_all_counts
from pdsymbolic.stats.scores import cohens_h
from pdsymbolic.stats.traits import MOST_CATEGORIES, Trait, category_trait
from pdsymbolic.table import Column, Table

_LEVELS = (0.1, 0.5, 0.9)
#: Smaller effects are no difference. At a share of a half, this is 2.5 points.
_LEAST_EFFECT = 0.05
#: Prices heap at 1.99 and 2, so many records can lie between two quantiles that hardly differ.
#: They must differ by this share of the interdecile range, the cluster's or the overall one.
_LEAST_GAP = 0.05
#: One value is a trait if this share of all records has it, as with 0.
_LEAST_POINT_MASS = 0.2
#: A column's second trait partly repeats its first, and ranks as if it had this much of its effect.
_SECOND_TRAIT = 0.6
#: What a cluster lacks, of many things that it might have, says less than what it has.
_ABSENCE = 0.6
#: Among more categories than this, some stand out by chance alone.
_MANY_CATEGORIES = 20


class Contrast(NamedTuple):
    """A trait's `values` in each cluster and last in all rows, and each cluster's effect.

    An effect is Cohen's h, or 0 where there is no difference to speak of.
    """

    trait: Trait
    values: np.ndarray
    effects: np.ndarray
    one_of_many: bool = False
    describing: bool = False
    #: The share of each cluster's rows that have a cell in the column.
    coverage: Any = 1.0

    @property
    def strengths(self) -> np.ndarray:
        """The effects, by how much they tell a reader."""
        absent = self.one_of_many & (self.effects < 0)
        return self.effects * np.where(absent, _ABSENCE, 1) * np.sqrt(self.coverage)


@dataclass(frozen=True)
class Contrasts:
    """The traits in which any cluster differs from all rows. It holds no rows."""

    traits: list[Contrast]

    @classmethod
    def of(
        cls,
        table: Table,
        labels: np.ndarray,
        weights: np.ndarray | None,
        describing: Collection[Hashable] = (),
    ) -> Contrasts:
        """`labels` count from 0. The `describing` columns must differ by more than chance."""
        found = []
        for column in table.columns:
            find = _of_numbers if column.is_numeric and column.levels is None else _of_categories
            with about_column(column.name):
                contrasts = list(find(column, labels, weights))
                missing = list(_of_missing(column, labels, weights))
            if column.name in describing and find is _of_numbers:
                contrasts = contrasts[1:2]  # the median says enough of a column that only describes
            coverage = np.bincount(labels, column.present) / np.bincount(labels).clip(1)
            contrasts = [contrast._replace(coverage=coverage) for contrast in contrasts]
            found += _clear(contrasts, column, labels, column.name in describing)
            found += _clear(missing, column, labels, describing=True)
        return cls(found + _of_sizes(table, labels, weights))

    def ranked(self, top: int | None, all_categories: bool = False) -> pd.DataFrame:
        """Lines of a `cluster` and a `place` in `traits`, each cluster's strongest first.

        At most two of the `top` come from one column, but for `all_categories` of it. Effects of
        describing columns run larger, as a row has one value; so that they cannot crowd out what
        made the clusters, only one is among the `top`, and not first.
        """
        if not self.traits:
            return pd.DataFrame({"cluster": [], "place": []}, dtype=np.int64)
        strengths = np.array([contrast.strengths for contrast in self.traits])
        places, clusters = np.nonzero(strengths)
        lines = pd.DataFrame({"cluster": clusters, "place": places})
        lines["effect"] = strengths[places, clusters]
        lines["size"] = lines["effect"].abs().round(6)
        lines["describing"] = [self.traits[place].describing for place in places]
        lines = _strongest_first(lines)
        if top is None:
            return lines[["cluster", "place"]]
        columns = pd.Series([contrast.trait.column for contrast in self.traits]).factorize()[0]
        lines["source"] = np.where(lines["describing"], -1, columns[lines["place"]])
        lines = lines.drop_duplicates(["cluster", "source", "size"])  # two categories mirror
        earlier = lines.groupby(["cluster", "source"]).cumcount()
        lines["size"] *= np.where(earlier > 0, _SECOND_TRAIT, 1)
        most = np.array([top if all_categories and c.one_of_many else 2 for c in self.traits])
        lines = lines[earlier < np.where(lines["describing"], 1, most[lines["place"]])]
        leading = lines["size"].mask(lines["describing"]).groupby(lines["cluster"]).transform("max")
        lines = _strongest_first(lines.assign(size=np.fmin(lines["size"], leading)))
        return lines.groupby("cluster").head(top)[["cluster", "place"]]

    def describe(self, top: int | None, names: pd.Index) -> pd.DataFrame:
        """The table of `Clustering.describe`, for clusters of these names."""
        lines = self.ranked(top)
        entries = []
        for cluster, place in lines.to_numpy():
            trait, values, effects, *_ = self.traits[place]
            summary = f"{trait}: {trait.against(values[[cluster]], values[-1])[0]}"
            entries.append(
                (trait.column, str(trait), values[cluster], values[-1], effects[cluster], summary)
            )
        ranks = lines.groupby("cluster").cumcount().to_numpy() + 1
        levels = [names[lines["cluster"]], ranks]
        index = pd.MultiIndex.from_arrays(levels, names=[names.name, "rank"])
        fields = ["column", "trait", "value", "overall", "effect", "summary"]
        return pd.DataFrame(entries, index, fields).astype(dict.fromkeys(fields[2:5], float))


def _strongest_first(lines: pd.DataFrame) -> pd.DataFrame:
    keys = ["cluster", "size", "describing", "effect"]
    return lines.sort_values(keys, ascending=[True, False, True, False])


def pools_and_overall(cells: Any, labels: np.ndarray, weights: np.ndarray | None) -> Any:
    """The pooled cell of each cluster, and then that of all rows."""
    cells = with_all_counts(cells)
    by_cluster = cells.pool(labels, labels.max() + 1, weights)
    overall = cells.pool(np.zeros_like(labels), 1, weights)
    return cells._concat_same_type([by_cluster, overall])


def means_and_overall(
    values: Any, present: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The mean row of a matrix in each cluster, and then in all rows; NaN where none is present."""
    counted = present * (1.0 if weights is None else weights)
    members = ragged.group_matrix(labels, labels.max() + 1, counted).tocsr()
    sums = members @ values
    sums = sums if isinstance(sums, np.ndarray) else sums.toarray()
    totals = members.sum(axis=1)
    totals = np.append(totals, totals.sum())
    return np.vstack([sums, sums.sum(axis=0)]) / np.where(totals > 0, totals, np.nan)[:, None]


def _cohens_h(shares: np.ndarray) -> np.ndarray:
    """Between each of some shares and the last."""
    return cohens_h(shares[:-1], shares[-1])


def _of_numbers(column: Column, labels: np.ndarray, weights: Any) -> Iterator[Contrast]:
    cells = column.cells.as_histograms().with_tally(column.cells.tally)
    pools = pools_and_overall(cells, labels, weights)
    if pools.isna()[-1]:
        return
    overall = pools[np.full(len(pools), -1)]
    quantiles = pools.quantiles_at(np.array(_LEVELS))
    below = pools.cdf_at(quantiles[-1], False)
    up_to = pools.cdf_at(quantiles[-1])
    spreads = quantiles[:, -1] - quantiles[:, 0]
    least_gaps = np.maximum(_LEAST_GAP * np.minimum(spreads[:-1], spreads[-1]), 1e-9 * column.span)
    for place, level in enumerate(_LEVELS):
        values = quantiles[:, place]
        # Both must be large: the share past the overall quantile, and the share between the two.
        past = _cohens_h((below[:, place] + up_to[:, place]) / 2)
        ranks = (overall.cell_cdf(values) + overall.cell_cdf(np.nextafter(values, -np.inf))) / 2
        sizes = np.minimum(abs(past), abs(_cohens_h(ranks)))
        gaps = values[:-1] - values[-1]
        sizes *= abs(gaps) > least_gaps
        yield Contrast(Trait.of(column, "quantile", level), values, np.copysign(sizes, gaps))
    point_masses = up_to - below
    heaviest = point_masses[-1].argmax()
    shares = point_masses[:, heaviest]
    # Among a few rows, every value has such a share.
    if shares[-1] >= max(_LEAST_POINT_MASS, 2.5 / len(labels)) and cells.dtype.element == "float64":
        trait = Trait.of(column, "is", float(quantiles[-1, heaviest]))
        yield Contrast(trait, shares, _cohens_h(shares))


def _of_categories(column: Column, labels: np.ndarray, weights: Any) -> Iterator[Contrast]:
    cells = (column.labels() if column.plain else column.cells).compact()
    if cells.kind == "set":  # the share of rows that have each member
        shares = means_and_overall(cells.sparse(cells.masses()), column.present, labels, weights)
        categories = cells.categories
    else:
        shares, categories = pools_and_overall(cells, labels, weights).proportions()
    holders = pd.Series(np.bincount(cells.codes), cells.categories).reindex(categories).to_numpy()
    largest_effects = np.nan_to_num(abs(_cohens_h(shares))).max(axis=0, initial=0) * (holders > 1)
    leaders = np.sort(np.argsort(-largest_effects, kind="stable")[:MOST_CATEGORIES])
    for place in leaders[largest_effects[leaders] > 0]:
        trait = category_trait(column, categories[place])
        if pd.api.types.is_bool(trait.at) and cells.kind != "set":
            if not trait.at:
                continue  # it mirrors True
            trait = replace(trait, statistic="is")
        yield Contrast(trait, shares[:, place], _cohens_h(shares[:, place]), len(categories) > 2)


def _of_missing(column: Column, labels: np.ndarray, weights: Any) -> Iterator[Contrast]:
    """The mean row's share of records with no value. A missing cell lacks them all."""
    shares = np.nan_to_num(column.cells.known_tally().missing_share())
    shares = np.where(column.present, shares, 1.0)
    if shares.any():
        means = means_and_overall(shares[:, None], np.ones(len(labels)), labels, weights)[:, 0]
        yield Contrast(Trait.of(column, "missing"), means, _cohens_h(means))


def _of_sizes(table: Table, labels: np.ndarray, weights: Any) -> list[Contrast]:
    """The median row's number of records in the fullest column, unless a plain column has it."""
    counted = [column for column in table.columns if column.cells.tally is not None]
    if not counted:
        return []
    fullest = max(counted, key=lambda column: np.nansum(column.cells.tally.count))
    counts = fullest.cells.tally.count
    numbers = (column.cells.numbers()[0] for column in table.columns if column.content == "number")
    if any(np.array_equal(values, counts) for values in numbers):
        return []
    sizes = Column("number of records", interval_array(counts, counts), plain=True)
    median = list(_of_numbers(sizes, labels, weights))[1:2]
    renamed = [contrast._replace(trait=Trait.of(sizes, "value")) for contrast in median]
    return _clear(renamed, sizes, labels, describing=True)


def _clear(
    contrasts: list[Contrast], column: Column, labels: np.ndarray, describing: bool
) -> list[Contrast]:
    """Those with an effect to report, and with 0 for their other effects."""
    least = _least_effects(column, labels, len(contrasts), describing) if contrasts else 0
    found = []
    for contrast in contrasts:
        effects = np.where(abs(contrast.effects) >= least, contrast.effects, 0.0)
        if effects.any():
            found.append(contrast._replace(effects=effects, describing=describing))
    return found


def _least_effects(column: Column, labels: np.ndarray, traits: int, describing: bool) -> Any:
    """For each cluster, the least effect to report: where it matters, the most that chance gives.

    Cohen's h of `n` out of `N` records has the variance `1/n - 1/N`.
    """
    records = np.ones(len(labels))
    if not describing:
        if traits <= _MANY_CATEGORIES:
            return _LEAST_EFFECT
        if column.kind == "modal":
            counts = effective_counts(column)
            if counts is None:
                return _LEAST_EFFECT
            records = np.fmax(counts, 1)
    totals = np.bincount(labels, records * column.present).clip(1)
    errors = np.sqrt(1 / totals - 1 / totals.sum())
    return np.maximum(_LEAST_EFFECT, np.sqrt(2 * np.log(max(traits, 2) * len(totals))) * errors)
