"""Every Python block of the README and the docs runs, and prints the output that is shown."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import pdsymbolic as pds
from pdsymbolic import demo
from tests.external import SHARED, needs_shared

ROOT = Path(__file__).parents[1]
OUTPUTS = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_outputs.py")))


def examples(page):
    return list(OUTPUTS.EXAMPLE.finditer(page.read_text("utf-8")))


def words(text):
    """Versions of pandas pad their tables differently."""
    return [line.split() for line in text.splitlines()]


PAGES = [
    pytest.param(page, id=page.name, marks=[needs_shared] if page.name == "paper.md" else [])
    for page in OUTPUTS.PAGES
    if examples(page)
]


@pytest.mark.parametrize("page", PAGES)
def test_page_runs_and_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "paper.md":
        Path("census.mix.rda").symlink_to(SHARED / "formats" / "census.mix.rda")
    real, shown = OUTPUTS.with_real_outputs(page), page.read_text("utf-8")
    assert words(real) == words(shown), "run docs/make_outputs.py, and reread the page"


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.name)
def test_guide_is_short_and_shows_its_outputs(page):
    found = examples(page)
    assert 0 < sum(bool(line) for example in found for line in example["code"].splitlines()) < 20
    assert all(example["shown"] for example in found if "print(" in example["code"])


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
