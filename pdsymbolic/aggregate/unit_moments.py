"""How the shares of each group's cell vary between its sampling units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.runtime.kernels import inlined, kernel
from pdsymbolic.runtime.lanes import prefetch

#: A histogram's shares are read below this many of its own evenly spaced quantiles.
_CUTS = 8
_LOOKAHEAD = 8
MOMENTS = 4
_BETWEEN, _SPREAD, _UNIT_SQUARES, UNIT_CUBES = range(MOMENTS)


class Entries(NamedTuple):
    """The units of each group, and the records of each unit, from `starts` to `stops`.

    A negative class is no value, and no weights mean ones. `weights` add up to the group's
    shares, and `pulls` to a unit's totals.
    """

    offsets: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    pulls: np.ndarray


def add_moments(entries: Entries, ordered: bool, moments: np.ndarray) -> None:
    """Fill the row of each group that has records with four numbers.

    They are the sum of the squared residual totals of its units, the mean squared residual of its
    records, and the sums of the squared and the cubed weights of its units. Residuals are those of
    each category's share, or of cumulative shares if the classes are `ordered`.
    """
    width = int(entries.classes.max(initial=0)) + 1
    if ordered:
        residuals = np.zeros((width, _CUTS))
        _add_cumulative(entries, np.zeros(width), residuals, np.zeros(_CUTS), moments)
    else:
        _add_categorical(entries, np.zeros(width), np.zeros(width), moments)


@kernel
def add_cubes(
    groups: np.ndarray, weights: np.ndarray, classes: np.ndarray, cubes: np.ndarray
) -> None:
    """Add the cubed weight of each record that has a value."""
    for row in range(len(groups)):
        if (groups[row] | classes[row]) >= 0:
            cubes[np.uint64(groups[row]), 0] += weights[row] ** 3


@inlined
def _add_weights(entries: Entries, group: int, totals: np.ndarray, moments: np.ndarray) -> float:
    """Add up a group's weights by class, and the powers of its units'. Returns its weight."""
    offsets, starts, stops, classes, weights, pulls = entries
    weight = 0.0
    for unit in range(offsets[group], offsets[group + 1]):
        prefetch(classes, starts[min(unit + _LOOKAHEAD, len(starts) - 1)])
        unit_weight = 0.0
        for row in range(np.uint64(starts[unit]), np.uint64(stops[unit])):
            if classes[row] >= 0:
                added = weights[row] if len(weights) else 1.0
                totals[np.uint64(classes[row])] += added
                weight += added
                unit_weight += pulls[row] if len(pulls) else 1.0
        moments[group, _UNIT_SQUARES] += unit_weight**2
        moments[group, UNIT_CUBES] += unit_weight**3
    return weight


@kernel
def _add_categorical(
    entries: Entries, totals: np.ndarray, in_unit: np.ndarray, moments: np.ndarray
) -> None:
    """A unit's squared residuals are expanded, so that absent categories cost nothing."""
    offsets, starts, stops, classes, _, pulls = entries
    for group in range(len(offsets) - 1):
        weight = _add_weights(entries, group, totals, moments)
        if weight == 0:
            continue
        between = 0.0
        for unit in range(offsets[group], offsets[group + 1]):
            unit_weight = 0.0
            overlap = 0.0
            for row in range(np.uint64(starts[unit]), np.uint64(stops[unit])):
                if classes[row] >= 0:
                    place = np.uint64(classes[row])
                    pull = pulls[row] if len(pulls) else 1.0
                    between += (2 * in_unit[place] + pull) * pull
                    in_unit[place] += pull
                    unit_weight += pull
                    overlap += pull * totals[place]
            between -= 2 * unit_weight * overlap / weight
            for row in range(np.uint64(starts[unit]), np.uint64(stops[unit])):
                in_unit[np.uint64(max(classes[row], 0))] = 0.0
        sameness = 0.0
        for unit in range(offsets[group], offsets[group + 1]):
            for row in range(np.uint64(starts[unit]), np.uint64(stops[unit])):
                place = np.uint64(max(classes[row], 0))
                sameness += totals[place] ** 2
                totals[place] = 0.0
        sameness /= weight**2
        moments[group, _BETWEEN] = between + sameness * moments[group, _UNIT_SQUARES]
        moments[group, _SPREAD] = 1 - sameness


@inlined
def _fill_residuals(totals: np.ndarray, weight: float, residuals: np.ndarray) -> float:
    """For each class and cut: whether it lies below the cut, less the share that does.

    A cut is the boundary between occupied classes that is nearest to its level. Returns the mean
    squared residual of a record.
    """
    last = len(totals) - 1
    while totals[last] == 0:
        last -= 1
    spread = 0.0
    above = 0
    below = 0.0
    for cut in range(_CUTS):
        level = weight * (cut + 0.5) / _CUTS
        # The margin keeps a tie from falling by the rounding of the weights.
        while above < last and (below == 0 or below + totals[above] / 2 < level * (1 - 1e-9)):
            below += totals[above]
            above += 1
        share = below / weight
        spread += share * (1 - share)
        for place in range(last + 1):
            residuals[place, cut] = (place < above) - share
    return spread


@kernel
def _add_cumulative(
    entries: Entries,
    totals: np.ndarray,
    residuals: np.ndarray,
    in_unit: np.ndarray,
    moments: np.ndarray,
) -> None:
    offsets, starts, stops, classes, _, pulls = entries
    for group in range(len(offsets) - 1):
        weight = _add_weights(entries, group, totals, moments)
        if weight == 0:
            continue
        moments[group, _SPREAD] = _fill_residuals(totals, weight, residuals)
        for unit in range(offsets[group], offsets[group + 1]):
            for row in range(np.uint64(starts[unit]), np.uint64(stops[unit])):
                if classes[row] >= 0:
                    place = np.uint64(classes[row])
                    pull = pulls[row] if len(pulls) else 1.0
                    for cut in range(_CUTS):
                        in_unit[cut] += pull * residuals[place, cut]
            between = 0.0
            for cut in range(_CUTS):
                between += in_unit[cut] ** 2
                in_unit[cut] = 0.0
            moments[group, _BETWEEN] += between
        totals[:] = 0.0
