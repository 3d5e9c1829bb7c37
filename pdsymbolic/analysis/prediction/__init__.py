"""Predict a class or a number from rows of cells, by stacked kernel ridge regressions."""

from pdsymbolic.analysis.prediction.classifier import Classifier
from pdsymbolic.analysis.prediction.regression import KernelRegression

__all__ = ["Classifier", "KernelRegression"]
