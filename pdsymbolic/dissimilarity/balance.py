"""Keep plain columns from drowning the distributions beside them, under smooth Hellinger.

Two different plain values do not overlap at all, where the distributions of real groups mostly do.
Left as they are, one column of regions would outweigh all the histograms.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pdsymbolic.dissimilarity.measures import SmoothHellinger
from pdsymbolic.dissimilarity.terms import Term
from pdsymbolic.stats.samples import row_sample

_SAMPLE = 2_000
#: Labels part rows perfectly whatever they mean, so a column of them gets no more than this share
#: of the variance of all columns of cells.
_LABEL_SHARE = 0.08


def balanced(terms: list[Term]) -> list[Term]:
    """With each plain column scaled down to vary no more than the average column of cells."""
    if not all(isinstance(term.measure, SmoothHellinger) for term in terms):
        return terms
    if len({term.column.plain for term in terms}) == 1:
        return terms
    variances = np.array([variance_of(term) for term in terms])
    of_cells = variances[[not term.column.plain for term in terms]]
    if not (of_cells := of_cells[of_cells > 0]).size:
        return terms

    def scaled(term: Term, variance: float) -> Term:
        most = of_cells.mean()
        if not term.column.is_numeric or term.column.levels is not None:
            most = min(most, _LABEL_SHARE * of_cells.sum())
        wanted = term.column.plain and variance > most
        return replace(term, scale=math.sqrt(variance / most)) if wanted else term

    return list(map(scaled, terms, variances))


def variance_of(term: Term) -> float:
    rows = row_sample([term.column.cells], _SAMPLE)
    return term.constants.variance(term.column.take(rows), np.ones(len(rows)), 1.0)
