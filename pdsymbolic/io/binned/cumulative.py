"""Running totals, as in Prometheus' buckets, back to the count of each bin."""

from __future__ import annotations

import numpy as np

from pdsymbolic.runtime.errors import reject_rows


def difference(running: np.ndarray, bounds: np.ndarray) -> None:
    """Turn the counts up to each bound into those of each bin, in place."""
    gapped = np.flatnonzero(np.isnan(running).any(axis=1))
    if len(gapped):
        running[gapped] = _bridged(running[gapped], bounds)
    running[:, 1:] = np.diff(running, axis=1)
    if (running < 0).any():
        rounding = 1e-9 * np.abs(running.sum(axis=1, keepdims=True))
        reject_rows(
            (running < -rounding).any(axis=1),
            "cumulative counts fall",
            "correct them, or leave out cumulative=True",
        )
        np.maximum(running, 0.0, out=running)


def _bridged(running: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """A row that lacks a bucket has a wider one, whose count is spread evenly.

    Where the wider one is open, all its count stays in its outer bin.
    """
    known, places = ~np.isnan(running), np.arange(len(bounds))
    before = np.maximum.accumulate(np.where(known, places, -1), axis=1)
    after = np.minimum.accumulate(np.where(known, places, len(bounds))[:, ::-1], axis=1)[:, ::-1]
    start = min(0.0, bounds[0])
    padded = np.pad(running, [(0, 0), (0, 1)])  # so that -1 and the length both find 0
    low, high = (np.take_along_axis(padded, side, axis=1) for side in (before, after))
    left, right = np.append(bounds, start)[before], np.append(bounds, np.inf)[after]
    with np.errstate(invalid="ignore", divide="ignore"):
        bridged = np.where(
            known, running, low + (high - low) * np.nan_to_num((bounds - left) / (right - left))
        )
    bridged[~known[:, -1] & (np.isinf(bounds[-1]) | ~known.any(axis=1)), -1] = np.nan
    return bridged
