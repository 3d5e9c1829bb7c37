"""The notebooks run cleanly, and still print the figures that their prose quotes."""

import re
from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")

FOLDER = Path(__file__).parents[1] / "notebooks"
QUOTED = {
    "1-tour": ["4 clusters of 105 rows", "far west 0.37 0.63 0.00", "True"],
    "2-published-brackets": ["divided 111000.0 60000.0 0.23 0.57"],
    "3-uneven-groups": ["CLT 2.44 -5.", "The means carry 37%", "0.39 0.20", "0.20 0.26"],
    "4-what-changed": ["12 of 15 carriers", "EV dep_delay 18.1", "2013-03-08", "2013-09-03"],
    "5-files-and-updates": ["[True, True]", "327,346 flights", "6 -8.0 0.02", "21 2.0 0.16"],
    "6-choosing-a-measure": ["0 29 6 0 0 1 0 34 0 0 2 1 0 9 0 3 0 0 0 3"],
}


def check(notebook, quoted):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    printed = " ".join(output.get("text") or output.data["text/plain"] for output in outputs)
    assert not re.search(r"/\w+/\w+/", printed)
    for figure in quoted:
        assert figure in " ".join(printed.split())


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # the kernel then draws inline
    notebook = nbformat.read(path, as_version=4)
    check(notebook, QUOTED[path.stem])
    folder = {"metadata": {"path": str(tmp_path)}}
    nbclient.NotebookClient(notebook, timeout=300, resources=folder).execute()
    check(notebook, QUOTED[path.stem])
