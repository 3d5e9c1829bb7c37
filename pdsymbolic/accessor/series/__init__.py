"""`Series.sym`, put together from one class for each topic."""

import pandas as pd

from pdsymbolic.accessor.plotting import SeriesPlotting
from pdsymbolic.accessor.series.conversions import Conversions
from pdsymbolic.accessor.series.inequality import Inequality
from pdsymbolic.accessor.series.pooling import Pooling
from pdsymbolic.accessor.series.shrinking import Shrinking
from pdsymbolic.accessor.series.statistics import Statistics
from pdsymbolic.accessor.series.time import OverTime


@pd.api.extensions.register_series_accessor("sym")
class SeriesAccessor(
    Statistics, Inequality, Conversions, Pooling, Shrinking, OverTime, SeriesPlotting
):
    """Answers for each cell, like `.str`; `pool` and `barycenter` answer for the column.

    An interval counts as a uniform distribution, and a histogram as uniform inside each bin.
    A missing cell gives a missing answer.
    """
