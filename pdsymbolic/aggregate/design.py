"""The effective counts of cells whose records were drawn in units, or with unequal weights.

A cell's design effect is Rao and Scott's first-order one: the variance of its shares under the
design, over what independent records would give. It is kept as `Tally.squares`, which becomes
weight² / effective count and so still pools by addition.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import Coded, encode, encode_rows
from pdsymbolic.aggregate.ordering import order_by
from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.states.base import GroupTable, State
from pdsymbolic.aggregate.unit_moments import MOMENTS, UNIT_CUBES, Entries, add_cubes, add_moments
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import nonzeros, read_only
from pdsymbolic.runtime.errors import listed

#: A group of this many units trusts its own estimate as much as the column's. That estimate is
#: then off by about a third, as much as design effects commonly differ between groups.
_PRIOR_UNITS = 20
_ROUNDING = 1e-9


class Units(NamedTuple):
    """The units of whole groups, as in `Entries`, once the records are in this `order`."""

    order: np.ndarray | slice
    offsets: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, column: pd.Series | None, records: Records) -> Units:
        """With no column, each record is a unit."""
        order: Any = slice(None)
        if column is None:
            groups = records.groups
            bounds = np.arange(len(groups) + 1)
        else:
            _require_units(column, records)
            order, bounds, groups = _gather(encode(column), records)
        units, offsets = order_by(groups, records.group_count)
        weights = read_only(records.weights[order]) if len(records.weights) else records.weights
        return cls(order, offsets, bounds[units], bounds[units + 1], weights)


def _gather(coded: Coded, records: Records) -> tuple[Any, np.ndarray, np.ndarray]:
    """An order that brings each unit's records together, the units' bounds in it, their groups."""
    groups = records.groups
    firsts = coded.first_rows()
    is_bound = np.ones(len(groups) + 1, bool)
    is_bound[1:-1] = (groups[1:] != groups[:-1]) | (coded.codes[1:] != coded.codes[:-1])
    if np.count_nonzero(is_bound[:-1]) == np.count_nonzero(firsts >= 0):
        bounds = np.flatnonzero(is_bound)
        return slice(None), bounds, groups[bounds[:-1]]
    if (coded.translate(groups[firsts]) != groups).any():  # a unit of several groups is one of each
        coded = encode_rows([Coded(groups, -1, records.group_count + 1), coded])
        firsts = coded.first_rows()
    order, bounds = order_by(coded.translate(np.arange(coded.slots)), coded.slots)
    return order, bounds, np.where(firsts < 0, -1, groups[firsts])


def _require_units(column: pd.Series, records: Records) -> None:
    if column.hasnans and (lacking := column.isna().to_numpy() & (records.groups >= 0)).any():
        raise ValueError(
            f"the sampling unit is missing in rows {listed(column.index[lacking])}; "
            "give each such record a unit of its own, or drop them"
        )


class UnitDesign(GroupTable):
    """The moments of a state's shares between units, from batches that hold whole groups."""

    def __init__(self, state: State) -> None:
        super().__init__(MOMENTS)
        self._state = state

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray, units: Any) -> None:
        """Add a batch to the state, too."""
        classes = self._state.add_and_classify(column, records, gaps)[units.order]
        entries = Entries(units.offsets, units.starts, units.stops, classes, *[units.weights] * 2)
        add_moments(entries, self._state.has_ordered_classes, self.rows(records.group_count))

    def moments(self, count: int) -> np.ndarray:
        return self.rows(count)


class WeightDesign:
    """The same moments if each record is a unit. They need only the squared weights by class."""

    def __init__(self, state: State, twin: State) -> None:
        self._state = state
        self._twin = twin
        self._cubes = GroupTable(1)

    def add(self, column: pd.Series, records: Records, gaps: np.ndarray, units: Any) -> None:
        """Add a batch to the state, too."""
        classes = self._state.add_and_classify(column, records, gaps)
        squared = records._replace(weights=read_only(records.weights**2))
        self._twin.add(column, squared, np.zeros_like(gaps))
        add_cubes(records.groups, records.weights, classes, self._cubes.rows(records.group_count))

    def merge(self, other: Self, groups: np.ndarray, count: int) -> None:
        self._twin.merge(other._twin, groups, count)
        self._cubes.merge(other._cubes, groups, count)

    def moments(self, count: int) -> np.ndarray:
        table = self._state.class_weights(count)
        squares = self._twin.class_weights(count)
        if isinstance(table, np.ndarray):
            offsets, classes, weights = nonzeros(table)
        else:
            offsets = table.indptr.astype(np.int64)
            classes = table.indices.astype(np.int32)
            weights = table.data
        moments = np.zeros((count, MOMENTS))
        if len(classes):
            # The records of a class vary as one unit would whose squared weight is their sum.
            pulls = np.sqrt(squares[np.repeat(np.arange(count), np.diff(offsets)), classes])
            starts = np.arange(len(classes))
            entries = Entries(
                offsets, starts, starts + 1, classes, read_only(weights), read_only(pulls)
            )
            add_moments(entries, self._state.has_ordered_classes, moments)
        moments[:, UNIT_CUBES] = self._cubes.rows(count)[:, 0]
        return moments


def with_design_effect(tally: Tally, moments: np.ndarray) -> Tally:
    """The tally whose effective counts are the design's, given the moments of `add_moments`.

    Kish's formula on the units' weights would hold if each unit were one record, and its weight
    told nothing of its value. The whole column shows whether less precision is lost, as records
    of a unit are only correlated, or more, as weights go with the values. Each group's own
    estimate is shrunk towards what that predicts.
    """
    squares = tally.squares.copy()
    rows = np.flatnonzero(tally.weight > 0)
    between, spread, unit_squares, unit_cubes = moments[rows].T
    # Variances of a share, in units of one record's: the inverses of effective counts.
    most = tally.weight[rows] ** 2
    independent = 1 / tally.count[rows]
    kish = np.clip(unit_squares / most, independent, 1)

    # Heavy units pull the shares towards themselves, so residuals show only part of the variance.
    cubes = np.minimum(unit_cubes / tally.weight[rows] ** 3, kish**1.5)
    shown = 1 + kish - 2 * cubes / kish
    informative = (spread > _ROUNDING) & (shown > _ROUNDING)
    freedom = np.where(informative, 1 / kish - 1, 0)
    variance = between / most / np.where(informative, shown, np.inf)
    # The spread about the group's own shares falls short of a record's variance by theirs.
    record_variance = np.where(informative, spread + variance, 1)

    precision = freedom / kish
    found = precision @ (variance - record_variance * independent)
    predicted = precision @ (record_variance * (kish - independent))
    correlation = np.clip(found / predicted, 0, 1) if predicted > _ROUNDING else 1.0
    excess = 0.0
    if found > predicted:
        excess = (found - predicted) / (precision @ (record_variance * independent))
    typical = (1 + excess) * independent + correlation * (kish - independent)
    expected = _shrunk(typical, kish, freedom.sum())
    estimate = _shrunk(variance / record_variance, expected, freedom)
    # One count serves all of a cell's figures, so it claims no gain over independent records.
    squares[rows] = most * np.clip(estimate, independent, 1)
    unchanged = np.isclose(squares, tally.squares, rtol=_ROUNDING, atol=0)
    return tally._replace(squares=np.where(unchanged, tally.squares, squares))


def _shrunk(estimate: Any, prior: Any, freedom: Any) -> Any:
    return prior + (estimate - prior) * freedom / (freedom + _PRIOR_UNITS)
