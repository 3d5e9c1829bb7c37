"""Signals made ready for tests of a step: without seasons and wild steps, and each step weighed."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.time.evidence import Tracks
from pdsymbolic.time.signals import Signals
from pdsymbolic.time.sums import Bounds

_FEWEST_CYCLES = 3
#: A season is removed if chance would give one so strong less often than this.
_SEASON_CHANCE = 0.01
#: Steps further than so many deviations from their neighbours' median are drawn in (Hampel).
_WILD = 4.0
_NEIGHBOURS = 3
#: The parts of the white noise that may be sampling noise, and so go as one over the count.
_SAMPLING_PARTS = np.array([1, 0.99, 0.9, 0.6, 0.2, 0])


class Segments:
    """Runs of rows, of which none is empty, along the last axis of an array."""

    def __init__(self, offsets: np.ndarray) -> None:
        self.offsets = offsets
        self.starts = offsets[:-1]
        self.owners = ragged.row_of(offsets)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Without NaNs."""
        return np.add.reduceat(np.where(np.isnan(values), 0.0, values), self.starts, axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / np.maximum(self.sums(~np.isnan(values)), 1)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.means(values)[..., self.owners]

    def before(self, values: np.ndarray) -> np.ndarray:
        """The value of the row before; NaN for the first of a run."""
        shifted = np.roll(values, 1, axis=-1)
        shifted[..., self.starts] = np.nan
        return shifted


def tracks_of(
    signals: Signals, series: Segments, slots: np.ndarray, periods: list[int], shortest: int
) -> Tracks:
    """Runs of `shortest` steps are never taken for wild."""
    inverses = np.ones(len(slots)) if signals.counts is None else 1 / signals.counts
    usual = series.means(inverses)[series.owners]
    raw = signals.values
    is_share = signals.is_share
    if signals.labels is not None and len(raw) > 3:
        raw = np.vstack([raw, _leading_axis(raw, inverses, series)])
        is_share = np.append(is_share, False)
    values = series.centred(raw)
    sizes = np.sqrt(series.means(values**2))
    varying = sizes > 1e-10 * np.maximum(series.means(abs(raw)), 1e-3)  # beyond rounding
    sizes = np.where(varying, sizes, np.nan)[:, series.owners]
    values = without_seasons(values / sizes, series, slots, periods)

    variances = _variances(values, inverses / usual, series)
    moves = abs(values - series.before(values)) / np.sqrt(variances + series.before(variances))
    limits = _WILD * np.sqrt(np.pi / 2 * variances) * series.means(moves)[:, series.owners]
    if signals.counts is not None:
        # A rare share jumps by whole records, and those jumps are all of its mean.
        limits += is_share[:, None] * _WILD * inverses / sizes
    medians = _running_medians(np.nan_to_num(values), series, min(shortest - 1, _NEIGHBOURS))
    values = values.clip(medians - limits, medians + limits)

    # A statistic with a noise of s / √n may have a bias of about s / n, as a median or a log has.
    biases = (inverses - usual) / np.sqrt(usual)
    precisions = np.where(np.isnan(values), 0.0, 1 / variances)
    return Tracks(ragged.owned(np.nan_to_num(values)), ragged.owned(precisions), slots, biases)


def _leading_axis(shares: np.ndarray, inverses: np.ndarray, series: Segments) -> np.ndarray:
    """Each series' first axis of correspondence analysis, for a change of many shares at once."""
    roots = np.sqrt(series.means(shares)).clip(1e-9)[:, series.owners]
    scaled = np.nan_to_num(series.centred(shares)) / roots
    products = np.array([series.sums(scaled * (each / inverses)) for each in scaled])
    axes = np.linalg.eigh(products.T)[1][:, :, -1]
    return (scaled * axes[series.owners].T).sum(axis=0)


def without_seasons(
    values: np.ndarray, series: Segments, slots: np.ndarray, periods: list[int]
) -> np.ndarray:
    """The classical decomposition: a season is the mean at each phase of what a moving mean of
    one cycle leaves. Each series and signal loses those that stand an F test.
    """
    from scipy.special import fdtrc

    owners = series.owners
    elapsed = slots - slots[series.starts][owners]
    spans = np.maximum.reduceat(elapsed, series.starts) + 1
    times = np.maximum.accumulate(owners * spans.max() + elapsed)
    there = ~np.isnan(values)
    counts = series.sums(there)
    for period in periods:
        if not (long_enough := spans >= _FEWEST_CYCLES * period).any():
            continue
        firsts = np.minimum(elapsed - period // 2, spans[owners] - period).clip(0)
        firsts = np.maximum.accumulate(owners * spans.max() + firsts)
        cycles = Bounds(*(np.searchsorted(times, firsts + side) for side in (0, period)))
        rests = values - cycles.sums(np.nan_to_num(values).T).T / cycles.sums(there.T).T.clip(1)
        keys, phases = np.unique(owners * period + slots % period, return_inverse=True)
        members = ragged.group_matrix(phases, len(keys), np.ones(len(phases))).T
        seasons = (np.nan_to_num(rests) @ members / (there @ members).clip(1))[:, phases]
        seasons = series.centred(np.where(there, seasons, np.nan))
        between = (np.bincount(keys // period) - 1).clip(1)
        within = counts - between - 1 - counts // period
        noise = series.sums(series.centred(rests - seasons) ** 2) / within.clip(1) + 1e-300
        chances = fdtrc(between, within.clip(1), series.sums(seasons**2) / between / noise)
        values = (
            values - seasons * (long_enough & (within > 0) & (chances < _SEASON_CHANCE))[:, owners]
        )
    return values


def _variances(values: np.ndarray, sampling: np.ndarray, series: Segments) -> np.ndarray:
    """Each step's white noise, with a mean of 1: partly constant, and partly as `sampling`.

    The parts are the likeliest for the moves, which a change disturbs only once. Laplace's law
    withstands wild steps, and Gauss's sees the noise of rare shares; the larger part is taken.
    """
    moves = abs(values - series.before(values))
    pairs = (sampling + series.before(sampling)) / 2
    costs = np.empty((2, len(_SAMPLING_PARTS), len(values), len(series.starts)))
    for k, part in enumerate(_SAMPLING_PARTS):
        deviations = np.sqrt(1 - part + part * pairs)
        volumes = series.means(np.where(np.isnan(moves), np.nan, np.log(deviations)))
        for power in 1, 2:
            sizes = series.means((moves / deviations) ** power)
            costs[power - 1, k] = np.log(sizes + 1e-300) / power + volumes
    parts = _SAMPLING_PARTS[costs.argmin(axis=1).min(axis=0)][:, series.owners]
    return 1 - parts + parts * sampling


def _running_medians(values: np.ndarray, series: Segments, reach: int) -> np.ndarray:
    """Each series is mirrored at its ends, which keeps its neighbours out of its windows."""
    from scipy.ndimage import median_filter

    lengths = np.diff(series.offsets)
    padded = Segments(ragged.offsets_of(lengths + 2 * reach))
    places = np.arange(len(padded.owners)) - padded.starts[padded.owners] - reach
    last = lengths[padded.owners] - 1
    mirrored = (last - abs(last - abs(places))).clip(0)
    rows = values[:, series.starts[padded.owners] + mirrored]
    medians = median_filter(rows.ravel(), 2 * reach + 1).reshape(rows.shape)
    return medians[:, mirrored == places]
