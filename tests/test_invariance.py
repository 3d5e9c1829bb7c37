"""No default result depends on the order of the rows, or on neutral names of the columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pdsymbolic as pds

ROWS = 72
DAYS = pd.date_range("2024-01-01", periods=ROWS, name="day")


def untidy_table(seed):
    """Uneven groups of three overlapping kinds, with an id, a timestamp and plain columns."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(ROWS), rng.integers(3, 60, ROWS))
    kind = np.arange(ROWS) * 3 // ROWS
    size = len(group)
    records = pd.DataFrame({"day": DAYS[group], "amount": rng.lognormal(0.5 * kind[group])})
    records["shop"] = np.array(list("abcdef"))[rng.integers(4, size=size) + kind[group]]
    records["stamp"] = records["day"] + pd.to_timedelta(rng.random(size), "D")
    records["token"] = rng.permutation(size).astype(str)
    records.loc[rng.random(size) < 0.1, "amount"] = np.nan
    table = pds.to_symbolic(records, by="day")
    table["price"] = np.sort(rng.choice(10**6, ROWS, replace=False))  # it rises with the rows
    table["outcome"] = kind + rng.normal(size=ROWS)
    return table.assign(sort=np.array(list("xyz"))[kind])


def partition(labels):
    """Clusters are numbered as they appear, so each is named here by its first day."""
    return labels.index.to_series().groupby(labels).transform("min").to_frame("first")


def distances(scores):
    """A map may be mirrored."""
    return abs(scores)


def clustered(table, _):
    fit = table.sym.cluster()
    return partition(fit.labels).assign(silhouette=fit.silhouette(), left_out=len(fit.left_out))


def compared(table, _):
    reference = table.sort_index()[::-1].set_axis(DAYS)
    result = table.sym.compare(reference)[["distance", "p_value"]]
    return result.groupby(level=0).sum()


def grouped(table, name):
    result = table.sym.test(name("sort"), permutations=19)
    return pd.DataFrame([[result.r2, result.p_value, result.spread_p_value]])


def alerted(table, _):
    recent = table.index >= DAYS[-6]
    return table[recent].sym.alerts(table[~recent])[["is_alert", "score"]]


RESULTS = {
    "cluster": clustered,
    "cluster(4)": lambda table, _: partition(table.sym.cluster(4).labels),
    "map": lambda table, _: distances(table.sym.cluster(3).map()),
    "choose_k": lambda table, _: table.sym.choose_k(),
    "hierarchy": lambda table, _: partition(table.sym.hierarchy().cut(3)),
    "nearest": lambda table, _: table.sym.nearest(2).set_index("rank", append=True),
    "outliers": lambda table, _: table.sym.outliers()[["score", "is_outlier"]],
    "compare": compared,
    "test": grouped,
    "shrink": lambda table, name: table[name("amount")].sym.shrink().sym.quantile([0.1, 0.9]),
    "change_points": lambda table, _: table.sym.change_points()[["at"]],
    "alerts": alerted,
    "forecast": lambda table, name: table[name("amount")].sym.forecast(2).sym.quantile([0.5]),
    "classify": lambda table, name: table.sym.classify(name("sort")).predict_proba(table),
    "regress": lambda table, name: table.sym.regress(name("outcome"), [name("amount")]).fitted,
    "pca": lambda table, name: distances(table.sym.pca(2, columns=[name("amount")]).scores),
}


@pytest.mark.parametrize("call", RESULTS)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_a_shuffle_and_a_renaming_change_nothing(call, seed):
    table = untidy_table(seed)
    renamed = {name: f"v{9 - place}" for place, name in enumerate(table)}
    other = table.sample(frac=1, random_state=seed).rename(columns=renamed)
    expected = pd.DataFrame(RESULTS[call](table, str))
    found = pd.DataFrame(RESULTS[call](other, renamed.get))
    found = found.set_axis(expected.columns, axis=1).sort_index()
    assert_frame_equal(found, expected.sort_index(), rtol=1e-5, atol=1e-8, check_freq=False)
