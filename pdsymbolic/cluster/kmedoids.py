"""k-medoids by FasterPAM (Schubert and Rousseeuw, 2021) on the condensed matrix.

One pass over the rows prices swapping a candidate for every medoid. Here candidates go through it
side by side, in lanes. When the matrix is too large, the search runs on samples, as in CLARA.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.seeding import spread_out
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.dissimilarity import Matrix, Model
from pdsymbolic.dissimilarity.condensed import entry
from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.dissimilarity.matrix import matrix_bytes
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import (
    LANES,
    aligned,
    fma,
    load,
    load_one,
    maximum,
    minimum,
    prefetch,
    store,
)
from pdsymbolic.runtime.memory import fits
from pdsymbolic.runtime.threads import run_tasks, spans

_LARGEST_MATRIX = 2e9  # bytes
_SAMPLE, _SAMPLES = 5_000, 5
_CANDIDATES = 4 * LANES  # a task
_TASKS_PER_SWAP = 4
_PATCH = 32
_LOOKAHEAD = 6
_WORTH_THREADS = 2_000


class KMedoids:
    def __init__(
        self,
        space: Space,
        method: str,
        random_state: Any = 0,
        n_init: int | None = None,
        sample_size: int | None = None,
    ) -> None:
        self._space, self._seed = space, random_state
        needed = 0 if space.frame is None else matrix_bytes(len(space), space.source.dtype)
        if sample_size is None:
            sample_size = len(space) if needed <= _LARGEST_MATRIX and fits(needed) else _SAMPLE
        self._sample_size = check_count("sample_size", sample_size)
        self._matrix = space.matrix() if sample_size >= len(space) else None
        usual = _SAMPLES if self._matrix is None else min(10, max(1, 3_000 // len(space)))
        self._starts = check_count("n_init", usual if n_init is None else n_init)

    @threaded
    def cluster(self, k: int) -> Clustering:
        space, rng = self._space, np.random.default_rng(self._seed)
        k, rows = space.check_k(k), np.arange(len(space))
        if self._matrix is None and space.frame is not None:
            distances_from = partial(space.source.engine().rectangle, count=len(rows))
        else:
            distances_from = partial((self._matrix or space.source).block, columns=rows)
        best: Any = (np.inf, rows[:0], None)
        for _ in range(self._starts):
            if self._matrix is None:
                medoids = self._search_sample(k, best[1], rng)
            else:
                medoids = _Search(self._matrix, space.weights, k, rng).run()
            distances = distances_from(medoids)
            if (loss := distances.min(axis=0) @ space.weights) < best[0]:
                best = loss, medoids, distances.argmin(axis=0)
        loss, medoids, labels = best
        labels[medoids] = np.arange(k)
        labels, order = pd.factorize(labels)
        return MedoidClustering(space, labels, medoids[order], loss)

    def _search_sample(self, k: int, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Search rows drawn by weight, with the best medoids so far among them."""
        space = self._space
        drawn = rng.choice(
            len(space), max(self._sample_size, 10 * k), p=space.weights / space.weights.sum()
        )
        spare = rng.choice(len(space), k, replace=False)
        rows, counts = np.unique(np.concatenate([drawn, best, spare]), return_counts=True)
        matrix = space.take(rows).matrix()
        return rows[_Search(matrix, counts.astype(float), k, rng).run()]


