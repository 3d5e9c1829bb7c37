"""Measures, the tiled engine that evaluates them, and the matrix of results."""

from pdsymbolic.dissimilarity.matrix import DissimilarityMatrix
from pdsymbolic.dissimilarity.measures import Measure, register_measure
from pdsymbolic.dissimilarity.model import Dissimilarity

__all__ = ["Dissimilarity", "DissimilarityMatrix", "Measure", "register_measure"]
