"""Linear models of one column on others: a class for each method, behind one `Regression`."""

from pdsymbolic.analysis.regression.result import METHODS, Method, Regression

__all__ = ["METHODS", "Method", "Regression"]
