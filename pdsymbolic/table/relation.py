"""Whether a column goes with other columns, as a state does and a surname does not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.maths import ragged
from pdsymbolic.maths.samples import at_most
from pdsymbolic.table.columns import Column
from pdsymbolic.table.sampling import effective_counts

#: The share of unrelated columns that may pass as related.
_LEVEL = 0.01
_SAMPLE, _LEADING_CATEGORIES, _STRETCHES = 20_000, 8, 8


def is_related(column: Column, others: Sequence[Column]) -> bool | None:
    """Whether rows that share values are alike in the `others`; None if those do not vary."""
    rows = at_most(_SAMPLE, np.flatnonzero(column.present))
    traits = [trait for other in others for trait in _traits(other.cells[rows])]
    ranks = (pd.Series(trait).rank() for trait in traits)
    varying = [own.fillna(own.mean()).to_numpy() for own in ranks if own.max() > own.min()]
    if not varying:
        return None
    entries = _entries(column.take(rows))
    return min(_p_value(*entries, trait) for trait in varying) * len(varying) < _LEVEL


def _traits(cells: Any) -> Iterator[np.ndarray]:
    if cells.is_numeric:
        cells = cells.as_histograms()
        yield from (cells.cell_mean(), cells.cell_std())
        return
    for code in np.argsort(-np.bincount(cells.codes), kind="stable")[:_LEADING_CATEGORIES]:
        yield cells.cell_mass(cells.categories[code])


def _entries(column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, category and records of each entry. A number's category is its stretch of ranks."""
    cells = column.cells
    if column.is_numeric:
        ranks = cells.numbers()[0].argsort().argsort()
        return np.arange(len(ranks)), ranks * _STRETCHES // len(ranks), np.ones(len(ranks))
    owners, amounts = ragged.row_of(cells.offsets), cells.shares()
    if len(owners) > len(cells) and (counts := effective_counts(column)) is not None:
        amounts = amounts * np.fmax(counts, 1)[owners]
    return owners, cells.codes, amounts


def _p_value(
    owners: np.ndarray, codes: np.ndarray, amounts: np.ndarray, trait: np.ndarray
) -> float:
    """An analysis of variance between categories, in which no row is paired with itself."""
    from scipy.special import chdtrc

    values = trait[owners] - np.average(trait[owners], weights=amounts)
    terms = amounts * values / np.sqrt(np.bincount(codes, amounts)[codes])
    shared = np.bincount(codes) > 1
    sums, squares, fourths = (np.bincount(codes, terms**power)[shared] for power in (1, 2, 4))
    products, variance = (sums**2 - squares).sum(), (squares**2 - fourths).sum()
    if variance <= 0:
        return 1.0
    freedom = shared.sum()
    return float(chdtrc(freedom, max(0, freedom + products * np.sqrt(freedom / variance))))
