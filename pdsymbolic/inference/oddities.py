"""The ways in which a cell can be unusual, each with a score for every row and its wording.

Each way reduces a cell to a number with a standard error, or to a share of a count. `Peers` then
scores it against the other rows, on the scale of a standard normal value.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays import wording
from pdsymbolic.inference.missing import group_counts
from pdsymbolic.inference.peers import Peers
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.threads import spans
from pdsymbolic.stats.noise import filled_counts
from pdsymbolic.stats.ranks import PooledRanks
from pdsymbolic.stats.samples import content_order
from pdsymbolic.stats.scores import MEDIAN_SQUARE, continuity_correction
from pdsymbolic.stats.traits import Trait
from pdsymbolic.table import Column

_USUAL = " against a usual "
#: A cell with no count is as good as exact, but the rounding of its shares makes no outlier.
_EXACT_COUNT = 1e4
#: Fewer records say too little about a cell's spread.
_FEWEST_RECORDS = 5
#: The log of the length of a tail is never taken to be surer than this; one record sets it.
_TAIL_ERROR = 0.3
#: The shares that are scored: of each tail, of so many heaped values, and of so many categories.
_TAIL_SHARE = 0.05
_MOST_POINTS = 8
_MOST_CATEGORIES = 48
_SHARES_PER_BLOCK = 1 << 18


class Oddity(NamedTuple):
    """Each row's absolute standard score, which is the largest of so many `tests`.

    `describe` gives the words for some rows.
    """

    scores: np.ndarray
    describe: Callable[[np.ndarray], np.ndarray]
    tests: int = 1


def oddities(column: Column, groups: np.ndarray) -> Iterator[tuple[np.ndarray, Oddity]]:
    """Each oddity with the rows that it scores, the most telling first. Group -1 is not judged."""
    rows = np.flatnonzero(column.present & (groups >= 0))
    if len(rows):
        judged = column if len(rows) == len(groups) else column.take(rows)
        find = _BY_CONTENT["label" if column.levels is not None else column.content]
        for oddity in find(judged, _peers(judged, groups[rows])):
            yield rows, oddity
    tally = column.cells.tally
    if tally is not None and (tally.missing > 0).any():
        counts = group_counts(tally)
        rows = np.flatnonzero((counts > 0) & (groups >= 0))
        judged = column.take(rows)
        yield rows, _of_missing(judged, _peers(judged, groups[rows]), counts[rows].clip(1))


def _peers(column: Column, groups: np.ndarray) -> Peers:
    return Peers(pd.factorize(groups)[0], content_order([column.cells]))


def _counts(column: Column) -> np.ndarray:
    counts = filled_counts(column)
    return np.full(len(column.cells), _EXACT_COUNT) if counts is None else counts


def _of_shares(
    shares: Any,
    names: Callable[[np.ndarray, np.ndarray], Any],
    column: Column,
    peers: Peers,
    counts: np.ndarray,
    least_spread: np.ndarray,
) -> Oddity:
    """The most unusual of each row's shares, which may be sparse, under a beta-binomial law.

    `names` takes rows and the places of their shares. `least_spread` is a floor on the true
    variance between rows, as a part of `p (1 - p)`.
    """
    rows = np.arange(len(counts))
    design_effect = max(np.nansum(column.cells.known_tally().count) / counts.sum(), 1)
    slack = continuity_correction(design_effect, counts) / counts
    scores, observed, usual, places = np.zeros((4, len(counts)))
    for first, stop in spans(shares.shape[1], max(_SHARES_PER_BLOCK // len(counts), 1)):
        block = shares[:, first:stop]
        block = (block if isinstance(block, np.ndarray) else block.toarray()).clip(0, 1).round(12)
        signed, centres = peers.share_scores(block, counts, slack, least_spread)
        # Of two shares that mirror each other, the one that grew says more.
        sizes = np.maximum(signed, -signed * (1 - 1e-6))
        best = sizes.argmax(axis=1)
        higher = sizes[rows, best] >= scores
        chosen = rows[higher], best[higher]
        scores[higher] = sizes[chosen]
        observed[higher] = block[chosen]
        usual[higher] = centres[chosen]
        places[higher] = first + best[higher]

    def describe(at: np.ndarray) -> np.ndarray:
        figures = wording.shares_against(observed[at], usual[at], _USUAL)
        return names(at, places[at].astype(np.intp)) + ": " + figures

    return Oddity(scores, describe, tests=1 if shares.shape[1] == 2 else shares.shape[1])


def _of_missing(column: Column, peers: Peers, counts: np.ndarray) -> Oddity:
    trait = Trait.of(column, "missing")
    shares = trait.values(column)[:, None]
    return _of_shares(shares, lambda *_: trait.name, column, peers, counts, np.zeros(len(counts)))


def _of_histograms(column: Column, peers: Peers) -> Iterator[Oddity]:
    """Level, tails, spread and shape.

    Each record is replaced by the normal score of its rank in the pool, as in van der Waerden's
    test. What follows is a one-way analysis of variance of those scores, with a group for each row.
    """
    counts = _counts(column)
    ranks = PooledRanks(column.cells, peers.groups)
    means, squares = ranks.means(ranks.scores, ranks.scores**2).round(12)
    variances = np.maximum(squares - means**2, 0) * counts / np.maximum(counts - 1, 1)
    freedom = counts - 1 + 1e-9
    within = peers.sums(freedom * variances) / peers.sums(freedom)
    deviations = ranks.scores - (ranks.pools * ranks.scores).sum(axis=1, keepdims=True)
    total = (ranks.pools * deviations**2).sum(axis=1)[peers.groups]
    fourth_moment = (ranks.pools * deviations**4).sum(axis=1)[peers.groups]

    # Ties count as broken at random, which brings the total variance up to a normal law's.
    of_ties = abs(1 - total)
    errors = np.sqrt((np.maximum(variances, within) + of_ties + 1e-9) / counts)
    yield _of_levels(column, peers, counts, peers.value_scores(means, errors, skewed=False))
    yield from _of_tails(column, peers, counts)

    # Ranks stretch the middle of the pool and squeeze its ends, so rows at different levels
    # differ in shape too. The squared intraclass correlation is allowed for that.
    of_means = peers.medians((means - peers.medians(means)) ** 2) / MEDIAN_SQUARE
    noise = peers.sums(within / counts) / peers.sizes[peers.groups]
    between = np.maximum(of_means - noise, 0)
    allowance = (between / (between + within + 1e-9)) ** 2

    # log(1 + ratio) is nearly normal even for few records, and allows for a variance of 0.
    spreads = np.where(counts >= _FEWEST_RECORDS, np.log1p(variances / (within + 1e-9)), np.nan)
    kurtosis = np.maximum(fourth_moment / (total**2 + 1e-30), 3)
    errors = np.sqrt((kurtosis - 1) / freedom + allowance) / 2  # the delta method, at a ratio of 1
    yield _of_spreads(column, peers, peers.value_scores(spreads, errors))

    bands, names = _bands(ranks, peers.groups, column.origin)
    shares = ranks.means(*bands).T
    least_spread = np.maximum(allowance, _usual_true_part(shares, counts, peers))
    yield _of_shares(shares, names, column, peers, counts, least_spread)


def _is_sizeable(counts: np.ndarray, peers: Peers) -> np.ndarray:
    """Whether a row has records enough to be judged by its values, or as many as most rows."""
    return counts >= np.minimum(peers.medians(counts), _FEWEST_RECORDS)


def _of_levels(column: Column, peers: Peers, counts: np.ndarray, by_ranks: np.ndarray) -> Oddity:
    """Ranks put a far row just one step above the next, so its mean is scored as well."""
    means, deviations = column.cells.cell_shapes()[:2]
    errors = np.maximum(deviations, peers.medians(deviations)) / np.sqrt(np.maximum(counts - 1, 1))
    by_means = peers.value_scores(np.where(_is_sizeable(counts, peers), means, np.nan), errors)
    scores = np.where(abs(by_means) > abs(by_ranks), by_means, by_ranks)

    def describe(at: np.ndarray) -> np.ndarray:
        medians = column.cells.cell_quantile(0.5)
        words = wording.either(scores[at] > 0, "high values: median ", "low values: median ")
        words += wording.against(medians[at], peers.medians(medians)[at], "float64", _USUAL)
        return words + ", mean " + wording.against(means[at], peers.medians(means)[at], "float64")

    return Oddity(abs(scores), describe)


def _of_tails(column: Column, peers: Peers, counts: np.ndarray) -> Iterator[Oddity]:
    """How far the outermost records lie from their cell's median, which ranks cannot tell.

    More records reach further, so a large cell is read where one of the usual size would end.
    """
    outer = 0.5 / np.minimum(counts, peers.medians(counts))
    levels = np.column_stack([outer, np.full(len(outer), 0.5), 1 - outer])
    lowest, medians, highest = column.cells.quantiles_at(levels).T
    errors = np.full(len(counts), _TAIL_ERROR)
    sizeable = _is_sizeable(counts, peers)
    for side, ends, words in (-1, lowest, "long tail: down to "), (1, highest, "long tail: up to "):
        lengths = side * (ends - medians)
        lengths[~sizeable | (lengths <= 0)] = np.nan
        usual = peers.medians(lengths)
        # A tail is not long because its cell's median has moved away from it, and a short one is
        # of no interest.
        beyond = np.maximum(side * (ends - peers.medians(ends)), 0)
        logs = np.log((np.minimum(lengths, usual + beyond) + usual) / column.unit)

        def describe(at: np.ndarray, ends: np.ndarray = ends, words: str = words) -> np.ndarray:
            return words + wording.against(ends[at], peers.medians(ends)[at], "float64", _USUAL)

        # The log of an extreme follows Gumbel's law, whose tail is exponential and whose
        # deviation is π / √6. It seldom flags an ordinary row, so it counts as no test.
        gumbel = np.pi / np.sqrt(6) * peers.value_scores(logs, errors)
        yield Oddity(_as_rare_as(gumbel), describe, tests=0)


def _as_rare_as(surprises: np.ndarray) -> np.ndarray:
    """The normal scores whose two-sided p-values are `exp(-surprises)`."""
    from scipy.special import ndtri_exp

    return -ndtri_exp(-np.log(2) - np.maximum(surprises, 0))


def _of_spreads(column: Column, peers: Peers, scores: np.ndarray) -> Oddity:
    def describe(at: np.ndarray) -> np.ndarray:
        deciles = column.cells.quantiles_at(np.array([0.1, 0.9]))
        low, high = deciles[at].T
        usual_low, usual_high = peers.medians(deciles)[at].T
        wide = scores[at] > 0
        words = wording.either(wide, "wide spread", "narrow spread")
        words += wording.either(wide == (high - low > usual_high - usual_low), "", " for its level")
        words += ": middle 80% from " + wording.ranges(low, high, "float64")
        return words + _USUAL + wording.ranges(usual_low, usual_high, "float64")

    return Oddity(abs(scores), describe)


def _bands(ranks: PooledRanks, groups: np.ndarray, origin: float) -> tuple[list[np.ndarray], Any]:
    """The bins, for each group, of the two tails, the middle third and common single values.

    The function names bands, given rows and places in the list.
    """
    up_to = ranks.levels + ranks.pools / 2
    below = ranks.levels - ranks.pools / 2
    bands = [below < _TAIL_SHARE, up_to > 1 - _TAIL_SHARE, (up_to > 1 / 3) & (below < 2 / 3)]
    is_point = ranks.grid[1:] == ranks.grid[:-1]
    on_points = (is_point * ranks.pools).sum(axis=0)
    for point in np.argsort(-on_points.round(9), kind="stable")[:_MOST_POINTS]:
        if on_points[point] > 0:
            bands.append(np.broadcast_to(np.arange(len(is_point)) == point, ranks.pools.shape))

    def names(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        bins = np.array(bands)
        first = bins.argmax(axis=2)[places, groups[rows]]
        last = len(is_point) - 1 - bins[:, :, ::-1].argmax(axis=2)[places, groups[rows]]
        edges = wording.numbers(np.nan_to_num(ranks.grid, posinf=0, neginf=0), "float64", origin)
        start = edges[first]
        end = edges[last + 1]
        lower_tail = wording.either(is_point[last], "share at or below ", "share below ") + end
        choices = [lower_tail, "share at or above " + start, "share from " + start + " to " + end]
        return np.select([places == k for k in range(3)], choices, "share equal to " + start)

    return bands, names


def _of_modal(column: Column, peers: Peers) -> Iterator[Oddity]:
    """The shares of the commonest categories, and that of all others together."""
    cells = column.cells.compact()
    pool = np.bincount(cells.codes, cells.shares())
    order = np.lexsort((cells.categories.astype(str), -pool.round(9)))
    places = np.minimum(np.argsort(order), _MOST_CATEGORIES)
    width = places.max() + 1
    merging = ragged.group_matrix(places, width, np.ones(len(pool)))
    shares = cells.sparse(cells.shares()) @ merging.T
    names = [Trait(column.name, "share", label).name for label in cells.categories[order[:width]]]
    if len(order) > width:
        names[-1] = f"share of the {len(order) - _MOST_CATEGORIES:,} rarest categories"
    words = np.array(names, object)
    counts = _counts(column)
    spread = _usual_true_part(shares, counts, peers)
    yield _of_shares(shares.tocsc(), lambda _, k: words[k], column, peers, counts, spread)


def _usual_true_part(shares: Any, counts: np.ndarray, peers: Peers) -> np.ndarray:
    """The noise model's true part, `1 / (1 + strength)`, as the median row shows it.

    Where each row keeps to a few categories, having one that most rows lack is not unusual.
    """
    from scipy.sparse import coo_array

    groups = peers.groups
    entries = coo_array(shares)
    averaging = ragged.group_matrix(groups, len(peers.sizes), 1 / peers.sizes[groups])
    pools = (averaging @ entries).toarray()
    # The squared distance from each row to its pool, expanded so that the shares stay sparse.
    terms = entries.data * (entries.data - 2 * pools[groups[entries.row], entries.col])
    gaps = (pools**2).sum(axis=1)[groups] + np.bincount(entries.row, terms, len(groups))
    of_a_record = np.maximum((pools * (1 - pools)).sum(axis=1), 1e-9)[groups]
    noise = np.where(counts > 1 + 1e-9, 1 / counts, np.nan)
    true_parts = (gaps / of_a_record - noise) / (1 - noise)
    return np.nan_to_num(peers.medians(true_parts)).clip(0, 1)


def _of_trait(trait: Trait, column: Column, peers: Peers) -> Oddity:
    values = trait.values(column)
    if trait.statistic == "width":  # widths that differ by rounding alone are equal
        step = column.unit * 2.0**-30
        values = np.round(values / step) * step

    def describe(at: np.ndarray) -> np.ndarray:
        name = "" if column.plain else f"{trait.name} "
        return name + trait.against(values[at], peers.medians(values)[at], _USUAL)

    return Oddity(abs(peers.value_scores(values)), describe)


def _of_numbers(column: Column, peers: Peers) -> Iterator[Oddity]:
    yield _of_trait(Trait.of(column, "value"), column, peers)


def _of_intervals(column: Column, peers: Peers) -> Iterator[Oddity]:
    """The range of more records is wider, so it is judged among rows of its size."""
    peers = peers.of_similar_size(filled_counts(column))
    for statistic in "lower", "upper", "width":
        yield _of_trait(Trait.of(column, statistic), column, peers)


def _of_sets(column: Column, peers: Peers) -> Iterator[Oddity]:
    """How surprising it is to have these members and lack the others, among rows of its size."""
    cells = column.cells
    if not len(cells.codes):
        return
    peers = peers.of_similar_size(filled_counts(column))
    entries = pd.DataFrame({"row": ragged.row_of(cells.offsets), "code": cells.codes})
    entries["group"] = peers.groups[entries["row"]]
    holders = entries.groupby(["group", "code"])["row"].transform("size").to_numpy()
    sizes = peers.sizes[entries["group"]]
    entries["held"] = holders / sizes
    log_odds = np.log((sizes - holders + 0.5) / (holders + 0.5))
    surprises = np.bincount(entries["row"], log_odds, len(cells)).round(9)
    # A set that is so many times less likely than the usual one is no rarer than that.
    most = _as_rare_as(surprises - peers.medians(surprises))
    scores = peers.value_scores(surprises).clip(0, most)
    yield Oddity(scores, lambda at: _members_in_words(entries, cells.categories, peers.groups)[at])


def _members_in_words(entries: pd.DataFrame, categories: pd.Index, groups: np.ndarray) -> Any:
    """For each row, its rarest member, or the commonest one that it lacks if that says more."""
    entries = entries.assign(name=wording.texts(categories)[entries["code"]])
    common = entries.drop_duplicates(["group", "code"])
    common = common.sort_values(["held", "name"], ascending=[False, True])
    common = common.assign(rank=common.groupby("group").cumcount())
    entries = entries[["row", "group", "code"]].merge(common.drop(columns="row"))
    entries = entries.sort_values(["row", "rank"])
    rarest = entries.groupby("row").last().reindex(range(len(groups)))
    # A row's members in order of rank run 0, 1, 2, ... up to the first that it lacks.
    in_run = entries["rank"] == entries.groupby("row").cumcount()
    first_lacked = np.bincount(entries["row"], in_run, len(groups)).astype(np.int64)
    lacked = pd.DataFrame({"group": groups, "rank": first_lacked}).merge(common, how="left")
    lacks = (rarest["held"].isna() | (1 - lacked["held"] < rarest["held"])).to_numpy()
    names = np.where(lacks, lacked["name"].fillna("any member"), rarest["name"])
    held = np.where(lacks, lacked["held"].fillna(0), rarest["held"])
    words = wording.either(lacks, "lacks ", "has ") + names
    return words + ", which " + wording.percents(held) + " of similar rows have"


def _of_labels(column: Column, peers: Peers) -> Iterator[Oddity]:
    """A label is as unusual as it is to have one so rare."""
    cells = column.labels()
    pairs = pd.factorize(peers.groups * len(cells.categories) + cells.codes)[0]
    shares = np.bincount(pairs)[pairs] / peers.sizes[peers.groups]
    as_rare = pd.Series(shares).groupby(peers.groups).rank("max", pct=True).to_numpy()

    def describe(at: np.ndarray) -> np.ndarray:
        names = wording.texts(cells.categories[cells.codes[at]])
        return names + ", which " + wording.percents(shares[at]) + " of rows have"

    yield Oddity(_as_rare_as(-np.log(as_rare)), describe)


_BY_CONTENT = {
    "histogram": _of_histograms,
    "interval": _of_intervals,
    "number": _of_numbers,
    "modal": _of_modal,
    "set": _of_sets,
    "label": _of_labels,
}
