"""How the members of each cluster would look with fewer records, found by redrawing their cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdsymbolic.arrays.tally import Tally
from pdsymbolic.cluster.space import Space
from pdsymbolic.dissimilarity import Model
from pdsymbolic.stats.noise import effective_counts
from pdsymbolic.stats.samples import redrawn
from pdsymbolic.table import Column

#: Members are redrawn with these numbers of records. The last stands for any more, or unknown.
_COUNTS = 4.0 ** np.arange(8)
_MEMBERS = 600
_DRAWN = ("histogram", "modal")
#: The share of members that may pass for misfits.
MISFIT_RATE = 0.01


class RedrawnMembers(NamedTuple):
    """For each of `_COUNTS`: the log of the sharpness and each cluster's bias; and the limits."""

    unit: float
    parameters: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(
        cls,
        space: Space,
        labels: np.ndarray,
        distances: Callable[[Model], np.ndarray],
        remoteness: Callable[[Model], np.ndarray],
    ) -> RedrawnMembers:
        """`distances` are from rows to each cluster, and `remoteness` to the nearest, by part."""
        rows, shares = _members(space, labels)
        members = space.source.take(rows)
        distinct = len(np.unique(rows))
        rng = np.random.default_rng(0)
        thinned = [_thinned(members, count, rng) for count in _COUNTS[:-1]] + [members]
        unit = distances(members).max() or 1.0
        parameters = [_fit(distances(model) / unit, labels[rows], shares) for model in thinned]
        limits = [_limits(remoteness(model), shares, distinct) for model in thinned]
        return cls(unit, np.array(parameters), np.array(limits))

    def probabilities(self, distances: np.ndarray, model: Model) -> np.ndarray:
        from scipy.special import softmax

        parameters = _at(self.parameters, _mean_log_counts(model))
        return softmax(_logits(distances / self.unit, parameters), axis=1)

    def beyond(self, remoteness: np.ndarray, model: Model) -> np.ndarray:
        """Rows by parts, which are the columns or else the whole row: is it past its limit?"""
        if remoteness.shape[1] == 1:
            return remoteness > _at(self.limits, _mean_log_counts(model))
        pairs = zip(self.limits.T, model.columns, strict=True)
        limits = [np.interp(_log_counts(column), np.log(_COUNTS), row) for row, column in pairs]
        return remoteness > np.column_stack(limits)


def tightest_limits(
    space: Space, labels: np.ndarray, remoteness: Callable[[Model], np.ndarray]
) -> np.ndarray:
    """Those of the members as they are, which need no redrawing. Fewer records only widen them."""
    rows, shares = _members(space, labels)
    return _limits(remoteness(space.source.take(rows)), shares, len(np.unique(rows)))


def _members(space: Space, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As many rows from each cluster, drawn evenly along its weight, and their shares of all."""
    order = space.canonical_order()
    masses = np.bincount(labels, space.weights)
    each = max(_MEMBERS // len(masses), 30)
    rows = []
    for cluster, mass in enumerate(masses):
        members = order[labels[order] == cluster]
        totals = np.cumsum(space.weights[members])
        rows.append(members[np.searchsorted(totals, (np.arange(each) + 0.5) * mass / each)])
    return np.concatenate(rows), np.repeat(masses / masses.sum() / each, each)


def _thinned(model: Model, count: float, rng: np.random.Generator) -> Model:
    def thinned(column: Column) -> Column:
        if column.kind not in _DRAWN:
            return column
        cells = redrawn(column.cells, np.full(len(model), count), rng)
        # A sample of a sample is as noisy as a still smaller one.
        counts = np.maximum(1 / (1 / count + np.exp(-_log_counts(column))), 1)
        return replace(column, cells=cells.with_tally(Tally.given(counts, None)))

    return model.on(replace(model.table, columns=tuple(map(thinned, model.table.columns))))


def _log_counts(column: Column) -> np.ndarray:
    counts = effective_counts(column) if column.kind in _DRAWN else None
    if counts is None:
        return np.full(len(column.cells), np.log(_COUNTS[-1]))
    return np.log(np.fmin(counts.clip(1), _COUNTS[-1]))


def _mean_log_counts(model: Model) -> np.ndarray:
    """Over each row's histograms and modal cells."""
    logs = np.column_stack([_log_counts(column) for column in model.table.columns])
    drawn = model.table.present & [c.kind in _DRAWN for c in model.table.columns]
    means = np.sum(logs * drawn, axis=1) / np.maximum(drawn.sum(axis=1), 1)
    return np.where(drawn.any(axis=1), means, np.inf)


def _at(table: np.ndarray, log_counts: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(log_counts, np.log(_COUNTS), values) for values in table.T])


def _logits(distances: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    return parameters[..., 1:] - np.exp(parameters[..., :1]) * distances**2


def _fit(distances: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Temperature scaling with a bias for each cluster, by maximum likelihood.

    The biases make the mean probabilities equal the clusters' shares. As in Platt's (1999) scaling
    the targets fall just short of 1, which keeps the sharpness finite.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    rows, k = distances.shape
    targets = (rows * np.eye(k)[labels] + 1 / k) / (rows + 1)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(_logits(distances, parameters), axis=1)
        errors = shares[:, None] * (np.exp(logs) - targets)
        slope = -np.exp(parameters[0]) * np.sum(errors * distances**2)
        return -shares @ np.sum(targets * logs, axis=1), np.append(slope, errors.sum(axis=0))

    bounds = [(-20.0, 20.0)] + [(-np.inf, np.inf)] * k
    return minimize(loss, np.zeros(k + 1), jac=True, bounds=bounds).x


def _limits(remoteness: np.ndarray, shares: np.ndarray, distinct: int) -> np.ndarray:
    """Student's prediction limit for each part, on Wilson and Hilferty's (1931) normal scale.

    `remoteness` is NaN for a missing cell.
    """
    from scipy.special import stdtrit

    roots = np.ma.masked_invalid(remoteness ** (2 / 3))
    mean = np.ma.average(roots, 0, shares)
    deviation = np.ma.average((roots - mean) ** 2, 0, shares) ** 0.5
    score = stdtrit(max(distinct - 1, 1), 1 - MISFIT_RATE / roots.shape[1])
    rounding = 1e-6
    return (mean + score * deviation).filled(np.inf) ** (3 / 2) * (1 + rounding) + rounding
