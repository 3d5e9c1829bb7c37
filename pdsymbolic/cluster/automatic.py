"""The default clustering: k-means with a learnt metric, on the principal axes of the rows."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.cluster.calibration import MISFIT_RATE, tightest_limits
from pdsymbolic.cluster.dynamic import fill_empty
from pdsymbolic.cluster.result import Clustering
from pdsymbolic.cluster.separation import Cloud, Partition
from pdsymbolic.cluster.space import Space, threaded
from pdsymbolic.cluster.validity import ClusterSums, cluster_inertias, membership
from pdsymbolic.cluster.valleys import Valleys
from pdsymbolic.dissimilarity import Model
from pdsymbolic.dissimilarity.axes import AXES, SAMPLE, Axes, learn_axes, systematic_sample
from pdsymbolic.runtime.errors import check_count, listed
from pdsymbolic.table.roles import is_distribution

#: k is chosen up to here. The usual axes serve so many clusters; more get two each, up to a limit.
MOST_CHOSEN = 15
_MOST_AXES = 128
_STARTS = 32
_SCANNING_STARTS = 4
_SILHOUETTE_SAMPLE = 800
#: The likelihood chooses k only if valleys show at least this share of so many clusters.
_SOME_SEPARATED = 1 / 3
#: Slicing a class adds less than this to the log likelihood of a row.
_GAIN_OF_SLICES = 0.1
#: `predict` judges so many of the new rows, and warns if this share of them are misfits.
_CHECKED_ROWS = 500
_MANY_MISFITS = 0.2


class Automatic:
    def __init__(
        self, space: Space, method: str, random_state: Any = 0, n_init: int | None = None
    ) -> None:
        self._space = space
        self._model = space.model(method)
        self._seed = random_state
        self._starts = check_count("n_init", _STARTS if n_init is None else n_init)
        self._axis_count = 0

    def _lay_out(self, k: int) -> None:
        """Put the rows, and a sample of them, on enough axes for `k` clusters."""
        count = AXES if k <= MOST_CHOSEN else min(2 * k, _MOST_AXES)
        if count == self._axis_count:
            return
        self._axis_count = count
        size = max(SAMPLE, 20 * k)
        self._axes, self._rows, weights = learn_axes(self._model, self._space.weights, count, size)
        self._points = self._axes.points(self._model.table)
        self._sample = Cloud(self._points[self._rows], weights)

    def cluster(self, k: int) -> Clustering:
        self._lay_out(k := self._space.check_k(k))
        if k > 1 and not self._points.any():
            raise ValueError(
                f"the columns {listed(self._model.measures)} do not tell which rows are alike; "
                "add columns whose values rows share"
            )
        rng = np.random.default_rng(self._seed)
        starts = min(self._starts, max(2, MOST_CHOSEN * self._starts // k))
        merged = self._sample.merge_down(k + min(k, MOST_CHOSEN), k, rng)
        found = self._sample.search(k, starts, rng, merged[-1])
        if len(self._rows) < len(self._points):
            found = Cloud(self._points, self._space.weights, self._sample.ridge).refine(found)
        return AutomaticClustering(self._space, self._axes, *_settled(self._points, found))

    def scan(self, ks: list[int]) -> tuple[pd.DataFrame, int, str]:
        """The criteria for each of the rising `ks`, the k that they choose, and by which rule."""
        self._lay_out(ks[-1])
        sample = self._sample
        rng = np.random.default_rng(self._seed)
        merged = {len(start.centres): start for start in sample.merge_down(2 * ks[-1], ks[0], rng)}
        starts = min(self._starts, _SCANNING_STARTS)
        partitions = [sample.search(k, starts, rng, merged[k]) for k in ks]
        likelihoods = list(map(sample.likelihood, partitions))
        valleys = Valleys(self._model.table.take(self._rows), sample.weights)
        separated = [
            valleys.separated(sample.points @ _stretch(found), found.labels, k).sum()
            for k, found in zip(ks, partitions, strict=True)
        ]
        criteria = {
            "silhouette": _silhouettes(sample, partitions),
            "separation": np.maximum.accumulate([found.separation for found in partitions]),
            "likelihood": likelihoods,
            "separated": separated,
        }
        table = pd.DataFrame(criteria, pd.Index(ks, name="k"))
        k, rule = self._choose(table)

        # Classes that touch show few valleys, but the likelihood peaks at their number. Clusters
        # that are far from normal make it peak too late, or never.
        peak = int(table["likelihood"].idxmax())
        clear = peak > k and max(likelihoods) - table["likelihood"][k] > _GAIN_OF_SLICES
        if clear and max(separated) >= _SOME_SEPARATED * peak and peak + 1 in merged:
            beyond = sample.search(peak + 1, starts, rng, merged[peak + 1])
            if sample.likelihood(beyond) < max(likelihoods):
                return table, peak, "likelihood"
        return table, k, rule

    def _choose(self, table: pd.DataFrame) -> tuple[int, str]:
        ks = table.index.to_numpy()
        # Single values lie on a curve, along which every cut separates; and few rows show no bend.
        if len(self._space) <= 2 * ks[-1] or not any(map(is_distribution, self._model.columns)):
            k = table["silhouette"].fillna(-1).idxmax()
            rule = "silhouette"
        else:
            gained = table["separation"] / (table["separation"].iloc[-1] or 1)
            k = (gained - (ks - 1) / max(ks[-1] - 1, 1)).idxmax()
            rule = "the bend in separation"
        # A split class loses its valley and adds a cluster without one.
        lead = (2 * table["separated"] - ks)[::-1]
        classes = lead.idxmax()
        gain = table["likelihood"][k] - table["likelihood"][classes]
        only_sliced = table["separated"][classes] == classes and gain < _GAIN_OF_SLICES
        if lead.max() > 0 and (classes >= k or only_sliced):
            return int(classes), "the valleys between clusters"
        return int(k), rule


def _settled(points: np.ndarray, found: Partition) -> tuple[Partition, np.ndarray]:
    """With each row at its nearest centre and clusters in order, and each row's distance."""
    distances = _distances(points, found)
    labels, least = distances.argmin(axis=1), distances.min(axis=1)
    fill_empty(labels, least, len(found.centres))
    labels, order = pd.factorize(labels)
    return found._replace(centres=found.centres[order], labels=labels), least


