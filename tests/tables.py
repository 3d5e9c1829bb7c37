"""Random symbolic columns with the awkward cells that break formulas."""

import numpy as np
import pandas as pd

import pdsymbolic as pds


def intervals(rng, n):
    """Nested, touching, disjoint, equal and zero-width intervals."""
    lower = rng.integers(-6, 7, n) / 2
    return pds.interval_array(lower, lower + rng.integers(0, 6, n) / 2)


def _masses(rng, bins):
    masses = rng.integers(0, 4, bins).astype(float)
    masses[rng.integers(bins)] += 1
    return masses


def histograms(rng, n, grids="few", bins=6):
    """Cells with empty bins and point masses, on one grid, a few edges, or edges all different."""
    if grids == "shared":
        edges = np.sort(rng.integers(-4, 9, bins + 1))
        return pds.histogram_array(edges, [_masses(rng, bins) for _ in range(n)])
    edges = [np.sort(rng.integers(-4, 9, rng.integers(2, bins + 2))) * 1.0 for _ in range(n)]
    if grids == "different":
        edges = [np.where(e % 3 == 0, e, e + rng.integers(1, 256) / 512) for e in edges]
    return pds.histogram_array(edges, [_masses(rng, len(e) - 1) for e in edges])


def _members(rng, categories, least):
    size = rng.integers(least, min(categories, 4) + 1)
    return [f"c{code}" for code in rng.choice(categories, size, replace=False)]


def modals(rng, n, categories=5):
    rows = [{name: rng.integers(1, 5) for name in _members(rng, categories, 1)} for _ in range(n)]
    return pds.modal_array(rows)


def sets(rng, n, categories=5, least=0):
    return pds.set_array([_members(rng, categories, least) for _ in range(n)])


def mixed(n=30, seed=0, missing=0.0):
    """One column of each kind. The first never has missing cells, so every pair shares one."""
    rng = np.random.default_rng(seed)
    columns = {"i": intervals, "h": histograms, "m": modals, "s": sets}
    frame = pd.DataFrame({name: make(rng, n) for name, make in columns.items()})
    for name in "hms" if missing else "":
        frame[name] = frame[name].where(rng.random(n) >= missing)
    return frame
