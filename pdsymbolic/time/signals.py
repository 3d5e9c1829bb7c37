"""The few numbers about each cell that are watched over time, and the traits that name a move."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.arrays import wording
from pdsymbolic.maths import ragged
from pdsymbolic.stats.noise import filled_counts
from pdsymbolic.stats.ranks import PooledRanks
from pdsymbolic.stats.traits import Trait, trait_matrix
from pdsymbolic.table import Column
from pdsymbolic.time.vectors import category_cells, holds_categories

_MOST_CATEGORIES = 32
_TAIL_SHARE = 0.01
_HIGHEST_SCORE = 3.0
_SHIFT = 0.2
#: Ranks serve a series if this much of their variance lies within its cells, and no bin holds
#: more than so much of its records. Otherwise they cannot follow the level.
_LEAST_WITHIN = 0.7
_FULLEST_BIN = 0.5
#: A move goes by the name of its signal, unless another trait moved this many times as clearly.
_CLEARER = 2.0

#: The traits that name a move of numbers. The first ones stand for the signals, in their order.
_NAMES: dict[str, dict[str, tuple[Any, ...]]] = {
    "number": {"level: mean": ("value",)},
    "interval": {"level: midpoint": ("midpoint",), "spread: width": ("width",)},
    "histogram": {
        "level: median": ("quantile", 0.5),
        "spread: standard deviation": ("std",),
        "lower tail: 1st percentile": ("quantile", _TAIL_SHARE),
        "upper tail: 99th percentile": ("quantile", 1 - _TAIL_SHARE),
        "level: mean": ("mean",),
        "low values: 10th percentile": ("quantile", 0.1),
        "high values: 90th percentile": ("quantile", 0.9),
    },
}


class Signals(NamedTuple):
    """Signals by rows, NaN where a row has none. Those that are no shares are effect sizes: in
    standard deviations of a cell's records, or as relative changes.

    `noise`, by signal and series, is the sampling variance of one record; for a share, that of
    `2 arcsin √p`. It is 0 where sampling noise is unknown.
    """

    values: np.ndarray
    is_share: np.ndarray
    noise: np.ndarray
    counts: np.ndarray | None
    #: By signal and series, what a share is of. None for numbers.
    labels: np.ndarray | None = None


class Readings(NamedTuple):
    """Traits by rows, with each one's name by series."""

    traits: list[Trait]
    values: np.ndarray
    names: np.ndarray


def signals_of(column: Column, series: np.ndarray, known: int | None = None) -> Signals:
    """Each series' scales are learnt from the first `known` rows, which are in time order."""
    known = len(series) if known is None else known
    if holds_categories(column):
        return _of_categories(column, series)
    counts = filled_counts(column)
    if column.kind == "histogram":
        values, noise = _of_histograms(column, series, known, counts)
        return Signals(values, np.arange(4) >= 2, noise * (counts is not None), counts)
    lower, upper = column.cells.numbers()
    widths = upper - lower
    parts = [_levels(lower + widths / 2, 0 * widths, series, known)]
    if not column.plain:
        parts.append(_log_spreads(widths, series, known))
    noise = np.zeros((len(parts), series.max() + 1))
    return Signals(np.array(parts), np.zeros(len(parts), bool), noise, counts)


def missing_signal(column: Column, series: np.ndarray) -> Signals | None:
    """The share of the records that have no value; None if all have one."""
    tally = column.cells.tally
    if tally is None or not (tally.missing > 0).any():
        return None
    noise = np.ones((1, series.max() + 1))
    labels = np.full(noise.shape, Trait.of(column, "missing").name, object)
    counts = np.fmax(record_counts(column), 1)
    return Signals(tally.missing_share()[None], np.array([True]), noise, counts, labels)


def record_counts(column: Column) -> np.ndarray:
    """Each row's records, with a value or not; NaN where that is unknown."""
    tally = column.cells.known_tally()
    weight = np.nansum(tally.weight)
    records_per_weight = np.nansum(tally.count) / weight if weight > 0 else 1.0
    return tally.count + np.nan_to_num(tally.missing) * records_per_weight


def readings_of(column: Column, signals: Signals, rows: np.ndarray) -> Readings:
    if signals.labels is not None:
        traits = [Trait(column.name, "share")] * len(signals.values)
        return Readings(traits, signals.values[:, rows], signals.labels)
    names = _NAMES[column.content]
    traits = [Trait.of(column, *statistic) for statistic in names.values()]
    by_series = np.array(list(names), object)[:, None].repeat(signals.noise.shape[1], axis=1)
    return Readings(traits, trait_matrix(traits, column.take(rows)).T, by_series)


