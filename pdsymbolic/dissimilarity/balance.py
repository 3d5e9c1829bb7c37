"""Give a column that was named beside distributions a fair say, under smooth Hellinger.

Two different plain values do not overlap at all, where the distributions of real groups mostly do.
Left as it is, one column of regions would outweigh all the histograms, whatever it means.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import compress

import numpy as np

from pdsymbolic.dissimilarity.measures import SmoothHellinger
from pdsymbolic.dissimilarity.terms import Term
from pdsymbolic.stats.samples import row_sample
from pdsymbolic.stats.smooth import PlaceBasis
from pdsymbolic.table.roles import is_distribution

_SAMPLE = 2_000
#: Such a column gets at most this share of the variance of all the distributions together. It then
#: tips the clusters where it agrees with them, and cannot make clusters of its own.
_FAIR_SHARE = 0.05


def balanced(terms: list[Term], supervised: bool) -> list[Term]:
    """With the other columns scaled down beside the distributions, and their numbers straightened.

    Where a target tells which columns matter, they only vary no more than the average distribution.
    """
    if len(terms) == 1 or not all(isinstance(term.measure, SmoothHellinger) for term in terms):
        return terms
    distributions = [is_distribution(term.column) for term in terms]
    if all(distributions):
        return terms
    variances = [variance_of(term) for term in compress(terms, distributions)]
    if not any(variances):
        return terms
    most = sum(variances) * (1 / len(variances) if supervised else _FAIR_SHARE)

    def scaled(term: Term) -> Term:
        if term.column.is_numeric and not supervised:
            term = replace(term, constants=PlaceBasis(term.column))
        return replace(term, scale=math.sqrt(max(1.0, variance_of(term) / most)))

    return [term if kept else scaled(term) for term, kept in zip(terms, distributions, strict=True)]


def variance_of(term: Term) -> float:
    """Before scaling, in a sample of the present cells."""
    rows = row_sample([term.column.cells], _SAMPLE, np.flatnonzero(term.column.present))
    return term.constants.variance(term.column.take(rows), np.ones(len(rows)), 1.0)
