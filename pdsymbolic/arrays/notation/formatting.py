"""Cells to text."""

from __future__ import annotations

import datetime
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdsymbolic.arrays.notation.scalars import (
    as_texts,
    joined,
    write_bound,
    write_bounds,
    write_category,
)
from pdsymbolic.maths import ragged

_WRITABLE = (str, int, float, datetime.date, datetime.timedelta, np.number, np.bool_)


def format_cell(cell: Any) -> str:
    """A cell in full. Plain Python: as a one-row column it would take far longer."""
    if cell.kind == "interval":
        return f"[{write_bound(cell.lower)}, {write_bound(cell.upper)}]"
    ending = "}"
    if cell.kind == "histogram":
        grid, least, greatest, _ = cell._parts
        edges = [write_bound(edge) for edge in grid.tolist()]
        if not np.isnan(least):
            ending += f" within [{write_bound(least)}, {write_bound(greatest)}]"
        labels = [f"[{low}, {high})" for low, high in pairwise(edges)]
        labels[-1] = labels[-1][:-1] + "]"
    else:
        labels = [write_category(category) for category in cell.categories]
    if cell.kind == "set":
        return "{" + ", ".join(labels) + "}"
    pairs = zip(labels, cell.probs.tolist(), strict=True)
    return "{" + "; ".join(f"{label}, {write_bound(share)}" for label, share in pairs) + ending


def format_column(array: Any) -> pa.LargeStringArray:
    """Every cell in full, with null for missing."""
    if array.kind == "interval":
        lower, upper = map(write_bounds, array.cell_bounds())
        return joined("[", lower, ", ", upper, "]")
    if array.kind == "histogram":
        items = _bin_labels(array)
    else:
        array = array.compact()
        items = format_categories(array.categories.tolist()).take(array.codes)
    if array.kind != "set":
        items = joined(items, ", ", write_bounds(array.shares()))
    rows = pa.LargeListArray.from_arrays(array.offsets, items, mask=pa.array(array.isna()))
    separator = pa.scalar(", " if array.kind == "set" else "; ", pa.large_string())
    ending: Any = "}"
    if array.kind == "histogram" and array.has_ranges:
        least, greatest = map(write_bounds, array.ranges())
        ending = joined("} within [", least, ", ", greatest, "]").fill_null("}")
    return joined("{", pc.binary_join(rows, separator), ending)


def _bin_labels(array: Any) -> pa.Array:
    bins = array.bins
    edges = write_bounds(bins.edges)
    closing = np.zeros(len(edges) + 1, np.int8)
    closing[bins.grid_offsets] = 1
    labels = joined("[", edges[:-1], ", ", edges[1:], as_texts([")", "]"]).take(closing[2:]))
    shifts = bins.grid_offsets[bins.grid] - bins.offsets[:-1]
    return labels.take(np.arange(len(bins.probs)) + shifts[ragged.row_of(bins.offsets)])


def format_categories(categories: list[Any]) -> pa.Array:
    """Each category as it is spelled in a cell. One that would not read back is a TypeError."""
    for category in categories:
        if not isinstance(category, _WRITABLE):
            raise TypeError(f"the category {category!r} has no notation; turn it into text first")
    return as_texts([write_category(c) for c in categories])
