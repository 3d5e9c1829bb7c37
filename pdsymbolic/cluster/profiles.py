"""The pooled cells of each cluster."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdsymbolic.aggregate import to_symbolic
from pdsymbolic.runtime.errors import listed


def matched(other: pd.DataFrame | pd.Series, index: pd.Index) -> pd.DataFrame:
    """The rows of `other` under the clustered rows' labels; missing where it lacks one."""
    frame = other.to_frame() if isinstance(other, pd.Series) else other
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"other= takes a DataFrame or Series; got {type(other).__name__}")
    if frame.index.equals(index):
        return frame
    if not frame.index.is_unique:
        raise ValueError("the row labels of other= repeat; aggregate it to one row a label first")
    if not index.isin(frame.index).any():
        raise KeyError(f"other= has none of the row labels {listed(index)}; index it by them")
    return frame.reindex(index)


def pooled(frame: pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None) -> pd.DataFrame:
    """A roll-up of the rows by their labels."""
    names = [f"column {name!r}" for name in frame.columns]  # none can clash with the weights
    records = frame.set_axis(names, axis=1).reset_index(drop=True)
    if weights is not None:
        records = records.assign(weights=weights)
    found = to_symbolic(records.groupby(labels), weights=None if weights is None else "weights")
    return found.set_axis(frame.columns, axis=1)
