"""An axis on which values lie by their rank in a pooled distribution, and shares smoothed on it.

Ranks make the axis blind to units and to monotone transforms. Ranks alone would also close the
gaps between groups of values, so a gap that dwarfs its neighbours is kept open.
"""

from __future__ import annotations

import numpy as np

STEPS = 48
#: The standard deviations of the Gaussians that smooth shares, in steps.
WIDTHS = (1.0, 3.0, 9.0)

_EVEN = np.linspace(0, 1, STEPS + 1)
#: Where the steps are cut. Those in the tails hold less, as on the arcsine scale of a share.
LEVELS = 0.4 * _EVEN + 0.6 * np.sin(np.pi * _EVEN / 2) ** 2

#: A step is a gap from this multiple of its neighbours, and is opened by the rest of that multiple.
_LEAST_GAP = 3.0
_NEIGHBOURS = 3


class RankAxis:
    """The axis, from 0 to 1, of a distribution with some mass on each `[lower, upper]`.

    `cuts` are rising values that divide it into pieces, with `below_cuts` the share of any point
    mass on a cut that lies below it. Piece `j` covers `starts[j]` to `stops[j]` of the axis.
    No gap is longer than `widest_gap` times the axis without gaps.
    """

    def __init__(
        self, lower: np.ndarray, upper: np.ndarray, masses: np.ndarray, widest_gap: float
    ) -> None:
        totals = np.append(0, np.cumsum(masses))
        self._values = np.column_stack([lower, upper]).ravel()
        self._levels = (totals / totals[-1]).repeat(2)[1:-1]
        quantiles = np.interp(LEVELS, self._levels, self._values)
        self._gaps, openings = _gaps(quantiles, widest_gap)
        self._opened = np.append(0, np.cumsum(openings))

        cuts = np.append(quantiles[1:-1], self._gaps)
        levels = np.append(LEVELS[1:-1], self._level(self._gaps))
        order = np.lexsort((levels, cuts))
        self.cuts, levels = cuts[order], levels[order]
        before, on = self._level_before(self.cuts), self._level(self.cuts)
        self.below_cuts = np.clip((levels - before) / np.where(on > before, on - before, 1), 0, 1)
        self.below_cuts[on <= before] = 1
        self.starts = np.append(0, self._place(levels, self.cuts, "right"))
        self.stops = np.append(self._place(levels, self.cuts, "left"), 1)

    def readings(self) -> tuple[np.ndarray, np.ndarray]:
        """Where to read a distribution function, and the matrix to its mass below each cut.

        A point mass on a cut is read on both sides. The last column gives the whole mass.
        """
        cuts = np.append(self.cuts, np.inf)
        below = np.append(self.below_cuts, 1.0)
        before = np.where(below < 1, np.nextafter(cuts, -np.inf), cuts)
        points = np.unique([before, cuts])[:, None]
        return points[:, 0], below * (points == cuts) + (1 - below) * (points == before)

    def _level(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self._values, self._levels)

    def _level_before(self, values: np.ndarray) -> np.ndarray:
        return np.interp(-values, -self._values[::-1], self._levels[::-1])

    def _place(self, levels: np.ndarray, values: np.ndarray, side: str) -> np.ndarray:
        opened = self._opened[np.searchsorted(self._gaps, values, side)]  # type: ignore[call-overload]
        return (np.interp(levels, LEVELS, _EVEN) + opened) / (1 + self._opened[-1])

    def cover(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The stretch of the axis that each range of values covers."""
        starts = self._place(self._level_before(lower), lower, "left")
        return starts, self._place(self._level(upper), upper, "left")


def _gaps(quantiles: np.ndarray, widest: float) -> tuple[np.ndarray, np.ndarray]:
    """The middles of the steps that dwarf those on both sides, and how far each opens.

    The outer steps are always wide in skewed data, and never count.
    """
    steps = np.flatnonzero(np.diff(quantiles) > 0)
    widths = np.diff(quantiles)[steps]
    if len(steps) < 2:
        return np.empty(0), np.empty(0)
    padded = np.pad(widths, _NEIGHBOURS, constant_values=np.inf)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(padded, _NEIGHBOURS), axis=1)
    usual = np.where(windows[:, 2] < np.inf, windows[:, 1], windows[:, 0])  # the lower median
    usual[usual == np.inf] = 0
    beside = np.maximum(usual[: len(steps)], usual[_NEIGHBOURS + 1 :])
    with np.errstate(over="ignore"):
        openings = np.clip((widths / beside - _LEAST_GAP) / STEPS, 0, widest)
    found = (openings > 0) & (steps > 0) & (steps < STEPS - 1)
    return (quantiles[steps] + widths / 2)[found], openings[found]


def _smoother() -> np.ndarray:
    """Steps by coordinates. A wide Gaussian changes slowly, so it is read at few points."""
    parts = []
    for width in WIDTHS:
        points = np.linspace(0, STEPS - 1, int(np.ceil((STEPS - 1) / width)) + 1)
        heights = np.exp(-0.5 * ((np.arange(STEPS)[:, None] - points) / width) ** 2)
        heights[heights < 1e-12] = 0  # denormal products are slow
        parts.append(heights / heights.sum(axis=1, keepdims=True) / len(WIDTHS))
    return np.hstack(parts)


_SMOOTHER = _smoother()
#: The smoothing width behind each of the shares that `smoothed` gives.
SMOOTHED_WIDTHS = np.repeat(WIDTHS, [int(np.ceil((STEPS - 1) / width)) + 1 for width in WIDTHS])


def smoothed(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """For a uniform mass on each stretch of the axis, a row of smoothed shares that sum to one."""
    first = starts * (STEPS - 1)
    length = (stops - starts) * (STEPS - 1) + 1  # a point is shared by the two steps beside it
    below = np.clip((np.arange(STEPS + 1) - first[:, None]) / length[:, None], 0, 1)
    return np.diff(below) @ _SMOOTHER
