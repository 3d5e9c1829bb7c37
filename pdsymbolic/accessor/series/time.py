"""`Series.sym`: cells in time order."""

from __future__ import annotations

import pandas as pd

from pdsymbolic.accessor.series.base import SeriesMethods
from pdsymbolic.accessor.time import Histories


class OverTime(SeriesMethods, Histories[pd.Series]):
    @property
    def _history(self) -> pd.Series:
        return self._series
