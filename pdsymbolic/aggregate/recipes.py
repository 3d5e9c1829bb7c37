"""Record on a new table how each of its columns was made."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.fixed_bins import given_ends
from pdsymbolic.aggregate.specs import OwnQuantiles, SharedBins
from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.recipes import CellRecipe, ColumnNote, notes_of, with_notes
from pdsymbolic.arrays.tally import Tally

if TYPE_CHECKING:
    from pdsymbolic.aggregate.plan import Output, Plan

Tallies = Mapping[Hashable, Tally | None]


def size_column(frame: pd.DataFrame) -> Hashable | None:
    return next((name for name, note in notes_of(frame).items() if note.kind == "size"), None)


def table_of(
    plan: Plan, columns: dict[Hashable, Any], tallies: Tallies, index: pd.Index
) -> pd.DataFrame:
    """The finished `columns` as a frame, with recipes for cells and notes for the others."""
    columns = dict(columns)
    weighing: dict[Hashable, list[Output]] = {}
    for output in plan.outputs:
        if isinstance(cells := columns[output.name], SymbolicArray):
            columns[output.name] = cells.with_recipe(_cell_recipe(output, cells))
        if _tells_weights(output, columns[output.name], plan):
            weighing.setdefault(output.source, []).append(output)
    rolls_up = any(output.pools for output in plan.outputs)
    notes = {}
    for output in plan.outputs:
        if isinstance(columns[output.name], SymbolicArray):
            continue
        note = ColumnNote(output.spec.kind, output.source)
        if note.kind == "missing_share":
            note = note._replace(complete=not rolls_up or output.pools)
        elif note.kind == "mean":
            tally: Any = tallies[output.name]
            names = [
                other.name
                for other in weighing.get(output.source, [])
                if (told := tallies[other.name]) and np.array_equal(told.weight, tally.weight)
            ]
            # With a column to weigh it, the note is the same for any batch, so concat keeps it.
            complete = not (names or rolls_up or tally.missing.any())
            note = note._replace(complete=complete, weighed_by=names)
        notes[output.name] = note
    if plan.size is not None:
        notes[plan.size] = ColumnNote("size", plan.size)
    return with_notes(pd.DataFrame(columns, index=index, copy=False), notes)


def _tells_weights(output: Output, column: Any, plan: Plan) -> bool:
    """Whether the column shows the weight of all the values of its source."""
    if isinstance(column, SymbolicArray):
        return column.recipe is not None and not (
            column.recipe.spec or column.recipe.outside == "drop"
        )
    return output.spec.kind == "count" and plan.weights is None and not output.pools


def _cell_recipe(output: Output, cells: SymbolicArray) -> CellRecipe:
    spec = output.spec
    recipe = CellRecipe(output.source, None if spec.kind == cells.kind else spec.kind)
    if isinstance(spec, OwnQuantiles):
        return recipe._replace(levels=spec.levels)
    if not isinstance(spec, SharedBins):
        return recipe
    bottom, top = given_ends(spec)
    if spec.outside in ("clip", "drop") and isinstance(spec.bins, tuple):
        return recipe._replace(outside=spec.outside, bottom=bottom, top=top)
    return recipe._replace(top=top)


def records_behind(plan: Plan, tallies: Tallies) -> np.ndarray | None:
    """In a roll-up, the weight of each group's records, if the cells know it."""
    for output in plan.outputs:
        if output.pools and output.spec.kind in ("interval", "histogram", "modal", "set"):
            tally = tallies[output.name]
            if tally is not None and not np.isnan(tally.weight).any():
                return tally.weight + np.nan_to_num(tally.missing)
    return None
