"""The earth mover's distance between categories that have distances of their own."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.dissimilarity.loops.tiles import Comparison
from pdsymbolic.dissimilarity.loops.vectors import CITY_BLOCK
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, by_distinct, register_measure
from pdsymbolic.dissimilarity.measures.labels import label_codes, looked_up
from pdsymbolic.runtime.errors import import_extra, listed, reject_rows
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.table.columns import Column

_OPTIMAL = 1  # the solver's status


@register_measure
class EarthMover(Measure):
    """The cheapest way to move one cell's shares onto another's. Give one of the three options.

    An order or a tree has a closed form. Any other cost needs the extra `emd`, and a solver run for
    each pair of distinct cells.

    Parameters
    ----------
    cost : DataFrame or dict, optional
        The symmetric cost between categories: a labelled square table, or `{(a, b): cost}`.
    order : sequence, optional
        Categories in order, one step apart.
    graph : iterable of edges, dict or networkx graph, optional
        Edges `(a, b)` or `(a, b, length)`, or `{node: parent or neighbours}`. The cost is the
        shortest path, which may pass through nodes that are no category.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.modal_array([{"low": 1}, {"mid": 1, "high": 1}])})
    >>> table.sym.dissimilarity("emd", order=["low", "mid", "high"]).condensed()
    array([1.5])
    """

    name = "emd"
    kinds = ("modal", "set")
    reads_labels = True
    pair_time = 50_000.0

    def __init__(self, cost: Any = None, order: Any = None, graph: Any = None) -> None:
        if sum(option is not None for option in (cost, order, graph)) != 1:
            raise ValueError("'emd' needs exactly one of cost=, order= and graph=")
        self.cost, self.order, self.graph = cost, order, graph
        self._branches: list[tuple[int, int, float]] | None = None
        if cost is not None:
            self._nodes, self._costs = _cost_table(cost)
            return
        if order is not None and len(set(order)) < len(order):
            raise ValueError("order= repeats a category; list each once")
        edges = _edges(graph) if order is None else [(*pair, 1.0) for pair in pairwise(order)]
        ends = [node for edge in edges for node in edge[:2]] or list(order if graph is None else [])
        self._nodes = pd.Index(ends, tupleize_cols=False).unique()
        self._costs, self._branches = _shortest_paths(self._nodes, edges)

    def learn(self, column: Column, scale: str | None) -> Learnt:
        nodes = self._nodes_of(column.cells.compact())
        return Learnt(self._costs[np.ix_(nodes, nodes)].max(initial=0))

    def _nodes_of(self, cells: Any) -> np.ndarray:
        categories = cells.categories
        nodes = self._nodes.get_indexer(categories)
        if (nodes < 0).any():
            raise ValueError(f"'emd' has no cost for {listed(categories[nodes < 0])}; add them")
        return nodes

    def compare(self, column: Column, constants: Any) -> Comparison:
        cells = column.cells.compact()
        empty = (np.diff(cells.offsets) == 0) & column.present
        reject_rows(empty, "an empty set has no mass to move", "make those cells missing")
        nodes = self._nodes_of(cells)
        costs = self._costs[np.ix_(nodes, nodes)]
        column = Column(column.name, cells, column.plain)
        if column.plain:
            return looked_up(label_codes(column), costs)
        if self._branches is None:
            solve = import_extra("ot.lp.emd_wrap", "emd").emd_c
            return by_distinct(column, lambda a, b: _transport(a, b, costs, solve), self.pair_time)
        # On a tree, each branch carries the difference in the mass on one side of it.
        beyond = np.zeros((len(nodes), len(self._branches)))
        for k, (near, far, length) in enumerate(self._branches):
            beyond[:, k] = length * (self._costs[nodes, far] < self._costs[nodes, near])
        require_memory(16 * len(cells) * beyond.shape[1], "'emd' on this tree", "merge categories")
        return CITY_BLOCK.on_matrix(cells.sparse() @ beyond)


def _transport(a: Any, b: Any, costs: np.ndarray, solve: Any) -> np.ndarray:
    def rows(cells: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        cuts = cells.offsets[1:-1]
        return list(zip(np.split(cells.codes, cuts), np.split(cells.shares(), cuts), strict=True))

    out, targets = np.empty((len(a), len(b))), rows(b)
    for i, (sources, supply) in enumerate(rows(a)):
        from_sources = costs[sources]
        for j, (sinks, demand) in enumerate(targets):
            _, out[i, j], _, _, status = solve(
                supply, demand, from_sources.take(sinks, axis=1), 10**7, 1
            )
            if status != _OPTIMAL:
                raise ValueError("'emd' found no cheapest transport; merge rare categories")
    return out


def _cost_table(cost: Any) -> tuple[pd.Index, np.ndarray]:
    if isinstance(cost, Mapping) and all(isinstance(key, tuple) for key in cost):
        cost = pd.Series(cost).unstack()
    elif not isinstance(cost, pd.DataFrame | Mapping):
        raise TypeError("cost= needs labels: pass a DataFrame with categories on both axes")
    cost = pd.DataFrame(cost)
    nodes = cost.index.append(cost.columns).unique()
    table = cost.reindex(index=nodes, columns=nodes).to_numpy(np.float64, na_value=np.nan)
    table = np.where(np.isnan(table), table.T, table)
    np.fill_diagonal(table, np.nan_to_num(table.diagonal()))
    valid = (table >= 0) & (table < np.inf) & np.isclose(table, table.T, rtol=1e-9, atol=0)
    np.fill_diagonal(valid, table.diagonal() == 0)
    if not valid.all():
        pair = listed(nodes[np.argwhere(~valid)[0]])
        raise ValueError(
            f"the cost between {pair} is absent or not allowed; costs are finite, 0 or more, the "
            "same both ways, and 0 from a category to itself"
        )
    return nodes, table


def _edges(graph: Any) -> list[Any]:
    if hasattr(graph, "edges"):
        return list(graph.edges(data="weight", default=1.0))
    if not isinstance(graph, Mapping):
        return [(*edge, 1.0)[:3] for edge in graph]
    edges: list[Any] = []
    for node, others in graph.items():
        if not isinstance(others, Mapping):
            others = dict.fromkeys(others if is_list_like(others) else [others], 1.0)
        edges.extend((node, other, length) for other, length in others.items())
    return edges


def _shortest_paths(nodes: pd.Index, edges: list[Any]) -> tuple[np.ndarray, Any]:
    """The cost between all nodes, and the branches if the graph is a tree."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    require_memory(8 * len(nodes) ** 2, f"a cost table of {len(nodes):,} nodes", "merge categories")
    lengths: dict[tuple[int, int], float] = {}
    for a, b, length in edges:
        if not 0 < length < np.inf:
            raise ValueError(
                f"the edge from {a!r} to {b!r} needs a positive length; got {length!r}"
            )
        near, far = sorted((nodes.get_loc(a), nodes.get_loc(b)))
        lengths[near, far] = min(length, lengths.get((near, far), np.inf))
    ends = np.array(list(lengths), np.int32).reshape(-1, 2).T
    graph = csr_array((np.array(list(lengths.values()), float), tuple(ends)), (len(nodes),) * 2)
    costs = dijkstra(graph, directed=False)
    if np.isinf(costs).any():
        pair = listed(nodes[np.argwhere(np.isinf(costs))[0]])
        raise ValueError(f"graph= has no path between {pair}; connect them")
    is_tree = len(lengths) == len(nodes) - 1
    return costs, [(*pair, length) for pair, length in lengths.items()] if is_tree else None
