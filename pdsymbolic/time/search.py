"""Seeded binary segmentation (Kovács, Bühlmann, Li and Munk 2023), in all series at once.

Steps are proposed in stretches of every length, the shortest first. Each is then tested on all the
rows between its neighbours, which show what ordinary variation is, and the weak ones are dropped.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.time.evidence import Steps, Tracks, likeliest_steps, log_factors
from pdsymbolic.time.tracks import Segments, rows_between

#: A step with a lower F ratio against white noise has no chance against any noise.
_LEAST_F_RATIO = 14.0
_SHORTEST_STRETCH = 24
#: A proposal needs little evidence, as its stretch may hold few of the rows.
_EVIDENCE_TO_PROPOSE = -2.5
#: A step fits about as well at this many places side by side, of which one is tested.
_NEAR_PLACES = 2
_FEWEST_DAYS = 8


class SearchRules(NamedTuple):
    """`searches` is the number of columns that share `alpha`. Lengths are in steps."""

    alpha: float
    searches: int
    shortest: int
    periods: list[int]
    steps_a_day: float


class StepSearch:
    """Cuts are rows that start a state. The first row of each series is one, as is the end.

    Evidence is the log of the mean Bayes factor over the places, signals and columns searched,
    where all but the likeliest count as 0.
    """

    def __init__(self, tracks: Tracks, series: Segments, rules: SearchRules) -> None:
        self._tracks = tracks
        self._series = series
        self._rules = rules
        signals = (series.sums(tracks.precisions) > 0).sum(axis=0).clip(1)
        places = (np.diff(series.offsets) - 2 * rules.shortest + 1).clip(1)
        self._log_searched = np.log(rules.searches * signals * places / _NEAR_PLACES)

    def changes(self) -> tuple[Steps, np.ndarray]:
        """The steps that are left when no weak one can be dropped, and their evidence."""
        needed = -np.log(self._rules.alpha)
        cuts = self._proposed()
        while True:
            inner = np.flatnonzero(~np.isin(cuts, self._series.offsets))
            signals = np.zeros(len(cuts), np.int64)
            evidence = np.full(len(cuts), np.nan)
            for parity in 0, 1:  # a cut moves while its neighbours stand still
                moving = inner[inner % 2 == parity]
                steps, found = self._best_steps(cuts[moving - 1], cuts[moving + 1])
                cuts[moving] = np.where(np.isfinite(found), steps.at, cuts[moving])
                signals[moving] = steps.signals
                evidence[moving] = np.minimum(found, self._evidence_by_days(steps, found > 0))
            neighbours = evidence[inner - 1], evidence[inner + 1]
            evidence = evidence[inner]
            # Beside a change with evidence for two, a likely cut stays, as the end of its state.
            is_supported = (evidence > 0) & (np.fmax(*neighbours) >= 2 * needed)
            # Dropping a cut changes the evidence for its neighbours, so they wait for a new test.
            must_wait = (neighbours[0] < evidence) | (neighbours[1] <= evidence)
            dropped = (evidence < needed) & ~is_supported & ~must_wait
            if not dropped.any():
                steps = Steps(signals[inner], cuts[inner - 1], cuts[inner], cuts[inner + 1])
                return steps, evidence
            cuts = np.delete(cuts, inner[dropped])

    def _proposed(self) -> np.ndarray:
        cuts = self._series.offsets
        lengths = np.diff(cuts)
        least = max(2 * self._rules.shortest + 1, _SHORTEST_STRETCH)
        for parts in 2 ** np.arange(np.log2(max(lengths.max() / least, 1)) // 1, 0, -1):
            long = lengths >= parts * least
            for first in 0, 0.5:  # two sets of stretches, which overlap by half
                shares = np.arange(first, parts + 0.1) / parts
                ends = self._series.starts[long, None] + (lengths[long, None] * shares).astype(int)
                cuts = self._with_proposals(cuts, ends[:, :-1].ravel(), ends[:, 1:].ravel())
        fresh = np.ones(len(cuts), bool)
        while fresh.any():  # a change can hide another until the series is cut there
            untried = fresh[:-1] | fresh[1:]
            more = self._with_proposals(cuts, cuts[:-1][untried], cuts[1:][untried])
            fresh = ~np.isin(more, cuts)
            cuts = more
        return cuts

    def _with_proposals(
        self, cuts: np.ndarray, starts: np.ndarray, stops: np.ndarray
    ) -> np.ndarray:
        uncut = cuts[np.searchsorted(cuts, starts, "right")] >= stops
        steps, evidence = self._best_steps(starts[uncut], stops[uncut])
        return np.union1d(cuts, steps.at[evidence > _EVIDENCE_TO_PROPOSE])

    def _best_steps(self, starts: np.ndarray, stops: np.ndarray) -> tuple[Steps, np.ndarray]:
        """The likeliest step of each stretch, and its evidence."""
        steps, ratios = likeliest_steps(self._tracks, starts, stops, self._rules.shortest)
        tested = ratios > _LEAST_F_RATIO
        factors = np.full(len(starts), -np.inf)
        factors[tested] = log_factors(self._tracks, steps.take(tested))
        return steps, factors - self._log_searched[self._series.owners[starts]]

    def _evidence_by_days(self, steps: Steps, wanted: np.ndarray) -> np.ndarray:
        """The hours of a day share its luck, so a change must also show among the days' means."""
        slots = self._tracks.slots
        spans = slots[self._series.offsets[1:] - 1] - slots[self._series.starts]
        days = spans[self._series.owners[steps.starts]] / self._rules.steps_a_day
        evidence = np.full(len(days), np.inf)
        tested = wanted & (days >= _FEWEST_DAYS) & (self._rules.steps_a_day >= 2)
        if not tested.any():
            return evidence
        steps = steps.take(tested)
        rows, stretches = rows_between(steps.starts, steps.stops)
        day = (slots[rows] - slots[steps.at][stretches.owners]) // self._rules.steps_a_day
        day = day.astype(np.int64)
        by_day = Segments(np.union1d(stretches.offsets, np.flatnonzero(np.diff(day)) + 1))
        places = steps.signals[stretches.owners], rows
        weights = self._tracks.precisions[places]
        totals = by_day.sums(weights)
        means = by_day.sums(weights * self._tracks.values[places]) / totals.clip(1e-300)
        daily = Tracks(means[None], np.sign(totals)[None], day[by_day.starts], 0 * means)
        ends = (stretches.starts + end - steps.starts for end in steps[1:])
        steps = Steps(0 * steps.at, *(np.searchsorted(by_day.starts, end) for end in ends))
        evidence[tested] = log_factors(daily, steps) - np.log(days[tested])
        return evidence
