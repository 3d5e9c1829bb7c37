"""What interval and histogram columns share: each cell is a distribution on the number line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_number

from pdsymbolic.arrays.base import SymbolicArray

if TYPE_CHECKING:
    from pdsymbolic.arrays.histogram import HistogramArray


def check_levels(p: Any) -> np.ndarray:
    levels = np.atleast_1d(np.asarray(p, np.float64))
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must lie between 0 and 1; got {p!r}")
    return levels


class NumericArray(SymbolicArray):
    """A column of distributions. The `cell_` methods answer in times if the cells hold times."""

    is_numeric = True

    def as_histograms(self) -> HistogramArray:
        """The cells as histograms; times count seconds."""
        raise NotImplementedError

    def span(self) -> tuple[float, float]:
        """The lowest and highest bound or edge as floats; zeros if every cell is missing."""
        raise NotImplementedError

    def cell_bounds(self) -> Any:
        """Two vectors: where each cell's mass starts and where it ends."""
        raise NotImplementedError

    def cell_mean(self) -> Any:
        raise NotImplementedError

    def cell_std(self) -> Any:
        raise NotImplementedError

    def cell_quantiles(self, levels: Any) -> list[Any]:
        """One vector for each level, in the order given."""
        return [self.cell_quantile(level) for level in levels]

    def cell_cdfs(self, points: Sequence[Any]) -> list[np.ndarray]:
        """One vector for each point, in the order given."""
        return [self.cell_cdf(x) for x in points]

    def cell_quantile(self, p: Any) -> Any:
        raise NotImplementedError

    def cell_cdf(self, x: Any) -> np.ndarray:
        raise NotImplementedError

    def cell_var(self) -> np.ndarray:
        if self.dtype.element != "float64":
            raise TypeError("a variance of times has no unit in pandas; use std()")
        return np.square(np.asarray(self.cell_std()))

    def cell_shapes(self) -> np.ndarray:
        """Four rows of floats: mean, standard deviation, skewness and excess kurtosis."""
        return self.as_histograms().cell_shapes()

    def cell_width(self) -> Any:
        lower, upper = self.cell_bounds()
        return upper - lower

    def cell_mid(self) -> Any:
        lower, upper = self.cell_bounds()
        return lower + (upper - lower) / 2

    def _on_axis(self, x: Any) -> Any:
        """`x` as a value on the column's axis."""
        element = self.dtype.element
        if is_number(x) != (element == "float64"):
            raise TypeError(f"cannot place {x!r} among {element} values; give a value of that type")
        if element == "float64":
            return float(x)
        return pd.Timestamp(x) if element.startswith("datetime") else pd.Timedelta(x)
