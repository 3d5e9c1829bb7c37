"""What the caller says about a published table, and errors that name its rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_hashable, is_list_like, is_number

from pdsymbolic.io.binned.counts import read_counts
from pdsymbolic.runtime.errors import listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.align import one_per_row

#: One number for all rows, a column's name, a Series matched by row label, or a number a row.
PerRow: TypeAlias = "float | Hashable | pd.Series | ArrayLike"


def name_rows(flags: np.ndarray, index: pd.Index) -> str:
    labels = index[np.flatnonzero(flags)]
    return f"{'row' if len(labels) == 1 else 'rows'} {listed(labels[:10].tolist())}"


def reject(bad: np.ndarray, index: pd.Index, cause: str, remedy: str) -> None:
    if bad.any():
        raise ValueError(f"{cause} in {name_rows(bad, index)}; {remedy}")


class TableOptions(NamedTuple):
    """The options of one variable. `bottom` and `top` are NaN where they are not given."""

    name: Hashable
    index: pd.Index
    bottom: np.ndarray  # one number, as an array of no dimension, or one for each row
    top: np.ndarray
    mean: np.ndarray | None
    total: np.ndarray | None
    sample_size: np.ndarray | None
    kind: str | None
    edges: ArrayLike | None
    cumulative: bool
    discrete: bool | None
    decimal: str | None

    @property
    def asks_for_bins(self) -> bool:
        closes = not (np.isnan(self.bottom).all() and np.isnan(self.top).all())
        is_given = self.mean is not None or self.edges is not None
        return closes or is_given or self.cumulative or bool(self.discrete)

    def ends_of(self, rows: np.ndarray | slice) -> TableOptions:
        """With the labels and open ends of only these rows."""
        ends = {"bottom": self.bottom, "top": self.top, "mean": self.mean}
        taken: Any = {role: end[rows] for role, end in ends.items() if end is not None and end.ndim}
        return self._replace(index=self.index[rows], **taken)


def options_for(name: Hashable, options: Mapping[str, Any]) -> dict[str, Any]:
    """One variable's options, of which each may be a dict by variable."""
    return {role: o.get(name) if isinstance(o, Mapping) else o for role, o in options.items()}


def table_options(
    name: Hashable, frame: pd.DataFrame, options: Mapping[str, Any], decimal: str | None
) -> TableOptions:
    """From the keywords of a public call, for the rows of `frame`."""

    def numbers(role: str) -> np.ndarray:
        value = options.get(role)
        if value is None or is_number(value):
            return np.array(np.nan if value is None else value, np.float64)
        if not is_list_like(value) or (is_hashable(value) and value in frame.columns):
            require_columns([value], frame.columns, f"{role}=")
            value = one_column(frame, value)
        return read_counts(one_per_row(value, frame.index, f"{role}="), decimal)[0]

    def sizes(role: str) -> np.ndarray | None:
        if options.get(role) is None:
            return None
        values = np.full(len(frame), numbers(role))
        bad = (values < 0) | np.isinf(values)
        reject(bad, frame.index, f"a negative or infinite {role}=", "correct it")
        return values

    if options.get("discrete") and (options["edges"] is not None or options["cumulative"]):
        raise ValueError("discrete=True goes with neither edges= nor cumulative=; leave one out")
    return TableOptions(
        name=name,
        index=frame.index,
        bottom=numbers("bottom"),
        top=numbers("top"),
        mean=None if options.get("mean") is None else np.full(len(frame), numbers("mean")),
        total=sizes("total"),
        sample_size=sizes("count" if "count" in options else "sample_size"),
        kind=options.get("kind"),
        edges=options.get("edges"),
        cumulative=bool(options.get("cumulative")),
        discrete=options.get("discrete"),
        decimal=decimal,
    )
