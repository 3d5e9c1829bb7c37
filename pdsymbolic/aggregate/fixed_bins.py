"""Shared bins whose edges have been fixed, and what they remember of the spec they came from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdsymbolic.aggregate.records import Content
from pdsymbolic.aggregate.specs import SharedBins
from pdsymbolic.aggregate.states.base import State
from pdsymbolic.aggregate.states.bins import BinCounts


@dataclass(frozen=True)
class FixedBins(SharedBins):
    """`bottom` and `top` are the finite outer edges that the user set, if any.

    Values may lie on that top, unlike on one that we choose. Cells keep their range only on edges
    that began as automatic ones.
    """

    bottom: float | None = None
    top: float | None = None
    keeps_range: bool = False

    @classmethod
    def of(cls, spec: SharedBins, edges: np.ndarray) -> FixedBins:
        given = isinstance(spec.bins, tuple)
        outside = spec.outside if given and spec.outside != "extend" else "raise"
        bottom, top = given_ends(spec)
        if isinstance(spec.bins, int):
            top = float(edges[-1])
        keeps_range = spec.keeps_range if isinstance(spec, FixedBins) else spec.bins == "auto"
        return FixedBins(spec.kind, tuple(edges.tolist()), outside, bottom, top, keeps_range)

    def new_state(self, content: Content) -> State:
        return BinCounts(self.edges, self.outside, self.keeps_range)


def given_ends(spec: SharedBins) -> tuple[float | None, float | None]:
    """The first and the last edge that the user set; None for an open end."""
    if isinstance(spec, FixedBins):
        return spec.bottom, spec.top
    if not isinstance(spec.bins, tuple):
        return None, None
    bottom = spec.bins[0]
    top = spec.bins[-1]
    return (bottom if bottom > -np.inf else None), (top if top < np.inf else None)
