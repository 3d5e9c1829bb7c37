"""Published tables of brackets, beside the pandas that a user would write instead."""

from itertools import pairwise

import numpy as np
import pandas as pd

import pdsymbolic as pds
from tests.benchmarks.harness import limit, peak_bytes, seconds, show, versus

ROWS = 1_000_000
EDGES = 1000 * np.array([0, 10, 15, 20, 25, 30, 35, 40, 45, 50, 60, 75, 100, 125, 150, 200])
LABELS = [
    *(f"${low:,} to ${high - 1:,}" for low, high in pairwise(EDGES)),
    "$200,000 or more",
]


def incomes(rows):
    """Counts, and means of which a tenth are too low for any top edge, as among real counties."""
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 500, (rows, len(LABELS)))
    least = counts @ np.append((EDGES[:-1] + EDGES[1:]) / 2, EDGES[-1]) / counts.sum(axis=1)
    return pd.DataFrame(counts, columns=LABELS).assign(mean=least * rng.uniform(0.98, 1.18, rows))


def bench_wide():
    table = incomes(ROWS)
    counts = table[LABELS]

    def plain():
        return pds.from_wide(table, "income", top=500_000)

    def matched():
        return pds.from_wide(table, "income", mean="mean")

    peers = {"pandas div": lambda: counts.div(counts.sum(axis=1), axis=0)}
    yield versus(f"from_wide, {ROWS:,} rows of 16 brackets", plain, peers)
    own, other = seconds(matched), seconds(plain)
    yield limit("from_wide(mean=)", own / other, "x time", 3, f"{show(own)}; top= {show(other)}")
    cells = plain()[["income"]]
    size = 8 * counts.size
    yield limit("to_wide, peak over result", peak_bytes(cells.sym.to_wide) / size, "x", 1.1)


def bench_long():
    lines = incomes(ROWS // 10)[LABELS].rename_axis("row").reset_index().melt("row")

    def pivoted():
        counts = lines.groupby(["row", "variable"], sort=False)["value"].sum().unstack()
        return counts.div(counts.sum(axis=1), axis=0)

    yield versus(
        f"from_long, {len(lines):,} lines",
        lambda: pds.from_long(lines, "row", "variable", "value", top=500_000),
        {"pandas groupby and unstack": pivoted},
    )
