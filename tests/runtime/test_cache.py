"""The kernel cache. Each `Program.run` loads its modules anew, as another process would."""

import importlib
import os
import shutil
import sys
from collections import namedtuple
from pathlib import Path

import numba
import numpy as np
import pytest

import pdsymbolic as pds
from pdsymbolic.runtime import compiler
from tests.runtime.test_processes import run

PARTS = """
from typing import NamedTuple
from pdsymbolic.runtime.kernels import inlined
SCALE, SHIFT = 2, 0
class Pair(NamedTuple):
    first: int
    second: int
@inlined
def helper(x):
    return Pair(x + 1, 7).first
"""
MAIN = """
import cached_parts
from cached_parts import SCALE, helper
from pdsymbolic.runtime.kernels import kernel
@kernel
def compute(x):
    return SCALE * helper(x) + cached_parts.SHIFT
@kernel
def first_of(pair):
    return pair.first
"""


class Program:
    def __init__(self, folder):
        self.folder = folder

    def load(self, parts=PARTS, main=MAIN):
        for name, text in ("cached_parts", parts), ("cached_main", main):
            (self.folder / f"{name}.py").write_text(text)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("cached_main")

    def run(self, *texts, argument=10):
        """The result, and whether it took compiling."""
        compute = self.load(*texts).compute
        return compute(argument), bool(compute._dispatcher.stats.cache_misses)

    def files(self):
        return list(self.folder.glob("pdsymbolic/*"))


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    return Program(tmp_path)


def test_numba_still_has_the_private_interfaces_that_the_cache_uses(program):
    advice = "numba has changed; adapt pdsymbolic/runtime/compiler.py"
    assert isinstance(numba.njit(lambda: 0)._cache, compiler.NullCache), advice
    assert hasattr(numba.njit(lambda: 0), "_numba_type_"), advice
    assert {"_reduce", "_rebuild"} <= set(dir(compiler.CompileResult)), advice
    assert [program.run(), program.run()] == [(22, True), (22, False)], advice


def test_other_lines_and_file_times_play_no_part(program):
    program.run()
    assert program.run("# A remark\nOTHER = 1" + PARTS, "import os\n" + MAIN) == (22, False)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("2, 0", "3, 0", 33),
        ("2, 0", "2, 5", 27),
        ("x + 1", "x - 1", 18),
        ("first: int\n    second", "second: int\n    first", 14),
    ],
    ids=["constant", "constant of a module", "callee", "fields"],
)
def test_an_edit_that_matters_recompiles(program, old, new, expected):
    program.run()
    assert program.run(PARTS.replace(old, new)) == (expected, True)
    assert program.run() == (22, False)


def test_a_constant_slice_matters(program):
    for start in 1, 2:
        main = MAIN.replace("SCALE * helper(x)", f"x[{start}:][0]")
        assert program.run(PARTS, main, argument=np.arange(5.0)) == (start, True)


def test_the_fields_of_an_argument_matter(program):
    for fields, expected in ("first second", 1), ("second first", 2):
        compute = program.load().first_of
        signature = (numba.typeof(namedtuple("Pair", fields)(1, 2)),)
        assert compute._create().compile(signature)(namedtuple("Pair", fields)(1, 2)) == expected


def test_bounds_checking_has_its_own_code(program, monkeypatch):
    main = MAIN.replace("SCALE * helper(x)", "x[2]")
    for checking in "01":
        monkeypatch.setenv("NUMBA_BOUNDSCHECK", checking)
        numba.config.reload_config()
        assert program.run(PARTS, main, argument=np.arange(3)) == (2, True)
    monkeypatch.undo()
    numba.config.reload_config()


def test_savers_of_two_signatures_do_not_meet(program):
    one, other = program.load().compute, program.load().compute
    assert (one(1), other(0.5)) == (4, 3.0)
    assert [program.run(argument=x) for x in (1, 0.25)] == [(4, False), (2.5, False)]


def test_a_damaged_file_is_replaced(program):
    program.run()
    (path,) = program.files()
    path.write_bytes(path.read_bytes()[:-20])
    assert [program.run(), program.run()] == [(22, True), (22, False)]


def test_a_full_disk_runs_uncached_and_leaves_nothing(program, monkeypatch):
    def fill(path, content):
        path.touch()
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert program.run() == (22, True)
    assert not program.files()


def test_a_folder_that_cannot_be_made_is_passed_over(program, monkeypatch):
    folders = [program.folder / "cached_main.py" / "kernels", program.folder / "pdsymbolic"]
    monkeypatch.setattr(compiler, "cache_folders", lambda: folders)
    assert [program.run(), program.run()] == [(22, True), (22, False)]


def test_import_from_a_zip(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "*.parquet")
    shutil.copytree(Path(pds.__file__).parent, tmp_path / "source" / "pdsymbolic", ignore=ignored)
    archive = shutil.make_archive(str(tmp_path / "packed"), "zip", tmp_path / "source")
    code = "print('.zip' in pds.__file__, pds.HistogramValue([0, 1, 5], [3, 1]).mean())"
    output = run(code, PYTHONPATH=archive, PYTHONSAFEPATH="1", XDG_CACHE_HOME=str(tmp_path))
    assert output == "True 1.125"
