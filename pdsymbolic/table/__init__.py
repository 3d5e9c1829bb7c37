"""A frame as the methods see it: cells, row weights, frozen extents, moments and coordinates."""

from pdsymbolic.table.columns import Column
from pdsymbolic.table.table import Columns, Domain, Table
from pdsymbolic.table.weights import Weights

__all__ = ["Column", "Columns", "Domain", "Table", "Weights"]
