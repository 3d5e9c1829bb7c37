"""Starting points that lie far apart: greedy k-means++."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np


def spread_out(
    costs_from: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    k: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """`k` different rows. `costs_from(rows)` is the cost of serving every row from each of them."""

    def draw(odds: np.ndarray, count: int) -> np.ndarray:
        totals = np.cumsum(odds)
        return np.searchsorted(totals[:-1], rng.random(count) * totals[-1], side="right")

    chosen = draw(weights, 1)
    costs = costs_from(chosen)[0]
    while len(chosen) < k:
        odds = weights * costs if (weights * costs).any() else weights.copy()
        odds[chosen] = 0
        candidates = draw(odds, 2 + int(math.log(k)))
        lowered = np.minimum(costs_from(candidates), costs)
        best = (lowered @ weights).argmin()
        chosen, costs = np.append(chosen, candidates[best]), lowered[best]
        costs[chosen] = 0
    return chosen
