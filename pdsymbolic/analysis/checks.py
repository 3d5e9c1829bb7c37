"""What an analysis asks of its table."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Sized
from typing import Any

import numpy as np

from pdsymbolic.table import Column

NUMERIC = ("interval", "histogram")


def require_rows(rows: Sized) -> None:
    if not len(rows):
        raise ValueError("there are no rows to analyse")


def require_kinds(columns: Sequence[Column], kinds: Collection[str], method: str) -> None:
    for column in columns:
        if column.kind not in kinds:
            remedy = "convert it with .sym.to_interval(), use another method, or "
            raise ValueError(
                f"{method!r} is not defined for {column.content} column {column.name!r}; "
                f"{remedy * column.is_numeric}leave it out with columns="
            )


def finite_product(first: Any, second: Any, third: Any, columns: Sequence[Column]) -> np.ndarray:
    """Multiply back into the columns' own units, where squares may not fit a float."""
    with np.errstate(over="ignore"):
        values = np.multiply(first, second) * third
    if not np.isfinite(values).all():
        widest = max(columns, key=lambda column: column.span)
        raise ValueError(
            f"column {widest.name!r}: its variance is more than a float can hold; rescale it"
        )
    return values
