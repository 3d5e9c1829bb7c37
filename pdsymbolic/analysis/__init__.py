"""Summaries, covariances, principal components, scaling and regression."""

from pdsymbolic.analysis.mds import MDS
from pdsymbolic.analysis.pca import PCA
from pdsymbolic.analysis.regression import Regression

__all__ = ["MDS", "PCA", "Regression"]
