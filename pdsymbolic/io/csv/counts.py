"""The tally of a column of cells as the plain columns after it: `income <count>` and so on.

A column is left out where it would say nothing new. Without weights, that leaves only `<count>`,
and `<missing>` if some records had no value.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pdsymbolic.arrays import SymbolicArray
from pdsymbolic.arrays.notation.scalars import write_bounds
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.io.csv.fields import Heading
from pdsymbolic.runtime.errors import reject_rows


def _implied(part: str, known: Mapping[str, np.ndarray]) -> np.ndarray:
    """What a part of the tally is when it has no column."""
    if part == "missing":
        return known["weight"] * 0
    if part == "weight" or known["weight"] is known["count"]:
        return known["count"]
    return Tally.given(known["count"], known["weight"]).squares


def count_columns(heading: Heading, values: object) -> Iterator[tuple[Heading, pa.Array]]:
    """The headings and fields that follow a column, if it has a tally."""
    if not isinstance(values, SymbolicArray) or values.tally is None:
        return
    known: dict[str, np.ndarray] = {}
    for part, vector in values.tally._asdict().items():
        if known and np.array_equal(implied := _implied(part, known), vector, equal_nan=True):
            known[part] = implied
        else:
            known[part] = vector
            yield Heading(f"{heading.name} <{part}>"), write_bounds(vector)


def find_counts(headings: Sequence[Heading], types: Sequence[str]) -> dict[int, dict[str, int]]:
    """For each column that has counts, the position of each of their parts.

    A column of the table that is itself named `x <count>` is written with a further note.
    """
    found: dict[int, dict[str, int]] = {}
    cells = [k for k, type in enumerate(types) if type.startswith("symbolic[")]
    # Of columns with one name, the nearest before the counts has them, or else the first.
    owners = {headings[k].name or "": k for k in reversed(cells) if not headings[k].labels}
    for place, (name, labels, noted) in enumerate(headings):
        owner, _, note = (name or "").rpartition(" <")
        note = note.lower()
        if note[:-1] in Tally._fields and note[-1] == ">" and owner in owners and not noted:
            found.setdefault(owners[owner], {})[note[:-1]] = place
        elif not labels and place in cells:
            owners[name or ""] = place
    return found


def with_counts(cells: SymbolicArray, columns: Mapping[str, Any]) -> SymbolicArray:
    """The cells, with the tally that these parts give."""
    known: dict[str, np.ndarray] = {}
    for part in Tally._fields:
        if part not in columns:
            known[part] = _implied(part, known) if known else np.full(len(cells), np.nan)
            continue
        try:
            known[part] = vector = np.array(columns[part], np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"its <{part}> column is not numeric; correct it") from None
        reject_rows(vector < 0, f"its <{part}> is negative", "correct it")
    return cells.with_tally(Tally(**known))
