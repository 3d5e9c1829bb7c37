"""How a table's columns were made, where their dtypes do not show it.

`like=` needs that to make them again, and pooling to tell a sum from a mean. It travels as JSON
in the frame's `attrs`, which pandas keeps through most operations and in Parquet files.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

_KEY = "pdsymbolic"


class Recipe(NamedTuple):
    """`kind` is a spec's, or "size". A mean weighs what its row weighs if it is `complete`, and
    what the values in any of the columns `weighed_by` weigh. For `closed_top`, see `SharedBins`.
    """

    kind: str
    source: Hashable
    levels: list[float] | None = None
    complete: bool = False
    closed_top: float | None = None
    weighed_by: Sequence[Hashable] = ()


def recipes_of(frame: pd.DataFrame) -> dict[Hashable, Recipe]:
    entries = json.loads(frame.attrs.get(_KEY, "[]"))
    return {name: Recipe(*fields) for name, *fields in entries if name in frame.columns}


def size_column(frame: pd.DataFrame) -> Hashable | None:
    return next((name for name, made in recipes_of(frame).items() if made.kind == "size"), None)


def _storable(label: Hashable) -> bool:
    return isinstance(label, str | int)


def with_recipes(frame: pd.DataFrame, recipes: Mapping[Hashable, Recipe]) -> pd.DataFrame:
    """Note on a new frame the recipes whose labels JSON can hold."""
    entries = [
        [name, *recipe[:-1], list(filter(_storable, recipe.weighed_by))]
        for name, recipe in recipes.items()
        if name in frame.columns and _storable(name) and _storable(recipe.source)
    ]
    if entries:
        frame.attrs[_KEY] = json.dumps(entries)
    return frame