def clearest(moves: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The trait to name, from traits by findings: the standard errors that each moved."""
    is_signal = np.arange(len(moves))[:, None] == signal
    sizes = np.nan_to_num(abs(moves))
    return np.where(is_signal, _CLEARER * sizes + 1e-9, sizes).argmax(axis=0)


def series_means(values: np.ndarray, series: np.ndarray, known: int | None = None) -> np.ndarray:
    """Each series' mean over the first `known` rows, without NaNs; 0 if it has no other."""
    count = series.max() + 1
    there = ~np.isnan(values[:known])
    totals = np.bincount(series[:known], np.where(there, values[:known], 0), count)
    return totals / np.maximum(np.bincount(series[:known], there, count), 1)


def _levels(means: np.ndarray, spreads: np.ndarray, series: np.ndarray, known: int) -> np.ndarray:
    """In units of the usual spread, or else of the usual size.

    A positive series is taken in logarithms if its moves are likelier so (Box and Cox 1964).
    """
    least = np.full(series.max() + 1, np.inf)
    np.fmin.at(least, series[:known], means[:known])
    positive = np.isfinite(least) & (least > 0)
    least = np.where(positive, least, 1.0)[series]
    clipped = np.maximum(means, least)
    logs = np.log(clipped) + (means - clipped) / least  # straight on below the known values

    def mean_moves(values: np.ndarray) -> np.ndarray:
        moves = np.where(np.diff(series, prepend=-1), np.nan, np.diff(values, prepend=0))
        return series_means(abs(moves), series, known)

    jacobians = np.exp(series_means(np.log(clipped), series, known))
    logged = (positive & (mean_moves(logs) * jacobians < mean_moves(means)))[series]
    units = series_means(np.where(logged, spreads / clipped, spreads), series, known)[series]
    sizes = np.where(logged, 1.0, series_means(abs(means), series, known)[series])
    units = np.where(units > 0, units, sizes)
    return np.where(logged, logs, means) / np.where(units > 0, units, 1.0)


def _log_spreads(spreads: np.ndarray, series: np.ndarray, known: int) -> np.ndarray:
    """A twentieth of the usual spread is added, to allow for cells of one value."""
    usual = series_means(spreads, series, known)
    return np.log(spreads + np.where(usual > 0, usual / 20, 1.0)[series])


def _of_histograms(
    column: Column, series: np.ndarray, known: int, counts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The level, the spread and the two tails of the records' ranks in the pool of their series."""
    present = column.present
    values = np.full((4, len(series)), np.nan)
    noise = np.outer([1, 0.5, 1, 1], np.ones(series.max() + 1))
    if not present[:known].any():
        return values, noise
    ranks = PooledRanks(column.cells, series, 1.0 * (present & (np.arange(len(series)) < known)))
    scores = ranks.scores.clip(-_HIGHEST_SCORE, _HIGHEST_SCORE)
    tails = ranks.levels < _TAIL_SHARE, ranks.levels > 1 - _TAIL_SHARE
    values = ranks.means(scores, scores**2, *tails)
    values[:, ~present] = np.nan
    unbiased = 1.0 if counts is None else counts / np.where(counts > 1.5, counts - 1, np.nan)
    variances = np.maximum(values[1] - values[0] ** 2, 0).round(12) * unbiased
    within = series_means(variances, series, known)
    total = (ranks.pools * scores**2).sum(axis=1) - (ranks.pools * scores).sum(axis=1) ** 2
    fullest = (ranks.pools * (np.diff(ranks.grid) > 0)).max(axis=1)
    by_ranks = (within >= _LEAST_WITHIN * total - 1e-9) & (fullest <= _FULLEST_BIN)

    # Ties lower the variance of the scores, but must not make one other value a great surprise.
    within = np.maximum(within, 0.25)[series]
    values[0] /= np.sqrt(within)
    # Near the usual spread, this moves as its logarithm; the shift keeps few records from -inf.
    values[1] = np.log(variances / within + _SHIFT) * (1 + _SHIFT) / 2
    if len(rows := np.flatnonzero(~by_ranks[series])):
        means, deviations = column.cells[rows].cell_shapes()[:2]
        among = series[rows], int(np.searchsorted(rows, known))
        values[0, rows] = _levels(means, deviations, *among)
        values[1, rows] = _log_spreads(deviations * np.sqrt(unbiased + 0 * series)[rows], *among)
        values[2:, rows] = np.nan
        only_points = np.bincount(among[0], deviations > 0, len(by_ranks)) == 0
        noise[:, only_points & ~by_ranks] = 0
    return values, noise


def _of_categories(column: Column, series: np.ndarray) -> Signals:
    """The shares that vary most in each series. Ties go to the first name."""
    cells = category_cells(column)
    names = wording.texts(cells.categories)
    count = series.max() + 1
    rows = ragged.row_of(cells.offsets)
    masses = cells.masses()
    pairs, places = np.unique(series[rows] * len(names) + cells.codes, return_inverse=True)
    owners, codes = np.divmod(pairs, max(len(names), 1))
    sizes = np.bincount(series, column.present)[owners]
    means = np.bincount(places, masses) / sizes
    # Between a plain variance, which common categories lead, and chi-square, which noise leads.
    variation = (np.bincount(places, masses**2) / sizes - means**2) / np.sqrt(means)
    order = np.lexsort((np.argsort(np.argsort(names))[codes], -variation.round(9), owners))
    ranks = np.argsort(order) - np.searchsorted(owners, owners)

    kept = ranks < _MOST_CATEGORIES
    most = ranks[kept].max(initial=0) + 1
    labels = np.full((most, count), "", object)
    labels[ranks[kept], owners[kept]] = names[codes[kept]]
    is_used = np.arange(most)[:, None] < np.bincount(owners, minlength=count)
    values = np.where(is_used, 0.0, np.nan)[:, series]
    entries = kept[places]
    values[ranks[places[entries]], rows[entries]] = masses[entries]
    values[:, ~column.present] = np.nan
    counts = filled_counts(column) if column.kind == "modal" else None
    noise = np.full(labels.shape, float(counts is not None))
    return Signals(values, np.ones(most, bool), noise, counts, labels)
