"""First impressions, each in a new process."""

import os
import subprocess
import sys
import tempfile
import time

from tests.benchmarks.harness import limit, seconds

IMPORT = """
import time, pandas
start = time.perf_counter()
import pdsymbolic
print(time.perf_counter() - start)
"""

SCRIPT = """
import numpy as np, pandas as pd, pdsymbolic as pds
rng = np.random.default_rng(0)
people = pd.DataFrame({
    "town": rng.integers(0, 20, 2000),
    "age": rng.integers(0, 90, 2000),
    "income": rng.lognormal(10, 1, 2000),
    "tenure": rng.choice(["own", "rent"], 2000),
})
print(people.groupby("town").pipe(pds.to_symbolic).sym.cluster(3).labels)
"""


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, check=True
    )
    return done.stdout


def bench_startup():
    yield limit("import, beyond pandas", min(float(run(IMPORT)) for _ in range(5)), " s", 0.15)
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        run(SCRIPT, NUMBA_CACHE_DIR=cache)
        yield limit(
            "a script that aggregates and clusters, first run", time.perf_counter() - start, " s", 8
        )
        yield limit(
            "the same, later runs", seconds(lambda: run(SCRIPT, NUMBA_CACHE_DIR=cache)), " s", 2
        )
