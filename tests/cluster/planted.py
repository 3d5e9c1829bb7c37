"""Groups with equal means that differ only in spread, in shape, or in their mix of categories."""

import numpy as np
import pandas as pd

import pdsymbolic as pds

_DRAWS = {
    "spread": [lambda rng, n, s=s: rng.normal(0, s, n) for s in (1, 2, 3.5)],
    "shape": [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.exponential(size=n) - 1,
        lambda rng, n: 1 - rng.exponential(size=n),
    ],
    "mix": [
        lambda rng, n, p=p: rng.choice([-1, 0, 1], n, p=[p, 1 - 2 * p, p]) for p in (0.1, 0.25, 0.4)
    ],
}


def planted(cause, groups=90, records=2000):
    """The symbolic table, the table of means, and the true cluster of each group."""
    rng, truth = np.random.default_rng(0), np.arange(groups) % 3
    values = np.concatenate([_DRAWS[cause][cluster](rng, records) for cluster in truth])
    grouped = pd.DataFrame({"g": np.arange(groups).repeat(records), "x": values}).groupby("g")
    return pds.to_symbolic(grouped, "modal" if cause == "mix" else None), grouped.mean(), truth


def inertia(square, weights, rows):
    rows = list(rows)
    return (
        weights[rows] @ square[np.ix_(rows, rows)] ** 2 @ weights[rows] / (2 * weights[rows].sum())
    )
