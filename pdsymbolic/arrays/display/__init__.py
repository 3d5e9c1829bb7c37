"""The short forms in which cells print inside a frame."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.cells import HistogramValue, IntervalValue, ModalValue, SetValue

_BARS = "▁▂▃▄▅▆▇█"
_BAR_COUNT = 8
_TAIL = 0.01
_WIDTH = 34


def short_number(value: Any, digits: int = 4) -> str:
    """A number in a few significant digits, or a time without needless zeros."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, float | int | np.number):
        return str(value)
    if 1e4 <= abs(float(value)) < 1e12 and digits <= 5:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def short_range(lower: Any, upper: Any) -> str:
    """Two bounds, with enough digits to tell them apart."""
    for digits in range(4, 18):
        low, high = short_number(lower, digits), short_number(upper, digits)
        if low != high or lower == upper:
            break
    return f"[{low}, {high}]"


def _spark(cell: HistogramValue) -> str:
    """Bars of equal width over the body of the distribution, then its full range."""
    filled = np.flatnonzero(cell.probs)
    edges = cell.edges[filled[0] : filled[-1] + 2]
    levels = np.append(0, np.cumsum(cell.probs[filled[0] : filled[-1] + 1]))
    low, high = np.interp([_TAIL, 1 - _TAIL], levels, edges)
    bars = _BARS[-1]
    if low < high:
        cuts = np.interp(np.linspace(low, high, _BAR_COUNT + 1)[1:-1], edges, levels)
        masses = np.diff(cuts, prepend=_TAIL, append=1 - _TAIL).clip(0)
        heights = np.round(masses / masses.max() * (len(_BARS) - 1)).astype(int)
        bars = "".join(_BARS[height] for height in heights)
    return f"{bars} {short_range(edges[0], edges[-1])}"


def _clipped(category: Any) -> str:
    text = short_number(category, 12)
    return text if len(text) <= _WIDTH - 8 else text[: _WIDTH - 9] + "…"


def _braced(entries: list[str], total: int) -> str:
    shown = max(1, int(np.sum(np.cumsum([len(entry) + 2 for entry in entries]) <= _WIDTH)))
    return "{" + ", ".join(entries[:shown] + ["…"] * (shown < total)) + "}"


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def short_form(cell: Any) -> str:
    """A cell at a glance. Unlike `str(cell)`, it leaves detail out."""
    if isinstance(cell, IntervalValue):
        return short_range(cell.lower, cell.upper)
    if isinstance(cell, HistogramValue):
        return _spark(cell)
    if isinstance(cell, ModalValue):
        leading = np.argsort(-cell.probs, kind="stable")[:_WIDTH]
        entries = [f"{_clipped(cell.categories[k])}: {_percent(cell.probs[k])}" for k in leading]
        return _braced(entries, len(cell.probs))
    if isinstance(cell, SetValue):
        return _braced([_clipped(item) for item in cell.categories[:_WIDTH]], len(cell.categories))
    return "NaN"


def column_formatter(cells: Any) -> Any:
    """How the cells of a column print together."""
    return short_form
