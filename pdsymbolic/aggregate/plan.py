"""Match specs to columns, and give each output the state that builds it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.cutoffs import Cutoffs
from pdsymbolic.aggregate.event_times import Derived, has_gaps
from pdsymbolic.aggregate.like import Sourced, specs_like
from pdsymbolic.aggregate.recipes import size_column
from pdsymbolic.aggregate.records import Content, Records
from pdsymbolic.aggregate.specs import DERIVED_KINDS, NAMED, OwnQuantiles, SharedBins, Spec
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.arrays.dtypes import ARRAY_TYPES
from pdsymbolic.runtime.errors import about_column, check_count, choose, listed, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.plain import meaning_of

Specs = str | Spec | Mapping[Any, str | Spec | tuple[Hashable, str | Spec] | None]

_OF_DATES = ("recency", "tenure", *DERIVED_KINDS)
_OF_VALUES = {"histogram", "interval", "mean", "sum", "min", "max", *_OF_DATES}
_DEFAULTS = {"number": "histogram", "time": "interval", **{kind: kind for kind in ARRAY_TYPES}}


@dataclass(frozen=True)
class Output:
    """A column of the result. Its `source` is a column of the records, or one `Derived` from it."""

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
    def needs_whole_groups(self) -> bool:
        """Whether all the records of a group must come in one batch."""
        return has_gaps([self.source]) or (isinstance(self.spec, OwnQuantiles) and not self.pools)

    @property
    def pending_bins(self) -> SharedBins | None:
        """Its spec, if that has edges which wait for a survey of the column."""
        spec = self.spec
        return (
            spec if isinstance(spec, SharedBins) and spec.needs_survey and not self.pools else None
        )

    def new_state(self) -> State:
        return (self.spec.new_pooling_state if self.pools else self.spec.new_state)(self.content)


@dataclass(frozen=True)
class Plan:
    outputs: tuple[Output, ...]
    weights: Hashable | None
    size: Hashable | None
    whole_sizes: bool
    min_count: int
    sampling_unit: Hashable | None

    @property
    def sources(self) -> list[Hashable]:
        """What the outputs read, in their order, and then the columns that options name."""
        options = [name for name in (self.weights, self.sampling_unit) if name is not None]
        return [*(output.source for output in self.outputs), *options]

    @property
    def needs_whole_groups(self) -> bool:
        return self.sampling_unit is not None or any(out.needs_whole_groups for out in self.outputs)


@dataclass(frozen=True)
class Request:
    """What the caller asks of the records, wherever they come from."""

    specs: Specs | None = None
    weights: Hashable | None = None
    size: Hashable | None = None
    like: pd.DataFrame | None = None
    min_count: int = 0
    sampling_unit: Hashable | None = None
    cutoffs: Cutoffs | None = None

    def __post_init__(self) -> None:
        if not pd.api.types.is_hashable(self.weights):
            raise TypeError("weights= takes a column's name; add the weights to the frame first")
        if not pd.api.types.is_hashable(self.sampling_unit):
            raise TypeError("sampling_unit= takes one column's name; add that to the frame first")
        if not isinstance(self.specs, str | Spec | Mapping | None):
            given = type(self.specs).__name__
            raise TypeError(f"specs must be a dict of {{column: spec}}; got {given}")
        if not isinstance(self.like, pd.DataFrame | None):
            raise TypeError(f"like= takes a DataFrame; got {type(self.like).__name__}")
        if self.min_count:
            check_count("min_count", self.min_count)

    def require_options(self, columns: Collection[Hashable]) -> None:
        """Refuse an option that names a column which is not there."""
        require_columns({self.weights} - {None}, columns, "weights=")
        require_columns({self.sampling_unit} - {None}, columns, "sampling_unit=")
        require_columns([self.cutoffs.on] if self.cutoffs else [], columns, "on=")

    def _given(self, offered: Sequence[Hashable]) -> Sourced:
        """The source and spec of each output that `specs` asks for; None for a default spec."""
        specs = self.specs
        if specs is None and self.like is not None:
            return {}
        if not isinstance(specs, Mapping):
            options = self.weights, self.sampling_unit, self.cutoffs and self.cutoffs.on
            specs = {name: specs for name in offered if name not in options}
        return {name: _source_and_spec(name, given) for name, given in specs.items()}

    def _sourced(self, offered: Sequence[Hashable]) -> Sourced:
        given = self._given(offered)
        return given if self.like is None else specs_like(self.like, given, offered)

    def uses(self, offered: Sequence[Hashable]) -> dict[Hashable, str | None]:
        """The columns to read, keys aside, and whether as "values", as "labels" or as they are."""
        kinds: dict[Hashable, set[str]] = {}
        for source, spec in self._sourced(offered).values():
            kinds.setdefault(source, set()).update([spec.kind] if spec else [])
        uses = {
            source: "values" if asked & _OF_VALUES else "labels" if asked else None
            for source, asked in kinds.items()
        }
        if self.sampling_unit is not None:
            uses.setdefault(self.sampling_unit, "labels")
        if self.cutoffs:
            uses[self.cutoffs.on] = "values"
        return uses if self.weights is None else {**uses, self.weights: "values"}

    def plan(self, sample: pd.DataFrame, offered: Sequence[Hashable]) -> Plan:
        """Plan the outputs. `sample` shows each column's type; `offered` are the default ones."""
        weights, size = self.weights, self.size
        specs = self._sourced(offered)
        self.require_options(sample.columns)
        numeric = "number", "flag"
        if weights is not None and meaning_of(one_column(sample, weights)) not in numeric:
            raise TypeError(f"weights column {weights!r} is not numeric; convert it first")
        if size is None and self.like is not None:
            size = size_column(self.like)
        if size is not None and (isinstance(size, bool) or size in specs):
            raise ValueError(
                f"size= takes a name that no other output has, such as 'n'; got {size!r}"
            )
        outputs = []
        role = "specs" if self.like is None else "like= or specs"
        for name, (source, spec) in specs.items():
            require_columns([source], sample.columns, role)
            column = one_column(sample, source)
            with about_column(source):
                outputs.append(_output(name, source, spec, column))
                if outputs[-1].pools and self.sampling_unit is not None:
                    raise TypeError(
                        "cells no longer know their records' units; give sampling_unit= when "
                        "they are made, and leave it out when they are pooled"
                    )
        whole_sizes = weights is None or sample[weights].dtype.kind in "iub"
        return Plan(tuple(outputs), weights, size, whole_sizes, self.min_count, self.sampling_unit)


