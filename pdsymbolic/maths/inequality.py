"""Kernels for the inequality inside each histogram. A mean that is not positive gives NaN.

A bin has the share `p`, the centre `c` and the width `h`; `F` is the mass up to its end, and `M`
the mean of the histogram.
"""

from __future__ import annotations

import numpy as np

from pdsymbolic.maths.bins import Bins, centre_of, edge, edges_of, width_of
from pdsymbolic.runtime.kernels import kernel


@kernel
def gini(start: int, stop: int, bins: Bins, out: np.ndarray) -> None:
    """Σ p (c (2F - p - 1) + p h / 6) / M."""
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        edges = edges_of(bins, row)
        below = mean = total = 0.0
        for k in range(len(probs)):
            p = probs[k]
            centre = centre_of(edges, k)
            total += p * (centre * (2 * below + p - 1) + p * width_of(edges, k) * (1 / 6))
            below += p
            mean += p * centre
        out[row] = (total / mean if total > 0 else 0.0) if mean > 0 else np.nan


@kernel
def theil(start: int, stop: int, bins: Bins, means: np.ndarray, out: np.ndarray) -> None:
    """Σ p (c / M) (ln(c / M) + T), where T is the index of the bin by itself. NaN below zero."""
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        edges = edges_of(bins, row)
        total = 0.0 if means[row] > 0 else np.nan
        for k in range(len(probs)):
            low = edge(edges, k)
            high = edge(edges, k + 1)
            if probs[k] > 0 and low < 0:
                total = np.nan
            elif probs[k] > 0 and high > 0:
                ratio, r = (low + high) * 0.5 / means[row], (high - low) / (high + low)
                if r < 0.01:  # the closed form cancels
                    inside = r * r * (1 / 6 + r * r * (1 / 60 + r * r / 210))
                else:
                    near = (1 - r) ** 2 * np.log1p(-r) if r < 1 else 0.0
                    inside = ((1 + r) ** 2 * np.log1p(r) - near) / (4 * r) - 0.5
                total += probs[k] * ratio * (np.log(ratio) + inside)
        out[row] = 0.0 if total < 0 else total


@kernel
def lorenz(start: int, stop: int, bins: Bins, levels: np.ndarray, out: np.ndarray) -> None:
    """The integral of the quantile function up to each of the rising `levels`, over M.

    `levels` has one row for all cells, or one for each.
    """
    for row in range(start, stop):
        probs = bins.probs[bins.offsets[row] : bins.offsets[row + 1]]
        edges = edges_of(bins, row)
        mean = 0.0
        for k in range(len(probs)):
            mean += probs[k] * centre_of(edges, k)
        if not mean > 0:
            continue
        k, below, held = 0, 0.0, 0.0
        for column in range(levels.shape[1]):
            level = levels[row if len(levels) > 1 else 0, column]
            while k < len(probs) and (level >= 1 or below + probs[k] <= level):
                below += probs[k]
                held += probs[k] * centre_of(edges, k)
                k += 1
            part = 0.0
            if k < len(probs):
                rest = level - below
                part = rest * (edge(edges, k) + width_of(edges, k) * rest / probs[k] * 0.5)
            out[row, column] = (held + part) / mean
