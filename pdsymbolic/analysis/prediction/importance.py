"""Permutation importance (Breiman, 2001), on rows that the model has not seen."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pdsymbolic.analysis.prediction.ridge import Examples
from pdsymbolic.analysis.prediction.stack import Stack
from pdsymbolic.runtime.threads import run_tasks

_FOLDS = 4
_SHUFFLES = 3


def shuffling_losses(examples: Examples, offsets: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each column, the rise in the squared error when its cells are shuffled among rows."""
    folds = np.arange(len(examples.weights)) % _FOLDS
    losses = np.zeros(len(offsets["values"]) - 1)
    for fold in range(_FOLDS if len(folds) > _FOLDS else 0):
        losses += _rises(Stack(examples.take(folds != fold)), examples.take(folds == fold), offsets)
    return losses


def _rises(stack: Stack, unseen: Examples, offsets: Mapping[str, np.ndarray]) -> np.ndarray:
    """A kernel's sums have a part for each column, so only that part is computed again."""
    rng = np.random.default_rng(0)
    rows = np.arange(len(unseen.weights))
    orders = [rows, *(rng.permutation(rows) for _ in range(_SHUFFLES))]
    placed = {kernel: kernel.place(unseen.points, np.float32) for kernel in stack.coefficients}
    sums = {kernel: kernel.sums(placed[kernel], kernel.landmarks) for kernel in placed}

    def rise(column: int) -> float:
        scores = np.zeros((len(orders), *unseen.targets.shape))
        for kernel, coefficients in stack.coefficients.items():
            span = slice(*offsets[kernel.view][column : column + 2])
            part = kernel.sums(placed[kernel][:, span], kernel.landmarks[:, span])
            rest = sums[kernel] - part
            for place, order in enumerate(orders):
                scores[place] += kernel.of_sums(rest + part[order]) @ np.float32(coefficients)
        errors = ((scores - unseen.targets) ** 2).sum(axis=-1) @ unseen.weights
        return (errors[1:] - errors[0]).mean()

    return np.array(run_tasks(rise, range(len(offsets["values"]) - 1)))
