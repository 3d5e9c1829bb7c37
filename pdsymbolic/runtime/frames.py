"""Checks on the frames that users pass, which several layers make."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import listed


def one_column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    values = frame[name]
    if values.ndim != 1:
        raise ValueError(f"several columns are named {name!r}; rename them first")
    return values


def require_frame(new: Any) -> pd.DataFrame:
    """New rows as a frame; a Series is one row."""
    if isinstance(new, pd.Series):
        return new.to_frame().T
    if not isinstance(new, pd.DataFrame):
        raise TypeError(f"expected a DataFrame of rows, got {type(new).__name__}")
    return new


def reject_blank_rows(present: np.ndarray, index: pd.Index) -> None:
    """Raise ValueError for rows that have no cell, given a mask of rows by columns."""
    blank = ~present.any(axis=1)
    if blank.any():
        raise ValueError(
            f"every compared cell is missing in rows {listed(index[blank])}; drop those rows"
        )
