"""Set-up shared by the tests and the docstring examples."""

import gc
import os
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import pdsymbolic as pds

# No deadline: a test's first example compiles kernels.
settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

os.environ["MPLBACKEND"] = "agg"

#: `--outer-cases` keeps these folders whole: pandas and Arrow differ most between their versions.
WHOLE = ("arrays", "io")


def pytest_addoption(parser):
    parser.addoption("--outer-cases", action="store_true", help="each test's first and last case")


def pytest_collection_modifyitems(config, items):
    if config.getoption("outer_cases"):
        cases = {}
        for item in items:
            cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
        kept = {item for each in cases.values() for item in (each[0], each[-1])}
        items[:] = [item for item in items if item in kept or item.path.parent.name in WHOLE]


def pytest_configure(config):
    # matplotlib 3.9 calls pyparsing by names that pyparsing has since deprecated.
    config.addinivalue_line("filterwarnings", r"ignore:'\w+' (argument is )?deprecated.* use '\w+'")
    # Hypothesis looks for references to its generator, and cannot see those that `gc.freeze` hides.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random`")
    if getattr(config.option, "numprocesses", None):
        # Workers inherit this. Idle BLAS threads spin, on the cores that the other workers need.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def pytest_collection_finish():
    """Compiling makes many objects, and each full collection would visit every test and module."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if matplotlib := sys.modules.get("matplotlib"):
        matplotlib.use("agg")  # pandas' conformance suite leaves another backend behind
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def _example_context(request, doctest_namespace):
    """Examples see `np`, `pd` and `pds`, and write their files to a scratch folder."""
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(np=np, pd=pd, pds=pds)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
