"""The result of `df.sym.regress(method="kernel")`."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import pandas as pd

from pdsymbolic.analysis.prediction.predictor import Predictor
from pdsymbolic.runtime.errors import listed
from pdsymbolic.table.plain import meaning_of

#: A sample covers each of these parts of the target's range, whose tails hold most of the error.
_STRATUM_LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)


class KernelRegression(Predictor):
    """A model of a number that need not be linear. See `DataFrame.sym.regress`.

    Attributes
    ----------
    method : str
        "kernel".
    target, n_rows, left_out
        As for `Classifier`.
    r2_cv, rmse_cv : float
        The R² and the root mean squared error of rows left out one at a time.

    Examples
    --------
    >>> x = np.linspace(-2, 2, 41)
    >>> table = pd.DataFrame({"x": pds.interval_array(x, x + 1), "y": x**2})
    >>> round(table.sym.regress("y", method="kernel").r2_cv, 1)
    1.0
    """

    method = "kernel"
    _columns_option = "predictors="

    def _encode(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        if meaning_of(values) not in ("number", "flag"):
            raise TypeError(
                f"target {self.target!r} holds {values.dtype} values, and 'kernel' predicts "
                "numbers; convert it, or for classes use classify"
            )
        numbers = values.to_numpy(np.float64)
        if not (finite := np.isfinite(numbers)).all():
            raise ValueError(
                f"target {self.target!r} is infinite in rows {listed(values.index[~finite])}; "
                "correct them, or make them missing"
            )
        self._range = numbers.min(), numbers.max()
        self._unit = float(np.ptp(numbers)) or 1.0
        return numbers, np.searchsorted(np.quantile(numbers, _STRATUM_LEVELS), numbers)

    @cached_property
    def _mean(self) -> float:
        return float(np.average(self._numbers, weights=self._weights))

    def _outputs(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, None] - self._mean) / self._unit

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        return (self._mean + self._unit * scores[:, 0]).clip(*self._range)

    def _mean_square(self, predictions: np.ndarray | float) -> float:
        errors = (self._numbers[self._judged] - predictions) / self._unit
        return float(np.average(errors**2, weights=self._judged_weights))

    @property
    def rmse_cv(self) -> float:
        return self._unit * math.sqrt(self._mean_square(self._predictions(self._stack.held_out)))

    @property
    def r2_cv(self) -> float:
        variance = self._mean_square(self._mean)
        return 1 - (self.rmse_cv / self._unit) ** 2 / variance if variance else 1.0

    def predict(self, new: pd.DataFrame | pd.Series) -> pd.Series:
        """Predict the target's mean, which stays within the range that was fitted.

        Parameters
        ----------
        new : DataFrame
            Rows with the predictors. Cells may be missing, or have other bins or categories.

        Returns
        -------
        Series

        Examples
        --------
        >>> table = pd.DataFrame({"x": np.linspace(-2, 2, 41)}).eval("y = x**2")
        >>> table.sym.regress("y", method="kernel").predict(table[10:11]).round(1).tolist()
        [1.0]
        """
        table, scores = self._scores(new)
        return pd.Series(self._predictions(scores), table.index, name=self.target)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = (
            f"Kernel regression of {self.target!r} on {self.n_rows:,} rows: cross-validated "
            f"R² {self.r2_cv:.3f}, RMSE {self.rmse_cv:.4g}"
        )
        return heading, self.importance.round(3).to_frame(), self._note()
