"""Names that are moving onto the arrays."""

from typing import Any

from pdsymbolic.arrays.edges import bin_labels  # noqa: F401


def proportions(cells: Any) -> Any:
    return cells.proportions()
