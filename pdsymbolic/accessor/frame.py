"""`DataFrame.sym`."""

from __future__ import annotations

import pandas as pd

from pdsymbolic.accessor.analysis import AnalysisMethods
from pdsymbolic.accessor.comparing import ComparingMethods
from pdsymbolic.accessor.formats import FormatMethods
from pdsymbolic.accessor.plotting import PlottingMethods
from pdsymbolic.accessor.tables import TableMethods


@pd.api.extensions.register_dataframe_accessor("sym")
class FrameAccessor(
    ComparingMethods, AnalysisMethods, PlottingMethods, TableMethods, FormatMethods
):
    """Compare, cluster, summarise, plot and store the rows of a frame."""
