"""Fix the edges that depend on a whole column, before any counting."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from pdsymbolic.aggregate.automatic import automatic_edges
from pdsymbolic.aggregate.plan import Output, Plan
from pdsymbolic.aggregate.survey import Buckets, Survey
from pdsymbolic.arrays.edges import edges_over

#: Runs a new accumulator over all records and returns it.
Scan = Callable[[Callable[[], Any]], Any]


def with_fixed_edges(plan: Plan, scan: Scan) -> Plan:
    """The plan with explicit, finite edges for all shared bins."""
    pending = [output for output in plan.outputs if output.needs_survey]
    if not pending:
        return plan
    found = scan(partial(Survey, dict.fromkeys(output.source for output in pending))).finish()
    automatic = dict.fromkeys(output.source for output in pending if output.spec.bins == "auto")
    while crowded := {name: mask for name in automatic if (mask := found[name].crowded()).any()}:
        within = {name: found[name].select(mask) for name, mask in crowded.items()}
        for name, parts in scan(partial(Survey, within)).finish().items():
            refined = found[name].with_parts(crowded[name], parts)
            if len(refined.low) <= len(found[name].low):
                raise ValueError(
                    f"column {name!r} changed between two readings; give a source that stays the "
                    "same, such as a persisted frame, or give the edges"
                )
            found[name] = refined
    return replace(plan, outputs=tuple(_fixed(output, found) for output in plan.outputs))


def _fixed(output: Output, found: dict[Hashable, Buckets]) -> Output:
    if not output.needs_survey:
        return output
    buckets, bins = found[output.source], output.spec.bins
    if bins == "auto" and len(buckets.low):
        edges = automatic_edges(buckets)
    else:
        span = (buckets.low[0], buckets.high[-1]) if len(buckets.low) else (0.0, 0.0)
        edges = edges_over(1 if bins == "auto" else bins, *span)
    return replace(output, spec=replace(output.spec, bins=tuple(edges.tolist())))
