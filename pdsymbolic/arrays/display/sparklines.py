"""Histograms as a few characters. Plain numpy, so that printing compiles no kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pdsymbolic.arrays.cells import HistogramValue
from pdsymbolic.arrays.display.scales import LEVELS, Scale, fit_scale

_BARS = "▁▂▃▄▅▆▇█"
_BAR_COUNT = 10
#: The share of all mass that each end bar may take in from beyond the axis.
_TAIL = 0.01


def quantiles_of(cell: HistogramValue, levels: np.ndarray) -> np.ndarray:
    """The cell's quantiles at levels strictly between 0 and 1."""
    ends = np.cumsum(cell.probs)
    bins = np.searchsorted(ends, levels - 1e-12)
    above = ((ends[bins] - levels) / cell.probs[bins]).clip(0, 1)
    return above * cell.edges[bins] + (1 - above) * cell.edges[bins + 1]


class Sparklines(NamedTuple):
    """One axis for the histograms of a column: the places of the `cuts` between its bars."""

    cuts: np.ndarray
    scale: Scale

    @classmethod
    @np.errstate(all="ignore")
    def fit(cls, cells: Sequence[HistogramValue]) -> Self:
        quantiles = np.array([quantiles_of(cell, LEVELS) for cell in cells])
        lowest = min(cell.edges[np.argmax(cell.probs > 0)] for cell in cells)
        scale, medians = fit_scale(quantiles, lowest=lowest), quantiles[:, len(LEVELS) // 2]
        low, high = np.quantile(quantiles, [_TAIL, 1 - _TAIL], method="nearest")
        low, high = scale.forward([min(low, medians.min()), max(high, medians.max())])
        steps = np.arange(1, _BAR_COUNT) / _BAR_COUNT
        if high - low <= 1e-12 * abs(low):
            low, high = low - max(1, abs(low)), high + max(1, abs(low))
            steps = steps + 0.5 / _BAR_COUNT
        return cls((1 - steps) * low + steps * high, scale)

    def draw(self, cell: HistogramValue) -> str:
        edges = np.nan_to_num(self.scale.forward(cell.edges), neginf=-1e3)
        below = np.interp(self.cuts, edges, np.append(0, np.cumsum(cell.probs)), left=0)
        masses = np.diff(np.nan_to_num(below), prepend=0, append=1).clip(0)
        heights = np.round(masses / masses.max() * (len(_BARS) - 1)).astype(int)
        return "".join(_BARS[height] for height in heights) + " log" * self.scale.log