class _Search:
    def __init__(
        self, matrix: Matrix, weights: np.ndarray, k: int, rng: np.random.Generator
    ) -> None:
        self._matrix, self._weights, self._rng = matrix, weights, rng
        self._threads = None if len(weights) > _WORTH_THREADS else 1
        self._rows = np.arange(len(weights))
        self._medoids = spread_out(self._from, weights, k, rng)
        # A last row of infinities stands in for the second medoid when there is only one.
        self._distances = np.vstack([self._from(self._medoids), np.full(len(weights), np.inf)])
        self._owner = np.zeros(len(weights), np.int64)
        self._first, self._second = np.empty((2, len(weights)))
        self._rank(self._rows)

    def _from(self, rows: Any) -> np.ndarray:
        return self._matrix.block(rows, self._rows).astype(np.float64, copy=False)

    def _rank(self, rows: np.ndarray) -> None:
        distances, places = self._distances[:, rows], np.arange(len(rows))
        self._owner[rows] = owners = distances.argmin(axis=0)
        self._first[rows], distances[owners, places] = distances[owners, places], np.inf
        self._second[rows] = distances.min(axis=0)

    def run(self) -> np.ndarray:
        tasks = spans(len(self._rows), _CANDIDATES)
        tasks = [tasks[place] for place in self._rng.permutation(len(tasks))]
        batches = [tasks[slice(*span)] for span in spans(len(tasks), _TASKS_PER_SWAP)]
        turn = unchanged = 0
        while unchanged < len(batches):
            batch = batches[turn % len(batches)]
            changes = np.hstack(run_tasks(self._price, batch, self._threads))
            candidates = np.concatenate([np.arange(*task) for task in batch])
            # The best candidate for each medoid is priced again, as earlier swaps alter the gain.
            tempting = [m for m in np.argsort(changes.min(axis=1)) if changes[m].min() < 0]
            swapped = [self._try(m, candidates[changes[m].argmin()]) for m in tempting]
            turn, unchanged = turn + 1, 0 if any(swapped) else unchanged + 1
        return self._medoids

    def _price(self, task: tuple[int, int]) -> np.ndarray:
        """The change in loss from swapping each medoid for each candidate."""
        changes = aligned((len(self._medoids) + 1, _CANDIDATES))
        state = self._weights, self._owner, self._first, self._second
        _price_swaps(
            *task, self._matrix.condensed(), *state, aligned((_PATCH, _CANDIDATES)), changes
        )
        return (changes[:-1] + changes[-1])[:, : task[1] - task[0]]

    def _try(self, medoid: int, candidate: int) -> bool:
        distances = self._from([candidate])[0]
        others = np.where(self._owner == medoid, self._second, self._first)
        to_beat = self._weights @ self._first * (1 - 1e-12)
        if candidate in self._medoids or self._weights @ np.minimum(distances, others) >= to_beat:
            return False
        touched = np.minimum(self._distances[medoid], distances) <= self._second
        self._medoids[medoid], self._distances[medoid] = candidate, distances
        self._rank(np.flatnonzero(touched))
        return True


@kernel
def _price_swaps(
    start: int,
    stop: int,
    values: np.ndarray,
    weights: np.ndarray,
    owner: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    patch: np.ndarray,
    changes: np.ndarray,
) -> None:
    """The last row of `changes` gets what a candidate gains whichever medoid it replaces."""
    size, shared = len(weights), (len(changes) - 1) * _CANDIDATES
    for top in range(0, size, _PATCH):
        bottom = min(top + _PATCH, size)
        above = bottom <= start and stop - start == _CANDIDATES
        for candidate in range(start, start if above else stop):
            if top >= stop:  # below the diagonal, a candidate's distances lie along its own row
                base, column = row_start(candidate, size) + top, np.uint64(candidate - start)
                for line in range(0, _PATCH, 8):
                    prefetch(values, base + _PATCH + line)
                for k in range(bottom - top):
                    patch[k, column] = load_one(values, base + k)
            else:
                for k in range(bottom - top):
                    patch[k, candidate - start] = entry(values, size, top + k, candidate)
        for row in range(top, bottom):
            near, far = first[row], second[row]
            weight = weights[row]
            slot = owner[row] * _CANDIDATES
            for lane in range(0, _CANDIDATES, LANES):
                if above:
                    for line in range(lane, lane + LANES, 8):
                        prefetch(values, row_start(row + _LOOKAHEAD, size) + start + line)
                    distance = load(values, row_start(row, size) + start + lane)
                else:
                    distance = load(patch, (row - top) * _CANDIDATES + lane)
                gain = minimum(distance - near, 0.0)
                loss = maximum(minimum(distance, far) - near, 0.0)
                store(changes, shared + lane, fma(gain, weight, load(changes, shared + lane)))
                store(changes, slot + lane, fma(loss, weight, load(changes, slot + lane)))


class MedoidClustering(Clustering):
    """Clusters around rows of the frame. The criterion is the weighted sum of distances to them.

    Attributes
    ----------
    medoids : Index
        The label of each cluster's medoid.
    """

    def __init__(self, space: Space, labels: np.ndarray, medoids: np.ndarray, loss: float) -> None:
        super().__init__(space, "kmedoids", labels)
        self._medoids, self._loss, self.medoids = medoids, loss, space.index[medoids]

    def _criterion(self) -> float:
        return self._loss

    def _prototypes(self, model: Model) -> dict[Any, Any]:
        return {name: self._space.frame[name].array.take(self._medoids) for name in model.measures}

    def _distances(self, new: Any) -> np.ndarray:
        if self._space.frame is None:
            return self._space.distances_from(new, self._medoids)(slice(None))
        # The many rows go on the right, where they fill the lanes.
        engine, rows = self._space.source.take(self._medoids).against(new)
        return engine.rectangle(rows, len(new)).T
