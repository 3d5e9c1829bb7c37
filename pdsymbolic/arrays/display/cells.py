"""The short forms in which cells print inside a frame."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pdsymbolic.arrays.cells import Cell, HistogramValue, IntervalValue, ModalValue, SetValue
from pdsymbolic.arrays.display.sparklines import Sparklines, quantiles_of
from pdsymbolic.arrays.wording import percent, short_number

_WIDTH = 34
#: A column's axis is fitted to this many cells at each end, and as many in between.
_SAMPLED = 30
#: With fewer records, one record is more than one percent of a cell.
_FEW_RECORDS = 100


def short_range(lower: Any, upper: Any) -> str:
    """Two bounds, with enough digits to tell them apart."""
    for digits in range(4, 18):
        low, high = short_number(lower, digits), short_number(upper, digits)
        if low != high or lower == upper:
            break
    return f"[{low}, {high}]"


def _clipped(category: Any) -> str:
    text = short_number(category, 12)
    return text if len(text) <= _WIDTH - 8 else text[: _WIDTH - 9] + "…"


def _braced(entries: list[str], total: int) -> str:
    shown = max(1, int(np.sum(np.cumsum([len(entry) + 2 for entry in entries]) <= _WIDTH)))
    return "{" + ", ".join(entries[:shown] + ["…"] * (shown < total)) + "}"


def _median(cell: HistogramValue) -> str:
    median = quantiles_of(cell, np.array([0.5]))[0]
    return short_number(median, 3 if abs(median) < 999 else 4)


def _counted(count: float) -> str:
    return "n=?" if np.isnan(count) else f"n={count:.0f}"


def counts_to_show(cells: Any) -> list[str]:
    """Each cell's number of records if one of them has few; otherwise nothing."""
    if cells.tally is None or not (cells.tally.count[~cells.isna()] < _FEW_RECORDS).any():
        return []
    return list(map(_counted, cells.tally.count))


def short_form(cell: object) -> str:
    """A cell at a glance. Unlike `str(cell)`, it leaves detail out."""
    if isinstance(cell, IntervalValue):
        return short_range(cell.lower, cell.upper)
    if isinstance(cell, HistogramValue):
        return f"median {_median(cell)}"
    if isinstance(cell, ModalValue):
        leading = np.argsort(-cell.probs, kind="stable")[:_WIDTH]
        entries = [f"{_clipped(cell.categories[k])}: {percent(cell.probs[k])}" for k in leading]
        return _braced(entries, len(cell.probs))
    if isinstance(cell, SetValue):
        return _braced([_clipped(item) for item in cell.categories[:_WIDTH]], len(cell.categories))
    return "NaN"


def column_formatter(cells: Any) -> Callable[[object], str]:
    """How a column's cells print together: on one axis, and with counts if any is small.

    pandas cuts a long frame down to the printed rows before it asks, but not a bare array.
    """
    if len(cells) > 3 * _SAMPLED:
        between = np.linspace(_SAMPLED, len(cells) - _SAMPLED - 1, _SAMPLED).astype(np.int64)
        cells = cells.take(np.r_[:_SAMPLED, between, -_SAMPLED:0])
    histograms = [cell for cell in cells if isinstance(cell, HistogramValue)]
    sparklines = Sparklines.fit(histograms) if histograms else None
    median_width = max((len(_median(cell)) for cell in histograms), default=0)
    count_width = max(map(len, counts_to_show(cells)), default=0)

    def format_cell(cell: object) -> str:
        if isinstance(cell, HistogramValue):
            bars = (sparklines or Sparklines.fit([cell])).draw(cell)
            text = f"median {_median(cell):>{median_width}} {bars}"
        else:
            text = short_form(cell)
        if count_width and isinstance(cell, Cell):
            text += " " + _counted(cell._counts[0] if cell._counts else np.nan).rjust(count_width)
        return text

    return format_cell
