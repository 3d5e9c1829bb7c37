"""The frame behind `df.sym`."""

from __future__ import annotations

from typing import Any

import pandas as pd


class FrameMethods:
    """One topic's methods of `df.sym`. pandas 2 caches accessors, so they keep no other state."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame


def options_of(arguments: dict[str, Any], *left_out: str) -> dict[str, Any]:
    """A method's `locals()`, taken before it has others, as keywords to pass on."""
    options = {**arguments, **arguments.get("params", {})}
    return {name: options[name] for name in options if name not in ("self", "params", *left_out)}
