"""A script with the main calls passes a strict type check, and runs."""

import subprocess
import sys
from pathlib import Path

import pytest

import pdsymbolic

SCRIPT = """
from typing import assert_type

import pandas as pd

import pdsymbolic as pds
from pdsymbolic.accessor import FrameAccessor

flights = pds.datasets.load_flights()[:3000]
specs = {"arr_delay": pds.as_histogram(bins=8), "air_time": pds.as_interval()}
table = pds.to_symbolic(flights, specs, by="carrier", size="flights")
sym = FrameAccessor(table)  # `table.sym`, which pandas looks up at run time

matrix = assert_type(sym.dissimilarity("wasserstein", q=2, n_jobs=1), pds.DissimilarityMatrix)
model = pds.Dissimilarity(table, {"arr_delay": pds.measures.Wasserstein(p=2)})
assert_type(model.pairwise(), pds.DissimilarityMatrix)
assert_type(matrix.check().metric, bool)
assert_type(matrix.mds(2), pds.MDS)
assert_type(sym.pca(2, weights="flights"), pds.PCA)

tree = assert_type(matrix.hierarchy("flexible", beta=-0.1), pds.Tree)
assert_type(tree.cophenetic_correlation, float)
assert_type(tree.cluster(2).tree, pds.Tree)
assert_type(matrix.cluster(2, "kmedoids", n_init=2).criterion, float)
medoids: pd.Index = sym.cluster(2, "kmedoids").medoids
fuzzy = assert_type(sym.cluster(2, "fuzzy", weights="flights", fuzziness=2), pds.Clustering)
memberships: pd.DataFrame = fuzzy.memberships
assert_type(fuzzy.n_iter, int)


def mistakes() -> None:
    sym.cluster(2, "kmeans", n_init="many")  # type: ignore[arg-type]
    matrix.cluster(2, tol=1)  # type: ignore[call-arg]
    print(fuzzy.label)  # type: ignore[attr-defined]
"""


def test_the_script_runs():
    exec(SCRIPT, {})


def test_the_script_passes_a_strict_check(tmp_path):
    pytest.importorskip("mypy")
    (script := tmp_path / "script.py").write_text(SCRIPT)
    (config := tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    # As for an installed package, errors inside it are not the script's.
    options = "--strict", "--follow-imports=silent", f"--config-file={config}"
    command = [sys.executable, "-m", "mypy", *options, f"--cache-dir={tmp_path}", str(script)]
    root = Path(pdsymbolic.__file__).parent.parent
    checked = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout + checked.stderr
