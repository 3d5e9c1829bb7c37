"""What a bin loses of the groups whose values fall in it, judged from the pooled values alone.

A cell spreads its values evenly over each bin. Losses are in units of the price of one more bin.
Most grow more slowly than a bin's mass, because a thin bin may be all that a small group has.
Their factors were set on simulated and real columns, against the bounds in the tests.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdsymbolic.aggregate.survey import Buckets
from pdsymbolic.maths.round_numbers import last_places

#: How many candidate edges one bin may span.
SPAN = 40
#: About how many bins of equal mass the column gets, and each island: a cluster that stands apart.
_EVEN_BINS, _ISLAND_BINS = 30, 7
_ISLAND_BUCKETS, _ISLAND_GAP = 8, 30
#: Sampling noise alone makes values look this much more crowded than even.
_NOISE = 1.3
_DIGIT_PRICE = 0.4


class BinCosts:
    """Matrices whose entry `[i, s]` is for the bin from edge `i` to edge `i + s + 1`.

    Lengths are in units of half the column's range. Empty bins give NaN.
    """

    def __init__(self, body: Buckets, shares: np.ndarray, edges: np.ndarray) -> None:
        """`shares` are those of the whole column, whose spikes are not in `body`."""
        # Beside large spikes, the rest still needs bins.
        self._shares, self._edges = shares / np.sqrt(shares.sum()), edges
        self._values = values = body.low / 2 + body.high / 2
        self._unit = edges[-1] / 2 - edges[0] / 2
        self._parts = np.searchsorted(edges[1:-1], values, side="right")
        self._width = self._apart(edges[:-1, None], _onward(edges[1:], edges[-1]))
        # Moments are taken about each bin's own start, so that no scale drowns another.
        starts = self._apart(edges[:-1, None], _onward(edges[:-1], edges[-1]))
        offsets = self._apart(edges[self._parts], values)
        mass, first, second = (self._by_part(offsets**power) for power in range(3))
        self._mass = mass.cumsum(axis=1)
        mean = (first + mass * starts).cumsum(axis=1) / self._mass
        squares = (second + (2 * first + mass * starts) * starts).cumsum(axis=1) / self._mass
        self._variance = np.maximum(squares - mean**2, 0)
        self._squared_bias = (mean - self._width / 2) ** 2

    def _apart(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return (stop / 2 - start / 2) / self._unit * 2

    def _by_part(self, terms: np.ndarray) -> np.ndarray:
        """The weighted sums of a term for each bucket, between each edge and the next."""
        return _onward(np.bincount(self._parts, self._shares * terms, len(self._edges) - 1), 0)

    def _average(self, terms: np.ndarray) -> np.ndarray:
        return self._by_part(terms).cumsum(axis=1) / self._mass

    def total(self) -> np.ndarray:
        mass, width = self._mass, self._width
        size = self._average(np.abs(self._values) / self._unit)
        # 1 if a bin's values are spread evenly, and more if they keep to a part of it.
        crowding = np.maximum(self._average(self._densities()) * width / mass, 1)
        effective_mass = mass * self._average(self._island_boosts()) * np.sqrt(crowding)
        for_ranks = 0.5 * (_EVEN_BINS * effective_mass) ** 2.5
        flat_size = self._flat_size()
        # Most groups have their highest percentiles among the highest few of all values.
        above = 1 - np.cumsum(self._shares) / self._shares.sum()
        tails = self._average(np.where((above > 0.001) & (above < 0.03), 3, 1))
        for_ratios = 600 * tails * mass**0.7 * (width / (size + flat_size)) ** 2.3
        slope = self._squared_bias / width**2
        lumps = (width / (size + flat_size / 2) * np.log(np.maximum(crowding / _NOISE, 1))) ** 2
        for_shapes = mass**0.3 * (400 * slope + 600 * lumps)
        losses = self._for_means() + for_ranks + for_ratios + for_shapes
        losses = np.where(mass > 0, np.fmin(losses, 1e12), 0)
        digits = np.log10(width) + np.log10(self._unit) - last_places(self._edges[:-1])[:, None]
        return 1 + losses + _DIGIT_PRICE * np.fmin(np.fmax(digits, 0), 4)

    def _for_means(self) -> np.ndarray:
        """Distance from the centre, on the pooled scale. A bias shifts every group's mean."""
        mass, x = self._mass, self._apart(np.median(self._values), self._values)
        pooled = np.average((x - np.average(x, weights=self._shares)) ** 2, weights=self._shares)
        # A group may lie on one common value, and then its errors do not cancel.
        heaped = self._average(self._shares * (self._shares > 1e-3)) / mass
        counted = mass + 4 * np.clip(0.01, mass, 10 * mass)
        return (
            2500
            * (mass * (1 + 8 * heaped) * self._variance + counted * self._squared_bias)
            / pooled
        )

    def _densities(self) -> np.ndarray:
        """For each bucket, the density of the four before it or after it, whichever is greater."""
        below = np.cumsum(self._shares) - self._shares / 2
        densities = (below[4:] - below[:-4]) / self._apart(self._values[:-4], self._values[4:])
        densities = np.pad(np.nan_to_num(densities, posinf=0), 4)
        return np.maximum(densities[4:], densities[:-4])

    def _island_boosts(self) -> np.ndarray:
        """For each bucket, the factor on its share that gives its island enough bins."""
        values, few = self._values / 2, _ISLAND_BUCKETS
        around = np.pad(values, few, constant_values=(-np.inf, np.inf))
        extents = np.minimum(
            values[:-1] - around[: -2 * few - 1], around[2 * few + 1 :] - values[1:]
        )
        islands = np.append(0, np.cumsum(np.diff(values) / _ISLAND_GAP > extents / few))
        boosts = _ISLAND_BINS / _EVEN_BINS / np.bincount(islands, self._shares)
        return np.where(np.bincount(islands) > few, np.fmax(boosts, 1), 1)[islands]

    def _flat_size(self) -> float:
        """The size below which ratios matter little, as values are spread evenly down to zero."""
        order = np.argsort(np.abs(self._values), kind="stable")
        sizes, shares = np.abs(self._values[order]) / self._unit, self._shares[order]
        densities = np.nan_to_num((np.cumsum(shares) - shares) / sizes, posinf=0)
        end = np.argmax(densities * sizes**0.2)
        evenness = np.fmin(2 * densities[min(_ISLAND_BUCKETS, end)] / densities[end], 1)
        return 0.3 * sizes[end] * evenness**2


def _onward(values: np.ndarray, filler: float) -> np.ndarray:
    """A matrix whose row `i` has the values from `i` on."""
    return sliding_window_view(np.append(values, np.full(SPAN - 1, filler)), SPAN)
