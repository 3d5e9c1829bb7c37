"""Divisive clustering by yes/no questions (Chavent, 1998). The tree reads as rules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays.elements import is_temporal
from pdsymbolic.cluster.divisive import Branching, DivisiveTree, Split
from pdsymbolic.cluster.gains import CoordinateScorer, MatrixScorer
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.tree import TreeClustering
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.stats.traits import Trait, trait_matrix, traits_of

_WORTH_THREADS = 2_000
_DRAWN_CLUSTERS = 6
_DAY_HOUR_MINUTE = (86_400, 3_600, 60)


class Question(NamedTuple):
    """Is the trait above the threshold? `met_missing` tells whether a training row lacked it."""

    trait: Trait
    threshold: float
    missing_is_above: bool
    met_missing: bool

    def answers(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.missing_is_above, values > self.threshold)

    def text(self, above: bool) -> str:
        condition = self.trait.condition(self.threshold, above)
        return f"({condition} or missing)" if self.takes_missing(above) else condition

    def takes_missing(self, above: bool) -> bool:
        return self.met_missing and self.missing_is_above == above


class MonotheticTree(DivisiveTree):
    def _new_splitter(self) -> Any:
        return _QuestionFinder(self._space)

    def _asked(self, k: int) -> list[Branching]:
        branchings = self._grow(check_count("k", k, len(self.index), "the number of rows"))
        answerable = 1 + sum(split.question is not None for split in branchings)
        check_count("k", k, answerable, "the number of clusters that questions can tell apart")
        return branchings

    @threaded
    def cluster(self, k: int) -> Clustering:
        self._asked(self._space.check_k(k))
        return super().cluster(k)

    @threaded
    def questions(self, k: int) -> list[str]:
        """The question at each split that makes `k` clusters, from the root down."""
        return [branching.question.text(True) for branching in self._asked(k)]

    @threaded
    def rules(self, k: int) -> pd.Series:
        """The conditions that define each of `k` clusters.

        Parameters
        ----------
        k : int

        Returns
        -------
        Series
            A sentence for each cluster, numbered as by `cut`.

        Examples
        --------
        >>> table = pd.DataFrame({"income": [21_000, 24_000, 58_000, 61_000]})
        >>> table.sym.hierarchy("monothetic").rules(2).tolist()
        ['income ≤ 40,000', 'income > 40,000']
        """
        branchings = self._asked(k)
        rules = [_rule(branchings, node) for node in self._leaves(k)[1]]
        return pd.Series(rules, pd.RangeIndex(k, name="cluster"), name="rule")

    def _draw(self, labels: np.ndarray | None, ax: Any) -> Any:
        from pdsymbolic.plot.trees import draw_questions

        if labels is None:
            top = self._grow(min(_DRAWN_CLUSTERS, len(self.index)))
            k = 1 + sum(branching.question is not None for branching in top)
        else:
            k = labels.max() + 1
        answers = [
            branching.question.text(yes)
            for branching in self._asked(k)[::-1]
            for yes in (False, True)
        ]
        linkage, labels = self._top_merges(k)
        return draw_questions(linkage, answers, self.index, labels, ax)

    def _assign(self, fit: TreeClustering, new: Model) -> np.ndarray:
        nodes = np.zeros(len(new), np.int64)
        columns = {column.name: column for column in new.columns}
        for number, (parent, _, question) in enumerate(self._asked(fit.k)):
            rows = np.flatnonzero(nodes == parent)
            values = question.trait.values(columns[question.trait.column].take(rows))
            nodes[rows] = 2 * number + 1 + question.answers(values)
        return pd.Index(self._leaves(fit.k)[1]).get_indexer(nodes)


def _rule(branchings: Sequence[Branching], node: int) -> str:
    """The answers on the way to a node. A later bound on a trait replaces an earlier one."""
    conditions: dict[Any, str] = {}
    while node:
        number, above = divmod(node - 1, 2)
        node, _, question = branchings[number]
        conditions.setdefault((question.trait, above), question.text(bool(above)))
    return " and ".join(reversed(conditions.values())) or "all rows"


class _QuestionFinder:
    """Finds the question that lowers a leaf's inertia most."""

    def __init__(self, space: Space) -> None:
        model, self._space = space.model("a monothetic tree"), space
        self._traits: list[Trait] = []
        matrices = []
        for column in model.columns:
            traits = [trait for trait in traits_of(column) if trait.statistic != "width"]
            self._traits += traits
            matrices.append(trait_matrix(traits, column).T)
        self._values = np.vstack(matrices)
        self._gappy = np.isnan(self._values).any(axis=1)
        # Values this close differ only by rounding.
        self._ties = 1e-14 * abs(np.nan_to_num(self._values)).max(axis=1, keepdims=True)
        points = model.coordinates()
        self._scorer = MatrixScorer(space) if points is None else CoordinateScorer(space, points)

    def __call__(self, rows: np.ndarray) -> Split | None:
        # Missing values sort last; a trait that has any is also tried with them first.
        tried = np.append(np.arange(len(self._traits)), np.flatnonzero(self._gappy))
        values = self._values[tried[:, None], rows]
        keys = np.where(
            np.isnan(values),
            np.where(np.arange(len(tried)) < len(self._traits), np.inf, -np.inf)[:, None],
            values,
        )
        orders = np.argsort(keys, axis=1)
        ranked = np.take_along_axis(values, orders, axis=1)
        cuttable = np.diff(ranked) > self._ties[tried]
        askable = np.flatnonzero(cuttable.any(axis=1))
        if not len(askable):
            return None
        threads = None if len(rows) > _WORTH_THREADS else 1
        gains = np.array(run_tasks(self._scorer(rows), list(orders[askable]), threads))
        gains[~cuttable[askable]] = -np.inf
        # Among questions that make the same split, the first is asked.
        best, cut = np.argwhere(gains >= gains.max() - 1e-10 * abs(gains.max()))[0]
        gain, best = max(float(gains[best, cut]), 0.0), askable[best]
        threshold = _round_between(
            ranked[best, cut], ranked[best, cut + 1], self._traits[tried[best]]
        )
        met_missing, weights = bool(np.isnan(values[best]).any()), self._space.weights[rows]
        heavier_above = weights @ (values[best] > threshold) > weights.sum() / 2
        above = best < len(self._traits) if met_missing else heavier_above
        question = Question(self._traits[tried[best]], threshold, bool(above), met_missing)
        return Split(gain, gain, question.answers(values[best]), question)


def _round_between(low: float, high: float, trait: Trait) -> float:
    """The roundest number, or time, that lies clearly between two values."""
    middle, room = float(low / 2 + high / 2), float(high - low) * 0.45
    for seconds in _DAY_HOUR_MINUTE if is_temporal(trait.element) else ():
        if abs((time := float(round(middle / seconds) * seconds)) - middle) <= room:
            return time
    place = -math.floor(math.log10(max(abs(middle), room))) - 1
    while abs((rounded := round(middle, place)) - middle) > room:
        place += 1
    return rounded + 0.0
