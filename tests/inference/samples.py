"""Seeded records of several laws, and their summaries."""

import numpy as np
import pandas as pd

import pdsymbolic as pds


def _labels(count):
    shares = 1 / np.arange(1, count + 1)
    return lambda rng, n: pd.Categorical(rng.choice(count, n, p=shares / shares.sum()))


LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.5, n),
    "counts": lambda rng, n: rng.poisson(2, n) * 1.0,
    "rounded": lambda rng, n: rng.lognormal(2, 1, n).round(),
    "zeros": lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.3),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
    "few": _labels(3),
    "many": _labels(50),
}


def alike(rng, sizes, weighted=False, **options):
    """Groups of these sizes, whose records all follow the same laws."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    records = pd.DataFrame({name: law(rng, len(groups)) for name, law in LAWS.items()})
    if weighted:
        records["weight"], options["weights"] = rng.lognormal(3, 0.7, len(groups)), "weight"
    return pds.to_symbolic(records.assign(group=groups), by="group", **options)


def summarised(values):
    """A cell for each row of a matrix of records."""
    groups = np.repeat(np.arange(len(values)), values.shape[1])
    return pds.to_symbolic(pd.DataFrame({"group": groups, "x": values.ravel()}), by="group")["x"]
