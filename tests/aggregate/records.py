"""Records of every type, and the comparison of two results."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import pdsymbolic as pds

#: Every spec whose result can be pooled without loss.
MERGEABLE = {
    "income": "histogram",
    "given": ("age", pds.as_histogram([0, 18, 65, np.inf])),
    "equal": ("income", pds.as_histogram(7)),
    "range": ("age", "interval"),
    "moved": "interval",
    "region": "modal",
    "bands": ("band", "set"),
    "mean": ("income", "mean"),
    "sum": ("age", "sum"),
    "n": ("income", "count"),
    "gaps": ("income", "missing_share"),
}


def people(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "town": rng.integers(0, 40, rows),
            "region": rng.choice(["north", "south", "a rather longer name"], rows),
            "band": pd.Categorical(rng.choice(["low", "high"], rows), ["low", "mid", "high"]),
            "weight": rng.integers(0, 5, rows),
            "income": rng.lognormal(10, 1, rows).round() * (rng.random(rows) > 0.2),
            "age": rng.integers(0, 95, rows),
            "owner": rng.random(rows) < 0.6,
            "moved": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**8, rows), unit="s"),
        }
    )
    for name in "region", "band", "income", "moved":
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    return frame


def assert_same(ours, expected, counts=True, same_design=True):
    """Equal labels, types and edges, and masses and counts equal to rounding.

    Design effects that were estimated in other groups or batches agree only on the whole.
    """
    assert ours.index.tolist() == expected.index.tolist()
    assert ours.dtypes.to_dict() == expected.dtypes.to_dict()
    assert ours.isna().to_numpy().tolist() == expected.isna().to_numpy().tolist()
    for name in expected:
        if counts and (tally := getattr(expected[name].array, "tally", None)):
            found = ours[name].array.tally
            if not same_design:
                assert_allclose(found.squares.sum(), tally.squares.sum(), rtol=0.15)
                found = found._replace(squares=tally.squares)
            assert_allclose(found, tally, rtol=1e-11)
        for a, b in zip(ours[name].dropna(), expected[name].dropna(), strict=True):
            if hasattr(b, "probs"):
                labels = "edges" if hasattr(b, "edges") else "categories"
                assert list(getattr(a, labels)) == list(getattr(b, labels))
                assert_allclose(a.probs, b.probs, rtol=1e-12)
            elif isinstance(b, float):
                assert_allclose(a, b, rtol=1e-12)
            else:
                assert a == b
