"""The table of clustering methods, and the three calls that users make."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.cluster.agglomerative import LINKAGES, AgglomerativeTree
from pdsymbolic.cluster.fuzzy import Fuzzy
from pdsymbolic.cluster.kmeans import KMeans
from pdsymbolic.cluster.kmedoids import KMedoids
from pdsymbolic.cluster.monothetic import MonotheticTree
from pdsymbolic.cluster.polythetic import PolytheticTree
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.tree import GEOMETRIC, Tree
from pdsymbolic.cluster.validity import INDEXES, sampled_sums
from pdsymbolic.runtime.errors import choose, listed
from pdsymbolic.runtime.threads import using_threads

Seed: TypeAlias = int | np.random.Generator | None


class Method(NamedTuple):
    """`make(space, name, **options)` does the work that every k shares, and has `cluster(k)`."""

    make: Any
    measure: str
    options: tuple[str, ...] = ()


_DYNAMIC = ("random_state", "n_init", "init", "max_iter", "tol", "adaptive")

TREES = {
    **{
        name: Method(AgglomerativeTree, "wasserstein" if name in GEOMETRIC else "gowda_diday")
        for name in LINKAGES
    },
    "flexible": Method(AgglomerativeTree, "gowda_diday", ("beta",)),
    "monothetic": Method(MonotheticTree, "wasserstein"),
    "polythetic": Method(PolytheticTree, "gowda_diday"),
}
METHODS = {
    **TREES,
    "kmedoids": Method(KMedoids, "gowda_diday", ("random_state", "n_init", "sample_size")),
    "kmeans": Method(KMeans, "wasserstein", _DYNAMIC),
    "fuzzy": Method(Fuzzy, "wasserstein", (*_DYNAMIC, "fuzziness")),
}

_USUAL_KS = range(2, 11)


def _prepare(data: Any, method: str, among: dict[str, Method], options: dict[str, Any]) -> Any:
    spelt = method.replace("-", "") if isinstance(method, str) else method  # as in "k-means"
    name = choose("method", spelt, among)
    make, measure, own = among[name]
    seed, taken = options.pop("random_state", 0), {}
    for option in list(options):
        owners = [other for other in METHODS if option in METHODS[other].options]
        if owners and (value := options.pop(option)) is not None:
            if option not in own:
                raise TypeError(
                    f"{option}= does not apply to {name}; it goes with {listed(owners)}"
                )
            taken[option] = value
    if "random_state" in own:
        taken["random_state"] = seed
    with using_threads(n_jobs := options.pop("n_jobs", None)):
        return make(Space.of(data, measure, n_jobs, **options), name, **taken)


def hierarchy(data: Any, method: str = "average", **options: Any) -> Tree:
    """See `DataFrame.sym.hierarchy`."""
    return _prepare(data, method, TREES, options)


def cluster(data: Any, k: int | None = None, method: str = "average", **options: Any) -> Clustering:
    """See `DataFrame.sym.cluster`."""
    prepared = _prepare(data, method, METHODS, options)
    if k is not None:
        return prepared.cluster(k)
    fits = [prepared.cluster(k) for k in _usual_ks(prepared._space)]
    table = _judge(prepared._space, fits)
    best = fits[table["silhouette"].argmax()]
    best.choice = table
    return best


def choose_k(
    data: Any, ks: Iterable[int] | None = None, method: str = "average", **options: Any
) -> pd.DataFrame:
    """See `DataFrame.sym.choose_k`."""
    if ks is not None and not (isinstance(ks, Iterable) and (ks := list(ks))):
        raise ValueError("give the numbers of clusters to try, such as range(2, 11)")
    prepared = _prepare(data, method, METHODS, options)
    return _judge(prepared._space, [prepared.cluster(k) for k in ks or _usual_ks(prepared._space)])


def _usual_ks(space: Space) -> list[int]:
    most = min(space.distinct_rows(_USUAL_KS[-1]), len(space) - 1)
    if most < 2:
        raise ValueError("choosing k takes at least three rows, not all equal; give k")
    return [k for k in _USUAL_KS if k <= most]


def _judge(space: Space, fits: list[Clustering]) -> pd.DataFrame:
    with using_threads(space.n_jobs):
        _, sums = sampled_sums(space, [fit._labels for fit in fits])
    index = pd.Index([fit.k for fit in fits], name="k")
    return pd.DataFrame([own.indexes(len(space)) for own in sums], index, list(INDEXES))
