"""The effective counts of cells whose records were drawn in units, or with unequal weights.

A cell's design effect is Rao and Scott's first-order one: the variance of its shares under the
design, over what independent records would give. It is kept as `Tally.squares`, which becomes
weight² / effective count and so still pools by addition.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdsymbolic.aggregate.labels import encode
from pdsymbolic.aggregate.ordering import order_by
from pdsymbolic.aggregate.records import Records
from pdsymbolic.aggregate.states.base import GroupTable, State
from pdsymbolic.aggregate.states.tallies import RecordCounts
from pdsymbolic.aggregate.unit_moments import MOMENTS, UNIT_CUBES, Entries, add_cubes, add_moments
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.maths.ragged import nonzeros, read_only
from pdsymbolic.runtime.errors import listed

#: A group of this many units trusts its own estimate as much as the column's. That estimate is
#: then off by about a third, as much as design effects commonly differ between groups.
_PRIOR_UNITS = 20
_ROUNDING = 1e-9


class Units(NamedTuple):
    """The records of whole groups, in order of group and, within a group, of unit."""

    order: np.ndarray
    offsets: np.ndarray
    #: Equal for neighbours of one unit.
    codes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, column: pd.Series | None, records: Records) -> Units:
        """With no column, each record is a unit."""
        if column is None:
            order, offsets = order_by(records.groups, records.group_count)
            codes = order
        else:
            _require_units(column, records)
            coded = encode(column)
            by_unit = None
            if (coded.codes[1:] < coded.codes[:-1]).any():
                by_unit = order_by(coded.translate(np.arange(coded.slots)), coded.slots)[0]
            order, offsets = order_by(records.groups, records.group_count, by_unit)
            codes = coded.codes[order]
        weights = read_only(records.weights[order]) if len(records.weights) else records.weights
        return cls(order, offsets, codes.astype(np.int32, copy=False), weights)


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

    def add(self, column: pd.Series, records: Records, units: Units | None) -> None:
        assert units is not None
        classes = self._state.classes(column, records)[units.order]
        entries = Entries(units.offsets, units.codes, classes, units.weights, units.weights)
        add_moments(entries, self._state.has_ordered_classes, self.rows(records.group_count))

    def moments(self, count: int) -> np.ndarray:
        return self.rows(count)


class WeightDesign:
    """The same moments if each record is a unit. They need only the squared weights by class."""

    def __init__(self, state: State, twin: State) -> None:
        self._state = state
        self._twin = twin
        self._cubes = GroupTable(1)

    def add(self, column: pd.Series, records: Records, units: Units | None) -> None:
        squared = records._replace(weights=read_only(records.weights**2))
        self._twin.add(column, squared, RecordCounts(True).rows(records.group_count))
        if self._state.has_ordered_classes:  # bins may drop values
            absent = self._state.classes(column, records) < 0
        else:
            absent = column.isna().to_numpy(copy=True)
        add_cubes(records.groups, records.weights, absent, self._cubes.rows(records.group_count))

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
            entries = Entries(offsets, classes, classes, read_only(weights), read_only(pulls))
            add_moments(entries, self._state.has_ordered_classes, moments)
        moments[:, UNIT_CUBES] = self._cubes.rows(count)[:, 0]
        return moments


def with_design_effect(tally: Tally, moments: np.ndarray) -> Tally:
    """The tally whose effective counts are the design's, given the moments of `add_moments`.

    Kish's formula on the units' weights would hold if each unit were one record, and its weight
    told nothing of its value. The column as a whole shows what multiple of that formula's loss is
    real; with equal weights, this is the correlation within units. Each group's own estimate is
    shrunk towards what that multiple predicts.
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
    multiple = max(found / predicted, 0) if predicted > _ROUNDING else 1.0
    multiple = _shrunk(multiple, 1.0, freedom.sum())
    expected = independent + multiple * (kish - independent)
    estimate = _shrunk(variance / record_variance, expected, freedom)
    # One count serves all of a cell's figures, so it claims no gain over independent records.
    squares[rows] = most * np.clip(estimate, independent, 1)
    unchanged = np.isclose(squares, tally.squares, rtol=_ROUNDING, atol=0)
    return tally._replace(squares=np.where(unchanged, tally.squares, squares))


def _shrunk(estimate: Any, prior: Any, freedom: Any) -> Any:
    return prior + (estimate - prior) * freedom / (freedom + _PRIOR_UNITS)
