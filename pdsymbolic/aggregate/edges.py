"""Fix the edges that depend on a whole column, before any counting."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from pdsymbolic.aggregate.fixed_bins import FixedBins
from pdsymbolic.aggregate.plan import Output, Plan
from pdsymbolic.aggregate.survey import Buckets, Survey

#: Runs a new accumulator over all records and returns it.
Scan = Callable[[Callable[[], Any]], Any]


def with_fixed_edges(plan: Plan, scan: Scan) -> Plan:
    """The plan with explicit, finite edges for all shared bins."""
    pending = [(output.source, bins) for output in plan.outputs if (bins := output.pending_bins)]
    if not pending:
        return plan
    found = scan(partial(Survey, dict.fromkeys(source for source, _ in pending))).finish()
    automatic = dict.fromkeys(source for source, bins in pending if bins.follows_values)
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
    if (bins := output.pending_bins) is None:
        return output
    edges = bins.edges_for(found[output.source])
    return replace(output, spec=FixedBins.of(bins, edges))
