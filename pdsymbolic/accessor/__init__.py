"""`Series.sym` and `DataFrame.sym`: thin, documented delegation, with a file for each topic."""

import pandas as pd

from pdsymbolic.accessor.analysis import AnalysisMethods
from pdsymbolic.accessor.cells import Conversions, Inequality, Statistics
from pdsymbolic.accessor.clustering import ComparingMethods
from pdsymbolic.accessor.inference import GroupMethods, InferenceMethods, Shrinking
from pdsymbolic.accessor.plotting import PlottingMethods, SeriesPlotting
from pdsymbolic.accessor.tables import FormatMethods, Pooling, PoolingMethods, TableMethods
from pdsymbolic.accessor.time import OverTime, TimeMethods


@pd.api.extensions.register_series_accessor("sym")
class SeriesAccessor(
    Statistics, Inequality, Conversions, Pooling, Shrinking, OverTime, SeriesPlotting
):
    """Answers for each cell, like `.str`; `pool` and `barycenter` answer for the column.

    An interval counts as a uniform distribution, and a histogram as uniform inside each bin.
    A missing cell gives a missing answer.
    """


@pd.api.extensions.register_dataframe_accessor("sym")
class FrameAccessor(
    ComparingMethods,
    InferenceMethods,
    GroupMethods,
    TimeMethods,
    AnalysisMethods,
    PoolingMethods,
    PlottingMethods,
    TableMethods,
    FormatMethods,
):
    """Compare, cluster, summarise, pool, plot and store the rows of a frame."""
