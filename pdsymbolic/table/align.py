"""The one rule for matching a Series or a frame to a table's rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import pandas as pd

from pdsymbolic.runtime.errors import listed

Labelled = TypeVar("Labelled", pd.Series, pd.DataFrame)


def aligned(given: Labelled, rows: pd.Index, option: str) -> Labelled:
    """`given` on these rows, and missing where it lacks one.

    It is matched by row label, or by those levels of the labels that its own index names.
    """
    if given.index.equals(rows):
        return given
    if not given.index.is_unique:
        repeated = given.index[given.index.duplicated()].unique()
        raise ValueError(
            f"the labels of {option} repeat ({listed(repeated)}); give one value a label, "
            "or an array in the rows' order"
        )
    labels = _on_levels(rows, given.index.names)
    if labels.nlevels != given.index.nlevels or not labels.isin(given.index).any():
        if not len(rows):
            return given.iloc[:0].set_axis(rows)
        raise ValueError(
            f"{option} is matched by row label, and has none of {listed(rows)}; "
            "index it by those, or give an array in the rows' order"
        )
    return given.reindex(labels).set_axis(rows)


def one_per_row(given: Any, rows: pd.Index, option: str) -> pd.Series:
    """A Series or a dict matched by label, or a sequence in the rows' order."""
    if isinstance(given, pd.Series | Mapping):
        return aligned(pd.Series(given), rows, option)
    values = pd.Series(given)
    if len(values) != len(rows):
        raise ValueError(
            f"there are {len(rows):,} rows but {option} has {len(values):,} values; "
            "give one for each row"
        )
    return values.set_axis(rows)


def _on_levels(rows: pd.Index, names: Any) -> pd.Index:
    """The rows' labels cut down to the named levels, if they have them all."""
    if rows.nlevels == 1 or None in names or not set(names) <= set(rows.names):
        return rows
    labels = rows.droplevel([place for place, name in enumerate(rows.names) if name not in names])
    return labels.reorder_levels(names) if len(names) > 1 else labels
