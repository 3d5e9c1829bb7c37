"""Match specs to columns, and give each output the state that builds it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pdsymbolic.aggregate import states
from pdsymbolic.aggregate.records import is_categorical, time_element
from pdsymbolic.aggregate.specs import NAMES, Spec
from pdsymbolic.arrays import SymbolicDtype
from pdsymbolic.arrays.cells import Cell
from pdsymbolic.runtime.errors import about_column, choose, listed, require_columns
from pdsymbolic.runtime.frames import one_column

Specs = str | Spec | Mapping[Any, str | Spec | tuple[Hashable, str | Spec] | None]

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_TIMES = ("datetime", "datetime64", "date", "timedelta", "timedelta64")


@dataclass(frozen=True)
class Output:
    """A column of the result. `content` is what its source holds: see `_content`."""

    name: Hashable
    source: Hashable
    spec: Spec
    content: str
    element: str = "float64"
    keeps_order: bool = False
    is_default: bool = False

    @property
    def needs_survey(self) -> bool:
        """Whether its edges depend on the whole column."""
        spec = self.spec
        if spec.kind != "histogram" or spec.levels or self.content.startswith("symbolic"):
            return False
        return not isinstance(spec.bins, tuple) or bool(np.isinf(spec.bins).any())

    @property
    def needs_whole_groups(self) -> bool:
        return self.spec.levels is not None and not self.content.startswith("symbolic")

    def new_state(self) -> states.State:
        spec = self.spec
        if self.content.startswith("symbolic") and spec.kind not in ("mean", "sum"):
            return states.Pooled(spec, SymbolicDtype.construct_from_string(self.content))
        if spec.levels:
            return states.Quantiles(spec, self.element)
        if spec.kind == "histogram":
            return states.BinCounts(np.array(spec.bins), spec.outside)
        if spec.kind == "interval":
            return states.Extremes(self.element)
        if spec.kind in ("modal", "set"):
            return states.CategoryCounts(spec.kind, self.keeps_order, self.element)
        return states.Totals(spec.kind, self.element)


@dataclass(frozen=True)
class Plan:
    outputs: tuple[Output, ...]
    weights: Hashable | None
    size: Hashable | None
    whole_sizes: bool

    @property
    def sources(self) -> list[Hashable]:
        """The columns to read, keys aside."""
        return _with_weights([output.source for output in self.outputs], self.weights)

    @property
    def rereads(self) -> bool:
        """Whether the records must be read more than once."""
        return any(output.needs_survey for output in self.outputs)

    @property
    def whole_group_outputs(self) -> list[Hashable]:
        """The outputs that need all the records of a group in one batch."""
        return [output.name for output in self.outputs if output.needs_whole_groups]


@dataclass(frozen=True)
class Request:
    """What the caller asks of the records, wherever they come from."""

    specs: Specs | None = None
    weights: Hashable | None = None
    size: Hashable | None = None

    @property
    def columns(self) -> list[Hashable] | None:
        """The columns to read, keys aside; None if that is all of them."""
        if not isinstance(self.specs, Mapping):
            return None
        sources = [_source_and_spec(*item)[0] for item in self.specs.items()]
        return _with_weights(sources, self.weights)

    def plan(self, sample: pd.DataFrame, offered: Sequence[Hashable]) -> Plan:
        """Plan the outputs. `sample` shows each column's type; `offered` are the default ones."""
        return _plan(sample, offered, self.specs, self.weights, self.size)


def _with_weights(sources: list[Hashable], weights: Hashable | None) -> list[Hashable]:
    return list(dict.fromkeys(sources if weights is None else [*sources, weights]))


def _source_and_spec(name: Hashable, given: Any) -> tuple[Hashable, Any]:
    return given if isinstance(given, tuple) and len(given) == 2 else (name, given)


