"""What `cluster` returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdsymbolic.cluster.chance import chance_note
from pdsymbolic.cluster.describing import DescribingMethods
from pdsymbolic.cluster.judging import JudgingMethods
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.table.roles import left_out_note

if TYPE_CHECKING:
    from pdsymbolic.cluster.tree import Tree

_NAMED, _LINE = 8, 60


class Clustering(DescribingMethods, JudgingMethods, Panel):
    """A partition of the rows of a frame, with the means to judge, explain and extend it.

    Attributes
    ----------
    k : int
        The number of clusters.
    method : str
        The method that made it.
    choice : DataFrame or None
        If k was chosen, the table that it was chosen from.
    left_out : dict
        The columns of names or ids that were not clustered, each with the reason.
    tree, rules
        Of a cut tree only: see `TreeClustering`.
    medoids
        Of "kmedoids" only: see `MedoidClustering`.
    n_iter, column_weights, memberships, predict_memberships
        Of "kmeans" and "fuzzy" only: see `DynamicClustering` and `FuzzyClustering`.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1, 20, 21], [2, 3, 22, 23])})
    >>> fit = table.sym.cluster(2)
    >>> fit.labels.tolist()
    [0, 0, 1, 1]
    >>> fit.prototypes
                        x
    cluster
    0          [0.5, 2.5]
    1        [20.5, 22.5]
    >>> fit.predict(pd.DataFrame({"x": pds.interval_array([20], [23])})).tolist()
    [1]
    """

    tree: Tree
    rules: Callable[[], pd.Series]
    medoids: pd.Index
    n_iter: int
    column_weights: pd.DataFrame
    memberships: pd.DataFrame
    predict_memberships: Callable[[pd.DataFrame], pd.DataFrame]

    @cached_property
    def _overview(self) -> pd.DataFrame:
        """Each cluster's size and first rows."""
        sizes, labels = self.sizes, self._all_labels.astype(np.min_scalar_type(self.k))
        order = np.argsort(labels, kind="stable")
        members = np.split(order, np.cumsum(sizes.to_numpy())[:-1])
        examples = [_some_of(self._whole.index[rows[:_NAMED]], len(rows)) for rows in members]
        return sizes.to_frame().assign(rows=examples)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = f"{self.k} clusters of {len(self._whole):,} rows by {self.method}"
        if self.choice is not None:
            tried = self.choice.index
            heading += f"; k chosen by {self._chosen_by} from {tried.min()} to {tried.max()}"
        heading = "\n".join([heading, *by_measure(self._space.source.measures)])
        return heading, self._overview, "\n".join(filter(None, self._notes()))

    def _notes(self) -> list[str]:
        kept, blank = self._space.kept, ""
        if kept is not None:
            blank = f"No cluster for rows {listed(kept.index[~kept])}: all their cells are missing."
        return [left_out_note(self.left_out), blank, self._chance_note]

    @cached_property
    def _chance_note(self) -> str:
        space = self._space
        return "" if space.frame is None or self.k == 1 else chance_note(space.source.table)


def _some_of(labels: pd.Index, total: int) -> str:
    """As many labels as fit a line."""
    labels = labels.astype(str) if isinstance(labels, pd.DatetimeIndex) else labels  # no 00:00:00
    texts = [
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    ]
    shown = max(1, int(np.sum(np.cumsum([len(text) + 2 for text in texts]) <= _LINE)))
    return ", ".join(texts[:shown]) + ", …" * (shown < total)
