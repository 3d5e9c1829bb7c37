"""Split the dissimilarity of paired rows by column, and a Wasserstein column by cause."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.engine import Prepared
from pdsymbolic.dissimilarity.loops.tiles import presence
from pdsymbolic.dissimilarity.measures import Wasserstein
from pdsymbolic.dissimilarity.terms import Term
from pdsymbolic.runtime.lanes import LANES
from pdsymbolic.runtime.threads import spans

_CAUSES = ("position", "size", "shape")


def contribution_table(
    terms: Sequence[Term], q: float, left: pd.Index, right: pd.Index
) -> pd.DataFrame:
    """The rows of `terms` are those of `right` and then those of `left`."""
    pairs = len(left)
    unscaled = np.column_stack([paired_distances(term.prepare(), pairs) for term in terms])
    distances = unscaled * [term.inverse_scale for term in terms]
    weights, shared = np.array([term.weight for term in terms]), ~np.isnan(distances)
    if not shared.any(axis=1).all():
        k = int(np.argmin(shared.any(axis=1)))
        raise ValueError(
            f"rows {left[k]!r} and {right[k]!r} have no column in common that is not missing; "
            "fill those cells first"
        )
    parts = np.nan_to_num(distances)
    if q == np.inf:
        parts *= np.arange(len(terms)) == parts.argmax(axis=1)[:, None]
    else:
        parts = weights * parts**q * (weights.sum() / (shared @ weights))[:, None]
    totals = parts.sum(axis=1, keepdims=True)
    table = {
        "distance": distances,
        "contribution": parts,
        "share": parts / np.where(totals, totals, 1),
    }
    splittable = [k for k, term in enumerate(terms) if _is_splittable(term)]
    if splittable:
        causes = np.full((len(_CAUSES), *parts.shape), np.nan)
        for k in splittable:
            causes[:, :, k] = _cause_shares(terms[k], unscaled[:, k]) * parts[:, k]
        table.update(zip(_CAUSES, causes, strict=True))
    names = pd.Index([term.column.name for term in terms], tupleize_cols=False)
    levels = [side.to_flat_index().repeat(len(terms)) for side in (left, right)]
    levels.append(names.take(np.tile(np.arange(len(terms)), pairs)))
    index = pd.MultiIndex.from_arrays(levels, names=["a", "b", "column"])
    return pd.DataFrame({name: values.ravel() for name, values in table.items()}, index)


def paired_distances(term: Prepared, pairs: int) -> np.ndarray:
    """The dissimilarity of row `k` and row `pairs + k`; NaN if either cell is missing."""
    comparison, present = term.comparison, presence(term.present)
    values = np.empty(pairs)
    for start, stop in spans(pairs, 2 * LANES):
        rows = pairs + np.arange(start, stop)
        values[start:stop] = comparison.values(present, rows, start, stop).diagonal()
    values = (np.sqrt(values) if comparison.squared else values) * comparison.unit
    return np.where(term.present[:pairs] & term.present[pairs:], values, np.nan)


def _is_splittable(term: Term) -> bool:
    return isinstance(term.measure, Wasserstein) and term.measure.p == 2 and term.column.is_numeric


def _cause_shares(term: Term, distances: np.ndarray) -> np.ndarray:
    """The shares of the squared distance that the means, the spreads and the rest make."""
    moments = term.column.histograms().cell_shapes()[:2]
    gaps = (moments[:, : len(distances)] - moments[:, len(distances) :]) * term.column.unit
    shares = np.nan_to_num(gaps / np.where(distances > 0, distances, np.inf)) ** 2
    rest = 1 - shares.sum(axis=0)
    return np.vstack([shares, np.where(rest > 1e-14, rest, 0)])
