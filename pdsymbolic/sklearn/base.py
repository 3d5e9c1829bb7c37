"""scikit-learn's rules for input, without turning the cells into an array."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from pdsymbolic.analysis.checks import require_rows

Rows: TypeAlias = "pd.DataFrame | ArrayLike"


class FrameEstimator(BaseEstimator):
    def _training_frame(self, X: Rows) -> pd.DataFrame:
        frame = self._frame(X, reset=True)
        require_rows(frame)
        self._names = frame.columns
        return frame

    def _new_frame(self, X: Rows) -> pd.DataFrame:
        check_is_fitted(self)
        return self._frame(X, reset=False).set_axis(self._names, axis=1)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.Series):
            raise TypeError("expected a DataFrame, got Series; select columns with a list of names")
        if isinstance(X, pd.DataFrame):
            frame = X
        elif hasattr(X, "columns") and hasattr(X, "to_pandas"):
            frame = X.to_pandas()
        else:
            array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
            frame = pd.DataFrame(X if isinstance(X, list) else array)  # lists mix text and numbers
        return validate_data(self, frame, reset=reset, skip_check_array=True)

    def _input_names(self, input_features: ArrayLike | None) -> np.ndarray:
        """The names of the columns, which those given must match."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def row_weights(sample_weight: ArrayLike | None) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = column_or_1d(np.asarray(sample_weight))
    if not weights.any():
        raise ValueError("every sample_weight is zero; give some rows a positive weight")
    return weights
