"""What interval and histogram columns share: each cell is a distribution on the number line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_number

from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.elements import as_bounds
from pdsymbolic.arrays.operators import Arithmetic, Operation
from pdsymbolic.maths import inequality
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.threads import run_rows

if TYPE_CHECKING:
    from pdsymbolic.arrays.histogram import HistogramArray


def check_levels(p: Any, gaps: bool = False, what: str = "quantiles") -> np.ndarray:
    """Levels as a vector. With `gaps`, some may be NaN."""
    levels = np.array(p, np.float64, ndmin=1)
    bad = ~((levels >= 0) & (levels <= 1) | (gaps & np.isnan(levels)))
    if bad.any():
        raise ValueError(f"{what} must lie between 0 and 1; got {listed(levels[bad])}")
    return levels


class NumericArray(SymbolicArray, Arithmetic):
    """A column of distributions. The `cell_` methods answer in times if the cells hold times."""

    is_numeric = True
    __pandas_priority__ = 1500  # above pandas' own arrays, which would go cell by cell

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

    def cell_quantile(self, p: Any) -> Any:
        """At one level, or at a vector with each row's own. Likewise `cell_cdf`, `cell_lorenz`."""
        raise NotImplementedError

    def cell_cdf(self, x: Any) -> np.ndarray:
        raise NotImplementedError

    def transformed(self, function: Callable[[Any], Any]) -> Self:
        """The distributions of a monotone function of the values."""
        raise NotImplementedError

    def cell_quantiles(self, levels: Any) -> list[Any]:
        """One vector for each level, in the order given."""
        return [self.cell_quantile(level) for level in levels]

    def cell_cdfs(self, points: Sequence[Any]) -> list[np.ndarray]:
        """One vector for each point, in the order given."""
        return [self.cell_cdf(x) for x in points]

    def cell_gini(self) -> np.ndarray:
        out = np.empty(len(self))
        run_rows(inequality.gini, len(self), self._amounts().bins, out)
        return out

    def cell_theil(self) -> np.ndarray:
        cells, out = self._amounts(), np.empty(len(self))
        run_rows(inequality.theil, len(self), cells.bins, cells.cell_mean(), out)
        return out

    def lorenz_at(self, levels: np.ndarray) -> np.ndarray:
        """A matrix of the share of each cell's total that lies below each of the rising levels."""
        return self._amounts()._at(inequality.lorenz, levels)

    def cell_lorenz(self, p: Any) -> np.ndarray:
        return self.lorenz_at(check_levels(p, gaps=np.ndim(p) > 0)[:, None])[:, 0]

    def cell_lorenzes(self, levels: Any) -> list[np.ndarray]:
        rising, places = np.unique(check_levels(levels), return_inverse=True)
        return list(self.lorenz_at(rising).T[places])

    def cell_top_share(self, share: Any) -> np.ndarray:
        check_levels(share, np.ndim(share) > 0, "shares")
        return 1 - self.cell_lorenz(1 - np.asarray(share, np.float64))

    def cell_top_shares(self, shares: Any) -> list[np.ndarray]:
        return [1 - below for below in self.cell_lorenzes(1 - check_levels(shares, what="shares"))]

    def _amounts(self) -> HistogramArray:
        if self.dtype.element.startswith("datetime"):
            raise TypeError("points in time have no total; subtract a starting time first")
        return self.as_histograms()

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
        """`x`, a value or a vector of them, on the column's axis."""
        element, vector = self.dtype.element, np.ndim(x) > 0
        if vector:
            x = as_bounds(x)
        if (x.dtype.kind == "f" if vector else is_number(x)) != (element == "float64"):
            given = f"{x.dtype} values" if vector else repr(x)
            raise TypeError(
                f"cannot place {given} among {element} values; give a value of that type"
            )
        if element == "float64":
            return x.to_numpy() if vector else float(x)
        return (
            x if vector else pd.Timestamp(x) if element.startswith("datetime") else pd.Timedelta(x)
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        try:
            return super().__array_ufunc__(ufunc, method, *inputs, **options)
        except TypeError:
            if method != "__call__" or ufunc.nin > 1 or "d->d" not in ufunc.types:
                raise
        raise TypeError(
            f"{ufunc.__name__} does not take {self.kind} cells; if it is monotone, use "
            f"sym.transform(np.{ufunc.__name__})"
        )

    def _calculate(self, operation: Operation, other: Any) -> Any:
        if isinstance(other, pd.Series | pd.Index | pd.DataFrame):
            return NotImplemented
        if isinstance(other, np.ndarray) and not other.ndim:
            other = other[()]
        if is_list_like(other) and len(other) != len(self):
            raise ValueError(f"there are {len(self):,} cells but {len(other):,} numbers")
        try:
            operand = as_bounds(other if is_list_like(other) else [other])
        except (TypeError, ValueError):
            raise TypeError(
                f"{self.kind} cells take arithmetic only with a number, or one for each row; "
                "take numbers from other cells first, as with sym.mean()"
            ) from None
        return self._with_operand(operation, operand)

    def _with_operand(self, operation: Operation, operand: pd.Index) -> Self:
        """Each cell under an affine operation with the one operand, or with its row's."""
        raise NotImplementedError
