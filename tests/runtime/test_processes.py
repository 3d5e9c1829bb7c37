"""Threads, forks, unwritable caches, memory caps and Ctrl-C, mostly in processes of their own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pdsymbolic as pds
from pdsymbolic.runtime.pandas_private import key_values, selected_columns
from tests.aggregate.records import people

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and rlimits")

SETUP = """
import os, signal, threading, numpy as np, pandas as pd, pdsymbolic as pds
frame = pd.DataFrame(np.random.default_rng(0).random((3000, 2)))
"""


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", SETUP + code],
        env=os.environ | environment,
        cwd=Path(pds.__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_calls_from_several_threads():
    records = people(60_000)

    def job(method):
        return pds.to_symbolic(records, by=["town", "owner"]).sym.cluster(3, method).labels.tolist()

    methods = ["average", "kmedoids", "monothetic"]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(job, methods * 2)) == list(map(job, methods)) * 2


@posix_only
def test_calls_after_a_fork():
    code = """
expected = frame.sym.cluster(3).labels
if os.fork() == 0:
    os._exit(int(not frame.sym.cluster(3).labels.equals(expected)))
print(os.wait()[1])
"""
    assert run(code) == "0"


@posix_only
def test_jobs_beyond_a_memory_cap_are_refused():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
large = pd.DataFrame({"g": np.arange(40_000), "x": np.arange(40_000)})
specs = {"x": pds.as_histogram(20_000)}
aggregate = lambda: pds.to_symbolic(large, specs, by="g")
for job in large.sym.dissimilarity, large.sym.hierarchy, aggregate:
    try:
        job()
    except MemoryError as error:
        print("needs 6.4 GB, too much for the 6.0 GB" in str(error))
"""
    assert run(code).split() == ["True"] * 3


@posix_only
def test_the_default_clustering_needs_no_matrix():
    code = """
import resource
from pdsymbolic.sklearn import SmoothHellingerFeatures
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
rng = np.random.default_rng(0)
names = rng.integers(10**5, size=40_000).astype(str)
large = pd.DataFrame({"x": rng.random(40_000), "name": names})
fit = large.sym.cluster(3, columns=["x", "name"])
fit.describe(), fit.profile(), fit.typical(), fit.distances()
print(len(SmoothHellingerFeatures().fit_transform(large)))
try:
    large.sym.dissimilarity("smooth_hellinger")
except MemoryError as error:
    print("needs 6.4 GB" in str(error))
"""
    assert run(code).split() == ["40000", "True"]


@posix_only
def test_ctrl_c_stops_the_work_and_its_threads():
    code = """
frame.sym.nearest(1)
endless = pd.DataFrame(np.random.default_rng(0).random((3_000_000, 2)))
threading.Timer(2, os.kill, [os.getpid(), signal.SIGINT]).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    endless.sym.nearest(1, progress=False)
except KeyboardInterrupt:
    print([t for t in threading.enumerate() if type(t) is threading.Thread])
"""
    assert run(code) == "[]"


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidfuzz.distance", None)
    with pytest.raises(ImportError, match=r"pip install rapidfuzz$"):
        people(5)[["region"]].dropna().sym.dissimilarity("levenshtein")


def test_the_demo_runs_in_an_encoding_without_bars():
    code = "import runpy; runpy.run_module('pdsymbolic.demo', run_name='__main__')"
    assert run(code, PYTHONIOENCODING="ascii").endswith("read back equal: True")


def test_pandas_still_has_the_private_interfaces_that_are_used():
    grouped = people(5).groupby("town", observed=True)
    advice = "pandas has changed; adapt pdsymbolic/runtime/pandas_private.py"
    assert selected_columns(grouped) is None, advice
    assert key_values(grouped)[0].tolist() == grouped.obj["town"].tolist(), advice
    assert list(selected_columns(grouped[["owner"]])) == ["owner"], advice
