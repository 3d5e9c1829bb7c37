"""Every Python block of the README and the docs runs, page by page, in a scratch folder."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import pdsymbolic as pds
from pdsymbolic import demo
from tests.external import SHARED, needs_shared

ROOT = Path(__file__).parents[1]


def blocks(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))


PAGES = [
    pytest.param(page, id=page.name, marks=[needs_shared] if page.name == "paper.md" else [])
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if blocks(page)
]


@pytest.mark.parametrize("page", PAGES)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "paper.md":
        Path("census.mix.rda").symlink_to(SHARED / "formats" / "census.mix.rda")
    scope = {"__name__": "page"}
    for block in blocks(page):
        exec(compile(block, str(page), "exec"), scope)
    assert scope["pds"] is pds


def test_the_table_of_measures_is_current():
    table = runpy.run_path(str(ROOT / "docs" / "make_measure_table.py"))["table"]()
    assert table in (ROOT / "docs" / "measures.md").read_text("utf-8")


@pytest.mark.parametrize("name", pds.__all__)
def test_public_names_are_in_the_reference(name):
    assert f"::: pdsymbolic.{name}\n" in (ROOT / "docs" / "api.md").read_text("utf-8")
    assert inspect.ismodule(getattr(pds, name)) or ">>>" in getattr(pds, name).__doc__


def test_demo(capsys):
    demo.main()
    printed = capsys.readouterr().out
    assert "105 destinations" in printed
    assert printed.endswith("read back equal: True\n")
