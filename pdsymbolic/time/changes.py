"""Change points: propose steps in stretches of every length, and keep those that stand a test.

Each is tested on all the steps between its neighbours, which show what ordinary variation is.
"""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.runtime.errors import about_column, check_count
from pdsymbolic.table import Column, Columns
from pdsymbolic.table.identifiers import holds_sizes
from pdsymbolic.time.clock import Clock, Season
from pdsymbolic.time.evidence import Signals
from pdsymbolic.time.signals import signals_of
from pdsymbolic.time.traits import moves, traits_of

#: A step with a lower F against white noise has no chance against any noise.
_LEAST_SCORE = 14.0
_SHORTEST_STRETCH = 24
#: Proposals need this much less log evidence than changes, as a stretch may hold few of the steps.
_LENIENCE = 5.5
_NEAR = 10  # steps
_TRAITS_TRIED, _WORTH_TRYING = 3, 0.15
#: The inverse of a Bayes factor overstates the p-value. In simulations, by more than this.
_OVERSTATEMENT = 2.0
_FEWEST_DAYS = 8


class _Rules(NamedTuple):
    """What the searches of all series and columns share. Lengths are in steps."""

    shortest: int
    needed: float  # the evidence for a change
    columns: int
    periods: list[int]
    day: float


def change_points(
    frame: pd.DataFrame,
    columns: Columns,
    alpha: float,
    min_size: int,
    season: Season,
    on: Hashable | None,
) -> pd.DataFrame:
    if not isinstance(alpha, int | float | np.number) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1; got {alpha!r}")
    shortest, clock = check_count("min_size", min_size), Clock.read(frame, on)
    table, slots = clock.table(frame, columns), clock.slots(clock.labels)
    if columns is None:
        kept = tuple(column for column in table.columns if not holds_sizes(column, table))
        table = replace(table, columns=kept or table.columns)
    rules = _Rules(
        shortest, -math.log(alpha), len(table.columns), clock.periods(season), clock.steps_a_day
    )
    found = []
    for (place, column), rows in product(enumerate(table.columns), clock.timeline.slices):
        own = column.take(rows)
        if len(present := np.flatnonzero(own.present) + rows.start) < max(2 * shortest, 4):
            continue
        with about_column(column.name):
            own = own if len(present) == len(own.cells) else column.take(present)
            changes = _changes(own, slots[present], rules)
        found += [(present[at], place, *rest) for at, *rest in changes]
    lines = pd.DataFrame(sorted(found), columns=["row", "place", "p_value", "summary"])
    rows, places = (lines.pop(name).to_numpy(np.int64) for name in ("row", "place"))
    lines = lines.astype({"p_value": float, "summary": str})
    where = pd.DataFrame({"at": clock.labels[rows], "column": table.names.to_flat_index()[places]})
    return pd.concat([clock.keys(clock.series[rows]), where, lines], axis=1)


def _changes(column: Column, slots: np.ndarray, rules: _Rules) -> list[tuple[int, float, str]]:
    """The place, p-value and summary of each change in one series with no missing cell."""
    traits = traits_of(column)
    sizes = np.maximum(abs(traits.values).max(axis=1), 1e-3)
    if not (varying := np.ptp(traits.values, axis=1) > 1e-10 * sizes).any():  # beyond rounding
        return []
    signals = signals_of(
        traits.values[varying], traits.counts, slots, rules.periods, rules.shortest
    )
    search = _Search(signals, traits.counts, rules)
    (cuts, evidence), found, moved = search.confirmed(search.proposed()), [], np.zeros(len(sizes))
    for start, at, stop, own in zip(cuts, cuts[1:], cuts[2:], evidence, strict=False):
        sides = slice(start, at), slice(at, stop)
        moved[varying] = moves(signals.values, *sides)
        found.append((at, math.exp(-own), traits.describe(*sides, moved)))
    return found


def _stretches(start: int, stop: int, shortest: int) -> np.ndarray:
    """The whole, then overlapping halves, quarters and so on; the shortest come first."""
    parts, count = [np.array([[start, stop]])], 2
    while (stop - start) / count >= max(2 * shortest + 1, _SHORTEST_STRETCH):
        ends = np.linspace(start, stop, 2 * count + 1).astype(np.int64)
        parts.append(np.column_stack([ends[:-2], ends[2:]]))
        count *= 2
    return np.concatenate(parts[::-1])


