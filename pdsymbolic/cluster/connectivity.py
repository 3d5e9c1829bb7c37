"""Which rows are neighbours on a map. Links are two rows of positions, with each pair once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.cluster.space import Space
from pdsymbolic.dissimilarity.neighbours import nearest
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.threads import spans

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

Connectivity: TypeAlias = (
    "Iterable[Iterable[Hashable]] | Mapping[Any, Iterable[Hashable]] | pd.DataFrame | np.ndarray"
    " | sparray | spmatrix | None"
)

#: Of a larger island, only so many rows seek their like on the mainland.
_MOST_SEEKERS = 1_000
_VALUES_PER_BATCH = 1 << 22
_FORMS = "pairs of row labels, {label: neighbours}, or a square matrix"


def read_links(connectivity: Connectivity, space: Space) -> np.ndarray:
    """The links between the counted rows. Pairs that name other rows are ignored."""
    whole = space.whole or space
    kept = pd.Series(True, whole.index) if space.kept is None else space.kept
    links = _positions(connectivity, kept.index)
    if len(whole) > 1 and not (links[0] != links[1]).any():
        raise ValueError(
            f"connectivity= links none of the rows, which are labelled {listed(whole.index)}; "
            f"give {_FORMS}"
        )
    counted = kept.to_numpy(copy=True)
    counted[counted] = whole.weights > 0
    return _distinct(np.where(counted, np.cumsum(counted) - 1, -1)[links], len(space))


def _positions(given: Any, index: pd.Index) -> np.ndarray:
    from scipy.sparse import issparse

    if issparse(given):
        return _filled(given, len(index))
    if isinstance(given, pd.DataFrame):
        if set(given.columns) == set(given.index):
            rows, columns = given.fillna(0).to_numpy().nonzero()
            return _located(given.index[rows], given.columns[columns], index)
        given = given.to_numpy()
    elif isinstance(given, Mapping | pd.Series):
        near = pd.Series(given, dtype=object).explode().dropna()
        return _located(near.index, near, index)
    elif not isinstance(given, np.ndarray):
        if not pd.api.types.is_list_like(given) or not all(
            map(pd.api.types.is_list_like, given := list(given))
        ):
            raise TypeError(f"connectivity= takes {_FORMS}")
        given = pd.DataFrame(map(tuple, given)).to_numpy()
    two_rows = len(given) == len(index) == 2 and set(given.flat) <= {0, 1}
    if given.shape[1:] == (2,) and not two_rows:
        return _located(given[:, 0], given[:, 1], index)
    return _filled(given, len(index))


def _filled(matrix: Any, size: int) -> np.ndarray:
    if matrix.shape != (size, size):
        raise ValueError(
            f"connectivity= has the shape {matrix.shape}, but there are {size:,} rows; "
            f"give {_FORMS}"
        )
    return np.array((matrix > 0).nonzero(), np.int64)


def _located(firsts: Any, seconds: Any, index: pd.Index) -> np.ndarray:
    if not index.is_unique:
        raise ValueError("the row labels repeat; give connectivity= a matrix in the rows' order")
    flat = index.to_flat_index()
    # Through pandas, since numpy's `tolist` turns times in nanoseconds into integers.
    listed_ends = (pd.Index(end, tupleize_cols=False).tolist() for end in (firsts, seconds))
    ends = (pd.Index(end, tupleize_cols=False) for end in listed_ends)
    links = np.array([flat.get_indexer(end) for end in ends], np.int64)
    return links[:, (links >= 0).all(axis=0)]


def _distinct(links: np.ndarray, size: int) -> np.ndarray:
    """Without repeats, loops, and links to -1."""
    low, high = np.minimum(*links).astype(np.int64), np.maximum(*links)
    return np.array(np.divmod(pd.unique((low * size + high)[(low >= 0) & (low < high)]), size))


def _graph(links: np.ndarray, size: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.ones(links.shape[1]), tuple(links.astype(np.int32))), (size, size))


def contracted(links: np.ndarray, size: int, rows: np.ndarray) -> np.ndarray:
    """The links between some rows, once each has taken over the others that lie nearest to it."""
    from scipy.sparse.csgraph import dijkstra

    owners = dijkstra(_graph(links, size), False, rows, True, min_only=True)[2]
    places = np.full(size + 1, -1)
    places[rows] = np.arange(len(rows))
    return _distinct(places[np.maximum(owners, -1)][links], len(rows))


def bridges(links: np.ndarray, space: Space) -> np.ndarray:
    """A link from each island to the largest connected part, where two rows are most alike."""
    from scipy.sparse.csgraph import connected_components

    count, parts = connected_components(_graph(links, len(space)), directed=False)
    if count == 1:
        return links[:, :0]
    on_mainland = parts == np.bincount(parts).argmax()
    mainland, rows = np.flatnonzero(on_mainland), np.flatnonzero(~on_mainland)
    rows = np.random.default_rng(0).permutation(rows)
    rows = np.sort(rows[pd.Series(rows).groupby(parts[rows]).cumcount() < _MOST_SEEKERS])
    places, distances = _nearest(space, rows, mainland)
    best = pd.Series(distances).groupby(parts[rows]).idxmin().to_numpy()
    return np.array([rows[best], mainland[places[best]]])


def _nearest(space: Space, rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if space.frame is not None:
        places, distances = nearest(space.source.take(rows), space.source.take(among), 1)
        return places[:, 0], distances[:, 0]
    places, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
    for span in spans(len(rows), max(1, _VALUES_PER_BATCH // len(among))):
        block = space.source.block(rows[run := slice(*span)], among)
        places[run], distances[run] = block.argmin(axis=1), block.min(axis=1)
    return places, distances
