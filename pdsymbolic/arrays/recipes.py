"""How a table's columns were made, where their dtypes do not show it.

`like=` needs that to make them again, and pooling to tell a sum from a mean. A column of cells
carries its own `CellRecipe`. A plain column can carry nothing, so its `ColumnNote` is JSON in the
frame's `attrs`, which `concat` keeps if all frames have the same.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

_KEY = "pdsymbolic"


def _storable(label: Hashable) -> bool:
    return isinstance(label, str | int)


class CellRecipe(NamedTuple):
    """How a column of cells was made from records."""

    source: Hashable = None
    #: The spec's name, if it is more than the kind of cell, as "hour" is.
    spec: str | None = None
    #: The levels of each group's own quantiles.
    levels: tuple[float, ...] | None = None
    #: "clip" or "drop", for values beyond the finite outer edges that the user gave.
    outside: str | None = None
    bottom: float | None = None
    top: float | None = None
    #: Whether its cells were made in several ways.
    mixed: bool | None = None
    #: The lower and upper edges of bins whose mass pooling has spread over narrower ones.
    split: tuple[tuple[float, float], ...] | None = None

    def with_split(self, bins: Iterable[Sequence[float]]) -> CellRecipe:
        """With these split bins, in rising order, less those that lie inside another."""
        widest: list[tuple[float, float]] = []
        for lower, upper in sorted(bins, key=lambda ends: (ends[0], -ends[1])):
            if lower < upper and (not widest or upper > widest[-1][1]):
                widest.append((float(lower), float(upper)))
        return self._replace(split=tuple(widest) or None)

    def to_json(self) -> str:
        fields = self._replace(source=self.source if _storable(self.source) else None)._asdict()
        return json.dumps({name: value for name, value in fields.items() if value is not None})

    @classmethod
    def from_json(cls, text: str) -> CellRecipe:
        try:
            recipe = cls(**json.loads(text))
            recipe = recipe._replace(levels=recipe.levels and tuple(map(float, recipe.levels)))
            recipe = recipe.with_split(recipe.split or ())
            hash(recipe)
        except (TypeError, ValueError, LookupError):
            raise ValueError(
                f"its recipe {text!r} is damaged; correct it, or make it null"
            ) from None
        return recipe


def joint_recipe(recipes: Iterable[CellRecipe | None]) -> CellRecipe | None:
    """The recipe of columns put end to end. Those that have none have no say."""
    known = [recipe for recipe in dict.fromkeys(recipes) if recipe is not None]
    if not known:
        return None
    # Equal bins end where each batch's values do, so outer edges count only if `outside` uses them.
    ways = {r if r.outside else r._replace(bottom=None, top=None) for r in known}
    mixed = len({way._replace(split=None) for way in ways}) > 1
    joint = CellRecipe(mixed=True) if mixed else known[0]
    return joint.with_split(ends for recipe in known for ends in recipe.split or ())


class ColumnNote(NamedTuple):
    """`kind` is a spec's, or "size". A mean weighs what the values in the columns `weighed_by`
    weigh, or what its row weighs if it is `complete`.

    Format version 2 also noted columns of cells here, with their `levels` and `top`.
    """

    kind: str
    source: Hashable
    levels: list[float] | None = None
    complete: bool = False
    top: float | None = None
    weighed_by: Sequence[Hashable] = ()


Notes = dict[Hashable, ColumnNote]


def _read_notes(attrs: Mapping[Any, Any]) -> Notes:
    return {name: ColumnNote(*fields) for name, *fields in json.loads(attrs.get(_KEY, "[]"))}


def _as_attrs(notes: Notes) -> dict[str, str]:
    """Of the notes whose labels JSON can hold."""
    entries = [
        [name, *note[:-1], list(filter(_storable, note.weighed_by))]
        for name, note in notes.items()
        if _storable(name) and _storable(note.source)
    ]
    return {_KEY: json.dumps(entries)} if entries else {}


def notes_of(frame: pd.DataFrame) -> Notes:
    return {name: note for name, note in _read_notes(frame.attrs).items() if name in frame.columns}


def with_notes(frame: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Put on a new frame the notes of the columns that it has."""
    frame.attrs.pop(_KEY, None)
    frame.attrs.update(_as_attrs({name: notes[name] for name in notes if name in frame.columns}))
    return frame


def joint_notes(tables: Sequence[Notes]) -> Notes:
    """What holds for the rows of several tables. A column that they made in two ways has no note.

    A table that has lost a note takes the others', but its means are not taken to be complete.
    """
    joint = {}
    for name in dict.fromkeys(name for notes in tables for name in notes):
        found = [notes[name] for notes in tables if name in notes]
        first = found[0]
        if all(note.kind == first.kind for note in found):
            complete = len(found) == len(tables) and all(note.complete for note in found)
            shared = [n for n in first.weighed_by if all(n in note.weighed_by for note in found)]
            joint[name] = first._replace(complete=complete, weighed_by=shared)
    return joint


def joint_attrs(attrs: Sequence[Mapping[Any, Any]]) -> dict[Any, Any]:
    """For a folder: the first file's `attrs`, with the notes that hold for all files."""
    others = {key: value for key, value in attrs[0].items() if key != _KEY} if attrs else {}
    return others | _as_attrs(joint_notes([_read_notes(each) for each in attrs]))