def _plan(
    sample: pd.DataFrame,
    offered: Sequence[Hashable],
    specs: Any,
    weights: Hashable | None,
    size: Hashable | None,
) -> Plan:
    if weights is not None:
        if not pd.api.types.is_hashable(weights):
            raise TypeError("weights= takes a column's name; add the weights to the frame first")
        require_columns([weights], sample.columns, "weights=")
        if _content(one_column(sample, weights)) not in ("number", "flag"):
            raise TypeError(f"weights column {weights!r} is not numeric; convert it first")
    if specs is None:
        specs = dict.fromkeys(name for name in offered if name != weights)
    elif isinstance(specs, str | Spec):
        specs = {name: specs for name in offered if name != weights}
    elif not isinstance(specs, Mapping):
        raise TypeError(f"specs must be a dict of {{column: spec}}; got {type(specs).__name__}")
    if size is not None and (isinstance(size, bool) or size in specs):
        raise ValueError(f"size= takes a name that no other output has, such as 'n'; got {size!r}")
    outputs = []
    for name, given in specs.items():
        source, spec = _source_and_spec(name, given)
        require_columns([source], sample.columns, "specs")
        column = one_column(sample, source)
        with about_column(source):
            outputs.append(_output(name, source, spec, column))
    whole_sizes = weights is None or sample[weights].dtype.kind in "iub"
    return Plan(tuple(outputs), weights, size, whole_sizes)


def _content(column: pd.Series) -> str:
    """`number`, `time`, `flag`, `label`, or the name of a symbolic dtype."""
    dtype = column.dtype
    if isinstance(dtype, SymbolicDtype):
        return dtype.name
    if isinstance(dtype, pd.IntervalDtype):
        return column.iloc[:0].astype("symbolic[interval]").dtype.name
    if is_categorical(dtype):
        return "label"
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        inferred = infer_dtype(column, skipna=True)
        if inferred == "mixed" and isinstance(first := column.dropna().iloc[0], Cell):
            return SymbolicDtype(first.kind).name
        return "number" if inferred in _NUMBERS else "time" if inferred in _TIMES else "label"
    if str(dtype).startswith("decimal") or dtype.kind in "iuf":
        return "number"
    return {"b": "flag", "m": "time", "M": "time"}.get(dtype.kind, "label")


def _output(name: Hashable, source: Hashable, spec: Any, column: pd.Series) -> Output:
    content = _content(column)
    cells = content.removeprefix("symbolic[").rstrip("]").partition(",")[0]
    if is_default := spec is None:
        defaults = {"number": "histogram", "time": "interval", "flag": "modal", "label": "modal"}
        spec = defaults.get(content, cells)
    if not isinstance(spec, Spec):
        if callable(spec):
            raise TypeError(f"a spec is one of {listed(NAMES, 6)} or a call like as_histogram()")
        spec = Spec(choose("spec", spec, NAMES))
    if content == "label" and column.dtype == object and column.isna().all():
        content = cells = "number"  # a column of nothing suits any spec
    allowed = _allowed(cells, column)
    if spec.kind not in allowed:
        raise TypeError(
            f"{spec.kind!r} does not apply to {column.dtype} values; "
            f"use {listed(allowed, 6)}, or convert the column"
        )
    if spec.kind in ("modal", "set"):
        element = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}.get(column.dtype.kind)
        ordered = is_categorical(column.dtype)
        return Output(name, source, spec, content, element or "str", ordered, is_default)
    return Output(
        name, source, spec, content, time_element(column) if content == "time" else "float64"
    )


def _allowed(content: str, column: pd.Series) -> tuple[str, ...]:
    if content == "time":
        sums = ("sum",) if time_element(column).startswith("timedelta") else ()
        return ("interval", "modal", "set", "mean", *sums)
    if content in ("interval", "histogram"):
        numeric = getattr(column.dtype, "element", "float64") == "float64"
        return ("interval", "histogram", "mean", "sum") if numeric else ("interval",)
    levels = getattr(column.dtype, "categories", None)
    if content in ("number", "flag") or (levels is not None and levels.dtype.kind in "iuf"):
        return NAMES
    return ("modal", "set")
