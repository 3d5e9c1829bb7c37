"""The leading eigenvalues and eigenvectors of a symmetric matrix."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.runtime.threads import using_threads

#: An eigenvalue this small, beside the largest, is rounding.
_NOISE = 1e-14


def worth_iterating(size: int, count: int) -> bool:
    return size > 200 and count < size // 20


def leading(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues, falling, with their vectors as columns."""
    if worth_iterating(len(matrix), count):
        return leading_by_products(matrix.__matmul__, len(matrix), count, matrix.trace())
    values, vectors = np.linalg.eigh(matrix)
    return _tidy(values[-count:], vectors[:, -count:])


def leading_by_products(
    times: Callable[[np.ndarray], np.ndarray], size: int, count: int, trace: float
) -> tuple[np.ndarray, np.ndarray]:
    """`leading` by Lanczos iteration, for a matrix known by its product with a vector."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    if not trace > 0:
        return np.zeros(count), np.zeros((size, count))
    # The solver's tolerance is relative, so without the shift it never settles on a zero.
    shifted = LinearOperator((size, size), lambda x: times(x) / trace + x, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    with using_threads(None):  # the import may just have brought a second BLAS
        values, vectors = eigsh(shifted, count, which="LA", v0=start, tol=1e-14)
    values = np.where(values - 1 > _NOISE, values - 1, 0)
    return _tidy(values * trace, vectors)


def _tidy(values: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An axis with no variance has no direction: it gets zeros, not an arbitrary vector."""
    order = np.argsort(-values, kind="stable")
    real = values[order] > _NOISE * max(values.max(), 0)
    return np.where(real, values[order], 0.0), oriented(vectors[:, order] * real)


def oriented(vectors: np.ndarray) -> np.ndarray:
    """Each column with its largest entry positive; of entries that tie, the first."""
    sizes = abs(vectors)
    largest = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
    return vectors * np.sign(vectors[largest, np.arange(len(largest))]) + 0.0


def principal_directions(rows: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal columns that span, or very nearly, the `count` leading axes of centred rows.

    Axes with no variance are left out, but for one of zeros if there is no other.
    """
    if not rows.any():
        return np.zeros((rows.shape[1], 1))
    if min(rows.shape) <= 3 * count:
        values, axes = np.linalg.svd(rows, full_matrices=False)[1:]
        return axes[:count][values[:count] > 1e-6 * values[0]].T
    # A few rounds of subspace iteration, in single precision, cost far less than the covariance.
    single = (rows / abs(rows).max()).astype(np.float32)
    span = np.random.default_rng(0).standard_normal((rows.shape[1], count + 16))
    for _ in range(3):
        span = np.linalg.qr((single.T @ (single @ span.astype(np.float32))).astype(np.float64))[0]
    images = (single @ span.astype(np.float32)).astype(np.float64)
    values, vectors = leading(images.T @ images, count)
    return span @ vectors[:, values > 1e-10 * values[0]]
