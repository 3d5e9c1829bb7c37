"""Rows as vectors whose Euclidean distance is their Wasserstein distance."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.measures import Wasserstein
from pdsymbolic.dissimilarity.measures.wasserstein import interval_coordinates
from pdsymbolic.dissimilarity.model import Model as Dissimilarity
from pdsymbolic.maths import quantile_basis, ragged
from pdsymbolic.runtime.lanes import LANES, aligned, padded, to_blocks
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table.bases import _sample_by_spread
from pdsymbolic.table.columns import Column

#: A histogram column gets about this many pieces over all its rows, within the limits below.
_PIECES_PER_COLUMN = 1 << 21
_FEWEST_PIECES, _MOST_FITTED, _MOST_EXACT = 32, 256, 4096
_VALUES_PER_TASK = 1 << 19


@dataclass(frozen=True)
class Part:
    """One column's coordinates: `factor` times those of its cells in their own units."""

    name: Any
    width: int
    factor: float
    #: A histogram column's levels, or the categories of a modal or set column.
    basis: Any = None
    exact: bool = True


def is_wasserstein(model: Dissimilarity) -> bool:
    """Whether the model has the Euclidean form that `Embedding` gives."""
    measures = [term.measure for term in model.terms]
    return model.q == 2 and all(isinstance(m, Wasserstein) and m.p == 2 for m in measures)


class Embedding:
    """Coordinates for the rows of a Wasserstein model, with its scales and column weights.

    An interval has two coordinates, a plain number one, and a category one. A histogram has two for
    each piece of a quantile basis: the exact one if that is small, else one of `pieces` pieces. A
    missing cell, and a category that the training rows lack, have coordinates of zero.
    """

    def __init__(self, model: Dissimilarity, pieces: int | None = None) -> None:
        self._n_jobs = None
        self.parts = [
            _part(term.column, math.sqrt(term.weight) * term.inverse_scale, pieces)
            for term in model.terms
        ]
        #: Column `j` has the coordinates `bounds[j]:bounds[j + 1]`.
        self.bounds = ragged.offsets_of([part.width for part in self.parts])
        self.width = int(self.bounds[-1])
        self.is_exact = all(part.exact for part in self.parts)

    def write(self, model: Dissimilarity, start: int, stop: int, out: np.ndarray) -> np.ndarray:
        """Put the coordinates of some of a model's rows in `out`, a contiguous matrix of zeros."""
        for column, part, first in zip(model.columns, self.parts, self.bounds, strict=False):
            if column.kind == "histogram":
                factors = quantile_basis.norms(part.basis) * part.factor
                bins, origin = column.cells.storage, column.origin
                quantile_basis.project(
                    start, stop, bins, part.basis, origin, factors, out, start, first
                )
            elif column.kind == "interval":
                values = interval_coordinates(column.take(slice(start, stop)).bounds())
                out[:, first : first + part.width] = values[:, : part.width] * (
                    column.unit * part.factor
                )
            else:
                _write_shares(column.cells[start:stop], part, out[:, first : first + part.width])
        return out

    def spans(self, rows: int) -> list[tuple[int, int]]:
        """Runs of rows whose coordinates fit a cache."""
        return spans(rows, padded(max(1, _VALUES_PER_TASK // max(1, self.width))))

    def _require_room(self, rows: int) -> None:
        widest = max(self.parts, key=lambda part: part.width)
        require_memory(
            8 * rows * self.width,
            f"the coordinates of {rows:,} rows, {widest.width:,} each for column {widest.name!r},",
            "leave that column out, merge its rare categories, or cluster with method='kmedoids'",
        )

    def matrix(self, model: Dissimilarity) -> np.ndarray:
        """The coordinates of a model's rows."""
        self._require_room(len(model))
        out = np.zeros((len(model), self.width))
        run_tasks(
            lambda s: self.write(model, *s, out[slice(*s)]), self.spans(len(out)), self._n_jobs
        )
        return out

    def blocks(self, model: Dissimilarity) -> np.ndarray:
        """`matrix` in the layout of `to_blocks`."""
        self._require_room(len(model))
        out = aligned((padded(len(model)) // LANES, self.width, LANES))

        def fill(span: tuple[int, int]) -> None:
            rows = self.write(model, *span, np.zeros((span[1] - span[0], self.width)))
            to_blocks(rows, out[span[0] // LANES : padded(span[1]) // LANES])

        run_tasks(fill, self.spans(len(model)), self._n_jobs)
        return out


def _part(column: Column, factor: float, pieces: int | None) -> Part:
    if column.kind == "interval":
        return Part(column.name, 1 if column.plain else 2, factor)
    if not column.is_numeric:
        categories = column.cells.compact().categories
        return Part(column.name, len(categories), factor, categories)
    affordable = max(_FEWEST_PIECES, _PIECES_PER_COLUMN // max(1, len(column.cells)))
    levels = quantile_basis.exact_levels(
        [column.cells.storage], pieces or min(affordable, _MOST_EXACT)
    )
    if exact := levels is not None:
        return Part(column.name, 2 * len(levels) - 2, factor, levels)
    levels = quantile_basis.fitted_levels(
        _sample_by_spread(column.cells).storage, pieces or min(affordable, _MOST_FITTED)
    )
    return Part(column.name, 2 * len(levels) - 2, factor, levels, exact)


def _write_shares(cells: Any, part: Part, out: np.ndarray) -> None:
    entries = cells.storage
    places = pd.Index.get_indexer(part.basis, entries.categories)[entries.codes]
    known = places >= 0
    out[ragged.row_of(entries.offsets)[known], places[known]] = cells.shares()[known] * part.factor