class _Search:
    """Evidence is a log Bayes factor, less the log of the places, traits and columns searched."""

    def __init__(self, signals: Signals, counts: np.ndarray | None, rules: _Rules) -> None:
        self._counts = counts if counts is not None and np.ptp(counts) else None
        self._signals, self._shortest, self._needed = signals, rules.shortest, rules.needed
        self._steps, self._log_factor = len(signals.waits), cache(signals.log_factor)
        places = self._steps - 2 * rules.shortest + 1
        self._searched = math.log(rules.columns * len(signals.values) * places / _OVERSTATEMENT)
        has_days = 2 <= rules.day <= signals.waits.sum() / _FEWEST_DAYS
        self._day = rules.day if has_days else None

    def proposed(self) -> list[int]:
        """The ends of the series, and between them the places where a step may be."""
        cuts = [0, self._steps]
        self._propose(cuts, _stretches(0, self._steps, self._shortest))
        count = 2
        while count < len(cuts):  # a change can hide another until the series is cut there
            count, between = len(cuts), np.column_stack([cuts[:-1], cuts[1:]])
            self._propose(cuts, between[np.diff(cuts) >= 2 * self._shortest])
        return cuts

    def _propose(self, cuts: list[int], stretches: np.ndarray) -> None:
        places, scores = self._signals.scan(stretches, self._shortest)
        for k in np.flatnonzero(scores.max(axis=1) > _LEAST_SCORE):
            start, stop = stretches[k].tolist()
            if cuts[bisect_left(cuts, start + 1)] < stop:
                continue
            for trait in np.argsort(-scores[k])[:_TRAITS_TRIED]:
                if scores[k, trait] <= _LEAST_SCORE:
                    break
                factor = self._log_factor(trait, start, int(places[k, trait]), stop)
                whole = stop - start == self._steps
                if whole or factor - self._searched > self._needed - _LENIENCE:
                    insort(cuts, int(places[k, trait]))
                    break

    def confirmed(self, cuts: list[int]) -> tuple[list[int], list[float]]:
        """Move each cut to its best place, and drop the weak ones until all have the evidence."""
        best = cache(self._best_step)
        while True:
            evidence = []
            for k in range(1, len(cuts) - 1):
                cuts[k], own = best(cuts[k - 1], cuts[k], cuts[k + 1])
                evidence.append(own)
            padded = np.array([np.inf, *evidence, np.inf])
            # Dropping a cut changes the evidence for its neighbours, so they wait for a new test.
            lowest = (padded[1:-1] <= padded[:-2]) & (padded[1:-1] < padded[2:])
            weak = lowest & (padded[1:-1] < self._needed)
            if not weak.any():
                return cuts, evidence
            cuts = np.delete(cuts, np.flatnonzero(weak) + 1).tolist()

    def _best_step(self, start: int, near: int, stop: int) -> tuple[int, float]:
        signals, first = self._signals, start + self._shortest
        profiles = signals.profiles(start, stop, self._shortest)
        peaks = profiles.max(axis=1)
        tried = np.argsort(-peaks)[: _TRAITS_TRIED + 1]
        tried = tried[peaks[tried] >= _WORTH_TRYING * peaks.max()]
        options = {(trait, first + int(profiles[trait].argmax())) for trait in tried}
        options.add((profiles[:, near - first].argmax(), near))
        factors = {(t, at): self._log_factor(t, start, at, stop) for t, at in sorted(options)}
        (trait, at), factor = max(factors.items(), key=lambda item: item[1])
        # The factor is a mean over places and traits, so those that fit nearly as well add to it.
        nearly = np.exp(np.minimum(profiles[trait] - profiles[trait, at - first], 0) / 2)
        nearly[profiles[trait] > profiles[trait, at - first]] = 0
        of_all_traits = np.logaddexp.reduce([f for (_, own), f in factors.items() if own == at])
        evidence = of_all_traits + math.log(nearly.sum()) - self._searched
        # A near neighbour was itself chosen among many places, to make this step look clear.
        inner = [at - start] * (start > 0) + [stop - at] * (stop < self._steps)
        nearest = min(inner, default=self._steps)
        evidence -= math.log(self._steps / nearest) * min(1, _NEAR / nearest)
        if evidence >= self._needed and self._counts is not None:
            beyond = self._beyond_bias(trait, start, at, stop, self._counts)
            evidence += min(beyond - factor, 0)
        if evidence >= self._needed and self._day:
            evidence = min(evidence, self._by_days(trait, start, at, stop, self._day))
        if evidence >= self._needed:
            by_ranks = _rank_evidence(signals.values[trait, start:stop], at - start)
            evidence = min(evidence, by_ranks - math.log(self._steps) / 2)
            alike = [t for (t, own), f in factors.items() if f > factor / 2 and abs(own - at) < 9]
            low = max(at - first - 8, 0)
            at = first + low + int(profiles[np.unique(alike), low : at - first + 9].sum(0).argmax())
        return at, evidence

    def _beyond_bias(self, trait: int, start: int, at: int, stop: int, counts: np.ndarray) -> float:
        """The log factor of what is left of a step, once the numbers of records explain their part.

        A trait with a noise of `s / √n` may have a bias of about `s / n`, as a median or a log has.
        """
        values, precisions = (part[trait, start:stop].copy() for part in self._signals[:2])
        inverses, split = 1 / counts[start:stop], at - start
        noises = np.diff(values) ** 2 / (inverses[1:] + inverses[:-1])
        bias = math.sqrt(np.delete(noises, split - 1).mean() if len(noises) > 1 else 0)
        bias *= abs(inverses[split:].mean() - inverses[:split].mean())
        values[split:] -= np.clip(values[split:].mean() - values[:split].mean(), -bias, bias)
        rest = Signals(values[None], precisions[None], self._signals.waits[start:stop])
        return rest.log_factor(0, 0, split, stop - start)

    def _by_days(self, trait: int, start: int, at: int, stop: int, day: float) -> float:
        """The hours of a day share its luck, so a change must also show among whole days."""
        days, first = self._signals.in_blocks(trait, start, at, stop, day)
        places = self._signals.waits.sum() / day
        return days.log_factor(0, 0, first, len(days.waits)) - math.log(places / _OVERSTATEMENT)


def _rank_evidence(values: np.ndarray, at: int) -> float:
    """Minus the log p-value of a normal-scores test, which a few wild values cannot pass."""
    from scipy.special import log_ndtr, ndtri

    _, places, ties = np.unique(values.round(9), return_inverse=True, return_counts=True)
    scores = ndtri((np.arange(len(values)) + 0.625) / (len(values) + 0.25))
    shared = np.add.reduceat(scores, ties.cumsum() - ties) / ties
    deviation = math.sqrt(at * (len(values) - at) / (len(values) - 1) * scores.var())
    return -log_ndtr(-abs(shared[places[:at]].sum()) / deviation) - math.log(2)
