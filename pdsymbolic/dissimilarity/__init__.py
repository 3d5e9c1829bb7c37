"""Measures, the tiled engine that evaluates them, and the store of results."""

from pdsymbolic.dissimilarity.matrix import Matrix
from pdsymbolic.dissimilarity.measures import Measure, register_measure
from pdsymbolic.dissimilarity.model import Model

__all__ = ["Matrix", "Measure", "Model", "register_measure"]
