"""What `cluster` returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdsymbolic.arrays.wording import percent
from pdsymbolic.cluster.chance import SIZES_NOTE, chance_note
from pdsymbolic.cluster.describing import DescribingMethods
from pdsymbolic.cluster.judging import JudgingMethods
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.table.roles import left_out_note

if TYPE_CHECKING:
    from pdsymbolic.cluster.tree import Tree

_NAMED = 8
_LINE = 50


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
        The columns that did not shape the clusters, each with the reason.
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
    def _examples(self) -> list[str] | None:
        """Each cluster's first rows."""
        order = np.argsort(self._all_labels.astype(np.min_scalar_type(self.k)), kind="stable")
        members = np.split(order, np.cumsum(self._sizes)[:-1])
        return [_some_of(self._whole.index[rows[:_NAMED]], len(rows)) for rows in members]

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        clusters = "1 cluster" if self.k == 1 else f"{self.k} clusters"
        heading = f"{clusters} of {self._sizes.sum():,} rows by {self.method}"
        if self.choice is not None:
            tried = self.choice.index
            heading += f"; k chosen by {self._chosen_by} from {tried.min()} to {tried.max()}"
        heading = "\n".join([heading, *by_measure(self._space.source.measures)])
        table = self.sizes.to_frame()
        if self._is_default:
            table["separated"] = self._separated
        if self._examples is not None:
            table["rows"] = self._examples
        return heading, table, "\n".join(filter(None, self._notes()))

    @property
    def _is_default(self) -> bool:
        return self._space.frame is not None and self._space.source.is_default

    def _notes(self) -> list[str]:
        notes = [self._verdict]
        if (kept := self._space.kept) is not None:
            blank = listed(kept.index[~kept])
            notes.append(f"No cluster for rows {blank}: all their cells are missing.")
        return [*notes, left_out_note(self.left_out)]

    @cached_property
    def _verdict(self) -> str:
        """How far the clusters are findings."""
        if self._follows_sizes:
            return SIZES_NOTE
        if self._space.frame is None or self.k == 1:
            return ""
        if (note := chance_note(self._space.source.table)) or not self._is_default:
            return note
        lines = []
        if not self._separated.all():
            lines.append("Not separated: a slice of a continuum, or too few rows to tell.")
        shares = self.importance
        if shares.iloc[0] > (1 + 1 / len(shares)) / 2:  # halfway from an even share to all
            name = listed(shares.index[:1])
            lines.append(f"{name} makes {percent(shares.iloc[0])} of what separates the clusters.")
        return "\n".join(lines)


def _some_of(labels: pd.Index, total: int) -> str:
    """As many labels as fit a line."""
    labels = labels.astype(str) if isinstance(labels, pd.DatetimeIndex) else labels  # no 00:00:00
    texts = [
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    ]
    shown = max(1, int(np.sum(np.cumsum([len(text) + 2 for text in texts]) <= _LINE)))
    return ", ".join(texts[:shown]) + ", …" * (shown < total)
