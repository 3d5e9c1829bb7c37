"""`DataFrame.sym`."""

from __future__ import annotations

import pandas as pd

from pdsymbolic.accessor.analysis import AnalysisMethods
from pdsymbolic.accessor.comparing import ComparingMethods
from pdsymbolic.accessor.formats import FormatMethods
from pdsymbolic.accessor.groups import GroupMethods
from pdsymbolic.accessor.inference import InferenceMethods
from pdsymbolic.accessor.plotting import PlottingMethods
from pdsymbolic.accessor.pooling import PoolingMethods
from pdsymbolic.accessor.tables import TableMethods
from pdsymbolic.accessor.time import TimeMethods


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
