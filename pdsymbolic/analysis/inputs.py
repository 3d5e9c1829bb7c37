"""The columns and row weights that an analysis reads, and the checks on them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.space import row_weights
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table.columns import Column, chosen_columns, read_column

NUMERIC = ("interval", "histogram")
_WORTH_THREADS = 50_000


def select(
    frame: pd.DataFrame, columns: Any, weights: Any, excluded: Sequence[Hashable] = ()
) -> tuple[list[Any], np.ndarray | None]:
    """The names to use, and each row's share of the weight: None if all are equal."""
    named = weights is not None and pd.api.types.is_hashable(weights)
    names = chosen_columns(frame, columns, [*excluded, weights] if named else excluded)
    if weights is None:
        return names, None
    values = row_weights(weights, frame.index, frame)
    return names, shares_among(values / values.max(initial=0), slice(None))


def shares_among(shares: np.ndarray | None, rows: Any) -> np.ndarray | None:
    """The shares of some rows, scaled to sum to one."""
    return None if shares is None else shares[rows] / shares[rows].sum()


def average(values: np.ndarray, shares: np.ndarray | None) -> float:
    return float(values.mean() if shares is None else shares @ values)


def each_column(work: Any, items: Sequence[Any], rows: int) -> list[Any]:
    return run_tasks(work, items, None if rows > _WORTH_THREADS else 1)


def read_columns(frame: pd.DataFrame, names: Sequence[Hashable]) -> list[Column]:
    require_rows(frame)
    return each_column(lambda name: read_column(frame, name), names, len(frame))


def require_rows(rows: Any) -> None:
    if not len(rows):
        raise ValueError("there are no rows to analyse")


def require_kinds(
    columns: Sequence[Column], kinds: Collection[str], method: str, option: str = "columns="
) -> None:
    for column in columns:
        if column.kind not in kinds:
            remedy = "convert it with .sym.to_interval(), use another method, or "
            raise ValueError(
                f"{method!r} is not defined for {column.content} column {column.name!r}; "
                f"{remedy * column.is_numeric}leave it out with {option}"
            )


def names_of(columns: Sequence[Column]) -> pd.Index:
    return pd.Index([column.name for column in columns])


def units_of(columns: Sequence[Column]) -> np.ndarray:
    return np.array([column.unit for column in columns])


def product(first: Any, second: Any, third: Any, columns: Sequence[Column]) -> np.ndarray:
    """Multiply back into the columns' own units, where squares may not fit a float."""
    with np.errstate(over="ignore"):
        values = np.multiply(first, second) * third
    if not np.isfinite(values).all():
        widest = max(columns, key=lambda column: column.span)
        raise ValueError(
            f"column {widest.name!r}: its variance is more than a float can hold; rescale it"
        )
    return values


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """`top / bottom`, and 0 where `bottom` is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