def _source_and_spec(name: Hashable, given: Any) -> tuple[Hashable, Spec | None]:
    source, spec = given if isinstance(given, tuple) and len(given) == 2 else (name, given)
    if isinstance(spec, Spec | None):
        return source, spec
    with about_column(source):
        if callable(spec):
            raise TypeError(f"a spec is one of {listed(NAMED, 20)} or a call like as_histogram()")
        return source, NAMED[choose("spec", spec, NAMED)]


def _output(name: Hashable, source: Hashable, given: Spec | None, column: pd.Series) -> Output:
    content = Content.of(column)
    spec = given or NAMED[_DEFAULTS.get(content.meaning, "modal")]
    if spec.kind not in (allowed := (*_allowed(content), "count", "missing_share")):
        raise TypeError(
            f"{spec.kind!r} does not apply to {column.dtype} values; "
            f"use {listed(allowed, 20)}, or convert the column"
        )
    if spec.kind in DERIVED_KINDS:
        source = Derived(source, spec.kind)
        content = Content.of(source.values(column.iloc[:0], Records.unweighted(np.empty(0), 0)))
    return Output(name, source, spec, content, given is None)


def _allowed(content: Content) -> tuple[str, ...]:
    if content.meaning == "time":
        further = ("sum",) if content.element.startswith("timedelta") else _OF_DATES
        return ("interval", "modal", "set", "mean", "min", "max", *further)
    if content.meaning in ("interval", "histogram"):
        numeric = content.element == "float64"
        return ("interval", "histogram", "mean", "sum") if numeric else ("interval",)
    numbered = getattr(content.dtype, "categories", pd.Index([])).dtype.kind in "iuf"
    if content.meaning in ("number", "flag", "nothing") or numbered:
        return (*ARRAY_TYPES, "mean", "sum", "min", "max")
    return ("modal", "set")
