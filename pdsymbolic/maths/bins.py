"""The buffers behind a column of histograms, and how kernels read a cell's edges."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdsymbolic.maths.ragged import scramble
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import load_one

NO_RANGES = np.empty((0, 2))


class Bins(NamedTuple):
    """Row `i` has `probs[offsets[i]:offsets[i + 1]]` on the edges of grid number `grid[i]`.

    Rows share grids where they can. A missing row has no bins and grid -1.

    `ranges` is empty, or has each row's least and greatest value, NaN where it keeps none. A cell's
    own edges are those of its grid, clipped to its range.
    """

    offsets: np.ndarray
    probs: np.ndarray
    grid: np.ndarray
    grid_offsets: np.ndarray
    edges: np.ndarray
    ranges: np.ndarray = NO_RANGES


class CellEdges(NamedTuple):
    """`grid` starts at a cell's first edge. Read its clipped edges with `edge`."""

    grid: np.ndarray
    least: float
    greatest: float


@inlined
def edges_of(bins: Bins, row: int) -> CellEdges:
    grid = bins.edges[bins.grid_offsets[bins.grid[row]] :]
    if len(bins.ranges) and bins.ranges[row, 0] == bins.ranges[row, 0]:
        return CellEdges(grid, bins.ranges[row, 0], bins.ranges[row, 1])
    return CellEdges(grid, -np.inf, np.inf)


@inlined
def edge(edges: CellEdges, k: int) -> float:
    value = load_one(edges.grid, k)
    value = value if value > edges.least else edges.least
    return value if value < edges.greatest else edges.greatest


@inlined
def centre_of(edges: CellEdges, k: int) -> float:
    return (edge(edges, k) + edge(edges, k + 1)) * 0.5


@inlined
def width_of(edges: CellEdges, k: int) -> float:
    return edge(edges, k + 1) - edge(edges, k)


@kernel
def write_edges(start: int, stop: int, bins: Bins, offsets: np.ndarray, out: np.ndarray) -> None:
    """Write each row's clipped edges at `out[offsets[row]:offsets[row + 1]]`."""
    for row in range(start, stop):
        edges = edges_of(bins, row)
        target = out[offsets[row] : offsets[row + 1]]
        for k in range(len(target)):
            target[k] = edge(edges, k)


@kernel
def digest_cells(start: int, stop: int, bins: Bins, shares: np.ndarray, out: np.ndarray) -> None:
    """Two 64-bit hashes a row of its clipped edges and of its `shares`, which are given as bits."""
    for row in range(start, stop):
        words = shares[bins.offsets[row] : bins.offsets[row + 1]]
        if not len(words):
            continue
        edges = edges_of(bins, row)
        first = second = _edge_hash(edges, 0)
        for k in range(len(words)):
            upper = _edge_hash(edges, k + 1)
            mixed = scramble(load_one(words, k) ^ upper)
            first += mixed
            second += scramble(mixed + upper)
        out[row, 0] = first
        out[row, 1] = second


@inlined
def _edge_hash(edges: CellEdges, k: int) -> np.uint64:
    value: Any = np.float64(edge(edges, k))
    return scramble(value.view(np.uint64) + np.uint64(k + 1) * np.uint64(0x9E3779B97F4A7C15))
