"""What a bin costs, judged from the pooled values alone.

A bin hides where in it each value lies. As in scalar quantisation (Lloyd, 1982), its distortion is
its mass times its squared width. The width is measured on three scales:

- on the values, which protects means and tails;
- on their ranks, which protects narrow groups where records are dense;
- relative to the values' size, which protects groups of small values.

The best `n` bins have the total distortion `S³ / n²`, where `S` sums the cube roots of the
distortions of very fine bins (Panter and Dite, 1951). So if a bin has the price 1 and distortion
the price `N³ / 2`, a scale by itself gets `N S` bins. Each scale's constant below is its `N`.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pdsymbolic.aggregate.survey import Buckets
from pdsymbolic.maths.round_numbers import last_places

#: How many candidate edges one bin may span.
SPAN = 40
#: Bins for the values and for the ranks, whose `S` is made 1.
_VALUE_BINS = 32
_RANK_BINS = 20
#: For relative widths `S` grows with the range: it is 1.7 for one power of ten, and 6 for six.
_RELATIVE_BINS = 12
#: A thin stretch of the pool may be all that a small group has, so masses count by this power.
_MASS_POWER = 2 / 3
#: What an edge costs for each digit beyond those that its bin's width calls for.
_DIGIT_PRICE = 0.4
#: The density at zero is read from this many of the smallest buckets.
_NEAR_ZERO = 8
#: Relative widths stop growing at about this part of a stretch that is flat down to zero.
_FLAT_PART = 0.3


class BinPrices:
    """The three scales of a column, and the costs of bins on them."""

    def __init__(self, buckets: Buckets) -> None:
        largest = max(-buckets.low[0], buckets.high[-1])
        # Values are measured in a power of two near the largest, so that no square overflows.
        self._unit = np.ldexp(0.5, np.frexp(largest)[1])
        self._centres = buckets.low / 2 + buckets.high / 2
        self._values = self._centres / self._unit
        self._shares = buckets.shares()
        self._masses = self._shares**_MASS_POWER / (self._shares**_MASS_POWER).sum()
        self._least_size = _FLAT_PART * _flat_reach(np.abs(self._values), self._shares)

    def _distortions(
        self, share: np.ndarray, mass: np.ndarray, width: np.ndarray, size: np.ndarray
    ) -> list[np.ndarray]:
        """On each scale, for bins whose values have the mean magnitude `size`.

        On ranks, a bin's `share` of the records is both its mass and its width.
        """
        relative_width = width / (size + self._least_size)
        distortions = mass * width**2, share**3, mass * relative_width**2
        return [np.nan_to_num(distortion, posinf=0) for distortion in distortions]

    def steps(self) -> list[np.ndarray]:
        """On each scale, the part of `S` between each bucket and the next."""
        share = _midpoints(self._shares)
        mass = _midpoints(self._masses)
        size = _midpoints(np.abs(self._values))
        return list(np.cbrt(self._distortions(share, mass, np.diff(self._values), size)))

    def costs(self, edges: np.ndarray) -> np.ndarray:
        """A matrix whose entry `[i, s]` is for the bin from edge `i` to edge `i + s + 1`.

        A bin costs 1, plus its three priced distortions, plus its lower edge's needless digits.
        """
        places = np.searchsorted(edges[1:-1], self._centres, side="right")

        def sum_by_bin(terms: np.ndarray) -> np.ndarray:
            return _onward(np.bincount(places, terms, len(edges) - 1), 0).cumsum(axis=1)

        share = sum_by_bin(self._shares)
        mass = sum_by_bin(self._masses)
        size = sum_by_bin(self._masses * np.abs(self._values)) / mass
        width = _onward(edges[1:], edges[-1]) / self._unit - edges[:-1, None] / self._unit
        on_values, on_ranks, relative = self._distortions(share, mass, width, size)
        on_values /= np.cbrt(on_values[:, 0]).sum() ** 3 or 1.0  # makes its `S` 1
        distortion = (
            _VALUE_BINS**3 * on_values + _RANK_BINS**3 * on_ranks + _RELATIVE_BINS**3 * relative
        ) / 2
        digits = np.log10(width) + np.log10(self._unit) - last_places(edges[:-1])[:, None]
        # A finite cap keeps every path finite, so that one is always found.
        return 1 + np.fmin(distortion, 1e100) + _DIGIT_PRICE * np.fmax(digits, 0)


def _midpoints(values: np.ndarray) -> np.ndarray:
    return (values[:-1] + values[1:]) / 2


def _flat_reach(sizes: np.ndarray, shares: np.ndarray) -> float:
    """How far from zero the mean density stays within a factor of two of that at zero.

    Small values there are the fringe of larger ones, and no group with a scale of its own.
    """
    if len(sizes) <= _NEAR_ZERO:
        return 0.0
    order = np.argsort(sizes, kind="stable")
    below = (np.cumsum(shares[order]) - shares[order])[_NEAR_ZERO:]
    sizes = sizes[order][_NEAR_ZERO:]
    densities = below / sizes
    changed = np.abs(np.log2(densities / densities[0])) > 1
    return sizes[np.argmax(changed) if changed.any() else -1]


def _onward(values: np.ndarray, filler: float) -> np.ndarray:
    """A matrix whose row `i` has the values from `i` on."""
    return sliding_window_view(np.append(values, np.full(SPAN - 1, filler)), SPAN)
