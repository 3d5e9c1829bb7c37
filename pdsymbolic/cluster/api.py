"""The table of clustering methods, and the three calls that users make."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.cluster.agglomerative import LINKAGES, AgglomerativeTree
from pdsymbolic.cluster.automatic import MOST_CHOSEN, Automatic
from pdsymbolic.cluster.connectivity import read_links
from pdsymbolic.cluster.contiguous import ContiguousTree
from pdsymbolic.cluster.fuzzy import Fuzzy
from pdsymbolic.cluster.kmeans import KMeans
from pdsymbolic.cluster.kmedoids import KMedoids
from pdsymbolic.cluster.monothetic import MonotheticTree
from pdsymbolic.cluster.polythetic import PolytheticTree
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import Recipe, Space
from pdsymbolic.cluster.tree import GEOMETRIC, Tree
from pdsymbolic.cluster.validity import INDEXES, sampled_sums
from pdsymbolic.dissimilarity.axes import row_weights
from pdsymbolic.dissimilarity.measures import SmoothHellinger
from pdsymbolic.runtime.errors import choose, listed
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table.roles import with_left_out

Seed: TypeAlias = int | np.random.Generator | None


class Method(NamedTuple):
    """`make(space, name, **options)` does the work that every k shares, and has `cluster(k)`."""

    make: Any
    measure: str | None
    options: tuple[str, ...] = ()


_DYNAMIC = ("random_state", "n_init", "init", "max_iter", "tol", "adaptive")

TREES = {
    "auto": Method(AgglomerativeTree, None),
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
    "auto": Method(Automatic, None, ("random_state", "n_init")),
    "kmedoids": Method(KMedoids, "gowda_diday", ("random_state", "n_init", "sample_size")),
    "kmeans": Method(KMeans, "wasserstein", _DYNAMIC),
    "fuzzy": Method(Fuzzy, "wasserstein", (*_DYNAMIC, "fuzziness")),
}

#: A named method chooses k up to here.
_MOST_USUAL = 10


def _prepare(data: Any, method: str, among: dict[str, Method], options: dict[str, Any]) -> Any:
    spelt = method.replace("-", "") if isinstance(method, str) else method  # as in "k-means"
    name = choose("method", spelt, among)
    seed = options.pop("random_state", 0)
    connectivity = options.pop("connectivity", None)
    given = {option: options.pop(option) for option in list(options) if _owners(option)}
    given = {option: value for option, value in given.items() if value is not None}
    if connectivity is not None and name not in ("auto", *LINKAGES):
        raise TypeError(f"connectivity= does not apply to {name}; use method='auto' or 'ward'")
    with using_threads(n_jobs := options.pop("n_jobs", None)):
        space = Space.of(data, among[name].measure, n_jobs, **options)
        euclidean = space.source.has_euclidean_measures is not False
        if name == "auto" and connectivity is not None and space.frame is None:
            name = "ward" if euclidean else "average"
        elif name == "auto":
            name, space = _automatic(space, among is TREES or connectivity is not None)
        make, _, accepted = among[name]
        for option in given.keys() - set(accepted):
            owners = listed(_owners(option))
            raise TypeError(f"{option}= does not apply to {name}; it goes with {owners}")
        if name in GEOMETRIC and not euclidean:
            warnings.warn(
                f"{name} linkage assumes Euclidean distances, which these are not; use "
                "measure='wasserstein' with q=2, or method='average' or 'flexible'",
                stacklevel=4,
            )
        if "random_state" in accepted:
            given["random_state"] = seed
        needs_pairs = make in (AgglomerativeTree, KMedoids, PolytheticTree)
        if connectivity is not None:
            make, given["links"] = ContiguousTree, read_links(connectivity, space)
            needs_pairs = name not in GEOMETRIC
        return make(replace(space, recipe=Recipe(make, name, given, needs_pairs)), name, **given)


def _owners(option: str) -> list[str]:
    return [name for name, method in METHODS.items() if option in method.options]


def _automatic(space: Space, tree: bool) -> tuple[str, Space]:
    """The method that "auto" stands for, and the rows as it weighs them."""
    if space.frame is None:
        return "average" if tree else "kmedoids", space
    model = space.source
    if model.q == 2 and all(isinstance(term.measure, SmoothHellinger) for term in model.terms):
        space = space.without_blank_rows()
        return "ward" if tree else "auto", space.reweighted(row_weights(space.source.table))
    if tree:
        return "ward" if model.has_euclidean_measures else "average", space
    return "kmedoids" if model.coordinates() is None else "kmeans", space


def hierarchy(data: Any, method: str = "auto", **options: Any) -> Tree:
    """See `DataFrame.sym.hierarchy`."""
    return _prepare(data, method, TREES, options)


def cluster(data: Any, k: int | None = None, method: str = "auto", **options: Any) -> Clustering:
    """See `DataFrame.sym.cluster`."""
    prepared = _prepare(data, method, METHODS, options)
    with using_threads(prepared._space.n_jobs):
        if k is not None:
            return prepared.cluster(k)
        return _chosen(prepared, _usual_ks(prepared))


def _chosen(prepared: Any, ks: list[int]) -> Clustering:
    """The best clustering, with the table from which it was chosen."""
    if isinstance(prepared, Automatic):
        table, k, rule = prepared.scan(ks)
        fit = prepared.cluster(k)
        fit._chosen_by = rule
        if fit._follows_sizes:
            fit = prepared.cluster(1)
            fit._follows_sizes = True
            fit._chosen_by = "the lack of any finding"
    else:
        fits = [prepared.cluster(k) for k in ks]
        table = _judge(prepared._space, fits)
        fit = fits[table["silhouette"].fillna(-1).argmax()]
    fit.choice = table.assign(chosen=table.index == fit.k)
    fit.choice.attrs["k"] = fit.k
    return fit


def choose_k(
    data: Any, ks: Iterable[int] | None = None, method: str = "auto", **options: Any
) -> pd.DataFrame:
    """See `DataFrame.sym.choose_k`."""
    if ks is not None and not (isinstance(ks, Iterable) and (ks := list(ks))):
        raise ValueError("give the numbers of clusters to try, such as range(2, 11)")
    prepared = _prepare(data, method, METHODS, options)
    space = prepared._space
    with using_threads(space.n_jobs):
        ks = sorted(set(map(space.check_k, ks))) if ks else _usual_ks(prepared)
        table: Any = _chosen(prepared, ks).choice
        if isinstance(prepared, Automatic):
            indexes = _judge(space, [prepared.cluster(k) for k in ks])
            for place, name in enumerate(INDEXES[1:], 1):
                table.insert(place, name, indexes[name])
    return with_left_out(table, space.left_out)


def _usual_ks(prepared: Any) -> list[int]:
    space = prepared._space
    usual = MOST_CHOSEN if isinstance(prepared, Automatic) else _MOST_USUAL
    most = min(usual, space.distinct_rows(usual), len(space) - 1)
    if most < 2:
        raise ValueError("choosing k takes at least three rows, not all equal; give k")
    return list(range(2, most + 1))


def _judge(space: Space, fits: list[Clustering]) -> pd.DataFrame:
    with using_threads(space.n_jobs):
        _, sums = sampled_sums(space, [fit._labels for fit in fits])
    index = pd.Index([fit.k for fit in fits], name="k")
    return pd.DataFrame([part.indexes(len(space)) for part in sums], index, list(INDEXES))
