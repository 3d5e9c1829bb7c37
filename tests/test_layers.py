"""Imports point one way, and heavy ones wait for first use."""

import ast
import subprocess
import sys
from pathlib import Path

import pdsymbolic

PACKAGE = Path(pdsymbolic.__file__).parent
#: Those in one string are siblings, which do not import each other.
LAYERS = [
    *("runtime", "maths", "arrays", "table", "stats", "plot", "io", "aggregate"),
    *(
        "dissimilarity",
        "cluster analysis inference time",
        "accessor",
        "datasets",
        "sklearn",
        "demo",
    ),
]
DEPTH = {name: depth for depth, siblings in enumerate(LAYERS) for name in siblings.split()}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *rest in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                if package == "pdsymbolic":
                    yield rest[0] if rest else "demo"


def test_imports_point_up():
    against = set()
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        name = path.relative_to(PACKAGE)
        own = name.parts[0].removesuffix(".py")
        others = set(imported_layers(path)) - {own}
        against |= {(name.as_posix(), other) for other in others if DEPTH[other] >= DEPTH[own]}
    assert against == set()


def test_the_import_is_light():
    heavy = "{'numba', 'scipy', 'matplotlib', 'sklearn', 'dask', 'tqdm', 'ot', 'rdata'}"
    code = f"import sys, pdsymbolic; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
