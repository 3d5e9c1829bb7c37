"""Which group each row is in: by a column, a level of the index, or a label for each row."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.types import is_hashable, is_list_like

from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.frames import one_column

Groups: TypeAlias = (
    "Hashable | Sequence[Any] | np.ndarray | pd.Series | pd.Index | ExtensionArray | dict[Any, Any]"
)


class Grouping(NamedTuple):
    """Each row's place in `groups`, or -1; and the frame's columns that told it."""

    codes: np.ndarray
    groups: pd.Index
    columns: list[Hashable]


def read_groups(
    given: Groups, index: pd.Index, frame: pd.DataFrame | None, option: str
) -> Grouping:
    columns = [] if frame is None else list(frame.columns)
    known = [*columns, *(name for name in index.names if name is not None)]
    keys: Any = given
    if not is_list_like(keys) or (isinstance(keys, tuple) and keys in known):
        keys = [keys]
    elif not (
        isinstance(keys, list)
        and 0 < len(keys) != len(index)
        and any(is_hashable(key) and key in known for key in keys[: len(known)])
    ):
        labels = _aligned(keys, index, option)
        own = frame is not None and labels.name in columns and labels.equals(frame[labels.name])
        return Grouping(*_factorized([labels], option), [labels.name] * own)
    if unknown := [key for key in keys if key not in known]:
        raise KeyError(
            f"{option} names {listed(unknown)}, which is no column or level of the index; "
            "give one that is, or a label for each row"
        )
    values = [
        one_column(frame, key)
        if frame is not None and key in columns
        else index.get_level_values(index.names.index(key))
        for key in keys
    ]
    return Grouping(*_factorized(values, option), [key for key in keys if key in columns])


def _aligned(given: Any, index: pd.Index, option: str) -> pd.Series:
    values = pd.Series(given)
    if isinstance(given, pd.Series | dict) and not values.index.equals(index):
        if not values.index.is_unique:
            raise ValueError(f"the labels of {option} repeat; give an array in the rows' order")
        if not index.isin(values.index).any():
            raise KeyError(f"{option} has none of the row labels {listed(index)}; index it by them")
        values = values.reindex(index)
    if len(values) != len(index):
        raise ValueError(f"there are {len(index):,} rows but {option} has {len(values):,} labels")
    return values


def _factorized(keys: list[Any], option: str) -> tuple[np.ndarray, pd.Index]:
    for key in keys:
        if isinstance(key.array, SymbolicArray):
            raise TypeError(
                f"{option} needs one label a row, but {key.name!r} holds {key.dtype} cells; "
                "derive a plain column, such as its .sym.mode()"
            )
    series = [pd.Series(key.array, name=key.name) for key in keys]
    known = np.logical_and.reduce([own.notna().to_numpy() for own in series])
    labels = pd.MultiIndex.from_arrays(series) if len(series) > 1 else pd.Index(series[0])
    codes = np.full(len(known), -1)
    codes[known], groups = labels[known].factorize(sort=labels.dtype != object)
    return codes, groups.set_names(labels.names)
