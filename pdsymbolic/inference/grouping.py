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
from pdsymbolic.table.align import one_per_row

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
        labels = one_per_row(keys, index, option)
        named = frame is not None and labels.name in columns and labels.equals(frame[labels.name])
        return Grouping(*_factorized([labels], option), [labels.name] if named else [])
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


def _factorized(keys: list[Any], option: str) -> tuple[np.ndarray, pd.Index]:
    for key in keys:
        if isinstance(key.array, SymbolicArray):
            raise TypeError(
                f"{option} needs one label a row, but {key.name!r} holds {key.dtype} cells; "
                "derive a plain column, such as its .sym.mode()"
            )
    series = [pd.Series(key.array, name=key.name) for key in keys]
    known = np.logical_and.reduce([key.notna().to_numpy() for key in series])
    labels = pd.MultiIndex.from_arrays(series) if len(series) > 1 else pd.Index(series[0])
    codes = np.full(len(known), -1)
    try:
        codes[known], groups = labels[known].factorize(sort=True)
    except TypeError:  # mixed types have no order but that of their text
        found, groups = labels[known].factorize()
        order = groups.to_flat_index().map(str).argsort()
        codes[known] = order.argsort()[found]
        groups = groups[order]
    return codes, groups.set_names(labels.names)
