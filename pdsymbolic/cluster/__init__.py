"""Trees and partitions of the rows of a frame, their validity, and their explanation."""

from pdsymbolic.cluster.api import choose_k, cluster, hierarchy
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.tree import Tree

__all__ = ["Clustering", "Tree", "choose_k", "cluster", "hierarchy"]
