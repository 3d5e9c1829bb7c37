"""How alike a row is to some landmarks: a function of a sum over the coordinates of one view."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.analysis.prediction.views import Points
from pdsymbolic.runtime.kernels import kernel


class Similarity:
    """A positive definite kernel, whose width follows from the spread of its landmarks."""

    def __init__(self, view: str, landmarks: Points, emphasis: Any = 1.0) -> None:
        self.view = view
        coordinates = getattr(landmarks, view) * emphasis
        self._scales = np.float32(emphasis / (self._spread(coordinates) or 1.0))
        self.landmarks = self.place(landmarks, np.float32)

    def _spread(self, coordinates: np.ndarray) -> float:
        return float(np.sqrt(coordinates.var(axis=0).sum()))

    def place(self, points: Points, dtype: type = np.float64) -> np.ndarray:
        return np.multiply(getattr(points, self.view), self._scales, dtype=dtype)

    def sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For each pair of placed rows, a sum with a term for each coordinate."""
        raise NotImplementedError

    def of_sums(self, sums: np.ndarray) -> np.ndarray:
        """The similarities, which take the place of the sums."""
        return np.exp(sums, out=sums)

    def to_landmarks(self, placed: np.ndarray) -> np.ndarray:
        return self.of_sums(self.sums(placed, self.landmarks.astype(placed.dtype, copy=False)))


class Linear(Similarity):
    """The dot product. It pools weak evidence from many coordinates, and follows trends."""

    def __init__(self, view: str, landmarks: Points) -> None:
        super().__init__(view, landmarks)
        rows, width = self.landmarks.shape
        if 0 < width < rows / 2:  # the axes span the same functions, at less cost
            self.landmarks = np.eye(width, dtype=np.float32)

    def sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left @ right.T

    def of_sums(self, sums: np.ndarray) -> np.ndarray:
        return sums


class Gaussian(Similarity):
    """`exp(-d² / mean d²)` of the Euclidean distance."""

    def sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        sums = left @ right.T
        sums -= np.einsum("ij,ij->i", left, left)[:, None] / 2
        sums -= np.einsum("ij,ij->i", right, right) / 2
        return sums


class Laplacian(Similarity):
    """`exp(-d / mean d)` of the city-block distance. Like a forest, it favours single traits."""

    def _spread(self, coordinates: np.ndarray) -> float:
        """The sum of Gini's mean differences."""
        rows = len(coordinates)
        factors = 2 * (2 * np.arange(rows) + 1 - rows) / rows**2
        return float((factors @ np.sort(coordinates, axis=0)).sum())

    def sums(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(left), len(right)), left.dtype)
        _subtract_gaps(np.ascontiguousarray(left), np.ascontiguousarray(right.T), sums)
        return sums


@kernel
def _subtract_gaps(left: np.ndarray, by_coordinate: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(left)):
        row_sums = sums[row]
        for coordinate in range(len(by_coordinate)):
            value = left[row, coordinate]
            others = by_coordinate[coordinate]
            for other in range(len(others)):
                row_sums[other] -= abs(value - others[other])
