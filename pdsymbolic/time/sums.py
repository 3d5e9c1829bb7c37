"""Sums over windows of rows, and exponentially weighted means. Nothing is ever subtracted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.threads import run_tasks, spans

_WINDOWS_PER_TASK = 1 << 14


class WindowBounds(NamedTuple):
    """Window `i` is the rows `starts[i]:stops[i]`. Neither vector ever falls."""

    starts: np.ndarray
    stops: np.ndarray

    def flagged(self, flags: np.ndarray) -> np.ndarray:
        """How many rows of each window are flagged."""
        before = ragged.offsets_of(flags)
        return before[self.stops] - before[self.starts]

    def sums(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The weighted sum of a vector, or of the rows of a matrix, in each window."""
        return self._combine(values, np.ones(len(values)) if weights is None else weights, False)

    def maxima(self, values: np.ndarray) -> np.ndarray:
        """The highest value in each window; -inf in an empty one."""
        return self._combine(values, np.ones(len(values)), True)

    def _combine(self, values: np.ndarray, weights: np.ndarray, highest: bool) -> np.ndarray:
        matrix = np.ascontiguousarray(values if values.ndim == 2 else values[:, None], np.float64)
        rows = ragged.read_only(matrix), ragged.read_only(np.ascontiguousarray(weights, np.float64))
        longest = int((self.stops - self.starts).max(initial=0))
        out = np.empty((len(self.starts), matrix.shape[1]))

        def work(span: tuple[int, int]) -> None:
            _slide(*span, self, *rows, highest, np.empty((longest + 2, matrix.shape[1])), out)

        run_tasks(work, spans(len(out), max(_WINDOWS_PER_TASK, longest)))
        return out if values.ndim == 2 else out[:, 0]


@kernel
def _slide(
    first: int,
    last: int,
    bounds: WindowBounds,
    values: np.ndarray,
    weights: np.ndarray,
    highest: bool,
    parts: np.ndarray,
    out: np.ndarray,
) -> None:
    """A window is the rows before a `split` and those after it, so each row is added twice.

    `parts[k]` combines the `k` rows before the split, and the last row of `parts` those after it.
    """
    width, after = values.shape[1], len(parts) - 1
    split = reached = -1
    for window in range(first, last):
        start, stop = bounds.starts[window], bounds.stops[window]
        afresh = start > split
        if afresh:
            split = stop
            for k in range(width):
                parts[0, k] = parts[after, k] = -np.inf if highest else 0.0
        for step in range(stop - start if afresh else stop - reached):
            row = split - 1 - step if afresh else reached + step
            new = values[row]
            weight = weights[row]
            if afresh:
                known, target = parts[step], parts[step + 1]
                for k in range(width):
                    target[k] = max(known[k], new[k]) if highest else known[k] + weight * new[k]
            else:
                target = parts[after]
                for k in range(width):
                    target[k] = max(target[k], new[k]) if highest else target[k] + weight * new[k]
        reached, left, right, result = stop, parts[split - start], parts[after], out[window]
        for k in range(width):
            result[k] = max(left[k], right[k]) if highest else left[k] + right[k]


class Decay(NamedTuple):
    """How older rows lose weight, as in pandas' `ewm`. `factors` has one for each row's wait."""

    factors: np.ndarray
    adjust: bool = True
    ignore_na: bool = False
    #: Whether, without `adjust`, a row gets all the weight that the older ones have lost.
    timed: bool = False

    def means(self, offsets: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Replace each row by the mean of its series so far. Rows of weight 0 are missing."""
        _decay(self, offsets, ragged.owned(weights), values)
        return values


@kernel
def _decay(decay: Decay, offsets: np.ndarray, weights: np.ndarray, values: np.ndarray) -> None:
    for series in range(len(offsets) - 1):
        old, total, begun = 0.0, 0.0, False  # the older rows' weight: by age alone, and in all
        for row in range(offsets[series], offsets[series + 1]):
            factor, present = decay.factors[row], weights[row] > 0
            if present or not decay.ignore_na:
                old, total = old * factor, total * factor
            share = 0.0
            if present:
                new = 1.0 if decay.adjust or not begun else 1 - (old if decay.timed else factor)
                total += new * weights[row]
                share = new * weights[row] / total
                old, total = (old, total) if decay.adjust else (1.0, total / (old + new))
            if begun:
                mean = values[row]
                before = values[row - 1]
                for k in range(len(mean)):
                    mean[k] = before[k] + share * (mean[k] - before[k])
            begun |= present
