"""Whether the clusters would come out again: the bootstrap Jaccard index (Hennig, 2007)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.connectivity import contracted
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.validity import judged_rows
from pdsymbolic.runtime.threads import run_tasks

_DISSOLVED, _RECOVERED = 0.5, 0.75
#: Up to this many rows, resamples share one matrix and run side by side.
_FEW_ROWS = 6_000


def bootstrap_jaccard(
    space: Space, labels: np.ndarray, resamples: int, size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """By cluster, over resamples of about `size` rows at most."""
    pool = _part(space, rows := judged_rows(space, [labels], size))
    k, labels, few = int(labels.max()) + 1, labels[rows], len(rows) <= _FEW_ROWS
    if few and pool.frame is not None and pool.recipe.needs_pairs:
        pool = replace(pool, source=pool.matrix(), frame=None)

    def score(rng: np.random.Generator) -> np.ndarray:
        drawn = np.unique(rng.integers(len(pool), size=len(pool)))
        part = _part(pool, drawn)
        if part.distinct_rows(k) < k:
            return np.full(k, np.nan)
        return best_jaccards(labels[drawn], _labels_again(part, k, rng), k)

    generators = list(map(np.random.default_rng, rng.integers(1 << 62, size=resamples)))
    scores = pd.DataFrame(run_tasks(score, generators, None if few else 1, None, "resampling"))
    return pd.DataFrame(
        {
            "jaccard": scores.mean(),
            "dissolved": (scores <= _DISSOLVED).sum() / scores.count(),
            "recovered": (scores > _RECOVERED).sum() / scores.count(),
        }
    )


def _part(space: Space, rows: np.ndarray) -> Space:
    """Some rows. Their map keeps its shape, where dropping links would tear it into islands."""
    recipe = space.recipe
    if (links := recipe.options.get("links")) is not None:
        options = {**recipe.options, "links": contracted(links, len(space), rows)}
        recipe = recipe._replace(options=options)
    part = replace(space.take(rows), recipe=recipe, n_jobs=None)
    if part.frame is None:
        return part
    return replace(part, source=replace(part.source, progress=False))


def _labels_again(space: Space, k: int, rng: np.random.Generator) -> np.ndarray:
    if k == 1:
        return np.zeros(len(space), np.int64)
    make, method, options, _ = space.recipe
    seed = {"random_state": rng} if "random_state" in options else {}
    prepared: Any = make(space, method, **{**options, **seed})
    # A tree gives its labels even where its questions run out.
    return prepared._labels(k) if hasattr(prepared, "cut") else prepared.cluster(k)._labels


def best_jaccards(before: np.ndarray, after: np.ndarray, k: int) -> np.ndarray:
    """Each earlier cluster's highest index with a later one; NaN if it has no rows."""
    pairs, shared = np.unique(before.astype(np.int64) * k + after, return_counts=True)
    old, new = np.divmod(pairs, k)
    best = np.full(k, np.nan)
    np.fmax.at(best, old, shared / (np.bincount(before)[old] + np.bincount(after)[new] - shared))
    return best
