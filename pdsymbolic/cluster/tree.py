"""A hierarchy of clusters, and the partition at one of its cuts."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdsymbolic.cluster.cophenetic import cophenetic_correlation
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.validity import cluster_inertias, membership
from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import spans
from pdsymbolic.table.roles import left_out_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Linkages that update squared distances, and assume points in space.
GEOMETRIC = ("ward", "centroid", "median")

_SHOWN_CUTS = 6
_VALUES_PER_BATCH = 1 << 22


class Tree(Panel):
    """A hierarchy of the rows of a frame or matrix.

    Attributes
    ----------
    method : str
        The method that made it.
    index : Index
        The labels of its leaves: the rows whose weight is not 0.
    left_out : dict
        The columns that did not shape it, each with the reason.

    Examples
    --------
    >>> tree = pd.DataFrame({"x": [0, 1, 4]}).sym.hierarchy("single")
    >>> tree.linkage_matrix
    array([[0.  , 1.  , 0.25, 2.  ],
           [2.  , 3.  , 0.75, 3.  ]])
    >>> tree.cut(2).tolist()
    [0, 0, 1]
    """

    def __init__(self, space: Space, method: str) -> None:
        self._space = space
        self.method = method
        self.index = space.index
        self.left_out = space.left_out

    @property
    @threaded
    def linkage_matrix(self) -> np.ndarray:
        """The merges in scipy's format: two clusters, their height, and the number of rows."""
        return self._merges().copy()

    def _merges(self) -> np.ndarray:
        raise NotImplementedError

    def _top_heights(self, count: int) -> np.ndarray:
        """The heights of the last `count` merges, from the root down."""
        return self._merges()[::-1, 2][:count]

    def _labels(self, k: int) -> np.ndarray:
        size = len(self.index)
        parents = np.arange(2 * size - 1)
        parents[self._merges()[: size - k, :2].astype(np.int64)] = (
            size + np.arange(size - k)[:, None]
        )
        while not np.array_equal(higher := parents[parents], parents):
            parents = higher
        return pd.factorize(parents[:size])[0]

    @threaded
    def cut(self, k: int | None = None, *, height: float | None = None) -> pd.Series:
        """Cut the tree into clusters.

        Parameters
        ----------
        k : int, optional
            The exact number of clusters, whatever ties or inversions the tree has.
        height : float, optional
            Instead, undo the first merge above this height and all later ones.

        Returns
        -------
        Series
            Each row's cluster, from 0 in order of first appearance.
        """
        if (k is None) == (height is None):
            raise TypeError("give either k or height")
        if height is not None:
            k = 1 + int(np.sum(np.maximum.accumulate(self._merges()[:, 2]) > height))
        return TreeClustering(self, self._checked_labels(k)).labels

    def _checked_labels(self, k: int | None) -> np.ndarray:
        return self._labels(check_count("k", k, len(self.index), "the number of rows"))

    @threaded
    def cluster(self, k: int) -> Clustering:
        """Cut the tree into `k` clusters that can be explained and extended to new rows."""
        return TreeClustering(self, self._labels(self._space.check_k(k)))

    def rules(self, k: int) -> pd.Series:
        """The conditions that define each of `k` clusters of a monothetic tree."""
        raise ValueError(f"a tree by {self.method} asks no questions; use method='monothetic'")

    @threaded
    def plot(self, k: int | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw the dendrogram; for a monothetic tree, the questions that lead to each cluster.

        Of a polythetic tree of more than 120 rows, only the top is grown and drawn.

        Parameters
        ----------
        k : int, optional
            Colour this many clusters. A monothetic tree stops there, by default at 6.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = pd.DataFrame({"x": [0, 9, 1]}, index=list("abc")).sym.hierarchy().plot(2)
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['b', 'a', 'c']
        """
        return self._draw(None if k is None else self._checked_labels(k), ax)

    def _draw(self, labels: np.ndarray | None, ax: Any) -> Any:
        from pdsymbolic.plot.trees import draw_dendrogram

        linkage, leaves = self._drawn_merges(1 if labels is None else labels.max() + 1)
        return draw_dendrogram(linkage, self.index, labels, f"height ({self.method})", ax, leaves)

    def _drawn_merges(self, k: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The merges to draw and, if they are only the top of the tree, each row's leaf."""
        return self._merges(), None

    @cached_property
    @threaded
    def cophenetic_correlation(self) -> float:
        """The correlation between the dissimilarities and the heights at which pairs join."""
        if len(self.index) < 3:
            raise ValueError("a cophenetic correlation needs at least three rows")
        return cophenetic_correlation(self._space.matrix().condensed(), self._merges())

    def _assign(self, fit: TreeClustering, new: Model) -> np.ndarray:
        """The cluster that the linkage finds nearest. A copy of a training row gets its cluster."""
        distances, twins = self._linkages(fit, new)
        return np.where(twins >= 0, twins, distances.argmin(axis=1))

    def _linkages(self, fit: TreeClustering, new: Model) -> tuple[np.ndarray, np.ndarray]:
        """Each row's distance to each cluster, and the cluster of a training copy of it, or -1."""
        space, labels = self._space, fit._labels
        members = membership(labels, space.weights)
        masses = members.sum(axis=0)
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], np.arange(fit.k))
        distances_from = space.distances_from(new)
        gaps, twins = np.empty((len(new), fit.k)), np.empty(len(new), np.int64)
        for span in spans(len(new), max(1, _VALUES_PER_BATCH // len(space))):
            distances = distances_from(rows := slice(*span))
            if self.method in ("single", "complete"):
                extreme = np.minimum if self.method == "single" else np.maximum
                gaps[rows] = extreme.reduceat(distances[:, order], starts, axis=1)
            elif self.method in (*GEOMETRIC, "polythetic", "monothetic"):
                gaps[rows] = np.sqrt((distances**2 @ members - fit._inertias).clip(0) / masses)
            else:
                gaps[rows] = distances @ members / masses
            twins[rows] = np.where(distances.min(axis=1) == 0, labels[distances.argmin(axis=1)], -1)
        return gaps, twins

    @threaded
    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heights = self._top_heights(min(_SHOWN_CUTS, len(self.index) - 1))
        cuts = pd.RangeIndex(2, len(heights) + 2, name="k")
        sizes = [", ".join(f"{size}" for size in np.bincount(self._labels(k))) for k in cuts]
        lines = [f"Tree of {len(self.index):,} rows by {self.method}"]
        lines += by_measure(self._space.source.measures)
        return (
            "\n".join(lines),
            pd.DataFrame({"height": heights, "sizes": sizes}, cuts),
            "\n".join(filter(None, [self._note(), left_out_note(self.left_out)])),
        )

    def _note(self) -> str:
        """What else a reader should know of how the tree was made."""
        return ""


class TreeClustering(Clustering):
    """A cut tree.

    Attributes
    ----------
    tree : Tree
        The whole hierarchy.
    """

    def __init__(self, tree: Tree, labels: np.ndarray) -> None:
        super().__init__(tree._space, tree.method, labels)
        self.tree = tree

    @cached_property
    def _inertias(self) -> np.ndarray:
        return cluster_inertias(self._space, self._labels)

    def _criterion(self) -> float:
        return self._inertias.sum()

    def _assign(self, new: Model) -> np.ndarray:
        return self.tree._assign(self, new)

    def _distances(self, new: Model) -> np.ndarray:
        return self.tree._linkages(self, new)[0]

    def _notes(self) -> list[str]:
        return [self.tree._note(), *super()._notes()]

    def rules(self) -> pd.Series:
        """The conditions that define each cluster, if the tree is monothetic."""
        return self.tree.rules(self.k).set_axis(self._clusters)
