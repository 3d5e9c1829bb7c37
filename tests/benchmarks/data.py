"""Generated records and tables for the benchmarks."""

import numpy as np
import pandas as pd

import pdsymbolic as pds

AGE_EDGES = [0, 4, 17, 20, 24, 34, 44, 54, 64, 74, 84, 94, 120]
VALUE_EDGES = [0, 49, 99, 149, 199, 299, 499, 1000]
LABELS = {
    "gender": ["male", "female"],
    "fuel": ["gas", "electricity", "coal", "oil"],
    "tenure": ["owner", "renter", "vacant"],
}


def records(rows, groups, seed=0, text=False):
    """People like the paper's. With `text`, the key and the labels are strings."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "county": rng.integers(0, groups, rows),
            "age": rng.uniform(0, 100, rows),
            "value": rng.beta(2, 8, rows) * 999,
            "income": rng.lognormal(10, 1, rows),
            **{
                name: pd.Categorical.from_codes(rng.integers(0, len(labels), rows), labels)
                for name, labels in LABELS.items()
            },
        }
    )
    if text:
        names = pd.Series([f"county-{number}" for number in range(groups)], dtype="string[pyarrow]")
        frame["county"] = names.array.take(frame["county"].to_numpy())
        for name, labels in LABELS.items():
            frame[name] = pd.array(labels, "string[pyarrow]").take(frame[name].cat.codes.to_numpy())
    return frame


def _shares(rng, rows, width):
    """Rows around eight loose centres, so that there is something to cluster."""
    centres = rng.gamma(4, size=(8, width))
    return rng.gamma(4 * centres[np.arange(rows) * 7 // 3 % 8])


def shared(rng, rows, bins=12):
    return pds.histogram_array(np.arange(bins + 1) ** 1.5, _shares(rng, rows, bins))


def own_edges(rng, rows, bins=12):
    return pds.histogram_array(
        _shares(rng, rows, bins + 1).cumsum(axis=1), _shares(rng, rows, bins)
    )


def deciles(rng, rows):
    return pds.histogram_array(_shares(rng, rows, 11).cumsum(axis=1), np.ones((rows, 10)))


def intervals(rng, rows):
    return pds.interval_array(*_shares(rng, rows, 2).cumsum(axis=1).T)


def modal(rng, rows, categories=6):
    return pds.modal_array(pd.DataFrame(_shares(rng, rows, categories)).add_prefix("c"))


def sets(rng, rows, categories=6):
    members = _shares(rng, rows, categories) > 14
    members[:, 0] |= ~members.any(axis=1)
    return pds.set_array(pd.DataFrame(members).add_prefix("c"))


def sparse_modal(rng, rows, categories=50_000, entries=10):
    long = pd.DataFrame(
        {"row": np.arange(rows).repeat(entries), "x": rng.integers(0, categories, rows * entries)}
    )
    return pds.to_symbolic(long, "modal", by="row")["x"].array


def table(rows, *makers, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({f"x{k}": make(rng, rows) for k, make in enumerate(makers)})


def counties(rows):
    """The shape of the paper's table: 30 numbers a row."""
    return table(
        rows,
        shared,
        lambda rng, n: shared(rng, n, 7),
        lambda rng, n: modal(rng, n, 2),
        lambda rng, n: sets(rng, n, 4),
        lambda rng, n: modal(rng, n, 3),
        intervals,
    )


def numbers(rows, width=30):
    shares = _shares(np.random.default_rng(0), rows, width)
    return shares / shares.sum(axis=1, keepdims=True)
