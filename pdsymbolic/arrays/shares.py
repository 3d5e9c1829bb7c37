"""What histogram, modal and set columns share: each cell divides its mass among entries."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.maths import ragged


class SharesArray(SymbolicArray):
    """A column in which row `i` has the bins or categories `offsets[i]:offsets[i + 1]`."""

    @property
    def offsets(self) -> np.ndarray:
        return self.storage.offsets

    def shares(self) -> np.ndarray:
        """Each entry's share of its cell; the members of a set have equal shares."""
        if self.storage.probs is not None:
            return self.storage.probs
        sizes = np.diff(self.offsets)
        return np.repeat(1 / np.maximum(sizes, 1), sizes)

    def proportions(self) -> tuple[np.ndarray, pd.Index]:
        """A matrix of each cell's shares, NaN for a missing cell, and the labels of its columns."""
        raise NotImplementedError

    def cell_size(self) -> Any:
        return pd.arrays.IntegerArray(np.diff(self.offsets), self.isna())

    def cell_entropy(self, base: float | None = None) -> np.ndarray:
        if base is not None and not (base > 0 and base != 1):
            raise ValueError(f"base must be positive and not 1; got {base!r}")
        shares = self.shares()
        terms = shares * np.log(np.where(shares > 0, shares, 1.0))
        nats = 0.0 - ragged.reduce_rows(np.add, self.offsets, terms, 0.0)
        nats[self.isna()] = np.nan
        return nats if base is None else nats / np.log(base)

    def _at_row_maximum(self, scores: np.ndarray) -> np.ndarray:
        highest = ragged.reduce_rows(np.maximum, self.offsets, scores, 0.0) * (1 - 1e-12)
        return scores >= np.repeat(highest, np.diff(self.offsets))  # ties survive rounding
