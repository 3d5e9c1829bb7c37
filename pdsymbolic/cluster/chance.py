"""Whether rows differ more than random samples of one population would.

Each column of counted histograms or shares gets Pearson's test of homogeneity, on effective counts.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import listed
from pdsymbolic.table import Column, Table
from pdsymbolic.table.sampling import binned_shares, counted_sample, effective_counts

#: The share of tables of mere noise that may pass as real.
_LEVEL = 0.005
#: Few classes see a shift best, and keep the expected counts up.
_NUMERIC_CLASSES, _CATEGORY_CLASSES, _MOST_BINS = 8, 32, 512
#: Kish's count understates the noise where weights go with the values; this allows for it.
_WEIGHTED_NOISE = 1.25
_FEWEST_RECORDS = 1.5


def chance_note(table: Table) -> str:
    """A sentence if no column that can be checked differs between rows; else nothing."""
    p_values = {}
    for column in table.columns:
        if (p_value := homogeneity(column)) is not None:
            if p_value < _LEVEL / len(table.columns):
                return ""
            p_values[column.name] = p_value
    if not p_values:
        return ""
    verdict = "differ no more than chance would make them, given their numbers of records"
    if unchecked := [column.name for column in table.columns if column.name not in p_values]:
        return f"In {listed(p_values)} the rows {verdict}; {listed(unchecked)} cannot be checked."
    return f"The rows {verdict}: these clusters may be noise."


def homogeneity(column: Column) -> float | None:
    """The p-value of all cells being samples of one population; None if they cannot tell."""
    from scipy.special import chdtrc

    if column.kind not in ("histogram", "modal") or (counts := effective_counts(column)) is None:
        return None
    # One record is as far from the pool by chance as it is for a reason.
    several = column.present & (counts >= _FEWEST_RECORDS)
    single = column.present & ~several
    if several.sum() < 2 or counts[several].sum() < single.sum():
        return None
    cells, counts = counted_sample(column, np.where(several, counts, 0))
    shares = _class_shares(cells, counts)
    means = counts @ shares / counts.sum()
    if (classes := len(means)) < 2:
        return 1.0
    statistic = counts @ ((shares - means) ** 2 @ (1 / means))
    if not np.allclose(counts, cells.tally.count):
        statistic /= _WEIGHTED_NOISE
    # Haldane's variance, which small counts and rare classes raise; then Satterthwaite's fit.
    mean = (len(counts) - 1) * (classes - 1)
    excess = (1 / means).sum() - classes**2 - 2 * classes + 2
    scale = 1 + max(excess, 0) * (1 / counts).sum() / (2 * mean)
    return float(chdtrc(mean / scale, statistic / scale))


def _class_shares(cells: Any, counts: np.ndarray) -> np.ndarray:
    """Rows by classes: runs of bins, or of categories by size, with about equal pooled shares."""
    from scipy.sparse import csr_array

    if cells.is_numeric:
        shares = csr_array(binned_shares(cells, counts, _MOST_BINS, _NUMERIC_CLASSES))
    else:
        shares = cells.sparse(cells.shares())
    means = counts @ shares / counts.sum()
    order = np.flatnonzero(means) if cells.is_numeric else np.argsort(-means)[: (means > 0).sum()]
    middles = np.cumsum(means[order]) - means[order] / 2
    most = _NUMERIC_CLASSES if cells.is_numeric else _CATEGORY_CLASSES
    classes = np.unique(np.minimum(middles * most, most - 1).astype(int), return_inverse=True)[1]
    merging = ragged.group_matrix(classes, classes[-1] + 1, np.ones(len(classes)))
    return (shares[:, order] @ merging.T).toarray()
