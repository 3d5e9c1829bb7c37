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
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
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


INTERRUPTED = """
import os, signal, threading, time, pdsymbolic as pds
from tests.benchmarks import data
signal.signal(signal.SIGINT, signal.default_int_handler)
frame, people = data.counties(1_000_000), data.records(30_000_000, 300_000)
jobs = [
    lambda rows: frame[: rows // 40].sym.cluster(3, progress=False),
    lambda rows: frame[:rows].sym.nearest(3, progress=False),
    lambda rows: frame[:rows].sym.cluster(8, "kmeans"),
    lambda rows: frame[: rows // 50].sym.cluster(8, "kmedoids", n_init=50, progress=False),
    lambda rows: frame[: rows // 4].sym.cluster(8, "monothetic"),
    lambda rows: pds.to_symbolic(people[: rows * 30], by="county"),
]
def interrupt():
    global sent
    sent = time.perf_counter()
    os.kill(os.getpid(), signal.SIGINT)
delays = []
for job in jobs:
    job(1000)
    for wait in 0.2, 0.7, 1.6:
        try:
            threading.Timer(wait, interrupt).start()
            while True:
                job(1_000_000)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - sent)
print(*delays)
"""


def bench_interrupt():
    delays = list(map(float, run(INTERRUPTED).split()))
    yield limit("Ctrl-C, the slowest of 18 across six long jobs", max(delays), " s", 0.5)
