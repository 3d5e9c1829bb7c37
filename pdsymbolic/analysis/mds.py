"""Classical multidimensional scaling of a dissimilarity matrix."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import require_rows
from pdsymbolic.analysis.maps import Map
from pdsymbolic.dissimilarity import Matrix
from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.dissimilarity.properties import gram
from pdsymbolic.maths import eigen
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import LANES, fma, load, load_one, splat, store, total_of
from pdsymbolic.runtime.threads import run_tasks, using_threads
from pdsymbolic.table.moments import ratio

_WORTH_THREADS = 2_000
_BANDS = 8


class MDS(Map):
    """Points whose distances come close to some dissimilarities. See `DissimilarityMatrix.mds`.

    Attributes
    ----------
    scores : DataFrame
        Each row's place on the axes `MDS1`, `MDS2` and so on.
    eigenvalues : Series
        Each axis's sum of squared scores. An axis with no positive eigenvalue has zeros.
    explained : Series
        Each axis's squared distances as a share of the squared dissimilarities. If the matrix is
        not Euclidean, a map can stretch them, and the shares can add up to more than 1.

    Examples
    --------
    >>> fit = pds.DissimilarityMatrix([1.0, 5.0, 4.0], index=["a", "b", "c"]).mds(1)
    >>> fit.scores.round(6)
       MDS1
    a  -2.0
    b  -1.0
    c   3.0
    """

    def __init__(self, matrix: Matrix, n_components: int = 2, *, n_jobs: int | None = None) -> None:
        require_rows(matrix)
        with using_threads(n_jobs):
            self._fit(matrix, n_components)

    def _fit(self, matrix: Matrix, n_components: int) -> None:
        size = len(matrix)
        values = matrix.condensed()
        count = check_count("n_components", n_components, size, "the number of rows")
        largest = float(values.max(initial=0))
        unit = math.ldexp(1.0, max(math.frexp(largest)[1] - 1, -1000))
        if eigen.worth_iterating(size, count):
            trace = _squares_times(values, 1 / unit, np.ones(size)).sum() / (2 * size)

            def times(vector: np.ndarray) -> np.ndarray:
                result = _squares_times(values, 1 / unit, vector - vector.mean())
                return (result.mean() - result) / 2

            roots, vectors = eigen.leading_by_products(times, size, count, trace)
        else:
            products = gram(matrix.square().astype(np.float64, copy=False) / unit)
            trace = products.trace()
            (roots, vectors) = eigen.leading(products, count)
        if float(roots[0]) * unit * unit == math.inf:
            raise ValueError(
                "the squared dissimilarities are more than a float can hold; normalize them"
            )
        axes = pd.Index([f"MDS{axis + 1}" for axis in range(count)])
        self.eigenvalues = pd.Series(roots * unit * unit, axes, name="eigenvalue")
        self.explained = pd.Series(ratio(roots, trace), axes, name="explained")
        self.scores = pd.DataFrame(vectors * (np.sqrt(roots) * unit), matrix.index, axes)
        self._measures = matrix.measures

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = "\n".join([f"MDS of {len(self.scores):,} rows", *by_measure(self._measures)])
        stretched = self.explained.sum() > 1 + 1e-6
        footer = "The matrix is not Euclidean, and the map stretches it." if stretched else ""
        return heading, pd.concat([self.eigenvalues, self.explained], axis=1), footer


def _squares_times(values: np.ndarray, gain: float, vector: np.ndarray) -> np.ndarray:
    """The matrix of squared dissimilarities times a vector, from the condensed form as it is."""
    size = len(vector)
    values = np.ascontiguousarray(values)
    bands = _BANDS if size > _WORTH_THREADS else 1
    cuts = (size * (1 - np.sqrt(np.linspace(1, 0, bands + 1)))).astype(int)  # equal areas
    sums = np.zeros((bands, size))
    run_tasks(
        lambda b: _add_rows(cuts[b], cuts[b + 1], values, gain, vector, sums[b]), range(bands)
    )
    return sums.sum(axis=0)


@kernel
def _add_rows(
    start: int, stop: int, values: np.ndarray, gain: float, vector: np.ndarray, out: np.ndarray
) -> None:
    size = len(vector)
    for row in range(start, stop):
        first = row_start(row, size)
        later = row + 1
        factor = splat(vector[row])
        totals = splat(0.0)
        rest = 0.0
        while later + LANES <= size:
            scaled = load(values, first + later) * gain
            squares = scaled * scaled
            totals = fma(squares, load(vector, later), totals)
            store(out, later, fma(squares, factor, load(out, later)))
            later += LANES
        for other in range(later, size):
            square = (load_one(values, first + other) * gain) ** 2
            rest += square * vector[other]
            out[other] += square * vector[row]
        out[row] += total_of(totals) + rest
