"""Signals made ready for tests of a step: without seasons and wild steps, and each step weighed."""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.time.evidence import Tracks
from pdsymbolic.time.signals import Signals
from pdsymbolic.time.sums import WindowBounds

_FEWEST_CYCLES = 3
#: A season is removed if chance would give one so strong less often than this.
_SEASON_CHANCE = 0.01
#: Steps further than so many deviations from their neighbours' median are drawn in (Hampel).
_WILD = 4.0
_NEIGHBOURS = 3
#: The part of the white noise that is taken to fall with the count. The rest caps a step's weight.
_SAMPLING_PART = 0.9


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


def rows_between(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, Segments]:
    """The rows of some stretches, one stretch after another."""
    runs = Segments(ragged.offsets_of(stops - starts))
    return np.arange(len(runs.owners)) + (starts - runs.starts)[runs.owners], runs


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

    variances = 1 - _SAMPLING_PART + _SAMPLING_PART * inverses / usual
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
        cycles = WindowBounds(*(np.searchsorted(times, firsts + side) for side in (0, period)))
        rests = values - cycles.sums(np.nan_to_num(values).T).T / cycles.sums(there.T).T.clip(1)
        keys, phases = np.unique(owners * period + slots % period, return_inverse=True)
        members = ragged.group_matrix(phases, len(keys), np.ones(len(phases))).T
        seasons = (np.nan_to_num(rests) @ members / (there @ members).clip(1))[:, phases]
        seasons = series.centred(np.where(there, seasons, np.nan))
        between = (np.bincount(keys // period) - 1).clip(1)
        within = counts - between - 1 - counts // period
        noise = series.sums(series.centred(rests - seasons) ** 2) / within.clip(1) + 1e-300
        chances = fdtrc(between, within.clip(1), series.sums(seasons**2) / between / noise)
        is_clear = long_enough & (within > 0) & (chances < _SEASON_CHANCE)
        values = values - seasons * is_clear[:, owners]
    return values


def _running_medians(values: np.ndarray, series: Segments, reach: int) -> np.ndarray:
    """A step near an end of its series takes the nearest window that lies within the series."""
    from scipy.ndimage import median_filter

    medians = median_filter(values.ravel(), 2 * reach + 1).reshape(values.shape)
    firsts = series.starts[series.owners] + reach
    lasts = series.offsets[series.owners + 1] - 1 - reach
    return medians[:, np.arange(len(firsts)).clip(firsts, lasts).clip(0)]
