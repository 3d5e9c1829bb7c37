"""Symbolic data analysis for pandas: interval, histogram, modal and set columns."""

from pdsymbolic import (
    accessor,  # noqa: F401  (registers `.sym`)
    datasets,
)
from pdsymbolic.accessor.dissimilarity import Dissimilarity
from pdsymbolic.accessor.matrix import DissimilarityMatrix
from pdsymbolic.accessor.plotting import (
    plot_choice,
    plot_comparison,
    plot_outliers,
    plot_pair,
    plot_stability,
)
from pdsymbolic.aggregate import as_histogram, as_interval, as_modal, as_set, to_symbolic
from pdsymbolic.analysis import MDS, PCA, Regression
from pdsymbolic.analysis.prediction import Classifier, KernelRegression
from pdsymbolic.arrays import (
    HistogramArray,
    HistogramValue,
    IntervalArray,
    IntervalValue,
    ModalArray,
    ModalValue,
    SetArray,
    SetValue,
    SymbolicDtype,
    histogram_array,
    interval_array,
    modal_array,
    set_array,
)
from pdsymbolic.cluster import Clustering, Tree
from pdsymbolic.dissimilarity import (
    Measure,
    measures,
    register_measure,
)
from pdsymbolic.inference.mantel import MantelTest
from pdsymbolic.inference.permanova import GroupTest
from pdsymbolic.io.binned.long import from_long
from pdsymbolic.io.binned.quantiles import from_quantiles
from pdsymbolic.io.binned.wide import from_bounds, from_wide
from pdsymbolic.io.csv.text import read_csv
from pdsymbolic.io.formats.igap import from_igap
from pdsymbolic.io.formats.parquet import read_parquet
from pdsymbolic.io.formats.r import read_r
from pdsymbolic.io.formats.rsda import read_rsda
from pdsymbolic.io.formats.sodas import read_sodas

__version__ = "0.3.0"

__all__ = [
    "MDS",
    "PCA",
    "Classifier",
    "Clustering",
    "Dissimilarity",
    "DissimilarityMatrix",
    "GroupTest",
    "HistogramArray",
    "HistogramValue",
    "IntervalArray",
    "IntervalValue",
    "KernelRegression",
    "MantelTest",
    "Measure",
    "ModalArray",
    "ModalValue",
    "Regression",
    "SetArray",
    "SetValue",
    "SymbolicDtype",
    "Tree",
    "as_histogram",
    "as_interval",
    "as_modal",
    "as_set",
    "datasets",
    "from_bounds",
    "from_igap",
    "from_long",
    "from_quantiles",
    "from_wide",
    "histogram_array",
    "interval_array",
    "measures",
    "modal_array",
    "plot_choice",
    "plot_comparison",
    "plot_outliers",
    "plot_pair",
    "plot_stability",
    "read_csv",
    "read_parquet",
    "read_r",
    "read_rsda",
    "read_sodas",
    "register_measure",
    "set_array",
    "to_symbolic",
]
