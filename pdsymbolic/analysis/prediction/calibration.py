"""From the stack's scores to the probabilities of classes."""

from __future__ import annotations

import numpy as np

#: Precisions of the normal priors. Size, and other classes' scores, count only on clear evidence.
_SLOPE_PRIOR = 0.2
_BIAS_PRIOR = 1.0
_REFINEMENT_PRIOR = 10.0


class Calibration:
    """A multinomial logistic regression on held-out scores: matrix scaling (Guo et al., 2017).

    Without evidence, a class's odds follow its own score alone. The slope may also grow or fall
    with a row's size, since the scores of small groups are noisier.
    """

    def __init__(
        self, scores: np.ndarray, sizes: np.ndarray, indicators: np.ndarray, weights: np.ndarray
    ) -> None:
        from scipy.optimize import minimize

        classes = scores.shape[1]
        weights = weights * (weights.sum() / (weights @ weights))  # Kish's effective number of rows
        shares = (weights @ indicators + 0.5) / (weights.sum() + 0.5 * classes)
        self._log_shares = np.log(shares)
        self._deviations = np.sqrt(shares * (1 - shares))
        self._size_range = sizes.min(), sizes.max()
        self._usual_size = sizes.mean()
        scores, sizes = self._inputs(scores, sizes)
        kinds = [_SLOPE_PRIOR, _REFINEMENT_PRIOR, _BIAS_PRIOR, _REFINEMENT_PRIOR]
        priors = np.repeat(kinds, [1, 1, classes, classes**2])
        total = weights.sum()

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            sharpened, evidence, logs = self._forward(parameters, scores, sizes)
            errors = weights[:, None] * (np.exp(logs) - indicators)
            by_pair = sharpened.T @ errors
            by_size = sizes @ np.einsum("ij,ij->i", errors, evidence)
            gradient = np.hstack([by_pair.trace(), by_size, errors.sum(axis=0), by_pair.ravel()])
            value = priors @ parameters**2 / 2 - np.einsum("i,ij,ij->", weights, indicators, logs)
            return value / total, (gradient + priors * parameters) / total

        start = np.zeros(len(priors))
        start[0] = 1.0
        self._parameters = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x

    def probabilities(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.exp(self._forward(self._parameters, *self._inputs(scores, sizes))[-1])

    def _inputs(self, scores: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scores / self._deviations, sizes.clip(*self._size_range) - self._usual_size

    def _forward(
        self, parameters: np.ndarray, scores: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores allowing for size, their part in the log odds, and the log probabilities."""
        classes = scores.shape[1]
        slope, by_size, biases, cross = np.split(parameters, [1, 2, 2 + classes])
        sharpened = scores * np.exp(by_size * sizes)[:, None]
        evidence = slope * sharpened + sharpened @ cross.reshape(classes, classes)
        logs = evidence + (biases + self._log_shares)
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return sharpened, evidence, logs
