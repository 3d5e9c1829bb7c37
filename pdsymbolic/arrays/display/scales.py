"""Whether numbers are shown on a linear or a logarithmic axis."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

#: Quantiles at these levels stand for a histogram when its axis is chosen.
LEVELS = (np.arange(200) + 0.5) / 200
#: Skewed: the upper half of the values is this many times as long as the lower half.
_SKEW = 3
#: High over low values that calls for logarithms: if skewed, if not, and among a handful.
_SKEWED_REACH, _REACH, _HANDFUL_REACH = 8, 50, 200


class Scale(NamedTuple):
    """A linear or logarithmic axis.

    A logarithmic one with a `knee` is `asinh(x / knee)`: linear within the knee, so that zeros and
    negative values have a place. Unlike a piecewise scale, it puts no step into a density.
    """

    log: bool = False
    knee: float = 0.0

    def forward(self, values: ArrayLike) -> np.ndarray:
        """Places on the axis."""
        values = np.asarray(values, np.float64)
        if not self.log:
            return values
        with np.errstate(all="ignore"):
            return np.arcsinh(values / self.knee) if self.knee else np.log(values.clip(0))

    def inverse(self, places: ArrayLike) -> np.ndarray:
        places = np.asarray(places, np.float64)
        if not self.log:
            return places
        with np.errstate(over="ignore"):
            return self.knee * np.sinh(places) if self.knee else np.exp(places)


def round_number(value: float) -> float:
    """The nearest 1, 2 or 5 times a power of ten, for a positive value."""
    power = 10.0 ** max(np.floor(np.log10(value)), -300)
    return float(power * (1, 2, 5, 10)[np.searchsorted([1.4, 3.2, 7.1], value / power)])


def fit_scale(values: np.ndarray, log: bool | None = None, lowest: float = np.inf) -> Scale:
    """The scale for plain numbers, or for a matrix of each histogram's quantiles at `LEVELS`.

    Unless `log` says which, it is logarithmic where a linear one would squash most of the values.
    `lowest` is a further value that needs a place.
    """
    known = values[np.isfinite(values)]
    sizes = abs(known[known != 0])
    if log is False or not len(sizes):
        return Scale()
    least, low, middle, high, most = np.quantile(known, [0, 0.025, 0.5, 0.975, 1], method="nearest")
    knee = np.quantile(sizes, 0.1, method="lower")
    if low < 0:  # a body that straddles zero stays whole, inside the linear part
        knee = max(knee, 2 * np.median(-known[known < 0]))
    if log is None:
        reach = _SKEWED_REACH if high - middle > _SKEW * (middle - low) else _REACH
        log = max(high, -low) / (reach if len(known) >= 10 else _HANDFUL_REACH) >= knee
        if values.ndim == 1:  # no tail is cut from plain numbers, so a single far one counts
            log |= 0 < high - low < (most - least) / 10 and max(-least, most) / 10 > abs(low)
            log &= len(known) > 2
    if not log or min(least, lowest) > 0:
        return Scale(bool(log))
    if values.ndim == 2:  # the narrow rows keep their shapes
        spreads = values[:, 3 * len(LEVELS) // 4] - values[:, len(LEVELS) // 4]
        if low < 0 and len(spreads := spreads[spreads > 0]):
            knee = min(knee, 2 * np.quantile(spreads, 0.1, method="lower"))
    return Scale(True, round_number(max(knee, 1e-12 * sizes.max())))
