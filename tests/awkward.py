"""Awkward frames, and the check that a call answers each or gives the error that is expected."""

import re

import numpy as np
import pandas as pd

import pdsymbolic as pds
from tests.tables import mixed

BASE = mixed(12).assign(x=np.arange(12.0) ** 2, label=list("abc") * 4)


def scaled(factor):
    cells = BASE["h"].array
    return BASE.assign(
        i=pds.interval_array(BASE["i"].sym.lower * factor, BASE["i"].sym.upper * factor),
        h=pds.histogram_array([c.edges * factor for c in cells], [c.probs for c in cells]),
        x=BASE["x"] * factor,
    )


def counted():
    """Groups of 1 to 12 records, of which the last two have lost their counts."""
    groups = np.repeat(np.arange(12), np.arange(1, 13))
    values = np.random.default_rng(0).normal(groups % 2)
    records = pd.DataFrame({"x": values, "high": values > 0, "lag": pd.to_timedelta(values, "D")})
    table = pds.to_symbolic(records.groupby(groups))
    bare = pd.DataFrame({name: table[name].array.with_tally(None) for name in table})
    return pd.concat([table[:10], bare[10:]])


FRAMES = {
    "empty": BASE[:0],
    "no columns": BASE[[]],
    "one row": BASE[:1],
    "two rows": BASE[:2],
    "three rows": BASE[:3],
    "repeated rows": BASE.iloc[[0, 1, 2] * 4].reset_index(drop=True),
    "some counts": counted(),
    "a blank row": BASE.reindex(range(13)),
    "odd names": BASE.set_axis(["", "weights", "cluster", 1.5, "<b>", "size"], axis=1),
    "constant": BASE.iloc[[3] * 6].reset_index(drop=True),
    "all missing": BASE.iloc[:0].reindex(range(5)),
    "missing columns": BASE[["x"]].join(BASE.drop(columns="x").iloc[:0]),
    "some missing": mixed(12, missing=0.4),
    "only empty sets": BASE.assign(s=pds.set_array([[]] * 12)),
    "huge": scaled(1e150),
    "tiny": scaled(1e-150),
    "infinite": BASE.assign(x=[np.inf, *range(11)]),
    "complex": BASE.assign(x=np.arange(12) * 1j),
    "lists": BASE.assign(x=[[1]] * 12),
    "mixed objects": BASE.assign(x=[1, "a", None] * 4),
    "cells as objects": BASE.astype(object),
    "times": BASE.assign(
        x=pd.date_range("2020", periods=12, tz="UTC"), d=pd.to_timedelta(range(12), "D")
    ),
    "ordered": BASE.assign(label=pd.Categorical(BASE["label"], ordered=True)),
    "duplicate labels": BASE.set_axis([0, 1] * 6),
    "duplicate columns": BASE.set_axis(list("iimsxx"), axis=1),
    "numbered columns": BASE.set_axis(range(6), axis=1),
    "multiindexes": BASE.set_axis(pd.MultiIndex.from_product([["a", "b"], range(6)])).set_axis(
        pd.MultiIndex.from_product([["u", "v"], range(3)]), axis=1
    ),
}


def are_finite(result):
    return np.isfinite(np.asarray(result, float)).all()


def check(name, call, frames, refusals, is_sound=are_finite):
    """`refusals` is `{frame: {message: names of calls}}`; the first that has `name` applies.

    Any other frame must get a sound answer, and no frame may change.
    """
    faults = []
    for label, frame in frames.items():
        messages = [text for text, names in refusals.get(label, {}).items() if name in names]
        before = frame.copy()
        try:
            result = call(frame)
        except (ValueError, TypeError) as error:
            if not (messages and re.search(messages[0], str(error))):
                faults.append(f"{label}: expected {messages[:1] or 'an answer'}, got {error!r}")
        else:
            if messages or not is_sound(result):
                faults.append(f"{label}: expected {messages[:1] or 'an answer'}, got {result!r}")
        assert frame.equals(before), label
    assert not faults, "\n".join(faults)
