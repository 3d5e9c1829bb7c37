"""Find the row that made a whole column fail, so that the fast path need not track rows."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_Result = TypeVar("_Result")
_POSITIONS = re.compile(r" in rows? [0-9, …]+(?=;)")
_LONGEST = 200


def build_or_name_row(
    build: Callable[[slice], _Result], count: int, text: Callable[[int], str], rows: Any = None
) -> _Result:
    """Build from all `count` rows, or raise a ValueError with the bad row's name and text.

    `rows` holds the names; by default they are positions.
    """
    try:
        return build(slice(0, count))
    except ValueError as error:
        cause = _cause_of(error)
    raise ValueError(_describe(_find_bad_row(build, count, cause), text, rows, cause))


def build_without_misprints(
    build: Callable[[np.ndarray], Any],
    count: int,
    text: Callable[[int], str],
    rows: Any,
    misprints: list[str] | None,
) -> Any:
    """The same from positions, but a few bad rows become missing, and are listed in `misprints`."""
    kept = np.arange(count)
    while True:
        try:
            cells = build(kept)
            break
        except ValueError as error:
            cause = _cause_of(error)
        row = kept[_find_bad_row(lambda part: build(kept[part]), len(kept), cause)]  # noqa: B023
        fault, kept = _describe(row, text, rows, cause), kept[kept != row]
        if misprints is None or count - len(kept) > max(count // 10, 1):
            raise ValueError(fault)  # so many are no misprints
        misprints.append(fault)
    places = np.full(count, -1)
    places[kept] = np.arange(len(kept))
    return cells.take(places, allow_fill=True)


def _find_bad_row(build: Callable[[slice], Any], count: int, cause: str) -> int:
    """The position of a row that makes `build` fail for this cause."""

    def fails(start: int, stop: int) -> bool:
        try:
            build(slice(start, stop))
        except ValueError as error:
            return _cause_of(error) == cause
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
    return start


def _describe(position: int, text: Callable[[int], str], rows: Any, cause: str) -> str:
    shown = text(position)
    shown = shown if len(shown) <= _LONGEST else shown[:_LONGEST] + "…"
    row = position if rows is None else rows[position : position + 1].tolist()[0]
    return f"cannot read {shown!r} in row {row!r}: {cause}"


def _cause_of(error: ValueError) -> str:
    return _POSITIONS.sub("", str(error))
