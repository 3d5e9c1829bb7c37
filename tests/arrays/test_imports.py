"""The modules of the arrays layer import one another in one direction."""

import ast
import graphlib
from pathlib import Path

import pdsymbolic.arrays

FOLDER = Path(pdsymbolic.arrays.__file__).parent


def imported(node):
    """The names that a module imports at run time, also inside functions."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom):
            yield child.module
            yield from (f"{child.module}.{alias.name}" for alias in child.names)
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from imported(child)


def test_there_is_no_import_circle():
    graph = {}
    for path in FOLDER.rglob("*.py"):
        parts = path.relative_to(FOLDER.parents[1]).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        graph[name] = set(imported(ast.parse(path.read_text("utf-8")))) - {"pdsymbolic.arrays"}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("pdsymbolic.arrays.base") < order.index("pdsymbolic.arrays.arrow")
