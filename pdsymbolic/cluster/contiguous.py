"""Agglomerative trees in which only neighbours merge, at their linkage's usual cost.

Each link has a cost, and a tournament between the links keeps the cheapest at hand. A merge prices
the links of the new cluster again: from centres where there are coordinates, else from the matrix.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.cluster.agglomerative import (
    CENTROID,
    LINKAGES,
    WARD,
    AgglomerativeTree,
    record_merge,
    unit_near,
    updated,
)
from pdsymbolic.cluster.connectivity import bridges
from pdsymbolic.cluster.space import Space
from pdsymbolic.cluster.tree import GEOMETRIC
from pdsymbolic.dissimilarity.engine import row_start
from pdsymbolic.runtime.frames import reject_blank_rows
from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import LANES, fma, load, load_one, splat, total_of
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.coordinates import Coordinates

_MERGES_PER_CALL = 256


class _Clusters(NamedTuple):
    """A cluster lives in the row of one member. Either `centres` or `matrix` is empty."""

    centres: np.ndarray
    matrix: np.ndarray
    mass: np.ndarray
    node: np.ndarray  # -1 once a row has merged into another
    merges: np.ndarray


class _Links(NamedTuple):
    """Link `e` has the ends `2e` and `2e + 1`. Each cluster keeps its ends in a chain."""

    owner: np.ndarray  # of each end
    following: np.ndarray  # the next end of the chain, or -1
    first: np.ndarray  # of each cluster's chain
    met: np.ndarray  # the last merge in which a cluster was a neighbour
    cost: np.ndarray  # infinity for a link that is gone
    winner: np.ndarray  # the cheaper link of places `2i` and `2i + 1`; the links are the last half


class ContiguousTree(AgglomerativeTree):
    def __init__(self, space: Space, method: str, links: np.ndarray, beta: float = -0.25) -> None:
        added = bridges(links, space)
        self._links, self._islands = np.hstack([links, added]), added.shape[1]
        super().__init__(space, method, beta)

    def _note(self) -> str:
        count = self._islands
        islands = f" {count:,} island{'s' * (count > 1)} got a link to the most similar row."
        return "Only neighbours were merged." + islands * (count > 0)

    def _link(self) -> tuple[np.ndarray, float]:
        space, size = self._space, len(self._space)
        spatial = space.frame is not None and self.method in GEOMETRIC
        if spatial and (coordinates := space.source.coordinates()) is not None:
            centres, unit = _centres(coordinates)
            matrix, mass = np.empty(0), space.weights.copy()
        else:
            start, unit = self._start(space)
            centres, matrix, mass = np.empty((0, 0)), start.matrix, start.mass
        clusters = _Clusters(centres, matrix, mass, np.arange(size), np.zeros((size - 1, 4)))
        count = self._links.shape[1]
        chains = (np.full(length, -1) for length in (2 * count, size, size))
        following, first, met = chains
        winner = np.arange(-count, count)
        links = _Links(self._links.T.flatten(), following, first, met, np.empty(count), winner)
        for span in spans(size - 1, _MERGES_PER_CALL):
            _merge_neighbours(*span, LINKAGES.index(self.method), self._beta, clusters, links)
        return clusters.merges, unit


def _centres(coordinates: Coordinates) -> tuple[np.ndarray, float]:
    """The rows as points, and their unit. A missing cell counts as its column's average."""
    if coordinates.gaps:
        reject_blank_rows(coordinates.table.present, coordinates.table.index)
        coordinates.learn_gaps()
    points = np.ascontiguousarray(coordinates.matrix("leave that column out, or take fewer rows"))
    points /= (unit := unit_near(max(points.max(initial=0), -points.min(initial=0))))
    return points, unit


@inlined
def _place(a: int, b: int, size: int) -> int:
    return row_start(min(a, b), size) + max(a, b)


@inlined
def _cost(a: int, b: int, method: int, clusters: _Clusters) -> float:
    centres, mass, width = clusters.centres, clusters.mass, clusters.centres.shape[1]
    if len(clusters.matrix):
        return float(clusters.matrix[_place(a, b, len(mass))])
    whole, squares = width // LANES * LANES, splat(0.0)
    for k in range(0, whole, LANES):
        gaps = load(centres, a * width + k) - load(centres, b * width + k)
        squares = fma(gaps, gaps, squares)
    square = total_of(squares)
    for k in range(whole, width):
        square += (load_one(centres, a * width + k) - load_one(centres, b * width + k)) ** 2
    return square * (2 * mass[a] * mass[b] / (mass[a] + mass[b])) if method == WARD else square


@inlined
def _unite(a: int, b: int, height: float, method: int, beta: float, clusters: _Clusters) -> None:
    centres, matrix, mass, node, _ = clusters
    share = mass[b] / (mass[a] + mass[b]) if method == WARD or method == CENTROID else 0.5
    for k in range(centres.shape[1]):
        centres[a, k] += share * (centres[b, k] - centres[a, k])
    for other in range(len(mass) if len(matrix) else 0):
        if node[other] >= 0 and other != a and other != b:
            to_a, to_b = _place(a, other, len(mass)), _place(b, other, len(mass))
            matrix[to_a] = updated(
                method, matrix[to_a], matrix[to_b], height, mass[a], mass[b], mass[other], beta
            )
    mass[a] += mass[b]
    node[b] = -1


@inlined
def _play(place: int, links: _Links) -> int:
    left, right = links.winner[2 * place], links.winner[2 * place + 1]
    return right if links.cost[right] < links.cost[left] else left


@inlined
def _set_cost(link: int, cost: float, links: _Links) -> None:
    links.cost[link], place = cost, (len(links.cost) + link) >> 1
    while place:
        winner = _play(place, links)
        if winner == links.winner[place] and winner != link:
            break
        links.winner[place], place = winner, place >> 1


@kernel
def _merge_neighbours(
    start: int, stop: int, method: int, beta: float, clusters: _Clusters, links: _Links
) -> None:
    owner, following, first, met, cost, winner = links
    if start == 0:
        for end in range(len(owner)):
            following[end], first[owner[end]] = first[owner[end]], end
        for link in range(len(cost)):
            cost[link] = _cost(owner[2 * link], owner[2 * link + 1], method, clusters)
        for place in range(len(cost) - 1, 0, -1):
            winner[place] = _play(place, links)
    for step in range(start, stop):
        a, b, height = owner[2 * winner[1]], owner[2 * winner[1] + 1], cost[winner[1]]
        record_merge(step, a, b, height, clusters.node, clusters.merges)
        _unite(a, b, height, method, beta, clusters)
        chains, first[a] = (first[a], first[b]), -1
        met[a] = met[b] = step
        for later in chains:
            while later >= 0:
                end, later = later, following[later]
                link, other, price = end >> 1, owner[end ^ 1], np.inf
                if cost[link] == np.inf:
                    continue
                if met[other] != step:  # else the link is now within the cluster, or a repeat
                    met[other], owner[end], following[end], first[a] = step, a, first[a], end
                    price = _cost(a, other, method, clusters)
                _set_cost(link, price, links)
