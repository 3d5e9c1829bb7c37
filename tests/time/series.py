"""Simulated records, one group a day."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import pdsymbolic as pds

START = pd.Timestamp("2024-01-01")


def wandering(rng, shape, persistence):
    """Autoregressions of variance 1 along the last axis."""
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 60))
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)[..., 60:]


def daily(rng, means, spreads=1.0, counts=60, spec="histogram", form=lambda values: values):
    """A column `x` by series and day, from normal records with matrices of means and spreads."""
    means, spreads, counts = np.broadcast_arrays(np.atleast_2d(means), spreads, counts)
    rows = np.arange(means.size).repeat(counts.ravel())
    values = means.ravel()[rows] + spreads.ravel()[rows] * rng.normal(size=len(rows))
    table = pds.to_symbolic(pd.DataFrame({"row": rows, "x": form(values)}), {"x": spec}, by="row")
    labels = [range(len(means)), pd.date_range(START, periods=means.shape[1])]
    return table.set_axis(pd.MultiIndex.from_product(labels, names=["series", "day"]))