def _stretch(found: Partition) -> np.ndarray:
    """To the learnt metric, scaled to the measure's own in the directions that it favours most."""
    roots, vectors = np.linalg.eigh(found.metric)
    return vectors * np.sqrt(roots / roots.max())


def _distances(points: np.ndarray, found: Partition) -> np.ndarray:
    stretch = _stretch(found)
    points = points @ stretch
    centres = found.centres @ stretch
    squares = points @ (-2 * centres.T)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _silhouettes(cloud: Cloud, partitions: list[Partition]) -> list[float]:
    rows, weights = systematic_sample(cloud.weights, _SILHOUETTE_SAMPLE)
    points = cloud.points[rows]
    norms = np.einsum("ij,ij->i", points, points)
    squares = np.maximum(norms[:, None] + norms - 2 * points @ points.T, 0)
    np.fill_diagonal(squares, 0)
    distances = np.sqrt(squares)
    means = []
    for partition in partitions:
        labels = pd.factorize(partition.labels[rows])[0]
        members = membership(labels, weights)
        sums = ClusterSums(labels, members, distances @ members, squares @ members)
        means.append(np.average(sums.silhouettes(), weights=weights) if labels.any() else np.nan)
    return means


class AutomaticClustering(Clustering):
    """Clusters around centres, in a metric that was learnt with them.

    Attributes
    ----------
    n_iter : int
        The iterations of the best start.
    """

    def __init__(self, space: Space, axes: Axes, found: Partition, least: np.ndarray) -> None:
        super().__init__(space, "auto", found.labels)
        self._axes = axes
        self._found = found
        self._least = least
        self.n_iter = found.rounds

    def _criterion(self) -> float:
        return cluster_inertias(self._space, self._labels).sum()

    def _placeable(self, rows: Model) -> tuple[Model, pd.Series | None]:
        kept = rows.table.present.any(axis=1)
        return (rows, None) if kept.all() else (rows.take(kept), pd.Series(kept, rows.index))

    def _distances(self, new: Model) -> np.ndarray:
        return _distances(self._axes.points(new.table), self._found)

    def _own_distances(self) -> np.ndarray:
        return self._least

    def _points(self, rows: np.ndarray) -> np.ndarray:
        return self._axes.points(self._whole.source.table.take(rows)) @ _stretch(self._found)

    def _remoteness(self, new: Model) -> np.ndarray:
        """Column by column and on all coordinates, since what is new may lie off the axes."""
        coordinates = self._axes.coordinates.on(new.table)
        centres = coordinates.filler + self._found.centres @ self._axes.directions.T
        labels = self._assign(new)
        by_column = np.eye(len(new.terms))[coordinates.owners]
        squares = coordinates.each_block(
            lambda rows, block: (block - centres[labels[rows]]) ** 2 @ by_column
        )
        return np.where(new.table.present, np.sqrt(np.vstack(squares)), np.nan)

    @cached_property
    def _tightest_limits(self) -> np.ndarray:
        return tightest_limits(self._space, self._labels, self._remoteness)

    def _check_fit(self, rows: Model) -> None:
        from scipy.special import bdtrc

        if not len(rows):
            return
        checked = rows.take(systematic_sample(np.ones(len(rows)), _CHECKED_ROWS)[0])
        remoteness = self._remoteness(checked)
        if (remoteness > self._tightest_limits).any(axis=1).mean() <= _MANY_MISFITS:
            return
        beyond = self._calibration.beyond(remoteness, checked)
        count = np.count_nonzero(beyond.any(axis=1))
        by_chance = bdtrc(count - 1, len(checked), MISFIT_RATE)
        if count > _MANY_MISFITS * len(checked) and by_chance < MISFIT_RATE**2:
            column = rows.terms[beyond.sum(axis=0).argmax()].column
            warnings.warn(
                f"{count / len(checked):.0%} of these rows fit no cluster, most often in column "
                f"{column.name!r}; check its unit or categories, see misfits(), or fit again",
                stacklevel=4,
            )

    @threaded
    def compact(self) -> Self:
        findings = {name: getattr(self, name) for name in _FINDINGS}
        none = self._space.take(np.zeros(0, np.int64))
        empty = replace(none.source.table, index=pd.RangeIndex(0))  # levels keep all labels
        frame = none.frame.reset_index(drop=True)
        space = replace(none, source=none.source.on(empty), frame=frame)
        coordinates = self._axes.coordinates.on(empty)
        fit: Any = object.__new__(CompactClustering)
        vars(fit).update(
            findings,
            _space=space,
            _whole=space,
            _axes=self._axes._replace(coordinates=coordinates),
            _found=self._found._replace(labels=np.zeros(0, np.int64)),
            _examples=None,
        )
        return fit


#: All that a compact fit keeps as it is.
_FINDINGS = (
    *("method", "k", "choice", "left_out", "n_iter", "criterion", "prototypes", "_chosen_by"),
    *("_names", "_sizes", "_importance", "_separated", "_verdict", "_calibration"),
    *("_contrasts", "_profile", "_tightest_limits"),
)


class CompactClustering(AutomaticClustering):
    """A fit that holds no training rows. See `Clustering.compact`."""

    def _no_rows(self) -> Any:
        raise ValueError("a compact fit holds no training rows; pass new rows, or use the full fit")

    _labels = _all_labels = _least = property(_no_rows)  # type: ignore[assignment]

    def _placed(self, new: pd.DataFrame | None, purpose: str) -> tuple[Any, pd.Series | None]:
        return self._no_rows() if new is None else super()._placed(new, purpose)
