"""The ways in which a cell can be unusual, each with a score for every row and its wording."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.arrays import wording
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.inference.missing import cautious_group_counts
from pdsymbolic.inference.scores import (
    LEAST_NOISE,
    ShareScorer,
    far_scores,
    normal_scores,
    number_scores,
    sample_of,
    size_strata,
    trait_scores,
    true_variance,
)
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table import Column
from pdsymbolic.table.sampling import effective_counts

_USUAL = " against a usual "
_MOST_BINS, _QUANTILE_BINS = 256, 64
_MOST_CATEGORIES = 48
_TAIL, _LEAST_SPIKE, _MOST_SPIKES = 0.05, 0.02, 8
_VALUES_PER_BLOCK = 1 << 16
_LEVELS = np.array([0.005, 0.1, 0.5, 0.9, 0.995])
_NOISIEST_SPREAD = 1 / 5
#: The standard errors by which a median may be off.
_SURE = 4.0


class Oddity(NamedTuple):
    """The sizes of the standard scores of `rows`, each the largest of some `tests`.

    `describe` takes positions in `rows`. A row is described by the oddity whose score times
    `clarity` is highest: a moved centre moves many shares, and says more than any of them.
    """

    rows: np.ndarray
    scores: np.ndarray
    describe: Callable[[np.ndarray], np.ndarray]
    tests: int = 1
    clarity: float = 1.0


def oddities(column: Column) -> Iterator[Oddity]:
    """Those of the values of the cells that are present."""
    if len(rows := np.flatnonzero(column.present)) > 2:
        own = column if len(rows) == len(column.cells) else column.take(rows)
        find = _BY_CONTENT["label" if column.levels is not None else column.content]
        for oddity in find(own):
            yield oddity._replace(rows=rows[oddity.rows])


def missing_oddities(column: Column) -> Iterator[Oddity]:
    """That of the share of a group's records that have no value."""
    if (tally := column.cells.tally) is None or not (tally.missing > 0).any():
        return
    shares, counts = tally.missing_share(), cautious_group_counts(tally)
    if len(rows := np.flatnonzero(counts > 0)) > 2:
        # The weights of the missing records are not known one by one, which calls for more caution.
        own, noise = shares[rows, None], 1 / np.maximum(counts[rows] * _caution(tally) ** 2, 1)
        found = _of_shares(own.__getitem__, noise, lambda at, traits: "share missing: ")
        yield found._replace(rows=rows)


def _noise(column: Column, cautions: int = 1) -> np.ndarray:
    """One over each count. A cell of unknown count is like the median one."""
    if (counts := effective_counts(column)) is None:
        return np.full(len(column.cells), LEAST_NOISE)
    known = counts > 0
    counts = counts * _caution(column.cells.tally) ** cautions
    return 1 / np.maximum(np.where(known, counts, np.median(counts[known])), 1)


def _caution(tally: Tally) -> float:
    """What counts keep under uneven weights: a heavy record goes further than Kish allows."""
    known = (tally.count > 0) & (tally.squares > 0)
    evenness = tally.effective_count()[known].sum() / max(tally.count[known].sum(), 1)
    return float(np.clip(evenness, 0.25, 1) ** 0.25)


