"""Ridge regressions under several kernels, blended by their held-out errors (Breiman, 1996)."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from pdsymbolic.analysis.prediction.kernels import Gaussian, Laplacian, Linear, Similarity
from pdsymbolic.analysis.prediction.ridge import ExactRidge, Examples, LandmarkRidge, RidgeFit
from pdsymbolic.analysis.prediction.views import Points
from pdsymbolic.runtime.threads import run_tasks

#: A kernel varies by about 1, so a penalty is the ratio of noise to signal that a fit expects.
_LIGHT = 0.1
_MEDIUM = 0.3
_HEAVY = 1.0
#: The members' shares are drawn towards each other with the force of so many rows.
_PRIOR_ROWS = 3
#: A trait's relevance is judged on so many bands of its ranks, which can show a rise and a fall.
_BANDS = 6
_ROUNDING = 1e-15


class Stack:
    """The prediction is a sum over kernels of similarities to landmarks times `coefficients`.

    It learns from the `examples`, or from all `blocks` of rows, on a basis of some `landmarks`.
    Either way it is judged on the examples, each of which stands for `expansions` rows.
    """

    def __init__(
        self,
        examples: Examples,
        expansions: np.ndarray | float = 1.0,
        landmarks: Points | None = None,
        blocks: Iterable[Examples] | None = None,
    ) -> None:
        members = _members(examples, landmarks or examples.points)
        penalties = {kernel: tried for kernels, tried in members for kernel in kernels}
        ridges: dict[Similarity, ExactRidge | LandmarkRidge] = {}
        for kernel in penalties:
            exact = len(kernel.landmarks) == len(examples.weights)
            ridges[kernel] = ExactRidge(kernel) if exact else LandmarkRidge(kernel)
        learners = [ridge for ridge in ridges.values() if isinstance(ridge, LandmarkRidge)]
        for block in blocks or [examples]:
            run_tasks(partial(LandmarkRidge.add, block=block), learners)
        found = run_tasks(lambda k: list(ridges[k].fits(examples, penalties[k])), list(ridges))
        fits = dict(zip(ridges, found, strict=True))
        candidates = [
            {kernel: fits[kernel][place] for kernel in kernels}
            for kernels, tried in members
            for place in range(len(tried))
        ]
        held_out = np.stack([_interleaved(list(each.values())) for each in candidates], axis=-1)
        shares = _blend(held_out, examples.targets, examples.weights * expansions)
        self.held_out = held_out @ shares
        self.coefficients: dict[Similarity, np.ndarray] = {}
        for place in np.flatnonzero(shares):
            for kernel, fit in candidates[place].items():
                part = shares[place] / len(candidates[place]) * fit.coefficients
                self.coefficients[kernel] = self.coefficients.get(kernel, 0.0) + part

    def predict(self, points: Points) -> np.ndarray:
        scores = np.zeros((len(points.values), self.held_out.shape[1]))
        for kernel, coefficients in self.coefficients.items():
            scores += kernel.to_landmarks(kernel.place(points)) @ coefficients
        return scores


def _members(
    examples: Examples, landmarks: Points
) -> list[tuple[list[Similarity], tuple[float, ...]]]:
    """Kernels to average, with the penalties to try. Of `n`, each is judged on every `n`-th row."""
    # Each half of the rows picks the traits for the other, whose errors then stay honest.
    halves = [examples.take(np.arange(first, len(examples.weights), 2)) for first in (1, 0)]
    return [
        ([Gaussian("shapes", landmarks)], (_LIGHT, _HEAVY)),
        ([Gaussian("values", landmarks)], (_LIGHT,)),
        ([Linear("values", landmarks)], (_HEAVY,)),
        ([Laplacian("ranks", landmarks)], (_LIGHT,)),
        ([Laplacian("ranks", landmarks, _relevances(half)) for half in halves], (_MEDIUM,)),
    ]


def _relevances(examples: Examples) -> np.ndarray:
    """For each trait, the share of the outputs' variance between bands of its ranks, squared."""
    ranks = examples.points.ranks
    shares = examples.weights / examples.weights.sum()
    outputs = examples.targets - shares @ examples.targets
    outputs /= np.sqrt(shares @ outputs**2 + _ROUNDING)
    bands = np.floor(_BANDS * (ranks / math.sqrt(12) + 0.5)).clip(0, _BANDS - 1)
    explained = np.zeros(ranks.shape[1])
    for band in range(_BANDS):
        members = (bands == band) * shares[:, None]
        explained += ((outputs.T @ members) ** 2).sum(axis=0) / (members.sum(axis=0) + _ROUNDING)
    return explained**2 + _ROUNDING


def _interleaved(fits: list[RidgeFit]) -> np.ndarray:
    held_out = np.empty_like(fits[0].held_out)
    for first, fit in enumerate(fits):
        held_out[first :: len(fits)] = fit.held_out[first :: len(fits)]
    return held_out


def _blend(held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The candidates' shares, by non-negative least squares."""
    from scipy.optimize import nnls

    count = held_out.shape[-1]
    roots = np.sqrt(weights)[:, None]
    design = (held_out * roots[..., None]).reshape(-1, count)
    wanted = (targets * roots).ravel()
    prior = math.sqrt(_PRIOR_ROWS * (wanted @ wanted) / len(targets)) * (np.eye(count) - 1 / count)
    return nnls(np.vstack([design, prior]), np.append(wanted, np.zeros(count)), maxiter=100)[0]
