"""Find the row that made a whole column fail, so that the fast path need not track rows."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_POSITIONS = re.compile(r" in rows? [0-9, …]+(?=;)")
_LONGEST = 200


def blaming(
    build: Callable[[slice], _Result], count: int, text: Callable[[int], str], rows: Any = None
) -> _Result:
    """Build from all `count` rows, or raise a ValueError with the bad row's name and text.

    `rows` holds the names; by default they are positions.
    """
    try:
        return build(slice(0, count))
    except ValueError as error:
        cause = _cause(error)

    def fails(start: int, stop: int) -> bool:
        try:
            build(slice(start, stop))
        except ValueError as error:
            return _cause(error) == cause
        return False

    # Halving is cheap, but misses faults that need two rows; the shortest failing head has those.
    start, stop = 0, count
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if fails(start, middle) else (middle, stop)
    if not fails(start, stop):
        start, stop = 0, count
        while stop - start > 1:
            middle = (start + stop) // 2
            start, stop = (start, middle) if fails(0, middle) else (middle, stop)
    shown = text(start)
    shown = shown if len(shown) <= _LONGEST else shown[:_LONGEST] + "…"
    row = start if rows is None else rows[start : start + 1].tolist()[0]
    raise ValueError(f"cannot read {shown!r} in row {row!r}: {cause}")


def _cause(error: ValueError) -> str:
    return _POSITIONS.sub("", str(error))
