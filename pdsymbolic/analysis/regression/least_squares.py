"""Least squares from the mean products of the variables, of which the last is the target."""

from __future__ import annotations

import numpy as np

from pdsymbolic.table.moments import ratio

#: Standardised predictors with less variance than this along a direction are collinear.
COLLINEAR = 1e-13


def whitening(products: np.ndarray) -> np.ndarray:
    """As columns, the uncorrelated mixtures of unit variance that the variables span."""
    gains = ratio(1.0, np.sqrt(products.diagonal().clip(0)))
    roots, vectors = np.linalg.eigh(products * gains * gains[:, None])
    real = roots > COLLINEAR * roots.max(initial=0)
    return gains[:, None] * vectors[:, real] / np.sqrt(roots[real])


def least_squares(products: np.ndarray, positive: bool = False) -> np.ndarray:
    """The slopes. Collinear predictors share theirs, and a constant one gets 0."""
    given = products[:-1, :-1]
    mixtures = whitening(products[:-1, :-1])
    aim = products[-1, :-1] @ mixtures
    if not (positive and aim.any()):
        return mixtures @ aim
    from scipy.optimize import nnls

    gains = ratio(1.0, np.sqrt(given.diagonal()))
    size = np.linalg.norm(aim)
    return (
        nnls(mixtures.T @ given * gains, aim / size, maxiter=30 * len(products))[0] * gains * size
    )


def squared_error(products: np.ndarray, slopes: np.ndarray) -> float:
    """The mean squared residual."""
    residual = np.append(-slopes, 1)
    return max(0.0, float(residual @ products @ residual))


def explained(error: float, total: float) -> float:
    return float(1 - error / total) if total else float(error == 0)
