"""Match specs to columns, and give each output the state that builds it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pdsymbolic.aggregate import states
from pdsymbolic.aggregate.records import Content
from pdsymbolic.aggregate.specs import NAMED, OwnQuantiles, SharedBins, Spec
from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.runtime.errors import about_column, check_count, choose, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.plain import meaning_of

Specs = str | Spec | Mapping[Any, str | Spec | tuple[Hashable, str | Spec] | None]

_DEFAULTS = {"number": "histogram", "time": "interval", **{kind: kind for kind in ARRAY_TYPES}}


@dataclass(frozen=True)
class Output:
    """A column of the result."""

    name: Hashable
    source: Hashable
    spec: Spec
    content: Content
    is_default: bool

    @property
    def pools(self) -> bool:
        """Whether its source holds symbolic cells."""
        return self.content.meaning in ARRAY_TYPES

    @property
    def needs_survey(self) -> bool:
        return isinstance(self.spec, SharedBins) and self.spec.needs_survey and not self.pools

    def new_state(self) -> states.State:
        return (self.spec.new_pooling_state if self.pools else self.spec.new_state)(self.content)


@dataclass(frozen=True)
class Plan:
    outputs: tuple[Output, ...]
    weights: Hashable | None
    size: Hashable | None
    whole_sizes: bool
    min_count: int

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
        return [o.name for o in self.outputs if isinstance(o.spec, OwnQuantiles) and not o.pools]


@dataclass(frozen=True)
class Request:
    """What the caller asks of the records, wherever they come from."""

    specs: Specs | None = None
    weights: Hashable | None = None
    size: Hashable | None = None
    min_count: int = 0

    @property
    def columns(self) -> list[Hashable] | None:
        """The columns to read, keys aside; None if that is all of them."""
        if not isinstance(self.specs, Mapping):
            return None
        sources = [_source_and_spec(*item)[0] for item in self.specs.items()]
        return _with_weights(sources, self.weights)

    def plan(self, sample: pd.DataFrame, offered: Sequence[Hashable]) -> Plan:
        """Plan the outputs. `sample` shows each column's type; `offered` are the default ones."""
        return _plan(sample, offered, self)


def _with_weights(sources: list[Hashable], weights: Hashable | None) -> list[Hashable]:
    return list(dict.fromkeys(sources if weights is None else [*sources, weights]))


def _source_and_spec(name: Hashable, given: Any) -> tuple[Hashable, Any]:
    return given if isinstance(given, tuple) and len(given) == 2 else (name, given)


def _plan(sample: pd.DataFrame, offered: Sequence[Hashable], request: Request) -> Plan:
    specs, weights, size = request.specs, request.weights, request.size
    min_count = request.min_count and check_count("min_count", request.min_count)
    if weights is not None:
        if not pd.api.types.is_hashable(weights):
            raise TypeError("weights= takes a column's name; add the weights to the frame first")
        require_columns([weights], sample.columns, "weights=")
        if meaning_of(one_column(sample, weights)) not in ("number", "flag"):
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
    return Plan(tuple(outputs), weights, size, whole_sizes, min_count)


def _output(name: Hashable, source: Hashable, spec: Any, column: pd.Series) -> Output:
    content = Content.of(column)
    if is_default := spec is None:
        spec = _DEFAULTS.get(content.meaning, "modal")
    if not isinstance(spec, Spec):
        if callable(spec):
            raise TypeError(f"a spec is one of {listed(NAMED, 8)} or a call like as_histogram()")
        spec = NAMED[choose("spec", spec, NAMED)]
    if spec.kind not in (allowed := (*_allowed(content), "count", "missing_share")):
        raise TypeError(
            f"{spec.kind!r} does not apply to {column.dtype} values; "
            f"use {listed(allowed, 8)}, or convert the column"
        )
    return Output(name, source, spec, content, is_default)


def _allowed(content: Content) -> tuple[str, ...]:
    if content.meaning == "time":
        sums = ("sum",) if content.element.startswith("timedelta") else ()
        return ("interval", "modal", "set", "mean", *sums)
    if content.meaning in ("interval", "histogram"):
        numeric = content.element == "float64"
        return ("interval", "histogram", "mean", "sum") if numeric else ("interval",)
    numbered = getattr(content.dtype, "categories", pd.Index([])).dtype.kind in "iuf"
    if content.meaning in ("number", "flag", "nothing") or numbered:
        return (*ARRAY_TYPES, "mean", "sum")
    return ("modal", "set")
