"""The one rule for `weights=`: a column's name, a number for each row, or an aligned Series."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pdsymbolic.runtime.errors import about_column, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.align import aligned

Weights: TypeAlias = "Hashable | Sequence[float] | np.ndarray | pd.Series | None"


def names_a_column(weights: Weights, frame: pd.DataFrame | None) -> bool:
    """Whether `weights` is a name. A tuple is one only if a column has it."""
    if is_list_like(weights):
        return frame is not None and is_hashable(weights) and weights in frame.columns
    return weights is not None


def read_weights(
    weights: Weights,
    index: pd.Index,
    frame: pd.DataFrame | None = None,
    skipped: np.ndarray | None = None,
) -> np.ndarray | None:
    """A new vector of finite weights, 0 or more; None if none were given.

    A name is looked up in `frame`. Rows under the mask `skipped` get 0, whatever they were given.
    """
    if weights is None:
        return None
    name: Any = weights if names_a_column(weights, frame) else None
    if name is not None:
        if frame is None:
            raise TypeError("there are no columns to name; give weights= one number for each row")
        require_columns([name], frame.columns, "weights=")
        weights = one_column(frame, name)
    elif isinstance(weights, pd.Series):
        weights = aligned(weights, index, "weights=")
    with about_column(name):
        values = _numbers(weights)
        if len(values) != len(index):
            raise ValueError(f"there are {len(index)} rows but {len(values)} weights")
        if skipped is not None:
            values[skipped] = 0
        if (bad := ~((values >= 0) & (values < np.inf))).any():
            raise ValueError(
                f"the weights of rows {listed(index[bad])} are negative, missing or infinite; "
                "correct them, or set them to 0 to give those rows no influence"
            )
    return values


def _numbers(weights: Any) -> np.ndarray:
    try:
        if (values := pd.Series(weights)).dtype.kind not in "mMc":
            return values.to_numpy(np.float64, na_value=np.nan, copy=True)
    except (TypeError, ValueError):
        pass
    raise TypeError("weights must be one plain number for each row; convert them first")


def counted_rows(weights: np.ndarray | None) -> np.ndarray | None:
    """The positions of the rows whose weight is above 0; None if that is all of them."""
    if weights is None or weights.all():
        return None
    if not weights.any():
        raise ValueError("every weight is 0; give some rows a positive weight")
    return np.flatnonzero(weights)
