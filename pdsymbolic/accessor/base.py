"""The frame behind `df.sym`."""

from __future__ import annotations

import pandas as pd


class FrameMethods:
    """One topic's methods of `df.sym`. pandas 2 caches accessors, so they keep no other state."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