def _of_shares(
    shares_of: Callable[[Any], np.ndarray],
    noise: np.ndarray,
    lead: Callable[[np.ndarray, np.ndarray], Any],
    least_spread: float = 0.0,
) -> Oddity:
    """The most unusual of each row's shares. `lead` names them, given rows and their traits."""
    sample = sample_of(len(noise))
    scorer = ShareScorer(shares_of(sample), noise[sample], least_spread)
    (scores, own), traits = np.empty((2, len(noise))), np.empty(len(noise), np.intp)
    for span in spans(len(noise), _VALUES_PER_BLOCK // len(scorer.usual)):
        rows = slice(*span)
        shares = shares_of(rows)
        sizes = abs(scorer(shares, noise[rows]))
        # Of two shares that mirror each other, the one that grew says more.
        traits[rows] = (sizes * (1 + 1e-3 * (shares > scorer.usual))).argmax(axis=1)
        best = np.arange(len(shares)), traits[rows]
        scores[rows], own[rows] = sizes[best], shares[best]

    def describe(at: np.ndarray) -> np.ndarray:
        usual = scorer.usual[traits[at]]
        return lead(at, traits[at]) + wording.shares_against(own[at], usual, _USUAL)

    return Oddity(np.arange(len(noise)), scores, describe, len(scorer.usual))


def _grid(cells: Any) -> np.ndarray:
    """The common edges, or else pooled quantiles with ever wider bins out to the extremes."""
    if (grid := cells.small_common_grid(_MOST_BINS)) is not None:
        return grid
    sample = cells[sample_of(len(cells))].with_tally(None)
    pool = sample.pool(np.zeros(len(sample), np.int64), 1)
    inner = pool.quantiles_at(np.arange(1, _QUANTILE_BINS) / _QUANTILE_BINS)[0]
    (low, high), steps = cells.span(), np.geomspace(1e-6, 1, 30)[:-1]
    ends = inner[0] - (inner[0] - low) * steps, inner[-1] + (high - inner[-1]) * steps
    edges = np.unique(np.concatenate([[low, high], inner, *ends]))
    spikes = np.unique(inner[1:][inner[1:] == inner[:-1]])
    return np.sort(np.append(edges, spikes))


def _of_histograms(column: Column) -> Iterator[Oddity]:
    cells, noise, everyone = column.cells, _noise(column), np.arange(len(column.cells))
    grid = _grid(cells)
    masses = cells.masses_on(grid)
    pool = masses.mean(axis=0)
    if len(filled := np.flatnonzero(pool > 0)) < 2:
        return
    middles, normal = (grid[:-1] / 2 + grid[1:] / 2)[filled], np.zeros(len(pool))
    normal[filled] = normal_scores(middles, pool[filled], len(cells))
    centres, rows, widths, between = _moment_scores(masses, normal, noise)
    typical = cells[sample_of(len(cells))]
    usual = np.median(typical.quantiles_at(_LEVELS), axis=0)
    low, median, high = usual[1:4]
    mean = np.median(typical.cell_mean())
    step = np.diff(middles)[max(np.searchsorted(middles, median) - 1, 0) :][:2].max(initial=0)
    far = _median_scores(cells, noise, max((high - low) / 10, step, 1e-9 * column.span))
    centres = np.where(abs(far) > abs(centres), far, centres)

    def describe_centre(at: np.ndarray) -> np.ndarray:
        own = cells[at]
        medians = wording.against(own.cell_quantile(0.5), median, "float64", _USUAL)
        lead = wording.either(centres[at] > 0, "high values: median ", "low values: median ")
        return lead + medians + ", mean " + wording.against(own.cell_mean(), mean, "float64")

    def describe_spread(at: np.ndarray) -> np.ndarray:
        return _spreads_in_words(cells[rows[at]].quantiles_at(_LEVELS), usual, widths[at] > 0)

    yield Oddity(everyone, abs(centres), describe_centre, clarity=1.4)
    yield Oddity(rows, abs(widths), describe_spread, clarity=1.15)
    bands, names = _bands(grid, pool, column.origin)
    shares = masses @ bands
    # Rows whose centres differ widely differ in all their shares.
    spread = max(_common_spread(shares, noise), 0.7 * between)
    yield _of_shares(shares.__getitem__, noise, lambda at, traits: names[traits], spread)


def _spreads_in_words(own: np.ndarray, usual: np.ndarray, wide: np.ndarray) -> np.ndarray:
    """From quantiles at `_LEVELS`: the middle 80%, unless only the tails stand out."""
    inner, outer = own[:, 3] - own[:, 1], own[:, 4] - own[:, 0]
    usual_inner, usual_outer = usual[3] - usual[1], usual[4] - usual[0]
    only_tails = (inner <= 1.25 * usual_inner) | (outer * usual_inner > 3 * inner * usual_outer)
    tails = wide & only_tails & (outer > 1.5 * usual_outer)
    lead = wording.either(wide, "wide spread", "narrow spread")
    lead += wording.either(wide == (inner > usual_inner), "", " for its level")
    lead = np.where(tails, "long tail: middle 99% from ", lead + ": middle 80% from ")
    bounds = np.where(tails[:, None], own[:, ::4], own[:, 1::2])
    usuals = wording.ranges(usual[[1, 0]], usual[[3, 4]], "float64")[tails.astype(np.intp)]
    return lead + wording.ranges(bounds[:, 0], bounds[:, 1], "float64") + _USUAL + usuals


def _moment_scores(
    masses: np.ndarray, normal: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The scores of the means of the bins' `normal` scores; the rows that have a spread, and the
    scores of that; and the part of the variance that lies between rows.
    """
    means, squares = (masses @ np.column_stack([normal, normal**2])).T
    variances, freedom = np.maximum(squares - means**2, 0), 1 - noise
    # The usual cell's variance and kurtosis, which the few widest cells must not set.
    sample = np.arange(len(noise))[sample_of(len(noise))]
    sample = sample[variances[sample] <= 4 * np.quantile(variances[sample], 0.9)]
    within = 1.0
    if freedom[sample].any():
        within = max(variances[sample].sum() / freedom[sample].sum(), 1e-4)
    # A wide cell is noisier than the usual one, but far records must not excuse themselves.
    own = np.where(freedom > 0, variances / np.maximum(freedom, 0.5), means**2)
    centres = trait_scores(means, noise * own.clip(within, 2 * within))
    between = true_variance(means, noise * within)
    between /= between + within
    if len(rows := np.flatnonzero(noise <= _NOISIEST_SPREAD)) < 3:
        return centres, rows[:0], np.empty(0), between
    fourth = (masses[sample] * ((normal - means[sample, None]) ** 2) ** 2).sum(axis=1)
    kurtosis = max(fourth.sum() / max((freedom[sample] ** 4).sum(), 1) / within**2, 3.0)
    # The cube root of a variance is nearly normal (Wilson and Hilferty).
    wobble = np.minimum((kurtosis - 1) / 9 * noise[rows] / freedom[rows], 0.5)
    roots = np.cbrt(variances[rows] / freedom[rows] / within) + wobble
    # That fails near 0, where records that are all equal may be no surprise.
    widths = trait_scores(roots, wobble * np.where(roots < 0.7, 2, 1), 0.08 * between**2)
    return centres, rows, widths, between


def _median_scores(cells: Any, noise: np.ndarray, least_spread: float) -> np.ndarray:
    """How far each median surely lies on the values' own scale, which normal scores compress.

    Positive values must be far in their logarithms too, since they often spread by ratios.
    """
    reach = _SURE * np.sqrt(noise) / 2
    levels = (0.5 + reach[:, None] * np.array([-1, 0, 1])).clip(0, 1)
    lower, medians, upper = cells.quantiles_at(levels).T
    usual = np.median(medians)
    nearest = np.where(reach < 0.5, usual.clip(lower, upper), usual)
    scores = far_scores(medians, nearest, least_spread)
    if usual > 0 and (medians >= 0).all():
        logs = np.log(np.maximum([medians, nearest], usual * 1e-6))
        by_ratio = far_scores(logs[0], logs[1], np.log1p(least_spread / usual))
        scores = np.where(abs(by_ratio) < abs(scores), by_ratio, scores)
    return scores


def _bands(grid: np.ndarray, pool: np.ndarray, origin: float) -> tuple[np.ndarray, np.ndarray]:
    """Bins by bands, and the bands' names: the two tails, the middle, and common single values."""
    upto, bins, points = np.cumsum(pool), np.arange(len(pool)), grid[1:] == grid[:-1]
    edges = wording.numbers(grid, "float64", origin)
    first, last = np.searchsorted(upto, [_TAIL, 1 - _TAIL])
    left, right = np.searchsorted(upto, [0.35, 0.65])
    bands = {
        f"share {'at or ' * int(points[first])}below {edges[first + 1]}: ": bins <= first,
        f"share at or above {edges[last]}: ": bins >= last,
        f"share from {edges[left]} to {edges[right + 1]}: ": (bins >= left) & (bins <= right),
    }
    for spike in np.argsort(-pool * points, kind="stable")[:_MOST_SPIKES]:
        if points[spike] and pool[spike] >= min(_LEAST_SPIKE, pool[points].max()):
            bands[f"share equal to {edges[spike]}: "] = bins == spike
    return np.column_stack(list(bands.values())).astype(float), np.array(list(bands), object)


def _common_spread(shares: np.ndarray, noise: np.ndarray) -> float:
    """The median row's true variance over all its shares, as a part of the most there can be.

    Where each row keeps to a few categories, having one that most rows lack is not unusual.
    """
    sample = sample_of(len(noise))
    shares, noise = shares[sample], noise[sample]
    pool, usual = shares.mean(axis=0), np.median(shares, axis=0)
    if not (several := noise < 1).any() or (most := pool @ (1 - pool)) <= 0:
        return 0.0
    # Far rows pull the mean away from all others, and the median fails on sparse shares.
    gaps = np.minimum(*(((shares - centre) ** 2).sum(axis=1) for centre in (pool, usual)))
    return float(np.median((gaps / most - noise)[several] / (1 - noise[several])).clip(0, 1))


def _of_modal(column: Column) -> Iterator[Oddity]:
    # One heavy record can be most of a rare category, which calls for more caution.
    cells, noise = column.cells.compact(), _noise(column, cautions=2)
    if (width := len(cells.categories)) < 2:
        return
    # The rarest categories share the last trait.
    ranks = np.argsort(np.argsort(-np.bincount(cells.codes, cells.shares()), kind="stable"))
    traits, count = np.minimum(ranks, _MOST_CATEGORIES), min(width, _MOST_CATEGORIES + 1)
    names = wording.texts(cells.categories[np.argsort(ranks)[:count]], "share of {}: ".format)
    if width > count:
        names[-1] = f"share of the {width - _MOST_CATEGORIES:,} rarest categories: "

    def shares_of(rows: Any) -> np.ndarray:
        own = cells[rows]
        places = ragged.row_of(own.offsets) * count + traits[own.codes]
        return np.bincount(places, own.shares(), len(own) * count).reshape(-1, count)

    sample = sample_of(len(noise))
    spread = _common_spread(shares_of(sample), noise[sample])
    yield _of_shares(shares_of, noise, lambda at, traits: names[traits], spread)


def _of_values(values: np.ndarray, strata: list[np.ndarray], lead: str, element: str) -> Oddity:
    """One number for each row, judged among the rows of its stratum."""
    scores, usual = np.empty((2, len(values)))
    for rows in strata:
        scores[rows], usual[rows] = number_scores(values[rows]), np.median(values[rows])

    def describe(at: np.ndarray) -> np.ndarray:
        return lead + wording.against(values[at], usual[at], element, _USUAL)

    return Oddity(np.arange(len(values)), abs(scores), describe)


def _of_numbers(column: Column) -> Iterator[Oddity]:
    values = column.cells.numbers()[0]
    yield _of_values(values, [np.arange(len(values))], "", column.cells.dtype.element)


def _of_intervals(column: Column) -> Iterator[Oddity]:
    """The range of more records is wider, so it is judged among groups of its size."""
    (lower, upper), element = column.cells.numbers(), column.cells.dtype.element
    strata = size_strata(effective_counts(column), len(lower))
    yield _of_values(lower, strata, "lower bound ", element)
    yield _of_values(upper, strata, "upper bound ", element)
    step = column.unit * 2.0**-30  # widths that differ by rounding alone are equal
    widths = np.round((upper - lower) / step) * step
    yield _of_values(
        widths, strata, "width ", element if element == "float64" else "timedelta64[us]"
    )


def _of_sets(column: Column) -> Iterator[Oddity]:
    """How surprising it is to have these members and lack the others, among groups of its size."""
    cells = column.cells.compact()
    if not len(cells.categories):
        return
    (scores, shares), codes = np.zeros((2, len(cells))), np.zeros(len(cells), np.intp)
    has = np.zeros(len(cells), bool)
    for rows in size_strata(effective_counts(column), len(cells)):
        members = cells[rows].sparse(cells[rows].masses())
        held = members.sum(axis=0) / len(rows)
        odds = np.log((1 - held + 0.5 / len(rows)) / (held + 0.5 / len(rows)))
        scores[rows] = number_scores(np.round(members @ odds, 9)).clip(0)
        # The most surprising member, or the most surprising lack of a common one.
        rarest = (members.multiply(odds - odds.min() + 1)).tocsr().argmax(axis=1).ravel()
        common = np.argsort(odds, kind="stable")[:_MOST_CATEGORIES]
        lacks = np.where(members[:, common].toarray() > 0, -np.inf, -odds[common])
        has[rows] = (np.diff(members.indptr) > 0) & (odds[rarest] >= lacks.max(axis=1))
        codes[rows] = np.where(has[rows], rarest, common[lacks.argmax(axis=1)])
        shares[rows] = held[codes[rows]]

    def describe(at: np.ndarray) -> np.ndarray:
        lead = wording.either(has[at], "has ", "lacks ") + wording.texts(
            cells.categories[codes[at]]
        )
        return lead + ", which " + wording.percents(shares[at]) + " of similar rows have"

    yield Oddity(np.arange(len(cells)), scores, describe)


def _of_labels(column: Column) -> Iterator[Oddity]:
    """A label is as unusual as it is to have one so rare."""
    from scipy.special import ndtri

    cells = column.labels()
    shares = np.bincount(cells.codes)[cells.codes] / len(cells)
    as_rare = np.searchsorted(np.sort(shares), shares, side="right") / len(cells)

    def describe(at: np.ndarray) -> np.ndarray:
        names = wording.texts(cells.categories[cells.codes[at]])
        return names + ", which " + wording.percents(shares[at]) + " of rows have"

    yield Oddity(np.arange(len(cells)), abs(ndtri(as_rare / 2)), describe)


_BY_CONTENT = {
    "histogram": _of_histograms,
    "interval": _of_intervals,
    "number": _of_numbers,
    "modal": _of_modal,
    "set": _of_sets,
    "label": _of_labels,
}
