"""Weighted kernel ridge regression, with exact predictions for rows left out one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdsymbolic.analysis.prediction.kernels import Similarity
from pdsymbolic.analysis.prediction.views import Points

#: However heavy a row is, its ridge must stay well above single precision's rounding.
_LEAST_RIDGE = 5e-3
#: Keeps the landmarks' matrix positive definite where some of them coincide.
_JITTER = 1e-4


class Examples(NamedTuple):
    """Rows to learn from. `targets` is rows by centred outputs, and `weights` average about 1."""

    points: Points
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Examples:
        return Examples(self.points.take(rows), self.targets[rows], self.weights[rows])


class RidgeFit(NamedTuple):
    """Landmarks by outputs, and examples by outputs."""

    coefficients: np.ndarray
    held_out: np.ndarray


class ExactRidge:
    """The examples are the landmarks. See Rasmussen and Williams (2006), equation 5.12."""

    def __init__(self, kernel: Similarity) -> None:
        self._kernel = kernel

    def fits(self, examples: Examples, penalties: tuple[float, ...]) -> Iterator[RidgeFit]:
        similarities = self._kernel.to_landmarks(self._kernel.landmarks)
        for penalty in penalties:
            system = similarities.copy()
            system[np.diag_indices_from(system)] += (penalty / examples.weights).clip(_LEAST_RIDGE)
            root = _inverse_root(system)
            coefficients = root.T @ (root @ examples.targets.astype(root.dtype))
            residuals = coefficients / np.einsum("ij,ij->j", root, root)[:, None]
            yield RidgeFit(coefficients, examples.targets - residuals)


class LandmarkRidge:
    """Nyström's approximation. It learns from blocks of rows, among which are the examples."""

    def __init__(self, kernel: Similarity) -> None:
        self._kernel = kernel
        self._norms = kernel.to_landmarks(kernel.landmarks.astype(np.float64))
        self._norms[np.diag_indices_from(self._norms)] += _JITTER
        self._gram = np.zeros_like(self._norms)
        self._moments = np.zeros((len(self._norms), 1))

    def add(self, block: Examples) -> None:
        roots = np.sqrt(block.weights)[:, None]
        similarities = self._kernel.to_landmarks(self._kernel.place(block.points))
        similarities *= roots
        self._gram += similarities.T @ similarities
        self._moments = self._moments + similarities.T @ (roots * block.targets)

    def fits(self, examples: Examples, penalties: tuple[float, ...]) -> Iterator[RidgeFit]:
        similarities = self._kernel.to_landmarks(self._kernel.place(examples.points))
        for penalty in penalties:
            root = _inverse_root(self._gram + penalty * self._norms)
            coefficients = root.T @ (root @ self._moments)
            whitened = similarities @ root.T
            leverages = examples.weights * np.einsum("ij,ij->i", whitened, whitened)
            residuals = (examples.targets - similarities @ coefficients) / (1 - leverages)[:, None]
            yield RidgeFit(coefficients, examples.targets - residuals)


def _inverse_root(system: np.ndarray) -> np.ndarray:
    """The inverse of the Cholesky factor of a symmetric matrix, which is overwritten."""
    from scipy.linalg import cholesky, get_lapack_funcs

    factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    (invert,) = get_lapack_funcs(["trtri"], [factor])
    return invert(factor, lower=True, overwrite_c=True)[0]
