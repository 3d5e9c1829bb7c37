"""Names that are moving onto the arrays."""

from typing import Any

from pdsymbolic.arrays.edges import edges_over  # noqa: F401


def to_histogram(cells: Any, bins: Any, outside: str) -> Any:
    return cells.to_kind("histogram").rebinned(bins, outside)
