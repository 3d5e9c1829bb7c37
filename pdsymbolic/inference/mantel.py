"""Mantel's test: do two matrices agree on which rows are far apart?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Matrix
from pdsymbolic.dissimilarity.condensed import to_square
from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.inference.permutations import Permutations, outwards, p_values
from pdsymbolic.inference.sizes import noise_bands
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.errors import choose, listed
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import load_one
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.moments import ratio

_PAIRS_PER_CALL = 1 << 24
_TAILS: dict[str, Any] = {"greater": np.positive, "less": np.negative, "two_sided": np.abs}


@dataclass(frozen=True, repr=False)
class MantelTest(Panel):
    """The correlation between two matrices, and whether it is more than chance.

    Attributes
    ----------
    statistic : float
        The correlation over all pairs of rows, apart from what their counts account for.
    p_value : float
    size : int
        The number of rows that both matrices have.
    method, alternative, permutations
        As they were given.

    Examples
    --------
    >>> D = pd.DataFrame({"x": [0, 1, 3, 7, 15, 31, 63, 127]}).sym.dissimilarity()
    >>> result = D.mantel(D.to_frame() ** 2, "spearman")
    >>> round(result.statistic, 6), result.p_value
    (1.0, 0.001)
    """

    statistic: float
    p_value: float
    size: int
    method: str
    alternative: str
    permutations: int
    _notes: list[str]

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        return (
            f"Mantel test of {self.size:,} rows ({self.permutations:,} permutations, "
            f"alternative: {self.alternative})",
            pd.DataFrame({"statistic": self.statistic, "p_value": self.p_value}, [self.method]),
            "\n".join(self._notes),
        )


def mantel(
    first: Matrix,
    second: Matrix,
    method: str,
    alternative: str,
    permutations: int,
    match_sizes: bool,
    random_state: Any,
) -> MantelTest:
    """See `DissimilarityMatrix.mantel`."""
    method = choose("method", method, ("pearson", "spearman"))
    alternative = choose("alternative", alternative, _TAILS)
    rows = len(first) + len(second)
    first, second = _matched(first, second)
    size = len(first)
    notes = [f"Left out {rows - 2 * size:,} row(s) that one matrix lacks."] * (rows > 2 * size)
    values = _standardized(first, method)
    others = _standardized(second, method)
    noise = np.zeros(size)
    if match_sizes:  # it is enough that the rows of one matrix can be exchanged
        noise = max(first._noise_levels(), second._noise_levels(), key=np.ptp)
    if (bands := noise_bands(noise)).any():
        plain = f"match_sizes=False tests the plain correlation of {values @ others:.3g}"
        notes.append(f"What the rows' counts account for is taken out; {plain}.")
        values = _within_bands(values, bands)
        others = _within_bands(others, bands)
    square = to_square(read_only(others), size)
    del others
    order = outwards(np.einsum("ij,ij->i", square, square), first._label_order())
    orders = Permutations(permutations, order, bands, np.random.default_rng(random_state))
    runs = spans(size, 1 + _PAIRS_PER_CALL // size)

    def correlations(some: list[np.ndarray]) -> np.ndarray:
        return np.array([sum(_product(*run, values, square, o) for run in runs) for o in some])

    found = orders.apply(correlations).clip(-1, 1)
    p_value = float(p_values(_TAILS[alternative](found)))
    return MantelTest(float(found[0]), p_value, size, method, alternative, orders.count, notes)


def _matched(first: Matrix, second: Matrix) -> tuple[Matrix, Matrix]:
    """The rows that both have, in the order of the first."""
    if min(len(first), len(second)) < 3:
        raise ValueError("a matrix has fewer than three rows, and so no correlation; add rows")
    labels = f"{listed(first.index, 3)} and {listed(second.index, 3)}"
    if not first.index.equals(second.index):
        if not (first.index.is_unique and second.index.is_unique):
            raise ValueError("row labels repeat; give both matrices the same labels in one order")
        places = second.index.to_flat_index().get_indexer(first.index.to_flat_index())
        first = first if (places >= 0).all() else first._take(np.flatnonzero(places >= 0))
        second = second._take(places[places >= 0])
    if len(first) < 3:
        raise ValueError(
            f"the matrices share fewer than three rows: their labels are {labels}; label them alike"
        )
    return first, second


def _standardized(matrix: Matrix, method: str) -> np.ndarray:
    """The values, or their ranks, with mean 0 and length 1."""
    values = matrix.condensed()
    if not np.ptp(values):
        raise ValueError(
            "all values of one matrix are equal, so it has no correlation; "
            "build it from columns in which rows differ"
        )
    if method == "spearman":
        values = pd.Series(values, copy=False).rank().to_numpy()
    values = np.divide(values, values.max(), dtype=np.float64)
    values -= values.mean()
    values /= np.linalg.norm(values)
    return values


def _within_bands(values: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Each value less the mean of the pairs from the same two bands, with length 1 in all."""
    from scipy.spatial.distance import squareform

    square = to_square(read_only(values), len(bands))
    sizes = np.bincount(bands)
    members = np.eye(len(sizes))[bands]
    means = ratio(members.T @ square @ members, np.outer(sizes, sizes) - np.diag(sizes))
    for band, line in enumerate(means):
        square[bands == band] -= line[bands]
    values = squareform(square, checks=False)
    length = np.linalg.norm(values)
    return values / length if length > 1e-9 else np.zeros(len(values))


@kernel
def _product(
    start: int, stop: int, values: np.ndarray, square: np.ndarray, order: np.ndarray
) -> float:
    """Over some rows' pairs with later ones: each value times that of the pair put in its place."""
    size, a, b, c, d = len(order), 0.0, 0.0, 0.0, 0.0  # four sums do not wait for each other
    for row in range(start, stop):
        base = row_start(row, size)
        line = square[order[row]]
        j = row + 1
        while j + 4 <= size:
            a += load_one(values, base + j) * load_one(line, load_one(order, j))
            b += load_one(values, base + j + 1) * load_one(line, load_one(order, j + 1))
            c += load_one(values, base + j + 2) * load_one(line, load_one(order, j + 2))
            d += load_one(values, base + j + 3) * load_one(line, load_one(order, j + 3))
            j += 4
        for rest in range(j, size):
            a += values[base + rest] * line[order[rest]]
    return a + b + c + d
